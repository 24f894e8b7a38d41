from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from benchmarks.folds import samples_of
from benchmarks.methods import PRODUCT, Method, answers
from benchmarks.noise import heard_through
from benchmarks.runs import Runner, result_file
from motorfm import InputError
from motorfm.backbone import checkpoint


@dataclass(frozen=True)
class Counted(Method):
    fits: list = field(default_factory=list)

    def fit(self, fold, options):
        self.fits.append(options.seed)
        return lambda recordings: answers(["inner"] * len(recordings))


@pytest.fixture
def method():
    return Counted("rules", "Counted", settings=("effort",))


def test_a_second_run_computes_only_what_the_first_did_not(method, folds, options):
    (first,) = Runner(options).results(method, folds["vibration"])
    assert Runner(options, seeds=[0, 1]).results(method, folds["vibration"])[0] == first
    assert method.fits == [0, 1]


def test_a_new_noise_is_added_to_the_stored_answers(method, folds, options):
    for noise in ("clean", "pink0", "clean"):
        result = Runner(options).result(method, folds["vibration"], 0, [noise])
    assert set(result.answers) == {"clean", "pink0"}
    assert len(method.fits) == 2


def test_other_settings_or_other_spans_never_get_stored_answers(method, folds, options):
    fold = folds["vibration"]
    Runner(options).results(method, fold)
    Runner(replace(options, effort=2)).results(method, fold)
    Runner(options).results(method, replace(fold, train=fold.train[1:]))
    assert len(method.fits) == 3


def test_fresh_recomputes_each_result_once(method, folds, options):
    fresh = Runner(options, fresh=True)
    for runner in (Runner(options), fresh, fresh):
        runner.results(method, folds["vibration"])
    assert len(method.fits) == 2


def test_a_method_whose_package_is_missing_shows_what_is_stored(method, folds, options):
    missing, runner = replace(method, needs="no_such_package"), Runner(options)
    assert runner.results(missing, folds["vibration"]) == [None]
    assert runner.results(method, folds["vibration"]) == runner.results(missing, folds["vibration"])


def test_new_weights_get_answers_of_their_own(folds, options, tmp_path):
    files = set()
    for value in range(2):
        folder = tmp_path / str(value)
        checkpoint.save(
            checkpoint.Checkpoint(checkpoint.load().config, {"weights": np.full(3, value)}), folder
        )
        files.add(result_file(PRODUCT, folds["vibration"], replace(options, backbone=folder)))
    assert len(files) == 2


def added(noise, span):
    return samples_of(heard_through(noise, span)) - samples_of(span.read())


@pytest.mark.parametrize(
    ("noise", "share"), [("white20", 0.1), ("pink20", 0.1), ("white0", 1), ("pink-6", 2)]
)
def test_noise_has_its_stated_share_of_each_channels_rms(noise, share, folds):
    span = folds["current"].test[1]
    assert added(noise, span).std(1) / samples_of(span.read()).std(1) == pytest.approx([share] * 3, rel=0.01)


@pytest.mark.parametrize(("noise", "ratio"), [("white0", 4), ("pink0", 1)])
def test_white_noise_is_level_by_the_hertz_and_pink_by_the_octave(noise, ratio, folds):
    power = np.abs(np.fft.rfft(added(noise, folds["vibration"].test[0])[0])) ** 2
    assert power[2000:4000].sum() / power[500:1000].sum() == pytest.approx(ratio, rel=0.15)


def test_an_unknown_noise_is_refused_with_an_example(folds):
    with pytest.raises(InputError, match="white20"):
        heard_through("brown3", folds["vibration"].test[0])
