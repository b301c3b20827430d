"""Reads traces as trials, each with its reward and the answer that the agent left in its file."""

import ast
import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from callwright.dataset.reading import read_shard
from callwright.dataset.rejects import Entry
from callwright.dataset.selection import episode_of, trial_key
from callwright.dataset.shards import Shard, shards
from callwright.dataset.sources import find_sources, input_paths
from callwright.engine import Engine
from callwright.errors import CallwrightError, RowError
from callwright.evaluation.benchmarks.traces.filesystem import (
    ANSWER_NAME,
    Disk,
    apply_edit,
    apply_patch,
    edited_path,
    follow_python,
)
from callwright.evaluation.benchmarks.traces.shell import Shell, UnfinishedError, parse
from callwright.export.harbor.task import ANSWER_FILE, bare_name
from callwright.files.paths import list_files
from callwright.formats.harbor import trial_outcome
from callwright.record import Call, Json, Message, Outcome, Record, replace

_REPLY_DROPPED = "Previous response had parsing errors"
_NOT_RUN = re.compile(
    r"\s*(?:.{0,40}Cannot execute multiple commands"
    r"|Missing required (?:argument|parameter)|Parameter \S+ is (?:expected|not allowed))",
    re.DOTALL,
)
_EDIT_FAILED = re.compile(r"\s*(?:error\b|<tool_use_error>|Invalid `)", re.IGNORECASE)
_ONLY_WORDS = re.compile(r"think|finish|task|todo|plan|message", re.IGNORECASE)
_PREDICTED = re.compile(r"^\s*Predicted: (\[.*\])\s*$", re.MULTILINE)
_KEYS = {"Enter": "\n", "C-m": "\n", "C-j": "\n"}


class Answer(NamedTuple):
    source: Literal["trace", "verifier", "unrecovered", "not_written"]
    text: str | None = None


def recover(record: Record) -> Answer:
    """The last write wins. Failing that, the verifier may have printed what it read."""
    agent = _Agent()
    try:
        agent.follow(record.messages)
    except RecursionError:
        agent.disk.doubt(ANSWER_NAME)
    if (text := agent.disk.read(ANSWER_FILE)) is not None:
        return Answer("trace", text)
    if found := _PREDICTED.search((record.outcome and record.outcome.verifier_output) or ""):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return Answer("verifier", json.dumps(ast.literal_eval(found[1])))
    return Answer("unrecovered" if ANSWER_FILE in agent.disk.files else "not_written")


class _Agent:
    def __init__(self) -> None:
        self.disk = Disk()
        self._shell = Shell(self.disk)
        self._typed = ""

    def follow(self, messages: tuple[Message, ...]) -> None:
        for index, message in enumerate(messages):
            after = messages[index + 1 : index + 1 + len(message.tool_calls)]
            results = [result for result in after if result.role == "tool"]
            if any((r.content or "").startswith(_REPLY_DROPPED) for r in results):
                continue  # Terminus drops the whole reply
            for call in message.tool_calls:
                result = next((r for r in results if r.tool_call_id == call.id), Message("tool"))
                if not _NOT_RUN.match(result.content or ""):
                    self._call(call, result)
        self.disk.doubt(self._typed)

    def _call(self, call: Call, result: Message) -> None:
        given = call.arguments
        if isinstance(given, str):
            given = {"patch": given} if "*** Begin Patch" in given else {"unread": given}
        command, patch = (
            given.get("command", given.get("cmd")),
            given.get("patch", given.get("input")),
        )
        if isinstance(keys := given.get("keystrokes"), str):
            self._type(keys)
        elif path := edited_path(given):
            if not (result.is_error or _EDIT_FAILED.match(result.content or "")):
                apply_edit(self.disk, call.name, path, given)
        elif isinstance(patch, str) and "*** Begin Patch" in patch:
            apply_patch(self.disk, patch)
        elif isinstance(code := given.get("code"), str):
            if re.search(r"(?m)^\s*[!%]", code):  # IPython's own syntax
                self.disk.doubt(code)
            follow_python(self.disk, code)
        elif _ONLY_WORDS.search(call.name):
            return
        elif isinstance(command, str | list):
            if isinstance(folder := given.get("workdir"), str):
                self.disk.folder = self.disk.path(folder)
            script = command if isinstance(command, str) else shlex.join(map(str, command))
            self._shell.follow(script)
        else:
            self.disk.doubt(str(given))

    def _type(self, keys: str) -> None:
        """Keystrokes run once a line is complete, which may take several calls."""
        self._typed = "" if keys.strip() == "C-c" else self._typed + _KEYS.get(keys, keys)
        if self._typed.endswith("\n"):
            with suppress(UnfinishedError):
                parse(self._typed)
                script, self._typed = self._typed, ""
                self._shell.follow(script)


_LISTED_NAME = re.compile(r'"name":\s*"([^"\n]{1,200})"')


class Trial(NamedTuple):
    outcome: Outcome
    passed: bool | None
    """The harness's own verdict, if it gave one."""
    answer: Answer
    listed: frozenset[str]
    """The names in the task's list of functions."""
    rank: tuple[int, bool, int]
    """The highest is the trial's last episode, or the trajectory that has its answer."""

    @property
    def task(self) -> str:
        return bare_name(self.outcome.task or self.outcome.trial.rpartition("__")[0]) or (
            self.outcome.trial
        )


@dataclass(slots=True)
class Trials:
    trials: list[Trial] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    unread: list[Json] = field(default_factory=list)
    earlier_episodes: int = 0


def read_trials(given: str, format: str | None = None, workers: int | None = None) -> Trials:
    results = [file.path for file in list_files(given).files if file.path.name == "result.json"]
    try:
        sources = find_sources(given, format, benchmark=True)
    except CallwrightError:
        if not results:
            raise
        sources = []
    found = Trials(files=[*input_paths(sources), *results])
    kept: dict[int, Trial] = {}
    with Engine(workers) as engine:
        for trials, unread in engine.map(_trials_in, shards(sources)):
            found.unread += unread
            for key, trial in trials:
                found.earlier_episodes += key in kept
                if key not in kept or trial.rank >= kept[key].rank:
                    kept[key] = trial
    found.trials = list(kept.values())
    seen = {trial.outcome.trial for trial in found.trials}
    found.trials += _without_trajectory(results, seen, found.unread)
    if not found.trials:
        cause = f" ({found.unread[0]['message']})" if found.unread else ""
        raise CallwrightError(f"{given}: no trial can be read{cause}. Name traces or a Harbor job.")
    return found


def _trials_in(shard: Shard) -> tuple[list[tuple[int, Trial]], list[Json]]:
    trials, unread = [], []
    for item in read_shard(shard):
        if not isinstance(item, Entry):
            unread.append({"reason": item.reason, "message": str(item)})
        elif item.record.outcome is None:
            message = f"{item.file}:{item.line}: the row is not an agent's trace"
            unread.append({"reason": "not_a_trace", "message": message})
        else:
            trials.append((trial_key(item.record), _trial(item.record, item.record.outcome)))
    return trials, unread


def _without_trajectory(results: list[Path], seen: set[str], unread: list[Json]) -> Iterator[Trial]:
    """An agent that crashed, or that keeps no log, leaves only its ``result.json``."""
    for path in results:
        try:
            outcome = trial_outcome(path.parent)
        except RowError as error:
            if not (path.parent / "agent" / "trajectory.json").is_file():  # else it is counted
                unread.append({"reason": error.reason, "message": error.message})
            continue
        if outcome and outcome.trial not in seen:
            trial = _trial(Record(outcome=outcome), outcome)
            yield trial if trial.answer.text else trial._replace(answer=Answer("unrecovered"))


def _trial(record: Record, outcome: Outcome) -> Trial:
    answer, said = recover(record), outcome.verifier_output or ""
    passed = False if "Test failed" in said else True if "Test passed" in said else None
    return Trial(
        replace(outcome, verifier_output=None),
        passed if outcome.reward is None else outcome.reward >= 1,
        answer,
        frozenset(_LISTED_NAME.findall(record.request)),
        (episode_of(record), answer.source == "trace", len(record.messages)),
    )
