"""Predictions: ``{"id"}`` with ``calls``, ``text`` or ``turns``. Every verb reads them here.

A *step* is one reply: a text, or a list of calls. A *turn* is the steps after one user message.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, get_args

from callwright.errors import RowError
from callwright.files.chunks import RawRow, rows
from callwright.files.paths import list_files
from callwright.files.rows import is_too_deep
from callwright.record import Call, Json, Message, Tool
from callwright.runs.verdicts import Status
from callwright.syntax import ARGUMENT_KEYS, arguments_or_text, parse_calls

if TYPE_CHECKING:
    from callwright.models.wire import Reply


_SURROGATE = re.compile("[\ud800-\udfff]")
_FAILED = ("error", "failed", "failure", "timeout", "abort")
_CUT_OFF = "the reply was cut off at the token limit"


def read_predictions(given: str, ids: Sequence[str] = ("id",)) -> Iterator[Json | RowError]:
    """Each row of a file, folder or glob, or what is wrong with it. ``ids`` may hold its id."""
    for file in list_files(given).files:
        for raw in rows(file.path, file.label):
            try:
                row = _decoded(raw)
                named = [row[key] for key in ids if key in row] if isinstance(row, dict) else []
                if not named or type(named[0]) not in (str, int):
                    keys = " or a ".join(f'"{key}"' for key in ids)
                    raise RowError("bad_layout", f"a prediction is an object with an {keys}")
            except RowError as error:
                yield RowError(error.reason, error.message, f"{file.label}:{raw.line}")
            else:
                yield row | {"id": named[0]} | _failure(row)


def _failure(row: Json) -> Json:
    """The status of a row that another harness marks as failed, which is no reply to grade."""
    status, finish = row.get("status"), row.get("finish_reason")
    if isinstance(status, str) and status in get_args(Status) and status != "graded":
        return {}
    turns = row["turns"] if isinstance(row.get("turns"), list) else ()
    if failed := next(filter(None, (_failure(t) for t in turns if isinstance(t, dict))), None):
        return failed
    codes = [code for code in (status, row.get("status_code")) if type(code) is int and code >= 400]
    ended = [word for word in (status, finish) if str(word).lower() in _FAILED]
    if causes := [*filter(None, map(row.get, ("error", "exception"))), *codes, *ended]:
        cause = causes[0].get("message", causes[0]) if isinstance(causes[0], dict) else causes[0]
        return {"status": "server_error", "problem": f"the request failed: {str(cause)[:200]}"}
    if finish in ("length", "max_tokens"):
        return {"status": "cut_off", "problem": _CUT_OFF}
    return {}


def _decoded(raw: RawRow) -> Any:
    """Models write ``NaN`` and half characters. Dropping such a row would raise the accuracy."""
    try:
        return raw.decode()
    except RowError as error:
        if raw.fault is not None or error.reason in ("too_large", "too_deep"):
            raise
        try:
            text = json.dumps(json.loads(raw.data), ensure_ascii=False)
            row = json.loads(_SURROGATE.sub("\ufffd", text))
        except (ValueError, RecursionError):
            raise error from None
        if is_too_deep(row):
            raise
        return row


def prediction_of(reply: "Reply") -> Json:
    """One reply as a prediction, with a ``status`` if it must not be graded."""
    calls = reply.message.tool_calls
    out: Json = {"text": reply.text}
    if calls and not reply.errors:
        out = {"calls": [call_to_json(call) for call in calls]}
    if reply.cut_off:
        out |= {"status": "cut_off", "problem": _CUT_OFF}
    elif reply.errors:
        out |= {"status": "unparsed_markup", "problem": reply.errors[0]}
    elif reply.recovered:
        out["note"] = "the server did not parse the call; it was recovered from the text"
    return out


def call_to_json(call: Call) -> Json:
    return {"name": call.name, "arguments": call.arguments} | (
        {"label": call.label} if call.label else {}
    )


def turns_of(prediction: Json) -> list[list[Any]]:
    """The steps of each turn; ``calls`` or ``text`` is a single step. Raises ``RowError``."""
    calls, text, turns = (prediction.get(key) for key in ("calls", "text", "turns"))
    if turns is None:
        if calls is None and text is None:
            raise RowError("bad_layout", 'the prediction has no "calls", "text" or "turns"')
        return [[calls if calls or (calls is not None and not text) else text]]
    if not isinstance(turns, list):
        raise RowError("bad_layout", "expected a list of turns", "turns")
    return [_steps_in(turn) for turn in turns]


def steps_of(prediction: Json) -> list[Any]:
    """Every reply of a prediction, in order. An empty turn is one reply that makes no call."""
    return [step for turn in turns_of(prediction) for step in turn or [[]]]


def _steps_in(turn: Any) -> list[Any]:
    """A turn of one reply may be given as that reply, or as a prediction."""
    if isinstance(turn, dict):
        return steps_of(turn)
    is_steps = isinstance(turn, list) and not (turn and isinstance(turn[0], dict))
    # Official BFCL results store a reply with no content as null.
    return ["" if step is None else step for step in (turn if is_steps else [turn])]


def call_parts(spec: Any) -> tuple[str, Any]:
    """A call's name and its arguments as they were written. Raises ``RowError``.

    It is ``{name, arguments}``, bare or as OpenAI wraps it, or BFCL's ``{NAME: arguments}``.
    """
    if isinstance(spec, dict):
        wrapped = spec.get("function")
        call = wrapped if isinstance(wrapped, dict) and "name" in wrapped else spec
        if isinstance(call.get("name"), str):
            return call["name"], _arguments_in(call, spec)
        if len(call) == 1:
            return next(iter(call.items()))
    raise RowError("bad_layout", 'a call is an object with "name" and "arguments"')


def _arguments_in(call: Json, wrapper: Json) -> Any:
    """Arguments under an unknown key are an error, since a call with none would be graded."""
    given = [holder[key] for holder in (call, wrapper) for key in ARGUMENT_KEYS if key in holder]
    if given:
        return next((value for value in given if value is not None), None)
    for key, value in call.items():
        if value and isinstance(value, dict):
            raise RowError("bad_layout", f'the call has "{key}", but no "arguments"')
    return {}


def calls_in(step: Any) -> list[Any]:
    """The calls of a step that is not a text. Raises ``RowError``."""
    if not isinstance(step, list):
        raise RowError("bad_layout", "a reply is a text, or a list of {name, arguments}")
    return step


def message_of(step: Any, tools: Sequence[Tool]) -> tuple[Message, list[str]]:
    """A step as an assistant turn, with the errors of any broken markup in it."""
    if isinstance(step, str):
        parsed = parse_calls(step, tools)
        calls = tuple(parsed.calls)
        return Message("assistant", parsed.text, calls, no_call=parsed.decision), parsed.errors
    return Message("assistant", None, tuple(map(_call, calls_in(step)))), []


def _call(spec: Any) -> Call:
    name, given = call_parts(spec)
    label = spec.get("label")
    label = label.strip("$") if isinstance(label, str) else None
    return Call(name, arguments_or_text(given), label=label)
