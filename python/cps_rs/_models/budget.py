"""Every size that steers the learning, with its reason."""

import math
from typing import NamedTuple

import numpy as np

#: The levels at which a model gives its quantiles. They are closest in the tails. Rounding keeps
#: the last bit of a sine, which differs between processors, from deciding a tie.
LEVELS = np.round(np.sin(np.arange(1, 64) / 64 * np.pi / 2) ** 2, 10)
#: The probability that each of those quantiles stands for.
MASSES = np.diff([0, *(LEVELS[1:] + LEVELS[:-1]) / 2, 1])


class Budget(NamedTuple):
    """What a table of so many tuning rows gets."""

    rows: int

    # Past these numbers of rows, each part gains less than it costs.
    stacked_rows: int = 100_000
    #: Past this, one hold-out takes the place of folds, and only its rows are stacked.
    folded_rows: int = 30_000
    tree_rows: int = 60_000
    linear_rows: int = 30_000
    kernel_rows: int = 10_000
    #: Enough to choose a handful of weights.
    judged_rows: int = 3000

    #: Up to this, a lone booster may learn skewed labels under a warp.
    swayed_rows: int = 1000
    #: Fewer labels that differ from the commonest cannot show curves on a log scale.
    least_additive_labels: int = 20

    #: A ridge's time grows with the square of its columns, and each is a setting of the kernel.
    linear_columns: int = 400
    kernel_columns: int = 120
    #: The rows that tune a rough kernel, and its rank. It shows whether more would pay.
    rough_kernel_rows: int = 500
    careful_kernel_rows: int = 3072
    #: Every prediction pays for the rank, so only the best member gets the higher one.
    kernel_rank: int = 1000
    leading_kernel_rank: int = 2400

    #: The rows that a forest's tree sees. The rest give its left-out predictions.
    forest_share: float = 0.75
    #: Bounds a saved forest's size.
    most_leaves: int = 6000
    #: For models that have no cheaper way to leave rows out.
    folds: int = 5

    #: The forests around the stack need few trees, since the means have done most of the work.
    stacked_trees: int = 24
    label_leaf: int = 3

    @property
    def trees(self) -> int:
        """Every prediction pays for them. On many rows, the booster leaves them little to add."""
        return 40 if self.rows < self.folded_rows else 20

    @property
    def error_leaf(self) -> int:
        """Errors have less structure than labels, so their leaves are larger."""
        return int(np.clip(0.67 * math.sqrt(self.rows), 8, 40))
