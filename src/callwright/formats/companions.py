"""Files that lie beside a dataset's rows and complete them, such as answers and tool lists."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from callwright.errors import CallwrightError, RowError
from callwright.files.chunks import chunks
from callwright.record import Json, Tool
from callwright.schema import read_tool

T = TypeVar("T")

WITH_COMPANIONS = ("bfcl", "acebench", "nestful", "seal-tools", "harbor")
"""The formats whose readers open other files."""

_BFCL_FOLDERS = ("possible_answer", "multi_turn_func_doc", "memory_prereq_conversation")
_NO_ROWS = re.compile(
    r"BFCL_v\d+_(?:format_sensitivity|\w+_(?:result|score))\.json|dataset_info\.json"
    r"|(?:.*\.)?rejects\.jsonl|stats\.json|.*parity_experiment\.json|.*_row_numbers\.json"
)
_PACKED = re.compile(r"\.(?:gz|zstd?)$")
_NESTFUL_SPEC = re.compile(r".*-spec\.json")


def is_companion(path: Path) -> bool:
    """Whether a file has no rows of its own: another file's reader uses it, or it is a summary."""
    name, folder = _PACKED.sub("", path.name), path.parent
    folder = folder if folder.name else folder.absolute()
    if _NO_ROWS.fullmatch(name) or folder.name in _BFCL_FOLDERS:
        return True
    if _NESTFUL_SPEC.fullmatch(name):
        return find(folder / name.replace("-spec.", "-data.")) is not None
    if name == "splits.json":
        return any(folder.glob("train.jsonl*"))
    if name == "oracle.jsonl":
        return (folder / "possible_answer").is_dir()
    if name in ("result.json", "config.json"):
        return (folder / "agent").is_dir() or any(folder.glob("*/agent/trajectory.json"))
    if folder.name == "verifier":
        return (folder.parent / "result.json").is_file()
    return name == "tool.jsonl" and b'"api_name"' in _first_row(path)


def companions_of(path: Path) -> list[Path]:
    """The files that a reader may open for the sake of the rows in ``path``."""
    folder = path.absolute().parent
    wanted = [folder / "possible_answer" / path.name, folder / "tool.jsonl"]
    wanted += (folder / "multi_turn_func_doc").glob("*")
    if "-data." in path.name:
        wanted.append(folder / path.name.replace("-data.", "-spec."))
    if folder.name == "agent":
        wanted += [folder.parent / "result.json", *(folder.parent / "verifier").glob("*")]
    return [found for found in map(find, wanted) if found and is_companion(found)]


def _first_row(path: Path) -> bytes:
    try:
        return next((raw.data for chunk in chunks(path) for raw in chunk), b"")
    except CallwrightError:
        return b""


def find(path: Path) -> Path | None:
    """The file at ``path``, or a compressed one of that name."""
    plain = _PACKED.sub("", path.name)
    options = (path.with_name(plain + suffix) for suffix in ("", ".gz", ".zst"))
    return next((option for option in options if option.is_file()), None)


def load(path: Path, build: Callable[[Iterator[Json]], T]) -> T:
    """What ``build`` makes of a companion's rows, made once while the file is unchanged."""
    status = path.stat()
    built: T = _load(path.absolute(), status.st_mtime_ns, status.st_size, build)
    return built


@lru_cache(maxsize=32)
def _load(path: Path, modified: int, size: int, build: Callable[[Iterator[Json]], Any]) -> Any:
    try:
        return build(_rows(path))
    except RowError as error:
        message = f"{path}: {error}. The rows beside it depend on this file. Fix or restore it."
        raise CallwrightError(message) from None


def _rows(path: Path) -> Iterator[Json]:
    for raw in (raw for chunk in chunks(path) for raw in chunk):
        try:
            row = raw.decode()
        except RowError as error:
            raise RowError(error.reason, error.message, f"line {raw.line}") from None
        if not isinstance(row, dict):
            raise RowError("bad_layout", "the row is not a JSON object", f"line {raw.line}")
        yield row


def as_tools(rows: Iterator[Json]) -> tuple[Tool, ...]:
    return tuple(read_tool(row, f"tool {number}") for number, row in enumerate(rows, 1))


_indexed: list[tuple[tuple[Tool, ...], dict[str, list[Tool]]]] = [((), {})]


def by_name(tools: tuple[Tool, ...]) -> dict[str, list[Tool]]:
    """A catalogue's definitions under each name. The last catalogue asked about is remembered."""
    known, index = _indexed[0]
    if known is not tools:
        index = {}
        for tool in tools:
            index.setdefault(tool.name, []).append(tool)
        _indexed[0] = (tools, index)
    return index
