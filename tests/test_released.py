"""Checkpoints that users stored must keep opening, and keep their answers. These are never made anew."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import motorfm
from tests.signals import recording, samples

RELEASED = Path(__file__).with_name("released")
EXPECTED = json.loads((RELEASED / "answers.json").read_text())
# Every 32nd value, from the release that made them.
EMBEDDING = [0.1191, -0.0563, 1.0534, -0.008, -0.0356, 0.1718, 0.0955, 2.7362]


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda line: f"{line['model']}-{line['source']}")
def test_a_released_checkpoint_gives_the_answer_that_it_gave(expected, tmp_path):
    recording = motorfm.read(RELEASED / expected["source"], **expected["facts"])
    motorfm.load(RELEASED / expected["model"]).save(tmp_path / "again")
    for model in map(motorfm.load, (RELEASED / expected["model"], tmp_path / "again")):
        diagnosis = model.diagnose(recording)
        # A later release may fill a level that was empty.
        assert {
            level: word for level, word in expected["answer"].items() if word
        }.items() <= diagnosis.answer.items()
        assert diagnosis.health == pytest.approx(expected["health"], abs=0.02)
        if model.kind == "finetuned":
            # The verdict may be more careful than it was, but the head must be as sure.
            confidence = model.predict(model.measure(recording)).confidence
            assert confidence == pytest.approx(expected["confidence"], abs=0.01)


def test_format_1_takes_a_fast_shaft_in_little_memory():
    model, fast = motorfm.load(RELEASED / "format-1-finetuned"), recording(samples(seconds=1), rpm=60_000)
    tracemalloc.start()
    model.diagnose(fast)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize("name", ["vibration-finetuned", "current-finetuned", "baseline", "backbone"])
def test_checkpoints_of_real_machines_keep_their_answers(shared, name):
    model = motorfm.load(shared / "released" / name)
    lines = map(json.loads, (shared / "released/answers.jsonl").read_text().splitlines())
    for said in (line for line in lines if line["model"] == name):
        machine, file = said["file"].split("/")
        facts = {"channel": "bearing1"} if machine == "ims" else {}
        row = next(
            row for row in motorfm.read_manifest(shared / "data" / machine, **facts) if row.source == file
        )
        diagnosis = model.diagnose(row.read())
        assert diagnosis.alarm == said["alarm"]
        assert said["answer"]["state"] == "healthy" or diagnosis.action != "none"
        if name == "backbone":
            assert "the shipped model named them" in " ".join(diagnosis.warnings)
        elif said["status"] == "ok":
            assert {
                level: word for level, word in said["answer"].items() if word
            }.items() <= diagnosis.answer.items()


def test_a_backbone_of_format_1_can_be_fine_tuned(shared):
    kinds = ["sound", "outer"] * 2
    taught = [recording(samples(kind, seconds=1, seed=seed)) for seed, kind in enumerate(kinds)]
    model = motorfm.finetune.fit(taught, kinds, backbone=shared / "released/backbone", unfreeze=0)
    assert model.diagnose(recording(samples("outer", seconds=1, seed=9))).answer == {"label": "outer"}


def test_format_1_gives_the_embedding_that_it_gave():
    heard = motorfm.read(RELEASED / "simulated-outer.flac", **EXPECTED[0]["facts"])
    embedding = motorfm.load(RELEASED / "format-1-baseline").embed(heard)
    np.testing.assert_allclose(embedding[0, 0, ::32], EMBEDDING, atol=2e-3)
