"""A recording: groups of channels that are read in blocks, and the facts about their machine."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from motorfm.data_registry.assembly import assemble
from motorfm.data_registry.facts import parse_facts
from motorfm.data_registry.groups import ChannelGroup, FloatArray, PulseTimes, Tachometer
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.readers.contents import array_contents

__all__ = ["ChannelGroup", "FloatArray", "PulseTimes", "Recording", "Tachometer"]


class Recording:
    """Samples of shape (samples,) or (samples, channels), with facts named as in a manifest."""

    groups: tuple[ChannelGroup, ...]
    machine: Machine
    source: str
    warnings: tuple[str, ...]  # worth telling, such as an option that overrode the file
    doubts: tuple[str, ...]  # reasons not to trust a diagnosis, such as heavy clipping
    tachometer: Tachometer | None  # pulses or a speed column, which is never diagnosed itself

    def __init__(self, samples: ArrayLike, sample_rate: float | None = None, **facts: Any) -> None:
        parsed = parse_facts({"sample_rate": sample_rate, **facts})
        vars(self).update(assemble(array_contents(samples), parsed)._asdict())

    @classmethod
    def of(
        cls,
        groups: Sequence[ChannelGroup],
        machine: Machine,
        source: str = "",
        warnings: Sequence[str] = (),
        doubts: Sequence[str] = (),
        tachometer: Tachometer | None = None,
    ) -> Self:
        """A recording from groups that are already checked, or were made by a simulator."""
        recording = cls.__new__(cls)
        recording.groups, recording.machine, recording.source = tuple(groups), machine, source
        recording.warnings, recording.doubts = tuple(warnings), tuple(doubts)
        recording.tachometer = tachometer
        return recording
