from collections import Counter

import pytest

from benchmarks import protocol
from benchmarks.draws import Pool
from benchmarks.recipes import SUITES, Recipe
from benchmarks.simulated_tasks import write_ramps
from benchmarks.splits import machine_rows
from motorfm import InputError, read_manifest
from tests import stand_ins

# Recordings of each class, in the recipe's order, that each task finds in its stand-in.
RECORDINGS = {
    "kaist": {"1": [2, 16], "2": [2, 6], "3": [4, 2, 2], "4": [2, 2], "5": [2, 8, 4, 4], "6": [4, 4]},
    "jnu": {f"{rpm}rpm": [1, 1, 1, 1] for rpm in (600, 800, 1000)},
    "cwru": {f"{load}hp": [1, 1, 1, 1] for load in range(4)},
    "nln_emp": {"1": [1, 5], "2": [1, 5], "5": [0, 0, 0], "6": [0, 1]},
    "sca": {"2": [4, 2], "6": [0, 2]},
}


@pytest.fixture
def pool(data):
    recipe = Recipe("4", "race", "fan/", ("inner", "outer"), window_s=0.2)
    return Pool.of(recipe, list(machine_rows(data, "fan").values()))


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    root = tmp_path_factory.mktemp("datasets")
    for name in stand_ins.NAMES:
        stand_ins.build(name, root, seconds=1.0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(stand_ins.ROOT_VARIABLE, str(root))
        yield


def tables(options, *arguments):
    places = ["--data", str(options.data), "--results", str(options.results)]
    return list(protocol.tables(protocol.parser().parse_args([*places, *arguments])))


@pytest.mark.parametrize("style", ["windows", "recordings"])
def test_a_share_is_drawn_from_each_class_and_never_tested_on(style, pool):
    (few, _), (more, test) = (pool.draw(style, percent, seed=1, most_tests=15) for percent in (5, 25))
    assert Counter(span.label for span in few) == {"inner": 2, "outer": 2}
    assert Counter(span.label for span in more) == {"inner": 10, "outer": 10}
    assert Counter(span.label for span in test) == {"inner": 15, "outer": 15}
    assert set(few) < set(more)
    assert not set(more) & set(test)


@pytest.mark.parametrize(("style", "shared_files"), [("windows", True), ("recordings", False)])
def test_only_the_papers_style_tests_on_recordings_that_it_trained_on(style, shared_files, pool):
    train, test = pool.draw(style, 25, seed=0, most_tests=50)
    assert bool({span.file for span in train} & {span.file for span in test}) == shared_files


@pytest.mark.parametrize("suite", RECORDINGS)
def test_each_recipe_finds_its_classes_in_a_stand_in(suite, datasets):
    pools = {recipe.name: Pool.of(recipe, read_manifest(recipe.source)) for recipe in SUITES[suite]}
    assert {name: [*map(len, pool.takes.values())] for name, pool in pools.items()} == RECORDINGS[suite]
    windows = [take[0] for pool in pools.values() for takes in pool.takes.values() for take in takes]
    assert {group.modality for window in windows for group in window.read().groups} == {"vibration"}


def test_one_recording_per_class_cannot_be_kept_apart(datasets, options):
    arguments = ["--suite", "cwru", "--tasks", "2hp", "--percents", "25", "--no-paper-cnn"]
    windows, apart, quoted = tables(options, *arguments)
    assert "| 4 of 16 | motorfm | 100.0 |" in windows
    assert "| n/a | n/a |" in apart
    assert "| 95.5 | 99.3 |" in quoted


def test_a_manifest_of_your_own_is_compared_with_the_papers_network(options):
    arguments = ["--tasks", "3", "4", "--percents", "25", "--styles", "recordings", "--effort", "0.01"]
    scores, errors = tables(options, "--manifest", str(options.data / "fan"), *arguments)
    assert "| 4 of 16 | motorfm | 100.0 |" in scores
    without_classes, races = (line for line in errors.splitlines() if "fan" in line)
    assert without_classes.count("n/a") == 5
    assert races.split(" | ")[1] == "0.0"
    assert "–" not in races


def test_a_task_that_the_suite_lacks_is_refused(options):
    with pytest.raises(InputError, match="names no task"):
        tables(options, "--tasks", "7")


def test_the_ramps_are_half_healthy_and_state_only_a_mean_speed(tmp_path):
    rows = read_manifest(write_ramps(tmp_path, recordings=2))
    assert [row.labels["state"] for row in rows] == ["healthy", "faulty"]
    assert all(900 <= row.read().machine.rpm <= 2000 for row in rows)
