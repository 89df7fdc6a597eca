"""Frames of every library, and the settings that name a column or bound the label."""

import datetime
import re
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cps_rs import (
    LSPM,
    AdaptiveCPS,
    AutoCPS,
    DempsterHill,
    Precomputed,
    SplitCPS,
    UniversalCPS,
    evaluate,
    neg_crps,
)
from cps_rs._tables import frames, schema
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from systems import SYSTEMS, WRAPPERS, answers, data, every_system, make

OWN_READERS = [name for name in SYSTEMS if name not in WRAPPERS]
MIXED = [SplitCPS(), AutoCPS(["forest"]), UniversalCPS()]
CONTAINERS = {
    "dict": dict,
    "records": lambda columns: pd.DataFrame(columns).to_dict("records"),
    "polars": pl.DataFrame,
    "arrow": lambda columns: pa.table(columns),
    "batch": lambda columns: pa.RecordBatch.from_pydict(columns),
}


def columns(n, seed=0):
    X, y = data(n, seed)
    return dict(zip("abc", X.T.tolist(), strict=True)), y


def mixed(n, seed=0):
    own, y = columns(n, seed)
    own["a"] = [None if at % 7 == 3 else int(value) for at, value in enumerate(own["a"])]
    own["b"] = [None if value == 0 else "big" if abs(value) > 20 else "small" for value in own["b"]]
    own["c"] = [None if value > 30 else value > 0 for value in own["c"]]
    return {**own, "nothing": [None] * n}, y


@pytest.mark.parametrize("name", OWN_READERS)
@pytest.mark.parametrize("kind", CONTAINERS)
def test_numbers_give_the_same_answers_in_any_table(name, kind):
    (own, y), (new, _), table = columns(60), columns(20, 1), CONTAINERS[kind]
    expected = answers(make(name).fit(pd.DataFrame(own), y), pd.DataFrame(new))
    model = make(name).fit(table(own), y)
    assert list(model.feature_names_in_) == list("abc")
    assert_array_equal(answers(model, table(new)), expected)


@pytest.mark.parametrize("model", MIXED, ids=repr)
@pytest.mark.parametrize("kind", CONTAINERS)
def test_nulls_give_the_same_answers_in_any_table_and_any_stream(model, kind):
    found = []
    for table in (pd.DataFrame, CONTAINERS[kind]):
        stream = clone(model)
        for seed in range(3):
            stream.partial_fit(table(mixed(70, seed)[0]), mixed(70, seed)[1])
        for fitted in (stream, clone(model).fit(table(mixed(90)[0]), mixed(90)[1])):
            found.append(np.vstack([answers(fitted, table(mixed(n, 5)[0])) for n in (4, 30)]))
    assert_array_equal(found[:2], found[2:])


def test_a_records_keys_have_no_order_and_a_wrong_one_is_named():
    model = LSPM().fit(*columns(40))
    assert model.predict({"c": 3, "a": 1, "b": 2}) == model.predict([{"a": 1, "b": 2, "c": 3}])
    with pytest.raises(ValueError, match="now missing:\n- c"):
        model.predict([{"a": 1, "b": 2}])
    with pytest.raises(ValueError, match="lengths"):
        model.predict({"a": [1], "b": [2], "c": [3, 4]})


@every_system
def test_a_lazy_frame_is_refused_with_the_cause(name):
    own, y = columns(40)
    model = make(name).fit(pl.DataFrame(own), y)
    for call in (lambda X: model.fit(X, y), lambda X: model.partial_fit(X, y), model.predict):
        with pytest.raises(ValueError, match=r"lazy frame.*collect"):
            call(pl.LazyFrame(own))
    with pytest.raises(ValueError, match=r"^(?!X).*lazy frame.*collect"):
        model.fit(pl.DataFrame(own), pl.LazyFrame({"y": y}))


@pytest.mark.parametrize("n", [8, 40])
@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_null_is_named_where_numbers_are_needed(kind, n):
    own, y = columns(n)
    own["b"][5] = None
    with pytest.raises(ValueError, match="X has NaN at row 5, column 'b'"):
        LSPM().fit(CONTAINERS[kind](own), y)


@pytest.mark.parametrize(
    "vector", [pl.Series, lambda y: pa.array(y), lambda y: pa.chunked_array([y])]
)
def test_a_null_label_is_named(vector):
    with pytest.raises(ValueError, match="y has NaN at row 1"):
        DempsterHill().fit(None, vector([1, None, 3]))


@pytest.mark.parametrize("model", [LSPM(), *MIXED], ids=repr)
@pytest.mark.parametrize("dtype", [pl.Int128, pl.Decimal(20, 2)], ids=str)
def test_wide_numbers_are_numbers(model, dtype):
    own, y = columns(60)
    plain = pl.DataFrame(own)
    wide, labels = plain.cast(dtype), pl.Series(y).cast(dtype)
    expected, model = answers(clone(model).fit(plain, y), plain), clone(model).fit(wide, labels)
    assert_array_equal(answers(model, wide), expected)
    assert_allclose(answers(model, wide[:3]), expected[:3])


def test_wide_integers_name_groups():
    groups = pl.Series([2**100, 2**100 + 1, 2**100], dtype=pl.Int128)
    assert SplitCPS(Precomputed()).fit([0.0] * 3, [0.0] * 3, groups).effective_rows_ == 2


@pytest.mark.parametrize("n", [5, 40])
@pytest.mark.parametrize(
    "zone", ["America/New_York", "Asia/Kolkata", "America/Port-au-Prince", "Etc/GMT+5", "UTC"]
)
@pytest.mark.parametrize("kind", ["pandas", "arrow-backed", *CONTAINERS])
def test_zoned_times_follow_their_clock_in_any_table(kind, zone, n):
    # These hours span the night on which New York's clocks go back.
    seconds = 1_730_602_800 + 3600 * np.arange(n)
    times = [datetime.datetime.fromtimestamp(at, ZoneInfo(zone)) for at in seconds.tolist()]
    makers = {
        "pandas": pd.DataFrame,
        "arrow-backed": lambda own: pa.table(own).to_pandas(types_mapper=pd.ArrowDtype),
    }
    table = {**makers, **CONTAINERS}[kind]({"when": [*times, None]})
    clocks = np.array([time.replace(tzinfo=None) for time in times], "M8[s]")
    readings, values = schema.choose(frames.from_records(table, None), np.zeros(n + 1))
    assert_array_equal(values[:, 0], [*clocks.astype(float), np.nan])
    in_utc = pd.DataFrame({"when": pd.to_datetime(seconds, unit="s", utc=True)})
    for served in (in_utc, frames.from_records(table, None)):
        assert_array_equal(schema.Schema.of(readings).read(served)[:n], values[:n])
    if (split := frames.by_column(table, in_utc=False)) is not None:
        assert_array_equal(next(split.columns)[:-1], clocks)


@every_system
def test_labels_indexed_in_another_order_are_refused_and_both_mends_work(name):
    own, labels = columns(40)
    X = pd.DataFrame(own, index=[f"row {at}" for at in range(40)])
    y = pd.Series(labels, X.index)[::-1]
    model = make(name).fit(X, y.loc[X.index])
    calls = [model.fit, model.partial_fit, model.predict_online, model.score]
    for call in [
        *calls,
        lambda X, y: neg_crps(model, X, y),
        lambda X, y: evaluate(model.predict_distribution(X), y),
    ]:
        with pytest.raises(ValueError, match=r"another order.*y\.loc\[X\.index\].*y\.to_numpy\(\)"):
            call(X, y)
    model.partial_fit(X, y.to_numpy()).partial_fit(X, y.reset_index(drop=True))
    assert model.n_samples_seen_ == 120


@every_system
@pytest.mark.parametrize("bad", ["text", np.nan, np.inf, datetime.date(2024, 1, 1), [1], 1j])
def test_no_message_suggests_an_option_that_the_estimator_lacks(name, bad):
    own, y = columns(60)
    model = make(name).fit(pd.DataFrame(own), y)
    own["b"][5], messages = bad, []
    X = pd.DataFrame(own)
    for call in (
        lambda: model.predict(X),
        lambda: make(name).fit(X, y),
        lambda: model.fit(X[:9], y),
    ):
        try:
            call()
        except (TypeError, ValueError) as error:
            messages.append(str(error))
    assert messages
    for message in messages if name not in WRAPPERS else messages[-1:]:
        assert set(re.findall(r"(\w+)=", message)) <= set(model.get_params()), message
        assert f"use {type(model).__name__}" not in message


@every_system
@pytest.mark.parametrize("bounds", [(-20, 40), (-20, None), (None, 40)])
def test_bounds_clip_every_answer_and_refuse_labels_outside(name, bounds):
    (X, y), (new, y_new) = data(120), data(25, 1)
    y, y_new = y.clip(*bounds), y_new.clip(*bounds)
    model, free = make(name).set_params(bounds=bounds).fit(X, y), make(name).fit(X, y)
    dist, levels = model.predict_distribution(new), [0.5, 0.9, 0.999]
    assert_allclose(
        model.predict_interval(new, levels), free.predict_interval(new, levels).clip(*bounds)
    )
    assert_allclose(dist.crps(y_new), free.predict_distribution(new).clip(*bounds).crps(y_new))
    for values in (model.predict(new), dist.mean(), dist.sample(5, rng=0)):
        assert_array_equal(values, values.clip(*bounds))
    outside = np.where(np.arange(25) == 7, 41 if bounds[1] else -21, y_new)
    for call in (model.fit, model.partial_fit, model.predict_online):
        with pytest.raises(ValueError, match="at row 7; that is outside bounds"):
            call(new, outside)
    ends = np.array(model.predict_online(new, y_new, confidence=0.999).interval)
    assert_array_equal(ends, ends.clip(*bounds))


def test_bounds_hold_for_the_adaptive_system():
    X, y = data(150)
    model = AdaptiveCPS(Precomputed(0), bounds=(0, 40)).fit(X, y.clip(0, 40))
    ends = model.predict_interval(X, 0.99)
    assert (ends.min(), ends.max()) == (0, 40)
    for call in (
        model.fit,
        model.predict_online,
        lambda X, y: model.update(model.predict_distribution(X), y),
    ):
        with pytest.raises(ValueError, match="at row 7; that is outside bounds"):
            call(X, np.where(np.arange(150) == 7, 41, y.clip(0, 40)))


@pytest.mark.parametrize("bounds", [(1, 0), 0, (0,), (np.nan, 1), "01", (0, 1, 2), np.array(0.0)])
def test_bad_bounds_are_named(bounds):
    with pytest.raises(ValueError, match="bounds is"):
        DempsterHill(bounds=bounds).fit(None, [0.5])


@pytest.mark.parametrize(
    "model", [SplitCPS(), AutoCPS(["forest"]), SplitCPS(Precomputed("guess"))], ids=repr
)
@pytest.mark.parametrize("kind", CONTAINERS)
@pytest.mark.parametrize("bins", ["b", ["b", "c"]], ids=str)
def test_bins_by_name_equal_bins_by_function(model, kind, bins):
    (own, y), (new, _) = mixed(200), mixed(30, 1)
    own["guess"], new["guess"] = [0.0] * 200, [0.0] * 30
    # Only named bins can be counted in advance, which "auto" makes use of.
    model = clone(model).set_params(calibration_size=0.25)
    by_name = clone(model).set_params(bins=bins).fit(CONTAINERS[kind](own), y)
    by_function = clone(model).set_params(bins=lambda X: [repr(row) for row in X[bins].to_numpy()])
    by_function.fit(pd.DataFrame(own), y)
    assert_array_equal(
        answers(by_name, CONTAINERS[kind](new)), answers(by_function, pd.DataFrame(new))
    )


def test_a_bin_is_the_same_in_every_library_and_a_new_one_is_not_informative():
    days = [datetime.date(2024, 1, day) for day in (1, 2, 3)]
    X = pl.DataFrame({"guess": [0.0] * 4, "day": days[:2] * 2})
    model = SplitCPS(Precomputed("guess"), bins="day").fit(X, [1.0, 10.0, 3.0, 30.0])
    dist = model.predict_distribution(pd.DataFrame({"guess": 0.0, "day": pd.to_datetime(days)}))
    assert dist.informative.tolist() == [True, True, False]
    assert dist.mean()[:2].tolist() == [2.0, 20.0]


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_an_unknown_bin_column_is_refused_at_once(method):
    own, y = columns(40)
    with pytest.raises(ValueError, match="bins names the column 'town', but X has"):
        getattr(SplitCPS(bins="town"), method)(pd.DataFrame(own), y)
