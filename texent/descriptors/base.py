"""The descriptor interface: a cached measurement of pixels, and features derived from it."""

import json
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple, override

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from texent._kernels.masks import Shape, erode_mask, fill_outside_mask, get_bounding_box
from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent._utils.settings import Settings
from texent.images.channels import parse_channel_names, resolve_channel_names
from texent.images.image import Image
from texent.images.preprocessing import PreprocessingOptions, Preprocessor


class Axis(NamedTuple):
    """The independent variable of features that form a curve."""

    name: str
    values: Array
    quantity: str


class Descriptor(Settings):
    """Anything that a config can name as a descriptor: one `BaseDescriptor`, or several."""

    name: ClassVar[str]

    @abstractmethod
    def expand_parts(self, channels: tuple[str, ...]) -> list[BaseDescriptor]:
        """Return the parts to measure, in column order, on images with these `channels`."""

    def get_column_names(self, part: BaseDescriptor, feature_count: int) -> list[str]:
        """Return the table headings of the `feature_count` features of one of the parts."""
        names = part.get_feature_names() or map(str, range(1, feature_count + 1))
        return [f"{part.prefix}_{name}" for name in names]


class BaseDescriptor(Descriptor):
    """Base class of descriptors.

    A subclass sets `name`, declares its parameters as annotated fields, and implements
    `measure`. Instances are immutable pydantic models, so `pydantic.Field` can bound a parameter.

    A *measurement* costs a pass over the pixels and is cached. *Features* are a cheap function of
    measurements. The cache key is derived from `version` and all fields, except those listed in
    `feature_parameters`.

    Parameters
    ----------
    channels : str, default "grey"
        Comma-separated channel names, a colour space such as ``"rgb"``, or ``"all"``.
    scale : int, default 1
        Factor by which each window is downscaled before it is measured.
    normalize : bool, default False
        Whether each window is first given a standard brightness and contrast.

    Attributes
    ----------
    name : str
        The name in configs, and the prefix of column names.
    version : int, default 1
        Increase it when `measure` returns different values.
    feature_parameters : tuple of str
        Fields that affect only `compute_features`. Changing them reuses cached measurements.
    supports_masks : bool, default False
        Whether `measure` ignores the pixels outside ``window.mask``. If false, texent raises an
        error instead of passing a masked window.
    supports_channels : bool, default False
        Whether `measure` takes all channels at once. If false, each is measured separately.
    supports_fork : bool, default True
        Whether `measure` may run in worker processes. If false, it runs in the calling process.
    full_precision : bool, default False
        Whether high-bit-depth images arrive as unrounded float32 values from 0 to 255 instead of
        uint8. `scale` and `normalize` always give uint8.

    Examples
    --------
    >>> class Contrast(BaseDescriptor):
    ...     name = "contrast"
    ...     lag: int = 1
    ...
    ...     def measure(self, window):
    ...         pixels = window.data.astype(float)
    ...         return [abs(pixels[:, self.lag :] - pixels[:, : -self.lag]).mean()]
    >>> Contrast().measure_batch([Image(np.array([[0, 2, 6]], np.uint8))])
    array([[3.]])
    """

    version: ClassVar[int] = 1
    measurement_name: ClassVar[str] = ""  # Set by classes whose subclasses share one measurement.
    feature_parameters: ClassVar[tuple[str, ...]] = ()
    supports_masks: ClassVar[bool] = False
    supports_channels: ClassVar[bool] = False
    supports_fork: ClassVar[bool] = True
    full_precision: ClassVar[bool] = False

    channels: str = "grey"
    scale: int = Field(default=1, ge=1, le=16)
    normalize: bool = False

    @override
    def model_post_init(self, context: object, /) -> None:
        parse_channel_names(self.channels)

    @abstractmethod
    def measure(self, window: Image) -> ArrayLike:
        """Measure one window.

        Parameters
        ----------
        window : Image
            The requested channels, with values from 0 to 255. The pixels are read-only.

        Returns
        -------
        array_like
            A vector whose length is the same for every window.
        """

    def measure_batch(self, windows: Sequence[Image]) -> Array:
        """Measure several windows. Override this if batches are faster than single windows.

        Parameters
        ----------
        windows : sequence of Image
            As in `measure`. They may differ in size.

        Returns
        -------
        ndarray
            One row per window.
        """
        rows = [np.ravel(self.measure(window)) for window in windows]
        check_equal_lengths(self, [len(row) for row in rows])
        return np.array(rows)

    def compute_features(self, measurements: Array) -> Array:
        """Derive features from measurements. By default, they are the measurements themselves.

        Parameters
        ----------
        measurements : ndarray
            One row per window.

        Returns
        -------
        ndarray
            One row per window, which must not depend on the other rows.
        """
        return measurements

    def get_feature_names(self) -> list[str]:
        """Return the name of each feature.

        Returns
        -------
        list of str
            Unique names. By default the list is empty, and the features are numbered from 1.
        """
        return []

    def get_axis(self) -> Axis | None:
        """Return the independent variable, if the features form a curve."""
        return None

    def measure_overlapping(
        self, image: Preprocessor, corners: Array, shape: Shape, approximate: bool
    ) -> Array | None:
        """Measure many windows of one image with shared work, or return None if that is slower.

        With `approximate`, which maps use, pixels just outside a window may affect its row.
        """
        return None

    def get_measurement_parameters(self) -> dict[str, object]:
        """Return the fields on which the measurement depends."""
        parameters = self.get_config_parameters()
        return {key: parameters[key] for key in parameters if key not in self.feature_parameters}

    def get_measurement_key(self) -> str:
        """Return a string that is equal for descriptors of one origin with equal measurements."""
        identity = self.measurement_name or self.name, self.version
        parameters = self.get_measurement_parameters()
        return json.dumps([*identity, parameters], sort_keys=True, default=repr)

    @override
    def expand_parts(self, channels: tuple[str, ...]) -> list[BaseDescriptor]:
        names = resolve_channel_names(self.channels, channels)
        selections = [",".join(names)] if self.supports_channels else names
        return [self.replace(channels=selection) for selection in selections]

    @cached_property
    def prefix(self) -> str:
        """The start of the column names, which includes the channel and scale."""
        words = [self.name]
        if self.channels != "grey" and not self.supports_channels:
            words.append(self.channels)
        if self.scale > 1:
            words.append(f"scale{self.scale}")
        if self.normalize:
            words.append("normalized")
        return "_".join(words)

    @cached_property
    def preprocessing(self) -> PreprocessingOptions:
        """The preprocessing that an expanded descriptor requests for its windows."""
        channels = tuple(self.channels.split(","))
        return PreprocessingOptions(channels, self.scale, self.normalize, self.full_precision)

    def prepare_window(self, window: Preprocessor) -> Image:
        """Return `window` in the form that `measure` takes, or raise an error if it cannot."""
        if min(window.image.shape) < self.scale:
            raise self.build_size_error()
        image = window.convert_window(self.preprocessing)
        if image.mask is not None:
            if not self.supports_masks:
                raise TexentError(
                    f"has a mask, which {self.prefix} does not support; set `window` to measure "
                    "windows inside the mask"
                )
            if not image.mask.any():
                raise self.build_size_error()
        return image

    def extend_thin_window(self, window: Image, radius: int) -> Image:
        """Return `window` with its inside mirrored outwards, and its mask dilated by `radius`.

        Eroding the new mask by `radius` leaves every pixel of the old one. An inside without a
        pixel whose four neighbours are inside has no two-dimensional texture, and is an error.
        """
        mask = np.ones(window.shape, bool) if window.mask is None else window.mask
        if not erode_mask(mask, 1).any():
            raise self.build_size_error()
        box = get_bounding_box(mask)
        data = np.pad(fill_outside_mask(window.data[box], mask[box]), radius, "symmetric")
        outside = np.pad(~mask[box], 2 * radius, constant_values=True)
        dilated = ~erode_mask(outside, radius)[radius:-radius, radius:-radius]
        return Image(data, dilated, window.channels)

    def build_size_error(self) -> TexentError:
        """Return the error for a window that has too few pixels to be measured."""
        return TexentError(f"is too small, or its mask too thin, for {self.prefix}")


def check_equal_lengths(descriptor: BaseDescriptor, lengths: Sequence[int]) -> None:
    """Raise an error unless all measurements have one positive length."""
    if len(set(lengths)) > 1 or 0 in lengths:
        raise TexentError(
            f"{descriptor.prefix} must return vectors of one positive length, but returned "
            f"lengths from {min(lengths)} to {max(lengths)}."
        )


class Concat(Descriptor):
    """The features of several descriptors, side by side."""

    name = "concat"
    members: tuple[Descriptor, ...] = Field(min_length=1, max_length=100)

    @override
    def expand_parts(self, channels: tuple[str, ...]) -> list[BaseDescriptor]:
        return [part for member in self.members for part in member.expand_parts(channels)]


def list_members(descriptor: Descriptor) -> list[Descriptor]:
    """Return the descriptors that `descriptor` concatenates, or only itself."""
    if isinstance(descriptor, Concat):
        return [leaf for member in descriptor.members for leaf in list_members(member)]
    return [descriptor]
