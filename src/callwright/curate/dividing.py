"""Carries a split out: copies each row to its split's part, and mends the few that need it."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from callwright.curate.allotment import NOVEL, SPLITS, TRAIN, VAL
from callwright.curate.linking import Indexes
from callwright.curate.novelty import HeldOut
from callwright.dataset.parts import Part, write_lines
from callwright.record import Record, decode_sealed, encode, replace

STRIP_STEP = "strip_held_out_tools"


class Plan(NamedTuple):
    """What becomes of one part's rows."""

    part: Part
    splits: Indexes
    regrouped: dict[int, str]
    """The new group of each row that has one."""
    labels: list[tuple[str, str]]
    label_of: Indexes
    """Each row's source and kind, as an index into ``labels``."""
    offered: Path
    """A stored array: a row, and the identity of a tool that it offers."""


class Divided(NamedTuple):
    parts: dict[str, Part]
    stripped: list[int]
    """For each row that lost held-out tools, how many."""
    unseen: set[str]
    """The tools that ``test_novel`` calls."""


def divide(folder: Path, held_out: HeldOut, seed: int, task: tuple[int, list[Plan]]) -> Divided:
    """The plans are for parts of one input, and give one part for each split."""
    number, plans = task
    done = Divided({}, [], set())
    lines = [line for plan in plans for line in _mended(plan, held_out, done)]
    labels = [plan.labels[index] for plan in plans for index in plan.label_of.tolist()]
    splits = np.concatenate([plan.splits for plan in plans])
    numbers = np.concatenate([plan.part.lines for plan in plans])
    hashes = np.concatenate([plan.part.id_hashes for plan in plans])
    for split, name in enumerate(SPLITS):
        if rows := np.flatnonzero(splits == split).tolist():
            done.parts[name] = write_lines(
                folder / f"split-{name}-{number:06}.jsonl",
                plans[0].part.file,
                [lines[row] for row in rows],
                numbers[rows],
                hashes[rows],
                Counter([labels[row] for row in rows]),
                seed,
            )
    return done


def _mended(plan: Plan, held_out: HeldOut, done: Divided) -> list[bytes]:
    lines, offered = plan.part.encoded(), np.load(plan.offered)
    for row in np.flatnonzero(plan.splits == NOVEL).tolist():
        done.unseen.update(
            call.name for m in decode_sealed(lines[row]).messages for call in m.tool_calls
        )
    is_held = np.fromiter(map(held_out.keys.__contains__, offered[:, 1:].ravel().tolist()), bool)
    holders = offered[is_held.reshape(-1, 2).any(axis=1), 0].tolist()
    to_strip = {row for row in holders if plan.splits[row] in (TRAIN, VAL)}
    for row in sorted(to_strip | plan.regrouped.keys()):
        record = decode_sealed(lines[row])
        changed = _stripped(record, held_out) if row in to_strip else record
        if lost := len(record.tools) - len(changed.tools):
            done.stripped.append(lost)
        lines[row] = encode(replace(changed, group=plan.regrouped.get(row, record.group)))
    return lines


def _stripped(record: Record, held_out: HeldOut) -> Record:
    tools = tuple([tool for tool in record.tools if tool not in held_out])
    origin = replace(record.origin, steps=(*record.origin.steps, STRIP_STEP))
    return replace(record, tools=tools, origin=origin)
