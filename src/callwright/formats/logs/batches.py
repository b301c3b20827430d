"""Batch jobs, whose requests and responses are in two files."""

from collections.abc import Iterator
from pathlib import Path

from callwright.formats.logs.bodies import error_text
from callwright.formats.logs.fields import row_span
from callwright.formats.logs.traces import Span, label, log_format
from callwright.formats.values import first_of
from callwright.record import Json, as_object, nested, replace

_BATCH_KEYS = ("body", "params", "response", "result", "error")


def _batch(row: Json, path: Path) -> Iterator[Span]:
    id = label(first_of(row, "custom_id", "key"))
    request = first_of(row, "body", "params", "request")
    result = as_object(row.get("result"))
    reply = row.get("response") or result.get("message")
    span = row_span(row, request, reply, "body", "params", "request", "response", "result")
    ended = result.get("type") not in (None, "succeeded")
    error = span.error or (error_text(result.get("error") or result["type"]) if ended else "")
    yield replace(span, trace=id, id=id, error=error, name=str(path))


def _join_batch(spans: list[Span]) -> list[Span]:
    """Every batch numbers its rows anew, so a repeated id is paired within its folder."""
    if sum(span.request is not None for span in spans) < 2:
        return _paired(spans)
    folders: dict[Path, list[Span]] = {}
    for span in spans:
        folders.setdefault(Path(span.name).parent, []).append(span)
    return [span for some in folders.values() for span in _paired(some)]


def _paired(spans: list[Span]) -> list[Span]:
    asked = [span for span in spans if span.request is not None]
    answers = [span for span in spans if span.request is None]
    if len(asked) == 1 and answers:
        return [
            replace(asked[0], reply=s.reply, error=s.error, meta=s.meta | asked[0].meta)
            for s in answers
        ]
    problem = "several batches use this custom_id; keep each batch in a folder of its own"
    problem = problem if asked else "no request has this custom_id; pass the batch's input file too"
    return asked + [replace(span, reply=span.reply or problem, error=problem) for span in answers]


def _is_batch(row: Json) -> bool:
    if "custom_id" in row:
        return "messages" not in row and bool(first_of(row, *_BATCH_KEYS))
    gemini = nested(row, "request", "contents"), nested(row, "response", "candidates")
    return any(gemini) and not all(gemini)


FORMAT = log_format(
    "batch",
    "Batch input and output files of OpenAI, Anthropic and Gemini",
    _batch,
    ("custom_id", "key"),
    _is_batch,
    "`custom_id` or `key`",
    join=_join_batch,
    notes="An output file holds no requests, so pass the input file with it.",
)
