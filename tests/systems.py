"""The estimators that the contract suite holds to the shared promises. One line each."""

import cps_rs
import pytest
from sklearn.base import clone

SYSTEMS = {
    "dempster_hill": cps_rs.DempsterHill(),
    "kernel": cps_rs.KernelLSPM(),
    "lspm": cps_rs.LSPM(),
    "ridge": cps_rs.LSPM(alpha=0.5, fit_intercept=False),
    "universal": cps_rs.UniversalCPS(),
    "universal_mondrian": cps_rs.UniversalCPS(mondrian=True),
}


def make(name):
    return clone(SYSTEMS[name])


every_system = pytest.mark.parametrize("name", SYSTEMS)
