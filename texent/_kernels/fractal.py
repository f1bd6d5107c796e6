"""Slopes of the curve ln V against ln r. Each row of `y` is one curve over `x`."""

import numpy as np

from texent._utils.arrays import Array


def fit_slopes(x: Array, y: Array) -> Array:
    """Return the least-squares slope of each row of `y` against `x`."""
    centred = x - x.mean()
    return np.asarray((y * centred).sum(axis=1) / (centred**2).sum())


def compute_smoothed_derivative(x: Array, y: Array, length: int, sigma: float) -> Array:
    """Return dy/dx at `length` evenly spaced points, smoothed by a Gaussian of width `sigma`.

    The derivative is taken by Fourier transform, which requires even spacing and a periodic curve.
    The curve is therefore resampled, the line through its end points is subtracted, and the
    residual is extended as an odd function, which is continuous in value and slope.
    """
    grid = np.linspace(x[0], x[-1], length)
    upper = np.clip(np.searchsorted(x, grid), 1, len(x) - 1)
    fraction = (grid - x[upper - 1]) / (x[upper] - x[upper - 1])
    curve = y[:, upper - 1] * (1 - fraction) + y[:, upper] * fraction
    chord_slope = (curve[:, -1:] - curve[:, :1]) / (x[-1] - x[0])
    residual = curve - curve[:, :1] - chord_slope * (grid - x[0])
    periodic = np.hstack([residual, -residual[:, -2:0:-1]])
    omega = 2 * np.pi * np.fft.rfftfreq(periodic.shape[1], grid[1] - grid[0])
    spectrum = np.fft.rfft(periodic) * (1j * omega * np.exp(-0.5 * (sigma * omega) ** 2))
    return np.asarray(np.fft.irfft(spectrum)[:, :length] + chord_slope)
