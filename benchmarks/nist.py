"""The LSPM's accuracy on NIST's certified least-squares problems.

The argument is a folder with a CSV file for each problem, label last, and `certified.json`, which
gives each one's `file`, `polynomial_degree` and `residual_sd`.
"""

import json
import sys
from pathlib import Path

import numpy as np
from cps_rs import LSPM
from harness import row, table

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    table("Residual standard deviation", "problem", "certified", "ours", "relative error")
    for name, problem in json.loads((folder / "certified.json").read_text()).items():
        *columns, y = np.loadtxt(folder / problem["file"], delimiter=",", skiprows=1, unpack=True)
        X, certified = np.transpose(columns), problem["residual_sd"]
        if degree := problem["polynomial_degree"]:
            X = X ** np.arange(1, degree + 1)
        found = np.linalg.norm(y - LSPM().fit(X, y).predict(X)) / np.sqrt(len(y) - X.shape[1] - 1)
        error = abs(found - certified) / (certified or np.abs(y).max())
        row(name, f"{certified:.10g}", f"{found:.10g}", f"{error:.1e}")
