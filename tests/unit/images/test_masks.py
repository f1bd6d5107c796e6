"""Mask files and label images."""

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_array_equal
from scipy.ndimage import gaussian_filter

from tests.unit.images.support import (
    COLOUR,
    DISC,
    REFERENCE,
    create_exif,
    encode_tiff,
    encode_with_pillow,
    read_single_image,
)
from texent._utils.errors import TexentError
from texent.images.readers import read_image_file, read_label_image

IMAGE = encode_with_pillow(REFERENCE)
WHITE_DISC = DISC * np.uint8(255)
LABELS = DISC * np.where(np.arange(64) < 25, 1, 2).astype(np.uint8)


def encode_palette(indices, palette):
    image = PIL.Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.ravel(palette).tolist())
    return encode_with_pillow(image)


@pytest.mark.parametrize(
    "mask",
    [
        encode_with_pillow(DISC),
        encode_with_pillow(DISC.astype(np.uint8)),
        encode_with_pillow(DISC[..., None] * np.uint8([128, 0, 0])),
        encode_with_pillow(DISC[..., None] * np.uint8([0, 0, 0, 255])),
        encode_tiff(DISC),
        encode_tiff(DISC.astype(np.float32)),
        encode_tiff(WHITE_DISC, photometric="miniswhite"),
        encode_palette(WHITE_DISC, np.repeat(np.arange(256)[::-1], 3)),
        encode_palette(DISC, [255, 255, 255, 0, 0, 0]),
        encode_palette(~DISC, [255, 255, 255, 0, 0, 0]),
        encode_palette(DISC, [68, 1, 84, 253, 231, 36]),
    ],
    ids=range(11),
)
def test_binary_mask_encodings(mask):
    [(image, metadata)] = read_image_file(IMAGE, [mask])
    assert_array_equal(image.mask, DISC)
    assert_array_equal(image.data, REFERENCE * DISC)
    assert metadata.area == DISC.sum()
    assert metadata.unmasked_digest == read_image_file(IMAGE)[0].metadata.digest


@pytest.mark.parametrize(
    "mask",
    [
        *(encode_with_pillow(WHITE_DISC, "JPEG", quality=quality) for quality in (20, 75, 100)),
        encode_with_pillow(DISC[..., None] * np.uint8([255, 0, 0]), "JPEG"),
        *(encode_with_pillow(gaussian_filter(WHITE_DISC, sigma)) for sigma in (0.4, 1, 2)),
        encode_tiff(gaussian_filter(DISC.astype(np.float32), 1)),
    ],
    ids=range(8),
)
def test_soft_mask_is_thresholded(mask):
    assert np.count_nonzero(read_single_image(IMAGE, mask).mask != DISC) < 0.03 * DISC.sum()


@pytest.mark.parametrize(
    "mask",
    [
        encode_with_pillow(LABELS),
        encode_with_pillow(np.uint8([0, 128, 255])[LABELS]),
        encode_with_pillow(np.uint8([0, 1, 255])[LABELS]),
        encode_with_pillow(np.uint8([0, 128, 255])[LABELS], "JPEG"),
        encode_with_pillow(gaussian_filter(np.uint8([0, 220, 255])[LABELS], 0.5)),
        encode_with_pillow(np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 0]])[LABELS]),
        encode_palette(LABELS, [0, 0, 0, 128, 0, 0, 0, 128, 0]),
        encode_palette(LABELS, [0, 0, 0, 9, 9, 9, 9, 9, 9]),
        encode_with_pillow(
            np.kron(np.arange(0, 192, 4, "u1").reshape(6, 8), np.ones((8, 8), "u1"))
        ),
    ],
    ids=range(9),
)
def test_mask_with_several_labels_is_rejected(mask):
    with pytest.raises(TexentError, match="`regions`"):
        read_image_file(IMAGE, [mask])


def test_several_masks_are_united():
    masks = [encode_with_pillow(label == LABELS) for label in (1, 2, 3)]
    assert_array_equal(read_single_image(IMAGE, *masks).mask, DISC)


def test_empty_slices_are_omitted():
    stack, empty = encode_tiff(np.stack([REFERENCE] * 5)), 0 * WHITE_DISC
    masks = np.stack([empty, WHITE_DISC, empty, empty, WHITE_DISC])
    images = read_image_file(stack, [encode_tiff(masks)])
    assert [(item.page, item.page_count) for _, item in images] == [(2, 5), (5, 5)]
    assert len(read_image_file(stack, [encode_tiff(WHITE_DISC)])) == 5
    masks[1] //= 255
    for invalid in masks, masks[:2], empty, WHITE_DISC[1:]:
        with pytest.raises(TexentError, match="mask"):
            read_image_file(stack, [encode_tiff(invalid)])


def test_untagged_mask_that_fits_both_orientations_is_ambiguous():
    data, mask = encode_with_pillow(COLOUR, exif=create_exif(3)), encode_with_pillow(DISC)
    with pytest.raises(TexentError, match=r"`mask_orientation=displayed`.*=stored`"):
        read_image_file(data, [mask])
    assert_array_equal(read_single_image(data, mask, mask_orientation="displayed").mask, DISC)
    rotated = DISC[::-1, ::-1]
    assert_array_equal(read_single_image(data, mask, mask_orientation="stored").mask, rotated)
    tagged = encode_with_pillow(DISC, exif=create_exif(3))
    assert_array_equal(read_single_image(data, tagged).mask, rotated)


def test_shape_determines_mask_orientation():
    data, displayed = encode_with_pillow(COLOUR, exif=create_exif(6)), np.rot90(DISC, -1)
    for mask in DISC, displayed:
        assert_array_equal(read_single_image(data, encode_with_pillow(mask)).mask, displayed)


def test_label_image_gives_stored_integers():
    assert_array_equal(read_label_image(encode_with_pillow(LABELS)), LABELS)
    assert_array_equal(read_label_image(encode_tiff(LABELS * np.uint16(300))), LABELS * 300.0)
    assert_array_equal(read_label_image(encode_palette(LABELS, range(9, 0, -1))), LABELS)
    colours = encode_with_pillow(np.uint8([[0, 0, 0], [255, 0, 0], [0, 1, 2]])[LABELS])
    assert_array_equal(read_label_image(colours), np.array([0, 0xFF0000, 0x000102])[LABELS])
    with pytest.raises(TexentError):
        read_label_image(encode_tiff(LABELS / 3))
