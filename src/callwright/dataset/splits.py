"""The splits that the inputs already have: by the names of their files, or by a column."""

from collections.abc import Sequence
from pathlib import Path

from callwright.dataset.parts import Part
from callwright.dataset.sources import Source
from callwright.dataset.split_names import SPLITS, TRAIN, plain_name, splits_of
from callwright.errors import CallwrightError
from callwright.formats import native
from callwright.record import Record, as_object

_NOTES = ("metadata", "extra_info")


def stated_splits(records: Sequence[Record]) -> list[str]:
    """The split that each row names in its ``split`` column. Empty if none has one."""
    stated = [_stated_split(record) if record.meta else None for record in records]
    return [split or TRAIN for split in stated] if any(stated) else []


def _stated_split(record: Record) -> str | None:
    for holder in (record.meta, *(as_object(record.meta.get(key)) for key in _NOTES)):
        if isinstance(name := holder.get("split"), str) and (name := plain_name(name)) in SPLITS:
            return name
    return None


class GivenSplits:
    """The split that the inputs give each of their rows.

    A held-out file's name decides for all its rows. So does a record file's, as ``build`` and
    ``split`` draw new splits and leave the column as it was.
    """

    def __init__(self, sources: Sequence[Source]) -> None:
        self.files = splits_of([source.label for source in sources])
        records = {s.label for s in sources if s.first_format == native.FORMAT.name}
        self._by_column = {file for file, split in self.files.items() if split == TRAIN} - records

    def of_record(self, file: str, record: Record) -> str | None:
        """``None`` if ``file`` is not one of the inputs."""
        stated = _stated_split(record) if record.meta and file in self._by_column else None
        return stated or self.files.get(file)


class InputSplits(GivenSplits):
    """The same for staged rows. ``stated`` has the ``stated_splits`` of each part."""

    def __init__(
        self, sources: Sequence[Source], parts: Sequence[Part], stated: Sequence[list[str]]
    ) -> None:
        super().__init__(sources)
        self._stated: dict[Path, list[str]] = {}
        by_name, by_column = set(self.files), self._by_column
        for part, own in zip(parts, stated, strict=True):
            if own and not by_column.isdisjoint(files := list(map(part.file_of, range(len(part))))):
                self._stated[part.path] = [
                    split if file in by_column else self.files[file]
                    for file, split in zip(files, own, strict=True)
                ]
                by_name.difference_update(files)
        found = {self.files[file] for file in by_name}
        if self._stated:
            found.update(*map(self.of_rows, parts))
        self.names = sorted(found)
        self.is_mixed = TRAIN in found and len(found) > 1

    def of_rows(self, part: Part) -> list[str]:
        if part.path in self._stated:
            return self._stated[part.path]
        return [self.files.get(part.file_of(row), TRAIN) for row in range(len(part))]

    def refuse_mixed(self) -> None:
        """For a job that would train on every row."""
        if self.is_mixed:
            raise CallwrightError(
                f"The input holds {', '.join(name for name in self.names if name != TRAIN)} as "
                "well as train, and all would be trained on. Name the training rows alone. If a "
                "column gives the split, `callwright convert --to openai` writes a file for each."
            )
