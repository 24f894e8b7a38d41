import pytest

from benchmarks.calibration import Calibration
from benchmarks.methods import PEERS, PRODUCT, Answer
from benchmarks.runs import Result
from benchmarks.scores import comparison, level_recall, macro_recall, mean
from benchmarks.zero_label import bearing_fault, sound_passed, with_status_ok


def result(*pairs):
    said = [answer if isinstance(answer, Answer) else Answer(answer) for _, answer in pairs]
    return Result([""] * len(pairs), [true for true, _ in pairs], {"clean": said}, 0)


def test_a_rare_class_weighs_as_much_as_a_common_one():
    assert macro_recall(result(*[("a", "a")] * 9, ("b", "a"))) == 50


def test_a_level_is_right_only_under_the_right_parents():
    scored = result(
        ("healthy///", "healthy///"),
        ("faulty/bearing/inner/light", "faulty/bearing/outer/light"),
        ("faulty/unbalance//light", "faulty/unbalance//light"),
    )
    assert [level_recall(scored, depth) for depth in range(4)] == [100, 100, 0, 50]


def test_a_mean_over_part_of_the_runs_is_not_given():
    assert mean([80.0, 90.0]) == 85
    assert mean([80.0, None]) is None


def test_the_lead_is_taken_over_the_best_method_that_ran():
    methods = [PRODUCT, PEERS["forest"], PEERS["spectrum"], PEERS["combined"]]
    text = comparison("Scores", "Task", methods, [["pump", 90.0, 92.5, 70.0, None]], "")
    assert "| pump | 90.0 | 92.5 | 70.0 | – | -2.5 |" in text


def test_calibration_matches_a_hand_computation():
    def said(label, status, confidence):
        return "a", Answer(label, status, {"label": confidence})

    sure = [said("a", "ok", 1.0), said("a", "ok", 0.92), said("b", "ok", 0.96)]
    calibration = Calibration.of([result(*sure), result(said("a", "uncertain", 0.55))])
    assert calibration.coverage == 75
    assert calibration.right_when_ok == pytest.approx(200 / 3)
    assert calibration.expected_error == pytest.approx(3 / 4 * (0.96 - 2 / 3) + 1 / 4 * 0.45)


@pytest.mark.parametrize(
    ("fault", "location", "word"),
    [
        ("bearing", "ball", "ball"),
        ("bearing", None, "unlocated"),
        ("unbalance", None, "none"),
        (None, None, "none"),
    ],
)
def test_only_a_bearing_fault_counts_without_labels(fault, location, word):
    assert bearing_fault({"fault": fault, "location": location}) == word


def test_an_alarm_is_any_bearing_fault_with_status_ok():
    scored = result(
        ("none", Answer("none", "ok")),
        ("none", Answer("outer", "uncertain")),
        ("none", Answer("unlocated", "ok")),
        ("inner", Answer("outer", "ok")),
        ("outer", Answer("outer", "unfamiliar")),
        ("ball", Answer("ball", "ok")),
    )
    assert sound_passed(scored) == "1 of 3"
    assert with_status_ok(scored, ["none"], is_right=False) == pytest.approx(100 / 3)
    assert with_status_ok(scored, ["inner", "outer"], is_right=False) == 50
    assert with_status_ok(scored, ["inner", "outer"], is_right=True) == 0
    assert with_status_ok(scored, ["ball"], is_right=True) == 100
