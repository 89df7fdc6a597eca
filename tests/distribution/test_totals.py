"""The distribution of a total."""

import numpy as np
import pytest
from cps_rs import LSPM, AdaptiveCPS, DempsterHill, Precomputed, SplitCPS
from cps_rs._distribution import totals

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 2))
CLAIMS = (RNG.random(3000) < 0.2) * RNG.gamma(2, 50 * np.exp(X[:, 0] / 3))


@pytest.mark.parametrize("rows", [1, 30, 2500])
@pytest.mark.parametrize("model", [SplitCPS(), LSPM(), DempsterHill()], ids=str)
def test_a_total_has_the_rows_means_and_their_variance_with_the_models(model, rows):
    y = 100 + X[:, 0] + RNG.normal(size=3000)
    dist = model.fit(X[:500], y[:500]).predict_distribution(X[500:][:rows])
    total = dist.sum()
    assert (len(total), total.guarantee) == (1, None)
    assert total.mean()[0] == pytest.approx(dist.mean().sum(), abs=0.02 * total.std()[0])
    assert total.var()[0] == pytest.approx((1 + rows / 500) * dist.var().sum(), rel=0.08)


def test_a_few_policies_keep_their_chance_of_no_claim_and_counts_stay_whole():
    dist = SplitCPS().fit(X, CLAIMS).predict_distribution(X[:4])
    assert dist.sum().cdf(0)[0] == pytest.approx(dist.crisp.cdf(0).prod(), abs=0.01)
    counts = SplitCPS().fit(X, np.ceil(CLAIMS / 100)).predict_distribution(X[:200]).sum()
    assert not np.any(counts.quantile([0.1, 0.5, 0.9]) % 1)


def test_scaling_the_rows_scales_their_total():
    dist = SplitCPS().fit(X, CLAIMS).predict_distribution(X[:200])
    assert (2 * dist + 1).sum().interval(0.9)[1] == pytest.approx(
        2 * dist.sum().interval(0.9)[1] + 200
    )
    assert dist[:0].sum().median() == 0


@pytest.mark.parametrize("rows", [40, 1200])
def test_intervals_of_skewed_totals_cover(rows, monkeypatch):
    monkeypatch.setattr(totals, "_DRAWS", 400)
    monkeypatch.setattr(totals, "_POOLED_ROWS", 20)
    rng, shares = np.random.default_rng(1), []

    def claims(*shape):
        return (rng.random(shape) < 0.3) * rng.lognormal(0, 1, shape)

    for _ in range(120):
        model = DempsterHill().fit(None, claims(400))
        low, high = model.predict_distribution(np.zeros((rows, 1))).sum().interval(0.9)
        actual = claims(20, rows).sum(axis=1)
        shares.append(np.mean((low <= actual) & (actual <= high)))
    assert 0.85 < np.mean(shares) < 0.95


def test_rows_that_move_together_are_refused():
    grouped = SplitCPS(Precomputed(0)).fit(X, CLAIMS, groups=np.arange(3000) // 10)
    serial = AdaptiveCPS(Precomputed(0)).fit(X[:200], CLAIMS[:200])
    for model, cause in [(grouped, "groups"), (serial, "Forecaster")]:
        dist = model.predict_distribution(X[:5])
        for same in (dist, 2 * dist, dist.crisp, dist[:2]):
            with pytest.raises(ValueError, match=cause):
                same.sum()
    with pytest.raises(ValueError, match="by is for"):
        LSPM().fit(X, CLAIMS).predict_distribution(X[:5]).sum(by="store")
