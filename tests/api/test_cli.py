"""What holds for every command: exit statuses, any code page, patterns, and nothing sent or left behind."""

import io
import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from motorfm.cli import TRACEBACK_VARIABLE, main
from motorfm.commands import inspect


class Panic(BaseException):
    pass


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (ZeroDivisionError("oops"), TRACEBACK_VARIABLE),
        (Panic(), "Panic"),
        (MemoryError(), "not enough memory"),
        (PermissionError(13, "Permission denied", "pump.wav"), "pump.wav: Permission denied."),
    ],
)
def test_any_error_exits_2_with_one_line(error, said, monkeypatch, capsys):
    def fail(_):
        raise error

    monkeypatch.setattr(inspect, "run", fail)
    assert main(["inspect", "pump.wav"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line
    monkeypatch.setenv(TRACEBACK_VARIABLE, "1")
    assert main(["inspect", "pump.wav"]) == 2
    assert "in fail" in capsys.readouterr().err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_a_full_disk_exits_2_even_when_the_message_cannot_be_written(example):
    command = [sys.executable, "-m", "motorfm", "inspect", example / "new/outer.wav"]
    with Path("/dev/full").open("w") as full:
        assert subprocess.run(command, stdout=full, stderr=full, env={}).returncode == 2


@pytest.mark.parametrize(("scale", "said"), [("1e15", "out of range"), ("1e9", "which no sensor gives")])
def test_an_absurd_scale_is_explained(scale, said, example, capsys):
    assert main(["diagnose", str(example / "new/outer.wav"), "--scale", scale, "--unit", "g"]) == 2
    assert said in capsys.readouterr().err


@pytest.mark.parametrize(("typed", "meant"), [("--speed", "--rpm"), ("--sample_rate", "--sample-rate")])
def test_an_unknown_option_is_refused_with_the_likely_one(typed, meant, capsys):
    assert main(["diagnose", "pump.wav", typed, "1780"]) == 2
    assert f"Did you mean {meant}?" in capsys.readouterr().err


def test_the_bare_command_lists_the_commands_and_can_tell_its_version(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "Diagnose recordings." in capsys.readouterr().err
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.split() == ["motorfm", version("motorfm")]


@pytest.mark.parametrize("code_page", ["ascii", "cp437", "cp1252", "cp932", "cp1256"])
def test_output_works_in_any_code_page(code_page, example, tmp_path, monkeypatch):
    name = shutil.copy(example / "new/outer.wav", tmp_path / "Lüfter-泵-مضخة.wav")
    monkeypatch.setattr(sys, "stdout", redirected := io.TextIOWrapper(io.BytesIO(), code_page))
    for command in (["inspect"], ["diagnose", "--rpm", "1780", "--unit", "g"], ["diagnose", "--json"]):
        assert main([*command, str(name)]) == 0
    first, *_, as_json = redirected.buffer.getvalue().decode(code_page).splitlines()
    assert first == str(name).encode(code_page, "backslashreplace").decode(code_page)
    assert json.loads(as_json)["source"] == str(name)


def test_patterns_are_expanded_where_the_shell_leaves_them(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("week[1]").mkdir()
    for name in ("b.wav", "a.wav", "c.flac"):
        shutil.copy(example / "new/outer.wav", Path("week[1]", name))
    assert main(["diagnose", "week[1]/*.wav", "*.none", "--json"]) == 2
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(Path(line["source"]).name, "error" in line) for line in lines] == [
        ("a.wav", False),
        ("b.wav", False),
        ("*.none", True),
    ]
    assert [main(["inspect", pattern]) for pattern in ("week[1]/?.flac", "week[1]/*.wav")] == [0, 2]
    assert "matches 2 files" in capsys.readouterr().err


def test_diagnosing_leaves_no_identifier_or_anything_else_in_an_empty_home(example, tmp_path):
    code = (
        "import sys; from motorfm.cli import main; assert main(['diagnose', *sys.argv[1:]]) == 0;"
        "import huggingface_hub.constants as hub; assert hub.HF_HUB_DISABLE_TELEMETRY"
    )
    home = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA", "TMPDIR"), str(tmp_path))
    arguments = [example / "new/outer.wav", "--report", report := tmp_path / "report.html"]
    subprocess.run([sys.executable, "-c", code, *arguments], env=home, check=True)
    assert list(tmp_path.rglob("*")) == [report]
