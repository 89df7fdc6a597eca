"""The kernel regression inside AutoCPS, against its formulas."""

import numpy as np
import pytest
from cps_rs import _core
from scipy.spatial.distance import cdist

KERNEL = _core.Kernel("rbf", np.ones(2), linear=0.0, nugget=0.0, degree=3, offset=1.0)


def covariances(left, right):
    """The constant stands for an intercept."""
    return np.exp(-cdist(left, right, "sqeuclidean")) + 4


@pytest.mark.usefixtures("simd_back_end")
@pytest.mark.parametrize("rank", [None, 12])
def test_predictions_and_left_out_predictions_follow_the_formulas(rank):
    rng = np.random.default_rng(0)
    points, new = rng.normal(size=(150, 2)), rng.normal(size=(9, 2))
    labels, noises = np.sin(points).sum(axis=1), rng.uniform(0.05, 0.5, 150)
    centres = points[:rank]

    def approximate(left, right):
        inner = np.linalg.solve(covariances(centres, centres), covariances(centres, right))
        return covariances(left, centres) @ inner

    cross = covariances if rank is None else approximate
    total = cross(points, points)
    np.fill_diagonal(total, 5 + noises)
    coefficients, left_out = _core.fit_kernel_ridge(
        KERNEL, points, labels, noises=noises, centres=None if rank is None else centres
    )
    out = np.empty((9, 2))
    _core.predict_kernel_ridge(
        KERNEL, new, centres=centres, coefficients=coefficients, noises=np.empty(0), out=out
    )
    expected = cross(new, points) @ np.linalg.solve(total, labels)
    np.testing.assert_allclose(out[:, 0], expected, atol=1e-4)
    for row in range(0, 150, 15):
        rest = np.arange(150) != row
        expected = total[row, rest] @ np.linalg.solve(total[rest][:, rest], labels[rest])
        assert left_out[row] == pytest.approx(expected, abs=1e-4)
