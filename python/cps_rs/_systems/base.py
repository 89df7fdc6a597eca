"""The contract that all estimators share."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from .. import _core, _saving
from .._distribution.distribution import PredictiveDistribution
from .._distribution.online import OnlineResult, Recorder
from .._distribution.source import MachineSource
from .._input import arrays, checks
from .._input.columns import Columns
from .._input.progress import progress
from .._types import Floats, Indices, Seed, Table, Tuned
from .fitted import Fitted

if TYPE_CHECKING:
    from typing_extensions import Self


class ConformalPredictiveSystem(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The methods and attributes of every cps_rs estimator.

    Attributes
    ----------
    tuning_indices_ : array of int
        Training rows that chose something, and are therefore not ranked.
    n_samples_seen_ : int
        Training rows so far, tuning rows included.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    _fitted: Fitted

    def fit(self, X: Table, y: ArrayLike) -> "Self":
        """Forgets everything and learns these rows."""
        batch, labels, columns = self._read_training(X, y, None)
        size = self._tuning_size(len(labels))
        tuning = np.arange(0)
        if size:
            rng = checks.generator(self.random_state, "random_state")
            tuning = np.sort(rng.choice(len(labels), size, replace=False))
        machine, tuned = self._tune(self._take(batch, tuning), labels[tuning], len(labels))
        # Encoding every row lets an error name the row as the user counts it.
        objects = self._encode(batch, tuned)
        if size:
            objects, labels = _without(objects, tuning), _without(labels, tuning)
        machine = self._fit_ranked(machine, objects, labels, tuned)
        self._commit(Fitted(machine, columns, tuning, tuned))
        return self

    def partial_fit(self, X: Table, y: ArrayLike) -> "Self":
        """Adds rows. It works on an unfitted model, and a refused call changes nothing."""
        while True:
            before = self.__dict__.get("_fitted")
            batch, labels, columns = self._read_training(X, y, before)
            if before is not None and before.tuned is not None:
                machine = before.machine.learned(self._encode(batch, before.tuned), labels)
                after = Fitted(machine, *before[1:])
            else:
                *_, after = self._learn(before, batch, labels, columns, None)
            # If another thread has added rows meanwhile, add these again on top of them.
            if self.__dict__.get("_fitted") is before:
                self._commit(after)
                return self

    def predict_online(
        self,
        X: Table,
        y: ArrayLike,
        *,
        confidence: ArrayLike | None = None,
        crps: bool = False,
        tau: ArrayLike | None = None,
        rng: Seed = None,
    ) -> OnlineResult:
        """For each row in turn: predicts, sees the label, and learns.

        It works on an unfitted model. A refused call learns nothing. After Ctrl-C the model holds
        the first rows of the call, and ``n_samples_seen_`` tells how far it got.

        Parameters
        ----------
        confidence : float or list of float, optional
            Also records the prediction intervals at these levels.
        crps : bool
            Also records the CRPS, which costs a pass over all breakpoints at each step.
        tau : float or array of shape (m,), optional
            The random numbers. By default they are drawn from `rng`.
        """
        before = reached = self.__dict__.get("_fitted")
        batch, labels, columns = self._read_training(X, y, before)
        recorder = Recorder(len(labels), confidence, crps, tau, rng)
        try:
            with ExitStack() as stack:
                bar = None
                for reached in self._learn(before, batch, labels, columns, recorder):  # noqa: B007
                    if 0 < recorder.done < len(labels):
                        if bar is None:
                            bar = stack.enter_context(progress(len(labels), "predict_online"))
                        bar.update(recorder.done - bar.n)
        except KeyboardInterrupt:
            if reached is not None and reached.machine.seen:
                self._commit(reached)
            raise
        if self.__dict__.get("_fitted") is not before:
            raise RuntimeError("another thread changed the model, so this stream was not learned")
        assert reached is not None
        self._commit(reached)
        return recorder.result()

    def predict(self, X: Table) -> Floats:
        """Point predictions, of shape (m,)."""
        machine, objects, _ = self._read_test(X)
        out = np.empty(len(objects))
        machine.predict(objects, out)
        return out

    def predict_distribution(self, X: Table) -> PredictiveDistribution:
        """The predictive distribution of each row's label."""
        machine, objects, is_borrowed = self._read_test(X)
        return PredictiveDistribution(
            MachineSource(machine, objects.copy() if is_borrowed else objects)
        )

    def predict_interval(self, X: Table, confidence: ArrayLike = 0.9) -> Floats:
        """Prediction intervals, of shape (m, 2), or (m, 2, k) for k levels."""
        machine, objects, _ = self._read_test(X)
        return PredictiveDistribution(MachineSource(machine, objects))._interval(
            confidence, None, "both"
        )

    @property
    def n_samples_seen_(self) -> int:
        return self._require_fitted().machine.seen

    # What a system defines. Only `_tune` has no default.

    def _check_parameters(self) -> None:
        """Refuses bad settings."""

    def _read(self, X: Table) -> Table:
        """Validates objects. The resulting batch may share memory with X."""
        return arrays.matrix(X)

    def _take(self, batch: Table, rows: Indices) -> Table:
        return batch[rows]

    def _join(self, batches: Sequence[Table]) -> Table:
        return np.concatenate(batches)

    def _check_waiting(self, batches: Sequence[Table], labels: Floats) -> None:
        """Refuses the last chunk of an unfinished warm-up if `_tune` would later fail on it."""

    def _tuning_size(self, n_rows: int) -> int:
        """How many of the rows given to `fit` are tuning rows."""
        return 0

    def _warm_up_size(self) -> int:
        """How many first rows of a stream are tuning rows."""
        return 0

    def _tune(
        self, batch: Table, labels: Floats, n_rows: int | None
    ) -> tuple[_core.FittedSystem, Tuned]:
        """A machine that has seen just these tuning rows, and all that `_encode` will need.

        `n_rows` is the number of rows given to `fit`, or None in a stream. This must not change
        the estimator, and nothing after it may read the estimator's settings, which can change.
        """
        raise NotImplementedError

    def _encode(self, batch: Table, tuned: Tuned) -> Floats:
        """The machine's objects: the batch itself, or a new float64 matrix in C order."""
        objects: Floats = batch
        return objects

    def _fit_ranked(
        self, machine: _core.FittedSystem, objects: Floats, labels: Floats, tuned: Tuned
    ) -> _core.FittedSystem:
        """The last step of `fit`, for systems that are slow enough to show its progress."""
        return machine.learned(objects, labels)

    # The rest is the same for all.

    def _read_like(self, X: Table, columns: Columns) -> Table:
        owner = type(self).__name__
        columns.check_names(X, owner)
        batch = self._read(X)
        columns.check_width(batch, owner)
        return batch

    def _read_training(
        self, X: Table, y: ArrayLike, fitted: Fitted | None
    ) -> tuple[Table, Floats, Columns]:
        if fitted is None or fitted.tuned is None:
            self._check_parameters()
        batch = self._read(X) if fitted is None else self._read_like(X, fitted.columns)
        labels = arrays.labels(y)
        if batch is None:
            batch = np.empty((len(labels), 0))
            columns = Columns(None, None) if fitted is None else fitted.columns
        else:
            columns = Columns.of(X, batch) if fitted is None else fitted.columns
        if length(batch) != len(labels):
            raise ValueError(
                f"X has {length(batch)} rows and y has {len(labels)}, which are inconsistent "
                "numbers of samples; give one label per row"
            )
        if fitted is None and not len(labels):
            raise ValueError("X and y have 0 sample(s); give at least one row")
        return batch, labels, columns

    def _read_test(self, X: Table) -> tuple[_core.FittedSystem, Floats, bool]:
        """The machine, its objects, and whether those may be the caller's own array."""
        fitted = self._require_fitted()
        batch = self._read_like(X, fitted.columns)
        if batch is None or fitted.tuned is None:
            return fitted.machine, np.empty((1 if batch is None else length(batch), 0)), False
        objects = self._encode(batch, fitted.tuned)
        return fitted.machine, objects, objects is batch

    def _learn(
        self,
        fitted: Fitted | None,
        batch: Table,
        labels: Floats,
        columns: Columns,
        recorder: Recorder | None,
    ) -> Iterator[Fitted]:
        """Yields consistent states, the last of which has seen every row."""
        used = 0
        fitted = fitted or Fitted(_core.warm_up(), columns, np.arange(0), None)
        if fitted.tuned is None:
            used = min(len(labels), max(0, self._warm_up_size() - fitted.machine.seen))
            *_, machine = _advance(fitted.machine, np.empty((used, 0)), labels[:used], recorder)
            chunk = copy.deepcopy(self._take(batch, np.arange(used))), labels[:used].copy()
            waiting = (*fitted.waiting, chunk) if used or not fitted.waiting else fitted.waiting
            fitted = Fitted(machine, columns, np.arange(machine.seen), None, waiting)
            batches, label_chunks = zip(*waiting, strict=True)
            if machine.seen < self._warm_up_size():
                self._check_waiting(batches, np.concatenate(label_chunks))
            else:
                machine, tuned = self._tune(self._join(batches), np.concatenate(label_chunks), None)
                fitted = Fitted(machine, columns, fitted.tuning_indices, tuned)
        if fitted.tuned is None or used == len(labels):
            yield fitted
            return
        objects = self._encode(batch, fitted.tuned)
        for machine in _advance(fitted.machine, objects[used:], labels[used:], recorder):
            yield Fitted(machine, columns, fitted.tuning_indices, fitted.tuned)

    def _commit(self, fitted: Fitted) -> None:
        before = self.__dict__.get("_fitted")
        self._fitted = fitted
        if before is None or before.tuning_indices is not fitted.tuning_indices:
            attributes = fitted.attributes()
            self.__dict__.update(attributes)
            for name in before.attributes().keys() - attributes.keys() if before else ():
                self.__dict__.pop(name, None)

    def _require_fitted(self) -> Fitted:
        try:
            return self._fitted
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet; call fit or partial_fit first"
            ) from None

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        settings = dict(self.__dict__)
        fitted = settings.pop("_fitted", None)
        for name in fitted.attributes() if fitted else ():
            settings.pop(name, None)
        saved = fitted.state() if fitted else None
        return {"format_version": _saving.FORMAT_VERSION, "settings": settings, "fitted": saved}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with _saving.loading(state, type(self).__name__):
            settings = {name: state["settings"][name] for name in self._get_param_names()}
            fitted = None if state["fitted"] is None else Fitted.restore(state["fitted"])
            self.__dict__.update({**state["settings"], **settings})
            if fitted:
                self._commit(fitted)


def length(batch: Table) -> int:
    return int(batch.shape[0]) if hasattr(batch, "shape") else len(batch)


def _without(array: Floats, rows: Indices) -> Floats:
    """`np.delete` for sorted rows, in pieces, so that Ctrl-C need not wait."""
    _core.require_memory(array.size, "setting the tuning rows aside", "use fewer rows")
    out = np.empty((len(array) - len(rows), *array.shape[1:]))
    is_kept = np.ones(len(array), dtype=bool)
    is_kept[rows] = False
    step, filled = 1 + 10**6 * len(array) // max(1, array.size), 0
    for start in range(0, len(array), step):
        piece = array[start : start + step].compress(is_kept[start : start + step], axis=0)
        out[filled : filled + len(piece)] = piece
        filled += len(piece)
    return out


def _advance(
    machine: _core.FittedSystem, objects: Floats, labels: Floats, recorder: Recorder | None
) -> Iterator[_core.FittedSystem]:
    if recorder is None or not len(labels):
        yield machine.learned(objects, labels)
    else:
        yield from recorder.run(machine, objects, labels)
