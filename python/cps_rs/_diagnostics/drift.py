"""An alarm for streams that have stopped being IID."""

import math
import threading
from array import array
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks, _core, _saving
from .._distribution.distribution import PredictiveDistribution
from .._distribution.online import OnlineResult, online_pit
from .._types import Floats, Seed, public
from .frozen import WatchedScores


class _Progress(NamedTuple):
    """An update replaces this in one assignment, so a refusal or Ctrl-C changes nothing."""

    martingale: _core.Martingale
    log_peak: float = 0.0
    alarm_step: int | None = None
    #: Only for a frozen model.
    scores: WatchedScores | None = None


@public
class DriftMonitor:
    """A conformal test martingale over online ``pit`` values, with an alarm.

    It starts with a capital of 1 and bets that the labels have become higher, lower, more spread
    out or less so than predicted. For IID rows the bets are fair, so by Ville's inequality the
    capital ever reaches ``1 / false_alarm`` with probability at most `false_alarm`.

    Give it the results of ``predict_online``, or the distributions of a frozen model with their
    labels. That model's own ``pit`` values share its training set, and would raise the alarm
    sooner or later even for IID rows.

    Parameters
    ----------
    false_alarm : float
        The most probability of ever raising the alarm on an IID stream, however long.

    Examples
    --------
    >>> import numpy as np
    >>> from cps_rs import DempsterHill
    >>> y = np.random.default_rng(0).normal(size=600) + 3 * (np.arange(600) >= 500)
    >>> pit = DempsterHill().predict_online(None, y, rng=1).pit
    >>> monitor = DriftMonitor(false_alarm=0.01)
    >>> monitor.update(pit[:500]), monitor.update(pit[500:])
    (False, True)
    >>> monitor.change
    'higher'
    """

    def __init__(self, false_alarm: float = 0.01) -> None:
        self._false_alarm = _checks.open_probability(false_alarm, "false_alarm")
        self._progress = _Progress(_core.Martingale())
        self._history = array("d")
        self._lock = threading.Lock()

    def update(
        self,
        pit: ArrayLike | OnlineResult | PredictiveDistribution,
        y: ArrayLike | None = None,
        *,
        rng: Seed = 0,
    ) -> bool:
        """Bets on the next steps of the stream, or on the next batch of a frozen model.

        How ``pit`` values are cut into calls makes no difference. A refused call changes nothing.

        Parameters
        ----------
        pit : float, array, OnlineResult or PredictiveDistribution
            The next ``pit`` values, or a result of ``predict_online`` whose guarantee is "exact".
            Or the distributions of new rows, always from the same fit of `AutoCPS`, `SplitCPS` or
            `DempsterHill`, without groups or a shift.
        y : array of shape (m,), optional
            The labels of those distributions.
        rng : int or Generator
            Shuffles their rows, and breaks ties.

        Returns
        -------
        bool
            Whether the `alarm` has been raised.

        Examples
        --------
        >>> monitor = DriftMonitor()
        >>> monitor.update([0.3, 0.8]), monitor.update([0.999] * 30)
        (False, True)
        """
        if isinstance(pit, PredictiveDistribution):
            return self._update_frozen(pit, y, rng)
        if y is not None:
            raise ValueError("y goes with the result of predict_distribution; pass that first")
        if isinstance(pit, OnlineResult) and pit.guarantee != "exact":
            raise ValueError(
                'this stream\'s guarantee is "long-run": its pit values need not be independent or '
                "uniform, so no false-alarm rate holds for them. Monitor the predict_online of a "
                'model whose guarantee is "exact", or judge this one with evaluate'
            )
        values = online_pit(pit)
        with self._lock:
            if self._progress.scores is not None:
                raise ValueError("this monitor watches a frozen model; call update(dist, y)")
            return self._bet(values, None)

    def _update_frozen(self, dist: PredictiveDistribution, y: ArrayLike | None, rng: Seed) -> bool:
        own = WatchedScores.of(dist)
        with self._lock:
            scores = self._progress.scores if self.n_steps else own
            if scores is None or scores.lineage != own.lineage:
                raise ValueError(
                    "this monitor began with another model, or the model has changed since; make a "
                    "new monitor after each fit or partial_fit"
                )
            if not len(dist):
                return self.alarm
            scores, values = scores.ranked(dist, y, rng)
            return self._bet(values, scores)

    def _bet(self, values: Floats, scores: WatchedScores | None) -> bool:
        path = np.empty(len(values))
        self._record(self._progress.martingale.after(values, path), path, scores)
        return self.alarm

    def _record(
        self, martingale: _core.Martingale, path: Floats, scores: WatchedScores | None
    ) -> None:
        start, alarm_step = self.n_steps, self.alarm_step
        log_peak = float(path.max(initial=self._progress.log_peak))
        if alarm_step is None and log_peak >= self.log_threshold:
            alarm_step = start + int(np.argmax(path >= self.log_threshold))
        # An interrupted call may have left values beyond its starting point.
        del self._history[start:]
        self._history.frombytes(path.tobytes())
        self._progress = _Progress(martingale, log_peak, alarm_step, scores)

    @property
    def alarm(self) -> bool:
        """Whether the capital has ever reached the threshold. Make a new monitor to start again."""
        return self.alarm_step is not None

    @property
    def alarm_step(self) -> int | None:
        """The position, from 0, of the value that raised the alarm, or None."""
        return self._progress.alarm_step

    @property
    def change(self) -> str | None:
        """A hint at how the labels differ from the predictions, or None before the alarm.

        It is "higher", "lower", "wider" or "narrower": the kind of bet that has done best.
        """
        return self._progress.martingale.leader if self.alarm else None

    @property
    def p_value(self) -> float:
        """1 over the highest capital so far: a p-value for IID that is valid whenever you look."""
        return math.exp(-self._progress.log_peak)

    @property
    def log_martingale(self) -> float:
        """The natural logarithm of the capital now."""
        steps = self.n_steps
        return self._history[steps - 1] if steps else 0.0

    @property
    def history(self) -> Floats:
        """`log_martingale` after each value so far."""
        return np.frombuffer(self._history[: self.n_steps])

    @property
    def n_steps(self) -> int:
        """The number of values so far."""
        return self._progress.martingale.steps

    @property
    def false_alarm(self) -> float:
        """The most probability of a false alarm."""
        return self._false_alarm

    @property
    def log_threshold(self) -> float:
        """The `log_martingale` at which the alarm is raised."""
        return -math.log(self._false_alarm)

    def __repr__(self) -> str:
        verdict = f"alarm at step {self.alarm_step:,}" if self.alarm else "no alarm"
        return (
            f"DriftMonitor(false_alarm={self.false_alarm:g}): {verdict} "
            f"in {self.n_steps:,} steps, p-value {self.p_value:.3g}"
        )

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            progress, history = self._progress, self.history
        state = {"false_alarm": self.false_alarm, "accounts": progress.martingale.accounts()}
        return _saving.save(state | {"history": history, "scores": progress.scores})

    def __setstate__(self, saved: dict[str, Any]) -> None:
        with _saving.load(saved, "DriftMonitor") as state:
            accounts, history = (
                np.array(state["accounts"], float),
                np.array(state["history"], float),
            )
            _saving.expect(state.get("scores"), WatchedScores | None, "what is watched")
            DriftMonitor.__init__(self, state["false_alarm"])
            self._record(
                _core.Martingale.restore(len(history), accounts), history, state.get("scores")
            )
