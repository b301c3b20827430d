"""The JSON shapes in which models write calls."""

import json
from collections.abc import Container
from typing import Any

from callwright.record import Call, Json
from callwright.syntax.literals import BrokenError, whole_value

NAME_KEYS = ("name", "function", "tool", "tool_name", "function_name", "recipient_name", "action")
ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "tool_input", "action_input", "input")

_WRAPPERS = ("function", "function_call", "functionCall", "tool_call")
_LISTS = ("tool_calls", "calls", "function_calls", "tool_uses")
_BESIDE = frozenset({"id", "type", "label", "index", "call_id", "tool_call_id", "thought"})


def to_calls(value: Any, offered: Container[str], at: int) -> list[Call]:
    """The calls in a value that is meant to hold some. ``at`` is where an error points."""
    return [_call(item, offered, at) for item in _items(value)]


def is_calls(value: Any, offered: Container[str]) -> bool:
    """Whether a value with no marker around it is calls, and not an answer in JSON."""
    return any(_is_call(item, offered) for item in _items(value))


def to_arguments(value: Any, at: int) -> Json:
    """An object, from one that may be absent or encoded as text, even twice."""
    for _ in range(2):
        if isinstance(value, str):
            try:
                value = whole_value(value) if value.strip() else None
            except BrokenError as error:
                raise BrokenError(f"in the arguments, {error.problem}", at) from None
    if value is not None and not isinstance(value, dict):
        raise BrokenError("the arguments are not an object", at)
    return value or {}


def arguments_or_text(value: Any) -> Json | str:
    """``to_arguments``, except that what is no object stays, as its text."""
    try:
        return to_arguments(value, 0)
    except BrokenError:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return next((value[key] for key in _LISTS if isinstance(value.get(key), list)), [value])
    return value if isinstance(value, list) else [value]


def _parts(item: Json) -> tuple[Json, str | None, str | None]:
    """The object that names the tool, with its keys for the name and for the arguments."""
    inner = next((item[key] for key in _WRAPPERS if isinstance(item.get(key), dict)), item)
    name = next((key for key in NAME_KEYS if isinstance(inner.get(key), str)), None)
    return inner, name, next((key for key in ARGUMENT_KEYS if key in inner), None)


def _keyed_by_tool(item: Json, offered: Container[str]) -> bool:
    """BFCL's shape, ``{"tides": {"port": "Hull"}}``, which only a known name gives away."""
    return len(item) == 1 and all(k in offered and isinstance(v, dict) for k, v in item.items())


def _is_call(item: Any, offered: Container[str]) -> bool:
    if not isinstance(item, dict):
        return False
    if _keyed_by_tool(item, offered):
        return True
    inner, name, arguments = _parts(item)
    if name is None or "description" in inner:  # with a description, it is a tool's definition
        return False
    alone = inner.keys() - {name, arguments} <= _BESIDE
    if inner[name] in offered or inner is not item:
        return alone or arguments is not None
    if arguments in ("arguments", "action_input", "tool_input"):
        return alone or isinstance(inner[arguments], dict)
    return alone and arguments is not None and isinstance(inner[arguments], dict)


def _call(item: Any, offered: Container[str], at: int) -> Call:
    if not isinstance(item, dict):
        raise BrokenError("the call is not an object", at)
    if _keyed_by_tool(item, offered):
        return Call(*next(iter(item.items())))
    inner, name, arguments = _parts(item)
    if name is None or not inner[name].strip():
        raise BrokenError("the call has no name", at)
    if arguments is None and (stray := sorted(inner.keys() - {name} - _BESIDE)):
        raise BrokenError(f'the call has "{stray[0]}" in place of "arguments"', at)
    id, label = item.get("id"), item.get("label")
    return Call(
        inner[name],
        to_arguments(inner[arguments] if arguments else None, at),
        id if isinstance(id, str) else "",
        label.strip("$") if isinstance(label, str) else None,
    )
