"""Fitting a head in closed form, and calibrating its confidence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from motorfm.data_registry.errors import InputError
from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.features import Blocks
from motorfm.diagnosis.heads import speed_effect
from motorfm.diagnosis.heads.head import Head, HeadBlock
from motorfm.diagnosis.heads.head_inputs import weight_of
from motorfm.diagnosis.heads.hierarchy import Hierarchy, Path, class_shares
from motorfm.finetune.labelling import padded

# Beyond this many windows, the head is built on a sample of them and fitted to all. So time grows in
# step with their number, and a checkpoint stays small.
MOST_LANDMARKS = 1024
NOISY_WEIGHT = 0.1
# The variance that a recording adds to its class's mean, where the class and the speed each add 1.
RECORDING_VARIANCE = 0.6
ROWS_AT_ONCE = 2048
# `python -m benchmarks.trust --parts sharpness` fits these on simulated tasks with one recording per
# class: all at one speed, and each at its own, where the head cannot tell the speed's part from the fault's.
SHARPNESS_AT_SHARED_SPEEDS, SHARPNESS_AT_OWN_SPEEDS = 4.0, 2.0
SAME_SPEED_WITHIN = 0.1
# How far, in natural logarithms, held-out recordings are expected to move it.
SHARPNESS_SPREAD = 0.5
# Any less, and confusion among a fault's sizes would blur the levels above them.
LEAST_SHARPNESS = 1.25


class Problem:
    """One training set, ready to be solved with any of its cases left out."""

    def __init__(
        self,
        inputs: Blocks,
        cases: np.ndarray,
        noisy: np.ndarray,
        paths: Sequence[Path],
        hierarchy: Hierarchy,
    ) -> None:
        """`inputs` has a row per window, `cases` says whose each is, and `paths` labels the cases."""
        self._cases, self._noisy, self._hierarchy = cases, noisy, hierarchy
        self._targets = [targets_in(stage, paths, hierarchy) for stage in hierarchy.stages]
        labels = np.unique([str(path) for path in paths], return_inverse=True)[1][cases]
        self.landmarks = _landmarks(labels, noisy)
        self._usual_sharpness = _usual_sharpness(inputs["speed"][:, 0], labels)
        self.head = _prepared(inputs, cases, noisy, labels, self.landmarks)
        gram = self.head.kernel({n: b.distances(b.landmarks) for n, b in self.head.blocks.items()}).astype(
            float
        )
        self._root = linalg.cholesky(gram + 1e-4 * np.eye(len(gram)), lower=True)
        kernels = (
            self.head.kernel(
                self.head.distances({name: v[at : at + ROWS_AT_ONCE] for name, v in inputs.items()})
            )
            for at in range(0, len(cases), ROWS_AT_ONCE)
        )
        root = self._root.astype(np.float32)
        self._features = np.concatenate([linalg.solve_triangular(root, k.T, lower=True).T for k in kernels])

    def solve(self, ridge: float) -> Head:
        weights = self._weights(ridge, np.ones(len(self._targets[0]), bool))
        coefficients = linalg.solve_triangular(self._root.T, weights)
        return replace(self.head, coefficients=coefficients.astype(np.float32))

    def sharpness(self, ridge: float, folds: Sequence[np.ndarray]) -> float:
        """The power of the class shares that best fits held-out cases, drawn towards the simulated one."""
        truths = self._targets[-1]
        shifts = np.linspace(-4, 4, 81) * SHARPNESS_SPREAD
        powers, losses = self._usual_sharpness * np.exp(shifts), (shifts / SHARPNESS_SPREAD) ** 2 / 2
        for fold in folds:
            rows = fold[self._cases] & ~self._noisy
            by_window = self._features[rows] @ self._weights(ridge, ~fold)[:, self._hierarchy.columns[-1]]
            numbers, scores = _case_means(by_window, self._cases[rows])
            learned = np.isin(truths[numbers], truths[~fold]) & (truths[numbers] >= 0)
            shares = class_shares(scores[learned])
            for index, power in enumerate(powers):
                odds = shares**power * self._hierarchy.priors[self._hierarchy.columns[-1]]
                is_right, confidence = odds.argmax(1) == truths[numbers][learned], odds.max(1) / odds.sum(1)
                # The floor keeps one wrong label from making the model timid.
                losses[index] -= np.log(np.where(is_right, confidence, 1 - confidence) + 0.01).sum()
        return max(float(powers[losses.argmin()]), LEAST_SHARPNESS)

    def _weights(self, ridge: float, kept: np.ndarray) -> FloatArray:
        """Every class counts alike, and so does every case within a class."""
        columns = []
        for stage, targets in zip(self._hierarchy.stages, self._targets, strict=True):
            known = kept & (targets >= 0)
            rows = known[self._cases]
            cases, labels = self._cases[rows], targets[self._cases[rows]]
            clean = np.bincount(cases[~self._noisy[rows]], minlength=len(kept))
            sizes = np.bincount(targets[known], minlength=len(stage))
            counts = clean.sum() / len(stage) / (sizes[labels] * clean[cases])
            roots = np.sqrt(counts * np.where(self._noisy[rows], NOISY_WEIGHT, 1), dtype=np.float32)[:, None]
            features = self._features[rows] * roots
            gram = (features.T @ features).astype(float) + ridge * np.eye(features.shape[1])
            wanted = (np.eye(len(stage), dtype=np.float32)[labels] - 1 / len(stage)) * roots
            columns.append(np.linalg.solve(gram, features.T @ wanted))
        return np.concatenate(columns, 1)


def targets_in(stage: Sequence[Path], paths: Sequence[Path], hierarchy: Hierarchy) -> np.ndarray:
    """Each case's class in `stage`, or -1 if its labels do not go that deep."""
    places, depth = {path: place for place, path in enumerate(stage)}, len(stage[0])
    return np.array([places.get(padded(path, len(hierarchy.levels))[:depth], -1) for path in paths])


def _usual_sharpness(log_speeds: FloatArray, labels: np.ndarray) -> float:
    """Between the simulated two, by the share of the other classes that were recorded at a window's speed."""
    sample = slice(None, None, 1 + len(labels) // MOST_LANDMARKS)
    speeds, classes = (
        np.nan_to_num(log_speeds[sample]),
        np.eye(labels.max() + 1, dtype=np.float32)[labels[sample]],
    )
    met = (np.abs(speeds[:, None] - speeds) < SAME_SPEED_WITHIN) @ classes > 0
    shared = (met.sum(1).mean() - 1) / max(classes.any(0).sum() - 1, 1)
    return float(SHARPNESS_AT_OWN_SPEEDS + shared**2 * (SHARPNESS_AT_SHARED_SPEEDS - SHARPNESS_AT_OWN_SPEEDS))


def _case_means(values: FloatArray, cases: np.ndarray) -> tuple[np.ndarray, FloatArray]:
    """The windows of a case lie together."""
    numbers, starts, counts = np.unique(cases, return_index=True, return_counts=True)
    return numbers, np.add.reduceat(values, starts) / counts[:, None].astype(np.float32)


def _prepared(
    inputs: Blocks, cases: np.ndarray, noisy: np.ndarray, labels: np.ndarray, landmarks: np.ndarray
) -> Head:
    """A head with its blocks standardised on the clean windows, and no coefficients yet."""
    centres = speed_effect.centres_for(inputs["speed"][~noisy, 0])
    speeds = speed_effect.basis(inputs["speed"][:, 0], centres)
    blocks = {}
    for name, values in inputs.items():
        rows = ~noisy & np.isfinite(values[:, 0])
        if name == "speed" or not rows.any():
            continue
        effect = _speed_effect(values[rows], speeds[rows], labels[rows], cases[rows])
        rest = values[rows] - speeds[rows] @ effect
        spread = np.sqrt(rest.var(0).sum())
        # A block that never varies in training says nothing of the classes.
        if spread > 1e-6 * np.abs(rest).max():
            weight, scale = np.array([[weight_of(name)], [1 / spread]], np.float32)
            block = HeadBlock(weight, rest.mean(0), effect, scale, rest)
            blocks[name] = replace(block, landmarks=block.standardise(values[landmarks], speeds[landmarks]))
    if not blocks:
        raise InputError("The recordings are all alike, so their labels cannot be learned. Check the files.")
    return Head(blocks, centres, np.zeros(0, np.float32))


def _speed_effect(
    values: FloatArray, speeds: FloatArray, labels: np.ndarray, cases: np.ndarray
) -> FloatArray:
    """Regress the cases on speed and class at once, so that neither takes the other's part."""
    design = np.concatenate([speeds, np.eye(labels.max() + 1)[labels], np.full((len(labels), 1), 3.0)], 1)
    design, means = _case_means(design, cases)[1], _case_means(values - values.mean(0), cases)[1]
    gram = design.T @ design + RECORDING_VARIANCE * np.eye(design.shape[1])
    return np.linalg.solve(gram, design.T @ means)[: speeds.shape[1]].astype(np.float32)


def _landmarks(labels: np.ndarray, noisy: np.ndarray) -> np.ndarray:
    """Windows drawn evenly from the classes, with clean ones favoured."""
    chances = np.where(noisy, 0.3, 1) / np.bincount(labels)[labels]
    order = (np.random.default_rng(0).exponential(size=len(labels)) / chances).argsort()
    return np.sort(order[:MOST_LANDMARKS])
