"""Expected lines, marked with what a spectrum shows at each."""

import math
from collections.abc import Iterable
from typing import Literal

from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.result import Line

# Noise alone reaches this in one bin of five hundred.
STANDS_OUT_DB = 8.0


def marked(
    expected: Iterable[tuple[str, float, float]],
    channel: str,
    spectrum: Literal["spectrum", "envelope"],
    ratios: FloatArray,
    step_hz: float,
) -> list[Line]:
    """`expected` holds a name, the kinematic rate, and the rate to read once slip is allowed for.

    `ratios` is power over the floor. A line beyond its end is left out.
    """
    lines = []
    for name, expected_hz, hz in expected:
        if 0 < (at := round(hz / step_hz)) < len(ratios):
            height = round(10 * math.log10(max(ratios.item(at), 1)), 1)
            found_hz = round(hz, 2) if height >= STANDS_OUT_DB else None
            lines.append(Line(name, channel, spectrum, round(expected_hz, 2), found_hz, height))
    return lines


def described(lines: Iterable[Line]) -> str:
    """Such as "107.3 Hz (24 dB), 214.6 Hz (19 dB)"."""
    return ", ".join(f"{line.found_hz:.1f} Hz ({line.height_db:.0f} dB)" for line in lines if line.found_hz)
