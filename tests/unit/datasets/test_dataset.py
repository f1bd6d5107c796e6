"""Data sets of arrays, and the inputs of a prediction."""

import numpy as np
import PIL.Image
import pytest

from tests.support import create_texture, save_image
from tests.unit.datasets.support import write_images
from texent._utils.errors import TexentError
from texent.datasets.array_dataset import ArrayDataset
from texent.datasets.inputs import index_inputs
from texent.datasets.labels import assign_groups, require_labels
from texent.images.image import GREY, Image
from texent.images.readers import ReadOptions

PIXELS = create_texture(0)


def test_array_dataset_accepts_each_image_type(tmp_path):
    write_images(tmp_path, "a.png", "a_mask.png")
    images = [PIXELS, PIL.Image.fromarray(PIXELS), Image(PIXELS, None, GREY), tmp_path / "a.png"]
    dataset = ArrayDataset(iter(images), np.array([1, 1, 2, 2]), ["p", None, np.nan, b"q"])
    index = dataset.build_index()
    require_labels(index)
    assert [source.label for source in index.sources] == ["1", "1", "2", "2"]
    assert [source.group for source in index.sources] == ["p", "", "", "q"]
    assert all(np.array_equal(source.image.data, PIXELS) for source in index.sources[:3])
    assert index.sources[3].masks == (str(tmp_path / "a_mask.png"),)
    assert len({dataset, dataset, ArrayDataset(images)}) == 2


def test_array_stack_keeps_one_bit_depth():
    stack = np.stack([PIXELS, PIXELS.astype(np.uint16) * 16])
    sources = ArrayDataset(stack, targets=np.array([1, 2.5])).build_index().sources
    assert [(s.image.data.dtype, s.target) for s in sources] == [(np.uint16, 1), (np.uint16, 2.5)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": [1]}, "`labels` has 1 value for 2 images"),
        ({"groups": "ab"}, "`groups` must be a sequence"),
        ({"labels": np.eye(2)}, "array 0: .*scalar"),
        ({"targets": [1, np.nan]}, "array 1: .*finite"),
        ({"images": PIXELS}, "shape"),
        ({"images": []}, "no images"),
    ],
)
def test_array_dataset_rejects_invalid_arguments(options, cause):
    with pytest.raises(TexentError, match=cause):
        ArrayDataset(**{"images": [PIXELS, PIXELS]} | options).build_index()


def test_prediction_inputs_keep_order_and_ignore_annotations(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_images(tmp_path, "p1.png", "new/p2.png")
    save_image(tmp_path / "p1_mask.png", PIXELS > 128)
    (tmp_path / "new/p2.json").write_text('{"shapes": [], "imagePath": "p2.png"}')
    (tmp_path / "m.csv").write_text("image\np1\n")
    index = index_inputs(["new", PIXELS, "p1_mask.png", "p1.png", "m.csv"], False, ReadOptions())
    assert [(source.name, len(source.masks)) for source in index.sources] == [
        ("new/p2.png", 0),
        ("array 1", 0),
        ("p1.png", 1),
        ("p1.png", 0),
    ]
    assert [source.group for source in assign_groups(index, r"(\d)").sources] == list("2111")
