"""Users' functions, transformers, classifiers and arrays, on texent's folds."""

import pickle
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import texent
from tests.support import create_texture, write_classes
from texent import TexentError

SMOOTHNESSES = np.tile([1.0, 1.1], 12)
IMAGES = [create_texture(seed, smoothness) for seed, smoothness in enumerate(SMOOTHNESSES)]
LABELS = ["a", "b"] * 12


def compute_contrast(image):
    return [image.std(), np.abs(np.diff(image.astype(float))).mean()]


def test_function_transformer_and_name_are_ranked_together(directory):
    descriptors = [compute_contrast, texent.VBFD(), "multiq"]
    results = texent.evaluate(directory, descriptors, ExtraTreesClassifier(10), folds=3, out="run")
    assert [row["descriptor"] for row in results.rows] == ["compute_contrast", "vbfd", "multiq"]
    assert {row["classifier"] for row in results.rows} == {"ExtraTreesClassifier"}
    assert [row["n_features"] for row in results.rows] == [2, 86, 20]
    assert min(row["rank"] for row in results.rows) == 1
    assert sum(row["p_value"] is None for row in results.rows) == 1
    assert Path("run/report.html").is_file()
    assert not Path("run/config.yaml").exists()  # It could not repeat the run.


@pytest.mark.parametrize(
    "classifier",
    [
        KNeighborsClassifier(3),
        RidgeClassifier(),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.9),
    ],
)
def test_scores_equal_scikit_learn_on_the_same_folds(classifier):
    groups = np.arange(24) // 4
    [row] = texent.evaluate(IMAGES, compute_contrast, classifier, labels=LABELS, groups=groups).rows
    x = list(map(compute_contrast, IMAGES))
    expected = cross_val_score(classifier, x, LABELS, groups=groups, cv=texent.GroupedFolds())
    assert row["accuracy"] == pytest.approx(100 * expected.mean())
    assert row["groups"]["n"] == 12


@pytest.mark.parametrize(("threshold", "expected"), [(0.0, (100, 0)), (1.0, (0, 100))])
def test_decision_threshold_changes_sensitivity_but_not_roc_auc(threshold, expected):
    plain = LogisticRegression()
    classifiers = [plain, FixedThresholdClassifier(plain, threshold=threshold)]
    first, second = texent.evaluate(IMAGES, "multiq: {q: 2}", classifiers, labels=LABELS).rows
    assert (second["sensitivity"], second["specificity"]) == expected
    assert second["roc_auc"] == first["roc_auc"]


@pytest.mark.parametrize("class_count", [3, 4])
def test_one_versus_one_margins_are_not_read_as_class_scores(class_count):
    classifiers = [SVC(), SVC(decision_function_shape="ovo")]
    labels = np.arange(24) % class_count
    results = texent.evaluate(IMAGES, compute_contrast, classifiers, labels=labels)
    np.testing.assert_array_equal(*(result.confusion for result in results.trial_results))


@pytest.mark.parametrize("in_descriptor", [False, True])
def test_estimator_that_modifies_its_input_gives_the_same_predictions(in_descriptor):
    def predict_images(scaler):
        methods = "multiq", make_pipeline(scaler, LogisticRegression())
        if in_descriptor:
            methods = make_pipeline(texent.MultiQ(), scaler), "lda"
        return texent.train(IMAGES, *methods, labels=LABELS).predict(IMAGES).csv()

    assert predict_images(StandardScaler(copy=False)) == predict_images(StandardScaler())


def test_regressor_predicts_targets():
    [row] = texent.evaluate(IMAGES, compute_contrast, Ridge(1e-3), targets=SMOOTHNESSES).rows
    assert row["r2"] > 0.5


class RecordingTransformer(TransformerMixin, BaseEstimator):
    training_sums: ClassVar = []

    def fit(self, X, y=None):
        self.training_sums.append({int(image.sum()) for image in X})
        return self

    def transform(self, X):
        return list(map(compute_contrast, X))


def test_transformer_is_fitted_on_training_images_only():
    results = texent.evaluate(IMAGES, RecordingTransformer(), "lda", labels=LABELS, folds=3, jobs=1)
    folds = results.trial_results[0].prepared.folds
    expected = [{int(IMAGES[i].sum()) for i in train} for train, _ in folds]
    assert RecordingTransformer.training_sums == expected


def test_pipeline_with_texent_transformer_equals_config_entry():
    pipeline = make_pipeline(texent.MultiQ(), StandardScaler(), PCA(2))
    entry = {"multiq": {}, "transform": {"pca": {"components": 2, "standardize": True}}}
    descriptors = [("mine", pipeline), entry]
    first, second = texent.evaluate(IMAGES, descriptors, "knn", labels=LABELS, folds=3).rows
    assert (first["descriptor"], first["accuracy"]) == ("mine", second["accuracy"])


def test_pipeline_passes_images_between_steps():
    crop = FunctionTransformer(lambda images: images[:, :16])
    pipeline = Pipeline(
        [("a", "passthrough"), ("b", crop), ("c", texent.MultiQ()), ("d", "passthrough")]
    )
    [row] = texent.evaluate(IMAGES, pipeline, "lda", labels=LABELS, folds=3).rows
    cropped = [image[:16] for image in IMAGES]
    [expected] = texent.evaluate(cropped, "multiq", "lda", labels=LABELS, folds=3).rows
    assert row == expected | {"descriptor": "lambda multiq"}


def test_pipeline_of_one_texent_transformer_can_be_saved():
    texent.train(IMAGES, make_pipeline(texent.MultiQ()), "lda", labels=LABELS, out="pipeline")
    texent.train(IMAGES, "multiq", "lda", labels=LABELS, out="name")
    assert Path("pipeline").read_bytes() == Path("name").read_bytes()


class Weighted(texent.BaseDescriptor):
    name = "weighted"
    weights: np.ndarray

    def measure(self, window):
        return self.weights * window.data.std()


class Unnamed(texent.BaseDescriptor):
    def measure(self, window):
        return [0]


@pytest.mark.parametrize(
    ("descriptors", "expected"),
    [
        ([lambda x: x.std(), lambda x: x.mean(), "bgs"], ["lambda #1", "lambda #2", "bgs"]),
        ([partial(np.percentile, q=q) for q in (5, 9)], ["percentile q=5", "percentile q=9"]),
        ([("mine", "multiq: {q: [1, 2]}")], ["mine q=1", "mine q=2"]),
        ([texent.Describe(compute_contrast)], ["compute_contrast"]),
        ([texent.Describe("bgs+multiq")], ["bgs+multiq"]),
        ([Weighted(weights=np.ones(2))], ["weighted"]),
    ],
)
def test_descriptor_labels_are_unique_and_reproducible(descriptors, expected):
    rows = texent.evaluate(IMAGES, descriptors, "knn", labels=LABELS, folds=2).rows
    assert [row["descriptor"] for row in rows] == expected


def test_equally_named_classifiers_show_their_differences():
    classifiers = [SVC(C=1, gamma=1), SVC(C=9, gamma=1), ("mine", "knn: {k: [1, 3]}")]
    rows = texent.evaluate(IMAGES, "bgs", classifiers, labels=LABELS, folds=2).rows
    assert [row["classifier"] for row in rows] == ["SVC C=1", "SVC C=9", "mine k=1", "mine k=3"]


def test_score_names_the_estimator():
    model = texent.train(IMAGES[:12], "bgs", SVC(), labels=LABELS[:12])
    assert texent.score(model, IMAGES[12:], labels=LABELS[12:]).rows[0]["classifier"] == "SVC"


def test_extract_names_the_transformer_that_learns():
    with pytest.raises(TexentError, match=r"^PCA learns"):
        texent.extract(IMAGES, make_pipeline(texent.MultiQ(), PCA(2)))


def test_stateless_transformer_can_be_extracted():
    table = texent.extract(IMAGES, FunctionTransformer(lambda x: x.mean(axis=(1, 2))))
    np.testing.assert_allclose(table.values[:, 0], np.mean(IMAGES, axis=(1, 2)))


def test_function_is_never_served_from_the_cache(directory):
    for value in 1, 2:
        assert (texent.extract(directory, lambda image, value=value: value).values == value).all()


def test_required_mask_covers_an_unmasked_image():
    table = texent.extract(IMAGES, lambda image, mask: image[mask].mean())
    np.testing.assert_allclose(table.values[:, 0], np.mean(IMAGES, axis=(1, 2)))
    assert texent.extract(IMAGES, lambda image, mask=None: mask is None).values.all()


def test_function_cannot_modify_pixels_of_other_descriptors():
    def clear_pixels(image):
        image[:] = 0
        return [0]

    table = texent.extract(IMAGES, [clear_pixels, "bgs"])
    np.testing.assert_array_equal(table.values[:, 1], [texent.tsallis(i, 1) for i in IMAGES])


@pytest.mark.parametrize(
    ("descriptor", "classifier", "cause"),
    [
        (lambda image: [np.nan], "lda", "NaN or infinite for array 0"),
        (lambda image: np.ones(1 + image[0, 0] % 2), "lda", "one positive length"),
        (lambda image: None, "lda", "real numbers, not NoneType"),
        (lambda image: {"mean": image.mean()}, "lda", "real numbers, not dict"),
        (np.histogram, "lda", "real numbers, not tuple"),
        (np.fft.fft2, "lda", "real numbers, not complex128"),
        (texent.VBFD, "lda", r"VBFD\(\)"),
        (make_pipeline(texent.MultiQ(), SVC()), "lda", r"pipeline\[:-1\] as `descriptor`"),
        (Unnamed(), "lda", "Unnamed must set the class attribute name"),
        ("bgs+vbfd: {radius: 3}", "lda", "concat: "),
        (object(), "lda", "not object"),
        ("bgs", StandardScaler(), "not StandardScaler"),
        ("bgs", Ridge(), "not classes"),
        ("bgs", KNeighborsClassifier(50), r"KNeighborsClassifier\.predict failed: .*n_neighbors"),
    ],
)
def test_invalid_method_is_rejected(descriptor, classifier, cause):
    with pytest.raises(TexentError, match=cause):
        texent.evaluate(IMAGES, descriptor, classifier, labels=LABELS)


@pytest.mark.parametrize(
    ("descriptor", "classifier"),
    [(compute_contrast, "lda"), ("bgs", RidgeClassifier()), (RecordingTransformer(), "knn")],
)
def test_model_with_user_code_can_be_pickled_but_not_saved(descriptor, classifier):
    model = texent.train(IMAGES, descriptor, classifier, labels=LABELS)
    probabilities = model.predict(IMAGES).probabilities
    restored = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(restored.predict(IMAGES).probabilities, probabilities)
    with pytest.raises(TexentError, match=r"entry point.*pickle"):
        model.save("model")
    assert not Path("model").exists()


def test_compared_descriptors_get_the_same_channels():
    directory = write_classes(Path("colour"), count=3, shape=(32, 32, 3))

    def count_features(*descriptors, **options):
        rows = texent.evaluate(directory, list(descriptors), "knn", **options).rows
        return rows[-1]["n_features"]

    assert count_features("bgs") == count_features("multiq", "bgs") == 1
    assert count_features("default", "bgs") == count_features(compute_contrast, "bgs") == 3
    assert count_features("default", "bgs", channels="grey") == 1
    assert count_features("default", "bgs: {channels: grey}") == 1


class WeightedMean(texent.BaseDescriptor):
    name = "weighted-mean"
    weights: np.ndarray

    def measure(self, window):
        return self.weights * window.data.mean()


def test_descriptors_may_have_array_parameters():
    descriptors = [WeightedMean(weights=np.ones(2)), WeightedMean(weights=np.full(2, 2.0))]
    results = texent.evaluate(IMAGES, descriptors, "knn", labels=LABELS, folds=2, out=False)
    assert [row["n_features"] for row in results.rows] == [2, 2]
    assert results.directory is None


def test_features_must_be_a_matrix():
    class Flattened(WeightedMean):
        def compute_features(self, measurements):
            return measurements[:, 0]

    with pytest.raises(TexentError, match="one row per window"):
        texent.extract(IMAGES, Flattened(weights=np.ones(2)))
