"""Calls written as Python: ``[tides(port="Hull"), ...]``. Only literal values are read."""

import re
from collections.abc import Collection

from callwright.record import Call, Json
from callwright.syntax.literals import BrokenError, expected, read_value, skip_space

_NAME = re.compile(r"[^\W\d][\w.\-]{0,200}+(?=\()")
# ToolACE's names hold spaces, slashes and brackets: `Tide Table (UK)(from="Monday")`.
_LOOSE_NAME = re.compile(r"[\w/][^\[\]\n=\",]{0,127}?(?<! )(?=\(\s*+(?:[\w.\-$]++\s*+=|\)))")
_KEYWORD = re.compile(r"([\w$@][\w.\-$@ \[\]]{0,127}?)\s*+=(?!=)")
_SEPARATOR = re.compile(r"[\s,;]*+")
_PRINT = "print("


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
    return Call(name, arguments), at + 1
