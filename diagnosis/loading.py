"""Opening a checkpoint as a model."""

import os
from pathlib import Path

from motorfm.backbone import checkpoint, hub
from motorfm.backbone.checkpoint import CONFIG, WEIGHTS, WINDOWS, damaged
from motorfm.data_registry.errors import InputError
from motorfm.diagnosis.model import Model

__all__ = ["CONFIG", "WEIGHTS", "WINDOWS", "damaged", "load"]

SHIPPED_NAME = "pretrained"


def load(folder: str | os.PathLike[str] | None = None) -> Model:
    """The checkpoint in `folder` or at `hf://owner/name`, or else the shipped model, also named `shipped`."""
    folder = None if folder == "shipped" else folder
    path = checkpoint.SHIPPED if folder is None else Path(folder)
    name = SHIPPED_NAME if folder is None else path.absolute().name
    if isinstance(folder, str) and folder.startswith(hub.SCHEME):
        path, name = hub.download(folder), folder
    try:
        return Model(checkpoint.load(path), name)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise damaged(path, error) from error
