from dataclasses import replace

import numpy as np
import pytest

from motorfm.backbone import checkpoint
from motorfm.backbone.detector import Detector
from motorfm.backbone.measurements.stretches import measure_stretch
from motorfm.backbone.questions import QUESTIONS
from motorfm.backbone.readout import likeliest_speed
from motorfm.backbone.training.networks import Backbone, network_tensors
from motorfm.data_registry.bearings import from_designation
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import ChannelGroup
from motorfm.data_registry.simulators.families import simulated_family
from tests.signals import RATE, samples

SHAFT_HZ, BEARING = 1780 / 60, from_designation("6205")


@pytest.fixture(scope="module")
def shipped():
    return Detector(checkpoint.load())


def spectra_of(values, rate=RATE):
    group = ChannelGroup.of(values[None], rate, "acceleration", None, ["x"])
    return measure_stretch(group, Machine(), 0, group.length).spectra


def named(detection):
    chances = detection.channels[0].bearing
    return "sound" if chances["sound"] >= 0.5 else detection.channels[0].place


def test_the_shipped_weights_do_what_random_ones_cannot(shipped):
    """On machines that pretraining never drew, with no facts and defects of some size."""
    families = (list(simulated_family(np.random.default_rng([2027, seed])))[::2] for seed in range(25))
    takes = [
        t for family in families for t in family if t.shaft_hz > 8 and not 0 < t.machine.defect.gain < 1.5
    ]
    heard = [spectra_of(take.samples, take.machine.sample_rate) for take in takes]
    saved = checkpoint.load()
    untrained = Detector(replace(saved, tensors=saved.tensors | network_tensors(Backbone())))

    def scores(detector):
        found = list(zip(takes, (detector.detect(each, Machine()) for each in heard), strict=True))
        recalls = [
            np.mean([named(said) == place for take, said in found if take.machine.defect.place == place])
            for place in QUESTIONS["vibration"]["bearing"]
        ]
        return np.mean(recalls), np.mean(
            [abs(said.speed.hz / take.shaft_hz - 1) < 0.04 for take, said in found]
        )

    assert min(scores(shipped)) > 0.65 > 0.4 > max(scores(untrained))


@pytest.mark.parametrize(("place", "order"), [("outer", BEARING.bpfo), ("inner", BEARING.bpfi)])
def test_a_bare_signal_gives_its_speed_and_its_defects_rate(shipped, place, order):
    found = shipped.detect(spectra_of(samples(place)), Machine())
    assert (named(found), found.speed.is_measured) == (place, True)
    assert found.speed.hz == pytest.approx(SHAFT_HZ, rel=0.005)
    assert found.channels[0].rates_hz[place] == pytest.approx(order * SHAFT_HZ, rel=0.012)


@pytest.mark.parametrize(("rpm", "contradicts"), [(1780, False), (1740, False), (1480, True), (2140, True)])
def test_a_stated_speed_is_a_hint(shipped, rpm, contradicts):
    found = shipped.detect(spectra_of(samples("inner")), Machine(rpm=rpm))
    assert (named(found), found.speed.contradicts_stated) == ("inner", contradicts)
    assert found.speed.hz == pytest.approx(SHAFT_HZ, rel=0.005)


def test_of_several_bearings_the_one_that_fits_is_named_and_a_wrong_one_is_not(shipped):
    spectra, other = spectra_of(samples("outer")), from_designation("6203")
    both, wrong = (
        shipped.detect(spectra, Machine(rpm=1780, bearings=each)) for each in ((other, BEARING), (other,))
    )
    assert (named(both), both.channels[0].fitting) == ("outer", BEARING)
    assert (named(wrong), wrong.channels[0].fitting) == ("outer", None)


def test_bounds_hold_whatever_the_signal_shows(shipped):
    assert 39.5 < shipped.detect(spectra_of(samples()), Machine(), (40, 50)).speed.hz < 50.5


def test_noise_has_no_measured_speed(shipped):
    found = shipped.detect(spectra_of(np.random.default_rng(0).normal(size=2 * RATE)), Machine())
    assert not found.speed.is_measured


def test_a_broad_peak_beats_a_higher_narrow_one():
    chances = np.zeros(768)
    chances[100], chances[299:302] = 0.4, (0.15, 0.3, 0.15)
    assert likeliest_speed(chances) == pytest.approx((300, 0.6))
