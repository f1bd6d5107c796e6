"""Runs descriptors' measurements on windows, in batches and on all cores."""

import time
from collections.abc import Sequence
from functools import partial
from itertools import batched
from math import prod
from typing import NamedTuple

import numpy as np

from texent._utils.arrays import Array
from texent._utils.parallel import get_core_count
from texent._utils.processes import map_in_processes
from texent.descriptors.base import BaseDescriptor, check_equal_lengths
from texent.extraction.selection import WindowSelection

type Window = tuple[WindowSelection, int, int]  # with the row and column of its top left pixel

_BLOCK_PIXELS = 2**20  # in the windows that are preprocessed together
_MIN_PARALLEL_BLOCKS = 3  # With fewer, process startup costs more than it saves.


class Measurements(NamedTuple):
    """One row per window, and the total measurement time in seconds."""

    rows: Array
    seconds: float


def concatenate_rows(part: BaseDescriptor, blocks: Sequence[Array]) -> Array:
    """Join blocks of one descriptor's rows, checking that they are equally wide."""
    check_equal_lengths(part, [block.shape[1] for block in blocks])
    return np.concatenate(blocks)


def _measure_block(parts: Sequence[BaseDescriptor], block: Sequence[Window]) -> list[Measurements]:
    windows = [selection.get_window(top, left) for selection, top, left in block]
    measurements = []
    for part in parts:
        start = time.perf_counter()
        rows = np.asarray(part.measure_batch([part.prepare_window(window) for window in windows]))
        measurements.append(Measurements(rows, time.perf_counter() - start))
    return measurements


def measure_windows(
    parts: Sequence[BaseDescriptor], windows: Sequence[Window]
) -> list[Measurements]:
    """Return each part's measurements of `windows`."""
    selection = windows[0][0]
    pixel_count = prod(selection.shape or (selection.metadata.height, selection.metadata.width))
    blocks = list(batched(windows, max(1, _BLOCK_PIXELS // pixel_count), strict=False))
    measure_block = partial(_measure_block, parts)
    can_fork = get_core_count() > 1 and all(part.supports_fork for part in parts)
    if can_fork and len(blocks) >= _MIN_PARALLEL_BLOCKS:
        first = measure_block(blocks[0][:1])  # Loads the compiled code that the workers inherit.
        remaining = [block for block in (blocks[0][1:], *blocks[1:]) if block]
        results = [first, *map_in_processes(measure_block, remaining, fallback="threads")]
    else:
        results = list(map(measure_block, blocks))
    return [
        Measurements(
            concatenate_rows(part, [block.rows for block in part_results]),
            sum(block.seconds for block in part_results),
        )
        for part, part_results in zip(parts, zip(*results, strict=True), strict=True)
    ]
