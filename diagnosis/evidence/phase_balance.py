"""Unbalance between a motor's phase currents, told apart from the clamps' own errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from motorfm.backbone.measurements.current import Current, CurrentWindows
from motorfm.backbone.measurements.phasors import TINY, nearest_phase
from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.reasons import Reason
from motorfm.diagnosis.result import Evidence, Finding, Line

# A supply may be 1 % unbalanced, and a sound motor multiplies that by six to ten.
UNBALANCE_LIMIT = 0.1
STANDARD_ERRORS = 4
# Three wires sum to nothing. This much is left when one clamp reads 40 % low.
LARGEST_SUM = 0.15
# Two clamps on one wire, or a lost phase, make both sequences equal.
NO_ROTATION = 0.9
DEAD_PHASE = 0.1
PHASE_MARKS = ("abc", "uvw", "rst", "123")


@dataclass(frozen=True)
class OneClamp(Reason):
    effect = "unchecked"
    text = "Current unbalance was not checked, so a short could go unseen. Clamp two or three phases."


@dataclass(frozen=True)
class PhasesDoNotAddUp(Reason):
    text = (
        "The phase currents do not add up to zero as a motor's do, so unbalance was not checked. "
        "Check that each clamp is closed, on its own phase and on the same range; "
        "if so, test for a leak to earth."
    )


@dataclass(frozen=True)
class BalanceHidden(Reason):
    effect = "unchecked"
    text = "Current unbalance was not checked: noise hides it. Use a lower range of the clamps."


@dataclass(frozen=True)
class BriefUnbalance(Reason):
    percent: float
    start_s: float
    effect = "unexplained"
    text = "The currents were {percent:.0f} % unbalanced for a moment, at {start_s:.0f} s. Record for longer."


def examine_balance(current: Current) -> Evidence:
    if len(current.names) == 1:
        return Evidence(reasons=[OneClamp()])
    windows, sizes = current.windows, unbalance(current.windows)
    over = current.running & (sizes > np.maximum(UNBALANCE_LIMIT, STANDARD_ERRORS * windows.noise))
    # A short may come and go, so it counts in two windows in a row or a fifth of all, steady or not.
    lasting = (over[1:] & over[:-1]).any() or over[current.running].mean() >= 0.2
    rows = np.flatnonzero(over) if lasting else np.r_[current.longest.rows]
    at = int(rows[np.argsort(sizes[rows])[len(rows) // 2]])
    size, is_dead = float(abs(windows.negative[at])), _dead_phase(windows, at) is not None
    if abs(windows.zero[at]) > LARGEST_SUM or (size > NO_ROTATION and not is_dead):
        return Evidence(reasons=[PhasesDoNotAddUp()])
    if not lasting and STANDARD_ERRORS * windows.noise[at] > UNBALANCE_LIMIT:
        return Evidence(reasons=[BalanceHidden()])
    hz, height = float(windows.hz[at]), float(20 * np.log10(size / (windows.noise[at] + TINY) + TINY))
    found = Evidence(
        lines=[
            Line("negative sequence", current.channel, "spectrum", hz, hz if height > 10 else None, height)
        ],
        checked=["current_unbalance"],
        measured={"current_unbalance_pct": 100 * size},
    )
    if lasting:
        return replace(found, findings=[_finding(current, at, rows)])
    brief = [BriefUnbalance(100 * float(sizes[i]), float(current.starts_s[i])) for i in np.flatnonzero(over)]
    return replace(found, reasons=brief[:1])


def unbalance(windows: CurrentWindows) -> FloatArray:
    """The negative sequence of each window, less what a clamp's gain error explains.

    Such an error adds to the negative sequence the mirror image of what it adds to the zero one.
    """
    return np.minimum(abs(windows.negative), abs(windows.negative - windows.zero.conj()))


def phase_named(names: Sequence[str], place: int) -> tuple[str, str]:
    """A finding's location for the phase at `place`, and its wire in words."""
    letter = phase_letters(names)[place]
    wire = f"channel {names[place]}" if place < len(names) else "the wire without a clamp"
    return f"phase_{letter}", f"phase {letter} ({wire})"


def _dead_phase(windows: CurrentWindows, at: int) -> int | None:
    phases = windows.phasors[at, :, 0]
    currents = abs(phases if len(phases) == 3 else np.append(phases, phases.sum()))
    return int(currents.argmin()) if currents.min() < DEAD_PHASE * currents.max() else None


def _finding(current: Current, at: int, rows: np.ndarray) -> Finding:
    negative, dead = current.windows.negative[at], _dead_phase(current.windows, at)
    location, phase = phase_named(current.names, int(nearest_phase(negative)) if dead is None else dead)
    size = (
        f"The negative-sequence current is {abs(negative):.0%} of the positive (limit {UNBALANCE_LIMIT:.0%})"
    )
    start_s = end_s = None
    if len(rows) < 0.9 * current.running.sum():
        size += f" in {len(rows)} of {current.running.sum()} s"
        start_s, end_s = (
            float(current.starts_s[rows[0]]),
            float(current.starts_s[rows[-1]] + current.window_s),
        )
    advice = (
        "Measure the supply voltages: if they are balanced, "
        f"test the winding and its connections, {phase} first."
        if dead is None
        else f"Almost no current flows in {phase}: check its fuse and contactor."
    )
    return Finding(
        "current_unbalance",
        location,
        current.channel,
        f"{size}. {advice}",
        "plan_repair" if dead is None else "act_now",
        start_s=start_s,
        end_s=end_s,
    )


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
