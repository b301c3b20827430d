"""Tools by the JSON that they were read from, so that each distinct one is read once."""

from collections.abc import Callable, Iterable
from typing import cast

from msgspec import Raw

from callwright.record.memo import Memo, share
from callwright.record.model import Json, Tool
from callwright.record.sealed import Sealed, as_written, text_key

_KNOWN_BYTES = share(200 << 20)
_ENTRY_BYTES = 400
_NOTHING: Json = {}

_Known = tuple[Raw | None, str, int, int, Json | None, Json]
"""The fields of a ``Sealed``, without its JSON if that is the text which was read."""


class ToolCache:
    """Gives sealed tools. Meeting one again costs a hash of its text."""

    def __init__(self, read: Callable[[Raw], Tool]) -> None:
        self._read = read
        self._known = Memo[bytes, _Known](_KNOWN_BYTES)

    def __call__(self, texts: Iterable[Raw]) -> list[Tool]:
        """Raises whatever ``read`` does."""
        tools, look_up = [], self._known.get
        for text in texts:
            if known := look_up(key := text_key(text)):
                json, name, digest, depth, output_schema, extras = known
                tools.append(Sealed(json or text, name, digest, depth, output_schema, extras))
            else:
                tools.append(self._learn(key, text))
        return cast("list[Tool]", tools)

    def _learn(self, key: bytes, text: Raw) -> Sealed:
        tool = self._read(text)
        json, facts = tool.json, (tool.name, tool.digest, tool.depth)
        details = tool.output_schema, tool.extras or _NOTHING
        if json == text:
            self._known.keep(key, known := (None, *facts, *details), _ENTRY_BYTES)
            if self is not stored_tools:  # it is soon met again, in a stored record
                stored_tools._known.keep(key, known, _ENTRY_BYTES)
        else:
            held = len(json) if details == (None, _NOTHING) else 5 * len(text)
            self._known.keep(key, (json, *facts, *details), _ENTRY_BYTES + held)
        return Sealed(json, *facts, *details, tool)


stored_tools = ToolCache(as_written)
"""The tools of a record's line. Raises ``msgspec.DecodeError``."""
