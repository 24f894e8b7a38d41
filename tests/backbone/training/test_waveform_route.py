from starlette.testclient import TestClient

import motorfm
from motorfm.backbone import checkpoint
from motorfm.finetune import layers
from motorfm.serve.app import create_app
from motorfm.serve.settings import Settings
from tests.backbone.training.jobs import Job, write_recording

FIRST_LAYER = "backbone.stems.vibration.conv.weight"


def test_the_papers_network_is_pretrained_fine_tuned_and_served(options, tmp_path, monkeypatch):
    # This network costs 20 times the other, so it is tuned on a token batch.
    monkeypatch.setattr(layers, "FEWEST_STEPS", 2)
    monkeypatch.setattr(layers, "VIEWS_PER_STEP", 4)
    for seed, state in enumerate(("healthy", "faulty")):
        for seconds in (1.0, 1.1):
            write_recording(tmp_path / "pumps" / state / f"{seconds}.wav", seed, seconds=seconds)
    flags = ("--architecture", "waveform", "--steps", 1, "--batch-pairs", 2, "--variants", 2)
    Job(tmp_path / "pumps", *options, *flags, "--out", tmp_path / "backbone").succeeded()

    model = motorfm.finetune.fit(tmp_path / "pumps", backbone=tmp_path / "backbone", score=False)
    model.save(tmp_path / "models" / "paper")
    before, after = checkpoint.load(tmp_path / "backbone"), checkpoint.load(tmp_path / "models" / "paper")
    assert after.backbone.architecture == "waveform"
    assert (before.tensors[FIRST_LAYER] == after.tensors[FIRST_LAYER]).all()

    with TestClient(create_app(Settings(models=tmp_path / "models")), "http://localhost") as client:
        for seed, state in enumerate(("healthy", "faulty")):
            file = write_recording(tmp_path / "new.wav", seed, seconds=1.3)
            reply = client.post("/v1/diagnose", files={"file": file.read_bytes()}, data={"model": "paper"})
            assert reply.json()["answer"]["state"] == state
            assert reply.json()["confidence"] == model.diagnose(motorfm.read(file)).to_dict()["confidence"]
