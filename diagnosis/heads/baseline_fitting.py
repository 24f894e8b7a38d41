"""Learning a baseline for each measuring point, from healthy recordings alone."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from motorfm.backbone.checkpoint import Checkpoint
from motorfm.backbone.configs import LearnedConfig
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.manifest import Manifest, Row, cases, likely_typos, read_case, rows_of
from motorfm.data_registry.provenance import fingerprint
from motorfm.data_registry.reading import naming
from motorfm.diagnosis.features import Reading
from motorfm.diagnosis.heads.baseline import Point, log_speed, measure, place_key, place_name
from motorfm.diagnosis.heads.channels import Channel, bind, channels_of, narrowed
from motorfm.diagnosis.heads.norms import Norms
from motorfm.diagnosis.loading import load
from motorfm.diagnosis.model import Model
from motorfm.diagnosis.wording import named

FALSE_ALARM_RATE = 0.01
ENOUGH_RECORDINGS = 5
LEVEL_SHARES = 15


@dataclass(frozen=True)
class _Sample:
    source: str
    values: dict[str, float]
    log_speed: float
    fault: str | None


def learn_baseline(
    manifest: Manifest,
    *,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    backbone: str | os.PathLike[str] | None = None,
) -> Model:
    """`false_alarm_rate` is per recording. Warnings are in the model's `checkpoint.config["warnings"]`."""
    if not 1e-6 <= false_alarm_rate <= 0.5:
        raise InputError(
            f"The false-alarm rate must be from 1e-6 to 0.5, such as 0.01, not {false_alarm_rate:g}."
        )
    pretrained = load(backbone)
    if pretrained.kind == "finetuned":
        raise InputError(f"{pretrained.name} is fine-tuned, and a baseline needs a pretrained backbone.")
    pretrained = Model(Checkpoint(pretrained.checkpoint.backbone, pretrained.checkpoint.tensors), "")
    given = rows_of(manifest)
    # A row that is listed twice would make the machine seem steadier than it is.
    listed = list(
        {repr([(fingerprint(row), row.facts) for row in rows]): rows for rows in cases(given)}.values()
    )
    healthy = [rows for rows in listed if all(row.labels.get("state") != "faulty" for row in rows)]
    if not healthy:
        raise InputError("Every row is labelled faulty, and a baseline learns from healthy recordings.")
    warnings = likely_typos(given)
    if len(healthy) < len(listed):
        warnings.append(f"{len(listed) - len(healthy)} recordings labelled faulty were left out.")
    by_place = defaultdict(list)
    for rows in healthy:
        points = " + ".join(dict.fromkeys(row.facts["point"] for row in rows if "point" in row.facts))
        by_place[place_key(rows[0].facts.get("asset"), points)].append(rows)
    points_learned = [
        _learn_point(rows, pretrained, false_alarm_rate, warnings) for rows in by_place.values()
    ]
    checkpoint = _checkpoint(pretrained.checkpoint, points_learned, false_alarm_rate, warnings)
    checkpoint.config["trained_on"].extend(sorted({fingerprint(row) for rows in healthy for row in rows}))
    return Model(checkpoint, "baseline")


def _learn_point(listed: Sequence[list[Row]], pretrained: Model, rate: float, warnings: list[str]) -> Point:
    first = read_case(listed[0])
    channels, place = _shared_channels(listed), place_name(first.machine.asset, first.machine.point)
    samples = [_sample(rows, channels, pretrained) for rows in listed]
    sound = [sample for sample in samples if not sample.fault]
    # If most look faulty, that is how this machine runs, and growth can still be watched.
    kept = sound if len(sound) >= len(samples) / 2 else samples
    outcome = "It was left out." if kept is sound else "So do most from its point, so it was kept."
    warnings += [f"{s.source} already looks faulty: {s.fault}. {outcome}" for s in samples if s.fault]
    if len(kept) < ENOUGH_RECORDINGS:
        warnings.append(
            f"{place or 'The baseline'} has only {len(kept)} of the {ENOUGH_RECORDINGS} or more recordings "
            "that it needs to notice small changes."
        )
    names = list(dict.fromkeys(name for sample in kept for name in sample.values))
    if lacking := next((sample for sample in kept if len(sample.values) < len(names)), None):
        raise InputError(
            f"{lacking.source} lacks the rpm or the bearing that other recordings of its point have. "
            "Give it for all of them."
        )
    values = np.array([[sample.values[name] for name in names] for sample in kept])
    speeds = np.array([sample.log_speed for sample in kept])
    norms = Norms.fit(values, speeds, np.array(["shaft" in name or "tallest" in name for name in names]))
    # Any indicator may raise the alarm, so they share the rate. The overall level, which nearly every
    # fault raises, gets about half of it.
    shares = np.array([LEVEL_SHARES if name.endswith("overall level") else 1 for name in names])
    thresholds = stdtrit(norms.freedom, 1 - rate * shares / shares.sum())
    rpm = [round(60 * np.exp(speed)) for speed in (speeds.min(), speeds.max()) if np.isfinite(speed)]
    return Point(first.machine.asset, first.machine.point, channels, names, rpm, len(kept), norms, thresholds)


def _shared_channels(listed: Sequence[list[Row]]) -> list[Channel]:
    """The first recording's channels, cut to the band that all recordings have."""
    channels: list[Channel] = []
    for recording in map(read_case, listed):
        channels = channels or [bound.channel for bound in channels_of(recording)]
        with naming(f"{recording.source} does not match {listed[0][0].source}"):
            found = bind(channels, recording)
        channels = narrowed(channels, found)
    return channels


def _sample(rows: list[Row], channels: list[Channel], pretrained: Model) -> _Sample:
    reading = Reading(read_case(rows), pretrained.extractor)
    diagnosis, recording = pretrained.conclude(reading), reading.recording
    with naming(recording.source):
        values = measure(channels, reading)
    answer = diagnosis.answer
    is_faulty = answer["state"] == "faulty" and diagnosis.action in ("plan_repair", "act_now")
    fault = named(answer["fault"] or "", answer["location"]) if is_faulty else None
    return _Sample(recording.source, values, log_speed(recording.machine), fault)


def _checkpoint(backbone: Checkpoint, points: list[Point], rate: float, warnings: list[str]) -> Checkpoint:
    tensors = {name: tensor for name, tensor in backbone.tensors.items() if not name.startswith("baseline.")}
    described: list[dict[str, Any]] = []
    for number, point in enumerate(points):
        stored = asdict(point)
        parts = stored.pop("norms") | {"thresholds": stored.pop("thresholds")}
        tensors |= {f"baseline.{number}.{name}": values for name, values in parts.items()}
        described.append(stored)
    count = sum(point.recordings for point in points)
    head = {"false_alarm_rate": rate, "points": described}
    summary = (
        f"Learned from {count} healthy recording{'s' * (count != 1)} at {len(points)} measuring "
        f"point{'s' * (len(points) != 1)}. It is set to raise a false alarm on at most {100 * rate:g} % "
        "of recordings like these."
    )
    card = "\n\n".join(["# A motorfm baseline", summary, *warnings]) + "\n"
    config = LearnedConfig(
        kind="baseline", backbone=backbone.backbone, head=head, summary=summary, warnings=warnings
    )
    return Checkpoint(config, tensors, card)
