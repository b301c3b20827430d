"""Signs of a call where no reader looks, so that its row is not taken for one without calls."""

import re
from collections.abc import Sequence
from typing import Any

from callwright.errors import RowError
from callwright.formats.turns import ARGUMENT_KEYS, NAME_KEYS
from callwright.formats.values import as_text, maybe_json
from callwright.record import Json, Message, Record, Tool
from callwright.syntax.dialogue import INKLING_CALL
from callwright.syntax.marked import FAMILIES, SECTIONS

_DEEPEST = 8
MARKUP = re.compile(
    "|".join(map(re.escape, (*FAMILIES, *SECTIONS, INKLING_CALL)))
    + r"|Action Input(?: \d+)?:|to=functions\."
)
_CALL_KEY = re.compile(
    r"(?:(?:tool|function|api|gold|expected)[_-]?)?calls?|actions?", re.IGNORECASE
)
# Keys under which a row without calls may rightly remember one.
_NOT_THE_GOLD = re.compile(
    r"^meta|orig|source|remov|reject|wrong|negative|predict|distract|info|config|choice|tools$|functions$",
    re.IGNORECASE,
)
_FENCE = re.compile(r"\A\s*+```\w*+|```\s*+\Z")
_TOOL_LABEL = r"(?:action|tool|function|call|api)(?:[ _]name)?"
_INPUT_LABEL = r"(?:(?:action|tool)[ _])?(?:input|args|arguments|param(?:eter)?s)"
_LEAD_IN = re.compile(r"\W*+(?:\w++\W++){0,2}")
_AFTER_NAME = re.compile(
    r"""["'\]>]*+(?:[(\[]|\s*+(?:\{|\(\w++=|(?:=>|->|::?|\|)\s*+[\[({<]))|[\s|:;,]++\w++="""
)
_TOOL_WORD = re.compile(r"\b(?:tool|function|api)s?(?:\b|_)|工具|函数", re.IGNORECASE)
_INPUT_WORD = re.compile(r"param|\barg(?:ument)?s?\b|\binputs?\b|参数", re.IGNORECASE)
_PHRASE = re.compile(r"[^\W\d][\w ./'&-]{1,80}")
_WORD = re.compile(r"[^\W\d][\w.]+")
_OPENING = 120


def holds_calls(value: Any, key: str = "") -> bool:
    """Whether the value under ``key`` looks like a call or holds one."""
    if _CALL_KEY.fullmatch(key) and value and isinstance(value, list | dict):
        return True
    return _holds_calls(value, 0)


def _holds_calls(value: Any, depth: int) -> bool:
    if depth > _DEEPEST:
        return False
    if isinstance(value, str):
        if MARKUP.search(value):
            return True
        value = maybe_json(value) if value.lstrip()[:1] in ("[", "{") else None
    if isinstance(value, list):
        return any(_holds_calls(item, depth + 1) for item in value)
    if not isinstance(value, dict):
        return False
    return _is_call(value) or any(_holds_calls(item, depth + 1) for item in value.values())


def _is_call(value: Json) -> bool:
    named = any(isinstance(value.get(key), str) for key in NAME_KEYS)
    given = [value[key] for key in ARGUMENT_KEYS if isinstance(value.get(key), dict | str)]
    defines = "description" in value or any(
        isinstance(g, dict) and "properties" in g for g in given
    )
    return named and bool(given) and not defines


def refuse_calls_in_columns(record: Record, row: Json) -> None:
    """Reject a row whose last reply makes no call while a key that went unread holds one."""
    last = record.messages[-1]
    if last.tool_calls or not record.meta or record.outcome or record.bench:
        return
    answered = last.role == "assistant"
    if last.role != "user" and record.gold_calls:
        return
    unread = {k: v for k, v in record.meta.items() if k in row and not _NOT_THE_GOLD.search(k)}
    if not answered and _is_call(unread):
        raise RowError("unread_call", "the row's keys spell a call; put it in a reply")
    for key, value in unread.items():
        if holds_calls(value, key) or (not answered and _names_a_tool(value, record.tools)):
            raise RowError(
                "unread_call", "this key holds a call, but the format has no place for it", key
            )


def _names_a_tool(value: Any, tools: Sequence[Tool]) -> bool:
    return isinstance(value, list | dict | str) and looks_like_call(as_text(value), tools)


def documentation_in(messages: Sequence[Message]) -> str:
    """The system prompt, if it seems to document tools in a notation of its own."""
    text = (messages[0].content or "") if messages[0].role == "system" else ""
    return text if _TOOL_WORD.search(text) and _INPUT_WORD.search(text) else ""


def names_from(docs: str, reply: str) -> list[Tool]:
    """Stand-ins for such a prompt's tools: the first words of a reply, if the prompt lists them."""
    ends = [reply] if reply.endswith("```") else [reply, reply.strip().rpartition("\n")[2]]
    names: list[str] = []
    for end in ends:
        names += [phrase.rstrip(" ./'&-") for phrase in _PHRASE.findall(end, 0, _OPENING)[:3]]
        names += _WORD.findall(end, 0, _OPENING)[:3]
    return [Tool(name) for name in dict.fromkeys(names) if name in docs and _lists(docs, name)]


def _lists(docs: str, name: str) -> bool:
    """Whether the name stands apart somewhere, as in a heading or a cell, and not in a sentence."""
    before = r"(?:(?<!\w)(?<!\w )|(?<=def )|(?<=[Tt]ool )|(?<=[Ff]unction ))"
    return re.search(rf"{before}{re.escape(name)}(?! ?\w)", docs) is not None


def looks_like_call(text: str, tools: Sequence[Tool]) -> bool:
    """Whether a reply is, or ends on, a call to an offered tool in a syntax of its own."""
    names = [tool.name for tool in tools if tool.name in text]
    if not names:
        return False
    text = _FENCE.sub("", text).strip()
    if isinstance(data := maybe_json(text), dict | list):
        return _invokes(data, names)
    return any(
        _is_bracketed(text, name) or _is_labelled(text, name) or _ends_on_call(text, name)
        for name in names
    )


def _invokes(data: Any, names: list[str]) -> bool:
    """Whether JSON has a tool's name as the key of an object, or as a value beside one."""
    if isinstance(data, dict):
        if any(isinstance(data.get(name), dict) for name in names):
            return True
        data = list(data.values())
    if not isinstance(data, list):
        return False
    if any(item in names for item in data) and any(isinstance(item, dict) for item in data):
        return True
    return any(_invokes(item, names) for item in data)


def _is_bracketed(text: str, name: str) -> bool:
    """As in ``([tides]=>['port'=Hull])`` or ``<use tool="tides"/>``."""
    if text[:1] not in "[({<" or text[-1:] not in "])}>":
        return False
    pattern = rf"""[\[({{<>"'=:]\s{{0,3}}{re.escape(name)}\s{{0,3}}-?[\])}}>"'(:=<|\[{{]"""
    return re.search(pattern, text) is not None


def _is_labelled(text: str, name: str) -> bool:
    """As in ``Action: tides``, with the arguments on the next line."""
    pattern = (
        rf"^[\W_]{{0,6}}{_TOOL_LABEL}\W{{1,6}}{re.escape(name)}\W{{1,12}}{_INPUT_LABEL}\W{{0,3}}:"
    )
    return re.search(pattern, text, re.MULTILINE | re.IGNORECASE) is not None


def _ends_on_call(text: str, name: str) -> bool:
    """As in ``CALL tides port=Hull``: a last line with a word or two before the name at most."""
    last = text.rpartition("\n")[2].strip().strip("`")
    if last.endswith((".", "?", "!", ":", "。", "？")) or not 0 <= (at := last.find(name)) < 40:
        return False
    return (
        _LEAD_IN.fullmatch(last, 0, at) is not None
        and _AFTER_NAME.match(last, at + len(name)) is not None
        and ("=" in last or ":" in last or last.endswith("()"))
    )
