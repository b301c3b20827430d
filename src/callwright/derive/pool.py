"""What one split lends to the rows derived in it: distractors, and other rows to join.

Nothing crosses splits, so a derived row cannot leak a test row or a held-out tool into training.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from callwright.derive.catalogue import Catalogue
from callwright.derive.english import name_words
from callwright.derive.likeness import forget_profiles
from callwright.derive.positive import Positive, positive_of
from callwright.errors import RowError
from callwright.record import Message, Record, Tool, decode_sealed

POOL_ROWS = 4000
_CATALOGUE_TOOLS = 3000
_ROWS_IN_A_RUN = 128


def pool_rows(split: str) -> int:
    """The most rows that a split lends. A worker holds every split's pool at once."""
    return POOL_ROWS if split == "train" else POOL_ROWS // 4


class Pool:
    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records
        self._catalogues: dict[int, Catalogue] = {}

    @cached_property
    def tools(self) -> list[Tool]:
        return list({tool.digest: tool for r in self._records for tool in r.tools}.values())

    def catalogue(self, turn: int) -> Catalogue:
        """The tools in which a row looks for distractors.

        A large pool is dealt into several catalogues, which runs of rows take in turn. A search
        then costs the same whatever the pool's size, and every tool is still used.
        """
        count = max(1, len(self.tools) // _CATALOGUE_TOOLS)
        number = turn // _ROWS_IN_A_RUN % count
        if number not in self._catalogues:
            self._catalogues[number] = Catalogue(self.tools[number::count])
        return self._catalogues[number]

    @cached_property
    def positives(self) -> list[Positive]:
        """Requests that one call answers."""
        return _single_calls(self._records)

    @cached_property
    def exchanges(self) -> list[tuple[Positive, tuple[Message, ...]]]:
        """Those positives that go on to a result and a reply, with all four messages."""
        found = []
        for positive in _single_calls([r for r in self._records if len(r.messages) >= 4]):
            start = len(positive.before)
            turns = positive.record.messages[start : start + 4]
            roles = [message.role for message in turns]
            if roles == ["user", "assistant", "tool", "assistant"] and not turns[3].tool_calls:
                found.append((positive, turns))
        return found

    def values(self, parameter: str) -> list[str]:
        """The texts that gold calls give to parameters of this name."""
        return self._values.get("".join(name_words(parameter)), [])

    @cached_property
    def _values(self) -> dict[str, list[str]]:
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for call in (call for record in self._records for call in record.gold_calls):
            for name, value in call.arguments.items() if isinstance(call.arguments, dict) else ():
                if isinstance(value, str):
                    found["".join(name_words(name))][value] = None
        return {name: list(values) for name, values in found.items()}


@lru_cache(maxsize=4)
def load_pool(path: Path) -> Pool:
    """The pool in a record file, built once in each worker."""
    with path.open("rb") as file:
        return Pool([decode_sealed(line) for line in file])


def forget_pools() -> None:
    """Once no more rows are derived, this frees a third of a worker's memory for the last steps."""
    load_pool.cache_clear()
    forget_profiles()


def _single_calls(records: Sequence[Record]) -> list[Positive]:
    found = []
    for record in records:
        with suppress(RowError):
            found.append(positive_of(record))
    return [positive for positive in found if len(positive.calls) == 1]
