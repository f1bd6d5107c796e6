"""The default descriptor. docs/default-recipe.md describes the method and how it was chosen."""

from functools import cached_property
from typing import ClassVar, override

import numpy as np

from texent._kernels.jet_features import compute_features, list_feature_names
from texent._kernels.jet_measurement import Layout, measure_cells, measure_window
from texent._kernels.masks import Shape
from texent._utils import limits
from texent._utils.arrays import Array
from texent.descriptors.base import BaseDescriptor, Descriptor
from texent.images.channels import parse_channel_names
from texent.images.image import Image
from texent.images.preprocessing import Preprocessor

_CELL_MULTIPLE = 4  # Cell edges must coincide with pixels of the coarsest octave.
# In smaller windows, the surrounding pixels shift the features enough to double false alarms.
_MIN_SHARED_SIDE = 32


def _snap_edges(starts: Array, side: int, length: int) -> tuple[Array, Array, Array]:
    """Return cell edges near the windows' edges, and each window's first and last one."""
    first = starts - starts % _CELL_MULTIPLE
    last = np.minimum(starts + side + -(starts + side) % _CELL_MULTIPLE, length)
    edges = np.union1d(first, last)
    return edges, np.searchsorted(edges, first), np.searchsorted(edges, last)


class Jets(BaseDescriptor):
    """Means and log-covariances of Gaussian-derivative invariants, in three octaves.

    `rotation` omits the columns that depend on direction, and `lighting` those that depend on
    contrast, colour and brightness.
    """

    name = "jets"
    version = 2
    feature_parameters: ClassVar = "rotation", "lighting"
    supports_masks = supports_channels = full_precision = True
    channels: str = "all"
    rotation: bool = False
    lighting: bool = False

    @property
    def _channel_count(self) -> int:
        return self.channels.count(",") + 1

    @property
    def _layout(self) -> Layout:
        if self._channel_count == 1:
            return "grey"
        return "rgb" if self.channels == "red,green,blue" else "bands"

    @cached_property
    def _columns(self) -> dict[int, str]:
        """The name of each kept column by its index."""
        limits.check_range(
            "the number of channels", self._channel_count, 1, limits.MAX_JET_CHANNELS
        )
        is_omitted = {"direction": self.rotation, "lighting": self.lighting}
        names = list_feature_names(self._layout, self._channel_count)
        return {i: name for i, name in enumerate(names) if not is_omitted.get(name.split("_")[0])}

    @override
    def measure(self, window: Image) -> Array:
        return measure_window(np.atleast_3d(window.data), self._layout, window.mask)

    @override
    def measure_overlapping(
        self, image: Preprocessor, corners: Array, shape: Shape, approximate: bool
    ) -> Array | None:
        if not approximate or min(shape) < _MIN_SHARED_SIDE or self.scale > 1 or self.normalize:
            return None
        whole = image.convert_window(self.preprocessing)
        rows, top, bottom = _snap_edges(corners[:, 0], shape[0], whole.shape[0])
        columns, left, right = _snap_edges(corners[:, 1], shape[1], whole.shape[1])
        cells = measure_cells(np.atleast_3d(whole.data), self._layout, rows, columns, whole.mask)
        sums = np.pad(cells, ((1, 0), (1, 0), (0, 0))).cumsum(axis=0).cumsum(axis=1)
        return np.asarray(
            sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        )

    @override
    def compute_features(self, measurements: Array) -> Array:
        return compute_features(measurements, self._channel_count)[:, list(self._columns)]

    @override
    def get_feature_names(self) -> list[str]:
        return list(self._columns.values())


class Default(Descriptor):
    """`jets` on all channels, with invariances decided in each fold and with augmentation."""

    name = "default"
    channels: str = "auto"
    rotation: bool = False
    normalize: bool = False
    augment: bool = True

    @override
    def model_post_init(self, context: object, /) -> None:
        parse_channel_names(self.channels)

    @override
    def expand_parts(self, channels: tuple[str, ...]) -> list[BaseDescriptor]:
        selection = "all" if self.channels.lower() == "auto" else self.channels
        jets = Jets(channels=selection, rotation=self.rotation, lighting=self.normalize)
        return jets.expand_parts(channels)

    @override
    def get_column_names(self, part: BaseDescriptor, feature_count: int) -> list[str]:
        return [f"{self.name}_{name}" for name in super().get_column_names(part, feature_count)]
