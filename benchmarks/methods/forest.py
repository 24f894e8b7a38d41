"""A random forest on handbook features."""

from sklearn.ensemble import RandomForestClassifier

from benchmarks.folds import Fold
from benchmarks.methods import Options, Predictor
from benchmarks.methods.classifiers import fit_classifier
from benchmarks.methods.features import handbook


def fit(fold: Fold, options: Options) -> Predictor:
    forest = RandomForestClassifier(300, random_state=0)
    return fit_classifier(forest, handbook, fold, options)
