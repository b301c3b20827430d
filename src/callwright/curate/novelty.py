"""Chooses the tools that training never sees, and the groups that test them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from struct import Struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from callwright.curate.linking import Indexes, Keys, components, sharing
from callwright.record import Tool, digest, opened
from callwright.record.memo import Memo, share
from callwright.text import squeezed, words

_PLACEHOLDER = re.compile(r"func\d+")
_TELLING_WORDS = 6
_REMEMBERED_TOOLS = 500_000  # about 130 bytes each
_OVERSHOOT = 3
_MOST_OF_SET = 0.25

_PAIR = Struct("=QQ")
_identities = Memo[int, bytes](share(_REMEMBERED_TOOLS))


@dataclass(frozen=True, slots=True)
class HeldOut:
    """The tools kept from training. ``tool in held_out`` matches by name, or by what it is."""

    names: tuple[str, ...] = ()
    keys: frozenset[int] = frozenset()

    def __contains__(self, tool: Tool) -> bool:
        return not self.keys.isdisjoint(identity(tool))

    def any_of(self, tools: Iterable[Tool]) -> bool:
        return bool(self.keys) and not self.keys.isdisjoint(identities(tools))

    def __len__(self) -> int:
        return len(self.names)


class Needs(NamedTuple):
    """A line for each tool that a group cannot do without."""

    groups: Indexes
    identities: Keys
    """Two columns, as ``identity`` gives them."""
    called: NDArray[np.bool_]


class Choice(NamedTuple):
    keys: frozenset[int]
    novel: NDArray[np.bool_]
    """The groups for ``test_novel``."""
    mixed: NDArray[np.bool_]
    """The other groups that need a held-out tool, and so can only go to ``test``."""


def identity(tool: Tool) -> tuple[int, int]:
    """A hash of the tool's name, and one of its description and parameters, however spelled."""
    return _PAIR.unpack(_identities.get(tool.digest) or _identify(tool))


def _identify(tool: Tool) -> bytes:
    tool = opened(tool)
    name, described = squeezed(tool.name) or tool.name, words(tool.description)
    # A full description identifies a tool even when its parameters have been renamed.
    named = len(described) < _TELLING_WORDS
    shape = sorted((key * named, str(spec.get("type"))) for key, spec in tool.properties.items())
    by_name, by_nature = digest(name), digest((described, shape))
    if not described:
        by_nature = by_name
    elif _PLACEHOLDER.fullmatch(name):
        by_name = by_nature
    return _identities.keep(tool.digest, _PAIR.pack(by_name, by_nature))


def identities(tools: Iterable[Tool]) -> memoryview:
    """Both hashes of each tool in turn."""
    known = _identities.get
    return memoryview(b"".join([known(t.digest) or _identify(t) for t in tools])).cast("Q")


def choose_held_out(
    needs: Needs, sizes: Indexes, eligible: NDArray[np.bool_], order: Indexes, goal: int, room: int
) -> Choice:
    """Hold tools out until the groups that call only those have about ``goal`` rows.

    ``order`` ranks the groups at random. No tool is taken from a group that is not ``eligible``.
    Clusters of groups that share no tool with the rest come first. Where tools are too entangled
    for that, up to ``room`` rows that also need other tools are set aside as ``mixed``.
    """
    keys, ends = np.unique(needs.identities.ravel(), return_inverse=True)
    classes = components(len(keys), (ends[::2], ends[1::2]))
    tools = classes[ends[::2]]
    held = np.zeros(len(keys), bool)

    clusters = components(len(sizes), sharing(tools, needs.groups))
    taken = _whole_clusters(clusters, needs.groups[needs.called], sizes, eligible, order, goal)
    held[tools[needs.called & taken[clusters[needs.groups]]]] = True
    novel, mixed = _place(needs, held[tools], len(sizes))
    if 2 * (have := int(sizes[novel].sum())) < goal:
        free = ~novel[needs.groups]
        lines = needs.groups[free].tolist(), tools[free].tolist(), needs.called[free].tolist()
        held[_entangled(*lines, sizes.tolist(), eligible, order, goal - have, room)] = True
        novel, mixed = _place(needs, held[tools], len(sizes))
    return Choice(frozenset(keys[held[classes]].tolist()), novel, mixed)


def _place(
    needs: Needs, held: NDArray[np.bool_], count: int
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    touched = np.bincount(needs.groups[held], minlength=count) > 0
    calls_seen = np.bincount(needs.groups[needs.called & ~held], minlength=count) > 0
    return touched & ~calls_seen, touched & calls_seen


def _whole_clusters(
    clusters: Indexes,
    callers: Indexes,
    sizes: Indexes,
    eligible: NDArray[np.bool_],
    order: Indexes,
    goal: int,
) -> NDArray[np.bool_]:
    """The clusters to take, marked at their first group."""
    weights = np.bincount(clusters, sizes, len(sizes))
    usable = np.zeros(len(sizes), bool)
    usable[clusters[callers]] = True
    usable[clusters[~eligible]] = False
    candidates = order[usable[order]]
    taken, left = np.zeros(len(sizes), bool), goal
    for cluster, weight in zip(candidates.tolist(), weights[candidates].tolist(), strict=True):
        if weight <= left:
            taken[cluster], left = True, left - weight
    if len(candidates) and not taken.any():
        smallest = candidates[weights[candidates].argmin()]
        taken[smallest] = weights[smallest] <= min(_OVERSHOOT * goal, _MOST_OF_SET * sizes.sum())
    return taken


def _entangled(
    groups: Sequence[int],
    tools: Sequence[int],
    called: Sequence[bool],
    sizes: Sequence[int],
    eligible: NDArray[np.bool_],
    order: Indexes,
    goal: int,
    room: int,
) -> list[int]:
    """Tools to hold out: all that one group calls, then all of another's, while they fit."""
    calls: defaultdict[int, list[int]] = defaultdict(list)
    users: defaultdict[int, list[int]] = defaultdict(list)
    for group, tool, is_call in zip(groups, tools, called, strict=True):
        users[tool].append(group)
        if is_call:
            calls[group].append(tool)
    held: set[int] = set()
    refused: set[int] = set()
    mixed: set[int] = set()
    for seed in order.tolist():
        wanted = set(calls.get(seed, ())) - held
        if not wanted or not refused.isdisjoint(wanted):
            continue
        touched = {group for tool in wanted for group in users[tool]}
        novel = {g for g in touched if all(t in held or t in wanted for t in calls.get(g, ()))}
        gained = sum(sizes[g] for g in novel)
        spilled = sum(sizes[g] for g in touched - mixed) - gained
        if gained > goal or spilled > room or not eligible[list(touched)].all():
            # Giving up on the most used tool keeps the search linear.
            refused.add(max(sorted(wanted), key=lambda tool: len(users[tool])))
            continue
        held |= wanted
        mixed.update(touched)
        mixed.difference_update(novel)
        goal, room = goal - gained, room - spilled
        if goal <= 0:
            break
    return sorted(held)
