"""The logarithm of a Welch spectrum, and a ridge classifier."""

from benchmarks.folds import Fold
from benchmarks.methods import Options, Predictor
from benchmarks.methods.classifiers import fit_classifier, ridge
from benchmarks.methods.features import log_spectrum


def fit(fold: Fold, options: Options) -> Predictor:
    return fit_classifier(ridge(), log_spectrum, fold, options)
