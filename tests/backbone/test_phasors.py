import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from motorfm.backbone.measurements.phasors import measure_phasors, nearest_phase
from motorfm.data_registry.errors import InputError

RATE = 2000
TIME = np.arange(RATE) / RATE - 0.5
FORWARDS = np.exp(-2j * np.pi / 3 * np.arange(3))


def waves(phasors, hz):
    return (np.asarray(phasors)[:, None] * np.exp(2j * np.pi * hz * TIME)).real


def measured(samples):
    return measure_phasors(samples[None].astype(np.float32), RATE)


@given(hz=st.floats(4, 900), angle=st.floats(-3, 3), channels=st.integers(1, 3))
def test_any_supply_is_found_and_neither_offset_nor_drift_shifts_its_phase(hz, angle, channels):
    truth = 7 * np.exp(1j * angle) * FORWARDS[:channels]
    found = measured(waves(truth, hz) + 20 + 30 * TIME - 40 * TIME**2)
    assert found.hz[0] == approx(hz, abs=0.02)
    assert found.harmonics[0, :, 0] == approx(truth, rel=0.003)


def test_harmonics_between_bins_keep_their_size_and_angle():
    found = measured(waves([1], 47.3) + waves([0.05j], 5 * 47.3))
    assert found.harmonics[0, 0, 4] == approx(0.05j, abs=2e-4)


def test_a_strong_fifth_harmonic_on_a_bin_is_not_taken_for_the_supply():
    assert measured(waves([1], 49.6) + waves([0.93], 248)).hz[0] == approx(49.6, abs=0.01)


@pytest.mark.parametrize("channels", [2, 3])
def test_the_negative_sequence_keeps_its_angle(channels):
    ratio = 0.1 * np.exp(1j)
    phases = 5j * (FORWARDS + ratio * FORWARDS.conj())
    assert measured(waves(phases[:channels], 60)).ratios()[0, :, 0] == approx([ratio, 0], abs=1e-4)


@pytest.mark.parametrize("phase", range(3))
@pytest.mark.parametrize("order", [FORWARDS, FORWARDS.conj()])
@pytest.mark.parametrize("lag_degrees", [25, 85])
def test_a_resistor_across_one_phase_names_it_in_either_direction(phase, order, lag_degrees):
    phases = order * np.exp(-1j * np.radians(lag_degrees)) + 0.3 * order[phase] * (np.eye(3)[phase] - 1 / 3)
    assert nearest_phase(measured(waves(phases, 50)).ratios()[0, 0, 0]) == phase


@pytest.mark.parametrize("signs", [[1, 1, 1], [-1, 1, 1], [1, -1, 1], [1, 1, -1], [1, -1], [1, 1]])
def test_a_reversed_clamp_is_found(signs):
    phases = (FORWARDS + 0.1 * FORWARDS.conj())[: len(signs)]
    assert measured(waves(phases * signs, 50)).polarity[0].tolist() == signs


def test_the_phases_of_two_motors_are_refused():
    with pytest.raises(InputError, match=r"6 current channels.*--channel"):
        measured(waves(np.tile(FORWARDS, 2), 50))
