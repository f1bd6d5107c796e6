"""PCA and the selection by prefix gains."""

import numpy as np
import pytest
from sklearn import decomposition
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from texent.learning.base import TransformContext
from texent.learning.classifiers import KNN, NaiveBayes
from texent.learning.transforms import PCA, Select

from .synthetic import create_clusters, create_features


@pytest.mark.parametrize("classifier", [NaiveBayes(), KNN()])
def test_select_keeps_features_with_positive_gain(classifier):
    y = np.arange(80) % 4
    x = np.column_stack([y % 2, np.zeros(80), y // 2, y // 2]).astype(float)
    folds = [(np.arange(40), np.arange(40, 80))]
    features = create_features(x, (Select(),), list("abcd"), blocks=(2, 1, 1))
    selected = features.apply_next_transform(TransformContext([], y, classifier, lambda: folds))
    assert selected.steps[0][1]["accuracies"].tolist() == [50, 50, 100, 100]
    assert selected.names == ["a", "c"]
    assert selected.blocks == (1, 1)
    np.testing.assert_array_equal(selected.x, x[:, [0, 2]])


def test_pca_matches_scikit_learn():
    x = create_clusters(4, 20, 12)[0] * np.logspace(-5, 4, 12)
    pca = PCA(components=3, standardize=True)
    expected = make_pipeline(StandardScaler(), decomposition.PCA(3)).fit_transform(x)
    np.testing.assert_allclose(pca.apply(pca.fit(x, TransformContext([])), x), expected, atol=1e-8)
