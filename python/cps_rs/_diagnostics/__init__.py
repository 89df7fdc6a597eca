"""Judging predictions against the true labels."""
