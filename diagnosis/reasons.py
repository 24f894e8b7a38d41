"""Why an answer cannot be trusted, or what else is worth telling: data, until an interface words it.

A reason is declared beside the code that gives it:

    @dataclass(frozen=True)
    class TooFewTurns(Reason):
        turns: float
        effect = "unchecked"
        text = "The recording holds {turns:.2g} turns of the shaft. Record for longer, or check {--rpm}."
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, get_args

import numpy as np

# What a reason does to a diagnosis, the gravest first.
Effect = Literal[
    "no_machine",  # no running machine was heard: there is no answer at all
    "unfamiliar",  # the model is out of its depth, and cannot call for a repair
    "bad_signal",  # the status is uncertain, and nothing read from lines calls for more than `watch`
    "doubt",  # the status is uncertain, whatever the answer
    "unexplained",  # something is large, or at odds with the stated facts: "healthy" is not earned
    "unchecked",  # a fault could have gone unseen: "healthy" is not earned, unless a model knows the machine
    "note",
]
EFFECTS: tuple[Effect, ...] = get_args(Effect)
# How an interface calls a fact such as `rated_rpm`: as an option, a form's field or a label.
FactNames = Callable[[str], str]
_FACT = re.compile(r"\{--(\w+)\}")


@dataclass(frozen=True)
class Reason:
    """`text` is a format string over the fields, in which `{--rpm}` stands for the fact that would help."""

    effect: ClassVar[Effect] = "doubt"
    text: ClassVar[str]

    def template(self) -> str:
        """Override this where the wording depends on the fields."""
        return self.text

    @property
    def facts(self) -> list[str]:
        """Those that the user could give or correct, named as in a manifest."""
        return _FACT.findall(self.template())

    def sentence(self, fact_names: FactNames = str) -> str:
        return self.template().format_map(vars(self) | {f"--{fact}": fact_names(fact) for fact in self.facts})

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
