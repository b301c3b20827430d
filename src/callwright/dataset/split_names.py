"""The names that splits go by, and the split that a file's name stands for."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePath

from callwright.files.paths import stem

TRAIN = "train"
ROLES = (TRAIN, "validation", "test")
ROLE_OF = {
    TRAIN: TRAIN,
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("eval", "test", "test_novel", "holdout"), "test"),
}
SPLITS = tuple(ROLE_OF)

_SPLIT_WORD = re.compile(rf"(?<![a-z0-9])({'|'.join(sorted(SPLITS, reverse=True))})(?![a-z0-9])")
_HELD_OUT_WORD = re.compile(_SPLIT_WORD.pattern.replace(f"{TRAIN}|", ""))
_SPELLED_OUT = re.compile(
    r"(?<![a-z0-9])(?:(train|test|val|dev|eval)(?:ing|uation|set)|held[-_]?out)(?![a-z0-9])"
)
_SHARD = re.compile(r"(?:^|[-_.])(?:(?:part|data|shard)[-_]?)?\d+(?:-of-\d+(?:-[0-9a-f]+)?)?$")


def splits_of(files: Sequence[str]) -> dict[str, str]:
    """The split that each of a job's files stands for. The default is ``train``.

    A file is held out if it is named for its split alone, as ``test.jsonl``, ``test/0.parquet``
    and ``test-00000-of-00002.parquet`` are. A longer name counts only beside its training twin:
    ``sft_test.jsonl`` beside ``sft_train.jsonl``, but not ``ab-test-logs.jsonl`` by itself.
    """
    splits = dict.fromkeys(files, TRAIN)
    # A job may have very many files, and few of them hold any such word.
    ends = {file: plain_name(" ".join(file.rsplit(os.sep, 2)[-2:])) for file in files}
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


def hinted_splits(file: str) -> set[str]:
    """The ``ROLES`` that any word of a file's name points to, or else its folder's whole name.

    This is enough for a warning. ``splits_of`` asks for more before it moves a row.
    """
    path = PurePath(file)
    hints = ROLE_OF.keys() & re.findall("[a-z]+", plain_name(path.name))
    return {ROLE_OF[hint] for hint in hints or ROLE_OF.keys() & {plain_name(path.parent.name)}}


def hinted_split(file: str) -> str | None:
    """The one of ``hinted_splits``, unless there are none or several."""
    hints = hinted_splits(file)
    return hints.pop() if len(hints) == 1 else None


def _bare_name(file: str) -> str:
    return _SHARD.sub("", plain_name(stem(Path(file))))


def _folder(file: str) -> Path:
    folder = Path(file).parent
    return folder.parent / plain_name(folder.name)


def plain_name(name: str) -> str:
    """In lower case, with ``test`` for ``testing`` and ``testset``, and so on for each split."""
    return _SPELLED_OUT.sub(lambda word: word[1] or "holdout", name.lower())
