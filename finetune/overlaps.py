"""Finding files that were cut from one take and overlap, whatever they are called and however scaled."""

from collections.abc import Iterable, Iterator

import numpy as np

from motorfm.data_registry.groups import blocks
from motorfm.data_registry.recording import FloatArray, Recording

# A mark stands at the roughest sample of each cell that is rougher than both its neighbours. So two cuts
# have mostly the same marks wherever they share a few cells.
CELLS_PER_SECOND, SHORTEST_CELL, MARK_SAMPLES = 40, 64, 64
# Noise that two recordings do not share keeps even the steadiest machine below this correlation.
SAME_SAMPLES = 0.9995
# Past this many, later recordings are compared with those so far and not with each other.
MOST_MARKS = 500_000


def overlapping(recordings: Iterable[Recording]) -> Iterator[tuple[int, int]]:
    """The places of each recording and of the earlier ones that it shares samples with."""
    known: dict[bytes, tuple[int, FloatArray]] = {}
    for place, recording in enumerate(recordings):
        met = set()
        for signs, snippet in _marks(recording):
            if signs not in known:
                if len(known) < MOST_MARKS:
                    known[signs] = place, snippet
            elif known[signs][1] @ snippet > SAME_SAMPLES:
                met.add(known[signs][0])
        yield from ((place, earlier) for earlier in met - {place})


def _marks(recording: Recording) -> Iterator[tuple[bytes, FloatArray]]:
    """Snippets of unit length from the first channel, each with the pattern of its signs."""
    group = recording.groups[0]
    cell = max(round(group.sample_rate / CELLS_PER_SECOND), SHORTEST_CELL)
    for span in blocks(group.length):
        # Differences favour the noise, which no other take has, over the tones, which all have.
        rough = np.diff(group.read(*span)[0], 3)
        cells = np.abs(rough[: max(len(rough) - MARK_SAMPLES, 0) // cell * cell]).reshape(-1, cell)
        tops, starts = np.pad(cells.max(1), 1), np.arange(len(cells)) * cell + cells.argmax(1)
        for start in starts[(tops[1:-1] > tops[:-2]) & (tops[1:-1] > tops[2:])].tolist():
            snippet = rough[start : start + MARK_SAMPLES]
            if np.count_nonzero(snippet) > MARK_SAMPLES // 2:
                yield np.packbits(snippet > 0).tobytes(), snippet / np.linalg.norm(snippet)
