"""Rows as checked tokens in memory, with an account of those that are left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from callwright import progress
from callwright.dataset.parts import Part, count_rejects, stage
from callwright.dataset.sources import Source
from callwright.dataset.splits import InputSplits, stated_splits
from callwright.engine import Engine
from callwright.errors import RowError
from callwright.record import SWAP_VALUES, Record, digest, replace
from callwright.render.samples import (
    IGNORED,
    DecisionToken,
    Sample,
    Tokenized,
    tokenize_for_training,
)
from callwright.render.setup import Setup
from callwright.render.tokenize import TOKENS_VERSION
from callwright.training.settings import Method


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: NDArray[np.int32]
    trained: NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Example:
    row: str
    group: str
    parent: str | None
    sides: tuple[Tokens, ...]
    """One for SFT. For DPO, the chosen and the rejected."""
    decision_tokens: tuple[DecisionToken, ...]
    catalogue: int = 0
    """A hash of its tools and system prompt, with which its tokens begin."""
    repeats_parent: bool = False
    """Whether it is its parent with other values, and so has much the same gradient."""


@dataclass(slots=True)
class Examples:
    items: list[Example] = field(default_factory=list)
    kinds: Counter[str] = field(default_factory=Counter)
    """The rows that are used."""
    sources: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    """The same, by source and licence."""
    tool_lists: Counter[int] = field(default_factory=Counter)
    """The same, by a hash of the tools on offer."""
    rejected: Counter[str] = field(default_factory=Counter)
    changed: Counter[str] = field(default_factory=Counter)
    reject_lines: list[bytes] = field(default_factory=list)
    change_lines: list[bytes] = field(default_factory=list)

    def sides(self) -> Iterator[Tokens]:
        return (side for item in self.items for side in item.sides)

    def has_fixed_catalogue(self) -> bool:
        """Whether most rows offer the same tools. Their system prompts may differ, as by a date."""
        return 2 * max(self.tool_lists.values(), default=0) > self.tool_lists.total()

    def decisions(self) -> Counter[bool]:
        """The turns that could call, by whether they do."""
        return Counter(decision.calls for item in self.items for decision in item.decision_tokens)


def fingerprint(train: Examples, val: Examples) -> str:
    """Changes with any token, mask or family."""
    digest = xxhash.xxh3_128(b"%d" % len(train.items))
    for item in train.items + val.items:
        sizes = [len(side.ids) for side in item.sides]
        digest.update(msgspec.json.encode((item.row, item.group, item.parent, sizes)))
        for side in item.sides:
            digest.update(side.ids.astype("<i4").tobytes() + side.trained.tobytes())
    return digest.hexdigest()


def load_examples(
    sources: Sequence[Source],
    setup: Setup,
    method: Method,
    engine: Engine,
    folder: Path,
    *,
    held_out: bool = False,
) -> Examples:
    """``folder`` is made, for scratch files. Rows that are ``held_out`` may be of any splits."""
    folder.mkdir()
    staged = stage(sources, folder, engine, stated_splits)
    parts = staged.parts
    if not held_out:
        InputSplits(sources, parts, staged.keys).refuse_mixed()
    total = Examples(rejected=Counter(count_rejects(parts)))
    done = zip(parts, engine.map(partial(_of_part, setup, method), parts), strict=True)
    for part, made in progress.track("tokenising", done, len(parts)):
        total.items += made.items
        total.kinds += made.kinds
        total.sources += made.sources
        total.tool_lists.update(made.tool_lists)
        total.rejected += made.rejected
        total.changed += made.changed
        total.reject_lines += [part.rejects_path.read_bytes(), *made.reject_lines]
        total.change_lines += made.change_lines
    return total


def _of_part(setup: Setup, method: Method, part: Part) -> Examples:
    made = Examples()
    for entry in part.entries():
        record = entry.record
        try:
            tokenized = _tokenized(record, setup, method)
        except RowError as error:
            reject = entry.reject("train", error.reason, error.message, error.path)
            made.reject_lines.append(reject.to_line())
            made.rejected[error.reason] += 1
            continue
        parent = next(iter(record.origin.parents), None)
        system = [turn.content for turn in record.messages[:1] if turn.role == "system"]
        catalogue = digest(([bytes(t.json) for t in record.tools], record.tool_style, system))
        for sample in tokenized.samples:
            sides = tuple(_compact(side) for side in (sample, tokenized.rejected_side) if side)
            made.items.append(
                Example(
                    row=record.id,
                    group=record.group,
                    parent=parent,
                    sides=sides,
                    decision_tokens=sample.decision_tokens,
                    catalogue=catalogue,
                    repeats_parent=SWAP_VALUES in record.origin.steps,
                )
            )
        made.kinds[record.kind] += 1
        made.tool_lists[digest(sorted(tool.digest for tool in record.tools))] += 1
        made.sources[record.origin.source, record.origin.license] += 1
        if tokenized.changes:
            line = {"version": TOKENS_VERSION, "id": record.id, "changes": tokenized.changes}
            made.change_lines.append(msgspec.json.encode(line) + b"\n")
            made.changed.update(list(tokenized.changes))
    return made


def _tokenized(record: Record, setup: Setup, method: Method) -> Tokenized:
    if method == "dpo" and not record.mistake:
        raise RowError("not_a_pair", "DPO needs a rejected side, and the row has none")
    if method == "dpo" or not record.mistake:
        return tokenize_for_training(record, setup)
    tokenized = tokenize_for_training(replace(record, mistake=None), setup)
    tokenized.changes["rejected_side"] = "SFT trains the chosen side alone"
    return tokenized


def _compact(sample: Sample) -> Tokens:
    return Tokens(np.array(sample.input_ids, np.int32), np.array(sample.labels) != IGNORED)
