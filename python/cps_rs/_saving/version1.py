"""Everything that reading format 1 takes: its module paths, and its state as today's."""

import sys
from collections import namedtuple
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from .. import _core
from .._types import Floats
from .format import PART, checksum

_PUBLIC_CLASSES = {
    "_dempster_hill": "DempsterHill",
    "_drift": "DriftMonitor",
    "_estimator": "ConformalPredictiveSystem",
    "_evaluation": "Evaluation",
    "_kernel.estimator": "KernelLSPM",
    "_lspm": "LSPM",
    "_online": "OnlineResult",
    "_split.estimator": "SplitCPS",
    "_universal": "UniversalCPS",
}
#: Functions that a saved search or pipeline may hold.
_PUBLIC_FUNCTIONS = {
    "_composite": ["neg_crps", "predict_distribution"],
    "_transducer": ["conformal_transducer"],
}
_Mixed = namedtuple("_Mixed", ["values", "kinds", "words"])


class _CheckedKernel:
    _function: Any


class _OldLosses(ModuleType):
    """Looks into scikit-learn's private module only when a pickle asks for it."""

    def __getattr__(self, name: str) -> Any:
        if not name.startswith(("Cy", "__pyx")):
            raise AttributeError(name)
        return getattr(import_module("sklearn._loss._loss"), name)


def register_old_modules(package: ModuleType) -> None:
    """Lets ``pickle.load`` find what format 1 named by its private modules."""
    contents: dict[str, dict[str, Any]] = {
        "_tables.tables": {"Mixed": _Mixed},
        "_kernel.settings": {"_CheckedKernel": _CheckedKernel},
        "_distribution": {"PredictiveDistribution": package.PredictiveDistribution},
    }
    for path, name in _PUBLIC_CLASSES.items():
        contents[path] = {name: getattr(package, name)}
    for path, names in _PUBLIC_FUNCTIONS.items():
        contents[path] = {name: getattr(package, name) for name in names}
    for path, members in contents.items():
        name = f"{package.__name__}.{path}"
        vars(sys.modules.setdefault(name, ModuleType(name))).update(members)
    # The default trees were scikit-learn's, whose older releases pickle a loss under this name.
    sys.modules.setdefault("_loss", _OldLosses("_loss"))


def wrote(saved: Any) -> bool:
    """`OnlineResult` and `Evaluation` were saved as their bare fields."""
    if not isinstance(saved, dict):
        return False
    if "format_version" not in saved:
        return "pit" in saved or "coverage" in saved
    return type(saved["format_version"]) is int and saved["format_version"] == 1


def migrate(saved: dict[str, Any]) -> Any:
    if "format_version" not in saved:
        return saved
    if "settings" in saved:
        fitted = saved["fitted"] and _fitted(saved["fitted"], saved["settings"])
        return {"settings": saved["settings"], "fitted": fitted}
    if saved.get("kind") == "drift":
        arrays = _arrays(saved)
        return {**arrays, "false_alarm": arrays["false_alarm"].item()}
    return {"source": _source(saved), "index": None}


def _part(part: str, /, **fields: Any) -> dict[Any, Any]:
    return {PART: part, **fields}


def _arrays(packed: dict[str, Any]) -> dict[str, Floats]:
    arrays = {
        name: np.require(array, np.float64, ["C", "A", "E"])
        for name, array in packed["arrays"].items()
    }
    if checksum([packed["kind"], sorted(arrays.items())]) != packed["checksum"]:
        raise ValueError("its arrays do not match their checksum")
    return arrays


def _system(packed: dict[str, Any]) -> Any:
    arrays, kernel = _arrays(packed), packed.get("callback")
    if packed["kind"] != "pooled":
        callback = kernel and _part("checked_kernel", function=kernel._function)
        return _part("system", kind=packed["kind"], arrays=arrays, callback=callback)
    labels = arrays["labels"]
    if not arrays["width"].item():
        return _core.dempster_hill().learned(np.empty((len(labels), 0)), labels)
    system = _core.calibrator(arrays["tuning_labels"])
    return system.learned(_split_objects(arrays["objects"].reshape(-1, 4)), labels)


def _split_objects(objects: Floats) -> Floats:
    prediction, scale, group, rounding = objects.T
    weight, uniform = np.ones(len(objects)), np.full(len(objects), np.nan)
    return np.column_stack([group, rounding, weight, uniform, scale, prediction])


def _source(saved: dict[str, Any]) -> Any:
    if "inner" in saved:
        arrays = _arrays(saved["target"])
        (domain, images, limits), (unit, is_single) = arrays["ends"], arrays["rounding"]
        fields = {"domain": domain, "images": images, "limits": limits, "unit": float(unit)}
        target = _part(
            "target", transformer=saved["transformer"], is_single=bool(is_single), **fields
        )
        inner = _source(saved["inner"])
        return _part("mapped_source", inner=inner, label_map=target, limits=arrays["limits"])
    arrays = _arrays(saved["rows"])
    objects = arrays["objects"]
    if saved["machine"]["kind"] == "pooled" and objects.shape[1]:
        objects = _split_objects(objects)
    system = _system(saved["machine"])
    return _part("system_source", system=system, objects=objects, limits=arrays.get("limits"))


def _fitted(saved: dict[str, Any], settings: dict[str, Any]) -> Any:
    fields = [saved[name] for name in ("tuning_indices", "width", "names", "tuned", "waiting")]
    if checksum([saved["machine"]["kind"], *fields]) != saved["checksum"]:
        raise ValueError("its columns and tuning do not match their checksum")
    tuned = saved["tuned"]
    return _part(
        "fitted",
        system=_system(saved["machine"]),
        columns=_part("columns", width=saved["width"], names=saved["names"]),
        tuning_indices=np.array(saved["tuning_indices"], dtype=np.intp),
        encoder=None if tuned is None else _encoder(saved["machine"]["kind"], tuned),
        waiting=tuple(
            (
                _part("mixed", **batch._asdict()) if isinstance(batch, _Mixed) else batch,
                labels,
                None,
            )
            for batch, labels in saved["waiting"]
        ),
    )


def _encoder(kind: str, tuned: dict[str, Any]) -> Any:
    if kind == "least_squares":
        return _part("plain_encoder")
    if kind == "kernel":
        warps, is_scaled, noise_slopes = tuned["embedding"]
        return _part(
            "kernel_encoder",
            column_warps=warps,
            is_scaled=is_scaled,
            noise_slopes=noise_slopes,
            exact_rows=tuned["exact_rows"],
            components=tuned["components"],
            chosen={name: value for name, value in tuned.items() if name.endswith("_")},
        )
    if kind == "universal":
        if tuned["code"] is not None:
            return _part("given_code", code=tuned["code"])
        words = {at: _part("vocabulary", **own) for at, own in tuned["vocabularies"].items()}
        return _part("universal_encoder", kinds=tuned["kinds"], vocabularies=words)
    return _split_encoder(tuned) if tuned else _part("no_objects")


def _split_encoder(tuned: dict[str, Any]) -> Any:
    layout = tuned["layout"] and _part("ranked_words", **tuned["layout"])
    regressor, scale = tuned["estimator_"], tuned["scale_"]
    if tuned["is_default"]:
        regressor = _part("boosted_regressor", layout=layout, trees=_boosted(regressor))
    if tuned["error_size"] is not None and tuned["is_automatic"]:
        scale = _part(
            "boosted_scale", layout=layout, trees=_boosted(scale), size=tuned["error_size"]
        )
    elif scale is not None:
        scale = _part("given_scale", model=scale, error_size=tuned["error_size"])
    model = _part("point_model", response=_part("response", models=[regressor]), scale=scale)
    bins = None
    if tuned["groups"] is not None:
        bins = _part("function_bins", function=tuned["groups"])
    elif tuned["bin_edges_"] is not None:
        bins = _part("prediction_bins", edges=tuned["bin_edges_"])
    reader = _part("untouched_reader")
    return _part(
        "calibrator_encoder", table_reader=reader, model=model, bins=bins, ratio=None, key=0
    )


def _boosted(model: Any) -> Any:
    """scikit-learn's boosted trees as ours, which open in any release of either."""
    trees = [predictors[0].nodes for predictors in model._predictors]
    roots = np.cumsum([0, *map(len, trees)])[:-1]
    old = np.concatenate(trees)
    firsts, is_cut = np.repeat(roots, list(map(len, trees))), old["is_leaf"] == 0
    # Each right child must follow its left, and each tree's nodes must lie together.
    children = np.column_stack([old["left"], old["right"]]) + firsts[:, None]
    order = np.concatenate([roots, children[is_cut].ravel()]).astype(np.intp)
    order = order[np.argsort(firsts[order], kind="stable")]
    places = np.argsort(order)
    left = np.where(is_cut, places[children[:, 0]], places)
    columns = np.where(is_cut, old["feature_idx"], 0)
    edges, thresholds = [], np.full(len(old), 255)
    for column in range(model.n_features_in_):
        own = is_cut & (columns == column)
        cuts, thresholds[own] = np.unique(old["num_threshold"][own], return_inverse=True)
        edges.append(cuts)
    return _part(
        "boosted",
        edges=np.concatenate(edges),
        edge_starts=np.cumsum([0, *map(len, edges)]).astype(np.uint32),
        roots=roots.astype(np.uint32),
        left=left[order].astype(np.uint32),
        categories=np.zeros(len(old), np.uint32),
        column=columns[order].astype(np.uint16),
        threshold=thresholds[order].astype(np.uint8),
        shift=np.zeros(len(old), np.uint8),
        values=old["value"][order],
        offset=float(np.ravel(model._baseline_prediction)[0]),
    )
