"""Reads saved state of any released version."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import version1, version2
from .format import FORMAT_VERSION, checksum, rebuild


@contextmanager
def load(saved: Any, owner: str) -> Iterator[Any]:
    """Yields what was saved, and turns any failure to read or to use it into one clear error."""
    version = saved.get("format_version") if isinstance(saved, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"this {owner} was saved in format version {version}, which is newer than version "
            f"{FORMAT_VERSION} that this cps_rs reads; upgrade cps_rs"
        )
    try:
        if version1.wrote(saved):
            yield rebuild(version2.migrate(version1.migrate(saved)))
        elif type(version) is not int or version < 2:
            raise ValueError(f"its format version is {version!r}")
        elif checksum(saved["state"]) != saved["checksum"]:
            raise ValueError("it does not match its checksum")
        else:
            yield rebuild(version2.migrate(saved["state"]) if version == 2 else saved["state"])
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(
            f"the saved state of this {owner} is damaged ({cause}); restore it from a backup, "
            "or fit the model again"
        ) from error
