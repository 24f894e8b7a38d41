"""MiniRocket's random convolutions, from aeon, and a ridge classifier."""

from functools import cache

import numpy as np
from aeon.transformations.collection.convolution_based import MiniRocket

from benchmarks.folds import Fold, Span, samples_of
from benchmarks.methods import Options, Predictor
from benchmarks.methods.classifiers import fit_classifier, ridge
from benchmarks.methods.features import Feature
from motorfm.data_registry.errors import InputError


@cache
def transform_for(windows: tuple[Span, ...]) -> Feature:
    """The kernels' biases are quantiles of `windows`. Folds that share them share their features."""
    samples = [samples_of(window.read()) for window in windows]
    if len({window.shape for window in samples}) > 1:
        raise InputError(
            "MiniRocket needs one sample rate and one set of channels. Leave it out of --methods."
        )
    rocket = MiniRocket(random_state=0).fit(np.stack(samples))
    return lambda recording: rocket.transform(samples_of(recording)[None])


def fit(fold: Fold, options: Options) -> Predictor:
    windows = fold.unlabelled or tuple(span.windows(fold.window_s)[0] for span in fold.train)
    return fit_classifier(ridge(), transform_for(windows), fold, options)
