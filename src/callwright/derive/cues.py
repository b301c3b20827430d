"""Looking for whole words and phrases in a text."""

import re
from functools import lru_cache

from callwright.text.automaton import finder

_BLANKED = bytes(byte if re.match(rb"\w", bytes([byte])) else 32 for byte in range(256))
_LOWERED = _BLANKED.lower()
_NOT_IN_A_WORD = re.compile(r"\W")


class Cues:
    """A pattern for whole words, written in lower case and with a space for any punctuation."""

    def __init__(self, pattern: str, *, keep_case: bool = False) -> None:
        self._occurs = finder(f" (?:{pattern}) ".replace(r"\w", "[^ ]"))
        self._prepare = _blanked if keep_case else _lowered

    def are_in(self, text: str) -> bool:
        return self._occurs(self._prepare(text))


@lru_cache(maxsize=8)
def _blanked(text: str) -> str:
    if text.isascii():
        return f" {text} ".encode().translate(_BLANKED).decode()
    return f" {_NOT_IN_A_WORD.sub(' ', text)} "


@lru_cache(maxsize=8)
def _lowered(text: str) -> str:
    if text.isascii():
        return f" {text} ".encode().translate(_LOWERED).decode()
    return _blanked(text).lower()
