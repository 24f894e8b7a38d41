"""What a motor's current shows without a model: clamp mistakes, unbalance and rotor faults."""

import numpy as np
from scipy import fft

from motorfm.backbone.measurements.windows import read_windows, window_starts
from motorfm.backbone.view1.lines import MAINS_HZ
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import ChannelGroup
from motorfm.diagnosis.evidence.phase_balance import DEAD_PHASE, examine_balance
from motorfm.diagnosis.evidence.rotor_bars import examine_rotor, expect_slip
from motorfm.diagnosis.evidence.sidebands import LONGEST_SEGMENT_S, Sidebands, measure_sidebands
from motorfm.diagnosis.evidence.supply import Supply, follow_supply
from motorfm.diagnosis.result import Examination, Trace

BEARINGS_UNCHECKED = "The bearings were not checked from current. That takes a vibration sensor."
NO_SUPPLY = (
    "The current shows no supply frequency. Record while the motor runs at a steady speed, "
    "above 3 Hz, and check that the clamp is closed around one wire."
)
DRIVE_INPUT = (
    "This is a rectifier's current, so the clamp seems to be on a drive's input side. "
    "Clamp the wires between the drive and the motor."
)
# An ideal six-pulse rectifier draws a fifth and a seventh of its fundamental at those harmonics.
# Real ones draw more of the fifth and, behind a choke, less of the seventh.
RECTIFIER_FIFTH, RECTIFIER_SEVENTH = 0.17, 0.07
LINE_TOLERANCE = 0.03


def examine(group: ChannelGroup, machine: Machine) -> Examination:
    """Where the clamps cannot show the motor at all, nothing is `checked` and a doubt says why."""
    found = Examination(warnings=[BEARINGS_UNCHECKED])
    supply = follow_supply(group, machine)
    steady = supply.steady()
    if not len(supply.hz):
        found.doubts.append(NO_SUPPLY)
        return found
    found.measured["line_hz"] = line_hz = float(np.median(supply.hz[steady]))
    if machine.line_hz and abs(line_hz / machine.line_hz - 1) > LINE_TOLERANCE:
        found.warnings.append(
            f"The current runs at {line_hz:.1f} Hz, which was used, not the stated {machine.line_hz:g} Hz. "
            "Unless the motor is on a drive, check the sample rate."
        )
    if _feeds_a_rectifier(supply, steady, line_hz):
        found.doubts.append(DRIVE_INPUT)
        return found
    polarity = np.where(supply.polarity[steady].mean(0) < 0, -1, 1)
    for name in np.array(group.names)[polarity < 0]:
        found.doubts.append(
            f"The clamp on {name} is reversed relative to the rest, and was read as if turned round. "
            "Turn it and record again."
        )
    if len(supply.hz) > 3 and steady.stop - steady.start == 1:
        found.doubts.append("The speed or load never holds for two seconds. Record a steady run.")
    examine_balance(supply, steady, group, found)

    sidebands = _steady_sidebands(group, supply, steady, polarity, line_hz)
    amperes, channel = float(np.median(supply.amperes[steady])), "+".join(group.names)
    examine_rotor(sidebands, expect_slip(machine, line_hz, amperes if group.unit else None), channel, found)
    found.traces.append(_trace(sidebands, amperes, channel, group.unit or ""))
    return found


def shows_no_motor(found: Examination) -> bool:
    """Whether a model's guess from this current would be a guess about something else."""
    return NO_SUPPLY in found.doubts or DRIVE_INPUT in found.doubts


def _feeds_a_rectifier(supply: Supply, steady: slice, line_hz: float) -> bool:
    """A block-commutated motor draws the same shape, but seldom at the frequency of the mains."""
    sizes = np.median(abs(supply.harmonics[steady]), 0)
    sizes = sizes[sizes[:, 0] > DEAD_PHASE * sizes[:, 0].max()]
    # In every phase: an unloaded motor with a short can be as distorted in one or two.
    fifth, seventh = (sizes[:, [4, 6]] / sizes[:, :1]).min(0)
    on_mains = any(abs(line_hz / hz - 1) < LINE_TOLERANCE for hz in MAINS_HZ)
    # Diodes block around each zero crossing, which sets the fifth against the fundamental.
    first, fifths = supply.harmonics[steady, :, 0], supply.harmonics[steady, :, 4]
    is_opposed = abs(np.angle(-(fifths * np.exp(-5j * np.angle(first))).sum())) < np.pi / 4
    return on_mains and bool(is_opposed) and fifth > RECTIFIER_FIFTH and seventh > RECTIFIER_SEVENTH


def _steady_sidebands(
    group: ChannelGroup, supply: Supply, steady: slice, polarity: np.ndarray, line_hz: float
) -> Sidebands:
    first, stop = supply.starts[steady.start], supply.starts[steady.stop - 1] + supply.length
    total = int((group.length if group.length - stop < supply.length else stop) - first)
    length = fft.prev_fast_len(min(total, round(LONGEST_SEGMENT_S * group.sample_rate)), real=True)
    batches = read_windows(group, first + window_starts(total, length), length)
    # Turning each phase back by its own angle adds the phases up in step, whatever their number and order.
    weights = polarity * supply.harmonics[steady.start, :, 0].conj()
    return measure_sidebands((one for batch in batches for one in batch), weights, group.sample_rate, line_hz)


def _trace(sidebands: Sidebands, amperes: float, channel: str, unit: str) -> Trace:
    reach = sidebands.distances_hz < sidebands.line_hz
    distances, (lower, upper) = sidebands.distances_hz[reach][1:], sidebands.amplitudes[:, reach][:, 1:]
    hz = sidebands.line_hz + np.concatenate([-distances[::-1], [0], distances])
    return Trace("spectrum", channel, hz, amperes * np.concatenate([lower[::-1], [1], upper]), unit)
