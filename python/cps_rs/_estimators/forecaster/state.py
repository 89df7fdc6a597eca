"""All that a Forecaster has learned, and the steps from one such state to the next."""

from typing import Any, NamedTuple

import numpy as np

from ... import _records, _saving
from ..._tables import readers, schema
from ..._types import Floats, Indices, Matrix
from ..._warnings import warn
from ..adaptive.tracking import LEVELS
from .history import History
from .known import Known
from .model import Bounds, Model, fit_model
from .paths import Paths, PathSource
from .rows import Layout, Rows, sorted_codes
from .smoothing import Smoothing, Targets
from .tracking import Ranks, quantiles_of, tickets_of

#: A forecast keeps this many of its series' latest labels for plots, or four horizons.
_SHOWN = 36


@_saving.part("forecast_plan")
class Plan(NamedTuple):
    """The checked settings."""

    horizon: int
    #: None to find them.
    seasons: list[float] | None
    limits: Matrix | None
    seed: int
    layout: Layout
    label_name: str | None


@_saving.part("forecasting")
class Forecasting(NamedTuple):
    plan: Plan
    known: Known | None
    history: History
    model: Model
    ranks: Ranks
    #: The steps that the model learned from.
    learned_steps: int

    def is_sound(self) -> bool:
        plan, history, smoothing = self.plan, self.history, self.model.smoothing
        return (
            _saving.are_alike(history.names, self.ranks.counts, smoothing.sizes, smoothing.shifts)
            and bool(np.all(self.ranks.counts <= history.lengths))
            and (plan.horizon,) * 3
            == (self.ranks.ranks.shape[1], *self.model.dependence.roots.shape[1:])
            and _saving.are_limits(plan.limits)
            and history.known.shape[1] == (len(self.known.kept) if self.known else 0)
            and _saving.are_below(smoothing.effects.columns, history.known.shape[1])
            and len(smoothing.clock.calendar(history.first_ticks[:1])) == 1
        )

    @classmethod
    def fit(cls, plan: Plan, rows: Rows, labels: Floats) -> Forecasting:
        has_label, known = np.flatnonzero(~np.isnan(labels)), None
        if not len(has_label):
            raise ValueError("X and y have 0 sample(s) with a label; give at least one")
        if rows.others is not None:
            others = readers.take(rows.others, has_label)
            known = Known.learn(others, labels[has_label], np.random.default_rng(plan.seed))
        with schema.quietly():
            features = _features(known, rows)
        history = History.empty(features.shape[1]).extended(plan.layout, rows, labels, features)
        return cls._trained(plan, known, history)

    @classmethod
    def _trained(cls, plan: Plan, known: Known | None, history: History) -> Forecasting:
        level_counts = known.level_counts if known else np.empty(0, np.intp)
        smoothing = Smoothing.learn(history, plan.layout.clock, plan.seasons, level_counts)
        bounds, rng = Bounds.of(history, plan.limits), np.random.default_rng(plan.seed)
        model = fit_model(history, smoothing, plan.horizon, bounds, level_counts, rng)
        return cls(
            plan, known, history, model, Ranks.none(history, plan.horizon), len(history.labels)
        )

    def attributes(self) -> dict[str, Any]:
        columns = self.plan.layout.columns
        found: dict[str, Any] = {
            "seasons_": list(self.model.smoothing.seasons),
            "n_features_in_": columns.width,
        }
        if columns.text_names is not None:
            found["feature_names_in_"] = np.array(columns.names, dtype=object)
        return found

    @property
    def seen(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.history.labels)))

    def extended(self, rows: Rows, labels: Floats) -> Forecasting:
        history = self.history.extended(self.plan.layout, rows, labels, _features(self.known, rows))
        if len(history.labels) >= 2 * self.learned_steps:
            return self._trained(self.plan, self.known, history)
        model = self.model._replace(smoothing=self.model.smoothing.including(history))
        bounds = Bounds.of(history, self.plan.limits)
        ranks = self.ranks.extended(model, self.history.lengths, history, bounds)
        return self._replace(history=history, model=model, ranks=ranks)

    def next_steps(self) -> PathSource:
        history, horizon = self.history, self.plan.horizon
        latest, known = history.known[history.starts[1:] - 1], history.known
        is_same = (known == latest[history.series]) | np.isnan(known) & np.isnan(
            latest[history.series]
        )
        if not is_same[~np.isnan(history.labels)].all():
            raise ValueError(
                "X had columns that are known in advance, and change with time; pass the rows to "
                "forecast, with those columns"
            )
        series = np.arange(len(history.names)).repeat(horizon)
        horizons = np.tile(np.arange(1, horizon + 1), len(history.names))
        ticks = self._last_ticks()[series] + self.plan.layout.clock.stride * horizons
        return self._issue(history.names, series, horizons, ticks, latest[series])

    def at(self, rows: Rows, is_backtest: bool = False) -> PathSource:
        names, numbers = list(self.history.names), self.history.numbers(rows.series.names)
        new = [rows.series.names[code] for code in np.flatnonzero(numbers < 0)]
        numbers[numbers < 0] = len(names) + np.arange(len(new))
        series, stride = numbers[rows.series.codes], self.plan.layout.clock.stride
        firsts = np.full(len(names) + len(new), np.iinfo(np.int64).max)
        np.minimum.at(firsts, series, rows.ticks)
        lasts = np.append(self._last_ticks(), firsts[len(names) :] - stride)
        horizons, rests = np.divmod(rows.ticks - lasts[series], stride)
        self.plan.layout.refuse_irregular(rows, rests > 0)
        for row in np.flatnonzero(horizons < 1)[:1]:
            raise ValueError(
                f"row {row} is not later than the last label of {rows.name(row)}; pass only rows "
                "to come, or judge the past with backtest"
            )
        # A series whose latest labels are missing may catch up with the others.
        ahead = np.minimum(horizons, (rows.ticks - lasts[: len(names)].max()) / stride)
        for row in np.flatnonzero((ahead > self.plan.horizon) & (not is_backtest))[:1]:
            raise ValueError(
                f"row {row}, of {rows.name(row)}, is {horizons[row]:,} steps ahead, but horizon is "
                f"{self.plan.horizon}; drop the row, or fit with a longer horizon"
            )
        if new:
            warn(
                f"{len(new):,} series had no label, such as {new[0]!r}; each is forecast as one of "
                "the others, drawn at random"
            )
        return self._issue(names + new, series, horizons, rows.ticks, _features(self.known, rows))

    def _last_ticks(self) -> Indices:
        return self.history.first_ticks + self.plan.layout.clock.stride * (self.history.lengths - 1)

    def _issue(
        self, names: list[Any], series: Indices, horizons: Indices, ticks: Indices, known: Floats
    ) -> PathSource:
        history, model, count = self.history, self.model, len(self.history.names)
        bounds, old = Bounds.of(history, self.plan.limits), np.flatnonzero(series < count)
        old = old[np.argsort(series[old], kind="stable")]
        targets = Targets(series[old], history.lengths[series[old]] - 1, horizons[old])
        located, quickness = model.forecasts(history, targets, known[old])
        offsets = self.ranks.offsets(targets.series, targets.horizons)
        quantiles, spreads = np.empty((len(series), len(LEVELS))), np.empty(len(series))
        quantiles[old] = quantiles_of(model, located, bounds.floors[targets.series], offsets)
        spreads[old] = located.spreads
        if len(old) < len(series):
            quantiles[series >= count], spreads[series >= count] = self._of_any_series()
        system, tickets = tickets_of(quantiles, spreads, self.seen)
        headers, fractions = _records.view(tickets, "Header"), history.totals(history.labels % 1)
        for flag, holds in [("is_whole", fractions == 0), ("is_unsigned", bounds.floors >= 0)]:
            headers[flag] = np.append(holds, holds.all())[np.minimum(series, count)]

        distinct, owners = np.unique(series, return_inverse=True)
        kinds, loadings = np.full(len(distinct), -1), model.dependence.loadings
        kinds[owners[old]] = model.dependence.kinds(quickness)
        own = loadings[np.minimum(distinct, len(loadings) - 1)]
        roots = [model.dependence.roots]
        paths = Paths(
            self.plan.layout,
            names,
            roots,
            distinct,
            0 * distinct,
            kinds,
            own,
            *self._pasts(distinct),
        )
        places = np.minimum(horizons, self.plan.horizon) - 1
        return PathSource(
            system,
            tickets,
            self.plan.limits,
            "long-run",
            paths=paths,
            owners=owners,
            places=places,
            ticks=ticks,
        )

    def _pasts(self, series: Indices) -> tuple[Indices, Floats]:
        """The last tick of these series, and their latest labels. A new series has none."""
        history, own = self.history, np.minimum(series, len(self.history.names) - 1)
        steps = history.starts[own + 1, None] + np.arange(-max(_SHOWN, 4 * self.plan.horizon), 0)
        is_own = (steps >= history.starts[own, None]) & (series == own)[:, None]
        return self._last_ticks()[own], np.where(is_own, history.labels[steps.clip(0)], np.nan)

    def _of_any_series(self) -> tuple[Floats, float]:
        """The quantiles of the first and the latest labels of all series, each counting alike."""
        history, count = self.history, len(self.history.names)
        places = np.minimum(np.arange(self.plan.horizon), history.lengths[:, None] - 1)
        steps = [history.starts[:-1, None] + places, history.starts[1:, None] - 1 - places]
        labels = history.labels[np.ravel(steps)]
        quantiles, middle = np.nanquantile(labels, LEVELS), np.nanmedian(labels)
        # A few series seldom span what another may be.
        quantiles += (2 * (quantiles - middle) + 3 * abs(middle) * (2 * LEVELS - 1) ** 3) / count
        return quantiles, float(np.nanstd(labels))


def _features(known: Known | None, rows: Rows) -> Floats:
    width = len(known.kept) if known else 0
    return (
        known.features(rows.others)
        if known and len(rows.ticks)
        else np.empty((len(rows.ticks), width))
    )


def backtest(
    plan: Plan, rows: Rows, labels: Floats, origins: int
) -> tuple[list[PathSource], Indices]:
    """The forecasts from each origin, earliest first, and the rows that they are for."""
    length, has_label = plan.horizon * plan.layout.clock.stride, ~np.isnan(labels)
    # Refuses repeated and irregular times by the user's own row numbers.
    History.empty(0).extended(plan.layout, rows, labels, np.empty((len(labels), 0)))
    order = np.lexsort([rows.ticks, sorted_codes(rows.series)])
    order = order[has_label[order]]
    ticks, codes, sources, tested = rows.ticks[order], rows.series.codes[order], [], []
    if not len(order) or int(np.ptp(ticks)) < origins * length:
        raise ValueError(
            f"{origins} origins, {plan.horizon} steps apart, leave no row to fit on; give more "
            "rows, or fewer origins"
        )
    for origin in ticks.max() - length * np.arange(origins, 0, -1):
        past = order[ticks <= origin]
        is_due = (
            (origin < ticks) & (ticks <= origin + length) & np.isin(codes, rows.series.codes[past])
        )
        sources.append(
            Forecasting.fit(plan, rows.take(past), labels[past]).at(rows.take(order[is_due]), True)
        )
        tested.append(order[is_due])
    return sources, np.concatenate(tested)
