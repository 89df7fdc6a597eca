"""scikit-learn's own checks. Only some on `sample_weight` cannot hold."""

import pytest
from cps_rs import SplitCPS
from sklearn.utils import estimator_checks

from systems import SYSTEMS, make

every_model = pytest.mark.parametrize(
    "model", [*map(make, SYSTEMS), SplitCPS()], ids=[*SYSTEMS, "default_split"]
)


@every_model
def test_check_estimator(model):
    # A ranked row counts once, so a weight is not a repetition. A prefit model refuses weights.
    is_prefit = callable(getattr(model, "estimator", None))
    excused = "sample_weight" if is_prefit else "sample_weight_equivalence"
    results = estimator_checks.check_estimator(model, on_skip=None, on_fail=None)
    failed = {own["check_name"]: own["exception"] for own in results if own["status"] == "failed"}
    assert {name: error for name, error in failed.items() if excused not in name} == {}


@every_model
def test_column_names(model):
    estimator_checks.check_dataframe_column_names_consistency(type(model).__name__, model)
