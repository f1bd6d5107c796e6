"""Pooled features of a pretrained network."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import batched
from math import prod, sqrt
from typing import override

import numpy as np
from pydantic import Field

from texent._kernels.masks import fill_outside_mask
from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent.descriptors.base import BaseDescriptor
from texent.descriptors.networks import compute_weights_digest, load_network
from texent.images.channels import resolve_channel_names
from texent.images.image import Image

_MIN_SIDE, _MAX_SIDE = 126, 224  # of the network's input, unless `size` is set
_MAX_ASPECT_RATIO = 4
_BATCH_PIXELS = {"cpu": 2**18, "cuda": 2**23}


def _convert_to_three_channels(window: Image) -> Array:
    data = window.data if window.mask is None else fill_outside_mask(window.data, window.mask)
    last = len(window.channels) - 1
    return np.atleast_3d(data)[..., [0, min(1, last), last]]


class Pretrained(BaseDescriptor):
    """Mean activations of a timm model at four depths, and a transformer's class token.

    References
    ----------
    M. Oquab and others, "DINOv2: Learning Robust Visual Features without Supervision", 2023.
    """

    name = "pretrained"
    supports_masks = supports_channels = full_precision = True
    supports_fork = False  # PyTorch uses every core, and a GPU cannot be shared after a fork.

    channels: str = "all"
    model: str = "vit_small_patch14_dinov2.lvd142m"
    size: int | None = Field(default=None, ge=32, le=1024)
    weights: str | None = None  # their digest, set by `expand_parts` and stored in a model file

    @override
    def expand_parts(self, channels: tuple[str, ...]) -> list[BaseDescriptor]:
        """Return one part for every three channels."""
        digest = compute_weights_digest(self.model)
        if self.weights not in (None, digest):
            raise TexentError(
                f"the weights of '{self.model}' have the digest {digest[:12]}, but "
                f"{self.weights[:12]} is required. Restore the earlier weights, or train again."
            )
        triples = batched(resolve_channel_names(self.channels, channels), 3, strict=False)
        return [self.replace(channels=",".join(names), weights=digest) for names in triples]

    @cached_property
    @override
    def prefix(self) -> str:
        if self.channels in ("all", "grey", "red,green,blue"):
            return super().prefix
        return f"{super().prefix}_{self.channels.replace(',', '+')}"

    def _get_input_shape(self, shape: tuple[int, int], multiple: int) -> tuple[int, int]:
        """Scale the shorter side to `size`, or into the default range, keeping the aspect ratio."""
        side = self.size or min(max(min(shape), _MIN_SIDE), _MAX_SIDE)
        scale = min(side / min(shape), side * sqrt(_MAX_ASPECT_RATIO / prod(shape)))
        height, width = (max(round(length * scale / multiple), 1) * multiple for length in shape)
        return height, width

    @override
    def measure(self, window: Image) -> Array:
        return np.asarray(self.measure_batch([window])[0])

    @override
    def measure_batch(self, windows: Sequence[Image]) -> Array:
        network = load_network(self.model, self.weights)
        indices_by_shape = defaultdict(list)
        for index, window in enumerate(windows):
            indices_by_shape[window.shape].append(index)
        batches: list[tuple[int, ...]] = []
        for shape, indices in indices_by_shape.items():
            pixel_count = prod(self._get_input_shape(shape, network.size_multiple))
            batch_size = max(1, _BATCH_PIXELS[network.device] // pixel_count)
            batches += batched(indices, batch_size, strict=False)

        def compute_features(indices: tuple[int, ...]) -> Array:
            batch, masks = [windows[index] for index in indices], None
            shape = batch[0].shape
            if any(window.mask is not None for window in batch):
                masks = [np.ones(shape, bool) if w.mask is None else w.mask for w in batch]
            images = np.stack([_convert_to_three_channels(window) for window in batch])
            input_shape = self._get_input_shape(shape, network.size_multiple)
            return network.compute_features(images, masks, input_shape)

        features = np.vstack(network.map_batches(compute_features, batches))
        return features[np.argsort(np.concatenate(batches))]
