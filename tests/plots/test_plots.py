"""What the plots draw, read back from their artists."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cps_rs import (
    LSPM,
    DempsterHill,
    DriftMonitor,
    PredictiveDistribution,
    SplitCPS,
    UniversalCPS,
    evaluate,
    plots,
    predict_distribution,
)
from matplotlib import rc_context
from matplotlib.figure import Figure
from scipy import stats
from sklearn.compose import TransformedTargetRegressor

GRID = np.linspace(-1, 1, 12)[:, None]
WAVE = np.sin(7 * GRID[:, 0])


@pytest.fixture
def ax():
    return Figure().subplots()


def of_labels(y, m=1):
    return DempsterHill().fit(None, y).predict_distribution(np.zeros((m, 1)))


def in_cells(model, n):
    X = np.random.default_rng(0).normal(size=(n, 2))
    return model.fit(X[:, :1], X.sum(axis=1)).predict_distribution([[0.3]])


def of_logarithms():
    model = TransformedTargetRegressor(LSPM(), func=np.log, inverse_func=np.exp)
    return predict_distribution(model.fit(GRID, np.exp(2 * WAVE)), [[0.3]])


def drawn_text(ax):
    """The text as it reaches the page. Mathematics would be cut into single glyphs."""
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(page := io.StringIO(), format="svg")
    return page.getvalue()


def line(ax, label):
    return next(line for line in ax.lines if line.get_label().startswith(label))


def extent(band, x):
    corners = np.concatenate([path.vertices for path in band.get_paths()])
    heights = corners[corners[:, 0] == x, 1]
    return heights.min(), heights.max()


DISTRIBUTIONS = {
    "plain": lambda: LSPM().fit(GRID, WAVE).predict_distribution([[0.3]]),
    "ties": lambda: of_labels([1, 1, 1, 2, 5, 5]),
    "one label": lambda: of_labels([3e9]),
    "clipped": lambda: of_labels(WAVE).clip(-0.5, 1.5),
    "clipped past every label": lambda: of_labels(WAVE).clip(5, 6),
    "transformed": of_logarithms,
    "unequal steps": lambda: in_cells(UniversalCPS(depth=3), 400),
    "sparse cell": lambda: in_cells(UniversalCPS(depth=20), 400),
    "uninformative": lambda: LSPM().fit(0 * GRID, WAVE).predict_distribution([[1.0]]),
    "not monotone": lambda: LSPM(residual="ordinary").fit(GRID, WAVE).predict_distribution([[9.0]]),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_the_band_is_q_at_every_label_in_view(name, ax):
    dist = DISTRIBUTIONS[name]()
    assert dist.plot(ax=ax, tau=0.3) is ax
    labels = np.random.default_rng(0).uniform(*ax.get_xlim(), size=500)
    for curve, tau in zip(ax.lines, [0, 1, 0.3], strict=True):
        drawn = np.interp(labels, *curve.get_data())
        np.testing.assert_allclose(drawn, dist.cdf(labels[None], tau)[0], atol=1e-12)
    left, right = ax.get_xlim()
    assert np.ptp(dist.cdf([[left, right]]) - dist.cdf([[-1e200, 1e200]])) <= 1 / 13
    assert (name in drawn_text(ax)) == (name in ("uninformative", "not monotone"))


def test_overlaid_bands_share_one_view_and_each_runs_across_it(ax):
    of_labels([0, 1]).plot(ax)
    of_labels([10, 11]).plot(ax)
    assert ax.get_xlim() == pytest.approx((-0.1, 11.1))
    assert all(line.get_xdata()[0] < -0.1 and line.get_xdata()[-1] > 11.1 for line in ax.lines)


def test_a_million_breakpoints_are_drawn_with_few_corners_and_no_visible_error(ax):
    rng = np.random.default_rng(0)
    dist = of_labels(np.where(rng.random(10**6) < 0.3, 1.0, rng.standard_t(2, size=10**6)))
    dist.plot(ax=ax)
    labels = rng.uniform(*ax.get_xlim(), size=10_000)
    assert len(ax.lines[0].get_xdata()) < 20_000
    drawn = np.interp(labels, *ax.lines[0].get_data())
    np.testing.assert_allclose(drawn, dist.cdf(labels[None], 0)[0], atol=1e-3)


def test_the_fan_shows_each_interval_at_its_own_place(ax):
    x = np.array([0.5, -1.0, 2.0, 0.0])
    dist = LSPM().fit(GRID, WAVE).predict_distribution(x[:, None])
    assert plots.fan(dist, x, 3 * x, confidence=[0.5, 0.8], ax=ax) is ax
    for band, level in zip(ax.collections, [0.8, 0.5], strict=True):
        np.testing.assert_allclose(
            [extent(band, at) for at in x], np.transpose(dist.interval(level))
        )
    np.testing.assert_array_equal(line(ax, "median").get_ydata(), dist.median()[np.argsort(x)])
    np.testing.assert_array_equal(line(ax, "label").get_ydata(), 3 * np.sort(x))


def test_infinite_ends_reach_the_edge_and_are_marked(ax):
    plots.fan(of_labels(WAVE, 3).clip(lower=-2), confidence=0.99, ax=ax)
    assert extent(ax.collections[0], 1) == (-2, ax.get_ylim()[1])
    assert list(line(ax, "infinite end").get_xdata()) == [0, 1, 2]


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_the_fan_and_the_calibration_plot_take_every_kind_of_row(name):
    dist = DISTRIBUTIONS[name]()
    for rows, ax in zip([[0], [0, 0]], Figure().subplots(2), strict=True):
        plots.fan(dist[rows], ax=ax)
        assert np.isfinite(ax.get_ylim()).all()
    curve = plots.calibration(dist, [0.0], ax=Figure().subplots()).lines[0].get_xydata()
    assert curve[[0, -1]].tolist() == [[0, 0], [1, 1]]


def test_a_long_fan_is_sampled_and_says_so(ax):
    plots.fan(of_labels(WAVE, 10**5), ax=ax, max_rows=500)
    assert list(line(ax, "median").get_xdata()[[0, -1]]) == [0, 10**5 - 1]
    assert "500 of 100,000 rows" in drawn_text(ax)


DAYS = pd.date_range("2024-03-01", periods=3)


@pytest.mark.parametrize(
    "days", [DAYS, pd.Series(DAYS.tz_localize("Asia/Tokyo")), pl.Series(DAYS), list(DAYS.date)]
)
def test_the_fan_runs_along_dates(days, ax):
    plots.fan(of_labels(WAVE, 3), days, ax=ax)
    np.testing.assert_array_equal(line(ax, "median").get_xdata(), DAYS.to_numpy())


def test_users_text_stays_text():
    name, dist = "_from $1 to $2 <b>", of_labels(WAVE, 2)
    first, second, third = axes = [Figure().subplots() for _ in range(3)]
    plots.distribution(dist[0], ax=first, label=name)
    plots.fan(dist, pd.Series([0, 1], name=name), ax=second)
    plots.calibration(dist, [0, 1], ax=third, label=name)
    for ax in axes:
        assert "_from $1 to $2 &lt;b&gt;" in drawn_text(ax)


@pytest.mark.parametrize("shift", [0.0, 0.2, 0.3, 0.5])
def test_the_calibration_curve_leaves_its_band_when_evaluate_objects(shift, ax):
    rng = np.random.default_rng(0)
    dist, y = of_labels(rng.normal(size=100), 50_000), rng.normal(shift, size=50_000)
    plots.calibration(dist, y, ax=ax, difference=True)
    report = evaluate(dist, y)
    farthest = np.abs(ax.lines[0].get_ydata()).max()
    reach = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert farthest == pytest.approx(report.calibration_error)
    assert (farthest > reach) == (report.calibration_p < 0.05)


def test_a_streams_calibration_band_is_the_one_for_independent_values(ax):
    stream = DempsterHill().predict_online(
        None, np.random.default_rng(0).normal(size=10_000), rng=1
    )
    plots.calibration(stream, ax=ax)
    reach = extent(ax.collections[0], 0)[1]
    assert reach == pytest.approx(stats.kstwo.isf(0.05, 10_000), rel=0.01)


@pytest.mark.parametrize("window", [None, 25])
def test_coverage_is_the_running_share_of_central_values(window, ax):
    pit = np.random.default_rng(0).random(200)
    assert plots.coverage(pit, confidence=0.8, window=window, ax=ax) is ax
    expected = pd.Series((pit > 0.1) & (pit < 0.9)).rolling(window or 200, min_periods=1).mean()
    np.testing.assert_allclose(line(ax, "observed").get_ydata(), expected)
    band = np.array(stats.binom.interval(0.95, window or 200, 0.8)) / (window or 200)
    np.testing.assert_allclose(extent(ax.collections[0], 199), band)


def test_a_long_martingale_keeps_its_peak_and_shows_its_alarm(ax):
    pit = np.random.default_rng(0).random(300_000)
    pit[200_000:200_012] = 1
    monitor = DriftMonitor(0.001)
    monitor.update(pit)
    assert plots.martingale(monitor, ax=ax) is ax
    drawn = line(ax, "martingale").get_ydata()
    assert len(drawn) < 5000
    assert drawn.max() == pytest.approx(-np.log10(monitor.p_value))
    assert line(ax, "threshold").get_ydata()[0] == pytest.approx(3)
    assert line(ax, "alarm").get_xdata()[0] == monitor.alarm_step


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda ax: of_labels(WAVE, 11).plot(ax), r"plot dist\[0\]"),
        (lambda ax: of_labels(WAVE).plot(ax, tau=2), "tau has 2.0"),
        (lambda ax: plots.distribution(of_labels(WAVE), ax=ax, span=(1, 0)), "span is"),
        (lambda ax: plots.fan(of_labels(WAVE, 2), [1, 2, 3], ax=ax), "x has shape"),
        (lambda ax: plots.fan(of_labels(WAVE, 2), ["a", "b"], ax=ax), "x has 'a'"),
        (lambda ax: plots.fan(of_labels(WAVE, 2), confidence=90, ax=ax), "confidence has 90"),
        (lambda ax: plots.calibration(of_labels(WAVE), ax=ax), "y is None"),
        (lambda ax: plots.coverage([], ax=ax), "no steps"),
        (lambda ax: plots.coverage([0.5], window=0, ax=ax), "window is 0"),
        (lambda ax: plots.martingale(DriftMonitor(), ax=ax), "no steps"),
    ],
)
def test_bad_input_is_refused_before_anything_is_drawn(draw, message, ax):
    with pytest.raises(ValueError, match=message):
        draw(ax)
    assert not ax.has_data()


def test_only_drawing_needs_matplotlib():
    script = """
import sys
sys.modules["matplotlib"] = None
import cps_rs, cps_rs.plots, cps_rs.theory
dist = cps_rs.DempsterHill().fit(None, [1, 2]).predict_distribution(None)
print(cps_rs.evaluate(dist, [1]))
dist.plot()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "coverage" in result.stdout
    assert "pip install matplotlib" in result.stderr


def test_zoned_times_are_drawn_as_their_clocks_show_from_pandas_and_polars():
    zoned = pl.Series(DAYS).dt.replace_time_zone("America/New_York")
    for days in (zoned, zoned.to_frame(), zoned.to_list(), DAYS.tz_localize("America/New_York")):
        ax = plots.fan(of_labels(WAVE, 3), days, ax=Figure().subplots())
        np.testing.assert_array_equal(line(ax, "median").get_xdata(), DAYS.to_numpy())


def of_two_columns(m):
    X = np.random.default_rng(0).normal(size=(2000 + m, 3))
    model = LSPM().fit(X[:2000, :2], X[:2000].sum(axis=1))
    return model.predict_distribution(X[2000:, :2]), X[2000:, 0]


def test_a_fan_against_one_of_many_columns_shows_the_law_given_that_column(ax):
    dist, x = of_two_columns(2000)
    plots.fan(dist, x, confidence=0.8, ax=ax)
    places = line(ax, "median").get_xdata()[2:-2]
    expected = np.transpose(stats.norm.interval(0.8, places, np.sqrt(2)))
    np.testing.assert_allclose(
        [extent(ax.collections[0], at) for at in places], expected, atol=0.35
    )
    assert 5 < len(places) < 20
    assert "pooled" in drawn_text(ax)


def test_a_series_a_few_rows_and_a_fan_told_not_to_are_not_pooled():
    dist, x = of_two_columns(200)
    days = pd.date_range("2024-03-01", periods=200)
    for rows, places, pool in [(200, x, False), (200, days, None), (30, x, None)]:
        ax = plots.fan(dist[:rows], places[:rows], ax=Figure().subplots(), pool=pool)
        assert sorted(line(ax, "median").get_ydata()) == sorted(dist[:rows].median())


def test_counts_get_their_masses(ax):
    assert plots.density(of_labels([0, 0, 1, 1, 1, 3]), ax=ax) is ax
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0, 2 / 6], [1, 3 / 6], [3, 1 / 6]])
    assert ax.get_ylabel() == "probability"


def test_a_density_follows_the_law_and_states_a_spike(ax):
    plots.density(of_labels(stats.norm.ppf(np.arange(1, 5000) / 5000)).clip(lower=-0.5), ax=ax)
    labels, heights = ax.lines[0].get_data()
    assert labels.min() > -0.5
    np.testing.assert_allclose(heights, stats.norm.pdf(labels), atol=0.03)
    assert "31% at -0.5" in drawn_text(ax)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_the_density_takes_every_kind_of_row_that_has_one(name, ax):
    dist = DISTRIBUTIONS[name]()
    if not dist.monotone[0]:
        with pytest.raises(ValueError, match="row 0"):
            plots.density(dist, ax=ax)
    else:
        left, right = plots.density(dist, ax=ax).get_xlim()
        assert left < dist.mean()[0] < right


def test_the_groups_plot_shows_the_evaluation(ax):
    dist, y = of_labels(np.arange(199), 100), np.repeat([100, 500], 50)
    by = pd.Series(np.repeat(["$1 to $2", "wide"], 50), name="kind")
    frame = evaluate(dist, y, by=by).to_frame()
    assert plots.groups(dist, y, by, ax=ax) is ax
    ranges, dots = ax.collections
    np.testing.assert_array_equal(dots.get_offsets()[:, 0], frame["coverage"])
    np.testing.assert_array_equal(
        np.array(ranges.get_segments())[:, :, 0], frame[["coverage_low", "coverage_high"]]
    )
    assert [bar.get_width() for bar in ax.child_axes[0].patches] == list(frame["width"])
    assert [red > blue for red, _, blue, _ in dots.get_facecolors()] == [True, False, True]
    assert ax.get_ylabel() == "kind"
    assert "$1 to $2" in drawn_text(ax)
    with pytest.raises(ValueError, match="pass by="):
        plots.groups(dist, y)


def test_axes_have_the_labels_name_and_plain_numbers():
    plain = of_labels(1e6 * (2 + WAVE), 2)
    named = pickle.loads(pickle.dumps(PredictiveDistribution(plain._source, None, "price")))
    first, second, third, fourth = (Figure().subplots() for _ in range(4))
    assert named.clip(0)[0].plot(first).get_xlabel() == "price"
    assert plots.density(named, ax=second).get_xlabel() == "price"
    assert plots.fan(plain, y=pl.Series("rent", [1e6, 2e6]), ax=third).get_ylabel() == "rent"
    assert (2 * named).plot(fourth).get_xlabel() == "label"
    assert all("2,000,000" in drawn_text(ax) for ax in (first, second, third))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_axis_has_the_name_of_the_training_labels(method):
    model = getattr(DempsterHill(), method)(None, pd.Series(range(30), name="price"))
    assert plots.density(model.predict_distribution(None)).get_xlabel() == "price"


def test_a_stream_and_a_forecast_can_show_one_bound():
    pit = np.arange(0.005, 0.5, 0.01)
    for side, share in [("upper", 1.0), ("lower", 0.8)]:
        assert plots.coverage(pit, side=side).lines[0].get_ydata()[-1] == share
    dist = DempsterHill().fit(None, range(99)).predict_distribution([[0]] * 3)
    ax = plots.forecast(dist, history=[40, 50], confidence=0.9, side="upper")
    for band in ax.collections:
        assert max(path.vertices[:, 1].max() for path in band.get_paths()) == 89


def test_the_widths_of_groups_lie_inside_the_figure():
    dist = DempsterHill().fit(None, range(40)).predict_distribution([[0]] * 4)
    ax = plots.groups(dist, [3, 8, 15, 25], by=["a long name of a group", "b"] * 2)
    ax.figure.canvas.draw()
    assert ax.child_axes[0].get_tightbbox().x1 <= ax.figure.bbox.x1


def test_many_common_values_of_like_size_are_one_curve():
    rng = np.random.default_rng(0)
    common = rng.choice(rng.uniform(5, 9, 8), 2000)
    y = np.where(rng.random(2000) < 0.55, common, rng.uniform(5, 20, 2000))
    dist = SplitCPS().fit(rng.normal(size=(2000, 1)), y).predict_distribution([[0.0]])
    assert not plots.density(dist).texts
