"""Several uploads, or zip archives of them, as a temporary folder that nothing can reach out of."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from motorfm.data_registry.errors import InputError, LimitError
from motorfm.data_registry.spelling import quoted
from motorfm.serve.problems import Refusal, is_disk_full

# A year of weekly visits to 200 measuring points.
MOST_FILES = 10_000
MOST_FOLDER_LEVELS = 10
# zipfile unpacks these piece by piece. It would unpack bzip2 and LZMA whole, however large.
SAFE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
ENCRYPTED, NAME_IS_UTF8 = 0x1, 0x800


@dataclass(frozen=True)
class Upload:
    name: str
    file: IO[bytes]

    @property
    def is_archive(self) -> bool:
        """By its name, because workbooks and npz files are zip archives too."""
        return self.name.lower().endswith(".zip")


@contextmanager
def unpacked(uploads: Sequence[Upload], most_mb: int) -> Iterator[Path]:
    """The folder holds only plain files and folders: a link in an archive becomes a file."""
    with TemporaryDirectory(prefix="motorfm-upload-") as temporary:
        folder = Path(temporary).resolve()
        files = size = 0
        for upload in uploads:
            with _explained(upload.name):
                if not upload.is_archive:
                    _store(upload, folder)
                    continue
                archive = zipfile.ZipFile(upload.file)
                members = [member for member in archive.infolist() if not _is_clutter(_name(member))]
                # A member is never read past the size that it states.
                files, size = files + len(members), size + sum(member.file_size for member in members)
                _check(members, files, size, most_mb)
                for member in members:
                    _store(Upload(_name(member), archive.open(member)), folder)
        yield folder


def _name(member: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 without saying so."""
    with suppress(UnicodeError):
        if not member.flag_bits & NAME_IS_UTF8:
            return member.filename.encode("cp437").decode()
    return member.filename


def _is_clutter(name: str) -> bool:
    return name.endswith(("/", "\\")) or name.startswith("__MACOSX")


def _check(members: Sequence[zipfile.ZipInfo], files: int, size: int, most_mb: int) -> None:
    if files > MOST_FILES:
        raise LimitError(f"There are over {MOST_FILES:,} files. Send a part of the route.")
    if size > most_mb * 1_000_000:
        message = f"Unpacked, the files are over the limit of {most_mb} MB. Send a part of the route."
        raise Refusal(413, message, setting="--max-unpacked-mb")
    if any(member.flag_bits & ENCRYPTED or member.compress_type not in SAFE_METHODS for member in members):
        raise InputError("The archive has a password or an unusual compression. Zip it again without.")


def _store(upload: Upload, folder: Path) -> None:
    # PowerShell separates folders with backslashes.
    parts = [part for part in re.split(r"[/\\]", upload.name) if part not in ("", ".")]
    path = folder.joinpath(*parts)
    if not 0 < len(parts) <= MOST_FOLDER_LEVELS or ".." in parts or not path.is_relative_to(folder):
        raise InputError(f"{quoted(upload.name)} lies outside the folder, or too deep in it. Move it.")
    if path.exists():
        raise InputError(f"Two files are named {quoted(upload.name)}. Rename one, or send their folders.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as stored:
        shutil.copyfileobj(upload.file, stored)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError) as error:
        if isinstance(error, InputError) or is_disk_full(error):
            raise
        raise InputError(f"{name} is damaged, or has a name that no file can have. Make it anew.") from error
