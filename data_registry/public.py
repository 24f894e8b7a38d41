"""Public datasets, which the bearing-datasets package downloads, checks and stores."""

import json
import os
import re
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from motorfm.data_registry.errors import InputError, require_train_extra
from motorfm.data_registry.public_rows import dataset_rows, open_dataset
from motorfm.data_registry.rows import Row
from motorfm.data_registry.spelling import quoted, suggestion, tidy

# From each set's own description, which has these facts in prose only.
UNUSABLE = {
    **dict.fromkeys(("dcase_bearing", "fstf", "subf_v2"), "it holds sound only"),
    "im_vacd": "its vibration is sampled at under 1000 Hz",
    **dict.fromkeys(("cumtb_pitch", "just_slewing"), "its bearing turns too slowly, at 12 rpm or less"),
}
# Any one of these programs unpacks such an archive.
UNPACKERS = {".7z": ("bsdtar",), ".rar": ("bsdtar", "unrar")}


def root() -> Path:
    """The folder that bearing-datasets is set to, so that both share one copy, or else the user's cache."""
    require_train_extra("Public data", "bearing_datasets")
    from bearing_datasets import get_root

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return get_root()[0] or cache / "motorfm" / "datasets"


def catalogue() -> list[dict[str, Any]]:
    """Each dataset's name, title, licence, size and citation, whether it is pulled, and any obstacle."""
    return [_describe(_spec(name)) for name in _names()]


def is_dataset(name: str) -> bool:
    if not re.fullmatch(r"[\w-]+", name) or find_spec("bearing_datasets") is None:
        return False
    return _is_pulled(name) or name in _names()


def pull(name: str, force: bool = False) -> dict[str, Any]:
    """Download and build a dataset, unless that is done. `name` may be a folder with a dataset.yaml."""
    folder, spec = root(), _spec(name)
    from bearing_datasets import build

    if (obstacle := _obstacle(spec)) and not force:
        raise InputError(f"{name} {obstacle}. Nothing was downloaded. To pull it all the same, pass --force.")
    try:
        build(name, folder, force)
    except (RuntimeError, OSError, ValueError) as error:
        raise InputError(
            f"{name} could not be pulled: {error}\nPull it again to go on; "
            f"finished files are kept in {folder}."
        ) from error
    return _describe(spec) | {"folder": str(folder / spec["name"]), "recordings": len(rows(spec["name"], {}))}


def terms(name: str) -> str:
    """The licence of a dataset that has been pulled, and what to cite."""
    stored = open_dataset(_folder(name)).manifest
    return f"{stored['license']}. {tidy(stored['citation'])}"


def rows(name: str, defaults: dict[str, Any]) -> list[Row]:
    return dataset_rows(_folder(name), defaults)


def _folder(name: str) -> Path:
    if not _is_pulled(name):
        raise InputError(f"This public dataset has not been pulled. Run: motorfm data pull {name}")
    return root() / name


def _is_pulled(name: str) -> bool:
    return os.path.isfile(root() / name / "manifest.json")  # noqa: PTH113, since pathlib raises on a long name


def _names() -> list[str]:
    require_train_extra("Public data", "bearing_datasets")
    from bearing_datasets import list_datasets

    return list_datasets()


def _spec(name: str) -> dict[str, Any]:
    from bearing_datasets.build import load_spec

    try:
        return load_spec(name, root())
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"There is no public dataset {quoted(name)}.{suggestion(name.lower(), _names())} "
            "motorfm data list shows them all."
        ) from None


def _describe(spec: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": spec["name"],
        "title": spec.get("title", ""),
        "licence": spec["license"],
        "size": spec.get("size", ""),
        "citation": tidy(spec["citation"]),
        "pulled": _is_pulled(spec["name"]),
        "obstacle": _obstacle(spec),
    }


def _obstacle(spec: dict[str, Any]) -> str | None:
    if spec["name"] in UNUSABLE:
        return f"cannot be used: {UNUSABLE[spec['name']]}"
    pinned = Path(spec["dir"]) / "files.lock.json"
    if _is_pulled(spec["name"]) or not spec.get("extract", True) or not pinned.is_file():
        return None
    for file in json.loads(pinned.read_bytes()):
        programs = UNPACKERS.get(Path(file["name"]).suffix.lower(), ())
        if programs and not any(map(shutil.which, programs)):
            return "needs the program bsdtar, from libarchive (libarchive-tools on Debian), which is missing"
    return None
