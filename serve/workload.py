"""A bounded queue in front of the threads that compute, so that the event loop only moves bytes."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

from motorfm.serve.problems import Refusal

# Jobs that run side by side contend for the interpreter's lock, so short ones take turns, and workers
# are what use more cores. The second thread lets them pass a job that has run for longer than a turn.
THREADS, TURN_S = 2, 0.1
RETRY_AFTER_S = 1

Result = TypeVar("Result")


class Workload:
    """Used from the event loop alone, so the count needs no lock."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._idle_threads = asyncio.Semaphore(THREADS)
        self._turn = asyncio.Lock()
        self._threads = ThreadPoolExecutor(THREADS, "compute")

    @contextmanager
    def place(self) -> Iterator[None]:
        """Taken before a body is read, so that a refused request costs no memory."""
        if not self._free:
            retry = {"Retry-After": str(RETRY_AFTER_S)}
            raise Refusal(503, "The service is busy. Try again shortly.", retry, setting="--workers")
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1

    async def run(self, request: Request, job: Callable[[], Result]) -> Result:
        waits = self._turn.locked() or self._idle_threads.locked()
        async with self._idle_threads:
            async with self._turn:
                if waits and await request.is_disconnected():
                    raise ClientDisconnect
                running = asyncio.get_running_loop().run_in_executor(self._threads, job)
                await asyncio.wait([running], timeout=TURN_S)
            return await running

    def close(self) -> None:
        self._threads.shutdown()
