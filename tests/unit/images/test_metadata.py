"""Image digests and the stored form of metadata."""

import hashlib

import pytest

from tests.unit.images.support import COLOUR, REFERENCE, encode_with_pillow
from texent.images.image import GREY, RGB, Image
from texent.images.metadata import (
    ImageMetadata,
    compute_metadata,
    parse_metadata,
    serialize_metadata,
)
from texent.images.readers import read_image_file


@pytest.mark.parametrize(
    ("pixels", "header", "channels"),
    [(REFERENCE, b"(48, 64)|u1", GREY), (COLOUR, b"(48, 64, 3)|u1", RGB)],
)
def test_8_bit_metadata_equals_catalogue_entry(pixels, header, channels):
    digest = hashlib.sha256(header + pixels.tobytes()).hexdigest()[:32]
    [(_, metadata)] = read_image_file(encode_with_pillow(pixels))
    assert metadata == ImageMetadata(digest, 48, 64, channels)


def test_digest_depends_on_band_names():
    layouts = RGB, ("a", "b", "c"), ("c", "b", "a")
    assert len({compute_metadata(Image(COLOUR, None, names)).digest for names in layouts}) == 3


def test_stored_format():
    stored = (
        b'[{"digest":"d","height":1,"width":2,"channels":["a","b"],"depth":"float","low":3,'
        b'"high":4,"area":5,"unmasked_digest":"u","page":6,"page_count":7,"subject":"s",'
        b'"robust_low":8,"robust_high":9,"percentile_1":10,"percentile_99":11,"step":0.5,'
        b'"thickness":0,"region":null,"top":0,"left":0}]'
    )
    metadata = ImageMetadata("d", 1, 2, ("a", "b"), "float", low=3, high=4, area=5)._replace(
        unmasked_digest="u", page=6, page_count=7, subject="s", robust_low=8, robust_high=9
    )
    metadata = metadata._replace(percentile_1=10, percentile_99=11, step=0.5)
    assert serialize_metadata([metadata]) == stored
    assert parse_metadata(stored) == [metadata]
