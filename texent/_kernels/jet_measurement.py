"""The measurement of the default descriptor: weighted sums of Gaussian-jet moments over pixels.

Measurements are additive: that of a window is the sum of those of its cells.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from texent._kernels.jet_maps import BAND_MAPS, ORIENTATION_FIELDS, PADDING, TEXTURE_MAPS, JetTaps
from texent._kernels.masks import fill_outside_mask
from texent._utils.arrays import Array
from texent._utils.parallel import map_in_threads

type Layout = Literal["grey", "rgb", "bands"]

OCTAVE_COUNT = 3
COLOUR_OCTAVE = 1  # half resolution: JPEG chroma subsampling changes little
FINE_SIGMA, COARSE_SIGMA = 0.7, 1.4
LOG_OFFSET = 2.0  # added before the logarithm, so that noise in black pixels does not dominate
SHAPE_MAPS = BAND_MAPS[:4]

_LUMA_WEIGHTS = (0.299, 0.587, 0.114)
_DOWNSAMPLING_TAPS = tuple(np.array([1, 5, 10, 10, 5, 1], np.float32) / 32)
_TILE_SIZE = 320
_TILE_MARGIN = 32  # the coarsest filter reaches 22 pixels; the rest serves the mask fill


class _TileSpan(NamedTuple):
    pixels: slice  # including the margin
    cells: slice
    edges: Array  # of the cells, relative to `pixels`


def _build_jet_taps(sigma: float) -> JetTaps:
    """Return scale-normalised Gaussian filters of order 0, 1 and 2 with exact discrete moments."""
    radius = round(3 * sigma)
    x = np.arange(-radius, radius + 1.0)
    gaussian = np.exp(-(x**2) / (2 * sigma**2))
    gaussian /= gaussian.sum()
    first, second = x * gaussian, (x**2 - x**2 @ gaussian) * gaussian
    first *= sigma / (x @ first)
    second *= 2 * sigma**2 / (x**2 @ second)
    return (
        tuple(gaussian.astype(np.float32)),
        tuple(first.astype(np.float32)),
        tuple(second.astype(np.float32)),
    )


_FINE_TAPS, _COARSE_TAPS = _build_jet_taps(FINE_SIGMA), _build_jet_taps(COARSE_SIGMA)


@cache
def list_blocks(channel_count: int) -> dict[tuple[int, str], Array]:
    """Return the moment blocks in measurement order, as {(octave, name): indices of its maps}.

    The blocks `texture` and `orientation` index the grey maps, and the others the band maps.
    """
    texture_count = len(TEXTURE_MAPS)
    band_starts = len(BAND_MAPS) * np.arange(channel_count)
    blocks = {}
    for octave in range(OCTAVE_COUNT):
        blocks[octave, "texture"] = np.arange(texture_count)
        blocks[octave, "orientation"] = texture_count + np.arange(2 * len(ORIENTATION_FIELDS))
        if channel_count > 1:
            for name in "dx", "dy", "laplacian":
                blocks[octave, name] = band_starts + BAND_MAPS.index(name)
            if octave == COLOUR_OCTAVE:
                blocks[octave, "level"] = band_starts + BAND_MAPS.index("level")
                for channel in range(1, channel_count):
                    indices = band_starts[[0, channel], None] + np.arange(len(SHAPE_MAPS))
                    blocks[octave, f"shape{channel}"] = indices.ravel()
    return blocks


def count_block_values(map_count: int) -> int:
    """Return the length of a block: the weight, `map_count` sums, and their products."""
    return (map_count + 1) * (map_count + 2) // 2


@cache
def get_measurement_length(channel_count: int) -> int:
    """Return the length of the measurement of an image with `channel_count` channels."""
    return sum(count_block_values(len(maps)) for maps in list_blocks(channel_count).values())


def measure_window(image: Array, layout: Layout, mask: Array | None = None) -> Array:
    """Return the float64 measurement of a whole image. See `measure_cells` for the parameters."""
    height, width = image.shape[:2]
    cells = measure_cells(image, layout, np.array([0, height]), np.array([0, width]), mask)
    return np.asarray(cells[0, 0])


def measure_cells(
    image: Array, layout: Layout, row_edges: Array, column_edges: Array, mask: Array | None = None
) -> Array:
    """Measure each cell of a grid. Filtering by tiles bounds the memory use.

    Parameters
    ----------
    image
        float32 with shape (height, width, channels), on a scale of 0 to 255.
    layout
        The meaning of the channels. The grey plane is the luma of `rgb`, and otherwise their mean.
    row_edges, column_edges
        Strictly increasing cell boundaries. Each is a multiple of 4 or the image's size. Pixels
        outside the grid are context for the filters, and are not summed.
    mask
        Boolean with shape (height, width). Pixels where it is false have no effect.

    Returns
    -------
    Array
        float64 with shape (cell rows, cell columns, `get_measurement_length(channels)`).
    """
    length = get_measurement_length(image.shape[2])
    sums = np.zeros((len(row_edges) - 1, len(column_edges) - 1, length))

    def measure_tile(spans: tuple[_TileSpan, _TileSpan]) -> Array | float:
        (rows, _, tile_row_edges), (columns, _, tile_column_edges) = spans
        tile = image[rows, columns]
        tile_mask = np.ones(tile.shape[:2], bool) if mask is None else mask[rows, columns]
        if not tile_mask.any():
            return 0.0
        return _measure_tile(tile, layout, tile_mask, tile_row_edges, tile_column_edges)

    tiles = list(product(_split_axis(row_edges), _split_axis(column_edges)))
    for (rows, columns), tile_sums in zip(tiles, map_in_threads(measure_tile, tiles), strict=True):
        sums[rows.cells, columns.cells] += tile_sums
    return sums


def _split_axis(edges: Array) -> Iterator[_TileSpan]:
    """Yield the extent of each tile along one axis."""
    for start in range(edges[0], edges[-1], _TILE_SIZE):
        stop = min(start + _TILE_SIZE, edges[-1])
        origin = max(start - _TILE_MARGIN, 0)
        first, last = np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop)
        tile_edges = np.array([start, *edges[first + 1 : last], stop], np.int64) - origin
        yield _TileSpan(slice(origin, stop + _TILE_MARGIN), slice(first, last), tile_edges)


def _measure_tile(
    image: Array, layout: Layout, mask: Array, row_edges: Array, column_edges: Array
) -> Array:
    """Return the sums of each cell, octave after octave."""
    from texent._kernels import jet_kernels  # Imports Numba.

    planes = _convert_to_planes(fill_outside_mask(image, mask), layout)
    # Filtering relative to one pixel gives a flat image derivatives of exactly zero.
    origins = planes[:, :1, :1]
    planes = planes - origins
    weights = _compute_full_weights(mask.shape) if mask.all() else _compute_octave_weights(mask)
    blocks, sums = list_blocks(image.shape[2]), []
    for octave, root_weights in enumerate(weights):
        width = planes.shape[2]
        padded = jet_kernels.pad_planes(planes)
        grey_maps = jet_kernels.compute_grey_maps(padded[0], _FINE_TAPS, _COARSE_TAPS)
        band_maps = jet_kernels.compute_band_maps(padded[1:], _FINE_TAPS)
        grey_maps[TEXTURE_MAPS.index("level"), :, :width] += origins[0]
        if octave == COLOUR_OCTAVE:  # No other octave sums the levels of the bands.
            band_maps[:, BAND_MAPS.index("level"), :, :width] += origins[1:]
        band_maps = band_maps.reshape(-1, *grey_maps.shape[1:])
        for (block_octave, name), selection in blocks.items():
            if block_octave == octave:
                maps = grey_maps if name in ("texture", "orientation") else band_maps
                sums.append(
                    jet_kernels.sum_moments(maps, selection, root_weights, row_edges, column_edges)
                )
        if octave < OCTAVE_COUNT - 1:
            planes = np.array(
                [jet_kernels.smooth_plane(p, _DOWNSAMPLING_TAPS)[::2, :width:2] for p in padded]
            )
        row_edges, column_edges = (row_edges + 1) // 2, (column_edges + 1) // 2
    return np.concatenate(sums, axis=2)


def _convert_to_planes(image: Array, layout: Layout) -> Array:
    """Return the grey plane and, for several channels, the Helmert transform of their logarithms.

    The first transformed plane is the log-intensity. Plane k compares the mean of the first k
    channels with the next one: red with green, then yellow with blue. A gain on any channel only
    adds a constant to these planes.
    """
    channels = np.ascontiguousarray(np.moveaxis(image, 2, 0), np.float32)
    count = len(channels)
    if count == 1:
        return channels
    weights = _LUMA_WEIGHTS if layout == "rgb" else [1 / count] * count
    planes = np.empty((count + 1, *channels.shape[1:]), np.float32)
    planes[0] = sum(weight * channel for weight, channel in zip(weights, channels, strict=True))
    logarithms = channels.clip(0, np.inf)
    logarithms += LOG_OFFSET
    np.log(logarithms, out=logarithms)
    total = logarithms[0]
    for k in range(1, count):
        planes[k + 1] = (total - k * logarithms[k]) * (k * (k + 1)) ** -0.5
        total += logarithms[k]
    planes[1] = total * count**-0.5
    return planes


@lru_cache(maxsize=8)
def _compute_full_weights(shape: tuple[int, int]) -> list[Array]:
    """Return `_compute_octave_weights` of a tile that has no masked pixel."""
    return _compute_octave_weights(np.ones(shape, bool))


def _compute_octave_weights(mask: Array) -> list[Array]:
    """Return the square root of each pixel's weight, for each octave."""
    coverage, weights = mask.astype(np.float32), []
    for _ in range(OCTAVE_COUNT):
        root_weights, coverage = _compute_weights(coverage)
        weights.append(root_weights)
    return weights


def _compute_weights(coverage: Array) -> tuple[Array, Array]:
    """Return the square root of each pixel's weight, and the coverage of the next octave.

    `coverage` is the fraction of a pixel that is inside the mask. The weight is this times the
    fourth power of the fraction of the coarse filter that is inside both the mask and the image.
    Pixels near a boundary thus count little, but no region is eroded to nothing.
    """
    from texent._kernels import jet_kernels  # Imports Numba.

    height, width = coverage.shape
    padded = np.zeros((height + 2 * PADDING, width + 2 * PADDING), np.float32)
    padded[PADDING:-PADDING, PADDING:-PADDING] = coverage
    support = jet_kernels.smooth_plane(padded, _COARSE_TAPS[0])[:, :width]
    even = padded[PADDING:, PADDING:][: height + height % 2, : width + width % 2]
    row_pairs = even[::2] + even[1::2]
    return np.sqrt(coverage) * support**2, (row_pairs[:, ::2] + row_pairs[:, 1::2]) / 4
