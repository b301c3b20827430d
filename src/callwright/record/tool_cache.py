"""Tools cached by the JSON that they were read from, and decoded only when something needs them.

A decoded tool takes about 4 KB, so the 200,000 of the million-row benchmark would take 0.8 GB in
each process. A cache of whole tools that is bounded to fit makes ``audit`` and ``dedup`` two to
three times slower. Hence ``Sealed``, which keeps only a tool's name, hash and JSON.
"""

from collections.abc import Callable, Iterable
from typing import Literal, cast

import msgspec
from msgspec import Raw, Struct
from xxhash import xxh3_128_digest

from callwright.record.memo import Memo, share
from callwright.record.model import Json, Record, Tool, replace

TOOL_BYTES = share(24 << 20)
"""How much JSON a cache of whole tools stands for. The tools take about five times as much."""


class _Function(Struct, forbid_unknown_fields=True, gc=False):
    name: str
    description: str = ""
    parameters: Json = {}


class _Wrapped(Struct, forbid_unknown_fields=True, gc=False):
    function: _Function
    type: Literal["function"] = "function"


_decode = msgspec.json.Decoder(_Wrapped).decode
_opened = Memo[bytes, Tool](TOOL_BYTES)


def as_written(text: Raw) -> Tool:
    """The tool in a record's line. Raises ``msgspec.DecodeError``."""
    function = _decode(text).function
    return Tool(function.name, function.description, function.parameters)


class Sealed(Struct, frozen=True, gc=False, eq=False):
    """Reads like a ``Tool``, and stands in for one inside the passes over a whole set.

    Most tools of a row are only named, hashed and copied. Each look inside may decode it again, so
    use ``opened`` for several, before ``replace``, and before a tool reaches a plugin.
    """

    json: Raw
    name: str
    digest: int
    depth: int
    output_schema: Json | None
    extras: Json
    whole: Tool | None = None
    """The tool, if it had to be decoded anyway."""

    def unsealed(self) -> Tool:
        if self.whole is not None:
            return self.whole
        if (tool := _opened.get(key := xxh3_128_digest(self.json))) is None:
            tool = _opened.keep(key, as_written(self.json), len(self.json))
            tool.__dict__.update(digest=self.digest, json=self.json.copy())
        if self.output_schema is None and not self.extras:
            return tool
        detailed = replace(tool, output_schema=self.output_schema, extras=self.extras)
        detailed.__dict__.update(digest=self.digest, json=tool.json)
        return detailed

    @property
    def description(self) -> str:
        return self.unsealed().description

    @property
    def parameters(self) -> Json:
        return self.unsealed().parameters

    @property
    def properties(self) -> dict[str, Json]:
        return self.unsealed().properties

    @property
    def required(self) -> tuple[str, ...]:
        return self.unsealed().required

    def __eq__(self, other: object) -> bool:
        return self.unsealed() == other


def opened(tool: Tool | Sealed) -> Tool:
    return tool.unsealed() if isinstance(tool, Sealed) else tool


def with_open_tools(record: Record) -> Record:
    return replace(record, tools=tuple(map(opened, record.tools)))


_ENTRY_BYTES = 400
_NOTHING: Json = {}

_Known = tuple[Raw | None, str, int, int, Json | None, Json]
"""The fields of a ``Sealed``, without its JSON if that is the text which was read."""


class ToolCache:
    """Gives sealed tools. Meeting one again costs a hash of its text."""

    def __init__(self, read: Callable[[Raw], Tool], room: int) -> None:
        """It holds about ``room`` bytes at most."""
        self._read, self._room = read, room
        self._known = Memo[bytes, _Known](room)

    def __call__(self, texts: Iterable[Raw]) -> list[Tool]:
        """Raises whatever ``read`` does."""
        tools, look_up = [], self._known.get
        for text in texts:
            if known := look_up(key := xxh3_128_digest(text)):
                json, name, digest, depth, output_schema, extras = known
                tools.append(Sealed(json or text, name, digest, depth, output_schema, extras))
            else:
                tools.append(self._learn(key, text))
        return cast("list[Tool]", tools)

    def forget(self) -> None:
        self._known = Memo(self._room)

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


stored_tools = ToolCache(as_written, share(160 << 20))
"""The tools of a record's line. Raises ``msgspec.DecodeError``."""
