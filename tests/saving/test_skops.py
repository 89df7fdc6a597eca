"""Saving without pickle, trusting our public classes alone."""

import datetime
import pickle
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import cps_rs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from cps_rs import LSPM, AutoCPS, Forecaster, SplitCPS, _saving
from numpy.testing import assert_array_equal

import damage
from panels import long, seasonal
from saved_objects import frame, numeric_frame, story
from systems import answers, every_system, fitted, make

BERLIN = ZoneInfo("Europe/Berlin")
USERS_FUNCTIONS = ["saved_objects.laplacian", "systems.crossing_quantiles"]
INDEXES = [
    pd.RangeIndex(3, 9, 2, name="row"),
    pd.Index([7, 3, 5], dtype="int32"),
    pd.Index(["a", None, "c"], name=("x", 1)),
    pd.Index([1, "a", (2, 3)], dtype=object),
    pd.Index([1, None, 3], dtype="Int64"),
    pd.Index([1.5, None, 3], dtype="double[pyarrow]"),
    pd.CategoricalIndex(["b", "a", None], ["b", "a"], ordered=True),
    pd.date_range("2020", periods=3, freq="MS"),
    pd.date_range("2020-10-25 01:00", periods=3, freq="h", tz=BERLIN),
    pd.DatetimeIndex(["2020", None, "2021"], tz="+02:00"),
    pd.period_range("2020", periods=3, freq="Q"),
    pd.timedelta_range(0, periods=3),
    pd.interval_range(0, 3),
    pd.MultiIndex.from_product([["a"], pd.date_range("2020", periods=3)], names=["shop", "day"]),
]
VALUES = [
    *(datetime.date(2020, 2, 29), datetime.time(1, 2), datetime.timedelta(-1, 2, 3)),
    *(datetime.datetime(2020, 10, 25, 2, 30, tzinfo=BERLIN, fold=1), Decimal("1.10"), UUID(int=7)),
    *(
        pd.Timestamp("2020-01-01 00:00:00.000000001", tz="UTC"),
        pd.Timedelta(5),
        pd.Period("2020Q1"),
    ),
    *(np.datetime64("2020-01", "M"), np.float32(0.1), np.int8(3), np.str_("a"), np.True_, b"\xff"),
    *(pd.NA, pd.NaT, None, (1, "a"), True, "__part__"),
]


def through_skops(thing):
    return skops.io.loads(skops.io.dumps(thing), trusted=cps_rs.TRUSTED_TYPES + USERS_FUNCTIONS)


def state_through_skops(value):
    with _saving.load(skops.io.loads(skops.io.dumps(_saving.save(value))), "value") as found:
        return found


@every_system
def test_every_system_and_its_distribution_give_the_same_answers(name):
    model, X, y = fitted(name)
    assert_array_equal(answers(through_skops(model), X), answers(model, X))
    dist = model.predict_distribution(X)
    assert_array_equal(through_skops(dist).crps(y), dist.crps(y))
    assert repr(through_skops(make(name))) == repr(make(name))


@pytest.mark.parametrize(
    "path", [own for own in damage.PATHS if own.parent.name == "other"], ids=lambda path: path.stem
)
def test_every_other_object_tells_the_same_story(path):
    thing = pickle.loads(path.read_bytes())
    assert_array_equal(story(path.stem, through_skops(thing)), story(path.stem, thing))


@pytest.mark.parametrize("index", INDEXES, ids=lambda index: str(index.dtype))
def test_a_distribution_keeps_its_index(index):
    X, y = numeric_frame(40)
    dist = LSPM().fit(X, y).predict_distribution(X[:3].set_axis(index))
    pd.testing.assert_frame_equal(through_skops(dist).to_frame(), dist.to_frame())


def test_a_frame_keeps_every_type():
    table = pd.DataFrame({at: own.array for at, own in enumerate(INDEXES[1:-1])}, INDEXES[-1])
    pd.testing.assert_frame_equal(state_through_skops(table), table)


@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_any_name_of_a_column_or_a_group_comes_back_as_it_was(value):
    ((key, item),) = state_through_skops({value: value}).items()
    assert repr(key) == repr(item) == repr(value)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_a_warm_up_goes_on(convert):
    X, y = frame(140)
    first, later = (convert(own.to_dict("list")) for own in (X[:70], X[70:]))
    model = SplitCPS().partial_fit(first, y[:70])
    opened = through_skops(model).partial_fit(later, y[70:])
    assert_array_equal(opened.predict(later), model.partial_fit(later, y[70:]).predict(later))


def test_settings_series_and_explanations_of_any_type():
    X, y = frame(120)
    X = X.set_axis([3, "kind", "gaps"], axis=1)
    model = AutoCPS(monotone={3: 1}, random_state=np.random.default_rng(0)).fit(X, y)
    assert_array_equal(through_skops(model).predict(X), model.predict(X))
    why = cps_rs.explain(model, X[:2], X[:5], rng=0)
    pd.testing.assert_frame_equal(through_skops(why).to_frame(), why.to_frame())
    X, y = long(seasonal(3))
    X = X.assign(store=X.store.map(Decimal), time=X.time.dt.tz_localize(BERLIN))
    ahead = through_skops(
        Forecaster(2, time="time", series="store").fit(X, y)
    ).predict_distribution()
    pd.testing.assert_frame_equal(
        through_skops(ahead).sum(by="store").to_frame(), ahead.sum(by="store").to_frame()
    )
