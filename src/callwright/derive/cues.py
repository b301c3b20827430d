"""Looking for whole words and phrases in a text."""

import re

from callwright.text.automaton import finder

_BLANKED = bytes(byte if re.match(rb"\w", bytes([byte])) else 32 for byte in range(256))
_NOT_IN_A_WORD = re.compile(r"\W")


class Cues:
    """A pattern for whole words, written in lower case and with a space for any punctuation."""

    def __init__(self, pattern: str, *, keep_case: bool = False) -> None:
        self._occurs = finder(f" (?:{pattern}) ".replace(r"\w", "[^ ]"))
        self._keep_case = keep_case
        self._table = _BLANKED if keep_case else _BLANKED.lower()

    def are_in(self, text: str) -> bool:
        if text.isascii():
            return self._occurs(f" {text} ".encode().translate(self._table).decode())
        text = _NOT_IN_A_WORD.sub(" ", text)
        return self._occurs(f" {text if self._keep_case else text.lower()} ")
