"""Backbones side by side on a user's labelled recordings."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from motorfm.data_registry.manifest import Row
from motorfm.diagnosis.loading import load
from motorfm.finetune.evaluation import evaluate


def side_by_side(rows: list[Row], backbones: Mapping[str, Path | str | None]) -> Iterator[str]:
    """Macro recall at each level: of each backbone's own answers, and with a head cross-validated on it."""
    modalities = {group.modality for group in rows[0].read().groups}
    models = {name: load(folder) for name, folder in backbones.items()}
    ways = {
        "no labels": {
            name: evaluate(rows, model=model)
            for name, model in models.items()
            if modalities <= set(model.checkpoint.backbone.heads)
        },
        "fine-tuned": {
            name: evaluate(rows, backbone=folder, unfreeze=0) for name, folder in backbones.items()
        },
    }
    for way, results in ways.items():
        recalls = {name: {s.level: s.macro_recall for s in r.scores.levels} for name, r in results.items()}
        for level in dict.fromkeys(level for each in recalls.values() for level in each):
            scores = [f"{each[level]:.1%} {name}" for name, each in recalls.items() if level in each]
            yield f"  {level}, {way}: {', '.join(scores)}"
