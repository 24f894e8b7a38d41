import errno
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from motorfm.data_registry.errors import InputError
from motorfm.data_registry.writing import reserved, written_whole


def fill(path, kind, text):
    if kind == "folder":
        path.mkdir()
        path /= "weights"
    path.write_text(text)


def contents(folder):
    return [file.read_text() for file in folder.rglob("*") if file.is_file()]


@pytest.mark.parametrize("kind", ["file", "folder"])
def test_the_old_one_stays_until_the_new_one_is_complete(tmp_path, kind):
    out = tmp_path / "out"
    fill(out, kind, "old")
    out.chmod(0o700)
    with pytest.raises(InputError, match=r"Cannot write .*out: Disk full"), written_whole(out) as draft:
        fill(draft, kind, "half")
        raise OSError(errno.ENOSPC, "Disk full")
    assert contents(tmp_path) == ["old"]
    with reserved(out), written_whole(out) as draft:
        fill(draft, kind, "new")
    assert (contents(tmp_path), list(tmp_path.iterdir())) == (["new"], [out])
    assert out.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("dies_in", ["os.fsync", "pathlib.Path.replace"])
def test_a_killed_run_costs_neither_the_old_folder_nor_the_name(tmp_path, dies_in):
    out = tmp_path / "out"
    fill(out, "folder", "old")
    code = (
        "import os, pathlib, sys; from motorfm.data_registry.writing import written_whole\n"
        f"{dies_in} = lambda *_: os._exit(9)\n"
        "with written_whole(pathlib.Path(sys.argv[1])) as draft: draft.mkdir(); (draft / 'weights').touch()"
    )
    assert subprocess.run([sys.executable, "-c", code, out], check=False).returncode == 9
    with reserved(out):
        assert contents(out) == ["old"]
    assert list(tmp_path.iterdir()) == [out]


def test_two_runs_cannot_share_a_destination_under_any_name(tmp_path):
    def write(path, wait=False):
        with written_whole(path, wait) as draft:
            draft.write_text("second")

    (tmp_path / "link").symlink_to(tmp_path / "out")
    with ThreadPoolExecutor(1) as other:
        with reserved(tmp_path / "out"):
            with pytest.raises(InputError, match="Another run is writing"):
                other.submit(write, tmp_path / "link").result()
            patient = other.submit(write, tmp_path / "link", wait=True)
        patient.result()
    assert (tmp_path / "out").read_text() == "second"


@pytest.mark.parametrize("name", [".", "..", "../work"])
def test_the_working_folder_is_never_replaced(tmp_path, monkeypatch, name):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    with pytest.raises(InputError, match="working folder"), written_whole(Path(name)) as draft:
        draft.mkdir()
