"""Where a model is served, how it is asked, and how asking can fail."""

import os
import re
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field, replace
from urllib.parse import SplitResult, urlsplit

from callwright.errors import CallwrightError
from callwright.record import Json

DEFAULT_KEY_VARIABLE = "OPENAI_API_KEY"

_ROUTE = "/chat/completions"
_ELSEWHERE = re.compile(r"@(?=https?://)")
_OURS = ("model", "messages", "tools", "stream", "n")


class RequestError(Exception):
    """One request got no usable reply; the others go on."""


class StopRunError(CallwrightError):
    """No request can succeed until the user acts: no credit, a refused key, no server."""


class BudgetSpentError(StopRunError):
    """The run has spent what the user allowed."""


@dataclass(slots=True)
class Usage:
    requests: int = 0
    """Sent to the server, retries included."""
    cached: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    """Tokens count every reply that was used, cached or not."""

    @staticmethod
    def total(parts: Iterable["Usage"]) -> "Usage":
        return Usage(*map(sum, zip(*map(astuple, parts), strict=True)))


@dataclass(frozen=True, slots=True)
class Endpoint:
    model: str
    base_url: str | None
    """``None`` stands for weights on this machine, in the folder ``model``."""
    api_key_env: str | None = None
    """The variable that holds the key. By default ``OPENAI_API_KEY``, which may be unset.

    With ``""``, no key is sent.
    """
    temperature: float | None = 0.0
    max_tokens: int | None = None
    extra: Json = field(default_factory=dict)
    """More fields for every request body. A ``None`` removes the field."""
    concurrency: int = 16
    rate: float | None = None
    """Requests a minute, retries included."""
    retries: int = 4
    timeout: float = 300.0
    token_budget: int | None = None
    """No request starts once this many tokens are spent. Cached replies cost none."""

    def __post_init__(self) -> None:
        if not self.is_local:
            self._parts()
        for name in ("concurrency", "max_tokens", "rate", "timeout", "token_budget"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise CallwrightError(f"{name} must be above 0, not {value}.")
        for name in ("retries", "temperature"):
            if (value := getattr(self, name)) is not None and not value >= 0:
                raise CallwrightError(f"{name} must be 0 or more, not {value}.")
        if taken := [key for key in _OURS if key in self.extra]:
            raise CallwrightError(f'The extra request fields cannot set "{taken[0]}". Remove it.')

    @property
    def is_local(self) -> bool:
        return self.base_url is None

    @property
    def url(self) -> str:
        parts = self._parts()
        return parts._replace(path=parts.path.rstrip("/").removesuffix(_ROUTE) + _ROUTE).geturl()

    @property
    def address(self) -> str:
        """The base URL without its query, where some gateways take a key. Safe to show."""
        return "" if self.is_local else self._parts()._replace(query="", fragment="").geturl()

    def for_role(self, role: str, given: str) -> "Endpoint":
        """The endpoint of a role's own model, which is given as ``NAME`` or ``NAME@URL``.

        This one's key never goes to another URL, whose own is in ``CALLWRIGHT_<ROLE>_API_KEY``.
        """
        model, *url = _ELSEWHERE.split(given, maxsplit=1)
        if not url or url[0] == self.base_url:
            return replace(self, model=model)
        variable = f"CALLWRIGHT_{role.upper()}_API_KEY"
        key = variable if os.environ.get(variable) else ""
        return replace(self, model=model, base_url=url[0], api_key_env=key)

    def check_budget(self, spent: int) -> None:
        if self.token_budget is not None and spent >= self.token_budget:
            raise BudgetSpentError(
                f"The budget of {self.token_budget:,} tokens is spent. To spend as much again, "
                "run the same command."
            )

    def api_key(self) -> str | None:
        if self.api_key_env == "" or self.is_local:
            return None
        name = self.api_key_env or DEFAULT_KEY_VARIABLE
        key = os.environ.get(name, "").strip()
        if self.api_key_env and not key:
            # The name is not echoed, since people pass the key itself by mistake.
            raise CallwrightError(
                "The variable that --api-key-env names is not set. Give its name, not the key."
            )
        if not (key.isascii() and key.isprintable()):
            raise CallwrightError(f"{name} holds characters that no key has. Set it again.")
        return key or None

    def _parts(self) -> SplitResult:
        try:
            parts = urlsplit(self.base_url or "")
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise CallwrightError("The base URL must look like http://localhost:8000/v1.")
        if "@" in parts.netloc:
            raise CallwrightError(
                f"The base URL holds a login. Put the key in {DEFAULT_KEY_VARIABLE} instead."
            )
        return parts
