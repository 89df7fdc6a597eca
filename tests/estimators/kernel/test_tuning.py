"""What the kernel machine chooses for itself: validity, invariance and sharpness."""

import numpy as np
import pytest
from cps_rs import LSPM, KernelLSPM
from cps_rs._models.kernel.posterior import Posterior
from cps_rs._models.kernel.settings import RADIAL, KernelSettings
from cps_rs.testing import check_r1a, check_r1b, check_r2
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.gaussian_process.kernels import RationalQuadratic

from reference.kernel import wavy

MODELS = {
    "defaults": KernelLSPM(),
    "low_rank": KernelLSPM(n_components=6),
    "given_low_rank": KernelLSPM("rbf", 0.5, 0.1, n_components=6),
    "given_gamma": KernelLSPM(gamma=0.5),
    "given_alpha": KernelLSPM(alpha=0.1),
    "no_intercept": KernelLSPM("matern52", fit_intercept=False),
    "polynomial": KernelLSPM("polynomial"),
    "linear": KernelLSPM("linear"),
    "callable": KernelLSPM(RationalQuadratic()),
}
every_model = pytest.mark.parametrize("name", MODELS)


def mean_crps(model, X, y, n):
    return model.fit(X[:n], y[:n]).predict_distribution(X[n:]).crps(y[n:]).mean()


@every_model
def test_validity_is_exact_with_ties_and_skewed_labels(name):
    X, y = wavy(26)
    rows = [*range(26), 3, 4, 5, 5]
    bag = np.round(X[rows]), np.round(np.exp(y[rows]))
    for check in (check_r1a, check_r1b, check_r2):
        check(MODELS[name], *bag)


def test_ties_survive_a_nearly_perfect_fit():
    y = np.array([5, 1, -4, 4, 5, 0, -1, 2, -1, 1, 0]) / 100
    check_r2(KernelLSPM(), np.column_stack([y, y]), y)


@pytest.mark.parametrize("n_components", ["auto", 20])
def test_choices_depend_on_the_tuning_rows_alone(n_components):
    (X, y), (other_X, other_y) = wavy(100), wavy(100, seed=1)
    model = KernelLSPM(n_components=n_components).fit(X, y)
    tuning = model.tuning_indices_
    other_X[tuning], other_y[tuning] = X[tuning], y[tuning]
    other = clone(model).fit(other_X, other_y)
    first, second = (fitted._fitted.system.state()[1] for fitted in (model, other))
    for name in ["shape", "weights", "linear", "alpha", "warp", "landmarks"]:
        assert_array_equal(first[name], second[name])
    assert_array_equal(*(each._objects(X, each._fitted) for each in (model, other)))
    assert model.predict_distribution(X[:1]).breakpoints().shape == (1, 100 - len(tuning))


@pytest.mark.parametrize("name", [name for name in MODELS if name != "no_intercept"])
def test_adding_a_constant_to_y_shifts_the_answer(name):
    (X, y), (X_new, _) = wavy(60), wavy(5, seed=1)
    y = np.round(64 * np.exp(y)) / 64
    found, expected = (
        clone(MODELS[name]).fit(X, y + shift).predict_distribution(X_new).breakpoints() - shift
        for shift in (1e6, 0.0)
    )
    assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("power", [-900, 900])
def test_units_do_not_matter(power):
    (X, y), (X_new, _) = wavy(60), wavy(5, seed=1)
    units = 2.0 ** np.array([power, 0, -power])
    found = KernelLSPM().fit(X * units, y * units[0]).predict_interval(X_new * units) / units[0]
    assert_allclose(found, KernelLSPM().fit(X, y).predict_interval(X_new), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "family"),
    [
        *(("defaults", family) for family in RADIAL),
        ("given_gamma", "rbf"),
        ("given_alpha", "rbf"),
        *(
            (name, MODELS[name].kernel)
            for name in ["no_intercept", "polynomial", "linear", "callable"]
        ),
    ],
)
def test_the_gradient_equals_finite_differences(name, family):
    X, y = wavy(50)
    posterior = Posterior(KernelSettings.of(MODELS[name]), X, np.round(np.exp(y), 1))
    blocks = np.array_split(np.arange(50)[::-1], 2)
    position = 0.3 * np.random.default_rng(0).normal(size=posterior.size)

    def loss(step):
        return posterior.loss(position + step, family, blocks)[0]

    expected = [(loss(step) - loss(-step)) / 2e-5 for step in 1e-5 * np.eye(posterior.size)]
    assert_allclose(posterior.loss(position, family, blocks)[1], expected, rtol=1e-3, atol=2e-3)


def test_it_finds_the_columns_that_matter_and_where_the_noise_is():
    X, y = wavy(1200, width=5)
    model = KernelLSPM()
    assert mean_crps(model, X, y, 900) < 0.4 * mean_crps(LSPM(), X, y, 900)
    assert model.gamma_[0] > 5 * model.gamma_[1:].max()
    assert_allclose(model.noise_slopes_, [0, 0.5, 0, 0, 0], atol=0.15)


def test_it_straightens_skewed_labels():
    X, y = wavy(400)
    right, left = (KernelLSPM().fit(X, sign * np.exp(y)).label_bend_ for sign in (1, -1))
    assert right > 3
    assert left < -3


@pytest.mark.parametrize(
    ("rough", "expected"), [(True, {"exponential"}), (False, {"rbf", "matern52"})]
)
def test_it_matches_the_family_to_the_roughness(rough, expected):
    x = np.linspace(0, 10, 400)
    y = np.cumsum(np.random.default_rng(0).normal(size=400)) if rough else np.sin(2 * x)
    assert KernelLSPM().fit(x[:, None], y).kernel_ in expected


@pytest.mark.parametrize("n", [40, 300])
def test_it_is_not_much_worse_than_the_lspm_on_near_linear_data(n):
    X, y = load_diabetes(return_X_y=True)
    assert mean_crps(KernelLSPM(), X, y, n) < 1.1 * mean_crps(LSPM(), X, y, n)


def test_repeated_rows_and_labels_that_are_mostly_zero_do_not_mislead_it():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(5000, 6)).astype(float)
    y = rng.poisson(5, size=5000) * (rng.random(5000) < 0.1 + 0.1 * X[:, 0])
    model = KernelLSPM()
    assert mean_crps(model, X, y, 600) < mean_crps(LSPM(), X, y, 600)
    assert model.alpha_ > 0.1


@pytest.mark.parametrize("seed", range(3))
def test_a_region_where_every_label_is_zero_does_not_pass_for_noiseless_data(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(-5, 4, size=800).clip(0), rng.lognormal(size=(800, 4))])
    y = np.floor(rng.lognormal(0.7, 1.0, size=800)) * (X[:, 0] > 0)
    model = KernelLSPM()
    assert mean_crps(model, X, y, 500) < mean_crps(LSPM(), X, y, 500)
    assert model.alpha_ > 1e-3


def test_a_low_rank_fit_is_nearly_as_sharp():
    X, y = wavy(900)
    exact, low_rank = (mean_crps(KernelLSPM(n_components=rank), X, y, 600) for rank in (None, 60))
    assert low_rank < 1.05 * exact


AWKWARD = {
    "noiseless": lambda X, y: (X, X[:, 0] ** 2),
    "linear": lambda X, y: (X, X.sum(axis=1)),
    "duplicates": lambda X, y: (X[np.arange(60) % 4], y[np.arange(60) % 4]),
    "constant_labels": lambda X, y: (X, np.full(60, 3.0)),
    "constant_objects": lambda X, y: (np.ones_like(X), y),
    "mostly_zero_labels": lambda X, y: (X, np.maximum(y - 1, 0)),
    "wide": lambda X, y: (np.hstack([X, np.eye(60)]), y),
    "far_out_rows": lambda X, y: (X * np.where(np.arange(60) % 20, 1, 1e300)[:, None], y),
    "extreme_objects": lambda X, y: (np.sign(X) * 1.7e308, y),
    "subnormal": lambda X, y: (X * 1e-320, y * 1e-320),
}


@pytest.mark.parametrize("n_components", ["auto", 10])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_gets_finite_answers(case, n_components):
    X, y = AWKWARD[case](*wavy(60))
    model = KernelLSPM(n_components=n_components).fit(X, y)
    dist = model.predict_distribution(np.vstack([X, X[:5] / 2]))
    assert np.isfinite([*dist.interval(0.9), dist.mean(), dist.crps(0.0)]).all()
    assert np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize(("n", "tuning"), [(1, 1), (2, 1), (23, 11), (24, 5), (38, 19), (61, 30)])
def test_small_tables_keep_enough_ranked_rows_for_90_percent(n, tuning):
    X, y = wavy(n)
    model = KernelLSPM().fit(X, y)
    assert len(model.tuning_indices_) == tuning
    assert np.isfinite(model.predict_interval(X)).all() == (n >= 24)


def test_the_unit_of_a_column_that_was_constant_does_not_matter():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    X[:150, 1], y = 0, np.sin(X[:, 0]) + 0.1 * rng.normal(size=200)
    plain, stretched = (
        KernelLSPM().predict_online(X * [1, unit], y, confidence=0.8, tau=0.5) for unit in (1, 1e6)
    )
    np.testing.assert_allclose(stretched.interval, plain.interval)
