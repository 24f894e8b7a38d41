"""Health over time at each measuring point: lasting alarms, and the time left to a limit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TypeVar

import numpy as np

from motorfm.diagnosis.heads.baseline import place_key
from motorfm.diagnosis.result import Diagnosis

T = TypeVar("T")

CONSECUTIVE = 2
# The growth is fitted to the latest recordings: the last half of them, within these bounds.
FEWEST_FITTED, MOST_FITTED = 6, 30
# The fitted rate must exceed this many standard errors, which also set the range of the time left.
STANDARD_ERRORS = 3
# Health wanders below this, where its logarithm would be mostly noise.
QUIET_HEALTH = 0.5
UNCONFIRMED = (
    "This recording is over the alarm threshold, but the one before it was not. Measure again to confirm."
)


@dataclass(frozen=True)
class Trend:
    asset: str | None
    point: str | None
    times: list[datetime]
    health: list[float]  # 1 is the alarm threshold
    alarms: list[bool]
    limit: float | None
    days_left: tuple[float, float] | None
    summary: str


def follow(
    diagnoses: Sequence[Diagnosis | T], limit: float | None = None
) -> tuple[list[Diagnosis | T], list[Trend]]:
    """The diagnoses, with alarms that need consecutive exceedances, and a trend for each measuring point.

    Only those with a `time` and a `health`, and that are not unfamiliar, take part.
    `limit` is the health that must not be reached.
    """
    result: dict[int, Diagnosis] = {}
    series: dict[tuple[str, str], dict[datetime, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for index, found in enumerate(diagnoses):
        if (
            isinstance(found, Diagnosis)
            and found.time
            and found.health is not None
            and found.status != "unfamiliar"
        ):
            result[index], time = found, datetime.fromisoformat(found.time)
            time = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
            series[place_key(found.asset, found.point)][time][index] = found.health
    trends = []
    for by_time in series.values():
        if len(by_time) < CONSECUTIVE:
            continue
        # Recordings of one moment count once, as the worst of them.
        times = sorted(by_time)
        health = [max(by_time[time].values()) for time in times]
        alarms = [
            at + 1 >= CONSECUTIVE and min(health[at + 1 - CONSECUTIVE : at + 1]) > 1
            for at in range(len(health))
        ]
        for time, alarm in zip(times, alarms, strict=True):
            for index in by_time[time]:
                if result[index].alarm and not alarm:
                    warnings = [UNCONFIRMED, *result[index].warnings]
                    result[index] = replace(result[index], alarm=False, warnings=warnings)
        latest = max(by_time[times[-1]], key=by_time[times[-1]].__getitem__)
        days_left, outlook = _outlook(times, np.array(health), limit)
        since = times[len(alarms) - alarms[::-1].index(False)] if alarms[-1] else None
        summary = f"In alarm since {since:%Y-%m-%d %H:%M}. {outlook}" if since else f"No alarm. {outlook}"
        last = result[latest]
        left = dict(zip(("least_days_left", "most_days_left"), days_left or (), strict=False))
        result[latest] = replace(last, measured=last.measured | left)
        trends.append(Trend(last.asset, last.point, times, health, alarms, limit, days_left, summary))
    return [result.get(index, given) for index, given in enumerate(diagnoses)], trends


def _outlook(
    times: list[datetime], health: np.ndarray, limit: float | None
) -> tuple[tuple[float, float] | None, str]:
    if limit is not None and health[-1] >= limit:
        return (0, 0), f"Health has reached the limit of {limit:g}."
    recent = int(np.clip(len(times) // 2, FEWEST_FITTED, MOST_FITTED))
    days = np.array([(time - times[-1]).total_seconds() / 86_400 for time in times[-recent:]])
    if len(set(days)) < FEWEST_FITTED:
        return None, f"A trend needs {FEWEST_FITTED} recordings at different times."
    logs = np.log(np.maximum(health[-recent:], QUIET_HEALTH))
    (rate, now), covariance = np.polyfit(days, logs, 1, cov=True)
    error = STANDARD_ERRORS * covariance[0, 0] ** 0.5
    if health[-CONSECUTIVE:].min() <= 1 or rate <= error + 1e-9:
        return None, "No time left is given while the trend is flat or falling, or there is no alarm."
    if limit is None:
        return (
            None,
            f"Health doubles about every {np.log(2) / rate:.2g} days. Give a limit to get the time left.",
        )
    # Damage may go on growing by a fixed factor, which is sooner, or by a fixed amount, which is later.
    soonest = max(np.log(limit) - now, 0) / (rate + error)
    latest = max(limit / min(np.exp(now), health[-1]) - 1, 0) / (rate - error)
    low, high = (float(f"{days:.2g}") for days in (soonest, latest))
    return (low, high), f"At this growth, health reaches {limit:g} in {low:g} to {high:g} days."
