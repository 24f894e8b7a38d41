import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from motorfm.backbone.checkpoint import Checkpoint
from motorfm.backbone.configs import BackboneConfig
from motorfm.backbone.encoder import FEATURES, VIEWS_PER_RUN, Encoder
from motorfm.backbone.training.networks import ARCHITECTURES, load_network, network_tensors
from motorfm.backbone.views.vibration import FACTS, Fact
from motorfm.data_registry.errors import InputError


def random_checkpoint(architecture):
    """Its batch norms are far from the identity, so that a graph which mistook one would show."""
    torch.manual_seed(0)
    rng, tensors = np.random.default_rng(0), network_tensors(ARCHITECTURES[architecture]())
    for name, tensor in tensors.items():
        if ".norm." in name:
            tensor += rng.uniform(-0.5, 0.5, tensor.shape)
        else:
            tensor *= 2  # or the input would fade away over 15 layers
    return Checkpoint(BackboneConfig(architecture=architecture, view_version=1), tensors)


def random_views(architecture, count, modality="vibration"):
    shape = ARCHITECTURES[architecture]().shapes[modality]
    views = np.random.default_rng(1).standard_normal((count, *shape), np.float32)
    if (architecture, modality) == ("detector", "vibration"):
        views[:, FACTS, : len(Fact)] = 29.3, 3.6, 5.4, 4.7, 0.02, 1000, 0.5, 3, 1, 1.2
        views[0, FACTS, : Fact.SPREAD] = 0
    return views


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("modality", ["vibration", "current"])
def test_the_committed_graph_computes_what_torch_does(architecture, modality):
    saved, views = random_checkpoint(architecture), random_views(architecture, 3, modality)
    with torch.no_grad():
        network = load_network(saved)
        outputs = network.outputs(network.maps({modality: torch.from_numpy(views)}))
    for computed, expected in zip(Encoder(saved).run(views, modality), outputs, strict=False):
        tolerance = 2e-5 * expected.abs().max().item()
        assert (expected[0] - expected[1]).abs().max() > 100 * tolerance
        np.testing.assert_allclose(computed, expected, atol=tolerance)


def test_a_views_embedding_does_not_depend_on_its_batch_or_thread():
    views = random_views("detector", 2 * VIEWS_PER_RUN + 1)
    encoder = Encoder(random_checkpoint("detector"))
    with ThreadPoolExecutor(4) as pool:
        alone = np.concatenate(list(pool.map(lambda view: encoder.embed(view[None], "vibration"), views)))
    np.testing.assert_allclose(encoder.embed(views, "vibration"), alone, atol=1e-5 * np.abs(alone).max())
    assert encoder.embed(views[:0], "vibration").shape == (0, FEATURES)


@pytest.mark.parametrize("replacement", [None, np.zeros((3, 3), np.float32)])
def test_weights_that_do_not_fit_are_refused(replacement):
    saved = random_checkpoint("detector")
    tensors = saved.tensors | {"backbone.layers.3.conv.weight": replacement}
    wrong = replace(saved, tensors={name: tensor for name, tensor in tensors.items() if tensor is not None})
    with pytest.raises(InputError, match="do not fit"):
        Encoder(wrong).embed(random_views("detector", 1), "vibration")
    with pytest.raises(InputError, match="do not fit"):
        load_network(wrong)


@pytest.mark.parametrize("architecture", ["transformer", "../graphs/detector"])
def test_an_unknown_architecture_is_refused(architecture):
    with pytest.raises(InputError, match="does not know the architecture"):
        Encoder(Checkpoint(BackboneConfig(architecture=architecture, view_version=1), {}))


@pytest.mark.parametrize(("architecture", "sees_far"), [("detector", True), ("waveform", False)])
def test_the_papers_network_sees_31_samples_and_the_detector_the_whole_axis(architecture, sees_far):
    network = load_network(random_checkpoint(architecture))
    views = torch.from_numpy(random_views(architecture, 1)).requires_grad_()
    maps = network.maps({"vibration": views})
    maps[..., maps.shape[-1] // 2].sum().backward()
    assert 1 + len(network.layers) == 15
    assert views.grad[0].any(0).sum() == (views.shape[-1] if sees_far else 31)


def test_the_encoder_does_not_import_torch():
    code = "import sys, motorfm.backbone.encoder; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
