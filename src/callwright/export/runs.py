"""A run's folder as traces: each question with the model's reply, and its verdict as the reward."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from callwright.dataset.reading import read_sources
from callwright.dataset.rejects import Entry, Reject
from callwright.dataset.sources import find_sources
from callwright.errors import CallwrightError, RowError
from callwright.export.harbor.expected import is_bfcl
from callwright.export.harbor.names import OWN_AGENT, task_name
from callwright.record import Call, Json, Message, Origin, Outcome, Record
from callwright.syntax import parse_calls

VERDICTS = "verdicts.jsonl"

_SETTINGS = "run.json"


class _Options(Struct):
    format: str | None = None
    tools: str | None = None


class Run(Struct):
    """What the other layers need of ``evaluation.folder.Run``."""

    bench: str
    model: str
    options: _Options


def is_run(given: str) -> bool:
    settings = Path(given, _SETTINGS)
    return settings.is_file() and b'"callwright_run"' in settings.read_bytes()


def read_run(folder: Path) -> Run:
    """Raises ``OSError`` or ``msgspec.DecodeError``."""
    run = msgspec.json.decode((folder / _SETTINGS).read_bytes(), type=Run)
    if run.bench.startswith("./"):  # episodes and tau2 keep their tasks in the run
        run.bench = str(folder / run.bench)
    return run


def run_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.is_file()]


def run_traces(folder: Path) -> Iterator[Entry | Reject]:
    predictions, verdicts = folder / "predictions.jsonl", folder / VERDICTS
    if not verdicts.is_file():
        raise CallwrightError(f"{folder}: the run did not finish. Run the same eval again first.")
    try:
        run = read_run(folder)
        decode = msgspec.json.Decoder(dict[str, Any]).decode_lines
        pairs = list(
            zip(decode(predictions.read_bytes()), decode(verdicts.read_bytes()), strict=True)
        )
    except (msgspec.DecodeError, ValueError) as error:
        raise CallwrightError(
            f"{folder}: the run's files are damaged ({error}). Run the same eval again."
        ) from None
    questions = _questions(run, {str(prediction.get("id")) for prediction, _ in pairs})
    name = folder.resolve().name
    for line, (prediction, verdict) in enumerate(pairs, 1):
        id = str(prediction.get("id"))
        try:
            if id not in questions:
                raise RowError("no_question", f"{run.bench} has no row with this id")
            question = questions[id]
            messages = _transcript(question, prediction)
        except RowError as error:
            yield Reject(
                stage="read",
                reason=error.reason,
                message=error.message,
                id=id,
                source=name,
                file=str(predictions),
                line=line,
                row=prediction,
            )
            continue
        task, status = task_name(id, bfcl=is_bfcl(question)), verdict.get("status", "graded")
        trial = f"{task}__{name}-{prediction.get('trial', 0)}"
        outcome = Outcome(
            task=task,
            trial=trial,
            run=name,
            agent=OWN_AGENT,
            model=run.model,
            reward=float(verdict.get("correct") is True) if status == "graded" else None,
            error=None if status == "graded" else str(status),
            verifier_output=str(verdict.get("reason")),
        )
        record = Record(
            id=trial,
            group=question.group,
            tools=question.tools_at(len(messages) - 1),
            tool_style=question.tool_style,
            messages=messages,
            origin=Origin(name, "run", line, question.origin.license),
            outcome=outcome,
        )
        yield Entry(record, str(predictions), line)


def _questions(run: Run, ids: set[str]) -> dict[str, Record]:
    from callwright.scoring.bfcl import Suite, categories, tasks, wheel

    folder, inputs = wheel.data_folder() if run.bench == "bfcl" else Path(run.bench), [run.bench]
    if tasks.is_data_folder(folder):
        suite, named = Suite(folder), {categories.category_of(id) for id in ids}
        chosen = [c for c in (*categories.SINGLE_TURN, *categories.MULTI_TURN) if c in named]
        inputs = [str(suite.path(category)) for category in chosen]
    sources = find_sources(inputs, run.options.format, run.options.tools) if inputs else []
    records = (item.record for item in read_sources(sources) if isinstance(item, Entry))
    return {record.id: record for record in records if record.id in ids}


def _transcript(question: Record, prediction: Json) -> tuple[Message, ...]:
    if prediction.get("status") == "server_error":
        raise RowError("server_error", "the request got no reply")
    turns = [index for index, _ in question.trained_turns()]
    step = prediction.get("calls") or prediction.get("text")
    keys = prediction.keys()
    if len(turns) > 1 or keys & {"turns", "messages"} or not keys & {"calls", "text"}:
        raise RowError("several_turns", "the run does not hold this row as one conversation")
    if isinstance(step, list):
        reply = Message("assistant", None, tuple(map(_call, step, range(1, len(step) + 1))))
    elif (parsed := parse_calls(str(step or ""), question.tools)).calls and not parsed.errors:
        listed = ({"name": call.name, "arguments": call.arguments} for call in parsed.calls)
        calls = tuple(_call(call, number) for number, call in enumerate(listed, 1))
        reply = Message("assistant", parsed.text, calls)
    else:
        reply = Message("assistant", str(step or ""))
    return (*question.messages[: turns[0] if turns else None], reply)


def _call(call: Any, number: int) -> Call:
    if not isinstance(call, dict) or not isinstance(call.get("name"), str):
        raise RowError("bad_layout", 'a call has no "name"')
    given = call.get("arguments", {})
    arguments = given if isinstance(given, dict | str) else json.dumps(given)
    return Call(call["name"], arguments, f"reply_{number}", call.get("label"))
