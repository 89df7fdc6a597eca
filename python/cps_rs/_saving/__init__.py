"""Saved state: its format, its checks and its migrations."""

from .checking import are_alike, are_below, are_limits, assign, built, expect, require
from .format import FORMAT_VERSION, migration, part, save
from .loading import load
from .version1 import register_old_modules

__all__ = [
    "FORMAT_VERSION",
    "are_alike",
    "are_below",
    "are_limits",
    "assign",
    "built",
    "expect",
    "load",
    "migration",
    "part",
    "register_old_modules",
    "require",
    "save",
]
