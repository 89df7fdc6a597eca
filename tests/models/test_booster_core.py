"""The core's boosted trees, against literal definitions and against LightGBM."""

import numpy as np
import pytest
from cps_rs import _core
from cps_rs._models.booster.sizes import Boosting


def table(rows, seed=0):
    """A number, one that is often missing, a category of few levels and one of very many."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(rows, 2)), rng.integers([9, 400], size=(rows, 2))])
    X[rng.random(rows) < 0.3, 1] = np.nan
    signal = X[:, 0] * (1 + X[:, 2] % 2) + 2 * np.isnan(X[:, 1]) + X[:, 3] % 3
    return X, signal + rng.normal(size=rows) / 3


def boost(X, y, level_counts=(0, 0, 9, 400), weights=None, folds=None, start=0.0, **changes):
    """By default, every row trains, and a copy of each is left out, so no round is undone."""
    weights = np.ones(len(y)) if weights is None else weights
    if folds is None:
        X, y, weights = (np.concatenate([own, own]) for own in (X, y, weights))
        folds = np.repeat([1, 0], len(y) // 2)
        count = 1
    else:
        count = folds.max() + 1
    boosting = Boosting(
        power=0.0,
        columns=list(range(X.shape[1])),
        directions=[0] * X.shape[1],
        seed=0,
        rate=0.2,
        most_trees=24,
        patience=99,
        tolerance=0.0,
        abreast=1,
        leaves=12,
        least_leaf=5,
        shrinkage=0.0,
        tries=256,
        row_share=1.0,
    )._replace(**changes)
    data = _core.Histogrammed(X, level_counts=list(level_counts), most_edges=253)
    starts, folds = np.full((count, len(y)), start), folds.astype(np.uint32)
    return _core.Booster.fit(
        data, y, weights=weights, starts=starts, folds=folds, boosting=boosting
    )[:2]


def scores(model, X):
    model.add_scores(X, out := np.zeros(len(X)))
    return out


def walked(state, row):
    """The score of one row, read off the saved arrays."""
    edges, level_bins = iter(state["edges"]), iter(state["level_bins"])
    bins, set_sizes = [], []
    for value, is_category, size in zip(
        row, state["is_category"], state["column_sizes"], strict=True
    ):
        own = [next(level_bins if is_category else edges) for _ in range(size)]
        if is_category:
            bins.append(int(own[int(value)]) if 0 <= value < size else 0)
        else:
            bins.append(0 if np.isnan(value) else 1 + sum(edge < value for edge in own))
        set_sizes.append(int(max(own, default=0)) // 8 + 1)
    splits = zip(
        *(state[name] for name in ("column", "leaf", "threshold", "moves_missing")), strict=True
    )
    sets, values, total = iter(state["sets"]), iter(state["values"]), 0.0
    for count in state["split_counts"].tolist():
        own = 0
        for new in range(1, count + 1):
            column, leaf, threshold, moves_missing = map(int, next(splits))
            if state["is_category"][column]:
                members = bytes(next(sets) for _ in range(set_sizes[column]))
                moves = int.from_bytes(members, "little") >> bins[column] & 1
            else:
                moves = bins[column] > threshold + moves_missing if bins[column] else moves_missing
            own = new if own == leaf and moves else own
        total += float([next(values) for _ in range(count + 1)][own])
    effects = np.split(state["effects"], np.cumsum(state["effect_counts"]))
    for column, own in zip(state["effect_columns"], effects, strict=False):
        total += float(own[int(row[column]) if 0 <= row[column] < len(own) else -1])
    return total


@pytest.mark.usefixtures("simd_back_end")
@pytest.mark.parametrize("leaves", [2, 256])
def test_a_score_is_one_leaf_of_each_tree_alone_and_in_a_batch(leaves):
    (model, _), (new, _) = boost(*table(2000), leaves=leaves, most_trees=8), table(300, seed=1)
    new[:4] = [[np.nan] * 4, [np.inf, -np.inf, -1, 400], [1e300] * 4, [0, 0, 8, 399]]
    state, together = model.state(), scores(model, new)
    assert state["split_counts"].max() == leaves - 1
    np.testing.assert_allclose(together[:25], [walked(state, row) for row in new[:25]], atol=1e-5)
    np.testing.assert_array_equal(together, [scores(model, row[None])[0] for row in new])
    np.testing.assert_array_equal(together, scores(_core.Booster.restore(state), new))


def test_the_scores_of_the_fit_are_those_of_the_model():
    X, y = table(600)
    model, found = boost(X, y, (0, 0, 0, 0))
    np.testing.assert_allclose(found[600:], scores(model, X), atol=1e-4)


@pytest.mark.parametrize(
    ("power", "objective", "tolerance"),
    [(0.0, "l2", 1e-5), (1.0, "poisson", 0.03), (1.5, "tweedie", 0.03), (2.0, "gamma", 0.03)],
)
def test_lightgbm_learns_the_same_on_equal_settings(power, objective, tolerance):
    """On a log scale it takes Newton's step in a leaf, where ours is exact."""
    lightgbm, rng = pytest.importorskip("lightgbm"), np.random.default_rng(0)
    X, weights = rng.integers(30, size=(3000, 3)).astype(float), rng.uniform(0.5, 1.5, 3000)
    X[rng.random(3000) < 0.2, 2] = np.nan
    means = np.exp(np.sin(X[:, 0] / 5) * X[:, 1] / 50 + np.isnan(X[:, 2]) / 3)
    y = means * rng.gamma(30, 1 / 30, 3000)
    settings = {"objective": objective, "num_leaves": 6, "learning_rate": 0.2, "verbose": -1}
    settings |= {"min_data_in_leaf": 1, "poisson_max_delta_step": 1e-9, "num_threads": 1}
    theirs = lightgbm.train(settings, lightgbm.Dataset(X, y, weight=weights, init_score=0 * y), 40)
    ours, _ = boost(X, y, (0, 0, 0), weights, power=power, leaves=6, least_leaf=1, most_trees=40)
    assert np.std(scores(ours, X)) > 0.2
    assert np.std(scores(ours, X) - theirs.predict(X, raw_score=True)) < tolerance


def test_a_left_out_score_never_depends_on_the_labels_of_its_fold():
    (X, y), folds = table(800), np.arange(800) % 4
    other = np.where(folds == 2, y + np.random.default_rng(1).normal(size=800), y)
    first, second = (boost(X, own, folds=folds, most_trees=8)[1] for own in (y, other))
    np.testing.assert_array_equal(first == second, folds == 2)


def test_every_processor_grows_the_same_trees():
    states = []
    for back_end in reversed(range(len(_core.simd_back_ends()))):
        _core.choose_simd_back_end(back_end)
        states.append(boost(*table(1500), row_share=0.5, tries=4, abreast=4)[0].state())
    for state in states[1:]:
        np.testing.assert_equal(state, states[0])


def test_damaged_state_is_refused_or_harmless():
    X, y = table(300)
    state, rng, refused = boost(X, y)[0].state(), np.random.default_rng(0), set()
    for name in [*state] * 10:
        array = state[name].copy()
        array[rng.integers(len(array))] = np.nan if array.dtype.kind == "f" else 255
        try:
            model = _core.Booster.restore(state | {name: array[: rng.choice([1, 99_999])]})
            assert np.isfinite(scores(model, X)).all()
        except ValueError:
            refused.add(name)
    assert refused >= {"column", "leaf", "values", "sets", "edges", "effects", "split_counts"}
