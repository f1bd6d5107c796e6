"""The two papers' measurements, as functions of one array."""

import numpy as np
from numpy.typing import ArrayLike

from texent._kernels.dilation import compute_shell_volumes
from texent._kernels.entropy import compute_tsallis_entropies, validate_q
from texent._kernels.histograms import compute_histogram
from texent._utils.arrays import Array
from texent._utils.errors import TexentError, prefix_errors
from texent._utils.grids import parse_grid
from texent.images.channels import extract_channel
from texent.images.image import convert_array
from texent.images.intensity import infer_intensity_range, quantize_intensities
from texent.images.metadata import compute_metadata


def _convert_to_grey(
    array: ArrayLike, mask: ArrayLike | None, intensity_range: str | None
) -> tuple[Array, Array | None]:
    """Return the image's 256 grey levels, and its mask."""
    with prefix_errors("`image`"):
        image = convert_array(array, mask, high_bit_depth=intensity_range is not None)
    if image.data.dtype != np.uint8 and intensity_range is None:
        metadata = compute_metadata(image)
        if metadata.depth != "float" or metadata.low < 0 or metadata.high > 1:
            raise TexentError(  # One image cannot tell the range of its data set.
                "`image` has more than 256 levels. Pass the range of its data set, such as "
                f"range='{infer_intensity_range([metadata])}'."
            )
        intensity_range = "0:1"
    levels = quantize_intensities(image.data, intensity_range)
    return extract_channel(levels, image.channels, "grey"), image.mask


def tsallis(
    image: ArrayLike, q: ArrayLike, *, mask: ArrayLike | None = None, range: str | None = None
) -> float | Array:
    """Compute the Tsallis entropy of an image's 256-level histogram.

    The entropy is S_q = (1 - Σ p^q) / (q - 1). At q = 1 it is the Boltzmann-Gibbs-Shannon
    entropy in nats.

    Parameters
    ----------
    image : array_like
        Integers from 0 to 255, or floats from 0 to 1. Colour is converted to grey.
    q : float, sequence of float or str
        The entropic indices. A string is a grid, such as ``"0.1:0.1:2"``.
    mask : array_like, optional
        Only the pixels at which it is non-zero are counted.
    range : str, optional
        The intensity range of a high-bit-depth image, such as ``"12-bit"`` or ``"0:4095"``.

    Returns
    -------
    float or ndarray
        One entropy per value of `q`.

    References
    ----------
    R. Fabbri, W. N. Gonçalves, F. J. P. Lopes and O. M. Bruno, "Multi-q Analysis of Image
    Patterns", 2011.

    Examples
    --------
    Four equally frequent levels give 1 - 4 · (1/4)² at q = 2:

    >>> tsallis([[0, 1], [2, 3]], 2)
    0.75
    """
    values = np.asarray(parse_grid(q) if isinstance(q, str) else q)
    counts = compute_histogram(*_convert_to_grey(image, mask, range))
    entropies = compute_tsallis_entropies(counts[None], validate_q(values))[0]
    return entropies.reshape(values.shape) if values.ndim else float(entropies[0])


def dilation_volumes(
    image: ArrayLike, radius: int = 10, *, mask: ArrayLike | None = None, range: str | None = None
) -> Array:
    """Compute the exact volumes of an image's grey-level surface dilated by spheres.

    V(r) counts the voxels within Euclidean distance r of the surface (row, column, grey level).

    Parameters
    ----------
    image : array_like
        Integers from 0 to 255, or floats from 0 to 1. Colour is converted to grey.
    radius : int, default 10
        The largest r.
    mask : array_like, optional
        Only the voxels over pixels more than `radius` inside its non-zero area are counted.
    range : str, optional
        The intensity range of a high-bit-depth image, such as ``"12-bit"`` or ``"0:4095"``.

    Returns
    -------
    ndarray of int
        V(r) at each r whose square is a sum of three squares, starting at r = 0.

    References
    ----------
    J. B. Florindo, M. de Castro and O. M. Bruno, "Enhancing Volumetric Bouligand-Minkowski
    Fractal Descriptors by using Functional Data Analysis", arXiv:1201.3116, 2012.

    Examples
    --------
    One voxel grows by 6 faces, 12 edges, 8 corners, and 6 voxels at distance 2:

    >>> dilation_volumes([[9]], radius=2).tolist()
    [1, 7, 19, 27, 33]
    """
    if not float(radius).is_integer():
        raise TexentError(f"`radius` must be an integer, not {radius}.")
    grey, inside = _convert_to_grey(image, mask, range)
    if inside is None and mask is not None:
        inside = np.ones(grey.shape, bool)
    return compute_shell_volumes(grey, int(radius), inside).cumsum()
