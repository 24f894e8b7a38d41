"""A run of harmonics, the hum at twice the supply, oil whirl and broadband noise.

All but the first are told by their size alone, so they need a physical unit.
"""

from dataclasses import dataclass, replace

import numpy as np

from motorfm.backbone.measurements.gears import shaft_orders
from motorfm.backbone.measurements.spectra import FLOOR_BINS, PLAIN
from motorfm.diagnosis.evidence.audibility import FEWEST_TURNS, MAINS_HZ, MAINS_TOLERANCE, turns
from motorfm.diagnosis.evidence.expected_lines import marked
from motorfm.diagnosis.evidence.observation import Observation
from motorfm.diagnosis.evidence.rotor import CLEAR_RATIO
from motorfm.diagnosis.evidence.unexplained import HIGH_ACCELERATION, HIGH_KURTOSIS
from motorfm.diagnosis.evidence.zones import large_mm_s
from motorfm.diagnosis.reasons import Reason
from motorfm.diagnosis.result import ROTOR_FAULTS, Action, Evidence, Finding, combined

HARMONICS = np.arange(1, 11)
# A run has this many of them, each of at least this share of the tallest in velocity.
RUN, OF_THE_TALLEST = 6, 0.25
# With no unit, it holds this share of the signal's RMS.
LEADING_SHARE = 0.8
# Of the velocity at which a machine leaves zone B. From there, a line that no sound machine has is told.
NOTABLE = 0.5
# The oil in a sleeve bearing goes round at just under half the shaft's speed.
WHIRL_ORDERS = (0.38, 0.49)
# Noise is broadband if the floor above this frequency holds this share of all power.
HISS_FROM_HZ, HISS_SHARE = 1000, 0.6


@dataclass(frozen=True)
class NoiseOfManyCauses(Reason):
    effect = "note"
    concerns = ("broadband_noise",)
    text = (
        "Lubricate the bearing and measure again. If the noise stays, check a pump's suction, or the bearing."
    )


def with_common_faults(seen: Observation, found: Evidence) -> Evidence:
    """`found` and these faults. A run of harmonics takes the place of what its first lines would suggest."""
    is_smooth = seen.velocity and seen.velocity.rms_mm_s.max() < NOTABLE * large_mm_s(seen.machine)
    if turns(seen) >= FEWEST_TURNS and not is_smooth:
        if (run := _run_of_harmonics(seen, seen.shaft_hz)).findings:
            kept = [finding for finding in found.findings if finding.fault not in ROTOR_FAULTS]
            found = combined(replace(found, findings=kept), run)
        if seen.group.unit:
            found = combined(found, _hum(seen, seen.shaft_hz), _whirl(seen, seen.shaft_hz))
    is_explained = any(finding.fault in ("bearing", "gear", "impacts") for finding in found.findings)
    return combined(found, _hiss(seen)) if seen.group.unit and not is_explained else found


def _run_of_harmonics(seen: Observation, shaft_hz: float) -> Evidence:
    spectra, rates = seen.spectra, HARMONICS * shaft_hz
    sizes = seen.line_sizes(rates)
    totals, large = (
        np.linalg.norm(sizes, axis=1),
        large_mm_s(seen.machine) if seen.group.unit else LEADING_SHARE,
    )
    if totals.max() <= large:
        return Evidence()
    velocities = sizes if seen.group.unit else sizes / HARMONICS
    ratios = spectra.ratios[:, PLAIN].take(np.rint(rates / spectra.fine_step_hz).astype(int), -1, mode="clip")
    counts = ((ratios > CLEAR_RATIO) & (velocities > OF_THE_TALLEST * velocities.max(1, keepdims=True))).sum(
        1
    )
    row = int((totals * (counts >= RUN)).argmax())
    if counts[row] < RUN or totals[row] <= large:
        return Evidence()
    channel = seen.group.names[row]
    reason = (
        f"{counts[row]} of the shaft's first ten harmonics are high, together {seen.size_text(totals[row])}."
    )
    # The first three are marked with the rotor's.
    expected = [(f"{order}× shaft", order * shaft_hz, order * shaft_hz) for order in HARMONICS[3:].tolist()]
    action: Action = "plan_repair" if seen.group.unit else "watch"
    return Evidence(
        findings=[Finding("looseness", None, channel, reason, action, rate_hz=round(shaft_hz, 2), order=1)],
        lines=marked(expected, channel, "spectrum", spectra.ratios[row, PLAIN], spectra.fine_step_hz),
    )


def _hum(seen: Observation, shaft_hz: float) -> Evidence:
    for supply_hz in [seen.machine.line_hz] if seen.machine.line_hz else MAINS_HZ:
        low_hz, high_hz = (2 * supply_hz * (1 + side * MAINS_TOLERANCE) for side in (-1, 1))
        if not (line := _notable_line(seen, low_hz, high_hz)):
            continue
        row, hz, size = line
        if abs(hz - round(hz / shaft_hz) * shaft_hz) > 1.5 * seen.spectra.step_hz:
            reason = (
                f"A line at twice the supply frequency, {hz:.1f} Hz, is high, at {seen.size_text(size)}. "
                "It is no multiple of the shaft's speed."
            )
            action: Action = "plan_repair" if size > large_mm_s(seen.machine) else "watch"
            return _line_evidence(seen, row, hz, "2× supply", "electrical", reason, action)
    return Evidence()


def _whirl(seen: Observation, shaft_hz: float) -> Evidence:
    """A rolling bearing's cage turns at that rate too, and so may a gearbox's shaft."""
    line = None if seen.machine.bearings else _notable_line(seen, *(at * shaft_hz for at in WHIRL_ORDERS))
    if not line:
        return Evidence()
    row, hz, size = line
    if any(
        abs(hz - order * shaft_hz) < seen.spectra.step_hz
        for order in (0.5, *shaft_orders(seen.machine.teeth))
    ):
        return Evidence()
    reason = (
        f"A line at {hz / shaft_hz:.2f} times the shaft's speed is high, at {seen.size_text(size)}. "
        "In a sleeve bearing that is oil whirl. Elsewhere, look for a belt or a slower shaft."
    )
    return _line_evidence(seen, row, hz, "oil whirl", "oil_whirl", reason, "watch")


def _hiss(seen: Observation) -> Evidence:
    spectra, row = seen.spectra, int(seen.spectra.rms.argmax())
    if spectra.rms[row] <= HIGH_ACCELERATION or seen.moments.kurtosis[row] > HIGH_KURTOSIS:
        return Evidence()
    floor = np.exp(spectra.log_floor[row, int(HISS_FROM_HZ / spectra.step_hz / FLOOR_BINS) :])
    if (share := min(float(floor.sum()) * FLOOR_BINS, 1)) < HISS_SHARE:
        return Evidence()
    reason = (
        f"Noise above {HISS_FROM_HZ} Hz is high, at {spectra.rms[row] * share**0.5:.0f} m/s² RMS, with no "
        "rhythm: poor lubrication or a worn bearing, or in a pump cavitation."
    )
    return Evidence(
        findings=[Finding("broadband_noise", None, seen.group.names[row], reason, "watch")],
        reasons=[NoiseOfManyCauses()],
    )


def _notable_line(seen: Observation, low_hz: float, high_hz: float) -> tuple[int, float, float] | None:
    """The channel, the rate and the velocity of the largest line between those rates, if it is notable."""
    step_hz = seen.spectra.fine_step_hz
    bins = np.arange(max(round(low_hz / step_hz), 2) - 1, round(high_hz / step_hz) + 2)
    sizes = seen.line_sizes(bins * step_hz)
    row, at = divmod(int(sizes.argmax()), len(bins))
    # The highest point at either end belongs to a line outside.
    if sizes[row, at] < NOTABLE * large_mm_s(seen.machine) or at in (0, len(bins) - 1):
        return None
    is_clear = seen.spectra.ratios[row, PLAIN].take(bins[at], mode="clip") > CLEAR_RATIO
    return (row, float(bins[at] * step_hz), float(sizes[row, at])) if is_clear else None


def _line_evidence(
    seen: Observation, row: int, hz: float, name: str, fault: str, reason: str, action: Action
) -> Evidence:
    channel, spectra = seen.group.names[row], seen.spectra
    return Evidence(
        findings=[Finding(fault, None, channel, reason, action, rate_hz=round(hz, 2))],
        lines=marked([(name, hz, hz)], channel, "spectrum", spectra.ratios[row, PLAIN], spectra.fine_step_hz),
    )
