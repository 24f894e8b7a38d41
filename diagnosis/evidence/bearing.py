"""Bearing defects, from combs of lines in the envelope spectrum.

A comb's strength is the weighted mean height of its first four lines: 0.7 for noise, 2.6 at 11 dB.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from motorfm.backbone.view1.lines import (
    DEFECTS,
    HARMONIC_WEIGHTS,
    DefectLines,
    both_ways,
    defect_orders,
    find_defects,
    heights_at,
)
from motorfm.backbone.view1.spectra import ALL_BANDS, ENVELOPES
from motorfm.backbone.view1.vibration import CAGE_HARMONICS
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.evidence.expected_lines import described, marked
from motorfm.diagnosis.evidence.impacts import PLAUSIBLE_ORDERS, is_supply, stray_comb
from motorfm.diagnosis.features import Features
from motorfm.diagnosis.result import Examination, Finding, Line, Trace

# Sound bearings tick too, and reach FAINT. Simulated ones pass CLEAR once in a hundred.
FAINT, CLEAR = 1.7, 2.6
# A strong defect's harmonics and sidebands fall on other rates, so a second defect must show more.
CLEAR_BESIDE_ANOTHER = 3.4
# By this much a comb must beat the one on the nearest multiple of the shaft speed.
OVER_THE_SHAFT = 0.7
# An inner race's defect turns with the shaft, which puts sidebands on its lines.
FAINT_SIDEBANDS = 1.0
# A damaged ball strikes only now and then, which shows at the cage's rate, or as bursts with no rate.
CAGE_FAINT, BURSTY = 1.1, 1.0
BURST_CUES = slice(0, 5)
# A nameplate's speed can be this far off.
SPEED_ERROR = 0.07
# And a measured one this far.
ON_THE_SHAFT = 0.005
PARTS = {"outer": "outer race", "inner": "inner race", "ball": "ball"}


def examine_bearings(features: Features, machine: Machine, into: Examination, traces: bool) -> None:
    names, step_hz = features.group.names, features.step_hz / 2
    ratios = np.concatenate([stretch for _, stretch in features.stretches])
    speeds = [np.sort(features.blocks["speed"][windows, 0, 0]) for windows, _ in features.stretches]
    shaft_hz = np.exp([speed[len(speed) // 2] for speed in speeds]).repeat(len(names))
    if machine.bearings:
        defects = find_defects(ratios, step_hz, shaft_hz, machine.bearings)
        by_row = defects.heights @ HARMONIC_WEIGHTS
        strengths = both_ways(by_row, -1)
    else:
        into.gaps.append(
            "No bearing was given, so its defect rates could not be looked for. "
            "Give its designation, such as 6205, or its orders."
        )
        strengths = ratios[:, ALL_BANDS]
    # Of a long recording, each channel's middling stretch speaks for the whole.
    order = strengths.max(1).reshape(-1, len(names)).argsort(0)
    for index, channel in enumerate(names):
        at = order[len(order) // 2, index] * len(names) + index
        row, shaft, shown = ALL_BANDS, float(shaft_hz[at]), dict[str, float]()
        if machine.bearings:
            row += int(by_row[at, strengths[at].argmax(), ENVELOPES].argmax())
            lines = _defect_lines(defects, at, shaft, channel, ratios[at, row], step_hz)
            shown = _judge(defects, at, strengths[at].tolist(), lines, channel, step_hz, machine, into)
            into.evidence.extend(_credited_once(lines, shown, step_hz))
            bursts = float(features.blocks["cues"][:, index, BURST_CUES].mean(0).max())
            cage = heights_at(ratios[at, None], defects.cage_hz[at, None, None] * CAGE_HARMONICS, step_hz)
            _hint_at_ball(float(both_ways(cage.mean(-1), 1)[0]), bursts, channel, into)
        if not shown and (comb := stray_comb(ratios[at], step_hz, shaft, machine)):
            rate, row = comb
            expected = [(f"impacts {n}×", n * rate, n * rate) for n in (1, 2, 3)]
            _report_impacts(
                marked(expected, channel, "envelope", ratios[at, row], step_hz), shaft, machine, into
            )
        if traces:
            hz = np.arange(ratios.shape[-1]) * step_hz
            into.traces.append(Trace("envelope", channel, hz, np.sqrt(ratios[at, row]), "times the floor"))


def _report_impacts(lines: list[Line], shaft_hz: float, machine: Machine, into: Examination) -> None:
    """They are a finding if they could be a defect of the stated bearing, or of any where none is stated."""
    order, channel, place = lines[0].expected_hz / shaft_hz, lines[0].channel, None
    into.evidence.extend(lines)
    seen = f"Impacts repeat at {order:.2f}× shaft speed on {channel}"
    is_on_the_shaft = abs(math.remainder(order, 0.5)) < ON_THE_SHAFT * order
    if is_on_the_shaft or not PLAUSIBLE_ORDERS[0] < order < PLAUSIBLE_ORDERS[1]:
        into.gaps.append(f"{seen}. If that is vane pass, give the vanes. If not, check the rpm.")
        return
    if machine.bearings:
        errors = np.abs(defect_orders(machine.bearings)[: len(DEFECTS)] / order - 1).min(1)
        place = DEFECTS[errors.argmin()] if errors.min() < SPEED_ERROR else None
        near = f"{errors.min():.0%} off the {PARTS[place]} rate" if place else "none of the bearing's rates"
        into.gaps.append(f"{seen}, which is {near}. Check the speed and the bearing.")
    if place or not machine.bearings:
        reason = f"{seen}, as a bearing's do: {described(lines)}."
        into.findings.append(Finding("bearing", place, channel, reason, "watch"))


def _defect_lines(
    defects: DefectLines, at: int, shaft_hz: float, channel: str, envelope: FloatArray, step_hz: float
) -> dict[str, list[Line]]:
    cage_hz, lines = float(defects.cage_hz[at]), {}
    spacings = {"inner": ("1×", shaft_hz), "ball": ("cage", cage_hz)}
    for place, nominal, rate in zip(
        DEFECTS, defects.nominal_hz[at].tolist(), defects.rate_hz[at].tolist(), strict=True
    ):
        expected = [(f"{PARTS[place]} {n}×", n * nominal, n * rate) for n in (1, 2, 3)]
        if rate and place in spacings:
            name, hz = spacings[place]
            expected += [
                (f"{PARTS[place]} {sign}{name}", nominal + by, rate + by)
                for sign, by in (("−", -hz), ("+", hz))
            ]
        lines[place] = marked(expected, channel, "envelope", envelope, step_hz)
    return lines | {"cage": marked([("cage 1×", cage_hz, cage_hz)], channel, "envelope", envelope, step_hz)}


def _judge(
    defects: DefectLines,
    at: int,
    strengths: list[float],
    lines: dict[str, list[Line]],
    channel: str,
    step_hz: float,
    machine: Machine,
    into: Examination,
) -> dict[str, float]:
    """Adds the findings and hints, and returns the rate of each defect that is clear."""
    on_shaft, shown = both_ways(defects.shaft_heights[at], -1).tolist(), dict[str, float]()
    for index in sorted(range(len(DEFECTS)), key=lambda index: -strengths[index]):
        place, strength, rate = DEFECTS[index], strengths[index], float(defects.rate_hz[at, index])
        if strength < FAINT or (shown and (place == "ball" or strength < CLEAR_BESIDE_ANOTHER)):
            continue
        reason = (
            f"The envelope has lines at the {PARTS[place]} rate: {described(lines[place]) or 'all faint'}."
        )
        lookalike = None
        if is_supply(rate, step_hz, machine):
            lookalike = "twice the supply frequency"
        elif strength - on_shaft[index] < OVER_THE_SHAFT:
            is_vane_pass = round(rate * 60 / into.measured["rpm"]) == machine.vanes
            lookalike = "vane pass" if is_vane_pass else "a harmonic of the shaft"
        elif place == "inner" and both_ways(defects.sidebands[at, index], -1) < FAINT_SIDEBANDS and not shown:
            lookalike = "another part, at another speed than the stated one, since it has no sidebands"
        if strength >= CLEAR and not lookalike:
            into.findings.append(Finding("bearing", place, channel, reason, "plan_repair"))
            shown[place] = rate
            continue
        into.hints.append(Finding("bearing", place, channel, reason, "watch"))
        if strength >= CLEAR and not shown:
            into.gaps.append(
                f"The line at {rate:.1f} Hz on {channel} could be the {PARTS[place]} or {lookalike}. "
                f"Record {max(10, 2 / step_hz):.0f} s or more, at another speed if you can."
            )
    return shown


def _credited_once(lines: dict[str, list[Line]], shown: dict[str, float], step_hz: float) -> Iterator[Line]:
    """A clear defect's harmonic that falls on another's rate is not a line of that other."""
    for place, family in lines.items():
        for line in family:
            hz = line.found_hz if place not in shown else None
            is_taken = hz and any(abs(math.remainder(hz, rate)) < 4 * step_hz for rate in shown.values())
            yield replace(line, found_hz=None) if is_taken else line


def _hint_at_ball(cage_strength: float, bursts: float, channel: str, into: Examination) -> None:
    if cage_strength >= CAGE_FAINT:
        reason = "The envelope swells at the cage's rate, as when a damaged ball passes the load zone."
    elif bursts >= BURSTY:
        reason = "Impacts come in bursts, as when a ball turns its damage to the races now and then."
    else:
        return
    into.hints.append(Finding("bearing", "ball", channel, reason, "watch"))
