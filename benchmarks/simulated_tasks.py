"""Simulated machines on disk, as rows: the same faults on one structure, at several speeds and loads."""

import csv
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator

from motorfm.data_registry.manifest import Row
from motorfm.data_registry.simulators.sources import Shaft, draw_defect
from motorfm.data_registry.simulators.vibration import VibrationMachine, draw_machine, example_machine

SPEEDS = (0.5, 0.75, 1, 1.3, 1.6)  # of the machine's nominal one
SIZES = {"light": 1, "heavy": 2}
RAMP_SECONDS = 4
# KAIST's variable-speed runs have these states, and stay between 680 and 2460 rpm.
PLACES = ("sound", "inner", "sound", "outer", "sound", "ball")
MEAN_RPM = (900, 2000)
# From end to end, as a share of the mean speed.
RAMP = (0.2, 0.45)
FAULT_SIZE = (0.15, 1)


def ordinary_machine(rng: Generator) -> VibrationMachine:
    while True:
        machine = draw_machine(rng)
        if 15 < machine.shaft_hz < 50 and 10_000 <= machine.sample_rate <= 25_600:
            return replace(machine, defect=draw_defect(rng, "sound"), rotor="sound")


def conditions(rng: Generator) -> dict[str, VibrationMachine]:
    """One machine, healthy and with five faults in two sizes. Each damaged bearing is another specimen."""
    sound = ordinary_machine(rng)
    found = {"healthy": sound}
    for name, size in SIZES.items():
        for place in ("outer", "inner", "ball"):
            defect, couplings = draw_defect(rng, place), sound.structure.couplings.copy()
            couplings[-1] *= rng.lognormal(0, 0.5, couplings.shape[1])
            structure = replace(sound.structure, couplings=couplings)
            defect = replace(defect, gain=size * rng.uniform(0.5, 1))
            found[f"{place}_{name}"] = replace(sound, defect=defect, structure=structure)
        for rotor in ("unbalance", "misalignment"):
            found[f"{rotor}_{name}"] = replace(sound, rotor=rotor, rotor_gain=size * sound.rotor_gain)
    return found


def loaded(machine: VibrationMachine, rng: Generator) -> VibrationMachine:
    """With or without a mass on the shaft, which lowers the resonances."""
    structure = machine.structure
    return replace(machine, structure=replace(structure, modes_hz=structure.modes_hz * rng.choice([1, 0.92])))


def recorded(
    folder: Path, machine: VibrationMachine, label: str, speed: float, seconds: float, rng: Generator
) -> Row:
    """The level varies by a tenth from one recording to the next."""
    rpm, path = 60 * machine.shaft_hz * speed, folder / f"{rng.integers(2**62)}.wav"
    (group,) = machine.record(rng, seconds, rpm).groups
    soundfile.write(
        path, group.read(0, group.length)[0] * rng.lognormal(0, 0.1), machine.sample_rate, "FLOAT"
    )
    bearing = machine.bearing
    facts = {
        "rpm": rpm,
        "orders": (bearing.bpfo, bearing.bpfi, bearing.ball, bearing.ftf),
        "quantity": ("acceleration",),
    }
    return Row(path, path.name, 0, facts, {"label": label})


def task(folder: Path, seed: int, shares_speed: bool) -> tuple[list[Row], list[Row]]:
    """One recording per class to train on and three to test: at one speed and the next, or at any."""
    rng = np.random.default_rng(seed)
    machines, shared = conditions(rng), rng.integers(1, len(SPEEDS) - 1)

    def row(name: str, seconds: float, step: int) -> Row:
        if shares_speed:
            return recorded(folder, machines[name], name, SPEEDS[shared + step], seconds, rng)
        return recorded(folder, loaded(machines[name], rng), name, rng.choice(SPEEDS), seconds, rng)

    return [row(name, 2, 0) for name in machines], [
        row(name, 1, step) for name in machines for step in (-1, 0, 1)
    ]


def write_ramps(folder: Path, recordings: int = 48) -> Path:
    """A motor whose speed ramps in each recording. The manifest states only the mean speed."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, lines = np.random.default_rng(0), [("file", "unit", "rpm", "bearing", "state")]
    for number in range(recordings):
        place, rpm = PLACES[number % len(PLACES)], round(rng.uniform(*MEAN_RPM))
        machine = example_machine(place, size=rng.uniform(*FAULT_SIZE))
        rate, ramp = machine.sample_rate, rng.uniform(*RAMP) * rng.choice([-1, 1])
        shaft = Shaft.turning(rng, rpm / 60, ramp, RAMP_SECONDS * rate, rate)
        samples = machine.background(rng, shaft) + machine.faults(rng, shaft)
        # Answers are stored by file name, and must not outlive a change to the simulator.
        name = f"{zlib.crc32(samples.tobytes()):08x}.wav"
        soundfile.write(folder / name, samples, rate, "FLOAT")
        state = "healthy" if place == "sound" else "faulty"
        lines.append((name, "m/s2", str(rpm), machine.bearing.name, state))
    with (folder / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(lines)
    return folder / "manifest.csv"
