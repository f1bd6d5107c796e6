"""Links between related images, by content and by name."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.support import create_texture
from texent._kernels.similarity import SIGNATURE_DTYPE, compute_signature
from texent._kernels.verification import Verdict
from texent.learning.related import Link, find_content_links, find_name_links, merge_groups

ROWS, COLUMNS = np.indices((96, 96))
RADII = np.hypot(ROWS - 47.5, COLUMNS - 47.5)
PHOTOGRAPHS = [create_texture(i, (0.6, 1.0, 2.0)[i % 3], (200, 200)) for i in range(6)]


def link_images(images, mask=None):
    return find_content_links(np.stack([compute_signature(image, mask) for image in images]))


def compress_image(pixels, quality=75):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return np.asarray(Image.open(buffer))


def resize_image(pixels, width, height):
    return np.asarray(Image.fromarray(pixels).resize((width, height)))


def rotate_image(pixels, degrees):
    return np.asarray(Image.fromarray(pixels).rotate(degrees, Image.Resampling.BILINEAR))


def add_caption(pixels):
    image = Image.fromarray(pixels // 2)
    ImageDraw.Draw(image).text((2, 55), "SEM 20 kV x500\nWD 12 mm 10 um", fill=255)
    return np.asarray(image)


def add_background(pixels):
    radius = 25 + pixels[0, 0] % 20
    return np.where(radius > RADII, pixels[:96, :96] // 2, 240).astype(np.uint8)


RELATED_PAIRS = {
    "jpeg": ("copy", lambda x: (x, compress_image(x, 40))),
    "small jpeg": ("copy", lambda x: (x[:32, :32], compress_image(x[:32, :32]))),
    "resized": ("copy", lambda x: (x[:150], resize_image(x[:150], 88, 66))),
    "stretched": ("copy", lambda x: (x[:120], resize_image(x[:120], 500, 500))),
    "object": ("copy", lambda x: (add_background(x), compress_image(add_background(x)))),
    "mirrored": ("mirrored or rotated copy", lambda x: (x, compress_image(x[:, ::-1]))),
    "quarter turn": ("mirrored or rotated copy", lambda x: (x[:140], np.rot90(x[:140]))),
    "rotated and darker": (
        "mirrored or rotated copy",
        lambda x: (rotate_image(x, -7), compress_image(rotate_image(x, 9) // 4 * 3)),
    ),
    "half overlap": ("overlap", lambda x: (x[:128, :128], compress_image(x[:128, 63:191]))),
    "quarter overlap": ("overlap", lambda x: (x[:128, :128], x[63:191, 65:193])),
    "mirrored larger crop": ("overlap", lambda x: (x[:120, :120], x[30:180, 40:][::-1])),
}


@pytest.mark.parametrize("kind", RELATED_PAIRS)
def test_content_links_join_exactly_the_related_pairs(kind):
    reason, create_pair = RELATED_PAIRS[kind]
    links = link_images([image for pixels in PHOTOGRAPHS for image in create_pair(pixels)])
    assert links == [Link(i, i + 1, reason) for i in range(0, 12, 2)]


def test_overlapping_crops_chain_into_their_photographs():
    corners = np.random.default_rng(0).integers(0, 104, (240, 2))
    crops = [PHOTOGRAPHS[i % 3][y : y + 96, x : x + 96] for i, (y, x) in enumerate(corners)]
    links = link_images(crops)
    groups = merge_groups(len(crops), links).reshape(-1, 3)
    assert len(links) == len(crops) - 3
    assert (groups == groups[0]).all()


UNRELATED_IMAGES = {
    "plain": lambda x: x,
    "caption": add_caption,
    "frame": lambda x: np.pad(x[:66, :66] // 3 + 150, 15),
    "outline": lambda x: (x // 3 + 150) * (RADII < 30),
    "vignette": lambda x: (x * np.exp(-((RADII / 40) ** 2))).astype(np.uint8),
    "flat": lambda x: np.full_like(x, x[0, 0]),
    "flat with noise": lambda x: (x // 32 + 200 - RADII).astype(np.uint8),
    "grating": lambda x: (
        x // 8 + 110 + 50 * np.sin(ROWS / 2 + x[0, 0]) + 50 * np.sin(COLUMNS / 2 + x[9, 9])
    ).astype(np.uint8),
    "checkerboard": lambda x: (
        x // 4 + 120 * (((ROWS + x[0, 0]) // 8 + (COLUMNS + x[9, 9]) // 8) % 2)
    ).astype(np.uint8),
}


@pytest.mark.parametrize("kind", UNRELATED_IMAGES)
def test_unrelated_images_are_not_linked(kind):
    images = [UNRELATED_IMAGES[kind](create_texture(i, shape=(96, 96))) for i in range(20)]
    assert link_images(images) == []


@pytest.mark.parametrize(
    ("verdict", "expected_size"), [(Verdict.PROBABLE, 11), (Verdict.CERTAIN, 40)]
)
def test_only_certain_links_can_collapse_a_data_set(monkeypatch, verdict, expected_size):
    monkeypatch.setattr("texent.learning.related.verify_alignment", lambda *_: verdict)
    links = link_images([PHOTOGRAPHS[0]] * 40)
    assert np.bincount(merge_groups(40, links)).max() == expected_size


def test_shared_mask_does_not_link():
    assert link_images([create_texture(i, 2.5, (96, 96)) for i in range(20)], RADII < 30) == []


def test_content_links_accept_fewer_than_two_images():
    assert find_content_links(np.zeros((0, SIGNATURE_DTYPE.itemsize), np.uint8)) == []
    assert link_images(PHOTOGRAPHS[:1]) == []


def test_merged_group_takes_index_of_first():
    links = [Link(0, 2, ""), Link(1, 3, ""), Link(0, 4, ""), Link(1, 4, "")]
    assert merge_groups(6, links[:3]).tolist() == [0, 1, 0, 1, 0, 5]
    assert merge_groups(6, links).tolist() == [1, 1, 1, 1, 1, 5]


def create_tiles(pattern, effect=1.0, seed=0):
    """Return names, labels and features of 2 classes × 12 specimens × 4 tiles."""
    random = np.random.default_rng(seed)
    specimens = np.arange(96) // 4
    labels = specimens // 12
    names = [
        pattern.format(
            label="ab"[labels[i]],
            specimen=specimens[i],
            local=specimens[i] % 12,
            word="".join(chr(97 + specimens[i] + k) for k in (0, 1)),
            tile=i % 4,
            row=i % 4 // 2,
            column=i % 2,
            index=i,
            split=("train", "test")[i % 2],
            copy=("", " (2)", " - Copy", " - Copy (2)")[i % 4],
            digest=random.bytes(16).hex(),
        )
        for i in range(96)
    ]
    features = random.normal(size=(96, 10)) + effect * random.normal(size=(24, 10))[specimens]
    return names, labels, features + 5 * labels[:, None]


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/c01_{specimen:03}_w{tile:02}.png",
        "{label}/img{specimen}_tile{tile}.png",
        "{label}/img{local}_tile{tile}.png",
        "{label}/img{specimen}tile{tile}.png",
        "{label}/day{label}1_img{specimen}_r{row}_c{column}.tif",
        "{label}/leaf{specimen}{copy}.JPG",
        "{label}/IMG_{specimen}{copy}.jpeg",
        "{label}/{word}-{tile}.png",
        "{label}/tile{tile}_img{specimen}.png",
        "{label}/{specimen}_{tile}.png",
        "{label}/patient{specimen}/{tile}.png",
        "{split}/{label}/patient{specimen}_slice{tile}.png",
        "{label}/img{specimen}_tile{tile}_png.rf.{digest}.jpg",
    ],
)
def test_confirmed_stems_group_specimens(pattern):
    links = find_name_links(*create_tiles(pattern))
    assert merge_groups(96, links).tolist() == [i // 4 * 4 for i in range(96)]
    assert {link.reason for link in links} == {"shared name stem"}


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/{index}.png",
        "{label}/img_{index:03}.png",
        "{label}/class{label}1_{index}.png",
        "{split}/{label}/{label}_{index}.png",
        "{label}/image_jpg.rf.{digest}.jpg",
    ],
)
def test_class_names_and_running_numbers_do_not_group(pattern):
    assert find_name_links(*create_tiles(pattern)) == []


def test_subtypes_of_class_do_not_group():
    _, labels, features = create_tiles("")
    names = [f"{('close', 'far')[i // 24 % 2]}_{i}.png" for i in range(96)]
    assert find_name_links(names, labels, features + np.arange(96)[:, None] // 24) == []


def test_stem_test_has_low_false_positive_rate_and_detects_mild_leaks():
    def count_confirmations(effect, count):
        tiles = (create_tiles("img{specimen}_tile{tile}.png", effect, i) for i in range(count))
        return sum(bool(find_name_links(*arguments)) for arguments in tiles)

    assert count_confirmations(0, 60) <= 2
    assert count_confirmations(0.5, 10) >= 9


def test_constant_features_confirm_nothing():
    names, labels, features = create_tiles("img{specimen}_tile{tile}.png")
    assert find_name_links(names, labels, np.full_like(features, 0.1)) == []


def test_roboflow_stems_need_no_confirmation():
    links = find_name_links(*create_tiles("{split}/{label}/{local}_jpg.rf.{digest}.jpg", effect=0))
    assert merge_groups(96, links).tolist() == [i // 4 * 4 for i in range(96)]
    assert {link.reason for link in links} == {"Roboflow source name"}


def test_confirmed_stem_links_specimen_across_classes():
    names, labels, features = create_tiles("{label}/patient{local}_slice{tile}.png")
    patients = np.arange(96) // 4 % 12
    features += 2 * np.random.default_rng(1).normal(size=(12, 10))[patients]
    groups = merge_groups(96, find_name_links(names, labels, features))
    assert groups.tolist() == (4 * patients).tolist()


def test_probable_links_leave_each_class_two_groups():
    labels, columns = np.arange(24) // 4, np.indices((64, 64))[1]
    frequencies = np.array([0.3, 0.6, 1.1, 0.45, 0.8, 0.95])[labels]
    phases = np.random.default_rng(0).uniform(0, 7, 24)
    gratings = 128 + 60 * np.sin(columns * frequencies[:, None, None] + phases[:, None, None])
    signatures = np.array([compute_signature(image, None) for image in gratings.astype(np.uint8)])

    def count_min_groups(*arguments):
        groups = merge_groups(24, find_content_links(signatures, *arguments))
        return min(len(set(groups[labels == label])) for label in range(6))

    assert (count_min_groups(), count_min_groups(labels.tolist())) == (1, 2)
