"""Langfuse's traces, observations and scores."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from callwright.formats.logs.bodies import decoded, error_text
from callwright.formats.logs.fields import SESSION_KEYS, answered, scores_in, tools_in
from callwright.formats.logs.otel import read_attributes, with_attributes
from callwright.formats.logs.traces import Span, label, log_format
from callwright.formats.values import first_of, objects_in
from callwright.record import Json, as_object, replace

_KINDS = {"GENERATION": "model", "TOOL": "tool", "AGENT": "agent", "CHAIN": "agent"}
_TYPES = (
    *_KINDS,
    "SPAN",
    "EVENT",
    "RETRIEVER",
    "EVALUATOR",
    "EMBEDDING",
    "GUARDRAIL",
)


def _langfuse(row: Json, path: Path) -> Iterator[Span]:
    if page := objects_in(row.get("data")):
        yield from (span for listed in page for span in _langfuse(listed, path))
    elif _is_observation(row):
        yield _observation(row, {})
    elif _is_langfuse_score(row):
        yield _score(row, "")
    else:
        trace = as_object(row.get("trace")) or row
        id, session = label(trace.get("id")), label(first_of(trace, *SESSION_KEYS))
        yield Span(
            "agent", id, id, session=session, request=trace.get("input"), reply=trace.get("output")
        )
        observations = objects_in(row.get("observations")) or objects_in(trace.get("observations"))
        yield from (_observation(observation, trace) for observation in observations)
        yield from (_score(s, id) for s in objects_in(trace.get("scores") or row.get("scores")))


def _observation(row: Json, trace: Json) -> Span:
    metadata = as_object(decoded(row.get("metadata")))
    kind: Any = _KINDS.get(str(row.get("type")).upper(), "other")
    message = first_of(row, "statusMessage", "status_message")
    span = Span(
        kind,
        trace=label(trace.get("id") or first_of(row, "traceId", "trace_id")),
        id=label(row.get("id")),
        parent=label(first_of(row, "parentObservationId", "parent_observation_id")),
        session=label(first_of(row, *SESSION_KEYS) or first_of(metadata, *SESSION_KEYS)),
        time=label(first_of(row, "startTime", "start_time")),
        name=label(row.get("name")),
        model=label(first_of(row, "model", "providedModelName", "provided_model_name")),
        request=row.get("input"),
        reply=row.get("output"),
        error=error_text(message or "ERROR") if row.get("level") == "ERROR" else "",
        scores=scores_in(row),
    )
    attributes = read_attributes(metadata.get("attributes"))
    if str(attributes.get("ai.operationId")).count(".") == 1 and kind == "model":
        span = replace(span, kind="agent")  # the AI SDK's span around all the steps
    span = with_attributes(span, attributes)
    if span.kind in ("model", "agent") and not span.tools:
        defined = as_object(decoded(first_of(row, "toolDefinitions", "tool_definitions")))
        by_name = {name: decoded(spec) for name, spec in defined.items()}
        span = replace(span, tools=tools_in(row, "input", "output") or by_name)
    return answered(span)


def _score(row: Json, trace: str) -> Span:
    text = first_of(row, "stringValue", "string_value")
    is_text = first_of(row, "dataType", "data_type") == "CATEGORICAL" and text
    value = text if is_text else row.get("value")
    return Span(
        "other",
        trace=trace or label(first_of(row, "traceId", "trace_id")),
        id=label(first_of(row, "observationId", "observation_id")),
        name="score",
        scores={} if value is None else {label(row.get("name")): value},
    )


def _is_observation(row: Json) -> bool:
    is_traced = first_of(row, "traceId", "trace_id", "startTime", "start_time") is not None
    return is_traced and str(row.get("type")).upper() in _TYPES


def _is_langfuse_score(row: Json) -> bool:
    traced = first_of(row, "traceId", "trace_id") is not None
    return traced and "name" in row and ("value" in row or "stringValue" in row)


def _is_langfuse(row: Json) -> bool:
    row = next(iter(objects_in(row.get("data"))), row)  # a page of the API
    if _is_observation(row) or _is_langfuse_score(row):
        return True
    trace = as_object(row.get("trace")) or row
    observations = objects_in(row.get("observations") or trace.get("observations"))
    if observations and str(observations[0].get("type")).upper() in _TYPES:
        return True
    own = first_of(
        trace, "observations", "bookmarked", "htmlPath", "html_path", "projectId", "project_id"
    )
    return own is not None and "timestamp" in trace and "input" in trace


FORMAT = log_format(
    "langfuse",
    "Langfuse traces, observations and scores",
    _langfuse,
    ("traceId", "trace_id", "trace", "observations", "timestamp", "startTime", "data"),
    _is_langfuse,
    "a trace, or an observation or score with a trace's id",
    real=True,
)
