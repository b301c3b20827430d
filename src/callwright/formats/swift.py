"""ms-swift: each call is a message of its own."""

from callwright.formats.base import Context, Format
from callwright.formats.chat import chat_record, read_chat, unless_unwanted
from callwright.formats.messages import speaker_of
from callwright.formats.values import objects_in
from callwright.record import Json, Record


def read(row: Json, context: Context) -> Record:
    chat = unless_unwanted(read_chat(row, "messages", context), row.get("label"))
    return chat_record(row, "swift", chat, ["messages"])


def _detect(row: Json) -> bool:
    return any(speaker_of(turn) == "tool_call" for turn in objects_in(row["messages"]))


FORMAT = Format(
    "ms-swift",
    "ms-swift agent rows",
    frozenset({"messages"}),
    read,
    _detect,
    met_real_rows=False,
    marks="the role `tool_call`",
    notes="Adjacent calls are one parallel turn. `loss: false` is weight 0, and so are "
    "`loss_scale: 0` and `label: false` on the row.",
)
