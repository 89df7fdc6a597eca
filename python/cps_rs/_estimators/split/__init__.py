"""The split conformal predictive system, for any model."""
