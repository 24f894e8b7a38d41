from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from motorfm.backbone.questions import QUESTIONS
from motorfm.data_registry.simulators.current import Clamps, CurrentMachine, draw_machine
from motorfm.data_registry.simulators.induction import InductionMotor, Short

QUIET = CurrentMachine(InductionMotor(), Clamps(noise=0))
FORWARDS = np.exp(-2j * np.pi / 3 * np.arange(3))


def samples_of(machine, seed=0):
    (group,) = machine.record(np.random.default_rng(seed), 1, hz=50, load=1).groups
    return group.read(0, group.length)


def spectrum(machine):
    """Peak amperes, by phase and hertz."""
    samples = samples_of(machine)
    return np.fft.rfft(samples * np.hanning(samples.shape[1])) * 4 / samples.shape[1]


def test_a_sound_motor_at_rated_load_draws_its_rated_current_in_three_even_phases():
    samples = samples_of(QUIET)
    assert samples.std(1) == approx([QUIET.motor.rated_current] * 3, rel=0.002)
    assert abs(samples.sum(0)).max() < 1e-4


@pytest.mark.parametrize("backwards", [False, True])
def test_the_direction_sets_the_order_of_the_phases(backwards):
    phases = spectrum(replace(QUIET, backwards=backwards))[:, 50]
    assert phases / phases[0] == approx(FORWARDS.conj() if backwards else FORWARDS, abs=1e-3)


@pytest.mark.parametrize("backwards", [False, True])
def test_the_shorted_phase_gains_the_most_current_in_either_direction(backwards):
    sound = replace(QUIET, backwards=backwards)
    shorted = replace(sound, motor=replace(sound.motor, short=Short(1, 0.2, 0.1)))
    added = abs(spectrum(shorted) - spectrum(sound))[:, 50]
    assert added / added[1] == approx([0.5, 1, 0.5], abs=1e-3)
    assert shorted.truth == {"winding": "phase_b", "rotor": "sound"}


def test_a_clamp_s_gain_error_gives_a_third_of_itself_in_the_negative_and_zero_sequences():
    phases = spectrum(replace(QUIET, clamps=Clamps(gains=(1.03, 1, 1), noise=0)))[:, 50]
    positive, negative, zero = abs(np.array([FORWARDS.conj(), FORWARDS, np.ones(3)]) @ phases)
    assert [negative / positive, zero / positive] == approx([0.03 / 3.03] * 2, rel=0.01)


def test_the_fifth_harmonic_turns_backwards_and_the_seventh_forwards():
    lines = spectrum(replace(QUIET, distortion=0.03))
    assert lines[:, 250] / lines[0, 250] == approx(FORWARDS.conj(), abs=0.01)
    assert lines[:, 350] / lines[0, 350] == approx(FORWARDS, abs=0.01)


@pytest.mark.parametrize(("aliasing", "share"), [(False, 0), (True, 0.02)])
def test_a_drive_s_switching_folds_down_only_without_an_anti_alias_filter(aliasing, share):
    machine = replace(QUIET, drive=True, clamps=Clamps(noise=0, aliasing=aliasing))
    folded = np.linalg.norm(spectrum(machine)[0, 1090:1111]) / np.sqrt(1.5)
    assert folded / QUIET.motor.rated_current == approx(share, abs=1e-3)


def test_drawn_machines_give_every_answer_and_repeat_with_their_seed():
    machines = [draw_machine(np.random.default_rng(seed)) for seed in range(100)]
    for question, answers in QUESTIONS["current"].items():
        assert {machine.truth[question] for machine in machines} == set(answers)
    again = draw_machine(np.random.default_rng(0))
    assert np.array_equal(samples_of(machines[0]), samples_of(again))
