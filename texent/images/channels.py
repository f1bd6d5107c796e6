"""Selection of stored and derived channels, on the scale from 0 to 255."""

from collections.abc import Sequence

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError, build_unknown_name_error
from texent.images.image import GREY, RGB, Image
from texent.images.intensity import quantize_intensities

_GREY_CHANNELS = ("grey", "log-grey")
_COLOUR_CHANNELS = (*RGB, "red-green", "yellow-blue")
_COLOUR_SPACES = {"rgb": RGB, "opponent": ("grey", "red-green", "yellow-blue"), "gray": GREY}
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601
# Names with a fixed meaning, which a band named by a file's metadata must not shadow.
RESERVED_NAMES = frozenset({"all", *_GREY_CHANNELS, *_COLOUR_CHANNELS, *_COLOUR_SPACES} - {*RGB})


def _compute_logarithm(values: Array) -> Array:
    # Differences of logarithms are invariant to illumination; the offset limits dark noise.
    return np.asarray(255 * np.log1p(values / 8) / np.log1p(255 / 8))


_LOGARITHM_TABLE = np.rint(_compute_logarithm(np.arange(256))).astype(np.uint8)


def _has_colour(channels: Sequence[str]) -> bool:
    return "red" in channels and "green" in channels and "blue" in channels


def _select_rgb(data: Array, channels: Sequence[str]) -> Array:
    if data.ndim == 2:
        return np.broadcast_to(data[..., None], (*data.shape, 3))
    return data if channels == RGB else data[..., [channels.index(name) for name in RGB]]


def _compute_grey(data: Array, channels: Sequence[str]) -> Array:
    if data.ndim == 2:
        return data
    if "grey" in channels:
        return data[..., channels.index("grey")]
    if not _has_colour(channels):
        mean = data.mean(axis=2, dtype=np.float32)
        return np.asarray(mean + 0.5 if data.dtype == np.uint8 else mean, data.dtype)
    rgb = _select_rgb(data, channels)
    if data.dtype != np.uint8:
        red, green, blue = (rgb[..., index] * _LUMA_WEIGHTS[index] for index in range(3))
        return np.asarray(red + green + blue)
    import PIL.Image

    return np.asarray(PIL.Image.fromarray(rgb).convert("L"))


def _compute_opponent_channel(rgb: Array, name: str) -> Array:
    is_8_bit = rgb.dtype == np.uint8
    red, green, blue = (rgb[..., index] for index in range(3))
    dtype = np.int16 if is_8_bit else rgb.dtype
    if name == "red-green":
        total, shift = red.astype(dtype) - green + 256, 1
    else:
        total, shift = red.astype(dtype) + green - 2 * blue.astype(dtype) + 512, 2
    return np.asarray(total >> shift if is_8_bit else np.minimum(total / 2**shift, 255), rgb.dtype)


def _resolve_channel_name(name: str, channels: Sequence[str]) -> str:
    if name in channels or name in _GREY_CHANNELS:
        return name
    if name.isdecimal() and 1 <= int(name) <= len(channels):
        return channels[int(name) - 1]
    derived: tuple[str, ...] = _GREY_CHANNELS
    if len(channels) == 1 or _has_colour(channels):
        derived += _COLOUR_CHANNELS
    if name not in derived:
        raise build_unknown_name_error("channel", name, dict.fromkeys([*channels, *derived]))
    return name


def parse_channel_names(text: str) -> list[str]:
    """Split a comma-separated list of channels, and expand the colour spaces in it.

    Band names, indices and `all` depend on the image, so `resolve_channel_names` validates them.
    """
    words = [word.strip().lower() for word in text.split(",")]
    if not all(words):
        raise TexentError(f"`channels` has an empty name in '{text}'.")
    names = (name for word in words for name in _COLOUR_SPACES.get(word, [word]))
    return list(dict.fromkeys(names))


def resolve_channel_names(text: str, channels: Sequence[str]) -> list[str]:
    """Return the distinct names that `text` selects in an image with the layout `channels`."""
    names: list[str] = []
    for name in parse_channel_names(text):
        names += channels if name == "all" else [_resolve_channel_name(name, channels)]
    return list(dict.fromkeys(names))


def match_channels(available: Sequence[str], expected: Sequence[str]) -> list[int]:
    """Return the index in `available` of each of the `expected` channels.

    Channels are matched by name. Otherwise they are matched by position, if their number is equal
    and no name contradicts that. `bandN` is a position rather than a name.
    """
    is_named = not any(name == f"band{index}" for index, name in enumerate(expected, 1))
    if is_named and len(expected) > 1 and set(expected) <= set(available):
        return [available.index(name) for name in expected]
    is_moved = (expected.index(n) != i for i, n in enumerate(available) if n in expected)
    if len(available) != len(expected) or any(is_moved):
        raise TexentError(
            f"has the channels ({', '.join(available)}), but the data set or model has "
            f"({', '.join(expected)})"
        )
    return list(range(len(expected)))


def extract_channel(data: Array, channels: Sequence[str], name: str) -> Array:
    """Return one stored or derived channel as a contiguous plane with the data type of `data`.

    Parameters
    ----------
    data : ndarray of uint8 or float32
        Values from 0 to 255.
    channels : sequence of str
        The layout of `data`.
    name : str
        A name in `channels`, a 1-based index, or a derived channel. `grey` is the luma if red,
        green and blue are present, else the mean. A single channel serves as red, green and blue.
    """
    name = _resolve_channel_name(name, channels)
    if name in channels:
        plane = data if data.ndim == 2 else data[..., channels.index(name)]
    elif name == "grey":
        plane = _compute_grey(data, channels)
    elif name == "log-grey":
        grey = _compute_grey(data, channels)
        plane = _LOGARITHM_TABLE[grey] if data.dtype == np.uint8 else _compute_logarithm(grey)
    elif name in RGB:
        plane = data
    else:
        plane = _compute_opponent_channel(_select_rgb(data, channels), name)
    return np.ascontiguousarray(plane, data.dtype)


def render_preview(image: Image, intensity_range: str | None) -> Array:
    """Return a uint8 grey or RGB rendering of `image`, black outside its mask.

    Bands other than red, green and blue are shown in false colour: two as magenta and green, and
    more as the means of three consecutive groups.
    """
    levels = quantize_intensities(image.data, intensity_range)
    if levels.ndim == 2:
        preview = levels.copy()
    elif _has_colour(image.channels):
        preview = _select_rgb(levels, image.channels).copy()
    elif len(image.channels) == 2:
        preview = levels[..., [0, 1, 0]].copy()
    else:
        means = [group.mean(axis=2, dtype=np.float32) for group in np.array_split(levels, 3, 2)]
        preview = np.rint(np.stack(means, axis=2)).astype(np.uint8)
    if image.mask is not None:
        preview[~image.mask] = 0
    return preview
