"""Damaged teeth, eccentric gears and other impacts once a turn, and the lines that gears account for."""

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
from motorfm.backbone.measurements.spectra import ALL_BANDS, ENVELOPES, FLOOR_BINS
from motorfm.data_registry.groups import FloatArray
from motorfm.diagnosis.evidence.expected_lines import marked
from motorfm.diagnosis.evidence.observation import Observation
from motorfm.diagnosis.reasons import Reason
from motorfm.diagnosis.result import Evidence, Finding, combined

# Every mesh has sidebands. They count from this share of the signal's RMS, and of the mesh's own line.
LARGE_SIDEBANDS, DEEP = 0.2, 0.4
# Signs that call for a synchronous average: a band's kurtosis, which is 2.7 for noise, and a comb's ratio.
IMPULSIVE, COMB_RATIO = 5, 3
# In power. The teeth of a sound gearbox that rattles reach 5 times the median.
OVER_USUAL, OVER_NEXT = 8, 3
# With no teeth given, a knocking shaft is looked for down to this share of the stated one's speed.
SLOWEST_SHAFT = 0.1
# A gear has more teeth than most fans have blades. Its mesh holds this share of the RMS.
FEWEST_TEETH, MESH_SHARE = 11, 0.2
# By whether it is taken for a tooth's, and whether the teeth were given.
KNOCK_ENDINGS = {
    (True, True): ", as a damaged tooth's does.",
    (True, False): ", as a damaged tooth's does. Give `teeth` to check each gear.",
    (False, True): ". No stated shaft turns at that rate, so check `teeth`.",
    (False, False): ". Look for a rub, a loose key or a cracked ring. If there are gears, give `teeth`.",
}


@dataclass(frozen=True)
class SidebandsAlone(Reason):
    effect = "note"
    concerns = ("gear",)
    text = (
        "Sidebands alone do not prove a gear faulty, since a resonance raises those of a sound one. "
        "Measure at another speed, or compare with a baseline."
    )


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
    knocks = _knocks(seen)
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
    knocking = {finding.shaft for each in knocks for finding in each.findings if finding.shaft}
    eccentric = combined(*(_examine_mesh(seen, each, each.shaft + 1 in knocking) for each in swayed))
    doubt = Evidence(reasons=[SidebandsAlone()] if eccentric.findings and not knocking else [])
    return combined(train, *knocks, eccentric, doubt)


def without_gear_lines(seen: Observation, found: Evidence) -> Evidence:
    """`found` less any bearing defect whose rate is a multiple of a driven or a faulty gear's.

    Every mesh and each of its sidebands is such a multiple. A bearing slips, and so keeps no such step.
    """
    defects = [finding for finding in found.findings if finding.fault == "bearing"]
    if not defects:
        return found
    faulty = {each.shaft for each in found.findings if each.fault == "gear" and each.shaft}
    orders = enumerate(shaft_orders(seen.machine.teeth), 1)
    rates = {shaft: order * seen.shaft_hz for shaft, order in orders if shaft > 1 or shaft in faulty}
    in_step = {each: shaft for each in defects for shaft, hz in rates.items() if _keeps_step(seen, each, hz)}
    # A true defect strikes hardest once a turn of the shaft or the cage, which is no second fault.
    explained = "impacts" if len(in_step) < len(defects) else None
    findings = [each for each in found.findings if each not in in_step and each.fault != explained]
    doubts = [GearOrBearing(each.rate_hz or 0, shaft) for each, shaft in in_step.items() if not faulty]
    return replace(found, findings=findings, reasons=[*found.reasons, *doubts[:1]])


def _keeps_step(seen: Observation, defect: Finding, shaft_hz: float) -> bool:
    """Whether the envelope's tallest lines near its rate and twice that lie on multiples of `shaft_hz`."""
    hz, step_hz = defect.rate_hz or 0, seen.spectra.fine_step_hz
    envelope = seen.spectra.ratios[seen.group.names.index(defect.channel), ENVELOPES].max(0)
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


def _knocks(seen: Observation) -> list[Evidence]:
    """On the channel with the most impacts: of each stated shaft, or else of whatever turns slower."""
    spectra, teeth = seen.spectra, seen.machine.teeth
    if spectra.band_kurtosis.max() < IMPULSIVE:
        return []
    row, rates = int(spectra.band_kurtosis.max(1).argmax()), seen.shaft_hz * np.array(shaft_orders(teeth))
    own = [_knock(seen, row, hz * (1 - SPEED_ERROR), hz * (1 + SPEED_ERROR)) for hz in rates] if teeth else []
    if not any(own):
        own = [_knock(seen, row, SLOWEST_SHAFT * rates[0], (1 + SPEED_ERROR) * rates[0])]
    return [_knock_evidence(seen, row, knock, rates) for knock in own if knock]


def _knock(seen: Observation, row: int, low_hz: float, high_hz: float) -> Knock | None:
    step_hz = seen.spectra.step_hz
    low_hz, top_hz = max(low_hz, FEWEST_TURNS * step_hz), seen.spectra.ratios.shape[-1] * step_hz / 2
    if not low_hz < high_hz < top_hz / 4:
        return None
    hz, ratio = slowest_comb(seen.spectra, row, low_hz, high_hz)
    if ratio < COMB_RATIO:
        return None
    knock = knock_at(seen.stretch.samples[row], seen.group.sample_rate, hz, 1 / step_hz)
    return knock if knock.over_usual > OVER_USUAL and knock.over_next > OVER_NEXT else None


def _knock_evidence(seen: Observation, row: int, knock: Knock, shafts_hz: FloatArray) -> Evidence:
    channel, spectra, teeth = seen.group.names[row], seen.spectra, seen.machine.teeth
    misses = abs(knock.hz / shafts_hz - 1)
    shaft = int(misses.argmin()) + 1 if misses.min() < 2 * SPEED_ERROR else None
    is_tooth = bool(shaft) if teeth else _has_a_mesh(seen, row)
    part = "a slower part" if not shaft else f"shaft {shaft}" if teeth else "the shaft"
    reason = (
        f"One impact recurs at each turn of {part}, {knock.hz:.2f} times a second. In the synchronous "
        f"average it stands {10 * np.log10(knock.over_usual):.0f} dB over the rest of the turn"
        f"{KNOCK_ENDINGS[is_tooth, bool(teeth)]}"
    )
    expected = [(f"impacts {n}×", n * knock.hz, n * knock.hz) for n in (1, 2, 3)]
    is_proven = is_tooth and teeth and seen.is_speed_measured
    finding = _finding(seen, "gear" if is_tooth else "impacts", channel, reason, knock.hz, shaft)
    return Evidence(
        findings=[replace(finding, action="plan_repair") if is_proven else finding],
        lines=marked(expected, channel, "envelope", spectra.ratios[row, ALL_BANDS], spectra.fine_step_hz),
    )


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
