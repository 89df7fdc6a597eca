"""A saved file may have been written by anyone."""

import pickle
import sys

import numpy as np
import pytest
from cps_rs import LSPM, AutoCPS, Precomputed, Selector, SplitCPS
from cps_rs._saving.format import PART, checksum
from hypothesis import settings

import damage
from saved_objects import frame, numbers

every_fixture = pytest.mark.parametrize("path", damage.PATHS, ids=lambda path: path.stem)


def load(thing, state):
    saved = thing.__getstate__() | {"state": state, "checksum": checksum(state)}
    type(thing).__new__(type(thing)).__setstate__(saved)


@every_fixture
def test_damage_behind_a_right_checksum_is_refused_or_harmless(path):
    for seed in range(2 * settings().max_examples):
        kind, saved, place = damage.damaged(path, seed)
        try:
            damage.load_and_use(path, kind, saved)
        except BaseException as error:
            pytest.fail(f"seed {seed} changed {place}, and got {error!r}")


@every_fixture
def test_the_checksum_covers_the_data_of_every_part(path):
    thing = pickle.loads(path.read_bytes())
    saved = (thing[0] if isinstance(thing, tuple) else thing).__getstate__()
    for place, value in damage.places(saved["state"]):
        is_array = isinstance(value, np.ndarray) and value.ndim
        if (is_array or isinstance(value, str)) and len(value):
            changed = damage.replaced(saved["state"], place, value[:-1])
            assert checksum(changed) != saved["checksum"], place


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("tuning_indices", lambda own: own[None]),
        ("fill_ins", lambda own: own[:, 1:]),
        ("numeric", lambda own: own + 10**12),
        ("quantiles", lambda own: own[:1]),
        ("slopes", lambda own: np.append(own, 1.0)),
        ("encoder", lambda own: own["model"]),
    ],
)
def test_sizes_and_indices_that_disagree_are_refused_as_they_load(name, change):
    model = AutoCPS(["boost"]).fit(*frame(100))
    state = model.__getstate__()["state"]
    place, value = next(own for own in damage.places(state) if own[0][-1] == name)
    with pytest.raises(ValueError, match="damaged"):
        load(model, damage.replaced(state, place, change(value)))


@pytest.mark.parametrize("name", ["this", "this.s", "os.system", "builtins.eval"])
def test_a_part_is_never_imported_by_its_name(name):
    with pytest.raises(ValueError, match="damaged"):
        load(LSPM(), {"settings": {}, "fitted": {PART: name}})
    assert "this" not in sys.modules


class Spy:
    def __init__(self):
        self.calls = 0

    def __call__(self, *arguments, **keywords):
        self.calls += 1

    attributes = quantiles = predict = __call__


def test_loading_calls_no_object_of_the_file():
    spy, model = Spy(), SplitCPS().fit(*numbers(100))
    state = model.__getstate__()["state"]
    for place, value in damage.places(state):
        if isinstance(value, dict) and PART in value:
            with pytest.raises(ValueError, match="damaged"):
                load(model, damage.replaced(state, place, spy))
    for thing in (Precomputed(), Selector()):
        with pytest.raises(ValueError, match="damaged"):
            load(thing, {"predict" if isinstance(thing, Precomputed) else "select": spy})
    with pytest.raises(ValueError, match="damaged"):
        load(model, {**state, "settings": {"_commit": spy}})
    assert not spy.calls


def test_state_that_holds_itself_is_refused():
    saved = LSPM().__getstate__()
    saved["state"]["fitted"] = saved["state"]
    with pytest.raises(ValueError, match="damaged"):
        LSPM().__setstate__(saved)
