"""Forecasts from a long frame of series, times and labels."""
