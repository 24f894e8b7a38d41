"""A scikit-learn classifier on a feature, as a predictor."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import RidgeClassifierCV
from sklearn.preprocessing import StandardScaler

from benchmarks.folds import Fold
from benchmarks.methods import Options, Predictor, answers
from benchmarks.methods.features import Feature, matrix
from motorfm.data_registry.recording import FloatArray, Recording

Scaling = Callable[[Sequence[Recording]], FloatArray]


def ridge() -> BaseEstimator:
    return RidgeClassifierCV(np.logspace(-3, 4, 12))


def scaled(feature: Feature, recordings: Sequence[Recording], weights: FloatArray) -> Scaling:
    scaler = StandardScaler().fit(matrix(feature, recordings).astype(float), sample_weight=weights)
    return lambda windows: scaler.transform(matrix(feature, windows).astype(float))


def fit_classifier(classifier: BaseEstimator, feature: Feature, fold: Fold, options: Options) -> Predictor:
    recordings, labels, weights = fold.weighted_examples(options.noisy_peers)
    features = scaled(feature, recordings, weights)
    classifier.fit(features(recordings), labels, sample_weight=weights)
    return lambda unseen: answers(classifier.predict(features(unseen)))
