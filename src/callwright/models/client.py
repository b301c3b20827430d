"""The client for any server that speaks Chat Completions."""

import asyncio
import ipaddress
import json
import random
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec
import xxhash

from callwright.errors import InputWarning
from callwright.models.cache import ReplyCache
from callwright.models.endpoint import Endpoint, RequestError, StopRunError, Usage
from callwright.models.failures import Failure, read_failure
from callwright.models.wire import Reply, read_reply, to_wire, with_calls_from_text
from callwright.record import Json, Message, Tool, digest
from callwright.version import __version__

_FIRST_WAIT_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 8.0
_CONNECT_SECONDS = 15.0
_MAX_RESPONSE_BYTES = 32 << 20
_FAILURES_IN_A_ROW = 32
# Servers that need no key are given words like EMPTY, which a reply may well hold.
_SHORTEST_SECRET = 8
_REFUSED = ("unsupported", "not support", "unrecognized", "unknown", "not permitted")
_ABOUT_SHAPE = ("response_format", "schema", "grammar", "structured", "guided")
_BYTES_A_TOKEN = 4


@dataclass(slots=True)
class Meter:
    """Tokens spent since the run began. Clients that share one share their budget."""

    spent: int = 0


class Client:
    """Bounded, paced and retried requests, remembered in ``cache``. Use it with ``async with``."""

    def __init__(
        self, endpoint: Endpoint, cache: Path | None = None, meter: Meter | None = None
    ) -> None:
        self.endpoint = endpoint
        self.meter = meter or Meter()
        self.usage = Usage()
        self.at_once = endpoint.concurrency
        """How many callers keep it busy."""
        self._cache_path = cache
        self._key = endpoint.api_key()
        self._url = endpoint.url
        self._proxy = _proxy_for(self._url)
        in_query = (value for name, value in parse_qsl(urlsplit(self._url).query) if "key" in name)
        self._secrets = [s for s in (self._key or "", *in_query) if len(s) >= _SHORTEST_SECRET]
        self._respelled: dict[str, str | None] = {}
        self._slots = asyncio.Semaphore(endpoint.concurrency)
        self._next_start = self._paused_until = 0.0
        self._failed_in_a_row = 0
        self._refused_shapes: set[int] = set()
        self._reached = self._answered = False
        self._stop: str | None = None

    async def __aenter__(self) -> Self:
        self._cache = ReplyCache(self._cache_path) if self._cache_path else None
        headers = {"Content-Type": "application/json", "User-Agent": f"callwright/{__version__}"}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=headers | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            timeout=aiohttp.ClientTimeout(self.endpoint.timeout, sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._cache:
            self._cache.close()
        await self._session.close()

    def halt(self, reason: str) -> None:
        """Send no more requests. Stored replies are still given."""
        self._stop = self._stop or reason

    async def chat(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool] = (),
        *,
        schema: Json | None = None,
        salt: str = "",
        **fields: Any,
    ) -> Reply:
        """The model's next turn. Raises ``RequestError``, or ``StopRunError`` to end the run.

        ``schema`` asks for JSON of that shape, which ``Reply.json`` reads; if the server refuses
        it, the request goes without. Requests that differ only in ``salt`` are separate samples.
        ``fields``, such as ``max_tokens``, go in the body.
        """
        endpoint = self.endpoint
        body: Json = {
            "model": endpoint.model,
            "messages": [to_wire(message) for message in messages],
            "temperature": endpoint.temperature,
            "max_tokens": endpoint.max_tokens,
        }
        if tools:
            # llama.cpp allows one call a turn unless it is told otherwise.
            body |= {"tools": [tool.json for tool in tools], "parallel_tool_calls": True}
        if schema is not None:
            shape = {"name": "reply", "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        body = {k: v for k, v in (body | endpoint.extra | fields).items() if v is not None}
        key = xxhash.xxh3_128_hexdigest(msgspec.json.encode((salt, body)))
        if self._cache and (stored := self._cache.get(key)) is not None:
            self.usage.cached += 1
            reply = read_reply(stored)
        else:
            async with self._slots:
                response, reply = await self._request(body)
            if self._cache:
                self._cache.put(key, salt, response)
            counted = reply.prompt_tokens + reply.completion_tokens  # some servers count none
            self.meter.spent += counted or estimate_tokens((body, response))
        self._answered = True
        self.usage.prompt_tokens += reply.prompt_tokens
        self.usage.completion_tokens += reply.completion_tokens
        return with_calls_from_text(reply, tools) if tools else reply

    async def _request(self, body: Json) -> tuple[Any, Reply]:
        attempt, plain = 0, False
        shape = digest(body["response_format"]) if "response_format" in body else 0
        while True:
            await self._wait_for_turn()
            sent = {n: v for k, v in body.items() if (n := self._respelled.get(k, k)) is not None}
            if shape and (plain or shape in self._refused_shapes):
                del sent["response_format"]
            outcome = await self._send(sent)
            if not isinstance(outcome, Failure):
                self._failed_in_a_row = 0
                if plain:
                    self._note_refused(shape)
                return outcome
            if "response_format" in sent and _may_refuse_shape(outcome):
                plain = not self._respell(sent, outcome)
                continue
            if self._respell(sent, outcome):
                continue
            # A server that was never there is a mistyped address, not an outage to sit out.
            retries = self.endpoint.retries if self._reached else min(self.endpoint.retries, 1)
            if not outcome.retry or attempt >= retries:
                raise self._give_up(outcome)
            if outcome.wait is not None:  # a rate limit holds for every request, not only this one
                self._paused_until = max(self._paused_until, time.monotonic() + outcome.wait)
            else:
                backoff = min(_FIRST_WAIT_SECONDS * 2**attempt, _LONGEST_BACKOFF_SECONDS)
                await asyncio.sleep(backoff * random.uniform(0.75, 1))
            attempt += 1

    def _note_refused(self, shape: int) -> None:
        if not self._refused_shapes:
            note = "The server refuses a JSON schema, so the prompt alone asks for that shape."
            warnings.warn(note, InputWarning, stacklevel=1)
        self._refused_shapes.add(shape)

    async def _wait_for_turn(self) -> None:
        rate = self.endpoint.rate
        while self._stop is None:
            self.endpoint.check_budget(self.meter.spent)
            if (wait := max(self._paused_until, self._next_start) - time.monotonic()) > 0:
                await asyncio.sleep(min(wait, 1))
            else:
                self._next_start = time.monotonic() + 60 / rate if rate else 0.0
                return
        raise StopRunError(self._stop)

    async def _send(self, body: Json) -> tuple[Any, Reply] | Failure:
        self.usage.requests += 1
        data = bytearray()
        try:
            # A redirect would carry the prompts to an address that the user did not name.
            async with self._session.post(
                self._url, data=msgspec.json.encode(body), proxy=self._proxy, allow_redirects=False
            ) as response:
                self._reached = True
                async for piece in response.content.iter_any():
                    data += piece
                    if len(data) > _MAX_RESPONSE_BYTES:
                        return Failure(f"the response is over {_MAX_RESPONSE_BYTES >> 20} MB")
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            cause = self._hidden(str(getattr(error, "os_error", None) or "timed out"))
            advice = "Start the server, or check --base-url"
            return Failure(f"cannot connect ({cause})", retry=True, advice=advice)
        except TimeoutError:
            self._reached = True
            return Failure(f"no reply within {self.endpoint.timeout:g} s", retry=True)
        except (aiohttp.ClientError, OSError) as error:
            self._reached = True
            return Failure(f"the connection failed ({type(error).__name__})", retry=True)
        decoded = _decode(self._hidden(data.decode(errors="replace")))
        if response.status != 200 or not isinstance(decoded, dict) or decoded.get("error"):
            return read_failure(response.status, response.headers, decoded)
        try:
            return decoded, read_reply(decoded)
        except RequestError as error:
            return Failure(str(error), retry="content_filter" not in str(error))

    def _respell(self, sent: Json, failure: Failure) -> bool:
        """Learn from a 400 that this server takes one of our own fields differently."""
        said = failure.message.lower()
        if not said.startswith(("http 400", "http 422")):
            return False
        if "max_tokens" in sent and "max_completion_tokens" in said and "instead" in said:
            self._respelled["max_tokens"] = "max_completion_tokens"
            return True
        for name in ("temperature", "parallel_tool_calls"):
            if name in sent and name in said and any(word in said for word in _REFUSED):
                if name not in self._respelled:
                    note = f"The server refuses {name}, so requests go without it."
                    warnings.warn(note, InputWarning, stacklevel=1)
                self._respelled[name] = None
                return True
        return False

    def _give_up(self, failure: Failure) -> Exception:
        # Once some request has worked, a 400 is that row's own trouble, such as its length.
        self._failed_in_a_row += failure.retry or not self._answered
        advice = failure.advice
        # Failures come back sooner than replies, so wait for more of them than can be in flight.
        enough = max(_FAILURES_IN_A_ROW, 2 * self.endpoint.concurrency)
        if not advice and self._failed_in_a_row >= enough:
            advice = f"{self._failed_in_a_row} requests in a row have failed. Mend the cause"
        if not advice:
            return RequestError(failure.message)
        self._stop = self._stop or (
            f"{self.endpoint.address}: {failure.message.rstrip('.')}. {advice}, then run it again."
        )
        return StopRunError(self._stop)

    def _hidden(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return text


def estimate_tokens(value: Any) -> int:
    """Roughly how many tokens a text or a JSON value takes."""
    return len(msgspec.json.encode(value)) // _BYTES_A_TOKEN


def _may_refuse_shape(failure: Failure) -> bool:
    said = failure.message.lower()
    return said.startswith(("http 400", "http 422", "http 501")) or (
        said.startswith("http 500") and any(word in said for word in _ABOUT_SHAPE)
    )


def _decode(text: str) -> Any:
    """The JSON value, or the text itself. A token cut in two can leave half a surrogate pair."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        pass
    try:
        whole = json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
        return msgspec.json.decode(whole.encode(errors="replace"))
    except (ValueError, RecursionError):
        return text


def _proxy_for(url: str) -> str | None:
    """The environment's proxy, looked up once. This machine's own servers never go through it."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    try:
        local = ipaddress.ip_address(host).is_loopback or ipaddress.ip_address(host).is_unspecified
    except ValueError:
        local = host == "localhost"
    return None if local or proxy_bypass(host) else getproxies().get(parts.scheme)
