"""Tool calls as models write them in text."""

from callwright.syntax.parse import CALL_MARKUP, parse_calls
from callwright.syntax.shapes import ARGUMENT_KEYS, ParsedCalls, arguments_or_text
from callwright.syntax.unknown import UNKNOWN_SYNTAX

__all__ = [
    "ARGUMENT_KEYS",
    "CALL_MARKUP",
    "UNKNOWN_SYNTAX",
    "ParsedCalls",
    "arguments_or_text",
    "parse_calls",
]
