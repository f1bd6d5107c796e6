"""A contract test for descriptors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent.descriptors.base import BaseDescriptor, Descriptor
from texent.descriptors.external import FunctionDescriptor
from texent.images.image import RGB, Image
from texent.images.preprocessing import Preprocessor


def _check_requirement(condition: object, part: BaseDescriptor, requirement: str) -> None:
    if not condition:
        raise TexentError(f"{part.prefix}: {requirement}.")


def _describe_images(part: BaseDescriptor, images: Sequence[Image]) -> Array:
    windows = [part.prepare_window(Preprocessor(image)) for image in images]
    return np.asarray(part.compute_features(part.measure_batch(windows)))


def _check_part(part: BaseDescriptor) -> None:
    random = np.random.default_rng(0)
    side = 48 * part.scale
    arrays = [random.integers(0, 256, (side, side + extra, 3), np.uint8) for extra in (0, 0, 9)]
    arrays += [np.full((side, side, 3), level, np.uint8) for level in (0, 255)]
    images = [Image(array, channels=RGB) for array in arrays]

    features, names = _describe_images(part, images), part.get_feature_names()
    is_matrix = features.ndim == 2 and len(features) == len(images)
    _check_requirement(is_matrix, part, "compute_features must return one row per window")
    _check_requirement(
        np.isfinite(features).all(), part, "features must be finite, also for flat windows"
    )
    has_valid_names = not names or len(set(names)) == len(names) == features.shape[1]
    _check_requirement(
        has_valid_names, part, "get_feature_names must return one unique name per feature"
    )
    is_deterministic = np.array_equal(features, _describe_images(part, images))
    _check_requirement(is_deterministic, part, "equal windows must give equal features")
    separate = np.vstack([_describe_images(part, [image]) for image in images])
    is_independent = np.allclose(features, separate, rtol=1e-4, atol=1e-3)
    _check_requirement(is_independent, part, "a window's features must not depend on other windows")

    if part.supports_masks and not isinstance(part, FunctionDescriptor):
        mask = np.hypot(*(np.indices((side, side)) - side / 2)) < 0.47 * side
        changed = np.where(mask[..., None], arrays[0], arrays[1])
        first, second = (
            _describe_images(part, [Image(x, mask, RGB)]) for x in (arrays[0], changed)
        )
        _check_requirement(
            np.array_equal(first, second), part, "pixels outside the mask must have no effect"
        )


def check_descriptor(descriptor: Descriptor | Callable[[Array], Any]) -> None:
    """Check that a descriptor follows the contract of `BaseDescriptor`.

    On synthetic windows, the features must be finite, deterministic, of one length, and
    independent of the other windows in a batch. If the descriptor
    declares `supports_masks`, pixels outside the mask must have no effect.

    Parameters
    ----------
    descriptor : BaseDescriptor or callable
        An instance, or a function from an image array to a vector.

    Raises
    ------
    TexentError
        With the first requirement that is violated.
    """
    if not isinstance(descriptor, Descriptor):
        descriptor = FunctionDescriptor.from_function(descriptor)
    if not getattr(descriptor, "name", ""):
        raise TexentError(f"{type(descriptor).__name__}: the class attribute name must be set.")
    for part in descriptor.expand_parts(RGB):
        _check_part(part)
