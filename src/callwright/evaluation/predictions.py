"""Predictions: ``{"id"}`` with ``calls``, ``text`` or ``turns``."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from callwright.errors import RowError
from callwright.files.chunks import RawRow, rows
from callwright.files.limits import is_too_deep
from callwright.files.paths import list_files
from callwright.record import Call, Json, Message, Tool

if TYPE_CHECKING:
    from callwright.models.wire import Reply


_SURROGATE = re.compile("[\ud800-\udfff]")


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
                row["id"] = named[0]
                yield row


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
        out |= {"status": "cut_off", "problem": "the reply was cut off at the token limit"}
    elif reply.errors:
        out |= {"status": "unparsed_markup", "problem": reply.errors[0]}
    elif reply.recovered:
        out["note"] = "the server did not parse the call; it was recovered from the text"
    return out


def call_to_json(call: Call) -> Json:
    return {"name": call.name, "arguments": call.arguments} | (
        {"label": call.label} if call.label else {}
    )


def steps_of(prediction: Json) -> list[Any]:
    """The prediction's replies, one for each turn: a list of calls, or a text."""
    calls, text, turns = (prediction.get(key) for key in ("calls", "text", "turns"))
    if turns is None:
        if calls is None and text is None:
            raise RowError("bad_layout", 'the prediction has no "calls", "text" or "turns"')
        return [calls if calls or (calls is not None and not text) else text]
    if not isinstance(turns, list):
        raise RowError("bad_layout", "expected a list", "turns")
    return [step for turn in turns for step in steps_in(turn)]


def steps_in(turn: Any) -> list[Any]:
    """The replies in one entry of ``turns``. A turn of one reply may be given as that reply."""
    if isinstance(turn, dict):
        return steps_of(turn)
    return turn if isinstance(turn, list) and turn and not isinstance(turn[0], dict) else [turn]


def message_of(step: Any, tools: Sequence[Tool]) -> tuple[Message, list[str]]:
    """A step as an assistant turn, with the errors of any broken markup in it."""
    from callwright.syntax import parse_calls

    if isinstance(step, str):
        parsed = parse_calls(step, tools)
        calls = tuple(parsed.calls)
        return Message("assistant", parsed.text, calls, no_call=parsed.decision), parsed.errors
    if not isinstance(step, list) or not all(isinstance(call, dict) for call in step):
        raise RowError("bad_layout", "a reply is a text, or a list of {name, arguments}")
    return Message("assistant", None, tuple(map(_call, step))), []


def _call(spec: Json) -> Call:
    from callwright.syntax.shapes import arguments_or_text

    inner = spec["function"] if isinstance(spec.get("function"), dict) else spec
    name, given = inner.get("name"), inner.get("arguments", inner.get("parameters"))
    if not isinstance(name, str):
        raise RowError("bad_layout", 'a call has no "name"')
    arguments = arguments_or_text(given)
    label = spec.get("label")
    return Call(name, arguments, label=label.strip("$") if isinstance(label, str) else None)
