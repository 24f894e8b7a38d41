"""From labelled cases to a model: tune the first layers, fit the head, and calibrate it."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from motorfm.backbone.checkpoint import Checkpoint
from motorfm.backbone.configs import LearnedConfig
from motorfm.backbone.encoder import FEATURES, SOUND, Encoder
from motorfm.data_registry.errors import InputError, require_train_extra
from motorfm.diagnosis.features import Blocks, Extractor
from motorfm.diagnosis.heads.familiarity import Familiarity
from motorfm.diagnosis.heads.finetuned import FAMILIAR, HEAD, USUAL_SPECTRUM
from motorfm.diagnosis.heads.head_inputs import head_inputs
from motorfm.diagnosis.heads.hierarchy import Hierarchy
from motorfm.diagnosis.loading import load
from motorfm.diagnosis.model import Model
from motorfm.finetune.examples import Examples, gather
from motorfm.finetune.labelling import Case, faulty_classes, hierarchy_of
from motorfm.finetune.ridge import Problem, targets_in
from motorfm.finetune.splits import cross_validation
from motorfm.finetune.survey import survey

LAYERS = 15


@dataclass(frozen=True)
class Recipe:
    unfreeze: int = 3
    learning_rate: float = 2e-4
    ridge: float = 0.03
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.unfreeze <= LAYERS:
            raise InputError(
                f"The backbone has {LAYERS} layers, so unfreeze 0 to {LAYERS}, not {self.unfreeze}."
            )
        if self.seed < 0:
            raise InputError(f"The seed must be 0 or more, not {self.seed}.")
        if self.unfreeze:
            require_train_extra("Tuning the first layers (which --unfreeze 0 leaves out)", "torch")


class Trainer:
    """Reads and analyses the cases once, and then trains on any subset of them."""

    def __init__(
        self,
        levels: tuple[str, ...],
        cases: Sequence[Case],
        backbone: str | os.PathLike[str] | None,
        seed: int,
    ) -> None:
        hierarchy_of(levels, cases)
        self.levels, self.cases, self.backbone = levels, list(cases), load(backbone)
        self.survey = survey(cases)
        self._examples = gather(cases, self.survey, self.backbone.extractor, seed)
        self._examples = self._examples.embedded(self.backbone.extractor)

    def train(self, recipe: Recipe, kept: np.ndarray | None = None) -> Model:
        """On the cases in the mask `kept`, or on all."""
        cases = (
            self.cases
            if kept is None
            else [case for case, keep in zip(self.cases, kept, strict=True) if keep]
        )
        examples = self._examples if kept is None else self._examples.of_cases(kept)
        hierarchy, start = hierarchy_of(self.levels, cases), self.backbone.checkpoint
        inputs = head_inputs(examples.channels, examples.blocks)
        problem = self._problem(inputs, examples, cases, hierarchy)
        # Calibrated before the layers are tuned, since those see every case's label.
        split = cross_validation(cases, recipe.seed)
        calibration = {
            "sharpness": problem.sharpness(recipe.ridge, split.folds),
            "fitted_on": f"held-out {split.by}s" if split.folds else "simulation",
        }
        tensors = {name: tensor for name, tensor in start.tensors.items() if name.startswith("backbone.")}
        if recipe.unfreeze:
            from motorfm.finetune.layers import tuned_layers

            labels = targets_in(hierarchy.classes, [case.path for case in cases], hierarchy)[examples.cases]
            tensors = tuned_layers(
                start, examples, labels, recipe.unfreeze, recipe.learning_rate, recipe.seed
            )
            examples = examples.embedded(
                Extractor(Encoder(Checkpoint(start.backbone, tensors)), start.backbone.architecture)
            )
            inputs = head_inputs(examples.channels, examples.blocks)
            problem = self._problem(inputs, examples, cases, hierarchy)
        head = problem.solve(recipe.ridge)
        tensors |= {HEAD + name: tensor for name, tensor in head.tensors().items()}
        usual = start.tensors.get("familiar.current.mean", np.zeros(FEATURES, np.float32))
        sample = {name: values[problem.landmarks] for name, values in inputs.items()}
        familiarity = Familiarity.of(sample, examples.noisy[problem.landmarks], usual[SOUND])
        tensors |= {FAMILIAR + name: tensor for name, tensor in vars(familiarity).items()}
        for place, own in enumerate(examples.blocks):
            if "spectrum" in own:
                tensors[f"{USUAL_SPECTRUM}{place}"] = own["spectrum"][~examples.noisy].mean(0)
        described = {
            "backbone_sha256": self.backbone.sha256,
            "recipe": asdict(recipe),
            "levels": list(self.levels),
            "classes": [list(map(list, stage)) for stage in hierarchy.stages],
            "priors": list(hierarchy.priors),
            "faulty": faulty_classes(hierarchy, cases),
            "channels": list(map(asdict, examples.channels)),
            "facts": self.survey.facts,
            "calibration": calibration,
        }
        config = LearnedConfig(kind="finetuned", backbone=start.backbone, head=described)
        return Model(Checkpoint(config, tensors), "finetuned")

    def _problem(
        self, inputs: Blocks, examples: Examples, cases: Sequence[Case], hierarchy: Hierarchy
    ) -> Problem:
        used = {name: values for name, values in inputs.items() if name not in self.survey.left_out}
        return Problem(used, examples.cases, examples.noisy, [case.path for case in cases], hierarchy)
