"""The pretrained descriptor. Most tests need the extra, and download two models."""

import importlib.util
import shutil
from pathlib import Path

import numpy as np
import pytest

import texent
from tests.support import SMOOTHNESS, create_texture, run_cli
from texent import TexentError
from texent.descriptors import networks
from texent.descriptors.pretrained import Pretrained

RESNET = "resnet18.a1_in1k"
needs_extra = pytest.mark.skipif(
    not importlib.util.find_spec("timm"), reason="needs the extra texent[pretrained]"
)


def test_missing_extra_is_named(directory, monkeypatch):
    networks.locate_model.cache_clear()
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    error = run_cli("extract", directory, "-d", "pretrained", status=1).stderr
    assert "texent[pretrained]" in error


@needs_extra
def test_default_model_equals_timm():
    import timm
    import torch

    images = np.array([create_texture(seed, shape=(126, 140, 3)) for seed in range(2)])
    model = timm.create_model(Pretrained().model, pretrained=True, dynamic_img_size=True).eval()
    mean, std = (np.array(model.pretrained_cfg[key]) for key in ("mean", "std"))
    batch = torch.tensor((images / 255 - mean) / std).float().permute(0, 3, 1, 2)
    with torch.no_grad():
        blocks = model.get_intermediate_layers(batch, [2, 5, 8, 11], norm=True)
        expected = torch.cat([*(tokens.mean(1) for tokens in blocks), model(batch)], dim=1)
    actual = texent.Describe("pretrained").fit_transform(list(images))
    np.testing.assert_allclose(actual, expected, atol=1e-3)


@needs_extra
def test_convolutional_model_follows_the_contract():
    texent.check_descriptor(Pretrained(model=RESNET, size=64))
    bands = texent.Image(create_texture(0, shape=(32, 32, 4)), channels=tuple("abcd"))
    table = texent.extract([bands], Pretrained(model=RESNET, size=64))
    assert len(set(table.names)) == 2 * (64 + 128 + 256 + 512)


@needs_extra
def test_cache_and_model_follow_the_weights(directory):
    local = Path(shutil.copytree(networks.locate_model(RESNET), "weights"))
    descriptor = {"concat": ["default", {"pretrained": {"model": "weights", "size": 64}}]}
    messages = []
    runtime = texent.Runtime(say=messages.append)
    for _ in range(2):
        texent.train(directory, descriptor, out="model", runtime=runtime)
    images = [create_texture(9, smoothness) for smoothness in SMOOTHNESS.values()]
    assert texent.predict("model", images).predicted == list(SMOOTHNESS)

    weights = bytearray((local / "model.safetensors").read_bytes())
    weights[-4] ^= 1
    (local / "model.safetensors").write_bytes(weights)
    with pytest.raises(TexentError, match="digest"):
        texent.predict("model", images)
    texent.train(directory, descriptor, runtime=runtime)
    assert [int(message.split()[2]) for message in messages] == [18, 0, 18]


@needs_extra
def test_unreachable_model_gives_the_remedy(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(TexentError, match=r"cannot be downloaded.*directory"):
        texent.extract([create_texture(0)], Pretrained(model="timm/absent"))
