"""The tools in a file, however they are wrapped."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from callwright.catalog.openapi import bundle, is_openapi, openapi_tools
from callwright.catalog.python import imported_files, python_tools
from callwright.errors import CallwrightError, InputWarning, RowError
from callwright.files.chunks import rows
from callwright.files.paths import File, PathLike, list_files
from callwright.files.rows import decode_json
from callwright.files.streams import Text
from callwright.files.yaml import read_if_yaml, yaml_documents
from callwright.record import Json, Tool, as_object, replace
from callwright.schema.tools import SCHEMA_KEYS, read_tool

_LIST_KEYS = ("tools", "functions", "functionDeclarations", "function_declarations")
_ENVELOPE_KEYS = ("result", "toolConfig", "toolSpec")
_LABEL_KEYS = (
    *("name", "title", "description", "version", "$schema", "server", "server_name", "serverInfo"),
    *("nextCursor", "_meta", "tool_choice", "toolChoice"),
)
_TOOL_KEYS = frozenset(
    {*SCHEMA_KEYS, "query_parameters", "path_parameters", "output_parameters", "api_description"}
)
_ROW_KEYS = frozenset(
    {"messages", "conversations", "contents", "query", "question", "input", "prompt", "instruction"}
    | {"answer", "answers", "output", "completion", "tool_calls"}
)
_SAMPLED_VALUES = 20
_REFERS_OUT = re.compile(rb"""\$ref["']?\s*+:\s*+["']?+[^#]""")


class Listed(NamedTuple):
    """One entry of a catalogue."""

    line: int
    """Where the outermost value that holds it starts."""
    tool: Tool | RowError
    written: Any = None
    """What the file holds, if that is not a tool."""


def load_tools(path: PathLike) -> tuple[Tool, ...]:
    """Every tool in a catalogue, in order. One that cannot be read is a ``CallwrightError``.

    A file that has not changed is read once in each process.
    """
    tools: tuple[Tool, ...] = ()
    files = list_files(str(path)).files
    parts = referenced_files(file.path for file in files)
    for file in files:
        if file.named or file.path.resolve() not in parts:
            tools += _load(file, *map(_version, (file.path, *parts)))
    return tools


def referenced_files(paths: Iterable[Path]) -> list[Path]:
    """The other files that these catalogues are split over, as real paths."""
    return [part for path in paths for part in _parts(path, _version(path))]


def _version(path: Path) -> tuple[Path, int, int]:
    try:
        status = path.stat()
    except FileNotFoundError:
        return path, 0, 0
    return path.resolve(), status.st_mtime_ns, status.st_size


@lru_cache(maxsize=1024)
def _parts(path: Path, _version: object) -> list[Path]:
    with suppress(CallwrightError), warnings.catch_warnings(action="ignore"):
        if path.suffix == ".py":
            return imported_files(path)
        with path.open("rb") as file:
            if not any(map(_REFERS_OUT.search, Text(file))):
                return []
        for _, value, _ in islice(_values(path, ""), 1):
            if isinstance(value, dict) and is_openapi(value):
                return bundle(value, path, "")
    return []


def read_catalog(path: Path, label: str) -> Iterator[Listed]:
    """Each entry, sound or not."""
    if path.suffix == ".py":
        yield from (Listed(*found) for found in python_tools(path, label))
        return
    line, value = 1, None
    for line, value, fault in _values(path, label):
        if fault:
            yield Listed(line, fault, value)
        elif isinstance(value, dict) and is_openapi(value):
            bundle(value, path, label)
            yield from (Listed(line, tool) for tool in openapi_tools(value, label))
        elif server_entries(value):
            raise CallwrightError(
                f"{label}: this file says how to start MCP servers, and an input is never run. "
                f"If you trust its commands, run them with: callwright tools --mcp {label}"
            )
        else:
            yield from _entries(value, line)
    reply = value.get("result", value) if isinstance(value, dict) else None
    if isinstance(reply, dict) and reply.get("nextCursor"):
        message = f"{label}:{line}: this reply has a nextCursor, so the server has more tools."
        warnings.warn(message, InputWarning, stacklevel=1)


def is_catalog(path: Path, label: str, *, only: bool = False) -> bool:
    """Whether the file opens with tool definitions. Rule out dataset rows first: they list some.

    With ``only``, nothing may stand beside a list of tools that could be a row's own content.
    """
    if path.suffix == ".py":
        return True
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        sample = islice(_values(path, label), _SAMPLED_VALUES)
        held = (value for _, value, fault in sample if not fault and _holds_tools(value))
        return any(not (only and _may_be_a_row(value)) for value in held)


def _may_be_a_row(value: Any) -> bool:
    if not isinstance(value, dict) or is_openapi(value) or _is_tool(value) or "config" in value:
        return False
    beside = value.keys() - {*_LIST_KEYS, *_LABEL_KEYS}
    return bool(beside) and not value.keys().isdisjoint(_LIST_KEYS)


def server_entries(value: Any) -> Json:
    """The servers by name, if this is an ``mcp.json`` of Claude, Cursor or VS Code."""
    value = as_object(value)
    named = value.get("mcpServers") or as_object(value.get("mcp", value)).get("servers")
    keys = {"command", "url", "serverUrl", "httpUrl"}
    return (
        as_object(named)
        if any(keys & as_object(v).keys() for v in as_object(named).values())
        else {}
    )


def tool_to_dict(tool: Tool) -> Json:
    """A catalogue's entry: what a model sees is under ``function``, and the rest is beside it."""
    out = tool.to_dict()
    if tool.output_schema is not None:
        out["output_schema"] = tool.output_schema
    if tool.extras:
        out["extras"] = tool.extras
    return out


@lru_cache(maxsize=16)
def _load(file: File, *_version: object) -> tuple[Tool, ...]:
    tools = []
    for line, tool, _ in read_catalog(file.path, file.label):
        if isinstance(tool, RowError):
            raise CallwrightError(
                f"{file.label}:{line}: {tool}. Fix it, or collect the sound tools with "
                f"`callwright tools {file.label} -o tools.json`."
            )
        tools.append(tool)
    if not tools:
        raise CallwrightError(
            f"{file.label}: this file holds no tools. "
            "Name a list of tools, an MCP reply, an OpenAPI document or a Python file of functions."
        )
    return tuple(tools)


def _values(path: Path, label: str) -> Iterator[tuple[int, Any, RowError | None]]:
    try:
        if (text := read_if_yaml(path)) is not None:
            yield from ((n, value, None) for n, value in yaml_documents(text) if value is not None)
            return
    except RowError as error:
        raise CallwrightError(f"{label}: {error}. Fix the file.") from None
    for raw in rows(path, label):
        try:
            yield raw.line, raw.decode(), None
        except RowError as error:
            yield raw.line, raw.data.decode(errors="backslashreplace"), error


def _holds_tools(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_holds_tools, value))
    if not isinstance(value, dict):
        return False
    if is_openapi(value) or _is_tool(value) or "jsonrpc" in value or server_entries(value):
        return True
    # A row in an unknown format lists tools too, but beside some text or a conversation.
    if not value.keys().isdisjoint(_ROW_KEYS):
        return False
    return _members(value) is not None


def _is_tool(value: Json) -> bool:
    inner = value["function"] if isinstance(value.get("function"), dict) else value
    if not isinstance(inner.get("name", inner.get("api_name")), str):
        return False
    described = "description" in inner and value.keys().isdisjoint(_LIST_KEYS)
    return described or inner is not value or not _TOOL_KEYS.isdisjoint(inner)


def _members(value: Json) -> Any:
    """What a wrapper holds, or None if this is no wrapper."""
    for key in _LIST_KEYS:
        if isinstance(value.get(key), list | dict | str):
            return value[key]
    for key in _ENVELOPE_KEYS:
        if isinstance(value.get(key), dict) and _holds_tools(value[key]):
            return value[key]
    if value and all(isinstance(v, dict | list) for v in value.values()):
        named = [{"name": k} | v if _is_nameless(v) else v for k, v in value.items()]
        return named if all(map(_holds_tools, named)) else None
    return None


def _is_nameless(value: Any) -> bool:
    """A tool in a map from names to definitions."""
    return isinstance(value, dict) and not _TOOL_KEYS.isdisjoint(value) and not _is_tool(value)


def _entries(value: Any, line: int, server: str | None = None) -> Iterator[Listed]:
    try:
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            value = decode_json(value)
        if isinstance(value, list):
            for item in value:
                yield from _entries(item, line, server)
        elif isinstance(value, dict) and not _is_tool(value) and _members(value) is not None:
            named = value.get("server_name")
            yield from _entries(_members(value), line, named if isinstance(named, str) else server)
        elif value != {} and not _is_other_message(value):
            tool = _tool(value)
            yield Listed(
                line, replace(tool, extras={"server": server} | tool.extras) if server else tool
            )
    except RowError as error:
        yield Listed(line, RowError(error.reason, error.message), value)


def _is_other_message(value: Any) -> bool:
    """A saved MCP session holds requests, and replies to them, beside the list of tools."""
    return isinstance(value, dict) and "jsonrpc" in value and "error" not in value


def _tool(value: Any) -> Tool:
    if not isinstance(value, dict):
        raise RowError("bad_tools", "a tool must be a JSON object")
    if "jsonrpc" in value:
        raise RowError("bad_tools", f"the server replied with an error: {value['error']}")
    return read_tool(value)
