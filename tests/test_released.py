"""Checkpoints that users stored must keep opening, and keep their answers. These are never made anew."""

import json
from pathlib import Path

import pytest

import motorfm

RELEASED = Path(__file__).with_name("released")
EXPECTED = json.loads((RELEASED / "answers.json").read_text())


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda line: f"{line['model']}-{line['source']}")
def test_a_released_checkpoint_gives_the_answer_that_it_gave(expected):
    recording = motorfm.read(RELEASED / expected["source"], **expected["facts"])
    diagnosis = motorfm.load(RELEASED / expected["model"]).diagnose(recording)
    assert diagnosis.answer == expected["answer"]
    assert diagnosis.status != "ok" or diagnosis.confidence == pytest.approx(expected["confidence"], abs=0.01)
    assert diagnosis.health == pytest.approx(expected["health"], abs=0.02)
