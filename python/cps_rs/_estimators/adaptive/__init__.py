"""AdaptiveCPS: distributions for forecasts, calibrated in the long run on any sequence."""
