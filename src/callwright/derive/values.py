"""Where an argument's value stands in a text."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from callwright.derive.english import name_words
from callwright.text import spaced, squeezed

_QUOTES = {"'": "'", '"': '"', "`": "`", "“": "”", "‘": "’"}
_JOINED_BEFORE = re.compile(r"[\w.:/-]")
_JOINED_AFTER = re.compile(r"[\w/-]|[.,:]\w")
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def written(value: Any) -> str | None:
    """A value as a request would spell it, if it is of a kind that requests spell."""
    if isinstance(value, str):
        return value.strip()
    if value is None or isinstance(value, (bool, dict)):
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return _as_json(value) if isinstance(value, list) else str(value)


def is_id(name: str) -> bool:
    return name_words(name)[-1:] in (("id",), ("username",)) or name.lower() in ("userid", "uid")


def is_found(value: Any, text: str) -> bool:
    """Whether the value occurs in the text, even inside a word or with other punctuation."""
    return squeezed(written(value) or "") in squeezed(text)


def is_said(phrase: str, text: str) -> bool:
    """Whether the text has the phrase's words, whole and in a row."""
    return f" {spaced(phrase)} " in spelled(text)


@lru_cache(maxsize=256)
def spelled(text: str) -> str:
    """A text's words, each between spaces."""
    return f" {spaced(text)} "


def span_of(request: str, value: Any) -> tuple[int, int] | None:
    """Where the value stands, with its quotes, if it stands there once and as a whole."""
    if not (text := written(value)) or len(lowered := request.lower()) != len(request):
        return None
    spellings = [text.lower()]
    if isinstance(value, list):
        spellings.append(spellings[0].replace('"', "'"))
        spellings += [spelling.replace(", ", ",") for spelling in spellings]
    found = {span for each in spellings for span in _whole_occurrences(lowered, each)}
    if len(found) != 1:
        return None
    ((start, end),) = found
    if start and (close := _QUOTES.get(request[start - 1])):
        quote = re.match(rf"[.?!]?{close}", request[end:])
        return (start - 1, end + quote.end()) if quote else None
    return start, end


def _whole_occurrences(text: str, needle: str) -> Iterator[tuple[int, int]]:
    at = text.find(needle)
    while at >= 0:
        start, end = at - (text[at - 1 : at] in ("#", "@", "$")), at + len(needle)
        if not _JOINED_BEFORE.match(text[start - 1 : start]) and not _JOINED_AFTER.match(text, end):
            yield start, end
        at = text.find(needle, at + 1)
