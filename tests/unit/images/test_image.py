"""The image type and array conversion."""

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_array_equal

from tests.unit.images.support import BANDS, COLOUR, DISC, REFERENCE
from texent._utils.errors import TexentError
from texent.images.image import GREY, RGB, Image, convert_array, is_single_image


@pytest.mark.parametrize(
    "arguments",
    [
        ([[1]],),
        (COLOUR,),
        (REFERENCE[:0],),
        (REFERENCE.astype(complex),),
        (REFERENCE, DISC[1:]),
        (REFERENCE, None, RGB),
        (COLOUR, None, ("a", "a", "b")),
        (COLOUR, None, ("A", "b", "c")),
        (COLOUR, None, ("1", "b", "c")),
    ],
)
def test_invalid_image_is_rejected(arguments):
    with pytest.raises(TexentError):
        Image(*arguments)


def test_crop_keeps_layout_and_mask():
    image = Image(COLOUR, DISC * 255, ["a", "b", "c"])
    window = image.crop(10, 20, 5, 7)
    assert (window.shape, window.channels) == ((5, 7), ("a", "b", "c"))
    assert_array_equal(window.data, COLOUR[10:15, 20:27])
    assert_array_equal(window.mask, DISC[10:15, 20:27])
    with pytest.raises(TexentError):
        image.crop(45, 0, 5, 7)


def test_array_layout_follows_from_shape():
    assert convert_array(np.dstack([REFERENCE] * 3)).channels == GREY
    assert convert_array(PIL.Image.fromarray(COLOUR)).channels == RGB
    assert convert_array(BANDS).channels == tuple(f"band{n}" for n in range(1, 7))
    for array in (
        np.dstack([REFERENCE, DISC]),
        np.dstack([COLOUR, DISC]),
        np.where(DISC, REFERENCE, np.nan),
        np.ma.array(REFERENCE, mask=~DISC),
    ):
        assert_array_equal(convert_array(array).mask, DISC)


def test_stated_layout_is_kept():
    image = convert_array(Image(BANDS[..., :2], DISC, ("dapi", "gfp")), REFERENCE > 99)
    assert image.channels == ("dapi", "gfp")
    assert_array_equal(image.data, BANDS[..., :2] * (DISC & (REFERENCE > 99))[..., None])
    assert is_single_image(image)
    assert not is_single_image([image])


def test_small_integers_become_8_bit():
    assert convert_array(REFERENCE.astype(float)).data.dtype == np.uint8
    assert convert_array(REFERENCE.astype(np.int32), high_bit_depth=True).data.dtype == np.int32
    assert convert_array(DISC.astype(float)).data.dtype == float
