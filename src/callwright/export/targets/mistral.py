"""Mistral fine-tuning: OpenAI's layout, under the rules of Mistral's strictest tokenizers."""

from callwright.errors import RowError
from callwright.export.base import Context, Rules, Writer
from callwright.export.targets import openai
from callwright.record import Json, Record


def row(record: Record, _: Context) -> Json:
    messages = []
    for turn in record.messages:
        message = openai.message(turn)
        if turn.tool_calls:
            message.pop("content", None)  # before tokenizer v5, a turn has text or calls
        elif turn.role == "tool":
            message["name"] = turn.name
        elif not turn.content:
            raise RowError("empty_text", f"the target takes no {turn.role} turn without text")
        messages.append(message)
    return openai.with_tools(messages, record)


WRITER = Writer(
    name="mistral",
    summary="Mistral fine-tuning, with call ids of nine characters",
    row=row,
    rules=Rules(
        trains="flagged",
        name_length=64,
        valid_schemas=True,
        call_ids="nine",
        answered=True,
        alternating=True,
    ),
)
