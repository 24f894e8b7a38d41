"""The opinion of a baseline: how far a recording lies above the healthy ones from its measuring point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from motorfm.backbone.checkpoint import Checkpoint
from motorfm.data_registry.errors import InputError, MissingFactError
from motorfm.data_registry.labels import LEVELS
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import FloatArray
from motorfm.data_registry.spelling import key, quoted, suggestion
from motorfm.diagnosis.features import Reading
from motorfm.diagnosis.heads.channels import LENGTH_SPARED, Channel, bind, shortfalls
from motorfm.diagnosis.heads.indicators import indicators
from motorfm.diagnosis.heads.norms import Norms
from motorfm.diagnosis.heads.pretrained import PretrainedJudge
from motorfm.diagnosis.opinion import Opinion
from motorfm.diagnosis.result import ACTIONS, Action, Examination

DECIBELS = 20 / np.log(10)
MOST_CHANGES = 5
# A level this many alarm thresholds below its norm is a loose sensor, a wrong unit or another machine.
TOO_QUIET = 2
# A threefold alarm threshold is no longer a slight change.
SERIOUS = 3
# This far outside the learned speeds, only a large change would be noticed.
SPEED_MARGIN = 1.15
LENGTH_PROOF = ("overall level", "current unbalance")


@dataclass(frozen=True)
class Point:
    asset: str | None
    point: str | None
    channels: list[Channel]
    indicators: list[str]
    rpm: Sequence[float]  # the lowest and the highest that were learned, if any was given
    recordings: int
    norms: Norms
    thresholds: FloatArray  # per indicator, in units of its uncertainty


def place_name(*parts: str | None) -> str:
    return ", ".join(part for part in parts if part)


def place_key(asset: str | None, point: str | None) -> tuple[str, str]:
    return key(asset or ""), key(point or "")


def measure(channels: Sequence[Channel], reading: Reading) -> dict[str, float]:
    """The indicators of every channel, by names that a person can read."""
    recording, found = reading.recording, dict[str, float]()
    for channel, bound in zip(channels, bind(channels, recording), strict=True):
        if bound.channel.physical != channel.physical:
            raise InputError(
                f"The baseline was learned {'with' if channel.physical else 'without'} a physical unit, "
                "so levels cannot be compared. Give the unit and scale as for the baseline."
            )
        features = reading.features(bound.group, recording.machine, channel.top_hz)
        own = indicators(features.of_channel(bound.index), channel.modality)
        prefix = f"{'+'.join(channel.names)}: " if len(channels) > 1 else ""
        found |= {prefix + name: value for name, value in own.items()}
    return found


def log_speed(machine: Machine) -> float:
    return float(np.log(machine.rpm / 60)) if machine.rpm else np.nan


class BaselineJudge:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._pretrained = PretrainedJudge(checkpoint)
        self._points = {}
        for number, stored in enumerate(checkpoint.config["head"]["points"]):
            tensors, name = checkpoint.tensors, f"baseline.{number}"
            self._points[place_key(stored["asset"], stored["point"])] = Point(
                stored["asset"],
                stored["point"],
                [Channel(**channel) for channel in stored["channels"]],
                stored["indicators"],
                stored["rpm"],
                stored["recordings"],
                Norms(*(tensors[f"{name}.{part}"] for part in Norms.__dataclass_fields__)),
                tensors[f"{name}.thresholds"],
            )

    def opinion(self, reading: Reading, found: Examination) -> Opinion:
        recording = reading.recording
        point = self._point(recording.machine)
        measured, bound = measure(point.channels, reading), bind(point.channels, recording)
        doubts = shortfalls(point.channels, bound) + _speed_doubts(point, recording.machine.rpm)
        # The floor and the heights of lines change with the window's length. The overall level does not.
        if abs(np.log(bound[0].channel.seconds / point.channels[0].seconds)) > -np.log(1 - LENGTH_SPARED):
            measured = {name: value for name, value in measured.items() if name.endswith(LENGTH_PROOF)}
            doubts.append("Only its overall level could be compared. Record as long as for the baseline.")
        values = np.array([measured.get(name, np.nan) for name in point.indicators])
        excess, uncertainty = point.norms.excess(values, log_speed(recording.machine))
        scores = np.nan_to_num(excess / uncertainty / point.thresholds)
        health = max(float(scores.max()), 0)
        changes = [
            f"Up {DECIBELS * excess[index]:.1f} dB: {point.indicators[index]}."
            for index in np.argsort(-scores)[:MOST_CHANGES]
            if scores[index] > 1
        ]
        opinion = _with_health(self._pretrained.opinion(reading, found), health, changes)
        opinion.doubts.extend(doubts if health <= 1 else shortfalls(point.channels, bound))
        levels = [
            score
            for name, score in zip(point.indicators, scores, strict=True)
            if name.endswith("overall level")
        ]
        unfamiliar = (
            "It is far quieter than its baseline. Check the sensor, the unit, and the asset and point."
        )
        return replace(opinion, unfamiliar=unfamiliar if min(levels, default=0) < -TOO_QUIET else None)

    def _point(self, machine: Machine) -> Point:
        """A part of the place that is not given, or that the baseline lacks, matches anything."""
        given = place_key(machine.asset, machine.point)
        if given in self._points:
            return self._points[given]
        matches = [
            point
            for place, point in self._points.items()
            if all(
                not ours or not theirs or ours == theirs for ours, theirs in zip(place, given, strict=True)
            )
        ]
        if len(matches) == 1:
            return matches[0]
        names = [place_name(point.asset, point.point) for point in matches or self._points.values()]
        if matches:
            raise MissingFactError(
                f"This could be {len(names)} of the baseline's points, such as {quoted(names[0])}. "
                "Give the asset and the point.",
                "point" if machine.asset else "asset",
            )
        name = place_name(machine.asset, machine.point)
        raise InputError(f"The baseline has no measuring point {quoted(name)}.{suggestion(name, names)}")


def _speed_doubts(point: Point, rpm: float | None) -> list[str]:
    if point.rpm and not rpm:
        return ["The baseline depends on the shaft speed. Give the rpm."]
    if point.rpm and rpm and not point.rpm[0] / SPEED_MARGIN <= rpm <= point.rpm[1] * SPEED_MARGIN:
        return [
            f"The baseline knows {point.rpm[0]:.0f} to {point.rpm[1]:.0f} rpm, and would miss all but large "
            "changes at this speed. Check the rpm, or add healthy recordings at it."
        ]
    return []


def _with_health(pretrained: Opinion, health: float, changes: list[str]) -> Opinion:
    """The baseline says whether something is wrong, and the pretrained head, where it can, says what."""
    action: Action = "plan_repair" if health > SERIOUS else "watch" if health > 1 else "none"
    is_named = pretrained.answer["state"] == "faulty"
    if is_named and (health > 1 or not pretrained.doubts):
        return replace(
            pretrained,
            action=max(pretrained.action, action, key=ACTIONS.index),
            health=health,
            changes=changes,
        )
    return Opinion(
        answer=dict.fromkeys(LEVELS) | {"state": "faulty" if health > 1 else "healthy"},
        confidence=dict.fromkeys(LEVELS),
        action=action,
        says_healthy=health <= 1,
        health=health,
        changes=changes,
    )
