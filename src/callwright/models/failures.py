"""What a failed response means: try again, give up on the request, or stop the run."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

_SHOWN_CHARACTERS = 300
_LONGEST_WAIT_SECONDS = 900
_NO_CREDIT = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active")
# llama.cpp answers 500 to broken arguments in the history, which no retry mends.
_LASTING = "Failed to parse tool call arguments"
# vLLM and llama.cpp name the flag without which they refuse every request that has tools.
_TOOL_FLAGS = ("--enable-auto-tool-choice and --tool-call-parser", "--jinja")


@dataclass(frozen=True, slots=True)
class Failure:
    message: str
    retry: bool = False
    wait: float | None = None
    """The seconds that the server asked for."""
    advice: str = ""
    """What the user must do, if the whole run cannot go on."""


def read_failure(status: int, headers: Mapping[str, str], body: Any) -> Failure:
    """``body`` is the decoded response, or its text if it is not JSON."""
    error = body.get("error", body) if isinstance(body, dict) else body
    fields = error if isinstance(error, dict) else {"message": error}
    said = " ".join(str(fields.get("message") or fields.get("detail") or error or "").split())
    message = f"HTTP {status}: {said[:_SHOWN_CHARACTERS]}".removesuffix(": ")
    if status == 402 or fields.get("code") in _NO_CREDIT or fields.get("type") in _NO_CREDIT:
        return Failure(message, advice="The quota is spent. Add credit")
    if status == 401:
        return Failure(message, advice="Put a valid key in OPENAI_API_KEY, or see --api-key-env")
    if status in (404, 405) or 300 <= status < 400:
        return Failure(message, advice="Check --model, and --base-url, which often ends in /v1")
    if flags := next(
        (flags for flags in _TOOL_FLAGS if f"requires {flags.split()[0]}" in said), None
    ):
        return Failure(message, advice=f"Start the server with {flags}")
    wait = _asked_wait(headers)
    # Routers report a provider's failure inside a 200.
    retry = (status in (200, 408, 409, 429) or status >= 500) and _LASTING not in said
    if (told := headers.get("x-should-retry")) in ("true", "false"):
        retry = told == "true"
    if retry and wait is not None and wait > _LONGEST_WAIT_SECONDS:
        return Failure(message, advice=f"The server asks for a wait of {wait:,.0f} s. Wait")
    return Failure(message, retry, wait)


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            if math.isfinite(seconds := float(headers.get(name, "")) * unit):
                return max(seconds, 0)
        except ValueError:
            continue
    try:
        until = parsedate_to_datetime(headers.get("retry-after", ""))
    except ValueError:
        return None
    return max(until.replace(tzinfo=until.tzinfo or UTC).timestamp() - time.time(), 0)
