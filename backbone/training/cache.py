"""The cache of views: memory-mapped Arrow shards of `datasets`, each written whole or not at all."""

import os
import threading
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing import get_context, parent_process
from pathlib import Path

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from motorfm.backbone.training.takes import RecordedTakes, SimulatedTakes
from motorfm.backbone.view1.analysis import QUESTIONS
from motorfm.data_registry.errors import InputError

MODALITIES = tuple(QUESTIONS)
# The pages that were read from an open shard count as the process's memory, so only a few stay open.
OPEN_SHARDS = 128
# Starting a worker costs about as much as analysing this many recordings or a few simulated shards.
SHARDS_PER_WORKER = 4


@dataclass(frozen=True)
class Shard:
    """A row per take, mapped and not read. Family `i` has the rows from `bounds[i]` to `bounds[i + 1]`."""

    views: np.ndarray  # (takes, planes * length), float16
    cues: np.ndarray
    answers: np.ndarray
    modality: np.ndarray  # an index into MODALITIES
    bounds: np.ndarray

    @property
    def families(self) -> int:
        return len(self.bounds) - 1


@lru_cache(OPEN_SHARDS)
def open_shard(path: Path) -> Shard:
    from datasets.table import MemoryMappedTable

    try:
        table = MemoryMappedTable.from_file(str(path))
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"The cached file {path} cannot be read ({error}). Delete it and run again."
        ) from error
    # Not through a `Dataset`, which opens 15 times slower, copies each row and widens it to float32.
    views, cues, answers, modality, family = (
        table.column(name).chunk(0).values.to_numpy().reshape(len(table), -1)
        for name in ("view", "cues", "answers", "modality", "family")
    )
    return Shard(
        views, cues, answers, modality[:, 0], np.searchsorted(family[:, 0], np.arange(family[-1, 0] + 2))
    )


def build_shards(
    wanted: Mapping[Path, SimulatedTakes | RecordedTakes], workers: int | None, quiet: bool = False
) -> dict[Path, str]:
    """Write the shards that are missing. Gives the reason for each recording that cannot be used."""
    from joblib import cpu_count

    missing = [path for path in wanted if not path.exists()]
    if not missing:
        return {}
    workers = min(workers or cpu_count(), len(missing) // SHARDS_PER_WORKER)
    jobs = (missing, [wanted[path] for path in missing])
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _follow_parent) if workers > 1 else None
    try:
        results = pool.map(_write_shard, *jobs) if pool else map(_write_shard, *jobs)
        problems = list(
            tqdm(results, "Caching views", len(missing), unit="shard", disable=quiet, mininterval=1)
        )
    except BrokenExecutor as error:
        raise InputError(
            "A process that builds the cache was killed, most likely for lack of memory. "
            "Run again with fewer --workers: what is cached is kept."
        ) from error
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)
    return {path: problem for path, problem in zip(missing, problems, strict=True) if problem}


def _follow_parent() -> None:
    """End this worker when the run is killed. It would otherwise wait for work for ever."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _write_shard(path: Path, takes: SimulatedTakes | RecordedTakes) -> str | None:
    from datasets.arrow_writer import ArrowWriter

    try:
        with threadpool_limits(1):
            families = list(takes.families())
    except Exception as error:  # whatever one file of a fleet does to its reader, the others are of use
        if isinstance(takes, SimulatedTakes):
            raise RuntimeError(f"The simulator made a recording that cannot be used, in {takes}") from error
        return str(error) if isinstance(error, InputError) else f"Reading it failed with {error!r}."
    counts = [len(family.views) for family in families]
    columns = {
        "view": np.concatenate([family.views for family in families], dtype=np.float16),
        "cues": np.concatenate([family.cues for family in families], dtype=np.float16),
        "answers": np.repeat([family.answers for family in families], counts, axis=0),
        "modality": np.repeat([MODALITIES.index(family.modality) for family in families], counts),
        "family": np.repeat(np.arange(len(families)), counts),
    }
    table = pa.table(
        {name: pa.FixedSizeListArray.from_arrays(c.ravel(), c.size // len(c)) for name, c in columns.items()}
    )
    with written_whole(path) as draft, ArrowWriter(path=str(draft)) as writer:
        writer.write_table(table, writer_batch_size=len(table))
        writer.finalize()
    return None


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A name to write to, which replaces `path` once it is complete and on the disk."""
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write in {path.parent}: {error.strerror or error}.") from error
