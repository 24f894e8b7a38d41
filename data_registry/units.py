"""What a channel measures, from its unit or its name."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

STANDARD_GRAVITY = 9.80665
INCH_MM = 25.4
BASE_UNITS = {"acceleration": "m/s²", "velocity": "mm/s", "current": "A"}
RPM = {"rpm": 1, "1/min": 1, "r/min": 1, "u/min": 1, "cpm": 1, "hz": 60, "rps": 60, "rad/s": 30 / math.pi}


class Unit(NamedTuple):
    """`quantity` is None where the unit does not tell, as with volts, and 'ignore' for other things.

    `factor` converts to the quantity's base unit.
    """

    quantity: str | None
    factor: float = 1.0


def _spellings(spellings: str, quantity: str | None, factor: float = 1.0) -> dict[str, Unit]:
    return dict.fromkeys(spellings.split(), Unit(quantity, factor))


UNITS = {
    **_spellings("g gs g's gn", "acceleration", STANDARD_GRAVITY),
    **_spellings("mg", "acceleration", STANDARD_GRAVITY / 1000),
    **_spellings("m/s2 m_s2 ms2 m/s/s ms-2 m/ss mps2", "acceleration"),
    **_spellings("cm/s2 gal", "acceleration", 0.01),
    **_spellings("mm/s2", "acceleration", 0.001),
    **_spellings("in/s2", "acceleration", INCH_MM / 1000),
    **_spellings("ft/s2", "acceleration", 12 * INCH_MM / 1000),
    **_spellings("mm/s mm_s mms-1 mmps", "velocity"),
    **_spellings("um/s", "velocity", 0.001),
    **_spellings("cm/s", "velocity", 10),
    **_spellings("m/s", "velocity", 1000),
    **_spellings("in/s in_s ips", "velocity", INCH_MM),
    **_spellings("a amp amps ampere amperes", "current"),
    **_spellings("ma", "current", 0.001),
    **_spellings("ka", "current", 1000),
    **_spellings("rpm 1/min r/min u/min", "speed"),
    **_spellings("v mv uv volt volts count counts lsb raw fs au eu none unknown - 1", None),
    **_spellings(
        "pa kpa mpa hpa bar mbar psi n kn newton newtons lbf nm c °c degc f °f degf k celsius w kw % "
        "hz db um mm mil mils m strain ue deg ° rad deg/s °/s rad/s dps ut",
        "ignore",
    ),
}
SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        86_400: "days",
        3600: "hr hours",
        60: "min minutes",
        1: "s sec secs second seconds",
        1e-3: "ms millis msec millisecond milliseconds",
        1e-6: "us micros usec microsecond microseconds",
        1e-9: "ns nanos nsec nanosecond nanoseconds",
    }.items()
    for spelling in spellings.split()
}
# The last word of a channel's name that is one of these decides: fan_speed_acc, but acc_temp.
NAMED = {
    "ignore": r"temp|temperature|humidity|pressure|force|torque|speed"
    r"|encoder|mic|microphone|gyro|gyroscope|displacement|battery",
    "tachometer": r"tach|tacho|tachometer|keyphasor",
    "speed": r"rpm",
    "acceleration": r"acc|accel|acceleration|accelerometer|acc[xyz]",
    "velocity": r"vel|velocity",
    "current": r"current|curr|amps|i[abcuvw]",
    None: r"vib|vibration",
}
NOT_A_SIGNAL = re.compile(r"((fault|class) )?(label|class|target|fault|state|status|load|id)")
BRACKETED = re.compile(r"(.*?) ?[(\[] ?(?:in )?([^()\[\]]*?) ?[)\]]")
# A unit after a space or underscore. A bare A, N or C is far more often a phase or a position.
TRAILING = re.compile(r"(.+?)(?: in | ?/ ?|[_ ,]+)(m?g|(?:mm?|in)[/_]s\S*|ms2|mps2|ips|m?V|[muµμn]?s|sec|Hz)")


def unit_key(unit: str) -> str:
    text = unit.casefold().replace("²", "2").replace("μ", "u").replace("/sec", "/s").replace("inch", "in")
    return re.sub(r"[\s^*·]", "", text)


@lru_cache(256)
def find_unit(unit: str) -> Unit | None:
    return UNITS.get(unit_key(unit))


def is_unit(text: str) -> bool:
    """Of a signal, of time or of a spectrum."""
    return bool(
        find_unit(text) or unit_key(text) in SECONDS or re.fullmatch(r"k?hz|.*/.*hz\)?", unit_key(text))
    )


def words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


@lru_cache(256)
def quantity_in_name(name: str) -> str | None:
    if NOT_A_SIGNAL.fullmatch(" ".join(words(name))):
        return "ignore"
    said = (kind for word in words(name)[::-1] for kind, known in NAMED.items() if re.fullmatch(known, word))
    return next(said, None)


def split_heading(heading: str) -> tuple[str, str]:
    """The name and the unit in a column heading such as 'X (g)'. In 'X (40g)' there is no unit."""
    plain = heading[:200].replace("（", "(").replace("）", ")")
    match = BRACKETED.fullmatch(plain) or TRAILING.fullmatch(plain)
    if match and is_unit(match[2]) and not match[2].isdigit():
        return match[1], match[2]
    return heading, heading if re.fullmatch(r"g|.+/s.*", heading) and find_unit(heading) else ""
