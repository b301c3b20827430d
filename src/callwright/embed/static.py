"""The default embedder: the mean of WordLlama's token vectors."""

import json
from array import array
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from callwright.embed.vectors import Vectors, unit
from callwright.errors import CallwrightError

_MOST_WORDS = 200_000


class StaticEmbedder:
    """Reads the two files in the ``wordllama`` wheel, and so needs no network.

    The package is never imported: that is slow, and it configures the root logger.
    """

    def __init__(self) -> None:
        from tokenizers import Tokenizer

        spec = find_spec("wordllama")
        root = Path(spec.origin).parent if spec and spec.origin else Path("wordllama")
        weights = root / "weights" / "l2_supercat_256.safetensors"
        vocabulary = root / "tokenizers" / "l2_supercat_tokenizer_config.json"
        if not (weights.is_file() and vocabulary.is_file()):
            raise CallwrightError(
                "The default embedder's files are missing. "
                'Install them with: pip install "wordllama>=0.4,<0.5"'
            )
        self._table = _read_table(weights)
        self._tokenizer = Tokenizer.from_file(str(vocabulary))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._word_ids = lru_cache(_MOST_WORDS)(self._encoded)

    def embed(self, texts: Sequence[str]) -> Vectors:
        sums = np.zeros((len(texts), self._table.shape[1]), np.float32)
        for row, text in enumerate(texts):
            np.add.reduce(self._table.take(self._ids(text), axis=0), out=sums[row])
        return unit(sums)

    def _ids(self, text: str) -> NDArray[np.uint16]:
        """No token joins two words, so each word is tokenised once.

        Runs of spaces have tokens of their own, and a special token starts the text anew.
        """
        words = text.split(" ")
        if "" in words or "<" in text or "▁" in text:
            return np.frombuffer(self._encoded(text), np.uint16)
        return np.frombuffer(b"".join(map(self._word_ids, words)), np.uint16)

    def _encoded(self, text: str) -> bytes:
        return array("H", self._tokenizer.encode(text, add_special_tokens=False).ids).tobytes()


def _read_table(path: Path) -> NDArray[np.float32]:
    """The one float16 matrix in a safetensors file: a length, a JSON header, then the data."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        shape = header["embedding.weight"]["shape"]
        return np.frombuffer(file.read(), "<f2").reshape(shape).astype(np.float32)
