"""What a pass over a reply finds, and the two shapes of a call that many syntaxes share.

One is a JSON object with a name and arguments. The other is Python: ``[tides(port="Hull")]``.
"""

import json
import re
from collections.abc import Collection, Container
from dataclasses import dataclass, field
from typing import Any, Literal

from callwright.record import Call, Json
from callwright.syntax.literals import BrokenError, expected, read_value, skip_space, whole_value

NAME_KEYS = ("name", "function", "tool", "tool_name", "function_name", "recipient_name", "action")
ARGUMENT_KEYS = (
    *("arguments", "parameters", "args", "kwargs", "params"),
    *("tool_input", "tool_args", "action_input", "input"),
)
"""Where a call may hold its arguments, in a reply, a row or a prediction. The first one wins."""

_WRAPPERS = ("function", "function_call", "functionCall", "tool_call")
_LISTS = ("tool_calls", "calls", "function_calls", "tool_uses")
_BESIDE = frozenset({"id", "type", "label", "index", "call_id", "tool_call_id", "thought"})
_NAMED = re.compile(rf"""["'](?:{"|".join(NAME_KEYS)})["']\s*+:\s*+["']([^"'\n]{{1,200}})["']""")
_CALL_KEYS = re.compile(
    r"""["'](?:tool_calls|function_call)["']\s*+:\s*+[\[{]"""
    r"""|["']type["']\s*+:\s*+["']function\b|["']action["']\s*+:\s*+["']call["']"""
)
_NEXT_KEY = re.compile(r"""\s*+,\s*+["'](\w++)(["']?)""")

_NAME = re.compile(r"[^\W\d][\w.\-]{0,200}+(?=\()")
# ToolACE's names hold spaces, slashes and brackets: `Tide Table (UK)(from="Monday")`.
_LOOSE_NAME = re.compile(r"[\w/][^\[\]\n=\",]{0,127}?(?<! )(?=\(\s*+(?:[\w.\-$]++\s*+=|\)))")
_KEYWORD = re.compile(r"([\w$@][\w.\-$@ \[\]]{0,127}?)\s*+=(?!=)")
_SEPARATOR = re.compile(r"[\s,;]*+")
_PRINT = "print("
_GEMINI_API = "default_api."

Stated = Literal["refuse", "clarify", "answer"]


@dataclass(frozen=True, slots=True)
class ParsedCalls:
    """A model's text, taken apart."""

    calls: list[Call]
    """The calls that are whole, in order. Their ``arguments`` are always an object."""
    errors: list[str]
    """One for each call that is broken. A reply made no call only if both lists are empty."""
    text: str
    """What is left for the user to read."""
    reasoning: str | None = None
    decision: Stated | None = None
    """Why there is no call, where the syntax itself says so."""


@dataclass(slots=True)
class Scan:
    """The state that the readers of each syntax add to."""

    text: str
    schemas: dict[str, Json]
    """The ``parameters`` of each offered tool."""
    calls: list[Call] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    decision: Stated | None = None
    plain_until: int = 0
    """Up to here the text is known to hold no call without a marker."""
    data_until: int = 0
    """The end of the last JSON value that was not a call. Markers in its strings are only text."""
    never_closed: set[str] = field(default_factory=set)
    """Reasoning tags whose closing tag has been sought to the end of the text."""

    def result(self) -> ParsedCalls:
        text = "\n".join(filter(None, map(str.strip, self.prose)))
        reasoning = "\n".join(filter(None, map(str.strip, self.thoughts)))
        return ParsedCalls(self.calls, self.errors, text, reasoning or None, self.decision)


def to_calls(value: Any, offered: Container[str], at: int) -> list[Call]:
    """The calls in a value that is meant to hold some. ``at`` is where an error points."""
    return [_call(item, offered, at) for item in _items(value)]


def is_calls(value: Any, offered: Container[str]) -> bool:
    """Whether a value with no marker around it is calls, and not an answer in JSON."""
    return any(_is_call(item, offered) for item in _items(value))


def opens_like_call(head: str, offered: Container[str]) -> bool:
    """Whether broken JSON began as a call does."""
    name = _NAMED.search(head)
    key = _NEXT_KEY.match(head, name.end()) if name else None
    if key and key[1] == "description":
        return False
    if _CALL_KEYS.search(head) or (name and name[1] in offered):
        return True
    if name and re.search(r"""["']arguments["']\s*:""", head):
        return True
    return bool(key and any(k == key[1] if key[2] else k.startswith(key[1]) for k in ARGUMENT_KEYS))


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


def name_at(text: str, at: int, offered: Collection[str], *, loose: bool = False) -> str | None:
    """The name of the call that starts at ``at``, if one does."""
    plain = _NAME.match(text, at)
    if plain and plain[0] in offered:
        return plain[0]
    if known := [name for name in offered if name and text.startswith(f"{name}(", at)]:
        return max(known, key=len)
    found = plain or (_LOOSE_NAME.match(text, at) if loose else None)
    return found[0] if found else None


def opens_with_keyword(text: str, at: int) -> bool:
    """Whether the arguments that start at ``at`` begin with ``name=``, or are empty."""
    at = skip_space(text, at)
    return text.startswith(")", at) or _KEYWORD.match(text, at) is not None


def read_calls(text: str, at: int, offered: Collection[str]) -> tuple[list[Call], int]:
    """A bracketed list of calls, or calls one after another, and the offset after them."""
    listed = text.startswith("[", at)
    at = skip_space(text, at + listed)
    calls = []
    while not (listed and text.startswith("]", at)):
        call, end = _read_call(text, at, offered, listed)
        calls.append(call)
        at = skip_space(text, end, _SEPARATOR)
        if not listed and name_at(text, at, offered) is None:
            return calls, end
    return calls, at + 1


def _read_call(text: str, at: int, offered: Collection[str], listed: bool) -> tuple[Call, int]:
    # Gemma and Gemini wrap each call in print().
    printed = text.startswith(_PRINT, at) and name_at(text, at + len(_PRINT), offered) is not None
    at += len(_PRINT) * printed
    if (name := name_at(text, at, offered, loose=listed)) is None:
        raise expected("a call or ']'" if listed else "a call", text, at)
    arguments: Json = {}
    at = skip_space(text, at + len(name) + 1)
    while not text.startswith(")", at):
        if not (keyword := _KEYWORD.match(text, at)):
            raise expected("name=value", text, at)
        if keyword[1] in arguments:
            raise BrokenError(f'"{keyword[1]}" is given twice', at)
        arguments[keyword[1]], at = read_value(text, keyword.end(), "python")
        at = skip_space(text, at)
        if text.startswith(",", at):
            at = skip_space(text, at + 1)
        elif not text.startswith(")", at):
            raise expected("',' or ')'", text, at)
    if printed and not text.startswith(")", at := skip_space(text, at + 1)):
        raise expected("')'", text, at)
    return Call(name if name in offered else name.removeprefix(_GEMINI_API), arguments), at + 1
