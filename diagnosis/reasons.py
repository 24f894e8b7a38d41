"""Why an answer cannot be trusted, or what else is worth telling: data, until an interface words it.

A reason is declared beside the code that gives it:

    @dataclass(frozen=True)
    class TooFewTurns(Reason):
        turns: float
        effect = "unchecked"
        text = "The recording holds {turns:.2g} turns of the shaft. Record for longer, or check `rpm`."
"""

import re
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, get_args

import numpy as np

from motorfm.data_registry.facts import FACTS

# What a reason does to a diagnosis, the gravest first.
Effect = Literal[
    "no_machine",  # no running machine was heard: there is no answer at all
    "unfamiliar",  # the model is out of its depth, and cannot call for a repair
    "bad_signal",  # the status is uncertain, and nothing read from lines calls for more than `watch`
    "doubt",  # the status is uncertain, whatever the answer
    "unexplained",  # something is large, or at odds with the stated facts: "healthy" is not earned
    "unusual",  # as "unexplained", unless a baseline shows that this machine has always been so
    "unchecked",  # a fault could have gone unseen: "healthy" is not earned, unless a model knows the machine
    "note",
]
EFFECTS: tuple[Effect, ...] = get_args(Effect)


@dataclass(frozen=True)
class Reason:
    """`text` is a format string over the fields. It names in backticks the facts that would help."""

    effect: ClassVar[Effect] = "doubt"
    text: ClassVar[str]

    def template(self) -> str:
        """Override this where the wording depends on the fields."""
        return self.text

    def sentence(self) -> str:
        return self.template().format_map(vars(self))

    @property
    def facts(self) -> list[str]:
        return [name for name in dict.fromkeys(re.findall(r"`(\w+)`", self.sentence())) if name in FACTS]

    def to_dict(self) -> dict[str, Any]:
        code = re.sub(r"(?<=.)(?=[A-Z])", "_", type(self).__name__).lower()
        values = {name: np.asarray(value).tolist() for name, value in vars(self).items()}
        return {"code": code, "effect": self.effect, "facts": self.facts, "values": values}


@dataclass(frozen=True)
class ReadingNote(Reason):
    """What the file's reader had to tell."""

    message: str
    effect = "note"
    text = "{message}"


@dataclass(frozen=True)
class BadSignal(ReadingNote):
    """A check on the samples failed, as for heavy clipping."""

    effect = "bad_signal"
