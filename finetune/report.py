"""The report of a fine-tuning or an evaluation, as one self-contained HTML file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from motorfm.data_registry.errors import InputError
from motorfm.diagnosis.features import Reading
from motorfm.diagnosis.model import Model
from motorfm.diagnosis.report.pages import render
from motorfm.diagnosis.report.plots import COLOURS, MUTED, SIGNAL, Plot, plot
from motorfm.finetune.labelling import Case, spelt
from motorfm.finetune.scores import Outcome, Scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# These bound the report's time and size, however long the manifest is.
MAPPED_CASES, SEARCHED_CASES, SUGGESTED = 300, 1000, 10
LARGEST_MATRIX = 30
UNLABELLED = "unlabelled"
MARKERS = "os^Dv"


@dataclass(frozen=True)
class _Seen:
    outcome: Outcome
    embedding: np.ndarray


def render_evaluation(
    model: Model,
    cases: Sequence[Case],
    outcomes: Sequence[Outcome],
    scores: Scores | None,
    summary: Sequence[str],
    warnings: Sequence[str],
    sweeps: Mapping[str, Mapping[float, Sequence[float]]] | None = None,
) -> str:
    """`sweeps` holds, by the name of a setting, each seed's macro recall at each of its values."""
    labelled = _look(model, [case for case in cases if case.path], MAPPED_CASES)
    unlabelled = _look(model, [case for case in cases if not case.path], SEARCHED_CASES)
    plots = (
        [plot("Calibration", partial(_draw_calibration, scores=scores), wide=False, inches_high=3)]
        if scores
        else []
    )
    plots += [
        plot(
            f"Macro recall by {name}", partial(_draw_sweep, name=name, sweep=sweep), wide=False, inches_high=3
        )
        for name, sweep in (sweeps or {}).items()
        if sweep
    ]
    wrong = sorted((outcome for outcome in outcomes if not outcome.is_right()), key=lambda o: -o.confidence)
    return render(
        "evaluation.html",
        "motorfm.finetune",
        summary=summary,
        warnings=warnings,
        scores=scores,
        largest_matrix=LARGEST_MATRIX,
        plots=[*plots, *_map(labelled + unlabelled[:MAPPED_CASES])],
        to_label=_worth_labelling(unlabelled),
        to_check=wrong[:SUGGESTED],
        spelt=spelt,
    )


def _look(model: Model, cases: Sequence[Case], most: int) -> list[_Seen]:
    """An even sample of the cases, less any that cannot be read: the report is no reason to lose a model."""
    seen = []
    for case in cases[:: -(-len(cases) // most) or 1]:
        try:
            reading = Reading(case.read(), model.extractor)
            outcome = Outcome.of(case, model.conclude(reading))
        except InputError:
            continue
        blocks = reading.whole()[0].blocks
        seen.append(
            _Seen(outcome, np.concatenate([blocks[half].mean((0, 1)) for half in ("fault", "sound")]))
        )
    return seen


def _worth_labelling(unlabelled: list[_Seen]) -> list[Outcome]:
    """The least certain recordings that also differ from each other, so that each label teaches more."""
    if not unlabelled:
        return []
    points = np.stack([seen.embedding for seen in unlabelled])
    doubt = np.array([1.01 - s.outcome.confidence * (s.outcome.status != "unfamiliar") for s in unlabelled])
    novelty, chosen = np.full(len(points), np.linalg.norm(np.ptp(points, 0)) + 1), list[Outcome]()
    while len(chosen) < SUGGESTED and novelty.any():
        best = int((doubt * novelty).argmax())
        chosen.append(unlabelled[best].outcome)
        novelty = np.minimum(novelty, np.linalg.norm(points - points[best], axis=1))
    return chosen


def _map(seen: list[_Seen]) -> list[Plot]:
    if len(seen) < 3:
        return []
    embeddings = np.stack([each.embedding for each in seen])
    places, sizes, _ = np.linalg.svd(embeddings - embeddings.mean(0), full_matrices=False)
    members = defaultdict(list)
    for each, place in zip(seen, places[:, :2] * sizes[:2], strict=True):
        path = each.outcome.case.path
        members[spelt(path[1:3]) or spelt(path[:1]) or UNLABELLED].append(place)

    def draw(axes: "Axes") -> None:
        handles = []
        names = sorted(members)[: len(COLOURS) * len(MARKERS)]
        for index, name in enumerate(names):
            colour = "#c3cad3" if name == UNLABELLED else COLOURS[index % len(COLOURS)]
            marker = MARKERS[index // len(COLOURS)]
            x, y = np.transpose(members[name])
            handles.append(axes.scatter(x, y, s=16, c=colour, marker=marker, alpha=0.8, linewidths=0))
        axes.legend(
            handles,
            [name[:28] for name in names],
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            fontsize=7,
        )
        axes.set(xticks=[], yticks=[])

    return [plot("Map of the embeddings: near recordings sound alike", draw, inches_high=3.4)]


def _draw_calibration(axes: "Axes", scores: Scores) -> None:
    confidence, right, counts = np.transpose(scores.calibration)
    axes.plot([0, 100], [0, 100], color=MUTED, linewidth=0.8, linestyle="--")
    axes.scatter(100 * confidence, 100 * right, s=12 + 150 * counts / counts.sum(), c=SIGNAL, clip_on=False)
    axes.set(xlim=(0, 100), ylim=(0, 100), xlabel="confidence, %", ylabel="right, %")


def _draw_sweep(axes: "Axes", name: str, sweep: Mapping[float, Sequence[float]]) -> None:
    values, recalls = list(sweep), 100 * np.array(list(sweep.values()))
    axes.fill_between(values, recalls.min(1), recalls.max(1), color=SIGNAL, alpha=0.2, linewidth=0)
    axes.plot(values, recalls.mean(1), color=SIGNAL, marker="o", clip_on=False)
    axes.set(ylim=(0, 100), xlabel=name, ylabel="macro recall, %")
