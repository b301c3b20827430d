"""What the formats built on a list of chat messages have in common."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from callwright.errors import RowError
from callwright.formats.base import Context, identity
from callwright.formats.markup import lift
from callwright.formats.messages import join_reply, read_messages, read_turn
from callwright.formats.prompts import listed_functions, tools_from_prompt
from callwright.formats.turns import as_context, read_calls
from callwright.formats.values import first_of
from callwright.record import Json, Message, Record, Repair, Tool

CHAT_KEYS = ("tools", "functions", "system", "tool_calls", "function_call")
_OTHER_TOOL_KEYS = ("available_tools", "tool_definitions", "tool_schemas", "tools_json")
_MEDIA, _MEDIA_KEYS = "media_left_out", ("images", "videos", "audios")
_GLAIVE = "access to the following functions. Use them if required"


class Chat(NamedTuple):
    tools: tuple[Tool, ...]
    messages: list[Message]


def read_chat(row: Json, key: str, context: Context, *, markup: bool = False) -> Chat:
    """The conversation under ``key``, with the row's system prompt and tools."""
    return with_tools(row, read_messages(row.get(key), context, key), context, key, markup=markup)


def with_tools(
    row: Json, messages: list[Message], context: Context, path: str, *, markup: bool = False
) -> Chat:
    """Join messages to the rest of their row. ``markup`` says that calls in text are no fault."""
    if not messages:
        raise RowError("bad_layout", "the conversation is empty", path)
    if system := row.get("system"):
        opening = read_turn({"content": system}, "system", context, "system")
        messages = messages if messages[:1] == opening else opening + messages
    tools_key = "functions" if not row.get("tools") and row.get("functions") else "tools"
    tools = context.read_tools(row.get(tools_key), tools_key)
    if row.get(tools_key) is None:
        tools = _tools_elsewhere(row, context, path) or tools
    lists_none = not tools or tools is context.tools
    if (markup or lists_none) and "</tools>" in (messages[0].content or ""):
        documented, messages = tools_from_prompt(messages, context, f"{path}[0]")
        tools = documented if documented and lists_none else tools
    elif lists_none and messages[0].role == "system" and _GLAIVE in (messages[0].content or ""):
        tools, own = listed_functions(messages[0].content or "", context)
        messages = ([Message("system", own)] if own else []) + messages[1:]
    if not messages:
        raise RowError("bad_layout", "the conversation is only a list of tools", path)
    if any(map(row.get, _MEDIA_KEYS)):
        _note_media(row, context)
    messages = lift(messages, tools, context, path, expected=markup)
    if beside := first_of(row, "tool_calls", "function_call"):
        _add_calls(messages, beside, context)
    return Chat(tools, messages)


def _note_media(row: Json, context: Context) -> None:
    """ms-swift, LLaMA-Factory and TRL show the model files that stand beside the messages."""
    for key in _MEDIA_KEYS:
        if row.get(key) and Repair(_MEDIA, key) not in context.repairs:
            context.repaired(_MEDIA, key)


def _tools_elsewhere(row: Json, context: Context, path: str) -> tuple[Tool, ...]:
    """Tools under another usual key, or on the opening message. Other things go by such names."""
    places = [(key, row.get(key)) for key in _OTHER_TOOL_KEYS]
    opening = context.extras.get(f"{path}[0]", {})
    places += [(f"{path}[0].{key}", opening.get(key)) for key in ("tools", "functions")]
    for place, value in places:
        if value:
            with suppress(RowError):
                return context.read_tools(value, place)
    return ()


def _add_calls(messages: list[Message], value: object, context: Context) -> None:
    """Calls that stand beside the messages are the reply to them, unless they repeat theirs."""
    if value in ("auto", "none", "required") or (isinstance(value, dict) and [*value] == ["name"]):
        context.extras["function_call"] = value  # the legacy spelling of tool_choice
        return
    calls = read_calls(value, context, "tool_calls")
    made = [(call.name, call.arguments) for message in messages for call in message.tool_calls]
    if all((call.name, call.arguments) in made for call in calls):
        return
    replies = sum(message.role == "assistant" for message in messages)
    has_results = any(message.role == "tool" for message in messages)
    if (has_results and not made) or (messages[-1].role == "assistant" and (made or replies > 1)):
        raise RowError("unread_call", "nothing says which turn makes these calls", "tool_calls")
    join_reply(messages, Message("assistant", None, calls))
    context.repaired("calls_misplaced", "tool_calls")


def unless_unwanted(chat: Chat, label: object) -> Chat:
    """KTO's rows flag a reply that must not be learnt with a label of false."""
    return chat._replace(messages=as_context(chat.messages)) if label is False else chat


def chat_record(row: Json, prefix: str, chat: Chat, used: Sequence[str]) -> Record:
    fields = identity(row, prefix, *CHAT_KEYS, *used)
    return Record(tools=chat.tools, messages=tuple(chat.messages), **fields)
