"""The cached summary of an image by which copies and overlapping crops are recognized."""

from texent._utils.arrays import Array
from texent.images.image import Image
from texent.images.preprocessing import PreprocessingOptions, Preprocessor

SIGNATURE_IDENTITY = "signature 1"  # Increase the version when `compute_signature` changes.


def compute_image_signature(image: Image, intensity_range: str | None) -> Array:
    """Return the signature of the image's grey channel."""
    from texent._kernels.similarity import compute_signature

    grey = Preprocessor(image, intensity_range).convert_window(PreprocessingOptions())
    return compute_signature(grey.data, grey.mask)
