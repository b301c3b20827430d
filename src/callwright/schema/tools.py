"""A tool definition in any provider's wrapping, as a ``Tool``."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from xxhash import xxh3_128_digest

from callwright.errors import RowError
from callwright.record import Json, Tool, nesting
from callwright.record.memo import Memo, share
from callwright.record.tool_cache import TOOL_BYTES, ToolCache
from callwright.schema.normalize import is_schema, parse_type, standard_parameters, standard_schema
from callwright.schema.padding import unpad_schema

SCHEMA_KEYS = (
    *("parameters", "input_schema", "inputSchema", "parameters_json_schema"),
    *("parametersJsonSchema", "params_json_schema", "tool_call_schema", "args_schema"),
    *("parameter_definitions", "input_parameters"),
)
"""Where each provider and SDK keeps a tool's inputs. No call or message has these keys."""
_INPUT_KEYS = (*SCHEMA_KEYS, "arguments", "args", "inputs", "schema")
# NESTFUL's and ToolBench's. Of each pair, the first lists what is required.
_SPLIT_INPUT_KEYS = (
    *("path_parameters", "query_parameters"),
    *("required_parameters", "optional_parameters"),
)
_ALL_INPUT_KEYS = (*_INPUT_KEYS, *_SPLIT_INPUT_KEYS)
_SCHEMA_WRAPPERS = ("json", "jsonSchema")  # Bedrock's, and the Vercel AI SDK's
_NOT_INPUTS = re.compile(r"out|return|result|response|example|^extras$|^annotations$|meta$", re.I)
_SAYS_INPUTS = re.compile(r"param|(?<![a-z])args?(?![a-z])|argument|input", re.IGNORECASE)
_OUTPUT_KEYS = (
    "output_schema",
    "outputSchema",
    "response_json_schema",
    "responseJsonSchema",
    "output_parameters",
    "output_parameter",
    "response",
    "responses",
    "return",
    "results",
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


wrapped_tools = ToolCache(_wrapped_tool, share(440 << 20))
"""Tools that are still JSON. Raises ``RowError`` for any wrapping but OpenAI's, or for padding."""


def _tool(spec: Any) -> tuple[Tool, bool]:
    data = spec.encode() if isinstance(spec, str) else _encode(spec)
    return _read_before.get(key := xxh3_128_digest(data)) or _read_before.keep(
        key, _read(_decoded(data, ""), b"null" in data), len(data)
    )


def _read(spec: Any, may_be_padded: bool) -> tuple[Tool, bool]:
    """The tool, and whether it had padding. ``spec`` is used up."""
    if not isinstance(spec, dict):
        raise RowError("bad_tools", "a tool must be a JSON object")
    for wrapper in ("function", "toolSpec"):
        if isinstance(spec.get(wrapper), dict):
            spec |= spec.pop(wrapper)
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
    stated = any(key in spec for key in _ALL_INPUT_KEYS)
    whole: Json = {}
    for key in _INPUT_KEYS:
        if whole := _take(spec, key, name):
            break
    if not whole and isinstance(spec.get("properties"), dict):  # the tool is its own schema
        whole = {key: spec.pop(key) for key in ("type", "properties", "$defs") if key in spec}
    if not whole and not any(map(spec.get, _SPLIT_INPUT_KEYS)):
        _refuse_unread_inputs(spec, name)
        if isinstance(spec.get("type"), str) and not stated:
            # A provider's built-in tool, whose schema the provider keeps.
            return {"type": "object", "properties": {}, "additionalProperties": True}
    if not any(key in spec for key in _SPLIT_INPUT_KEYS[: 2 if whole else None]):
        return whole  # beside a schema, "required_parameters" may be a list of bare names
    in_path, in_query, needed, optional = (_take(spec, key, name) for key in _SPLIT_INPUT_KEYS)
    in_path, in_query = in_path | needed, in_query | optional
    if (in_path or in_query) and spec.get("required") is None:
        spec["required"] = list(in_path)  # in a query, only what is flagged is required
    return whole | in_path | in_query


def _take(spec: Json, key: str, name: str) -> Json:
    value = spec.pop(key, None)
    if isinstance(value, str):
        if value.startswith("<class "):
            raise _not_dumped(name)
        value = _decoded(value, "") if value.strip() else None
    if isinstance(value, dict) and "lc" in value and value.get("type") == "not_implemented":
        raise _not_dumped(name)
    for wrapper in _SCHEMA_WRAPPERS if key == "inputSchema" and isinstance(value, dict) else ():
        if wrapper in value and not is_schema(value):
            return _take(value, wrapper, name)
    if value is None or isinstance(value, dict):
        return value or {}
    if isinstance(value, list) and all(
        isinstance(item, dict) and isinstance(item.get("name"), str) for item in value
    ):
        return {item.pop("name"): item for item in value}
    raise RowError("bad_tools", f'"{key}" of "{name}" is not a JSON object')


def _refuse_unread_inputs(spec: Json, name: str) -> None:
    """A tool that seems to take nothing may only keep its schema under a key that is not known."""
    if spec.get("type") == "not_implemented":
        raise _not_dumped(name)
    for key, value in spec.items():
        if not _NOT_INPUTS.search(key) and _describes_inputs(key, value, 0):
            message = f'"{name}" seems to keep its parameters under "{key}"; name that "parameters"'
            raise RowError("bad_tools", message)


def _describes_inputs(key: str, value: Any, depth: int) -> bool:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(RowError):
            value = _decoded(value, "")
    if not value or not isinstance(value, dict | list) or depth > 3:
        return False
    if _SAYS_INPUTS.search(key) or key == "properties":
        return True
    members = list(value.values()) if isinstance(value, dict) else value
    if all(isinstance(m, dict) and parse_type(str(m.get("type", "?")))[0] for m in members):
        return True  # each member has a type, as parameters have
    return isinstance(value, dict) and any(
        not _NOT_INPUTS.search(k) and _describes_inputs(k, v, depth + 1) for k, v in value.items()
    )


def _not_dumped(name: str) -> RowError:
    message = f'the dump of "{name}" names a class in place of its schema'
    return RowError(
        "bad_tools", f"{message}; dump convert_to_openai_tool(tool), or name the .py file"
    )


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
