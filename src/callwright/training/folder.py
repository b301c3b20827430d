"""A training run's folder: what it was started with, its checkpoints and its summary."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from callwright.errors import CallwrightError
from callwright.files.output import pretty_json, whole_file
from callwright.record import Json
from callwright.training.curve import Point, chart

SUMMARY = "training.json"
SUMMARY_VERSION = 1

_SEAL = "complete"


def is_first_process() -> bool:
    """Of the processes that accelerate launches, only the first writes and speaks."""
    return os.environ.get("RANK", "0") == "0"


class _Stored(msgspec.Struct):
    version: int
    finished: bool
    settings: Json
    fingerprint: str


@dataclass(frozen=True, slots=True)
class Folder:
    path: Path

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def adapter(self) -> Path:
        return self.path / "adapter"

    def setting(self, key: str) -> Any:
        """What the run that is here was started with, or None."""
        return stored.settings.get(key) if (stored := self._stored()) else None

    def check(self, settings: Json) -> None:
        """Refuse a folder that holds anything but a run with these settings."""
        if (stored := self._stored()) is None:
            return
        now = msgspec.json.decode(msgspec.json.encode(settings))
        if changes := [
            f"{key} was {stored.settings.get(key)}, and is now {value}"
            for key, value in now.items()
            if stored.settings.get(key) != value
        ]:
            raise self._another(f"other settings: {'; '.join(changes)}")

    def begin(self, settings: Json, fingerprint: str) -> bytes | None:
        """Start a run, or go on with one. The summary is returned if it has already finished."""
        if (stored := self._stored()) is None:
            self.write(SUMMARY, pretty_json(_Stored(SUMMARY_VERSION, False, settings, fingerprint)))
            return None
        if stored.fingerprint != fingerprint:
            raise self._another("other tokens: the rows, the template or the tokenizer changed")
        return (self.path / SUMMARY).read_bytes() if stored.finished else None

    def finish(self, summary: object) -> None:
        self.write(SUMMARY, pretty_json(summary))
        if is_first_process():
            shutil.rmtree(self.checkpoints, ignore_errors=True)

    def write(self, name: str, content: bytes) -> None:
        if is_first_process():
            with whole_file(self.path / name) as out:
                out.write(content)

    def keep(self, name: str, lines: Iterable[bytes]) -> Path | None:
        """Write a list of rows, unless it is empty."""
        if content := b"".join(lines):
            self.write(name, content)
            return self.path / name
        if is_first_process():
            (self.path / name).unlink(missing_ok=True)
        return None

    def draw(self, curve: Sequence[Point]) -> None:
        self.write("loss.svg", chart(curve).encode())

    def seal(self, checkpoint: Path) -> None:
        """Mark a checkpoint as whole. One that a kill cut short has no mark."""
        if is_first_process():
            (checkpoint / _SEAL).touch()

    def last_checkpoint(self) -> tuple[int, Path] | None:
        whole = (seal.parent for seal in self.checkpoints.glob(f"checkpoint-*/{_SEAL}"))
        return max(((int(each.name.partition("-")[2]), each) for each in whole), default=None)

    def _stored(self) -> _Stored | None:
        """The run that is here, if it has got far enough to be worth keeping."""
        if self.path.exists() and not self.path.is_dir():
            raise CallwrightError(f"{self.path} is a file. Name a folder.")
        names = [each.name for each in self.path.glob("[!.]*")]
        if not (file := self.path / SUMMARY).exists():
            if names:
                raise CallwrightError(
                    f"{self.path} holds files that are not a training run. Name a new or empty "
                    "folder."
                )
            return None
        try:
            stored = msgspec.json.decode(file.read_bytes(), type=_Stored)
        except msgspec.DecodeError as error:
            raise CallwrightError(f"{file} cannot be read: {error}. Name a new folder.") from None
        if stored.version > SUMMARY_VERSION:
            raise CallwrightError(f"{file} was written by a later release. Upgrade callwright.")
        return stored if stored.finished or self.last_checkpoint() else None

    def _another(self, what: str) -> CallwrightError:
        return CallwrightError(f"{self.path} holds a run with {what}. Name a new folder.")
