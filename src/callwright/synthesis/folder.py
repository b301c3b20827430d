"""The folder of a run that writes rows, and the settings that tie it to that run."""

from pathlib import Path

from msgspec import Struct

from callwright.errors import CallwrightError
from callwright.files.output import pretty_json, whole_file
from callwright.files.runs import is_started, read_settings
from callwright.record import Json, canonical
from callwright.version import __version__

SETTINGS = "synth.json"
RECORDS = "records.jsonl"
REJECTS = "rejects.jsonl"
TURNS = "turns.jsonl"

_VERSION = 1


class Settings(Struct, frozen=True, kw_only=True):
    """The contents of ``synth.json``. It never holds a key."""

    callwright_synth: int = _VERSION
    release: str = __version__
    settings: Json
    """What a rerun may not change."""
    result: Json | None = None
    """The account of the last run, unless that was killed."""


def write_settings(folder: Path, settings: Json, result: Json | None = None) -> None:
    with whole_file(folder / SETTINGS) as out:
        out.write(pretty_json(Settings(settings=settings, result=result)))


def claim(folder: Path, settings: Json) -> None:
    """Make the folder this run's. Refuse one that holds other files, or another run's replies."""
    if not is_started(folder, SETTINGS):
        write_settings(folder, settings)
        return
    earlier = read_settings(folder / SETTINGS, Settings, "callwright_synth", _VERSION).settings
    if any(path.stat().st_size for path in folder.glob("*replies.jsonl")):
        for name, value in settings.items():
            if canonical(earlier.get(name)) != canonical(value):
                raise CallwrightError(
                    f'{folder} holds a run whose "{name}" differs; {SETTINGS} there has its '
                    "settings. Use those, or name a new folder."
                )


def rows_in(folder: Path) -> int:
    """How many records an earlier run left."""
    if not (folder / RECORDS).is_file():
        return 0
    with (folder / RECORDS).open("rb") as lines:
        return sum(1 for _ in lines)
