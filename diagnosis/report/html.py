"""Diagnoses as one self-contained HTML file that can be mailed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from motorfm.diagnosis.report.pages import render
from motorfm.diagnosis.report.plots import Plot, channel_plots, trend_plot
from motorfm.diagnosis.result import ACTIONS, Diagnosis, Trace

if TYPE_CHECKING:
    from motorfm.diagnosis.trend import Trend

# These keep a report to a few megabytes, however many recordings it covers.
DETAILED_RECORDINGS = 6
PLOTTED_TRENDS = 8
LISTED_RECORDINGS = 5000
# Channels plotted in all, shared among the detailed recordings.
PLOTTED_CHANNELS = 6


@dataclass(frozen=True)
class _Detail:
    diagnosis: Diagnosis
    plots: dict[str, list[Plot]]  # by channel
    unplotted_channels: int


@dataclass
class _Asset:
    rows: list[tuple[Diagnosis, int | None]] = field(default_factory=list)  # with the number of its detail
    unlisted: int = 0
    trends: list[tuple["Trend", Plot | None]] = field(default_factory=list)


def render_report(
    diagnoses: Sequence[Diagnosis], trends: Sequence["Trend"] = (), errors: Sequence[str] = ()
) -> str:
    """The verdict and next step, then the evidence. Plots come from each diagnosis's `traces`."""
    chosen = detailed(diagnoses)
    numbers = {index: number for number, index in enumerate(chosen, 1)}
    assets: dict[str | None, _Asset] = defaultdict(_Asset)
    for rank, index in enumerate(_by_urgency(diagnoses)):
        asset = assets[diagnoses[index].asset or None]
        if rank < LISTED_RECORDINGS or not asset.rows or index in numbers:
            asset.rows.append((diagnoses[index], numbers.get(index)))
        else:
            asset.unlisted += 1
    ranked = sorted((t for t in trends if t.health), key=lambda t: (t.alarms[-1], t.health[-1]), reverse=True)
    for rank, trend in enumerate(ranked):
        assets[trend.asset or None].trends.append(
            (trend, trend_plot(trend) if rank < PLOTTED_TRENDS else None)
        )
    counts = Counter(diagnosis.action for diagnosis in diagnoses)
    return render(
        "report.html",
        total=len(diagnoses),
        errors=errors,
        counts={action: counts[action] for action in reversed(ACTIONS) if counts[action]},
        assets=assets,
        details=[_detail(diagnoses[index], PLOTTED_CHANNELS // len(chosen)) for index in chosen],
        models=dict.fromkeys((diagnosis.model, diagnosis.model_sha256) for diagnosis in diagnoses),
    )


def detailed(diagnoses: Sequence[Diagnosis]) -> list[int]:
    """Indices of the diagnoses that a report shows in full, and so the only ones that need `traces`.

    They are the most urgent, one for each measuring point, so that one failing motor does not take them all.
    """
    worst: dict[object, int] = {}
    for index in _by_urgency(diagnoses):
        diagnosis = diagnoses[index]
        # A baseline without assets has one measuring point.
        placed = diagnosis.asset or diagnosis.health is not None
        worst.setdefault((diagnosis.asset, diagnosis.point) if placed else index, index)
    return list(worst.values())[:DETAILED_RECORDINGS]


def _by_urgency(diagnoses: Sequence[Diagnosis]) -> list[int]:
    def urgency(index: int) -> tuple[int, float, str]:
        diagnosis = diagnoses[index]
        return ACTIONS.index(diagnosis.action), diagnosis.health or 0, diagnosis.time or ""

    return sorted(range(len(diagnoses)), key=urgency, reverse=True)


def _detail(diagnosis: Diagnosis, channels: int) -> _Detail:
    traces: dict[str, list[Trace]] = defaultdict(list)
    # The phases of a current share one spectrum, whose channel is their names joined by +.
    spectra = [trace.channel for trace in diagnosis.traces if trace.kind == "spectrum"]
    shared = {phase: name for name in spectra for phase in name.split("+") if phase not in spectra}
    for trace in diagnosis.traces:
        traces[shared.get(trace.channel, trace.channel)].append(trace)

    def interest(channel: str) -> tuple[int, float]:
        actions = [ACTIONS.index(f.action) for f in diagnosis.findings if f.channel == channel]
        heights = [line.height_db for line in diagnosis.evidence if line.channel == channel]
        return max(actions, default=-1), max(heights, default=0)

    shown = sorted(traces, key=interest, reverse=True)[:channels]
    plots = {channel: channel_plots(traces[channel], diagnosis.evidence) for channel in shown}
    return _Detail(diagnosis, plots, len(traces) - len(shown))
