"""Why an answer cannot be trusted, or what else is worth telling: data, until an interface words it.

A reason is declared beside the code that gives it:

    @dataclass(frozen=True)
    class TooFewTurns(Reason):
        turns: float
        effect = "unchecked"
        text = "The recording holds {turns:.2g} turns of the shaft. Record for longer, or check `rpm`."
"""

import re
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, get_args

import numpy as np

from motorfm.data_registry.facts import facts_named_in

# What a reason does to a diagnosis, the gravest first.
Effect = Literal[
    "no_machine",  # no running machine was heard: there is no answer at all
    "unfamiliar",  # the model is out of its depth, and cannot call for a repair
    "bad_signal",  # the status is uncertain, and nothing read from lines calls for more than `watch`
    "doubt",  # the status is uncertain, whatever the answer
    "unexplained",  # a fault is hinted at, or a stated fact contradicted: "healthy" is not earned
    "unusual",  # something is large, and calls for `watch`, unless a model knows that this machine is so
    "unchecked",  # a fault could have gone unseen: "healthy" is not earned, unless a model knows the machine
    "note",
]
EFFECTS: tuple[Effect, ...] = get_args(Effect)


def during(span_s: tuple[float, float] | None) -> str:
    return f"From {round(span_s[0], 1):g} to {round(span_s[1], 1):g} s: " if span_s else ""


@dataclass(frozen=True)
class Reason:
    """`text` is a format string over the fields. It names in backticks the facts that would help."""

    effect: ClassVar[Effect] = "doubt"
    text: ClassVar[str]
    # Whatever its effect, these faults are not proven: naming one is uncertain, and calls for no repair.
    concerns: ClassVar[tuple[str, ...]] = ()
    # It is not told if any part of the recording has a finding of one of these faults.
    explained_by: ClassVar[tuple[str, ...]] = ()

    # The stretch in which it holds, if it does not hold throughout.
    span_s: tuple[float, float] | None = field(default=None, kw_only=True)

    def template(self) -> str:
        """Override this where the wording depends on the fields."""
        return self.text

    def sentence(self) -> str:
        return during(self.span_s) + self.template().format_map(vars(self))

    @property
    def facts(self) -> list[str]:
        return facts_named_in(self.sentence())

    def to_dict(self) -> dict[str, Any]:
        code = re.sub(r"(?<=.)(?=[A-Z])", "_", type(self).__name__).lower()
        values = {name: np.asarray(value).tolist() for name, value in vars(self).items() if value is not None}
        return {"code": code, "effect": self.effect, "facts": self.facts, "values": values}


@dataclass(frozen=True)
class ReadingNote(Reason):
    """What the file's reader had to tell."""

    message: str
    effect: ClassVar[Effect] = "note"
    text = "{message}"


@dataclass(frozen=True)
class BadSignal(ReadingNote):
    """A check on the samples failed, as for heavy clipping."""

    effect = "bad_signal"
