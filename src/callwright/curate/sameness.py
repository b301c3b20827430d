"""What two rows must have in common before one can be a copy of the other."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec import UNSET, msgpack
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from callwright.curate.glance import Glance
from callwright.record import Message, Record, canonical, digest
from callwright.text import words

# Signs and symbols carry meaning that ``words`` leaves out: -5 is not 5, and $5 is not €5.
_SYMBOLS = re.compile(r"""[-.,:](?=\d)|[^\w\s.,;:!?'"‘’“”…–—、。，！？-]""")
_pack = msgpack.Encoder().encode


def frame_keys(records: Sequence[Record]) -> NDArray[np.uint64]:
    """A hash of each row's frame: all that it teaches, apart from the wording of the user's turns.

    Ids, ``meta``, the order of tools and of unordered calls, and the case and punctuation of prose
    are not part of the frame.
    """
    return np.fromiter(map(frame_key, records), np.uint64, len(records))


def wording_key(record: Record | Glance) -> int:
    """Rows of one frame are exact copies if this agrees too."""
    said = [(m.content or "", m.reasoning_content or "") for m in record.messages]
    return xxh3_64_intdigest(_pack(said))


def frame_key(record: Record) -> int:
    mistake, outcome = record.mistake, record.outcome
    return digest(
        (
            record.kind,
            record.tool_style,
            record.language,
            sorted([tool.digest for tool in record.tools]),
            list(map(_turn, record.messages)),
            mistake and (mistake.at, [_turn(message) for message in mistake.messages]),
            record.environment,
            record.bench and record.bench.category,
            outcome and outcome.reward,
            record.final_answer is not UNSET and [record.final_answer],
        )
    )


def _turn(message: Message) -> object:
    if message.role == "user":
        return message.reveals
    if message.role == "tool":
        return message.content, message.is_error, message.reveals
    calls = [canonical((c.name, c.arguments, c.label, c.accepts)) for c in message.tool_calls]
    if not message.ordered:
        calls.sort()
    text, thought = message.content, message.reasoning_content
    prose = _prose(text) if text else None, _prose(thought) if thought else None
    return message.role, message.weight, message.no_call, message.reveals, calls, *prose


def _prose(text: str) -> object:
    return None if text.isspace() else (words(text), _SYMBOLS.findall(text))
