"""Environments by name, module or file.

Loading runs Python, so a spec must come from a recipe or an argument. The name in a record only
ever selects among the environments already named there and the built-in ones.
"""

import copy
import importlib.util
import inspect
import random
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, get_type_hints

from callwright.envs.blueprint import Blueprint
from callwright.envs.checks import task_problems
from callwright.envs.functions import Function, read_function
from callwright.envs.importing import imported, located
from callwright.envs.tasks import Task, lines
from callwright.envs.world import World
from callwright.errors import CallwrightError, RowError, suggest
from callwright.record import Json, Record

BUILT_IN = ("bank", "calendar", "files", "shop")


def load_environment(spec: str) -> Blueprint:
    """Load a built-in name, ``package.module[:name]`` or ``path.py[:name]``, once per process.

    The tools are the module's public functions, or those in the list or class called ``name``.
    """
    source, colon, member = spec.rpartition(":")
    if not (colon and member.isidentifier()):  # the colon of a Windows drive is no separator
        source, member = spec, ""
    try:
        return _load(located(source), member)
    except CallwrightError as error:
        raise CallwrightError(f'environment "{spec}": {error}') from error.__cause__


def load_environments(specs: Sequence[str]) -> dict[str, Blueprint]:
    """Several environments, by the names that records know them by."""
    loaded: dict[str, Blueprint] = {}
    for spec in specs:
        blueprint = load_environment(spec)
        if loaded.setdefault(blueprint.name, blueprint) is not blueprint:
            raise CallwrightError(
                f'two environments are named "{blueprint.name}"; rename the file of "{spec}"'
            )
    return loaded


def restart(record: Record, environments: Sequence[str] = ()) -> World:
    """A record's world, as it was before the first message. Raises ``RowError`` if it has none."""
    if record.environment is None:
        raise RowError("no_environment", "the record names no environment")
    name = record.environment.name
    blueprint = load_environments(environments).get(name)
    if blueprint is None and name in BUILT_IN:
        blueprint = load_environment(name)
    if blueprint is None:
        message = f'the environment "{name}" is not loaded; name its file or module'
        raise RowError("unknown_environment", message, "environment.name")
    return blueprint.start(record.environment.setup)


@cache
def _load(source: str, member: str) -> Blueprint:
    name = Path(source).stem if source.endswith(".py") else source
    module = _import(source)
    names = dict(vars(module))
    if hasattr(module, "__path__"):  # a package may keep its tools and its tasks apart
        parts = (f"{module.__name__}.{part}" for part in ("tools", "tasks"))
        found = [_import(part) for part in parts if importlib.util.find_spec(part)]
        for part in found:
            names |= vars(part)
        module = next((part for part in found if part.__name__.endswith(".tools")), module)
    if member and member not in names:
        public = [key for key in names if not key.startswith("_")]
        raise CallwrightError(f'there is no "{member}" in it. {suggest(member, public)}')
    holder = names[member] if member else module
    functions = {run.__name__: read_function(run) for run in _functions(holder)}
    if not functions:
        raise CallwrightError(
            'it has no tools. Define public functions, or name a class or list as ":name"'
        )
    state_type, new_state = _state(holder, names.get("setup"), functions)
    return Blueprint(
        f"{name}:{member}" if member else name,
        functions,
        state_type,
        new_state,
        _tasks(names.get("TASKS", ()), functions, partial=bool(member)),
        lines(names.get("SYSTEM", ())),
        "Apache-2.0" if source in BUILT_IN else names.get("LICENSE"),
        {} if source in BUILT_IN else _constants(functions),
    )


def _import(source: str) -> ModuleType:
    module = imported(f"callwright.envs.worlds.{source}" if source in BUILT_IN else source)
    if module is None:
        raise CallwrightError(
            "it is not a built-in environment, an importable module or a path ending in .py. "
            + suggest(source, BUILT_IN)
        )
    return module


def _functions(holder: Any) -> list[Callable[..., Any]]:
    if isinstance(holder, list | tuple) and all(map(inspect.isfunction, holder)):
        return list(holder)
    if not isinstance(holder, ModuleType | type):
        raise CallwrightError("the name after the colon must be a class or a list of functions")
    return [
        value
        for name, value in vars(holder).items()
        if inspect.isfunction(inspect.unwrap(value) if callable(value) else value)
        and not name.startswith("_")
        and name not in ("setup", "main")
        and (isinstance(holder, type) or value.__module__ == holder.__name__)
    ]


def _state(
    holder: Any, setup: Any, functions: dict[str, Function]
) -> tuple[Any, Callable[[random.Random], Any]]:
    """The type of the state, and the function that makes one."""
    declared = [holder] if isinstance(holder, type) else []
    declared += [f.state_type for f in functions.values() if f.state_type is not None]
    if not callable(setup):
        if not declared and any(f.takes_state for f in functions.values()):
            raise CallwrightError("its tools take a state; define setup(), which returns one")
        return (declared[0], lambda _: declared[0]()) if declared else (Json, lambda _: {})
    state_type = declared[0] if declared else get_type_hints(setup).get("return", Json)
    return state_type, setup if inspect.signature(setup).parameters else lambda _: setup()


def _tasks(tasks: Any, functions: dict[str, Function], *, partial: bool) -> tuple[Task, ...]:
    if not isinstance(tasks, list | tuple) or not all(isinstance(t, Task) for t in tasks):
        raise CallwrightError("TASKS must be a list of callwright.envs.Task")
    kept = []
    for index, task in enumerate(tasks):
        try:
            if partial and any(step.tool not in functions for step in task.steps):
                continue  # it belongs to another selection of the module's tools
            problem = next(task_problems(task, functions), None)
        except (AttributeError, TypeError):
            problem = 'write it as Task(function, ["a request", ...], {"slot": [values]})'
        if problem:
            raise CallwrightError(f"TASKS[{index}]: {problem}")
        kept.append(task)
    return tuple(kept)


def _constants(functions: dict[str, Function]) -> dict[str, tuple[Any, Any]]:
    constants = {}
    for function in functions.values():
        run = inspect.unwrap(function.run)
        for name in run.__code__.co_names:
            value = run.__globals__.get(name)
            if isinstance(value, dict | list | set) and name not in constants:
                try:
                    loaded = copy.deepcopy(value)
                    if loaded == value:
                        constants[name] = (value, loaded)
                except (TypeError, ValueError):  # it holds things that cannot be copied or compared
                    continue
    return constants
