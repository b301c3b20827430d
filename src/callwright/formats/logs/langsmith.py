"""LangSmith's runs and feedback."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from callwright.formats.logs.bodies import decoded, error_text
from callwright.formats.logs.fields import SESSION_KEYS, answered, tools_in
from callwright.formats.logs.traces import Span, label, log_format
from callwright.formats.values import first_of, objects_in
from callwright.record import Json, as_object


def _langsmith(row: Json, path: Path, parent: Span | None = None) -> Iterator[Span]:
    if "run_type" not in row:  # a row of feedback
        id, value = label(row.get("run_id")), first_of(row, "score", "value")
        scores = {} if value is None else {label(row.get("key")): value}
        yield Span("other", label(row.get("trace_id")) or id, id, name="score", scores=scores)
        return
    kind: Any = {"llm": "model", "tool": "tool", "chain": "agent"}.get(
        str(row["run_type"]), "other"
    )
    extra = as_object(decoded(row.get("extra")))
    metadata = as_object(extra.get("metadata"))
    stats = as_object(decoded(row.get("feedback_stats"))).items()
    means = {name: first_of(as_object(stat), "avg", "mode") for name, stat in stats}
    settings = as_object(extra.get("invocation_params"))
    span = Span(
        kind,
        trace=parent.trace if parent else label(first_of(row, "trace_id", "parent_run_id", "id")),
        id=label(row.get("id")),
        parent=label(row.get("parent_run_id")) or (parent.id if parent else ""),
        session=label(first_of(metadata, *SESSION_KEYS)),  # a run's own session_id is its project
        time=label(row.get("start_time")),
        name=label(row.get("name")),
        model=label(metadata.get("ls_model_name")),
        request=row.get("inputs"),
        reply=row.get("outputs"),
        tools=settings.get("tools") or tools_in(row, "inputs", "outputs", "child_runs"),
        error=error_text(row.get("error")),
        scores={name: mean for name, mean in means.items() if mean is not None},
    )
    yield answered(span)
    for child in objects_in(row.get("child_runs")):
        yield from _langsmith(child, path, span)


FORMAT = log_format(
    "langsmith",
    "LangSmith runs and feedback",
    _langsmith,
    ("run_type", "run_id"),
    lambda row: ("run_type" in row and "inputs" in row) or {"run_id", "key", "score"} <= row.keys(),
    "`run_type` and `inputs`",
)
