"""The ``tools`` verb."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from callwright import progress
from callwright.catalog import Listed, read_catalog, referenced_files, tool_to_dict
from callwright.dataset.reading import read_shard
from callwright.dataset.rejects import Reject, rejects_path
from callwright.dataset.shards import Shard, shards
from callwright.dataset.sources import Source, find_inputs, input_paths
from callwright.engine import Engine
from callwright.errors import CallwrightError, InputWarning, RowError
from callwright.files.output import atomic_file, keep_if_any
from callwright.files.paths import Inputs, PathLike, as_list
from callwright.files.scratch import scratch
from callwright.record import Tool, digest, replace

if TYPE_CHECKING:
    from callwright.catalog.live import Server


@dataclass(frozen=True, slots=True)
class ToolsResult:
    found: int
    """Definitions read, repeats included."""
    written: int
    clashes: dict[str, list[str]]
    """Each name with more than one definition, and the ``file:line`` where each first stands."""
    rejected: dict[str, int]
    """Rows and definitions that could not be read, by reason."""
    rejects_file: Path | str | None


class _Seen(NamedTuple):
    tool: Tool
    place: str


@dataclass(slots=True)
class _Collection:
    """Distinct tools, in the order of their first appearance."""

    found: int = 0
    variants: dict[int, list[_Seen]] = field(default_factory=dict)
    """By what a model sees of them. Those under one key differ in their output schema."""

    def add(self, tool: Tool, place: str) -> None:
        variants = self.variants.setdefault(tool.digest, [])
        for index, (kept, first) in enumerate(variants):
            if kept is tool:
                return
            schemas = [s for s in (kept.output_schema, tool.output_schema) if s is not None]
            if len(schemas) < 2 or digest(schemas[0]) == digest(schemas[1]):
                extras = kept.extras | {
                    k: v for k, v in tool.extras.items() if k not in kept.extras
                }
                both = replace(kept, output_schema=next(iter(schemas), None), extras=extras)
                variants[index] = _Seen(kept if both == kept else both, first)
                return
        variants.append(_Seen(tool, place))

    def __iter__(self) -> Iterator[_Seen]:
        return (seen for variants in self.variants.values() for seen in variants)


_Piece = tuple[_Collection, list[Reject]]


def tools(
    inputs: Inputs,
    output: PathLike,
    *,
    format: str | None = None,
    tools: PathLike | None = None,
    mcp: str | Sequence[str] | None = None,
    headers: Mapping[str, str] | None = None,
    env: Sequence[str] = (),
    timeout: float = 30,
    rejects: PathLike | None = None,
    workers: int | None = None,
) -> ToolsResult:
    """Write the distinct tools of datasets, catalogues and live MCP servers as one JSON list.

    Tools that share a name and differ are all kept, and reported in ``clashes``.

    Args:
        inputs: Files, folders or globs: datasets, lists of tools, OpenAPI documents, or Python
            files of functions, which are parsed and never run. May be empty if ``mcp`` is given.
        output: The JSON file to write, or ``-`` for stdout.
        format: The datasets' format. By default it is detected.
        tools: A catalogue, for rows that list no tools.
        mcp: One server or several to connect to. Each is a URL, a command line, or an
            ``mcp.json`` whose servers are all started; ``mcp.json#NAME`` picks one.
        headers: Each HTTP header, and the environment variable that holds its value.
        env: Environment variables to pass on to the servers that are started.
        timeout: Seconds to wait for each connection and each reply.
        rejects: Where unreadable rows and definitions go. By default, beside the output.
        workers: Processes that read the datasets. By default one for each core, up to 8.

    Example:
        >>> callwright.tools(["openapi.yaml", "agent.py"], "tools.json").written
        12
    """
    from callwright.catalog.live import live_servers

    servers = live_servers(mcp, headers, env, timeout)
    names = as_list(inputs)
    found = find_inputs(names, format, tools, catalogs=True) if names or not servers else []
    parts = referenced_files(source.path for source, holds_tools in found if holds_tools)
    guarded = input_paths([source for source, _ in found]) + parts
    guarded += [server.file for server in servers if server.file]
    found = [(s, t) for s, t in found if s.path.suffix == ".py" or s.path.resolve() not in parts]
    whole, rejected = _Collection(), Counter[str]()
    with Engine(workers) as engine, scratch() as folder, atomic_file(output, guarded) as out:
        live = _from_servers(servers)
        with (folder / "rejects").open("wb") as rejects_out:
            for part, faults in chain(_from_files(found, engine), live):
                whole.found += part.found
                for seen in part:
                    whole.add(*seen)
                rejects_out.writelines(fault.to_line() for fault in faults)
                rejected.update(fault.reason for fault in faults)
                progress.announce("reading tools", whole.found)
        out.writelines(_json_list(seen.tool for seen in whole))
        kept = keep_if_any([folder / "rejects"], rejects_path(output, rejects), guarded)
    places = defaultdict(list)
    for tool, place in whole:
        places[tool.name].append(place)
    return ToolsResult(
        found=whole.found,
        written=sum(map(len, places.values())),
        clashes={name: where for name, where in places.items() if len(where) > 1},
        rejected=dict(rejected.most_common()),
        rejects_file=kept,
    )


def _from_files(found: list[tuple[Source, bool]], engine: Engine) -> Iterator[_Piece]:
    for holds_tools, run in groupby(found, key=lambda pair: pair[1]):
        sources = [source for source, _ in run]
        if holds_tools:
            yield from (_from_list(read_catalog(s.path, s.label), s.label, s.name) for s in sources)
        else:
            yield from engine.map(_from_shard, shards(sources))


def _from_shard(shard: Shard) -> _Piece:
    collection, rejects = _Collection(), []
    for item in read_shard(shard):
        if isinstance(item, Reject):
            rejects.append(item)
            continue
        collection.found += len(item.record.tools)
        place = f"{item.file}:{item.line}"
        for tool in item.record.tools:
            collection.add(tool, place)
    return collection, rejects


def _from_servers(servers: Sequence["Server"]) -> list[_Piece]:
    """A server that fails is one reject, unless they all fail."""
    from callwright.catalog.live import list_server_tools

    pieces, failures = [], []
    for server in progress.track("asking MCP servers", servers, len(servers)) if servers else ():
        try:
            listed = list_server_tools(server)
        except CallwrightError as error:
            failures.append(str(error))
            listed = [Listed(0, RowError("server_failed", str(error)))]
        pieces.append(_from_list(listed, server.label, "mcp"))
    if failures and len(failures) == len(servers):
        raise CallwrightError("\n".join(dict.fromkeys(failures)))
    for failure in failures:
        warnings.warn(f"{failure}\nIts tools are left out.", InputWarning, stacklevel=3)
    return pieces


def _from_list(entries: Iterable[Listed], label: str, name: str) -> _Piece:
    collection, rejects = _Collection(), []
    for line, tool, written in entries:
        if isinstance(tool, Tool):
            collection.found += 1
            collection.add(tool, f"{label}:{line}")
            continue
        rejects.append(
            Reject(
                stage="read",
                reason=tool.reason,
                message=tool.message,
                source=name,
                file=label,
                line=line,
                path=tool.path,
                row=written,
            )
        )
    return collection, rejects


def _json_list(tools: Iterable[Tool]) -> Iterator[bytes]:
    before = b"[\n"
    for tool in tools:
        yield (
            before + msgspec.json.format(msgspec.json.encode([tool_to_dict(tool)]), indent=2)[2:-2]
        )
        before = b",\n"
    yield b"\n]\n" if before == b",\n" else b"[]\n"
