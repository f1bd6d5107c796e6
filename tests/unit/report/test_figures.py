"""The data of each kind of figure, against independent definitions, and what is drawn of them."""

import io

import numpy as np
import pytest
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import texent
from tests.support import compute_reference_entropy, write_classes
from texent.experiments.parser import parse_config
from texent.experiments.runner import run_experiment
from texent.report.drawing import open_figure
from texent.report.figures import draw_figure, draw_figures

Q_VALUES = [0.5, 1, 1.5, 2]
MULTIQ = {"multiq": {"q": "0.5:0.5:2"}}
SELECTED = MULTIQ | {"transform": "select"}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    smoothness = {"a": 1.0, "b$x$": 1.1, "c": 1.25}
    return write_classes(tmp_path_factory.mktemp("figures") / "textures", smoothness, count=4)


@pytest.fixture(scope="module")
def results(dataset):
    config = {
        "dataset": str(dataset),
        "sampling": {"window": 16, "count": 3, "placement": "random"},
        "validation": {"folds": 3, "split": "windows", "tuning": "test-folds"},
        "classifier": "naive-bayes",
        "experiments": [
            {
                "descriptor": [MULTIQ, "bgs"],
                "published": [60, None],
                "spread": {"seeds": 3, "placements": ["random", "row"], "crops": [30]},
                "figures": ["feature-count", "conventions", "ranking", "confusion"],
            },
            {
                "descriptor": SELECTED,
                "published": {"accuracy": 70, "features": 2},
                "figures": ["selection", "threshold"],
            },
        ],
        "figures": [
            {"kind": "sweep", "descriptor": {"multiq": {"q": Q_VALUES}, "choose": "best"}},
            {"kind": "curves", "descriptor": MULTIQ, "classes": 2, "subtract_mean": True},
            {"kind": "pca", "descriptor": MULTIQ},
            {"kind": "basis", "descriptor": {"multiq": {}, "transform": {"fda": {"size": 6}}}},
            "dilation",
        ],
    }
    return run_experiment(parse_config(config, "test", dataset), texent.Runtime(cache=False))


@pytest.fixture(scope="module")
def entropies(results):
    table = results.trial_results[0].data.table
    images = [np.asarray(Image.open(record.source.path)) for record in table.records]
    windows = [
        images[index][top : top + 16, left : left + 16]
        for index, (top, left) in zip(table.image_indices, table.corners, strict=True)
    ]
    return np.array([[compute_reference_entropy(w, q) for q in Q_VALUES] for w in windows])


def compute_reference_accuracy(results, x):
    result, model = results.trial_results[0], make_pipeline(StandardScaler(), GaussianNB())
    y = result.data.samples.y
    folds = result.prepared.folds
    return 100 * np.mean([model.fit(x[a], y[a]).score(x[b], y[b]) for a, b in folds])


def get_figure(results, kind):
    return next(figure for figure in results.figures if figure[0].kind == kind)


def draw_axes(results, kind):
    with open_figure() as figure:
        draw_figure(figure, *get_figure(results, kind))
    return figure.axes


def get_lines(axes):
    return {line.get_label(): line.get_xydata() for line in axes.lines}


def test_sweep_shows_accuracy_of_each_candidate(results, entropies):
    expected = [
        [q, compute_reference_accuracy(results, entropies[:, [i]])] for i, q in enumerate(Q_VALUES)
    ]
    [axes] = draw_axes(results, "sweep")
    np.testing.assert_allclose(axes.lines[0].get_xydata(), expected)
    assert axes.get_xlabel() == "q"


def test_selection_and_threshold_follow_prefix_gains(results, entropies):
    prefixes = [compute_reference_accuracy(results, entropies[:, :stop]) for stop in range(1, 5)]
    gains = np.diff(prefixes, prepend=0).round(9)
    left, right = draw_axes(results, "selection")
    np.testing.assert_allclose(left.lines[0].get_ydata(), prefixes)
    assert get_lines(right)["kept"][:, 0].tolist() == np.compress(gains > 0, Q_VALUES).tolist()

    row, order = results.rows[2], np.argsort(-gains, kind="stable")
    expected = compute_reference_accuracy(results, entropies[:, order[:2]])
    lines = get_lines(draw_axes(results, "threshold")[0])
    assert lines["by decreasing gain"][1] == pytest.approx([2, expected])
    assert row["accuracy_at_published_features"] == pytest.approx(expected)
    assert lines["at a threshold"][-1] == pytest.approx([row["n_features"], row["accuracy"]])
    assert lines["published"].tolist() == [[2, 70]]


def test_feature_count_shows_rows_in_ascending_order(results):
    lines, rows = get_lines(draw_axes(results, "feature-count")[0]), results.rows[1::-1]
    expected = [[row["n_features"], row["window_seeds"]["mean"]] for row in rows]
    np.testing.assert_allclose(lines["ours"], expected)
    np.testing.assert_array_equal(lines["published"], [[1, np.nan], [4, 60]])
    expected = [row["leak_free"]["accuracy"] for row in rows]
    np.testing.assert_allclose(lines["ours, leak-free"][:, 1], expected)


def test_convention_equals_separate_run(results, dataset):
    options = {"window": 16, "count": 3, "placement": "row", "folds": 3, "split": "windows"}
    separate = texent.evaluate(dataset, [MULTIQ, "bgs"], "naive-bayes", crop=30, jobs=1, **options)
    lines = get_lines(draw_axes(results, "conventions")[0])
    assert len(lines) == 4
    assert lines["crop 30, row"][:, 0] == pytest.approx([row["accuracy"] for row in separate.rows])
    assert lines["whole, random"][:, 0] == pytest.approx([r["accuracy"] for r in results.rows[:2]])


def test_confusion_shows_counts(results):
    counts = results.trial_results[0].confusion
    axes = draw_axes(results, "confusion")[0]
    written = {text.get_position()[::-1]: int(text.get_text()) for text in axes.texts}
    assert written == {(i, j): counts[i, j] for i, j in np.argwhere(counts).tolist()}
    np.testing.assert_allclose(axes.images[0].get_array(), 100 * counts / 12)
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b$x$", "c"]


def test_ranking_orders_methods_by_accuracy(results):
    [axes], rows = (
        draw_axes(results, "ranking"),
        sorted(results.rows[:2], key=lambda r: r["accuracy"]),
    )
    assert axes.lines[0].get_xdata() == pytest.approx([row["accuracy"] for row in rows])
    segments = np.array(axes.collections[0].get_segments())
    np.testing.assert_allclose(segments[..., 0], [row["interval"] for row in rows])


def test_curves_show_centred_class_means(results, entropies):
    [axes] = draw_axes(results, "curves")
    means = [line.get_ydata() for line in axes.lines if line.get_alpha() is None]
    expected = entropies.reshape(3, 12, 4).mean(axis=1) - entropies.mean(axis=0)
    np.testing.assert_allclose(means, expected[:2], atol=1e-12)
    assert len(axes.lines) == 2 * 11


def test_components_match_sklearn(results, entropies):
    [axes] = draw_axes(results, "pca")
    points = np.vstack([line.get_xydata() for line in axes.lines])
    np.testing.assert_allclose(abs(points), abs(PCA(2).fit_transform(entropies)), atol=1e-9)


def test_basis_sums_to_one_and_to_fitted_curve(results):
    fit, functions, bars = draw_axes(results, "basis")
    basis = np.array([line.get_ydata() for line in functions.lines])
    coefficients = [bar.get_height() for bar in bars.patches]
    np.testing.assert_allclose(basis.sum(axis=0), 1)
    np.testing.assert_allclose(coefficients @ basis, get_lines(fit)["fitted"][:, 1])


def test_dilation_raises_surface_by_at_least_radius(results):
    _, (surface, *dilated) = get_figure(results, "dilation")
    for radius, heights in dilated:
        assert (heights >= surface.heights + radius).all()
        assert heights.max() == surface.heights.max() + radius
    assert len(draw_axes(results, "dilation")) == 5


def test_files_are_reproducible_at_300_dpi(results):
    figure = get_figure(results, "ranking")
    files = draw_figures([figure])
    image = Image.open(io.BytesIO(files[f"figures/{figure[0].name}.png"]))
    assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert image.width == 5 * 300
    assert image.convert("RGB").getpixel((0, 0)) == (255, 255, 255)
    assert files[f"figures/{figure[0].name}.pdf"].startswith(b"%PDF")
    assert files == draw_figures([figure])
