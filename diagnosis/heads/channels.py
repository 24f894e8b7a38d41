"""Finding a model's channels in a recording."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from motorfm.data_registry.errors import InputError
from motorfm.data_registry.recording import ChannelGroup, Recording
from motorfm.data_registry.spelling import key
from motorfm.diagnosis.features import usable_hz

# A recording may lack this share of a model's band, as when a rate of 20 kHz stands in for 20.48.
BAND_SPARED = 0.1
LENGTH_SPARED = 0.3
UNNAMED = re.compile(r"ch\d+")


@dataclass(frozen=True)
class Channel:
    """One vibration axis, or the phases of one current."""

    modality: str
    names: Sequence[str]
    physical: bool
    top_hz: float
    seconds: float  # of a recording, up to the one second beyond which length stops mattering


@dataclass(frozen=True)
class Bound:
    """Where a model's channel is: its index among the channels of the group's features."""

    channel: Channel
    group: ChannelGroup
    index: int


def channels_of(recording: Recording) -> list[Bound]:
    found = []
    for group in recording.groups:
        parts = [group.names] if group.modality == "current" else [(name,) for name in group.names]
        top_hz = usable_hz(group)
        found += [
            Bound(
                Channel(group.modality, list(names), group.unit is not None, top_hz, min(group.seconds, 1)),
                group,
                index,
            )
            for index, names in enumerate(parts)
        ]
    return found


def bind(wanted: Sequence[Channel], recording: Recording) -> list[Bound]:
    """The recording's match for each wanted channel: by name, or in order where names say nothing."""
    offered, matches = channels_of(recording), dict[int, Bound]()
    for modality in {channel.modality for channel in wanted}:
        places = [place for place, channel in enumerate(wanted) if channel.modality == modality]
        ours = [wanted[place] for place in places]
        theirs = [bound for bound in offered if bound.channel.modality == modality]
        found = _by_name(ours, theirs) or _in_order(ours, theirs)
        if not found:
            advice = " Name its channels with --channels, or pick among them with --channel." * bool(theirs)
            raise InputError(
                f"The model needs {_listed(wanted)}, but the recording has "
                f"{_listed([bound.channel for bound in offered])}.{advice}"
            )
        matches |= dict(zip(places, found, strict=True))
    return [matches[place] for place in range(len(wanted))]


def narrowed(wanted: Sequence[Channel], bound: Sequence[Bound]) -> list[Channel]:
    """The channels, cut to the band and the length that `bound` has too."""
    return [
        replace(ours, top_hz=min(ours.top_hz, theirs.top_hz), seconds=min(ours.seconds, theirs.seconds))
        for ours, theirs in zip(wanted, (each.channel for each in bound), strict=True)
    ]


def shortfalls(wanted: Sequence[Channel], bound: Sequence[Bound]) -> list[str]:
    """A doubt for each way in which a recording holds less than those that a model learned from."""
    doubts = []
    for ours, theirs in zip(wanted, (each.channel for each in bound), strict=True):
        if ours.modality == "vibration" and theirs.top_hz < (1 - BAND_SPARED) * ours.top_hz:
            doubts.append(
                f"The model learned from a band up to {ours.top_hz:.0f} Hz, and this recording reaches "
                f"{theirs.top_hz:.0f} Hz. Record at the sample rate that it learned from."
            )
        if theirs.seconds < (1 - LENGTH_SPARED) * ours.seconds:
            doubts.append(
                f"It is shorter than what the model learned from. Record {ours.seconds:.2g} s or more."
            )
    return doubts


def _by_name(ours: list[Channel], theirs: list[Bound]) -> list[Bound] | None:
    by_names = {frozenset(map(key, bound.channel.names)): bound for bound in theirs}
    found = [by_names.get(frozenset(map(key, channel.names))) for channel in ours]
    if None in found:
        return None
    return [_phases_in_order(bound, channel) for bound, channel in zip(found, ours, strict=True) if bound]


def _in_order(ours: list[Channel], theirs: list[Bound]) -> list[Bound] | None:
    """Safe with a single channel, and where one side has only numbers for names."""
    sides = (ours, [bound.channel for bound in theirs])
    if [len(channel.names) for channel in sides[0]] != [len(channel.names) for channel in sides[1]]:
        return None
    unnamed = any(all(UNNAMED.fullmatch(name) for c in side for name in c.names) for side in sides)
    return theirs if len(ours) == 1 or unnamed else None


def _phases_in_order(bound: Bound, channel: Channel) -> Bound:
    names = list(map(key, bound.channel.names))
    order, group = [names.index(key(name)) for name in channel.names], bound.group
    if order == sorted(order):
        return bound
    ordered = replace(
        group,
        names=tuple(group.names[i] for i in order),
        read=lambda start, stop: group.read(start, stop)[order],
    )
    return replace(bound, group=ordered)


def _listed(channels: Sequence[Channel]) -> str:
    by_modality: dict[str, list[str]] = {}
    for channel in channels:
        by_modality.setdefault(channel.modality, []).extend(channel.names)
    return " and ".join(f"{modality} {', '.join(names)}" for modality, names in by_modality.items())
