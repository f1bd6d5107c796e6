"""Row-wise conversion of large images, which limits temporary memory and uses every core."""

from collections.abc import Callable

import numpy as np

from texent._utils.arrays import Array
from texent._utils.parallel import map_in_threads

_STRIPE_PIXEL_COUNT = 2**19


def convert_in_stripes(
    convert: Callable[[Array], Array], image: Array, row_multiple: int = 1
) -> Array:
    """Apply `convert` to horizontal stripes whose height is a multiple of `row_multiple`."""
    step = row_multiple * (1 + _STRIPE_PIXEL_COUNT // (row_multiple * image.shape[1]))
    if len(image) <= step:
        return convert(image)
    stripes = [image[top : top + step] for top in range(0, len(image), step)]
    return np.concatenate(list(map_in_threads(convert, stripes)))
