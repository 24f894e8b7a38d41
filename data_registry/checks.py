"""What a careful analyst checks before believing a signal."""

import math
from dataclasses import dataclass, field

import numpy as np

from motorfm.data_registry.errors import UnsoundSignalError
from motorfm.data_registry.groups import ChannelGroup, FloatArray
from motorfm.data_registry.tally import FEWEST_SAMPLES, Tally, tally_group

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
    for row, (name, tally) in enumerate(zip(group.names, tally_group(group), strict=True)):
        if 0 < tally.missing < group.length:
            raise UnsoundSignalError(
                f"Channel {name} has {tally.missing:,} samples that are empty, NaN or infinite. "
                "The first is "
                f"sample {tally.first_missing + 1:,} ({tally.first_missing / group.sample_rate:.4g} s). "
                "Pick a whole span with `start_s` and `end_s`, or other channels with `channel`."
            )
        if reason := _unusable(tally, group):
            checked.unusable.append(f"Channel {name} {reason}")
            continue
        checked.usable.append(row)
        clipped = tally.clipped / group.length
        if clipped >= CLIPPED_NOTED:
            (checked.doubts if clipped >= CLIPPED_DOUBTED else checked.warnings).append(
                f"Channel {name} is clipped: {clipped:.2%} of its samples sit at the limit. "
                "Record with a wider range or less gain."
            )
        if reason := _doubtful(tally, group):
            checked.doubts.append(f"Channel {name} {reason}")
    return checked


def _unusable(tally: Tally, group: ChannelGroup) -> str:
    if tally.missing:
        return "is dead: it has no values, only blanks or NaN. Check the sensor and the export."
    if tally.high == tally.low:
        return "is dead: it is flat, with one value throughout. Check the sensor, its cable and its power."
    if not tally.high - tally.low < WIDEST_SWING:
        return f"swings by {tally.high - tally.low:.2g}, which no sensor gives. Check `scale` and `unit`."
    if not tally.between and group.length >= FEWEST_SAMPLES:
        return "only switches between two values, as a trigger, a mask or an idle input does."
    if tally.stepped > group.length / 2:
        return (
            f"is stair-stepped: {tally.repeats / group.length:.1%} of its samples repeat the one before, "
            "so it "
            "was logged faster than the sensor updates. Record at the sensor's own rate."
        )
    # A waveform swings both ways about its mean. Magnitudes lie on a floor, with peaks far above it.
    above, below = tally.high - tally.mean, tally.mean - tally.low
    on_a_floor = above > 2 * below and (below > tally.low or above > 4 * tally.mean)
    if tally.low >= 0 and on_a_floor and group.length >= FEWEST_SAMPLES:
        return (
            "looks like a spectrum or another list of magnitudes, not a waveform: it is never negative, and "
            "has peaks over a floor. Export the time waveform."
        )
    return ""


def _doubtful(tally: Tally, group: ChannelGroup) -> str:
    loudest, quietest = max(tally.levels), min(tally.levels)
    if loudest < STOPPED_BELOW.get(group.unit or "", 0):
        return (
            f"shows a stopped machine or a loose sensor: its RMS is only {loudest:.2g} {group.unit}. "
            "Record the machine running, or check the unit and the scale."
        )
    if 2 < (tally.high - tally.low) / tally.least_step + 1 <= FEWEST_STEPS:
        return (
            "shows a stopped machine or too little gain: it spans only a few steps of the converter. "
            "Record the machine running, with a narrower range."
        )
    if tally.longest_hold >= max(DROPOUT_S * group.sample_rate, FEWEST_SAMPLES):
        return (
            f"drops out: it holds one value for {tally.longest_hold / group.sample_rate:.3g} s or more. "
            "Check the cable, or pick a whole span with `start_s` and `end_s`."
        )
    if tally.lost_every:
        return (
            f"jumps after every {tally.lost_every} samples, so the logger loses samples between its buffers. "
            "Record again without losing samples."
        )
    # Of vibration, the diagnosis leaves standstill out by itself.
    if group.modality == "current" and quietest < STOPPED_SHARE * loudest:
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
