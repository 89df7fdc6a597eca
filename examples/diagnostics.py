"""Every plot, on data whose spread grows with x, and on a stream that drifts.

python examples/diagnostics.py [FOLDER]
"""

import sys
from pathlib import Path

import cps_rs
import numpy as np
from cps_rs import plots
from matplotlib.figure import Figure

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)
X = rng.uniform(0, 10, size=(3000, 1))
y = 3 * np.sin(0.8 * X[:, 0]) + (0.15 + 0.1 * X[:, 0]) * (rng.gamma(4, 0.5, size=len(X)) - 2)
past, future = slice(0, 2500), slice(2500, None)
model = cps_rs.KernelLSPM().fit(X[past], y[past])
dist = model.predict_distribution(X[future])

figure = Figure((12, 3.6), layout="constrained")
left, middle, right = figure.subplots(1, 3, width_ratios=[3, 2, 2])
plots.fan(dist, X[future], y[future], ax=left).set_title("Every interval from one fit")
for x, color in [(2, "C1"), (8, "C2")]:
    left.axvline(x, color=color, linewidth=1)
    row = model.predict_distribution([[x]])
    plots.density(row, ax=middle, label=f"x = {x}", color=color)
    plots.distribution(row, ax=right, label=f"x = {x}", color=color)
middle.set_title("A whole distribution for each row")
right.set_title("The same two rows")
figure.savefig(folder / "overview.png", dpi=90)

drifting = y + 1.0 * (np.arange(len(y)) >= 2000)
stream = cps_rs.KernelLSPM(n_components=30).predict_online(X, drifting, rng=rng)

figure = Figure((11, 7), layout="constrained")
top, bottom = figure.subfigures(2)
left, right = top.subplots(1, 2)
plots.calibration(dist, y[future], ax=left).set_title("A batch")
zones = np.array(["x below 3", "x from 3 to 7", "x over 7"])[np.digitize(X[future, 0], [3, 7])]
plots.groups(dist, y[future], zones, ax=right).set_title("The same batch, by group")
left, right = bottom.subplots(1, 2)
plots.coverage(stream, window=200, ax=left).set_title("A stream that shifts at step 2,000")
plots.martingale(stream, ax=right).set_title("The same stream")
figure.savefig(folder / "diagnostics.png", dpi=90)
print(f"Wrote overview.png and diagnostics.png to {folder}")
