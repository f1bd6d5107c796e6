"""Finds a timm model's weights, and pools its activations. PyTorch is imported on first use."""

import hashlib
import importlib.util
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent._utils.files import expand_path
from texent._utils.parallel import get_core_count, map_in_threads

_MODEL_FILES = "config.json", "model.safetensors"  # Other weight formats can run code.
_DEPTH_COUNT = 4


def _download_model(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = name.removeprefix("hf-hub:")
    try:
        if "/" not in repository and "." not in repository:  # An architecture's default weights.
            import timm

            repository = timm.get_pretrained_cfg_value(repository, "hf_hub_id").rstrip("/")
        elif "/" not in repository:
            repository = f"timm/{repository}"
        for file_name in _MODEL_FILES:
            path = try_to_load_from_cache(repository, file_name)
            path = path if isinstance(path, str) else hf_hub_download(repository, file_name)
    except Exception as error:  # The hub client raises many unrelated types.
        raise TexentError(
            f"the model '{name}' is not a directory and cannot be downloaded from Hugging Face "
            f"({type(error).__name__}). Check the name and the network, or copy its "
            f"{' and '.join(_MODEL_FILES)} to a directory and set pretrained's `model` to that."
        ) from None
    return Path(path).parent


@cache
def locate_model(name: str) -> Path:
    """Return the directory of a model's files, downloading them if `name` is no directory."""
    if not all(map(importlib.util.find_spec, ("timm", "torch"))):
        raise TexentError(
            "the descriptor pretrained needs PyTorch and timm. Install the extra "
            "texent[pretrained], with pip install '.[pretrained]' in a clone."
        )
    directory = expand_path(name)
    if not directory.is_dir():
        return _download_model(name)
    if missing := [file for file in _MODEL_FILES if not (directory / file).is_file()]:
        raise TexentError(f"{directory}: is not a timm model: it lacks {' and '.join(missing)}.")
    return directory


@cache
def _hash_model_files(directory: Path, modification_times: tuple[int, ...]) -> str:
    digest = hashlib.sha256()
    for file_name in _MODEL_FILES:
        with (directory / file_name).open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def compute_weights_digest(name: str) -> str:
    """Return the SHA-256 digest of a model's architecture and weights."""
    directory = locate_model(name)
    times = tuple((directory / file_name).stat().st_mtime_ns for file_name in _MODEL_FILES)
    return _hash_model_files(directory, times)


@contextmanager
def _use_torch() -> Iterator[Any]:
    """Run PyTorch without gradients, on texent's number of cores."""
    import torch

    thread_count = torch.get_num_threads()
    torch.set_num_threads(get_core_count())
    try:
        with torch.inference_mode():
            yield torch
    finally:
        torch.set_num_threads(thread_count)


class Network:
    """A timm model on the GPU if there is one, and otherwise on the CPU."""

    def __init__(self, directory: Path) -> None:
        import timm
        import torch

        try:
            model = timm.create_model(f"local-dir:{directory}", pretrained=True, num_classes=0)
        except Exception as error:  # Any part of the files may be invalid.
            raise TexentError(f"{directory}: timm cannot load this model: {error}") from None
        if not hasattr(model, "forward_intermediates"):
            raise TexentError(f"{directory}: this architecture exposes no intermediate features.")
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.model, self.config = model.eval().to(self.device), model.pretrained_cfg
        self.is_transformer = isinstance(model, timm.models.VisionTransformer)
        self.size_multiple = model.patch_embed.patch_size[0] if self.is_transformer else 1
        if self.is_transformer:  # Interpolate the position embedding for each input size.
            model.dynamic_img_size, model.patch_embed.strict_img_size = True, False
            model.patch_embed.flatten, model.patch_embed.output_fmt = False, "NHWC"
        has_fixed_size = self.config.get("fixed_input_size") and not self.is_transformer
        self.fixed_shape = tuple(self.config["input_size"][1:]) if has_fixed_size else None
        stage_count = len(model.feature_info)
        self.stages = sorted({-(-stage_count * n // _DEPTH_COUNT) - 1 for n in range(1, 5)})

    def map_batches[T](self, function: Callable[[T], Array], batches: Sequence[T]) -> list[Array]:
        """Apply `function` to each batch. On a CPU, a batch per core is the fastest split."""
        if self.device != "cpu" or len(batches) < get_core_count():
            return list(map(function, batches))
        with _use_torch():  # Restores the thread count, which the threads set concurrently.
            return list(map_in_threads(function, batches))

    def compute_features(
        self, images: Array, masks: Sequence[Array] | None, shape: tuple[int, int]
    ) -> Array:
        """Return the mean activation at four depths, and a transformer's class token.

        `images` has shape (n, height, width, 3) and values from 0 to 255, and is resized to
        `shape`. With `masks`, each position is weighted by its fraction inside the mask.
        """
        with _use_torch() as torch:
            functional = torch.nn.functional
            batch = torch.from_numpy(images).to(self.device).permute(0, 3, 1, 2) / 255
            if (shape := self.fixed_shape or shape) != batch.shape[2:]:
                batch = functional.interpolate(batch, shape, mode="bicubic", antialias=True)
            mean, std = (
                batch.new_tensor(self.config[key])[:, None, None] for key in ("mean", "std")
            )
            final, activations = self.model.forward_intermediates(
                (batch - mean) / std, indices=self.stages, norm=True
            )
            weights = batch.new_tensor(np.array(masks) if masks else np.ones((1, 1, 1)))[:, None]
            features = []
            for activation in activations:
                fractions = functional.adaptive_avg_pool2d(weights, activation.shape[2:])
                means = (activation * fractions).sum((2, 3)) / fractions.sum((2, 3))
                # The square root compresses the skewed means of rectified activations.
                features.append(means if self.is_transformer else means.sign() * means.abs().sqrt())
            if self.is_transformer and self.model.has_class_token:
                features.append(final[:, 0])
            return np.asarray(torch.cat(features, dim=1).cpu().numpy())


@cache
def load_network(name: str, weights_digest: str | None) -> Network:
    """Return the network, loading it once per process and version of its weights."""
    return Network(locate_model(name))
