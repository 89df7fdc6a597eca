"""The predictive distribution, its sources, and maps of the label."""
