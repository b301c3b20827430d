"""The label checks for a user's kind, chosen by what the row's turns say of themselves."""

from collections.abc import Sequence

from callwright.derive.checks import check_label
from callwright.derive.positive import Positive, arguments_of, positive_of
from callwright.derive.values import is_found, written
from callwright.errors import RowError
from callwright.record import Call, Message, Record, replace


def check_claims(row: Record, parent: Record) -> None:
    """Raises ``RowError`` if a turn is wrong in a way that the parent shows."""
    for index, turn in row.trained_turns():
        said = _said(row.messages[:index])
        if turn.no_call == "refuse" and any(t.name in turn.missing for t in row.tools_at(index)):
            raise _wrong("the tool that the refusal lacks is on offer")
        if turn.no_call == "clarify" and any(
            is_found(value, said) for value in _values(parent.gold_calls, turn.missing)
        ):
            raise _wrong("the value that is asked for was given")
        for at, earlier in parent.trained_turns():
            names = {call.name for call in earlier.tool_calls}
            kept = _values([call for call in turn.tool_calls if call.name in names])
            given = _said(parent.messages[:at])
            stated = [v for v in _values(earlier.tool_calls) if v in kept and is_found(v, given)]
            if not all(is_found(value, said) for value in stated):
                raise _wrong("a value that the parent's request gave is gone")
    if like := _built_in_kind_like(row, parent):
        check_label(replace(row, kind=like), parent)


def _built_in_kind_like(row: Record, parent: Record) -> str | None:
    """Those kinds look closer, but only at an opening request in English."""
    reply = next((m for m in row.messages if m.no_call and m.missing), None)
    if reply is None or (positive := _positive(parent)) is None:
        return None
    if reply.no_call == "refuse":
        return "no_tool"
    is_one = len(reply.missing) == len(positive.calls) == 1
    return "missing_arg" if is_one and reply.missing[0] in positive.calls[0].arguments else None


def _positive(record: Record) -> Positive | None:
    try:
        return positive_of(record)
    except RowError:
        return None


def _values(calls: Sequence[Call], names: Sequence[str] | None = None) -> list[object]:
    """The arguments that a request could spell out."""
    pairs = (pair for call in calls for pair in arguments_of(call).items())
    return [value for name, value in pairs if written(value) and (names is None or name in names)]


def _said(messages: Sequence[Message]) -> str:
    return " ".join(message.content or "" for message in messages)


def _wrong(why: str) -> RowError:
    return RowError("failed_label_check", why)
