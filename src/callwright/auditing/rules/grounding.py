"""Rules that hold a call against the conversation around it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from callwright.auditing.row import Row, Site, failed
from callwright.auditing.rule import Hits, rule
from callwright.privacy import masked
from callwright.record import canonical
from callwright.schema.output_references import Steps
from callwright.schema.validate import path_of, shown
from callwright.syntax import UNKNOWN_SYNTAX, parse_calls
from callwright.syntax.marked import FAMILIES
from callwright.text import name_words, squeezed

_MAY_HOLD_CALL = re.compile(r"[<\[{(]|Action:")
_MARKUP = re.compile("|".join(map(re.escape, [*FAMILIES, "to=functions."])))
_ID_NAME = re.compile(
    r"(?:^|_)(?:u?u?id|guid|ref|reference|sku|(?:account|order|phone|card|tracking|serial|policy"
    r"|invoice|booking|confirmation|ticket|license|passport)_(?:number|no|code))s?$"
)
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:pass(?:word|code)|pin|(?:api|access|auth)_?(?:key|token)|secret)$"
)
_DATE = re.compile(
    r"(20\d\d)[-/][01]\d[-/][0-3]\d(?![^T ])|[0-3]\d[-/][0-3]\d[-/](20\d\d)(?![^T ])"
)
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}\.[\w.-]{2,64}")
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?:(?!\d)|(?=[01]\d[0-3]\d))")
_HIDDEN_YEAR = re.compile(r"\d[/.]\d\d?[/.]\d\d(?!\d)|'\d\d\b|(?<!\d)1\d{9}(?:\d{3})?(?!\d)")
_SPAN = re.compile(r"year|decade|month|年|año|ans\b|jahr", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")
_LONGEST_VALUE = 100
_ASKED = "tool: cancel(order_id: string)\nuser: Cancel my order"
_DONE = "\nresult c2: Cancelled.\nassistant: It is cancelled."
_CANCEL = 'cancel {"order_id": "A-2291"}'
_TRIED = f"{_ASKED} A-2291.\ncall c1: {_CANCEL}"


@rule(
    "CALL010",
    "error",
    on="replies",
    bad=f"format: record\n{_ASKED} A-2291.\nassistant: <tool_call>"
    '{"name": "cancel", "arguments": {"order_id": "A-2291"}}</tool_call>',
    good=f"{_ASKED} A-2291.\ncall: {_CANCEL}",
)
def markup_in_text(row: Row) -> Hits:
    """A reply holds a call, or a broken one, as plain text.

    The row counts as one that makes no call, and teaches a syntax that the model's own template
    may not use. Calls drafted in reasoning, and code samples, are not reported.
    """
    for turn, message in enumerate(row.record.messages):
        text = message.content
        if message.role == "assistant" and text and message.weight and _MAY_HOLD_CALL.search(text):
            parsed = parse_calls(text, row.record.tools)
            marked = _MARKUP.search(text)
            names = [c.name for c in parsed.calls if marked or row.record.tool(c.name)]
            if names and (marked or "```py" not in text):
                yield f"messages[{turn}].content", f'the text holds a call to "{names[0]}"'
            elif parsed.errors and (marked or parsed.errors[0].startswith(UNKNOWN_SYNTAX)):
                yield f"messages[{turn}].content", f"the text holds a {parsed.errors[0]}"


@rule(
    "CALL011",
    "warning",
    on="calls",
    bad=f"{_ASKED}.\ncall: {_CANCEL}",
    good=f"{_ASKED}.\nassistant: What is the order's number?",
)
def ungrounded_value(row: Row) -> Hits:
    """A call gives an id, a date, an e-mail address or a credential that nothing supplies.

    It teaches the model to make values up where it should ask. A value is supplied by an earlier
    message or call, or by the tool's own schema. A date needs only a year to count from. Other
    values, such as a city or an amount, can be inferred in too many ways to judge.
    """
    turn, context = 0, ""
    for site in row.calls:
        if site.tool is None or isinstance(site.call.arguments, str):
            continue
        if site.position and row.record.messages[site.turn].ordered and site.call.label is None:
            continue  # a later step of a plan may use what an earlier step returned
        if site.turn != turn:
            if (since := _said(row, turn, site.turn)) is None:
                return
            turn, context = site.turn, f"{context}\n{since}"
        for steps, name, value in _unseen(site.call.arguments, (), "", context):
            if not (what := _invented(name, value, context)) or _is_offered(
                row, site, steps, value
            ):
                continue
            told = f'"{masked(value)}"' if what == "credential" else shown(value)
            message = f'"{path_of(steps)}" is {told}, and nothing earlier supplies that {what}'
            yield site.path_to(steps), message


@rule(
    "CALL012",
    "warning",
    on="exchanges",
    bad=f"{_TRIED}\nresult c1: Cancelled.\ncall c2: {_CANCEL}{_DONE}",
    good=f"{_TRIED}\nresult c1: 503 Unavailable\ncall c2: {_CANCEL}{_DONE}",
)
def needless_repeat(row: Row) -> Hits:
    """A call is made again, unchanged, straight after it succeeded, and gets the same result.

    It teaches the model to loop. A retry after a failure is right, and so is asking again after
    the user has spoken or another call was made. A call with no arguments may be a poll.
    """
    names = [call.name for message in row.record.messages for call in message.tool_calls]
    if len(set(names)) == len(names):
        return
    earlier: dict[tuple[bytes, str | None], int] = {}
    for turn, message in enumerate(row.record.messages):
        if message.role == "tool":
            continue
        results = {result.tool_call_id: result for result in row.results_after(turn)}
        done = {}
        for position, call in enumerate(message.tool_calls):
            if (result := results.get(call.id)) is None or failed(result):
                continue
            done[key := (canonical((call.name, call.arguments)), result.content)] = turn
            if key in earlier and message.weight and call.arguments:
                told = (
                    f'"{call.name}" had the same arguments and result in messages[{earlier[key]}]'
                )
                yield Site(turn, position, call).path, told
        earlier = done


def _said(row: Row, start: int, end: int) -> str | None:
    """All that these turns hold. None if they leave out results, which could hold anything."""
    pieces, messages = [], row.record.messages
    for index, message in enumerate(messages[start:end], start):
        pieces.append(message.content or "")
        if message.tool_calls:
            if messages[index + 1].role != "tool":
                return None
            pieces += [msgspec.json.encode(call.arguments).decode() for call in message.tool_calls]
    return "\n".join(pieces)


def _unseen(holder: Any, steps: Steps, name: str, context: str) -> Iterator[tuple[Steps, str, str]]:
    """Each text or integer that the context lacks, with the way to it and the nearest name."""
    for key, value in holder.items() if type(holder) is dict else enumerate(holder):
        kind = type(value)
        if kind is str or (kind is int and value >= 100):
            text = str(value)
            if 3 <= len(text) <= _LONGEST_VALUE and text not in context:
                yield (*steps, key), key if type(key) is str else name, text
        elif kind is dict or kind is list:
            yield from _unseen(value, (*steps, key), key if type(key) is str else name, context)


@lru_cache(maxsize=65_536)
def _role_of(name: str) -> str | None:
    if _SECRET_NAME.search("_".join(name_words(name))):
        return "credential"
    singular = name.removesuffix("s")  # or "orderIDs" would be split before "Ds"
    return "id" if _ID_NAME.search("_".join(name_words(singular))) else None


def _invented(name: str, value: str, context: str) -> str | None:
    """What kind of value this is, if it is a kind that must be supplied and was not."""
    what = _role_of(name)
    if value[0].isdigit() and (date := _DATE.match(value)):
        return None if _dates(context, int(date[1] or date[2])) else "date's year"
    if "@" in value and _ADDRESS.fullmatch(value):
        return None if value.lower() in context.lower() else "address"
    if what is None and not (len(value) == 36 and _UUID.fullmatch(value)):
        return None
    runs = _DIGITS.findall(value)
    if what != "credential" and sum(map(len, runs)) < 3:  # "bitcoin" and "S3" are common knowledge
        return None
    squashed = squeezed(context)
    if squeezed(value) in squashed:
        return None
    # "order 2291" supplies "ORD-002291", and "555 0100" supplies "+1-555-0100".
    long_runs = [run.lstrip("0") for run in runs if len(run) >= 3]
    if long_runs and all(run in squashed or run[-9:] in squashed for run in long_runs):
        return None
    return what or "id"


def _dates(context: str, year: int) -> bool:
    """Whether the context gives something from which to reckon a date in this year."""
    if str(year) in context:
        return True
    known = [int(found) for found in _YEAR.findall(context)]
    if any(abs(other - year) <= 1 for other in known) or (known and _SPAN.search(context)):
        return True
    return bool(_HIDDEN_YEAR.search(context))


def _is_offered(row: Row, site: Site, steps: Steps, value: str) -> bool:
    """Whether the value is a reference, or one that the tools themselves name."""
    if any(holder is site and at == steps for holder, at, _ in row.references):
        return True
    wanted = msgspec.json.encode(value)[1:-1]
    return any(wanted in bytes(tool.json) for tool in row.record.tools)
