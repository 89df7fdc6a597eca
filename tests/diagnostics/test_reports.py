"""Streams, levels, groupings, comparisons and tables, and what a long-run promise leaves out."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cps_rs import (
    LSPM,
    DempsterHill,
    DriftMonitor,
    PredictiveDistribution,
    compare,
    evaluate,
    plots,
)
from cps_rs._distribution import printing
from matplotlib.figure import Figure
from scipy import stats
from sklearn.metrics import mean_pinball_loss

X_ALL = np.random.default_rng(0).normal(size=(500, 2))
Y_ALL = 2 * X_ALL[:, 0] + np.random.default_rng(1).normal(size=500)
X, Y = X_ALL[200:], Y_ALL[200:]
LINE, FLAT = (
    model.fit(X_ALL[:200], Y_ALL[:200]).predict_distribution(X)
    for model in (LSPM(), DempsterHill())
)
STREAM = LSPM().predict_online(X, Y, confidence=[0.8, 0.95], crps=True, rng=0)
LONG_STREAM = replace(STREAM, guarantee="long-run")
LONG_BATCH = PredictiveDistribution(replace(LINE._source, guarantee="long-run"))
SIDES = pd.DataFrame({"a": np.where(X[:, 0] > 0, "up", "down"), "b": X[:, 1] > 0})


def test_the_point_error_is_that_of_the_median():
    report, errors = evaluate(LINE, Y), Y - LINE.median()
    assert report.mae == pytest.approx(np.abs(errors).mean())
    assert report.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    unseen = LSPM().fit([[0]] * 3, [1, 2, 6]).predict_distribution([[1]])
    assert evaluate(unseen, [10]).mae == pytest.approx(7)


def test_several_levels_give_what_each_gives_alone():
    report = evaluate(LINE, Y, confidence=[0.95, 0.5], by=SIDES["a"])
    alone = [evaluate(LINE, Y, confidence=level, by=SIDES["a"]) for level in (0.95, 0.5)]
    pd.testing.assert_frame_equal(report.to_frame(), pd.concat([own.to_frame() for own in alone]))
    assert report.coverage == alone[0].coverage
    assert report.levels[0.5].groups["up"].width == alone[1].groups["up"].width
    assert repr(pickle.loads(pickle.dumps(report))) == repr(report)


@pytest.mark.parametrize(
    "by", [SIDES, pl.DataFrame(SIDES.to_dict("list")), SIDES.to_numpy(), [SIDES["a"], SIDES["b"]]]
)
def test_several_columns_are_crossed(by):
    report = evaluate(LINE, Y, by=by)
    expected = pd.Series(LINE.crps(Y)).groupby([SIDES["a"], SIDES["b"]]).mean().to_dict()
    assert {name: own.crps for name, own in report.groups.items()} == pytest.approx(expected)


def test_a_dict_gives_separate_groupings():
    report = evaluate(LINE, Y, by=dict(SIDES))
    assert list(report.groups) == [("a", "down"), ("a", "up"), ("b", False), ("b", True)]
    assert vars(report.groups["b", True]) == vars(evaluate(LINE, Y, by=SIDES["b"]).groups[True])


def test_groups_indexed_in_another_order_are_refused():
    with pytest.raises(ValueError, match="another order"):
        evaluate(LINE, pd.Series(Y), by=SIDES["a"][::-1])


def test_a_stream_is_judged_by_what_it_recorded():
    report = evaluate(STREAM, Y, by=SIDES["b"])
    low, high = STREAM.interval[:, :, 1].T
    wide = report.levels[0.95]
    assert list(report.levels) == [0.8, 0.95]
    assert wide.coverage == np.mean((low <= Y) & (high >= Y))
    assert wide.groups[True].width == pytest.approx(
        np.ma.masked_invalid((high - low)[SIDES["b"]]).mean()
    )
    assert wide.infinite == np.isinf(high - low).mean() > 0
    assert report.crps == pytest.approx(np.nanmean(STREAM.crps))
    assert report.effective_rows == 300
    assert report.calibration_p == pytest.approx(
        stats.kstest(STREAM.pit, "uniform", method="asymp").pvalue, abs=0.02
    )


def test_a_level_that_a_stream_did_not_record_is_read_from_its_pit_values():
    report = evaluate(STREAM, confidence=0.5)
    assert report.coverage == np.mean((STREAM.pit > 0.25) & (STREAM.pit < 0.75))
    assert np.isnan([report.width, report.infinite, report.mae]).all()
    assert "recorded no 50% intervals" in repr(report)


@pytest.mark.parametrize(("long_run", "exact"), [(LONG_BATCH, LINE), (LONG_STREAM, STREAM)])
def test_a_long_run_promise_gets_no_range_band_or_p_value(long_run, exact):
    report = evaluate(long_run, Y, by=SIDES["a"])
    assert report.coverage == evaluate(exact, Y).coverage
    claims = ["coverage_low", "coverage_high", "calibration_p", "effective_rows"]
    assert report.to_frame()[claims].isna().all(axis=None)
    assert "95% range" not in repr(report)
    comparison = compare({"flat": FLAT, "live": long_run}, Y)
    assert comparison.to_frame()[["difference_low", "difference_high"]].isna().all(axis=None)
    assert "long-run" in repr(comparison)
    for dist, count in [(long_run, 0), (exact, 1)]:
        curve, dots = Figure().subplots(2)
        plots.calibration(dist, Y if isinstance(dist, PredictiveDistribution) else None, ax=curve)
        plots.groups(dist, Y, SIDES["a"], ax=dots)
        assert (len(curve.collections), len(dots.collections)) == (count, 1 + count)


def test_a_long_run_stream_has_no_coverage_band_and_no_alarm():
    assert not plots.coverage(LONG_STREAM, ax=Figure().subplots()).collections
    for watch in (DriftMonitor().update, plots.martingale):
        with pytest.raises(ValueError, match="long-run"):
            watch(LONG_STREAM)


def test_compare_gives_students_paired_range():
    comparison = compare({"flat": FLAT, "line": LINE}, Y, confidence=0.8)
    frame, paired = comparison.to_frame(), stats.ttest_rel(FLAT.crps(Y), LINE.crps(Y))
    assert (comparison.best, list(frame.index)) == ("line", ["flat", "line"])
    assert frame.loc["flat", ["difference_low", "difference_high"]].tolist() == pytest.approx(
        paired.confidence_interval()
    )
    for figure in ("crps", "coverage", "width", "mae"):
        assert frame.loc["flat", figure] == getattr(evaluate(FLAT, Y, confidence=0.8), figure)
    assert repr(pickle.loads(pickle.dumps(comparison))) == repr(comparison)
    assert pl.DataFrame(comparison.to_dict())["model"].to_list() == ["flat", "line"]


def test_a_few_normal_quantiles_score_as_their_distribution_in_any_order():
    levels = np.array([0.9, 0.1, 0.5])
    quantiles = stats.norm.ppf(levels, 2 * X[:, :1])
    scores = compare({"true": (quantiles, levels), "line": LINE}, Y).scores
    z = Y - 2 * X[:, 0]
    exact = np.mean(z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z)) - np.pi**-0.5
    assert scores["true"]["crps"] == pytest.approx(exact, rel=1e-3)
    assert scores["true"]["width"] == pytest.approx(2 * stats.norm.ppf(0.95))
    for name, own in [("true", quantiles), ("line", LINE.quantile(levels))]:
        losses = [mean_pinball_loss(Y, own[:, at], alpha=q) for at, q in enumerate(levels)]
        assert scores[name]["pinball"] == pytest.approx(np.mean(losses))


def test_a_label_at_a_given_quantile_is_covered():
    pair = [[0.1, 0.7], [0.1, 0.3]], [0.05, 0.95]
    assert compare({"a": pair}, [0.1, 0.3]).scores["a"]["coverage"] == 1


def test_all_models_are_scored_on_the_rows_that_each_has_a_crps_for():
    comparison = compare({"stream": STREAM, "line": LINE}, Y, confidence=0.8)
    assert comparison.rows == 299
    assert comparison.scores["line"]["crps"] == pytest.approx(LINE.crps(Y)[1:].mean())


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ([LINE], "pass a dict"),
        ({}, "models is empty"),
        ({"a": LSPM()}, "'a' is a LSPM"),
        ({"a": LINE[:5]}, "'a', y has shape"),
        ({"a": (X, [5, 95])}, "levels has 5"),
        ({"a": (X, [0.5, 0.5])}, "two or more different"),
        ({"a": (X.T, [0.1, 0.9])}, r"give \(300, 2\)"),
        ({"a": (X * np.inf, [0.1, 0.9])}, "finite quantiles"),
        ({"a": replace(STREAM, crps=None)}, "crps=True"),
    ],
)
def test_compare_refuses_bad_input(models, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(models, Y)


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([60450.2, 1234567.0], ["60,450", "1,234,567"]),
        ([12.3456, -0.5, np.inf, np.nan], ["12.35", "-0.50", "inf", "-"]),
        ([0.00001234], ["0.00001234"]),
        ([3.0, 0.0], ["3", "0"]),
        ([1.5, -1e-17], ["1.500", "0.000"]),
        ([1e300], ["1e+300"]),
    ],
)
def test_numbers_are_written_as_people_write_them(values, texts):
    assert printing.numbers(values) == texts


def test_every_table_has_plain_numbers_and_keeps_text_as_text():
    name, rows = "<i>$1\n\x1b[2J$", np.zeros((2, 1))
    model = DempsterHill().fit(pd.DataFrame(np.zeros((19, 1))), np.linspace(0, 60450, 19))
    dist = model.predict_distribution(pd.DataFrame(rows, index=[name, "東京"]))
    for table in (dist, evaluate(dist, [1, 2], by=[name, "b"]), compare({name: dist}, [1, 2])):
        text, page = repr(table), table._repr_html_()
        assert "60,450" in text
        assert "60,450" in page
        assert "<i>$1\\n\\x1b[2J$" in text
        assert "&lt;i&gt;<span>$</span>1" in page


def test_a_distribution_far_from_zero_shows_its_spread():
    dist = DempsterHill().fit(None, 1e6 + np.arange(19) / 100).predict_distribution(None)
    assert "1,000,000.09  1,000,000.00  1,000,000.18" in repr(dist)
