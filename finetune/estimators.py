"""The backbone as a scikit-learn transformer, and fine-tuning as a classifier."""

import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from motorfm.backbone.encoder import FAULT, FEATURES, SOUND
from motorfm.data_registry.errors import InputError, require_train_extra
from motorfm.data_registry.labels import BLANKS
from motorfm.data_registry.manifest import Row, rows_of
from motorfm.data_registry.memory import as_cell
from motorfm.data_registry.recording import FloatArray, Recording
from motorfm.data_registry.spelling import key, tidy
from motorfm.diagnosis.loading import load
from motorfm.finetune.fitting import fit

require_train_extra("An estimator", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin  # noqa: E402
from sklearn.utils import Tags, column_or_1d  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

PARTS = {"both": slice(0, FEATURES), "fault": FAULT, "sound": SOUND}
Folder = str | os.PathLike[str] | None


class _OnSignals(BaseEstimator):
    sample_rate: float | None
    facts: Mapping[str, Any] | None

    def _rows(self, X: Any, reset: bool) -> list[Row]:
        """An array is checked as scikit-learn checks any. Recordings and tables may differ in length."""
        if _is_array(X):
            X = validate_data(self, X, reset=reset, allow_nd=True)
        return rows_of(X, **{"sample_rate": self.sample_rate, **(self.facts or {})})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class Embedder(TransformerMixin, _OnSignals):
    """One embedding for each recording. It learns nothing, so `transform` needs no `fit`.

    `part` is `fault` (to find like faults on any machine), `sound` (one machine's conditions) or `both`.
    `facts` are those that all recordings share, such as `{"rpm": 1780, "unit": "g"}`.
    """

    def __init__(
        self,
        sample_rate: float | None = None,
        *,
        facts: Mapping[str, Any] | None = None,
        part: str = "both",
        backbone: Folder = None,
    ) -> None:
        self.sample_rate, self.facts, self.part, self.backbone = sample_rate, facts, part, backbone

    def fit(self, X: Any, y: Any = None) -> Self:
        self._rows(X, reset=True)
        self.model_ = load(self.backbone)
        return self

    def transform(self, X: Any) -> FloatArray:
        model = self.model_ if hasattr(self, "model_") else load(self.backbone)
        return model.embed_batch(self._rows(X, reset=False))[:, self._part()]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = [f"{half}{index}" for half in ("fault", "sound") for index in range(FEATURES // 2)]
        return np.array(names[self._part()], object)

    def _part(self) -> slice:
        if self.part not in PARTS:
            raise InputError(f"part must be one of {', '.join(PARTS)}, not {self.part!r}.")
        return PARTS[self.part]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class Classifier(ClassifierMixin, _OnSignals):
    """`motorfm.finetune.fit` on any labels. `model_` is the fine-tuned model, to diagnose with or to save."""

    def __init__(
        self,
        sample_rate: float | None = None,
        *,
        facts: Mapping[str, Any] | None = None,
        backbone: Folder = None,
        unfreeze: int = 3,
        seed: int = 0,
    ) -> None:
        self.sample_rate, self.facts, self.backbone = sample_rate, facts, backbone
        self.unfreeze, self.seed = unfreeze, seed

    def fit(self, X: Any, y: Any) -> Self:
        rows, y = self._rows(X, reset=True), column_or_1d(y, warn=True)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("The labels hold one class only. For healthy recordings, use learn_baseline.")
        self.model_ = fit(
            rows_of(rows, np.array(self._names())[codes]),
            label="label",
            backbone=self.backbone,
            unfreeze=self.unfreeze,
            seed=self.seed,
            score=False,
        )
        return self

    def predict_proba(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        chances = (self.model_.probabilities(row.read()) for row in self._rows(X, reset=False))
        names = self._names()
        return np.array([[each[name] for name in names] for each in chances])

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def _names(self) -> list[str]:
        """A manifest takes some spellings for one, and some for no label. Those classes go by number."""
        names = [tidy(as_cell(label)) for label in self.classes_]
        is_plain = len(set(map(key, names)) - BLANKS) == len(names)
        return names if is_plain else [f"class {number}" for number in range(len(names))]


def _is_array(X: Any) -> bool:
    if hasattr(X, "features"):  # a datasets.Dataset
        return False
    if hasattr(X, "columns"):
        return not {"samples", "file"} & set(X.columns)
    if isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim == 1) or hasattr(X, "iloc"):
        is_held = any(isinstance(each, Recording | Row) for each in X)
        return not is_held and len({np.shape(each) for each in X}) < 2
    return issparse(X) or not isinstance(X, Mapping | str | os.PathLike)
