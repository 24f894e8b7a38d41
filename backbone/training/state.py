"""The folder of an unfinished run. What `--resume` needs is one safetensors file, replaced whole."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from accelerate.optimizer import AcceleratedOptimizer
from torch import nn

from motorfm.data_registry.errors import InputError
from motorfm.data_registry.writing import written_whole

STATE, LOG = "state.safetensors", "log.jsonl"


@dataclass
class Progress:
    """Batches, augmentations and the learning rate follow from `step`, so they have no state of their own."""

    recipe: dict[str, Any]
    corpus: str = ""
    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    scaler: dict[str, Any] = field(default_factory=dict)


def save_state(folder: Path, progress: Progress, model: nn.Module, optimizer: AcceleratedOptimizer) -> None:
    tensors = model.state_dict(prefix="model.")
    for index, moments in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer.{index}.{name}": tensor for name, tensor in moments.items()}
    progress.scaler = optimizer.scaler.state_dict() if optimizer.scaler else {}
    with written_whole(folder / STATE) as draft:
        draft.write_bytes(
            safetensors.torch.save(
                {name: tensor.contiguous() for name, tensor in tensors.items()},
                {"progress": json.dumps(asdict(progress))},
            )
        )


def read_state(folder: Path, recipe: dict[str, Any]) -> tuple[Progress, dict[str, torch.Tensor]]:
    """The saved run, which must have had this recipe, or a new one where nothing was saved."""
    if not (folder / STATE).exists():
        return Progress(recipe), {}
    try:
        with safetensors.safe_open(folder / STATE, "pt") as file:
            progress, names = Progress(**json.loads(file.metadata()["progress"])), file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{folder / STATE} is damaged ({error}). Pass --force alone to start over."
        ) from error
    for name, value in recipe.items():
        if progress.recipe.get(name) != value:
            raise InputError(
                f"The stopped run had {name} = {progress.recipe.get(name)!r}, not {value!r}. "
                "Resume with the same settings, or pass --force alone to start over."
            )
    return progress, tensors


def clear(folder: Path) -> None:
    """Remove the run's own files. The logs of other trackers stay."""
    for file in (folder / STATE, folder / LOG, *folder.glob(".*.draft")):
        file.unlink(missing_ok=True)


def restore(
    progress: Progress, tensors: dict[str, torch.Tensor], model: nn.Module, optimizer: AcceleratedOptimizer
) -> None:
    weights: dict[str, torch.Tensor] = {}
    moments: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in tensors.items():
        owner, name = key.split(".", 1)
        if owner == "model":
            weights[name] = tensor
        else:
            index, moment = name.split(".")
            moments.setdefault(int(index), {})[moment] = tensor
    model.load_state_dict(weights)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    if optimizer.scaler and progress.scaler:
        optimizer.scaler.load_state_dict(progress.scaler)
