import numpy as np

from texent._kernels.dilation import compute_shell_volumes, get_squared_radii
from texent._kernels.fractal import compute_smoothed_derivative, fit_slopes


def create_brownian_surface(hurst, size=128):
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(size)] * 2))
    frequency[0, 0] = np.inf
    noise = np.fft.fft2(np.random.default_rng(0).normal(size=(size, size)))
    field = np.fft.ifft2(noise * frequency ** -(hurst + 1)).real
    return np.rint(63 * (field - field.min()) / np.ptp(field)).astype(np.uint8)


def test_fractal_dimension_increases_with_roughness():
    surfaces = [create_brownian_surface(hurst) for hurst in (0.9, 0.7, 0.5, 0.3)]
    log_radii = np.log(get_squared_radii(10)[1:]) / 2
    log_volumes = np.log([compute_shell_volumes(surface, 10).cumsum()[1:] for surface in surfaces])
    slopes = fit_slopes(log_radii, log_volumes)
    assert (np.diff(3 - slopes) > 0).all()
    np.testing.assert_allclose(slopes, np.polyfit(log_radii, log_volumes.T, 1)[0])


def test_smoothed_derivative_handles_uneven_aperiodic_curve():
    x = np.sort(np.r_[0, 2, np.random.default_rng(0).uniform(0, 2, 500)])
    actual = compute_smoothed_derivative(x, np.array([3 * x + 1, np.sin(x)]), 100, 0.03)
    np.testing.assert_allclose(actual[0], 3)
    np.testing.assert_allclose(actual[1], np.cos(np.linspace(0, 2, 100)), atol=0.03)
