"""Forecasts that are drawn, and added up, as whole paths."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from ... import _core, _records, _saving, _seeds
from ..._distribution.source import Source, SystemSource, allocate
from ..._tables.groups import Groups
from ..._types import Floats, Indices, Matrix, Planes, Seed
from ..._warnings import warn
from ..adaptive.tracking import LEVELS, quartiles
from .clock import Ticks
from .rows import Layout, sorted_codes
from .tracking import tickets_of

#: Simulated totals: as many as this many numbers allow, within these limits.
_NUMBERS, _FEWEST_DRAWS, _MOST_DRAWS = 20_000_000, 1000, 10_000
#: Numbers drawn at once.
_BLOCK = 1 << 19


@_saving.part("forecast_paths")
class Paths(NamedTuple):
    """The forecasts of one series from one origin are a path."""

    layout: Layout
    names: list[Any]
    #: For each fit, and each kind of series, the root of the correlations between horizons.
    roots: list[Planes]
    #: For each path: its series, its fit, its kind, and its loadings on that fit's occasions.
    series: Indices
    fits: Indices
    kinds: Indices
    loadings: Matrix
    #: For each path: its origin, and the latest labels up to it, for plots.
    origins: Ticks
    pasts: Matrix

    def is_sound(self) -> bool:
        kinds = np.array([len(own) for own in self.roots])
        return (
            _saving.are_alike(
                self.series, self.fits, self.kinds, self.loadings, self.origins, self.pasts
            )
            and _saving.are_below(self.series, len(self.names))
            and _saving.are_below(self.fits, len(kinds))
            and bool(np.all((self.kinds >= -1) & (self.kinds < kinds[self.fits])))
        )


@_saving.part("path_source")
@dataclass(eq=False, slots=True, kw_only=True)
class PathSource(SystemSource):
    paths: Paths
    #: For each row: its path, its horizon from 0, and its time.
    owners: Indices
    places: Indices
    ticks: Ticks

    def is_sound(self) -> bool:
        return (
            SystemSource.is_sound(self)
            and _saving.are_alike(self.objects, self.owners, self.places, self.ticks)
            and _saving.are_below(self.owners, len(self.paths.series))
            and _saving.are_below(self.places, min(own.shape[1] for own in self.paths.roots))
        )

    def label_range(self) -> Floats:
        return quartiles(self)

    def take(self, rows: slice | Indices) -> Source:
        taken = SystemSource.take(self, rows)
        assert isinstance(taken, PathSource)
        return replace(
            taken, owners=self.owners[rows], places=self.places[rows], ticks=self.ticks[rows]
        )

    def index(self) -> Any:
        return self.paths.layout.pandas_index(
            self.paths.names, self.paths.series[self.owners], self.ticks
        )

    def past(self, row: int) -> tuple[Ticks, Floats]:
        """The latest times and labels before a row's forecast was made."""
        labels, clock = self.paths.pasts[self.owners[row]], self.paths.layout.clock
        ticks = self.paths.origins[self.owners[row]] + clock.stride * np.arange(1 - len(labels), 1)
        is_shown = np.logical_or.accumulate(~np.isnan(labels))
        return ticks[is_shown], labels[is_shown]

    def uniforms(self, size: int, rng: Seed) -> Floats:
        out = allocate((len(self), 1, size))[:, 0]
        for rows, scores in self._scores(size, _seeds.generator(rng, "rng")):
            out[rows] = ndtr(scores)
        return out

    def total(self, by: Any, drawn: Source) -> tuple[Source, Any]:
        groups, index = self._groups(by)
        count = int(groups.max(initial=0 if by is None else -1)) + 1
        pairs = int(np.clip(_NUMBERS / max(len(self), 1), _FEWEST_DRAWS, _MOST_DRAWS)) // 2
        totals = allocate((count, 1, 2 * pairs))[:, 0]
        totals.fill(0.0)
        for rows, scores in self._scores(pairs, np.random.default_rng(0)):
            # Each draw comes with its opposite, which steadies the middle.
            levels = ndtr(scores)
            labels = drawn.take(rows).ask(_core.Question.SAMPLE, np.hstack([levels, 1 - levels]))
            own, places = np.unique(groups[rows], return_inverse=True)
            totals[own] += (
                csr_array((np.ones(len(rows)), (places, np.arange(len(rows))))) @ labels[:, 0]
            )
        totals.sort(axis=1)
        quantiles = totals[:, (LEVELS * 2 * pairs).astype(np.intp)]
        system, tickets = tickets_of(quantiles, totals.std(axis=1), self.system.seen)
        headers = _records.view(tickets, "Header")
        headers["is_whole"] = np.all(totals == np.rint(totals), axis=1)
        headers["is_unsigned"] = totals[:, 0] >= 0
        return TotalSource(system, tickets, totals[:, [0, -1]].copy(), None), index

    def _groups(self, by: Any) -> tuple[Indices, Any]:
        """Each row's group, in the order of the series and then of time, and the groups' index."""
        layout, series = self.paths.layout, self.paths.series[self.owners]
        wanted = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
        known = [*layout.series_names, layout.time_name]
        codes = np.zeros(len(self), np.intp)
        for name in wanted:
            if not isinstance(name, str | int) or name not in known or wanted.count(name) > 1:
                raise ValueError(f"by is {by!r:.60}; name some of the columns {known}, or none")
            at = known.index(name)
            if name == layout.time_name:
                own = np.unique(self.ticks, return_inverse=True)[1]
                if len(wanted) < len(known):
                    self._warn_of_early_ends()
            else:
                parts = [own[at] if len(known) > 2 else own for own in self.paths.names]
                own = sorted_codes(Groups.of(parts, len(parts), "by"))[series]
            codes = np.unique(codes * (own.max(initial=0) + 1) + own, return_inverse=True)[1]
        firsts = np.unique(codes, return_index=True)[1]
        index = (
            layout.pandas_index(self.paths.names, series[firsts], self.ticks[firsts])
            if wanted
            else None
        )
        if index is not None and index.nlevels > 1:
            index = index.droplevel([at for at, name in enumerate(known) if name not in wanted])
        return codes, index.reorder_levels(wanted) if index is not None and len(
            wanted
        ) > 1 else index

    def _warn_of_early_ends(self) -> None:
        lasts = np.full(len(self.paths.series), self.ticks.min(initial=0))
        np.maximum.at(lasts, self.owners, self.ticks)
        own, origins = np.unique(self.owners), self.paths.origins
        if len(own) and len(self.paths.roots) == 1:
            is_early = (lasts[own] < lasts[own].max()) & (origins[own] < origins[own].max())
            for path in own[is_early][:1]:
                warn(
                    f"series {self.paths.names[self.paths.series[path]]!r} ends before the others, "
                    "and so do its forecasts, which the last totals lack; to have the same times "
                    "for all, pass those rows to predict_distribution"
                )

    def _scores(self, size: int, rng: np.random.Generator) -> Iterator[tuple[Indices, Floats]]:
        """Standard normal numbers for the rows of a few paths at a time."""
        paths, order = self.paths, np.argsort(self.owners, kind="stable")
        for fit, roots in enumerate(paths.roots):
            rows = order[paths.fits[self.owners[order]] == fit]
            if not len(rows):
                continue
            steps = int(self.places[rows].max()) + 1
            shared = allocate((paths.loadings.shape[1], 1, steps * size))[:, 0]
            rng.standard_normal(out=shared)
            starts = np.unique(self.owners[rows], return_index=True)[1]
            for block in np.split(rows, starts[:: 1 + _BLOCK // (steps * size + 1)][1:]):
                own, places = np.unique(self.owners[block], return_inverse=True)
                shocks = paths.loadings[own] @ shared
                rests = 1 - np.sum(paths.loadings[own] ** 2, axis=1)
                is_short = rests > 1e-9
                noise = rng.standard_normal((is_short.sum(), steps * size))
                shocks[is_short] += np.sqrt(rests[is_short, None]) * noise
                scores = roots[paths.kinds[own], :steps, :steps] @ shocks.reshape(
                    len(own), steps, size
                )
                yield block, scores[places, self.places[block]]


@_saving.part("total_source")
@dataclass(eq=False, slots=True)
class TotalSource(SystemSource):
    def label_range(self) -> Floats:
        return quartiles(self)

    def total(self, by: Any, drawn: Source) -> NoReturn:
        raise ValueError("these rows are totals, which move together; call sum on the forecasts")


def joined(sources: list[PathSource]) -> PathSource:
    """The rows of several fits, whose errors are taken to be independent."""
    every = [own.paths for own in sources]
    names = Groups.of(
        [name for own in every for name in own.names],
        sum(len(own.names) for own in every),
        "series",
    )
    offsets = np.cumsum([0, *(len(own.names) for own in every)])
    paths = every[-1]._replace(
        names=names.names,
        roots=[own.roots[0] for own in every],
        series=np.concatenate(
            [names.codes[offsets[at] + own.series] for at, own in enumerate(every)]
        ),
        fits=np.repeat(np.arange(len(every)), [len(own.series) for own in every]),
        kinds=np.concatenate([own.kinds for own in every]),
        loadings=np.vstack([own.loadings for own in every]),
        origins=np.concatenate([own.origins for own in every]),
        pasts=np.vstack([own.pasts for own in every]),
    )
    firsts = np.cumsum([0, *(len(own.series) for own in every)])
    return replace(
        sources[-1],
        paths=paths,
        objects=np.vstack([own.objects for own in sources]),
        owners=np.concatenate([firsts[at] + own.owners for at, own in enumerate(sources)]),
        places=np.concatenate([own.places for own in sources]),
        ticks=np.concatenate([own.ticks for own in sources]),
    )
