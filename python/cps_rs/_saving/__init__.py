"""Pickled state: its format and its migrations."""

from .format import FORMAT_VERSION, checksum, loading, pack, pack_machine, unpack, unpack_machine

__all__ = [
    "FORMAT_VERSION",
    "checksum",
    "loading",
    "pack",
    "pack_machine",
    "unpack",
    "unpack_machine",
]
