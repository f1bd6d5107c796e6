"""One file, read and decoded only on a cache miss."""

from functools import cached_property

from texent._kernels.masks import estimate_thickness
from texent._utils.errors import TexentError
from texent.datasets.index import ImageSource
from texent.datasets.regions import compute_region_key, crop_regions
from texent.images.formats import get_unsupported_reason
from texent.images.image import Image
from texent.images.metadata import ImageMetadata, compute_digest, compute_metadata, parse_metadata
from texent.images.readers import ReadOptions, read_image_file

# Increase the version when a file would decode to other pixels or metadata.
METADATA_KEY_PREFIX = compute_digest(b"metadata 3")
_MAX_RETAINED_BYTES = 2**17  # Smaller files stay in memory between hashing and decoding.


class NotBundledError(Exception):
    """The pixels of a benchmark image are needed, but only its catalogue entry is present."""


def _read_bytes(path: str, subject: str = "") -> bytes:
    try:
        with open(path, "rb", buffering=0) as stream:
            return stream.readall()
    except (OSError, ValueError) as error:
        raise TexentError(f"{subject}cannot be read: {getattr(error, 'strerror', error)}") from None


def _crop_to_regions(
    source: ImageSource, image: Image, metadata: ImageMetadata
) -> list[tuple[Image, ImageMetadata]]:
    page_numbers = 0, metadata.page or 1
    regions = {i: r for i, r in enumerate(source.regions) if r.page_number in page_numbers}
    page_crops = crop_regions(image, list(regions.values()))
    crops = []
    for index, (crop, (top, left)) in zip(regions, page_crops, strict=True):
        crop_metadata = compute_metadata(crop)._replace(
            unmasked_digest=metadata.unmasked_digest or metadata.digest,
            page=metadata.page,
            page_count=metadata.page_count,
            subject=metadata.subject,
            region=index,
            top=top,
            left=left,
        )
        crops.append((crop, crop_metadata))
    return crops


class ImageFile:
    """The images of one source, with the cache key of their metadata."""

    def __init__(self, source: ImageSource, read_options: ReadOptions) -> None:
        self.source, self._read_options = source, read_options
        self.key = b""  # empty until the file is hashed, and for a source without a file
        self._contents: list[bytes] | None = None

    def _read_contents(self) -> list[bytes]:
        """Read the file and its masks, and set `key`."""
        source, options = self.source, self._read_options
        if reason := get_unsupported_reason(source.path):
            raise TexentError(reason)
        contents = [_read_bytes(source.path)]
        contents += [_read_bytes(path, f"its mask {path} ") for path in source.masks]
        key = METADATA_KEY_PREFIX + compute_digest(
            f"{options.alpha} {options.mask_orientation} {len(contents)}".encode(),
            *map(compute_digest, contents),
            *map(compute_region_key, source.regions),
        )
        if self.key and key != self.key:
            raise TexentError("changed while it was being read")
        self.key = key
        return contents

    def compute_key(self) -> None:
        """Hash the file, unless that has been done."""
        if self.source.path and not self.key:
            contents = self._read_contents()
            self._contents = contents if len(contents[0]) < _MAX_RETAINED_BYTES else None

    @cached_property
    def _decoded(self) -> list[tuple[Image, ImageMetadata]]:
        if (image := self.source.image) is not None:
            return [(image, compute_metadata(image))]
        if not self.source.path:
            raise NotBundledError
        data, *masks = self._contents or self._read_contents()
        references = list(dict.fromkeys(r.page for r in self.source.regions if r.page))
        pages = read_image_file(data, masks, self._read_options, references)
        if empty := {r.number for r in references} - {page.metadata.page or 1 for page in pages}:
            raise TexentError(f"has a region on page {min(empty)}, whose mask is empty")
        if self.source.regions:
            return [crop for page in pages for crop in _crop_to_regions(self.source, *page)]
        return list(pages)

    def get_image(self, position: int) -> Image:
        """Return one of the file's images, decoding the file on first use."""
        return self._decoded[position][0]

    def get_metadata(self, cache_entry: bytes | None = None) -> list[ImageMetadata]:
        """Return the metadata of each image, from `cache_entry` if there is one."""
        expected = self.source.expected_metadata
        if expected and not self.source.path:
            return [expected]
        if cache_entry:
            metadata = parse_metadata(cache_entry)
        else:
            metadata = [
                item
                if image.mask is None
                else item._replace(thickness=estimate_thickness(image.mask))
                for image, item in self._decoded
            ]
        if expected and metadata != [expected]:
            raise TexentError("differs from the benchmark's image of that name")
        return metadata

    def release_pixels(self) -> None:
        """Free the file's bytes and decoded pixels."""
        self._contents = None
        self.__dict__.pop("_decoded", None)
