"""Broken rotor bars and air-gap eccentricity, from the sidebands of the supply line."""

from dataclasses import dataclass

import numpy as np

from motorfm.backbone.view1.lines import MAINS_HZ
from motorfm.data_registry.machine import Machine
from motorfm.diagnosis.evidence.sidebands import CLOSEST_BINS, LONGEST_SEGMENT_S, Pair, Sidebands
from motorfm.diagnosis.result import Action, Examination, Finding, Line

LARGEST_SLIP = 0.1
USUAL_POLE_PAIRS = (1, 2, 3, 4)
# n broken bars of N give two sidebands that sum to about n / N of the rotor's current. A mean of -50 dB
# is one bar in 100 at half load. By -42 dB it is one in 60 at full load.
BAR_LIMIT_DB, BAR_REPAIR_DB = -50, -42
# A rotor a quarter of the air gap off centre gives about this. Makers allow a tenth.
ECCENTRICITY_LIMIT_DB = -40
# Below this share of the rated load the bars carry too little current for a break to show.
LIGHTEST_LOAD = 0.3
# No-load current over rated current: of large motors, of most, and of small ones.
NO_LOAD_CURRENTS = np.array([0.2, 0.35, 0.7])
# Without a speed, assume the sidebands of a large motor at half load.
ASSUMED_BAR_HZ = 0.6
TACHOMETER_RPM = 2


@dataclass(frozen=True)
class Slip:
    """What the facts say of the slip frequency, in hertz. Bar sidebands lie twice as far from the line."""

    pole_pairs: int | None
    rated: float | None
    low: float
    high: float
    likely: float | None = None


def expect_slip(machine: Machine, line_hz: float, amperes: float | None) -> Slip:
    """From a measured speed, else from the nameplate and the current drawn, else any that a motor has."""
    pairs = machine.poles // 2 if machine.poles else None
    rated = None
    if machine.rated_rpm:
        shaft_hz = machine.rated_rpm / 60
        options = [(hz, pairs or int(hz / shaft_hz + 1e-6)) for hz in MAINS_HZ]
        slips = [(hz - count * shaft_hz, count, hz) for hz, count in options]
        if possible := [(slip, count) for slip, count, hz in slips if -1e-6 < slip / hz < LARGEST_SLIP]:
            rated, pairs = min(possible)
    # A speed equal to the nameplate's was most likely copied from it.
    if machine.rpm and machine.rpm != machine.rated_rpm:
        count = pairs or int(line_hz * 60 / (machine.rpm - TACHOMETER_RPM / 2))
        slip, error = line_hz - count * machine.rpm / 60, count * TACHOMETER_RPM / 60
        if count and -error < slip < LARGEST_SLIP * max(line_hz, *MAINS_HZ):
            return Slip(count, rated, 0.8 * slip - error, 1.2 * slip + error, max(slip, 0))
    if rated is None:
        return Slip(pairs, None, 0, LARGEST_SLIP * min(line_hz * 2, max(MAINS_HZ)))
    if not (amperes and machine.rated_current):
        return Slip(pairs, rated, 0, 1.3 * rated)
    # The load's current is in quadrature with the no-load current. Nameplate slip may be 20 % off.
    squares = ((amperes / machine.rated_current) ** 2 - NO_LOAD_CURRENTS**2) / (1 - NO_LOAD_CURRENTS**2)
    slips_hz = rated * np.sqrt(np.maximum(squares, 0))
    return Slip(pairs, rated, 0.7 * slips_hz.min(), 1.3 * slips_hz.max(), float(slips_hz[1]))


def examine_rotor(sidebands: Sidebands, slip: Slip, channel: str, into: Examination) -> None:
    turning = _shaft_lines(sidebands, slip)
    _examine_air_gap(sidebands, slip, turning, channel, into)
    synchronous = slip.rated is not None and slip.rated < 0.01
    if not synchronous:
        _examine_bars(sidebands, slip, [slip_hz for _, slip_hz in turning], channel, into)


def _shaft_lines(sidebands: Sidebands, slip: Slip) -> list[tuple[Pair, float]]:
    """Sidebands at a possible shaft rate, strongest first, each with the slip frequency that it implies.

    No air gap is quite even, so most motors show them.
    """
    line_hz = sidebands.line_hz
    found = [
        (pair, line_hz - pairs * pair.hz)
        for pairs in ([slip.pole_pairs] if slip.pole_pairs else USUAL_POLE_PAIRS)
        for pair in sidebands.peaks((line_hz - slip.high) / pairs, (line_hz - slip.low) / pairs)
        # One supply frequency from the line lie the clamp's offset and the second harmonic.
        if pair.shows(pair.weaker) and pair.hz < line_hz - sidebands.closest_hz / 2
    ]
    return sorted(found, key=lambda line: -line[0].weaker)


def _examine_air_gap(
    sidebands: Sidebands, slip: Slip, turning: list[tuple[Pair, float]], channel: str, into: Examination
) -> None:
    if turning:
        pair = turning[0][0]
    elif slip.pole_pairs:
        pair = sidebands.at((sidebands.line_hz - (slip.likely or 0)) / slip.pole_pairs)
    else:
        into.warnings.append("Eccentricity was not checked: the current shows no shaft speed. Give --poles.")
        return
    into.evidence.extend(_lines("shaft", pair, sidebands.line_hz, channel))
    if turning:
        into.measured["shaft_sideband_db"] = level = _db(pair.weaker)
        if level > ECCENTRICITY_LIMIT_DB:
            reason = (
                f"Sidebands {pair.hz:.2f} Hz from the supply line, the shaft rate, reach {level:.0f} dB "
                f"(limit {ECCENTRICITY_LIMIT_DB} dB). "
                "Misalignment or a load that swings once a turn gives them too."
            )
            into.findings.append(Finding("eccentricity", None, channel, reason, "watch"))
    elif min(pair.hz, sidebands.line_hz - pair.hz) < sidebands.closest_hz or _hidden(
        pair, ECCENTRICITY_LIMIT_DB
    ):
        into.warnings.append("Eccentricity was not checked: the steady record is too short or too noisy.")
        return
    into.checked.append("eccentricity")


def _examine_bars(
    sidebands: Sidebands, slip: Slip, slips_hz: list[float], channel: str, into: Examination
) -> None:
    likely = float(np.clip(slips_hz[0], slip.low, slip.high)) if slips_hz else slip.likely
    expected_hz = ASSUMED_BAR_HZ if likely is None else max(2 * likely, 0)
    # In a short record a stray line can pass for the shaft's, so it takes a fact to trust a large slip.
    resolved = (
        min(expected_hz, 2 * (slip.likely or slip.rated or ASSUMED_BAR_HZ / 2)) >= 0.9 * sidebands.closest_hz
    )
    # Belts and gears also swing the current. Where the shaft shows its speed, only twice the slip counts.
    tolerance = 0.5 * (1 + (slip.pole_pairs or max(USUAL_POLE_PAIRS))) / sidebands.seconds
    pairs = [
        pair
        for pair in (sidebands.peaks(2 * slip.low, 2 * slip.high) if resolved else [])
        if pair.shows(pair.mean)
        and (not slips_hz or min(abs(pair.hz - 2 * hz) for hz in slips_hz) < tolerance)
    ]
    pair = pairs[0] if pairs else sidebands.at(expected_hz)
    if pairs or (resolved and likely is not None):
        into.evidence.extend(_lines("rotor bar", pair, sidebands.line_hz, channel))
    if pairs:
        into.measured["slip_pct"] = 50 * pair.hz / sidebands.line_hz
        into.measured["bar_sideband_db"] = _db(pair.mean)
    if pairs and (level := _db(pair.mean)) > BAR_LIMIT_DB:
        reason = (
            f"Sidebands {pair.hz:.2f} Hz from the supply line, twice the slip frequency, "
            f"reach {level:.0f} dB (limit {BAR_LIMIT_DB} dB)."
        )
        if likely is None:
            reason += " The slip is assumed, so a swinging load could be the cause. Give --rpm to tell."
        action: Action = "plan_repair" if level > BAR_REPAIR_DB and likely is not None else "watch"
        into.findings.append(Finding("broken_bar", None, channel, reason, action))
    elif obstacle := _obstacle(sidebands, slip, likely, expected_hz, resolved):
        into.warnings.append(f"The rotor bars were not checked: {obstacle}.")
        return
    into.checked.append("broken_bar")


def _obstacle(
    sidebands: Sidebands, slip: Slip, likely: float | None, expected_hz: float, resolved: bool
) -> str:
    """Why a broken bar could have gone unseen, if it could."""
    too_close = expected_hz * LONGEST_SEGMENT_S < 2 * CLOSEST_BINS
    if likely is not None and (likely < LIGHTEST_LOAD * slip.rated if slip.rated else too_close):
        return "the load is too light. Record at half load or more"
    if not resolved:
        needed = max(10, np.ceil(CLOSEST_BINS / max(expected_hz, 0.1)))
        return f"the steady record is too short, at {sidebands.seconds:.2g} s. Record {needed:.0f} s or more"
    if likely is None:
        return (
            "the load is unknown. Give --rpm, or --rated-rpm and --rated-current with the current in amperes"
        )
    if _hidden(sidebands.at(expected_hz), BAR_LIMIT_DB):
        return "noise or a changing load hides their sidebands. Record for longer, at a steady load"
    return ""


def _hidden(pair: Pair, limit_db: float) -> bool:
    return not pair.shows(10 ** (limit_db / 20))


def _lines(name: str, pair: Pair, line_hz: float, channel: str) -> list[Line]:
    sides = (("lower", line_hz - pair.hz, pair.lower), ("upper", line_hz + pair.hz, pair.upper))
    return [
        Line(
            f"{name} {side} sideband",
            channel,
            "spectrum",
            hz,
            hz if pair.shows(size) else None,
            _db(size / pair.floor),
        )
        for side, hz, size in sides
    ]


def _db(ratio: float) -> float:
    return float(20 * np.log10(max(ratio, 1e-9)))
