"""The guard against silent misreads.

Every reader sets aside the keys that it did not use. If a call, a result, a tool list, a reply, a
gold answer or a loss mark is among them, the row is read with it or rejected, never kept without.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from callwright.errors import RowError
from callwright.formats.base import Context
from callwright.formats.loss_marks import REPLY_ROLES, with_loss_marks, with_verdict
from callwright.formats.prompt_tools import values_in_a_row
from callwright.formats.text_calls import calls_in, looks_like_call
from callwright.formats.turns import NAME_KEYS, read_calls
from callwright.formats.values import as_text, first_of, literal, maybe_json, objects_in
from callwright.record import Call, Json, Message, Record, Tool, as_object, replace
from callwright.syntax import ARGUMENT_KEYS, CALL_MARKUP

_DEEPEST = 8


def _names(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_CALL_KEY = _names(r"(?:(?:tool|function|api|gold|expected)[_-]?)?calls?|actions?")
_GOLD_KEY = _names(r"ground_?truth|\bgt\b|gold|expect|referen|target|correct|solution|answer|label")
_REPLY_KEY = _names(r"(?:\w+_)?(?:response|reply|output|completion|answer|target|truth)|assistant")
_REQUEST_KEY = _names(r"query|question|request|prompt|instruction")
_ADDRESS_KEY = _names(r"recipient|to|metadata|(?:tools?|functions?)_?(?:used|called)|used_?tools?")
_RESULT_KEY = _names(r"(?:tool|function|api|call)[_-]?(?:result|response|output)s?|observations?")
_BARE_RESULT_KEY = _names(r"(?:result|response|output)s?")
# Keys under which a row may rightly remember what it no longer holds.
_REMEMBERED = _names(
    r"orig|source|remov|reject|wrong|negative|predict|distract|held|choice|actual|extracted"
)
# Keys that hold notes of any kind, in which only a telling inner key counts.
_NOTES = _names(r"meta|info|config")
_DESCRIPTIVE = _names(
    r"(?:desc|description|note|comment|title|topic|category|domain|reason|reasoning|rubric|"
    r"instruction|prompt|system|scenario|persona|task|query|question|request|context|summary|"
    r"licen[cs]e|name|model|time|timestamp|date|status|error|id|type|kind|_at)s?$"
)
_PROSE = re.compile(r"(?:\S+ ){3}|\S .*[.?!]\Z|[。？！]\Z")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "args_schema", "params_json_schema")
_TOOLS_START = re.compile(r"(?:\A|<tools>)\s*(?=[\[{])")
_RESULT_MARKS = frozenset({"tool_call_id", "tool_use_id", "toolResult", "functionResponse"})


class _Found(NamedTuple):
    path: str
    key: str
    value: Any


def guarded(record: Record, row: Json, context: Context) -> Record:
    """The record, with the gold and the loss marks that its row states beside the messages.

    Raises ``RowError`` if something else that matters went unread.
    """
    columns = {key: value for key, value in record.meta.items() if key in row}
    _refuse_addressed_replies(record, context.extras)
    if not (record.meta or context.extras):
        return record
    if not (record.outcome or record.bench):
        if _is_call(columns) and record.messages[-1].role != "assistant":
            raise RowError("unread_call", "the row's keys spell a call; put it in a reply")
        record = _with_gold(record, columns, context)
        # `meta` is the user's own, so it is searched only for what the row plainly lacks.
        unread = record.meta if _has_gap(record) else columns
        found = [*_walk(unread), *_walk_extras(context)]
        _refuse_calls(record, found, context.extras)
        _refuse_empty_turns(record, found, context.extras)
        _refuse_results(record, found, context.extras)
        _refuse_reply(record, found, context.extras)
    if record.tools is context.tools or not record.tools:
        _refuse_tools(record, row, context)
    if record.mistake or record.bench:
        return record
    record = with_loss_marks(record, row, columns)
    # Where the reply is a gold, a reward beside it was earned by some other attempt.
    is_gold = any(repair.code == "reply_replaced" for repair in context.repairs) or any(
        key.startswith(("expected_", "ground_truth")) for key in row.keys() - columns.keys()
    )
    return record if record.outcome or is_gold else with_verdict(record, columns)


def _walk(value: Any, path: str = "", depth: int = 0) -> Iterator[_Found]:
    """Every value under a key, with JSON text decoded. What is only remembered is left out."""
    if isinstance(value, list) and depth < _DEEPEST:
        for index, item in enumerate(value):
            if isinstance(item, dict | list):
                yield from _walk(item, f"{path}[{index}]", depth + 1)
    elif isinstance(value, dict) and depth < _DEEPEST:
        for key, given in value.items():
            if given and isinstance(given, str | list | dict) and not _REMEMBERED.search(key):
                found = _Found(f"{path}.{key}" if path else key, key, _decoded(given))
                yield found
                if not _is_tool_list(found.value):
                    yield from _walk(found.value, found.path, depth + 1)


def _walk_extras(context: Context) -> Iterator[_Found]:
    return (found for path, value in context.extras.items() for found in _walk(value, path))


def _decoded(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], str):
        specs = [spec for text in value for spec in _tools_in_text(str(text))]
        return specs or value
    if not isinstance(value, str):
        return value
    return maybe_json(value) if value.lstrip()[:1] in "[{" else value


def _tools_in_text(text: str) -> list[Any]:
    """SmolTalk keeps tools as a list of texts: JSON or Python, perhaps in ``<tools>`` tags."""
    start = _TOOLS_START.search(text)
    specs = values_in_a_row(text, start.end())[0] if start else []
    if start and not specs:
        with suppress(ValueError):
            found = literal(text[start.end() :].partition("</tools>")[0].strip())
            specs = found if isinstance(found, list) else [found]
    return specs if _is_tool_list(specs) else []


def _has_gap(record: Record) -> bool:
    """Whether the row ends without a reply, or a reply is blank, or a result follows no call."""
    previous = record.messages[0]
    for message in record.messages:
        orphan = message.role == "tool" and previous.role != "tool" and not previous.tool_calls
        if orphan or _is_blank(message):
            return True
        previous = message
    return previous.role != "assistant"


def _is_blank(turn: Message) -> bool:
    return turn.role == "assistant" and not (turn.content or turn.tool_calls or turn.no_call)


# Calls and gold answers


def holds_calls(value: Any, key: str = "") -> bool:
    """Whether the value under ``key`` looks like a call or holds one."""
    if _CALL_KEY.fullmatch(key) and value and isinstance(value, list | dict):
        return list(value) != ["name"]  # that is the legacy spelling of tool_choice
    return _holds_calls(value, 0)


def _holds_calls(value: Any, depth: int) -> bool:
    if isinstance(value, str) and CALL_MARKUP.search(value):
        return True
    value = _decoded(value)
    if isinstance(value, dict) and _is_call(value):
        return True
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth < _DEEPEST and any(_holds_calls(item, depth + 1) for item in items)


def _is_call(value: Json) -> bool:
    named = any(isinstance(value.get(key), str) for key in NAME_KEYS)
    given = [value[key] for key in ARGUMENT_KEYS if isinstance(value.get(key), dict | str)]
    return named and bool(given) and not _is_tool(value)


def _stated_calls(value: Any, record: Record, path: str) -> tuple[Call, ...] | None:
    """The calls in a value that is nothing but calls, or a reply that makes them."""
    value = _decoded(value)
    if isinstance(value, list) and len(value) == 1 and "role" in as_object(value[0]):
        value = value[0]
    if isinstance(value, dict):
        value = first_of(value, "tool_calls", "calls", "function_call") or value
    try:
        if isinstance(value, str):
            return calls_in(value, record.tools, path)[1] or None
        specs = value if isinstance(value, list) else [value]
        if all(_is_call(as_object(s.get("function")) or s) for s in map(as_object, specs)):
            return read_calls(specs, Context(Path()), path)
    except RowError:
        pass
    return None


def _is_made(calls: tuple[Call, ...] | None, record: Record) -> bool:
    made = [(call.name, call.arguments) for turn in record.messages for call in turn.tool_calls]
    return calls is not None and all((call.name, call.arguments) in made for call in calls)


def _is_words(gold: Any, key: str) -> bool:
    """Whether a gold is a reply without calls, as opposed to a final answer such as ``42``."""
    if holds_calls(gold, key):
        return False
    turn = as_object(gold[0] if isinstance(gold, list) and gold else gold)
    return "role" in turn or (isinstance(gold, str) and _PROSE.search(gold[-200:]) is not None)


def _expects_no_call(key: str, value: Any) -> bool:
    if not _GOLD_KEY.search(key) or _REMEMBERED.search(key):
        return False
    return (value == [] and "call" in key.lower()) or as_object(value).get("tool_calls") == []


def _with_gold(record: Record, columns: Json, context: Context) -> Record:
    """Where a row has ``ground_truth``, its reply is only some model's attempt."""
    for name, value in columns.items():
        if record.messages[-1].tool_calls and _expects_no_call(name, _decoded(value)):
            raise RowError("gold_clash", "the reply calls, and this key expects no call", name)
    key = next((key for key in ("ground_truth", "gold") if columns.get(key) is not None), None)
    if key is None:
        return record
    *prompt, last = record.messages
    if (gold := _stated_calls(columns[key], record, key)) is None:
        if not (last.tool_calls and _is_words(_decoded(columns[key]), key)):
            return record
        gold = ()
    asked = max((i for i, m in enumerate(record.messages) if m.role == "user"), default=0)
    made = [call for turn in record.messages[asked:] for call in turn.tool_calls]
    whole = len(gold) == len(made) or len(gold) == len(last.tool_calls)
    if _is_made(gold, record) and (whole or len(gold) == len(record.gold_calls)):
        return record
    if last.role == "user" and gold:
        prompt.append(last)
    elif last.role == "assistant" and asked == len(prompt) - 1 and gold and not record.mistake:
        context.repaired("reply_replaced", key)
    else:
        raise RowError("gold_clash", "the calls in the messages are not the ones stated here", key)
    return replace(record, messages=(*prompt, Message("assistant", None, gold)))


def _refuse_calls(record: Record, found: list[_Found], extras: Json) -> None:
    gap, last = _has_gap(record), record.messages[-1]
    for path, key, value in found:
        if _is_tool_list(value):
            continue
        is_gold = _GOLD_KEY.search(key) is not None
        is_own_key = path.rpartition(".")[0] in ("", *extras) and not _NOTES.search(key)
        if not (gap or is_gold or is_own_key or (not record.gold_calls and _is_call_key(key))):
            continue
        names_tool = (gap or is_gold) and looks_like_call(as_text(value), record.tools)
        if not (names_tool or holds_calls(value, key)):
            continue
        if _is_made(stated := _stated_calls(value, record, path), record):
            continue
        if not record.gold_calls:
            problem = "this key holds a call, but the format has no place for it"
            raise RowError("unread_call", problem, path)
        if is_gold and (stated or last.tool_calls) and not _repeats_names(value, stated, record):
            raise RowError("gold_clash", "the calls in the messages are not the ones here", path)
        if stated:
            raise RowError("unread_call", "no message makes the calls under this key", path)


def _refuse_addressed_replies(record: Record, extras: Json) -> None:
    """Harmony and ChatGLM put a tool's name beside a reply, whose text is then the arguments."""
    if not (extras or any(turn.name and turn.role == "assistant" for turn in record.messages)):
        return
    made = {call.name for turn in record.messages for call in turn.tool_calls}
    uncalled = {tool.name for tool in record.tools} - made
    places = [
        (f"messages[{index}].name", turn.name)
        for index, turn in enumerate(record.messages)
        if turn.role == "assistant" and turn.name and (turn.content or "").startswith("{")
    ]
    for path, unread in extras.items():
        keys = filter(_ADDRESS_KEY.fullmatch, as_object(unread))
        places += [(f"{path}.{key}", unread[key]) for key in keys]
    for path, value in places:
        for name in map(str, value if isinstance(value, list) else [value]):
            if name in uncalled or (name.startswith("functions.") and name[10:] not in made):
                problem = 'this key names a tool that no message calls; use "tool_calls"'
                raise RowError("unread_call", problem, path)


def _refuse_empty_turns(record: Record, found: list[_Found], extras: Json) -> None:
    """A request with no text, or a result with no call, whose message holds what is missing."""
    unasked = any(turn.role == "user" and turn.content is None for turn in record.messages)
    uncalled = any(turn.role == "tool" for turn in record.messages) and not any(
        turn.tool_calls for turn in record.messages
    )
    for path, key, _ in found if unasked or uncalled else ():
        if path.rpartition(".")[0] not in extras:
            continue
        if uncalled and key in ARGUMENT_KEYS:
            raise RowError("unread_call", "a result has no call, and this key holds one", path)
        if unasked and (_REQUEST_KEY.fullmatch(key) or not _DESCRIPTIVE.search(key)):
            problem = 'a user\'s message has no text, and this key may hold it; use "content"'
            raise RowError("unread_request", problem, path)


def _is_call_key(key: str) -> bool:
    return _CALL_KEY.fullmatch(key) is not None


def _repeats_names(value: Any, stated: tuple[Call, ...] | None, record: Record) -> bool:
    """Whether a gold in a notation that cannot be read at least shows what the row calls."""
    text = as_text(value)
    shown = (as_text(v) for call in record.gold_calls for v in as_object(call.arguments).values())
    names = (call.name for call in record.gold_calls)
    only_names = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return stated is None and all(w in text for w in (*names, *(() if only_names else shown)))


# Results and replies


def _refuse_results(record: Record, found: list[_Found], extras: Json) -> None:
    calls = sum(len(turn.tool_calls) for turn in record.messages)
    results = sum(turn.role == "tool" and turn.content is not None for turn in record.messages)
    if results >= calls:
        return
    # A row may rightly end on a call, and its `result` may be a verdict.
    midway = results < calls - len(record.messages[-1].tool_calls)
    empty = any(turn.role == "tool" and turn.content is None for turn in record.messages)
    for path, key, value in found:
        in_message = path.rpartition(".")[0] in extras
        named = _RESULT_KEY.fullmatch(key) or (
            (midway or in_message) and _BARE_RESULT_KEY.fullmatch(key)
        )
        turns = [value] if isinstance(value, dict) else objects_in(value)
        shaped = any(t.get("role") == "tool" or not _RESULT_MARKS.isdisjoint(t) for t in turns)
        if shaped or named or (empty and in_message and not _DESCRIPTIVE.search(key)):
            problem = 'a call has no result, and this key holds one; put it in a "tool" message'
            raise RowError("unread_result", problem, path)


def _refuse_reply(record: Record, found: list[_Found], extras: Json) -> None:
    blank = any(map(_is_blank, record.messages))
    last = record.messages[-1]
    said = {turn.content for turn in record.messages}
    for path, key, value in found:
        turns = [value] if isinstance(value, dict) else objects_in(value)
        replies = (t for t in turns if first_of(t, "role", "from") in REPLY_ROLES)
        unsaid = any(as_text(first_of(t, "content", "value") or "") not in said for t in replies)
        if isinstance(value, str) and value not in said and not _DESCRIPTIVE.search(key):
            is_prose = _PROSE.search(value[-200:]) is not None
            is_inside = path.rpartition(".")[0] in extras
            unsaid = is_prose or (blank and is_inside) or _REPLY_KEY.fullmatch(key) is not None
        if unsaid and (blank or last.role != "assistant"):
            problem = "the row lacks a reply, and this key seems to hold it; name it with --columns"
            raise RowError("unread_reply", problem, path)


# Tools


def tools_elsewhere(row: Json, context: Context) -> tuple[Tool, ...]:
    """The tools of a row that has them under some other key, if there is just one such list."""
    lists = _tool_lists({k: v for k, v in row.items() if k not in _CONVERSATION_KEYS}, context)
    if not lists or any(found.value != lists[0].value for found in lists):
        return ()
    return context.read_tools(lists[0].value, lists[0].path)


def tool_list_in(values: Json) -> Any:
    """The first list of tool definitions at any depth, as it was written, or ``None``."""
    return next((found.value for found in _walk(values) if _is_tool_list(found.value)), None)


_CONVERSATION_KEYS = frozenset(
    {"messages", "conversations", "traj", "prompt", "completion", "chosen", "contents", "input"}
)


def _tool_lists(unread: Json, context: Context) -> list[_Found]:
    places = (*_walk(unread), *_walk_extras(context))
    return [found for found in places if _is_tool_list(found.value)]


def _refuse_tools(record: Record, row: Json, context: Context) -> None:
    offers_none = row.get("tools") in ([], "[]") and not record.gold_calls
    if not offers_none and (lists := _tool_lists(record.meta, context)):
        problem = 'the row offers no tools, and this key defines some; put them in "tools"'
        raise RowError("unread_tools", problem, lists[0].path)


def _is_tool_list(value: Any) -> bool:
    if isinstance(value, dict) and value and all(map(_is_unnamed_tool, value.values())):
        return True
    specs = value if isinstance(value, list) else [value]
    return bool(specs) and all(_is_tool(_decoded(spec)) for spec in specs)


def _is_unnamed_tool(spec: Any) -> bool:
    """A value of the AI SDK's map from names to tools."""
    return isinstance(spec, dict) and "name" not in spec and _is_tool({"name": ""} | spec)


def _is_tool(spec: Any) -> bool:
    if not isinstance(spec, dict):
        return False
    if isinstance(
        declared := first_of(spec, "functionDeclarations", "function_declarations"), list
    ):
        return _is_tool_list(declared)
    inner = as_object(first_of(spec, "function", "toolSpec")) or spec
    if not isinstance(first_of(inner, "name", "api_name"), str):
        return False
    schema = _decoded(first_of(inner, *_SCHEMA_KEYS))
    described = "description" in inner or "api_description" in inner
    if isinstance(schema, dict):
        return described or "properties" in schema or schema.get("type") == "object"
    if inner is not spec:
        return described or (
            inner.keys().isdisjoint(ARGUMENT_KEYS) and spec.keys() == {"type", "function"}
        )
    return described and "properties" in as_object(inner.get("arguments"))
