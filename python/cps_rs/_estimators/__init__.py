"""The estimators, and the base that they share."""
