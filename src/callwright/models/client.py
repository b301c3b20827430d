"""The model interface, and its form for a server or for batch files."""

import warnings
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Protocol, Self

import msgspec
import xxhash

from callwright.errors import InputWarning
from callwright.models.batch import BatchFiles
from callwright.models.cache import ReplyCache
from callwright.models.endpoint import Endpoint, Meter, PendingError, RequestError, Usage
from callwright.models.http import Connection, Failure
from callwright.models.ollama import OllamaWatch
from callwright.models.providers import Adaptation, Adapter
from callwright.models.wire import (
    Reply,
    as_completion,
    estimate_tokens,
    read_reply,
    to_wire,
    with_calls_from_text,
)
from callwright.record import Json, Message, Tool

_MOST_ADAPTATIONS = 12


class ChatModel(Protocol):
    """A model in some role. ``inference.roles.Models`` makes and opens them."""

    endpoint: Endpoint
    usage: Usage
    at_once: int
    """How many callers keep it busy."""

    async def chat(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool] = (),
        *,
        schema: Json | None = None,
        salt: str = "",
    ) -> Reply:
        """The model's next turn. Raises ``RequestError``, or ``StopRunError`` to end the run.

        ``schema`` asks for JSON of that shape, where the model can be held to one. Requests that
        differ only in ``salt`` are separate samples.
        """


class Provider:
    """What the models of one server share: its connection or batch folder, and stored replies."""

    def __init__(
        self, endpoint: Endpoint, cache: Path | None, meter: Meter, batch: Path | None = None
    ) -> None:
        self.meter, self.usage = meter, Usage()
        self.cache: ReplyCache | None = None
        self.batch: BatchFiles | None = None
        self.connection = None if endpoint.batch else Connection(endpoint, meter, self.usage)
        self.adapters: dict[str, Adapter] = {}
        self.awaited: list[Path] = []
        """Once it is closed, the batch files that need replies."""
        self._cache_path, self._batch_path = cache, batch or (cache and cache.with_name("batch"))

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            if self._cache_path:
                self.cache = ReplyCache(self._cache_path)
                stack.callback(self.cache.close)
            if self.connection:
                await stack.enter_async_context(self.connection)
            elif self.cache and self._batch_path:
                self.batch = BatchFiles(self._batch_path, self.cache)
                self._learn_from(self.batch)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        async with self._stack:
            if self.batch and (kind is None or issubclass(kind, PendingError)):
                self.awaited = self.batch.write()

    def _learn_from(self, batch: BatchFiles) -> None:
        """A refusal that an adaptation fixes is not held against its request."""
        for failures in batch.failures.values():
            for line, failure in list(failures):
                sent = {"messages": [], **line["body"]}
                adapter = self.adapters.get(sent.get("model", ""))
                if adapter and (remedy := adapter.remedy(sent, failure)):
                    adapter.keep(remedy)
                    failures.remove((line, failure))


class Client:
    """A ``ChatModel`` that is served, or answered through batch files.

    Alone, use it with ``async with``; it keeps its replies in the file ``cache``. Several clients
    can share an open ``Provider`` instead.
    """

    def __init__(self, endpoint: Endpoint, cache: Path | Provider | None = None) -> None:
        provider = cache if isinstance(cache, Provider) else Provider(endpoint, cache, Meter())
        self.endpoint, self.usage, self.at_once = endpoint, provider.usage, endpoint.concurrency
        self._provider = provider
        self._ollama = OllamaWatch(endpoint, provider.connection)
        self._adapter = provider.adapters.setdefault(endpoint.model, Adapter(endpoint))

    async def __aenter__(self) -> Self:
        await self._provider.__aenter__()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self._provider.__aexit__(kind)

    async def chat(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool] = (),
        *,
        schema: Json | None = None,
        salt: str = "",
    ) -> Reply:
        """As ``ChatModel.chat``. A reply is stored under the request before any adaptation."""
        body = self._body(messages, tools, schema)
        key = xxhash.xxh3_128_hexdigest(msgspec.json.encode((salt, body)))
        if (response := self._stored(key)) is None:
            originals = self._adapter.originals(messages, salt)
            if self._provider.connection is None:
                raise self._queue(key, body, originals)
            async with self._provider.connection.slots:
                response = await self._request(self._provider.connection, body, originals)
                if self._provider.cache:
                    self._provider.cache.put(key, salt, response)
        await self._ollama.observe(body, tools, response)
        reply = read_reply(response)
        self.usage.prompt_tokens += reply.prompt_tokens
        self.usage.completion_tokens += reply.completion_tokens
        if not tools:
            return reply
        reply = with_calls_from_text(reply, tools)
        self._adapter.remember([*messages, reply.message], salt, response)
        return reply

    def _body(
        self, messages: Sequence[Message], tools: Sequence[Tool], schema: Json | None
    ) -> Json:
        body: Json = {
            "model": self.endpoint.model,
            "messages": [to_wire(message) for message in messages],
            "temperature": self.endpoint.temperature,
            "max_tokens": self.endpoint.max_tokens,
        }
        if tools:
            # llama.cpp allows one call a turn unless it is told otherwise.
            body |= {"tools": [tool.json for tool in tools], "parallel_tool_calls": True}
        if schema is not None:
            shape = {"name": "reply", "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        return {k: v for k, v in (body | self.endpoint.extra).items() if v is not None}

    def _stored(self, key: str) -> Json | None:
        """A stored response that holds no reply is asked for again."""
        cache, connection = self._provider.cache, self._provider.connection
        with suppress(RequestError):
            if cache and (response := cache.get(key)) is not None and read_reply(response):
                self.usage.cached += 1
                if connection:
                    connection.answered = True
                return dict(response)
        return None

    async def _request(self, connection: Connection, body: Json, originals: list[Json]) -> Json:
        """An adaptation is kept only once it has worked, since an error's words may mislead."""
        trial: list[Adaptation] = []
        while True:
            request = self._adapter.adapt(body, originals, trial)
            outcome = await connection.post(request.route, request.body, read_reply)
            if not isinstance(outcome, Failure):
                break
            remedy = self._adapter.remedy(request.as_chat, outcome)
            if remedy is None or len(trial) == _MOST_ADAPTATIONS:
                raise connection.give_up(outcome)
            trial.append(remedy)
        for adaptation in trial:
            self._adapter.keep(adaptation)
        reply = read_reply(outcome)
        counted = reply.prompt_tokens + reply.completion_tokens  # some servers count none
        self._provider.meter.spent += counted or estimate_tokens((body, outcome))
        return as_completion(outcome)

    def _queue(self, key: str, body: Json, originals: list[Json]) -> Exception:
        """Put the request in the next batch, unless it has failed for good."""
        batch, meter = self._provider.batch, self._provider.meter
        assert batch is not None
        failures = [failure for _, failure in batch.failures.get(key, ())]
        # A refused key or a spent quota is no fault of the request, and the user can fix it.
        own = [each for each in failures if not (each.advice or each.is_about_key)]
        if own and (not own[-1].retry or len(own) > self.endpoint.retries):
            return RequestError(own[-1].message)
        meter.check(self.endpoint)
        request = self._adapter.adapt(body, originals)
        if batch.add(key, request.route, request.body):
            if failures:
                note = f"Requests that failed are in the next batch again: {failures[-1].message}"
                warnings.warn(note, InputWarning, stacklevel=1)
            self.usage.requests += 1
            meter.spent += estimate_tokens(body)
        return PendingError(f"The run is waiting for replies to the requests in {batch.folder}.")
