"""A folder for the Hugging Face hub: whole records as Parquet, a file per split, and a card."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from callwright.errors import CallwrightError, require
from callwright.export.base import Batch, Save, Writer, result_folder
from callwright.export.parquet import Line, Table, lines_of
from callwright.export.rebuilding import RECIPE, SUMS, Build, build_of
from callwright.files.paths import PathLike, stem

MARKER = ".callwright-hub"

_SPLITS = ("train", "val", "validation", "dev", "test", "test_novel")
_SPLIT_IN_NAME = re.compile(
    rf"(?:^|[-_.])({'|'.join(sorted(_SPLITS, key=len, reverse=True))})(?:$|[-_.])"
)


def split_of(file: str) -> str:
    """The split that a file's name, or else its folder's, stands for. The default is ``train``."""
    path = Path(file)
    if found := _SPLIT_IN_NAME.search(stem(path).lower()):
        return found[1]
    return path.parent.name if path.parent.name in _SPLITS else "train"


def is_own(path: str) -> bool:
    """Whether a path inside a hub folder is one that an export may write."""
    data = (_path(config, split) for config in ("default", "pairs") for split in _SPLITS)
    return path in ("README.md", RECIPE, SUMS, *data)


@contextmanager
def store(output: PathLike, inputs: Sequence[Path]) -> Iterator[Save]:
    require("pyarrow", "parquet", "Writing a hub folder")
    path = Path(output).resolve()
    with result_folder(output, "hub", inputs) as folder:
        yield lambda batches: _save(batches, folder, path.name, build_of(batches, inputs))
        is_stale = (path / SUMS).is_file() and not (folder / SUMS).exists()
    if is_stale:  # an earlier export's, which would now vouch for other rows
        (path / SUMS).unlink()
        (path / RECIPE).unlink(missing_ok=True)


def _save(batches: Sequence[Batch], folder: Path, name: str, build: Build | None) -> None:
    from callwright.export.card import card

    (folder / "data").mkdir()
    tables: dict[tuple[str, str], Table] = {}
    with ExitStack() as stack:
        for batch in batches:
            grouped: dict[tuple[str, str], list[Line]] = {}
            split = split_of(batch.file)
            for line in lines_of(batch):
                config = "pairs" if "mistake" in line else "default"
                grouped.setdefault((config, split), []).append(line)
            for key, lines in grouped.items():
                if key not in tables:
                    tables[key] = Table(folder / _path(*key))
                    stack.callback(tables[key].close)
                tables[key].add(lines)
    if not tables:
        raise CallwrightError(
            "No row could be read, and a hub dataset cannot be empty. `callwright audit` shows why."
        )
    order = sorted(tables, key=lambda key: (key[0], _SPLITS.index(key[1])))
    files = {key: (_path(*key), tables[key].rows) for key in order}
    sources = sum((batch.sources for batch in batches), Counter[tuple[str, str | None]]())
    kinds = sum((batch.kinds for batch in batches), Counter[str]())
    (folder / "README.md").write_bytes(card(name, files, sources, kinds, build).encode())
    if build:
        (folder / RECIPE).write_bytes(build.recipe.encode())
        (folder / SUMS).write_bytes(build.sums.encode())


def _path(config: str, split: str) -> str:
    return f"data/{split}.parquet" if config == "default" else f"data/{config}-{split}.parquet"


WRITER = Writer(
    name="hub",
    summary="a Hugging Face dataset folder: records as Parquet by split, and a card",
    aliases=("hf", "huggingface"),
    store=store,
    keeps_splits=True,
)
