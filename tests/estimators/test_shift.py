"""Covariate shift: a likelihood ratio that is given, or estimated from objects in use."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from cps_rs import AutoCPS, Precomputed, SplitCPS, evaluate
from cps_rs.testing import bags, check_r1a, check_r1b, check_r2
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from calibrated import Line, answers, every_model, make


def tilt(X):
    return np.exp(np.asarray(X)[:, 1])


def data(n, seed=0, shift=0.0):
    """The noise grows along the column that `tilt` shifts by 1."""
    rng = np.random.default_rng(seed)
    X = rng.normal([0.0, shift], size=(n, 2))
    return X, X[:, 0] + np.exp(X[:, 1]) * rng.normal(size=n)


RATIOS = [
    lambda X: np.exp(X[:, 0]),
    lambda X: 1.0 + 50 * (X[:, -1] > 0),
    lambda X: 1e-200 * (0.1 + X[:, 0] ** 2),
]


@every_model
@settings(max_examples=10)
@given(bag=bags(min_rows=4, max_rows=9), ratio=st.sampled_from(RATIOS))
def test_the_weighted_q_is_exactly_uniform_and_its_band_rises(name, bag, ratio):
    model, (X, y) = make(name, calibration_size=0.6, likelihood_ratio=ratio), bag
    check_r2(model, X, y)
    check_r1b(model, X, y)
    # At an atom of a base distribution, uneven weights leave only the band's ends monotone.
    if name in ("point", "default"):
        check_r1a(model, X, y)
    labels = np.unique([*y, *np.linspace(-9, 9, 37)])
    dist = model.fit(X[:-1], y[:-1]).predict_distribution(X[[-1] * len(labels)])
    low, inner, high = (dist.cdf(labels, tau=tau) for tau in (0.0, 0.6, 1.0))
    assert np.min([*np.diff(low), *np.diff(high), *(inner - low), *(high - inner)]) > -1e-9


@given(bags(min_rows=3))
def test_rows_of_weight_zero_and_bins_keep_q_uniform(bag):
    X, y = bag
    X[0, 0] = 1.0
    model = SplitCPS(
        Precomputed(0), bins=lambda X: X[:, -1] > 0, likelihood_ratio=lambda X: X[:, 0].clip(0)
    )
    check_r2(model, X, y)


def test_the_exact_check_fails_a_model_that_ignores_its_ratio():
    class IgnoresRatio(SplitCPS):
        def fit(self, X, y):
            super().fit(X, y).likelihood_ratio_ = tilt
            return self

    with pytest.raises(AssertionError, match="R2 fails"):
        check_r2(IgnoresRatio(Precomputed(0)), *data(8))


@every_model
@pytest.mark.parametrize("weight", [1.0, 0.1, 1e-250, 1e250])
def test_equal_weights_give_the_unweighted_answer(name, weight):
    X, y = data(100)
    plain = make(name, calibration_size=39).fit(X, y)
    equal = make(name, calibration_size=39, likelihood_ratio=lambda X: np.full(len(X), weight))
    assert_allclose(answers(equal.fit(X, y)), answers(plain), rtol=1e-9)
    assert equal.effective_rows_ == pytest.approx(39)
    # These levels fall exactly on steps, where rounding in a sum of weights would show.
    levels = np.arange(1, 20) / 20
    assert_allclose(equal.predict_interval(X, levels), plain.predict_interval(X, levels), 1e-9)


def weighted_case(n, seed, decimals):
    """Columns of predictions, scales and weights, with a model and a test set."""
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [
            rng.integers(-3, 4, n + 30),
            2.0 ** rng.integers(3, size=n + 30),
            rng.lognormal(size=n + 30),
        ]
    )
    y = X[:, 0] + X[:, 1] * np.round(2 * rng.normal(size=n + 30), decimals)
    model = SplitCPS(Precomputed(0), scale=Precomputed(1), likelihood_ratio=lambda X: X[:, 2])
    model.fit(X[: n // 2], y[: n // 2]).partial_fit(X[n // 2 : n], y[n // 2 : n])
    return model, (y[:n] - X[:n, 0]) / X[:n, 1], X[:n, 2], X[n:], y[n:]


@pytest.mark.parametrize(("n", "decimals"), [(2, 0), (40, 0), (40, 9), (700, 0), (700, 9)])
def test_weighted_answers_follow_the_definition(n, decimals):
    model, scores, weights, X, y = weighted_case(n, 0, decimals)
    dist, own = model.predict_distribution(X), X[:, 2]
    atoms, total = X[:, :1] + X[:, 1:2] * scores, weights.sum() + own
    below, tied = (atoms < y[:, None]) @ weights, (atoms == y[:, None]) @ weights
    for tau in (0.0, 0.3, 1.0):
        assert_allclose(dist.cdf(y, tau=tau), (below + tau * (tied + own)) / total, atol=1e-12)
    # Each end leaves out at most 10% of the mass, the test row's included.
    lows = np.where(
        (scores < scores[:, None]) @ weights + own[:, None] <= 0.1 * total[:, None], atoms, -np.inf
    )
    highs = np.where(
        (scores > scores[:, None]) @ weights + own[:, None] <= 0.1 * total[:, None], atoms, np.inf
    )
    assert_allclose(dist.interval(0.8), [lows.max(axis=1), highs.min(axis=1)], atol=1e-12)
    masses = weights / weights.sum()
    spread = X[:, 1] * (masses @ np.abs(scores - scores[:, None]) @ masses)
    assert_allclose(dist.mean(), atoms @ masses)
    assert_allclose(dist.crps(y), np.abs(atoms - y[:, None]) @ masses - spread / 2, atol=1e-10)
    assert model.effective_rows_ == pytest.approx(1 / (masses @ masses))


def test_q_agrees_with_crepes_weighted(monkeypatch):
    peer = pytest.importorskip("crepes_weighted").ConformalPredictiveSystem()
    model, scores, weights, X, y = weighted_case(300, 1, 0)
    peer.fit(scores, sigmas=np.ones(300), likelihood_ratios=weights)
    monkeypatch.setattr(np.random, "rand", lambda count: np.full(count, 0.3))
    theirs = peer.predict(X[:, 0], sigmas=X[:, 1], likelihood_ratios=X[:, 2], y=y)
    assert_allclose(model.predict_distribution(X).cdf(y, tau=0.3), np.ravel(theirs), atol=1e-12)


@pytest.mark.filterwarnings("ignore:the no. of calibration examples")
def test_crepes_weighted_puts_each_end_one_breakpoint_further_out():
    peer = pytest.importorskip("crepes_weighted").ConformalPredictiveSystem()
    (X, y), (new, _) = data(500), data(20, 1)
    peer.fit(y - X[:, 0], likelihood_ratios=tilt(X))
    theirs = peer.predict(
        new[:, 0], likelihood_ratios=tilt(new), lower_percentiles=20, higher_percentiles=80
    )
    ends = SplitCPS(Precomputed(0), likelihood_ratio=tilt).fit(X, y).predict_interval(new, 0.6)
    scores = np.sort(y - X[:, 0])
    ranks = np.searchsorted(scores, ends - new[:, :1] - 1e-10)
    assert_allclose(theirs, new[:, :1] + scores[ranks + np.array([-1, 1])])


@every_model
def test_a_weighted_stream_equals_learning_by_hand(name):
    X, y = data(90)
    online, by_hand = (make(name, likelihood_ratio=tilt).fit(X[:80], y[:80]) for _ in range(2))
    found = online.predict_online(X[80:], y[80:], tau=0.4)
    for step in range(10):
        row = slice(80 + step, 81 + step)
        assert by_hand.predict_distribution(X[row]).cdf(y[row], tau=0.4) == pytest.approx(
            found.pit[step]
        )
        by_hand.partial_fit(X[row], y[row])
    assert_allclose(answers(pickle.loads(pickle.dumps(online))), answers(by_hand))


@pytest.mark.parametrize("name", ["point", "quantiles", "auto"])
@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf])
def test_a_bad_ratio_is_refused_by_row_whatever_the_rows_role(name, bad):
    X, y = data(40)
    model = make(name, likelihood_ratio=lambda X: np.where(X[:, 1] == 99, bad, 1.0))
    fitted, pairs = sklearn.clone(model).fit(X, y), np.arange(40) // 2
    by_group, before = sklearn.clone(model).fit(X, y, pairs), answers(fitted)
    for row in range(0, 40, 3):
        spoilt = X.copy()
        spoilt[row, 1] = 99
        for call, arguments in [
            (model.fit, [y]),
            (model.partial_fit, [y]),
            (fitted.partial_fit, [y]),
            (fitted.predict_online, [y]),
            (fitted.predict_distribution, []),
            (by_group.partial_fit, [y, 100 + pairs]),
        ]:
            with pytest.raises(ValueError, match=rf"likelihood_ratio\(X\) has .* at row {row};"):
                call(spoilt, *arguments)
    assert_array_equal(answers(fitted), before)


@pytest.mark.parametrize(
    ("ratio", "target", "message"),
    [
        (np.ones(40), None, "function of X"),
        (lambda X: np.ones(3), None, "one for each of 40 rows"),
        (tilt, np.ones((5, 2)), "both given"),
        (None, np.ones((0, 2)), "X_target has no rows"),
        (None, np.ones((5, 3)), "3 features"),
        (None, np.full((5, 2), np.inf), "X_target.*infinity at row 0"),
    ],
)
def test_bad_settings_of_a_shift_are_named(ratio, target, message):
    with pytest.raises(ValueError, match=message):
        SplitCPS(likelihood_ratio=ratio).fit(*data(40), X_target=target)


def test_a_heavy_row_has_infinite_ends_and_no_weight_at_all_gives_tau():
    X, y = data(200)
    model = SplitCPS(Precomputed(0), likelihood_ratio=tilt).fit(X, y)
    assert_array_equal(np.isinf(model.predict_interval([[0, 0], [0, 9]])), [[0, 0], [1, 1]])
    model = SplitCPS(Precomputed(0), likelihood_ratio=lambda X: np.zeros(len(X))).fit(X, y)
    assert_allclose(model.predict_distribution(X[:3]).cdf(0.0, tau=0.3), 0.3)
    assert model.effective_rows_ == 0


def test_evaluate_allows_for_uneven_weights():
    test, misses = data(1500, 1000, shift=1.0), 0
    for seed in range(40):
        model = SplitCPS(Precomputed(0), likelihood_ratio=tilt).fit(*data(500, seed))
        found = evaluate(model.predict_distribution(test[0]), test[1], rng=seed)
        assert found.effective_rows < model.effective_rows_ < 300
        misses += found.calibration_p < 0.05
    assert misses <= 5


@pytest.mark.parametrize("name", ["point", "auto"])
def test_an_estimated_ratio_is_near_the_true_one(name):
    (X, y), (target, _) = data(1000), data(600, 1, shift=1.0)
    model = make(name).fit(X, y, X_target=target)
    estimated = np.log(model.likelihood_ratio_(X))
    assert np.corrcoef(estimated, X[:, 1])[0, 1] > 0.9
    assert np.polyfit(X[:, 1], estimated, 1)[0] == pytest.approx(1, abs=0.25)


def test_an_estimated_ratio_restores_coverage():
    covered = []
    for seed in range(15):
        (X, y), (new, y_new) = data(1000, seed), data(600, 100 + seed, shift=1.0)
        for target in (None, new):
            low, high = SplitCPS(Precomputed(0)).fit(X, y, X_target=target).predict_interval(new).T
            covered.append(np.mean((low <= y_new) & (y_new <= high)))
    without, estimated = np.reshape(covered, (-1, 2)).mean(axis=0)
    assert without < 0.75
    assert 0.88 < estimated < 0.96


@every_model
def test_the_ratio_is_estimated_without_the_ranked_rows(name):
    (X, y), (target, _) = data(300), data(300, 1, shift=1.5)
    model = make(name).fit(X, y, X_target=target)
    moved = X + 5
    moved[model.tuning_indices_] = X[model.tuning_indices_]
    other = make(name).fit(moved, y, X_target=target)
    assert_array_equal(other.likelihood_ratio_(target), model.likelihood_ratio_(target))


def raw(n, rng, extra=None):
    frame = pd.DataFrame({"guess": rng.normal(size=n), "town": rng.choice(["Ely", "Rye"], n)})
    frame["day"] = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(300, size=n), "D")
    return frame.assign(**{} if extra is None else EXTRAS[extra](n, rng))


EXTRAS = {
    "many words": lambda n, rng: {"a": rng.integers(150, size=n).astype(str).astype(object) + "w"},
    "rare words": lambda n, rng: {"a": [f"w{at}" for at in rng.zipf(1.3, n)]},
    "identifier": lambda n, rng: {"a": [f"w{at}" for at in rng.integers(10**9, size=n)]},
    "rare gaps": lambda n, rng: {
        name: np.where(rng.random(n) < 0.015, np.nan, rng.random(n)) for name in "abcdefgh"
    },
    "group name": lambda n, rng: {"a": np.repeat([f"w{at}" for at in rng.random(n // 10)], 10)},
    "group value": lambda n, rng: {"a": np.repeat(rng.normal(size=n // 10), 10)},
}


@pytest.mark.parametrize("extra", [None, *EXTRAS])
def test_without_a_shift_the_weights_are_nearly_equal(extra):
    groups = np.arange(800) // 10 if "group" in str(extra) else None
    for rng in map(np.random.default_rng, range(4)):
        X = raw(800, rng, extra)
        model = SplitCPS(Precomputed("guess"))
        model.fit(X, rng.normal(size=800), groups, X_target=raw(600, rng, extra))
        assert model.effective_rows_ > 0.9 * (400 if groups is None else 40)


@pytest.mark.parametrize("model", [SplitCPS(), AutoCPS(["forest"])], ids=repr)
@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, dict])
def test_a_shift_between_categories_is_found_in_a_raw_frame(model, container):
    rng = np.random.default_rng(0)
    X, target = raw(1000, rng, "rare words"), raw(800, rng, "rare words")
    target["town"] = rng.choice(["Ely", "Rye"], 800, p=[0.8, 0.2])
    own, target = (container(frame.to_dict("list")) for frame in (X, target))
    weights = model.fit(own, rng.normal(size=1000), X_target=target).likelihood_ratio_(X)
    assert weights[X.town == "Ely"].mean() / weights[X.town == "Rye"].mean() == pytest.approx(
        4, rel=0.35
    )


def test_objects_with_more_axes_are_flattened():
    (X, y), (target, _) = data(300), data(300, 1, shift=1.0)
    flat = SplitCPS(lambda X: X[:, 0]).fit(X, y, X_target=target)
    deep = SplitCPS(lambda X: X[:, 0, 0]).fit(X[..., None], y, X_target=target[..., None])
    assert_array_equal(deep.likelihood_ratio_(X[..., None]), flat.likelihood_ratio_(X))


@pytest.mark.parametrize("container", [np.array, list, pd.Series])
def test_precomputed_predictions_may_be_the_only_column(container):
    (X, y), (target, _) = data(600), data(600, 1, shift=1.0)
    model = SplitCPS(Precomputed()).fit(container(X[:, 1]), y, X_target=container(target[:, 1]))
    low, high = model.likelihood_ratio_(container([-1.0, 1.0]))
    assert 4 < high / low < 14


def test_the_objects_from_use_are_not_saved():
    rng = np.random.default_rng(0)
    X, y, target = raw(400, rng, "rare words"), rng.normal(size=400), raw(20_000, rng, "rare words")
    target["guess"] += 1
    target.loc[::50, "a"] = "Lovelace"
    model = SplitCPS().fit(X, y, X_target=target)
    saved = pickle.dumps(model)
    assert model.likelihood_ratio_ is not None
    assert b"Lovelace" not in saved
    assert not any(value.tobytes() in saved for value in target.guess.to_numpy()[:2000])
    assert_array_equal(pickle.loads(saved).predict_interval(X), model.predict_interval(X))


def test_a_pipeline_transforms_the_objects_from_use():
    (X, y), (target, _) = data(300), data(300, 1, shift=1.0)
    scaler = StandardScaler().fit(X)
    direct = SplitCPS(Line()).fit(scaler.transform(X), y, X_target=scaler.transform(target))
    with sklearn.config_context(enable_metadata_routing=True):
        model = SplitCPS(Line()).set_fit_request(X_target=True)
        make_pipeline(StandardScaler(), model, transform_input=["X_target"]).fit(
            X, y, X_target=target
        )
    assert_allclose(answers(model), answers(direct))
