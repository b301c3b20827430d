"""An environment: its definition, the running world that it starts, and calls run in that world."""

import json
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from callwright.envs.functions import Function, as_json, encoded
from callwright.envs.tasks import Task
from callwright.errors import CallwrightError, RowError, suggest
from callwright.record import Call, Json, Message, Tool
from callwright.schema import check_call
from callwright.schema.output_references import Reference, find_references, follow
from callwright.seeding import rng

_BUGS = (TypeError, AttributeError, NameError, ArithmeticError, IndexError, AssertionError)


@dataclass(frozen=True, slots=True)
class Result:
    """What a call gave: a JSON value, or the words of an error."""

    value: Any = None
    error: str | None = None
    crashed: bool = False
    """Whether the error is a fault in the tool's code, rather than one of the world's rules."""
    raw: bool = False
    """Whether ``error`` is the whole reply, as it is for a failure on the way to the tool."""

    @property
    def is_error(self) -> bool:
        return self.error is not None

    @property
    def text(self) -> str:
        """What a model is shown."""
        if self.error is None:
            return json.dumps(self.value, ensure_ascii=False)
        return self.error if self.raw else json.dumps({"error": self.error}, ensure_ascii=False)

    def message(self, call: Call) -> Message:
        """The result as the turn that answers ``call``."""
        return Message(
            "tool", self.text, tool_call_id=call.id, name=call.name, is_error=self.is_error
        )


class Fault(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A failure planted in a world's setup.

    Attributes:
        tool: The name of the tool whose next call fails.
        reply: The whole text that the call gets in place of its result.
        applied: Whether the call takes effect all the same, as it may when only its answer is lost.
        lasting: Whether every later call of the tool fails too.

    Example:
        >>> from callwright.envs import load_environment
        >>> world = load_environment("bank").start({"faults": [Fault("get_account", "Timed out")]})
        >>> account = {"account_id": min(world.state()["accounts"])}
        >>> [world.call("get_account", account).error for _ in range(2)]
        ['Timed out', None]
    """

    tool: str
    reply: str
    applied: bool = False
    lasting: bool = False


class World(Protocol):
    """A running environment. The same setup and calls always give the same results and state."""

    @property
    def tools(self) -> tuple[Tool, ...]: ...

    def call(self, name: str, arguments: Json | str) -> Result:
        """Run one tool. A bad call is an error result, never an exception, and changes nothing."""

    def state(self) -> Json:
        """A copy of all that the world holds, as JSON."""


def run_calls(world: World, calls: Iterable[Call]) -> list[Result]:
    """Run one turn's calls in order, putting earlier outputs in place of ``$var1.field$``.

    Args:
        world: The running environment, which the calls may change.
        calls: The calls. One with no label goes by its position: ``var1``, ``var2`` and so on.

    Example:
        >>> [result.text for result in run_calls(restart(record), record.gold_calls)]
    """
    outputs: Json = {}
    results = []
    for position, call in enumerate(calls, 1):
        try:
            arguments = _resolve(call.arguments, outputs)
        except LookupError as error:
            result = Result(error=str(error.args[0]))
        else:
            result = world.call(call.name, arguments)
        if not result.is_error:
            outputs[call.label or f"var{position}"] = result.value
        results.append(result)
    return results


def _resolve(value: Any, outputs: Json) -> Any:
    if isinstance(value, dict):
        return {key: _resolve(item, outputs) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolve(item, outputs) for item in value]
    if not isinstance(value, str):
        return value
    references = find_references(value, outputs)
    if references and references[0].span == (0, len(value)):
        return _output(references[0], outputs)
    for reference in reversed(references):
        start, end = reference.span
        value = f"{value[:start]}{_output(reference, outputs)}{value[end:]}"
    return value


def _output(reference: Reference, outputs: Json) -> Any:
    try:
        return follow(outputs[reference.label], reference.steps)
    except LookupError:
        raise LookupError(f"{reference} is not in the output of an earlier call.") from None


class _Setup(msgspec.Struct, forbid_unknown_fields=True):
    seed: int = 0
    state: Json | None = None
    faults: list[Fault] = []


@dataclass(frozen=True, eq=False)
class Blueprint:
    """A loaded environment: its tools, its example tasks, and the way to start a world."""

    name: str
    functions: dict[str, Function]
    state_type: Any
    new_state: Callable[[random.Random], Any]
    tasks: tuple[Task, ...] = ()
    system_prompts: tuple[str, ...] = ()
    license: str | None = None
    constants: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    """Each module-level container that the tools name, beside a copy made when it was loaded."""

    @cached_property
    def tools(self) -> tuple[Tool, ...]:
        return tuple(function.tool for function in self.functions.values())

    def start(self, setup: Json | None = None) -> World:
        """A new world, from ``{"seed": N}`` or ``{"state": ...}``, and any ``"faults"``."""
        try:
            given = msgspec.convert(setup or {}, _Setup)
            state = self.draw_state(given.seed) if given.state is None else given.state
            return _FunctionWorld(self, state, given.faults)
        except msgspec.ValidationError as error:
            message = f'the setup does not fit the environment "{self.name}": {error}'
            raise RowError("bad_setup", message, "environment.setup") from None

    def draw_state(self, seed: int) -> Json:
        """The starting state for a seed."""
        try:
            state = as_json(self.new_state(rng(seed, "state", self.name)))
            self.restore(state)
        except Exception as error:
            raise CallwrightError(
                f'environment "{self.name}": no starting state could be made '
                f"({type(error).__name__}: {error}). setup() must return a dataclass or a dict "
                "whose values match their annotations and can be stored as JSON"
            ) from error
        if not isinstance(state, dict):
            raise CallwrightError(
                f'environment "{self.name}": setup() must return a dataclass or a dict'
            )
        return state

    def restore(self, state: Json) -> Any:
        """A state as the tools take it, sharing nothing with the JSON given."""
        return self.decoder.decode(msgspec.json.encode(state))

    @cached_property
    def decoder(self) -> msgspec.json.Decoder[Any]:
        """Of a state, into the form that the tools take."""
        return msgspec.json.Decoder(self.state_type)


class _FunctionWorld:
    def __init__(self, blueprint: Blueprint, state: Json, faults: list[Fault]) -> None:
        self._blueprint = blueprint
        self._first = state
        self._saved: bytes | None = None
        """The state after the last call that worked."""
        self._live = blueprint.restore(state)
        self._faults = faults

    @property
    def tools(self) -> tuple[Tool, ...]:
        return self._blueprint.tools

    def state(self) -> Json:
        state: Json = msgspec.json.decode(self._saved or encoded(self._first, "sorted"))
        return state

    def call(self, name: str, arguments: Json | str) -> Result:
        fault = next((fault for fault in self._faults if fault.tool == name), None)
        if fault is None:
            return self._run(name, arguments)
        if not fault.lasting:
            self._faults.remove(fault)
        if fault.applied:
            self._run(name, arguments)
        return Result(error=fault.reply, raw=True)

    def _run(self, name: str, arguments: Json | str) -> Result:
        functions = self._blueprint.functions
        if (function := functions.get(name)) is None:
            return Result(error=f'There is no tool "{name}". {suggest(name, functions)}')
        try:
            values = _typed_arguments(function, arguments)
            state = (self._live,) if function.takes_state else ()
            output = function.run(*state, **values)
            result = _outcome(as_json(output, keep_order=True))
            self._saved = encoded(self._live, "sorted")
        except Exception as error:
            result = _failure(error)
        # Starting each call from the saved form undoes a failed call's changes, and makes a world
        # that has run for a while behave exactly like one restarted from its state.
        try:
            saved = self._saved or msgspec.json.encode(self._first)
            self._live = self._blueprint.decoder.decode(saved)
        except msgspec.ValidationError as error:
            raise CallwrightError(
                f'environment "{self._blueprint.name}": {name}() left a state that does not match '
                f"its annotations: {error}"
            ) from None
        self._check_constants(name)
        return result

    def _check_constants(self, tool: str) -> None:
        for name, (value, loaded) in self._blueprint.constants.items():
            if value != loaded:
                raise CallwrightError(
                    f'environment "{self._blueprint.name}": {tool}() changed the module-level '
                    f"{name}, so the world cannot be restarted. Return that data from setup(), "
                    'and take it as a first parameter named "state"'
                )


def _typed_arguments(function: Function, arguments: Json | str) -> Json:
    if isinstance(arguments, dict):
        optional = function.types.keys() - function.tool.required
        arguments = {k: v for k, v in arguments.items() if v is not None or k not in optional}
    if problems := check_call(function.tool, arguments):
        raise ValueError(f"Invalid arguments: {'; '.join(p.message for p in problems)}.")
    assert isinstance(arguments, dict)
    values = {}
    for name, value in arguments.items():
        try:
            values[name] = msgspec.convert(value, function.types[name], strict=False)
        except msgspec.ValidationError as error:
            is_date = function.tool.properties[name].get("format") == "date"
            cause = "expected a date as YYYY-MM-DD" if is_date else error
            raise ValueError(f"Invalid value {value!r} for {name}: {cause}.") from None
    return values


def _outcome(value: Any) -> Result:
    # Many tools report a failure by returning it, which must not pass for a verified gold.
    if isinstance(value, dict) and isinstance(error := value.get("error"), str) and error:
        raise ValueError(error)
    return Result(value)


def _failure(error: Exception) -> Result:
    if isinstance(error, _BUGS) or not str(error):
        return Result(error=f"{type(error).__name__}: {error}", crashed=True)
    if isinstance(error, KeyError):  # its text is only the key, in quotes
        return Result(error=f"Nothing was found for {error}.")
    return Result(error=str(error))
