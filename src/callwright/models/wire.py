"""Messages as Chat Completions takes them, and its replies as messages."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from callwright.models.endpoint import RequestError
from callwright.record import Call, Json, Message, Tool
from callwright.record.loose import as_object
from callwright.syntax import parse_calls
from callwright.syntax.literals import BrokenError, whole_value
from callwright.syntax.shapes import arguments_or_text


@dataclass(frozen=True, slots=True)
class Reply:
    message: Message
    """Arguments that are not a JSON object stay as their text."""
    text: str = ""
    """The content as the server sent it."""
    cut_off: bool = False
    """Whether it ran out of tokens. Such a reply is neither a refusal nor training data."""
    recovered: bool = False
    """Whether the calls were found in the text, and not parsed by the server."""
    errors: tuple[str, ...] = ()
    """One for each broken call in the text."""
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def json(self) -> Any:
        """The value of a structured reply, fenced or not. Raises ``ValueError`` if it has none."""
        text = (self.message.content or "").strip()
        if text.startswith("```"):
            text = text.partition("\n")[2].removesuffix("```")
        try:
            return whole_value(text)
        except BrokenError as error:
            raise ValueError(f"the reply is not JSON: {error.problem}") from None


def to_wire(message: Message) -> Json:
    """Earlier reasoning is left out, as some servers refuse it."""
    out: Json = {"role": message.role, "content": message.content or ""}
    if message.role == "tool":
        out["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        out["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": _arguments_text(call.arguments)},
            }
            for call in message.tool_calls
        ]
    return out


def read_reply(body: Any) -> Reply:
    """The first choice of a response. Raises ``RequestError`` if there is none."""
    choices = body.get("choices") if isinstance(body, dict) else None
    choice = as_object(choices[0]) if isinstance(choices, list) and choices else {}
    if not isinstance(said := choice.get("message"), dict):
        raise RequestError("the response is not a chat completion")
    if (finish := choice.get("finish_reason")) in ("content_filter", "error", "abort"):
        raise RequestError(f"the server ended the reply with {finish}")
    text = _text(said.get("content")) or _text(said.get("refusal"))
    thought, content = _split_thinking(text)
    listed = said.get("tool_calls") or (
        [{"function": said["function_call"]}] if said.get("function_call") else []
    )
    if not isinstance(listed, list):
        raise RequestError("the response's tool_calls is not a list")
    reasoning = _text(said.get("reasoning_content")) or _text(said.get("reasoning")) or thought
    calls = tuple(_call(as_object(call), place) for place, call in enumerate(listed, 1))
    usage = as_object(body.get("usage"))
    return Reply(
        Message("assistant", content or (None if calls else ""), calls, reasoning or None),
        text=text,
        cut_off=finish in ("length", "max_tokens", "model_length", "repetition"),
        prompt_tokens=_count(usage.get("prompt_tokens")),
        completion_tokens=_count(usage.get("completion_tokens")),
    )


def with_calls_from_text(reply: Reply, tools: Sequence[Tool]) -> Reply:
    """The reply with the calls that stand in its text, if the server parsed none."""
    if reply.message.tool_calls or reply.errors or not reply.text:
        return reply
    parsed = parse_calls(reply.text, tools)
    message = Message(
        "assistant",
        parsed.text or (None if parsed.calls else ""),
        tuple(
            Call(call.name, call.arguments, call.id or f"call_{place}", call.label)
            for place, call in enumerate(parsed.calls, 1)
        ),
        reply.message.reasoning_content or parsed.reasoning,
        no_call=None if parsed.calls else parsed.decision,
    )
    return replace(
        reply, message=message, recovered=bool(parsed.calls), errors=tuple(parsed.errors)
    )


def _arguments_text(arguments: Json | str) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _call(spec: Json, place: int) -> Call:
    function = as_object(spec.get("function"))
    arguments = arguments_or_text(function.get("arguments"))
    return Call(_text(function.get("name")), arguments, str(spec.get("id") or f"call_{place}"))


def _split_thinking(text: str) -> tuple[str, str]:
    """A server with no reasoning parser leaves the block in the content."""
    thought, closed, rest = text.partition("</think>")
    if text.lstrip().startswith("<think>") or (closed and "<think>" not in thought):
        return thought.strip().removeprefix("<think>").strip(), rest.strip()
    return "", text


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "".join(_text(as_object(part).get("text")) for part in value)
    return value if isinstance(value, str) else ""


def _count(value: Any) -> int:
    return value if isinstance(value, int) else 0
