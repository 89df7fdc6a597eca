"""Independent ``pit`` values from a frozen model, whose own share its calibration rows' luck."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _records, _saving, _seeds
from .._distribution.distribution import PredictiveDistribution
from .._distribution.mapped import MappedSource
from .._distribution.online import Recorder
from .._distribution.source import SystemSource
from .._saving.format import checksum
from .._seeds import Purpose
from .._tables import arrays
from .._types import Floats, Seed
from . import uncertainty


@_saving.part("watched_scores")
class WatchedScores(NamedTuple):
    #: The model's calibration scores, and all new ones so far.
    system: _core.FittedSystem
    #: A checksum of the former, which tells the model from any other.
    lineage: int

    @classmethod
    def of(cls, dist: PredictiveDistribution) -> WatchedScores:
        _check(dist._source.origin)
        system = _core.ranks_only(dist._source.origin.system)
        return cls(system, checksum(system.state()))

    def ranked(
        self, dist: PredictiveDistribution, y: ArrayLike | None, rng: Seed
    ) -> tuple[WatchedScores, Floats]:
        """Ranks each score among all before it in its bin, and then adds it to those."""
        labels, source = uncertainty.batch_labels(dist, y), dist._source
        while isinstance(source, MappedSource):
            labels, source = source.label_map.forward(labels[:, None])[:, 0], source.inner
        labels = arrays.observed(labels, "y, on the scale that the model was fitted on,")
        key, count = _seeds.key(rng, "rng"), len(labels)
        places, taus, uniforms = (
            _seeds.by_position(key, purpose, self.system.seen, count)
            for purpose in (Purpose.TUNING, Purpose.TAU, Purpose.ATOM)
        )
        # A batch may have been sorted.
        order = np.argsort(places)
        objects = source.origin.objects[order]
        if self.system.width:
            _records.view(objects, "BaseRow")["uniform"] = uniforms
        recorder = Recorder(count, 0, None, False, taus, None)
        *_, system = recorder.run(self.system, objects, labels[order], None)
        return self._replace(system=system), recorder.result().pit


def _check(origin: SystemSource) -> None:
    if origin.guarantee != "exact" or origin.system.bin_count is None:
        raise ValueError(
            "dist has no fixed scores to rank; use that of SplitCPS, DempsterHill or AutoCPS on 50 "
            "rows or more, or monitor the result of predict_online"
        )
    if origin.dependence == "groups":
        raise ValueError(
            "the model was fitted with groups, whose rows are not independent, so no false-alarm "
            "rate holds; judge it with evaluate(dist, y, groups=...)"
        )
    if origin.system.effective_rows is not None:
        raise ValueError(
            "the model allows for a shift, so new rows are not like its calibration rows and no "
            "false-alarm rate holds; monitor one without likelihood_ratio or X_target"
        )
