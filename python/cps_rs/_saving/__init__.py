"""Pickled state: its format and its migrations."""

from .format import FORMAT_VERSION, part, save
from .loading import load
from .version1 import register_old_modules

__all__ = ["FORMAT_VERSION", "load", "part", "register_old_modules", "save"]
