"""The kernel machine against its definition and against other implementations."""

import itertools

import numpy as np
import pytest
from cps_rs import LSPM, KernelLSPM
from cps_rs.testing import bags, check_r2
from hypothesis import given
from numpy.testing import assert_allclose
from online_cp import GaussianKernel, KernelRidgePredictionMachine
from sklearn.kernel_ridge import KernelRidge

from reference.kernel import FAMILIES, RESIDUAL_POWERS, bounds, breakpoints, scorer, warp, wavy

every_residual = pytest.mark.parametrize("residual", RESIDUAL_POWERS)
either_intercept = pytest.mark.parametrize("intercept", [True, False])


@pytest.mark.parametrize("family", FAMILIES)
@every_residual
@either_intercept
def test_q_equals_the_definition(family, residual, intercept):
    (X, y), (X_new, _) = wavy(30), wavy(4, seed=1)
    model = KernelLSPM(family, 0.7, 0.3, residual, intercept).fit(X, y)
    assert not len(model.tuning_indices_)
    labels = np.linspace(-6, 6, 25)
    found = np.stack(model.predict_distribution(2 * X_new).cdf_bounds(labels[None]), axis=-1)
    for x, row in zip(2 * X_new, found, strict=True):
        rows = np.vstack([X, x])
        to_scores = scorer(FAMILIES[family](rows, rows, 0.7), np.full(31, 0.3), residual, intercept)
        assert_allclose(row, [bounds(to_scores, y, label) for label in labels], atol=1e-12)


@pytest.mark.parametrize("family", ["matern52", "polynomial"])
@pytest.mark.usefixtures("simd_back_end")
def test_blocked_arithmetic_equals_the_definition(family):
    (X, y), (X_new, _) = wavy(550), wavy(300, seed=1)
    found = KernelLSPM(family, 0.5, 0.1).fit(X, y).predict_distribution(X_new).breakpoints()
    rows = np.vstack([X, X_new[-1]])
    expected = breakpoints(scorer(FAMILIES[family](rows, rows, 0.5), np.full(551, 0.1)), y)
    assert_allclose(found[-1], expected, atol=1e-7)


@pytest.mark.parametrize("n_components", [None, 25])
@every_residual
def test_the_tuned_machine_equals_the_definition_with_its_attributes(n_components, residual):
    (X, y), (x, _) = wavy(120), wavy(1, seed=1)
    y = np.exp(y / 2)
    model = KernelLSPM(residual=residual, n_components=n_components).fit(X, y)
    tuning = model.tuning_indices_
    points = warp(np.vstack([X, x]), X[tuning], model.column_bends_)
    scales = np.sqrt(model.gamma_) if model.kernel_ == "rbf" else model.gamma_

    def kernel(A, B):
        return FAMILIES[model.kernel_](A * scales, B * scales, 1.0)

    gram = kernel(points, points)
    noises = model.alpha_ * np.exp(2 * 3 * np.tanh(points / 3) @ model.noise_slopes_)
    if n_components:
        landmarks = model._fitted.system.state()[1]["landmarks"].reshape(n_components, -1)
        cross = kernel(landmarks, points)
        gram = cross.T @ np.linalg.solve(kernel(landmarks, landmarks) + 1e-9 * np.eye(25), cross)
        noises += 1 - np.diag(gram)
    gram += model.linear_weight_ * points @ points.T
    labels = warp(y, y[tuning], model.label_bend_)
    expected = breakpoints(scorer(gram, noises, residual), labels, tuning)
    found = model.predict_distribution(x).breakpoints()[0]
    assert_allclose(warp(found, y[tuning], model.label_bend_), expected, atol=1e-4)


def test_equals_online_cp():
    (X, y), (X_new, _) = wavy(80), wavy(5, seed=1)
    peer = KernelRidgePredictionMachine(GaussianKernel(sigma=1.0), a=0.2)
    peer.learn_initial_training_set(X, y)
    model = KernelLSPM("rbf", gamma=0.5, alpha=0.2, fit_intercept=False).fit(X, y)
    expected = [peer.predict_cpd(x).C[1:-1] for x in X_new]
    assert_allclose(model.predict_distribution(X_new).breakpoints(), expected, atol=1e-10)


@pytest.mark.parametrize("family", ["rbf", "polynomial"])
def test_point_predictions_equal_kernel_ridge(family):
    (X, y), (X_new, _) = wavy(80), wavy(300, seed=1)
    settings = {"kernel": family, "gamma": 0.4, "alpha": 0.2, "degree": 2, "coef0": 0.5}
    found = KernelLSPM(**settings, fit_intercept=False).fit(X, y).predict(X_new)
    assert_allclose(found, KernelRidge(**settings).fit(X, y).predict(X_new), atol=1e-10)


@pytest.mark.parametrize("kernel", ["linear", lambda A, B: A @ B.T], ids=["named", "callable"])
@every_residual
@either_intercept
def test_the_linear_kernel_equals_the_lspm(kernel, residual, intercept):
    (X, y), (X_new, _) = wavy(40), wavy(5, seed=1)
    settings = {"alpha": 0.5, "residual": residual, "fit_intercept": intercept}
    found, expected = (
        model.fit(X, y).predict_distribution(X_new).breakpoints()
        for model in (KernelLSPM(kernel, **settings), LSPM(**settings))
    )
    assert_allclose(found, expected, atol=1e-9)


def test_a_gamma_per_column_scales_the_columns():
    (X, y), (X_new, _) = wavy(40), wavy(5, seed=1)
    gamma = np.array([2.0, 0.1, 0.5])
    found = KernelLSPM("matern32", gamma, 0.1).fit(X, y).predict_interval(X_new)
    expected = KernelLSPM("matern32", 1.0, 0.1).fit(X * gamma, y).predict_interval(X_new * gamma)
    assert_allclose(found, expected, atol=1e-10)


def test_a_large_offset_in_x_costs_nothing():
    X, y = wavy(40)
    X = np.round(8 * X)
    found, expected = (
        KernelLSPM("exponential", 0.1, 0.01).fit(X + shift, y).predict_interval(X[:5] + shift)
        for shift in (1.7e12, 0.0)
    )
    assert_allclose(found, expected, atol=1e-12)


# Ordinary and deleted scores can differ by as little as alpha, and are rounded by 1e-16 / alpha, so
# float64 can order them only down to an alpha of about 1e-5.
@pytest.mark.parametrize(
    ("residual", "alpha"),
    [("studentized", 1e-7), *itertools.product(RESIDUAL_POWERS, [1e-5, 1.0])],
)
@given(bag=bags(max_rows=8))
def test_ties_keep_q_exactly_uniform(alpha, residual, bag):
    check_r2(KernelLSPM("rbf", 0.5, alpha, residual), *bag)


@pytest.mark.parametrize(
    "model",
    [KernelLSPM(), KernelLSPM(n_components=40), KernelLSPM("rbf", 0.1, 1e-8)],
    ids=["defaults", "low_rank", "tiny_alpha"],
)
@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_a_repeated_row_ties_with_its_original(model, noise):
    X, y = wavy(400)
    y = 1e6 + X[:, 0] ** 2 + noise * y
    model.fit(X, y)
    ranked = np.delete(np.arange(400), model.tuning_indices_)
    low, high = model.predict_distribution(X[ranked]).cdf_bounds(y[ranked])
    tied = np.round((high - low) * (len(ranked) + 1))
    assert tied.min() == 2
    assert tied.mean() < 2.1
