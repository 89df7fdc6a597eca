"""AutoCPS on very few rows of a continuous label, where it is `KernelLSPM`.

A finite 90% interval needs 19 ranked rows. The kernel machine also learns from those.
"""

from dataclasses import dataclass
from typing import Any

from .. import _core, _saving
from .._distribution.source import SystemSource
from .._models.smooth import AUTOMATIC
from .._models.support import Support
from .._types import Floats, Seed, Table
from .kernel import KernelEncoder, KernelRecipe
from .parts import Encoder, Tuning

#: From so many rows on, the mixture does as well without its ranked rows.
LEAST_MIXED_ROWS = 50


def is_small(tuning: Tuning) -> bool:
    """The kernel machine knows neither counts nor common values, so those stay with the mixture."""
    if tuning.total is None or tuning.total >= LEAST_MIXED_ROWS:
        return False
    support = Support.of(tuning.labels)
    return support.lattice is None and not len(support.common)


@_saving.part("small_table")
@dataclass(frozen=True, eq=False)
class _SmallTable(KernelEncoder):
    assures_by_labels = True

    def predict(self, batch: Table, system: _core.FittedSystem) -> Floats:
        return SystemSource(system, self.encode(batch, system)).ask(_core.Question.MEAN)[:, 0, 0]

    def attributes(self) -> dict[str, Any]:
        return {"weights_": {"kernel": 1.0}, "bin_edges_": None, "likelihood_ratio_": None}


def tune(tuning: Tuning, seed: Seed) -> tuple[_core.FittedSystem, Encoder]:
    system, encoder = KernelRecipe(AUTOMATIC, seed).tune(tuning)
    return _core.confined(system, *Support.of(tuning.labels).ends), _SmallTable(**vars(encoder))
