"""Tools by the JSON that they were read from, so that each distinct one is read once."""

from collections.abc import Callable, Iterable
from typing import Literal

import msgspec
from msgspec import Raw, Struct
from xxhash import xxh3_128_digest as text_key

from callwright.record.memo import Memo, share
from callwright.record.model import Json, Tool

__all__ = ["TOOL_BYTES", "ToolCache", "stored_tools", "text_key"]

TOOL_BYTES = share(48 << 20)
"""How much JSON a cache of whole tools stands for. The tools take about five times as much."""
_KNOWN_TOOLS = 500_000  # about 250 bytes each


class _Function(Struct, forbid_unknown_fields=True, gc=False):
    name: str
    description: str = ""
    parameters: Json = {}


class _Wrapped(Struct, forbid_unknown_fields=True, gc=False):
    function: _Function
    type: Literal["function"] = "function"


_decode = msgspec.json.Decoder(_Wrapped).decode


def _as_written(text: Raw) -> Tool:
    function = _decode(text).function
    return Tool(function.name, function.description, function.parameters)


class ToolCache:
    """Equal text gives the same ``Tool``, while there is room for it.

    Of many more tools it remembers that ``read`` changed nothing, and their hash and depth. Meeting
    one of those again costs a bare decode.
    """

    def __init__(self, read: Callable[[Raw], Tool]) -> None:
        self._read = read
        self._tools = Memo[bytes, Tool](TOOL_BYTES)
        self._facts = Memo[bytes, tuple[int, int, bool]](_KNOWN_TOOLS)

    def __call__(self, texts: Iterable[Raw]) -> list[Tool]:
        """Raises whatever ``read`` does."""
        held = self._tools.get
        return [held(text_key(text)) or self._missed(text) for text in texts]

    def _missed(self, text: Raw) -> Tool:
        key = text_key(text)
        if facts := self._facts.get(key):
            tool = _as_written(text)
            known = vars(tool)
            known["digest"], known["depth"], is_encoding = facts
            if is_encoding:
                known["json"] = text.copy()
        else:
            tool = self._read(text)
            is_encoding = tool.json == text
            if is_encoding or _is_as_written(tool, text):
                self._facts.keep(key, (tool.digest, tool.depth, is_encoding))
                if self is not stored_tools:
                    stored_tools._adopt(tool)
        return self._tools.keep(key, tool, len(text))

    def _adopt(self, tool: Tool) -> None:
        """A tool that was read is soon met again in a stored record."""
        if (key := text_key(tool.json)) not in self._tools:
            self._tools.keep(key, tool, len(tool.json))


def _is_as_written(tool: Tool, text: Raw) -> bool:
    try:
        return _as_written(text).json == tool.json
    except msgspec.DecodeError:
        return False


stored_tools = ToolCache(_as_written)
"""The tools of a record's line. Raises ``msgspec.DecodeError``."""
