"""Tools by the JSON that they were read from, so that each distinct one is read once."""

from collections.abc import Callable, Iterable
from typing import Literal

import msgspec
from msgspec import Raw, Struct
from xxhash import xxh3_128_digest as text_key

from callwright.record.memo import Memo, share
from callwright.record.model import Json, Tool

__all__ = ["TOOL_BYTES", "ToolCache", "reading_cache", "stored_tools", "text_key"]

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
        return [held(key := text_key(text)) or self._missed(key, text) for text in texts]

    def _missed(self, key: bytes, text: Raw) -> Tool:
        tool = self is stored_tools and _just_read(key, text)
        return self._tools.keep(key, tool or self._made(key, text), len(text))

    def _made(self, key: bytes, text: Raw) -> Tool:
        if facts := self._facts.get(key):
            tool = _as_written(text)
            known = tool.__dict__
            known["digest"], known["depth"], is_encoding = facts
            if is_encoding:
                known["json"] = text.copy()
            return tool
        tool = self._read(text)
        is_encoding = tool.json == text
        if is_encoding or _is_as_written(tool, text):
            self._facts.keep(key, (tool.digest, tool.depth, is_encoding))
        return tool


def _just_read(key: bytes, text: Raw) -> Tool | None:
    """A tool that was read is soon met again in a stored record, and need not be held twice."""
    for cache in _readers:
        if (tool := cache._tools.get(key)) and tool.json == text:
            return tool
    return None


def reading_cache(read: Callable[[Raw], Tool]) -> ToolCache:
    """A cache for tools in an outside format, which shares them with ``stored_tools``."""
    _readers.append(cache := ToolCache(read))
    return cache


def _is_as_written(tool: Tool, text: Raw) -> bool:
    try:
        return _as_written(text).json == tool.json
    except msgspec.DecodeError:
        return False


_readers: list[ToolCache] = []
stored_tools = ToolCache(_as_written)
"""The tools of a record's line. Raises ``msgspec.DecodeError``."""
