"""What is large though no finding accounts for it. A fault that no rule names must not pass as healthy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from motorfm.backbone.measurements.gears import shaft_orders
from motorfm.backbone.measurements.levels import FIRST_CLEAN_BIN, local_kurtosis
from motorfm.backbone.measurements.spectra import ENVELOPES, LINE_POWER, PLAIN
from motorfm.diagnosis.evidence.audibility import is_supply
from motorfm.diagnosis.evidence.bearing import LOUD_DB, LOUD_HARMONIC_DB
from motorfm.diagnosis.evidence.observation import Observation
from motorfm.diagnosis.evidence.rotor import LARGE_SHARE
from motorfm.diagnosis.evidence.zones import large_mm_s
from motorfm.diagnosis.reasons import Reason
from motorfm.diagnosis.result import Evidence

# About 1 g RMS. A sound motor's housing stays several times below it.
HIGH_ACCELERATION = 10.0
# That of steady noise is 3, and sound machines were found to reach 4.4.
HIGH_KURTOSIS = 5.0
# An impact is over within this time. What changes more slowly is the level, as when a machine stops.
LEVEL_S = 0.1
# With no unit, only lines up to this order are held against a machine. Gears and vanes lead above it.
ROTOR_ORDERS = 3.3
LOUD_TICKS, THEIR_HARMONIC = 10 ** (LOUD_DB / 10), 10 ** (LOUD_HARMONIC_DB / 10)
# Gears and belts with teeth keep step with the shaft, as at a half or a third of its speed. Bearings slip.
IN_STEP = (1 / 2, 1 / 3)
# In turns of the shaft: where defects repeat, with room for a speed that is wrong by half.
TICKING_ORDERS = (1.3, 20)
BESIDE = np.arange(-2, 3)


@dataclass(frozen=True)
class HighVelocity(Reason):
    channel: str
    mm_s: float
    limit_mm_s: float
    line_hz: float
    effect = "unusual"
    text = (
        "The velocity on {channel} is high, {mm_s:.1f} mm/s RMS against {limit_mm_s:g}, and no fault "
        "accounts for it. Look for what runs at {line_hz:.1f} Hz, its largest line. If this is usual for the "
        "machine, give its `limits` or learn a baseline."
    )


@dataclass(frozen=True)
class LeadingLine(Reason):
    channel: str
    line_hz: float
    share: float
    effect = "unusual"
    text = (
        "A line at {line_hz:.1f} Hz is {share:.0%} of the RMS on {channel}, and no fault accounts for it. "
        "Give `unit`, so that its size can be judged."
    )


@dataclass(frozen=True)
class HighAcceleration(Reason):
    channel: str
    m_s2: float
    effect = "unusual"
    text = (
        "The acceleration on {channel} is high, {m_s2:.0f} m/s² RMS, and no fault accounts for it. Check the "
        "lubrication, and `unit` and `scale`. If this is usual for the machine, learn a baseline."
    )


@dataclass(frozen=True)
class Impacts(Reason):
    channel: str
    kurtosis: float
    effect = "unusual"
    explained_by = ("bearing", "gear", "impacts")
    text = (
        "There are impacts on {channel}, with a kurtosis of {kurtosis:.1f}, and no fault accounts for them. "
        "Listen for knocks, and check the sensor's mounting. If they are usual here, learn a baseline."
    )


@dataclass(frozen=True)
class RegularImpacts(Reason):
    channel: str
    hz: float
    order: float
    effect = "unusual"
    explained_by = Impacts.explained_by
    text = (
        "Impacts repeat at {hz:.1f} Hz on {channel}, {order:.2f} times a turn, and no fault accounts for "
        "them. Give `bearing`, and `teeth` for a gearbox."
    )


def unexplained(seen: Observation, found: Evidence) -> Iterator[Reason]:
    """Each kind for its worst channel."""
    faults, names = {finding.fault for finding in found.findings}, seen.group.names
    # A bearing's defect adds little velocity until it is about to fail.
    if not faults - {"bearing"}:
        yield from _high_velocity(seen) if seen.velocity else _leading_line(seen)
    if faults - {"unbalance", "misalignment"}:
        return
    if seen.group.unit and (rms := seen.spectra.rms).max() > HIGH_ACCELERATION and not faults:
        yield HighAcceleration(names[rms.argmax()], float(rms.max()))
    if (kurtosis := seen.moments.kurtosis).max() > HIGH_KURTOSIS:
        kurtosis = local_kurtosis(seen.stretch.samples, round(LEVEL_S * seen.group.sample_rate))
    if kurtosis.max() > HIGH_KURTOSIS:
        yield Impacts(names[kurtosis.argmax()], float(kurtosis.max()))
    else:
        yield from _regular_impacts(seen)


def _regular_impacts(seen: Observation) -> Iterator[Reason]:
    """A loud line in the envelope with its harmonic, at no multiple of a shaft or of the supply."""
    step_hz, envelopes = seen.spectra.fine_step_hz, seen.spectra.ratios[:, ENVELOPES]
    first, last = (int(order * seen.shaft_hz / step_hz) for order in TICKING_ORDERS)
    ratios = envelopes[..., : 2 * last + 4].max((0, 1))
    bins = first + np.flatnonzero(ratios[first : min(last, len(ratios) // 2)] > LOUD_TICKS)
    if not len(bins):
        return
    own, harmonic = (ratios.take(n * bins[:, None] + BESIDE, mode="clip").max(1) for n in (1, 2))
    hz = bins * step_hz
    shafts_hz = seen.shaft_hz * np.array([*shaft_orders(seen.machine.teeth), *IN_STEP])
    misses = abs(hz[:, None] - shafts_hz * np.rint(hz[:, None] / shafts_hz)).min(1)
    is_explained = (misses < step_hz + 0.001 * hz) | is_supply(hz, None, step_hz, seen.machine)
    heights = own * ((own == ratios[bins]) & (harmonic > THEIR_HARMONIC) & ~is_explained)
    if heights.any():
        at = heights.argmax()
        channel = seen.group.names[envelopes[..., bins[at]].max(1).argmax()]
        yield RegularImpacts(channel, hz.item(at), hz.item(at) / seen.shaft_hz)


def _high_velocity(seen: Observation) -> Iterator[Reason]:
    assert seen.velocity
    velocities, limit = seen.velocity.rms_mm_s, large_mm_s(seen.machine)
    if velocities.max() > limit:
        row, step_hz = int(velocities.argmax()), seen.spectra.step_hz
        power = seen.spectra.power[row, seen.velocity.bins]
        hz = (seen.velocity.bins.start + np.arange(len(power))) * step_hz
        yield HighVelocity(
            seen.group.names[row], float(velocities[row]), limit, float(hz[(power / hz**2).argmax()])
        )


def _leading_line(seen: Observation) -> Iterator[Reason]:
    step_hz, first = seen.spectra.fine_step_hz, 2 * FIRST_CLEAN_BIN
    power = seen.spectra.fine[:, PLAIN, first : first + 1 + int(ROTOR_ORDERS * seen.shaft_hz / step_hz)]
    if (share := float(power.max() * LINE_POWER) ** 0.5) > LARGE_SHARE:
        row, at = divmod(int(power.argmax()), power.shape[1])
        yield LeadingLine(seen.group.names[row], (first + at) * step_hz, min(share, 1))
