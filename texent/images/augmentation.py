"""Training-only perturbations: changes of exposure, distance, focus, noise and file format."""

import io

import numpy as np
from PIL import Image

from texent._kernels.jet_measurement import Layout
from texent._utils.arrays import Array

_ZOOM_RANGE = (1.1, 1.35)
_BLUR_VARIANCE_RANGE = (0.1, 0.4)  # in square pixels
_NOISE_RANGE = (1.5, 4.0)  # standard deviation, in grey levels
_QUALITY_RANGE = (60, 90)
_GAIN_RANGE = (0.5, 1.0)  # at most 1, so that no pixel saturates
# Below this standard deviation, noise and quantisation shrink in proportion to the contrast.
_LOW_CONTRAST = 6.0


def augment_window(image: Array, layout: Layout, seed: int) -> Array:
    """Return a darker copy of `image` that is also zoomed, blurred, noisy or JPEG-compressed.

    Orientation and colour are unchanged.

    Parameters
    ----------
    image
        float32 with shape (height, width, channels), on a scale of 0 to 255.
    layout
        With `rgb`, compression subsamples the chroma. Otherwise each channel is compressed alone.
    seed
        Non-negative. `seed % 4` selects the perturbation, so consecutive seeds cover all four.
    """
    rng = np.random.default_rng(seed)
    return _perturb_detail(image, layout, seed % 4, rng) * np.float32(rng.uniform(*_GAIN_RANGE))


def _perturb_detail(image: Array, layout: Layout, kind: int, rng: np.random.Generator) -> Array:
    match kind:
        case 0:
            return _zoom_image(image, rng.uniform(*_ZOOM_RANGE))
        case 1:
            return _blur_image(image, rng.uniform(*_BLUR_VARIANCE_RANGE))
        case 2:
            half_width = 3**0.5 * rng.uniform(*_NOISE_RANGE) * _compute_quantum(image)
            return np.asarray(image + half_width * (2 * rng.random(image.shape, np.float32) - 1))
        case _:
            return _compress_image(image, layout, int(rng.integers(*_QUALITY_RANGE)))


def _compute_quantum(image: Array) -> float:
    """Return the size of one grey level of noise or quantisation: 1, or less at low contrast."""
    channels = np.ascontiguousarray(np.moveaxis(image[::2, ::2], 2, 0))
    return float(np.clip(channels.std(axis=(1, 2)).mean() / _LOW_CONTRAST, 1e-6, 1))


def _zoom_image(image: Array, factor: float) -> Array:
    height, width, _ = image.shape
    left, top = width * (1 - 1 / factor) / 2, height * (1 - 1 / factor) / 2
    box = (left, top, width - left, height - top)
    channels = [
        np.asarray(Image.fromarray(channel).resize((width, height), Image.Resampling.BICUBIC, box))
        for channel in np.moveaxis(image, 2, 0)
    ]
    return np.stack(channels, axis=2)


def _blur_image(image: Array, variance: float) -> Array:
    """Apply the three-tap filter with this variance along both axes."""
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)), "edge")
    rows = (1 - variance) * padded[1:-1] + variance / 2 * (padded[:-2] + padded[2:])
    return np.asarray((1 - variance) * rows[:, 1:-1] + variance / 2 * (rows[:, :-2] + rows[:, 2:]))


def _compress_image(image: Array, layout: Layout, quality: int) -> Array:
    """Add the error of a JPEG round trip, which keeps the precision of the input."""
    quantum = _compute_quantum(image)
    origin = image[0, 0] if quantum < 1 else np.float32(128)
    levels = np.rint((image - origin) / quantum + 128).clip(0, 255).astype(np.uint8)
    decoded = []
    for pixels in [levels] if layout == "rgb" else np.moveaxis(levels, 2, 0):
        buffer = io.BytesIO()
        Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
        decoded.append(np.asarray(Image.open(buffer)))
    return np.asarray(image + quantum * np.subtract(np.dstack(decoded), levels, dtype=np.float32))
