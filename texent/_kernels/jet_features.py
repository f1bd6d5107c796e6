"""The features of the default descriptor, computed from a batch of measurements.

A column's name starts with what it is sensitive to:

- no prefix: invariant to rotation, and to the gain and offset of the intensities;
- `direction_`: depends on orientation;
- `lighting_contrast_`: invariant to gain, but not to an offset;
- `lighting_colour_`: depends on the relative gains of the channels;
- `lighting_level_`: depends on gain.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from texent._kernels.jet_maps import ORIENTATION_FIELDS, TEXTURE_MAPS
from texent._kernels.jet_measurement import (
    COLOUR_OCTAVE,
    OCTAVE_COUNT,
    SHAPE_MAPS,
    Layout,
    count_block_values,
    get_measurement_length,
    list_blocks,
)
from texent._utils.arrays import Array

# A part is a name template, the labels that fill it, and one column for each label.
type FeatureBlock = tuple[str, Sequence[str], Array]

_LEVEL = TEXTURE_MAPS.index("level")
_MAGNITUDES = ("gradient", "anisotropy", "coarse_gradient", "coarse_anisotropy")
_MAGNITUDE_INDICES = [TEXTURE_MAPS.index(name) for name in _MAGNITUDES]
# The last octave has a sixteenth of the pixels: too few to estimate a large covariance.
_LAST_OCTAVE_MAPS = (
    *_MAGNITUDES,
    "max_curvature_neg",
    "min_curvature_pos",
    "coarse_laplacian_pos",
    "coarse_laplacian_neg",
    "level",
)
_CANCELLATION_ERROR = 1e-14  # of a covariance, relative to the raw moment
_TEXTURE_RIDGE = 3e-3
_BAND_RIDGE = 1e-4
_SHAPE_RIDGE = 1e-2
_ROOT_FLOOR = 0.01  # above the float32 rounding error of the square root of a derivative
_LEVEL_FLOOR = 1e-3
_LOG_FLOOR = 1e-5  # the same for the standard deviation of a logarithm
# Levels are reported at these standard deviations from the mean. Each column is standardised later,
# so the number of offsets sets the weight of brightness and colour against texture.
_OFFSETS = np.linspace(-2, 2, 9)
_OFFSET_LABELS = [f"{offset:+g}" for offset in _OFFSETS]


class Moments(NamedTuple):
    """The weighted mean and covariance of a block's maps, for each row of a batch."""

    mean: Array
    covariance: Array

    @property
    def variance(self) -> Array:
        return np.asarray(np.maximum(np.diagonal(self.covariance, axis1=1, axis2=2), 0))


def compute_features(measurements: Array, channel_count: int) -> Array:
    """Return a row of float64 features for each row of `measurements`, independently."""
    parts = _generate_parts(measurements, channel_count, ("",) * channel_count)
    return np.hstack([values for _, _, values in parts])


def list_feature_names(layout: Layout, channel_count: int) -> list[str]:
    """Return the name of each column of `compute_features`."""
    bands = [f"band{k + 1}" for k in range(1, channel_count)]
    planes = ("intensity", *(["red-green", "yellow-blue"] if layout == "rgb" else bands))
    no_measurements = np.empty((0, get_measurement_length(channel_count)))
    parts = _generate_parts(no_measurements, channel_count, planes)
    return [template.format(label) for template, labels, _ in parts for label in labels]


def _generate_parts(
    measurements: Array, channel_count: int, planes: tuple[str, ...]
) -> Iterator[FeatureBlock]:
    blocks = _unpack_moments(measurements, channel_count)
    textures = [blocks[octave, "texture"] for octave in range(OCTAVE_COUNT)]
    yield from _describe_texture(textures)
    for octave, texture in enumerate(textures):
        yield from _describe_orientation(octave, blocks[octave, "orientation"], texture)
    yield from _describe_lighting(textures)
    if channel_count > 1:
        yield from _describe_band_covariances(blocks, planes)
        yield from _describe_band_shapes(blocks, planes)
        yield from _describe_colour(blocks[COLOUR_OCTAVE, "level"], planes)


@cache
def _get_upper_triangle(size: int) -> tuple[Array, Array]:
    rows, columns = np.triu_indices(size)
    return rows, columns


@cache
def _name_pairs(names: tuple[str, ...]) -> list[str]:
    pairs = zip(*_get_upper_triangle(len(names)), strict=True)
    return [f"{names[a]}*{names[b]}" for a, b in pairs]


def _unpack_moments(measurements: Array, channel_count: int) -> dict[tuple[int, str], Moments]:
    """Divide each block's sums by its weight. A block with no weight has zero moments."""
    blocks, start = {}, 0
    for key, maps in list_blocks(channel_count).items():
        size, stop = len(maps) + 1, start + count_block_values(len(maps))
        sums, (rows, columns) = measurements[:, start:stop], _get_upper_triangle(size)
        products = np.empty((len(sums), size, size))
        products[:, rows, columns] = products[:, columns, rows] = sums / (sums[:, :1] + 1e-300)
        mean = products[:, 0, 1:]
        covariance = products[:, 1:, 1:] - mean[:, :, None] * mean[:, None]
        covariance[abs(covariance) < _CANCELLATION_ERROR * abs(products[:, 1:, 1:])] = 0
        blocks[key] = Moments(mean, covariance)
        start = stop
    return blocks


def _compute_log_matrix(covariance: Array, ridge: float) -> Array:
    """Return the upper triangle of the matrix logarithm of `covariance + ridge * I`."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    scaled = eigenvectors * np.log(np.maximum(eigenvalues, 0) + ridge)[:, None]
    rows, columns = _get_upper_triangle(covariance.shape[1])
    return np.asarray((scaled @ eigenvectors.mT)[:, rows, columns])


def _get_magnitudes(texture: Moments) -> Array:
    return np.asarray(texture.mean[:, _MAGNITUDE_INDICES] + _ROOT_FLOOR)


def _get_deviation(texture: Moments) -> Array:
    """Return the standard deviation of the smoothed grey level, as one column."""
    return np.asarray(np.sqrt(texture.variance[:, [_LEVEL]]) + _LEVEL_FLOOR)


def _describe_texture(textures: list[Moments]) -> Iterator[FeatureBlock]:
    """Yield the means and the log-covariance of each octave's maps, normalised for contrast."""
    scales = [_get_magnitudes(texture).mean(axis=1, keepdims=True) for texture in textures]
    overall_scale = np.prod(scales, axis=0) ** (1 / len(scales))
    for octave, (texture, scale) in enumerate(zip(textures, scales, strict=True)):
        deviation = _get_deviation(texture)
        means = np.hstack([texture.mean[:, :_LEVEL], np.sqrt(deviation)]) / overall_scale
        labels = (*(f"mean_{name}" for name in TEXTURE_MAPS[:_LEVEL]), "level_deviation")
        yield f"octave{octave}_{{}}", labels, np.log(np.maximum(means, 0) + 1e-3)

        names = _LAST_OCTAVE_MAPS if octave == OCTAVE_COUNT - 1 else TEXTURE_MAPS
        indices = np.array([TEXTURE_MAPS.index(name) for name in names])
        divisors = np.where(indices == _LEVEL, 4 * deviation, scale)
        covariance = texture.covariance[:, indices[:, None], indices]
        covariance /= divisors[:, :, None] * divisors[:, None]
        logarithm = _compute_log_matrix(covariance, _TEXTURE_RIDGE)
        yield f"octave{octave}_{{}}", _name_pairs(names), logarithm


def _describe_orientation(
    octave: int, orientation: Moments, texture: Moments
) -> Iterator[FeatureBlock]:
    """Yield circular harmonics of the orientation fields: their moduli, and their components."""
    magnitudes = _get_magnitudes(texture)
    fields = orientation.mean[:, ::2] + 1j * orientation.mean[:, 1::2]
    variance = orientation.variance
    cross = np.diagonal(orientation.covariance, 1, axis1=1, axis2=2)[:, ::2]
    second = (variance[:, ::2] - variance[:, 1::2] + 2j * cross)[:, :4] / magnitudes**2
    harmonics = np.hstack([fields[:, :4] / magnitudes, second, fields[:, 4:] / magnitudes[:, :1]])
    *axial, polarity = ORIENTATION_FIELDS
    labels = (*axial, *(f"{name}_squared" for name in axial), polarity)
    yield f"octave{octave}_coherence_{{}}", labels[:-1], abs(harmonics[:, :-1])
    yield f"direction_octave{octave}_{{}}_cos", labels, harmonics.real
    yield f"direction_octave{octave}_{{}}_sin", labels, harmonics.imag


def _describe_lighting(textures: list[Moments]) -> Iterator[FeatureBlock]:
    """Yield brightness and contrast, both absolute and relative to the mean brightness."""
    brightness = np.maximum(textures[0].mean[:, [_LEVEL]], 0) + _LEVEL_FLOOR
    labels = (*_MAGNITUDES, "level_deviation")
    for octave, texture in enumerate(textures):
        deviation = np.sqrt(texture.variance[:, [_LEVEL]])
        contrasts = np.hstack([texture.mean[:, _MAGNITUDE_INDICES] ** 2, deviation])
        relative = np.log(contrasts / brightness + _LOG_FLOOR)
        yield f"lighting_contrast_octave{octave}_{{}}", labels, relative
        yield f"lighting_level_octave{octave}_{{}}", labels, relative + np.log(brightness)
    levels = brightness + _get_deviation(textures[0]) * _OFFSETS
    yield "lighting_level_mean{}sd", _OFFSET_LABELS, np.arcsinh(levels / 4)


def _describe_band_covariances(
    blocks: dict[tuple[int, str], Moments], planes: tuple[str, ...]
) -> Iterator[FeatureBlock]:
    """Yield the log-covariance between the planes, of their levels and of their derivatives."""
    covariances = {}
    for octave in range(OCTAVE_COUNT):
        dx, dy = blocks[octave, "dx"], blocks[octave, "dy"]
        covariances[f"octave{octave}_gradient"] = dx.covariance + dy.covariance
        covariances[f"octave{octave}_laplacian"] = blocks[octave, "laplacian"].covariance
    covariances[f"octave{COLOUR_OCTAVE}_level"] = blocks[COLOUR_OCTAVE, "level"].covariance
    for name, covariance in covariances.items():
        trace = np.maximum(np.trace(covariance, axis1=1, axis2=2), 0) + _LOG_FLOOR**2
        logarithm = _compute_log_matrix(covariance / trace[:, None, None], _BAND_RIDGE)
        yield f"colour_{name}_{{}}", _name_pairs(planes), logarithm


def _describe_band_shapes(
    blocks: dict[tuple[int, str], Moments], planes: tuple[str, ...]
) -> Iterator[FeatureBlock]:
    """Yield how each opponent plane's edges and spots coincide with those of the intensity."""
    count = len(SHAPE_MAPS)
    floors = np.tile([_LOG_FLOOR, *[_LOG_FLOOR**0.5] * (count - 1)], 2)
    names = (*(f"intensity_{name}" for name in SHAPE_MAPS), *SHAPE_MAPS)
    rows, columns = _get_upper_triangle(2 * count)
    kept = np.flatnonzero((columns >= count) & (rows != columns))
    pair_names = [_name_pairs(names)[index] for index in kept]
    for channel, plane in enumerate(planes[1:], 1):
        shape = blocks[COLOUR_OCTAVE, f"shape{channel}"]
        means, deviations = abs(shape.mean) + floors, np.sqrt(shape.variance) + floors
        correlation = shape.covariance / (deviations[:, :, None] * deviations[:, None])
        prefix = f"colour_octave{COLOUR_OCTAVE}_{plane}"
        yield f"{prefix}_{{}}", pair_names, _compute_log_matrix(correlation, _SHAPE_RIDGE)[:, kept]
        means, deviations, reference = (
            means[:, count + 1 :],
            deviations[:, count + 1 :],
            means[:, 1],
        )
        yield f"{prefix}_variation_{{}}", SHAPE_MAPS[1:], deviations / means
        yield f"{prefix}_mean_{{}}", SHAPE_MAPS[1:], np.log(means / reference[:, None])


def _describe_colour(level: Moments, planes: tuple[str, ...]) -> Iterator[FeatureBlock]:
    """Yield the location and the range of each opponent plane."""
    for channel, plane in enumerate(planes[1:], 1):
        values = level.mean[:, [channel]] + np.sqrt(level.variance[:, [channel]]) * _OFFSETS
        yield f"lighting_colour_{plane}_mean{{}}sd", _OFFSET_LABELS, values
