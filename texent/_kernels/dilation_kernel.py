"""Counts the voxels at each squared distance from a grey-level surface, exactly.

The volume is processed in strips of 8 columns, and each strip in bands of 8 rows. A layer is 4
consecutive grey levels, a cell is one layer of one row of a strip, and a block is one layer of a
band: 8 cells, or 256 voxels. Levels are shifted by the radius, so that none is negative.

1. Distances within each row's plane: every pixel lowers the cells that its disc touches.
2. Distances in the volume: a minimum over 2r + 1 rows, since the squared distance is separable.
   Only the blocks within the local range of grey levels are computed.
3. Counting: each block is transposed to bit planes, and decoded for each group of 32 consecutive
   values that occurs in it. A block is compact, so many groups do not occur. A value is counted as
   the intersection of two decoded planes, for its quotient and its residue modulo 8.

The largest value of the distances' dtype stands for any distance beyond the radius.
"""

from typing import Any

import numpy as np

from texent._kernels.compiled import compile_kernel
from texent._kernels.simd import (
    ADDEND_COUNT,
    COUNTER_WORDS,
    DIGIT_COUNT,
    PLANE_BITS,
    PLANE_WORDS,
    WIDE_BYTES,
    accumulate_common_bits,
    add_saturating,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    count_set_bits,
    is_nonzero,
    load_vector,
    load_wide_vector,
    minimum,
    store_vector,
    transpose_bits,
)
from texent._utils.arrays import Array

STRIP_WIDTH = 8
BAND_HEIGHT = 8
LAYER_DEPTH = 4
NO_PIXEL = -1  # the grey level outside the image

_CELL_SIZE = STRIP_WIDTH * LAYER_DEPTH
_BLOCK_SIZE = PLANE_BITS
_DISTANCE_BITS = 13  # enough for a sum of two squared distances up to MAX_RADIUS
_GROUP_BITS = 5
_GROUP_SIZE = 2**_GROUP_BITS
_BUFFER_BLOCKS = 1024  # transposed blocks that are counted together
_QUOTIENT_COUNT = _GROUP_SIZE // 8
_RESIDUE_COUNT = 7  # no sum of three squares is 7 modulo 8
# A decoded block is one bit plane per residue modulo 8, then one per quotient within its group.
_DECODED_PLANES = _RESIDUE_COUNT + _QUOTIENT_COUNT
_DECODED_WORDS = _DECODED_PLANES * PLANE_WORDS

# Without reference counting, which costs two atomic operations per array and call.
_compile_subroutine = compile_kernel(
    _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
)


@_compile_subroutine
def _draw_discs(
    cells: Array,
    layer_stride: int,
    grey: Array,
    top: int,
    left: int,
    discs: Array,
    half_chords: Array,
    radius: int,
) -> tuple[int, int]:
    """Lower a band's cells to their in-plane distances, and return the range of levels drawn."""
    lowest, highest = 255 + 2 * radius, -1
    for column in range(len(discs)):
        half_chord = half_chords[column]
        for row in range(top, top + BAND_HEIGHT):
            level = grey[np.uint64(row), np.uint64(left + column)]
            if level == NO_PIXEL:
                continue
            bottom = level + radius - half_chord
            lowest, highest = min(lowest, bottom), max(highest, bottom + 2 * half_chord)
            layer, phase = bottom >> 2, bottom & 3  # divmod by LAYER_DEPTH, without a sign test
            source = (column * discs.shape[1] + LAYER_DEPTH - 1 - phase) * STRIP_WIDTH
            target = layer * layer_stride + row * _CELL_SIZE
            # The trip count is independent of the phase, which keeps the branch predictable.
            end = target + ((2 * half_chord + LAYER_DEPTH - 1) >> 2) * layer_stride
            while target <= end:
                disc = load_vector(discs, source, _CELL_SIZE)
                store_vector(cells, target, minimum(load_vector(cells, target, _CELL_SIZE), disc))
                source += _CELL_SIZE
                target += layer_stride
    return lowest, highest


@_compile_subroutine
def _compute_block(block: Array, cells: Array, start: int, squares: Array, excluded: Array) -> None:
    """Write the squared distances of the block whose cells begin at `start` to `block`."""
    for offset in range(0, _BLOCK_SIZE, WIDE_BYTES // cells.itemsize):
        nearest = load_wide_vector(cells, start + offset)
        for dy in range(1, len(squares)):
            above = load_wide_vector(cells, start + offset - dy * _CELL_SIZE)
            below = load_wide_vector(cells, start + offset + dy * _CELL_SIZE)
            nearest = minimum(nearest, add_saturating(minimum(above, below), squares[dy]))
        store_vector(block, offset, bitwise_or(nearest, load_wide_vector(excluded, offset)))


@_compile_subroutine
def _match_bit(plane: Any, value: int) -> Any:
    """Return the bit set of the lanes of `plane` that equal the lowest bit of `value`."""
    return bitwise_xor(plane, (value & 1) - 1)


@_compile_subroutine
def _match_bits(planes: Array, start: int, bit_count: int, value: int) -> Any:
    """Return the bit set of the lanes of `bit_count` planes that equal the low bits of `value`."""
    matches = _match_bit(load_vector(planes, start, PLANE_WORDS), value)
    for bit in range(1, bit_count):
        plane = load_vector(planes, start + bit * PLANE_WORDS, PLANE_WORDS)
        matches = bitwise_and(matches, _match_bit(plane, value >> bit))
    return matches


@_compile_subroutine
def _decode_blocks(
    decoded: Array, planes: Array, first: int, block_count: int, block: Array, group: int
) -> tuple[int, int]:
    """Decode the blocks from index `first` in which `group` occurs, until `decoded` is full.

    Returns the index of the next block, and the number of words written.
    """
    plane_count = 8 * block.itemsize  # a compile-time constant
    high_bit_count = min(plane_count, _DISTANCE_BITS) - _GROUP_BITS
    index, length = first, 0
    while index < block_count and length < len(decoded):
        start = index * plane_count * PLANE_WORDS
        index += 1
        members = _match_bits(planes, start + _GROUP_BITS * PLANE_WORDS, high_bit_count, group)
        bit0 = load_vector(planes, start, PLANE_WORDS)
        bit1 = load_vector(planes, start + PLANE_WORDS, PLANE_WORDS)
        bit2 = load_vector(planes, start + 2 * PLANE_WORDS, PLANE_WORDS)
        bit3 = load_vector(planes, start + 3 * PLANE_WORDS, PLANE_WORDS)
        bit4 = load_vector(planes, start + 4 * PLANE_WORDS, PLANE_WORDS)
        for residue in range(_RESIDUE_COUNT):
            matches = bitwise_and(_match_bit(bit0, residue), _match_bit(bit1, residue >> 1))
            matches = bitwise_and(matches, _match_bit(bit2, residue >> 2))
            store_vector(decoded, length + residue * PLANE_WORDS, matches)
        for quotient in range(_QUOTIENT_COUNT):
            matches = bitwise_and(members, _match_bit(bit4, quotient >> 1))
            matches = bitwise_and(matches, _match_bit(bit3, quotient))
            store_vector(decoded, length + (_RESIDUE_COUNT + quotient) * PLANE_WORDS, matches)
        # Without a branch, which would be mispredicted often.
        length += _DECODED_WORDS if is_nonzero(members) else 0
    return index, length


@_compile_subroutine
def _count_blocks(
    counters: Array,
    planes: Array,
    block_count: int,
    block: Array,
    decoded: Array,
    is_possible: Array,
) -> None:
    """Add the values in the first `block_count` blocks of `planes` to their `counters`."""
    for group in range((len(is_possible) - 1) // _GROUP_SIZE + 1):
        index = 0
        while index < block_count:
            index, length = _decode_blocks(decoded, planes, index, block_count, block, group)
            if length == 0:
                break
            decoded[length:] = 0
            for quotient in range(_QUOTIENT_COUNT):
                for residue in range(_RESIDUE_COUNT):
                    value = group * _GROUP_SIZE + 8 * quotient + residue
                    if value < len(is_possible) and is_possible[np.uint64(value)]:
                        accumulate_common_bits(
                            counters,
                            value * COUNTER_WORDS,
                            decoded,
                            residue * PLANE_WORDS,
                            decoded,
                            (_RESIDUE_COUNT + quotient) * PLANE_WORDS,
                            _DECODED_PLANES,
                        )


@compile_kernel
def _read_counters(counters: Array) -> Array:
    """Convert carry-save `counters` to integers."""
    counts = np.zeros(len(counters) // COUNTER_WORDS, np.int64)
    for value in range(len(counts)):
        for word in range(value * COUNTER_WORDS, value * COUNTER_WORDS + PLANE_WORDS):
            for digit in range(DIGIT_COUNT):
                counts[value] += count_set_bits(counters[word + digit * PLANE_WORDS]) << digit
            counts[value] += counters[word + DIGIT_COUNT * PLANE_WORDS] * ADDEND_COUNT
    return counts


@compile_kernel
def _allocate_aligned(size: int, dtype: Any) -> Array:
    """Return an uninitialized array that starts on a cache line."""
    buffer = np.empty(size + 64, dtype)
    return buffer[(-np.int64(buffer.ctypes.data) % 64) // buffer.itemsize :][:size]


@compile_kernel
def count_distances(
    grey: Array,
    excluded: Array,
    min_level: int,
    max_level: int,
    squares: Array,
    discs: Array,
    half_chords: Array,
    is_possible: Array,
) -> Array:
    """Count the voxels at each squared distance from 0 to r², where r is the radius.

    Parameters
    ----------
    grey : ndarray of int16
        Grey levels or `NO_PIXEL`. It extends r beyond `excluded` on each side, and further at the
        bottom to a multiple of `BAND_HEIGHT` rows.
    excluded : ndarray with the dtype of `discs`
        0 for each pixel whose voxels are counted, and all bits set for the others. Its height and
        width are multiples of `BAND_HEIGHT` and `STRIP_WIDTH`.
    min_level, max_level : int
        The range of the pixels in `grey`.
    squares : ndarray with the dtype of `discs`
        The squares of 0 to r.
    discs : ndarray of uint8 or uint16, shape (STRIP_WIDTH + 2r, level_count, STRIP_WIDTH)
        For a pixel in each column near a strip, the squared distances to the strip's voxels in its
        row, from ``half_chord + LAYER_DEPTH - 1`` levels below the pixel upwards.
    half_chords : ndarray of int
        For each such column, the most levels by which the disc extends from the pixel in the strip.
    is_possible : ndarray of bool
        Whether each value from 0 to r² is a sum of three squares.
    """
    height, width = excluded.shape
    radius, lag = len(squares) - 1, len(grey) - height
    layer_count = (max_level + 2 * radius) // LAYER_DEPTH + 2
    # A layer needs only its last `lag + BAND_HEIGHT` rows, so it advances into the expired rows
    # of the next layer. Two spare rows spread the layers over the sets of the processor's cache.
    layer_stride = (lag + BAND_HEIGHT + 2) * _CELL_SIZE
    cells = _allocate_aligned(layer_count * layer_stride + len(grey) * _CELL_SIZE, discs.dtype)
    block = _allocate_aligned(_BLOCK_SIZE, discs.dtype)
    excluded_block = _allocate_aligned(_BLOCK_SIZE, discs.dtype)
    counters = _allocate_aligned(len(is_possible) * COUNTER_WORDS, np.int64)
    counters[:] = 0
    decoded = _allocate_aligned(ADDEND_COUNT * _DECODED_WORDS, np.int64)
    block_words = _BLOCK_SIZE * discs.itemsize // 8
    planes = _allocate_aligned(_BUFFER_BLOCKS * block_words, np.int64)
    block_count = 0
    # The lowest and highest level drawn in each band of the current strip.
    level_ranges = np.zeros((len(grey) // BAND_HEIGHT, 2), np.int64)
    all_ones = bitwise_or(load_wide_vector(block, 0), -1)

    for left in range(0, width, STRIP_WIDTH):
        for band in range(len(level_ranges)):
            top = band * BAND_HEIGHT
            for layer in range(min_level // LAYER_DEPTH, layer_count):
                for offset in range(0, _BLOCK_SIZE, WIDE_BYTES // cells.itemsize):
                    store_vector(cells, layer * layer_stride + top * _CELL_SIZE + offset, all_ones)
            level_ranges[band, 0], level_ranges[band, 1] = _draw_discs(
                cells, layer_stride, grey, top, left, discs, half_chords, radius
            )
            y = top - lag
            if y < 0:
                continue

            is_any_counted = False
            for row in range(BAND_HEIGHT):
                flags = load_vector(excluded, (y + row) * width + left, STRIP_WIDTH)
                is_any_counted |= is_nonzero(bitwise_xor(flags, -1))
                for z in range(LAYER_DEPTH):
                    store_vector(excluded_block, row * _CELL_SIZE + z * STRIP_WIDTH, flags)
            if not is_any_counted:
                continue

            lowest, highest = level_ranges[band, 0], level_ranges[band, 1]
            for earlier in range(y // BAND_HEIGHT, band):
                lowest = min(lowest, level_ranges[earlier, 0])
                highest = max(highest, level_ranges[earlier, 1])
            for layer in range(lowest // LAYER_DEPTH, highest // LAYER_DEPTH + 1):
                start = layer * layer_stride + (y + radius) * _CELL_SIZE
                _compute_block(block, cells, start, squares, excluded_block)
                transpose_bits(planes, block_count * block_words, block, 0)
                block_count += 1
                if block_count == _BUFFER_BLOCKS:
                    _count_blocks(counters, planes, block_count, block, decoded, is_possible)
                    block_count = 0
    _count_blocks(counters, planes, block_count, block, decoded, is_possible)
    return _read_counters(counters)
