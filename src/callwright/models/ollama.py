"""What Ollama does to a request before its model sees it, and the warnings that this calls for."""

import asyncio
import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from callwright.errors import InputWarning
from callwright.models.endpoint import Endpoint
from callwright.models.http import Connection
from callwright.models.wire import estimate_tokens, read_reply
from callwright.record import Json, Tool, as_object

# The fields of Ollama's Go structs, in their order. It decodes a schema into them.
_PARAMETERS_KEYS = ("type", "$defs", "items", "required", "properties")
_PROPERTY_KEYS = ("anyOf", "type", "items", "description", "enum", "properties", "required")
_GO_ESCAPES = {ord(c): f"\\u{ord(c):04x}" for c in "<>&\u2028\u2029"}
_FINGERPRINT = "fp_ollama"
_DEFAULT_CONTEXT = 4096
# Tokens are estimated from bytes, and the reply needs room too.
_NEARLY_FULL = 0.8
_ASK_SECONDS = 10


class OllamaWarning(InputWarning):
    """Ollama changed a request, or may have, without saying so."""


class OllamaWatch:
    """Reads one model's responses. If they are Ollama's, it warns once of each silent change."""

    def __init__(self, endpoint: Endpoint, connection: Connection | None) -> None:
        self._endpoint, self._connection = endpoint, connection
        self._context: asyncio.Future[int | None] | None = None
        self._warned: set[str] = set()

    async def observe(self, request: Json, tools: Sequence[Tool], response: Json) -> None:
        if response.get("system_fingerprint") != _FINGERPRINT:
            return
        for tool in tools:
            if dropped := sorted(_dropped_keywords(tool)):
                self._warn_of_schema("keywords", f"drops {', '.join(dropped)} from {tool.name}")
            elif list(tool.properties) != sorted(tool.properties):
                self._warn_of_schema("order", f"sorts the parameters of {tool.name}")
        self._context = self._context or asyncio.ensure_future(self._ask_context())
        context = await self._context
        sent = estimate_tokens((request["messages"], request.get("tools")))
        size = max(sent, read_reply(response).prompt_tokens)
        if size > _NEARLY_FULL * (context or _DEFAULT_CONTEXT):
            limit = f"{context:,}" if context else f"by default {_DEFAULT_CONTEXT:,}"
            self._warn(
                "context",
                f"Ollama cuts a prompt that does not fit its context ({limit} tokens) with no "
                f"error, and one for {self._endpoint.model} has about {size:,}. Raise num_ctx in "
                "the Modelfile, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH.",
            )

    async def _ask_context(self) -> int | None:
        """The context size with which the model is loaded. Only Ollama's own API gives it."""
        if self._connection is None:
            return None
        url, model = urljoin(self._endpoint.address.rstrip("/"), "api/ps"), self._endpoint.model
        running = await self._connection.look_up(url, _ASK_SECONDS)
        with suppress(ValueError, LookupError, TypeError):
            for loaded in running["models"]:
                if loaded["name"] in (model, f"{model}:latest"):
                    return int(loaded["context_length"])
        return None

    def _warn_of_schema(self, kind: str, change: str) -> None:
        if "keywords" not in self._warned:
            self._warn(
                kind,
                f"Ollama rewrites tool schemas before the model sees them: it {change}, for one. "
                "This can lower a score, unless the Modelfile restores the tools, as one from "
                "`callwright package --test` does.",
            )

    def _warn(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            warnings.warn(message, OllamaWarning, stacklevel=1)


def function_json(tool: Tool) -> str:
    """What ``json .Function`` gives for the tool in an Ollama template."""
    schema = tool.parameters
    parameters: Json = {"type": schema.get("type", "")}
    parameters |= {key: _untyped(schema[key]) for key in ("$defs", "items") if key in schema}
    if schema.get("required"):
        parameters["required"] = schema["required"]
    properties = {name: _property(spec) for name, spec in sorted(tool.properties.items())}
    parameters["properties"] = properties if "properties" in schema else None
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return json.dumps(function, ensure_ascii=False, separators=(",", ":")).translate(_GO_ESCAPES)


def _dropped_keywords(tool: Tool) -> set[str]:
    """The keywords of the tool's schema that no Ollama template is given."""
    found = set(tool.parameters) - set(_PARAMETERS_KEYS)
    return found | {key for spec in tool.properties.values() for key in _dropped(spec)}


def _dropped(spec: Json) -> Iterator[str]:
    yield from (key for key in spec if key not in _PROPERTY_KEYS)
    choices = spec["anyOf"] if isinstance(spec.get("anyOf"), list) else []
    for inner in (*choices, *as_object(spec.get("properties")).values()):
        yield from _dropped(as_object(inner))


def _property(spec: Json) -> Json:
    out: Json = {}
    for key in _PROPERTY_KEYS:
        match key, spec.get(key):
            case "anyOf", [_, *_] as choices:
                out[key] = [_property(as_object(choice)) for choice in choices]
            case "properties", dict(inner):
                out[key] = {name: _property(as_object(each)) for name, each in inner.items()}
            case "type", [only]:
                out[key] = only
            case _, value if value or (key == "items" and value is not None):
                out[key] = _untyped(value)
    return out


def _untyped(value: Any) -> Any:
    """A value that Go has held as ``any``: its keys are sorted, and 1.0 is 1."""
    if isinstance(value, dict):
        return {key: _untyped(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return list(map(_untyped, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
