"""Chooses the tools that training never sees, and the groups that test them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from struct import Struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from callwright.curate.components import Indexes, Keys, components, sharing
from callwright.embed import load_embedder
from callwright.record import Tool, digest, opened
from callwright.record.memo import Memo, share
from callwright.text import name_words, words

_PLACEHOLDER = re.compile(r"func\d+")
_NUMBER = re.compile(r"(?<![v\d])\d+")  # but not a version
# Verbs that only say that a tool returns its subject: "sum" and "calculate_sum" are one tool.
_RETURNS = frozenset(
    words("calc calculate check compute determine fetch find get is list lookup query retrieve")
)
_SUFFIXES = ("api", "endpoint", "function", "tool")
_TELLING_WORDS = 6
_EMBEDDED_WORDS = 30
_ALIKE = 0.75  # the mean cosine of two tools' names and of their descriptions
_STEM = 4
_MOST_SHARING_A_WORD = 2000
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
    synonyms: Indexes | None = None
    """For each line, a line whose tool means the same. Such tools are held out together."""


class Choice(NamedTuple):
    keys: frozenset[int]
    novel: NDArray[np.bool_]
    """The groups for ``test_novel``."""
    mixed: NDArray[np.bool_]
    """The other groups that need a held-out tool, and so can only go to ``test``."""


def identity(tool: Tool) -> tuple[int, int]:
    """A hash of the subject of the tool's name, and one of its description and parameters."""
    return _PAIR.unpack(_identities.get(tool.digest) or _identify(tool))


def _subject(name: str) -> list[str]:
    """The words of a name, less those at either end that add nothing.

    Only the last keeps its plural: ``orders_total`` is ``order_total``, but ``orders`` is a list.
    """
    said = list(name_words(name))
    kept = list(dropwhile(_RETURNS.__contains__, said)) or said
    while len(kept) > 1 and kept[-1] in _SUFFIXES:
        kept.pop()
    return [*(word.removesuffix("s") if len(word) > 3 else word for word in kept[:-1]), *kept[-1:]]


def _identify(tool: Tool) -> bytes:
    tool = opened(tool)
    name, described = "".join(_subject(tool.name)) or tool.name, words(tool.description)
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


def synonyms(tools: Sequence[tuple[str, str]]) -> Indexes:
    """For each name and description, the first one that means the same, directly or by a chain.

    Only tools whose names share the start of a word are compared. Names with different numbers,
    such as ``sha1`` and ``sha256``, are different tools.
    """
    subjects = [_subject(name) for name, _ in tools]
    blocks: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, subject in enumerate(subjects):
        numbers = _NUMBER.findall(" ".join(subject))
        for stem in dict.fromkeys([word[:_STEM] for word in subject]):
            blocks[stem, *numbers].append(index)
    compared = [np.array(b) for b in blocks.values() if 1 < len(b) <= _MOST_SHARING_A_WORD]
    if not compared:
        return np.arange(len(tools))
    embed, vectors = load_embedder(None, None).embed, np.empty(0, np.float16)
    for start in range(0, len(tools), _MOST_SHARING_A_WORD):
        batch = slice(start, start + _MOST_SHARING_A_WORD)
        names = [" ".join(subject) for subject in subjects[batch]]
        texts = [" ".join(words(text)[:_EMBEDDED_WORDS]) for _, text in tools[batch]]
        both = np.hstack([embed(names), embed([t or n for t, n in zip(texts, names, strict=True)])])
        if not start:
            vectors = np.empty((len(tools), both.shape[1]), np.float16)
        vectors[batch] = both
    links = []
    for block in compared:
        own = vectors[block].astype(np.float32)
        left, right = np.nonzero(own @ own.T >= 2 * _ALIKE)
        if len(left) > len(block):
            links.append((block, block[components(len(block), (left, right))]))
    return components(len(tools), *links) if links else np.arange(len(tools))


def choose_held_out(
    needs: Needs, sizes: Indexes, eligible: NDArray[np.bool_], order: Indexes, goal: int, room: int
) -> Choice:
    """Hold tools out until the groups that call only those have about ``goal`` rows.

    ``order`` ranks the groups at random. No tool is taken from a group that is not ``eligible``.
    Clusters of groups that share no tool with the rest come first. Where tools are too entangled
    for that, up to ``room`` rows that also need other tools are set aside as ``mixed``.
    """
    keys, ends = np.unique(needs.identities.ravel(), return_inverse=True)
    names = ends[::2]
    same = names if needs.synonyms is None else names[needs.synonyms]
    classes = components(len(keys), (names, ends[1::2]), (names, same))
    tools = classes[names]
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
