from dataclasses import dataclass

import numpy as np
import pytest
import torch

from motorfm.backbone.training.batches import Batches
from motorfm.backbone.training.cache import build_shards
from motorfm.backbone.training.corpus import Part
from motorfm.backbone.training.examples import Example, unknown_truth


@dataclass
class Marked:
    """Eight pairs, whose views hold the shard's number, the pair's and their side."""

    number: int
    architecture = "waveform"

    def examples(self):
        for pair, side in np.ndindex(8, 2):
            yield Example("vibration", np.array([[self.number, pair, side]], np.float32), unknown_truth())


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marked")
    paths = [folder / f"{number}.arrow" for number in range(40)]
    build_shards({path: Marked(number) for number, path in enumerate(paths)}, workers=1)
    return paths


@pytest.fixture
def shares(paths):
    """A source of eight families in shards 0 to 3, and one of recordings 4 to 39."""
    return [(Part(True, paths[:4], 8), 0.3), (Part(False, paths[4:], 36), 0.7)]


def batches(shares, seed=0, *place):
    return Batches(shares, {"vibration": (1, 3)}, 8, (seed,), *place)


def marks(batch):
    return batch["vibration"].views[:, 0]


def test_neighbouring_rows_are_a_pair_and_every_pair_can_be_drawn(shares):
    drawn = torch.cat([marks(batches(shares)[step]) for step in range(60)])
    assert torch.equal(drawn[0::2, :2], drawn[1::2, :2])
    assert drawn[:, 2].tolist() == [0, 1] * (len(drawn) // 2)
    assert [len(column.unique()) for column in drawn.T] == [40, 8, 2]


def test_a_family_is_drawn_whole(shares):
    batch = batches(shares[:1])[3]
    for draw in batch["vibration"].draws.unique():
        shard, pair, _ = marks(batch)[batch["vibration"].draws == draw].T
        assert (len(shard.unique()), pair.unique().tolist()) in [(1, [0, 1, 2, 3]), (1, [4, 5, 6, 7])]


def test_sources_are_drawn_by_their_share_and_not_their_size(shares):
    stream = batches(shares)
    drawn = torch.cat([marks(stream[step]) for step in range(200)])
    assert (drawn[:, 0] < 4).float().mean() == pytest.approx(0.3, abs=0.04)


def test_a_batch_depends_on_its_seed_and_step_alone(shares):
    stream = batches(shares)
    seventh = marks(stream[7])
    assert not torch.equal(marks(stream[8]), seventh)
    assert not torch.equal(marks(batches(shares, 1)[7]), seventh)
    assert torch.equal(marks(stream[7]), seventh)


def test_a_cache_on_the_device_gives_the_same_batches(shares, monkeypatch):
    mapped, resident = batches(shares)[5], batches(shares)
    resident.table.move_to(torch.device("cpu"))
    monkeypatch.setattr("motorfm.backbone.training.batches.open_shard", None)
    assert all(map(torch.equal, resident[5]["vibration"], mapped["vibration"]))


def test_no_recording_is_its_own_negative_in_any_process(shares):
    for step in range(10):
        drawn = torch.cat([marks(batches(shares[1:], 0, process, 3)[step]) for process in range(3)])
        assert len(drawn[:, 0].unique()) == 24
