"""Plots as self-contained HTML pictures, for the fine-tuning report."""

import base64
import io
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


INK, MUTED, GRID, SIGNAL, ALARM = "#1c2530", "#5b6775", "#e6eaef", "#2f5d8a", "#b42318"
# Okabe and Ito's palette, whose colours stay apart for colour-blind readers.
COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#0072b2", "#000000")
# A wide plot is drawn again at the narrow width, because its lettering would be unreadable on a phone.
WIDE_INCHES, NARROW_INCHES = 9.2, 4.4

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "motorfm",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.limits": (-3, 6),
    "grid.color": GRID,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "date.converter": "concise",
}
# matplotlib's settings are global, and the service draws from several threads.
_DRAWING = threading.Lock()


@dataclass(frozen=True)
class Plot:
    """What the `plot` macro of `parts.html` shows. The pictures are data URLs."""

    title: str
    narrow: str
    wide: str | None = None
    legend: dict[str, str] = field(default_factory=dict)  # colour by name


def plot(
    title: str,
    draw: Callable[["Axes"], object],
    *,
    wide: bool = True,
    inches_high: float = 2.2,
    legend: dict[str, str] | None = None,
) -> Plot:
    """Call `draw` on fresh axes. A plot that is not `wide` takes half a row."""
    narrow = _picture(draw, NARROW_INCHES, inches_high)
    return Plot(title, narrow, _picture(draw, WIDE_INCHES, inches_high) if wide else None, legend or {})


def _picture(draw: Callable[["Axes"], object], *inches: float) -> str:
    import matplotlib
    from matplotlib.figure import Figure

    svg = io.BytesIO()
    with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the lettering, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((inches[0], inches[1]), layout="tight")
        draw(figure.add_subplot())
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
