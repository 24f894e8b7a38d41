"""The one pass over a recording, which measures all that the heads and the verdict need."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from motorfm.data_registry.recording import ChannelGroup, Recording
from motorfm.diagnosis.result import Evidence, combined


@dataclass(frozen=True)
class StretchResult:
    """What is kept of a stretch of vibration once its samples and spectra are gone."""

    start_s: float
    end_s: float
    detection: Any
    evidence: Evidence


@dataclass(frozen=True)
class GroupResult:
    group: ChannelGroup
    evidence: Evidence  # of its worst stretch, with the findings and reasons of all
    stretches: Sequence[StretchResult] = ()  # none for current


@dataclass(frozen=True)
class Measurements:
    recording: Recording
    groups: Sequence[GroupResult]  # in the order of `recording.groups`

    @cached_property
    def evidence(self) -> Evidence:
        return combined(*(result.evidence for result in self.groups))
