"""A repair needs proof too: which faults a recording proves, and which it only suggests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from motorfm.diagnosis.evidence.cross_talk import SAME_RATE
from motorfm.diagnosis.measuring import Measurements
from motorfm.diagnosis.reasons import Reason
from motorfm.diagnosis.result import ACTIONS, Action, Finding, urgency


@dataclass(frozen=True)
class Proof:
    reasons: Sequence[Reason]
    # Each fault and location that some stretch shows with no reason against it, however weak the others are.
    proven: frozenset[tuple[str, str | None]]

    @classmethod
    def of(cls, measured: Measurements, reasons: Sequence[Reason]) -> Self:
        parts = [
            part
            for group in measured.groups
            for part in [each.evidence for each in group.stretches] or [group.evidence]
        ]
        proven = frozenset(
            (finding.fault, finding.location)
            for part in parts
            for finding in part.findings
            if not any(finding.fault in reason.concerns for reason in part.reasons)
        )
        return cls(reasons, proven)

    def against(self, fault: str | None, location: str | None) -> list[Reason]:
        return [r for r in self.reasons if fault in r.concerns and (fault, location) not in self.proven]

    def settles(self, reason: Reason, findings: Sequence[Finding]) -> bool:
        """Whether another stretch explains what `reason` tells, or proves the fault that it only doubts."""
        if any(finding.fault in reason.explained_by for finding in findings):
            return True
        return reason.effect == "note" and any(fault in reason.concerns for fault, _ in self.proven)

    def held(self, action: Action, fault: str | None, location: str | None) -> Action:
        is_unproven = self.against(fault, location) or any(r.effect == "bad_signal" for r in self.reasons)
        return min(action, "watch", key=ACTIONS.index) if is_unproven else action

    def findings(self, found: Sequence[Finding]) -> list[Finding]:
        """One for each fault, since several channels show the same, and the most urgent first.

        Where a fault is proven in one place, an unproven one in another is taken for its echo.
        """
        held = [
            replace(each, action=self.held(each.action, each.fault, each.location))
            for each in found
            if (each.fault, each.location) in self.proven or each.fault not in dict(self.proven)
        ]
        kept: list[Finding] = []
        for finding in sorted(held, key=urgency, reverse=True):
            if not any(_is_same(finding, earlier) for earlier in kept):
                kept.append(finding)
        return kept


def _is_same(one: Finding, other: Finding) -> bool:
    """One set of lines supports one fault, wherever two stretches or channels place it."""
    if (
        one.fault == other.fault == "bearing"
        and one.rate_hz
        and other.rate_hz
        and abs(one.rate_hz / other.rate_hz - 1) < SAME_RATE
    ):
        return True
    return (one.fault, one.location, one.shaft) == (other.fault, other.location, other.shaft)
