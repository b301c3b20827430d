"""A generator that is seeded only if it is used."""

import random
from collections.abc import Callable

Source = random.Random | Callable[[], random.Random]
"""A generator, or a function that makes it."""


class Chance:
    """Most tries at a row end before their first draw, and cost less than seeding does."""

    __slots__ = ("_rng",)

    def __init__(self, rng: Source) -> None:
        self._rng = rng

    @property
    def rng(self) -> random.Random:
        if not isinstance(self._rng, random.Random):
            self._rng = self._rng()
        return self._rng
