"""Logs with one request to a row: a plain logger's, stored completions, LiteLLM's and chat rows."""

from collections.abc import Iterator
from pathlib import Path

from callwright.formats.logs.bodies import decoded, error_text, request_body
from callwright.formats.logs.fields import answered, row_span, scores_in, tools_in
from callwright.formats.logs.traces import Span, label, log_format
from callwright.formats.values import first_of, objects_in
from callwright.record import Json, as_object, nested, replace

_REQUEST_KEYS = (
    "request",
    "request_body",
    "requestBody",
    "req",
    "modelInput",
    "kwargs",
    "inputs",
    "input",
)
_RESPONSE_KEYS = (
    *("response", "response_body", "responseBody", "res", "modelOutput", "response_obj", "output"),
    *("outputs", "completion", "chunks"),
)
_LOGGER_KEYS = ("data", "payload", "jsonPayload", "extra", "fields", "message")
_ASKING_KEYS = ("messages", "contents", "input", "prompt")
_ENVELOPE_KEYS = ("choices", "candidates", "stop_reason", "stopReason")
_BODY_KEYS = ("messages", "tools", "functions", "system", "input", "input_messages", "input_items")


def _request_key(row: Json) -> str | None:
    for key in _REQUEST_KEYS:
        value = decoded(row.get(key))
        body = request_body(value) if isinstance(value, dict) else {}
        if first_of(body, "messages", "contents") or ("model" in body and key != "input"):
            return key
    return None


def _out_of_envelope(row: Json) -> Json:
    """Structured loggers put what they are given under a key, beside a time and a level."""
    if "messages" not in row:
        for key in filter(row.__contains__, _LOGGER_KEYS):
            if _request_key(inner := as_object(decoded(row[key]))):
                return {name: value for name, value in row.items() if name != key} | inner
    return row


def _pair(row: Json, _: Path) -> Iterator[Span]:
    row = _out_of_envelope(row)
    answer = next((key for key in _RESPONSE_KEYS if row.get(key) is not None), "")
    if key := _request_key(row):
        yield row_span(row, row[key], row.get(answer), key, answer)
    else:
        request = {key: row[key] for key in (*_BODY_KEYS, "contents", "prompt") if key in row}
        yield row_span(row, request, row.get(answer), *request, answer)


def _is_pair(row: Json) -> bool:
    if _request_key(_out_of_envelope(row)):
        return True
    reply = decoded(first_of(row, *_RESPONSE_KEYS))
    choices = objects_in(reply) if isinstance(reply, list) else []
    is_response = any(map(as_object(reply).get, _ENVELOPE_KEYS))
    if is_response or any("message" in choice for choice in choices):
        return bool(objects_in(first_of(row, *_ASKING_KEYS)))
    # A chat row may keep its reply under "response", and need not be a log for that.
    asked = first_of(row, "input", "prompt") if "response" in row else first_of(row, *_ASKING_KEYS)
    return "role" in as_object(reply) and bool(objects_in(asked))


PAIR = log_format(
    "request-response",
    "A request and its response, in any provider's layout",
    _pair,
    (*_REQUEST_KEYS, *_RESPONSE_KEYS, *_LOGGER_KEYS),
    _is_pair,
    "a request body under `request`, `request_body` or the like",
    notes="The response may be a stream: a list of chunks, or the text of server-sent events. "
    "Bedrock's invocation logs are of this kind.",
)


def _stored(row: Json, _: Path) -> Iterator[Span]:
    request = {key: row[key] for key in (*_BODY_KEYS, "instructions") if key in row}
    if listed := objects_in(nested(request, "messages", "data")):  # the API's page of messages
        request["messages"] = listed
    keys = ("choices", "output", "status", "previous_response_id")
    reply = {key: row[key] for key in (*keys, "id") if key in row}
    if not request and (key := _request_key(row)):
        yield row_span(row, row[key], reply, key, *keys)
    else:
        yield row_span(row, request, reply, *request, *keys)


STORED = log_format(
    "stored-completion",
    "OpenAI's stored completions and responses, with their messages",
    _stored,
    ("choices", "object"),
    lambda row: (
        any("message" in choice for choice in objects_in(row.get("choices")))
        or (row.get("object") == "response" and "output" in row)
    ),
    "`choices`, or an `object` of `response`",
    notes="The API lists a completion's messages apart; add them to its row as `messages`.",
)


def _litellm(row: Json, _: Path) -> Iterator[Span]:
    row = as_object(row.get("standard_logging_object")) or row
    call_type = str(row.get("call_type"))
    if any(word in call_type for word in ("embedding", "image", "speech", "transcri", "rerank")):
        yield Span("other")
        return
    metadata = as_object(decoded(row.get("metadata")))
    settings = as_object(decoded(row.get("model_parameters")))
    # The proxy's spend logs leave `messages` empty, and keep the whole request.
    sent = request_body(row.get("proxy_server_request") or metadata.get("proxy_server_request"))
    messages = decoded(row.get("messages"))
    failure = row.get("error_information") or metadata.get("error_information")
    failed = "failure" in (row.get("status"), metadata.get("status"))
    span = Span(
        "model",
        id=label(first_of(row, "id", "request_id")),
        session=label(row.get("session_id")),
        model=label(row.get("model")),
        request=sent | settings | {"messages": messages} if messages else sent,
        reply=row.get("response"),
        tools=tools_in(row, "messages", "response", "proxy_server_request", "model_parameters"),
        error=error_text(row.get("error_str") or failure or "failure") if failed else "",
        scores=scores_in(row),
    )
    yield answered(span)


_LITELLM_KEYS = frozenset({"response", "model_parameters", "startTime", "error_str"})
LITELLM = log_format(
    "litellm",
    "LiteLLM's logging payloads and spend logs",
    _litellm,
    ("call_type", "standard_logging_object"),
    lambda row: (
        "standard_logging_object" in row
        or (
            not {"messages", "proxy_server_request"}.isdisjoint(row)
            and not _LITELLM_KEYS.isdisjoint(row)
        )
    ),
    "`call_type`, `messages` and `response`",
)


def _chat(row: Json, _: Path) -> Iterator[Span]:
    span = row_span(row, None, None, *_BODY_KEYS)
    yield replace(span, kind="chat", request=row, tools=None, meta={})


CHAT = log_format(
    "chat-log",
    "Chat rows that each repeat the history so far",
    _chat,
    ("messages", "input", "contents"),
    lambda row: False,  # no one row can tell
    "rows that [continue other rows](inputs.md#logs)",
)
