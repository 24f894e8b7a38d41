"""`fit`: from a manifest to a scored model."""

import os
from dataclasses import asdict
from pathlib import Path

import numpy as np

from motorfm.backbone.checkpoint import Checkpoint
from motorfm.backbone.configs import LearnedConfig
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.manifest import Manifest, likely_typos, rows_of
from motorfm.diagnosis.model import Model
from motorfm.finetune import scores
from motorfm.finetune.holdout import cross_validate, outcomes_of
from motorfm.finetune.labelling import Case, keep_fraction, label_cases, spelt
from motorfm.finetune.scores import Outcome
from motorfm.finetune.search import search
from motorfm.finetune.splits import cross_validation, linked
from motorfm.finetune.trainer import Recipe, Trainer

REPORT = "report.html"
FEWEST_SCORED = 4
TOO_FEW = (
    f"There are too few recordings to score. That takes {FEWEST_SCORED} that can be held out, from classes "
    "with two or more. Check the model on new recordings before you rely on it."
)


def fit(
    manifest: Manifest,
    *,
    backbone: str | os.PathLike[str] | None = None,
    label: str | None = None,
    label_fraction: float = 1.0,
    unfreeze: int = 3,
    seed: int = 0,
    tune: float = 0,
    tune_state: str | os.PathLike[str] | None = None,
    score: bool = True,
) -> Model:
    """Fit a model to a manifest's hierarchy, or to its column `label`.

    `tune` is a budget in seconds for a search of settings, which resumes from the file `tune_state`.
    With `score`, the model is scored on held-out recordings and its folder gets a report.
    """
    if not 0 <= tune < np.inf:
        raise InputError(f"The tuning budget must be a number of seconds, 0 or more, not {tune:g}.")
    recipe = Recipe(unfreeze=unfreeze, seed=seed)
    rows = rows_of(manifest)
    levels, cases = label_cases(rows, label)
    labelled = [case for case in cases if case.path]
    training = keep_fraction(labelled, label_fraction, seed)
    trainer = Trainer(levels, training, backbone, seed)
    used, total = (len({case.take for case in among}) for among in (training, labelled))
    summary = [f"Trained on {used} of {total} labelled recordings ({100 * used / total:.0f} %)."]
    if tune:
        recipe, outcome = search(trainer, recipe, tune, Path(tune_state) if tune_state else None)
        summary.append(outcome)
    model = trainer.train(recipe)
    config, files = model.checkpoint.config.model_dump(), {}
    warnings = [*likely_typos(rows), *trainer.survey.warnings, *(row.problem for row in rows if row.problem)]
    if all(config["head"]["faulty"]):
        warnings.append(
            "No class is healthy, so the model can only choose among faults. Label healthy recordings too."
        )
    if score:
        from motorfm.finetune.report import render_evaluation

        outcomes, split = _held_out(model, trainer, labelled, recipe, label_fraction, backbone)
        found = (
            scores.score(outcomes, levels, split)
            if len({o.case.take for o in outcomes}) >= FEWEST_SCORED
            else None
        )
        summary += [*found.lines(), *scores.unscored(labelled, outcomes)] if found else [TOO_FEW]
        if found and recipe != Recipe(unfreeze=unfreeze, seed=seed) and len(training) == len(labelled):
            summary.append(
                "The settings were chosen on these same recordings, so the score is a little hopeful."
            )
        config["scores"] = found and asdict(found)
        files[REPORT] = render_evaluation(model, cases, outcomes, found, summary, warnings).encode()
    if config["head"]["calibration"]["fitted_on"] == "simulation":
        summary.append("With one recording per class, confidence is calibrated on simulated tasks.")
    config |= {
        "summary": "\n".join(summary),
        "warnings": warnings,
        "trained_on": sorted({mark for case in training for mark in case.fingerprints}),
    }
    return Model(
        Checkpoint(
            LearnedConfig(**config),
            model.checkpoint.tensors,
            _card(config | config["head"] | config["backbone"]),
            files,
        ),
        model.name,
    )


def _held_out(
    model: Model,
    trainer: Trainer,
    labelled: list[Case],
    recipe: Recipe,
    fraction: float,
    backbone: str | os.PathLike[str] | None,
) -> tuple[list[Outcome], str]:
    split = cross_validation(labelled, recipe.seed)
    if len(trainer.cases) < len(labelled):
        trained, takes = set(map(id, trainer.cases)), linked(labelled)
        is_seen = np.isin(takes, takes[[id(case) in trained for case in labelled]])
        if split.by == "recording" and not is_seen.all():
            unseen = [case for case, seen in zip(labelled, is_seen, strict=True) if not seen]
            return outcomes_of(
                model, unseen
            ), "the labelled recordings that were left out, split by recording"
        trainer = Trainer(trainer.levels, labelled, backbone, recipe.seed)
    return cross_validate(trainer, split, recipe, fraction), f"{len(split.folds)} folds, split by {split.by}"


def _card(config: dict) -> str:
    channels = "; ".join(f"{c['modality']} {', '.join(c['names'])}" for c in config["channels"])
    sources = "\n".join(
        f"- {entry['source']}: {entry.get('terms') or 'terms not stated'}" for entry in config["data"]
    )
    classes = "\n".join(f"- {spelt(tuple(path))}" for path in config["classes"][-1])
    parts = [
        "# A fine-tuned motorfm model",
        f"It reads {channels}, and answers {', '.join(config['levels'])}.",
        f"```text\n{config['summary']}\n```",
        *config["warnings"],
        f"## Classes\n{classes}",
        f"## Data that its backbone was pretrained on\n{sources}",
    ]
    return "\n\n".join(parts) + "\n"
