"""The ``stats`` verb: what a dataset holds, in one pass and bounded memory."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from callwright import progress
from callwright.counts import commonest_first
from callwright.curate.components import distinct
from callwright.dataset.ids import id_hash
from callwright.dataset.reading import read_shard
from callwright.dataset.rejects import Reject
from callwright.dataset.shards import Shard, shards
from callwright.dataset.sources import find_sources
from callwright.engine import Engine
from callwright.errors import RowError
from callwright.files.paths import Inputs, PathLike
from callwright.record import Record
from callwright.render.samples import at_full_length
from callwright.render.setup import Setup, prepare_if_named, tool_cost

_MOST_CALLED = 10
_LISTED_REJECTS = 3
_PER_ROW = ("messages", "user_turns", "trained_turns", "tools", "calls")
_LENGTHS = ("row", "tools", "user", "assistant", "results")
_TOKEN_LENGTHS = ("sample", "trained", "tools")


@dataclass(frozen=True, slots=True)
class Spread:
    """``median`` and ``p95`` are values that occur, by the nearest rank."""

    min: int = 0
    median: int = 0
    mean: float = 0.0
    p95: int = 0
    max: int = 0
    total: int = 0


@dataclass(frozen=True, slots=True)
class ToolCounts:
    definitions: int
    """Distinct by name, description and parameters."""
    names: int
    called: int
    """Distinct names that trained turns call."""
    most_called: dict[str, int]


@dataclass(frozen=True, slots=True)
class ToolCost:
    name: str
    tokens: int
    """What it adds to a prompt, as the template prints it."""
    rows: int


@dataclass(frozen=True, slots=True)
class TokenCounts:
    """Lengths in a model's tokens, before any tool is dropped to fit."""

    max_length: int | None
    too_long: int
    """Rows with a sample over ``max_length``."""
    refused: dict[str, int]
    """Rows that fail a check of ``tokenize``, by reason. They have no length."""
    lengths: dict[str, Spread]
    """Of each ``sample``, of its ``trained`` part, of each row's ``tools`` and of each ``tool``."""
    tools: list[ToolCost]
    """Each distinct definition that the template can print, the dearest first."""


@dataclass(frozen=True, slots=True)
class StatsResult:
    rows: int
    groups: int
    pairs: int
    """Rows that have a rejected side."""
    rejected: dict[str, int]
    """Rows that could not be read, by reason. They count nowhere else."""
    rejected_examples: list[str]
    kinds: dict[str, int]
    sources: dict[str, int]
    formats: dict[str, int]
    licenses: dict[str, int]
    decisions: dict[str, int]
    """Trained turns, by what they do."""
    turns: dict[str, int]
    """Assistant turns that make several calls, have reasoning, or have weight 0."""
    tools: ToolCounts
    per_row: dict[str, Spread]
    characters: dict[str, Spread]
    """Per row. Tools and arguments are measured as compact JSON."""
    tokens: TokenCounts | None = None
    """If a model was named."""


@dataclass(slots=True)
class _Tally:
    counts: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    sizes: defaultdict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    tools: dict[int, int] = field(default_factory=dict)
    """The length of each definition, by its digest."""
    costs: dict[int, tuple[str, int] | None] = field(default_factory=dict)
    """The name and the tokens of each definition, by its digest."""
    offers: Counter[int] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)
    own_groups: list[NDArray[np.uint64]] = field(default_factory=list)
    """Hashes of the groups that are their row's id."""
    other_groups: list[NDArray[np.uint64]] = field(default_factory=list)

    def add(self, other: "_Tally") -> None:
        for name, counts in other.counts.items():
            self.counts[name].update(counts)
        for name, sizes in other.sizes.items():
            self.sizes[name].update(sizes)
        self.tools |= other.tools
        self.costs |= other.costs
        self.offers.update(other.offers)
        self.examples = (self.examples + other.examples)[:_LISTED_REJECTS]
        self.own_groups += other.own_groups
        self.other_groups += other.other_groups


def stats(
    inputs: Inputs,
    *,
    format: str | None = None,
    tools: PathLike | None = None,
    workers: int | None = None,
    model: PathLike | None = None,
    **settings: Any,
) -> StatsResult:
    """Count the rows, kinds, decisions, sources, tools and lengths in ``inputs``.

    Args:
        inputs: Files, folders or globs of rows.
        format: The inputs' format, if it should not be detected.
        tools: A file of tools, for a format that keeps them apart.
        workers: The number of processes.
        model: A model's folder or hub name, to count lengths in its tokens too.
        **settings: With ``model``, the settings of ``tokenize``, such as ``chat_template``.

    Example::

        print(callwright.stats("out/train.jsonl").decisions)
    """
    sources, total = find_sources(inputs, format, tools), _Tally()
    setup = prepare_if_named(model, settings)
    with Engine(workers) as engine:
        for tally in engine.map(partial(_tally, setup), shards(sources)):
            total.add(tally)
            progress.announce("reading", total.counts["kinds"].total())
    counts = total.counts
    return StatsResult(
        rows=counts["kinds"].total(),
        groups=_groups(total),
        pairs=counts["rows"]["pairs"],
        rejected=commonest_first(counts["rejected"]),
        rejected_examples=total.examples,
        kinds=commonest_first(counts["kinds"]),
        sources=commonest_first(counts["sources"]),
        formats=commonest_first(counts["formats"]),
        licenses=commonest_first(counts["licenses"]),
        decisions=commonest_first(counts["decisions"]),
        turns={name: counts["turns"][name] for name in ("parallel", "reasoning", "weight_0")},
        tools=ToolCounts(
            len(total.tools),
            len(counts["offered"]),
            len(counts["called"]),
            commonest_first(counts["called"], _MOST_CALLED),
        ),
        per_row={name: _spread(total.sizes[name]) for name in _PER_ROW},
        characters={name: _spread(total.sizes[f"characters.{name}"]) for name in _LENGTHS},
        tokens=None if setup is None else _token_counts(total, setup),
    )


def _tally(setup: Setup | None, shard: Shard) -> _Tally:
    tally, own, other = _Tally(), list[int](), list[int]()
    for item in read_shard(shard):
        if isinstance(item, Reject):
            tally.counts["rejected"][item.reason] += 1
            if len(tally.examples) < _LISTED_REJECTS:
                tally.examples.append(str(item))
            continue
        record = item.record
        (own if record.group == record.id else other).append(id_hash(record.group))
        _count(record, tally)
        _measure(record, tally)
        if setup:
            _measure_tokens(record, setup, tally)
    tally.own_groups.append(np.array(own, np.uint64))
    tally.other_groups.append(np.array(other, np.uint64))
    return tally


def _count(record: Record, tally: _Tally) -> None:
    counts, origin = tally.counts, record.origin
    counts["kinds"][record.kind] += 1
    counts["sources"][origin.source] += 1
    counts["formats"][origin.format or "records"] += 1
    counts["licenses"][origin.license or "not stated"] += 1
    counts["rows"]["pairs"] += record.mistake is not None
    for tool in record.tools:
        if tool.digest not in tally.tools:
            tally.tools[tool.digest] = len(bytes(tool.json).decode())
            counts["offered"][tool.name] += 1
    for turn in record.messages:
        if turn.role == "assistant":
            counts["turns"]["parallel"] += len(turn.tool_calls) > 1
            counts["turns"]["reasoning"] += bool(turn.reasoning_content)
            counts["turns"]["weight_0"] += not turn.trained
        if turn.trained:
            counts["decisions"][turn.decision] += 1
            for call in turn.tool_calls:
                counts["called"][call.name] += 1


def _measure(record: Record, tally: _Tally) -> None:
    length = dict.fromkeys(("system", "user", "assistant", "tool"), 0)
    users = trained = 0
    for turn in record.messages:
        users += turn.role == "user"
        trained += turn.trained
        length[turn.role] += len(turn.content or "") + len(turn.reasoning_content or "")
        for call in turn.tool_calls:
            length[turn.role] += len(call.name) + len(msgspec.json.encode(call.arguments).decode())
    tools = sum(tally.tools[tool.digest] for tool in record.tools)
    per_row = (len(record.messages), users, trained, len(record.tools), len(record.gold_calls))
    lengths = (tools + sum(length.values()), tools, *list(length.values())[1:])
    for name, value in zip(_PER_ROW, per_row, strict=True):
        tally.sizes[name][value] += 1
    for name, value in zip(_LENGTHS, lengths, strict=True):
        tally.sizes[f"characters.{name}"][value] += 1


def _measure_tokens(record: Record, setup: Setup, tally: _Tally) -> None:
    for tool in record.tools:
        if tool.digest not in tally.costs:
            cost = tool_cost(tool, setup)
            tally.costs[tool.digest] = None if cost is None else (tool.name, cost)
    tally.offers.update({tool.digest for tool in record.tools})
    try:
        made = at_full_length(record, setup)
    except RowError as error:
        tally.counts["refused"][error.reason] += 1
        return
    costs = filter(None, (tally.costs[tool.digest] for tool in record.tools))
    tally.sizes["tokens.tools"][sum(cost for _, cost in costs)] += 1
    for sample in made.sides:
        tally.sizes["tokens.sample"][len(sample.input_ids)] += 1
        tally.sizes["tokens.trained"][sample.trained] += 1
    if setup.max_length and len(made.longest.input_ids) > setup.max_length:
        tally.counts["rows"]["too_long"] += 1


def _token_counts(tally: _Tally, setup: Setup) -> TokenCounts:
    tools = [ToolCost(*cost, tally.offers[key]) for key, cost in tally.costs.items() if cost]
    lengths = {name: _spread(tally.sizes[f"tokens.{name}"]) for name in _TOKEN_LENGTHS}
    return TokenCounts(
        setup.max_length,
        tally.counts["rows"]["too_long"],
        commonest_first(tally.counts["refused"]),
        lengths | {"tool": _spread(Counter(tool.tokens for tool in tools))},
        sorted(tools, key=lambda tool: (-tool.tokens, tool.name, -tool.rows)),
    )


def _groups(tally: _Tally) -> int:
    if not tally.own_groups:
        return 0
    own = np.concatenate(tally.own_groups)
    # Reading renames a row whose id is taken, and a group that was that id goes with it.
    renamed = len(own) - len(distinct(own))
    return len(distinct(np.concatenate([own, *tally.other_groups]))) + renamed


def _spread(sizes: Counter[int]) -> Spread:
    if not sizes:
        return Spread()
    values, rows = sorted(sizes), sizes.total()
    ranks = list(zip(values, accumulate(sizes[value] for value in values), strict=True))
    median, p95 = (next(v for v, rank in ranks if 100 * rank >= p * rows) for p in (50, 95))
    total = sum(value * count for value, count in sizes.items())
    return Spread(values[0], median, round(total / rows, 2), p95, values[-1], total)
