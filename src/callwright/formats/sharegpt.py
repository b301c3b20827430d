"""LLaMA-Factory's two layouts. APIGen-MT is in the first."""

from callwright.formats.base import Context, Format
from callwright.formats.chat import chat_record, read_chat, unless_unwanted
from callwright.formats.turns import spread_results
from callwright.record import Json, Record


def _read(row: Json, key: str, context: Context) -> Record:
    chat = unless_unwanted(read_chat(row, key, context), row.get("kto_tag"))
    chat = chat._replace(messages=spread_results(chat.messages))
    return chat_record(row, "sharegpt", chat, [key])


def _has_value_parts(row: Json) -> bool:
    turns = row["messages"]
    first = turns[0] if isinstance(turns, list) and turns else None
    parts = first.get("content") if isinstance(first, dict) else None
    return isinstance(parts, list) and any(isinstance(p, dict) and "value" in p for p in parts)


FORMAT = Format(
    "sharegpt",
    "LLaMA-Factory ShareGPT and APIGen-MT",
    frozenset({"conversations"}),
    lambda row, context: _read(row, "conversations", context),
    notes="One observation that lists as many results as there were parallel calls is split. "
    "`kto_tag: false` gives the replies weight 0.",
)
PARTS = Format(
    "llamafactory",
    "LLaMA-Factory v1",
    frozenset({"messages"}),
    lambda row, context: _read(row, "messages", context),
    _has_value_parts,
    marks="content parts `{type, value}`",
    notes="`loss_weight: 0` is weight 0.",
)
