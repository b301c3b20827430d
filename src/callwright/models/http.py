"""The one HTTP client: paced and retried JSON requests, and what a failed response means."""

import asyncio
import json
import math
import random
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, Self
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec

from callwright.errors import first_line
from callwright.models.endpoint import Endpoint, Meter, RequestError, Usage, is_loopback
from callwright.record import Json, as_object
from callwright.version import __version__

Check = Callable[[Json], object]
"""Raises ``RequestError`` for a response that has status 200 and no usable reply."""

_FIRST_WAIT_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 8.0
_LONGEST_WAIT_SECONDS = 900
_CONNECT_SECONDS = 15.0
_MAX_RESPONSE_BYTES = 32 << 20
_FAILURES_IN_A_ROW = 32
_SHOWN_CHARACTERS = 400
_NO_CREDIT = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active")
# llama.cpp answers 500 to broken arguments in the history, which no retry fixes.
_PERMANENT = ("Failed to parse tool call arguments", "content_filter")
# vLLM and llama.cpp name the flag without which they refuse every request that has tools.
_TOOL_FLAGS = ("--enable-auto-tool-choice and --tool-call-parser", "--jinja")
_ABOUT_KEY = re.compile(
    r"(?:missing|invalid|valid|no) (?:api.?key|authori[sz]ation)|api.?key (?:is )?(?:not|invalid)|"
    "not authenticated",
    re.IGNORECASE,
)
_RETRY_DELAY = re.compile(r"""retryDelay\\?["']: ?\\?["'](\d+(?:\.\d+)?)s""")


@dataclass(frozen=True, slots=True)
class Failure:
    said: str
    """The cause, in the server's own words where it gave any."""
    status: int = 0
    """0 if there was no response."""
    retry: bool = False
    wait: float | None = None
    """The seconds that the server asked for."""
    advice: str = ""
    """What the user must do, if the whole run cannot go on."""

    @property
    def is_about_key(self) -> bool:
        """Gemini answers 400, and some gateways 403, where others answer 401."""
        named = self.status in (400, 403) and _ABOUT_KEY.search(self.said) is not None
        return self.status == 401 or named

    @property
    def message(self) -> str:
        shown = f"HTTP {self.status}: " * bool(self.status) + self.said[:_SHOWN_CHARACTERS]
        return shown.removesuffix(": ")


class Connection:
    """A server, with its key and its limits. Use it with ``async with``."""

    def __init__(self, endpoint: Endpoint, meter: Meter, usage: Usage) -> None:
        self.answered = False
        """Whether some request has worked, in this run or an earlier one."""
        self._endpoint, self._meter, self._usage = endpoint, meter, usage
        self._key, self._secrets = endpoint.api_key(), endpoint.secrets()
        self._proxy = proxy_for(endpoint.address)
        self.slots = asyncio.Semaphore(endpoint.concurrency)
        """Hold one from the first ``post`` of a request until its failure or its spend is noted."""
        self._next_start = self._paused_until = 0.0
        self._failed_in_a_row = 0
        self._reached = False

    async def __aenter__(self) -> Self:
        headers = {"Content-Type": "application/json", "User-Agent": f"callwright/{__version__}"}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=headers | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            timeout=aiohttp.ClientTimeout(self._endpoint.timeout, sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def post(self, route: str, body: Json, check: Check) -> Json | Failure:
        """The response, or the failure that retrying did not fix."""
        attempt = 0
        while True:
            await self._wait_for_turn()
            outcome = await self._send(route, body, check)
            if not isinstance(outcome, Failure):
                self._failed_in_a_row, self.answered = 0, True
                return outcome
            # A server that was never there is a mistyped address, not an outage to sit out.
            retries = self._endpoint.retries if self._reached else min(self._endpoint.retries, 1)
            if not outcome.retry or attempt >= retries:
                return outcome
            if outcome.wait is not None:  # a rate limit holds for every request, not only this one
                self._paused_until = max(self._paused_until, time.monotonic() + outcome.wait)
            else:
                backoff = min(_FIRST_WAIT_SECONDS * 2**attempt, _LONGEST_BACKOFF_SECONDS)
                await asyncio.sleep(backoff * random.uniform(0.75, 1))
            attempt += 1

    async def look_up(self, url: str, seconds: float) -> Any:
        """One GET from the same server, which is no model request. ``None`` if it fails."""
        timeout = aiohttp.ClientTimeout(seconds)
        with suppress(aiohttp.ClientError, OSError):
            async with self._session.get(
                url, proxy=self._proxy, allow_redirects=False, timeout=timeout
            ) as response:
                if response.status == 200 and (text := await _text_of(response)):
                    return decode(self._hidden(text))
        return None

    def give_up(self, failure: Failure) -> Exception:
        """A ``RequestError``, or a ``StopRunError`` if no other request can work either."""
        # Once some request has worked, a 400 is that row's own trouble, such as its length.
        self._failed_in_a_row += failure.retry or not self.answered
        advice = self._endpoint.key_advice if failure.is_about_key else failure.advice
        # Failures come back sooner than replies, so wait for more of them than can be in flight.
        enough = max(_FAILURES_IN_A_ROW, 2 * self._endpoint.concurrency)
        if not advice and self._failed_in_a_row >= enough:
            advice = f"{self._failed_in_a_row} requests in a row have failed. Fix the cause"
        if not advice:
            return RequestError(failure.message)
        cause = f"{self._endpoint.address}: {failure.message.rstrip('.')}"
        return self._meter.halt(f"{cause}. {advice}, then run it again.")

    async def _wait_for_turn(self) -> None:
        while True:
            self._meter.check(self._endpoint)
            if (wait := max(self._paused_until, self._next_start) - time.monotonic()) <= 0:
                break
            await asyncio.sleep(min(wait, 1))
        if self._endpoint.rate:
            self._next_start = time.monotonic() + 60 / self._endpoint.rate

    async def _send(self, route: str, body: Json, check: Check) -> Json | Failure:
        self._usage.requests += 1
        url = self._endpoint.url(route)
        try:
            # A redirect would carry the prompts to an address that the user did not name.
            async with self._session.post(
                url, data=msgspec.json.encode(body), proxy=self._proxy, allow_redirects=False
            ) as response:
                self._reached = True
                if (text := await _text_of(response)) is None:
                    return Failure(f"the response is over {_MAX_RESPONSE_BYTES >> 20} MB")
        except aiohttp.ClientConnectorCertificateError as error:
            cause = f"its TLS certificate is not trusted ({first_line(error.certificate_error)})"
            return Failure(cause, advice="Put its authority's certificate in SSL_CERT_FILE")
        except aiohttp.ClientSSLError as error:
            cause = f"the TLS handshake failed ({first_line(error.os_error)})"
            return Failure(cause, advice="Check whether the URL should start with http://")
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            cause = self._hidden(str(getattr(error, "os_error", None) or "timed out"))
            advice = "Start the server, or check its URL"
            return Failure(f"cannot connect ({cause})", retry=True, advice=advice)
        except TimeoutError:
            self._reached = True
            return Failure(f"no reply within {self._endpoint.timeout:g} s", retry=True)
        except (aiohttp.ClientError, OSError) as error:
            self._reached = True
            return Failure(f"the connection failed ({type(error).__name__})", retry=True)
        return read_response(response.status, response.headers, decode(self._hidden(text)), check)

    def _hidden(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return text


async def _text_of(response: aiohttp.ClientResponse) -> str | None:
    """The body, or ``None`` if it is too long."""
    data = bytearray()
    async for piece in response.content.iter_any():
        data += piece
        if len(data) > _MAX_RESPONSE_BYTES:
            return None
    return data.decode(errors="replace")


def read_response(
    status: int, headers: Mapping[str, str], body: Any, check: Check
) -> Json | Failure:
    """The body, if it holds a usable reply."""
    if status != 200 or not isinstance(body, dict) or _error_in(body):
        return read_failure(status, headers, body)
    try:
        check(body)
    except RequestError as error:
        return replace(read_failure(status, headers, str(error)), status=0)
    return body


def read_failure(status: int, headers: Mapping[str, str], body: Any) -> Failure:
    """``body`` is the decoded response, or its text if it is not JSON."""
    if isinstance(body, list) and body:  # Gemini wraps an error in a list
        body = body[0]
    error = _error_in(body) or body
    fields = error if isinstance(error, dict) else {"message": error}
    said = str(fields.get("message") or fields.get("detail") or error or "")
    if raw := as_object(fields.get("metadata")).get("raw"):  # the provider behind OpenRouter
        said = f"{said}: {raw}"
    said = " ".join(said.split())
    if status == 200 and type(code := fields.get("code")) is int and 400 <= code < 600:
        status = code if code in (400, 402, 422) else status
    if status == 402 or fields.get("code") in _NO_CREDIT or fields.get("type") in _NO_CREDIT:
        return Failure(said, status, advice="The quota is spent. Add credit")
    if status in (404, 405) or 300 <= status < 400:
        return Failure(said, status, advice="Check the model, and the URL, which often ends in /v1")
    for flags in _TOOL_FLAGS:
        if f"requires {flags.split()[0]}" in said:
            return Failure(said, status, advice=f"Start the server with {flags}")
    wait = _asked_wait(headers, str(error))
    # Routers report a provider's failure inside a 200.
    retry = status in (200, 408, 409, 429) or status >= 500
    retry &= not any(cause in said for cause in _PERMANENT)
    if (told := headers.get("x-should-retry")) in ("true", "false"):
        retry = told == "true"
    if retry and wait is not None and wait > _LONGEST_WAIT_SECONDS:
        return Failure(said, status, advice=f"The server asks for a wait of {wait:,.0f} s. Wait")
    return Failure(said, status, retry, wait)


def decode(text: str) -> Any:
    """The JSON value, or the text itself. A token cut in two can leave half a surrogate pair."""
    try:
        whole = json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
        return msgspec.json.decode(whole.encode(errors="replace"))
    except (ValueError, RecursionError):
        return text


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names for a URL. This machine is always reached directly."""
    parts = urlsplit(url)
    direct = is_loopback(host := parts.hostname or "") or proxy_bypass(host)
    return None if direct else getproxies().get(parts.scheme)


def _error_in(body: Any) -> Any:
    choices = as_object(body).get("choices")
    first = as_object(choices[0]) if isinstance(choices, list) and choices else {}
    return as_object(body).get("error") or first.get("error")


def _asked_wait(headers: Mapping[str, str], error: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            if math.isfinite(seconds := float(headers.get(name, "")) * unit):
                return max(seconds, 0)
        except ValueError:
            continue
    if delay := _RETRY_DELAY.search(error):  # Gemini
        return float(delay[1])
    try:
        until = parsedate_to_datetime(headers.get("retry-after", ""))
    except ValueError:
        return None
    return max(until.replace(tzinfo=until.tzinfo or UTC).timestamp() - time.time(), 0)
