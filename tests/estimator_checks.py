"""All of scikit-learn's checks. They fit a classifier some sixty times, so `make examples` runs them."""

import numpy as np
from sklearn.utils.estimator_checks import parametrize_with_checks

from motorfm import Classifier, Embedder
from motorfm.data_registry.manifest import rows_of
from motorfm.finetune import estimators

RATE = 2000
TIME = np.arange(RATE // 4) / RATE
HISS = np.random.default_rng(0).normal(0, 0.1, len(TIME))


def played(data, *labels, **facts):
    """The checks' rows hold a few numbers, too few for a signal. Each becomes the loudness of a tone."""
    if isinstance(data, np.ndarray):
        tones = np.sin(2 * np.pi * TIME * np.linspace(90, 800, data.shape[1])[:, None])
        data = np.exp(np.arcsinh(data.astype(float))) @ tones + HISS
        facts["quantity"] = "acceleration"
    return rows_of(data, *labels, **facts)


@parametrize_with_checks([Embedder(RATE), Classifier(RATE, unfreeze=0)])
def test_scikit_learn_s_checks(estimator, check, monkeypatch):
    monkeypatch.setattr(estimators, "rows_of", played)
    check(estimator)
