"""The Python API inside scikit-learn."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import texent
from tests.support import create_texture

IMAGES = [create_texture(i, 0.5 + 2 * (i % 2), (32 + i % 3, 40 - i % 5)) for i in range(16)]
LABELS = ["fine", "coarse"] * 8


def test_transformers_equal_the_plain_functions():
    multiq, vbfd = texent.MultiQ(q=np.array([0.5, 2])), texent.VBFD(radius=3)
    np.testing.assert_array_equal(
        multiq.fit_transform(IMAGES), [texent.tsallis(i, [0.5, 2]) for i in IMAGES]
    )
    np.testing.assert_allclose(
        vbfd.fit_transform(IMAGES), [np.log(texent.dilation_volumes(i, 3)) for i in IMAGES]
    )
    assert multiq.get_feature_names_out().tolist() == ["multiq_q0.5", "multiq_q2"]
    assert texent.VBFD().fit_transform(np.zeros((2, 5, 5), np.uint8)).shape == (2, 86)
    assert np.ptp(texent.VBFD(window=32).fit_transform(IMAGES)[:, 0]) == 0


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(texent.VBFD(), texent.FDA(size=5), texent.Classify("lda"))
    grid = {"vbfd__radius": [3, 4], "fda__coefficients": ["alpha", "beta"]}
    search = GridSearchCV(clone(pipeline), grid, cv=texent.GroupedFolds(2), error_score="raise")
    search.fit(IMAGES, LABELS, groups=np.arange(16) // 4)
    assert search.best_score_ == 1
    assert search.best_estimator_[:-1].get_feature_names_out()[0] == "fda_alpha1"


def test_the_range_is_inferred_in_fit():
    wide = [image.astype(np.uint16) << 4 for image in IMAGES]
    fitted = texent.MultiQ().fit(wide)
    np.testing.assert_array_equal(
        fitted.transform([wide[0] >> 4]), [texent.tsallis(IMAGES[0] >> 4, "0.1:0.1:2")]
    )


def test_split_count_equals_the_number_of_splits():
    splitter, groups = texent.GroupedFolds(10, repeats=2), np.arange(16) // 4
    assert splitter.get_n_splits(IMAGES, LABELS, groups) == 8
    assert len(list(splitter.split(IMAGES, LABELS, groups))) == 8
    with pytest.raises(texent.TexentError):
        splitter.get_n_splits()


def test_image_transformers_declare_their_input():
    tags = get_tags(texent.VBFD())
    assert (tags.input_tags.two_d_array, tags.input_tags.three_d_array) == (False, True)
    assert tags.transformer_tags.preserves_dtype == []


def test_spatial_folds_are_a_splitter(tmp_path):
    corners = np.tile([(y, x) for y in range(0, 33, 8) for x in range(0, 33, 8)], (2, 1))
    y = np.repeat([0, 1], 25)
    splitter = texent.SpatialFolds(corners, window=16, folds=3)
    assert cross_val_score(texent.Classify("knn"), y[:, None], y, cv=splitter).tolist() == [1, 1, 1]


@parametrize_with_checks([texent.FDA(size=2, order=1), texent.Classify("lda")])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_only_public_names_are_attributes():
    with pytest.raises(AttributeError):
        _ = texent.nothing
    assert all(callable(getattr(texent, name)) for name in texent.__all__)


def test_images_on_another_scale_are_refused():
    unit, wide = [i / 255 for i in IMAGES], [i.astype(np.uint16) << 4 for i in IMAGES]
    for training, other in (unit, IMAGES[0].astype(float)), (wide, unit[0]), (wide, wide[0] << 4):
        with pytest.raises(texent.TexentError, match="another scale"):
            texent.MultiQ().fit(training).transform([other])
    with pytest.warns(UserWarning, match="clipped"):
        texent.MultiQ().fit(unit).transform([2 * unit[0]])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: texent.VBFD(range=(0, 4095)).fit(IMAGES), "neither LOW:HIGH"),
        (lambda: texent.Describe(["multiq", "vbfd"]).fit(IMAGES), "unknown descriptor"),
        (lambda: texent.MultiQ().fit(IMAGES).transform([]), "list of images"),
        (lambda: texent.GroupedFolds().split(IMAGES, None), "require the labels"),
        (lambda: texent.Classify("knn: {k: 3}").fit([[0], [1]], [0, 1]), "2"),
    ],
)
def test_invalid_call_is_rejected(call, cause):
    with pytest.raises(texent.TexentError, match=cause):
        call()


def test_two_samples_per_class_give_usable_probabilities():
    x = texent.MultiQ().fit_transform(IMAGES[:4]) + np.array([[0], [100], [0], [100]])
    assert texent.Classify("shrinkage-lda").fit(x, LABELS[:4]).predict_proba(x).max(1).min() > 0.7
