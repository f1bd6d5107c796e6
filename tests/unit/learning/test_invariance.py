"""The in-fold decision which columns that depend on direction or lighting to use."""

import numpy as np
import pytest

from texent.learning.discriminants import KernelRidge
from texent.learning.invariance import Invariance

from .synthetic import (
    compute_accuracy,
    create_clusters,
    create_features,
    create_learner,
    fit_pipeline,
    run_cross_validation,
)

PROPERTIES = "texture", "direction", "lighting_contrast", "lighting_colour", "lighting_level"
NAMES = [f"jets_{name}_{index}" for name in PROPERTIES for index in range(4)]


def create_data(*informative, seed=0):
    """Return four classes that differ only in the columns of the given properties."""
    x, y = create_clusters(4, 30, len(NAMES), separation=5, seed=seed)
    is_informative = np.repeat(np.isin(PROPERTIES, informative), 4)
    return np.where(is_informative, x, np.random.default_rng(seed + 10).normal(size=x.shape)), y


def fit_with_invariance(x, y, **fields):
    pending = (Invariance(),)
    return fit_pipeline(KernelRidge(), x, y, pending=pending, **{"names": NAMES} | fields)


def get_kept_properties(fitted):
    return {PROPERTIES[index // 4] for index in fitted.steps[0][1]["kept"]}


@pytest.mark.parametrize("informative", PROPERTIES)
def test_property_is_used_if_it_alone_separates_the_classes(informative):
    fitted = fit_with_invariance(*create_data(informative))
    assert get_kept_properties(fitted) == {"texture", "lighting_contrast", informative}
    assert compute_accuracy(fitted, *create_data(informative, seed=1)) > 0.95


def test_redundant_properties_are_dropped():
    fitted = fit_with_invariance(*create_data(*PROPERTIES))
    assert get_kept_properties(fitted) == {"texture", "lighting_contrast"}


def test_unmarked_columns_and_blocks_are_kept():
    x, y = create_data("direction")
    other_names = [f"other_{index}" for index in range(20)]
    assert fit_with_invariance(x, y, names=other_names).feature_count == 20
    fused = fit_with_invariance(np.hstack([x, x]), y, names=NAMES + other_names, blocks=(20, 20))
    assert fused.state["block_bounds"].tolist() == [0, 12, 32]


def test_each_fold_reports_its_decision():
    x, y = create_data("direction")
    features = create_features(x, (Invariance(),), NAMES)
    _, result = run_cross_validation(create_learner(KernelRidge(), y), features)
    [(remark,)] = {fold.remarks for fold in result.folds}
    used, ignored = remark.split("ignores")
    assert "colour" in ignored
    assert "direction" in used


def test_perturbed_copies_make_the_classifier_robust():
    (x, y), (new_x, _) = (create_clusters(4, 30, 10, separation=2, seed=seed) for seed in (0, 1))
    shift = 3 * (x[y == 1].mean(axis=0) - x[y == 0].mean(axis=0)) * (np.arange(10) < 5)
    plain, robust = (
        compute_accuracy(fit_pipeline(KernelRidge(), x, y, augmented=augmented), new_x + shift, y)
        for augmented in (None, (np.arange(120), x + shift))
    )
    assert robust > plain + 0.15


def create_imitable_data(seed):
    """Return two classes that differ much in column 0, and less in column 1."""
    x, y = np.random.default_rng(seed).normal(size=(400, 20)), np.arange(400) % 2
    x[:, :2] += [6, 3] * y[:, None]
    return x, y


@pytest.mark.parametrize(("column", "expected"), [(0, True), (3, False)])
def test_metric_is_sensitive_only_to_perturbations_that_imitate_a_class(column, expected):
    x, y = create_imitable_data(0)
    fitted = fit_with_invariance(x, y, augmented=(np.arange(400), x + 50 * np.eye(20)[column]))
    assert ("fallback_threshold" in fitted.state) == expected


@pytest.mark.parametrize("for_model", [False, True])
def test_sensitive_metric_falls_back_for_perturbed_rows(for_model):
    (x, y), (new_x, _), shift = create_imitable_data(0), create_imitable_data(1), 50 * np.eye(20)[0]
    fitted = fit_with_invariance(x, y, augmented=(np.arange(400), x + shift), for_model=for_model)
    assert compute_accuracy(fitted, new_x, y) > 0.98  # Column 1 alone allows 0.93.
    assert compute_accuracy(fitted, new_x + shift, y) > 0.85  # Column 0 would give 0.5.
    batch = np.vstack([new_x[:1], new_x[1:] + shift])
    np.testing.assert_allclose(fitted.predict_outputs(batch)[:1], fitted.predict_outputs(new_x[:1]))


def test_colour_of_no_class_falls_back_to_texture():
    def create_coloured_data(seed):
        x, y = create_data("lighting_colour", seed=seed)
        x[:, 0] += 20 * (y // 2)  # Texture separates pairs of classes, and colour does the rest.
        return x, y

    fitted = fit_with_invariance(*create_coloured_data(0), for_model=True)
    x, y = create_coloured_data(1)
    assert compute_accuracy(fitted, x, y) > 0.95
    x[:, 12:16] += 1000
    outputs = fitted.predict_outputs(x)
    np.testing.assert_array_equal(outputs.argmax(axis=1) // 2, y // 2)
    assert fitted.is_unknown(fitted.compute_novelty(x, outputs), np.arange(120), 0.05).all()
