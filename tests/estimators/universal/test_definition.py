"""UniversalCPS equals its definition, and is valid whatever its cells look like."""

import itertools
import pickle
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from cps_rs import DempsterHill, UniversalCPS
from cps_rs.testing import check_r1a, check_r1b, check_r2
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

FEWEST_OTHERS = 8
both_variants = pytest.mark.parametrize("mondrian", [False, True])


def first_column(X):
    return np.asarray(X)[:, 0]


def literal_q(cells, labels, references, cell, label, tau, mondrian):
    """Scores all n + 1 rows, in fractions."""
    own = labels[cells == cell]
    smaller, tied = int(np.sum(own < label)), int(np.sum(own == label))
    if mondrian:
        return (smaller + tau * (tied + 1)) / (len(own) + 1)
    if len(own) >= FEWEST_OTHERS:
        passed = min(int(tau * (tied + 1)), tied)
        smaller, tau = smaller + passed, tau * (tied + 1) - passed
    # Any order of tied training rows gives the same scores; the test row takes its drawn place.
    members = {number: sorted(labels[cells == number]) for number in {*cells, cell}}
    members[cell].insert(smaller, label)
    shares = {
        (number, place): Fraction(place, len(group) - 1)
        if len(group) > FEWEST_OTHERS
        else Fraction(int(np.sum(references <= value)), len(references))
        for number, group in members.items()
        for place, value in enumerate(group)
    }
    # Ties at the lowest and highest share are broken by the label.
    scores = {
        (number, place): (share, members[number][place] if share in (0, 1) else 0)
        for (number, place), share in shares.items()
    }
    test = scores[cell, smaller]
    below = sum(score < test for score in scores.values())
    return (below + tau * sum(score == test for score in scores.values())) / len(scores)


def literal_model(model, X, y):
    """Q by the definition, with the cells read off the codes."""
    ranked = np.setdiff1d(np.arange(len(y)), model.tuning_indices_)
    cells, references = model.cells(X[ranked]).cell, np.sort(y[model.tuning_indices_])
    if len(references) > 1024:
        references = references[np.arange(1024) * (len(references) - 1) // 1023]

    def q(x, label, tau):
        cell = model.cells(x[None]).cell[0]
        return literal_q(cells, y[ranked], references, cell, label, tau, model.mondrian)

    return q


@st.composite
def celled_bags(draw):
    """Rows in four cells of depth 2 that are empty, sparse, about to fill, or full."""
    sizes = draw(st.lists(st.sampled_from([0, 1, 3, 9, 10, 11, 15]), min_size=3, max_size=3))
    sizes.append(draw(st.integers(2, 12)))
    positions = draw(st.permutations(np.repeat([0.1, 0.3, 0.6, 1.0], sizes).tolist()))
    values = st.integers(0, draw(st.sampled_from([0, 1, 4, 100])))
    labels = draw(st.lists(values, min_size=sum(sizes), max_size=sum(sizes)))
    return np.array(positions)[:, None], np.array(labels) / 10


codes = st.sampled_from([first_column, None])


@both_variants
@given(bag=celled_bags(), code=codes, tau=st.sampled_from([0.0, 0.37, 0.81, 1.0]))
def test_q_equals_the_definition(mondrian, bag, code, tau):
    X, y = bag
    model = UniversalCPS(code, depth=2, mondrian=mondrian).fit(X, y)
    q = literal_model(model, X, y)
    objects, labels = np.array([[0.1], [0.3], [0.6], [1.0]]), [-1, 0.05, 11, *np.unique(y)[:5]]
    expected = [[q(x, label, tau) for label in labels] for x in objects]
    # One answer comes from direct sums, and a batch from remembered ones.
    single = model.predict_distribution(objects[-1:]).cdf(labels[-1], tau)
    assert_allclose(single, expected[-1][-1], atol=1e-14)
    assert_allclose(model.predict_distribution(objects).cdf([labels], tau), expected, atol=1e-14)


@pytest.mark.usefixtures("simd_back_end")
def test_many_cell_sizes_and_thinned_references_equal_the_definition():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4400, 3)), rng.integers(300, size=4400).astype(float)
    model = UniversalCPS(depth=8).fit(X, y)
    sizes = model.cells(X).size
    assert len(set(sizes)) > 16
    rows = [np.flatnonzero(sizes == size)[0] for size in (5, 7, 8, 9, 12, 20, sizes.max())]
    q = literal_model(model, X, y)
    expected = [q(X[row], y[row], 0.3) for row in rows]
    assert_allclose(model.predict_distribution(X[rows]).cdf(y[rows], 0.3), expected, atol=1e-14)


@both_variants
@pytest.mark.parametrize("check", [check_r1a, check_r1b, check_r2])
@given(bag=celled_bags(), code=codes)
def test_validity_with_ties_and_sparse_cells(check, mondrian, bag, code):
    check(UniversalCPS(code, depth=2, mondrian=mondrian), *bag)


@both_variants
def test_uniformity_with_words_gaps_and_strays(mondrian):
    rng = np.random.default_rng(1)
    X = np.empty((90, 2), object)
    X[:, 0] = rng.choice(["a", "b", None, *"cdefgh"], 90, p=[0.4, 0.3, 0.18, *[0.02] * 6])
    X[:, 1] = np.where(rng.random(90) < 0.1, np.nan, rng.standard_cauchy(90) ** 3)
    check_r2(UniversalCPS(depth=2, mondrian=mondrian), X, rng.poisson(2, 90))


@both_variants
@given(bag=celled_bags(), level=st.sampled_from([0.03, 0.21, 0.52, 0.77, 0.96]))
def test_quantiles_intervals_and_moments_follow_from_q(mondrian, bag, level):
    X, y = bag
    model = UniversalCPS(first_column, depth=2, mondrian=mondrian).fit(X, y)
    atoms = np.unique(y)
    starts = np.append(-np.inf, atoms)
    for x in [0.1, 0.3, 0.6, 1.0]:
        dist = model.predict_distribution([[x]])
        heights = dist.cdf([starts])[0]
        reached = starts[heights >= level - 1e-12]
        assert dist.quantile(level)[0] == reached.min(initial=np.inf)
        low, high = dist.interval(level)
        least, most = (bound[0] for bound in dist.cdf_bounds([atoms]))
        belongs = (most > (1 - level) / 2 + 1e-12) & (least < (1 + level) / 2 - 1e-12)
        assert np.all((low <= atoms[belongs]) & (atoms[belongs] <= high))
        points, masses = dist.breakpoints()[0], dist.masses()[0]
        if masses.any():
            spread = masses @ np.abs(points - points[:, None]) @ masses
            assert_allclose(model.predict([[x]]), masses @ points, atol=1e-12)
            assert_allclose(
                dist.crps(0.25), masses @ np.abs(points - 0.25) - spread / 2, atol=1e-12
            )
            # Between the outermost labels that have mass, the masses are the steps of Q.
            inner = (points[masses > 0].min() < atoms) & (atoms < points[masses > 0].max())
            own = np.array([masses[points == atom].sum() for atom in atoms[inner]])
            steps = np.diff(heights)[inner]
            assert_allclose(own * steps.sum(), steps * own.sum(), atol=1e-12)


@pytest.mark.parametrize("depth", ["auto", 12])
def test_both_tails_reach_one_over_the_number_of_ranked_rows(depth):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    y = np.round(np.exp(X[:, 0] + rng.normal(size=4000)) * (rng.random(4000) < 0.7), 1)
    model = UniversalCPS(depth=depth).fit(X, y)
    dist, ranked = model.predict_distribution(X[:300]), 4000 - len(model.tuning_indices_)
    assert_allclose([dist.cdf(-1, tau=1), dist.sf(1e9, tau=0)], 1 / (ranked + 1))
    assert np.isfinite(dist.interval(0.999)).all()


def test_other_cells_extremes_stay_out_of_the_moments():
    X = np.repeat([[0.1], [0.9]], 400, axis=0)
    y = np.random.default_rng(0).random(800) + 1e6 * (X[:, 0] > 0.5)
    dist = UniversalCPS(first_column, depth=1).fit(X, y).predict_distribution(X[:1])
    assert dist.breakpoints().max() > 1e6
    assert max(dist.mean(), dist.std(), dist.expect(np.abs), dist.sample(5000, rng=0).max()) < 1


def test_depth_zero_is_dempster_hill():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 2)), rng.poisson(5, 200)
    model = UniversalCPS(depth=0).fit(X, y)
    baseline = DempsterHill().fit(None, np.delete(y, model.tuning_indices_))
    labels = [np.arange(12)]
    assert_allclose(
        model.predict_distribution([[1e9, 0]]).cdf(labels, 0.3),
        baseline.predict_distribution(None).cdf(labels, 0.3),
    )


@both_variants
def test_each_online_step_equals_the_definition_as_cells_refine(mondrian):
    rng = np.random.default_rng(2)
    X, taus = rng.normal(size=(520, 2)), rng.random(520)
    X[::23, 1] = np.nan
    X[200::9, 0] *= 1000
    y = np.round(X[:, 0].clip(-3, 3) + rng.normal(size=520))
    online = UniversalCPS(mondrian=mondrian).predict_online(X, y, tau=taus).pit
    assert_array_equal(online[:128], taus[:128])
    model, depths = UniversalCPS(mondrian=mondrian).partial_fit(X[:128], y[:128]), set()
    for step in range(128, 520):
        expected = literal_model(model, X[:step], y[:step])(X[step], y[step], taus[step])
        assert online[step] == pytest.approx(expected, abs=1e-13)
        depths.add(model.partial_fit(X[step : step + 1], y[step : step + 1]).depth_)
    assert depths == {0, 1, 2, 3}


def test_online_values_are_independent_over_all_orders():
    """The last three steps, during which one cell fills, fall evenly into the 8 octants."""
    X, y = np.repeat([[0.1], [0.9]], [8, 2], axis=0), np.array([0, 0, 1, 1, 1, 2, 2, 2, 0, 2.0])
    start = UniversalCPS(first_column, depth=1).partial_fit(np.zeros((32, 1)), np.arange(32) % 4)
    saved = pickle.dumps(start)
    X, y = np.vstack([X, [[0.1]]]), np.append(y, 1.0)
    taus = (np.arange(2520) + 0.5) / 2520

    def share_below_half(known, row):
        model = pickle.loads(saved).partial_fit(X[known], y[known])
        dist = model.predict_distribution(X[[row] * len(taus)])
        return np.mean(dist.cdf(y[row], taus) <= 0.5)

    shares = {}
    octants = Counter()
    orders = list(itertools.permutations(range(11), 3))
    for last in orders:
        keys = [(frozenset(last[step:]), last[step]) for step in range(3)]
        for later, row in set(keys) - shares.keys():
            shares[later, row] = share_below_half(sorted(set(range(11)) - later), row)
        for octant in itertools.product([0, 1], repeat=3):
            chances = [abs(side - shares[key]) for side, key in zip(octant, keys, strict=True)]
            octants[octant] += np.prod(chances) / len(orders)
    assert_allclose(list(octants.values()), 1 / 8, atol=1e-3)


@both_variants
@pytest.mark.parametrize("depth", ["auto", 9])
def test_chunks_and_pickles_do_not_change_a_stream(mondrian, depth):
    rng = np.random.default_rng(3)
    X = np.empty((3000, 2), object)
    X[:, 0] = [f"w{rng.integers(1 + step // 20)}" for step in range(3000)]
    X[:, 1] = np.where(rng.random(3000) < 0.1, np.nan, rng.normal(size=3000))
    y, taus = rng.poisson(3, 3000), rng.random(3000)
    whole = UniversalCPS(depth=depth, mondrian=mondrian)
    expected = whole.predict_online(X, y, tau=taus).pit
    model = UniversalCPS(depth=depth, mondrian=mondrian)
    for start, stop in itertools.pairwise([0, 1, 50, 127, 129, 130, 900, 2000]):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[start:stop], y[start:stop])))
    held = model.predict_distribution(X[:50])
    before = held.crps(y[:50])
    assert_array_equal(
        model.predict_online(X[2000:], y[2000:], tau=taus[2000:]).pit, expected[2000:]
    )
    assert_array_equal(model.predict(X), whole.predict(X))
    assert_array_equal(held.crps(y[:50]), before)


def test_the_depth_and_the_cells_both_grow():
    model, rng = UniversalCPS(first_column, mondrian=True), np.random.default_rng(0)
    depths = []
    for added in 10 ** np.arange(2, 7):
        depths.append(model.partial_fit(rng.random((added, 1)), np.zeros(added)).depth_)
    assert np.all(np.diff(depths) > 0)
    assert np.all(np.diff(np.cumsum(10 ** np.arange(2, 7)) / 2.0 ** np.array(depths)) > 0)


def test_a_given_code_takes_any_objects_and_outlives_its_setting():
    objects = [{"items": set(range(count % 7))} for count in range(200)]
    model = UniversalCPS(lambda batch: [len(one["items"]) / 8 for one in batch], depth=3)
    model.fit(objects, np.arange(200) % 7).set_params(code=None, depth=1)
    assert_array_equal(model.cells(objects[:7]).cell, range(7))
    assert_array_equal(model.predict(objects[:7]), range(7))
    assert_array_equal(model.codes(objects[5:6], 5), [[1, 0, 1, 0, 0]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"code": lambda X: X[:, 0] + 0.5}, r"code\(X\) has 1.25 at row 3"),
        ({"code": lambda X: X[:, 0] * np.nan}, r"code\(X\) has NaN at row 0"),
        ({"code": lambda X: X[1:, 0]}, "one number for each of the 4 objects"),
        ({"code": "hash"}, "code is 'hash'"),
        ({"depth": 63}, "at most 62"),
        ({"depth": -1}, "depth is -1"),
        ({"depth": "deep"}, "depth is 'deep'"),
        ({"mondrian": "yes"}, "mondrian is 'yes'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        UniversalCPS(**settings).fit(np.arange(4)[:, None] / 4, np.arange(4))


def test_an_oversized_listing_of_codes_is_refused():
    model = UniversalCPS().fit([[0.0], [1.0]], [0.0, 1.0])
    with pytest.raises(MemoryError, match="fewer bits"):
        model.codes([[0.0]], 10**15)


def test_a_warm_up_has_no_cells():
    model = UniversalCPS().partial_fit([[1.0]], [1.0])
    assert model.depth_ == 0
    with pytest.raises(NotFittedError, match="1 of the 128 rows"):
        model.cells([[1.0]])
    with pytest.raises(ValueError, match="code was changed"):
        model.set_params(code=first_column).partial_fit([[1.0]], [1.0])
