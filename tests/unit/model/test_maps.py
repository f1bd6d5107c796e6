"""Maps of classes and values, and their files."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import FunctionTransformer

import texent
from tests.support import FIXTURES, SMOOTHNESS, create_texture, read_files, run_cli, save_image
from texent import TexentError
from texent.datasets.files import list_image_files
from texent.model import maps, window_grid
from texent.report.maps import save_maps

NO_CACHE = texent.Runtime(cache=False)
LABELS = [label for label in SMOOTHNESS for _ in range(12)]
TILES = [create_texture(i, SMOOTHNESS[x], (53, 50))[:24, :24] for i, x in enumerate(LABELS)]
MOSAIC = np.hstack([create_texture(99, value, (53, 50)) for value in SMOOTHNESS.values()])
EXPECTED = np.tile(np.arange(150) // 50, (53, 1))
INTERIOR = np.s_[:, np.r_[:38, 62:88, 112:150]]


def measure_gradients(pixels):
    differences = [np.diff(pixels.astype(float), axis=axis).std() for axis in (0, 1)]
    return np.log1p([*differences, pixels.std()])


def train_model(images=TILES, descriptor=measure_gradients, **options):
    options = options if "targets" in options else {"labels": LABELS, **options}
    return texent.train(images, descriptor, runtime=NO_CACHE, **options)


@pytest.fixture(scope="module")
def model():
    return train_model()


@pytest.fixture(scope="module")
def regression_model():
    return train_model(targets=[SMOOTHNESS[label] for label in LABELS])


def read_table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def read_png(path):
    with PIL.Image.open(path) as image:
        return np.asarray(image)


@pytest.mark.parametrize("stride", [7, 30])
def test_pixel_has_prediction_of_nearest_window(model, stride, monkeypatch):
    monkeypatch.setattr(window_grid, "_MAX_TILE_WINDOWS", 4)
    class_map = texent.predict_map(model, MOSAIC, stride=stride, jobs=1)
    tops, lefts = (np.unique([*range(0, n - 24, stride), n - 24]) for n in MOSAIC.shape)
    windows = [MOSAIC[top : top + 24, left : left + 24] for top in tops for left in lefts]
    expected = model.predict(windows)
    rows = abs(np.arange(53)[:, None] - tops - 11.5).argmin(axis=1)
    columns = abs(np.arange(150)[:, None] - lefts - 11.5).argmin(axis=1)
    nearest = rows[:, None] * len(lefts) + columns
    assert_allclose(class_map.probabilities, expected.probabilities[nearest], atol=1e-5)
    assert_array_equal(class_map.labels, expected.probabilities.argmax(axis=1)[nearest])
    assert_array_equal(class_map.unknown, np.array(expected.unknown)[nearest])
    assert_array_equal(class_map.areas(), np.bincount(class_map.labels.ravel()))
    parallel = texent.predict_map(model, MOSAIC, stride=stride, jobs=2)
    assert_array_equal(parallel.probabilities, class_map.probabilities)


def test_files_match_map_and_flag_unknown_region(model):
    image = MOSAIC.copy()
    image[:, 100:] = 255 * (np.arange(50) % 2)
    texent.predict(model, save_image(Path("a.png"), image), maps="maps")
    class_map = texent.predict_map(model, image)
    assert class_map.unknown[:, 112:].all() and class_map.unknown[:, :38].mean() < 0.25
    assert (class_map.labels >= 0).all()
    assert_array_equal(read_png("maps/a-classes.png"), class_map.labels)
    assert_array_equal(read_png("maps/a-unknown.png"), class_map.unknown)
    bands = tifffile.imread("maps/a-probabilities.tif")
    assert_array_equal(np.moveaxis(bands, 0, 2), class_map.probabilities)
    for index, row in enumerate(read_table("maps/class-shares.csv")):
        is_class = class_map.labels == index
        assert (row["class"], int(row["pixels"])) == (model.classes[index], is_class.sum())
        assert int(row["unknown_pixels"]) == (is_class & class_map.unknown).sum()
        assert float(row["percent"]) == pytest.approx(100 * is_class.mean(), abs=1e-3)
    is_black = (read_png("maps/a-overlay.png")[60:260] == 0).all(axis=2)
    assert is_black[:, 520:640].mean() == pytest.approx(0.2)  # the hatching


def test_masked_pixels_have_no_prediction_and_no_effect(model):
    mask = np.ones(MOSAIC.shape, bool)
    mask[:, 50:115] = mask[:, 129:] = False  # The strip is thinner than a window.
    class_map = texent.predict_map(model, texent.Image(MOSAIC, mask))
    assert_array_equal(class_map.labels, np.where(mask, EXPECTED, -1))
    assert_array_equal(np.isnan(class_map.probabilities).any(axis=2), ~mask)
    assert not class_map.unknown[~mask].any()
    floats = np.where(mask, MOSAIC / 255, np.nan)
    other = texent.predict_map(model, floats, range="0:1")
    assert_array_equal(other.probabilities, class_map.probabilities)
    save_maps([class_map], Path("maps"))
    assert_array_equal(read_png("maps/array-0-classes.png"), np.where(mask, EXPECTED, 3))


def test_value_map(regression_model):
    image = np.where(np.arange(53)[:, None] < 45, MOSAIC / 255, np.nan)
    value_map = texent.predict_map(regression_model, image, range="0:1")
    expected = np.array(list(SMOOTHNESS.values()))[EXPECTED]
    assert np.nanmean(abs(value_map.values - expected)[INTERIOR]) < 0.2
    assert_array_equal(np.isnan(value_map.values), np.isnan(image))
    assert value_map.probabilities is value_map.unknown is None and not value_map.areas().size
    save_maps([value_map], Path("maps"))
    assert_array_equal(tifffile.imread("maps/array-0-values.tif"), value_map.values)
    [row] = read_table("maps/value-summary.csv")
    assert float(row["mean"]) == pytest.approx(np.nanmean(value_map.values), rel=1e-5)
    assert int(row["pixels"]) == 45 * 150 and not list_image_files(Path("maps"))


def test_probabilities_are_subsampled_beyond_size_limit(model, monkeypatch):
    full = texent.predict_map(model, MOSAIC)
    monkeypatch.setattr(maps, "_MAX_RASTER_VALUES", 3000)
    reduced = texent.predict_map(model, MOSAIC)
    assert (full.step, reduced.step) == (1, 3)
    assert_array_equal(reduced.probabilities, full.probabilities[1::3, 1::3])
    assert_array_equal(reduced.labels, full.labels)


def test_files_hold_hundreds_of_classes_with_any_names(model):
    labels = np.arange(53 * 150).reshape(53, 150) % 301 - 1
    class_map = replace(
        texent.predict_map(model, MOSAIC),
        classes=["=1+1", "<дуб> & 樫\n", *("x" * 200 + str(index) for index in range(298))],
        labels=labels,
        probabilities=np.zeros((53, 150, 300), np.float32),
    )
    save_maps([class_map], Path("maps"))
    assert_array_equal(read_png("maps/array-0-classes.png"), labels % 301)
    assert read_png("maps/array-0-overlay.png").shape[1] < 1500
    assert read_table("maps/class-shares.csv")[0]["class"] == "'=1+1"
    assert not list_image_files(Path("maps"))


@pytest.mark.parametrize("raster_type", [1, 2], ids=["area", "point"])
@pytest.mark.parametrize("uses_matrix", [False, True])
def test_geotiff_outputs_keep_position(model, raster_type, uses_matrix, monkeypatch):
    def locate_centre(path, row, column):
        with tifffile.TiffFile(path) as file:
            tags = file.geotiff_metadata
        assert (tags["ProjectedCSTypeGeoKey"], tags["GTCitationGeoKey"]) == (32633, " UTM")
        x, y = np.array([column, row]) + (0.5 if raster_type == 1 else 0)
        if uses_matrix:
            return (np.array(tags["ModelTransformation"]) @ [x, y, 0, 1])[:2]
        (i, j, _, east, north, _), scale = tags["ModelTiepoint"], tags["ModelPixelScale"]
        return east + (x - i) * scale[0], north - (y - j) * scale[1]

    keys = [1, 1, 0, 3, 1025, 0, 1, raster_type, 1026, 34737, 5, 2, 3072, 0, 1, 32633]
    tags = [(34735, "H", 16, keys), (34737, "s", 0, "a| UTM|")]
    if uses_matrix:
        tags += [(34264, "d", 16, [8, 1, 0, 5e5, 2, -9, 0, 4e6, 0, 0, 0, 0, 0, 0, 0, 1])]
    else:
        tags += [(33550, "d", 3, [10, 20, 0]), (33922, "d", 6, [4, 7, 0, 5e5, 4e6, 0])]
    tifffile.imwrite("a.tif", MOSAIC, extratags=tags)
    monkeypatch.setattr(maps, "_MAX_RASTER_VALUES", 3000)
    texent.predict(model, "a.tif", maps="maps")
    expected = locate_centre("a.tif", 16, 31)
    assert_allclose(locate_centre("maps/a-classes.tif", 16, 31), expected, rtol=1e-12)
    assert_allclose(locate_centre("maps/a-probabilities.tif", 5, 10), expected, rtol=1e-12)
    assert_array_equal(tifffile.imread("maps/a-classes.tif"), read_png("maps/a-classes.png"))
    assert not list_image_files(Path("maps"))
    tifffile.imwrite("a.tif", MOSAIC)
    texent.predict(model, "a.tif", maps="maps")
    assert not Path("maps/a-classes.tif").exists()


def test_pages_and_equal_names_get_separate_maps(model):
    tifffile.imwrite("a.tif", np.stack([TILES[0], TILES[12]]), photometric="minisblack")
    paths = [save_image(Path(name, "a.png"), TILES[24]) for name in "xy"]
    texent.predict(model, ["a.tif", *paths], maps="maps")
    rows = [row for row in read_table("maps/class-shares.csv") if row["percent"] == "100.0"]
    assert [row["class"] for row in rows] == ["coarse", "fine", "medium", "medium"]
    assert [read_png(f"maps/{row['map']}")[0, 0] for row in rows] == [0, 1, 2, 2]
    assert len({row["map"] for row in rows}) == 4
    with pytest.raises(TexentError, match=r"a\.tif"):
        texent.predict_map(model, "a.tif")


@pytest.mark.parametrize("name", ["a-overlay.png", "a-probabilities.tif", "class-shares.csv"])
def test_only_own_files_are_replaced(model, name):
    path = save_image(Path("images/a.png"), MOSAIC)
    texent.predict(model, "images", maps="images")
    texent.predict(model, save_image(Path("b.png"), MOSAIC), maps="images")
    texent.predict(model, "images", maps="images")
    assert list_image_files(path.parent) == ["a.png"]
    Path("images", name).write_text("not a map")
    before = read_files(path.parent)
    with pytest.raises(TexentError, match=name):
        texent.predict(model, path, maps="images")
    assert read_files(path.parent) == before


def test_maps_of_first_release_are_replaced():
    for kind in "classes", "overlay":
        save_image(Path(f"maps/image-{kind}.png"), TILES[0])
    table = "path,map,index,class,pixels,percent\nimage.png,image-classes.png,0,a,1,100\n"
    Path("maps/class-shares.csv").write_text(table)
    image = FIXTURES / "format-1/image.png"
    run_cli("predict", FIXTURES / "format-1/knn.texent", image, "--map", "maps")
    assert read_png("maps/image-classes.png").shape == read_png(image).shape[:2]
    assert read_table("maps/class-shares.csv")[0]["unknown_pixels"] == ""
    assert not Path("maps/image-unknown.png").exists()


def test_image_smaller_than_window(model):
    assert_array_equal(texent.predict_map(model, MOSAIC[:15, :50]).labels, np.zeros((15, 50)))
    with pytest.raises(TexentError, match="too small"):
        texent.predict_map(model, MOSAIC[:5])


@pytest.mark.parametrize("options", [{"stride": 0}, {"false_alarm_rate": 2}])
def test_invalid_option_is_rejected(model, options):
    with pytest.raises(TexentError, match=next(iter(options))):
        texent.predict_map(model, MOSAIC, **options)


def test_map_of_five_channels():
    def stack_bands(pixels):
        return np.dstack([pixels.astype(np.uint16) * gain for gain in range(1, 6)])

    model = train_model([stack_bands(tile) for tile in TILES])
    class_map = texent.predict_map(model, stack_bands(MOSAIC))
    assert (class_map.labels == EXPECTED)[INTERIOR].mean() > 0.95
    assert class_map.image.shape == (53, 150, 3)


def test_map_with_transformer():
    transformer = FunctionTransformer(lambda images: [measure_gradients(x) for x in images])
    class_map = texent.predict_map(train_model(descriptor=transformer), MOSAIC)
    assert (class_map.labels == EXPECTED)[INTERIOR].mean() > 0.95


@pytest.mark.parametrize("is_masked", [False, True])
def test_model_of_whole_images_or_masks(is_masked):
    mask = np.hypot(*np.ogrid[-12:12, -12:12]) < 12 if is_masked else None
    images = [texent.Image(tile, mask) for tile in TILES]
    model = train_model(images, lambda x, mask=None: measure_gradients(x), whole=not is_masked)
    assert model.plan.shape is None
    assert (texent.predict_map(model, MOSAIC[:, :50]).labels == 0).mean() > 0.95
    assert texent.predict_map(model, MOSAIC[:9, :9]).labels.shape == (9, 9)


def test_approximate_measurements_stay_in_maps(monkeypatch):
    model, flags = train_model(descriptor="multiq"), set()

    def measure_overlapping(self, image, corners, shape, approximate):
        flags.add(approximate)
        return np.ones((len(corners), 256), int) if approximate else None

    expected = model.predict(MOSAIC, runtime=NO_CACHE).probabilities
    monkeypatch.setattr(
        type(model.descriptor.members[0]), "measure_overlapping", measure_overlapping
    )
    assert np.ptp(texent.predict_map(model, MOSAIC, stride=24).labels) == 0
    assert_array_equal(model.predict(MOSAIC).probabilities, expected)
    assert flags == {True, False}
