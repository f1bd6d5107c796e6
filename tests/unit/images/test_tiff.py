"""Decoding of TIFF series, axes and tags."""

import io

import numpy as np
import PIL.Image
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from tests.unit.images.support import (
    BANDS,
    COLOUR,
    DISC,
    INPUTS,
    REFERENCE,
    encode_tiff,
    encode_with_pillow,
    read_single_image,
    read_stack,
)
from texent._utils.errors import TexentError
from texent.images.image import RGB
from texent.images.readers import read_image_file

PLANES = np.moveaxis(BANDS, 2, 0)


def encode_pages(*pages, **file_options):
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream, **file_options) as writer:
        for pixels, options in pages:
            writer.write(pixels, **options)
    return stream.getvalue()


@pytest.mark.parametrize("compression", ["lzw", "zstd", "png", "jpeg2000", "lerc", "packbits"])
def test_compressions(compression):
    assert_array_equal(read_single_image(encode_tiff(COLOUR, compression=compression)).data, COLOUR)


@pytest.mark.parametrize("count", [2, 3, 4, 6])
def test_band_storage_does_not_matter(count):
    planes, bands = PLANES[:count], BANDS[..., :count]
    options = {"photometric": "minisblack", "extrasamples": [0] * (count - 1), "metadata": None}
    for data in (
        encode_tiff(bands, planarconfig="contig", **options),
        encode_tiff(planes, planarconfig="separate", **options),
        encode_tiff(bands, photometric="minisblack"),
        encode_tiff(planes, imagej=True, metadata={"axes": "CYX"}),
        encode_tiff(planes, ome=True, photometric="minisblack", metadata={"axes": "CYX"}),
    ):
        image = read_single_image(data)
        assert_array_equal(image.data, bands)
        assert image.channels == tuple(f"band{index + 1}" for index in range(count))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["DAPI", "Alexa 488"], ("dapi", "alexa-488")),
        (["488", "Grey"], ("band-488", "band-grey")),
        (["GFP", "gfp"], ("band1", "band2")),
    ],
)
def test_hyperstack_has_named_channels_and_pages(names, expected):
    stack = PLANES.reshape(2, 3, 48, 64)
    metadata = {"axes": "CZYX", "Channel": {"Name": names}}
    images = read_image_file(
        encode_tiff(stack, ome=True, photometric="minisblack", metadata=metadata)
    )
    assert_array_equal([image.data for image, _ in images], stack.transpose(1, 2, 3, 0))
    assert [(item.channels, item.page) for _, item in images] == [(expected, n) for n in (1, 2, 3)]


def test_gdal_descriptions_name_bands():
    items = "".join(
        f'<Item name="DESCRIPTION" sample="{index}" role="description">{name}</Item>'
        for index, name in enumerate(["Red", "NIR"])
    )
    tag = 42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>"
    data = encode_tiff(PLANES[:2], planarconfig="separate", extratags=[tag])
    assert read_single_image(data).channels == ("red", "nir")


def test_fourth_band_tagged_as_alpha_is_ambiguous():
    data = encode_tiff(BANDS[..., :4], photometric="rgb", extrasamples=[2])
    with pytest.raises(TexentError, match=r"`alpha=band`.*`alpha=mask`"):
        read_image_file(data)
    assert_array_equal(read_single_image(data, alpha="mask").data, COLOUR)
    unspecified = encode_tiff(BANDS[..., :4], photometric="rgb", extrasamples=[0])
    for image in read_single_image(data, alpha="band"), read_single_image(unspecified):
        assert_array_equal(image.data, BANDS[..., :4])
        assert image.channels == (*RGB, "band4")
    binary = encode_tiff(np.dstack([COLOUR, DISC * np.uint8(255)]), extrasamples=[2])
    assert_array_equal(read_single_image(binary).mask, DISC)


@pytest.mark.parametrize(("dtype", "gain"), [(np.uint8, 1), (np.uint16, 257)])
def test_premultiplied_alpha_is_divided_out(dtype, gain):
    opaque = np.dstack([COLOUR, np.full((48, 64), 255)]) * gain
    data = encode_tiff(np.rint(opaque * 0.6).astype(dtype), photometric="rgb", extrasamples=[1])
    assert_allclose(read_single_image(data).data, opaque[..., :3], atol=1)


@pytest.mark.parametrize("metadata", [None, {}])
@pytest.mark.parametrize("subfiletype", [0, 1])
@pytest.mark.parametrize("order", [1, -1])
def test_reduced_copies_are_omitted(metadata, subfiletype, order):
    reduced = np.asarray(PIL.Image.fromarray(REFERENCE).reduce(2))
    pages = [
        (REFERENCE, {"metadata": metadata}),
        (reduced, {"metadata": metadata, "subfiletype": subfiletype}),
    ]
    assert_array_equal(read_stack(encode_pages(*pages[::order])), [REFERENCE])


@pytest.mark.parametrize("metadata", [None, {}])
def test_pages_of_different_sizes_are_kept_in_order(metadata):
    expected = [REFERENCE, PLANES[0, :24, :32], PLANES[1]]
    actual = read_stack(encode_pages(*((page, {"metadata": metadata}) for page in expected)))
    assert [page.tolist() for page in actual] == [page.tolist() for page in expected]


def test_named_label_and_subifd_levels_are_omitted():
    data = encode_pages(
        (COLOUR[:9, :9], {"metadata": {"Name": "label"}}),
        (COLOUR, {"subifds": 1}),
        (COLOUR[::2, ::2], {"subfiletype": 1}),
        ome=True,
    )
    assert_array_equal(read_stack(data), [COLOUR])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None},
        {"truncate": True},
        {"volumetric": True, "tile": (2, 16, 16)},
        {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}},
    ],
)
def test_stack_storage_does_not_matter(options):
    assert_array_equal(read_stack(encode_tiff(PLANES, **options)), PLANES)


@pytest.mark.parametrize("description", ["ImageJ=1.54f\nimages=1\n", '{"shape": [48, 64]}'])
def test_pages_outside_described_series_are_kept(description):
    pages = [(plane, {"metadata": None, "description": description}) for plane in PLANES[:1]]
    pages += [(plane, {"metadata": None}) for plane in PLANES[1:]]
    assert_array_equal(read_stack(encode_pages(*pages)), PLANES)


def test_truncated_stack_is_rejected():
    data = encode_pages(*((plane, {"metadata": None}) for plane in PLANES))
    with pytest.raises(TexentError):
        read_image_file(data[: len(data) // 2])


@pytest.mark.parametrize(("dtype", "nodata"), [("f4", -3.5), ("u2", 0), ("i2", -1), ("f4", np.nan)])
def test_nodata_is_outside_mask(dtype, nodata):
    pixels = np.where(DISC, PLANES[0].astype(float), nodata).astype(dtype)
    data = encode_tiff(pixels, extratags=[(42113, "s", 0, str(nodata))])
    assert_array_equal(read_single_image(data).mask, DISC)


@pytest.mark.parametrize(("dtype", "sentinel"), [("f4", -9999), ("i2", -32768), ("f4", -3.4e38)])
def test_untagged_sentinel_is_outside_mask(dtype, sentinel):
    pixels = np.where(DISC, REFERENCE.astype(float), sentinel).astype(dtype)
    assert_array_equal(read_single_image(encode_tiff(pixels)).mask, DISC)


def test_sentinel_value_among_ordinary_values_is_kept():
    assert read_single_image(encode_tiff(REFERENCE.astype(np.int16) * 4 - 999)).mask is None


@pytest.mark.parametrize("metadata", [None, {}])
def test_mask_page_is_applied(metadata):
    mask_options = {"subfiletype": 4, "photometric": "mask", "metadata": metadata}
    data = encode_pages((COLOUR, {"metadata": metadata}), (DISC, mask_options))
    assert_array_equal(read_single_image(data).mask, DISC)


def test_data_bar_is_cropped():
    path = INPUTS / "cases/sem-databar.tif"
    assert_array_equal(read_single_image(path.read_bytes()).data, tifffile.imread(path)[:64])
    header = b"[MAIN]\nImageStripSize=8\n"
    data = encode_tiff(REFERENCE, extratags=[(50431, "B", len(header), header)])
    for mask in DISC, DISC[:40]:
        assert_array_equal(read_single_image(data, encode_with_pillow(mask)).mask, DISC[:40])


def test_display_lookup_table_is_ignored():
    gradient = np.zeros((3, 256), np.uint16)
    gradient[2] = np.arange(256) * 257
    shuffled = np.random.default_rng(0).permuted(gradient, axis=1)
    for data in (
        encode_tiff(REFERENCE, colormap=gradient),
        encode_tiff(REFERENCE, colormap=shuffled, imagej=True),
        encode_tiff(REFERENCE.astype(np.uint16), colormap=np.zeros((3, 2**16), np.uint16)),
        encode_tiff(REFERENCE.astype(np.float32), photometric="miniswhite"),
    ):
        assert_array_equal(read_single_image(data).data, REFERENCE)


@pytest.mark.parametrize("mode", ["P", "1", "CMYK", "YCbCr", "LAB"])
def test_colour_models_match_pillow(mode):
    image = PIL.Image.fromarray(COLOUR).convert(mode)
    actual = read_single_image(encode_with_pillow(image, "TIFF")).data
    assert_array_equal(actual, image.convert("L" if mode == "1" else "RGB"))
