"""What a careful analyst checks before believing a signal."""

import math
from dataclasses import dataclass, field

import numpy as np

from motorfm.data_registry.errors import UnsoundSignalError
from motorfm.data_registry.groups import ChannelGroup, FloatArray
from motorfm.data_registry.survey import FEWEST_SAMPLES, Survey, survey_group

# Shares of the samples that sit at the limit: worth telling, and enough to add harmonics of their own.
CLIPPED_NOTED, CLIPPED_DOUBTED = 0.0005, 0.01
# RMS levels of a sensor's own noise, far below any running motor.
STOPPED_BELOW = {"m/s²": 0.03, "mm/s": 0.02, "A": 0.005}
# A stretch this much quieter than the loudest is a stop, not a change of load.
STOPPED_SHARE = 0.02
# A signal that spans no more steps of the converter than this is its noise.
FEWEST_STEPS = 6
# More than a 32-bit converter's counts taken for g. Far larger values overflow a spectrum.
WIDEST_SWING = 1e11
# A live signal that holds one value for this long has dropped out.
DROPOUT_S = 0.02
# Shares of the power in one line. Unfiltered current is noisier, but its line is at the mains frequency.
SINUSOID_SHARE, MAINS_SHARE = 0.87, 0.6


@dataclass
class Checked:
    usable: list[int] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)  # why, for each other channel
    warnings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def check_group(group: ChannelGroup) -> Checked:
    checked = Checked()
    for row, (name, survey) in enumerate(zip(group.names, survey_group(group), strict=True)):
        if 0 < survey.missing < group.length:
            raise UnsoundSignalError(
                f"Channel {name} has {survey.missing:,} samples that are empty, NaN or infinite. "
                "The first is "
                f"sample {survey.first_missing + 1:,} ({survey.first_missing / group.sample_rate:.4g} s). "
                "Pick a whole span with `start_s` and `end_s`, or other channels with `channel`."
            )
        if reason := _unusable(survey, group):
            checked.unusable.append(f"Channel {name} {reason}")
            continue
        checked.usable.append(row)
        clipped = survey.clipped / group.length
        if clipped >= CLIPPED_NOTED:
            (checked.doubts if clipped >= CLIPPED_DOUBTED else checked.warnings).append(
                f"Channel {name} is clipped: {clipped:.2%} of its samples sit at the limit. "
                "Record with a wider range or less gain."
            )
        if reason := _doubtful(survey, group):
            checked.doubts.append(f"Channel {name} {reason}")
    return checked


def _unusable(survey: Survey, group: ChannelGroup) -> str:
    if survey.missing:
        return "is dead: it has no values, only blanks or NaN. Check the sensor and the export."
    if survey.high == survey.low:
        return "is dead: it is flat, with one value throughout. Check the sensor, its cable and its power."
    if not survey.high - survey.low < WIDEST_SWING:
        return f"swings by {survey.high - survey.low:.2g}, which no sensor gives. Check `scale` and `unit`."
    if survey.stepped > group.length / 2:
        return (
            f"is stair-stepped: {survey.repeats / group.length:.1%} of its samples repeat the one before, "
            "so it "
            "was logged faster than the sensor updates. Record at the sensor's own rate."
        )
    # A waveform swings both ways about its mean. Magnitudes lie on a floor, with peaks far above it.
    above, below = survey.high - survey.mean, survey.mean - survey.low
    on_a_floor = above > 2 * below and (below > survey.low or above > 4 * survey.mean)
    if survey.low >= 0 and on_a_floor and group.length >= FEWEST_SAMPLES:
        return (
            "looks like a spectrum or another list of magnitudes, not a waveform: it is never negative, and "
            "has peaks over a floor. Export the time waveform."
        )
    return ""


def _doubtful(survey: Survey, group: ChannelGroup) -> str:
    loudest, quietest = max(survey.levels), min(survey.levels)
    if loudest < STOPPED_BELOW.get(group.unit or "", 0):
        return (
            f"shows a stopped machine or a loose sensor: its RMS is only {loudest:.2g} {group.unit}. "
            "Record the machine running, or check the unit and the scale."
        )
    if 2 < (survey.high - survey.low) / survey.least_step + 1 <= FEWEST_STEPS:
        return (
            "shows a stopped machine or too little gain: it spans only a few steps of the converter. "
            "Record the machine running, with a narrower range."
        )
    if survey.longest_hold >= max(DROPOUT_S * group.sample_rate, FEWEST_SAMPLES):
        return (
            f"drops out: it holds one value for {survey.longest_hold / group.sample_rate:.3g} s or more. "
            "Check the cable, or pick a whole span with `start_s` and `end_s`."
        )
    if quietest < STOPPED_SHARE * loudest:
        return (
            "shows a machine that is stopped for part of the recording. "
            "Pick the span in which it runs with `start_s` and `end_s`."
        )
    return ""


def nearly_sinusoid(samples: FloatArray, sample_rate: float) -> bool:
    if len(samples) < FEWEST_SAMPLES:
        return False
    with np.errstate(all="ignore"):
        centred = samples - samples.mean()
        squares = centred * centred
        # A sinusoid's kurtosis is 1.5 and noise's is 3, which spares most vibration the FFT.
        if not float(squares @ squares) * len(squares) < 2.6 * float(squares.sum()) ** 2 < math.inf:
            return False
    power = np.abs(np.fft.rfft(centred)) ** 2
    peak, resolution_hz = int(power.argmax()), sample_rate / len(samples)
    on_mains = any(abs(peak * resolution_hz - hz) <= resolution_hz / 2 for hz in (50, 60))
    share = power[max(peak - 4, 0) : peak + 5].sum() / power.sum()
    return bool(share > (MAINS_SHARE if on_mains else SINUSOID_SHARE))
