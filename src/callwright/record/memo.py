"""A bounded cache that stays useful when there is more to remember than it can hold."""

import os
from collections import deque
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

POOL_SIZE = "CALLWRIGHT_POOL_SIZE"
"""The environment variable by which a worker knows how many share its machine."""

_OFFERS_PER_ADMISSION = 32


def share(room: int) -> int:
    """This process's part of the room that all workers have together. It is at most half."""
    size = os.environ.get(POOL_SIZE, "")
    return room // max(2, int(size) if size.isdecimal() else 1)


class Memo(dict[K, V]):
    """Read it as a dict, and write to it with ``keep``.

    Once full, it takes only one in many of the values offered, in place of the oldest. Evicting on
    every miss would cost more than the hits save, while a value in frequent use still gets in.
    """

    __slots__ = ("_held", "_offers", "_sizes", "room")

    def __init__(self, room: int) -> None:
        self.room = room
        """What is left of the total size that it may hold."""
        self._held: deque[K] = deque()
        self._sizes: deque[int] = deque()
        self._offers = 0

    def keep(self, key: K, value: V, size: int = 1) -> V:
        """Offer a value, and return it."""
        if size > self.room:
            self._offers += 1
            if self._offers % _OFFERS_PER_ADMISSION:
                return value
        self[key] = value
        self._sizes.append(size)
        self._held.append(key)
        self.room -= size
        while self.room < 0 and self._held:
            self.pop(self._held.popleft(), None)
            self.room += self._sizes.popleft()
        return value
