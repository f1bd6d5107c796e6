"""Files, layouts and manifests as users bring them, from the command line to the result."""

import csv
import io
import json
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import texent
from tests.support import (
    INPUTS,
    REFERENCE,
    compute_reference_entropy,
    compute_reference_volumes,
    create_texture,
    run_cli,
    save_image,
    write_classes,
)
from tests.unit.datasets.support import list_rows
from texent import TexentError
from texent.images.intensity import parse_intensity_range

CASES = INPUTS / "cases"
FAST_METHOD = "-d", "first-order", "-c", "knn"


def read_table(*arguments):
    return list(csv.DictReader(io.StringIO(run_cli(*arguments).stdout)))


def extract_entropies(path, *options):
    """Return the entropy of each channel of each image, which identifies the pixels measured."""
    rows = read_table("extract", path, "-d", "bgs", "--channels", "all", "--whole", *options)
    return [[float(row[key]) for key in row if key.startswith("bgs")] for row in rows]


def compute_entropies(pixels, mask=np.s_[:]):
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    return pytest.approx([compute_reference_entropy(plane[mask], 1) for plane in planes])


def evaluate_with_cli(path, *options):
    run_cli("evaluate", path, *FAST_METHOD, "--out", "results", *options)
    return json.loads(Path("results/results.json").read_text("utf-8"))


def read_png(name):
    return np.asarray(Image.open(CASES / name))


@pytest.mark.parametrize("path", sorted((INPUTS / "same-pixels").iterdir()), ids=lambda p: p.name)
def test_equivalent_files_give_reference_features(path, tmp_path):
    shutil.copy(path, tmp_path)
    descriptors = ["first-order", "patterns"]  # The second depends on direction.
    expected = texent.extract([REFERENCE], descriptors).values
    np.testing.assert_array_equal(texent.extract(tmp_path, descriptors).values, expected)


@pytest.mark.parametrize(
    ("name", "options", "convert"),
    [
        ("bands8-pixel/a.tif", [], np.asarray),
        ("bands8-planar/a.tif", [], np.transpose),
        ("bands8-planar-lzw/three.tif", [], np.transpose),
        ("gdal-rgb16-default/a.tif", [], lambda stored: stored >> 4),
        ("rgbn-unspecified8/a.tif", [], np.asarray),
        ("rgbn-alpha/a.tif", ["--alpha", "band"], np.asarray),
        ("hyperstack-channels/0.tif", [], np.transpose),
        ("hyperstack-channels/1.ome.tif", [], np.transpose),
        *((f"codecs8/{c}.tif", [], np.asarray) for c in ("jpeg2000", "jpegxl", "lerc", "webp")),
        ("lut-tiff/blue.tif", [], np.asarray),
        ("inverted-float/a.tif", [], np.asarray),
        ("nodata-float/0.tif", [], lambda stored: stored[stored != -9999]),
        ("sem-databar.tif", [], lambda stored: stored[:64]),
    ],
)
def test_tiff_sample_gives_stored_values(name, options, convert):
    expected = compute_entropies(convert(tifffile.imread(CASES / name)))
    assert extract_entropies(CASES / name, *options) == [expected]


def test_mask_samples_give_pixels_inside():
    expected = compute_entropies(
        read_png("inverted-mask/a.png"), read_png("inverted-mask/a_mask.png") > 0
    )
    assert extract_entropies(CASES / "inverted-mask") == [expected] * 2
    assert extract_entropies(CASES / "png16-trns") == [expected] * 2
    path = CASES / "geotiff-mask-page/rgb8.tif"
    pixels, mask = (tifffile.imread(path, key=key) for key in (0, 1))
    assert extract_entropies(path) == [compute_entropies(pixels, mask > 0)]


def test_high_bit_depth_samples_equal_8_bit_files():
    grey, colour = (tifffile.imread(CASES / n) for n in ("lut-tiff/grey.tif", "codecs8/png.tif"))
    assert extract_entropies(CASES / "pgm-trailing-newline") == [compute_entropies(grey)]
    assert extract_entropies(CASES / "premultiplied16/u2.tif") == [compute_entropies(colour)]
    [row] = read_table("extract", CASES / "pgm-trailing-newline", "-d", "bgs")
    assert row["range"] == "10-bit"


@pytest.mark.parametrize(
    ("name", "class_counts", "mask_count"),
    [
        ("heic-mixed", {"coarse": 8, "fine": 8, "medium": 4}, 0),
        ("mask-directory-singular", {"coarse": 4, "fine": 4}, 8),
        ("mask-segmentation-suffix", {"coarse": 4, "fine": 4}, 8),
        ("mvtec", {"cut": 4, "good": 8}, 0),
        ("kaggle-ids/labels.xlsx", {"coarse": 4, "fine": 4}, 0),
        ("kaggle-ids/train.csv", {"coarse": 4, "fine": 4}, 0),
        ("kaggle-ids/train2.csv", {"coarse": 4, "fine": 4}, 0),
        ("roboflow-classes/_classes.csv", {"coarse": 4, "fine": 4}, 0),
    ],
)
def test_data_set_sample_gives_its_classes(name, class_counts, mask_count):
    run_cli("train", CASES / name, *FAST_METHOD, "-o", "model")
    training = texent.load_model("model").training
    assert (training["classes"], training["masks"]) == (class_counts, mask_count)
    assert len(read_table("predict", "model", CASES / name)) >= sum(class_counts.values())


@pytest.mark.parametrize(
    ("name", "flag", "values"),
    [
        ("rgbn-alpha", "--alpha", ["band", "mask"]),
        ("exif-mask", "--mask-orientation", ["displayed", "stored"]),
    ],
)
def test_ambiguous_sample_names_an_option_for_each_reading(name, flag, values, tmp_path):
    write_classes(tmp_path, count=2, shape=(16, 16, 3))
    run_cli("train", tmp_path, *FAST_METHOD, "-o", "model")
    for command in ["extract", "-d", "bgs", "--channels", "all"], ["predict", "model"]:
        message = run_cli(*command, CASES / name, status=1).stderr
        assert re.findall(rf"{flag} (\w+)", message) == values
        assert all(read_table(*command, CASES / name, flag, value) for value in values)
    first, second = (extract_entropies(CASES / name, flag, value) for value in values)
    assert first != second


def test_label_mask_is_never_merged():
    path = CASES / "label-mask-palette"
    assert "--regions" in run_cli("extract", path, "-d", "bgs", status=1).stderr
    pixels, labels = read_png(path / "a.png"), read_png(path / "a_mask.png")
    expected = [compute_entropies(pixels, labels == value) for value in (1, 2)]
    assert extract_entropies(path, "--regions", path) == expected


@pytest.mark.parametrize(
    "kind", ["mask-0-1", "mask-0-255", "directory", "manifest", "alpha", "nan"]
)
def test_only_pixels_inside_a_mask_count(kind, tmp_path):
    path, inside = tmp_path, np.asarray(Image.open(INPUTS / "special/mask-0-1.png")) > 0
    if kind == "alpha":
        shutil.copy(INPUTS / "special/transparent-background.png", tmp_path)
    elif kind == "nan":
        tifffile.imwrite(tmp_path / "a.tif", np.where(inside, REFERENCE / 255, np.nan))
    else:
        save_image(tmp_path / "images/a.png", np.where(inside, REFERENCE, 7))
    if kind == "directory":
        save_image(tmp_path / "masks/a.png", inside)
    elif kind == "manifest":
        save_image(tmp_path / "outline.png", inside)
        (path := tmp_path / "m.csv").write_text("path,mask\nimages/a.png,outline.png\n")
    elif kind.startswith("mask"):
        shutil.copy(INPUTS / f"special/{kind}.png", tmp_path / "images/a_mask.png")
    [row] = texent.extract(path, ["bgs", "vbfd: {radius: 3}"]).values
    volumes = compute_reference_volumes(REFERENCE, 3, inside)
    expected = compute_reference_entropy(REFERENCE[inside], 1), *np.log(volumes / volumes[0])
    np.testing.assert_allclose(row, expected)


def test_pages_form_a_group_and_empty_slices_are_counted(tmp_path):
    for seed in range(4):
        path = tmp_path / "ab"[seed % 2] / f"{seed}.tif"
        path.parent.mkdir(exist_ok=True)
        mask = np.zeros((5, 20, 20), np.uint8)
        mask[1:4, 2:] = 1
        tifffile.imwrite(path, create_texture(seed, shape=(20, 20, 5)).T)
        tifffile.imwrite(path.with_stem(f"{seed}_mask"), mask)
    [protocol] = evaluate_with_cli(tmp_path)["protocols"]
    assert (protocol["images"], protocol["groups"]) == (12, 4)
    assert any("8 slices" in note for note in protocol["notes"])


def test_every_bad_file_is_listed_and_can_be_skipped(directory):
    shutil.copy(INPUTS / "special/truncated.png", directory / "fine")
    (directory / "fine/empty.png").touch()
    (directory / "fine/scan.czi").write_bytes(b"ZISRAWFILE")
    expected = ["fine/empty.png", "fine/scan.czi", "fine/truncated.png"]
    message = run_cli("evaluate", directory, *FAST_METHOD, status=1).stderr
    assert all(text in message for text in [*expected, "--skip-bad"])
    [protocol] = evaluate_with_cli(directory, "--skip-bad")["protocols"]
    assert (list(protocol["skipped"]), protocol["images"]) == (expected, 18)


def test_advised_patterns_work_when_pasted(tmp_path):
    for index in range(8):
        pixels = create_texture(index)
        save_image(tmp_path / f"flat/{['oak', 'red elm'][index % 2]} ({index}).png", pixels)
        save_image(tmp_path / f"nested/{'ab'[index % 2]}/tree{index // 2}/0.png", pixels)
    message = run_cli("evaluate", tmp_path / "flat", status=1).stderr
    advice = shlex.split(re.search(r"--labels '.*?'", message)[0])
    rows = read_table("extract", tmp_path / "flat", "-d", "bgs", *advice)
    assert Counter(row["label"] for row in rows) == {"oak": 4, "red elm": 4}
    message = run_cli("extract", tmp_path / "nested", "-d", "bgs").stderr
    advice = shlex.split(re.search(r"--groups '.*?'", message)[0])
    rows = read_table("extract", tmp_path / "nested", "-d", "bgs", *advice)
    assert Counter(row["group"] for row in rows) == {f"tree{index}": 2 for index in range(4)}


def test_evaluate_prints_flags_in_notes():
    path = CASES / "mask-directory-singular"
    output = run_cli("evaluate", path, *FAST_METHOD).stdout
    assert "--whole" in output and "`" not in output


def test_index_ignores_texent_outputs(directory):
    before = list_rows(directory)
    texent.train(directory, "bgs", "lda", out="model")
    run_cli("predict", "model", directory / "fine/0.png", "--map", directory / "fine")
    Path("c.yaml").write_text(f"{{dataset: '{directory}', descriptor: bgs, figures: ranking}}")
    texent.run("c.yaml", out=directory)
    assert list_rows(directory) == before


def test_evaluate_selects_split_strategy(tmp_path):
    def get_test_sizes(path, **options):
        [result] = texent.evaluate(path, "bgs", "knn", **options).trial_results
        return [len(test) for _, test in result.prepared.folds]

    few = write_classes(tmp_path / "few", count=4)
    assert get_test_sizes(few) == [3] * 4
    assert get_test_sizes(few, split="leave-one-out") == [1] * 12
    assert get_test_sizes(few, split="leave-one-group-out", groups=r"(\d)\.") == [3] * 4
    single = write_classes(tmp_path / "single", count=1, shape=(128, 128))
    assert sum(get_test_sizes(single)) == 3 * 16
    save_image(single / "fine/more.png", create_texture(9, shape=(128, 128)))
    with pytest.raises(TexentError, match=r"only one image or group.*: coarse, medium\."):
        get_test_sizes(single)
    write_classes(tmp_path / "given/train", count=2)
    write_classes(tmp_path / "given/test", count=1, seed=1)
    assert get_test_sizes(tmp_path / "given") == [3]


def test_cache_commands_count_and_clear_entries(directory):
    texent.extract(directory, "bgs")
    assert "36 entries" in run_cli("cache", "info").stdout
    run_cli("cache", "clear")
    assert " 0 entries" in run_cli("cache", "info").stdout


def write_hyperstack(path, channels):
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"axes": "CYX", "Channel": {"Name": list(channels)}}
    tifffile.imwrite(path, np.stack(list(channels.values())), ome=True, metadata=metadata)
    return path


def create_channels(seed, smoothness):
    """Only the last of five channels depends on `smoothness`."""
    names = "DAPI", "GFP", "Cy3", "Cy5", "Actin"
    return {
        name: create_texture([seed, index], smoothness if name == "Actin" else 1, (24, 24))
        for index, name in enumerate(names)
    }


def test_default_uses_every_channel_and_models_match_them_by_name(tmp_path):
    for seed in range(24):
        channels = create_channels(seed, [0.6, 2][seed % 2])
        write_hyperstack(tmp_path / "ab"[seed % 2] / f"{seed}.ome.tif", channels)

    def get_accuracy(*method, **options):
        return texent.evaluate(tmp_path, *method, folds=2, **options).rows[0]["accuracy"]

    assert get_accuracy() == 100
    assert get_accuracy(channels="dapi,2,3") < 80
    by_name, by_index = (texent.extract(tmp_path, "bgs", channels=c) for c in ("Actin", "5"))
    assert by_name.names == by_index.names
    assert by_name.values[-1] == by_index.values[-1]

    run_cli("train", tmp_path, "-o", "model")
    channels = create_channels(99, 2)
    tifffile.imwrite("unnamed.tif", np.stack(list(channels.values())), planarconfig="separate")
    paths = [
        write_hyperstack(Path("same.ome.tif"), channels),
        write_hyperstack(Path("reversed.ome.tif"), dict(reversed(channels.items()))),
        write_hyperstack(Path("more.ome.tif"), {"Phase": REFERENCE[:24, :24]} | channels),
        "unnamed.tif",
    ]
    predictions = texent.predict("model", paths)
    assert predictions.predicted == ["b"] * 4
    assert np.ptp(predictions.probabilities, axis=0).max() < 1e-9
    assert [name in " ".join(predictions.notes) for name in map(str, paths)] == [0, 0, 1, 1]
    del channels["DAPI"]
    for name, other in ("fewer", channels), ("shifted", channels | {"Phase": channels["GFP"]}):
        path = write_hyperstack(Path(f"{name}.ome.tif"), other)
        assert "dapi" in run_cli("predict", "model", path, status=1).stderr


def set_pixels(image, index, value):
    image[index] = value
    return image


HIGH_BIT_DEPTH_CONVERSIONS = {
    "one hot pixel": lambda x, i: set_pixels(x << 2, np.s_[: i == 0, 5], 65535),
    "hot and dead pixels": lambda x, i: set_pixels(x * 4 + 20000, ([i, 9], [3, i]), [65535, 0]),
    "untagged nodata": lambda x, i: set_pixels(x / np.float32(100), np.s_[0, :3], -9999),
    "narrow band": lambda x, i: 2 * x + 29315,
    "offset with air": lambda x, i: set_pixels(x + 32768, np.s_[:3, :3], 32768 - 1024),
}


@pytest.mark.parametrize("kind", HIGH_BIT_DEPTH_CONVERSIONS)
def test_high_bit_depth_scores_as_8_bit(kind, tmp_path):
    images = [create_texture(index, [1, 1.6][index % 2], (48, 48)) for index in range(24)]
    for index, image in enumerate(images):
        (directory := tmp_path / "ab"[index % 2]).mkdir(exist_ok=True)
        converted = HIGH_BIT_DEPTH_CONVERSIONS[kind](image.astype(np.uint16), index)
        tifffile.imwrite(directory / f"{index}.tif", converted)
    expected = texent.evaluate(images, "glcm", "knn", labels=list("ab" * 12)).rows[0]["accuracy"]
    results = texent.evaluate(tmp_path, "glcm", "knn")
    assert results.rows[0]["accuracy"] == expected == 100
    low, high = parse_intensity_range(results.document["protocols"][0]["range"])
    assert high - low < 2 * np.ptp(converted[10:, 24:])


def test_one_range_serves_the_data_set(tmp_path):
    save_image(tmp_path / "bright.png", REFERENCE.astype(np.uint16) << 6)
    save_image(tmp_path / "dark.png", REFERENCE.astype(np.uint16) << 3)
    expected = [compute_entropies(REFERENCE), compute_entropies(REFERENCE >> 3)]
    assert extract_entropies(tmp_path) == expected
    save_image(tmp_path / "eight.png", REFERENCE)
    assert "--range" in run_cli("extract", tmp_path, "-d", "bgs", status=1).stderr
    assert extract_entropies(tmp_path, "--range", "14-bit") == [*expected, expected[0]]


def test_range_comes_from_training_part_and_stays_in_model(tmp_path):
    for part, shift in ("train", 2), ("test", 3):
        for seed in range(4):
            pixels = create_texture([shift, seed]).astype(np.uint16) << shift
            save_image(tmp_path / part / "ab"[seed % 2] / f"{seed}.png", pixels)
    assert evaluate_with_cli(tmp_path)["protocols"][0]["range"] == "10-bit"
    texent.train(tmp_path, "bgs", "knn", out="model")
    assert "10-bit were clipped" in texent.predict("model", tmp_path / "test").notes[0]
    assert not texent.predict("model", tmp_path / "train").notes
