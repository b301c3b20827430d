"""A tool definition in any provider's wrapping, as a ``Tool``."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from callwright.errors import RowError
from callwright.record import Json, Tool, nesting
from callwright.record.memo import Memo
from callwright.record.sealed import TOOL_BYTES, text_key
from callwright.record.tool_cache import ToolCache
from callwright.schema.padding import unpad_schema
from callwright.schema.spelling import is_schema, standard_parameters, standard_schema

_INPUT_KEYS = (
    "parameters",
    "input_schema",
    "inputSchema",
    "parameters_json_schema",
    "parametersJsonSchema",
    "arguments",
)
_SPLIT_INPUT_KEYS = ("path_parameters", "query_parameters")
_ALL_INPUT_KEYS = (*_INPUT_KEYS, *_SPLIT_INPUT_KEYS)
_OUTPUT_KEYS = (
    "output_schema",
    "outputSchema",
    "response_json_schema",
    "responseJsonSchema",
    "output_parameters",
    "output_parameter",
    "response",
    "responses",
)
_DEEPEST = 56
"""With a record's own levels around it, a tool stays within the limit on a row."""
_read_before = Memo[bytes, tuple[Tool, bool]](TOOL_BYTES)
_encode = msgspec.json.Encoder().encode


def read_tools(
    value: Any, path: str = "tools", on_padding: Callable[[str], object] | None = None
) -> tuple[Tool, ...]:
    """A list of tools, which may be JSON text or hold JSON text. Raises ``RowError``.

    ``on_padding`` is told the path of each tool that had Arrow's null padding taken out.
    """
    if isinstance(value, str):
        value = _decoded(value, path) if value.strip() else None
    if value is None or value == {}:
        return ()
    if isinstance(value, dict):
        value = [value]
    if not isinstance(value, list):
        raise RowError("bad_tools", "expected a list of tools", path)
    tools: list[Tool] = []
    try:
        for spec in value:
            tool, padded = _tool(spec)
            if padded and on_padding:
                on_padding(f"{path}[{len(tools)}]")
            tools.append(tool)
    except RowError as error:
        raise RowError(error.reason, error.message, f"{path}[{len(tools)}]") from None
    return tuple(tools)


def read_tool(spec: Any, path: str = "tool") -> Tool:
    """One tool, wrapped or bare. Equal definitions give the same object. Raises ``RowError``."""
    try:
        return _tool(spec)[0]
    except RowError as error:
        raise RowError(error.reason, error.message, path) from None


def _wrapped_tool(text: msgspec.Raw) -> Tool:
    spec = _decoded(data := bytes(text), "")
    if isinstance(spec, dict) and "function" in spec:
        tool, padded = _read(spec, b"null" in data)
        if not padded:
            return tool
    raise RowError("bad_tools", "not a plain tool in OpenAI's wrapping")


wrapped_tools = ToolCache(_wrapped_tool)
"""Tools that are still JSON. Raises ``RowError`` for any wrapping but OpenAI's, or for padding."""


def _tool(spec: Any) -> tuple[Tool, bool]:
    data = spec.encode() if isinstance(spec, str) else _encode(spec)
    return _read_before.get(key := text_key(data)) or _read_before.keep(
        key, _read(_decoded(data, ""), b"null" in data), len(data)
    )


def _read(spec: Any, may_be_padded: bool) -> tuple[Tool, bool]:
    """The tool, and whether it had padding. ``spec`` is used up."""
    if not isinstance(spec, dict):
        raise RowError("bad_tools", "a tool must be a JSON object")
    if isinstance(spec.get("function"), dict):
        spec |= spec.pop("function")
    if spec.get("type") == "function":
        del spec["type"]
    name = spec.pop("name", None) or spec.pop("api_name", None)
    if not isinstance(name, str) or not name.strip():
        raise RowError("bad_tools", 'the tool has no "name"')
    description = spec.pop("description", None) or spec.pop("api_description", None) or ""
    if not isinstance(description, str):
        raise RowError("bad_tools", f'the description of "{name}" is not text')
    inputs = _inputs(spec, name)
    outputs = _outputs(spec)
    padded = may_be_padded and _unpad(inputs, outputs)
    parameters = standard_parameters(inputs, spec.pop("required", None))
    extras = spec.pop("extras") if isinstance(spec.get("extras"), dict) else {}
    extras |= {key: value for key, value in spec.items() if value is not None}
    output_schema = None if outputs is None else _output(outputs)
    return Tool(name, description, parameters, output_schema, extras), padded


def _inputs(spec: Json, name: str) -> Json:
    """Remove and return the tool's inputs. NESTFUL lists those of a path and a query apart."""
    if isinstance(spec.get("type"), str) and not any(key in spec for key in _ALL_INPUT_KEYS):
        # A provider's built-in tool, whose schema the provider keeps.
        return {"type": "object", "properties": {}, "additionalProperties": True}
    whole: Json = {}
    for key in _INPUT_KEYS:
        if whole := _take(spec, key, name):
            break
    if spec.keys().isdisjoint(_SPLIT_INPUT_KEYS):
        return whole
    in_path, in_query = (_take(spec, key, name) for key in _SPLIT_INPUT_KEYS)
    if (in_path or in_query) and spec.get("required") is None:
        spec["required"] = list(in_path)  # in a query, only what is flagged is required
    return whole | in_path | in_query


def _take(spec: Json, key: str, name: str) -> Json:
    value = spec.pop(key, None)
    if isinstance(value, str):
        value = _decoded(value, "") if value.strip() else None
    if value is None or isinstance(value, dict):
        return value or {}
    if isinstance(value, list) and all(
        isinstance(item, dict) and isinstance(item.get("name"), str) for item in value
    ):
        return {item.pop("name"): item for item in value}
    raise RowError("bad_tools", f'"{key}" of "{name}" is not a JSON object')


def _outputs(spec: Json) -> Json | None:
    """Remove and return what the tool gives back. Prose under such a key stays among the extras."""
    for key in filter(spec.__contains__, _OUTPUT_KEYS):
        value = spec[key]
        if isinstance(value, str) and value.lstrip().startswith("{"):
            with suppress(RowError):
                value = _decoded(value, "")
        if isinstance(value, dict):
            del spec[key]
            return value
    return None


def _unpad(*schemas: Json | None) -> bool:
    found = [unpad_schema(schema, is_schema(schema)) for schema in schemas if schema]
    return any(found)


def _output(schema: Json) -> Json:
    if not schema or is_schema(schema) or isinstance(schema.get("type"), str):
        return standard_schema(schema)
    return standard_parameters(schema, required=[])


def _decoded(text: str | bytes, path: str) -> Any:
    try:
        value = msgspec.json.decode(text)
    except msgspec.DecodeError as error:
        raise RowError("bad_tools", f"the tool text is not JSON ({error})", path) from None
    if len(text) > 2 * _DEEPEST and nesting(value) > _DEEPEST:
        raise RowError("too_deep", f"the tools nest more than {_DEEPEST} deep", path)
    return value
