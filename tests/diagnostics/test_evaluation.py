"""evaluate: its numbers against their definitions, and its uncertainties against simulation."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cps_rs import LSPM, DempsterHill, evaluate
from scipy import stats


def label_batch(training, m):
    return DempsterHill().fit(None, training).predict_distribution(np.zeros((m, 1)))


def linear_rows(rng, n):
    X = rng.normal(size=(n, 2))
    return X, X @ [1.0, -2.0] + rng.standard_t(4, size=n)


def test_the_scores_equal_their_definitions():
    rng = np.random.default_rng(0)
    X, y = linear_rows(rng, 200)
    dist = LSPM().fit(*linear_rows(rng, 50)).predict_distribution(X)
    report = evaluate(dist, y, confidence=0.8)
    low, high = dist.interval(0.8)
    assert report.rows == 200
    assert report.coverage == np.mean((low <= y) & (y <= high))
    assert report.width == pytest.approx(np.mean(high - low))
    assert report.median_width == pytest.approx(np.median(high - low))
    assert report.crps == pytest.approx(dist.crps(y).mean())
    assert (report.infinite, report.uninformative, report.not_monotone) == (0, 0, 0)
    # τ moves each value by less than one step.
    distance = stats.kstest(dist.cdf(y), "uniform").statistic
    assert report.calibration_error == pytest.approx(distance, abs=0.5 / 51)


def test_effective_rows_give_the_beta_binomial_variance():
    report = evaluate(label_batch(np.arange(39), 300), np.zeros(300))
    variance = stats.betabinom(300, 36, 4).var() / 300**2
    assert 0.9 * 0.1 / report.effective_rows == pytest.approx(variance)


def test_uninformative_rows_are_counted_and_are_independent():
    rng = np.random.default_rng(0)
    X, y = linear_rows(rng, 140)
    is_new = np.arange(140) >= 110
    X = np.column_stack([X, is_new])
    dist = LSPM().fit(X[:40], y[:40]).predict_distribution(X[40:])
    report = evaluate(dist, y[40:], by=is_new[40:])
    known, new = report.groups[False], report.groups[True]
    assert (report.infinite, report.uninformative) == (0.3, 0.3)
    assert report.width == known.width < np.inf
    assert (new.coverage, new.width, new.effective_rows) == (1, np.inf, 30)


def test_rows_that_are_not_monotone_are_reported_and_left_out_of_the_crps():
    X = np.linspace(-1, 1, 10)[:, None]
    model = LSPM(residual="ordinary").fit(X, np.sin(7 * X[:, 0]))
    dist = model.predict_distribution([[0.0], [30.0]])
    report = evaluate(dist, [0, 0], confidence=0.5, by=["near", "far"])
    assert report.not_monotone == 0.5
    assert report.crps == dist[0].crps(0)[0]
    assert np.isnan(report.groups["far"].crps)
    assert "not monotone" in repr(report)


def test_the_crps_of_a_long_batch_is_whole_or_skipped():
    dist, y = label_batch(np.arange(19), 12_345), np.linspace(0, 30, 12_345)
    whole, quick = evaluate(dist, y), evaluate(dist, y, crps=False)
    assert whole.crps == pytest.approx(dist.crps(y).mean())
    assert np.isnan(quick.crps)
    assert quick.coverage == whole.coverage


def test_a_wrong_model_is_flagged():
    rng = np.random.default_rng(0)
    report = evaluate(label_batch(rng.normal(size=500), 500), 2 * rng.normal(size=500))
    assert report.coverage_high < 0.9
    assert report.calibration_p < 1e-3


def test_tau_does_not_repeat_the_numbers_that_made_the_data():
    y = (np.random.default_rng(0).random(4000) < 0.5).astype(float)
    assert evaluate(label_batch(np.arange(4000) % 2, 4000), y).calibration_p > 0.01


@pytest.mark.parametrize(
    ("by", "names"),
    [
        (["b", "a", None, "b"], ["a", "b", None]),
        (np.array([10.0, 2.0, np.nan, 10.0]), [2.0, 10.0, None]),
        (pd.Series([10, 2, None, 10], dtype="Int64", index=[3, 2, 1, 0]), [2, 10, None]),
        (pl.Series(["b", "a", None, "b"]), ["a", "b", None]),
        (pd.DataFrame({"g": ["b", 1, None, "b"]}), [1, "b", None]),
        (
            pd.Categorical(["high", "low", None, "high"], ["low", "mid", "high"]),
            ["low", "high", None],
        ),
    ],
)
def test_groups_are_scored_on_their_own_rows(by, names):
    dist, y = label_batch(np.arange(19), 4), np.array([5.0, 50.0, 9.0, 70.0])
    report = evaluate(dist, y, by=by)
    assert list(report.groups) == names
    assert [group.coverage for group in report.groups.values()] == [0, 0.5, 1]
    assert report.groups[names[1]].crps == pytest.approx(dist.crps(y)[[0, 3]].mean())
    assert report.to_frame().loc[names[1], "rows"] == 2
    assert pl.DataFrame(report.to_dict())["rows"].to_list() == [4, 1, 2, 1]


def test_the_table_keeps_text_as_text():
    report = evaluate(label_batch(np.arange(19), 2), [1, 2], by=["<b>x</b>", "$1 to $2"])
    assert "<b>x</b>" in repr(report)
    assert "<b>" not in report._repr_html_()
    assert "&lt;b&gt;x" in report._repr_html_()
    assert "$1 to $2" not in report._repr_html_()
    assert repr(pickle.loads(pickle.dumps(report))) == repr(report)


def test_a_long_table_is_cut_but_its_frame_is_whole():
    report = evaluate(label_batch(np.arange(19), 100), np.zeros(100), by=range(100))
    assert repr(report).splitlines()[-1].startswith("40 more")
    assert len(report.to_frame()) == 101


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [1, 2]}, "y has shape"),
        ({"y": [1, np.nan, 3]}, "y has NaN at row 1"),
        ({"confidence": 90}, "confidence is 90"),
        ({"by": "colour"}, "by has shape"),
        ({"rng": -1}, "rng is -1"),
        ({"dist": label_batch([1], 3)[:0], "y": []}, "no rows"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        evaluate(**{"dist": label_batch([1, 2], 3), "y": [1, 2, 3], **arguments})


def test_a_model_is_not_taken_for_its_distribution():
    with pytest.raises(TypeError, match="predict_distribution"):
        evaluate(DempsterHill(), [1])
