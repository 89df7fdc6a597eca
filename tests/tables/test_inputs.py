"""Data as users hold it gives the same answer as clean data, or an error that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cps_rs import LSPM
from scipy import sparse
from sklearn.exceptions import NotFittedError

from systems import answers, data, every_system, fitted, make

NAMES = ["a", "b", "c"]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


ARRAY_FORMS = [
    np.ndarray.tolist,
    np.asfortranarray,
    read_only,
    unaligned,
    np.ma.masked_array,
    lambda array: np.repeat(array, 2, axis=0)[::2],
    lambda array: array[::-1].copy()[::-1],
    *(lambda array, dtype=dtype: array.astype(dtype) for dtype in ["i1", ">f8", "f4", "g", object]),
]
TABLE_FORMS = [
    sparse.csr_matrix,
    sparse.coo_array,
    lambda X: pd.DataFrame(X, columns=NAMES, index=np.arange(len(X))[::-1] % 7),
    lambda X: pd.DataFrame(X, columns=NAMES).astype({"a": "Int64", "b": "Float32"}),
    lambda X: pl.DataFrame(X, schema=NAMES).cast({"a": pl.Int16}),
]
LABEL_FORMS = [lambda y: pd.Series(y, index=-np.arange(len(y)), dtype="Int32"), pl.Series]


@every_system
def test_every_container_gives_the_same_answers(name):
    model, X_new, _ = fitted(name)
    (X, y), expected = data(150), answers(model, X_new)
    # A wrapped regressor gets X untouched, and solves sparse or float32 problems in its own way.
    close = {"rtol": 1e-3, "atol": 1e-3} if name == "split" else {"rtol": 0}
    for form in ARRAY_FORMS + TABLE_FORMS:
        np.testing.assert_allclose(
            answers(make(name).fit(form(X), y), form(X_new)), expected, **close
        )
    for form in ARRAY_FORMS + LABEL_FORMS:
        np.testing.assert_array_equal(answers(make(name).fit(X, form(y)), X_new), expected)
    with pytest.warns(UserWarning, match="column-vector"):
        np.testing.assert_array_equal(answers(make(name).fit(X, y[:, None]), X_new), expected)


@every_system
def test_later_changes_to_the_callers_arrays_change_nothing(name):
    (X, y), (X_new, _) = data(150), data(9, seed=1)
    model = make(name).fit(X, y)
    dist, expected = model.predict_distribution(X_new), answers(model, X_new)
    before = dist.mean()
    X[:], y[:] = 0, 0
    np.testing.assert_array_equal(answers(model, X_new), expected)
    X_new[:] = 0
    np.testing.assert_array_equal(dist.mean(), before)


@every_system
def test_the_global_generator_is_left_alone(name):
    before = np.random.get_state()[1:3]  # noqa: NPY002
    model, X, y = fitted(name)
    dist = model.predict_distribution(X)
    dist.pit(y), dist.sample(3), model.predict_online(X, y)
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


@every_system
def test_no_test_rows_give_empty_answers(name):
    model, X, y = fitted(name)
    assert answers(model, X[:0]).shape == (0, 5)
    assert model.predict_interval(X[:0], [0.5, 0.8, 0.9]).shape == (0, 2, 3)
    assert model.predict_online(X[:0], y[:0], confidence=0.9).interval.shape == (0, 2)
    assert model.partial_fit(X[:0], y[:0]).n_samples_seen_ == 150


@every_system
def test_a_refused_call_loses_nothing(name):
    model, X, y = fitted(name)
    expected, bad_y = answers(model, X), np.append(y[:-1], np.nan)
    for method in (model.fit, model.partial_fit, model.predict_online):
        with pytest.raises(ValueError, match="y has NaN at row 19"):
            method(X, bad_y)
        with pytest.raises(ValueError, match="X has 20 rows and y has 19"):
            method(X, y[1:])
    with pytest.raises(ValueError, match="X has 2 features"):
        model.partial_fit(X[:, :2], y)
    assert model.n_samples_seen_ == 150
    np.testing.assert_array_equal(answers(model, X), expected)
    unfitted = make(name)
    with pytest.raises(ValueError, match="NaN"):
        unfitted.partial_fit(X, bad_y)
    with pytest.raises(NotFittedError):
        unfitted.predict(X)


@every_system
@pytest.mark.parametrize("names", [NAMES, [0, 1, 2]])
def test_reordered_columns_are_refused(name, names):
    X, y = data(150)
    frame = pd.DataFrame(X, columns=names)
    with pytest.raises(ValueError, match=f"column {names[2]!r} where {names[0]!r} belongs"):
        make(name).fit(frame, y).predict_distribution(frame[names[::-1]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1.0, 2.0], [3.0, np.inf]], "X has infinity at row 1, column 1"),
        ([[1.0, "2"], [3.0, 4.0]], "X has '2' at row 0, column 1"),
        ([[1.0, 2.0], [3.0]], "X is ragged"),
        ([[1.0], [None]], "X has NaN at row 1"),
        ([[1.0], [1j]], "Complex data"),
        ([1.0, 2.0], "Reshape your data"),
        (np.ma.masked_equal([[1], [2]], 2), "X has NaN at row 1"),
        (pd.DataFrame({"a": [1, 2], "b": pd.array([1, None])}), "NaN at row 1, column 'b'"),
        (pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), "'x' at row 0, column 'b'"),
        (pd.DataFrame({"t": pd.to_datetime(["2020", "2021"])}), "row 0, column 't'"),
        (pl.DataFrame({"a": [1, 2], "b": [1, None]}), "NaN at row 1, column 'b'"),
        (pl.DataFrame({"a": [1.0, 2.0], "t": pl.Series([1, 2], dtype=pl.Date)}), "column 't'"),
    ],
)
def test_bad_objects_are_named(X, message):
    with pytest.raises(ValueError, match=message):
        LSPM().fit(X, [1.0, 2.0])


@pytest.mark.parametrize(
    "settings", [{"residual": "raw"}, {"alpha": -1}, {"alpha": np.nan}, {"fit_intercept": "no"}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        LSPM(**settings).fit(*data(9))


@every_system
def test_censored_labels_and_several_targets_get_their_advice(name):
    X, y = data(40)
    survival = np.rec.fromarrays([y > 3, y], names=["event", "time"])
    with pytest.raises(ValueError, match=r"censored labels are not supported.*survival model"):
        make(name).fit(X, survival)
    with pytest.raises(ValueError, match="fit one model for each"):
        make(name).fit(X, np.column_stack([y, y]))
