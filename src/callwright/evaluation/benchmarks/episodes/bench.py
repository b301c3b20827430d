"""Episodes as a benchmark: each is played out between the model, its environment and a user.

The verdict is read from the prediction, so grading runs no environment.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import xxhash
from msgspec import Struct

from callwright.dataset.reading import read_sources
from callwright.dataset.rejects import Entry
from callwright.dataset.sources import Source, input_paths
from callwright.envs import BUILT_IN, Result, World, load_environments, restart, run_calls
from callwright.errors import CallwrightError, RowError, suggest
from callwright.evaluation.benchmarks.base import Benchmark, Item, Table, pass_metrics, pass_table
from callwright.evaluation.benchmarks.episodes import NAME
from callwright.evaluation.benchmarks.episodes.tasks import (
    BLANK,
    Script,
    Wish,
    changes,
    drawn_episodes,
    episode_of_row,
    says,
    script_of,
    states,
)
from callwright.evaluation.model import Model
from callwright.record import Call, Json, Message, Record, canonical, replace
from callwright.runs.benchmarks import bench_sources
from callwright.runs.folder import Options
from callwright.runs.predictions import call_to_json, prediction_of
from callwright.runs.verdicts import Grade
from callwright.schema.refs import pointer_keys
from callwright.schema.validate import shown
from callwright.scoring.decisions import decision_of


@dataclass(frozen=True, slots=True)
class Gathered:
    episodes: list[Record]
    left_out: list[Json]
    inputs: Sequence[Path]


def gather(tasks: str | None, environments: Sequence[str], options: Options) -> Gathered:
    """The episodes in the set ``tasks``; without one, those of the environments' own tasks."""
    if options.strict or options.functions:
        raise CallwrightError("--strict and --functions do not apply to episodes. Leave them out.")
    blueprints = load_environments(environments or (() if tasks else BUILT_IN))
    sources = bench_sources(tasks, options) if tasks else []
    drawn = (episode for each in blueprints.values() for episode in drawn_episodes(each))
    found = Gathered([], [], input_paths(sources))
    for row in _read(sources, environments) if tasks else drawn:
        if isinstance(row, Record):
            found.episodes.append(row)
        elif row.reason == "unknown_environment":
            raise CallwrightError(f"{row} with --environment.")
        else:
            found.left_out.append({"reason": row.reason, "message": str(row)})
    if not found.episodes:
        cause = f" ({found.left_out[0]['message']})" if found.left_out else ""
        advice = "Name a built set that has environment rows" if tasks else "Fix its tasks"
        raise CallwrightError(f"{tasks or environments[0]} has no episode{cause}. {advice}.")
    return found


def _read(sources: Sequence[Source], environments: Sequence[str]) -> Iterator[Record | RowError]:
    for row in read_sources(sources):
        if not isinstance(row, Entry):
            yield RowError(row.reason, str(row))
            continue
        try:
            if (record := row.record).bench and record.bench.name == NAME:
                script_of(record)
                yield record
            else:
                yield episode_of_row(record, environments)
        except RowError as error:
            yield RowError(error.reason, error.message, f"{row.file}:{row.line}")


class Episodes(Benchmark):
    """Items hold their record in ``data``."""

    name = NAME

    def __init__(self, found: Gathered, options: Options) -> None:
        self.records, self.left_out, self.inputs = found.episodes, found.left_out, found.inputs
        self._all = {
            r.id: Item(r.id, r.group, r.bench.category, r) for r in self.records if r.bench
        }
        known = {item.category for item in self._all.values()}
        if unknown := [name for name in options.categories if name not in known]:
            raise CallwrightError(
                f'The episodes have no category "{unknown[0]}". {suggest(unknown[0], known)}'
            )
        chosen = options.categories or known
        self._items = [item for item in self._all.values() if item.category in chosen]

    def items(self) -> Sequence[Item]:
        return self._items

    def find(self, prediction: Json) -> Item | None:
        return self._all.get(str(prediction["id"]))

    def fingerprint(self) -> str:
        hashed = xxhash.xxh3_128()
        for r in self.records:
            tools, system = [tool.digest for tool in r.tools], r.messages[0].content
            hashed.update(canonical((r.id, tools, system, r.environment, script_of(r))))
        return hashed.hexdigest()

    async def run(self, item: Item, model: Model) -> Json:
        raise CallwrightError("These are episodes. Run them with: eval episodes --tasks FILE")

    def grade(self, item: Item, prediction: Json) -> Grade:
        return grade_episode(item.data, prediction)

    def summarize(self, grades: Sequence[Grade]) -> Json:
        return pass_metrics(grades)

    def tables(self, metrics: Json) -> list[Table]:
        return [pass_table(metrics)]


class LiveEpisodes(Episodes):
    """Episodes whose environments are loaded, so that they can be played."""

    def __init__(
        self, tasks: str | None, environments: Sequence[str], max_steps: int, options: Options
    ) -> None:
        super().__init__(gather(tasks, environments, options), options)
        self._environments, self._max_steps = environments, max_steps
        for item in self.items():  # before any request is paid for
            try:
                restart(item.data, environments)
            except RowError as error:
                flag = " with --environment" * (error.reason == "unknown_environment")
                raise CallwrightError(f"{tasks}: {item.id}: {error.message}{flag}.") from None

    async def run(self, item: Item, model: Model) -> Json:
        world = restart(item.data, self._environments)
        return await play(item.data, script_of(item.data), world, model, self._max_steps)


_DONE = "###DONE###"
_GO_AHEAD = "I have nothing to add. Go ahead with just what I asked, if it is not done yet."
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n+")
_USER_PROMPT = (
    "You are a customer who is chatting with an assistant. You have asked for this:\n{text}\n\n"
    "{withheld}Answer the assistant's questions briefly, and confirm if it asks whether to go "
    "ahead with your request. Invent no details and ask for nothing else. Once the assistant has "
    f"done what you asked, or has given up, reply with {_DONE} alone."
)
_USER_KNOWS = f"You left out what stands in place of {BLANK}. If you are asked, it is: {{}}\n\n"


@dataclass(slots=True)
class _User:
    """Sees one wish through. The wish itself is always put in the script's words."""

    wish: Wish
    model: Model | None
    chat: list[Message] = field(default_factory=list)
    """What was said since the wish, from the user's side."""

    async def answer(self, text: str) -> str | None:
        """``None`` once the user has no more to say about this wish."""
        self.chat.append(Message("user", text or "(no reply)"))
        said = await self._played(self.model) if self.model else self._scripted(text)
        self.chat.append(Message("assistant", said))
        return said

    def _scripted(self, text: str) -> str | None:
        asks = any(decision_of(part) == "clarify" for part in (text, *_SENTENCE_END.split(text)))
        said = [message.content for message in self.chat if message.role == "assistant"]
        if self.wish.withheld and not said:
            return f"Sorry, I left that out: {self.wish.withheld}" if asks or "?" in text else None
        return _GO_AHEAD if asks and _GO_AHEAD not in said else None

    async def _played(self, model: Model) -> str | None:
        knows = _USER_KNOWS.format(self.wish.withheld) if self.wish.withheld else ""
        prompt = Message("system", _USER_PROMPT.format(text=self.wish.text, withheld=knows))
        reply = await model.client.chat([prompt, *self.chat], salt=model.salt)
        said = (reply.message.content or "").strip()
        return said if said and _DONE not in said else None


async def play(record: Record, script: Script, world: World, model: Model, limit: int) -> Json:
    """The prediction: the ``messages``, the ``changes`` to the state, and whether it ``ended``."""
    messages = [message for message in record.messages if message.role == "system"]
    opening, wishes = len(messages), iter(script.wishes)
    user = _User(next(wishes), model.user)
    messages.append(Message("user", user.wish.text))
    out: Json = {"ended": False}
    for step in range(limit):
        reply = await model.reply(replace(record, messages=tuple(messages)))
        found = prediction_of(reply)
        out |= {key: found[key] for key in ("status", "problem", "note") if key in found}
        if "status" in out:
            messages.append(Message("assistant", reply.text))
            out["text"] = reply.text
            break
        calls = [replace(c, id=f"call_{step}_{n}") for n, c in enumerate(reply.message.tool_calls)]
        messages.append(Message("assistant", reply.message.content, tuple(calls)))
        if calls:
            messages += map(Result.message, _run(calls, record, world), calls)
            continue
        said = await user.answer(reply.message.content or "")
        if said is None:
            if (wish := next(wishes, None)) is None:
                out["ended"] = True
                break
            user, said = _User(wish, model.user), wish.text
        messages.append(Message("user", said))
    transcript = [_stored(message) for message in messages[opening:]]
    return out | {"messages": transcript, "changes": changes(states(record)[0], world.state())}


def _run(calls: Sequence[Call], record: Record, world: World) -> list[Result]:
    """A row may offer only some of its world's tools, and the others must not run."""
    if absent := next((call.name for call in calls if record.tool(call.name) is None), None):
        return [Result(error=f'There is no tool "{absent}", so no call was run.')] * len(calls)
    return run_calls(world, calls)


def _stored(message: Message) -> Json:
    out: Json = {"role": message.role, "content": message.content or ""}
    if message.tool_calls:
        out["calls"] = [call_to_json(call) for call in message.tool_calls]
    return out | ({"is_error": True} if message.is_error else {})


class _Turn(Struct, frozen=True):
    role: str
    content: str
    calls: list[Json] = []
    is_error: bool = False


class _Played(Struct, frozen=True):
    ended: bool
    messages: list[_Turn]
    changes: dict[str, list[Any]]


def grade_episode(record: Record, prediction: Json) -> Grade:
    try:
        played = msgspec.convert(prediction, _Played)
    except msgspec.ValidationError as error:
        raise RowError("bad_layout", f"not an episode that eval played ({error})") from None
    script = script_of(record)
    fault = next(_faults(changes(*states(record)), script, played), None)
    if fault is None:
        return Grade(record.id, True, "ok")
    expected: list[Any] = [call_to_json(call) for call in record.gold_calls]
    expected += [f"tells the {fact.name}: {shown(fact.values)}" for fact in script.facts]
    details = {"expected": expected, "output": list(_lines(played))}
    return Grade(record.id, False, fault[1], error=fault[0], details=details)


def _faults(wanted: Json, script: Script, played: _Played) -> Iterator[tuple[str, str]]:
    made = played.changes
    said = [turn.content for turn in played.messages if turn.role == "assistant"]
    if not played.ended:
        yield "step_limit", f"the conversation had not ended after {len(said)} replies"
    for path in sorted(wanted.keys() & made.keys()):
        if made[path] != wanted[path]:
            yield "wrong_change", f"{_name(path)} is {_is(made[path])}, not {_is(wanted[path])}"
    undone, unasked = sorted(wanted.keys() - made.keys()), sorted(made.keys() - wanted.keys())
    if undone:
        reason = f"{_name(undone[0])} should be {_is(wanted[undone[0]])}"
        if unasked:
            yield (
                "wrong_change",
                f"{reason}; instead {_name(unasked[0])} is {_is(made[unasked[0]])}",
            )
        yield "not_done", reason
    if unasked:
        yield "unasked_change", f"{_name(unasked[0])} is {_is(made[unasked[0]])}, unasked"
    results = [
        turn.content for turn in played.messages if turn.role == "tool" and not turn.is_error
    ]
    for fact in script.facts:
        for value in fact.values:
            if not any(says(text, value) for text in said):
                yield "not_told", f"the user was not told the {fact.name}, {shown(value)}"
    if script.facts and not results:
        yield "guessed", f"the {script.facts[0].name} was stated without a look-up"


def _name(pointer: str) -> str:
    return ".".join(pointer_keys(pointer))


def _is(change: list[Any]) -> str:
    return shown(change[0]) if change else "removed"


def _lines(played: _Played) -> Iterator[Any]:
    for turn in played.messages[1:]:
        if turn.content:
            yield f"{turn.role}: {turn.content}"
        yield from turn.calls
