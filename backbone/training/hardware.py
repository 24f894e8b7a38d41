"""Where a run computes: its device, its precision and the processes that share it."""

import os
from datetime import timedelta
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
from accelerate.tracking import get_available_trackers
from accelerate.utils import parse_flag_from_env

from motorfm.backbone.training.curves import JsonLinesTracker
from motorfm.backbone.training.settings import Settings
from motorfm.backbone.training.state import LOG
from motorfm.data_registry.errors import InputError

# The other processes wait while one builds the cache, which takes hours for a large fleet.
LONGEST_WAIT = timedelta(hours=24)


def make_accelerator(settings: Settings, folder: Path) -> Accelerator:
    if unknown := sorted(set(settings.trackers) - {str(tracker) for tracker in get_available_trackers()}):
        raise InputError(
            f"The tracker {unknown[0]} is not installed, or accelerate does not know it. Install it."
        )
    # The variable is how `accelerate launch --cpu` says so.
    cpu = (
        settings.device == "cpu" or parse_flag_from_env("ACCELERATE_USE_CPU") or not torch.cuda.is_available()
    )
    if cpu and settings.precision == "fp16":
        raise InputError("--precision fp16 needs a GPU. Use bf16 or fp32 on a CPU.")
    precision: str = settings.precision
    if precision == "auto":
        # Without instructions for it, bfloat16 is emulated and several times slower than float32.
        native = torch.cpu._is_avx512_bf16_supported() if cpu else torch.cuda.is_bf16_supported(False)
        precision = "bf16" if native else "fp32" if cpu else "fp16"
    launched = int(os.environ.get("WORLD_SIZE", 1))
    distributed = [
        # A batch may lack a modality, and then uses neither its first layer nor its head.
        DistributedDataParallelKwargs(find_unused_parameters=True),
        InitProcessGroupKwargs(backend="gloo" if cpu else "nccl", timeout=LONGEST_WAIT),
    ]
    accelerator = Accelerator(
        cpu=cpu,
        mixed_precision="no" if precision == "fp32" else precision,
        log_with=[JsonLinesTracker(folder / LOG), *settings.trackers],
        project_dir=folder,
        kwargs_handlers=distributed if launched > 1 else None,
    )
    if accelerator.num_processes != launched:
        raise InputError("The launched processes did not join into one run. Launch them with torchrun.")
    return accelerator
