"""Changes of acquisition, simulated on a window to test a method's robustness."""

import io
import zlib
from collections.abc import Callable

import numpy as np

from texent._kernels.masks import fill_outside_mask
from texent._utils.arrays import Array
from texent.images.image import RGB, Image
from texent.images.intensity import scale_intensities

AUGMENTATION = "augmentation 2"  # Increase the version when `augment_window` changes.

# Takes float32 data with a channel axis, whether it is RGB, and a random generator.
type _Perturbation = Callable[[Array, bool, np.random.RandomState], Array]


def _map_planes(function: Callable[[Array], Array], data: Array) -> Array:
    return np.stack([function(plane) for plane in np.moveaxis(data, 2, 0)], axis=2)


def _warp_window(data: Array, matrix: Array) -> Array:
    """Resample about the centre. Positions outside the window take its mirror image."""
    from scipy.ndimage import affine_transform

    centre = (np.array(data.shape[:2]) - 1) / 2
    offset = centre - matrix @ centre
    return _map_planes(lambda plane: affine_transform(plane, matrix, offset, mode="reflect"), data)


def _rotate_window(data: Array, is_rgb: bool, random: np.random.RandomState) -> Array:
    angle = random.uniform(0, 2 * np.pi)
    return _warp_window(
        data, np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    )


def _compress_window(data: Array, is_rgb: bool, random: np.random.RandomState) -> Array:
    import PIL.Image

    def round_trip_jpeg(pixels: Array) -> Array:
        buffer = io.BytesIO()
        PIL.Image.fromarray(np.rint(pixels).astype(np.uint8)).save(buffer, "JPEG", quality=75)
        return np.asarray(PIL.Image.open(buffer))

    return round_trip_jpeg(data) if is_rgb else _map_planes(round_trip_jpeg, data)


def _blur_window(data: Array, is_rgb: bool, random: np.random.RandomState) -> Array:
    from scipy.ndimage import gaussian_filter

    return np.asarray(gaussian_filter(data, 0.5, axes=(0, 1)))


PERTURBATIONS: dict[str, _Perturbation] = {
    "rotation": _rotate_window,
    "jpeg-75": _compress_window,
    "blur-0.5": _blur_window,
    "noise-3": lambda data, _, random: random.normal(data, 3),
    "zoom-1.15": lambda data, *_: _warp_window(data, np.eye(2) / 1.15),
    "gain-0.8": lambda data, *_: 0.8 * data,
}


def perturb_window(window: Image, name: str, intensity_range: str | None) -> Image:
    """Apply one of `PERTURBATIONS` or `AUGMENTATION`, seeded by the window's pixels.

    The result has values from 0 to 255, and keeps the window's shape and mask.
    """
    data = np.atleast_3d(scale_intensities(window.data, intensity_range)).astype(np.float32)
    if window.mask is not None:
        data = fill_outside_mask(data, window.mask)
    seed, is_rgb = zlib.crc32(data.tobytes()), window.channels == RGB
    if name == AUGMENTATION:
        from texent.images.augmentation import augment_window  # Imports Pillow.

        perturbed = augment_window(data, "rgb" if is_rgb else "bands", seed)
    else:
        perturbed = PERTURBATIONS[name](data, is_rgb, np.random.RandomState(seed)).clip(0, 255)
        if window.data.dtype == np.uint8:
            perturbed = np.rint(perturbed).astype(np.uint8)
    return Image(perturbed.reshape(window.data.shape), window.mask, window.channels)
