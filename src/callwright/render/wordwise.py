"""Tokenises each distinct word once, for the tokenizers that never join two words."""

import re
from functools import reduce
from itertools import chain, product
from operator import iadd
from typing import Any

from callwright.record.memo import Memo

_BETWEEN_WORDS = re.compile(" (?<=[!-~] )(?=[!-~])")
_PRINTABLE = [chr(code) for code in range(ord("!"), ord("~") + 1)]
_KEPT_BYTES = 32 << 20


class Wordwise(Memo[str, list[int]]):
    """By word, the ids of a space and that word."""

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(_KEPT_BYTES)
        self._tokenizer = tokenizer
        self._may_cut = _keeps_words_apart(tokenizer)

    def __missing__(self, word: str) -> list[int]:
        ids = self._whole(f" {word}")
        return self.keep(word, ids, 200 + 40 * len(ids))

    def encode(self, text: str) -> list[int]:
        """The ids that the tokenizer would give for the whole text."""
        first, *words = _BETWEEN_WORDS.split(text) if self._may_cut else [text]
        return reduce(iadd, map(self.__getitem__, words), self._whole(first))

    def _whole(self, text: str) -> list[int]:
        (encoded,) = self._tokenizer.encode_batch_fast([text], add_special_tokens=False)
        ids: list[int] = encoded.ids
        return ids


def _keeps_words_apart(tokenizer: Any) -> bool:
    """Whether a space between two printable ASCII characters always starts afresh.

    The model sees only what the pre-tokenizer has cut, which is tried on every such pair.
    """
    splitter, normalizer = tokenizer.pre_tokenizer, tokenizer.normalizer
    if splitter is None or not (normalizer is None or type(normalizer).__name__ == "NFC"):
        return False
    for token in tokenizer.get_added_tokens_decoder().values():
        if token.rstrip or token.content == " " or re.search("[!-~] | [!-~]", token.content):
            return False

    def cut(text: str) -> list[str]:
        return [piece for piece, _ in splitter.pre_tokenize_str(text)]

    words = [
        "the",
        "first",
        "Word",
        "12",
        "34",
        *chain.from_iterable(product(_PRINTABLE, repeat=2)),
    ]
    apart = {word: cut(f" {word}") for word in set(words)}
    return cut(" ".join(words)) == [
        *cut(words[0]),
        *chain.from_iterable(map(apart.__getitem__, words[1:])),
    ]
