"""Pieces of a conversation that many formats spell alike."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from callwright.errors import RowError
from callwright.formats.base import Context
from callwright.formats.values import (
    as_text,
    from_text,
    literal,
    maybe_json,
    optional_text,
    read_label,
    wrong_type,
)
from callwright.record import Call, Json, Message, Role, replace
from callwright.syntax import ARGUMENT_KEYS

NAME_KEYS = (
    "name",
    "function_name",
    "tool_name",
    "toolName",
    "api_name",
    "tool",
    "api",
    "function",
)

_SPEAKERS: dict[Role, str] = {
    "system": "system systems developer",
    "user": "user human",
    "assistant": "assistant gpt model agent ai bot chatbot",
    "tool": "tool function observation tool_response tool_result function_response ipython "
    "environment",
}
_ROLES = {name: role for role, names in _SPEAKERS.items() for name in names.split()}
_ID_KEYS = ("call_id", "id", "tool_call_id", "toolCallId", "toolUseId")
_CALL_KEYS = frozenset(
    (*NAME_KEYS, *ARGUMENT_KEYS, *_ID_KEYS, "type", "index", "label", "result", "output")
)
_RESPONSE = re.compile(r"\s*<tool_response>(.*?)(?:</tool_response>(?:\s|\\n)*|\Z)", re.DOTALL)
_RESULT_KEYS = ("content", "results", "result", "response", "output")


def read_role(name: Any, path: str) -> Role:
    if name is None:
        raise RowError("bad_layout", "the message has no role", path)
    role = _ROLES.get(name) or _ROLES.get(name.strip().lower()) if isinstance(name, str) else None
    if role is None:
        raise RowError("unknown_role", f"the role {as_text(name)[:40]!r} is not known", path)
    return role


def read_calls(value: Any, context: Context, path: str) -> tuple[Call, ...]:
    """One call or a list of them, which may be stored as JSON text."""
    if isinstance(value, str):
        value = from_text(value, path) if value.strip() else None
    if isinstance(value, dict):
        return (read_call(value, context, path),)
    if value is not None and not isinstance(value, list):
        raise wrong_type(value, "a list of calls", path)
    return tuple([read_call(spec, context, f"{path}[{i}]") for i, spec in enumerate(value or ())])


def read_call(spec: Any, context: Context, path: str) -> Call:
    """``{name, arguments}``, bare or inside ``function``, under any usual spelling of the keys."""
    spec = from_text(spec, path)
    if not isinstance(spec, dict):
        raise wrong_type(spec, "a call", path)
    inner = spec["function"] if isinstance(spec.get("function"), dict) else spec
    name, given = inner.get("name"), inner.get("arguments")
    if name is None:
        name = _first(inner, NAME_KEYS)
    if not isinstance(name, str) or not name.strip():
        raise RowError("bad_call", 'the call has no "name"', path)
    if given is None:
        given = _first(inner, ARGUMENT_KEYS)
    if given is None and inner is not spec:
        given = _first(spec, ARGUMENT_KEYS)
    if given is None and not any(key in inner for key in ARGUMENT_KEYS):
        _refuse_stray_arguments(inner, path)
    id = next(filter(None, map(spec.get, _ID_KEYS)), None)
    label = optional_text(spec.get("label"), f"{path}.label") if "label" in spec else None
    arguments = read_arguments(given, context, path)
    return Call(name, arguments, read_label(id, path), label.strip("$") if label else None)


def _first(spec: Json, keys: tuple[str, ...]) -> Any:
    return next((spec[key] for key in keys if spec.get(key) is not None), None)


def _refuse_stray_arguments(spec: Json, path: str) -> None:
    if stray := [key for key, value in spec.items() if value and key not in _CALL_KEYS]:
        raise RowError("bad_call", f'the call has "{stray[0]}", but no "arguments"', path)


def read_arguments(value: Any, context: Context, path: str) -> Json | str:
    """Arguments as an object, or as their raw text if they are not one."""
    if isinstance(value, dict):
        return value
    if value is None or (isinstance(value, str) and not value.strip()):
        return {}
    if not isinstance(value, str):
        return as_text(value)
    decoded = maybe_json(value)
    if isinstance(decoded, str) and isinstance(decoded := maybe_json(decoded), dict):
        context.repaired("encoded_twice", path)
    return decoded if isinstance(decoded, dict) else value


def join_reply(messages: list[Message], reply: Message) -> None:
    """Add a piece of an assistant's turn, which some formats spread over several messages."""
    if not messages or (last := messages[-1]).role != "assistant":
        messages.append(reply)
        return
    messages[-1] = replace(
        last,
        content=joined([last.content, reply.content]),
        tool_calls=last.tool_calls + reply.tool_calls,
        reasoning_content=joined([last.reasoning_content, reply.reasoning_content]),
        weight=min(last.weight, reply.weight),
        no_call=None if reply.tool_calls else last.no_call,
    )


def joined(texts: Sequence[str | None]) -> str | None:
    return "\n".join(filter(None, texts)) or None


def split_reasoning(text: str | None) -> tuple[str | None, str | None]:
    """An assistant's text as (reasoning, reply). The opening tag may have been in the prompt."""
    if not text or "</think>" not in text:
        return None, text
    thought, _, reply = text.partition("</think>")
    before, opened, inside = thought.partition("<think>")
    if opened and before.strip():
        return None, text
    if not opened and _ends_in_json_string(thought):
        return None, text
    return (inside if opened else thought).strip() or None, reply.strip() or None


def _ends_in_json_string(text: str) -> bool:
    _, brace, rest = text.replace("\\\\", "").replace('\\"', "").partition('{"')
    return bool(brace) and rest.count('"') % 2 == 0


def tagged_results(text: str) -> list[Message] | None:
    """The results in a text that is nothing but ``<tool_response>`` blocks."""
    results, at = [], 0
    while block := _RESPONSE.match(text, at):
        body = block[1].strip().removeprefix("\\n").removesuffix("\\n")
        results.append(named_result(_loosely(body)) or Message("tool", body))
        at = block.end()
    return results if results and at == len(text) else None


def listed_results(text: str, calls: Sequence[Call] = ()) -> list[Message] | None:
    """The results in a list of ``{name, results}``, as ToolACE and its kin write them.

    Results that repeat the arguments of ``calls`` are put in the order of those calls.
    """
    listed = _loosely(text)
    results = [named_result(item) for item in listed] if isinstance(listed, list) else []
    found = [result for result in results if result]
    if not found or len(found) != len(results):
        return None
    made = [(call.name, call.arguments) for call in calls]
    echoed = [(item["name"], item.get("arguments")) for item in listed]
    if all(echo in made for echo in echoed):
        return [found[i] for i in sorted(range(len(found)), key=lambda i: made.index(echoed[i]))]
    return found


def named_result(value: Any) -> Message | None:
    """A result in a ``{name, content}`` wrapper, or ``None`` if ``value`` is something else."""
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        return None
    rest = [key for key in value if key not in ("name", "arguments")]
    if len(rest) != 1 or rest[0] not in _RESULT_KEYS:
        return None
    return Message("tool", as_text(value[rest[0]]), name=value["name"])


def _loosely(text: str) -> Any:
    try:
        return literal(text)
    except ValueError:
        return text


def spread_results(messages: Sequence[Message], *, by_line: bool = False) -> list[Message]:
    """Split the one turn in which some formats keep all the results of parallel calls."""
    out: list[Message] = []
    for index, message in enumerate(messages):
        wanted = len(messages[index - 1].tool_calls) if index else 0
        alone = index + 1 == len(messages) or messages[index + 1].role != "tool"
        if wanted > 1 and alone and message.role == "tool" and not message.tool_call_id:
            lines = (message.content or "").strip().split("\n") if by_line else []
            each = [Message("tool", line) for line in lines] if len(lines) == wanted else [message]
            out += split_result(message.content or "", wanted) or each
        else:
            out.append(message)
    return out


def split_result(text: str, count: int) -> list[Message] | None:
    """``count`` results, if the text is a JSON list of so many, or so many lines of JSON."""
    if (named := listed_results(text)) and len(named) == count:
        return named
    listed = maybe_json(text)
    if isinstance(listed, list) and len(listed) == count:
        return [Message("tool", as_text(item)) for item in listed]
    if len(joined := text.split("\n</tool_response>\n<tool_response>\n")) == count:
        return [Message("tool", piece) for piece in joined]
    lines = text.strip().split("\n")
    if len(lines) == count and all(maybe_json(line) is not line for line in lines):
        return [Message("tool", line) for line in lines]
    return None


def as_context(messages: Sequence[Message]) -> list[Message]:
    """The messages with their assistant turns kept out of the loss."""
    return [replace(m, weight=0) if m.role == "assistant" else m for m in messages]


def _lacks_ids(messages: Sequence[Message]) -> bool:
    for message in messages:
        if message.role == "tool" and not message.tool_call_id:
            return True
        for call in message.tool_calls:
            if not call.id:
                return True
    return False


def _answered(
    result: Message, waiting: list[Call], messages: Sequence[Message], index: int
) -> int | None:
    """The first call that a result names, or else the first that no later result names."""
    names = [call.name for call in waiting]
    if result.name in names:
        return names.index(result.name)
    if not result.name:
        return 0
    later = takewhile(lambda message: message.role == "tool", messages[index + 1 :])
    claimed = {message.name for message in later}
    return next((place for place, name in enumerate(names) if name not in claimed), None)


def with_call_ids(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Give an id to each call that lacks one, and pair results that lack one by name or order."""
    if not _lacks_ids(messages):
        return tuple(messages)
    taken = {call.id for message in messages for call in message.tool_calls}
    free = (f"call_{n}" for n in range(1, 1 << 62) if f"call_{n}" not in taken)
    out, waiting = [], list[Call]()
    for index, message in enumerate(messages):
        if message.tool_calls:
            waiting = [c if c.id else replace(c, id=next(free)) for c in message.tool_calls]
            message = replace(message, tool_calls=tuple(waiting))
        elif message.role == "tool" and message.tool_call_id:
            waiting = [call for call in waiting if call.id != message.tool_call_id]
        elif message.role == "tool" and waiting:
            if (place := _answered(message, waiting, messages, index)) is not None:
                message = replace(message, tool_call_id=waiting.pop(place).id)
        elif message.role != "tool":
            waiting = []
        out.append(message)
    return tuple(out)
