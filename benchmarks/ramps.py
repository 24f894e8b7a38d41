"""A simulated motor whose speed ramps during each recording, written as a user's files would be."""

import csv
import zlib
from pathlib import Path

import numpy as np
import soundfile

from motorfm.data_registry.simulators.sources import Shaft
from motorfm.data_registry.simulators.vibration import example_machine

SECONDS = 4
# KAIST's variable-speed runs have these states, and stay between 680 and 2460 rpm.
PLACES = ("sound", "inner", "sound", "outer", "sound", "ball")
MEAN_RPM = (900, 2000)
# From end to end, as a share of the mean speed.
RAMP = (0.2, 0.45)
FAULT_SIZE = (0.15, 1)


def write_ramps(folder: Path, recordings: int = 48) -> Path:
    """Returns the manifest. It states each recording's mean speed, which is all that a user would know."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, lines = np.random.default_rng(0), [("file", "unit", "rpm", "bearing", "state")]
    for number in range(recordings):
        place, rpm = PLACES[number % len(PLACES)], round(rng.uniform(*MEAN_RPM))
        machine = example_machine(place, size=rng.uniform(*FAULT_SIZE))
        rate, ramp = machine.sample_rate, rng.uniform(*RAMP) * rng.choice([-1, 1])
        shaft = Shaft.turning(rng, rpm / 60, ramp, SECONDS * rate, rate)
        samples = machine.background(rng, shaft) + machine.faults(rng, shaft)
        # Answers are stored by file name, and must not outlive a change to the simulator.
        name = f"{zlib.crc32(samples.tobytes()):08x}.wav"
        soundfile.write(folder / name, samples, rate, "FLOAT")
        state = "healthy" if place == "sound" else "faulty"
        lines.append((name, "m/s2", str(rpm), machine.bearing.name, state))
    with (folder / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(lines)
    return folder / "manifest.csv"
