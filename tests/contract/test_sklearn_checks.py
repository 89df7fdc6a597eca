"""scikit-learn's own checks, with no expected failures."""

from sklearn.utils import estimator_checks

from systems import every_system, make


@every_system
def test_check_estimator(name):
    estimator_checks.check_estimator(make(name), on_skip=None)


@every_system
def test_column_names(name):
    model = make(name)
    estimator_checks.check_dataframe_column_names_consistency(type(model).__name__, model)
