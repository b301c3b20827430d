"""What logs of many kinds put beside a request: its session, tools, error and feedback."""

from typing import Any

from callwright.formats.base import leftovers
from callwright.formats.logs.bodies import decoded, error_text, http_error, request_body
from callwright.formats.logs.traces import Span, label, reward_of
from callwright.formats.loss_marks import stated_error, stated_reward
from callwright.formats.misread_guard import tool_list_in
from callwright.formats.values import first_of, objects_in
from callwright.record import Json, as_object, replace

SESSION_KEYS = ("session_id", "sessionId", "conversation_id", "conversationId", "thread_id")
_SCORE_KEYS = (
    "reward",
    "score",
    "feedback",
    "user_feedback",
    "userFeedback",
    "rating",
    "scores",
    "success",
)
_NO_REPLY = "the log holds no reply"


def scores_in(holder: Json) -> Json:
    """The feedback that a row states under the usual keys."""
    found: Json = {}
    for key in _SCORE_KEYS:
        value = decoded(holder.get(key))
        if isinstance(value, dict) and (own := first_of(value, "score", "value")) is not None:
            value = own
        if isinstance(value, dict):
            found |= value
        elif isinstance(value, list):
            named = (
                (first_of(s, "name", "key"), first_of(s, "value", "score"))
                for s in objects_in(value)
            )
            found |= {label(name): score for name, score in named}
        else:
            found[key] = value
    found = {name: value for name, value in found.items() if isinstance(value, int | float | str)}
    # A verdict counts as it does in a plain row. A status is the request's, and no feedback.
    is_bad = stated_reward({key: value for key, value in holder.items() if key != "status"}) == 0
    known = reward_of(found)
    return found | {"reward": 0} if is_bad and (known is None or known > 0) else found


def answered(span: Span) -> Span:
    """A product logs every reply, so a call without one did not end well."""
    silent = span.kind == "model" and span.reply in (None, "", {}, []) and span.request
    return replace(span, error=span.error or _NO_REPLY) if silent else span


def tools_in(row: Json, *bodies: str) -> Any:
    return tool_list_in({key: value for key, value in row.items() if key not in bodies})


def _own_fields(row: Json, *used: str) -> Json:
    """What else the row holds. Headers carry credentials, and no part of a conversation."""
    return leftovers(row, "id", "error", *used, *(key for key in row if "header" in key.lower()))


def row_span(row: Json, request: Any, reply: Any, *used: str) -> Span:
    status = row.get("status")
    failed = str(status).lower() in ("error", "failed", "failure", "timeout", "cancelled")
    refused = http_error(row) or (str(status) if failed else "")
    metadata = as_object(decoded(row.get("metadata")))
    meta = _own_fields(row, *used)
    return Span(
        "model",
        id=label(first_of(row, "id", "request_id", "requestId")),
        session=label(first_of(row, *SESSION_KEYS) or first_of(metadata, *SESSION_KEYS)),
        model=label(row.get("model") or request_body(request).get("model")),
        request=request,
        reply=reply,
        tools=tool_list_in(meta),
        error=error_text(stated_error(row)) or refused,
        scores=scores_in(metadata) | scores_in(row),
        meta=meta,
    )
