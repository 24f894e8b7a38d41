"""One ridge regression in which the spectrum and the handbook features weigh the same."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import RidgeClassifier

from benchmarks.folds import Fold
from benchmarks.methods import Options, Predictor, answers
from benchmarks.methods.classifiers import scaled
from benchmarks.methods.features import handbook, log_spectrum
from motorfm.data_registry.recording import FloatArray, Recording

# For features scaled to a total variance of one.
PENALTY = 0.03


def fit(fold: Fold, options: Options) -> Predictor:
    recordings, labels, weights = fold.weighted_examples(options.noisy_peers)
    scalings = [scaled(feature, recordings, weights) for feature in (log_spectrum, handbook)]

    def features(windows: Sequence[Recording]) -> FloatArray:
        blocks = [scaling(windows) for scaling in scalings]
        return np.hstack([block / np.sqrt(len(blocks) * block.shape[1]) for block in blocks])

    classifier = RidgeClassifier(PENALTY, fit_intercept=False)
    classifier.fit(features(recordings), labels, sample_weight=weights)
    return lambda unseen: answers(classifier.predict(features(unseen)))
