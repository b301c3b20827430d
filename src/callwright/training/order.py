"""The order of a run's examples, in which each stretch of ``batch_size`` is one step.

A negative that shares a step with its positive cancels what the two have in common, and leaves the
gradient of what tells them apart. A row with swapped values would only repeat its parent's, so it
is placed by itself.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from random import Random

from callwright.seeding import rng
from callwright.training.examples import Example
from callwright.training.settings import Settings

Family = list[int]

# How far ahead to look for a family that fits the rest of a step.
_LOOK_AHEAD = 256


def plan(examples: Sequence[Example], settings: Settings) -> list[int]:
    """Indices into ``examples``. Each whole epoch has each of them once."""
    size, order = settings.batch_size, list[int]()
    if settings.together:
        families = list(_families(examples, size))
    else:
        families = [[index] for index in range(len(examples))]
    for epoch in range(math.ceil(settings.epochs)):
        random = rng(settings.seed, "train", epoch)
        random.shuffle(shuffled := list(families))
        _pack(_spread(shuffled, examples, random) if settings.together else shuffled, size, order)
    return order[: max(1, round(settings.epochs * len(examples)))]


def _families(examples: Sequence[Example], size: int) -> Iterator[Family]:
    """Groups. One that is too large for a step falls into a row with all that came from it."""
    parents = {example.row: example.parent for example in examples}

    def ancestor(index: int) -> str:
        row, seen = examples[index].row, set()
        while row not in seen and (parent := parents.get(row)):
            seen.add(row)
            row = parent
        return row

    yield from ([index] for index, example in enumerate(examples) if example.repeats_parent)
    others = [index for index, example in enumerate(examples) if not example.repeats_parent]
    for group in _gathered(others, lambda index: examples[index].group):
        for family in [group] if len(group) <= size else _gathered(group, ancestor):
            pieces = math.ceil(len(family) / size)
            # Dealt in turn, so that each piece gets calls and refusals alike.
            family.sort(key=lambda index: _abstains(examples[index]))
            yield from (family[start::pieces] for start in range(pieces))


def _gathered(indices: Sequence[int], key: Callable[[int], str]) -> list[Family]:
    found = defaultdict(list)
    for index in indices:
        found[key(index)].append(index)
    return list(found.values())


def _abstains(example: Example) -> bool:
    return any(not decision.calls for decision in example.decision_tokens)


def _spread(families: list[Family], examples: Sequence[Example], random: Random) -> list[Family]:
    """Families with a negative at even distances, so that steps are alike in their decisions."""
    sorts: tuple[list[Family], list[Family]] = ([], [])
    for family in families:
        sorts[any(_abstains(examples[index]) for index in family)].append(family)
    placed = [
        ((rank + random.random()) / len(sort), family)
        for sort in sorts
        for rank, family in enumerate(sort)
    ]
    return [family for _, family in sorted(placed)]


def _pack(families: list[Family], size: int, order: list[int]) -> None:
    """Fill each step with whole families. One is cut only if no other fits what is left."""
    waiting = deque(families)
    while waiting:
        room = size - len(order) % size
        ahead = range(min(len(waiting), _LOOK_AHEAD))
        at = next((at for at in ahead if len(waiting[at]) <= room), 0)
        order += waiting[at]
        del waiting[at]
