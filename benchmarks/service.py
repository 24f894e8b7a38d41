"""The service's latency and throughput on loopback, and what each operation costs as its input grows."""

import argparse
import io
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from statistics import mean, median, quantiles
from zipfile import ZipFile

# As `motorfm serve` does, so that both sides compute on one thread. numpy reads it on import.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import motorfm
from benchmarks.arguments import print_tables
from benchmarks.scores import Cell, table
from benchmarks.serving import EXAMPLE_FACTS, Call, Service, example_wav, ramp_wav, running, upload

CONNECTIONS_PER_WORKER = 4
# The three measurements take turns, so that a slow spell of the machine falls on all of them.
ROUNDS = 5
SIGNAL_SECONDS = (1, 10, 100)


def timings(work: Callable[[], object], seconds: float) -> list[float]:
    """Milliseconds that each call took, one after another for `seconds`."""
    taken, end = [], time.perf_counter() + seconds
    while (started := time.perf_counter()) < end:
        work()
        taken.append(1000 * (time.perf_counter() - started))
    return taken


def served_timings(service: Service, call: Call, seconds: float) -> list[float]:
    def ask(connection: HTTPConnection) -> None:
        status, body = call.send(connection)
        if status != 200:
            raise RuntimeError(f"The service answered {status}: {body.decode()}")

    with service.connect() as connection:
        return timings(partial(ask, connection), seconds)


def throughput(service: Service, call: Call, connections: int, seconds: float) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(connections) as clients:
        answers = sum(clients.map(lambda _: len(served_timings(service, call, seconds)), range(connections)))
    return answers / (time.perf_counter() - started)


def load_row(workers: int, seconds: float) -> list[Cell]:
    wav, model = example_wav(), motorfm.load()
    call, connections = upload(wav), CONNECTIONS_PER_WORKER * workers

    def in_process() -> object:
        return model.diagnose(motorfm.read(io.BytesIO(wav), **EXAMPLE_FACTS))

    local, served, rates = [], [], []
    with running(workers=workers) as service:
        in_process()
        throughput(service, call, connections, seconds=1)
        for _ in range(ROUNDS):
            local += timings(in_process, seconds / ROUNDS)
            served += served_timings(service, call, seconds / ROUNDS)
            rates.append(throughput(service, call, connections, seconds / ROUNDS))
    latencies = median(local), median(served), quantiles(served, n=100)[-1]
    return [str(workers), *latencies, f"{1000 / mean(local):.0f}", f"{mean(rates):.0f}"]


def load(args: argparse.Namespace) -> str:
    header = ["Workers", "In process, ms", "Served, median ms", "Served, 99th percentile ms"]
    rows = (load_row(workers, args.seconds) for workers in args.workers)
    return table("One second of signal", [*header, "In process, per s", "Served, per s"], rows)


def _calls(seconds: int) -> dict[str, Call]:
    steady, no_facts = example_wav(seconds=seconds), dict.fromkeys(EXAMPLE_FACTS, "")
    with ZipFile(route := io.BytesIO(), "w") as archive:
        second = example_wav()
        for number in range(seconds):
            archive.writestr(f"pump-{number // 10}/DE/2026-{number % 10 + 1:02}-01.wav", second)
    tachometer = {"quantity": "acceleration|tachometer", "pulses_per_turn": "1"}
    return {
        "Diagnose, no facts": upload(steady, **no_facts),
        "Diagnose, speed and bearing": upload(steady),
        "Diagnose a ramp": upload(ramp_wav(seconds)),
        "Diagnose a ramp, with a tachometer": upload(ramp_wav(seconds, tachometer=True), **tachometer),
        "Embed": upload(steady, "/v1/embed"),
        "Report": upload(steady, "/v1/report"),
        "Report of a zipped route, a file a second": upload(route.getvalue(), "/v1/report", "route.zip"),
    }


def _cpu_ms(service: Service, call: Call, seconds: float) -> float:
    (worker,) = service.workers()
    before = sum(worker.cpu_times()[:2])
    answers = len(served_timings(service, call, seconds))
    return 1000 * (sum(worker.cpu_times()[:2]) - before) / answers


def sizes(args: argparse.Namespace) -> str:
    columns = [_calls(seconds) for seconds in SIGNAL_SECONDS]
    with running() as service:
        for call in columns[0].values():
            service.ask(call)
        rows = [
            [name, *(_cpu_ms(service, calls[name], args.seconds / ROUNDS) for calls in columns)]
            for name in columns[0]
        ]
    header = ["Request", *(f"{seconds} s of signal" for seconds in SIGNAL_SECONDS)]
    return table("The worker's CPU time for a request, in ms", header, rows)


PARTS = {part.__name__: part for part in (load, sizes)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--workers", nargs="+", type=int, default=[1, 2], help="a row each (default: 1 2)")
    parser.add_argument("--seconds", type=float, default=10, help="for each measurement (default: 10)")
    print_tables(lambda args: (PARTS[name](args) for name in args.parts), parser)
