"""How often the range of a designation holds the rates that its makers publish."""

import argparse
import csv
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from motorfm.data_registry.bearings import from_designation


def table(path: Path) -> Iterator[str]:
    by_series: dict[str, list[list[float]]] = {}
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            guess = from_designation(row["designation"])
            published = np.array([float(row["bpfo"]), float(row["bpfi"]), 2 * float(row["bsf"])])
            errors = np.abs(published / (guess.bpfo, guess.bpfi, guess.ball) - 1)
            for series in (re.sub(r"\d\d$", "xx", guess.name), "All"):
                by_series.setdefault(series, []).append([guess.spread, errors[0], *(errors <= guess.spread)])
    yield "| Series | Rows | Widest range (±%) | Median error of bpfo (%) | bpfo held (%) | bpfi | ball |"
    yield "|---|---|---|---|---|---|---|"
    for series in sorted(by_series, key=lambda name: (name == "All", name)):
        spread, error, *held = 100 * np.array(by_series[series]).T
        shares = " | ".join(f"{column.mean():.1f}" for column in held)
        yield f"| {series} | {len(spread)} | {spread.max():.0f} | {np.median(error):.1f} | {shares} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=Path, default=Path("../shared/bench/bearings.csv"))
    print(*table(parser.parse_args().table), sep="\n")
