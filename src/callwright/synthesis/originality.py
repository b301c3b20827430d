"""Keeps new rows from repeating a test row, by the measures that ``decontaminate`` uses."""

from collections.abc import Sequence

from callwright.curate.overlap import DEFAULTS
from callwright.curate.paraphrase import credible
from callwright.embed import load_embedder
from callwright.embed.neighbours import ROUNDING, Index
from callwright.record import Record
from callwright.text import spaced, words
from callwright.text.containment import RunIndex

_RUN = 4
_SMALL_TALK_WORDS = 7


class Tests:
    """The requests of a benchmark's rows."""

    def __init__(self, records: Sequence[Record]) -> None:
        rows = {_plain(text): (record.id, text) for record in records for text in _asked(record)}
        self._places = {plain: at for at, plain in enumerate(rows)}
        self._rows = list(rows.values())
        self._embedder = load_embedder()
        self._runs = RunIndex.of(list(rows), _RUN)
        self._vectors = Index.of(self._embedder.embed([text for _, text in self._rows]))

    def copied_by(self, record: Record) -> str | None:
        """The id of a test row that this one repeats or paraphrases."""
        texts = _asked(record)
        if not texts or not self._rows:
            return None
        found = [self._places[plain] for plain in map(_plain, texts) if plain in self._places]
        found += [
            at for _, at, _ in self._runs.matches(list(map(spaced, texts)), DEFAULTS.threshold)
        ]
        nearest, cosines = self._vectors.nearest(self._embedder.embed(texts))
        found += [
            at
            for text, at, cosine in zip(texts, nearest.tolist(), cosines.tolist(), strict=True)
            if cosine >= DEFAULTS.semantic_threshold - ROUNDING
            and credible(self._embedder, text, self._rows[at][1])
        ]
        return self._rows[found[0]][0] if found else None


def _asked(record: Record) -> list[str]:
    """The user's turns, less follow-ups such as "yes please" that fit anywhere."""
    turns = [m.content for m in record.messages if m.role == "user" and m.content]
    return turns[:1] + [turn for turn in turns[1:] if len(words(turn)) > _SMALL_TALK_WORDS]


def _plain(text: str) -> str:
    return spaced(text) or text
