"""Shapley values, against their definition."""

import itertools
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cps_rs import LSPM, SplitCPS, explain, plots
from cps_rs._diagnostics import explanation
from numpy.testing import assert_allclose

plt.switch_backend("Agg")
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"a": RNG.normal(size=600), "$b$": RNG.uniform(size=600), "c": RNG.choice(["u", "v"], 600)}
)
Y = X.a * np.where(X.c == "u", 2, -1) + 3 * X["$b$"] * RNG.normal(size=600)
MODEL = SplitCPS().fit(X, Y)
ANSWERS = {
    "mean": lambda dist: dist.mean(),
    "median": lambda dist: dist.median(),
    "width": lambda dist: dist.interval(0.9)[1] - dist.interval(0.9)[0],
}


def by_definition(answer, row, background):
    values = dict.fromkeys(X, 0.0)
    for order in itertools.permutations(X):
        table = background.copy()
        for name in order:
            before = answer(MODEL.predict_distribution(table)).mean()
            table[name] = row[name]
            values[name] += (answer(MODEL.predict_distribution(table)).mean() - before) / 6
    return list(values.values())


@pytest.mark.parametrize("of", [*ANSWERS, lambda dist: dist.sf(1.0)])
def test_a_few_columns_get_their_exact_values(of):
    answer, found = ANSWERS.get(of, of), explain(MODEL, X[7:9], X[100:130], of)
    assert_allclose(found.values[1], by_definition(answer, X.iloc[8], X[100:130]), atol=1e-9)
    assert_allclose(
        found.values.sum(axis=1) + found.base, answer(MODEL.predict_distribution(X[7:9]))
    )
    assert found.to_frame().index.tolist() == [7, 8]
    assert pickle.loads(pickle.dumps(found)).to_frame().equals(found.to_frame())


def test_random_orders_come_near_the_exact_values_and_add_up(monkeypatch):
    exact = explain(MODEL, X[:3], X[100:130])
    monkeypatch.setattr(explanation, "_MOST_EXACT_COLUMNS", 0)
    sampled = explain(MODEL, X[:3], X[100:130], rng=0)
    assert_allclose(sampled.values, exact.values, atol=0.02)
    assert_allclose(sampled.values.sum(axis=1), exact.values.sum(axis=1))


def test_a_linear_model_of_many_columns_gets_its_slopes_times_the_distances():
    wide = RNG.normal(size=(200, 25))
    model = LSPM().fit(wide, wide @ np.arange(25.0))
    found = explain(model, wide[:2], wide[100:], "median")
    assert_allclose(found.values, (wide[:2] - wide[100:].mean(axis=0)) * np.arange(25), atol=1e-6)


def test_the_width_is_put_down_to_the_column_of_the_noise():
    assert np.abs(explain(MODEL, X[:20], X[100:150], "width").to_frame()).mean().idxmax() == "$b$"


@pytest.mark.parametrize("hold", [pl.from_pandas, pa.table, lambda X: X.to_dict("records")])
def test_every_container_gives_the_same_values(hold):
    expected = explain(MODEL, X[:2], X[100:130]).values
    assert_allclose(explain(MODEL, hold(X[:2]), hold(X[100:130])).values, expected)
    assert_allclose(explain(MODEL, hold(X[:2]), X[100:130]).values, expected)


def test_bad_input_is_refused():
    for arguments, cause in [
        ((X[:1], X[["a"]]), "columns"),
        ((X[:1], X[:0]), "background"),
        ((X[:1], X, "mode"), "of is"),
    ]:
        with pytest.raises(ValueError, match=cause):
            explain(MODEL, *arguments)
    with pytest.raises(ValueError, match="infinity"):
        explain(MODEL, X[:1], X[:5], lambda dist: dist.quantile(1))


def test_the_bars_lead_from_the_base_to_the_answer():
    found = explain(MODEL, X[:2], X[100:130])
    ax = plots.contributions(found, 1, most=2)
    last = ax.patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(MODEL.predict(X[1:2])[0])
    assert len(plots.contributions(found).patches) == 3
    ax.figure.canvas.draw()
    plt.close("all")
