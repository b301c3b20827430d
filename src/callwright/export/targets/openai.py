"""OpenAI fine-tuning and preference files. An upload fails on a key that it does not expect."""

from callwright.export.base import Context, Rules, Writer
from callwright.export.spelling import json_text, wrapped
from callwright.record import Json, Message, Record


def row(record: Record, _: Context) -> Json:
    return with_tools([message(turn) for turn in record.messages], record)


def pair_row(record: Record, _: Context) -> Json:
    assert record.mistake is not None
    at = record.mistake.at
    prompt, chosen, rejected = (
        [message(turn, weights=False) for turn in turns]
        for turns in (record.messages[:at], record.messages[at:], record.mistake.messages)
    )
    return {
        "input": with_tools(prompt, record),
        "preferred_output": chosen,
        "non_preferred_output": rejected,
    }


def with_tools(messages: list[Json], record: Record) -> Json:
    return {"messages": messages} | ({"tools": wrapped(record.tools)} if record.tools else {})


def message(turn: Message, *, weights: bool = True) -> Json:
    out: Json = {"role": turn.role}
    if turn.role == "tool":
        out["tool_call_id"] = turn.tool_call_id
    if turn.content or not turn.tool_calls:
        out["content"] = turn.content or ""
    if turn.tool_calls:
        out["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": given if isinstance(given, str) else json_text(given),
                },
            }
            for call in turn.tool_calls
            for given in [call.arguments]
        ]
    if weights and turn.role == "assistant" and not turn.trained:
        out["weight"] = 0
    return out


WRITER = Writer(
    name="openai",
    summary="OpenAI chat fine-tuning; also for axolotl's chat_template",
    aliases=("openai-sft", "openai-chat"),
    row=row,
    rules=Rules(
        trains="flagged",
        name_length=64,
        valid_schemas=True,
        call_ids="unique",
        answered=True,
        raw_arguments=True,
    ),
    holds=frozenset({"text_beside_calls"}),
)

PAIR_WRITER = Writer(
    name="openai-dpo",
    summary="OpenAI preference fine-tuning",
    aliases=("openai-preference",),
    row=pair_row,
    rules=Rules(
        trains="pair",
        name_length=64,
        valid_schemas=True,
        call_ids="unique",
        answered=True,
        one_reply=True,
        raw_arguments=True,
    ),
    holds=frozenset({"text_beside_calls"}),
)
