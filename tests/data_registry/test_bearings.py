import re
from dataclasses import astuple
from pathlib import Path

import pytest

from motorfm import InputError
from motorfm.data_registry.bearing_table import GEOMETRIES
from motorfm.data_registry.bearings import bearings_from, from_designation
from motorfm.data_registry.facts import parse_facts


def bearings(**facts):
    return bearings_from(parse_facts(facts))


@pytest.mark.parametrize(
    ("designation", "published"),
    [
        ("6205", (3.5848, 5.4152, 4.7135, 0.39828)),
        ("6203", (3.0530, 4.9469, 3.9874, 0.3817)),
        ("6201", (2.62, 4.38)),
        ("NU205", (104.65 / 20, 155.35 / 20)),
        ("ER-16K", (3.572, 5.43, 2 * 2.322)),
    ],
)
def test_the_table_gives_the_published_rates(designation, published):
    assert astuple(from_designation(designation))[: len(published)] == pytest.approx(published, rel=1e-3)


def test_the_manual_lists_every_entry_with_its_rates_and_a_source():
    page = (Path(__file__).parents[2] / "docs" / "bearings.md").read_text(encoding="utf-8")
    for name in GEOMETRIES:
        cells = re.search(rf"^\| {name} \|(.*)\|$", page, re.MULTILINE)[1].split("|")
        assert [float(cell) for cell in cells[:4]] == pytest.approx(
            astuple(from_designation(name))[:4], abs=1e-3
        )
        assert "`" in cells[4]


@pytest.mark.parametrize("spelling", ["skf 6205-2RS1/C3", "6205ZZ", "62052RS", "6205.0", "6,205", "6 205"])
def test_makers_seals_and_spreadsheets_do_not_change_a_size(spelling):
    assert from_designation(spelling) == from_designation("6205")


@pytest.mark.parametrize("unknown", ["6399", "62055", "NU6205"])
def test_an_unknown_designation_says_how_to_give_the_geometry(unknown):
    with pytest.raises(InputError, match=r"`geometry`.*`orders`"):
        bearings(bearing=unknown)


@pytest.mark.parametrize(
    "facts",
    [
        {"geometry": "9,7.94,39.04"},
        {"geometry": "9 0,3126 1,537"},
        {"orders": "3.585,5.415,4.714,0.398"},
        {"bpfo": 3.585, "bpfi": 5.415, "bsf": 2.357, "ftf": 0.398},
        {"bearing": "6399", "geometry": [9, 7.94, 39.04, 0]},
    ],
)
def test_geometry_and_orders_give_the_same_bearing(facts):
    (bearing,) = bearings(**facts)
    assert astuple(bearing)[:4] == pytest.approx(astuple(from_designation("6205"))[:4], rel=1e-3)


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"orders": "5.415,3.585"}, "Swap"),
        ({"orders": "107,162"}, "hertz"),
        ({"orders": "3.585,5.415,2.357"}, "twice the spin"),
        ({"ball": 4.7, "bsf": 4.7}, "contradict"),
        ({"bearing": "6205", "bpfo": 3.05}, "contradict bearing 6205"),
        ({"geometry": "9,39.04,7.94"}, "larger pitch"),
    ],
)
def test_rates_that_contradict_each_other_are_refused(facts, message):
    with pytest.raises(InputError, match=message):
        bearings(**facts)
