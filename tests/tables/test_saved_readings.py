"""A model of format 2 keeps the readings that it was fitted with, even where they were wrong.

Run as a script under 0.2.0, this file wrote the fixture.
"""

import gzip
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cps_rs import Precomputed, SplitCPS, UniversalCPS
from numpy.testing import assert_allclose

FIXTURE = Path(__file__).parents[1] / "saved" / "v2" / "readings.pickle.gz"
N = 150


def table(start):
    step = np.arange(start, start + N)
    level = step * 37 % 101 / 100
    when = pd.Timestamp("2024-03", tz="America/New_York") + pd.to_timedelta(step * 7 % 400, "h")
    columns = {
        "share": [f"{value}%" for value in level],
        "comma": [str(value).replace(".", ",") for value in level],
        "when": when,
        "day": when.strftime("%d/%m/%Y"),
        "quarter": pd.PeriodIndex.from_ordinals(step % 5, freq="Q"),
        "month": pd.PeriodIndex.from_ordinals(step % 9, freq="M"),
        "store": pd.Categorical(step % 7),
        "state": np.array(["NY", "CA", "1"])[step % 3],
        "rate": [Decimal("0.5"), Decimal("1.5")] * (N // 2),
        "empty": None,
    }
    signal = 5 * level + when.hour / 5 + when.day / 5 + step % 5 + step % 7 + step % 9
    return pd.DataFrame(columns), np.asarray(signal + 3 * (step % 3))


def story(model):
    X, y = table(1000)
    served = [X, X[:3], X.assign(state="ny", empty="full", rate=Decimal("0.50"))]
    if not isinstance(model, UniversalCPS):
        served.append(
            X.assign(share=0.05, comma="0,125", state=1, when=X.when.dt.tz_localize(None))
        )
    found = [model.predict_distribution(own).quantile([0.3, 0.7]) for own in served]
    return np.vstack([*found, model.partial_fit(X, y).predict_interval(X, 0.5)])


@pytest.mark.filterwarnings("ignore::cps_rs.CPSWarning")
@pytest.mark.parametrize("name", ["split", "universal", "bins"])
def test_a_saved_model_reads_as_it_did(name):
    saved, expected = pickle.loads(gzip.decompress(FIXTURE.read_bytes()))[name]
    saved_again = pickle.dumps(pickle.loads(saved))
    for state in (saved, saved_again):
        assert_allclose(story(pickle.loads(state)), expected, rtol=1e-12)


if __name__ == "__main__":
    models = {
        "split": SplitCPS(),
        "universal": UniversalCPS(depth=6),
        "bins": SplitCPS(Precomputed("store"), bins=["rate", "state"]),
    }
    states = {name: pickle.dumps(model.fit(*table(0))) for name, model in models.items()}
    stories = {name: (own, story(pickle.loads(own)).tolist()) for name, own in states.items()}
    FIXTURE.write_bytes(gzip.compress(pickle.dumps(stories)))
