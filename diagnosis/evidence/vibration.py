"""What vibration shows without a model: levels, the speed, and the lines of each fault."""

import numpy as np

from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.evidence.bearing import examine_bearings
from motorfm.diagnosis.evidence.rotor import examine_rotor
from motorfm.diagnosis.features import Features
from motorfm.diagnosis.levels import BINS_PER_TONE, velocity_rms
from motorfm.diagnosis.result import Examination, Trace

# Fewer turns than this do not part a defect's rate from the shaft's harmonics.
FEWEST_REVOLUTIONS = 6
# Bearing impacts ring mostly above this.
RINGING_HZ = 1800
# A defect's fourth harmonic leaves its line when the speed changes by about this share.
LARGEST_DRIFT = 0.02


def examine(features: Features, machine: Machine, traces: bool = False) -> Examination:
    group, power = features.group, features.power
    assert power is not None
    velocities = velocity_rms(power, features.step_hz, machine.rpm) if group.unit else None
    found = Examination(levels=features.meter.levels(group, velocities))
    if traces:
        found.traces.extend(_spectra(features, power))
    if not machine.rpm:
        found.gaps.append("No speed was given, so no fault's lines could be looked for. Give the rpm.")
        return found
    speeds = np.exp(features.blocks["speed"][:, 0, 0])
    found.measured["rpm"] = 60 * float(np.median(speeds) if len(speeds) > 1 else speeds[0])
    if (revolutions := machine.rpm / 60 / features.step_hz) < FEWEST_REVOLUTIONS:
        found.gaps.append(
            f"The recording holds {revolutions:.2g} turns of the shaft, too few to tell its lines apart. "
            f"Record at least {max(1, 600 / machine.rpm):.2g} s."
            + " The speed is read in rpm, not in hertz."
            * (machine.rpm < 100)
        )
        return found
    if (drift := _drift(speeds)) > LARGEST_DRIFT:
        found.doubts.append(f"The speed drifts by {drift:.0%} or more. Record while it holds steady.")
    examine_rotor(features, machine, found)
    examine_bearings(features, machine, found, traces)
    if (top_hz := power.shape[-1] * features.step_hz) < RINGING_HZ:
        found.gaps.append(
            f"The recording reaches {top_hz:.0f} Hz, and a bearing's impacts ring mostly above that. "
            "Record acceleration at 10 kHz or more."
        )
    elif machine.bearings:
        found.checked.append("bearing")
    return found


def _drift(speeds: FloatArray) -> float:
    """The spread of the speed over the windows, as a share, with single strays left out."""
    if len(speeds) < 3:
        return 0.0
    steadied = np.sort([speeds[:-2], speeds[1:-1], speeds[2:]], 0)[1]
    return float(steadied.max() / steadied.min() - 1)


def _spectra(features: Features, power: FloatArray) -> list[Trace]:
    hz, unit = np.arange(power.shape[-1]) * features.step_hz, "m/s² RMS" if features.group.unit else "RMS"
    amplitudes = np.sqrt(power * BINS_PER_TONE)
    return [
        Trace("spectrum", name, hz, y, unit) for name, y in zip(features.group.names, amplitudes, strict=True)
    ]
