"""The objects behind the fixtures in `saved/*/other`, and what each must say once it is loaded.

Run this file as a script to write the fixtures of the installed format version. Old ones are never
redone.
"""

import pickle
import pickletools
import sys
from pathlib import Path

import cps_rs
import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge

CENTRAL = [0.25, 0.5, 0.75]


def laplacian(left, right):
    return np.exp(-np.abs(left[:, None] - right).sum(axis=2) / 4)


def frame(rows, seed=0):
    rng = np.random.default_rng(seed)
    x, kind = rng.normal(size=rows).round(2), rng.choice(["ash", "elm", "oak"], rows)
    X = pd.DataFrame({"x": x, "kind": kind.astype(object), "gaps": np.where(x > 1, np.nan, -x)})
    return X, np.exp(x / 2 + (kind == "elm") + rng.normal(size=rows) / 4).round(3)


def numbers(rows, seed=0):
    X, y = frame(rows, seed)
    return np.column_stack([X["x"], X["kind"] == "elm"]), y


def numeric_frame(rows, seed=0):
    X, y = numbers(rows, seed)
    return pd.DataFrame(X, columns=["x", "elm"]), y


def with_wild_label(model):
    X, y = frame(60)
    return model.fit(X, y).partial_fit(X[:1], [99999.0])


def logged(regressor):
    model = TransformedTargetRegressor(regressor, func=np.log, inverse_func=np.exp)
    return cps_rs.predict_distribution(model.fit(*numbers(120)), numbers(8, seed=1)[0])


def stream():
    X, y = numbers(300)
    return cps_rs.LSPM().predict_online(
        X, y + 9 * (np.arange(300) > 200), confidence=0.8, crps=True, rng=1
    )


def monitor():
    made = cps_rs.DriftMonitor(0.05)
    made.update(stream())
    return made


def evaluation():
    X, y = numbers(80, seed=1)
    return cps_rs.evaluate(cps_rs.LSPM().fit(*numbers(60)).predict_distribution(X), y, by=X[:, 1])


def shifted():
    model = cps_rs.AutoCPS(["forest"], bins="kind", bounds=(0, None))
    return model.fit(*frame(150), X_target=frame(60, seed=3)[0])


def dated(rows, seed=0):
    X, y = frame(rows, seed)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows) * 11 % 900, "D")
    return X.assign(day=days.strftime("%d/%m/%Y"), shop=[f"s{at // 2}" for at in y * 9]), y.round()


def forecasts(rows, seed=0):
    X, y = numeric_frame(rows, seed)
    return X.assign(store=np.arange(rows) % 2), y


def adaptive():
    return cps_rs.AdaptiveCPS(series="store", delay=2).fit(*forecasts(300))


def comparison():
    X, y = numbers(80, seed=1)
    models = {"line": cps_rs.LSPM(), "flat": cps_rs.DempsterHill()}
    return cps_rs.compare(
        {name: own.fit(*numbers(60)).predict_distribution(X) for name, own in models.items()}, y
    )


def policies(rows, seed=0):
    X, y = frame(rows, seed)
    return X.assign(years=(1 + np.arange(rows) % 4) / 4), np.where(y > 1.5, y, 0.0)


def panel():
    X = pd.DataFrame({"step": np.arange(120) // 3, "store": np.arange(120) % 3})
    y = X["step"] + 5 * frame(120)[1]
    return cps_rs.Forecaster(3, time="step", series="store").fit(X, y)


def watching():
    X, y = numbers(50, seed=1)
    made = cps_rs.DriftMonitor(0.05)
    made.update(cps_rs.SplitCPS().fit(*numbers(200)).predict_distribution(X), y, rng=0)
    return made


#: Each model with the source of its rows.
MODELS = {
    "callable_kernel": (lambda: cps_rs.KernelLSPM(laplacian).fit(*numbers(60)), numbers),
    "universal_warm_up": (lambda: cps_rs.UniversalCPS().partial_fit(*frame(90)), frame),
    "split_warm_up": (lambda: cps_rs.SplitCPS().partial_fit(*frame(70)), frame),
    "ridge_warm_up": (
        lambda: cps_rs.SplitCPS(Ridge(), scale=None).partial_fit(*numeric_frame(70)),
        numeric_frame,
    ),
    "kernel_warm_up": (lambda: cps_rs.KernelLSPM().partial_fit(*numeric_frame(70)), numeric_frame),
    "universal_frame": (lambda: cps_rs.UniversalCPS().fit(*frame(400)), frame),
    "split_frame": (lambda: cps_rs.SplitCPS(bins=2).fit(*frame(200)), frame),
    "split_scale": (lambda: cps_rs.SplitCPS(Ridge()).fit(*numbers(400)), numbers),
    "auto_dated": (
        lambda: cps_rs.AutoCPS(["forest", "kernel", "linear", Ridge()]).fit(*dated(120)),
        dated,
    ),
    "auto_small": (lambda: cps_rs.AutoCPS(["kernel"]).fit(*frame(60)), frame),
    "auto_small_wild": (lambda: with_wild_label(cps_rs.AutoCPS(["kernel"])), frame),
    "auto_forest_wild": (lambda: with_wild_label(cps_rs.AutoCPS(["forest"])), frame),
    "auto_shifted": (shifted, frame),
    "auto_few": (lambda: cps_rs.AutoCPS().fit(*frame(40)), frame),
    "auto_within": (lambda: cps_rs.AutoCPS(["boost"], within=["kind"]).fit(*frame(300)), frame),
    "auto_exposed": (lambda: cps_rs.AutoCPS(exposure="years").fit(*policies(300)), policies),
    "auto_monotone": (lambda: cps_rs.AutoCPS(monotone={"x": 1}).fit(*frame(200)), frame),
}
OTHERS = {
    "clipped": lambda: (
        cps_rs.LSPM().fit(*numbers(60)).predict_distribution(numbers(8, seed=1)[0]).clip(0.5, 2.5)
    ),
    "transformed": lambda: logged(cps_rs.LSPM()),
    "transformed_split": lambda: logged(cps_rs.SplitCPS(Ridge(), scale=None)).clip(upper=3.0),
    "scaled": lambda: 2 * logged(cps_rs.LSPM()) - 3,
    "issued": lambda: adaptive().predict_distribution(forecasts(8, seed=1)[0]),
    "grouped": lambda: cps_rs.SplitCPS().fit(*frame(200), groups=np.arange(200) // 4),
    "comparison": comparison,
    "adaptive": adaptive,
    "monitor": monitor,
    "stream": stream,
    "evaluation": evaluation,
    "crisp": lambda: cps_rs.SplitCPS().fit(*frame(200)).predict_distribution(frame(8)[0]).crisp,
    "forecaster": panel,
    "forecast": lambda: panel().predict_distribution(),
    "selector": lambda: cps_rs.Selector(above=1.5).fit(*frame(300)),
    "watching": watching,
}


def story(name, thing):
    """The numbers that must not change from one release to the next."""
    if name in MODELS:
        X, y = MODELS[name][1](8, seed=1)
        before = thing.predict_distribution(X).quantile(CENTRAL)
        after = thing.partial_fit(X, y).predict_distribution(X).quantile(CENTRAL)
        return np.hstack([before.ravel(), after.ravel(), thing.predict(X), thing.n_samples_seen_])
    if name == "adaptive":
        X, y = forecasts(8, seed=1)
        after = thing.update(thing.predict_distribution(X), y)
        return np.append(after.predict_interval(X), after.n_samples_seen_)
    if name == "grouped":
        X, y = frame(8, seed=1)
        after = thing.partial_fit(X, y, groups=100 + np.arange(8) // 2)
        return np.append(after.predict_interval(X), after.effective_rows_)
    if name == "forecaster":
        after = thing.partial_fit(pd.DataFrame({"step": 40, "store": [0, 1, 2]}), [45, 50, 47])
        return after.predict_distribution().quantile(CENTRAL).ravel()
    if name == "selector":
        return thing.select(frame(40, seed=1)[0], fdr=0.3).astype(float)
    if name == "watching":
        return np.append(thing.history, thing.p_value)
    if name == "comparison":
        return thing.to_frame().select_dtypes("number").to_numpy(dtype=float).ravel()
    if name == "monitor":
        thing.update([0.99, 0.2, 0.97])
        return np.hstack([thing.history, thing.alarm_step, thing.p_value, thing.false_alarm])
    if name == "stream":
        return np.hstack([thing.pit, thing.monotone, thing.interval.ravel(), thing.crps])
    if name == "evaluation":
        parts = [thing, *thing.groups.values()]
        return np.ravel(
            [[part.rows, part.coverage, part.coverage_low, part.crps] for part in parts]
        )
    return np.hstack([thing.quantile(CENTRAL).ravel(), thing.mean(), thing.crps(1.0)])


def named_code(thing):
    """The module and the name of everything that a pickle imports."""
    steps = pickletools.genops(pickle.dumps(thing, protocol=3))
    return {tuple(argument.split()) for step, argument, _ in steps if step.name == "GLOBAL"}


def private_names(thing):
    own = {pair for pair in named_code(thing) if pair[0].startswith("cps_rs")}
    return own - {("cps_rs", name) for name in cps_rs.__all__}


def write_fixtures(version):
    folder = Path(__file__).parent / "saved" / version / "other"
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in {**{name: pair[0] for name, pair in MODELS.items()}, **OTHERS}.items():
        if not (path := folder / f"{name}.pickle").exists():
            thing = make()
            path.write_bytes(pickle.dumps(thing, protocol=4))
            np.savetxt(path.with_suffix(".txt"), story(name, thing), fmt="%.12g")


if __name__ == "__main__":
    # A pickle names this file's functions by their module, which must not be __main__.
    import saved_objects

    saved_objects.write_fixtures(sys.argv[1])
