"""Properties of an image that are cached, so that planning does not decode it again."""

import hashlib
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import orjson

from texent.images.image import GREY, RGB, Image
from texent.images.outliers import compute_robust_statistics


class ImageMetadata(NamedTuple):
    """Identity, layout and intensity statistics of one image.

    The statistics are computed for high-bit-depth images only, inside the mask.
    """

    digest: str  # of the pixels and mask: equal for duplicates, whatever their file format
    height: int
    width: int
    channels: tuple[str, ...] = GREY
    depth: str = "8-bit"  # or "integer" or "float"
    low: float = 0  # minimum
    high: float = 255  # maximum
    area: int | None = None  # number of pixels inside the mask, if there is one
    unmasked_digest: str = ""  # with a mask, the digest of the image without it
    page: int = 0  # 1-based index in a file of several images, else 0
    page_count: int = 1  # in the file, including pages whose mask is empty
    subject: str = ""  # one-way digest of the DICOM patient ID
    robust_low: float = 0  # this and the following fields exclude outliers
    robust_high: float = 255
    percentile_1: float = 0
    percentile_99: float = 255
    step: float = 1  # spacing of the grid that the values lie on; 0 if there is none
    thickness: float = 0  # side of the squares that can cover the mask, if there is one
    region: int | None = None  # index of the annotated region that this image is cut from
    top: int = 0  # position of that region in the file's image
    left: int = 0

    @property
    def pixel_count(self) -> int:
        """Number of pixels inside the mask, or `height * width` without a mask."""
        return self.area or self.height * self.width

    @property
    def is_high_bit_depth(self) -> bool:
        """Whether the data type is other than uint8."""
        return self.depth != "8-bit"


# The stored key of each field, in field order. Renaming a field does not change the format.
_STORED_KEYS = (
    *("digest", "height", "width", "channels", "depth", "low", "high", "area", "unmasked_digest"),
    *("page", "page_count", "subject"),
    *("robust_low", "robust_high", "percentile_1", "percentile_99", "step"),
    *("thickness", "region", "top", "left"),
)
_get_stored_values = itemgetter(*_STORED_KEYS)


def compute_digest(*pieces: bytes | memoryview) -> bytes:
    """Return the first 16 bytes of the SHA-256 digest of the concatenated `pieces`."""
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.digest()[:16]


def compute_image_digest(image: Image) -> str:
    """Return the digest of the pixels, the mask, and any channel names other than grey or RGB."""
    data = np.ascontiguousarray(image.data)
    names = "" if image.channels in (GREY, RGB) else ",".join(image.channels)
    packed_mask = b"" if image.mask is None else np.packbits(image.mask).tobytes()
    header = f"{data.shape}{data.dtype.str}{names}".encode()
    return compute_digest(header, data.data, packed_mask).hex()


def compute_metadata(image: Image) -> ImageMetadata:
    """Return the metadata of a canonical `image`, as if it were alone in its file."""
    data, mask = image.data, image.mask
    metadata = ImageMetadata(compute_image_digest(image), *image.shape, image.channels)
    if mask is not None:
        metadata = metadata._replace(
            area=int(np.count_nonzero(mask)),
            unmasked_digest=compute_image_digest(Image(data, None, image.channels)),
        )
    if data.dtype == np.uint8:
        return metadata
    inside = data if mask is None else data[mask]
    statistics = compute_robust_statistics(data, mask)
    return metadata._replace(
        depth="float" if data.dtype.kind == "f" else "integer",
        low=float(inside.min()),
        high=float(inside.max()),
        robust_low=statistics.low,
        robust_high=statistics.high,
        percentile_1=statistics.percentile_1,
        percentile_99=statistics.percentile_99,
        step=statistics.step,
    )


def serialize_metadata(pages: Sequence[ImageMetadata]) -> bytes:
    """Return `pages` as a JSON array of objects."""
    return orjson.dumps([dict(zip(_STORED_KEYS, page, strict=True)) for page in pages])


def parse_metadata(data: bytes) -> list[ImageMetadata]:
    """Return the list that `serialize_metadata` stored in `data`."""
    pages = []
    for entry in orjson.loads(data):
        entry["channels"] = tuple(entry["channels"])
        pages.append(ImageMetadata._make(_get_stored_values(entry)))
    return pages
