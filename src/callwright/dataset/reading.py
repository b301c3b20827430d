"""A shard's rows as records, or as rejects with their cause."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from callwright.catalog import load_tools
from callwright.dataset.ids import UniqueIds
from callwright.dataset.rejects import Entry, Reject
from callwright.dataset.shards import Shard, shards
from callwright.dataset.sources import Source, find_sources
from callwright.errors import RejectedRowWarning, RowError
from callwright.files.chunks import Chunk, RawRow
from callwright.files.paths import Inputs, PathLike
from callwright.files.rows import DEEPEST_VALUE, decode_json
from callwright.formats import columns, native
from callwright.formats.base import Context, Format
from callwright.formats.misread_guard import guarded
from callwright.formats.native import nests_too_deep, read_quickly
from callwright.formats.registry import (
    BY_COLUMN,
    by_name,
    detect,
    is_by_column,
    why_unknown,
    with_known_keys,
)
from callwright.formats.turns import with_call_ids
from callwright.formats.values import first_of
from callwright.record import Call, Json, Message, Record, Tool, digest, replace, with_open_tools
from callwright.schema.padding import unpad_arguments


def read(
    inputs: Inputs,
    *,
    format: str | None = None,
    tools: PathLike | None = None,
    on_reject: Callable[[Reject], object] | None = None,
) -> Iterator[Record]:
    """Yield the records in files, folders or globs of any supported format.

    The requests of a production log are first stitched into conversations.

    Args:
        inputs: A file, folder, glob, URL or ``hf://`` address, or a list of them.
        format: The name of the rows' format, which is otherwise detected. A mapping such as
            ``"columns:user=question,calls=answer"`` reads flat rows with columns of their own.
        tools: A file of tools, for the rows that list none.
        on_reject: Is given each row that cannot be read. Without it, such a row gives a
            ``RejectedRowWarning``. Either way the other rows go on.

    Example:
        >>> for record in callwright.read("traces/", tools="tools.json"):
        ...     print(record.id, [call.name for call in record.gold_calls])
    """
    for item in read_sources(find_sources(inputs, format, tools)):
        if isinstance(item, Entry):
            yield item.record
        elif on_reject is None:
            warnings.warn(str(item), RejectedRowWarning, stacklevel=2)
        else:
            on_reject(item)


def read_sources(sources: Sequence[Source]) -> Iterator[Entry | Reject]:
    """Every row in order, in this process, with ids made unique."""
    ids = UniqueIds()
    for shard in shards(sources):
        for item in read_shard(shard):
            yield item._replace(record=ids.claim(item.record)) if isinstance(item, Entry) else item


def read_shard(shard: Shard, *, sealed: bool = False) -> Iterator[Entry | Reject]:
    """Every row of one shard. Ids may still repeat. With ``sealed``, tools may be ``Sealed``."""
    tools = load_tools(shard.source.tools) if shard.source.tools else ()
    for source, chunk in shard.pieces:
        yield from _read_chunk(source, chunk, tools, sealed)


def _read_chunk(
    source: Source, chunk: Chunk, tools: tuple[Tool, ...], sealed: bool
) -> Iterator[Entry | Reject]:
    may_hurry = source.format is None
    for raw in chunk:
        context = Context(source.path, tools)
        if may_hurry and raw.fault is None and (found := read_quickly(raw.data, context)):
            record = _complete(*found, source, raw.line, context)
            yield Entry(record if sealed else with_open_tools(record), source.label, raw.line)
            continue
        for result in _read_row(raw, source, context):
            if isinstance(result, Record):
                yield Entry(result, source.label, raw.line)
            else:
                yield _reject(raw, source, result)


def _read_row(raw: RawRow, source: Source, context: Context) -> list[Record | RowError]:
    row = None
    try:
        row = raw.decode()
        row, known = _with_format(row, source)
        read = known.read(row, context)
        results = [read] if isinstance(read, Record) else read
        if known is not native.FORMAT:
            results = [_checked(r, row, context) if isinstance(r, Record) else r for r in results]
        return [
            _complete(r, known.name, source, raw.line, context) if isinstance(r, Record) else r
            for r in results
        ]
    except RowError as error:
        by_column = isinstance(row, dict) and is_by_column(row)
        return [RowError("bad_layout", BY_COLUMN) if by_column else error]
    except RecursionError:
        return [RowError("too_deep", "the row is nested too deeply")]


def _with_format(row: Any, source: Source) -> tuple[Json, Format]:
    if not isinstance(row, dict):
        raise RowError("bad_layout", "the row is not a JSON object")
    if source.format:
        known = by_name(source.format)
        row = row if known.keys <= row.keys() else with_known_keys(row)
        if absent := sorted(key for key in known.keys if row.get(key) is None):
            raise RowError("bad_layout", f"a {known.name} row needs {', '.join(absent)}")
        return row, known
    if (found := detect(row)) is None or found is columns.FORMAT:
        found = detect(row := with_known_keys(row))
    if found is None and source.first_format and by_name(source.first_format).takes_any_row:
        found = by_name(source.first_format)
    if found is None:
        raise RowError("unknown_format", why_unknown(row))
    return row, found


def _checked(record: Record, row: Json, context: Context) -> Record:
    """The checks and clean-up that a row of any outside format needs."""
    if not record.messages:
        raise RowError("bad_layout", "the conversation is empty")
    if nests_too_deep(record):
        raise RowError("too_deep", f"a value is nested more than {DEEPEST_VALUE} levels deep")
    record = without_padding(guarded(record, row, context), row, context)
    return (
        replace(record, meta={"unread": context.extras} | record.meta) if context.extras else record
    )


def _complete(record: Record, format: str, source: Source, line: int, context: Context) -> Record:
    """Fill in what the row did not say of itself."""
    messages, mistake = with_call_ids(record.messages), record.mistake
    if mistake:
        other = with_call_ids((*messages[: mistake.at], *mistake.messages))
        mistake = replace(mistake, messages=other[len(other) - len(mistake.messages) :])
    id = record.id or f"{format}:{_content_digest(record, messages):016x}"
    origin = record.origin
    if not origin.source:
        origin = replace(origin, source=source.name, format=format, line=line)
    if context.repairs:
        origin = replace(origin, repairs=tuple(context.repairs))
    if source.license and not origin.license:
        origin = replace(origin, license=source.license)
    group = record.group or id
    return replace(record, id=id, group=group, messages=messages, mistake=mistake, origin=origin)


def _content_digest(record: Record, messages: tuple[Message, ...]) -> int:
    """Naming a row by its content keeps its id when the file is renamed, reordered or re-saved."""
    content = ([tool.digest for tool in record.tools], messages)
    is_plain = record.mistake is None and record.tool_style == "json"
    return digest(content if is_plain else (*content, record.mistake, record.tool_style))


def _reject(raw: RawRow, source: Source, error: RowError) -> Reject:
    row: Any
    try:
        row = decode_json(raw.data)
    except RowError:
        row = raw.data.decode(errors="backslashreplace").rstrip("\r\n")
    return Reject(
        stage="read",
        reason=error.reason,
        message=error.message,
        id=_given_id(row),
        source=source.name,
        file=source.label,
        line=raw.line,
        path=error.path,
        row=row,
    )


def _given_id(row: Any) -> str | None:
    given = first_of(row, "id", "uuid", "sample_id") if isinstance(row, dict) else None
    return None if given is None else str(given)


_encode = msgspec.json.Encoder().encode


def without_padding(record: Record, row: Json, context: Context) -> Record:
    """The record without padded arguments.

    A null is padding only if the row shows that it went through Arrow, the arguments were an
    object there and not JSON text, and the tool has no place for a null.
    """
    messages = record.messages + record.mistake.messages if record.mistake else record.messages
    if not any(_may_have_null(call.arguments) for m in messages for call in m.tool_calls):
        return record
    objects = list(_objects(row))
    if not _went_through_arrow(objects, context):
        return record
    structs = {id(value) for value in objects}

    def unpadded(call: Call, path: str) -> Call:
        tool = record.tool(call.name)
        if tool is None or id(call.arguments) not in structs or isinstance(call.arguments, str):
            return call
        arguments = unpad_arguments(call.arguments, tool.parameters)
        if arguments != call.arguments:
            context.repaired("null_padding", path)
        return replace(call, arguments=arguments)

    def cleaned(messages: tuple[Message, ...], path: str) -> Iterator[Message]:
        for at, message in enumerate(messages):
            calls = enumerate(message.tool_calls)
            fixed = tuple(unpadded(call, f"{path}[{at}].tool_calls[{n}]") for n, call in calls)
            yield replace(message, tool_calls=fixed)

    if mistake := record.mistake:
        mistake = replace(mistake, messages=tuple(cleaned(mistake.messages, "mistake.messages")))
    return replace(record, messages=tuple(cleaned(record.messages, "messages")), mistake=mistake)


def _may_have_null(value: Any) -> bool:
    return isinstance(value, dict) and b"null" in _encode(value)


def _objects(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects(item)


def _went_through_arrow(objects: list[Json], context: Context) -> bool:
    return (
        context.path.suffix == ".parquet"
        or any(repair.code == "null_padding" for repair in context.repairs)
        or any(o.get("role") == "user" and o.get("tool_calls", ()) is None for o in objects)
    )
