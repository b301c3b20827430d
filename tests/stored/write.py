"""Stores what this release writes, for later ones to open: ``python -m stored.write``, in tests/.

Run it once for each release. The files of earlier releases are never written again.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

from doc_commands import SAMPLE
from mock_server import MockServer, last_user_text
from support import write_jsonl
from teacher import Teacher

import callwright
from callwright.cli import main
from callwright.cli.parsing import parser_for
from callwright.cli.verbs import VERBS

PLACE = "/stored"
"""Stands for the folder that the files were written in."""
MODEL_RUNS = {
    "run": "eval bench --model m -o run",
    "episodes": "eval episodes --tasks build/train.jsonl --max-steps 2 --model m -o episodes",
    "synth": "synth tools.json --rows 4 --model m -o synth",
    "improve": "improve build/val.jsonl --filter --model m -o improve",
}


def pupil(rows):
    """A model that makes the right calls for every other row, and declines all else."""
    calls = {
        row["messages"][0]["content"]: [
            (call["function"]["name"], call["function"]["arguments"])
            for call in row["messages"][1]["tool_calls"]
        ]
        for row in rows[::2]
    }
    return lambda request: calls.get(last_user_text(request), "I cannot do that.")


def run(command, *more):
    assert main([*command.split(), *more]) == 0, command


def write_all():
    lines = (SAMPLE / "travel_and_home.jsonl").read_bytes().splitlines()
    rows = [json.loads(line) for line in lines if line.endswith(b"]}")]  # one is cut off
    rows = [r for r in rows if len(r["messages"]) == 2 and r["messages"][1].get("tool_calls")]
    rows = sorted(rows, key=lambda row: len(json.dumps(row)))[:14]
    write_jsonl(Path("rows.jsonl"), [*rows, rows[0]])
    run("convert rows.jsonl -o records.jsonl")
    run("tools rows.jsonl -o tools.json")
    run("graph tools.json -o graph.json")
    run("bench rows.jsonl --per-category 3 -o bench")
    run("init rows.jsonl -o recipe.toml")
    run("build recipe.toml -o build")
    Path("build/report.html").unlink()  # large, and never read back
    for command in MODEL_RUNS.values():
        with MockServer(pupil(rows) if command.startswith("eval") else Teacher()) as server:
            run(command, "--base-url", server.url)
    verbs = [verb for group in VERBS.values() for verb in group]
    write_jsonl(Path("arguments.jsonl"), [each for verb in verbs for each in arguments_of(verb)])


def arguments_of(verb):
    for action in parser_for(verb)._actions:
        yield {
            "verb": verb,
            "flags": action.option_strings,
            "nargs": action.nargs,
            "required": action.required,
            "choices": action.choices and list(action.choices),
            "default": action.default,
        }


if __name__ == "__main__":
    target = Path(__file__).resolve().with_name(callwright.__version__)
    with tempfile.TemporaryDirectory() as name:
        os.chdir(folder := Path(name).resolve())
        write_all()
        os.chdir(target.parent)
        for path in filter(Path.is_file, folder.rglob("*")):
            path.write_bytes(path.read_bytes().replace(bytes(folder), PLACE.encode()))
        shutil.copytree(folder, target)
