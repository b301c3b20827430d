"""A folder of Harbor tasks. Harbor copies ``tests`` into the container after the agent ends."""

import ast
import io
import json
import os
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
import tomli_w

from callwright.export.base import Batch, Context, Rules, Save, Writer, result_folder
from callwright.export.harbor.task import (
    ANSWER_FILE,
    expectation,
    is_bfcl,
    is_chained,
    question_of,
    solution,
    task_name,
)
from callwright.export.markdown import fenced
from callwright.files.paths import PathLike
from callwright.record import Json, Message, Record
from callwright.scoring.bfcl.categories import language_of
from callwright.syntax.styles import render_tools

_SCORER = "tests/scorer.pyz"
_TIMEOUTS = {"agent": {"timeout_sec": 600.0}, "verifier": {"timeout_sec": 60.0}}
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
    metadata = {"id": question.id, "category": category}
    files = {
        "task.toml": tomli_w.dumps({"version": "1.0", "metadata": metadata} | _TIMEOUTS),
        "instruction.md": _instruction(question, expected),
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
    archive, copy = _scorer_archive(), folder / _SCORER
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


_OPENING = """\
# Choose the function calls

You are the assistant in the conversation below. Decide which of the functions, if any, to call \
next. They cannot be run here: your job is to write the calls down."""
_PLAIN = '[{"FUNCTION": {"PARAMETER": "VALUE"}}]'
_CHAINED = (
    '[{"name": "FIRST", "arguments": {"x": 1}, "label": "$var_1"},\n'
    ' {"name": "SECOND", "arguments": {"y": "$var_1.OUTPUT$"}, "label": "$var_2"}]'
)
_HOW_TO_CHAIN = (
    "Write the whole sequence. A call takes an earlier call's output as `$LABEL.OUTPUT$`, where "
    "OUTPUT is one of that function's outputs. Give arguments in the order of their parameters."
)
_NO_CALL = "If no function fits the request, or a value that it needs is missing, write `[]`."
_SOURCE = {"java": "Java 8", "javascript": "JavaScript"}


def _instruction(question: Record, expected: Json) -> str:
    """What the agent is told. It holds nothing of the gold turn."""
    chained = expected["rules"] == "nestful" or is_chained(question)
    parts = [_OPENING, "## Conversation", *map(_turn, question.messages[:-1])]
    parts += ["## Available Functions", _functions(question, expected, chained), "## Answer"]
    parts += [f"Write a JSON list to `{ANSWER_FILE}`, with one object for each call:"]
    parts += [fenced(_CHAINED if chained else _PLAIN, "json")]
    parts += [_HOW_TO_CHAIN if chained else _NO_CALL]
    if language := _SOURCE.get(language_of(expected.get("category", ""))):
        parts += [f"Every value is a JSON string that holds the argument as {language} source."]
    return "\n\n".join(parts) + "\n"


def _turn(turn: Message) -> str:
    calls = [{call.name: call.arguments} for call in turn.tool_calls]
    lines = (turn.content, calls and json.dumps(calls, ensure_ascii=False))
    return f"{turn.role.capitalize()}:\n" + fenced("\n".join(str(x) for x in lines if x), "text")


def _functions(question: Record, expected: Json, chained: bool) -> str:
    if question.tool_style != "json":
        return fenced(render_tools(question.tools, question.tool_style), "text")
    listed = expected.get("function") or [
        tool.to_dict()["function"]
        | ({"outputs": (tool.output_schema or {}).get("properties", {})} if chained else {})
        for tool in question.tools
    ]
    return fenced(json.dumps(listed, indent=2, ensure_ascii=False), "json")


_ROOT = Path(__file__).parents[3]
_STUB = "callwright/export/harbor/msgspec_stub.py"
_VERIFIER = "callwright.export.harbor.verifier"


def _scorer_archive() -> bytes:
    """The scorer's own source as one file that any Python 3.11 runs, with nothing to install."""
    sources = {
        "__main__.py": f"from {_VERIFIER} import main\n\nmain()\n",
        "msgspec/__init__.py": (_ROOT / _STUB).read_text("utf-8"),
        "msgspec/structs.py": "from msgspec import replace\n",
        "xxhash.py": "",
        "callwright/record/__init__.py": "from callwright.record.model import *\n",
        "callwright/text/__init__.py": (_ROOT / "callwright/text/__init__.py").read_text("utf-8"),
    }
    waiting = [_VERIFIER, "callwright.record.model"]
    for module in waiting:
        file = Path(*module.split(".")).with_suffix(".py")
        if file.as_posix() not in sources and (_ROOT / file).is_file():
            sources[file.as_posix()] = source = (_ROOT / file).read_text("utf-8")
            waiting += _imported(source)
            # A package's own module would load all of the package, and its dependencies.
            for package in file.parents[:-1]:
                sources.setdefault((package / "__init__.py").as_posix(), "")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(sources):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            archive.writestr(entry, sources[name], zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _imported(source: str) -> Iterator[str]:
    """Every name in ``callwright`` that may be a module which the source imports."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("callwright"):
            yield str(node.module)
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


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
    purpose="benchmark",
)
