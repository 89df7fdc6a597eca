"""Pickling, and the promise that a released pickle opens in every later release.

Run this file as a script to write the fixtures of a new format version. Old ones are never redone.
Use the oldest supported NumPy for that, since it cannot read the arrays that later ones pickle.
"""

import copy
import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
from cps_rs import UniversalCPS, _core, _saving
from hypothesis import given
from hypothesis import strategies as st

from systems import SYSTEMS, answers, data, every_system, fitted, make

FIXTURES = Path(__file__).parent / "saved"


def through_joblib(thing):
    file = io.BytesIO()
    joblib.dump(thing, file)
    file.seek(0)
    return joblib.load(file)


@every_system
@pytest.mark.parametrize(
    "copier", [lambda thing: pickle.loads(pickle.dumps(thing)), through_joblib, copy.deepcopy]
)
def test_models_and_distributions_survive(name, copier):
    model, X, y = fitted(name)
    model.partial_fit(X[:3], y[:3])
    restored = copier(model)
    np.testing.assert_array_equal(answers(restored, X), answers(model, X))
    np.testing.assert_array_equal(restored.tuning_indices_, model.tuning_indices_)
    assert vars(restored).keys() == vars(model).keys()
    dist = model.predict_distribution(X).clip(0, 30)[2:]
    np.testing.assert_array_equal(copier(dist).crps(y[2:]), dist.crps(y[2:]))
    assert repr(copier(make(name))) == repr(make(name))


@every_system
def test_a_memory_mapped_model_can_go_on_learning(name, tmp_path):
    model, X, y = fitted(name)
    joblib.dump(model, tmp_path / "model")
    restored = joblib.load(tmp_path / "model", mmap_mode="r").partial_fit(X, y)
    np.testing.assert_array_equal(answers(restored, X), answers(model.partial_fit(X, y), X))


def load(kind, state):
    thing = kind.__new__(kind)
    thing.__setstate__(state)
    return thing


@every_system
def test_newer_and_damaged_state_is_refused(name):
    model, X, _ = fitted(name)
    for thing in (model, model.predict_distribution(X)):
        with pytest.raises(ValueError, match=r"newer .* upgrade"):
            load(type(thing), {**thing.__getstate__(), "format_version": 99})
        for state in (None, {}, {"format_version": 1}):
            with pytest.raises(ValueError, match="damaged"):
                load(type(thing), state)
        state = thing.__getstate__()
        state.get("fitted", state)["machine"]["arrays"]["labels"][3] += 1
        with pytest.raises(ValueError, match=r"damaged .*checksum"):
            load(type(thing), state)


@every_system
@pytest.mark.parametrize("field", ["tuning_indices", "width", "names", "tuned", "waiting"])
def test_a_changed_field_is_refused(name, field):
    model, _, _ = fitted(name)
    state = model.__getstate__()
    state["fitted"][field] = [7]
    with pytest.raises(ValueError, match=r"damaged .*checksum"):
        load(type(model), state)


@every_system
@given(choices=st.data())
def test_damage_behind_a_right_checksum_never_panics(name, choices):
    model, X, y = fitted(name, rows=60)
    state = model.partial_fit(X[:2], y[:2]).__getstate__()
    kind, arrays = _saving.unpack(state["fitted"]["machine"])
    key = choices.draw(st.sampled_from(sorted(arrays)))
    value = choices.draw(st.sampled_from([np.nan, -1.0, 0.0, 0.5, 1.0, 3.0, 70.0, 4e9, 1e300]))
    damage = choices.draw(st.sampled_from(["drop", "shorten", "fill", "first"]))
    if damage == "drop":
        del arrays[key]
    elif damage == "shorten":
        arrays[key] = arrays[key][:-1]
    else:
        arrays[key][: None if damage == "fill" else 1] = value
    state["fitted"]["machine"] = _saving.pack(kind, arrays)
    try:
        found = answers(load(type(model), state).partial_fit(X, y), X)
    except (ValueError, MemoryError):
        return
    assert not np.isnan(found).any()


def story(model):
    """What a model says, and what it says once its stream has gone on."""
    X, y = data(20, seed=2)
    return np.column_stack([answers(model, X), model.predict_online(X, y, tau=0.3).pit])


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.pickle")), ids=lambda path: path.stem)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_released_pickles_open_whole(path):
    model, dist = pickle.loads(path.read_bytes())
    expected = np.loadtxt(path.with_suffix(".txt"))
    np.testing.assert_allclose(dist.crps(3.0), expected[:, 4], rtol=1e-7)
    np.testing.assert_allclose(story(model), expected, rtol=1e-7)


@every_system
def test_the_current_format_has_a_fixture(name):
    assert (FIXTURES / f"v{_saving.FORMAT_VERSION}" / f"{name}.pickle").exists()


def test_the_core_refuses_a_kind_it_does_not_know():
    with pytest.raises(ValueError, match="no system is called"):
        _core.restore("oracle", {})


def write_fixture(path, model):
    if not path.exists():
        dist = model.predict_distribution(data(20, seed=2)[0])
        path.write_bytes(pickle.dumps((model, dist), protocol=4))
        np.savetxt(path.with_suffix(".txt"), story(model), fmt="%.12g")


if __name__ == "__main__":
    folder = FIXTURES / f"v{_saving.FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, model in SYSTEMS.items():
        write_fixture(folder / f"{name}.pickle", model.fit(*data(60)).partial_fit(*data(3, seed=1)))
    write_fixture(folder / "warming_up.pickle", UniversalCPS().partial_fit(*data(120)))
