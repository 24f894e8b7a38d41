from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from motorfm.backbone.measurements.current import BINS, measure_windows
from motorfm.backbone.views.current import HEAD_INPUTS, ORDERS, PLANES, blocks, view
from motorfm.data_registry.simulators.current import Clamps, CurrentMachine, draw_machine
from motorfm.data_registry.simulators.induction import InductionMotor, Short

RATE = 2000
TIME = np.arange(RATE) / RATE
FORWARDS = np.exp(-2j * np.pi / 3 * np.arange(3))[:, None]
SIDEBAND_PLANE = 3


def analysed(samples, rate=RATE):
    measured = measure_windows(np.asarray(samples, np.float32)[None], rate)
    return SimpleNamespace(
        view=view(measured)[None], summary={n: b[None] for n, b in blocks(measured).items()}
    )


def shorted(phase=0, order=FORWARDS, hz=50.0, start=0.0):
    """A saturating load across one phase, a fifth harmonic, and sidebands a fifth of the supply away."""
    angle = 2 * np.pi * (hz * TIME + start)
    volts = order * np.exp(1j * angle)
    added = (0.4 * volts[phase] + 0.05 * volts[phase] ** 3) * (np.eye(3)[:, [phase]] - 1 / 3)
    return ((volts * np.exp(-1j) + added) * (1 + 0.02 * np.cos(angle / 5)) + 0.04 * volts**5).real


def assert_alike(one, other, within=0.02):
    assert_allclose(one.view, other.view, atol=within)
    for name, block in one.summary.items():
        assert_allclose(block, other.summary[name], atol=within, err_msg=name)


@given(start=st.floats(0, 5), phases=st.integers(1, 3))
def test_where_in_the_cycle_the_window_starts_does_not_matter(start, phases):
    assert_alike(analysed(shorted(start=start)[:phases]), analysed(shorted()[:phases]))


@pytest.mark.parametrize("phase", range(3))
@pytest.mark.parametrize("phases", [2, 3])
def test_the_direction_of_rotation_does_not_matter(phase, phases):
    assert_alike(analysed(shorted(phase, FORWARDS.conj())[:phases]), analysed(shorted(phase)[:phases]))


def test_offset_and_drift_do_not_matter():
    assert_alike(analysed(shorted() + [[3], [-1], [0]] + 2 * TIME - TIME**2), analysed(shorted()))


@pytest.mark.parametrize("signs", [[-1, 1, 1], [1, 1, -1], [-1, -1, 1], [-1, -1, -1]])
def test_which_way_round_the_clamps_are_does_not_matter(signs):
    assert_alike(analysed(shorted() * np.c_[signs]), analysed(shorted()))


def test_the_clamps_scale_leaves_the_view_alone():
    assert_allclose(analysed(1000 * shorted()).view, analysed(shorted()).view, atol=0.02)


def test_each_shorted_phase_has_its_own_view():
    views = [analysed(shorted(phase)).view for phase in range(3)]
    assert min(abs(views[phase] - views[phase - 1]).max() for phase in range(3)) > 1


@pytest.mark.parametrize("hz", [25, 50, 60, 150])
def test_sidebands_stay_in_their_place_at_any_supply_frequency(hz):
    plane = analysed(shorted(hz=hz)).view[0, 0, SIDEBAND_PLANE]
    assert ORDERS[plane.argmax()] == pytest.approx(0.2, rel=0.02)


def test_one_motor_recorded_at_two_rates_has_one_unbalance():
    machine = CurrentMachine(InductionMotor(short=Short(1, 0.2, 0.1)))
    blocks = []
    for rate in (1000, 12_800):
        (group,) = (
            replace(machine, clamps=Clamps(rate)).record(np.random.default_rng(0), hz=50, load=1).groups
        )
        blocks.append(analysed(group.read(0, rate), rate).summary["asymmetry"][..., :2])
    assert_allclose(*blocks, atol=0.002)


@given(seed=st.integers(0, 10_000), seconds=st.sampled_from([0.1, 1]))
def test_every_simulated_machine_gives_a_bounded_view_and_all_the_head_s_blocks(seed, seconds):
    rng = np.random.default_rng(seed)
    (group,) = draw_machine(rng).record(rng, seconds).groups
    analysis = analysed(group.read(0, group.length), group.sample_rate)
    assert analysis.view.shape == (1, 1, PLANES, BINS)
    assert analysis.summary["cues"].shape == (1, 1, HEAD_INPUTS)
    assert all(abs(values).max() < 30 for values in (analysis.view, *analysis.summary.values()))


@pytest.mark.parametrize("phases", [1, 2, 3])
def test_a_silent_window_gives_finite_values(phases):
    analysis = analysed(np.zeros((phases, RATE)))
    assert all(np.isfinite(values).all() for values in (analysis.view, *analysis.summary.values()))
