"""The model card of a pretrained backbone."""

from typing import Any


def model_card(config: dict[str, Any], history: list[dict[str, float]]) -> str:
    settings = config["settings"]
    views = 2 * settings["batch_pairs"] * settings["processes"]
    start = f"the checkpoint `{settings['start_from']}`" if settings["start_from"] else "random weights"
    lines = [
        "# motorfm backbone",
        "",
        f"A 15-layer network of the `{config['architecture']}` architecture, which turns a window of "
        "vibration or current into 256 values. No label of a real recording went into it.",
        "",
        f"It was trained from {start} for {settings['steps']} steps of {views} views, with seed "
        f"{settings['seed']} and these objectives: {', '.join(settings['objectives'])}. "
        "`config.json` has every setting.",
        "",
        f"Its heads for {' and '.join(config['heads'])} learned from simulated faults alone."
        if config["heads"]
        else "It has no head, so fine-tune it or learn a baseline with it before diagnosing.",
        "",
        "## Data",
        "",
        "| Source | Trained on | Held out | Views | Share of each batch | Terms |",
        "|---|---|---|---|---|---|",
        *map(_source_row, config["data"]),
        "",
        "Scores on these sources are not scores on unseen machines.",
    ]
    if history and "held_out_loss" in history[-1]:
        last = history[-1]
        lines += ["", "## Last log entry", "", "| Measure | Training | Held out |", "|---|---|---|"]
        names = [name for name in last if f"held_out_{name}" in last]
        lines += [f"| {name} | {last[name]:.3f} | {last[f'held_out_{name}']:.3f} |" for name in names]
        if "accuracy" in last:
            lines += ["", "The accuracy is on simulated machines, with some facts, cues and spans hidden."]
        lines += ["", "![Training curves](curves.png)"]
    return "\n".join(lines) + "\n"


def _source_row(entry: dict[str, Any]) -> str:
    cells = (
        entry["source"],
        f"{entry['recordings']} simulated machines"
        if entry["simulated"]
        else f"{entry['recordings']} recordings",
        entry["held_out"],
        sum(entry["views"].values()),
        "seen by the starting checkpoint" if entry.get("inherited") else f"{100 * entry['share']:.1f} %",
        entry["terms"],
    )
    texts = (" ".join(str(cell).split()).replace("|", "\\|").replace("<", "\\<") for cell in cells)
    return f"| {' | '.join(texts)} |"
