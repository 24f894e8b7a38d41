"""A bearing's defect rates, from its designation, its geometry or stated orders."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from motorfm.data_registry.bearing_table import GEOMETRIES
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.machine import Bearing
from motorfm.data_registry.spelling import quoted

RATES = ("bpfo", "bpfi", "ball", "ftf")
# Two sources for one bearing differ by rounding and by make. More than this is another bearing.
AGREEMENT = 0.03
# bpfo + bpfi is the number of rolling elements. Far more means that the rates were given in hertz.
MOST_ELEMENTS = 100
# An optional maker, the basic designation, and suffixes for seals, shields, clearance or grease.
DESIGNATION = re.compile(
    r"(?:(?:SKF|FAG|NSK|NTN|KOYO|NACHI|TIMKEN|SNR|ZKL|KG|LDK|MB|REXNORD)[ -]?)?([A-Z]*)[ -]?(\d+)(.*)"
)


def from_geometry(
    elements: float, element_diameter: float, pitch_diameter: float, contact_angle: float = 0, name: str = ""
) -> Bearing:
    """Rates with the outer ring at rest. Diameters share any one unit; the angle is in degrees."""
    if (
        elements % 1
        or not 3 <= elements <= MOST_ELEMENTS
        or element_diameter >= pitch_diameter
        or contact_angle > 90
    ):
        raise InputError(
            "geometry must be the number of rolling elements, their diameter, the larger pitch diameter "
            "and, if not zero, the contact angle in degrees, such as 9,7.94,39.04."
        )
    ratio = element_diameter / pitch_diameter * math.cos(math.radians(contact_angle))
    cage = (1 - ratio) / 2
    ball = pitch_diameter / element_diameter * (1 - ratio**2)
    return Bearing(elements * cage, elements * (1 - cage), ball, cage, name)


def from_designation(designation: str) -> Bearing:
    size = _listed_size(designation)
    if size is None:
        raise InputError(
            f"Bearing {quoted(designation)} is not in the table. "
            "Give its `geometry` (elements,element "
            "diameter,pitch diameter, such as 9,7.94,39.04) or the defect rates from its maker's catalogue "
            f"as `orders` (bpfo,bpfi,ball,ftf). The table has {', '.join(GEOMETRIES)}.",
            "bearing",
        )
    return from_geometry(*GEOMETRIES[size], name=size)


def bearings_from(facts: Mapping[str, Any]) -> tuple[Bearing, ...]:
    """The bearings that parsed `facts` describe. Stated rates take the place of the table's."""
    designations = [name for name in facts.get("bearing", ()) if name]
    stated = _stated_bearing(facts)
    if stated is None:
        return tuple(dict.fromkeys(map(from_designation, designations)))
    listed = list(dict.fromkeys(from_designation(name) for name in designations if _listed_size(name)))
    unlisted = [name for name in designations if not _listed_size(name)]
    if len(unlisted) > 1:
        from_designation(unlisted[1])  # the stated rates can stand for one of them only
    if unlisted or not listed:
        return (*listed, replace(stated, name="".join(unlisted)))
    for bearing in listed:
        if not _disagreement(stated, bearing):
            return tuple(_merged(stated, other) if other is bearing else other for other in listed)
    raise InputError(
        f"The stated defect rates contradict bearing {listed[0].name}: {_disagreement(stated, listed[0])}. "
        "Give the designation or the rates, not both."
    )


def _listed_size(designation: str) -> str | None:
    # A spreadsheet may have formatted 6205 as a number with its thousands apart.
    match = DESIGNATION.fullmatch(re.sub(r"^(\d\d?)[,. ](?=\d{3}\b)", r"\1", designation.upper()))
    if not match:
        return None
    size = match[1] + match[2]
    if size.endswith("2") and size not in GEOMETRIES and match[3].startswith(("RS", "Z", "RZ")):
        size = size[:-1]  # 62052RS is a 6205 with two seals
    return size if size in GEOMETRIES else None


def _stated_bearing(facts: Mapping[str, Any]) -> Bearing | None:
    sources = []
    if any(rate in facts for rate in RATES):
        sources.append(Bearing(**{rate: facts.get(rate) for rate in RATES}))  # type: ignore[arg-type]
    if "bsf" in facts:
        sources.append(Bearing(ball=2 * facts["bsf"]))
    if "orders" in facts:
        sources.append(Bearing(*facts["orders"]))
    if "geometry" in facts:
        sources.append(from_geometry(*facts["geometry"]))
    if not sources:
        return None
    bearing = sources[0]
    for other in sources[1:]:
        if clash := _disagreement(bearing, other):
            raise InputError(
                f"The defect rates contradict each other: {clash}. State each rate once; ball is twice bsf."
            )
        bearing = _merged(bearing, other)
    _check_kinematics(bearing)
    return bearing


def _disagreement(one: Bearing, other: Bearing) -> str:
    for rate in RATES:
        a, b = getattr(one, rate), getattr(other, rate)
        if a and b and abs(a / b - 1) > AGREEMENT:
            return f"{rate} is {a:.4g} by one and {b:.4g} by the other"
    return ""


def _merged(first: Bearing, second: Bearing) -> Bearing:
    rates = {rate: getattr(first, rate) or getattr(second, rate) for rate in RATES}
    return Bearing(**rates, name=first.name or second.name)


def _check_kinematics(bearing: Bearing) -> None:
    """The two race rates fix the cage rate and, but for the contact angle, the ball rate."""
    outer, inner, ball, cage = bearing.bpfo or 0, bearing.bpfi or 0, bearing.ball, bearing.ftf
    if outer + inner > MOST_ELEMENTS or (cage or 0) >= 1:
        raise InputError(
            "The defect rates are too high for multiples of shaft speed. If they are in hertz, divide them "
            "by the shaft's frequency. Their order is bpfo,bpfi,ball,ftf."
        )
    if not (outer and inner):
        return
    if outer > inner:
        raise InputError(
            f"bpfo ({outer:g}) contradicts bpfi ({inner:g}): bpfi is always the higher. Swap them."
        )
    expected_cage = outer / (outer + inner)
    # With the outer ring turning, the cage runs at the rest of the shaft's speed.
    if cage and min(abs(cage / rate - 1) for rate in (expected_cage, 1 - expected_cage)) > 2 * AGREEMENT:
        raise InputError(
            f"ftf ({cage:g}) contradicts bpfo and bpfi, which give {expected_cage:.3f}. Check all three."
        )
    ratio = 1 - 2 * expected_cage
    # Below this ratio lie thrust bearings, and rounding in the race rates swamps the estimate.
    if ball and ratio > 0.06:
        expected_ball = (1 - ratio**2) / ratio
        # A contact angle of up to 50 degrees lowers the rate to 0.64 of this. The spin rate is 0.5.
        if not 0.6 < ball / expected_ball < 1.3:
            raise InputError(
                f"ball ({ball:g}) contradicts bpfo and bpfi, which give about {expected_ball:.2f}. "
                "ball is twice the spin rate, and bsf is the spin rate itself."
            )
