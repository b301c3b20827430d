"""Logged requests, stitched into conversations in which each turn is trained once.

A log repeats the growing history on every request. Sorted by their histories, requests follow the
ones that they continue, so one pass finds every conversation while holding only one in memory.
All else waits in a SQLite file.
"""

import pickle
import sqlite3
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from xxhash import xxh3_64, xxh3_64_digest

from callwright import progress
from callwright.counts import counted
from callwright.engine import Engine
from callwright.errors import CallwrightError, InputWarning, RowError
from callwright.files.rows import CHUNK_BYTES, Chunk, RawRow, batched
from callwright.files.scratch import copies_folder, scratch
from callwright.formats.logs import request_rows, traces
from callwright.formats.logs.traces import CHATS, KEY_BYTES, LogFormat, Request, Span
from callwright.formats.registry import by_name, detect
from callwright.record import Json, Message, Record, Tool, decode, digest, encode, replace

_SCHEMA = """
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536;
CREATE TABLE rows (file INT, line INT);
CREATE TABLE spans (format TEXT, trace TEXT, span BLOB);
CREATE TABLE requests (key BLOB, tools BLOB, response TEXT, previous TEXT, node BLOB, record BLOB);
CREATE TABLE replies (key BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE trainers (turn BLOB PRIMARY KEY, rank INT) WITHOUT ROWID;
CREATE TABLE results (file INT, position INT, result BLOB);
CREATE INDEX by_file ON results (file, position);
"""
_FAILED_RANK = 1 << 48

_encode_span = msgspec.json.Encoder().encode
_decode_span = msgspec.json.Decoder(Span).decode


class LogFile(NamedTuple):
    path: Path
    label: str
    name: str
    format: str
    """The format of the rows that no other format claims."""
    forced: bool
    """Whether all the rows are taken to be in that format."""


_Reader = Callable[[], Iterable[Chunk]]
_Task = list[tuple[int, LogFile, Chunk]]
_Split = RawRow | list[tuple[str, bytes]]


@dataclass(slots=True)
class _Node:
    """What stitching needs of a request, without its history."""

    key: bytes
    tools: frozenset[int]
    start: int
    reply: tuple[Message, ...]
    results: list[Message]
    error: str
    scores: Json
    span: Span
    format: str
    row: int = 0
    tools_row: int = 0
    """The request that defines its tools: itself, or the last before it that logged any."""
    repeated: bool = False
    """Whether several traces hold this very request, so that its feedback belongs to none."""
    continued: bool = False

    @property
    def size(self) -> int:
        return len(self.key) // KEY_BYTES

    def goes_on_in(self, other: "_Node") -> bool:
        """For a request whose history begins the other's: whether one record can hold both."""
        return self.tools <= other.tools and (self.size < other.size or not self.tools)


@dataclass(slots=True)
class _Conversation:
    last: _Node
    turns: dict[int, tuple[Message, bytes]] = field(default_factory=dict)
    """Each logged reply by its place, and the key under which one conversation trains it."""
    grown: list[tuple[int, frozenset[int]]] = field(default_factory=list)
    """Where a request ended, and the tools that it offered."""
    rank: int = 0


@contextmanager
def stitched(
    files: Sequence[LogFile], readers: Sequence[_Reader], engine: Engine | None
) -> Iterator[Callable[[int, tuple[Tool, ...]], Iterator[Chunk]]]:
    """Read the logs together. Gives a function from a file's number and ``--tools`` to its chunks.

    These hold a record's line for each conversation that ends in the file, a faulty row for each
    request that cannot be read, and any rows that are no part of a log.
    """
    with (
        scratch(copies_folder()) as folder,
        closing(sqlite3.connect(folder / "logs", check_same_thread=False)) as database,
    ):
        store = _Store(database, files)
        try:
            database.executescript(_SCHEMA)
            store.fill(_tasks(files, readers), engine.map if engine else map)
        except sqlite3.OperationalError as error:
            advice = "Make room, or name another disk with TMPDIR or --work-dir"
            raise CallwrightError(
                f"The logs cannot be sorted in {folder}: {error}. {advice}."
            ) from None
        yield lambda number, tools: batched(store.rows_of(number, tools))
        store.tell()


class _Store:
    def __init__(self, database: sqlite3.Connection, files: Sequence[LogFile]) -> None:
        self._sql, self._many, self._files = database.execute, database.executemany, files
        self._counts = Counter[str]()

    def fill(self, tasks: Iterable[_Task], run: Callable[..., Iterator[Any]]) -> None:
        for rows in run(_split_rows, tasks):
            for number, line, format, found in rows:
                position = (
                    self._sql("INSERT INTO rows VALUES (?, ?)", (number, line)).lastrowid or 0
                )
                if isinstance(found, RawRow):
                    self._put(position, found)
                    continue
                self._many(
                    "INSERT INTO spans VALUES (?, ?, ?)",
                    (
                        (format, trace or f"\n{position}", b"%d " % position + span)
                        for trace, span in found
                    ),
                )
                progress.announce("reading logs", position)
        self._sql("CREATE INDEX by_trace ON spans (format, trace)")
        for requests, failures, idle in run(_read_traces, self._traces()):
            for *columns, keys in requests:
                self._sql("INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?)", columns)
                self._many("INSERT OR IGNORE INTO replies VALUES (?)", zip(keys))
            for position, row in failures:
                self._put(position, row)
            self._counts.update(requests=len(requests), idle=idle)
            progress.announce("stitching", self._counts["requests"])
        self._restore_histories()
        self._find_conversations()

    def _traces(self) -> Iterator[list[tuple[str, list[bytes]]]]:
        batch, size = [], 0
        spans = self._sql("SELECT format, trace, span FROM spans ORDER BY format, trace, rowid")
        for (format, _), rows in groupby(spans, lambda row: row[:2]):
            batch.append((format, trace := [span for *_, span in rows]))
            if (size := size + sum(map(len, trace))) >= CHUNK_BYTES:
                yield batch
                batch, size = [], 0
        yield batch

    def _put(self, position: int, result: RawRow | _Conversation) -> None:
        insert = "INSERT INTO results SELECT file, rowid, ? FROM rows WHERE rowid = ?"
        self._sql(insert, (pickle.dumps(result), position))

    def _record(self, row: int) -> Record:
        return decode(
            self._sql("SELECT record FROM requests WHERE rowid = ?", (row,)).fetchone()[0]
        )

    def _restore_histories(self) -> None:
        """A request to the Responses API may name the response that it continues, and omit it."""
        self._sql("CREATE INDEX by_previous ON requests (previous)")
        self._sql("CREATE INDEX by_response ON requests (response)")
        ready = (
            "SELECT later.rowid, min(earlier.rowid) FROM requests later CROSS JOIN "
            "requests earlier INDEXED BY by_response ON earlier.response = later.previous "
            "WHERE later.previous > '' AND earlier.previous = '' GROUP BY later.rowid"
        )
        while pairs := self._sql(ready).fetchall():
            for row, earlier in pairs:
                (data,) = self._sql("SELECT node FROM requests WHERE rowid = ?", (row,)).fetchone()
                node, record = pickle.loads(data), self._record(row)
                messages = _continued(self._record(earlier).messages, record.messages)
                node.start += len(messages) - len(record.messages)
                node.key = traces.history_key(messages)
                self._sql(
                    "UPDATE requests SET (key, previous, node, record) = (?, '', ?, ?) "
                    "WHERE rowid = ?",
                    (node.key, pickle.dumps(node), encode(replace(record, messages=messages)), row),
                )
        for data, record in self._sql("SELECT node, record FROM requests WHERE previous > ''"):
            error = RowError("no_request", "it continues a response that is not in the log")
            self._put(pickle.loads(data).span.position, RawRow(0, record, error))

    def _find_conversations(self) -> None:
        self._sql("CREATE INDEX by_key ON requests (key, tools) WHERE previous = ''")
        path: list[_Node] = []
        ordered = "SELECT rowid, node FROM requests INDEXED BY by_key WHERE previous = ''"
        for row, data in self._sql(f"{ordered} ORDER BY key, tools"):
            node = pickle.loads(data)
            node.row = node.tools_row = row
            while path and not node.key.startswith(path[-1].key):
                self._close(path.pop(), path)
            if not node.tools and path:
                node.tools, node.tools_row = path[-1].tools, path[-1].tools_row
            if path and (path[-1].key, path[-1].tools) == (node.key, node.tools):
                path[-1] = _better(path[-1], node)
                continue
            for earlier in path:
                earlier.continued = earlier.continued or earlier.goes_on_in(node)
            path.append(node)
        while path:
            self._close(path.pop(), path)

    def _close(self, last: _Node, path: list[_Node]) -> None:
        """Store the conversation that ends in this request, unless a later one continues it."""
        if last.continued:
            return
        conversation = _Conversation(last)
        for node in (*(earlier for earlier in path if earlier.goes_on_in(last)), last):
            seen = xxh3_64(_tools_key(node.tools) + node.key[: node.start * KEY_BYTES])
            for index, turn in enumerate(node.reply, node.start):
                seen.update(node.key[index * KEY_BYTES : (index + 1) * KEY_BYTES])
                if turn.role == "assistant":
                    conversation.turns.setdefault(index, (turn, seen.digest()))
            conversation.grown.append((node.size, node.tools))
            if not node.repeated:
                last.scores = traces.lowest(last.scores, node.scores)
        # A turn that branches share is trained in one that did not fail, if there is one.
        conversation.rank = last.row + _FAILED_RANK * _has_failed(last)
        messages = self._record(last.row).messages
        self._many(
            "INSERT INTO trainers VALUES (?, ?) "
            "ON CONFLICT (turn) DO UPDATE SET rank = min(rank, excluded.rank)",
            ((key, conversation.rank) for key in _turn_keys(conversation, messages).values()),
        )
        self._put(last.span.position, conversation)

    def rows_of(self, number: int, tools: tuple[Tool, ...]) -> Iterator[RawRow]:
        query = (
            "SELECT line, result FROM results JOIN rows ON rows.rowid = position "
            "WHERE results.file = ? ORDER BY position, results.rowid"
        )
        for line, data in self._sql(query, (number,)):
            if isinstance(result := pickle.loads(data), RawRow):
                yield RawRow(line, result.data, result.fault)
                continue
            record = self._finished(result, tools)
            source, format = self._files[number].name, result.last.format
            origin = replace(record.origin, source=source, format=format, line=line)
            yield RawRow(line, encode(replace(record, origin=origin)))

    def _finished(self, conversation: _Conversation, catalog: tuple[Tool, ...]) -> Record:
        last, record = conversation.last, self._record(conversation.last.row)
        messages = [*record.messages, *last.results]
        for index, key in _turn_keys(conversation, record.messages).items():
            (rank,) = self._sql("SELECT rank FROM trainers WHERE turn = ?", (key,)).fetchone()
            turn, trained = messages[index], rank == conversation.rank
            if index in conversation.turns:
                logged = conversation.turns[index][0]
                trained = trained and logged.trained
                thought = logged.reasoning_content or turn.reasoning_content
                turn = replace(
                    turn, content=logged.content or turn.content, reasoning_content=thought
                )
            else:  # it may have been logged under another system prompt, or with more history
                query = "SELECT 1 FROM replies WHERE key = ?"
                trained = (
                    trained and not self._sql(query, (_reply_key(last.key, index),)).fetchone()
                )
            messages[index] = turn if trained else replace(turn, weight=0)
        tools = record.tools if last.tools_row == last.row else self._record(last.tools_row).tools
        for (end, before), (_, after) in zip(
            conversation.grown, conversation.grown[1:], strict=False
        ):
            added = tuple(tool.name for tool in tools if tool.digest in after - before)
            if before and added and end < len(messages):
                messages[end] = replace(messages[end], reveals=added)
        called = {call.name for message in messages for call in message.tool_calls}
        lacking = called - {tool.name for tool in tools}
        tools += tuple(tool for tool in catalog if not tools or tool.name in lacking)
        self._counts.update(conversations=1, undefined=bool(called and not tools))
        span = last.span
        about = {"model": span.model, "session_id": span.session}
        return replace(
            record,
            id=record.id or f"{last.format}:{digest((last.key, sorted(last.tools))):016x}",
            group=record.group or _group(span.session, messages),
            tools=tools,
            messages=tuple(messages),
            meta={key: value for key, value in about.items() if value} | record.meta,
            outcome=traces.outcome_of(last.error, last.scores, span.trace, span.model),
        )

    def tell(self) -> None:
        requests, made, idle, undefined = (
            self._counts[key] for key in ("requests", "conversations", "idle", "undefined")
        )
        notes = []
        if requests > made or idle:
            notes.append(
                f"{requests:,} logged requests were stitched into {counted(made, 'conversation')}."
            )
        if idle:
            notes.append(f"Passed over {counted(idle, 'trace')} with no call to a model.")
        if undefined:
            notes.append(
                f"The log defines no tools for {counted(undefined, 'conversation')} with calls. "
                "Pass the definitions with --tools."
            )
        if notes:
            more = f" and {len(self._files) - 1:,} more" if len(self._files) > 1 else ""
            warnings.warn(
                f"{self._files[0].label}{more}: {' '.join(notes)}", InputWarning, stacklevel=1
            )


def _tasks(files: Sequence[LogFile], readers: Sequence[_Reader]) -> Iterator[_Task]:
    """The files' chunks, with those of small files in one task."""
    task: _Task = []
    size = 0
    for number, file in enumerate(files):
        for chunk in readers[number]():
            task.append((number, file, chunk))
            if (size := size + min(file.path.stat().st_size, CHUNK_BYTES)) >= CHUNK_BYTES:
                yield task
                task, size = [], 0
    yield task


def _split_rows(task: _Task) -> list[tuple[int, int, str, _Split]]:
    return [(n, raw.line, *_split_row(raw, file)) for n, file, chunk in task for raw in chunk]


def _split_row(raw: RawRow, file: LogFile) -> tuple[str, _Split]:
    """A row's format and its spans under their traces, or the row if it is no part of a log."""
    usual = by_name(file.format)
    try:
        if not isinstance(row := raw.decode(), dict):
            return "", raw
        known = detect(row)
        if usual.takes_any_row if known is None else usual is request_rows.CHAT and known in CHATS:
            known = usual
        if file.forced and known is not usual:
            raise RowError("bad_layout", f"the row is not in the format {usual.name}")
        spans = list(known.spans(row, file.path)) if isinstance(known, LogFormat) else []
    except RowError as error:
        return "", RawRow(raw.line, raw.data, error)
    if known is None or not spans:
        return "", raw
    return known.name, [(span.trace, _encode_span(span)) for span in spans]


def _read_traces(
    batch: list[tuple[str, list[bytes]]],
) -> tuple[list[tuple[Any, ...]], list[tuple[int, RawRow]], int]:
    requests, failures, idle = list[tuple[Any, ...]](), [], 0
    for format, stored in batch:
        known = by_name(format)
        assert isinstance(known, LogFormat)
        pieces = (data.partition(b" ") for data in stored)
        spans = [
            replace(_decode_span(span), position=int(position)) for position, _, span in pieces
        ]
        found, failed = traces.read_trace(known.join(spans))
        requests += map(partial(_columns, format), found)
        failures += [(s.position, RawRow(0, _encode_span(s), error)) for s, error in failed]
        idle += not (found or failed)
    return requests, failures, idle


def _columns(format: str, request: Request) -> tuple[Any, ...]:
    """A row of the table of requests, and then the keys of the replies that it logs."""
    messages, span = request.record.messages, request.span
    key, tools = traces.history_key(messages), traces.tool_keys(request.record.tools)
    bare = Span(
        span.kind, span.trace, session=span.session, model=span.model, position=span.position
    )
    reply = messages[request.start :]
    node = _Node(
        key,
        tools,
        request.start,
        reply,
        request.results,
        request.error,
        request.scores,
        bare,
        format,
    )
    places = (index for index, turn in enumerate(reply, request.start) if turn.role == "assistant")
    ids = request.response_id, request.previous_id
    keys = [_reply_key(key, index) for index in places]
    return key, _tools_key(tools), *ids, pickle.dumps(node), encode(request.record), keys


def _tools_key(tools: frozenset[int]) -> bytes:
    return xxh3_64_digest(str(sorted(tools)).encode()) if tools else b""


def _reply_key(key: bytes, index: int) -> bytes:
    """A reply and the message that it answers, whatever came before."""
    return key[max(index - 1, 0) * KEY_BYTES : (index + 1) * KEY_BYTES]


def _turn_keys(conversation: _Conversation, messages: Sequence[Message]) -> dict[int, bytes]:
    """A key for each assistant turn. One that is known only as history goes by that history."""
    keys, seen = {}, xxh3_64()
    for index, message in enumerate(messages):
        if message.role != "system":
            seen.update(conversation.last.key[index * KEY_BYTES : (index + 1) * KEY_BYTES])
        if message.role == "assistant":
            logged = conversation.turns.get(index)
            keys[index] = logged[1] if logged else seen.digest()
    return keys


def _continued(earlier: Sequence[Message], later: Sequence[Message]) -> tuple[Message, ...]:
    """A request's own instructions take the place of those of the response that it continues."""
    if later[0].role != "system":
        return (*earlier, *later)
    return (later[0], *earlier[earlier[0].role == "system" :], *later[1:])


def _has_failed(node: _Node) -> bool:
    reward = traces.reward_of(node.scores)
    return bool(node.error) or (reward is not None and reward < 0.5)


def _better(first: _Node, again: _Node) -> _Node:
    """Of two logs of one request and reply, the one that says more, and ended well."""

    def merit(node: _Node) -> tuple[Any, ...]:
        reward = traces.reward_of(node.scores) or 0
        return not node.error, bool(node.scores), reward, len(node.results), -node.start

    kept = max(first, again, key=merit)
    same_trace = first.span.trace and first.span.trace == again.span.trace
    kept.repeated = first.repeated or not same_trace
    kept.continued = first.continued
    return kept


def _group(session: str, messages: Sequence[Message]) -> str:
    """Branches and retries share a session, or else what was asked before the first call."""
    if session:
        return f"session:{session}"
    end = next((i for i, message in enumerate(messages) if message.tool_calls), len(messages))
    return f"log:{digest([m.content for m in messages[:end] if m.role == 'user']):016x}"
