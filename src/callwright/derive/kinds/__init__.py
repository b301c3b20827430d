"""The kinds of derived row. Each module declares its makers, checks and shares in ``KINDS``."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from callwright.derive.decision_point import DecisionPoint, request_points
from callwright.derive.pool import Pool
from callwright.derive.rewriter import Editor
from callwright.record import Record


@dataclass(frozen=True, slots=True)
class Draw:
    """What a kind is given to make one row with."""

    rng: random.Random
    """Seeded by the build's seed, the kind and the parent's id."""
    pool: Pool
    editor: Editor
    is_catalogue: bool = False
    """Whether the set has one fixed tool list and system prompt."""


@dataclass(frozen=True, slots=True)
class Kind:
    name: str
    summary: str
    share: float
    """Its default share of a set whose rows have tool lists of their own."""
    catalogue_share: float = 0
    """Its default share of a fixed catalogue: 0 if it alters the tools or the system prompt."""
    make: Callable[[DecisionPoint, Draw], Record] | None = None
    """Raises ``RowError`` with the reason why no row can be made safely. Environments make the
    kinds that have none."""
    check: Callable[[Record, DecisionPoint, Draw], None] | None = None
    """Raises ``RowError`` if the finished row's label may be wrong, whatever its maker believed."""
    points: Callable[[Record], list[DecisionPoint]] = request_points
    """The turns of a parent that it can start from."""
    abstains: bool = False
    """Whether its gold makes no call."""
    is_twin: bool = False
    """Twins are made last, from source and derived rows alike."""
    needs_one_call: bool = False
    """Few parents give such a row. These kinds try the same ones first, so each is read once."""
    rows_per_parent: int = 1
    is_for_training_only: bool = False
    most_rows: int | None = None
    """Past this many, its rows would only repeat themselves. A recipe's share or cap lifts it."""
