"""What a model gave for one row, and what the scorer says of it."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

from callwright.errors import clipped

Mode = Literal["fc", "prompt"]
ReturnFormat = Literal["python", "json", "verbose_xml", "concise_xml"]

FAILED_REQUEST = "Error during inference:"
"""How an official result file marks a request that got no reply."""


class Invocation(NamedTuple):
    """A call. Before it is decoded, its arguments may be JSON text or any other value."""

    name: Any
    arguments: Any


Step = str | list[Invocation]
"""One reply: its text, or its native calls."""


class Output(Struct, frozen=True, gc=False):
    """A model's answer: ``step`` for a single-turn row, ``turns`` for the others."""

    step: Step | None = None
    turns: list[list[Step]] | None = None
    mode: Mode = "prompt"
    """In ``fc`` mode text is only chat. In ``prompt`` mode it is decoded into calls."""
    underscore_to_dot: bool = False
    """Whether the model was shown names with underscores in place of dots."""
    return_format: ReturnFormat = "python"
    tool_call_tag: bool = False


class Failure(NamedTuple):
    error_type: str
    """The official name of the fault, or ``strict:...`` for one that only strict rules find."""
    reason: str


class Undecodable(ValueError):
    """A reply that cannot be read as calls."""


def brief(value: Any, width: int = 80) -> str:
    """A value, short enough to stand in a reason."""
    try:
        return clipped(repr(value), width)
    except (ValueError, RecursionError):
        return "a value too large to print"
