"""Channel selection and previews."""

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.unit.images.support import BANDS, COLOUR, DISC, REFERENCE
from texent._utils.errors import TexentError
from texent.images.channels import extract_channel, render_preview, resolve_channel_names
from texent.images.image import GREY, RGB, Image

RED, GREEN, BLUE = np.moveaxis(COLOUR.astype(int), 2, 0)
LUMA = np.asarray(PIL.Image.fromarray(COLOUR).convert("L"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("grey", LUMA),
        ("green", GREEN),
        ("red-green", (RED - GREEN + 256) // 2),
        ("yellow-blue", (RED + GREEN - 2 * BLUE + 512) // 4),
        ("log-grey", np.rint(255 * np.log(1 + LUMA / 8) / np.log(1 + 255 / 8))),
    ],
)
def test_derived_channels_follow_their_definition(name, expected):
    assert_array_equal(extract_channel(COLOUR, RGB, name), expected)
    reordered = BANDS[..., [3, 2, 1, 0]]
    assert_array_equal(extract_channel(reordered, ("nir", *RGB[::-1]), name), expected)
    plane = extract_channel(COLOUR.astype(np.float32), RGB, name)
    assert plane.dtype == np.float32
    assert_allclose(plane, expected, atol=3 if name == "log-grey" else 0.75)


def test_bands_are_selected_by_name_or_index():
    names = tuple("abcdef")
    assert_array_equal(extract_channel(BANDS, names, "e"), BANDS[..., 4])
    assert_array_equal(extract_channel(BANDS, names, "2"), BANDS[..., 1])
    assert_allclose(extract_channel(BANDS, names, "grey"), BANDS.mean(axis=2), atol=0.5)
    for name in "red", "0", "7":
        with pytest.raises(TexentError, match="a, b, c, d, e, f"):
            extract_channel(BANDS, names, name)


def test_grey_image_has_neutral_colour():
    assert_array_equal(extract_channel(REFERENCE, GREY, "blue"), REFERENCE)
    assert_array_equal(extract_channel(REFERENCE, GREY, "red-green"), 128)


def test_names_are_resolved_against_layout():
    assert resolve_channel_names("2, ALL, gray", ("dapi", "gfp")) == ["gfp", "dapi", "grey"]
    assert resolve_channel_names("opponent", RGB) == ["grey", "red-green", "yellow-blue"]
    for text in "rgb", "dapi,,gfp":
        with pytest.raises(TexentError):
            resolve_channel_names(text, ("dapi", "gfp"))


def test_preview_is_8_bit_grey_or_rgb():
    assert_array_equal(render_preview(Image(REFERENCE / 255, DISC), "0:1"), REFERENCE * DISC)
    assert_array_equal(render_preview(Image(BANDS[..., :4], None, (*RGB, "nir")), None), COLOUR)
    for count in 2, 6:
        preview = render_preview(Image(BANDS[..., :count], None, tuple("abcdef"[:count])), None)
        assert (preview.shape, preview.dtype) == ((48, 64, 3), np.uint8)
