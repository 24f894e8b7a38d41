from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from pytest import approx

from motorfm import Recording, read, read_manifest
from motorfm.data_registry.simulators.current import Clamps, CurrentMachine
from motorfm.data_registry.simulators.induction import InductionMotor, Short
from motorfm.data_registry.simulators.magnet import MagnetMotor

RATE = 2000
MOTOR = InductionMotor()
NAMEPLATE = {"poles": 4, "rated_rpm": MOTOR.rated_rpm, "rated_current": MOTOR.rated_current}


def currents(seconds=10, **faults):
    machine = CurrentMachine(replace(MOTOR, **faults), Clamps(RATE), distortion=0.02)
    (group,) = machine.record(np.random.default_rng(0), seconds, hz=50, load=0.8).groups
    return group.read(0, group.length)


def recorded(samples, **facts):
    return Recording(samples.T, RATE, quantity="current", unit="A", **NAMEPLATE | facts)


def test_a_sound_motor_that_was_checked_in_full_needs_nothing(shipped):
    diagnosis = shipped.diagnose(recorded(currents()))
    assert (diagnosis.answer["state"], diagnosis.status, diagnosis.action) == ("healthy", "ok", "none")


@pytest.mark.parametrize(("seconds", "clamps"), [(1, 3), (10, 1), (1, 1)])
def test_a_motor_that_could_not_be_checked_in_full_does_not_pass(shipped, seconds, clamps):
    diagnosis = shipped.diagnose(recorded(currents(seconds)[:clamps]))
    assert (diagnosis.answer["fault"], diagnosis.status, diagnosis.action) == (
        None,
        "uncertain",
        "measure_again",
    )


@pytest.mark.parametrize("resistance", [0.07, 0.2])
def test_the_order_of_the_phase_columns_changes_nothing(shipped, resistance):
    samples = currents(2, short=Short(1, 0.2, resistance))
    first, *others = (
        shipped.diagnose(recorded(samples[list(order)], channels=[f"I{'abc'[at]}" for at in order]))
        for order in permutations(range(3))
    )
    assert first.status == ("ok" if resistance == 0.07 else "uncertain") and first.action != "none"
    for other in others:
        assert (other.answer, other.status, other.action) == (first.answer, first.status, first.action)
        assert other.confidence == approx(first.confidence, abs=0.005)


def test_sidebands_of_unknown_origin_are_named_with_doubt(shipped):
    diagnosis = shipped.diagnose(recorded(currents(broken_bars=3)))
    assert (diagnosis.answer["fault"], diagnosis.status, diagnosis.action) == (
        "broken_bar",
        "uncertain",
        "watch",
    )


@pytest.mark.parametrize("attached", ["three clamps", "one clamp", "a dead clamp"])
def test_currents_of_the_same_name_do_not_hide_a_bearing_fault(shipped, shared, attached):
    shaken = read(shared / "data" / "cwru" / "12k_DE_inner007_0hp.flac")
    samples = currents(2)[: 3 if attached == "three clamps" else 1]
    if attached == "a dead clamp":
        samples = np.random.default_rng(0).normal(size=samples.shape)
    (group,) = recorded(samples).groups
    group = replace(group, names=(*shaken.groups[0].names, *group.names[1:]))
    alone = shipped.diagnose(shaken)
    both = shipped.diagnose(Recording.of([group, *shaken.groups], shaken.machine))
    assert both.answer["fault"] == "bearing"
    assert (both.answer, both.status, both.action) == (alone.answer, alone.status, alone.action)


def test_no_real_broken_bar_passes(shipped, shared):
    for row in read_manifest(shared / "data" / "vrangas_bars"):
        assert shipped.diagnose(row.read()).action != "none" or row.labels["state"] == "healthy", row.source


def test_a_magnet_motor_whose_drive_hides_a_short_does_not_pass(shipped):
    motor = MagnetMotor(bandwidth_hz=1000, short=Short(0, 0.1, 1))
    recording = CurrentMachine(motor, Clamps(RATE), drive=True).record(
        np.random.default_rng(0), 10, hz=60, load=1
    )
    diagnosis = shipped.diagnose(recording)
    assert diagnosis.measured["current_unbalance_pct"] < 5 and diagnosis.action == "measure_again"
