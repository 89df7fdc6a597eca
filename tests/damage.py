"""Seeded damage to saved state, behind a checksum that is right again."""

import contextlib
import pickle
import warnings
from pathlib import Path

import cps_rs
import numpy as np
from cps_rs._saving import FORMAT_VERSION
from cps_rs._saving.format import checksum

import saved_objects
from systems import answers, data

FOLDER = Path(__file__).parent / "saved" / f"v{FORMAT_VERSION}"
PATHS = sorted(FOLDER.rglob("*.pickle"))
NUMBERS = [0, 1, -1, 3, 70, 2**31, 10**12, 0.5, 1e300, np.nan, np.inf]


def places(state, path=()):
    """The path to every value, with that value. A long list shows its ends alone."""
    if isinstance(state, dict | list | tuple):
        keys = list(state) if isinstance(state, dict) else sorted({0, len(state) - 1})
        for key in keys if len(state) else ():
            yield (*path, key), state[key]
            yield from places(state[key], (*path, key))


def replaced(state, path, value):
    """Without that entry, if the value is an ellipsis."""
    if not path:
        return value
    own = dict(state) if isinstance(state, dict) else list(state)
    own[path[0]] = replaced(state[path[0]], path[1:], value)
    if own[path[0]] is ...:
        del own[path[0]]
    return type(state)(own)


def changes(value, others, rng):
    number = NUMBERS[rng.integers(len(NUMBERS))]
    found = [..., others[rng.integers(len(others))]]
    if isinstance(value, np.ndarray) and value.ndim:
        with np.errstate(all="ignore"):
            one, filled = value.copy(), np.full(value.shape, float(number)).astype(value.dtype)
        spot = rng.integers(max(value.size, 1))
        one.flat[spot : spot + 1] = filled.flat[:1]
        found += [one, one, filled, value[:-1], value[:0], value[..., :-1], value[::-1].copy()]
        return [*found, np.concatenate([value, value]), value[None], value.astype(np.float32)]
    if isinstance(value, list | tuple):
        return [*found, value[:0], value * 2, value[::-1]]
    return [*found, None, number, number, "os.system"]


def damaged(path, seed):
    """The class, its state with one change, and where that is."""
    rng, thing = np.random.default_rng(seed), pickle.loads(path.read_bytes())
    thing = thing[0] if isinstance(thing, tuple) else thing
    saved = thing.__getstate__()
    paths, values = zip(*places(saved["state"]), strict=True)
    at = rng.integers(len(paths))
    options = changes(values[at], values, rng)
    state = replaced(saved["state"], paths[at], options[rng.integers(len(options))])
    return type(thing), saved | {"state": state, "checksum": checksum(state)}, paths[at]


def load_and_use(path, kind, saved):
    """Any failure but a clear refusal is passed on."""
    thing = kind.__new__(kind)
    with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
        thing.__setstate__(saved)
        if isinstance(thing, cps_rs.Evaluation | cps_rs.Comparison | cps_rs.OnlineResult):
            return
        if path.parent != FOLDER:
            saved_objects.story(path.stem, thing)
        else:
            answers(thing.partial_fit(*data(5)), data(5)[0])
