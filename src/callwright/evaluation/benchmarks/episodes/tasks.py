"""Episodes as records: the environment, the user's requests, and the facts to be reported."""

import random
import re
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from math import ceil
from typing import Any

import msgspec
from msgspec import Struct

from callwright.envs import Blueprint, Said, Task, World, restart, run_calls
from callwright.envs.requests import Request, choose_words, draw_request, fill
from callwright.envs.tasks import ENGLISH, SLOT
from callwright.errors import CallwrightError, RowError
from callwright.evaluation.benchmarks.episodes import NAME
from callwright.record import Bench, Call, Environment, Json, Message, Origin, Record, replace
from callwright.schema.refs import pointer_to
from callwright.seeding import rng

Value = str | int | float

_LONGEST_TEXT = 200
_MOST_VALUES = 12
_NUMBER = re.compile(
    r"(?<![\w.])(?<!\w-)(?<!\d:)(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?![-:]?\d)"
)
_CLOCK = re.compile(r"([01]\d|2[0-3]):([0-5]\d)")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SMALL = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_ID_FIELD = re.compile(r"(?:^|_)(?:id|sku)$")


class Fact(Struct, frozen=True):
    """One field of a result. A list has a value for each of its items."""

    name: str
    values: tuple[Value, ...]


def fact_of(result: Any, known: str) -> Fact | None:
    """The field that best shows that a result was read, and that ``known`` does not give away."""
    fields = [
        Fact(name.replace("_", " "), tuple(values))
        for name, values in sorted(_fields("result", result), key=_rank)
        if 0 < len(values) <= _MOST_VALUES and all(map(_is_sayable, values))
    ]
    return next((f for f in fields if not all(says(known, value) for value in f.values)), None)


def ask_for(facts: Sequence[Fact]) -> str:
    """The sentence that makes the facts part of the request, whatever else it asks."""
    many = {f.name for f in facts if len(f.values) > 1 or sum(o.name == f.name for o in facts) > 1}
    names = dict.fromkeys(fact.name for fact in facts)
    wanted = " and ".join(f'{"every" if n in many else "the"} "{n}" value' for n in names)
    return f"In your answer, give {wanted} exactly."


def says(text: str, value: Value) -> bool:
    """Whether ``text`` holds the whole value: 10 is not in 100, and 1,250.50 is 1250.5."""
    text = _plain(text)
    if not isinstance(value, str):
        size = abs(Decimal(str(value)))  # a debit is as often worded as signed
        if any(Decimal(found.replace(",", "")) == size for found in _NUMBER.findall(text)):
            return True
        return size in range(len(_SMALL)) and _has(text, _SMALL[int(size)])
    return any(_has(text, form) for form in _forms(value))


def _has(text: str, pattern: str) -> bool:
    return re.search(rf"(?<![0-9a-z]){pattern}(?![0-9a-z])", text) is not None


def _plain(text: str) -> str:
    unmarked = re.sub(r"[*`\\]", "", text).replace("\u2019", "'").replace("\u2011", "-")
    return " ".join(unmarked.casefold().split())


def _forms(value: str) -> Iterator[str]:
    yield re.escape(_plain(value).rstrip(".") or value)
    if clock := _CLOCK.fullmatch(value):
        hour, minute = int(clock[1]), clock[2]
        minutes = "(?::00)?" if minute == "00" else f":{minute}"
        yield rf"(?<!:){(hour - 1) % 12 + 1}{minutes} ?{'a' if hour < 12 else 'p'}\.?m"
        yield rf"{hour}:{minute}(?! ?[ap]\.?m\b)"
    elif _DAY.fullmatch(value):
        try:
            day = date.fromisoformat(value)
        except ValueError:
            return
        number, month = f"0?{day.day}(?:st|nd|rd|th)?", rf"{_MONTHS[day.month - 1]}[a-z]*\.?"
        yield f"(?:{month} {number}|{number} (?:of )?{month})"


def _fields(name: str, value: Any) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(key, inner)
    elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        yield from ((key, [item.get(key) for item in value]) for key in value[0])
    elif isinstance(value, str):  # a reply may quote or list the lines of a text
        yield name, [line for line in value.splitlines() if line.strip()]
    else:
        yield name, value if isinstance(value, list) else [value]


def _rank(field: tuple[str, list[Any]]) -> tuple[bool, bool, float]:
    """People ask for amounts before names, and for ids last. A large amount is no lucky guess."""
    name, values = field
    amounts = [abs(value) for value in values if type(value) is float]
    return bool(_ID_FIELD.search(name)), not amounts, -max(amounts, default=0)


def _is_sayable(value: Any) -> bool:
    if isinstance(value, str):
        return any(map(str.isalnum, value)) and len(value) <= _LONGEST_TEXT
    return type(value) in (int, float) and "e" not in repr(value)


_VERSION = 1

BLANK = "___"

_CATEGORIES = ("direct", "withheld", "follow_up")
_ROW_KINDS = ("env", "env_multicall", "nested", "fault_recovery", "language_twin")
_LEAST_PER_CATEGORY = 16
_ATTEMPTS = 24
_BUGS = ("bad_task", "ungrounded_value", "tool_crashed")
_SYSTEM = "Use the tools to do what the user asks. If you lack a detail, ask the user for it."


class Wish(Struct, frozen=True, omit_defaults=True):
    """One thing that the user asks for."""

    text: str
    withheld: str | None = None
    """What ``text`` leaves blank, which the user says only when asked."""


class Script(Struct, frozen=True):
    """An episode's ``bench.details``."""

    wishes: tuple[Wish, ...]
    facts: tuple[Fact, ...]
    version: int = _VERSION


def as_episode(
    record: Record, category: str, wishes: Sequence[Wish], facts: Sequence[Fact]
) -> Record:
    """Raises ``RowError`` if an agent that does nothing would pass."""
    details = msgspec.json.decode(msgspec.json.encode(Script(tuple(wishes), tuple(facts))))
    episode = replace(record, bench=Bench(NAME, category, details=details))
    script_of(episode)
    return episode


def script_of(record: Record) -> Script:
    """Raises ``RowError`` if the record is not a sound episode."""
    try:
        script = msgspec.convert(record.bench.details if record.bench else {}, Script)
    except msgspec.ValidationError as error:
        raise RowError("bad_layout", str(error), "bench.details") from None
    if script.version > _VERSION:
        raise RowError("bad_layout", "it is from a later release; upgrade callwright")
    start, goal = states(record)
    if not script.wishes or (start == goal and not any(fact.values for fact in script.facts)):
        raise RowError("nothing_to_grade", "an agent that does nothing would pass")
    return script


def states(record: Record) -> tuple[Json, Json]:
    """The state at the start, and the goal."""
    world = record.environment
    if world is None or world.goal is None or not isinstance(world.setup.get("state"), dict):
        raise RowError("nothing_to_grade", "it has no starting state and goal in an environment")
    return world.setup["state"], world.goal


def changes(before: Json, after: Json, path: str = "") -> Json:
    """What differs, by JSON Pointer: ``[value]`` where a key was set, and ``[]`` where removed."""
    found: Json = {}
    for key in sorted(before.keys() | after.keys()):
        where = path + pointer_to(key)
        if key not in after:
            found[where] = []
        elif isinstance(before.get(key), dict) and isinstance(after[key], dict):
            found |= changes(before[key], after[key], where)
        elif key not in before or before[key] != after[key]:
            found[where] = [after[key]]
    return found


def drawn_episodes(blueprint: Blueprint) -> Iterator[Record | RowError]:
    """Each task in each category. They take no seed, so that every run meets the same ones."""
    if not blueprint.tasks:
        raise CallwrightError(
            f'environment "{blueprint.name}" has no example requests, so it has no episodes. '
            "Add TASKS, a list of callwright.envs.Task, to its module."
        )
    for lap in range(ceil(_LEAST_PER_CATEGORY / len(blueprint.tasks))):
        for place, task in enumerate(blueprint.tasks):
            for category in _CATEGORIES:
                if category != "withheld" or any(p.slots for p in task.phrasings):
                    number = lap * len(blueprint.tasks) + place
                    yield _attempt(blueprint, task, category, number)


def episode_of_row(record: Record, environments: Sequence[str]) -> Record:
    """A built row, played from its request on. Raises ``RowError`` if it cannot be."""
    start, goal = states(record)
    turns = [message for message in record.messages if message.tool_calls]
    asked = [message.content or "" for message in record.messages if message.role == "user"]
    if record.kind not in _ROW_KINDS or not turns or len(asked) != 1:
        raise RowError("nothing_to_grade", "it is not one request that calls can answer")
    assert record.environment is not None
    wish, facts = Wish(asked[0]), list[Fact]()
    if record.messages[-1].tool_calls:
        sound = replace(record, environment=replace(record.environment, setup={"state": start}))
        world = restart(sound, environments)
        wish, facts = _answered(world, turns[-1].tool_calls, wish, chain=record.kind == "nested")
        if world.state() != goal:
            raise RowError("gold_failed", "its calls no longer reach its goal in this environment")
    system = [message for message in record.messages if message.role == "system"]
    messages = (*system, Message("user", wish.text), turns[-1])
    return as_episode(replace(record, messages=messages, mistake=None), record.kind, [wish], facts)


def _attempt(blueprint: Blueprint, task: Task, category: str, number: int) -> Record | RowError:
    id = f"{blueprint.name}:{category}:{number}"
    for attempt in range(_ATTEMPTS):
        try:
            return _draw(blueprint, task, category, id, rng(0, "episode", id, attempt))
        except RowError as error:
            failure = RowError(error.reason, error.message, f"{id} ({task.name})")
            if error.reason in _BUGS:  # drawing again would hide it from the author
                break
    return failure


def _draw(blueprint: Blueprint, task: Task, category: str, id: str, rng: random.Random) -> Record:
    start = blueprint.draw_state(rng.getrandbits(48))
    world = blueprint.start({"state": start})
    tasks = [task, rng.choice(blueprint.tasks)] if category == "follow_up" else [task]
    system = [choose_words(prompt, rng) for prompt in blueprint.system_prompts[:1]] + [_SYSTEM]
    if isinstance(today := start.get("today"), str):
        system.append(f"Today is {today}.")
    messages = [Message("system", " ".join(system))]
    wishes, facts = list[Wish](), list[Fact]()
    for each in tasks:
        request = draw_request(blueprint, each, world.state(), rng)
        wish = _with_blank(request, rng) if category == "withheld" else Wish(request.text(rng))
        wish, told = _answered(world, request.calls, wish, chain=True)
        if any(fact in facts for fact in told):
            raise RowError("nothing_to_grade", "both requests have the same answer")
        wishes.append(wish)
        facts += told
        calls = (replace(c, id=f"call_{len(wishes)}_{n}") for n, c in enumerate(request.calls))
        messages += [Message("user", wish.text), Message("assistant", None, tuple(calls))]
    record = Record(
        id=id,
        group=f"{blueprint.name}:task:{blueprint.tasks.index(task)}",
        kind="env",
        tools=blueprint.tools,
        messages=tuple(messages),
        origin=Origin(f"env:{blueprint.name}", license=blueprint.license),
        environment=Environment(blueprint.name, {"state": start}, world.state()),
    )
    return as_episode(record, category, wishes, facts)


def _with_blank(request: Request, rng: random.Random) -> Wish:
    template = request.phrasing.text
    if not (slots := list(SLOT.finditer(template))):
        raise RowError("nothing_to_grade", "the request has no value to withhold")
    slot = rng.choice(slots)
    blanked = request.values | {slot[1]: Said(None, {ENGLISH: BLANK})}
    return Wish(fill(template, blanked, rng), fill(slot[0], request.values, rng))


def _answered(
    world: World, calls: Sequence[Call], wish: Wish, *, chain: bool
) -> tuple[Wish, list[Fact]]:
    """Run the gold. Where it only looks something up, the wish comes to ask for a fact of it."""
    facts = []
    for part in [calls] if chain else [[call] for call in calls]:
        before = world.state()
        results = run_calls(world, part)
        for call, result in zip(part, results, strict=True):
            if result.is_error:
                reason = "tool_crashed" if result.crashed else "gold_failed"
                raise RowError(reason, f"{call.name}({call.arguments}) gave: {result.error}")
        if world.state() == before:
            # A fact that an earlier call gives too would let the last one go unmade.
            earlier = [r.text for r in results[:-1]] + [str(c.arguments) for c in part]
            known = " ".join([wish.text, wish.withheld or "", *earlier])
            if (fact := fact_of(result.value, known)) is None:
                raise RowError("nothing_to_grade", f"{call.name} changes nothing and tells nothing")
            facts.append(fact)
    if not facts:
        return wish, facts
    stop = "" if wish.text.rstrip('"').endswith((".", "?", "!", "।")) else "."
    return replace(wish, text=f"{wish.text}{stop} {ask_for(facts)}"), facts
