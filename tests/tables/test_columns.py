"""What estimators make of raw columns, and what they say about them."""

import enum
import pickle
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cps_rs import AutoCPS, CPSWarning, KernelLSPM, Precomputed, SplitCPS, UniversalCPS, evaluate
from cps_rs._tables import twins
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone

pytestmark = pytest.mark.filterwarnings("error::cps_rs.CPSWarning")
every_reader = pytest.mark.parametrize(
    "model", [AutoCPS(["linear"]), SplitCPS(), KernelLSPM("linear"), UniversalCPS()], ids=repr
)

RNG = np.random.default_rng(0)
N = 120
Y = RNG.normal(size=N)
X = pd.DataFrame(
    {
        "price": (Y + 5).round(2),
        "<b>town": np.where(Y > 0, "Ely", "Rye"),
        "day": pd.Timestamp("2024") + pd.to_timedelta(RNG.integers(0, 900, N), "D"),
        "nothing": None,
    }
)


@every_reader
def test_text_gives_the_clean_answers_and_columns_says_how(model):
    text = X.assign(
        price=X.price.map("{} €".format).str.replace(".", ","), day=X.day.dt.strftime("%d.%m.%Y")
    )
    clean, model = clone(model).fit(X, Y), pickle.loads(pickle.dumps(clone(model).fit(text, Y)))
    for served in (text, X, X.to_dict("records")):
        assert_array_equal(model.predict_interval(served), clean.predict_interval(X))
    assert model.columns_ == dict(zip(X, ["number", "category", "date", "unused"], strict=True))
    for page in (model._repr_html_(), model._repr_mimebundle_()["text/html"]):
        assert "&lt;b&gt;town</th><td>category" in page


@every_reader
@pytest.mark.parametrize(
    ("odd", "outcome"), [("n/a", None), ("many", "many"), (np.inf, "infinity")]
)
def test_what_an_odd_cell_brings_does_not_depend_on_its_role(model, odd, outcome):
    tuning = clone(model).fit(X[["price"]], Y).tuning_indices_
    for row in tuning[0], np.setdiff1d(np.arange(N), tuning)[0]:
        table = X[["price"]].astype(object)
        table.iloc[row] = odd
        if outcome is None:
            assert np.isfinite(clone(model).fit(table, Y).predict(table)).all()
        else:
            with pytest.raises(CPSWarning if odd == "many" else ValueError, match=outcome):
                clone(model).fit(table, Y)


@every_reader
def test_identifiers_are_not_saved(model):
    table = X.assign(email=[f"user{at}@mail.test" for at in RNG.integers(200, size=N)])
    fitted = clone(model).fit(pd.concat([table, table[::-1]]), np.append(Y, RNG.normal(size=N)))
    assert b"@mail" not in pickle.dumps(fitted)


@every_reader
def test_text_that_came_from_polars_to_arrow(model):
    table = pl.from_pandas(X.drop(columns="nothing"))
    expected = clone(model).fit(table, Y).predict(table)
    for own in pa.table(table), pa.table(table).to_pandas(types_mapper=pd.ArrowDtype):
        assert_array_equal(clone(model).fit(own, Y).predict(own), expected)


def test_a_warm_up_keeps_masks():
    values = np.ma.masked_array(np.where(Y > 1, 1e9, Y)[:, None], Y[:, None] > 1)
    found = []
    for table in (values, values.filled(np.nan)):
        model = SplitCPS().partial_fit(table[:50], Y[:50]).partial_fit(table[50:], Y[50:])
        found.append(model.predict_interval(table))
    assert_array_equal(*found)


def has_twins(table, labels):
    with warnings.catch_warnings(record=True, action="always") as found:
        twins.warn_of_twins(table, labels)
    return bool(found)


def test_copied_rows_are_named_unless_they_are_grouped():
    twice = pd.concat([X, X]), np.tile(Y, 2)
    with pytest.warns(CPSWarning, match=f"100% of the rows.*rows 0 and {N},.*groups="):
        SplitCPS().fit(*twice)
    SplitCPS().fit(*twice, groups=np.tile(np.arange(N), 2))


@pytest.mark.parametrize("n", [300, 60_000])
def test_twins_are_told_from_chance(n):
    rng = np.random.default_rng(n)
    fine, coarse, drawn = (
        rng.normal(size=(n, 3)),
        rng.integers(4, size=(n, 3)),
        rng.integers(n, size=n),
    )
    assert has_twins(fine[drawn], fine[drawn, 0] ** 2)
    assert has_twins(sparse.csr_array(np.tile(fine, (3, 1))), np.tile(fine[:, 0] > 0, 3) * 1.0)
    assert not has_twins(coarse, rng.poisson(coarse[:, 0]) * 1.0)
    assert not has_twins(coarse, coarse.sum(axis=1) * 1.0)
    assert not has_twins(np.tile(fine, (2, 1)), rng.normal(size=2 * n).round(1))


@pytest.mark.parametrize("key", [Decimal("0.50"), 0.5, "0.5", np.float32(0.5)])
@pytest.mark.parametrize("bins", ["rate", lambda X: X["rate"]])
def test_a_bin_is_known_by_its_value(key, bins):
    table = pd.DataFrame({"guess": 0.0, "rate": [Decimal("0.5"), Decimal("1.5")] * (N // 2)})
    model = SplitCPS(Precomputed("guess"), bins=bins).fit(table, Y)
    served = table[:1].assign(rate=[key])
    assert_array_equal(model.predict_interval(served), model.predict_interval(table[:1]))


def test_a_group_is_known_by_its_value():
    model = SplitCPS(Precomputed()).fit([0.0] * 3, [1.0, 2.0, 3.0], groups=[1, "1", 2])
    assert model.effective_rows_ == 2
    with pytest.raises(ValueError, match="already seen"):
        model.partial_fit([0.0], [1.0], groups=["2"])


def test_an_enum_keeps_its_order():
    names = ["low", "mid", "high"]
    members = list(enum.Enum("Level", names))
    dist = SplitCPS(Precomputed()).fit(0 * Y, Y).predict_distribution(0 * Y)
    by_name = evaluate(dist, Y, by=pl.Series(names[::-1] * (N // 3), dtype=pl.Enum(names)))
    assert list(by_name.to_frame().index[1:]) == names
    assert list(evaluate(dist, Y, by=members[::-1] * (N // 3)).to_frame().index[1:]) == members


def test_a_mask_is_matched_by_its_index():
    table = pd.DataFrame({"guess": [100.0, 0.0, 50.0]}, index=[2, 0, 1])
    dist = SplitCPS(Precomputed("guess")).fit(table, table.guess).predict_distribution(table)
    assert dist[(table.guess > 75).sort_index()].median().tolist() == [100]
    with pytest.raises(ValueError, match=r"mask's index.*to_numpy"):
        dist[pd.Series([True, False, False], [7, 8, 9])]
