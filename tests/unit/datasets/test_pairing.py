"""Pairing of masks with images."""

import os

import numpy as np
import pytest

from tests.support import create_texture, save_image
from tests.unit.datasets.support import build_index, list_rows, write_images
from texent._utils.errors import TexentError


def write_masks(root, *names):
    for name in names:
        save_image(root / name, create_texture(0, 5) > 128, format="png")


@pytest.mark.parametrize(
    ("image", "masks"),
    [
        ("{c}/{n}.jpg", ["{c}/{n}_mask.png", "{c}/{n}_mask_1.png"]),
        ("{c}/{n}.jpg", ["{c}/mask_{n}.png"]),
        ("{c}/{n}.jpg", ["{c}/{n}-GT.png"]),
        ("{c}/{n}.jpg", ["masks/{c}/{n}.jpg.png"]),
        ("{c}/{n}.jpg", ["masks/{c}/{n}_1.png", "masks/{c}/{n}_2.png"]),
        ("{c}/{c}{n}.jpg", ["Ground Truth/{c}{n}.png"]),
        ("{c}/{n}_image.png", ["{c}/{n}_mask.png"]),
        ("{c}/image/{n}.png", ["{c}/mask/{n}.png"]),
        ("images/{c}/{n}.jpg", ["lesion_masks/{c}/{n}_segmentation.png"]),
        ("train_images/{c}/{n}.png", ["train_masks/{c}/{n}.png"]),
        ("{c}/{n}.nii.gz", ["{c}/{n}_seg.nii.gz"]),
        ("{c}/{n}/t1.nrrd", ["{c}/{n}/mask.nrrd"]),
        ("imagesTr/{c}/{n}_0000.nii.gz", ["labelsTr/{c}/{n}.nii.gz"]),
        ("{c}/{n}.jpg", ["{c}/{n}.png"]),
        ("{c}/{n}.nii.gz", ["{c}/{n}_tumour.nii.gz"]),
        ("{c}/img{n}.png", ["{c}/img{n}Mask.png"]),
        ("{c}/{n}_roi.png", ["{c}/{n}_roi_mask.png"]),
        ("{c}/roi_{n}.png", ["{c}/mask_roi_{n}.png"]),
        ("images/{c}/roi_{n}.png", ["gt/{c}/roi_{n}.png"]),
        ("{c}/{n}.ome.tif", ["{c}/{n}_mask.png"]),
        ("{c}/{n}.ome.tif", ["{c}/{n}.ome_mask.png"]),
        ("{c}/{n}/3 T2 axial.nrrd", ["{c}/{n}/Segmentation.seg.nrrd"]),
    ],
)
def test_masks_pair_with_their_images(image, masks, tmp_path):
    expected = []
    for label, number in ("elm", 1), ("elm", 2), ("oak", 1), ("oak", 2):
        name, *mask_names = (pattern.format(c=label, n=number) for pattern in [image, *masks])
        write_images(tmp_path, name)
        write_masks(tmp_path, *mask_names)
        expected.append((name, label, mask_names))
    assert [
        (source.name, source.label, [os.path.relpath(mask, tmp_path) for mask in source.masks])
        for source in build_index(tmp_path).sources
    ] == expected


@pytest.mark.parametrize(
    "mask", ["oak/9_mask.png", "masks/oak/2.png", "masks/1.png", "gt/ash/2.png", "mask.png"]
)
def test_unpaired_or_ambiguous_mask_is_named(mask, tmp_path):
    write_images(tmp_path, "oak/1.png", "elm/1.png", "elm/2.png")
    write_masks(tmp_path, mask)
    with pytest.raises(TexentError, match=mask):
        build_index(tmp_path)


@pytest.mark.parametrize("label", ["mask", "with_mask", "labels", "damask"])
def test_textures_named_like_masks_are_a_class(label, tmp_path):
    write_images(tmp_path, f"{label}/1.png", "wood/1.png")
    assert [row[1] for row in list_rows(tmp_path)] == [label, "wood"]


def test_images_without_mask_are_reported(tmp_path):
    write_images(tmp_path, "a/1.png", "a/2.png")
    write_masks(tmp_path, "a/1_mask.png")
    [note] = build_index(tmp_path).notes
    assert "a/2.png" in note


def test_ground_truth_of_one_class_is_applied_only_as_regions(tmp_path):
    write_images(tmp_path, "test/cut/0.png", "test/good/0.png", "train/good/0.png")
    write_masks(tmp_path, "ground_truth/cut/0_mask.png")
    index = build_index(tmp_path)
    assert [(s.label, s.split, s.masks) for s in index.sources] == [
        ("cut", "", ()),
        ("good", "", ()),
        ("good", "", ()),
    ]
    assert "0_mask.png" in index.notes[0]
    sources = build_index(tmp_path, regions=str(tmp_path / "ground_truth")).sources
    assert [{region.label for region in s.regions} for s in sources] == [{"cut"}, set(), set()]


@pytest.mark.parametrize(
    ("images", "mask"),
    [
        (["case1_flair.nii.gz", "case1_t1.nii.gz"], "case1_seg.nii.gz"),
        (["imagesTr/c_01_0000.nii.gz", "imagesTr/c_01_0001.nii.gz"], "labelsTr/c_01.nii.gz"),
    ],
)
def test_mask_serves_every_modality_of_its_case(images, mask, tmp_path):
    write_images(tmp_path, *images)
    write_masks(tmp_path, mask)
    assert [source.masks for source in build_index(tmp_path).sources] == [
        (str(tmp_path / mask),)
    ] * 2


def test_mask_of_one_modality_does_not_serve_another(tmp_path):
    write_images(tmp_path, "case1_t1.nii.gz")
    write_masks(tmp_path, "masks/case1_t2.nii.gz")
    with pytest.raises(TexentError, match="masks/case1_t2"):
        build_index(tmp_path)


def test_dark_channel_and_binary_texture_are_samples(tmp_path):
    write_images(tmp_path, "1.png")
    spots = np.clip(create_texture(1).astype(int) - 170, 0, 255).astype(np.uint8)
    save_image(tmp_path / "1_dapi.png", spots)
    write_masks(tmp_path, "2.png", "2_rotated.png")
    assert [source.masks for source in build_index(tmp_path).sources] == [()] * 4
