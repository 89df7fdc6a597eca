"""Held distributions share the kernel machine's memory, and one row is answered like many."""

import subprocess
import sys

import numpy as np
import pytest
from cps_rs import KernelLSPM
from cps_rs.testing import check_r2
from numpy.testing import assert_allclose

LATE_LABELS = """
import numpy as np
from cps_rs import KernelLSPM

def megabytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if "VmRSS" in line) / 1000

X = np.random.default_rng(0).normal(size=({n} + 60, 5))
y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 4] ** 3 / 9
model = KernelLSPM("rbf", 0.1, 0.1, n_components={rank}).fit(X[:{n}], y[:{n}])
before, held = megabytes(), []
for row in range({n}, {n} + 60):
    held.append(model.predict_distribution(X[[row]]))
    held[-1].pit(y[row])
    model.partial_fit(X[[row]], y[[row]])
print(megabytes() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("n", "rank"), [(2000, None), (3000, 750)])
def test_sixty_held_distributions_take_little_memory(n, rank):
    program = LATE_LABELS.format(n=n, rank=rank)
    assert float(subprocess.check_output([sys.executable, "-c", program])) < 37


@pytest.mark.parametrize("gamma", [0.02, np.linspace(0.01, 0.03, 45)])
@pytest.mark.parametrize("kernel", ["rbf", "polynomial"])
def test_one_wide_row_gets_the_answer_of_a_batch(kernel, gamma):
    X = np.random.default_rng(0).normal(size=(310, 45))
    model = KernelLSPM(kernel, gamma, 0.1).fit(X[:300], X[:300, 0])
    alone = [model.predict_distribution(X[[row]]).breakpoints()[0] for row in range(300, 310)]
    assert_allclose(alone, model.predict_distribution(X[300:]).breakpoints(), atol=1e-10)


def test_repeated_wide_rows_still_tie():
    X = np.random.default_rng(0).normal(size=(8, 200))[np.arange(30) % 8]
    check_r2(KernelLSPM("rbf", 0.005, 0.1), X, np.round(X[:, 0]))
