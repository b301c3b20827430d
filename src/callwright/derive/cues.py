"""Looking for whole words and phrases in a text."""

import re

_BLANKED = bytes(byte if re.match(rb"\w", bytes([byte])) else 32 for byte in range(256))
_NOT_IN_A_WORD = re.compile(r"\W")


class Cues:
    """A pattern for whole words, written in lower case and with a space for any punctuation.

    It does the work of ``\\b(?:...)\\b`` with ``IGNORECASE`` in a tenth of the time, because ``re``
    can skip from one space to the next.
    """

    def __init__(self, pattern: str, *, keep_case: bool = False) -> None:
        self._search = re.compile(f" (?:{pattern}) ").search
        self._keep_case = keep_case

    def are_in(self, text: str) -> bool:
        if text.isascii():
            text = text.encode().translate(_BLANKED).decode()
        else:
            text = _NOT_IN_A_WORD.sub(" ", text)
        return self._search(f" {text if self._keep_case else text.lower()} ") is not None
