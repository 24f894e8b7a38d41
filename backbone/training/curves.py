"""The training log, as lines of JSON while a run goes and as a plot when it ends."""

import io
import json
from pathlib import Path
from typing import Any

from accelerate.tracking import GeneralTracker, on_main_process

PANELS = {
    "loss": "Total loss",
    "simulated": "Loss on simulated faults",
    "contrastive": "Contrastive loss",
    "masked": "Masked loss",
    "accuracy": "Simulated bearings named rightly",
    "speeds_found": "Speeds found",
    "spread": "Spread (0 is collapse)",
    "views_per_second": "Views per second",
}


class JsonLinesTracker(GeneralTracker):
    """Always on, whichever of accelerate's own trackers are added."""

    name = "jsonl"
    requires_logging_directory = False

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path

    @property
    def tracker(self) -> Path:
        return self.path

    @on_main_process
    def log(self, values: dict[str, float], step: int | None = None, **_: Any) -> None:
        with self.path.open("a") as file:
            file.write(json_lines([values]))


def json_lines(history: list[dict[str, float]]) -> str:
    return "".join(json.dumps(entry) + "\n" for entry in history)


def plot_curves(history: list[dict[str, float]]) -> bytes:
    """A PNG with a panel per measure."""
    from matplotlib.figure import Figure

    names = [name for name in PANELS if name in history[-1]]
    figure = Figure((12, 6), layout="constrained")
    for number, name in enumerate(names, start=1):
        axes = figure.add_subplot(2, -(-len(names) // 2), number, title=PANELS[name], xlabel="step")
        for key, label in ((name, "training"), (f"held_out_{name}", "held out")):
            if points := [(entry["step"], entry[key]) for entry in history if key in entry]:
                axes.plot(*zip(*points, strict=True), marker=".", markersize=3, label=label)
        axes.set_ylim(bottom=0)
    figure.axes[0].legend()
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=80)
    return image.getvalue()
