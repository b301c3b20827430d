"""The tools of any source, each once, and what a model can add to those that lack something."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from callwright import progress
from callwright.dataset.rejects import Reject
from callwright.dataset.tools import tools as write_tools
from callwright.errors import CallwrightError, InputWarning, RowError
from callwright.files.paths import Inputs, PathLike
from callwright.files.scratch import scratch
from callwright.models.tasks import for_each
from callwright.record import Json, Tool, digest, replace
from callwright.schema import check_value, read_tool, schema_problem, standard_schema
from callwright.schema.refs import pointer_to
from callwright.synthesis.agents import TEXT, Agent, shape
from callwright.synthesis.prompting import tools_text
from callwright.synthesis.run import PATIENCE
from callwright.text import words

COMPLETED = "completed"
"""The key in ``Tool.extras`` for the model's name, and JSON Pointers to what it ``added``."""

_OUTPUT = ("output_schema",)
_TYPE: Json = {
    "type": "string",
    "enum": ["string", "integer", "number", "boolean", "array", "object", "any"],
}
_TYPED_BY = frozenset({"type", "enum", "const", "anyOf", "oneOf", "allOf", "not", "$ref"})

_Place = tuple[str, ...]
OnFailure = Callable[[Tool, RowError], object]


@dataclass(frozen=True, slots=True)
class Collected:
    tools: tuple[Tool, ...]
    found: int
    """Definitions read, copies included."""
    rejects: tuple[Reject, ...]
    """Rows and definitions that could not be read."""


def collect(
    inputs: Inputs,
    *,
    format: str | None = None,
    tools: PathLike | None = None,
    mcp: str | Sequence[str] | None = None,
    headers: Mapping[str, str] | None = None,
    env: Sequence[str] = (),
    workers: int | None = None,
) -> Collected:
    """What the ``tools`` verb finds. Of copies that differ only in form, the first stays."""
    with scratch() as folder:
        result = write_tools(
            inputs,
            folder / "tools.json",
            format=format,
            tools=tools,
            mcp=mcp,
            headers=headers,
            env=env,
            workers=workers,
        )
        listed = msgspec.json.decode((folder / "tools.json").read_bytes())
        rejects = _read_rejects(result.rejects_file)
    if not listed:
        cause = f" The first that could not be read: {rejects[0]}" if rejects else ""
        raise CallwrightError(f"The input holds no tools. Name a file that lists some.{cause}")
    distinct: dict[int, Tool] = {}
    for tool in map(read_tool, listed):
        distinct.setdefault(_identity(tool), tool)
    return Collected(tuple(distinct.values()), result.found, rejects)


def _read_rejects(path: Path | str | None) -> tuple[Reject, ...]:
    lines = Path(path).read_bytes().splitlines() if path else []
    return tuple(msgspec.json.decode(line, type=Reject) for line in lines)


def _identity(tool: Tool) -> int:
    """Blind to the description's case and punctuation, and to the order of ``required``."""
    parameters = tool.parameters | {"required": sorted(tool.required)}
    return digest((tool.name, words(tool.description), parameters, tool.output_schema))


def lacks_something(tool: Tool) -> bool:
    return any(_gaps(tool))


async def complete(
    tools: Sequence[Tool], agent: Agent, on_failure: OnFailure | None = None
) -> tuple[Tool, ...]:
    """The tools, with missing descriptions, types and output schemas written by a model.

    A tool whose answer is unusable stays as given, and goes to ``on_failure`` or into a warning.
    """
    done = list(tools)
    lacking = [place for place, tool in enumerate(tools) if lacks_something(tool)]
    failures: dict[int, RowError] = {}

    async def one(place: int) -> None:
        try:
            done[place] = await _completed(tools[place], agent)
        except RowError as error:
            failures[place] = error

    asked = iter(progress.track("completing tools", lacking, len(lacking)))
    at_once = agent.client.endpoint.concurrency
    await for_each(islice(asked, PATIENCE), one, at_once)
    if sum(error.reason != "server_error" for error in failures.values()) == PATIENCE:
        cause = f"the model completed none of the first {PATIENCE} tools"
        failures |= dict.fromkeys(asked, RowError("not_asked", cause))
    await for_each(asked, one, at_once)
    if on_failure:
        for place in sorted(failures):
            on_failure(tools[place], failures[place])
    elif failures:
        first = min(failures)
        note = f"{len(failures):,} tools could not be completed, and stay as they were given."
        warnings.warn(f"{note} {tools[first].name}: {failures[first]}", InputWarning, stacklevel=1)
    return tuple(done)


def completion_request(tool: Tool) -> tuple[Json, dict[str, object]]:
    """The shape of the answer, and the prompt's values."""
    schema = shape(**{pointer_to(*place): wanted for place, wanted in _gaps(tool)})
    return schema, {"tool": tools_text([tool], outputs=True)}


async def _completed(tool: Tool, agent: Agent) -> Tool:
    schema, values = completion_request(tool)
    answer = await agent.ask("complete_tool", schema, "", **values)
    whole: Json = {
        "description": tool.description,
        "parameters": msgspec.json.decode(msgspec.json.encode(tool.parameters)),
        "output_schema": tool.output_schema,
    }
    added = []
    for place, _ in _gaps(tool):
        holder = whole
        for key in place[:-1]:
            holder = holder[key]
        if value := _accepted(place, answer[pointer_to(*place)], holder):
            holder[place[-1]] = value
            added.append(pointer_to(*place))
    if not added:
        return tool
    earlier = tool.extras.get(COMPLETED)
    if isinstance(earlier, dict) and isinstance(earlier.get("added"), list):
        added = earlier["added"] + added
    mark = {COMPLETED: {"model": agent.model, "added": added}}
    return replace(tool, **whole, extras=tool.extras | mark)


def _accepted(place: _Place, value: Any, holder: Json) -> Any:
    """The value to put there, or nothing if the model declined. Raises ``RowError``."""
    if place == _OUTPUT:
        return value and _output_schema(value)
    if place[-1] == "description":
        return " ".join(value.split())
    if value == "any":
        return None
    examples = holder.get("examples")
    given = [holder.get("default"), *(examples if isinstance(examples, list) else ())]
    implied = "object" if "properties" in holder else "array" if "items" in holder else value
    if implied != value or any(v is not None and check_value({"type": value}, v) for v in given):
        raise RowError(
            "bad_completion", f"{pointer_to(*place)}: {value} goes against what is given"
        )
    return value


def _output_schema(written: Json) -> Json:
    schema = standard_schema(written)
    problem = schema_problem(Tool("", parameters={"type": "object", "properties": {"": schema}}))
    if problem or "type" not in schema or b'"$ref"' in msgspec.json.encode(schema):
        cause = problem or "it needs a type, and no references"
        raise RowError("bad_completion", f"the output schema is unusable: {cause}")
    return schema


def _gaps(tool: Tool) -> Iterator[tuple[_Place, Json]]:
    """Each empty place, and the shape of what goes there."""
    if not tool.description.strip():
        yield ("description",), TEXT
    yield from _gaps_below(tool.parameters, ("parameters",))
    if not tool.output_schema:
        yield _OUTPUT, {"type": "object"}


def _gaps_below(schema: Json, place: _Place) -> Iterator[tuple[_Place, Json]]:
    if isinstance(schema.get("items"), dict):
        yield from _gaps_below(schema["items"], (*place, "items"))
    declared = schema.get("properties")
    for key, spec in declared.items() if isinstance(declared, dict) else ():
        if not isinstance(spec, dict) or "$ref" in spec:
            continue
        own = (*place, "properties", key)
        if spec.get("description") in (None, ""):
            yield (*own, "description"), TEXT
        if _TYPED_BY.isdisjoint(spec):
            yield (*own, "type"), _TYPE
        yield from _gaps_below(spec, own)
