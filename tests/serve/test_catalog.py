import re
import shutil

import pytest

import motorfm
from benchmarks.serving import counts, variant
from motorfm.backbone.checkpoint import CONFIG, WEIGHTS, WINDOWS, save


@pytest.fixture
def models(tmp_path):
    save(variant(0), tmp_path / "models/pump")
    return tmp_path / "models"


def listed(client):
    return {model["name"]: model for model in client.get("/v1/models").json()["models"]}


def served_hash(client, wav, name="pump"):
    answer = client.upload(wav, model=name).json()
    assert answer.get("model") == name, answer
    return answer["model_sha256"]


def test_a_new_or_replaced_checkpoint_answers_the_very_next_request(start, models, wav):
    client = start(models=models)
    assert served_hash(client, wav) == variant(0).sha256()
    for seed, name in enumerate(["pump", "Lüfter 2"], 1):
        save(variant(seed), models / name, force=True)
        assert served_hash(client, wav, name) == variant(seed).sha256()
    assert client.upload(wav).json()["model_sha256"] == motorfm.load().sha256


def test_fine_tuned_and_baseline_models_are_served_side_by_side(start, taught, example):
    client, wav = start(models=taught), (example / "new/inner.wav").read_bytes()
    assert [listed(client)[name]["kind"] for name in ("pump", "route")] == ["finetuned", "baseline"]
    assert client.upload(wav, model="pump", unit="m/s2").json()["answer"]["location"] == "inner"
    assert client.upload(wav, model="route", unit="m/s2", asset="P-101").json()["health"] > 1


def test_no_operation_gives_away_the_windows_that_a_model_keeps(start, taught, example):
    """Every answer is the same with them as without them."""
    wav, answers = (example / "new/inner.wav").read_bytes(), []
    shutil.copytree(taught, stripped := taught.with_name("stripped"), ignore=shutil.ignore_patterns(WINDOWS))
    assert (taught / "pump" / WINDOWS).exists() and (taught / "route" / WINDOWS).exists()
    for client in (start(models=taught), start(models=stripped)):
        responses = [client.get("/v1/models")] + [
            client.upload(wav, f"/v1/{operation}", model=model, unit="m/s2", asset="P-101")
            for operation in ("diagnose", "embed", "report")
            for model in ("pump", "route")
        ]
        assert {response.status_code for response in responses} == {200}
        answers.append([re.sub(r"(?s)<footer.*</footer>", "", response.text) for response in responses])
    assert answers[0] == answers[1]


@pytest.mark.parametrize(("file", "content"), [(WEIGHTS, b"cut"), (CONFIG, b"{"), (CONFIG, b"{}")])
def test_a_damaged_checkpoint_is_reported_while_the_previous_version_serves(
    start, models, wav, file, content
):
    client = start(models=models)
    (models / "pump" / file).write_bytes(content)
    assert served_hash(client, wav) == variant(0).sha256()
    assert "damaged" in listed(client)["pump"]["problem"]
    assert str(models) not in listed(client)["pump"]["problem"]
    assert counts(client.get("/metrics").text, "motorfm_model_damaged", "model") == {"pump": 1}
    shutil.rmtree(models / "pump")
    save(variant(1), models / "pump")
    assert served_hash(client, wav) == variant(1).sha256()
    assert listed(client)["pump"]["problem"] is None


def test_weights_that_pass_their_checksum_but_cannot_run_replace_nothing(start, models, wav):
    client, misfit = start(models=models), variant(1)
    misfit.tensors["backbone.layers.3.conv.weight"] = misfit.tensors["backbone.layers.3.conv.weight"][:5]
    save(misfit, models / "pump", force=True)
    assert served_hash(client, wav) == variant(0).sha256()
    assert "do not fit" in listed(client)["pump"]["problem"]


def test_a_checkpoint_that_was_never_sound_gives_no_other_models_answer(start, models, wav):
    (models / "pump" / WEIGHTS).unlink()
    response = start(models=models).upload(wav, model="pump")
    assert response.status_code == 409
    assert str(models) not in response.text


def test_a_removed_checkpoint_outlives_only_the_gap_of_a_replacement(start, models, wav, monkeypatch):
    client = start(models=models)
    shutil.rmtree(models / "pump")
    assert served_hash(client, wav) == variant(0).sha256()
    monkeypatch.setattr("motorfm.serve.catalog.GRACE_S", 0)
    assert client.upload(wav, model="pump").status_code == 404


def test_a_name_cannot_reach_outside_the_folder(start, models, wav):
    outside = models.parent / "outside"
    save(variant(1), outside)
    (models / "link").symlink_to(outside)
    client = start(models=models)
    for name in ("../outside", str(outside), "pump/../../outside", ".", "pump\0"):
        assert client.upload(wav, model=name).status_code == 404
    assert "outside the models folder" in client.upload(wav, model="link").json()["detail"]


def test_a_folder_cannot_take_the_shipped_models_name(start, models, wav):
    shipped = motorfm.load()
    (models / "pump").rename(models / shipped.name)
    client = start(models=models)
    assert served_hash(client, wav, shipped.name) == shipped.sha256
    assert "Rename" in listed(client)[shipped.name]["problem"]
