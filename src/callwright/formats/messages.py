"""A list of chat messages, in the spellings that OpenAI, Anthropic, ShareGPT and their kin use.

One reader serves them all, so a row that mixes their habits still has its calls found.
"""

from collections.abc import Sequence
from typing import Any, Literal

from callwright.errors import RowError
from callwright.formats.base import Context
from callwright.formats.hidden import holds_calls
from callwright.formats.markup import calls_in
from callwright.formats.turns import (
    read_call,
    read_calls,
    read_role,
    split_reasoning,
    tagged_results,
)
from callwright.formats.values import (
    as_text,
    first_of,
    maybe_json,
    optional_text,
    read_label,
    read_list,
    read_names,
    read_object,
    read_text,
    wrong_type,
)
from callwright.record import Call, Json, Message, Role, replace
from callwright.record.loose import nested

CALL_ROLES = frozenset({"function_call", "tool_call", "tool_calls", "function_calls"})
TEXT_PARTS = frozenset({"text", "input_text", "output_text", "summary_text", "refusal"})

_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_CALL_KEYS = ("tool_calls", "function_call")
_ODD_CALL_KEYS = ("function_calls", "tool_call", "toolCalls", "functionCall", "calls", "tool_uses")
_WEIGHT_KEYS = ("weight", "loss", "train")
# LLaMA-Factory's and ms-swift's. A record holds only 0 or 1, so these stay among the extras too.
_SCALE_KEYS = ("loss_weight", "loss_scale")
_RESULT_ID_KEYS = ("tool_call_id", "tool_use_id", "call_id", "id")
_PLAIN_KEYS = frozenset({"role", "content", "from", "value", "tool_calls", "tool_call_id"})
_COMMON_KEYS = _PLAIN_KEYS | {"name", "reveals", "type", "text"}
_KNOWN_KEYS: dict[Role, frozenset[str]] = {
    "system": _COMMON_KEYS,
    "user": _COMMON_KEYS,
    "tool": _COMMON_KEYS | {*_RESULT_ID_KEYS, "is_error"},
    "assistant": _COMMON_KEYS
    | {*_REASONING_KEYS, *_CALL_KEYS, *_ODD_CALL_KEYS, *_WEIGHT_KEYS}
    | {"decision", "missing", "ordered", "refusal"},
}
_CALL_PARTS = frozenset({"tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "tool-call"})
_OPAQUE_PARTS = frozenset({"redacted_thinking"})
_MEDIA_PARTS = ("image", "document", "input_image", "input_file")
_MEDIA_KEYS = frozenset({"source", "image_url", "file_id", "file_data", "file_url"})
_DECISIONS: tuple[Literal["refuse", "clarify", "answer"], ...] = ("refuse", "clarify", "answer")


def read_messages(value: Any, context: Context, path: str) -> list[Message]:
    """The messages in a list of turns. Markup in their text is left for ``markup.lift``."""
    out: list[Message] = []
    for index, turn in enumerate(read_list(value, path)):
        where = f"{path}[{index}]"
        speaker = turn.get("role") or turn.get("from")
        if speaker not in ("user", "assistant") and speaker_of(turn) in CALL_ROLES:
            join_reply(out, _call_turn(turn, context, where))
        else:
            out += read_turn(turn, read_role(speaker, where), context, where)
    return out


def speaker_of(turn: Json) -> str:
    speaker = turn.get("role") or turn.get("from")
    return speaker.strip().lower() if isinstance(speaker, str) else ""


def join_reply(messages: list[Message], reply: Message) -> None:
    """Add a piece of an assistant's turn, which some formats spread over several messages."""
    if not messages or (last := messages[-1]).role != "assistant":
        messages.append(reply)
        return
    messages[-1] = replace(
        last,
        content=_joined([last.content, reply.content]),
        tool_calls=last.tool_calls + reply.tool_calls,
        reasoning_content=_joined([last.reasoning_content, reply.reasoning_content]),
        weight=min(last.weight, reply.weight),
        no_call=None if reply.tool_calls else last.no_call,
    )


def read_turn(turn: Json, role: Role, context: Context, path: str) -> list[Message]:
    """One turn. It gives several messages if it carries results."""
    content = turn.get("content")
    if content is None:
        content = first_of(turn, "value", "text", "refusal")
    plain = turn.keys() <= _PLAIN_KEYS
    if not plain:
        _set_extras_aside(turn, role, context, path)
    if role != "assistant" and (turn.get("tool_calls") or turn.get("function_call")):
        raise RowError("unread_call", f"a {role} message holds calls", path)
    if role == "tool":
        return _results(turn, content, path)
    if content is None or isinstance(content, str):
        messages = [Message(role, content)]
    elif isinstance(content, list):
        messages = _from_parts(content, role, context, f"{path}.content")
    else:
        raise wrong_type(content, "text or a list of parts", f"{path}.content")
    if role == "assistant":
        if messages[-1].role != "assistant":
            return messages
        messages[-1] = _reply(messages[-1], turn, plain, context, path)
    elif role == "user" and isinstance(content, str) and "</tool_response>" in content:
        return tagged_results(content) or messages
    if not plain and (turn.get("name") or turn.get("reveals")):
        name = read_label(turn.get("name"), f"{path}.name") or None
        reveals = read_names(turn.get("reveals"), f"{path}.reveals") + messages[-1].reveals
        messages[-1] = replace(messages[-1], name=name, reveals=reveals)
    return messages


def result_text(content: Any) -> str | None:
    """A result as text: its text parts joined, or anything else as JSON."""
    if content is None or isinstance(content, str):
        return content
    if isinstance(content, list) and content:
        texts = [_part_text(part) for part in content]
        if None not in texts:
            return "\n".join(text or "" for text in texts)
    return as_text(content)


def refuse_media(result: Any, path: str) -> None:
    """A result's picture or file must not pass for text, as the JSON of its encoded bytes."""
    for part in result if isinstance(result, list) else ():
        if (kind := nested(part, "type")) in _MEDIA_PARTS and not _MEDIA_KEYS.isdisjoint(part):
            raise RowError("unsupported_content", f'a record holds text, not "{kind}"', path)


def _set_extras_aside(turn: Json, role: Role, context: Context, path: str) -> None:
    known = _KNOWN_KEYS[role]
    extras = {k: v for k, v in turn.items() if k not in known and v is not None and v != []}
    if not extras:
        return
    if role == "assistant" and not first_of(turn, *_CALL_KEYS):
        keys = [key for key, value in extras.items() if holds_calls(value, key)]
        if keys or holds_calls(extras):
            place = ", ".join(f'"{key}"' for key in keys or extras)
            raise RowError("unread_call", f'a call is in {place}; put it in "tool_calls"', path)
    context.extras[path] = extras


def _reply(message: Message, turn: Json, plain: bool, context: Context, path: str) -> Message:
    calls, reasoning = message.tool_calls, message.reasoning_content
    if listed := turn.get("tool_calls"):
        calls += read_calls(listed, context, f"{path}.tool_calls")
    elif listed not in (None, [], "", {}):
        raise wrong_type(listed, "a list of calls", f"{path}.tool_calls")
    inline, text = split_reasoning(message.content)
    if plain:
        return Message("assistant", text, calls, _joined([reasoning, inline]))
    for key in ("function_call", *_ODD_CALL_KEYS):
        if turn.get(key):
            more = read_calls(turn[key], context, f"{path}.{key}")
            # Some servers repeat the first call in the legacy field.
            calls += () if calls and _same(more, calls[: len(more)]) else more
            if key != "function_call":
                context.repaired("calls_misplaced", f"{path}.{key}")
    given = optional_text(next((turn[k] for k in _REASONING_KEYS if turn.get(k)), None), path)
    stated = "refuse" if turn.get("refusal") else turn.get("decision")
    return Message(
        "assistant",
        text,
        calls,
        _joined(list(dict.fromkeys((given, reasoning, inline)))),
        weight=_weight(turn, path),
        no_call=None if calls else next((known for known in _DECISIONS if known == stated), None),
        missing=read_names(turn.get("missing"), f"{path}.missing"),
        ordered=turn.get("ordered") is True,
    )


def _same(these: Sequence[Call], those: Sequence[Call]) -> bool:
    return [(c.name, c.arguments) for c in these] == [(c.name, c.arguments) for c in those]


def _weight(turn: Json, path: str) -> int:
    weight = first_of(turn, *_WEIGHT_KEYS)
    if isinstance(weight, str):
        weight = maybe_json(weight.lower())
    if weight is not None and not isinstance(weight, int | float):
        raise wrong_type(weight, "0 or 1", f"{path}.weight")
    return 0 if weight == 0 or any(turn.get(key) == 0 for key in _SCALE_KEYS) else 1


def _call_turn(turn: Json, context: Context, path: str) -> Message:
    """A turn whose speaker says that it is a call, and whose text is that call."""
    value, reasoning, text = first_of(turn, "content", "value", "tool_calls"), None, None
    if isinstance(value, str):
        reasoning, value = split_reasoning(value)
        value = maybe_json(value or "")
    if isinstance(value, str):
        text, calls = calls_in(value, (), path)
    else:
        calls = read_calls(turn if value is None else value, context, path)
    if not calls:
        raise RowError("bad_call", "the turn is marked as a call, but holds no JSON call", path)
    return Message("assistant", text, calls, reasoning, weight=_weight(turn, path))


def _results(turn: Json, content: Any, path: str) -> list[Message]:
    text = result_text(content)
    id = read_label(first_of(turn, *_RESULT_ID_KEYS), f"{path}.tool_call_id") or None
    if not id and text and "</tool_response>" in text and (tagged := tagged_results(text)):
        return tagged
    name = optional_text(turn.get("name"), f"{path}.name")
    return [
        Message("tool", text, tool_call_id=id, name=name, is_error=turn.get("is_error") is True)
    ]


def _from_parts(parts: list[Any], role: Role, context: Context, path: str) -> list[Message]:
    """Content parts as messages. Each result is a message of its own."""
    out: list[Message] = []
    for index, part in enumerate(parts):
        piece = _from_part(part, role, context, f"{path}[{index}]")
        if piece.role == "assistant":
            join_reply(out, piece)
        elif piece.role != "tool" and out and out[-1].role == role:
            text = "\n".join(t for t in (out[-1].content, piece.content) if t is not None)
            out[-1] = Message(role, text, reveals=out[-1].reveals + piece.reveals)
        else:
            out.append(piece)
    return out or [Message(role)]


def _from_part(part: Any, role: Role, context: Context, path: str) -> Message:
    if isinstance(part, str):
        return Message(role, part)
    if not isinstance(part, dict):
        raise wrong_type(part, "a content part", path)
    kind = read_text(part.get("type") or _kind_by_key(part), f"{path}.type")
    if kind in TEXT_PARTS:
        return Message(role, read_text(first_of(part, "text", "value", "refusal"), path))
    if kind in ("thinking", "reasoning") and role == "assistant":
        thought = first_of(part, "thinking", "reasoning", "text", "value")
        return Message(role, reasoning_content=optional_text(thought, path))
    if kind in _CALL_PARTS:
        if role != "assistant":
            raise RowError("unread_call", f"a {role} message holds calls", path)
        if part.get("value") is not None:
            return Message(role, None, read_calls(part["value"], context, path))
        return Message(role, None, (read_call(part, context, path),))
    if kind.endswith("tool_result"):
        if kind == "tool_result":
            refuse_media(part.get("content"), f"{path}.content")
        return Message(
            "tool",
            result_text(first_of(part, "content", "value")) or "",
            tool_call_id=read_label(part.get("tool_use_id"), f"{path}.tool_use_id") or None,
            is_error=part.get("is_error") is True,
        )
    if kind == "tool_addition":
        name = read_object(part.get("tool"), f"{path}.tool").get("name")
        return Message(role, "", reveals=(read_text(name, f"{path}.tool.name"),))
    if kind in _OPAQUE_PARTS:
        context.extras[path] = part
        return Message(role)
    raise RowError("unsupported_content", f'a record holds text, not "{kind[:40]}" content', path)


def _kind_by_key(part: Json) -> str:
    """Bedrock and Gemini name a part by its key, as in ``{"toolUse": {...}}``."""
    keys = (key for key, value in part.items() if isinstance(value, dict))
    return next((key for key in keys if key != "cache_control"), "text")


def _part_text(part: Any) -> str | None:
    if not isinstance(part, dict) or part.get("type") not in ("text", "input_text", "output_text"):
        return None
    text = first_of(part, "text", "value")
    return text if isinstance(text, str) else None


def _joined(texts: Sequence[str | None]) -> str | None:
    return "\n".join(filter(None, texts)) or None
