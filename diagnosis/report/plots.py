"""Plots as self-contained HTML pictures: the frame that every report uses, and those of a diagnosis."""

import base64
import io
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from motorfm.diagnosis.result import Line, Trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from motorfm.diagnosis.trend import Trend

INK, MUTED, GRID, SIGNAL, ALARM = "#1c2530", "#5b6775", "#e6eaef", "#2f5d8a", "#b42318"
# Okabe and Ito's palette, whose colours stay apart for colour-blind readers.
COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#0072b2", "#000000")
# A wide plot is drawn again at the narrow width, because its lettering would be unreadable on a phone.
WIDE_INCHES, NARROW_INCHES = 9.2, 4.4
HALF_INCHES_HIGH = 1.9
# Columns kept of a curve, per inch: about one for each pixel.
COLUMNS_PER_INCH = 90
# Five or six cycles of the mains, few enough to compare the phases.
PHASES_SHOWN_S = 0.1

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


def extremes(y: np.ndarray, columns: int) -> np.ndarray:
    """Indices of the lowest and highest value in each of `columns` stretches, so that no peak is lost."""
    width = -(-len(y) // columns)
    stretches = np.pad(y, (0, -len(y) % width), mode="edge").reshape(-1, width)
    starts = np.arange(len(stretches)) * width
    return np.union1d(starts + stretches.argmin(1), starts + stretches.argmax(1))


def channel_plots(traces: Sequence[Trace], evidence: Sequence[Line]) -> list[Plot]:
    """One channel's whole curves, then each spectrum close up with its expected lines marked."""
    families = dict.fromkeys(_family(line) for line in evidence)
    colours = dict(zip(families, cycle(COLOURS)))
    whole, marked = [], []
    phases = [trace for trace in traces if trace.kind == "waveform"]
    if len(phases) > 1:
        whole.append(_phases_plot(phases))
        traces = [trace for trace in traces if trace.kind != "waveform"]
    for trace in traces:
        lines = [line for line in evidence if (line.channel, line.spectrum) == (trace.channel, trace.kind)]
        title = "Envelope spectrum" if trace.kind == "envelope" else trace.kind.capitalize()
        if trace.kind != "envelope":
            whole.append(
                plot(title, partial(_draw_curve, trace=trace), wide=False, inches_high=HALF_INCHES_HIGH)
            )
        if lines or trace.kind == "envelope":
            draw = partial(_draw_lines, trace=trace, lines=lines, colours=colours)
            legend = {_family(line): colours[_family(line)] for line in lines}
            marked.append(plot(title + (" at the expected lines" if lines else ""), draw, legend=legend))
    return whole + marked


def _phases_plot(phases: Sequence[Trace]) -> Plot:
    legend = {phase.channel: colour for phase, colour in zip(phases, cycle(COLOURS))}

    def draw(axes: "Axes") -> None:
        for phase in phases:
            _draw_curve(axes, phase, (0, PHASES_SHOWN_S), legend[phase.channel])

    return plot("Waveform", draw, wide=False, inches_high=HALF_INCHES_HIGH, legend=legend)


def _family(line: Line) -> str:
    """The name that a line shares with its harmonics: `outer race` for `outer race 2×`."""
    return " ".join(word for word in line.name.split() if not re.search(r"[\d×±+−]", word)) or line.name


def _draw_curve(
    axes: "Axes", trace: Trace, span: tuple[float, float] = (0, np.inf), colour: str = SIGNAL
) -> None:
    shown = np.isfinite(trace.y) & (span[0] <= trace.x) & (trace.x <= span[1])
    x, y = trace.x[shown], trace.y[shown]
    axes.set_xlabel("s" if trace.kind == "waveform" else "Hz", loc="right", labelpad=1)
    axes.set_ylabel(trace.unit)
    if len(x) < 2:
        return
    kept = extremes(y, round(_inches_wide(axes) * COLUMNS_PER_INCH))
    axes.plot(x[kept], y[kept], color=colour, linewidth=0.6 if len(x) > len(kept) else 0.9)
    axes.set_xlim(span[0], x[-1])
    if trace.kind == "spectrum" and y.min() >= 0 and y.max() > 0:
        axes.set_yscale("log")
        axes.set_ylim(max(np.quantile(y, 0.02), y.max() * 1e-6) / 2, y.max() * 2)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()


def _draw_lines(axes: "Axes", trace: Trace, lines: Sequence[Line], colours: dict[str, str]) -> None:
    expected = [line.expected_hz for line in lines] or [0, np.inf]
    margin = 0.12 * max(expected)
    _draw_curve(axes, trace, (max(0, min(expected) - margin), max(expected) + margin))
    low, high = axes.get_xlim()
    lines = [line for line in lines if low <= line.expected_hz <= high]
    taken: list[tuple[float, float]] = []
    for line in sorted(lines, key=lambda line: -line.height_db):
        colour, found = colours[_family(line)], line.found_hz is not None
        style = {"linewidth": 2.4, "alpha": 0.4} if found else {"linewidth": 0.8, "linestyle": (0, (2, 3))}
        axes.axvline(line.expected_hz, color=colour, zorder=1, **style)
        # A letter is about a fourteenth of an inch wide. The tallest lines get their names first.
        half = len(line.name) / 28 / _inches_wide(axes) * (high - low) * 1.15
        centre = float(np.clip(line.expected_hz, low + half, high - half))
        if found and all(abs(centre - other) > half + reach for other, reach in taken):
            taken.append((centre, half))
            axes.text(centre, 1.03, line.name, transform=axes.get_xaxis_transform(), ha="center", size=8.5)


def _inches_wide(axes: "Axes") -> float:
    return axes.figure.bbox.width / axes.figure.dpi


def trend_plot(trend: "Trend") -> Plot:
    def draw(axes: "Axes") -> None:
        health, times, alarms = np.array(trend.health), np.array(trend.times), np.array(trend.alarms, bool)
        kept = extremes(health, round(_inches_wide(axes) * COLUMNS_PER_INCH / 3))
        axes.plot(times[kept], health[kept], color=SIGNAL, linewidth=1, marker="." if len(kept) < 60 else "")
        raised = kept[alarms[kept]]
        axes.plot(times[raised], health[raised], "o", color=ALARM, markersize=4)
        axes.axhline(1, color=COLOURS[3], linewidth=1, linestyle="--")
        if trend.limit is not None:
            axes.axhline(trend.limit, color=INK, linewidth=1, linestyle="--")
        # Health can grow a hundredfold before a failure, which would flatten the crossing of 1.
        if health.max() > 10:
            axes.set_yscale("symlog", linthresh=1)
            axes.yaxis.set_major_formatter("{x:g}")
        axes.set_ylim(min(0, health.min()), 1.2 * max(1, health.max(), trend.limit or 0))
        axes.set_ylabel("health (higher is worse)")

    legend = {"alarm threshold": COLOURS[3], "alarm": ALARM} | ({} if trend.limit is None else {"limit": INK})
    return plot(f"Trend at {trend.point}" if trend.point else "Trend", draw, legend=legend)
