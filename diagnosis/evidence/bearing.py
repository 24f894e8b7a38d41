"""The detector's bearing defects as findings, with their rates made exact and their lines marked."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from motorfm.backbone.detector import ChannelDetection
from motorfm.backbone.measurements.spectra import ENVELOPES
from motorfm.data_registry.machine import CAGE_ORDER, Bearing
from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.evidence.audibility import is_supply
from motorfm.diagnosis.evidence.expected_lines import described, marked
from motorfm.diagnosis.evidence.observation import Observation
from motorfm.diagnosis.reasons import Reason
from motorfm.diagnosis.result import Evidence, Finding, Line, combined

PARTS = {"outer": "outer race", "inner": "inner race", "ball": "ball"}
HARMONICS = np.arange(1, 5)
# Around the network's rate, which is good to about a bin of its axis.
TRIED_FACTORS = np.linspace(0.992, 1.008, 17)
# A defect with less chance than this, or a place with a smaller share of that chance, is not to be acted on.
SURE, SURE_PLACE = 0.8, 0.7
# Sound bearings tick, and were found to reach 17 dB in the envelope. Nearly all race defects pass 20. The
# network's chance leans on a defect's size, so it is modest about a small one even with such lines.
LOUD_DB, LOUD_HARMONIC_DB, CHANCE_IF_LOUD = 18, 14, 0.9
# A defect that is only suspected is named from this RMS, if its first two lines stand this far out.
INCIPIENT_M_S2, INCIPIENT_RATIO = 0.25, 15
# Vanes do not slip, so only the error of the speed parts them from their multiple of it.
VANE_TOLERANCE = 0.003


@dataclass(frozen=True)
class WeakDefect(Reason):
    channel: str
    effect = "note"
    concerns = ("bearing",)
    text = (
        "The signs of a bearing defect on {channel} are weak. "
        "Record for longer, nearer the bearing and under load."
    )


@dataclass(frozen=True)
class PlaceUnsure(Reason):
    channel: str
    effect = "note"
    concerns = ("bearing",)
    text = (
        "The impacts on {channel} are clear, but not which part they come from. "
        "Give `bearing`, or check it and the speed."
    )


@dataclass(frozen=True)
class SuspectedDefect(Reason):
    channel: str
    hz: float
    effect = "unchecked"
    # An inner defect's impacts swell once a turn.
    concerns = ("impacts",)
    explained_by = ("bearing",)
    text = (
        "A bearing defect cannot be ruled out: {channel} has faint impacts near {hz:.1f} Hz. "
        "Record for longer, nearer the bearing and under load."
    )


@dataclass(frozen=True)
class AnotherBearing(Reason):
    order: float
    part: str
    effect = "note"
    concerns = ("bearing",)
    text = (
        "The impacts repeat {order:.2f} times a turn, which is not the {part} rate of the stated bearing. "
        "The answer follows the signal. Check `bearing`, and the machine's other bearings."
    )


@dataclass(frozen=True)
class DefectOrNot(Reason):
    hz: float
    other: str
    effect = "unchecked"
    concerns = ("bearing", "impacts")
    text = (
        "The impacts at {hz:.1f} Hz could be a bearing's defect or {other}. "
        "Record for longer, and at another speed or load if you can."
    )


def examine_bearings(seen: Observation) -> Evidence:
    channels = seen.detection.channels
    # One defect is heard on every channel, and the one that hears it best has the say on its place.
    clearest = min(channels, key=lambda channel: channel.bearing["sound"])
    found = [_examine(seen, index, clearest) for index, channel in enumerate(channels)]
    return combined(Evidence(checked=["bearing"]), *found)


def _examine(seen: Observation, index: int, clearest: ChannelDetection) -> Evidence:
    channel, name = seen.detection.channels[index], seen.group.names[index]
    is_clearest = channel is clearest
    place, chance, shaft_hz = channel.place, 1 - channel.bearing["sound"], seen.shaft_hz
    envelopes, step_hz = seen.spectra.ratios[index, ENVELOPES], seen.spectra.fine_step_hz
    is_suspected = is_clearest and chance > 1 - SURE
    if chance <= 0.5 and not (is_suspected and _is_incipient(seen, index)):
        looked_for = [line for bearing in seen.machine.bearings for line in _first_lines(bearing, shaft_hz)]
        return Evidence(
            lines=marked(looked_for, name, "envelope", envelopes[0], step_hz),
            reasons=[SuspectedDefect(name, channel.rates_hz[place])] if is_suspected else [],
        )
    hz, ratios = _exact(channel.rates_hz[place], envelopes, step_hz)
    lines = marked(_comb(place, hz, shaft_hz, channel.fitting), name, "envelope", ratios, step_hz)
    is_shown = any(line.found_hz for line in lines[: len(HARMONICS)])
    place_share = channel.bearing[place] / chance
    if len(lines) > 1 and lines[0].height_db >= LOUD_DB and lines[1].height_db >= LOUD_HARMONIC_DB:
        chance = max(chance, CHANCE_IF_LOUD)
    is_clear = is_shown and chance >= SURE and place_share >= SURE_PLACE
    if not (is_clear or place == clearest.place):
        return Evidence(lines=lines)
    # A rate in orders is only as good as the speed.
    order = hz / shaft_hz if seen.is_speed_measured or seen.machine.rpm else None
    doubt = PlaceUnsure if is_shown and chance >= SURE else WeakDefect
    reasons: list[Reason] = [doubt(name)] if is_clearest and not is_clear else []
    if is_clearest and order and seen.machine.bearings and not channel.fitting:
        reasons.append(AnotherBearing(order, PARTS[place]))
    if other := _lookalike(seen, hz):
        if not channel.fitting:
            return Evidence(reasons=[DefectOrNot(hz, other)])
        reasons.append(DefectOrNot(hz, other))
    finding = Finding(
        "bearing",
        place,
        name,
        _shown(channel, hz, order, lines),
        "plan_repair" if is_clear else "watch",
        confidence=round(chance * place_share, 4),
        rate_hz=round(hz, 2),
        order=order and round(order, 3),
    )
    return Evidence(findings=[finding], lines=lines, reasons=reasons)


def _is_incipient(seen: Observation, index: int) -> bool:
    """Whether a faint defect has clear lines at the stated bearing's rate, and a known strength."""
    channel, spectra = seen.detection.channels[index], seen.spectra
    if not (channel.fitting and seen.group.unit and channel.size * spectra.rms[index] > INCIPIENT_M_S2):
        return False
    hz, ratios = _exact(
        channel.rates_hz[channel.place], spectra.ratios[index, ENVELOPES], spectra.fine_step_hz
    )
    bins = np.rint(HARMONICS[:2] * hz / spectra.fine_step_hz).astype(np.intp)
    return bool(ratios.take(bins, mode="clip").min() > INCIPIENT_RATIO)


def _lookalike(seen: Observation, hz: float) -> str | None:
    within_hz, vanes = seen.spectra.fine_step_hz / 2, seen.machine.vanes
    if vanes and abs(hz - vanes * seen.shaft_hz) < within_hz + VANE_TOLERANCE * hz:
        return "vane pass"
    return (
        "the motor's hum at twice the supply frequency" if is_supply(hz, 2, within_hz, seen.machine) else None
    )


def _exact(rough_hz: float, envelopes: FloatArray, step_hz: float) -> tuple[float, FloatArray]:
    """The rate near `rough_hz` whose harmonics stand highest, and the envelope in which they do."""
    bins = np.rint(TRIED_FACTORS[:, None] * HARMONICS * (rough_hz / step_hz)).astype(np.intp)
    heights = np.log1p(envelopes.take(bins, -1, mode="clip")).sum(-1)
    row, factor = divmod(int(heights.argmax()), len(TRIED_FACTORS))
    return rough_hz * TRIED_FACTORS.item(factor), envelopes[row]


def _comb(
    place: str, hz: float, shaft_hz: float, bearing: Bearing | None
) -> Iterator[tuple[str, float, float]]:
    """An inner defect rides through the load zone with the shaft, and a ball with the cage."""
    part = PARTS[place]
    nominal = _orders(bearing)[place] * shaft_hz if bearing else hz
    yield from ((f"{part} {n}×", n * nominal, n * hz) for n in HARMONICS.tolist())
    if place != "outer":
        carrier, order = (
            ("shaft", 1) if place == "inner" else ("cage", (bearing and bearing.ftf) or CAGE_ORDER)
        )
        for sign, by in (("−", -order * shaft_hz), ("+", order * shaft_hz)):
            yield f"{part} 1× {sign} {carrier}", nominal + by, hz + by


def _orders(bearing: Bearing) -> dict[str, float]:
    return {"outer": bearing.bpfo or 0, "inner": bearing.bpfi or 0, "ball": bearing.ball or 0}


def _first_lines(bearing: Bearing, shaft_hz: float) -> Iterator[tuple[str, float, float]]:
    for place, order in _orders(bearing).items():
        if order:
            yield f"{PARTS[place]} 1×", order * shaft_hz, order * shaft_hz


def _shown(channel: ChannelDetection, hz: float, order: float | None, lines: list[Line]) -> str:
    place, fitting = channel.place, channel.fitting
    sentence = f"Impacts repeat at {hz:.1f} Hz"
    if order:
        sentence += f", {order:.2f} times a turn"
    if fitting:
        sentence += (
            f", the {PARTS[place]} rate of {f'a {fitting.name}' if fitting.name else 'the stated bearing'}"
        )
    elif order and place != "ball":
        elements = round(order / (CAGE_ORDER if place == "outer" else 1 - CAGE_ORDER))
        sentence += f", as on the {PARTS[place]} of a bearing with about {elements} rolling elements"
    standing = described(lines)
    return (
        f"{sentence}. The envelope has lines at {standing}."
        if standing
        else f"{sentence}, though no line stands out."
    )
