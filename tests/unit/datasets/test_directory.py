"""Directory layouts, and advice on labels."""

import re

import pytest

from tests.support import create_texture, save_image
from tests.unit.datasets.support import build_index, list_rows, write_images
from texent._utils.errors import TexentError
from texent.datasets.labels import require_labels


def test_scan_ignores_hidden_and_system_files(tmp_path):
    ignored = (
        "a/._x.png",
        "__MACOSX/a/x.png",
        ".ipynb_checkpoints/x.png",
        "a/Thumbs.db",
        ".DS_Store",
    )
    write_images(tmp_path, "a/10.png", "a/2.png", "b/1.png", "notes/notes.txt", *ignored)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert [row[:2] for row in list_rows(tmp_path)] == [
        ("a/2.png", "a"),
        ("a/10.png", "a"),
        ("b/1.png", "b"),
    ]


def test_scan_reads_nested_splits(tmp_path):
    write_images(
        tmp_path,
        "set/Train/a/1.png",
        "set/Train/b/deep/1.png",
        "set/val/a/1.png",
        "set/test/b/1.png",
    )
    assert [row[1:] for row in list_rows(tmp_path)] == [
        ("b", "", "test"),
        ("a", "", "train"),
        ("b", "", "train"),
        ("a", "", "train"),
    ]


def test_subdirectories_are_groups(tmp_path):
    write_images(tmp_path, "a/p/1.png", "a/q/1.png", "b/p/1.png", "b/q/1.png")
    assert [row[1:3] for row in list_rows(tmp_path)] == [
        ("a", "a/p"),
        ("a", "a/q"),
        ("b", "b/p"),
        ("b", "b/q"),
    ]


def test_groups_persist_with_ungrouped_files_and_label_pattern(tmp_path):
    write_images(
        tmp_path, "a/p/1.png", "a/q/1.png", "a/z.png", "b/p/1.png", "b/q/1.png", "c/r/1.png"
    )
    groups = ["a/p", "a/q", "", "b/p", "b/q", "c/r"]
    assert [row[2] for row in list_rows(tmp_path)] == groups
    assert [row[2] for row in list_rows(tmp_path, labels=r"(\.png)")] == groups
    assert {row[2] for row in list_rows(tmp_path, labels="^(.+)/")} == {""}
    pattern = re.search("pass `groups` '(.+)'", build_index(tmp_path).notes[1])[1]
    assert re.search(pattern, "b/q/1.png")[1] == "q"


def test_scan_accepts_split_and_group_synonyms(tmp_path):
    write_images(tmp_path, "Training Set/a/1.png", "seg_test/b/1.png", "seg_test/b/mask_1.png")
    assert [row[1:] for row in list_rows(tmp_path)] == [("b", "", "test"), ("a", "", "train")]
    (tmp_path / "m.csv").write_text("path,label,Patient ID\na.png,,7\n")
    assert list_rows(tmp_path / "m.csv") == [("a.png", "", "7", "")]


def test_scan_reads_outex_suite(tmp_path):
    write_images(tmp_path, "images/000000.ras", "images/000001.bmp")
    (tmp_path / "000").mkdir()
    (tmp_path / "000/classes.txt").write_text("2\ncanvas001\t0\t1\ntile005 1 1\n\n")
    (tmp_path / "000/train.txt").write_text("1\r\n000000.ras 1\r\n")
    (tmp_path / "000/test.txt").write_text("1\n000001.ras 0\n")
    assert list_rows(tmp_path) == [
        ("images/000000.ras", "tile005", "", "train"),
        ("images/000001.bmp", "canvas001", "", "test"),
    ]


def get_label_advice(path):
    with pytest.raises(TexentError, match="fewer than two classes") as error:
        require_labels(build_index(path))
    return str(error.value)


@pytest.mark.parametrize(
    ("names", "side", "expected"),
    [
        (["oak_12.jpg", "oak_3.jpg", "red-elm_a_1.jpg"], 40, {"oak", "red-elm_a"}),
        (["c001_001.png", "c001_003.png", "c002_003.png"], 40, {"c001", "c002"}),
        (["all/oak_1.png", "all/oak_2.png", "all/elm_1.png"], 40, {"oak", "elm"}),
        (["D1.gif", "D2.gif"], 256, {"D1", "D2"}),
    ],
)
def test_flat_directory_gets_matching_pattern(names, side, expected, tmp_path):
    for name in names:
        save_image(tmp_path / name, create_texture(0, shape=(side, side)))
    pattern = re.search(r"`labels` '(.+?)' gives", get_label_advice(tmp_path))[1]
    assert {row[1] for row in list_rows(tmp_path, labels=pattern)} == expected


def test_advice_omits_one_class_per_small_file_and_names_tables(tmp_path):
    write_images(tmp_path, "t0.png", "t1.png", "t2.png")
    (tmp_path / "train.csv").write_text("image_id,label")
    advice = get_label_advice(tmp_path)
    assert "gives" not in advice and "train.csv" in advice


def test_scan_lists_unsupported_formats_and_dicom_without_suffix(tmp_path):
    (tmp_path / "IM0001").write_bytes(bytes(128) + b"DICM" + bytes(100))
    for name in "a.heic", "b.nii.gz", "README":
        (tmp_path / name).write_bytes(b"text")
    assert [row[0] for row in list_rows(tmp_path)] == ["a.heic", "b.nii.gz", "IM0001"]


def test_scan_lists_images_without_suffix_but_not_sidecars(tmp_path):
    write_images(tmp_path, "1.1.01", "download", "scene.tif.ovr")
    for name in "volume.hdr", "volume.img":
        (tmp_path / name).write_bytes(bytes(348))
    assert [row[0] for row in list_rows(tmp_path)] == ["1.1.01", "download", "volume.img"]
