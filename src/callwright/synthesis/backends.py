"""The tools of a run, and what answers their calls: a model, an environment or an MCP server."""

import warnings
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import msgspec

from callwright.catalog import tool_to_dict
from callwright.catalog.live import Server, connect, live_servers
from callwright.dataset.rejects import Reject
from callwright.envs import Blueprint, Result, World, load_environment
from callwright.errors import CallwrightError, InputWarning, RowError, suggest
from callwright.files.paths import Inputs, PathLike, as_list
from callwright.models.cache import ReplyCache
from callwright.models.endpoint import StopRunError
from callwright.record import Call, Environment, Json, Tool, digest
from callwright.schema import check_call, check_value
from callwright.schema.validate import schema_limit, schema_problem
from callwright.seeding import draw
from callwright.synthesis.agents import Agent, Team, shape
from callwright.synthesis.collect import collect
from callwright.synthesis.prompting import as_text, tools_text
from callwright.synthesis.tool_graph import Graph, is_graph, load_graph

if TYPE_CHECKING:
    from callwright.catalog.live import Session

LIVE_RESULTS = "mcp.replies.jsonl"

_SHOWN_CHARS = 12_000
_LONGEST_RESULT = 50_000
_PROBES = 3
_MOST_FAILURES = 16
_NO_ERROR = ("", "null", "none", "nil", "false", "n/a", "no error", "ok", "success")
_WORLD_SEEDS = 1 << 31


class Backend(Protocol):
    """The tools' side of one dialogue."""

    environment: Environment | None

    async def data(self) -> str | None:
        """Some of what the tools really hold. ``None`` if the data is to be made up."""

    async def answer(self, tool: Tool, call: Call, setting: Json, *, sound: bool) -> Result:
        """``setting`` is what a simulation must keep to; ``sound``, whether the call passed."""


@dataclass(slots=True)
class Simulated:
    agent: Agent
    id: str
    environment: Environment | None = None
    _earlier: list[str] = field(default_factory=list)

    async def data(self) -> None:
        return None

    async def answer(self, tool: Tool, call: Call, setting: Json, *, sound: bool) -> Result:
        _, asked = _output_schemas(msgspec.json.encode(tool.output_schema))

        def problem(answer: Json) -> str | None:
            return None if is_error(answer["error"]) else result_problem(tool, answer["result"])

        made = {"tool": call.name, "arguments": call.arguments}
        try:
            answer = await self.agent.ask(
                "tool",
                shape(error={"type": ["string", "null"]}, result=asked),
                self.id,
                problem,
                tool=tools_text([tool], outputs=True),
                setting=setting,
                earlier="\n".join(self._earlier) or "(none)",
                call=made,
            )
        except RowError as error:
            reason = "bad_result" if error.reason == "unreadable_answer" else error.reason
            raise RowError(reason, f"{call.name}: {error.message}") from None
        result = (
            Result(error=answer["error"]) if is_error(answer["error"]) else Result(answer["result"])
        )
        self._earlier.append(as_text(made | {"answer": msgspec.json.decode(result.text)}))
        return result


def result_problem(tool: Tool, result: object) -> str | None:
    """Why the tool could not have returned this."""
    schema, _ = _output_schemas(msgspec.json.encode(tool.output_schema))
    problems = check_value(schema, result)
    if result is None and (problems or not schema):
        return 'both "error" and "result" are empty'
    return f"the result breaks its schema: {problems[0].message}" if problems else None


def is_error(error: str | None) -> bool:
    """A model may spell the lack of an error as a word."""
    return (error or "").strip(" .").lower() not in _NO_ERROR


class InWorld:
    environment: Environment | None

    def __init__(self, blueprint: Blueprint, seed: int) -> None:
        self.environment = Environment(blueprint.name, {"seed": seed})
        self._world: World = blueprint.start(self.environment.setup)

    async def data(self) -> str:
        return _excerpt(self._world.state())

    async def answer(self, tool: Tool, call: Call, setting: Json, *, sound: bool) -> Result:
        result = self._world.call(call.name, call.arguments)
        if result.crashed:
            raise RowError("tool_failed", f"{call.name}: {result.error}")
        return result


@dataclass(slots=True)
class Connection:
    """A live server. Each result is stored before it is used, so a rerun does not call again."""

    session: "Session"
    results: ReplyCache
    redact: Callable[[str], str]
    """Applied before a result reaches any model."""
    _failed_in_a_row: int = 0

    async def call(self, tool: Tool, arguments: Json, salt: str) -> Result:
        key = f"{digest((salt, tool.name, arguments)):x}"
        if (stored := self.results.get(key)) is None:
            stored = await self._send(tool, arguments, key, salt)
        if "text" not in stored:
            raise RowError("tool_failed", f"{tool.name} got no answer, and may have taken effect")
        if len(text := stored["text"]) > _LONGEST_RESULT:
            raise RowError("long_result", f"{tool.name} gave over {_LONGEST_RESULT:,} characters")
        text = self.redact(text)
        return _Verbatim(text, text if stored["error"] else None)

    async def _send(self, tool: Tool, arguments: Json, key: str, salt: str) -> Json:
        if self._failed_in_a_row >= _MOST_FAILURES:
            raise StopRunError("The MCP server has stopped answering. Fix it, then run this again.")
        if not is_read_only(tool):  # a change is never made twice, even if its answer is lost
            self.results.put(key, salt, {})
        try:
            reply = await self.session.call(tool.name, arguments)
        except CallwrightError as error:
            self._failed_in_a_row += 1
            raise RowError("tool_failed", f"{tool.name}: {error}") from None
        self._failed_in_a_row = 0
        stored = {"text": mcp_text(reply.text, reply.structured), "error": reply.is_error}
        self.results.put(key, salt, stored)
        return stored


@dataclass(slots=True)
class Live:
    connection: Connection
    tools: Sequence[Tool]
    id: str
    environment: Environment | None = None

    async def data(self) -> str:
        """What a few read-only tools that need no argument give."""
        free = [tool for tool in self.tools if is_read_only(tool) and not check_call(tool, {})]
        seen = {}
        for tool in sorted(free, key=lambda tool: digest((self.id, tool.name)))[:_PROBES]:
            try:
                seen[tool.name] = (await self.connection.call(tool, {}, self.id)).text
            except RowError as error:
                seen[tool.name] = f"(it failed: {error.reason})"
        return _excerpt(seen)

    async def answer(self, tool: Tool, call: Call, setting: Json, *, sound: bool) -> Result:
        if not (sound or is_read_only(tool)):
            raise RowError("unsafe_call", f"{call.name} changes things, and its call has a fault")
        assert isinstance(call.arguments, dict)
        return await self.connection.call(tool, call.arguments, f"{self.id}/{call.id}")


def mcp_text(text: str, structured: object) -> str:
    """An MCP result's text, with its ``structuredContent`` unless the text already says that."""
    if structured is None or not text:
        return text or as_text(structured)
    with suppress(msgspec.DecodeError):
        if structured in (said := msgspec.json.decode(text), {"result": said}):
            return text
    if structured == {"result": text}:
        return text
    return as_text({"content": text, "structuredContent": structured})


class _Verbatim(Result):
    @property
    def text(self) -> str:
        return str(self.value)


def is_read_only(tool: Tool) -> bool:
    """Only the server's explicit word counts."""
    notes = tool.extras.get("annotations")
    return isinstance(notes, dict) and notes.get("readOnlyHint") is True


def permitted(tools: Sequence[Tool], allow: Collection[str]) -> tuple[Tool, ...]:
    """The tools of a live server that may be called."""
    names = [tool.name for tool in tools]
    for name in allow:
        if name not in names:
            raise CallwrightError(f'The server has no tool "{name}". {suggest(name, names)}')
    kept = tuple(tool for tool in tools if is_read_only(tool) or tool.name in allow)
    if not kept:
        raise CallwrightError(
            "The server marks no tool as read-only. Name those that may run with --allow, or have "
            "a model play them: callwright tools --mcp SERVER -o tools.json"
        )
    return kept


@lru_cache(maxsize=4096)
def _output_schemas(encoded: bytes) -> tuple[Json, Json]:
    """The schema that a result must fit, and the one that the server is asked to enforce."""
    schema = msgspec.json.decode(encoded)
    if not schema or any(p.kind == "schema" for p in check_value(schema, None)):
        return {}, {}
    # A reference counts from the root, which changes when the schema is put inside another.
    return schema, {} if b'"$ref"' in encoded else {"anyOf": [schema, {"type": "null"}]}


def _excerpt(data: Json) -> str:
    """The start of each part, so that one long table does not crowd out the others."""
    room = _SHOWN_CHARS // max(len(data), 1)
    parts = [(name, as_text(value)) for name, value in data.items()]
    lines = (f"{name}: {text[:room]}{'…' if text[room:] else ''}" for name, text in parts)
    return "\n".join(lines) or "(nothing can be seen in advance)"


@dataclass(frozen=True, slots=True)
class Toolset:
    tools: tuple[Tool, ...]
    rejects: tuple[Reject, ...] = ()
    """Definitions that cannot be used."""
    graph: Graph | None = None
    """The saved graph that the tools came in."""
    blueprint: Blueprint | None = None
    servers: tuple[Server, ...] = ()

    @property
    def simulated(self) -> bool:
        return self.blueprint is None and not self.servers

    @asynccontextmanager
    async def backends(
        self, team: Team, folder: Path, redact: Callable[[str], str]
    ) -> AsyncIterator[Callable[[str], Backend]]:
        """Gives a function from a row's id to what answers its calls."""
        if self.servers:
            with closing(ReplyCache(folder / LIVE_RESULTS)) as results:
                async with connect(*self.servers) as session:
                    connection = Connection(session, results, redact)
                    yield lambda id: Live(connection, self.tools, id)
        elif (blueprint := self.blueprint) is not None:
            yield lambda id: InWorld(blueprint, draw(0, id) % _WORLD_SEEDS)
        else:
            yield lambda id: Simulated(team.agent("tool"), id)


def load_toolset(
    inputs: Inputs,
    *,
    format: str | None,
    tools: PathLike | None,
    environment: str | None,
    mcp: str | Sequence[str] | None,
    headers: Mapping[str, str],
    env: Sequence[str],
    allow: Sequence[str],
    workers: int | None,
    otherwise: Iterable[Tool] = (),
) -> Toolset:
    """``otherwise`` are the tools to use if no source of them is named."""
    given, mcp = as_list(inputs), mcp or None
    if mcp is None and (headers or env or allow):
        raise CallwrightError(
            "--header, --env and --allow are for a live server. Name it with --mcp."
        )
    if bool(given) + (environment is not None) + (mcp is not None) > 1:
        raise CallwrightError(
            "An environment or an MCP server brings its own tools. Name it alone."
        )
    if environment is not None:
        blueprint = load_environment(environment)
        return Toolset(blueprint.tools, blueprint=blueprint)
    if len(given) == 1 and is_graph(given[0]):
        graph = load_graph(given[0])
        return Toolset(graph.tools, graph=graph)
    if not given and mcp is None:
        if not (distinct := {tool.digest: tool for tool in otherwise}):
            raise CallwrightError("Name the tools: a file, --environment NAME or --mcp SERVER.")
        return Toolset(*_usable(tuple(distinct.values()), (), "the benchmark"))
    found = collect(
        given, format=format, tools=tools, mcp=mcp, headers=headers, env=env, workers=workers
    )
    if mcp is None:
        label = given[0] if len(given) == 1 else "tools"
        return Toolset(*_usable(found.tools, found.rejects, label))
    servers = live_servers(mcp, headers, env)
    allowed = permitted(found.tools, allow)
    if barred := [tool.name for tool in found.tools if tool not in allowed]:
        note = f"These tools are not marked read-only, so they need --allow: {', '.join(barred)}."
        warnings.warn(note, InputWarning, stacklevel=3)
    return Toolset(*_usable(allowed, found.rejects, servers[0].label), servers=servers)


def _usable(
    tools: tuple[Tool, ...], unread: tuple[Reject, ...], label: str
) -> tuple[tuple[Tool, ...], tuple[Reject, ...]]:
    """A tool whose calls cannot be checked would sink every row that offers it."""
    kept, rejects = [], list(unread)
    for tool in tools:
        if (problem := schema_problem(tool) or schema_limit(tool)) is None:
            kept.append(tool)
            continue
        rejects.append(
            Reject(
                stage="read",
                reason="invalid_schema",
                message=f"{tool.name}: {problem}",
                source="tools",
                file=label,
                line=0,
                row=tool_to_dict(tool),
            )
        )
    if not kept:
        raise CallwrightError(f"{label}: no tool can be used. {rejects[0].message}")
    return tuple(kept), tuple(rejects)
