"""The splits that the inputs already have: by the names of their files, or by a column."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from callwright.dataset.parts import Part
from callwright.dataset.sources import Source
from callwright.errors import CallwrightError
from callwright.files.paths import stem
from callwright.formats import native
from callwright.record import Record, as_object

TRAIN = "train"
SPLITS = (TRAIN, "val", "valid", "validation", "dev", "eval", "test", "test_novel", "holdout")

_SPLIT_WORD = re.compile(rf"(?<![a-z0-9])({'|'.join(sorted(SPLITS, reverse=True))})(?![a-z0-9])")
_HELD_OUT_WORD = re.compile(_SPLIT_WORD.pattern.replace(f"{TRAIN}|", ""))
_SPELLED_OUT = re.compile(
    r"(?<![a-z0-9])(?:(train|test|val|dev|eval)(?:ing|uation|set)|held[-_]?out)(?![a-z0-9])"
)
_SHARD = re.compile(r"(?:^|[-_.])(?:(?:part|data|shard)[-_]?)?\d+(?:-of-\d+(?:-[0-9a-f]+)?)?$")
_NOTES = ("metadata", "extra_info")


def stated_splits(records: Sequence[Record]) -> list[str]:
    """The split that each row names in its ``split`` column. Empty if none has one."""
    stated = [_stated_split(record) if record.meta else None for record in records]
    return [split or TRAIN for split in stated] if any(stated) else []


def _stated_split(record: Record) -> str | None:
    for holder in (record.meta, *(as_object(record.meta.get(key)) for key in _NOTES)):
        if isinstance(name := holder.get("split"), str) and (name := _plainly(name)) in SPLITS:
            return name
    return None


class InputSplits:
    """The split of each staged row. ``stated`` has the ``stated_splits`` of each part.

    A held-out file's name decides for all its rows. So does a record file's, as ``build`` and
    ``split`` draw new splits and leave the column as it was.
    """

    def __init__(
        self, sources: Sequence[Source], parts: Sequence[Part], stated: Sequence[list[str]]
    ) -> None:
        self.files = splits_of([source.label for source in sources])
        self._stated: dict[Path, list[str]] = {}
        records = {s.label for s in sources if s.first_format == native.FORMAT.name}
        by_column = {file for file, split in self.files.items() if split == TRAIN} - records
        by_name = set(self.files)
        for part, own in zip(parts, stated, strict=True):
            if own and not by_column.isdisjoint(files := list(map(part.file_of, range(len(part))))):
                self._stated[part.path] = [
                    split if file in by_column else self.files[file]
                    for file, split in zip(files, own, strict=True)
                ]
                by_name.difference_update(files)
        found = {self.files[file] for file in by_name}.union(*map(self.of_rows, parts))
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


def splits_of(files: Sequence[str]) -> dict[str, str]:
    """The split that each of a job's files stands for. The default is ``train``.

    A file is held out if it is named for its split alone, as ``test.jsonl``, ``test/0.parquet``
    and ``test-00000-of-00002.parquet`` are. A longer name counts only beside its training twin:
    ``sft_test.jsonl`` beside ``sft_train.jsonl``, but not ``ab-test-logs.jsonl`` by itself.
    """
    splits = dict.fromkeys(files, TRAIN)
    # A job may have very many files, and few of them hold any such word.
    ends = {file: _plainly(" ".join(file.rsplit(os.sep, 2)[-2:])) for file in files}
    if not (named := [file for file, end in ends.items() if _HELD_OUT_WORD.search(end)]):
        return splits
    given, folders = set(map(_bare_name, files)), set(map(_folder, files))

    def split_of(file: str) -> str:
        name, folder = _bare_name(file), _folder(file)
        for word in _SPLIT_WORD.finditer(name):
            twin = name[: word.start()] + TRAIN + name[word.end() :]
            base, _, last = name.rpartition(".")  # as `convert` names them
            if twin == TRAIN or twin in given or (last == word[0] and base in given):
                return word[0]
        if folder.name in SPLITS and (not name or folder.with_name(TRAIN) in folders):
            return folder.name
        return TRAIN

    return splits | {file: split_of(file) for file in named}


def hints_at_held_out(file: str) -> bool:
    """Whether a file's name holds a word such as ``test``, whatever it means there."""
    return bool(_HELD_OUT_WORD.search(_plainly(file.rpartition(os.sep)[2])))


def _bare_name(file: str) -> str:
    return _SHARD.sub("", _plainly(stem(Path(file))))


def _folder(file: str) -> Path:
    folder = Path(file).parent
    return folder.parent / _plainly(folder.name)


def _plainly(name: str) -> str:
    """In lower case, with ``test`` for ``testing`` and ``testset``, and so on for each split."""
    return _SPELLED_OUT.sub(lambda word: word[1] or "holdout", name.lower())
