"""The folder of a run that can be resumed, which a file of settings marks."""

from pathlib import Path
from typing import TypeVar

import msgspec

from callwright.errors import CallwrightError

T = TypeVar("T")


def is_started(folder: Path, settings: str) -> bool:
    """Whether it has the file ``settings``. If not, it must be new or empty."""
    if folder.exists() and not folder.is_dir():
        raise CallwrightError(f"{folder} is a file. Name a folder.")
    if (folder / settings).is_file():
        return True
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise CallwrightError(f"{folder} holds files and no run. Name a new or empty folder.")
    return False


def read_settings(path: Path, shape: type[T], key: str, newest: int) -> T:
    """The version under ``key`` is checked first, as a later release may have another shape."""
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=dict[str, object])
        if isinstance(version := stored.get(key), int) and version > newest:
            raise CallwrightError(f"{path} is from a later release. Upgrade callwright.")
        return msgspec.convert(stored, shape)
    except msgspec.DecodeError as error:
        raise CallwrightError(
            f"{path}: not the settings of a run ({error}). Restore it, or name a new folder."
        ) from None
