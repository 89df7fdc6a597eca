"""Exact checks that a system is a conformal predictive system.

Each check takes a *system* and a bag of rows, and raises ``AssertionError`` with the evidence.
A system is an estimator with ``fit`` and ``predict_distribution``, or a conformity measure as
``cps_rs.conformal_transducer`` takes it. No check uses random numbers or p-values.
"""

from ._checks import bags, check_r1a, check_r1b, check_r2

__all__ = ["bags", "check_r1a", "check_r1b", "check_r2"]
