"""The account of a row that did not go on."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from callwright.files.output import place, sibling
from callwright.files.paths import PathLike
from callwright.record import Json, Record, encode


class Reject(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A line of a rejects file."""

    stage: str
    reason: str
    message: str
    id: str | None = None
    kind: str | None = None
    source: str
    file: str
    line: int
    path: str = ""
    details: Json = {}
    """What the stage knows besides, such as the row that a copy ``matched``."""
    row: Any = None
    """The record, or what the file held if it could not be read."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}{' ' if self.path else ''}{self.path}: {self.message}"

    def to_line(self) -> bytes:
        """JSON, with ``details`` among the other keys."""
        fields = {key: getattr(self, key) for key in self.__struct_fields__}
        row, details = fields.pop("row"), fields.pop("details")
        known = {key: value for key, value in fields.items() if value not in (None, "")}
        return msgspec.json.encode({**known, **details, "row": row}) + b"\n"


class Entry(NamedTuple):
    """A record, and where it stands in the file being read."""

    record: Record
    file: str
    line: int

    def reject(
        self, stage: str, reason: str, message: str, path: str = "", **details: Any
    ) -> Reject:
        return Reject(
            stage=stage,
            reason=reason,
            message=message,
            id=self.record.id,
            kind=self.record.kind,
            source=self.record.origin.source,
            file=self.file,
            line=self.line,
            path=path,
            details=details,
            row=msgspec.Raw(encode(self.record).rstrip()),
        )


def rejects_path(output: PathLike, chosen: PathLike | None) -> Path | str:
    return sibling(output, "rejects.jsonl") if chosen is None else place(chosen)
