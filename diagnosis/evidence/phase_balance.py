"""Unbalance between a motor's phase currents, told apart from the clamps' own errors."""

from collections.abc import Sequence

import numpy as np

from motorfm.backbone.measurements.phasors import TINY, nearest_phase
from motorfm.data_registry.recording import ChannelGroup
from motorfm.diagnosis.evidence.supply import Supply
from motorfm.diagnosis.result import Action, Examination, Finding, Line

# A supply may be 1 % unbalanced, and a sound motor multiplies that by six to ten.
UNBALANCE_LIMIT = 0.1
# Three wires sum to nothing. This much is left when one clamp reads 40 % low.
LARGEST_SUM = 0.15
# Two clamps on one wire, or a lost phase, make both sequences equal.
NO_ROTATION = 0.9
DEAD_PHASE = 0.1
PHASE_MARKS = ("abc", "uvw", "rst", "123")


def examine_balance(supply: Supply, steady: slice, group: ChannelGroup, into: Examination) -> None:
    if len(group.names) == 1:
        into.warnings.append("Current unbalance was not checked: that takes two or three phases.")
        return
    # A clamp's gain error adds to the negative sequence the mirror image of what it adds to the zero one.
    beyond_clamps = np.minimum(abs(supply.negative), abs(supply.negative - supply.zero.conj()))
    over = beyond_clamps > np.maximum(UNBALANCE_LIMIT, 4 * supply.noise)
    # A short may come and go, so it counts in two windows in a row or a fifth of all, steady or not.
    lasting = (over[1:] & over[:-1]).any() or over.mean() >= 0.2
    windows = np.flatnonzero(over) if lasting else np.arange(steady.start, steady.stop)
    at = windows[np.argsort(beyond_clamps[windows])[len(windows) // 2]]
    size, phases = float(abs(supply.negative[at])), supply.harmonics[at, :, 0]
    currents = abs(phases if len(phases) == 3 else np.append(phases, phases.sum()))
    dead = currents.min() < DEAD_PHASE * currents.max()
    if abs(supply.zero[at]) > LARGEST_SUM or (size > NO_ROTATION and not dead):
        into.doubts.append(
            "The phase currents do not add up to zero as a motor's do, so unbalance was not checked. "
            "Check that each clamp is closed, on its own phase and on the same range; "
            "if so, test for a leak to earth."
        )
        return
    into.checked.append("current_unbalance")
    into.measured["current_unbalance_pct"] = 100 * size
    hz, height = float(supply.hz[at]), float(20 * np.log10(size / (supply.noise[at] + TINY) + TINY))
    channel, found_hz = "+".join(group.names), hz if height > 10 else None
    into.evidence.append(Line("negative sequence", channel, "spectrum", hz, found_hz, height))
    if not lasting:
        return
    place = int(currents.argmin() if dead else nearest_phase(supply.negative[at]))
    letter = phase_letters(group.names)[place]
    wire = f"channel {group.names[place]}" if place < len(group.names) else "the wire without a clamp"
    reason = f"The negative-sequence current is {size:.0%} of the positive (limit {UNBALANCE_LIMIT:.0%})"
    if len(windows) < 0.9 * len(over):
        reason += f" in {len(windows)} of {len(over)} s"
    if dead:
        reason += f". Phase {letter} ({wire}) carries almost no current: check its fuse and contactor."
    else:
        reason += (
            ". Measure the supply voltages: if they are balanced, "
            f"test the winding and its connections, phase {letter} ({wire}) first."
        )
    action: Action = "act_now" if dead else "plan_repair"
    into.findings.append(Finding("current_unbalance", f"phase_{letter}", channel, reason, action))


def phase_letters(names: Sequence[str]) -> str:
    """The phase of each channel, then that of any wire without a clamp.

    Names that differ only in a phase's mark, such as Ia and Ic or L2 and L1, say which is which.
    Otherwise the channels are a, b and c in their order.
    """
    columns = zip(*(name.lower() for name in names), strict=False)
    differing = [column for column in columns if len(set(column)) > 1]
    for marks in PHASE_MARKS:
        if len(differing) == 1 and len(set(differing[0]) & set(marks)) == len(names):
            return "".join(dict.fromkeys([*("abc"[marks.index(mark)] for mark in differing[0]), *"abc"]))
    return "abc"
