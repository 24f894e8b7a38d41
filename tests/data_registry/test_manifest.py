import unicodedata
from datetime import datetime

import numpy as np
import openpyxl
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from motorfm import InputError, read_manifest
from motorfm.data_registry.manifest import cases, read_case

HEADER = ["file", "rpm", "scale", "bearing", "time", "state", "fault", "location", "severity", "asset"]
ROWS = [
    ["run/a.wav", 1780.5, 0.125, 6205, datetime(2024, 3, 1, 14, 30), "healthy", "", "", "", "Pumpe Süd"],
    ["run/b.wav", 1450, 2.5, 6203, datetime(2024, 3, 13, 9), "faulty", "bearing", "inner", 0.007, "Fan"],
]
CLEAN = [
    (
        "a.wav",
        {"rpm": 1780.5, "scale": (0.125,), "bearing": ("6205",), "time": ROWS[0][4], "asset": "Pumpe Süd"},
        {"state": "healthy"},
    ),
    (
        "b.wav",
        {"rpm": 1450, "scale": (2.5,), "bearing": ("6203",), "time": ROWS[1][4], "asset": "Fan"},
        {"state": "faulty", "fault": "bearing", "location": "inner", "severity": "0.007"},
    ),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    (folder / "run").mkdir()
    for name, rate in (("a", 8000), ("b", 4000)):
        soundfile.write(folder / "run" / f"{name}.wav", np.random.default_rng(0).normal(0, 0.1, 800), rate)
    return folder


def summary(path):
    rows = read_manifest(path)
    assert [row.problem for row in rows] == [""] * len(rows)
    return [(row.path.name, row.facts, row.labels) for row in rows]


def rows_of(folder, text, **defaults):
    (folder / "m.csv").write_text(text, encoding="utf-8")
    return read_manifest(folder / "m.csv", **defaults)


@given(
    marks=st.sampled_from([",.", ";,", ";.", "\t,", ",,"]),
    case=st.sampled_from([str, str.upper, str.title]),
    pad=st.sampled_from(["", " ", "\xa0"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    slash=st.sampled_from("/\\"),
    dates=st.sampled_from(["%Y-%m-%dT%H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M"]),
    title=st.sampled_from([[], ["Route 4, March", ""]]),
    between=st.sampled_from([[], ["", "{0}{0}{0}"], ["# second week"]]),
)
def test_a_manifest_as_people_type_it_equals_the_clean_one(
    folder, marks, case, pad, encoding, newline, slash, dates, title, between
):
    delimiter, decimal = marks

    def spelled(name, cell):
        if isinstance(cell, str):
            return cell.replace("/", slash) if name in ("file", "asset") else case(cell)
        return format(cell, dates) if name == "time" else str(cell).replace(".", decimal)

    table = [map(case, HEADER), *(map(spelled, HEADER, row) for row in ROWS)]
    lines = [delimiter.join(f'"{pad}{cell}{pad}"' for cell in row) for row in table]
    lines[2:2] = [line.format(delimiter) for line in between]
    (folder / "m.csv").write_bytes(newline.join(title + lines).encode(encoding))
    assert summary(folder / "m.csv") == CLEAN


def test_a_workbook_equals_the_clean_manifest(folder):
    book = openpyxl.Workbook()
    book.active.append(["Notes on another sheet"])
    sheet = book.create_sheet()
    for row in [["Route 4"], [], HEADER, ["", "[rpm]", "-"], *ROWS, ["Total", 3230.5]]:
        sheet.append(row)
    book.save(folder / "m.xlsx")
    assert summary(folder / "m.xlsx") == CLEAN


@pytest.mark.parametrize(
    ("column", "cell", "value"),
    [
        ("sample_rate", '"25,600"', 25_600),
        ("Sample rate (Hz)", "25.6 kHz", 25_600),
        ("rpm", "１７８０", 1780),
        ("time", "45352.5", datetime(2024, 3, 1, 12)),
        ("time", '"March 1, 2024"', datetime(2024, 3, 1)),
        ("time", "2024-03-01T14:00+02:00", datetime.fromisoformat("2024-03-01T14:00+02:00")),
        ("asset", unicodedata.normalize("NFD", "Süd"), "Süd"),
    ],
)
def test_other_spellings_of_a_fact(folder, column, cell, value):
    (row,) = rows_of(folder, f"file,{column}\nrun/a.wav,{cell}")
    assert list(row.facts.values()) == [value]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("rpm", "fast", "row 3, column rpm: 'fast' is not a number"),
        ("rpm", "1.780", "row 3, column rpm: '1.780' could be 1.78 or 1780"),
        ("time", "01/02/2024", "row 3, column time: .* either number could be the month"),
        ("rpm", "1780,5", "row 3 has more cells"),
    ],
)
def test_a_bad_cell_fails_its_own_row_only_and_says_where(folder, column, cell, message):
    good, bad = rows_of(folder, f"file,{column}\nrun/a.wav,\nrun/b.wav,{cell}")
    assert good.read().groups[0].sample_rate == 8000
    with pytest.raises(InputError, match=message):
        bad.read()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,rpm\na.wav,1", "no column named file"),
        ("file,rpm\n", "no rows"),
        ("file,rpm,RPM\na.wav,1,2", "two columns named rpm"),
        ("file,state\na.wav,broken-ish", "row 2, column state"),
        ("file,state,fault\na.wav,healthy,bearing", "row 2, column fault"),
        ("PK\x03\x04 cut off", "cannot be read as an xlsx"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused(folder, text, message):
    with pytest.raises(InputError, match=message):
        rows_of(folder, text)


def test_options_fill_only_what_a_row_leaves_empty(folder):
    first, second = rows_of(
        folder, "file,rpm,bpfo\nrun/a.wav,1450,3.1\nrun/b.wav,,", rpm=1780, bearing="6205"
    )
    assert first.facts == {"rpm": 1450, "bpfo": 3.1}
    assert second.facts == {"rpm": 1780, "bearing": ("6205",)}


def test_rows_of_one_case_make_one_recording(folder):
    rows = rows_of(folder, "file,case,point,rpm\nrun/a.wav,A,DE,1780\nrun/a.wav,,,\nrun/b.wav,a,NDE,")
    together, alone = cases(rows)
    recording = read_case(together)
    assert [(g.names, g.sample_rate) for g in recording.groups] == [(("DE.ch1",), 8000), (("NDE.ch1",), 4000)]
    assert (recording.machine.rpm, len(alone)) == (1780, 1)


def test_a_folder_per_class_stands_for_a_manifest(tmp_path):
    for name in ("Normal/1.wav", "Imbalance/day/2", "Imbalance/.DS_Store", "README.md", "loose.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert {row.source: row.labels for row in read_manifest(tmp_path)} == {
        "Normal/1.wav": {"state": "healthy"},
        "Imbalance/day/2": {"state": "faulty", "fault": "unbalance"},
        "loose.csv": {},
    }
