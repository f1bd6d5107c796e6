import numpy as np
import pytest
from scipy import integrate, interpolate

import texent
from texent._kernels.splines import SplineBasis


@pytest.mark.parametrize(("size", "order"), [(5, 1), (7, 2), (9, 4), (12, 6)])
def test_gram_matrix_matches_numerical_integration(size, order):
    basis = SplineBasis.from_points(np.arange(86.0), size, order)
    splines = interpolate.BSpline(basis.knots, np.eye(size), order - 1)
    gram, _ = integrate.quad_vec(
        lambda t: np.outer(splines(t), splines(t)), 0, 85, points=basis.knots
    )
    np.testing.assert_allclose(basis.compute_gram_matrix(), gram, atol=1e-9)


@pytest.mark.parametrize(("size", "order"), [(5, 1), (7, 2), (9, 4), (12, 6), (86, 4)])
def test_values_match_scipy(size, order):
    x = np.log(np.arange(1.0, 87))
    basis = SplineBasis.from_points(x, size, order)
    expected = interpolate.BSpline.design_matrix(x, basis.knots, order - 1).toarray()
    np.testing.assert_allclose(basis.evaluate(x), expected, atol=1e-14)


def test_beta_distance_equals_l2_distance_of_curves():
    x = np.arange(86.0)
    curves = np.random.default_rng(0).normal(size=(2, 86)).cumsum(axis=1)
    knots = np.r_[[0] * 3, np.linspace(0, 85, 12), [85] * 3]
    first, second = (interpolate.make_lsq_spline(x, curve, knots, 3) for curve in curves)
    np.testing.assert_allclose(texent.FDA(14, 4).fit_transform(curves), [first.c, second.c])
    squared, _ = integrate.quad(lambda t: (first(t) - second(t)) ** 2, 0, 85, points=knots)
    beta = texent.FDA(14, 4, "beta").fit_transform(curves)
    assert np.linalg.norm(beta[0] - beta[1]) == pytest.approx(np.sqrt(squared))
