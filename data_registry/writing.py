"""How everything is written: whole or not at all, and by one run at a time."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from motorfm.data_registry.errors import InputError


@contextmanager
def reserved(path: Path, wait: bool = False) -> Iterator[Path]:
    """Keep other runs away from `path`, and give its real place. Enter it before long work; it nests.

    The system drops the lock of a killed run. With `wait`, a taken place is waited for and not refused.
    """
    from filelock import FileLock, Timeout

    with _explained(path):
        place = path.resolve()
        if Path.cwd().is_relative_to(place):
            raise InputError(f"Writing {path} would replace the working folder. Name a new one inside it.")
        if place.exists() and not (place.is_file() or place.is_dir()):
            raise InputError(f"Cannot write {path}: it is neither a file nor a folder.")
        lock = FileLock(_beside(place, "lock"), is_singleton=True)
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            raise InputError(f"Another run is writing {path}. Wait for it, or choose another name.") from None
    try:
        if lock.lock_counter == 1:
            with _explained(path):
                _tidy(place)
        yield place
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # Windows refuses, and there the release removes it
                Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def written_whole(path: Path, wait: bool = False) -> Iterator[Path]:
    """A name to make a file or a folder under. It replaces `path` once it is complete and on the disk."""
    with reserved(path, wait) as place, _explained(path):
        draft = _beside(place, "draft")
        try:
            yield draft
            for file in filter(Path.is_file, (draft, *draft.rglob("*"))):
                with file.open("r+b") as written:
                    os.fsync(written.fileno())
            if place.exists():
                shutil.copymode(place, draft)
            if place.is_dir() and draft.is_dir():
                place.rename(_beside(place, "old"))
            draft.replace(place)
        finally:
            _tidy(place)


def _tidy(place: Path) -> None:
    """Swapping folders takes two renames. If a run ended between them, put the old folder back."""
    draft, old = _beside(place, "draft"), _beside(place, "old")
    if old.exists() and not place.exists():
        old.rename(place)
    for folder in (draft, old):
        shutil.rmtree(folder, ignore_errors=True)
    draft.unlink(missing_ok=True)


def _beside(place: Path, role: str) -> Path:
    return place.with_name(f".{place.name}.motorfm-{role}")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
