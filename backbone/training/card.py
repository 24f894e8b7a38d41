"""The model card of a pretrained backbone."""

from motorfm.backbone.configs import BackboneConfig, DataSource

LOGGED = ("loss", "simulated", "contrastive", "masked", "accuracy", "speeds_found", "spread")


def model_card(config: BackboneConfig, history: list[dict[str, float]]) -> str:
    settings = config.settings
    views = 2 * settings["batch_pairs"] * settings["processes"]
    start = f"the checkpoint `{settings['start_from']}`" if settings["start_from"] else "random weights"
    lines = [
        "# motorfm backbone",
        "",
        f"A 15-layer network of the `{config.architecture}` architecture, which turns vibration or current "
        "into 256 values. Of a real recording it was told at most two things: its speed and, for a "
        "background, that its bearings are sound. No other label went into its weights.",
        "",
        f"It was trained from {start} for {settings['steps']} steps of {views} views, with seed "
        f"{settings['seed']} and these objectives: {', '.join(settings['objectives'])}. "
        "`config.json` has every setting, and the calibration.",
        "",
        f"It diagnoses {' and '.join(config.heads)} without labels, from simulated faults alone."
        if config.heads
        else "It has no head, so fine-tune it or learn a baseline with it before diagnosing.",
        "",
        "## Data",
        "",
        "| Source | Trained on | Held out | Views | Share of each batch | Terms |",
        "|---|---|---|---|---|---|",
        *map(_source_row, config.data),
        "",
        "Scores on these sources are not scores on unseen machines.",
    ]
    if history and "held_out_loss" in history[-1]:
        last = history[-1]
        lines += ["", "## Last log entry", "", "| Measure | Training | Held out |", "|---|---|---|"]
        lines += [
            f"| {name} | {last[name]:.3f} | {last[f'held_out_{name}']:.3f} |"
            for name in LOGGED
            if name in last
        ]
        if "accuracy" in last:
            lines += ["", "Accuracies are on simulated faults, with some facts wrong or hidden."]
        lines += ["", "![Training curves](curves.png)"]
    return "\n".join(lines) + "\n"


def _source_row(entry: DataSource) -> str:
    cells = (
        entry.source,
        f"{entry.recordings} {'simulated families' if entry.simulated else 'recordings'}",
        entry.held_out,
        sum(entry.views.values()),
        "seen by the starting checkpoint" if entry.inherited else f"{100 * entry.share:.1f} %",
        entry.terms,
    )
    texts = (" ".join(str(cell).split()).replace("|", "\\|").replace("<", "\\<") for cell in cells)
    return f"| {' | '.join(texts)} |"
