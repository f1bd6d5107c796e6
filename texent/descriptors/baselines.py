"""Baseline descriptors, computed with scikit-image.

With `rotation`, each is rotation-invariant: LBP by its patterns, the others by averaging angles.
"""

from abc import abstractmethod
from functools import lru_cache
from typing import Any, ClassVar, override

import numpy as np
from pydantic import Field

from texent._kernels.masks import erode_mask
from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.grids import parse_integers
from texent.descriptors.base import BaseDescriptor
from texent.images.image import Image

_HARALICK = "contrast", "dissimilarity", "homogeneity", "energy", "correlation", "entropy"


def _import_skimage() -> Any:
    import skimage

    return skimage


class LBP(BaseDescriptor):
    """Frequencies of the uniform local binary patterns, with 8 points per unit of radius."""

    name = "lbp"
    supports_masks = True
    radii: str = "1,2,3"
    rotation: bool = False

    @override
    def model_post_init(self, context: object, /) -> None:
        super().model_post_init(context)
        self._count_bins()

    def _count_bins(self) -> dict[int, int]:
        radii = parse_integers("radii", self.radii, 1, 4)
        return {r: 8 * r + 2 if self.rotation else 8 * r * (8 * r - 1) + 3 for r in radii}

    @override
    def measure(self, window: Image) -> Array:
        margin = max(self._count_bins()) + 1
        inside = erode_mask(
            np.ones(window.shape, bool) if window.mask is None else window.mask, margin
        )
        if not inside.any():
            return self.measure(self.extend_thin_window(window, margin))
        patterns = _import_skimage().feature.local_binary_pattern
        method = "uniform" if self.rotation else "nri_uniform"
        return np.concatenate(
            [
                np.bincount(
                    patterns(window.data.copy(), 8 * r, r, method)[inside].astype(int), None, n
                )
                for r, n in self._count_bins().items()
            ]
        )

    @override
    def compute_features(self, measurements: Array) -> Array:
        return np.asarray(
            measurements * len(self._count_bins()) / measurements.sum(axis=1, keepdims=True)
        )

    @override
    def get_feature_names(self) -> list[str]:
        return [
            f"r{r}_pattern{code}" for r, bins in self._count_bins().items() for code in range(bins)
        ]


class DirectionalDescriptor(BaseDescriptor):
    """Statistics at evenly spaced angles, measured with the angle as the last axis."""

    feature_parameters: ClassVar = ("rotation",)
    angles: int = Field(default=4, ge=1, le=16)
    rotation: bool = False

    @override
    def model_post_init(self, context: object, /) -> None:
        super().model_post_init(context)
        self.get_statistic_names()

    @abstractmethod
    def get_statistic_names(self) -> list[str]:
        """Return the name of each statistic that is measured at every angle."""

    def get_radians(self) -> Array:
        """Return the angles, from 0 up to but excluding π."""
        return np.arange(self.angles) * np.pi / self.angles

    @override
    def compute_features(self, measurements: Array) -> Array:
        by_angle = measurements.reshape(len(measurements), -1, self.angles)
        return by_angle.mean(axis=2) if self.rotation else measurements

    @override
    def get_feature_names(self) -> list[str]:
        angles = [""] if self.rotation else [f"_{a:.0f}deg" for a in np.degrees(self.get_radians())]
        return [statistic + angle for statistic in self.get_statistic_names() for angle in angles]


class GLCM(DirectionalDescriptor):
    """Haralick's statistics of the grey-level co-occurrence matrices."""

    name = "glcm"
    supports_masks = True
    distances: str = "1,2,4"
    levels: int = Field(default=64, ge=2, le=256)

    def _parse_distances(self) -> list[int]:
        return parse_integers("distances", self.distances, 1, limits.MAX_RADIUS)

    @override
    def get_statistic_names(self) -> list[str]:
        return [f"{name}_d{distance}" for name in _HARALICK for distance in self._parse_distances()]

    @override
    def measure(self, window: Image) -> Array:
        feature = _import_skimage().feature
        quantized = window.data.astype(np.uint16) * self.levels >> 8
        if window.mask is not None:
            quantized[~window.mask] = self.levels  # An extra level, whose pairs are discarded.
        arguments = quantized, self._parse_distances(), self.get_radians(), self.levels + 1
        pairs = feature.graycomatrix(*arguments, symmetric=True)[:-1, :-1]
        if not pairs.any(axis=(0, 1)).all():
            return self.measure(self.extend_thin_window(window, max(self._parse_distances())))
        return np.ravel([feature.graycoprops(pairs, name) for name in _HARALICK])


@lru_cache(maxsize=256)
def _build_gabor_kernel(wavelength: int, angle: float) -> Array:
    kernel = _import_skimage().filters.gabor_kernel(1 / wavelength, angle)
    return np.asarray(kernel - kernel.mean(), np.complex64)  # Zero mean: no response to brightness.


class Gabor(DirectionalDescriptor):
    """ln of the mean and standard deviation of each Gabor filter's response magnitude."""

    name = "gabor"
    wavelengths: str = "3,5,8,13"
    angles: int = Field(default=6, ge=1, le=16)

    def _parse_wavelengths(self) -> list[int]:
        return parse_integers("wavelengths", self.wavelengths, 2, limits.MAX_RADIUS)

    @override
    def get_statistic_names(self) -> list[str]:
        return [f"{name}_w{w}" for name in ("mean", "std") for w in self._parse_wavelengths()]

    @override
    def measure(self, window: Image) -> Array:
        from scipy import fft

        moments = []
        for wavelength in self._parse_wavelengths():
            kernels = [_build_gabor_kernel(wavelength, angle) for angle in self.get_radians()]
            margin = max(max(kernel.shape) for kernel in kernels) // 2
            padded = np.pad(
                window.data.astype(np.float32) - int(window.data.mean()), margin, "symmetric"
            )
            shape = [fft.next_fast_len(side) for side in padded.shape]
            spectrum = fft.fft2(padded, shape)
            for kernel in kernels:
                response = fft.ifft2(
                    spectrum * fft.fft(fft.fft(kernel, shape[1]), shape[0], axis=0)
                )
                top, left = (margin + side // 2 for side in kernel.shape)
                magnitude = np.abs(response[top:, left:][: window.shape[0], : window.shape[1]])
                moments.append([magnitude.mean(dtype=float), magnitude.std(dtype=float)])
        return np.asarray(np.log(np.transpose(moments).ravel() + 0.01))
