"""Unbalance, misalignment and looseness, from the shaft's harmonics."""

import math

import numpy as np

from motorfm.backbone.view1.spectra import PLAIN
from motorfm.data_registry.machine import Machine
from motorfm.diagnosis.evidence.marks import marked
from motorfm.diagnosis.evidence.zones import LIMITS, limits_for
from motorfm.diagnosis.features import Features
from motorfm.diagnosis.levels import BINS_PER_TONE, to_velocity
from motorfm.diagnosis.result import Action, Examination, Finding

ORDERS = (1, 2, 3, 0.5, 1.5, 2.5)
# Every rotor has some unbalance, so a line counts only when it is large: in mm/s where the unit is
# physical, by these limits unless the machine has its own, and else as a share of the signal's RMS.
USUAL_LIMITS = LIMITS[2, "rigid"]
LARGE_SHARE = 0.45
CLEAR_DB = 15


def examine_rotor(features: Features, machine: Machine, into: Examination) -> None:
    group, blocks, shaft_hz = features.group, features.blocks, into.measured["rpm"] / 60
    ratios = features.stretches[len(features.stretches) // 2][1]
    expected = [(f"{order:g}× shaft", order * shaft_hz, order * shaft_hz) for order in ORDERS]
    amplitudes = np.exp(blocks["orders"].mean(0)[:, :3])
    limits = limits if isinstance(limits := limits_for(machine), tuple) else USUAL_LIMITS
    if group.unit:
        sizes = to_velocity(amplitudes, shaft_hz * np.arange(1, 4)).tolist()
        large, size_format = limits[1], "{:.1f} mm/s"
    else:
        sizes = (amplitudes / np.exp(blocks["level"].mean(0))).tolist()
        large, size_format = LARGE_SHARE, "{:.0%} of the signal's RMS"
    into.checked.extend(["unbalance", "misalignment", "looseness"])
    for index, (channel, (first, second, third)) in enumerate(zip(group.names, sizes, strict=True)):
        lines = marked(expected, channel, "spectrum", ratios[index, PLAIN], features.step_hz / 2)
        into.evidence.extend(lines)
        clear = {line.name.split("×")[0] for line in lines if line.height_db >= CLEAR_DB}
        reasons = {}
        if "1" in clear and first > large and first > 2 * second:
            reasons["unbalance"] = first, f"1× shaft speed dominates, at {size_format.format(first)}."
        # In velocity, a 2× line of half the 1× line is the usual sign.
        if "2" in clear and second > large and second > first / 2:
            reasons["misalignment"] = second, f"2× shaft speed is high, at {size_format.format(second)}."
        if {"0.5", "1.5", "2.5"} <= clear:
            reasons = {
                "looseness": (max(first, second, third), "Lines stand at 0.5×, 1.5× and 2.5× shaft speed.")
            }
        for fault, (size, reason) in reasons.items():
            action: Action = "plan_repair" if group.unit and size > large else "watch"
            finding = Finding(fault, None, channel, reason, action)
            mistakable = fault == "misalignment" and _is_mistakable(2 * shaft_hz, features.step_hz, machine)
            (into.hints if mistakable else into.findings).append(finding)
    if not into.findings:
        into.gaps.extend(_stray_line(features, shaft_hz, large, size_format))


def _stray_line(features: Features, shaft_hz: float, large: float, size_format: str) -> list[str]:
    """A large line at no multiple of the speed: the speed is wrong, or something else is shaking."""
    assert features.power is not None
    hz = np.arange(features.power.shape[-1]) * features.step_hz
    band = slice(*np.searchsorted(hz, (max(shaft_hz / 3, 3 * features.step_hz), 3 * shaft_hz)))
    sizes = np.sqrt(features.power[:, band] * BINS_PER_TONE)
    sizes = (
        to_velocity(sizes, hz[band])
        if features.group.unit
        else sizes / np.exp(features.blocks["level"].mean(0))
    )
    if not sizes.size or sizes.max() <= large:
        return []
    line_hz = float(hz[band][sizes.max(0).argmax()])
    if abs(math.remainder(line_hz, shaft_hz)) <= 1.5 * features.step_hz:
        return []
    return [
        f"A large line, {size_format.format(sizes.max())}, lies at {60 * line_hz:.0f} per minute, "
        "which is no multiple of the speed. Check the rpm, or look for what runs at that rate."
    ]


def _is_mistakable(hz: float, step_hz: float, machine: Machine) -> bool:
    """A two-pole motor hums at twice the supply, just above its 2× line. Two vanes pass at 2× too."""
    return machine.vanes == 2 or (machine.line_hz is not None and abs(hz - 2 * machine.line_hz) < step_hz)
