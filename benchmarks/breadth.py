"""Every estimator by every public call: how many times faster than the peer, for m test rows.

Arguments, if any, keep the cases whose names contain one of them. With --times, it prints times.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pandas as pd
import peers
from cps_rs import LSPM, AdaptiveCPS, AutoCPS, DempsterHill, KernelLSPM, SplitCPS, UniversalCPS
from harness import LEVELS, Floats, duration, linear_data, row, seconds, table
from sklearn.linear_model import LinearRegression

TEST_ROWS = (1, 100, 100_000)
#: A batch that would take longer is cut short, and its time scaled up.
BUDGET = 0.06
QUERIES: dict[str, Callable[[Any, Floats], object]] = {
    "interval": lambda dist, y: dist.interval(0.9),
    "99 quantiles": lambda dist, y: dist.quantile(LEVELS),
    "cdf": lambda dist, y: dist.cdf(y),
    "pit": lambda dist, y: dist.pit(y),
    "sample": lambda dist, y: dist.sample(10),
    "mean": lambda dist, y: dist.mean(),
    "std": lambda dist, y: dist.std(),
    "crps": lambda dist, y: dist.crps(y),
    "expect": lambda dist, y: dist.expect(abs),
    "tail_mean": lambda dist, y: dist.tail_mean(0.9),
    "to_frame": lambda dist, y: dist.to_frame(),
    "breakpoints": lambda dist, y: dist.breakpoints(),
}
COLUMNS = ["predict", *QUERIES, "partial_fit", "predict_online"]


class Case(NamedTuple):
    model: Any
    n: int
    p: int
    #: A kind of features, or "far", "frame", "raw", or the name of a residual.
    twist: str = "gaussian"

    @property
    def name(self) -> str:
        twist = "" if self.twist == "gaussian" else f", {self.twist}"
        members = getattr(self.model, "members", "auto")
        name = type(self.model).__name__ + ("" if members == "auto" else f" {members}")
        return f"{name}, {self.n:,} × {self.p}{twist}"


def cases() -> Iterator[Case]:
    for n, p in [(150, 4), (3000, 12)]:
        for model in AutoCPS(), AutoCPS(["forest"]), SplitCPS():
            yield Case(model, n, p, "raw")
    yield Case(AdaptiveCPS(), 3000, 12, "raw")
    for n, p in [(30, 1), (10**3, 10), (10**6, 10), (10**4, 100), (10**4, 500)]:
        yield Case(LSPM(), n, p)
    for twist in ("heavy-tailed", "duplicates", "far", "frame"):
        yield Case(LSPM(), 10**4, 10, twist)
    yield Case(LSPM(), 10**4, 300, "one-hot")
    for residual in ("ordinary", "deleted"):
        yield Case(LSPM(residual), 10**4, 10, residual)
    for n, p in [(30, 1), (1000, 10), (3000, 500)]:
        yield Case(KernelLSPM("rbf", 1 / p, 0.1, fit_intercept=False), n, p)
    for n, p in [(30, 1), (10**4, 10), (10**6, 10), (10**4, 500)]:
        yield Case(UniversalCPS(), n, p)
    for twist in ("heavy-tailed", "duplicates", "frame"):
        yield Case(UniversalCPS(), 10**4, 10, twist)
    for n in (30, 10**4, 10**6):
        yield Case(
            SplitCPS(LinearRegression().fit(*linear_data(99, 10, seed=2)), prefit=True), n, 10
        )
    for n in (30, 10**4, 10**6):
        yield Case(DempsterHill(), n, 1)


def rows_of(case: Case, count: int, seed: int) -> tuple[Any, Floats]:
    is_law = case.twist in ("heavy-tailed", "duplicates", "one-hot")
    X, y = linear_data(count, case.p, case.twist if is_law else "gaussian", seed)
    if case.twist == "raw":
        frame = pd.DataFrame(X).add_prefix("x")
        words = pd.cut(frame.x0, [-99, -1, 0, 1, 99], labels=list("abcd")).astype(str)
        return frame.assign(x0=words, x1=frame.x1.where(frame.x2 < 1)), y
    if case.twist == "frame":
        return pd.DataFrame(X).add_prefix("x"), y
    return X + 30 * (case.twist == "far" and seed > 0), y


def peer_calls(model: Any, X: Any, y: Floats) -> peers.Calls:
    if isinstance(model, LSPM):
        return peers.lspm(X, y)
    if isinstance(model, KernelLSPM):
        return peers.kernel(X, y, model.gamma, model.alpha)
    if isinstance(model, UniversalCPS):
        return peers.universal(X, y, 2**model.depth_, len(model.tuning_indices_))
    if isinstance(model, AutoCPS | AdaptiveCPS):
        return peers.quantile_forest(X, y)
    if isinstance(model, SplitCPS) and model.estimator is None:
        return peers.boosted_split(X, y)
    if isinstance(model, SplitCPS):
        return peers.split(X, y, model.estimator)
    return peers.dempster_hill(X, y)


def our_calls(model: Any) -> peers.Calls:
    def twin() -> Any:
        """The same model, which can learn without changing it."""
        other = object.__new__(type(model))
        vars(other).update(vars(model))
        return other

    def query(ask: Callable[[Any, Floats], object]) -> Callable[[Any, Floats], object]:
        return lambda X, y: ask(model.predict_distribution(X), y)

    return {name: query(ask) for name, ask in QUERIES.items()} | {
        "predict": lambda X, y: model.predict(X),
        "partial_fit": lambda X, y: twin().partial_fit(X, y),
        "predict_online": lambda X, y: twin().predict_online(X, y),
    }


def times(call: Callable[[Any, Floats], object], X: Any, y: Floats, most: int) -> list[float]:
    """The time for each of `TEST_ROWS`, measured on at most `most` rows."""

    def measured(rows: int) -> float:
        batch = X[:rows], y[:rows]
        # Several tries, since the first to touch new memory can take ten times as long.
        return min(seconds(lambda: call(*batch), 0.006) for _ in range(3))

    single = measured(1)
    found, rows, taken, enough = [single], 1, single, max(BUDGET, single)
    for wanted in TEST_ROWS[1:]:
        while rows < min(wanted, most) and taken - single < enough:
            rows = min(wanted, most, rows * (8 if taken - single < enough / 3 else 3))
            taken = measured(rows)
        # Only the part that grows with the rows is scaled up, not the cost of a call.
        found.append(taken + (wanted - rows) * max(0.0, taken - single) / (rows - 1))
    return found


def ratio(ours: float, peer: float) -> str:
    if "--times" in sys.argv:
        return f"{duration(ours)}:{duration(peer)}"
    value = float(f"{peer / ours:.2g}")
    text = f"{value / 1000:g}k" if value >= 1000 else f"{value:g}"
    return text if value >= 2 else f"**{text}**"


def measure(case: Case) -> list[str]:
    (X, y), new = rows_of(case, case.n, 0), rows_of(case, TEST_ROWS[-1], 1)
    model = case.model.fit(X, y)
    ours, theirs = our_calls(model), peer_calls(model, X, y)
    cells = [ratio(seconds(lambda: model.fit(X, y)), seconds(lambda: theirs["fit"](X, y)))]
    for name in COLUMNS:
        most = TEST_ROWS[-1]
        if name not in theirs:
            cells.append("no peer")
            continue
        if isinstance(model, KernelLSPM) and name in ("partial_fit", "predict_online"):
            most = 100  # A step costs n², so a longer stream would be another size of problem.
        pairs = zip(times(ours[name], *new, most), times(theirs[name], *new, most), strict=True)
        cells.append(" / ".join(ratio(*pair) for pair in pairs))
    return cells


if __name__ == "__main__":
    # crepes warns of every small bin, and resets the filters.
    warnings.showwarning = lambda *args, **kwargs: None
    wanted = [word for word in sys.argv[1:] if word != "--times"] or [""]
    table("Times faster at 1 / 100 / 100,000 test rows", "n × p", "fit", *COLUMNS)
    for case in cases():
        if any(word in case.name for word in wanted):
            row(case.name, *measure(case))
