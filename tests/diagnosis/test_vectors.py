import copy
import pickle

import datasets
import numpy as np
import pytest
import soundfile
import torch
from distributed import Client, LocalCluster
from pyarrow import parquet

import motorfm
from motorfm import Recording
from motorfm.cli import main
from motorfm.data_registry.simulators.current import CurrentMachine
from motorfm.data_registry.simulators.induction import InductionMotor
from motorfm.data_registry.simulators.vibration import example_machine

RATE = int(example_machine("sound", "sound").sample_rate)


def signal(bearing="sound", seconds=2, seed=0):
    (group,) = example_machine(bearing, "sound").record(np.random.default_rng(seed), seconds, 1780).groups
    return group.read(0, group.length)[0]


def test_the_torch_network_gives_the_embeddings_from_the_input_that_the_model_makes(shipped):
    current = CurrentMachine(InductionMotor()).record(np.random.default_rng(0), 3)
    shaken = Recording(np.column_stack([signal("inner", 3), signal("sound", 3)]), RATE)
    both = Recording.of([*shaken.groups, *current.groups], shaken.machine)
    embeddings, network = shipped.embed(both), shipped.network()
    assert embeddings.shape == (3, 3, 256)
    for modality, channels in (("vibration", slice(2)), ("current", slice(2, 3))):
        views = torch.from_numpy(shipped.network_input(both, modality))
        given = network(views.flatten(0, 1), modality).unflatten(0, views.shape[:2])
        np.testing.assert_allclose(given.detach(), embeddings[:, channels], atol=1e-4)


def test_a_fault_on_one_channel_or_in_part_of_a_recording_is_what_the_whole_is_like(shipped):
    quiet = [signal(seed=seed) for seed in (1, 2)]
    partly = np.concatenate([signal(seconds=12, seed=3), signal("outer", 6, 4)])
    whole = [np.stack([*quiet, signal("outer", seed=5)]), partly]
    known = shipped.embed_batch([signal(name) for name in ("sound", "inner", "outer")], sample_rate=RATE)
    vectors = shipped.embed_batch(whole, sample_rate=RATE)
    assert (vectors[:, :128] @ known[:, :128].T).argmax(1).tolist() == [2, 2]
    np.testing.assert_allclose(np.linalg.norm(vectors.reshape(-1, 128), axis=1), 1, atol=1e-5)


def test_the_command_writes_a_row_for_each_case_even_if_it_fails(shipped, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", signal("inner"), RATE, "FLOAT")
    (tmp_path / "m.csv").write_text("file,asset,source\nlost.wav,P1,x\na.wav,P2,y\n")
    assert main(["embed", "--manifest", "m.csv", "--out", "e.parquet"]) == 2
    assert "no file" in capsys.readouterr().err
    lost, read = parquet.read_table("e.parquet").to_pylist()
    assert (lost["source"], lost["embedding"], read["asset"], read["error"]) == ("lost.wav", None, "P2", None)
    (expected,) = shipped.embed_batch([motorfm.read("a.wav")])
    assert (read["embedding"], read["fault_embedding"]) == (expected.tolist(), expected[:128].tolist())


def test_the_command_replaces_only_its_own_file_and_only_with_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", signal(), RATE, "FLOAT")
    datasets.Dataset.from_dict({"x": signal()}).to_parquet("recording.parquet")
    assert main(["embed", "a.wav", "--out", "e.parquet"]) == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for given in (
        "a.wav --out e.parquet",
        "a.wav --out e.csv",
        "b.wav --out e.parquet --force",
        "a.wav --out recording.parquet --force",
    ):
        assert main(["embed", *given.split()]) == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert main(["embed", "a.wav", "a.wav", "--out", "e.parquet", "--force"]) == 0
    assert parquet.read_table("e.parquet").num_rows == 2


def test_a_pickled_model_answers_alike_and_carries_no_windows(example_model, tmp_path):
    recording = Recording(signal("inner"), RATE, rpm=1780, bearing="6205")
    model, sent = pickle.loads(pickle.dumps((example_model, recording)))
    assert pickle.loads(pickle.dumps(model.diagnose(sent))) == example_model.diagnose(recording)
    model.save(tmp_path / "sent")
    copy.deepcopy(example_model).save(tmp_path / "copied")
    assert [(tmp_path / name / "windows.safetensors").exists() for name in ("sent", "copied")] == [
        False,
        True,
    ]


@pytest.fixture(scope="module")
def fleet(example_model):
    signals = [signal(name, 1) for name in ("sound", "inner", "outer", "inner")]
    return signals, [example_model.diagnose(Recording(each, RATE, rpm=1780)).confidence for each in signals]


def test_datasets_maps_a_model_in_two_processes(example_model, fleet):
    signals, expected = fleet
    mapped = datasets.Dataset.from_dict({"samples": signals}).map(
        lambda row: {
            "state": example_model.diagnose(Recording(row["samples"], RATE, rpm=1780)).confidence["state"]
        },
        num_proc=2,
    )
    assert list(mapped["state"]) == pytest.approx([each["state"] for each in expected])


def test_a_dask_cluster_diagnoses_recordings(example_model, fleet, tmp_path):
    signals, expected = fleet
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster, Client(cluster) as client:
        diagnoses = client.gather(
            client.map(example_model.diagnose, [Recording(s, RATE, rpm=1780) for s in signals])
        )
    assert [diagnosis.confidence for diagnosis in diagnoses] == expected
