from dataclasses import replace

import numpy as np
import pytest

from motorfm.backbone.measurements.windows import window_length, window_starts
from motorfm.backbone.view1 import axis, vibration
from motorfm.backbone.view1.analysis import BINS, PLANES
from tests.signals import RATE, recording, samples, tone

NOISE = np.random.default_rng(0).normal(size=RATE)


def analysed(values, rate=RATE, **facts):
    made = recording(values, rate, quantity="acceleration", **facts)
    (group,) = made.groups
    return vibration.analyse(group.read(0, window_length(group, made.machine))[None], group, made.machine)


@pytest.mark.parametrize("rate", [1000, 12_000, 25_600, 100_000])
def test_a_tone_lands_on_the_same_place_at_every_rate(rate):
    noise = np.random.default_rng(0).normal(size=rate)
    view = analysed(tone(210, 1, 1, rate) + noise, rate).view
    assert view.shape == (1, 1, PLANES, BINS)
    assert axis.CENTRES_HZ[view[0, 0, vibration.LINES].argmax()] == pytest.approx(210, rel=0.012)


def test_the_view_ignores_scale_and_offset():
    values = samples("outer", seconds=1)
    np.testing.assert_allclose(analysed(1000 * values + 5000).view, analysed(values).view, atol=0.02)


def test_shaft_harmonics_are_read_at_their_true_size():
    summary = analysed(tone(24.3, 2, 1) + tone(48.6, 0.5, 1) + NOISE, rpm=24.3 * 60).summary
    np.testing.assert_allclose(np.exp(summary["orders"][0, 0, :2]), [2, 0.5], rtol=0.08)


def test_a_speed_stated_four_per_cent_low_is_refined():
    values = sum(tone(22 * order, 0.3, 1) for order in (1, 2, 3, 4, 6)) + NOISE
    assert np.exp(
        analysed(values, rpm=22 * 60 / 1.04, bearing=None).summary["speed"].item()
    ) == pytest.approx(22, rel=0.003)


def test_mains_hum_does_not_pull_the_speed_to_synchronism():
    hum = sum(tone(hz, 0.5, 1) for hz in (50, 100, 150, 200))
    assert 60 * np.exp(analysed(hum + NOISE, rpm=1470).summary["speed"].item()) == pytest.approx(
        1470, rel=0.006
    )


def test_a_slow_shaft_gets_ten_turns_in_a_window():
    made = recording(np.tile(NOISE, 12), rpm=120)
    assert window_length(made.groups[0], made.machine) == 5 * RATE
    assert window_length(made.groups[0], replace(made.machine, rpm=1780)) == RATE


def test_a_long_remainder_gets_a_window_of_its_own():
    assert window_starts(270, 100).tolist() == [0, 100, 170]
    assert window_starts(230, 100).tolist() == [0, 100]
