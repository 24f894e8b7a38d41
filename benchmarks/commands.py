"""Timing whole commands from a cold process, and the files to give them."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile

from motorfm.data_registry.simulators.vibration import example_machine

RPM = 1480
FACTS = ("--rpm", RPM, "--bearing", "6205")
FAULTS = ("sound", "outer", "inner")
# A child's peak memory counts what its parent held, so a small process in between starts each command.
LAUNCHER = """
import json, os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(json.dumps([status, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6]))
"""


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float


def python(*arguments: object, repeats: int = 1) -> Cost:
    """The quickest of `repeats` runs."""
    costs = []
    for _ in range(repeats):
        command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
        run = subprocess.run(command, capture_output=True, text=True, check=True)
        status, *cost = json.loads(run.stdout)
        if status:
            raise RuntimeError(f"{arguments} failed:\n{run.stderr}")
        costs.append(Cost(*cost))
    return min(costs)


def command(*arguments: object, repeats: int = 1) -> Cost:
    return python("-m", "motorfm", *arguments, repeats=repeats)


def signal(
    samples: int, rate: int = 25_600, channels: int = 1, fault: str = "outer", seed: int = 0
) -> np.ndarray:
    """A simulated motor within ±1, shape (samples, channels). Beyond a minute it repeats."""
    machine, rng = replace(example_machine(fault), sample_rate=rate), np.random.default_rng(seed)
    seconds = min(np.ceil(samples / rate), 60)
    groups = [machine.record(rng, seconds, RPM).groups[0] for _ in range(channels)]
    values = np.concatenate([group.read(0, group.length) for group in groups]).T / 64
    return np.resize(values, (samples, channels))


def write_wav(path: Path, seconds: float, **options: int | str) -> Path:
    soundfile.write(path, signal(round(25_600 * seconds), **options), 25_600, "PCM_24")
    return path


def write_fleet(folder: Path, counts: Sequence[int]) -> dict[int, Path]:
    """One-second files of three classes, and a manifest for each count."""
    rows = []
    for number in range(max(counts)):
        fault = FAULTS[number % len(FAULTS)]
        write_wav(folder / f"{number}.wav", 1, fault=fault, seed=number)
        rows.append(f"{number}.wav,{RPM},6205,motor {number // 60} {fault},{fault}\n")
    for count in counts:
        (folder / f"{count}.csv").write_text("".join(["file,rpm,bearing,asset,kind\n", *rows[:count]]))
    return {count: folder / f"{count}.csv" for count in counts}
