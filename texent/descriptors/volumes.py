"""Descriptors of the dilated surface: VBFD, its shells, and the fractal dimensions."""

from typing import ClassVar, override

import numpy as np
from pydantic import Field

from texent._kernels.dilation import compute_shell_volumes, get_squared_radii
from texent._kernels.fractal import compute_smoothed_derivative, fit_slopes
from texent._utils import limits
from texent._utils.arrays import Array
from texent.descriptors.base import Axis, BaseDescriptor
from texent.images.image import Image


class VolumeDescriptor(BaseDescriptor):
    """A descriptor whose measurement is the volume that each dilation radius adds."""

    measurement_name = "volumes"
    supports_masks = True
    radius: int = Field(default=10, ge=1, le=limits.MAX_RADIUS)

    @override
    def measure(self, window: Image) -> Array:
        """Return the shell volumes and their divisor, the counted pixels if there is a mask."""
        shells = compute_shell_volumes(window.data, self.radius, window.mask)
        if not shells[0]:
            return self.measure(self.extend_thin_window(window, self.radius))
        return np.append(shells, 1 if window.mask is None else shells[0])

    def compute_log_volumes(self, measurements: Array) -> Array:
        """Return ln V(r) at every radius, including r = 0."""
        return np.asarray(np.log(measurements[:, :-1].cumsum(axis=1) / measurements[:, -1:]))

    def get_log_radii(self) -> Array:
        """Return ln r for every radius above 0."""
        return np.asarray(np.log(get_squared_radii(self.radius)[1:]) / 2)


class VBFD(VolumeDescriptor):
    """ln V(r) at every distance that occurs between voxels, up to the radius."""

    name = "vbfd"

    @override
    def get_axis(self) -> Axis:
        return Axis("r", np.sqrt(get_squared_radii(self.radius)), "ln V(r)")

    @override
    def compute_features(self, measurements: Array) -> Array:
        return self.compute_log_volumes(measurements)

    @override
    def get_feature_names(self) -> list[str]:
        return [f"lnV_r{r:.4g}" for r in self.get_axis().values]


class Shells(VolumeDescriptor):
    """ln of the volume that each radius adds, per pixel: VBFD without its strong correlation."""

    name = "shells"
    measurement_name = "inner volumes"
    radius: int = Field(default=6, ge=1, le=limits.MAX_RADIUS)

    @override
    def measure(self, window: Image) -> Array:
        """Exclude the window's border, so that the volumes do not depend on its size."""
        mask = np.ones(window.shape, bool) if window.mask is None else window.mask
        return super().measure(Image(window.data, mask))

    @override
    def get_axis(self) -> Axis:
        return Axis("r", np.sqrt(get_squared_radii(self.radius)[1:]), "ln shell volume")

    @override
    def compute_features(self, measurements: Array) -> Array:
        # The offset keeps the logarithm finite for the empty shells of a flat surface.
        return np.asarray(np.log(measurements[:, 1:-1] / measurements[:, :1] + 0.01))

    @override
    def get_feature_names(self) -> list[str]:
        return [f"r{r:.4g}" for r in self.get_axis().values]


class FractalDimension(VolumeDescriptor):
    """3 minus the slope of ln V against ln r."""

    name = "fractal-dimension"
    radius: int = Field(default=10, ge=2, le=limits.MAX_RADIUS)

    @override
    def compute_features(self, measurements: Array) -> Array:
        curves = self.compute_log_volumes(measurements)[:, 1:]
        return 3 - fit_slopes(self.get_log_radii(), curves)[:, None]

    @override
    def get_feature_names(self) -> list[str]:
        return ["D"]


class Fourier(FractalDimension):
    """The Gaussian-smoothed derivative of ln V against ln r. Sigma is in units of ln r."""

    name = "fourier"
    feature_parameters: ClassVar[tuple[str, ...]] = "length", "sigma"
    length: int = Field(default=64, ge=3, le=limits.MAX_GRID_VALUES)
    sigma: float = Field(default=0.2, ge=0, le=10)

    @override
    def get_axis(self) -> Axis:
        return Axis("r", np.geomspace(1, self.radius, self.length), "d ln V / d ln r")

    @override
    def compute_features(self, measurements: Array) -> Array:
        curves = self.compute_log_volumes(measurements)[:, 1:]
        return compute_smoothed_derivative(self.get_log_radii(), curves, self.length, self.sigma)

    @override
    def get_feature_names(self) -> list[str]:
        return [f"r{r:.6g}" for r in Fourier.get_axis(self).values]


class Multiscale(Fourier):
    """The multiscale fractal dimension, 3 minus that derivative, or its extremes and area."""

    name = "multiscale-dimension"
    feature_parameters = "length", "sigma", "summary"
    summary: bool = False

    @override
    def get_axis(self) -> Axis:
        if self.summary:
            return Axis("feature", np.arange(3), "maximum, minimum, area")
        return super().get_axis()._replace(quantity="fractal dimension")

    @override
    def compute_features(self, measurements: Array) -> Array:
        curves = 3 - super().compute_features(measurements)
        if not self.summary:
            return curves
        area = np.trapezoid(curves, dx=np.log(self.radius) / (self.length - 1))
        return np.column_stack([curves.max(axis=1), curves.min(axis=1), area])

    @override
    def get_feature_names(self) -> list[str]:
        return ["maximum", "minimum", "area"] if self.summary else super().get_feature_names()
