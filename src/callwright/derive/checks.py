"""Checks a derived row's label on the finished row, whatever its maker believed."""

import re
from collections.abc import Callable
from functools import lru_cache

from callwright.auditing.screen import errors_in
from callwright.derive.likeness import need_of
from callwright.derive.positive import arguments_of, positive_of
from callwright.derive.values import is_found, is_id, is_said, written
from callwright.errors import RowError
from callwright.record import Message, Record
from callwright.schema import check_call
from callwright.text.automaton import finder

_YEAR = re.compile(r"(?<!\d)20\d\d")
_DATE = re.compile(r"20\d\d[-/]\d\d|\d[-/]20\d\d")
_CODE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w-]{8,}|(?:your|YOUR)_\w+")
_is_secret = finder(r"(?:api|access|secret)_?key|token$|password|secret$")


def check_label(row: Record, parent: Record) -> None:
    """Raises ``RowError`` if the row breaks an audit rule, or is not what its kind claims."""
    for finding in errors_in(row):
        raise RowError("failed_audit", finding.message, finding.path)
    check_grounded(row)
    if (holds := _CLAIMS.get(row.kind)) and not holds(row, parent):
        raise RowError("failed_label_check", holds.__doc__ or "")


def check_grounded(row: Record) -> None:
    """An id, key or year from nowhere may pass in a source row, but no new row should repeat it."""
    for index, turn in row.trained_turns():
        for call in turn.tool_calls:
            for name, value in arguments_of(call).items():
                for claim in _claims(name, written(value) or ""):
                    if not is_said(claim, _said(row.messages[:index])):
                        raise RowError("ungrounded_value", f"the conversation lacks {name}")


def _claims(name: str, value: str) -> list[str]:
    """The parts of an argument that could not have been worked out."""
    is_time, is_given = _sort_of(name)
    if is_time or ("20" in value and _DATE.search(value)):
        return _YEAR.findall(value)
    is_given = is_given or (len(value) > 5 and bool(_CODE.fullmatch(value)))
    return [value] if is_given and value and not value.startswith("[") else []


@lru_cache(maxsize=16_384)
def _sort_of(name: str) -> tuple[bool, bool]:
    """Whether a parameter is about time, and whether its value can only be given."""
    is_given = is_id(name) or name.endswith("Id") or _is_secret(name.lower())
    return name.lower().endswith(("year", "date", "season")), is_given


def _said(messages: tuple[Message, ...]) -> str:
    return " ".join([message.content for message in messages if message.content])


def _first_reply(row: Record) -> int:
    return next(index for index, m in enumerate(row.messages) if m.no_call and m.missing)


def _nothing_offered_fits(row: Record, parent: Record) -> bool:
    """an offered tool might meet the request"""
    need = need_of(positive_of(parent))
    return not any(map(need.might_be_met_by, row.tools_at(_first_reply(row))))


def _value_is_absent(row: Record, parent: Record) -> bool:
    """the value is still in the conversation, or is not required"""
    _, tool, arguments = positive_of(parent).only_call()
    at = _first_reply(row)
    (name,) = row.messages[at].missing
    needed = name in tool.required and "default" not in tool.properties[name]
    return needed and not is_found(arguments[name], _said(row.messages[: at + 1]))


def _value_comes_later(row: Record, parent: Record) -> bool:
    """the value is not given between the question and the call"""
    return _value_is_absent(row, parent) and _no_value_was_lost(row, parent)


def _no_value_was_lost(row: Record, parent: Record) -> bool:
    """a value that the parent's request gave is gone"""
    positive = positive_of(parent)
    values = [v for call in positive.calls for v in arguments_of(call).values() if written(v)]
    said = _said(row.messages)
    return all(is_found(value, said) or not is_found(value, positive.request) for value in values)


def _choice_is_open(row: Record, parent: Record) -> bool:
    """the request settles the choice"""
    arguments = arguments_of(positive_of(parent).calls[0])
    missing = row.messages[-1].missing
    if len(missing) == 1:
        return not is_found(arguments[missing[0]], row.request)
    tools = [row.tool(name) for name in missing]
    return all(tool is not None and not check_call(tool, arguments) for tool in tools)


def _old_call_is_stale(row: Record, parent: Record) -> bool:
    """the earlier call would still be valid"""
    stale = next(m for m in row.messages if m.tool_calls and not m.trained).tool_calls
    return all((tool := row.tool(c.name)) and check_call(tool, c.arguments) for c in stale)


def _same_values(row: Record, parent: Record) -> bool:
    """the twin's answer differs from its original's"""

    def answer(record: Record) -> list[object]:
        turns = [turn for _, turn in record.trained_turns()]
        return [(t.decision, [[*arguments_of(c).values()] for c in t.tool_calls]) for t in turns]

    return answer(row) == answer(parent)


_CLAIMS: dict[str, Callable[[Record, Record], bool]] = {
    "no_tool": _nothing_offered_fits,
    "missing_arg": _value_is_absent,
    "ambiguous": _choice_is_open,
    "over_refusal": _no_value_was_lost,
    "partial_parallel": _no_value_was_lost,
    "miss_param": _value_comes_later,
    "miss_func": _nothing_offered_fits,
    "long_context": _no_value_was_lost,
    "drift_add_required": _old_call_is_stale,
    "drift_enum": _old_call_is_stale,
    "drift_rename": _old_call_is_stale,
    "format_twin": _same_values,
    "masked_twin": _same_values,
}
