"""Real inner and outer faults that the model gets right, spoiled as users spoil them."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import soxr
from scipy import interpolate, signal

import motorfm
from benchmarks.arguments import base_parser, print_tables
from benchmarks.folds import Span, samples_of, with_samples
from benchmarks.scores import table
from benchmarks.zero_label import bearing_fault, folds_with_orders
from motorfm.data_registry.machine import Bearing
from motorfm.data_registry.recording import FloatArray, Recording
from motorfm.diagnosis.result import Diagnosis

SPEED_FACTORS = (1 / 2, 2 / 3, 5 / 6, 0.93, 1.07, 6 / 5, 3 / 2, 2)
# With 8, 9 and 13 rolling elements. Each file gets the two whose rates are nearest, but not its own.
BEARINGS = (
    Bearing(3.053, 4.947, 3.987, 0.382),
    Bearing(3.585, 5.415, 4.714, 0.398),
    Bearing(5.24, 7.76, 4.97, 0.403),
)
RAMPS = (0.03, 0.1, 0.25)
# A sensor's corner frequency, and its own noise as a share of the RMS that it passes.
SLOW_SENSORS = ((500, 0.5), (1000, 0.1))
OUTCOMES = ("Named, `ok`", "Named, in doubt", "Only doubted", "**Wrong, `ok`**")

Spoil = Callable[[Recording], Recording]


def told(recording: Recording, **facts: object) -> Recording:
    return Recording.of(recording.groups, replace(recording.machine, **facts))  # type: ignore[arg-type]


def wrong_speed(factor: float, recording: Recording) -> Recording:
    return told(recording, rpm=factor * (recording.machine.rpm or 0))


def wrong_bearing(rank: int, recording: Recording) -> Recording:
    own = recording.machine.bearings[0].bpfo or 0
    misses = {bearing: abs((bearing.bpfo or 0) / own - 1) for bearing in BEARINGS}
    others = sorted((bearing for bearing in BEARINGS if misses[bearing] > 0.05), key=misses.__getitem__)
    return told(recording, bearings=(others[rank],))


def on_a_ramp(share: float, recording: Recording) -> Recording:
    """Played from 1 - `share` to 1 + `share` times its speed."""
    samples = samples_of(recording)
    fine = soxr.resample(samples.T, 1, 4)
    positions = np.cumsum(np.linspace(1 - share, 1 + share, samples.shape[1] - 1))
    return with_samples(recording, interpolate.CubicSpline(np.arange(len(fine)) / 4, fine)(positions).T)


def through_a_slow_sensor(corner_hz: float, noise: float, recording: Recording) -> Recording:
    sensor = signal.butter(4, corner_hz, fs=recording.groups[0].sample_rate, output="sos")
    passed = signal.sosfilt(sensor, _centred(recording))
    hiss = np.random.default_rng(0).normal(size=passed.shape) * noise * passed.std(1, keepdims=True)
    return with_samples(recording, passed + hiss)


def in_a_third(place: int, sound: Sequence[Recording], recording: Recording) -> Recording:
    """Beside the two sound recordings of its machine that are nearest in speed, played at its speed."""
    rate, rpm = recording.groups[0].sample_rate, recording.machine.rpm or 0
    nearest = sorted(sound, key=lambda other: abs((other.machine.rpm or 0) - rpm))[:2]
    parts = [
        soxr.resample(_centred(each).T, each.groups[0].sample_rate * rpm / (each.machine.rpm or 0), rate).T
        for each in nearest
    ]
    parts.insert(place, _centred(recording))
    length = min(part.shape[1] for part in parts)
    return with_samples(recording, np.concatenate([part[:, :length] for part in parts], 1))


def spoilings(sound: Sequence[Recording]) -> dict[str, list[Spoil]]:
    return {
        "Stated speed times 0.5 to 2": [partial(wrong_speed, factor) for factor in SPEED_FACTORS],
        "Another bearing": [partial(wrong_bearing, rank) for rank in (0, 1)],
        "Ramps of ±3, 10 and 25 %": [partial(on_a_ramp, share) for share in RAMPS],
        "A sensor of 500 or 1000 Hz": [partial(through_a_slow_sensor, *sensor) for sensor in SLOW_SENSORS],
        "In a third of the recording": [partial(in_a_third, place, sound) for place in range(3)],
    }


def outcome(diagnosis: Diagnosis, truth: str) -> str:
    is_named, is_ok = bearing_fault(diagnosis.answer) == truth, diagnosis.status == "ok"
    return OUTCOMES[(0 if is_ok else 1) if is_named else (3 if is_ok else 2)]


def spoiled(args: argparse.Namespace) -> Iterator[tuple[str, Span, Spoil, Diagnosis]]:
    model = motorfm.load(args.backbone)
    for fold in folds_with_orders(args.data):
        is_sound = [s for s in fold.test if s.label == "none" and s.row.labels.get("state") != "faulty"]
        kinds = spoilings([span.read() for span in is_sound])
        for span in [span for span in fold.test if span.label in ("inner", "outer")][:: args.every]:
            recording = span.read()
            if bearing_fault(model.diagnose(recording).answer) == span.label:
                for kind, spoils in kinds.items():
                    yield from ((kind, span, spoil, model.diagnose(spoil(recording))) for spoil in spoils)


def tables(args: argparse.Namespace) -> Iterator[str]:
    counts, files = defaultdict(Counter[str]), set()
    for kind, span, _, diagnosis in spoiled(args):
        counts[kind][outcome(diagnosis, span.label)] += 1
        files.add(span.file)
    counts["**All**"] = sum(counts.values(), Counter[str]())
    rows = [
        [kind, str(count.total()), *(100 * count[name] / count.total() for name in OUTCOMES)]
        for kind, count in counts.items()
    ]
    yield table(f"{len(files)} real faults, spoiled: outcomes in %", ["Spoiled by", "Cases", *OUTCOMES], rows)


def _centred(recording: Recording) -> FloatArray:
    samples = samples_of(recording)
    return samples - samples.mean(1, keepdims=True)


def parser() -> argparse.ArgumentParser:
    result = base_parser(__doc__)
    result.add_argument(
        "--every", type=int, default=1, metavar="N", help="use every Nth fault (default: all)"
    )
    return result


if __name__ == "__main__":
    print_tables(tables, parser())
