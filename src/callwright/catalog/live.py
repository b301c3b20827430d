"""Live MCP servers, named one by one or in an ``mcp.json``, through the official SDK."""

import asyncio
import json
import logging
import math
import os
import re
import shlex
import tempfile
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, TypeVar

from callwright.catalog.loading import Listed, server_entries
from callwright.errors import CallwrightError, InputWarning, RowError, explain, require, suggest
from callwright.files.rows import MOST_ROW_BYTES, decode_json, is_too_deep, too_deep
from callwright.files.streams import read_text
from callwright.record import Json, Tool, as_object
from callwright.schema import read_tool

T = TypeVar("T")

MOST_PAGES = 1000

_SHOWN_LOG_BYTES = 600
_HEADER_NAME = re.compile(r"[\w-]+", re.ASCII)
_VARIABLE = re.compile(r"\$\{(?:env:)?((?:input:)?[\w-]+)(?::-([^}]*))?\}")
# Editors allow comments and trailing commas. Strings are matched too, and kept.
_COMMENT = rb"//[^\n]*+|/\*.*?\*/"
_NOT_JSON = re.compile(
    rb'("(?:[^"\\]|\\.)*+")|%b|,(?=(?:\s|%b)*+[\]}])' % (_COMMENT, _COMMENT), re.DOTALL
)
_VARIABLE_NAME = re.compile(r"[A-Z_][A-Z0-9_]*")


@dataclass(frozen=True, slots=True)
class Server:
    """How to reach a server. Its ``repr`` and its label show no secret."""

    address: str = field(repr=False)
    """An http(s) URL, or the command line that starts the server. No shell reads it."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """For a URL: each header, and the environment variable that holds its value."""
    env: Sequence[str] = ()
    """For a command: the variables that it inherits, besides basics such as ``PATH``."""
    timeout: float = 30
    """Seconds to wait for the connection, and for each reply."""
    name: str = ""
    """Its name in an ``mcp.json``. The fields below come from such a file too."""
    values: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Further headers for a URL, or variables for a command."""
    secrets: Sequence[str] = field(default=(), repr=False)
    """What ``${NAME}`` stood for."""
    file: Path | None = None
    cwd: Path | None = None
    sse: bool = False

    @property
    def is_http(self) -> bool:
        return self.address.lower().startswith(("http://", "https://"))

    @property
    def label(self) -> str:
        """For messages. A URL's path and query, and a command's arguments, may hold a key."""
        if self.name or not self.is_http:
            return self.name or next(iter(self.address.split()), "")
        return re.sub(r"//.*@", "//", re.split(r"(?<![:/])[/?#]", self.address)[0])


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    is_error: bool
    structured: Any = None


class _Connection:
    """An open connection. Every failure is a ``CallwrightError`` with no secret in it."""

    def __init__(self, server: Server, witness: "_Witness") -> None:
        self.client: Any = None
        self._server = server
        self._witness = witness
        self._page: list[tuple[Any, str | None]] = []

    async def screen(self, message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        """SDK middleware. The SDK would refuse a whole page for the sake of one bad tool."""
        page = await send(message)
        if message.method != "tools/list" or not isinstance(page.get("tools"), list):
            return page
        self._page = [(spec, self._fault(page | {"tools": [spec]})) for spec in page["tools"]]
        return page | {"tools": [spec for spec, fault in self._page if fault is None]}

    def _fault(self, page: Json) -> str | None:
        from mcp_types.methods import validate_server_result
        from pydantic import ValidationError

        try:
            validate_server_result("tools/list", self.client.protocol_version, page)
        except ValidationError as error:
            first = error.errors()[0]
            return f"{'.'.join(map(str, first['loc'][2:])) or 'the tool'}: {first['msg'].lower()}"
        return None

    async def list_tools(self) -> list[Listed]:
        """The entries of every page, sound or not. An entry's line is its number."""
        pages = await self._pages()
        return [_listed(self._server, number, *entry) for number, entry in enumerate(pages, 1)]

    async def _pages(self) -> list[tuple[Any, str | None]]:
        tools: list[tuple[Any, str | None]] = []
        cursor: str | None = None
        seen: set[str | None] = set()
        while len(seen) < MOST_PAGES and cursor not in seen:
            seen.add(cursor)
            try:
                page = await self._reply(self.client.list_tools(cursor=cursor))
            except CallwrightError:
                if cursor != "":
                    raise
                message = f"MCP server {self._server.label}: its empty nextCursor gave no page."
                warnings.warn(message, InputWarning, stacklevel=1)
                return tools
            listed = self._page
            # An empty cursor is a real one. Older servers mean "the end" by it, and start again.
            if cursor == "" and listed == tools[: len(listed)]:
                return tools
            tools += listed
            if (cursor := page.next_cursor) is None:
                return tools
        raise CallwrightError(
            f"MCP server {self._server.label}: its list of tools never ends. Check its paging."
        )

    async def call(self, name: str, arguments: Json) -> Result:
        """Run a tool. One that fails by its own account gives a result with ``is_error``."""
        reply = await self._reply(self.client.call_tool(name, arguments))
        text = "\n".join(map(_text_of, reply.content))
        return Result(text, bool(reply.is_error), reply.structured_content)

    async def _reply(self, request: Awaitable[T]) -> T:
        with self._witness.explaining():
            async with asyncio.timeout(self._server.timeout):
                return await request


def _listed(server: Server, number: int, spec: Any, fault: str | None) -> Listed:
    try:
        if is_too_deep(spec):
            return Listed(number, too_deep())
        if fault:
            raise RowError("bad_tools", f"this is not a valid MCP tool ({fault})")
        named = {"server": server.name} if server.name else {}
        return Listed(number, read_tool(named | spec, ""))
    except RowError as error:
        return Listed(number, error, spec)


@dataclass(frozen=True, slots=True)
class Session:
    """Open connections to one server or several."""

    first: _Connection
    by_tool: Mapping[str, _Connection]

    async def call(self, name: str, arguments: Json) -> Result:
        """Run a tool on the server that lists it."""
        return await self.by_tool.get(name, self.first).call(name, arguments)


def _text_of(part: Any) -> str:
    """A part of a result as a model could read it. An embedded resource may be text too."""
    held = getattr(part, "resource", part)
    if (text := getattr(held, "text", None)) is not None:
        return str(text)
    return f"[{part.type} {held.uri}]" if hasattr(held, "uri") else f"[{part.type}]"


def live_servers(
    mcp: str | Sequence[str] | None,
    headers: Mapping[str, str] | None = None,
    env: Sequence[str] = (),
    timeout: float = 30,
) -> tuple[Server, ...]:
    """The servers that ``--mcp`` names: URLs, commands, and the entries of ``FILE[#NAME]``.

    ``env`` goes to every server that is started. ``headers`` go to the URLs that are named
    outright, and those must be on one host. Nothing is started yet.
    """
    servers: list[Server] = []
    for given in dict.fromkeys([mcp] if isinstance(mcp, str) else mcp or ()):
        file, _, only = given.rpartition("#") if ".json#" in given.lower() else (given, "", "")
        server, path = Server(given, timeout=timeout), Path(os.path.expanduser(file))  # noqa: PTH111
        named = file.lower().endswith(".json") and not server.is_http
        is_file = named and (os.path.isfile(path) or " " not in file)  # noqa: PTH113
        servers += _configured(path, only, timeout) if is_file else [server]
    hosts = {server.label for server in servers if server.is_http and not server.name}
    if (headers and not hosts) or (env and all(server.is_http for server in servers)):
        raise CallwrightError(
            "--header is for a server that --mcp names by its URL, and --env for one that it "
            "starts. Name such a server, or leave the option out."
        )
    if headers and len(hosts) > 1:
        raise CallwrightError(
            "--header would send one key to several hosts. List the servers in an mcp.json, "
            "each with its own headers, and name that file with --mcp."
        )
    for place, server in enumerate(servers):
        if not server.is_http:
            servers[place] = replace(server, env=tuple(env))
        elif not server.name:
            servers[place] = replace(server, headers=headers or {})
        _check(servers[place])
    return tuple(servers)


def _configured(path: Path, only: str, timeout: float) -> list[Server]:
    try:
        text = _NOT_JSON.sub(rb"\1", read_text(path, MOST_ROW_BYTES))
        entries = server_entries(decode_json(text))
    except OSError as error:
        raise CallwrightError(explain(error)) from None
    except RowError as error:  # whose message may quote a key
        problem = error.message.partition(": '")[0].partition(': "')[0]
        raise CallwrightError(f"{path}: {problem}. Fix the file.") from None
    if only and only not in entries:
        raise CallwrightError(f'{path} has no server "{only}". {suggest(only, entries)}')
    folder = path.absolute().parent
    folder = folder.parent if folder.name in (".vscode", ".cursor") else folder
    servers = []
    for name, entry in entries.items():
        entry = as_object(entry)
        if name == only if only else not entry.get("disabled") and entry.get("enabled", True):
            try:
                servers.append(replace(_from_entry(name, entry, folder, timeout), file=path))
            except ValueError as error:
                raise CallwrightError(
                    f'{path}: the server "{name}" {error}. Fix that, or run one other server '
                    f"with --mcp '{path}#NAME'."
                ) from None
    if not servers:
        raise CallwrightError(
            f'{path} lists no enabled server under "mcpServers" or "servers". '
            "If it lists tools, name it without --mcp."
        )
    return servers


def _from_entry(name: str, entry: Json, folder: Path, timeout: float) -> Server:
    known = {"workspaceFolder": str(folder), "userHome": str(Path.home())}
    secrets: list[str] = []

    def value_of(found: re.Match[str]) -> str:
        if found[1] in known:
            return known[found[1]]
        if found[1].startswith("input:"):
            raise ValueError(f"asks an editor for ${{{found[1]}}}; write ${{VARIABLE}} there")
        if (value := os.environ.get(found[1]) or found[2]) is None:
            raise ValueError(f"needs the environment variable {found[1]}, which is not set")
        secrets.append(value)
        return value

    def expanded(value: Any) -> str:
        return _VARIABLE.sub(value_of, value if isinstance(value, str) else json.dumps(value))

    url = entry.get("url") or entry.get("serverUrl") or entry.get("httpUrl")
    arguments, values = entry.get("args") or [], entry.get("headers" if url else "env") or {}
    if not (url or entry.get("command")) or not isinstance(arguments, list):
        raise ValueError('needs a "url", or a "command" and a list of "args"')
    if not isinstance(values, dict) or entry.get("envFile"):
        raise ValueError('must give its "env" or "headers" as an object, in the file itself')
    address = expanded(url) if url else shlex.join(map(expanded, [entry["command"], *arguments]))
    server = Server(
        address,
        timeout=timeout,
        name=name,
        values={key: expanded(value) for key, value in values.items()},
        secrets=secrets,
        cwd=folder / expanded(entry.get("cwd") or "."),
        sse=(entry.get("type") or entry.get("transport")) == "sse",
    )
    if bool(url) != server.is_http:
        raise ValueError('must have a "url" that starts with http, or a "command" that does not')
    return server


@asynccontextmanager
async def connect(*servers: Server) -> AsyncIterator[Session]:
    """Open a session. The servers that this starts are stopped when the block ends."""
    async with AsyncExitStack() as stack:
        opened = [await stack.enter_async_context(_connect(server)) for server in servers]
        by_tool: dict[str, _Connection] = {}
        for connection in opened if len(opened) > 1 else ():
            for _, tool, _ in await connection.list_tools():
                if (
                    isinstance(tool, Tool)
                    and by_tool.setdefault(tool.name, connection) != connection
                ):
                    raise CallwrightError(
                        f'Two MCP servers have a tool named "{tool.name}", so a call could go to '
                        "either. Run them apart; --mcp 'FILE#NAME' picks one server of a file."
                    )
        yield Session(opened[0], by_tool)


@asynccontextmanager
async def _connect(server: Server) -> AsyncIterator[_Connection]:
    mcp = require("mcp", "mcp", "A live MCP server")
    _check(server)
    for name in ("mcp", "client"):  # or the SDK's tracebacks would go to stderr
        if not logging.getLogger(name).handlers:
            logging.getLogger(name).addHandler(logging.NullHandler())
    failure = None
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        witness = _Witness(server, log)
        with witness.explaining():
            async with AsyncExitStack() as stack:
                transport = await _transport(server, stack, witness, log)
                connection = _Connection(server, witness)
                client = mcp.Client(transport, cache=None, middleware=[connection.screen])
                async with asyncio.timeout(server.timeout):
                    connection.client = await stack.enter_async_context(client)
                try:
                    yield connection
                except Exception as error:  # the caller's own, which the SDK would wrap in a group
                    failure = error
    if failure is not None:
        raise failure


def list_server_tools(server: Server) -> list[Listed]:
    """Connect, list every tool and disconnect. No tool is called."""

    async def listed() -> list[Listed]:
        async with _connect(server) as connection:
            return await connection.list_tools()

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # a notebook, whose own loop is running
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, listed()).result()
    return asyncio.run(listed())


def _check(server: Server) -> None:
    if not server.address.strip():
        raise CallwrightError("The MCP server's address is empty. Give a URL or a command.")
    if not 0 < server.timeout < math.inf:
        raise CallwrightError(f"The timeout must be more than 0 seconds, not {server.timeout}.")
    if not all(map(_HEADER_NAME.fullmatch, server.headers)):
        raise CallwrightError("Give a header as NAME=VARIABLE, such as Authorization=MCP_AUTH.")
    for variable in (*server.headers.values(), *server.env):
        if not os.environ.get(variable):
            # What stands where a name should may be the secret itself.
            named = variable if _VARIABLE_NAME.fullmatch(variable) else "that was named"
            raise CallwrightError(
                f"The environment variable {named} is not set. Give its name, not its value."
            )


async def _transport(server: Server, stack: AsyncExitStack, witness: "_Witness", log: Any) -> Any:
    if server.is_http:
        import httpx2
        from mcp.client.sse import sse_client
        from mcp.client.streamable_http import streamable_http_client

        headers = {name: os.environ[held].strip() for name, held in server.headers.items()}
        headers |= server.values
        if server.sse:
            return sse_client(server.address, headers, server.timeout)
        client = httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(server.timeout, read=None),
            event_hooks={"response": [witness.saw]},
        )
        return streamable_http_client(
            server.address, http_client=await stack.enter_async_context(client)
        )
    from mcp.client.stdio import StdioServerParameters, stdio_client

    typed_on_windows = os.name == "nt" and not server.name
    line = server.address.replace("\\", "\\\\") if typed_on_windows else server.address
    command, *args = shlex.split(line)
    env = {name: os.environ[name] for name in server.env} | dict(server.values)
    started = StdioServerParameters(command=command, args=args, env=env, cwd=server.cwd)
    return stdio_client(started, log)


class _Witness:
    """Keeps what the SDK's errors leave out: the HTTP status, and the server's own log."""

    def __init__(self, server: Server, log: IO[str]) -> None:
        self._server = server
        self._log = log
        self._status = 200

    async def saw(self, response: Any) -> None:
        if response.request.method == "POST":
            self._status = response.status_code

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the SDK's failures share no base class
            cause = self._without_secrets(self._cause(error))
            raise CallwrightError(f"MCP server {self._server.label}: {cause}") from None

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            cause = f"no reply within {self._server.timeout:g} s. Raise --timeout if it is slow."
        elif self._status in (401, 403):
            how = (
                'under "headers" in its file'
                if self._server.name
                else "with --header NAME=VARIABLE"
            )
            cause = f"HTTP {self._status}. Pass its key {how}."
        elif self._status >= 300:
            cause = f"HTTP {self._status}. Check the URL, which often ends in /mcp."
        elif isinstance(error, OSError) and not self._server.is_http:
            typed = 'Give --mcp a URL, or the whole command in quotes, such as "python server.py".'
            remedy = 'Check its "command" and "cwd".' if self._server.name else typed
            cause = f"cannot be started ({error.strerror or error}). {remedy}"
        else:
            cause = f"{' '.join(str(error).split())[:300].rstrip('.') or type(error).__name__}."
        self._log.seek(0)
        said = self._without_secrets(self._log.read()).strip()[-_SHOWN_LOG_BYTES:]
        return f"{cause} Its last output:\n{said}" if said else cause

    def _without_secrets(self, text: str) -> str:
        server = self._server
        values = [os.environ[name].strip() for name in (*server.headers.values(), *server.env)]
        values += [*server.values.values(), *server.secrets]
        text = text.replace(server.address, server.label)
        for secret in (*values, *(value.rpartition(" ")[2] for value in values)):
            text = text.replace(secret, "***") if len(secret) > 3 else text
        return text
