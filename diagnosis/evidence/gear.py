"""Damaged teeth, eccentric gears and other impacts once a turn, and the lines that gears account for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from motorfm.backbone.measurements.gears import (
    FEWEST_TURNS,
    SIDEBANDS,
    SPEED_ERROR,
    Knock,
    Modulation,
    knock_at,
    meshes,
    modulations,
    shaft_orders,
    slowest_comb,
)
from motorfm.backbone.measurements.spectra import FLOOR_BINS
from motorfm.diagnosis.evidence.expected_lines import marked
from motorfm.diagnosis.evidence.observation import Observation
from motorfm.diagnosis.reasons import Reason
from motorfm.diagnosis.result import Evidence, Finding, Line, combined

# Every mesh has sidebands. They count from this share of the signal's RMS, and of the mesh's own line.
LARGE_SIDEBANDS, DEEP = 0.2, 0.4
# Signs that call for a synchronous average: a band's kurtosis, which is 2.7 for noise, and a comb's ratio.
IMPULSIVE, COMB_RATIO = 5, 3
# In power. The teeth of a sound gearbox that rattles reach 5 times the median.
OVER_USUAL, OVER_NEXT = 8, 3
# With no teeth given, a knocking shaft is looked for down to this share of the stated one's speed.
SLOWEST_SHAFT = 0.1
# A gear has more teeth than most fans have blades. Its mesh holds this share of the RMS.
FEWEST_TEETH, MESH_SHARE = 11, 0.05


@dataclass(frozen=True)
class MeshUnheard(Reason):
    mesh_hz: float
    effect = "unchecked"
    text = (
        "The gears could not all be checked: a mesh lies at {mesh_hz:.0f} Hz. Record at more than 2.5 times "
        "that rate, for ten turns of the slowest shaft or more, and check `teeth`."
    )


@dataclass(frozen=True)
class GearOrBearing(Reason):
    hz: float
    shaft: int
    effect = "unexplained"
    text = (
        "Impacts at {hz:.1f} Hz keep step with shaft {shaft} of the gearbox, so they are taken for the "
        "gears' and not a bearing's. Record 10 s or more to tell them apart more surely."
    )


def examine_gears(seen: Observation) -> Evidence:
    knocks = list(_knocks(seen))
    if not (teeth := seen.machine.teeth):
        return combined(*knocks)
    swayed, stages = modulations(seen.spectra, seen.shaft_hz, teeth), meshes(teeth)
    unheard = [mesh for mesh in stages if sum(each.mesh == mesh for each in swayed) < 2]
    measured = {
        f"shaft_{at}_rpm": 60 * seen.shaft_hz * order for at, order in enumerate(shaft_orders(teeth), 1)
    }
    measured |= {f"mesh_{at}_hz": seen.shaft_hz * mesh.order for at, mesh in enumerate(stages, 1)}
    train = Evidence(
        checked=[] if unheard else ["gear"],
        reasons=[MeshUnheard(mesh.order * seen.shaft_hz) for mesh in unheard[:1]],
        measured=measured if seen.is_speed_measured else {},
    )
    # A knocking tooth puts sidebands on its mesh too.
    knocking = {finding.shaft for each in knocks for finding in each.findings}
    return combined(
        train, *knocks, *(_examine_mesh(seen, each, each.shaft + 1 in knocking) for each in swayed)
    )


def without_gear_lines(seen: Observation, found: Evidence) -> Evidence:
    """`found` less any bearing defect whose rate is a multiple of a driven or a knocking shaft's.

    Every mesh and each of its sidebands is such a multiple. A bearing slips, and so keeps no such step.
    """
    if not seen.machine.teeth and all(each.fault != "gear" for each in found.findings):
        return found
    orders = shaft_orders(seen.machine.teeth)
    rates = {at: order * seen.shaft_hz for at, order in enumerate(orders, 1) if at > 1}
    knocks = {
        each.shaft or 0: each.rate_hz for each in found.findings if each.fault == "gear" and each.rate_hz
    }
    findings, reasons = [], list(found.reasons)
    for finding in found.findings:
        hz = finding.rate_hz if finding.fault == "bearing" else None
        in_step = [
            at for at, rate in (rates | knocks).items() if hz and _keeps_step(seen, finding.channel, hz, rate)
        ]
        if not in_step:
            findings.append(finding)
        elif hz and not knocks:
            reasons.append(GearOrBearing(hz, in_step[0]))
    return replace(found, findings=findings, reasons=reasons)


def _keeps_step(seen: Observation, channel: str, hz: float, shaft_hz: float) -> bool:
    """Whether the envelope's tallest lines near `hz` and twice that both lie on multiples of `shaft_hz`."""
    step_hz, envelope = (
        seen.spectra.fine_step_hz,
        seen.spectra.ratios[seen.group.names.index(channel), 1:].max(0),
    )
    for harmonic in (1, 2):
        near = np.arange(
            round(0.996 * harmonic * hz / step_hz) - 1, round(1.004 * harmonic * hz / step_hz) + 2
        )
        summit_hz = near[envelope.take(near, mode="clip").argmax()] * step_hz
        if abs(summit_hz - harmonic * round(hz / shaft_hz) * shaft_hz) > step_hz + 3e-4 * summit_hz:
            return False
    return True


def _examine_mesh(seen: Observation, swayed: Modulation, is_explained: bool) -> Evidence:
    row, stage, number = int(swayed.sidebands.argmax()), swayed.mesh.shafts[1], swayed.shaft + 1
    share, channel, spectra = float(swayed.sidebands[row]), seen.group.names[row], seen.spectra
    expected = {f"mesh {stage}": swayed.mesh_hz} if swayed.shaft == swayed.mesh.shafts[0] else {}
    for side in SIDEBANDS.tolist():
        name = f"mesh {stage} {'−' if side < 0 else '+'} {abs(side)}× shaft {number}"
        expected[name] = swayed.mesh_hz + side * swayed.spacing_hz
    ratios = spectra.power[row] * np.exp(-spectra.log_floor[row]).repeat(FLOOR_BINS)
    lines = marked(
        [(name, hz, hz) for name, hz in expected.items()], channel, "spectrum", ratios, spectra.step_hz
    )
    if is_explained or share < max(LARGE_SIDEBANDS, DEEP * swayed.carrier[row]):
        return Evidence(lines=lines)
    reason = (
        f"The gear of {swayed.mesh.teeth[swayed.mesh.shafts.index(swayed.shaft)]} teeth on shaft {number} "
        f"seems eccentric: the mesh at {swayed.mesh_hz:.1f} Hz has sidebands {swayed.spacing_hz:.1f} Hz "
        f"apart, which are {share:.0%} of the signal's RMS."
    )
    return Evidence(
        findings=[_finding(seen, "gear", channel, reason, swayed.spacing_hz, number)], lines=lines
    )


def _knocks(seen: Observation) -> Iterator[Evidence]:
    """On the channel with the most impacts: of each shaft, or with no teeth of whatever turns slower."""
    spectra, shaft_hz, teeth = seen.spectra, seen.shaft_hz, seen.machine.teeth
    if spectra.band_kurtosis.max() < IMPULSIVE:
        return
    row, slowest_hz = int(spectra.band_kurtosis.max(1).argmax()), FEWEST_TURNS * spectra.step_hz
    for number, order in enumerate(shaft_orders(teeth), 1):
        low_hz = max(shaft_hz * (order * (1 - SPEED_ERROR) if teeth else SLOWEST_SHAFT), slowest_hz)
        if (high_hz := shaft_hz * order * (1 + SPEED_ERROR)) <= low_hz:
            continue
        hz, ratio = slowest_comb(spectra, row, low_hz, high_hz)
        if ratio < COMB_RATIO:
            continue
        knock = knock_at(seen.stretch.samples[row], seen.group.sample_rate, hz, 1 / spectra.step_hz)
        if knock.over_usual > OVER_USUAL and knock.over_next > OVER_NEXT:
            yield _knock_evidence(seen, row, knock, number if abs(hz / shaft_hz / order - 1) < 0.01 else None)


def _knock_evidence(seen: Observation, row: int, knock: Knock, shaft: int | None) -> Evidence:
    channel, spectra = seen.group.names[row], seen.spectra
    turn = f"of shaft {shaft}" if seen.machine.teeth else "of the shaft" if shaft else "of a slower part"
    reason = (
        f"One impact recurs at each turn {turn}, {knock.hz:.2f} times a second. In the synchronous average "
        f"it stands {10 * np.log10(knock.over_usual):.0f} dB over the rest of the turn"
    )
    is_geared = bool(seen.machine.teeth) or _has_a_mesh(seen, row)
    if is_geared:
        reason += ", as a damaged tooth's does." + " Give `teeth` to check each gear." * (
            not seen.machine.teeth
        )
    else:
        reason += ". Look for a rub, a loose key or a cracked ring. If there are gears, give `teeth`."
    expected = [(f"impacts {n}×", n * knock.hz, n * knock.hz) for n in (1, 2, 3)]
    lines: list[Line] = marked(expected, channel, "envelope", spectra.ratios[row, 1], spectra.fine_step_hz)
    finding = _finding(seen, "gear" if is_geared else "impacts", channel, reason, knock.hz, shaft)
    return Evidence(findings=[replace(finding, action="plan_repair") if is_geared else finding], lines=lines)


def _has_a_mesh(seen: Observation, row: int) -> bool:
    """Whether the tallest line above the rotor's is a whole multiple of the speed, and stands alone."""
    spectra, shaft_hz = seen.spectra, seen.shaft_hz
    first = int((FEWEST_TEETH - 0.5) * shaft_hz / spectra.step_hz)
    if (power := spectra.power[row, first:]).size == 0:
        return False
    top, apart = int(power.argmax()), round(shaft_hz / spectra.step_hz)
    order = (first + top) * spectra.step_hz / shaft_hz
    # The impacts have harmonics of their own, but those are all about as tall as their neighbours.
    neighbours = [power[max(at - 2, 0) : max(at + 3, 0)].max(initial=0) for at in top + apart * SIDEBANDS]
    is_alone = power[top] > 4 * np.median(neighbours)
    return bool(is_alone and power[top] > MESH_SHARE**2 and abs(order - round(order)) < SPEED_ERROR * order)


def _finding(
    seen: Observation, fault: str, channel: str, reason: str, hz: float, shaft: int | None
) -> Finding:
    order = round(hz / seen.shaft_hz, 3)
    return Finding(fault, None, channel, reason, "watch", rate_hz=round(hz, 2), order=order, shaft=shaft)
