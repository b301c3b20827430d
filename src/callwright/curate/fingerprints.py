"""Fingerprints of requests, and the list that a bench keeps of them and of its held-out tools."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, field

from callwright.dataset.reading import read_sources
from callwright.dataset.rejects import Reject
from callwright.dataset.sources import find_sources
from callwright.errors import CallwrightError
from callwright.record import Json, Message, Record, Tool
from callwright.text import words

LIST_FILE = "bench.json"
ROWS_FILE = "bench.jsonl"
CUT_STEP = "bench"
LIST_VERSION = 1
"""It also names the way that a fingerprint is made, so a change to that needs a new one."""


class ListedRow(Struct, frozen=True, gc=False):
    id: str
    fingerprint: str
    sha256: str
    """Of the whole row, as JSON with sorted keys."""


class ListedTool(Struct, frozen=True):
    name: str
    description: str
    parameters: Json

    def tool(self) -> Tool:
        return Tool(self.name, self.description, self.parameters)


class BenchList(Struct, frozen=True, kw_only=True):
    """``bench.json``. It is all that training needs of a bench, and it holds no request."""

    version: int
    cut: Json = {}
    """The settings and the counts."""
    held_out_tools: list[ListedTool]
    rows: list[ListedRow] = field(name="fingerprints")


class _Versioned(Struct):
    version: int


def fingerprint(messages: Iterable[Message]) -> str:
    """A hash of the user's turns that ignores case, spacing and punctuation.

    Tools and answers are left out, so a request does not become new by meeting other tools.
    """
    return _hashed(_turns(messages))


def fingerprints(record: Record) -> Iterator[str]:
    """Every request that the row answers: each user turn with those before it, and alone."""
    turns = _turns(record.messages)
    for index, turn in enumerate(turns):
        yield _hashed(turns[: index + 1])
        if index:
            yield _hashed([turn])


def list_path(given: str) -> Path | None:
    """The list of the bench that ``given`` names, by its folder, its rows or the list itself."""
    path = Path(given)
    if path.name in (LIST_FILE, ROWS_FILE) and not path.is_dir():
        path = path.parent
    return path / LIST_FILE if (path / LIST_FILE).is_file() else None


def load_list(given: str) -> BenchList:
    """A bench's list. SakThai's own files have none, so theirs is made from their rows."""
    if (path := list_path(given)) is None:
        return _from_sakthai(given)
    data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    try:
        if (version := msgspec.json.decode(data, type=_Versioned).version) != LIST_VERSION:
            raise CallwrightError(
                f"{path}: this is a version {version} list, and this release reads version "
                f"{LIST_VERSION}. Upgrade callwright."
            )
        return msgspec.json.decode(data, type=BenchList)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CallwrightError(
            f"{path}: not a bench's list ({error}). Restore it, or cut the bench again."
        ) from None


def _from_sakthai(given: str) -> BenchList:
    rows, seen = [], set[str]()
    flagged: dict[int, Tool] = {}
    for item in read_sources(find_sources(given)):
        if isinstance(item, Reject):
            raise CallwrightError(f"{item}. Fix the row: its request is not known otherwise.")
        record = item.record
        if not record.bench or record.bench.name != "sakthai" or CUT_STEP in record.origin.steps:
            raise CallwrightError(
                f"{given}: not a bench. Name a folder from `callwright bench`, with its "
                f"{LIST_FILE}, or a SakThai bench file. For any other set, use --against."
            )
        rows.append(ListedRow(record.id, fingerprint(record.messages), ""))
        called = [record.tool(call.name) or Tool(call.name) for call in record.gold_calls]
        if record.bench.held_out:
            flagged |= {tool.digest: tool for tool in called}
        else:
            seen.update(tool.name for tool in called)
    if not rows:
        raise CallwrightError(f"{given}: the bench has no rows. Cut it again.")
    held = [tool for tool in flagged.values() if tool.name not in seen]
    return BenchList(version=LIST_VERSION, held_out_tools=listed_tools(held), rows=rows)


def listed_tools(tools: Iterable[Tool]) -> list[ListedTool]:
    """Each distinct tool once, in a fixed order."""
    distinct = {(tool.name, tool.digest): tool for tool in tools}
    return [ListedTool(t.name, t.description, t.parameters) for _, t in sorted(distinct.items())]


def _turns(messages: Iterable[Message]) -> list[str]:
    texts = (m.content for m in messages if m.role == "user" and m.content)
    return [" ".join(words(text) or text.split()) for text in texts]


def _hashed(turns: list[str]) -> str:
    return hashlib.sha256("\n".join(turns).encode()).hexdigest()[:16]
