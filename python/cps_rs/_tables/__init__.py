"""Frames in, numbers out: reading, text, dates and categories."""
