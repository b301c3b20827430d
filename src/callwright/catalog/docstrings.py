"""What a Python docstring says of a function or a class, and of its parameters."""

import re
from contextlib import suppress

from callwright.record import Json
from callwright.schema.normalize import parse_type
from callwright.syntax.literals import BrokenError, whole_value

_CHOICES = re.compile(r"\(choices: (\[.*\])\)$")  # as transformers' get_json_schema reads an enum


def read_docstring(text: str) -> tuple[str, dict[str, Json]]:
    """The description, and what is said of each parameter, in Google, NumPy or Sphinx style."""
    import docstring_parser

    parsed = docstring_parser.parse(text)
    notes = {}
    for parameter in parsed.params:
        said = " ".join((parameter.description or "").split())
        typed = dict(parse_type(parameter.type_name or "")[0] or {})
        if choices := _CHOICES.search(said):
            with suppress(BrokenError):
                typed["enum"], said = whole_value(choices[1]), said[: choices.start()].rstrip()
        notes[parameter.arg_name.lstrip("*")] = typed | ({"description": said} if said else {})
    return (parsed.description or "").strip(), notes
