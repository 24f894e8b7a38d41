"""What a head of any kind makes of a recording, before the verdict holds it to the evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from motorfm.diagnosis.measuring import Measurements
from motorfm.diagnosis.reasons import Reason
from motorfm.diagnosis.result import Action


@dataclass(frozen=True)
class Prediction:
    answer: dict[str, str | None]
    confidence: dict[str, float | None]
    action: Action = "none"
    says_healthy: bool = False  # in whatever words the model was taught
    knows_machine: bool = False  # it learned from this machine, so it needs no rule to check a fault
    reasons: Sequence[Reason] = ()
    checked: Sequence[str] = ()  # the faults that the model was taught
    measured: Mapping[str, float] = field(default_factory=dict)
    health: float | None = None
    changes: Sequence[str] = ()


class Head(Protocol):
    def predict(self, measured: Measurements) -> Prediction: ...
