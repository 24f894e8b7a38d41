"""A log entry: the mean losses and the speed since the last one, and the held-out losses."""

import time
from collections.abc import Iterator

import torch
from accelerate import Accelerator
from torch import Tensor
from tqdm import tqdm

from motorfm.backbone.training.batches import Batch
from motorfm.backbone.training.run import Run
from motorfm.backbone.training.state import Progress

HELD_OUT_BATCHES = 12
COLLAPSED_SPREAD = 0.02


class Meter:
    """Measures and timings since the last log entry."""

    def __init__(self, views_per_step: int) -> None:
        self.views_per_step = views_per_step
        self.restart()

    def restart(self) -> None:
        self.measures: list[dict[str, Tensor]] = []
        self.began, self.waited = time.perf_counter(), 0.0

    def timed(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        asked = time.perf_counter()
        for batch in batches:
            self.waited += time.perf_counter() - asked
            yield batch
            asked = time.perf_counter()

    def speed(self) -> dict[str, float]:
        seconds = time.perf_counter() - self.began
        views = self.views_per_step * len(self.measures)
        return {"views_per_second": views / seconds, "waiting_share": self.waited / seconds}


def log(run: Run, progress: Progress, meter: Meter, bar: tqdm) -> None:
    entry = {"step": progress.step, **_means(meter.measures, run.accelerator), **meter.speed()}
    first = HELD_OUT_BATCHES * run.accelerator.process_index
    held_out = held_out_measures(run, range(first, first + HELD_OUT_BATCHES))
    entry |= {f"held_out_{name}": value for name, value in held_out.items()}
    progress.history.append(entry)
    run.accelerator.log(entry, step=progress.step)
    bar.set_postfix({name: entry[name] for name in ("loss", "held_out_loss", "spread") if name in entry})
    if entry["spread"] < COLLAPSED_SPREAD and not bar.disable:
        bar.write("Every view has nearly the same embedding. Lower --learning-rate or add sources.", bar.fp)
    meter.restart()


@torch.no_grad()
def held_out_measures(run: Run, steps: range) -> dict[str, float]:
    """Every process takes part, since the contrastive loss gathers from all of them."""
    if (batches := run.held_out) is None:
        return {}
    run.model.eval()
    with run.accelerator.autocast():
        measures = [run.model(*run.on_device(batches[step], batches, step))[1] for step in steps]
    run.model.train()
    return _means(measures, run.accelerator)


def _means(measures: list[dict[str, Tensor]], accelerator: Accelerator) -> dict[str, float]:
    means = torch.stack([torch.stack(list(step.values())) for step in measures]).mean(0)
    return dict(zip(measures[0], accelerator.reduce(means, "mean").tolist(), strict=True))
