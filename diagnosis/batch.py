"""Diagnosing many cases, on every core when there is enough work."""

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from motorfm.backbone.checkpoint import Checkpoint
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.recording import Recording
from motorfm.data_registry.rows import Row, read_case
from motorfm.diagnosis.measuring import usable_cores
from motorfm.diagnosis.model import Model
from motorfm.diagnosis.result import Diagnosis

# With fewer cases than this for each, starting processes costs more than it saves.
CASES_PER_PROCESS = 16
MOST_CASES_PER_TASK = 32

T = TypeVar("T")
Work = Callable[[Model, Recording], T]

_in_this_process: list[Model] = []


@dataclass(frozen=True)
class Failure:
    source: str
    error: str


def diagnose_cases(
    model: Model, cases: Sequence[Sequence[Row]], jobs: int | None = None, traces: bool = False
) -> Iterator[Diagnosis | Failure]:
    return map_cases(partial(Model.diagnose, traces=traces), model, cases, jobs)


def map_cases(
    work: Work[T], model: Model, cases: Sequence[Sequence[Row]], jobs: int | None = None
) -> Iterator[T | Failure]:
    """In the order given, on at most `jobs` cores. One case's failure does not stop the others."""
    model.threads, useful = jobs, len(cases) // CASES_PER_PROCESS
    processes = min(jobs or usable_cores(), useful) if useful > 1 else 1
    if processes == 1:
        yield from (_attempt(work, model, rows) for rows in cases)
        return
    pool = ProcessPoolExecutor(processes, initializer=_start, initargs=(model.checkpoint, model.name))
    try:
        chunk = min(MOST_CASES_PER_TASK, len(cases) // (8 * processes))
        yield from pool.map(partial(_attempt_here, work), cases, chunksize=chunk)
    finally:
        pool.shutdown(cancel_futures=True)


def _attempt(work: Work[T], model: Model, rows: Sequence[Row]) -> T | Failure:
    try:
        return work(model, read_case(rows))
    except InputError as error:
        return Failure(" + ".join(row.source for row in rows), str(error))


def _start(checkpoint: Checkpoint, name: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles it
    _in_this_process.append(model := Model(checkpoint, name))
    model.threads = 1


def _attempt_here(work: Work[T], rows: Sequence[Row]) -> T | Failure:
    return _attempt(work, _in_this_process[0], rows)
