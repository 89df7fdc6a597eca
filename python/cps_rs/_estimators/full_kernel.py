"""AutoCPS on few rows: the kernel machine, which fits the ranked rows too.

A calibrated mixture learns nothing from its calibration rows. Where those are a large share of the
table and the kernel alone does nearly as well, keeping them in the fit is worth more than mixing.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core, _saving
from .._models import labels as label_facts
from .._models.far_labels import GAP, are_a_tail
from .._models.kernel.landmarks import choose_landmarks
from .._models.kernel.settings import EXACT_ROWS
from .._models.members import KernelMember
from .._models.mixture import Learned
from .._models.smooth import AUTOMATIC
from .._tables import readers
from .._tables.encoder import FILL_INS, TableEncoder
from .._tables.readers import Reader
from .._types import Floats, Mask, Table
from .parts import Encoder, Tuning

_MOST_ROWS = 2000
#: On fewer tuning rows, the mixture's own score says nothing.
_LEAST_JUDGING_ROWS = 25
#: Counts within this range need whole numbers, which the mixture alone gives.
_SMALL_COUNTS = 30
#: In deviations of the warped labels.
_LOW_DEVIATION = 0.1
#: The least range of the central 80% of those labels. A normal law's is 2.56.
_LEAST_BODY = 0.7
#: A label this many ranges beyond the warped tuning labels is ranked, but kept out of the fit.
_FENCE = 1.5
#: With fewer tuning rows than this, their errors and range say little about what is wild.
_FEW_ROWS = 50


def worth_having(learned: Learned, tuning: Tuning, is_wild: Mask) -> KernelMember | None:
    """The kernel member, if the tuning rows say that it will win once it has all the rows."""
    kernels = [member for member in learned.mixture.members if isinstance(member, KernelMember)]
    labels, total = tuning.labels[~is_wild], tuning.total
    if not kernels or total is None or total > _MOST_ROWS:
        return None
    if are_a_tail(tuning.labels, is_wild, total):
        return None
    if label_facts.has_atom(labels) or label_facts.are_counts(labels, _SMALL_COUNTS):
        return None
    # Least squares would spread a heavy tail's largest labels over the other rows.
    warped = kernels[0].model.space.warp.forward(labels)
    if np.ptp(np.quantile(warped, [0.1, 0.9])) < _LEAST_BODY:
        return None
    if len(labels) < _LEAST_JUDGING_ROWS:
        return kernels[0]
    # A kernel that nearly interpolates has errors far above its left-out ones. Ranking makes up for
    # that by a factor, which would also inflate the spread of a row with an unknown value.
    is_wide = 3 * len(kernels[0].model.space.weights) > len(labels)
    if is_wide and kernels[0].deviation < _LOW_DEVIATION:
        return None
    # The less noise there is, the faster the error falls with the number of rows.
    rate = float(np.clip(0.03 - 0.04 * np.log(kernels[0].deviation), 0.03, 0.5))
    # The mixture chose its weights on the rows that judged it.
    allowance = (total / len(labels)) ** rate * (1 + 5 / len(labels))
    return kernels[0] if learned.kernel_ratio < allowance else None


def _doubt(rows: int) -> float:
    """How many deviations off any label may be, for all that so many tuning rows can tell."""
    return max(_FEW_ROWS / rows, (_FEW_ROWS / rows) ** 2)


@_saving.part("full_kernel_encoder")
@dataclass(frozen=True, eq=False)
class _FullKernelEncoder(Encoder):
    table_reader: Reader
    table: TableEncoder
    #: Fitted to the tuning rows, to tell how much an unknown value matters, and what is wild.
    member: KernelMember
    #: Beyond these, any row's label is wild. With None, objects carry no such limits.
    wild_limits: tuple[float, float] | None = None

    @property
    def reader(self) -> Reader:
        return self.table_reader

    def encode(self, batch: Table, system: _core.FittedSystem) -> Floats:
        features, model = self.table.features(batch), self.member.model
        objects = model.space.objects(features)
        centres, scales = model.predict_objects(objects).T
        if filled := self.table.filled(features):
            is_odd, copies = filled
            copies = model.space.objects(copies)
            own = copies.reshape(FILL_INS, -1, objects.shape[1]).mean(axis=0)
            spreads = model.predict_objects(copies)[:, 0].reshape(FILL_INS, -1).var(axis=0)
            own[:, -1] = np.sqrt(own[:, -1] ** 2 + spreads / self.member.deviation**2)
            objects[is_odd], scales[is_odd] = own, np.hypot(scales[is_odd], own[:, -1])
        if self.wild_limits is None:
            return objects
        largest_errors = np.abs(self.member.errors).max() * scales
        reach = np.maximum(GAP * largest_errors, _doubt(len(model.centres)))
        limits = model.space.warp.backward(np.column_stack([centres - reach, centres + reach]))
        return np.hstack([objects, limits.clip(*self.wild_limits)])

    def attributes(self) -> dict[str, Any]:
        return {"weights_": {"kernel": 1.0}, "bin_edges_": None, "likelihood_ratio_": None}


def build(
    reader: Reader,
    member: KernelMember,
    table: TableEncoder,
    features: Floats,
    tuning: Tuning,
    is_wild: Mask,
    rng: np.random.Generator,
) -> tuple[_core.FittedSystem, Encoder]:
    """The system must see every tuning row, so those with wild labels come with predicted ones.

    `features` are those of the other rows.
    """
    space, labels = member.model.space, tuning.labels[~is_wild]
    low, high = space.warp.backward(label_facts.widened_range(space.warp.forward(labels), _FENCE))
    fences = max(low, 0.0) if label_facts.starts_at_zero(labels) else low, high
    median = float(np.median(labels))
    reach = (GAP + _doubt(len(labels))) * float(np.abs(labels - median).max())
    encoder = _FullKernelEncoder(reader, table, member, (median - reach, median + reach))
    if is_wild.any():
        wild = table.features(readers.take(tuning.batch, np.flatnonzero(is_wild)))
        predicted = space.warp.backward(member.model.predict(wild)[:, 0]).clip(*fences)
        features, labels = np.vstack([features, wild]), np.append(labels, predicted)
    objects = space.objects(features)
    landmarks = choose_landmarks(objects[:, :-1], space.weights, AUTOMATIC.components(None), rng)
    system = _core.kernel_machine(
        space.kernel,
        space.alpha,
        "studentized",
        True,
        space.warp.numbers,
        landmarks,
        EXACT_ROWS,
        len(labels),
    )
    return _core.fenced(system.learned(objects, labels), fences), encoder
