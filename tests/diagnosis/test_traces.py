import numpy as np
import pytest

import motorfm
from motorfm.diagnosis.result import Trace
from motorfm.diagnosis.traces import thinned

RATE = 12_800
SECONDS = np.arange(4 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(0, 1e-3, len(SECONDS))


def tone(hz, rms):
    return rms * 2**0.5 * np.sin(2 * np.pi * hz * SECONDS)


def traces(shipped, values, **facts):
    recording = motorfm.Recording(values + NOISE, RATE, rpm=1500, **facts)
    return {trace.kind: trace for trace in shipped.diagnose(recording, traces=True).traces}


def tallest(trace, above_hz=0):
    at = np.where(trace.x > above_hz, trace.y, 0).argmax()
    return trace.x[at], trace.y[at]


@pytest.mark.parametrize(("unit", "rms"), [("mm/s", 3), ("m/s2", 3e-3 * 2 * np.pi * 25)])
def test_a_tone_reads_its_rms_velocity_whatever_the_sensor(shipped, unit, rms):
    found = traces(shipped, tone(25, rms) + tone(170, rms / 2), unit=unit)["velocity"]
    assert (found.unit, tallest(found)) == ("mm/s", pytest.approx((25, 3), rel=0.01))


def test_the_velocity_spectrum_parts_twice_the_supply_from_a_shaft_harmonic(shipped):
    found = traces(shipped, tone(99.25, 1) + tone(100, 1), unit="g")["velocity"]
    between, line = np.interp([99.625, 100], found.x, found.y)
    assert between < 0.6 * line


def test_a_modulated_carrier_reads_the_rms_of_its_envelope(shipped):
    found = traces(shipped, (1 + tone(90, 0.3)) * tone(3000, 2), unit="m/s2")["demodulated"]
    assert tallest(found, above_hz=5) == pytest.approx((90, 0.6), rel=0.02)


def test_thinning_keeps_a_peak_one_sample_wide():
    curve = np.zeros(100_003)
    curve[[17, 100_002]] = 5, -6
    kept = thinned(Trace("waveform", "x", np.arange(len(curve)), curve, ""), 400)
    assert len(kept.y) <= 400
    assert (kept.y[0], kept.y[-1]) == (5, -6)
