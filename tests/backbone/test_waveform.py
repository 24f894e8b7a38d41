import numpy as np
import pytest

from motorfm.backbone.views import waveform
from motorfm.data_registry.recording import ChannelGroup


def view_of(samples, rate, quantity="acceleration"):
    group = ChannelGroup.of(samples, rate, quantity, None, "abc"[: len(samples)])
    return waveform.view(group.read(0, group.length)[None], group)[0]


def tone(hz, rate, seconds=1.0, turn=0.0):
    return np.sin(2 * np.pi * (hz * np.arange(round(rate * seconds)) / rate + turn))


@pytest.mark.parametrize("rate", [8000, 12_000, 51_200])
def test_a_tone_looks_the_same_at_any_rate_gain_and_offset(rate):
    (view,) = view_of(7 + 30 * tone(750, rate)[None], rate)
    expected = np.sqrt(2) * tone(750, waveform.RATE_HZ["vibration"])[: waveform.SAMPLES]
    np.testing.assert_allclose(view[0, 100:-100], expected[100:-100], atol=0.01)
    assert not view[1:].any()


def test_each_axis_of_vibration_has_its_own_view_and_a_silent_one_stays_zero():
    view = view_of(np.stack([tone(300, 12_000, 0.1), np.zeros(1200)]), 12_000)
    assert view.shape == (2, waveform.PLANES, waveform.SAMPLES)
    assert view[0, 0, 1200:].std() == pytest.approx(1, abs=0.02)
    assert not view[1].any()


def test_the_phases_of_a_current_share_a_view_and_keep_their_unbalance():
    phases = np.stack([size * tone(50, 10_000, turn=-n / 3) for n, size in enumerate((1, 1, 0.8))])
    (view,) = view_of(phases, 10_000, "current")
    assert view.std(1) / view[0].std() == pytest.approx([1, 1, 0.8], abs=0.01)
