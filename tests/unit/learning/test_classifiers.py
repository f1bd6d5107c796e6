"""Classifiers against scikit-learn, on degenerate data, and past their limits."""

import pickle

import numpy as np
import pytest
from sklearn import discriminant_analysis, naive_bayes, neighbors
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from texent._utils.errors import TexentError
from texent.learning.base import compute_softmax
from texent.learning.classifiers import KNN, LDA, NaiveBayes
from texent.learning.discriminants import KernelRidge, ShrinkageLDA
from texent.learning.sklearn_classifiers import SVM, Logistic, RandomForest

from .synthetic import compute_accuracy, create_clusters, fit_pipeline

X, Y = make_classification(
    300, 12, n_informative=8, n_redundant=0, n_classes=4, weights=[0.4, 0.3, 0.2], random_state=0
)
X = np.column_stack([X * np.logspace(-5, 4, 12), np.full(300, np.log(40_000))])
TRAIN, TEST = np.arange(200), np.arange(200, 300)
CLASSIFIERS = [
    *(kind() for kind in (KernelRidge, NaiveBayes, KNN, LDA, ShrinkageLDA, SVM, Logistic)),
    RandomForest(trees=5),
]


def create_reference_bayes():
    return make_pipeline(StandardScaler(), naive_bayes.GaussianNB())


@pytest.mark.parametrize(
    ("classifier", "reference"),
    [
        (NaiveBayes(), create_reference_bayes()),
        (KNN(), neighbors.KNeighborsClassifier(1)),
        (
            KNN(k=5, standardize=True),
            make_pipeline(StandardScaler(), neighbors.KNeighborsClassifier(5)),
        ),
        (LDA(), discriminant_analysis.LinearDiscriminantAnalysis(tol=1e-6)),
    ],
)
def test_paper_classifiers_match_scikit_learn(classifier, reference):
    actual = fit_pipeline(classifier, X[TRAIN], Y[TRAIN]).predict_outputs(X[TEST])
    reference.fit(X[TRAIN, :-1], Y[TRAIN])
    np.testing.assert_array_equal(actual.argmax(axis=1), reference.predict(X[TEST, :-1]))
    np.testing.assert_allclose(actual, reference.predict_proba(X[TEST, :-1]), atol=0.02)


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda classifier: classifier.name)
def test_classifier_handles_small_and_constant_data(classifier):
    for class_count, rows_per_class in (2, 20), (3, 20), (3, 2):
        x, y = create_clusters(class_count, rows_per_class, 5, separation=100, seed=1)
        new_x, _ = create_clusters(class_count, rows_per_class, 5, separation=100, seed=2)
        assert compute_accuracy(fit_pipeline(classifier, x, y, for_model=True), new_x, y) == 1
    constant = fit_pipeline(classifier, np.ones((6, 3)), np.arange(6) % 2, for_model=True)
    assert constant.predict_outputs(np.ones((1, 3))).sum() == pytest.approx(1)


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda classifier: classifier.name)
def test_fitted_pipeline_is_picklable_after_use(classifier):
    x, y = create_clusters(3, 6, 4)
    fitted = fit_pipeline(classifier, x, y)
    expected = fitted.predict_outputs(x)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fitted)).predict_outputs(x), expected)
    assert not any(array.dtype.hasobject for array in fitted.state.values())


@pytest.mark.parametrize("classifier", [KernelRidge(), ShrinkageLDA(), LDA()])
def test_covariance_classifiers_reject_12000_features(classifier):
    with pytest.raises(TexentError, match="12,000"):
        fit_pipeline(classifier, np.zeros((10, 12_000)), np.arange(10) % 2)


def test_knn_rejects_k_above_row_count():
    with pytest.raises(TexentError, match="`k`"):
        fit_pipeline(KNN(k=11), np.zeros((10, 2)), np.arange(10) % 2)


DEFECTS = ["none", "outlier", "constant in training", "absent class", "collinear", "per class"]


def create_defective_data(defect):
    x, y = X.copy(), Y.copy()
    if defect == "outlier":
        x[TEST[0], 3] = 1e9
    elif defect == "constant in training":
        x[TRAIN, 3] = 1
    elif defect == "absent class":
        y[TEST[0]] = 4
    elif defect == "collinear":
        x[:, 3] = x[:, 4] - x[:, 5]
    elif defect == "per class":
        x[:, 3] = y == 1
    return x, y


@pytest.mark.parametrize("defect", DEFECTS)
def test_knn_fold_predictions_match_brute_force(defect):
    x, y = create_defective_data(defect)
    classifier, rows = KNN(), np.arange(len(y))
    folds = [(TRAIN, TEST), (rows[::7], rows[1::7])]
    for (train, test), actual in zip(folds, classifier.predict_folds(x, y, folds), strict=True):
        distances = np.square(x[test, None] - x[train]).sum(axis=2)
        np.testing.assert_array_equal(actual, y[train][distances.argmin(axis=1)])


@pytest.mark.parametrize("classifier", [NaiveBayes(), LDA()])
@pytest.mark.parametrize("defect", DEFECTS)
def test_fold_fitter_matches_fit(defect, classifier):
    x, y = create_defective_data(defect)
    actual, expected = (
        compute_softmax(classifier.build_scorer(state)(x[TEST]))
        for state in (classifier.build_fold_fitter(x, y)(TRAIN), classifier.fit(x[TRAIN], y[TRAIN]))
    )
    np.testing.assert_allclose(actual, expected, atol=1e-6 if defect == "per class" else 1e-10)


def test_naive_bayes_prefixes_match_refitting():
    [actual] = NaiveBayes().predict_prefixes(X, Y, [(TRAIN, TEST)])
    for length in range(1, 13):
        reference = create_reference_bayes().fit(X[TRAIN, :length], Y[TRAIN])
        np.testing.assert_array_equal(actual[:, length - 1], reference.predict(X[TEST, :length]))
