"""Checkpoints on the Hugging Face Hub, named hf://owner/name or hf://owner/name@revision."""

import re
from importlib.util import find_spec
from pathlib import Path

from motorfm.backbone.checkpoint import CARD, CONFIG, WEIGHTS
from motorfm.data_registry.errors import InputError

SCHEME = "hf://"


def download(address: str) -> Path:
    """The checkpoint's folder in the Hub's cache, which also serves when the Hub cannot be reached."""
    if not (parts := re.fullmatch(rf"{SCHEME}([\w.-]+/[\w.-]+)(?:@(.+?))?/?", address)):
        raise InputError(f"{address} is not of the form {SCHEME}owner/name or {SCHEME}owner/name@revision.")
    if not find_spec("huggingface_hub"):
        raise InputError(f'{address} needs the hub extra: run pip install ".[hub]" in a clone of motorfm.')
    from huggingface_hub import snapshot_download

    try:
        # The config comes first, so that another library's gigabytes of weights are never fetched.
        folder = Path(snapshot_download(parts[1], revision=parts[2], allow_patterns=[CONFIG]))
        is_ours = (folder / CONFIG).is_file() and b'"format_version"' in (folder / CONFIG).read_bytes()
        if is_ours:
            snapshot_download(parts[1], revision=folder.name, allow_patterns=[WEIGHTS, CARD])
    except (OSError, ValueError) as error:
        raise InputError(
            f"{address} could not be fetched ({type(error).__name__}). Check its name and the connection, "
            "and set HF_TOKEN if it is private."
        ) from error
    if not is_ours:
        raise InputError(f"{address} is not a checkpoint of motorfm.")
    return folder
