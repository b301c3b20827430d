"""What a kind is given to make one row with."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from callwright.derive.chance import Chance, Source
from callwright.derive.pool import Pool
from callwright.record import Record

T = TypeVar("T")


class Draw(Chance):
    """``rng`` is seeded by the build's seed, the kind and the parent's id."""

    __slots__ = ("pool", "turn")

    def __init__(self, rng: Source, pool: Pool, turn: int) -> None:
        self._rng = rng
        self.pool = pool
        self.turn = turn
        """Goes up by one with each row of the kind."""

    def in_turn(self, options: Sequence[T]) -> T:
        """The next of ``options``. Unlike a random choice, this uses each one equally often."""
        return options[self.turn % len(options)]


Maker = Callable[[Record, Draw], list[Record]]
"""Makes a row from a parent, or raises ``RowError`` with the reason why it cannot be done safely.

The row comes first. A calling companion may follow, where the row would otherwise differ from every
positive in some way that has nothing to do with its answer.
"""
