"""Unbalance, misalignment and looseness, from the shaft's first harmonics and those between them."""

from dataclasses import dataclass

import numpy as np

from motorfm.backbone.measurements.spectra import PLAIN
from motorfm.diagnosis.evidence.audibility import FEWEST_TURNS, is_supply, turns
from motorfm.diagnosis.evidence.expected_lines import marked
from motorfm.diagnosis.evidence.observation import Observation
from motorfm.diagnosis.evidence.zones import large_mm_s
from motorfm.diagnosis.reasons import Reason
from motorfm.diagnosis.result import Action, Evidence, Finding

ROTOR_FAULTS = ("unbalance", "misalignment", "looseness")
ORDERS = np.array([1, 2, 3, 0.5, 1.5, 2.5])
# Every rotor has some unbalance, so a line counts only when it is large. With no physical unit, that is
# this share of the signal's RMS.
LARGE_SHARE = 0.45
CLEAR_DB = 15


@dataclass(frozen=True)
class SizeUnknown(Reason):
    effect = "unusual"
    concerns = ROTOR_FAULTS
    text = (
        "The shaft's lines lead the signal, but their size is unknown, and a sound machine has them too. "
        "Give `unit`, and `scale` for volts or counts."
    )


@dataclass(frozen=True)
class TwiceTheShaftOrNot(Reason):
    hz: float
    other: str
    effect = "unusual"
    concerns = ("misalignment",)
    text = (
        "The large line at {hz:.1f} Hz could be misalignment or {other}. Check the alignment by other means."
    )


def examine_rotor(seen: Observation) -> Evidence:
    if not seen.shaft_hz or turns(seen) < FEWEST_TURNS:
        return Evidence()
    spectra, rates = seen.spectra, ORDERS * seen.shaft_hz
    expected = [(f"{order:g}× shaft", hz, hz) for order, hz in zip(ORDERS, rates.tolist(), strict=True)]
    large = large_mm_s(seen.machine) if seen.group.unit else LARGE_SHARE
    findings, lines, reasons = list[Finding](), [], list[Reason]()
    for channel, ratios, sizes in zip(
        seen.group.names, spectra.ratios[:, PLAIN], seen.line_sizes(rates[:3]).tolist(), strict=True
    ):
        own = marked(expected, channel, "spectrum", ratios, spectra.fine_step_hz)
        lines += own
        clear = {float(line.name.split("×")[0]) for line in own if line.height_db >= CLEAR_DB}
        if not (shown := _fault(seen, clear, sizes, large)):
            continue
        fault, order, reason = shown
        action: Action = "plan_repair" if seen.group.unit and max(sizes) > large else "watch"
        findings.append(
            Finding(fault, None, channel, reason, action, rate_hz=order * seen.shaft_hz, order=order)
        )
        if fault == "misalignment" and (other := _lookalike(seen, 2 * seen.shaft_hz)):
            reasons.append(TwiceTheShaftOrNot(2 * seen.shaft_hz, other))
        if fault != "looseness" and not seen.group.unit:
            reasons.append(SizeUnknown())
    return Evidence(findings=findings, lines=lines, checked=ROTOR_FAULTS, reasons=reasons)


def _fault(
    seen: Observation, clear: set[float], sizes: list[float], large: float
) -> tuple[str, float, str] | None:
    """One set of lines supports one fault: its name, its order, and what shows it."""
    first, second, third = sizes
    if clear >= {0.5, 1.5, 2.5}:
        return "looseness", 0.5, "Lines stand at 0.5×, 1.5× and 2.5× shaft speed."
    # In velocity, a 2× line of half the 1× line is the usual sign.
    if 2 in clear and second > first / 2 and max(first, second) > large and second > third / 2:
        beside = f"{seen.size_text(second)}, beside {seen.size_text(first)} at 1×"
        return "misalignment", 2, f"2× shaft speed is high, at {beside}."
    if 1 in clear and first > max(large, 2 * second, 2 * third):
        return "unbalance", 1, f"1× shaft speed dominates, at {seen.size_text(first)}."
    return None


def _lookalike(seen: Observation, hz: float) -> str | None:
    """A two-pole motor hums at twice the supply, just above its 2× line. Two vanes pass at 2× too."""
    if seen.machine.vanes == 2:
        return "the two vanes passing"
    is_hum = is_supply(hz, 2, 1.5 * seen.spectra.step_hz, seen.machine)
    return "the motor's hum at twice the supply frequency" if is_hum else None
