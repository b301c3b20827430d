"""A folder of Harbor tasks. Harbor copies ``tests`` into the container after the agent ends."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from callwright.export import toml
from callwright.export.base import Batch, Context, Rules, Save, Writer, result_folder
from callwright.export.harbor.bundle import scorer_archive
from callwright.export.harbor.expected import expectation, is_bfcl, question_of, solution
from callwright.export.harbor.instruction import instruction
from callwright.export.harbor.names import ANSWER_FILE, task_name
from callwright.files.paths import PathLike
from callwright.record import Json, Record

_SCORER = "tests/scorer.pyz"
_SETTINGS = """\
version = "1.0"

[metadata]
id = {id}
category = {category}

[agent]
timeout_sec = 600.0

[verifier]
timeout_sec = 60.0
"""
# No script holds any of a row's text.
_DOCKERFILE = "FROM python:3.12-slim\nWORKDIR /app\n"
_TEST = f"""\
#!/bin/sh
# Usage: test.sh [ANSWER [LOGS]]
here=$(dirname "$0")
exec python3 -I -S "$here/scorer.pyz" "$here/expected.json" \\
  "${{1:-{ANSWER_FILE}}}" "${{2:-/logs/verifier}}"
"""
_SOLVE = f'#!/bin/sh\ncp "$(dirname "$0")/answer.json" "${{1:-{ANSWER_FILE}}}"\n'


def samples(record: Record, rules: Rules, context: Context) -> list[Record]:
    question = question_of(record)
    if len(question.messages) < len(record.messages):
        context.lost.add("trailing_turns")
    if record.mistake:
        context.lost.add("rejected_side")
    if question.messages[-1].content and not question.gold_calls:
        context.lost.add("reply_text")
    return [question]


def row(question: Record, context: Context) -> Json:
    context.lost.discard("call_ids")
    expected = expectation(question)
    category = (question.bench and question.bench.category) or question.kind
    files = {
        "task.toml": _SETTINGS.format(id=toml.value(question.id), category=toml.value(category)),
        "instruction.md": instruction(question, expected),
        "environment/Dockerfile": _DOCKERFILE,
        "tests/test.sh": _TEST,
        "tests/expected.json": json.dumps(expected) + "\n",
    }
    name = task_name(question.id, bfcl=is_bfcl(question))
    if (answer := solution(question, expected)) is None:
        context.changes["no_solution"] = name
    else:
        files |= {"solution/solve.sh": _SOLVE, "solution/answer.json": answer + "\n"}
    return {"name": name, "files": files}


@contextmanager
def store(output: PathLike, inputs: Sequence[Path]) -> Iterator[Save]:
    earlier = {scorer.parents[1].name for scorer in Path(output).glob(f"*/{_SCORER}")}
    with result_folder(output, "harbor", inputs) as folder:
        yield lambda batches: _save(batches, folder)
        earlier -= {task.name for task in folder.iterdir()}
    for name in earlier:  # Harbor would run them with the new ones
        shutil.rmtree(Path(output, name))


def _save(batches: Sequence[Batch], folder: Path) -> None:
    archive, copy = scorer_archive(), folder / _SCORER
    for batch in batches:
        for task in msgspec.json.Decoder().decode_lines(batch.path.read_bytes()):
            for name, text in task["files"].items():
                path = folder / task["name"] / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode())
                if path.suffix == ".sh":
                    path.chmod(0o755)
            scorer = folder / task["name"] / _SCORER
            try:
                os.link(copy, scorer)
            except OSError:  # the first task, a file system with no links, or too many of them
                scorer.write_bytes(archive)
                copy = scorer


WRITER = Writer(
    name="harbor",
    summary="A folder of Harbor tasks, one for each single-turn row, that this scorer verifies",
    row=row,
    rules=Rules(trains="last", silence=True, styles=False),
    samples=samples,
    holds=frozenset(
        {"id", "kind", "bench", "alternatives", "labels", "call_order"}
        | {"output_schemas", "final_answer"}
    ),
    store=store,
)
