"""The core's trees, against a plain walk through their saved arrays."""

import numpy as np
import pytest
from cps_rs import _core

LEVELS = np.array([0.0501, 0.3333, 0.5001, 0.9499])


def table(rows, seed=0):
    """A number, a number that is often missing, a category and many idle columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 36))
    X[rng.random(rows) < 0.3, 1] = np.nan
    X[:, 2] = rng.integers(9, size=rows)
    return X, 2 * X[:, 0] + 3 * np.isnan(X[:, 1]) + 4 * (X[:, 2] % 2) + rng.normal(size=rows) / 3


def binned(X, rising=()):
    return _core.Binned(X, [column == 2 for column in range(X.shape[1])], rising=list(rising))


def grow(X, y, units=None, share=1.0, trees=7, rising=()):
    units = np.arange(len(y)) if units is None else units
    settings = {"trees": trees, "tries": 1.0, "least_leaf": 2, "shape": 1.5}
    return _core.Forest(
        binned(X, rising), y, units=units.astype(np.uint32), sampling=(3, share), **settings
    )


def linked(state):
    """A forest's state as format 2 kept it, with the children of each split side by side."""
    tags, members = iter(state["tags"].tolist()), iter(state["members"])
    splits, listed = (
        zip(state["columns"], state["thresholds"], strict=True),
        iter(state["categories"]),
    )
    nodes, held, roots = [], {}, []

    def read(at, tag):
        if tag < 128:
            nodes[at], held[at] = (at, 0, 0, 255, 0), [next(members) for _ in range(tag)]
            return
        left = len(nodes)
        nodes[at] = left, next(listed) if tag & 2 else 0, *next(splits), tag & 1
        nodes.extend([None, None])
        read(left, next(tags))
        read(left + 1, next(tags))

    for tag in tags:
        roots.append(len(nodes))
        nodes.append(None)
        read(roots[-1], tag)
    fields = {"left": "u4", "categories": "u4", "column": "u2", "threshold": "u1", "shift": "u1"}
    table, owned = (
        np.array(nodes, list(fields.items())),
        [held.get(at, []) for at in range(len(nodes))],
    )
    return (
        {name: state[name] for name in ("edges", "edge_starts", "support")}
        | {name: table[name].copy() for name in fields}
        | {"roots": np.array(roots, "u4"), "sizes": np.array(list(map(len, owned)), "u1")}
        | {"members": np.array([member for own in owned for member in own], "u2")}
    )


def leaves(state, row):
    edges = np.split(state["edges"], state["edge_starts"][1:-1])
    bins = [255 if np.isnan(x) else int(np.sum(own < x)) for x, own in zip(row, edges, strict=True)]
    for node in state["roots"]:
        while state["left"][node] != node:
            own = bins[state["column"][node]]
            is_listed = int(state["categories"][node]) >> own % 32 & 1
            is_above = (own + int(state["shift"][node])) % 256 > state["threshold"][node]
            node = int(state["left"][node]) + bool(is_listed or is_above)
        yield node


@pytest.mark.usefixtures("simd_back_end")
def test_a_forest_pools_the_training_labels_that_share_a_leaf():
    (X, y), (new, _) = table(120), table(15, seed=1)
    forest, out = grow(X, y), np.empty((15, 1 + len(LEVELS)))
    forest.predict(new, levels=LEVELS, out=out)
    state, order = linked(forest.state()), np.argsort(y)
    homes = np.array([list(leaves(state, row)) for row in X])
    for row, found in zip(new, out, strict=True):
        is_shared = homes == list(leaves(state, row))
        weights = (is_shared / is_shared.sum(axis=0)).mean(axis=1)
        quantiles = y[order][np.searchsorted(np.cumsum(weights[order]), LEVELS)]
        np.testing.assert_allclose(found, [weights @ y, *quantiles], rtol=1e-5)


@pytest.mark.usefixtures("simd_back_end")
@pytest.mark.parametrize("rows", [4, 60, 270])
def test_the_forest_of_means_adds_one_leaf_of_each_tree(rows):
    model, (new, _) = grow(*table(200)).means(), table(rows, seed=1)
    state, out = model.state(), np.empty(rows)
    model.predict(new, out)
    expected = [state["offset"] + state["values"][list(leaves(state, row))].sum() for row in new]
    np.testing.assert_allclose(out, expected, rtol=1e-12)


@pytest.mark.usefixtures("simd_back_end")
@pytest.mark.parametrize("training_rows", [5, 290, 330, 900])
def test_a_row_gets_the_same_answer_alone_and_in_a_batch(training_rows):
    forest, (new, _) = grow(*table(training_rows)), table(300, seed=1)
    together, alone = np.empty((2, 300, 1 + len(LEVELS)))
    forest.predict(new, levels=LEVELS, out=together)
    for at in range(300):
        forest.predict(new[at : at + 1], levels=LEVELS, out=alone[at : at + 1])
    np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize(("slope", "is_learned"), [(1.0, True), (-1.0, False)])
def test_a_rising_column_is_cut_only_where_the_target_rises(slope, is_learned):
    X, out = np.random.default_rng(0).normal(size=(200, 1)), np.empty((200, 1))
    grow(X, slope * X[:, 0], rising=[0]).predict(X, levels=np.empty(0), out=out)
    assert out.std() == pytest.approx(is_learned * X.std(), abs=0.05)


def test_missing_values_and_categories_are_learned():
    (X, y), (new, truth), out = table(1500), table(1000, seed=1), np.empty((1000, 1))
    grow(X, y, trees=30).predict(new, levels=np.empty(0), out=out)
    assert np.std(out[:, 0] - truth) < 0.55


def test_a_saved_forest_gives_the_same_answers_in_either_format():
    forest, (new, _), out = grow(*table(400)), table(50, seed=1), np.empty((3, 50, 1 + len(LEVELS)))
    restored = map(_core.Forest.restore, [forest.state(), linked(forest.state())])
    for model, own in zip([forest, *restored], out, strict=True):
        model.predict(new, levels=LEVELS, out=own)
    np.testing.assert_array_equal(out[1:], out[[0, 0]])


def test_out_of_bag_predictions_never_see_a_row_of_the_same_unit():
    X = np.repeat(table(150)[0], 4, axis=0)
    y, units = np.repeat(np.random.default_rng(9).normal(size=150), 4), np.arange(600) // 4
    forest, out = grow(X, y, units, share=0.6, trees=40), np.empty((600, 1))
    forest.predict(X, levels=np.empty(0), out=out)
    assert np.corrcoef(out[:, 0], y)[0, 1] > 0.8
    forest.predict(X, levels=np.empty(0), out=out, out_of_bag=((3, 0.6), units.astype(np.uint32)))
    assert np.corrcoef(out[:, 0], y)[0, 1] < 0.2


def test_every_processor_grows_the_same_trees():
    states = []
    for back_end in reversed(range(len(_core.simd_back_ends()))):
        _core.choose_simd_back_end(back_end)
        states.append(grow(*table(3000)).state())
    for state in states[1:]:
        np.testing.assert_equal(state, states[0])


@pytest.mark.parametrize(
    "array", ["tags", "columns", "members", "left", "column", "roots", "sizes"]
)
def test_a_damaged_forest_is_refused(array):
    state = grow(*table(50)).state()
    state = state if array in state else linked(state)
    state[array] = np.full_like(state[array], np.iinfo(state[array].dtype).max)
    with pytest.raises(ValueError, match="impossible"):
        _core.Forest.restore(state)
