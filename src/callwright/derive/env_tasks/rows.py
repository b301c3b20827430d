"""The rows of one kind and index, and the makers of those whose gold is to call."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, permutations

from callwright.derive.env_tasks.recovery import recovery_rows
from callwright.derive.env_tasks.replay import replay
from callwright.derive.env_tasks.scene import Scene, dress, join_requests, reference_notation
from callwright.envs import Blueprint, Task, load_environments
from callwright.envs.requests import Request
from callwright.envs.tasks import ENGLISH
from callwright.errors import CallwrightError, RowError, suggest
from callwright.record import Message, Record, canonical, replace
from callwright.seeding import rng

_TWINS = 2
_STORY = re.compile(r"[.?!] |, so ")
# Some rows that need no reference explain the notation too, or its presence would be the answer.
_NOTATION_SHARE = 0.15


def single_rows(scene: Scene) -> list[Record]:
    return [_single(scene, scene.request())]


def twin_rows(scene: Scene) -> list[Record]:
    request, rng = scene.request(translated=True), scene.rng
    languages = request.languages
    if not languages:
        message = (
            f'{scene.blueprint.name}: "{request.phrasing.text}" has a value with no translation'
        )
        raise RowError("no_translation", message)
    original = replace(_single(scene, request), language=ENGLISH)
    *context, _, gold = original.messages
    rows = [original]
    for language in rng.sample(languages, min(_TWINS, len(languages))):
        text = dress(scene.say(request, language), rng, language)
        twin = replace(
            original,
            id=f"{original.id}:{language}",
            kind="language_twin",
            language=language,
            messages=(*context, Message("user", text), gold),
            origin=replace(original.origin, parents=(original.id,), steps=("language_twin",)),
        )
        rows.append(twin)
    return rows


def multicall_rows(scene: Scene) -> list[Record]:
    rng = scene.rng
    requests = [scene.request() for _ in range(rng.choice((2, 2, 3)))]
    calls = [request.calls[0] for request in requests]
    _require_distinct(requests)
    results, goal = scene.run(calls)
    if len({result.text for result in results}) < len(results):
        raise RowError("same_request", "two of the requests drawn have the same answer")
    for order in list(permutations(range(len(calls))))[1:]:
        reordered, state = scene.run([calls[i] for i in order])
        if state != goal or reordered != [results[i] for i in order]:
            names = ", ".join(call.name for call in calls)
            raise RowError("order_matters", f"the order of {names} changes what they do")
    text = join_requests([scene.say(request) for request in requests], rng)
    tools = scene.offer(calls)
    notation = reference_notation(tools, rng) if rng.random() < _NOTATION_SHARE else ""
    messages = [Message("user", text), scene.turn(calls)]
    return [scene.record("env_multicall", tools, messages, goal, instruction=notation)]


def nested_rows(scene: Scene) -> list[Record]:
    request, rng = scene.request(), scene.rng
    results, goal = scene.run(request.calls)
    tools = scene.offer(request.calls)
    messages = [
        Message("user", dress(scene.say(request), rng)),
        replace(scene.turn(request.calls), ordered=True),
    ]
    notation = reference_notation(tools, rng)
    record = scene.record("nested", tools, messages, goal, instruction=notation)
    return [replace(record, final_answer=results[-1].value)]


def _single(scene: Scene, request: Request) -> Record:
    rng = scene.rng
    _, goal = scene.run(request.calls)
    tools = scene.offer(request.calls)
    notation = reference_notation(tools, rng) if rng.random() < _NOTATION_SHARE else ""
    text = dress(scene.say(request), rng)
    messages = [Message("user", text), scene.turn(request.calls)]
    return scene.record("env", tools, messages, goal, instruction=notation)


def _require_distinct(requests: list[Request]) -> None:
    """Refuse requests that repeat each other or name the same thing, which no one would join."""
    marks: list[object] = [request.phrasing.text for request in requests]
    for request in requests:
        call = request.calls[0]
        marks.append(canonical((call.name, call.arguments)))
        marks += {value for value in request.values.values() if isinstance(value, str)}
    if len(set(marks)) < len(marks):
        raise RowError("same_request", "the requests drawn overlap; add phrasings or values")
    paths = [mark for mark in marks[len(requests) :] if isinstance(mark, str)]
    if any(inner.startswith(f"{outer}/") for inner, outer in permutations(paths, 2)):
        raise RowError("same_request", "one request is about what lies inside another's folder")
    for one, other in combinations(requests, 2):
        # Two reasons for the same kind of deed tend to contradict each other.
        if one.task is other.task and all(_STORY.search(r.phrasing.text) for r in (one, other)):
            raise RowError("same_request", "the requests drawn overlap; add shorter phrasings")


_ATTEMPTS = 12


@dataclass(frozen=True, slots=True)
class _Kind:
    make: Callable[[Scene], list[Record]]
    fits: Callable[[Task], bool]
    needs: str


def _is_one_call(task: Task) -> bool:
    return len(task.steps) == 1


def _translated(task: Task) -> bool:
    return _is_one_call(task) and any(phrasing.translations for phrasing in task.phrasings)


_KINDS = {
    "env": _Kind(single_rows, _is_one_call, "a task of one call"),
    "env_multicall": _Kind(multicall_rows, _is_one_call, "a task of one call"),
    "nested": _Kind(nested_rows, lambda task: not _is_one_call(task), "a task that chains calls"),
    "fault_recovery": _Kind(recovery_rows, _is_one_call, "a task of one call"),
    "language_twin": _Kind(twin_rows, _translated, "a request in another language"),
}
KINDS = tuple(_KINDS)


def make_rows(kind: str, index: int, seed: int, environments: Sequence[str]) -> list[Record]:
    """One group of rows, which depends only on the arguments.

    ``fault_recovery`` gives a retry and a failure that must not be retried; ``language_twin``
    gives an ``env`` row and then its twins; the other kinds give one row. Raises ``RowError``
    when no sound row can be made, and ``CallwrightError`` when an environment is unusable.
    """
    if kind not in _KINDS:
        raise CallwrightError(f'environments make no "{kind}" rows. {suggest(kind, KINDS)}')
    maker = _KINDS[kind]
    usable = [(b, tasks) for b in _blueprints(environments) if (tasks := _fitting(b, kind))]
    if not usable:
        raise RowError("no_task", f"{kind} needs {maker.needs}, and no environment has one")
    blueprint, tasks = usable[index % len(usable)]
    group = f"{blueprint.name}:{kind}:{index}"
    failures = []
    for attempt in range(_ATTEMPTS):
        try:
            rows = maker.make(Scene.draw(blueprint, tasks, group, rng(seed, group, attempt)))
        except RowError as error:
            if error.reason in ("bad_task", "ungrounded_value", "tool_crashed"):
                raise  # drawing again would hide a fault that the author should fix
            failures.append(error)
            continue
        for row in rows:
            if why := replay(row, environments):
                message = f"{blueprint.name} gave different results on a second run: {why}"
                raise RowError("not_deterministic", message)
        return rows
    raise failures[-1]


@lru_cache(maxsize=256)
def _fitting(blueprint: Blueprint, kind: str) -> tuple[Task, ...]:
    return tuple(filter(_KINDS[kind].fits, blueprint.tasks))


def _blueprints(environments: Sequence[str]) -> list[Blueprint]:
    if not environments:
        raise CallwrightError("name at least one environment, or ask for no rows of this kind")
    blueprints = list(load_environments(environments).values())
    for blueprint in blueprints:
        if not blueprint.tasks:
            tool = blueprint.tools[0]
            slots = "".join(f" {{{name}}}" for name in tool.required)
            values = ", ".join(f'"{name}": [...]' for name in tool.required)
            raise CallwrightError(
                f'environment "{blueprint.name}" has no example requests, so it can make no rows. '
                "Import Task from callwright.envs, and add to its module: "
                f'TASKS = [Task({tool.name}, ["Please ...{slots}"], {{{values}}})]'
            )
    return blueprints
