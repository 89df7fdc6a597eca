"""The checks do not condemn what is right."""

import numpy as np
import pytest
from cps_rs import LSPM, DempsterHill, Precomputed, SplitCPS, compare, evaluate, plots
from scipy import stats


def test_groups_are_counted_even_if_the_large_ones_differ():
    rng, alarms = np.random.default_rng(0), np.zeros(3)
    for _ in range(60):
        effects = rng.normal(size=360)
        group = np.repeat(np.arange(360), np.where(effects > 1, 30, 3))
        y, old = 9 + effects[group] + 0.2 * rng.normal(size=len(group)), group < 300
        model = SplitCPS(Precomputed()).fit(0 * y[old], y[old], groups=group[old])
        dist = model.predict_distribution(0 * y[~old])
        report = evaluate(dist, y[~old], groups=group[~old])
        assert report.effective_rows < 60
        assert report.balance_low < report.balance < report.balance_high
        plain = evaluate(dist, y[~old])
        alarms += (
            report.calibration_p < 0.05,
            report.coverage_high < 0.9,
            plain.calibration_p < 0.05,
        )
    assert alarms[:2].max() <= 6 < 50 < alarms[2]
    assert "pass groups=" in str(plain)


def test_copies_of_rows_narrow_no_range():
    rng = np.random.default_rng(0)
    model, y = DempsterHill().fit(None, rng.gamma(3, size=20_000)), rng.gamma(3, size=40)
    once, often = (
        evaluate(model.predict_distribution(rows[:, None]), y[rows], groups=rows)
        for rows in (np.arange(40), np.repeat(np.arange(40), 10))
    )
    for figure in ("effective_rows", "coverage_low", "calibration_p", "balance_low"):
        assert getattr(often, figure) == pytest.approx(getattr(once, figure), rel=0.05)


def test_true_quantiles_of_a_skewed_law_are_not_beaten():
    rng, law, levels = np.random.default_rng(0), stats.lognorm(1.5), [0.1, 0.5, 0.9]
    y = law.rvs(5000, rng)
    model, truth = DempsterHill().fit(None, y[:1000]), np.tile(law.ppf(levels), (4000, 1))
    models = {"batch": model.predict_distribution(truth), "truth": (truth, levels)}
    models["stream"] = model.predict_online(None, y[1000:], crps=True, quantiles=[0.9, 0.1, 0.5])
    report = compare(models, y[1000:])
    assert report.criterion == "pinball"
    assert report.scores["truth"]["difference_low"] <= 0
    assert report.scores["stream"]["pinball"] == pytest.approx(
        report.scores["truth"]["pinball"], rel=0.02
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_fan_follows_the_model_to_the_end_of_a_skewed_column(sign):
    from matplotlib.figure import Figure

    rng = np.random.default_rng(1)
    X = np.column_stack([sign * rng.lognormal(2, 1.3, 2000), rng.normal(size=2000)])
    dist = LSPM().fit(X, X @ [1, 10] + rng.normal(size=2000)).predict_distribution(X)
    axes = plots.fan(dist, X[:, 0], pool=True, ax=Figure().subplots())
    x, median = next(line for line in axes.lines if line.get_label() == "median").get_data()
    assert len(x) < 40
    assert np.abs(median - x).max() < 0.1 * np.ptp(x)
