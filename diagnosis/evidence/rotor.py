"""Unbalance, misalignment and looseness, from the shaft's first harmonics and those between them."""

from dataclasses import dataclass
from math import remainder

import numpy as np

from motorfm.backbone.measurements.gears import shaft_orders
from motorfm.backbone.measurements.spectra import PLAIN
from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.evidence.audibility import FEWEST_TURNS, is_supply, turns
from motorfm.diagnosis.evidence.expected_lines import marked
from motorfm.diagnosis.evidence.observation import Observation
from motorfm.diagnosis.evidence.zones import large_mm_s
from motorfm.diagnosis.reasons import Reason
from motorfm.diagnosis.result import ROTOR_FAULTS, Action, Evidence, Finding

ORDERS = np.array([1, 2, 3, 0.5, 1.5, 2.5])
# Every rotor has some unbalance, so a line counts only when it is large. With no physical unit, that is
# this share of the signal's RMS.
LARGE_SHARE = 0.45
CLEAR_RATIO = 30
# In fine bins: a line spills over this far.
MAIN_LOBE = np.arange(-3, 4)


@dataclass(frozen=True)
class SizeUnknown(Reason):
    effect = "unusual"
    concerns = ROTOR_FAULTS
    text = (
        "The shaft's lines lead the signal, but their size is unknown, and a sound machine has them too. "
        "Give `unit`, and `scale` for volts or counts."
    )


@dataclass(frozen=True)
class MisalignmentOrNot(Reason):
    hz: float
    other: str
    effect = "unusual"
    text = (
        "The large line at {hz:.1f} Hz could be misalignment or {other}. Check the alignment by other means."
    )


def examine_rotor(seen: Observation) -> Evidence:
    """One set of lines supports one fault, so each order is read on the channel that shows it largest."""
    if turns(seen) < FEWEST_TURNS:
        return Evidence()
    spectra, rates, names = seen.spectra, ORDERS * seen.shaft_hz, seen.group.names
    expected = [(f"{order:g}× shaft", hz, hz) for order, hz in zip(ORDERS, rates.tolist(), strict=True)]
    ratios, step_hz = spectra.ratios[:, PLAIN], spectra.fine_step_hz
    lines = [
        line
        for name, row in zip(names, ratios, strict=True)
        for line in marked(expected, name, "spectrum", row, step_hz)
    ]
    is_clear = ratios.take(np.rint(rates / step_hz).astype(np.intp), -1, mode="clip") > CLEAR_RATIO
    sizes = seen.line_sizes(rates) * is_clear
    largest, reasons = sizes.max(0), list[Reason]()
    large = large_mm_s(seen.machine) if seen.group.unit else LARGE_SHARE
    is_first_large, is_second_large, *_ = (largest > large).tolist()
    # The orders are compared in velocity, where a 2× line of half the 1× line is the usual sign.
    first, second, third, *_ = (largest if seen.group.unit else largest / ORDERS).tolist()
    is_misaligned = (is_first_large or is_second_large) and 2 * second > max(first, third)
    if is_misaligned and (other := _lookalike(seen, ratios[sizes[:, 1].argmax()], rates[1])):
        reasons.append(MisalignmentOrNot(2 * seen.shaft_hz, other))
        is_misaligned, second = False, 0
    if is_clear[:, 3:].all(1).any() and not _has_a_half_speed_shaft(seen):
        fault, at, shown = "looseness", 3, "Lines stand at 0.5×, 1.5× and 2.5× shaft speed."
    elif is_misaligned:
        beside = f"{seen.size_text(largest[1])}, beside {seen.size_text(largest[0])} at 1×"
        fault, at, shown = "misalignment", 1, f"2× shaft speed is high, at {beside}."
    elif is_first_large and first > 2 * max(second, third):
        fault, at, shown = "unbalance", 0, f"1× shaft speed dominates, at {seen.size_text(largest[0])}."
    else:
        return Evidence(lines=lines, checked=ROTOR_FAULTS, reasons=reasons)
    action: Action = "plan_repair" if seen.group.unit and sizes.max() > large else "watch"
    channel = names[sizes[:, at].argmax()]
    finding = Finding(
        fault, None, channel, shown, action, rate_hz=round(rates.item(at), 2), order=ORDERS.item(at)
    )
    if fault != "looseness" and not seen.group.unit:
        reasons.append(SizeUnknown())
    return Evidence(findings=[finding], lines=lines, checked=ROTOR_FAULTS, reasons=reasons)


def _has_a_half_speed_shaft(seen: Observation) -> bool:
    """Or one whose harmonics fall on the same half orders."""
    return any(abs(remainder(0.5, order)) < 0.005 for order in shaft_orders(seen.machine.teeth))


def _lookalike(seen: Observation, ratios: FloatArray, hz: float) -> str | None:
    """A two-pole motor hums at twice the supply, just above its 2× line. Two vanes pass at 2× too."""
    if seen.machine.vanes == 2:
        return "the two vanes passing"
    step_hz = seen.spectra.fine_step_hz
    near = round(hz / step_hz) + MAIN_LOBE
    is_hum = is_supply(near[ratios.take(near, mode="clip").argmax()] * step_hz, 2, step_hz / 2, seen.machine)
    return "the motor's hum at twice the supply frequency" if is_hum else None
