"""The test whether two aligned thumbnails show the same surface."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from texent._kernels.similarity import (
    THUMBNAIL_SIZE,
    THUMBNAIL_UNIT,
    compute_band_gain,
    compute_blur_gain,
    interpolate_bilinear,
)
from texent._utils.arrays import Array

_HALF_SIZE = (THUMBNAIL_SIZE - 1) / 2
_GRID = np.arange(THUMBNAIL_SIZE, dtype=np.float32) - _HALF_SIZE
_X_FREQUENCIES = np.fft.rfftfreq(THUMBNAIL_SIZE).astype(np.float32)
_Y_FREQUENCIES = np.fft.fftfreq(THUMBNAIL_SIZE).astype(np.float32)[:, None]
_TAPER_WIDTH = 8  # thumbnail pixels over which the window rises from the border of the overlap
_BLOCK_SIZE = 4
_BLOCK_SUMS = np.eye(THUMBNAIL_SIZE // _BLOCK_SIZE, dtype=np.float32).repeat(_BLOCK_SIZE, axis=1)
_BLOCK_DILATION = sum(np.eye(len(_BLOCK_SUMS), k=k, dtype=np.float32) for k in range(-2, 3))
_MIN_TEXTURED_AREA = 120  # thumbnail pixels


class Verdict(Enum):
    """The result of a comparison. A regular pattern can give PROBABLE for unrelated images."""

    UNRELATED = auto()
    PROBABLE = auto()
    CERTAIN = auto()


def _compute_taper(coordinates: Array) -> Array:
    """Return weights that fall smoothly to zero at the border of the thumbnail."""
    ramp = np.minimum(np.maximum(_HALF_SIZE - np.abs(coordinates), 0) / _TAPER_WIDTH, 1)
    taper: Array = ramp * ramp * (3 - 2 * ramp)
    return taper


_WINDOW = np.outer(_compute_taper(_GRID), _compute_taper(_GRID))


def _extract_overlap(first: Array, second: Array, matrix: Array) -> tuple[Array, Array]:
    """Return both windowed thumbnails on the grid of `first`, and the window."""
    (xx, xy, x_offset), (yx, yy, y_offset) = matrix.tolist()
    x = xx * _GRID + (xy * _GRID + x_offset * THUMBNAIL_SIZE)[:, None]
    y = yx * _GRID + (yy * _GRID + y_offset * THUMBNAIL_SIZE)[:, None]
    window = np.minimum(_compute_taper(x) * _compute_taper(y), _WINDOW)
    inside = window > 1e-4
    pair = np.zeros((2, *window.shape), np.float32)
    pair[0] = first["thumbnail"]
    pair[1][inside] = interpolate_bilinear(
        second["thumbnail"].astype(np.float32), x[inside] + _HALF_SIZE, y[inside] + _HALF_SIZE
    )
    pair *= window / THUMBNAIL_UNIT
    return pair, window


def _compute_correlation(pair: Array, excludes_fill: bool) -> tuple[float, float]:
    """Return the correlation of two thumbnails, and the textured area on which it is based.

    With `excludes_fill`, a region that is flat in only one of them, such as a filled corner of a
    rotated copy or the outside of a mask, is excluded together with its outline.
    """
    products = np.empty((3, *pair.shape[1:]), np.float32)
    np.square(pair, out=products[:2])
    np.multiply(pair[0], pair[1], out=products[2])
    sums = _BLOCK_SUMS @ products @ _BLOCK_SUMS.T
    if excludes_fill:
        is_filled = np.minimum(sums[0], sums[1]) < 0.01 * np.maximum(sums[0], sums[1]) - 0.001
        sums *= _BLOCK_DILATION @ is_filled @ _BLOCK_DILATION == 0
    first, second, cross = sums.sum(axis=(1, 2)).tolist()
    return cross / math.sqrt(first * second + 1e-9), min(first, second)


def _compute_gains(signature: Array, x: Array, y: Array) -> Array:
    """Return the gains of a thumbnail at frequencies `x` and `y`, in cycles per thumbnail pixel."""
    x_scale, y_scale = (THUMBNAIL_SIZE / signature[side] for side in ("width", "height"))
    blur = compute_blur_gain(x * x_scale) * compute_blur_gain(y * y_scale)
    gains: Array = compute_band_gain(np.sqrt(x * x + y * y)) * blur
    return gains


def _is_same_shading(first: Array, second: Array, matrix: Array) -> bool:
    """Return whether the lowest frequencies agree within noise, given a flip or quarter turn."""
    one, other = (signature["shading"].astype(np.float64) for signature in (first, second))
    x_sign, y_sign = np.sign(matrix[:, :2].sum(axis=0))
    orders = np.arange(len(one))
    one *= np.outer(y_sign**orders, x_sign**orders)
    if abs(matrix[0, 1]) > 0.5:
        one = one.T
    low, high = sorted([np.vdot(one, one), np.vdot(other, other)])
    residual = low - np.vdot(one, other) ** 2 / (high + 1e-9)
    return bool(residual < 2 * one.size + 5e-5 * low)


def _get_effective_count(weights: Array) -> float:
    """Return the number of equal weights that is equivalent to `weights`."""
    return float(weights.sum() ** 2 / (np.vdot(weights, weights) + 1e-30))


def _estimate_information(correlation: float, count: float) -> float:
    """Return the mutual information, in nats, of `count` correlated complex Gaussian pairs."""
    return -count * math.log(1.002 - max(correlation, 0) ** 2)


class _Evidence(NamedTuple):
    """Measures of the agreement of two aligned thumbnails."""

    correlation: float
    information: float  # of the correlation, over the frequencies that hold the power
    coherence: float  # mean cosine of the phase differences in the pass band
    phase_information: float  # of the coherence, over the pass band


def _classify_evidence(evidence: _Evidence, is_whole: bool, noise_ratio: float) -> Verdict:
    """Classify `evidence`. An alignment that `is_whole` is one of only eight, so needs less."""
    correlation, information, coherence, phase_information = evidence
    if coherence < 0.92 * correlation**5 * max(1 - 5 * noise_ratio, 0.7):
        return Verdict.UNRELATED  # the correlation stems from a few harmonics
    if is_whole and coherence > 0.9 and information > 20:
        return Verdict.CERTAIN
    if phase_information > 50 and (information > 200 or coherence > 0.95):
        return Verdict.CERTAIN
    if phase_information > 90 or (phase_information > 50 and information > 120):
        return Verdict.PROBABLE
    if is_whole and coherence > 0.4 and information > 40:
        return Verdict.PROBABLE
    return Verdict.UNRELATED


def verify_alignment(first: Array, second: Array, matrix: Array) -> Verdict:
    """Decide whether two signature records show the same surface where `matrix` aligns them.

    The thumbnails must correlate as well as compression and resampling allow, which a shared
    caption or outline does not achieve. They must also agree in phase across the pass band, which
    two samples of one regular pattern do only at its few harmonics.
    """
    (xx, xy, x_offset), (yx, yy, y_offset) = matrix.tolist()
    determinant = xx * yy - xy * yx
    if abs(determinant) > 1.01:  # interpolate the coarser thumbnail, to avoid aliasing
        return verify_alignment(second, first, np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))[:2])
    first_sides, second_sides = (
        sorted([float(signature["height"]), float(signature["width"])])
        for signature in (first, second)
    )
    is_resized = first_sides != second_sides
    scale_difference = abs(math.log(abs(determinant)))
    is_axis_aligned = abs(xx * xy) + abs(yx * yy) < 1e-4
    is_whole = is_axis_aligned and scale_difference + abs(x_offset) + abs(y_offset) < 0.005
    pair, window = _extract_overlap(first, second, matrix)
    window_area = float(np.vdot(window, window))
    is_textured = max(np.vdot(image, image) for image in pair) > 0.7 * window_area

    noise_ratio = float(first["noise_ratio"] + second["noise_ratio"])
    tolerance = 0.02 + 0.5 * noise_ratio + 0.12 * scale_difference
    if not is_axis_aligned:
        tolerance += 0.025
    if is_textured and min(first_sides + second_sides) < THUMBNAIL_SIZE:
        tolerance += 0.1
    if is_textured and is_whole and is_resized:
        tolerance += 0.2  # aliasing, from resizing without a low-pass filter
    # On a flat background, a shared outline alone gives a high correlation.
    may_be_outline = not is_textured and not (is_whole and _is_same_shading(first, second, matrix))
    if may_be_outline:
        tolerance = 0.01 if is_whole else 0.02
    min_correlation = max(1 - tolerance, 0.6)

    correlation, area = _compute_correlation(pair, is_textured)
    needs_equalization = scale_difference > 0.02 or is_resized
    if needs_equalization:
        correlation += 0.15 + 0.3 * scale_difference  # the most that equalization can add
    if correlation < min_correlation or area < _MIN_TEXTURED_AREA:
        return Verdict.UNRELATED
    spectra = np.fft.rfft2(pair)
    first_gains = second_gains = _compute_gains(first, _X_FREQUENCIES, _Y_FREQUENCIES)
    if needs_equalization:
        # Reduce both thumbnails to the frequencies that they have in common.
        x = (yy * _X_FREQUENCIES - yx * _Y_FREQUENCIES) / determinant
        y = (xx * _Y_FREQUENCIES - xy * _X_FREQUENCIES) / determinant
        second_gains = _compute_gains(second, x, y)
        gains = np.stack([first_gains, second_gains])
        equalized = np.fft.irfft2(spectra * (gains.min(axis=0) / (gains + 1e-6)))
        correlation = _compute_correlation(equalized, is_textured)[0]
    if correlation < min_correlation:
        return Verdict.UNRELATED

    weights = first_gains * second_gains + 1e-12
    cross_spectrum = spectra[0] * spectra[1].conj()
    power = np.abs(cross_spectrum) + 1e-9
    information = _estimate_information(correlation, _get_effective_count(power * (weights > 1e-6)))
    if not may_be_outline:
        # Frequencies at which the images hold only noise are no evidence either way.
        noise = weights * (0.25 * max(noise_ratio - 0.02, 0) * power.sum() / weights.sum())
        weights *= power / (power + noise)
    coherence = float(np.vdot(weights, cross_spectrum.real / power) / weights.sum())
    if may_be_outline and coherence < 0.9:
        return Verdict.UNRELATED
    band_count = _get_effective_count(weights) * window_area / window.size
    phase_information = _estimate_information(coherence, band_count)
    evidence = _Evidence(correlation, information, coherence, phase_information)
    return _classify_evidence(evidence, is_whole, noise_ratio)
