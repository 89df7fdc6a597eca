"""Rows that come in groups, and the keywords of `fit`."""

import datetime
import pickle
from decimal import Decimal

import cps_rs
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from cps_rs import AutoCPS, Precomputed, SplitCPS
from cps_rs._estimators import learning
from cps_rs._models.training import Training
from cps_rs.testing import bags, check_r2
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from calibrated import OUTPUTS, Line, answers, every_model, grouped, make


@st.composite
def grouped_bags(draw):
    X, y = draw(bags(min_rows=6, max_rows=14))
    others = draw(st.lists(st.integers(0, 6), min_size=len(y) - 4, max_size=len(y) - 4))
    return X, y, draw(st.permutations([0, 1, 2, 3, *others]))


@every_model
@pytest.mark.parametrize("ratio", [None, lambda X: 0.25 + X[:, 0] ** 2], ids=["plain", "weighted"])
@settings(max_examples=6)
@given(bag=grouped_bags(), seed=st.integers(0, 9))
def test_q_is_exactly_uniform_for_a_new_group(name, ratio, bag, seed):
    check_r2(make(name, calibration_size=0.6, likelihood_ratio=ratio, random_state=seed), *bag)


def test_the_exact_check_fails_a_model_that_ranks_every_row():
    class IgnoresGroups(cps_rs.DempsterHill):
        def fit(self, X, y, groups):
            return super().fit(X, y)

    with pytest.raises(AssertionError, match="R2 fails"):
        check_r2(IgnoresGroups(), *grouped(6))


def test_each_row_of_a_group_is_as_likely_to_stand_for_it():
    y, groups = np.arange(4000.0), np.arange(4000) // 4
    model = SplitCPS(Precomputed()).fit(np.zeros(2000), y[:2000], groups[:2000])
    model.partial_fit(np.zeros(2000), y[2000:], groups[2000:])
    ranked = model.predict_distribution([0.0]).breakpoints()[0].astype(int)
    assert_array_equal(ranked // 4, np.arange(1000))
    assert_allclose(np.bincount(ranked % 4), 250, atol=45)
    assert np.mean(ranked[:500] % 4 == ranked[500:] % 4) < 0.33


def test_new_groups_are_covered_where_a_split_of_rows_fails():
    covered = []
    for seed in range(25):
        (X, y, groups), (new, y_new, new_groups) = (
            grouped(40, 2 * seed + k, size=8) for k in (0, 1)
        )
        # A column that is constant in a group lets the trees learn each group's error.
        X[:, 1], new[:, 1] = groups, new_groups + 0.5
        fits = [SplitCPS().fit(X, y, own).predict_interval(new) for own in (groups, None)]
        covered.append(
            [np.mean((low <= y_new) & (y_new <= high)) for low, high in map(np.transpose, fits)]
        )
    with_groups, without = np.mean(covered, axis=0)
    assert 0.86 < with_groups < 0.94
    assert without < 0.7


@every_model
@pytest.mark.parametrize("count", [24, 25, 57])
def test_19_whole_groups_are_ranked(name, count):
    X, y, groups = grouped(count)
    model = make(name).fit(X, y, groups)
    others = np.delete(groups, model.tuning_indices_)
    assert not set(others) & set(groups[model.tuning_indices_])
    assert model.effective_rows_ == len(set(others)) == 19
    assert model.n_samples_seen_ == len(y)
    assert np.isfinite(model.predict_interval(X)).all()


class Spy(Line):
    """Records the rows, numbered by X's last column, of each fit and of what that then predicts."""

    calls = []  # noqa: RUF012

    def fit(self, X, y, **keywords):
        self.rows_ = np.asarray(X)[:, -1].astype(int)
        self.calls.append(("fit", self.rows_, keywords))
        return super().fit(X, y)

    def predict(self, X):
        self.calls.append(("predict", self.rows_, np.asarray(X)[:, -1].astype(int)))
        return super().predict(X)


def spied(kind):
    return [call[1:] for call in Spy.calls if call[0] == kind]


@pytest.fixture
def numbered():
    Spy.calls.clear()
    X, y, groups = grouped(80)
    return np.column_stack([X, np.arange(len(y))]), y, groups


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "model", [SplitCPS(Spy()), AutoCPS([Spy(), "forest"])], ids=["split", "auto"]
)
def test_no_regressor_predicts_a_group_that_it_learned(model, method, numbered):
    getattr(sklearn.clone(model), method)(*numbered)
    groups = numbered[2]
    assert len(spied("predict")) >= 4
    for learned, asked in spied("predict"):
        assert not set(groups[learned]) & set(groups[asked])


@pytest.mark.parametrize("model", [SplitCPS(), SplitCPS(Line()), AutoCPS()], ids=repr)
def test_our_own_learners_fold_by_group(model, numbered, monkeypatch):
    (X, y, groups), seen, plain = numbered, [], Training.__init__

    def record(self, features, is_code, units, *others):
        seen.append((features[:, 2].astype(int), units))
        plain(self, features, is_code, units, *others)

    monkeypatch.setattr(Training, "__init__", record)
    model.fit(X, y, groups)
    assert seen
    for rows, units in seen:
        assert len(set(zip(groups[rows], units, strict=True))) == len(set(groups[rows]))


@pytest.mark.parametrize("role", ["estimator", "scale"])
def test_a_search_by_groups_gets_them(role, numbered):
    search = GridSearchCV(Spy(), {}, cv=GroupKFold(2), refit=True)
    SplitCPS(Line()).set_params(**{role: search}).fit(*numbered)
    assert len(spied("predict")) >= 3
    for learned, asked in spied("predict"):
        assert not set(numbered[2][learned]) & set(numbered[2][asked])


@every_model
def test_a_known_group_is_refused_and_nothing_is_lost(name):
    model = pickle.loads(pickle.dumps(make(name).fit(*grouped(30))))
    X, y, groups = grouped(5, 1, first=100)
    before, seen = answers(model), model.n_samples_seen_
    for known in range(30):
        with pytest.raises(ValueError, match=f"{known} at row 3.*already seen"):
            model.partial_fit(X, y, np.where(np.arange(len(y)) == 3, known, groups))
    with pytest.raises(ValueError, match="fitted with groups"):
        model.partial_fit(X, y)
    with pytest.raises(ValueError, match="fitted with groups"):
        model.predict_online(X, y)
    with pytest.raises(ValueError, match="NaN at row 0"):
        model.partial_fit(X, y * np.nan, groups)
    assert_array_equal(answers(model), before)
    model.partial_fit(X, y, groups)
    assert (model.effective_rows_, model.n_samples_seen_) == (24, seen + len(y))
    with pytest.raises(ValueError, match="already seen"):
        model.partial_fit(X, y, groups)


@every_model
def test_a_stream_of_groups_may_be_cut_anywhere(name):
    X, y, groups = grouped(60)
    order = np.argsort(groups, kind="stable")
    X, y, groups = X[order], y[order], groups[order]
    whole, model = make(name).partial_fit(X, y, groups), make(name)
    for rows in np.split(np.arange(len(y)), np.searchsorted(groups, [1, 9, 9, 40, 41])):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], y[rows], groups[rows])))
    assert_array_equal(answers(model), answers(whole))
    tuning = set(groups[model.tuning_indices_])
    assert np.isin(groups, list(tuning)).sum() == len(model.tuning_indices_) >= 100
    assert (model.effective_rows_, model.n_samples_seen_) == (60 - len(tuning), len(y))


NOON = pd.Timestamp("2024-03-01 12:00", tz="UTC")


@pytest.mark.parametrize(
    ("first", "again"),
    [
        (np.array([7], np.int8), pd.Series([7.0])),
        ([Decimal(7)], [7]),
        ([2**60], np.array([2.0**60])),
        (pd.Categorical(["a"]), pl.Series(["a"])),
        (pl.Series([datetime.date(2024, 3, 1)]), pd.to_datetime(["2024-03-01"])),
        (pd.Series([NOON]), pd.Series([NOON.tz_convert("America/New_York")])),
        (pd.DataFrame({"store": ["a"], "week": [1]}), [("a", 1.0)]),
    ],
)
def test_a_group_is_known_in_any_container(first, again):
    model = SplitCPS(Precomputed()).fit([0.0], [1.0], first)
    with pytest.raises(ValueError, match="already seen"):
        model.partial_fit([0.0], [2.0], again)


def test_large_identifiers_stay_apart_and_no_name_is_saved():
    model = SplitCPS(Precomputed()).fit([0.0], [1.0], [2**60])
    model.partial_fit([0.0, 0.0], [2.0, 3.0], [2**60 + 1, "Ada Lovelace"])
    assert model.effective_rows_ == 3
    assert b"Lovelace" not in pickle.dumps(model)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, None, 2], "missing at row 1"),
        (np.array([1, 2, np.nan]), "missing at row 2"),
        (pd.DataFrame({"a": [1, 2, 3], "b": ["x", None, "y"]}), "missing at row 1"),
        ([1, 2], "one group for each of the 3 rows"),
        ("store", "one group for each of the 3 rows"),
        (pd.Series([1, 2, 3], index=[2, 1, 0]), "another order"),
    ],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=message):
        SplitCPS(Precomputed()).fit(pd.Series([0.0, 1.0, 2.0]), [0.0, 1.0, 2.0], groups)


def test_groups_cannot_start_midway():
    X, y, groups = grouped(30)
    with pytest.raises(ValueError, match="fitted without groups"):
        make("point").fit(X, y).partial_fit(X, y, groups)


@every_model
def test_groups_pass_through_a_pipeline(name):
    X, y, groups = grouped(30)
    expected, pipeline = (
        answers(make(name).fit(X, y, groups)),
        make_pipeline(FunctionTransformer(), make(name)),
    )
    pipeline.fit(X, y, **{f"{pipeline.steps[-1][0]}__groups": groups})
    assert_array_equal(answers(pipeline[-1]), expected)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = sklearn.clone(pipeline).fit(X, y, groups=groups)
    assert_array_equal(answers(routed[-1]), expected)


def test_routing_gives_groups_to_the_splitter_and_to_the_model():
    X, y, groups = grouped(48)
    with sklearn.config_context(enable_metadata_routing=True):
        model = SplitCPS(Line()).set_fit_request(sample_weight=True)
        found = cross_validate(
            model.set_score_request(sample_weight=False),
            X,
            y,
            cv=GroupKFold(3),
            params={"groups": groups, "sample_weight": np.ones(len(y))},
            return_estimator=True,
        )
    assert [own.effective_rows_ for own in found["estimator"]] == [19] * 3


@pytest.mark.parametrize("kind", OUTPUTS)
@pytest.mark.parametrize("container", [np.array, list, tuple, pd.Series, pl.Series])
def test_keywords_reach_every_fit_of_the_regressor(kind, container, numbered):
    X, y, groups = numbered
    rows, pair = np.arange(len(y)), [(X[:5], y[:5])]
    model = make(kind, estimator=Spy())
    model.fit(
        X,
        y,
        groups,
        sample_weight=container(rows.tolist()),
        init_score=-rows,
        eval_set=pair,
        verbose=0,
    )
    assert len(spied("fit")) == (4 if kind == "point" else 1)
    for learned, keywords in spied("fit"):
        assert_array_equal(keywords["sample_weight"], learned)
        assert_array_equal(keywords["init_score"], -learned)
        assert keywords["eval_set"] is pair
        assert keywords["verbose"] == 0


@pytest.mark.parametrize("size", [75, 100])
def test_validation_rows_are_never_cut_whatever_their_number(size, numbered):
    X, y, _ = numbered
    SplitCPS(Spy()).fit(X[:100], y[:100], X_val=X[-size:], y_val=y[-size:])
    assert [len(keywords["y_val"]) for _, keywords in spied("fit")] == [size] * 4


def test_weights_train_the_regressor_and_leave_the_ranking_alone():
    X, y, _ = grouped(40)
    weights = np.exp(y)
    model = SplitCPS(make_pipeline(Ridge()), scale=None).fit(X, y, ridge__sample_weight=weights)
    own = model.tuning_indices_
    ridge = Ridge().fit(X[own], y[own], weights[own])
    same = SplitCPS(ridge, prefit=True).fit(np.delete(X, own, 0), np.delete(y, own))
    assert_allclose(answers(model), answers(same))


def test_the_default_regressor_follows_the_weights():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 2)), rng.integers(2, size=600).astype(float)
    assert SplitCPS().fit(X, y, sample_weight=1 + 8 * y).predict(X).mean() == pytest.approx(
        0.9, abs=0.04
    )
    assert_array_equal(
        answers(SplitCPS().fit(X, y, sample_weight=np.full(600, 3))), answers(SplitCPS().fit(X, y))
    )


@pytest.mark.parametrize("name", ["point", "default"])
def test_bad_weights_are_named_by_the_users_rows(name):
    X, y, _ = grouped(10, size=4)
    for row in range(40):
        with pytest.raises(ValueError, match=f"sample_weight has -1.0 at row {row};"):
            make(name).fit(X, y, sample_weight=np.where(np.arange(40) == row, -1, 1))
    tuning, _ = learning.roles(make(name)._recipe(), 40, None, False, [])
    with pytest.raises(ValueError, match="one for each of 40 rows"):
        make(name).fit(X, y, sample_weight=np.ones(len(tuning)))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("keyword", ["groups", "X_target", "sample_weight", "eval_set"])
@pytest.mark.parametrize(
    "kind", ["LSPM", "KernelLSPM", "UniversalCPS", "DempsterHill", "AutoCPS", "SplitCPS"]
)
def test_an_estimator_that_cannot_honour_a_keyword_names_one_that_can(kind, keyword, method):
    X, y, groups = grouped(8)
    model, value = getattr(cps_rs, kind)(), X if keyword == "X_target" else groups
    takes = {"groups"} if kind in ("AutoCPS", "SplitCPS") else set()
    if takes and method == "fit":
        takes |= {"X_target", "sample_weight"}
    if keyword in takes:
        assert getattr(model, method)(X, y, **{keyword: value}).n_samples_seen_ == len(y)
        return
    with pytest.raises(ValueError, match=f"{keyword}.*(SplitCPS|pass one that does)"):
        getattr(model, method)(X, y, **{keyword: value})
    assert not hasattr(model, "tuning_indices_")


def test_a_prefit_model_refuses_weights():
    with pytest.raises(ValueError, match=r"prefit.*likelihood_ratio"):
        SplitCPS(Precomputed()).fit([1.0, 2.0], [1.0, 2.0], sample_weight=[1, 2])


@pytest.mark.parametrize("keyword", ["groups", "X_target", "sample_weight"])
def test_the_adaptive_system_names_who_takes_a_keyword(keyword):
    X, y, groups = grouped(30)
    with pytest.raises(ValueError, match=f"AdaptiveCPS cannot honour {keyword}.*SplitCPS"):
        cps_rs.AdaptiveCPS(Precomputed(0)).fit(X, y, **{keyword: groups})
