"""From training rows to a `Fitted`: all at once, or as a stream. Nothing here changes a model."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core, _seeds
from .._distribution.online import Recorder
from .._models import far_labels
from .._tables import arrays, frames, readers, review, schema, twins
from .._tables.columns import Columns
from .._tables.groups import Groups
from .._types import Floats, Indices, Table
from . import splitting, within
from .parts import Encoder, Fitted, Recipe, Tuning
from .within import Partition

type _Hashes = NDArray[np.uint64]


class CheckedRows(NamedTuple):
    """The checked rows of one call."""

    batch: Table
    labels: Floats
    groups: Groups | None
    columns: Columns
    limits: Floats | None
    label_name: str | None

    @classmethod
    def read(
        cls, X: Table, y: Any, groups: Any, batch: Table, columns: Columns, limits: Floats | None
    ) -> CheckedRows:
        labels, index = arrays.labels(y), frames.index_of(X)
        batch = np.empty((len(labels), 0)) if batch is None else batch
        if arrays.length(batch) != len(labels):
            raise ValueError(
                f"X has {arrays.length(batch)} rows and y has {len(labels)}, which are "
                "inconsistent numbers of samples; give one label per row"
            )
        frames.check_aligned(index, y, "y")
        if limits is not None:
            low, high = limits[0].tolist()
            hint = f"that is outside bounds={low, high}; drop the row, or widen the bounds"
            arrays.within(labels, "y", low, high, hint)
        if groups is not None:
            frames.check_aligned(index, groups, "groups")
            groups = Groups.complete(groups, len(labels))
        name = None if isinstance(y, np.ndarray) else frames.name_of(y)
        return cls(batch, labels, groups, columns, limits, name if isinstance(name, str) else None)


def roles(
    recipe: Recipe,
    n_rows: int,
    groups: Groups | None,
    has_target: bool,
    partitions: Sequence[Partition],
) -> tuple[Indices, Indices]:
    """The rows of a call to `fit` that tune, and those that are ranked."""
    count = n_rows if groups is None else len(groups.names)
    tuning, ranked = splitting.draw(count, recipe.tuning_size(count, has_target), recipe.seed)

    def rows_of(units: Indices) -> Indices:
        if groups is None:
            return units
        return splitting.one_row_each(groups, units, _seeds.key(recipe.seed, "random_state"), 0)

    if partitions:
        tuning, ranked = splitting.rank_more(
            tuning,
            ranked,
            lambda pilot: within.ranked_size(partitions, rows_of(pilot)),
            recipe.seed,
        )
    if groups is not None:
        tuning = np.flatnonzero(np.isin(groups.codes, tuning))
    return tuning, rows_of(ranked)


def fit(recipe: Recipe, rows: CheckedRows, keywords: Mapping[str, Any], target: Table) -> Fitted:
    batch, labels, groups, columns, limits, name = rows
    recipe.check_any_role(batch, target is not None)
    keywords = {name: _checked(name, value, len(labels)) for name, value in keywords.items()}
    partitions = recipe.partitions(batch)
    tuning, ranked = roles(recipe, len(labels), groups, target is not None, partitions)
    own_groups = None if groups is None else np.unique(groups.codes[tuning], return_inverse=True)[1]
    own_keywords = readers.cut(keywords, tuning, len(labels))
    own, weights = recipe.reader.take(batch, tuning), _weights(keywords, tuning, len(labels))
    try:
        own_weights = None if weights is None else weights[tuning]
        with schema.quietly():
            system, encoder = recipe.tune(
                Tuning(
                    own,
                    labels[tuning],
                    tuning,
                    len(labels),
                    own_groups,
                    own_keywords,
                    target,
                    own_weights,
                )
            )
    except ValueError:
        # An error from all the rows names the row as the user counts it.
        recipe.check([batch], labels)
        raise
    _review(encoder, batch, labels, len(tuning) > 0 and groups is None)
    within.warn_of_short_groups(partitions, ranked)
    with schema.quietly():
        objects = _encode(encoder, system, batch, ranked)
        groupings = tuple(
            own.learned(own.membership(batch).bins[ranked], objects, labels[ranked])
            for own in within.groupings(recipe.within, system)
        )
        system = _with_ranked(encoder, system, rows, ranked, objects, weights)
        if groups is not None:
            others = np.delete(np.arange(len(labels)), tuning)
            system = _with_grouped(encoder, system, rows, others, weights)
    known = None if groups is None else np.sort(groups.hashes())
    passed_over = len(labels) - system.seen
    return Fitted(system, columns, tuning, encoder, (), limits, known, passed_over, name, groupings)


def _review(encoder: Encoder, batch: Table, labels: Floats, may_have_twins: bool) -> None:
    """Any row may bring a warning or a refusal, whichever role it drew. None changes the model."""
    if encoder.table_schema is not None:
        review.review(encoder.table_schema, batch)
    if may_have_twins:
        twins.warn_of_twins(batch, labels)


def _weights(keywords: Mapping[str, Any], tuning: Indices, count: int) -> Floats | None:
    if "sample_weight" not in keywords or not len(tuning):
        return None
    weights = np.broadcast_to(arrays.floats(keywords["sample_weight"], "sample_weight"), count)
    if not weights[tuning].max() > 0:
        raise ValueError("sample_weight is zero for every tuning row; give more rows some weight")
    if not np.ptp(weights):
        return None
    weights = weights / weights[tuning].max()
    return np.asarray(weights / weights[tuning].mean())


def _report_far_labels(
    system: _core.FittedSystem, objects: Floats, labels: Floats, rows: Indices
) -> None:
    if system.is_estimating and (far := _core.far_rows(system, objects, labels)):
        far_labels.report(rows[far], labels[far])


def _with_ranked(
    encoder: Encoder,
    system: _core.FittedSystem,
    rows: CheckedRows,
    ranked: Indices,
    objects: Floats,
    weights: Floats | None,
) -> _core.FittedSystem:
    labels = rows.labels if _is_all(ranked, rows.labels) else rows.labels[ranked]
    if not (system.is_estimating and len(ranked)):
        return encoder.learn(system, objects, labels)
    if rows.groups is not None:
        return _core.calibrated(system, objects, labels, weights=0 * labels, ranks=True)
    _report_far_labels(system, objects, labels, ranked)
    if weights is not None:
        return _core.calibrated(system, objects, labels, weights=weights[ranked], ranks=True)
    system = encoder.learn(system, objects, labels)
    return encoder.levelled(system, encoder.reader.take(rows.batch, ranked), objects, rows.labels)


def _with_grouped(
    encoder: Encoder,
    system: _core.FittedSystem,
    rows: CheckedRows,
    chosen: Indices,
    weights: Floats | None,
) -> _core.FittedSystem:
    """One row of a group is ranked, but all of them count in the crisp distribution."""
    if not (system.is_estimating and len(chosen)):
        return system
    objects = encoder.encode(encoder.reader.take(rows.batch, chosen), system)
    labels = rows.labels[chosen]
    _report_far_labels(system, objects, labels, chosen)
    own = np.ones(len(chosen)) if weights is None else weights[chosen]
    return _core.calibrated(system, objects, labels, weights=own, ranks=False)


def _checked(name: str, value: Any, count: int) -> Any:
    """Weights are checked before they are cut, when their rows are still the user's."""
    if name.rpartition("__")[2] != "sample_weight" or np.isscalar(value):
        return value
    hint = "a weight must be finite and at least 0"
    weights = arrays.within(value, name, 0.0, arrays.LARGEST_LABEL, hint)
    if weights.shape not in ((count,), (count, 1)):
        raise ValueError(f"{name} has shape {weights.shape}; give one for each of {count} rows")
    return weights.reshape(count)


def stream(
    recipe_of: Callable[[], Recipe],
    fitted: Fitted | None,
    rows: CheckedRows,
    recorder: Recorder | None,
) -> Iterator[Fitted]:
    """Yields consistent states, the last of which has seen every row."""
    known, new = _with_groups(fitted, rows.groups)
    fitted = fitted or Fitted(
        _core.warm_up(),
        rows.columns,
        np.arange(0),
        None,
        (),
        rows.limits,
        label_name=rows.label_name,
    )
    ranked, before = np.arange(len(rows.labels)), fitted
    if fitted.encoder is None or rows.groups is not None:
        recipe_of().check_any_role(rows.batch, False)
    if fitted.encoder is None:
        fitted, ranked = _warm_up(recipe_of(), fitted, rows, recorder)
    if rows.groups is not None:
        chosen = np.unique(rows.groups.codes[ranked])
        earlier = before.group_count
        key = _seeds.key(recipe_of().seed, "random_state")
        passed_over = fitted.passed_over + len(ranked) - len(chosen)
        fitted = fitted._replace(known_groups=known, new_groups=new, passed_over=passed_over)
        offered, ranked = ranked, splitting.one_row_each(rows.groups, chosen, key, earlier)
    if fitted.encoder is None or not len(ranked):
        yield fitted
        return
    objects = _encode(fitted.encoder, fitted.system, rows.batch, ranked)
    labels = rows.labels if _is_all(ranked, rows.labels) else rows.labels[ranked]
    systems: Iterable[_core.FittedSystem]
    if rows.groups is not None and fitted.system.is_estimating:
        system = _with_ranked(fitted.encoder, fitted.system, rows, ranked, objects, None)
        systems = [_with_grouped(fitted.encoder, system, rows, offered, None)]
    else:
        _report_far_labels(fitted.system, objects, labels, ranked)
        systems = _advance(fitted, objects, labels, recorder)
    bins, done = [own.membership(rows.batch).bins[ranked] for own in fitted.within], 0
    for system in systems:
        steps = slice(done, done := done + system.seen - fitted.system.seen)
        groupings = tuple(
            own.learned(its[steps], objects[steps], labels[steps], recorder, fitted.limits)
            for own, its in zip(fitted.within, bins, strict=True)
        )
        fitted = fitted._replace(system=system, within=groupings)
        yield fitted


def _warm_up(
    recipe: Recipe, fitted: Fitted, rows: CheckedRows, recorder: Recorder | None
) -> tuple[Fitted, Indices]:
    """Sets the first rows aside, and tunes once there are enough. Returns the other rows."""
    is_used = np.arange(len(rows.labels)) < recipe.warm_up_size - fitted.system.seen
    groups = None
    if rows.groups is not None:
        sizes = np.bincount(rows.groups.codes)
        is_used = is_used[np.cumsum(sizes) - sizes][rows.groups.codes]
        groups = fitted.group_count + rows.groups.codes[is_used]
    used = np.flatnonzero(is_used)
    chunk = copy.deepcopy(recipe.reader.take(rows.batch, used)), rows.labels[used], groups
    *_, system = _advance(fitted, np.empty((len(used), 0)), chunk[1], recorder)
    waiting = (*fitted.waiting, chunk) if len(used) or not fitted.waiting else fitted.waiting
    tuning_indices = np.append(fitted.tuning_indices, fitted.system.seen + used)
    batches, label_chunks, group_chunks = zip(*waiting, strict=True)
    labels, encoder = np.concatenate(label_chunks), None
    if len(labels):
        recipe.check(batches, labels)
    if system.seen >= recipe.warm_up_size:
        groups = None if groups is None else np.concatenate(group_chunks)
        joined = recipe.reader.join(batches)
        with schema.quietly():
            system, encoder = recipe.tune(Tuning(joined, labels, tuning_indices, None, groups))
        _review(encoder, joined, labels, False)
        waiting, fitted = (), fitted._replace(within=within.groupings(recipe.within, system))
    fitted = Fitted(system, fitted.columns, tuning_indices, encoder, waiting, *fitted[5:])
    return fitted, np.flatnonzero(~is_used)


def _with_groups(fitted: Fitted | None, groups: Groups | None) -> tuple[_Hashes | None, _Hashes]:
    """The model's `known_groups` and `new_groups` after these, which it must not know."""
    if fitted is not None and (fitted.known_groups is None) != (groups is None):
        raise ValueError(
            "this model was fitted without groups, so it takes none; call fit to start again"
            if groups
            else "this model was fitted with groups; add whole new groups with "
            "partial_fit(X, y, groups=...)"
        )
    known = new = np.empty(0, np.uint64)
    if groups is None:
        return None, new
    if fitted is not None and fitted.known_groups is not None:
        known, new = fitted.known_groups, fitted.new_groups
    # A model of format 2 knows its groups by their types as well.
    hashes = np.array([groups.hashes(), groups.hashes(is_by_value=False)])
    found = [own.searchsorted(hashes, "right") > own.searchsorted(hashes) for own in (known, new)]
    is_known = np.any(found, axis=(0, 1))
    for code in np.flatnonzero(is_known)[:1]:
        raise ValueError(
            f"groups has {groups.names[code]!r} at row {np.argmax(groups.codes == code)}, which "
            "the model has already seen; bring all the rows of a group in one call"
        )
    new = np.sort(np.append(new, hashes[0]), kind="stable")
    if len(new) ** 2 <= len(known):
        return known, new
    return np.sort(np.append(known, new), kind="stable"), new[:0]


def _is_all(ranked: Indices, rows: Table) -> bool:
    count = arrays.length(rows)
    return len(ranked) == count and (count < 2 or not np.count_nonzero(ranked[1:] < ranked[:-1]))


def _encode(encoder: Encoder, system: _core.FittedSystem, batch: Table, ranked: Indices) -> Floats:
    if _is_all(ranked, batch):
        return encoder.encode_ranked(batch, system, system.seen)
    if not len(ranked):
        return np.empty((0, system.width))
    try:
        return encoder.encode_ranked(encoder.reader.take(batch, ranked), system, system.seen)
    except ValueError:
        # An error from all the rows names the row as the user counts it.
        encoder.encode(batch, system)
        raise


def _advance(
    fitted: Fitted, objects: Floats, labels: Floats, recorder: Recorder | None
) -> Iterator[_core.FittedSystem]:
    if recorder is None or not len(labels):
        yield fitted.system.learned(objects, labels)
    else:
        yield from recorder.run(fitted.system, objects, labels, fitted.limits)
