"""The nearest neighbour by the ratio of negative- to positive-sequence current."""

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.folds import Fold, samples_of
from benchmarks.methods import Options, Predictor, answers
from benchmarks.methods.features import matrix
from motorfm.data_registry.recording import FloatArray, Recording

THIRDS_OF_A_TURN = np.exp(2j * np.pi * np.arange(3) / 3)


def sequence_ratio(recording: Recording) -> FloatArray:
    """As a point in the plane: its angle tells the phase, and its size the severity."""
    group = recording.groups[0]
    spectra = np.fft.rfft(samples_of(recording) * np.hanning(group.length))
    phasors = spectra[:, np.abs(spectra).sum(0).argmax()]
    ratio = (phasors @ THIRDS_OF_A_TURN.conj()) / (phasors @ THIRDS_OF_A_TURN)
    return np.array([ratio.real, ratio.imag])


def fit(fold: Fold, options: Options) -> Predictor:
    recordings, labels = fold.examples()
    nearest = KNeighborsClassifier(1).fit(matrix(sequence_ratio, recordings), labels)
    return lambda unseen: answers(nearest.predict(matrix(sequence_ratio, unseen)))
