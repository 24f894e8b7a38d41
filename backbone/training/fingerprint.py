"""What a cached shard depends on: its files, its settings and the code that made it."""

import ast
import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from pkgutil import iter_modules

from motorfm.backbone.training.takes import RecordedTakes, SimulatedTakes
from motorfm.backbone.view1.analysis import QUESTIONS
from motorfm.backbone.view1.views import VIEW_VERSION
from motorfm.data_registry import readers

SIGNAL_CODE = ("motorfm.backbone.", "motorfm.data_registry.simulators.")
# A reader is imported by name when its format turns up, so following imports would not find it.
READERS = tuple(module.name for module in iter_modules(readers.__path__, f"{readers.__name__}."))


def shard_name(takes: SimulatedTakes | RecordedTakes) -> str:
    parts: tuple[object, ...]
    if isinstance(takes, SimulatedTakes):
        # Leaving out the readers and the other modality's view spares minutes of simulation when they change.
        others = tuple(f"motorfm.backbone.{modality}" for modality in QUESTIONS if modality != takes.modality)
        roots = (SimulatedTakes.__module__, f"motorfm.data_registry.simulators.{takes.modality}")
        parts = (takes, code_digest(roots, SIGNAL_CODE, others))
    else:
        row = takes.row
        parts = (
            (_file_identity(row.path), sorted(row.facts.items()), row.problem),
            (takes.windows, takes.variants, takes.architecture),
            code_digest((RecordedTakes.__module__, *READERS), ("motorfm.",), ()),
        )
    return hashlib.sha256(repr((VIEW_VERSION, parts)).encode()).hexdigest()[:32] + ".arrow"


def _file_identity(path: Path) -> tuple[Path, int, int, int] | str:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return str(path)  # a public dataset's path names its content, and reading any other will fail
    # Copying tools keep a file's modification time, and a logger's files all have one size.
    return path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def code_digest(roots: tuple[str, ...], within: tuple[str, ...], skipped: tuple[str, ...]) -> str:
    """A hash of `roots` and all they import from the packages `within`, blind to comments and layout."""
    trees: dict[str, str] = {}
    waiting = list(roots)
    while waiting:
        name = waiting.pop()
        if name in trees or name in skipped or not (file := _source_file(name)):
            continue
        tree = ast.parse(file.read_bytes())
        trees[name] = ast.dump(tree)
        waiting += [imported for imported in _imports(tree) if imported.startswith(within)]
    return hashlib.sha256(repr(sorted(trees.items())).encode()).hexdigest()


def _imports(tree: ast.AST) -> list[str]:
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names


def _source_file(name: str) -> Path | None:
    """None where `name` is a function or a class and not a module."""
    try:
        spec = find_spec(name)
    except ModuleNotFoundError:
        return None
    return Path(spec.origin) if spec and spec.origin else None
