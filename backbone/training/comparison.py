"""Whether a run helped: its backbone beside the one that it started from, on held-out simulations."""

from dataclasses import replace

from motorfm.backbone.training.measuring import held_out_measures
from motorfm.backbone.training.objectives import Objectives
from motorfm.backbone.training.run import Run
from motorfm.backbone.training.settings import SIMULATORS

VIEWS = 2048
MEASURES = {
    "vibration": {"accuracy": "bearings named rightly", "speeds_found": "speeds found"},
    "current": {"current_accuracy": "answers on currents right"},
}


def comparison(run: Run, start: Objectives) -> list[str]:
    """Lines to print. There are none without a head, since only a head answers."""
    simulated = [source for source in run.sources if source.name in SIMULATORS]
    lines = []
    for source in simulated if run.settings.steps else ():
        if (modality := SIMULATORS[source.name]) not in run.model.taught:
            continue
        new = replace(run, sources=[source])
        assert new.held_out
        views = min(len(new.held_out.table.modality), VIEWS)
        steps = range(-(-views // (2 * run.settings.pairs)))
        before, after = (held_out_measures(each, steps) for each in (replace(new, model=start), new))
        for name, words in MEASURES[modality].items():
            lines.append(f"  {words}: {before[name]:.1%} before, {after[name]:.1%} now ({views} views)")
    origin = run.settings.start_from or "random weights"
    return [f"On held-out simulations, from {origin}:", *lines] if lines else []
