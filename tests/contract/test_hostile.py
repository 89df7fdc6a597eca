"""Hostile values get an answer that makes sense or a clear error: no panic, hang or silent NaN."""

import contextlib
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from systems import SYSTEMS, WRAPPERS, every_system, fitted, make

EXTREMES = [0.0, -0.0, 1.0, -1.0, 0.1, 1e15, 1e150, 1e-150, 1e300, -1e300, 1e-300, 5e-324, 1.7e308]
extremes = st.sampled_from(EXTREMES) | st.floats(-3, 3)
ordinary = st.sampled_from([0.0, -0.0, 1.0, -1.0, 0.1, 1e12, -1e12, 1e-12]) | st.integers(
    -300, 300
).map(lambda n: n / 100)
anything = st.one_of(
    st.floats(),
    st.none(),
    st.text(max_size=2),
    st.lists(st.floats(0, 1), max_size=3),
    hnp.arrays(
        hnp.scalar_dtypes() | st.just(np.dtype(float)),
        hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3),
    ),
    st.sampled_from(
        [np.ma.masked_all((3, 3)), np.full((3, 3), {}), np.ones((3, 6))[:, ::2], 10**400]
    ),
)


@contextlib.contextmanager
def overflow_refused(*numbers):
    """Only numbers whose squares leave float64 excuse a refusal, which must say so."""
    try:
        yield
    except ValueError as error:
        sizes = np.abs(np.concatenate([np.ravel(own) for own in numbers]))
        is_extreme = np.any((sizes >= 1e150) | ((sizes > 0) & (sizes <= 1e-150)))
        if not (is_extreme and re.search("float64|finite|infinity|infs|1e300", str(error))):
            raise


def assert_sensible(model, X, y):
    with overflow_refused(X, y):
        assert np.isfinite(model.predict(X)).all()
    dist = model.predict_distribution(X)
    low, high = dist.cdf_bounds(y)
    assert np.all((low >= 0) & (low <= high) & (high <= 1))
    low, high = dist.interval(0.5)
    assert np.all(low <= high)
    quantiles = dist.quantile([0, 0.2, 0.5, 0.8, 1])
    assert np.all(quantiles[:, :-1] <= quantiles[:, 1:])
    assert not np.any(dist.breakpoints()[:, :-1] > dist.breakpoints()[:, 1:])
    for ask in (dist.mean, dist.std, lambda: dist.crps(y), lambda: dist.sample(2, rng=0)):
        with overflow_refused(X, y):
            assert np.isfinite(ask()).all()


@every_system
@given(choices=st.data(), rows=st.integers(1, 24), columns=st.integers(1, 3))
def test_extreme_numbers(name, choices, rows, columns):
    X = choices.draw(hnp.arrays(float, (rows + 4, columns), elements=extremes))
    y = choices.draw(hnp.arrays(float, rows + 4, elements=extremes)).clip(-1e300, 1e300)
    # A wrapped regressor may overflow, with a warning of its own.
    with overflow_refused(X, y), np.errstate(all="ignore" if name in WRAPPERS else None):
        model = make(name).fit(X[:rows], y[:rows])
        assert_sensible(model, X, y)
        result = model.predict_online(X[rows:], y[rows:], confidence=0.5, rng=0)
        assert np.all((result.pit >= 0) & (result.pit <= 1))
        assert not np.isnan(result.interval).any()
        assert_sensible(model, X, y)


@every_system
@given(choices=st.data(), rows=st.integers(1, 24), columns=st.integers(1, 3))
def test_numbers_of_any_ordinary_size_are_answered(name, choices, rows, columns):
    """Ties, zeros, constant columns and a range of 24 orders of magnitude excuse no refusal."""
    X = choices.draw(hnp.arrays(float, (rows + 4, columns), elements=ordinary))
    y = choices.draw(hnp.arrays(float, rows + 4, elements=ordinary))
    model = make(name).fit(X[:rows], y[:rows])
    assert_sensible(model, X, y)
    model.predict_online(X[rows:], y[rows:], confidence=0.5, crps=True)
    assert_sensible(model, X, y)


@pytest.mark.parametrize("name", [name for name in SYSTEMS if name != "quantiles"])
@pytest.mark.parametrize("power", [-1000, -500, 500, 980])
def test_labels_of_any_size_give_the_same_q(name, power):
    model, X, y = fitted(name, rows=60)
    (X_train, y_train), scale = fitted(name, test_rows=60)[1:], 2.0**power
    y, y_train = y + 0.5, y_train + 0.5
    # Only at the very ends of float64 may a model refuse.
    allowed = overflow_refused(scale) if abs(power) > 500 else contextlib.nullcontext()
    with allowed, np.errstate(all="ignore" if name in WRAPPERS else None):
        plain = model.fit(X_train, y_train).predict_distribution(X)
        scaled = make(name).fit(X_train, y_train * scale).predict_distribution(X)
        np.testing.assert_allclose(scaled.cdf(y * scale), plain.cdf(y), atol=0.05)
        np.testing.assert_allclose(scaled.crps(y * scale) / scale, plain.crps(y), rtol=0.05)


@every_system
@given(first=anything, second=anything)
def test_any_argument(name, first, second):
    model, X, y = fitted(name, rows=24, test_rows=3)
    dist = model.predict_distribution(X)
    calls = [
        lambda: dist.cdf(first, second),
        lambda: dist.sf(first),
        lambda: dist.pit(first),
        lambda: dist.crps(first),
        lambda: dist.quantile(first, second),
        lambda: dist.interval(first),
        lambda: dist.interval(0.5, first, second),
        lambda: dist.clip(first, second).mean(),
        lambda: dist.sample(first),
        lambda: dist.expect(lambda _: first),
        lambda: model.predict_interval(X, first),
        lambda: model.predict_online(X, y, confidence=first, tau=second).pit,
        lambda: model.partial_fit(X, first).predict(X),
    ]
    # A wrapped regressor words its own refusals of X.
    if name not in WRAPPERS:
        calls += [
            lambda: model.predict(first),
            lambda: model.predict_online(first, second).pit,
            lambda: make(name).fit(first, second).predict(first),
        ]
    for call in calls:
        seen = model.n_samples_seen_
        try:
            assert not np.isnan(call()).any()
        except ValueError as error:
            # A refusal is ours, so it says what to do, and it loses nothing.
            assert re.search(r"[;.] ", str(error)), error  # noqa: PT017
            assert model.n_samples_seen_ == seen
    assert_sensible(model, X, y)
