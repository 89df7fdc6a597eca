"""Pickling, and the promise that a released pickle opens in every later release.

Run this file as a script to write the fixtures of a new format version. Old ones are never redone.
"""

import copy
import io
import pickle
from pathlib import Path

import cps_rs
import joblib
import numpy as np
import pytest
from cps_rs import SplitCPS, UniversalCPS, _core, _saving
from cps_rs._saving.format import checksum
from hypothesis import given
from hypothesis import strategies as st

import saved_objects
from saved_objects import named_code, private_names
from systems import SYSTEMS, answers, data, every_system, fitted, make

FIXTURES = Path(__file__).parents[1] / "saved"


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


def saved_system(saved):
    state = saved["state"]
    return (state.get("fitted") or state["source"])["system"]


@every_system
def test_newer_and_damaged_state_is_refused(name):
    model, X, _ = fitted(name)
    for thing in (model, model.predict_distribution(X)):
        with pytest.raises(ValueError, match=r"newer .* upgrade"):
            load(type(thing), {**thing.__getstate__(), "format_version": 99})
        for state in (None, {}, {"format_version": 1}, {"format_version": 2}):
            with pytest.raises(ValueError, match="damaged"):
                load(type(thing), state)
        state = thing.__getstate__()
        arrays = saved_system(state)["arrays"]
        arrays["labels" if "labels" in arrays else "scores"][3] += 1
        with pytest.raises(ValueError, match=r"damaged .*checksum"):
            load(type(thing), state)


@every_system
@pytest.mark.parametrize("field", ["tuning_indices", "columns", "encoder", "waiting", "limits"])
def test_a_changed_field_is_refused(name, field):
    model, _, _ = fitted(name)
    state = model.__getstate__()
    state["state"]["fitted"][field] = [7]
    with pytest.raises(ValueError, match=r"damaged .*checksum"):
        load(type(model), state)


@every_system
@given(choices=st.data())
def test_damage_behind_a_right_checksum_never_panics(name, choices):
    model, X, y = fitted(name, rows=60)
    state = model.partial_fit(X[:2], y[:2]).__getstate__()
    arrays = saved_system(state)["arrays"]
    key = choices.draw(st.sampled_from(sorted(arrays)))
    value = choices.draw(st.sampled_from([np.nan, -1.0, 0.0, 0.5, 1.0, 3.0, 70.0, 4e9, 1e300]))
    damage = choices.draw(st.sampled_from(["drop", "shorten", "fill", "first"]))
    if damage == "drop":
        del arrays[key]
    elif damage == "shorten":
        arrays[key] = arrays[key][:-1]
    else:
        arrays[key][: None if damage == "fill" else 1] = value
    state["checksum"] = checksum(state["state"])
    try:
        found = answers(load(type(model), state).partial_fit(X, y), X)
    except ValueError, MemoryError:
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
    # Format 1's UniversalCPS gave all of a cell's extreme labels one score, and so one Q.
    has_new_tails = path.parent.name == "v1" and path.stem in ("universal", "warming_up")
    for opened in (pickle.loads(pickle.dumps(model)), model):
        found = story(opened)
        is_kept = np.ones(found.shape, dtype=bool)
        is_kept[:, -1] = np.abs(expected[:, -1] - 0.5) < 0.4 if has_new_tails else True
        np.testing.assert_allclose(found[is_kept], expected[is_kept], rtol=1e-7)


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/other/*.pickle")), ids=lambda path: path.stem
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_other_released_objects_open_whole_and_are_saved_anew(path):
    thing, expected = pickle.loads(path.read_bytes()), np.loadtxt(path.with_suffix(".txt"))
    assert not private_names(thing)
    for opened in (pickle.loads(pickle.dumps(thing)), thing):
        found = saved_objects.story(path.stem, opened)
        if path.parts[-3] == "v2" and path.stem.endswith("_wild"):
            # Format 2 left a far label out of these eight means. Q is the same.
            assert np.all(found[-9:-1] > expected[-9:-1] + 1000)
            found[-9:-1] = expected[-9:-1]
        np.testing.assert_allclose(found, expected, rtol=1e-7)
    if path.stem in saved_objects.MODELS:
        X, y = saved_objects.MODELS[path.stem][1](150, seed=2)
        assert np.isfinite(thing.partial_fit(X, y).predict_interval(X)).all()


@every_system
def test_pickles_name_public_classes_alone(name):
    model, X, y = fitted(name)
    dist = (2 * model.predict_distribution(X)).clip(0, 30)
    things = [model, make(name).partial_fit(X, y), dist, cps_rs.evaluate(dist, y.clip(0, 30))]
    assert not private_names([*things, model.predict_online(X, y), cps_rs.neg_crps])


@pytest.mark.parametrize(
    "model", [SplitCPS(), cps_rs.AutoCPS(), UniversalCPS(), cps_rs.KernelLSPM()]
)
def test_a_default_model_is_plain_data(model):
    X, y = (
        saved_objects.numeric_frame if isinstance(model, cps_rs.KernelLSPM) else saved_objects.frame
    )(300)
    modules = {module.split(".")[0] for module, _ in named_code(model.fit(X, y))}
    assert modules <= {"cps_rs", "numpy", "builtins"}
    assert not private_names(model)


@every_system
def test_a_setting_newer_than_the_pickle_takes_its_default(name):
    model, X, _ = fitted(name)
    saved = model.__getstate__()
    del saved["state"]["settings"]["bounds"]
    restored = load(type(model), {**saved, "checksum": checksum(saved["state"])})
    assert restored.get_params()["bounds"] is None
    np.testing.assert_array_equal(answers(restored, X), answers(model, X))


@pytest.mark.parametrize("model", [SplitCPS(), make("split"), make("quantiles")])
def test_a_saved_split_model_holds_no_label_and_no_object(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = 50 + X[:, 0] + rng.normal(size=400)
    model.fit(X, y)
    for thing in (model, model.predict_distribution(rng.normal(size=(1, 3)))):
        saved = pickle.dumps(thing)
        assert not any(value.tobytes() in saved for value in np.append(X, y))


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
