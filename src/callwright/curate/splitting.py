"""The split step: train, val and test by group, and a test of tools that training never saw."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, groupby
from math import sqrt
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from callwright import progress
from callwright.counts import counted
from callwright.curate.components import Indexes, Keys
from callwright.curate.grouping import GroupKeys, group_keys, merge_groups, stock_runs
from callwright.curate.held_out import (
    HeldOut,
    Needs,
    choose_held_out,
    identities,
    identity,
    synonyms,
)
from callwright.curate.stratify import (
    NOVEL,
    SPLITS,
    TEST,
    TRAIN,
    VAL,
    stratified_split,
    with_every_tool,
)
from callwright.dataset.parts import Part, write_lines
from callwright.dataset.split_names import ROLE_OF, ROLES
from callwright.dataset.splits import GivenSplits
from callwright.engine import Engine
from callwright.errors import CallwrightError
from callwright.record import Record, decode_sealed, encode, opened, replace
from callwright.record.structure import needed_tools
from callwright.schema.tools import wrapped_tools
from callwright.seeding import draw
from callwright.text.minhash import Signatures

STRIP_STEP = "strip_held_out_tools"
# A part is divided in four, so a large set's parts are joined first, to keep later tasks large.
_MOST_JOINED = 4
_PARTS_PER_JOINED = 32
# The share of test that may need held-out tools; with more, it would stop resembling train.
_MOST_MIXED = 1 / 3
_SPLIT_OF_ROLE = dict(zip(ROLES, (TRAIN, VAL, TEST), strict=True))
_DESCRIPTION_KEPT = 240
_ENOUGH_ROWS = 40  # to calibrate a threshold on
_Z, _DISAGREEMENT = 1.96 + 0.84, 0.25
_MOST_VAL, _MOST_TEST = 0.16, 0.1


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


class SplitSizes(Struct, frozen=True, forbid_unknown_fields=True):
    """Each split's share of the rows. Without its own, ``train`` has what the others leave."""

    train: float | None = None
    val: float = 0.07
    test: float = 0.07
    test_novel: float = 0.06

    def __post_init__(self) -> None:
        for name in SPLITS:
            if (share := getattr(self, name)) is not None and not 0 <= share <= 1:
                raise CallwrightError(f"The share of {name} must be from 0 to 1, not {share}.")
        total = (self.train or 0) + self.val + self.test + self.test_novel
        if total > 1 + 1e-6 or (self.train is not None and total < 1 - 1e-6):
            raise CallwrightError(
                f"The shares of {', '.join(SPLITS)} add up to {total:g}. Make them add up to 1, "
                "or leave train out to give it the rest."
            )


DEFAULTS = SplitSizes()


def for_catalogue(asked: SplitSizes | None, rows: int) -> SplitSizes:
    """The shares for a fixed catalogue, whose every tool must be trained on.

    Such sets are often small, so by default val and test grow towards a useful number of rows.
    """
    if asked:
        return SplitSizes(val=asked.val, test=asked.test, test_novel=0)
    enough = _ENOUGH_ROWS / max(1, rows)
    return SplitSizes(
        val=max(DEFAULTS.val, min(enough, _MOST_VAL)),
        test=max(DEFAULTS.test, min(enough, _MOST_TEST)),
        test_novel=0,
    )


def detectable_difference(groups: int) -> float | None:
    """The least difference in accuracy between two models that so many groups can detect.

    That is with McNemar's test at the 5% level and 80% power, if the models disagree on a quarter
    of the rows. Rows of one group are not independent, so each group counts once.
    """
    if not groups:
        return None
    # Two models cannot differ by more than they disagree; the second term allows for that.
    return round(min(1.0, max(_Z * sqrt(_DISAGREEMENT / groups), _Z**2 / groups)), 3)


@dataclass(frozen=True, slots=True)
class Splits:
    parts: dict[str, list[Part]]
    held_out: HeldOut
    groups: int = 0
    regrouped: int = 0
    """Rows whose ``group`` changed, because they belong with rows of another."""
    stripped_rows: int = 0
    """Rows of train and val that offered a held-out tool as a distractor, and no longer do."""
    stripped_tools: int = 0
    notes: tuple[str, ...] = ()
    """Why a split is empty or far from its share."""
    conversations: dict[str, Keys] = field(default_factory=dict)
    """For each split, its rows' ``conversation_key``."""


class _Keys(NamedTuple):
    grouping: GroupKeys
    groups: bytes
    """Their names, packed: few are ever needed."""
    ranks: Keys
    """A random number for each row's group."""
    labels: list[tuple[str, str]]
    label_of: Indexes
    needs: Keys
    """A row, the identity of a tool that it needs, and whether it calls it."""
    offered: Path
    needed: Path
    """The name and description of the tool in each line of ``needs``."""
    given: NDArray[np.int8]
    """The split that the inputs give each row, or -1 for a row that is not from them."""


def split_parts(
    parts: Sequence[Part],
    folder: Path,
    engine: Engine,
    sizes: SplitSizes = DEFAULTS,
    seed: int = 0,
    *,
    cover_tools: bool = False,
    given: GivenSplits | None = None,
) -> Splits:
    """Every row in one of four splits, with merged groups. No row is rejected.

    ``cover_tools`` is for a fixed catalogue: train, and then test, call each tool if they can.
    The rows that ``given`` holds out stay out of train, unless it holds out every row.
    """
    parts = [part for part in parts if len(part)]
    if not parts:
        return Splits({name: [] for name in SPLITS}, HeldOut(), notes=("There are no rows.",))
    folder.mkdir(parents=True, exist_ok=True)
    keying = partial(_keys_of, folder, seed, stock_runs(parts, engine), given or GivenSplits([]))
    keyed = engine.map(keying, enumerate(parts))
    keys = []
    with (openings := folder / "openings").open("wb") as spill:
        for own, signed in progress.track("grouping", keyed, len(parts)):
            keys.append(own)
            spill.write(signed.tobytes())
    bounds = np.cumsum([0, *map(len, parts)])
    first_of = merge_groups([k.grouping for k in keys], openings, engine)
    firsts, group_of = np.unique(first_of, return_inverse=True)
    order = np.argsort(np.concatenate([k.ranks for k in keys])[firsts])
    split_of, held_out, notes = _decide(keys, bounds, group_of, order, sizes, cover_tools)

    splits, regrouped = split_of[group_of], _regrouped(keys, bounds, first_of)
    plans = [
        Plan(part, own, names, k.labels, k.label_of, k.offered)
        for part, own, names, k in zip(
            parts, np.split(splits, bounds[1:-1]), regrouped, keys, strict=True
        )
    ]
    tasks = list(enumerate(_joined(plans)))
    writing = engine.map(partial(divide, folder, held_out, seed), tasks)
    written = list(progress.track("splitting", writing, len(tasks)))
    unseen = tuple(sorted({name for each in written for name in each.unseen}))
    conversations = np.concatenate([k.grouping.conversations for k in keys])
    return Splits(
        parts={name: [w.parts[name] for w in written if name in w.parts] for name in SPLITS},
        held_out=HeldOut(unseen, held_out.keys),
        groups=len(firsts),
        regrouped=sum(map(len, regrouped)),
        stripped_rows=sum(len(each.stripped) for each in written),
        stripped_tools=sum(sum(each.stripped) for each in written),
        notes=tuple(notes),
        conversations={name: conversations[splits == i] for i, name in enumerate(SPLITS)},
    )


def _keys_of(
    folder: Path, seed: int, stock: Keys, given: GivenSplits, task: tuple[int, Part]
) -> tuple[_Keys, Signatures]:
    wrapped_tools.forget()  # the inputs have all been read, and the next steps need the memory
    number, part = task
    records, path = part.records(sealed=True), folder / f"offered-{number:06}.npy"
    holders = np.repeat(np.arange(len(records), dtype=np.uint64), [len(r.tools) for r in records])
    offered = np.asarray(identities([tool for r in records for tool in r.tools]), np.uint64)
    np.save(path, np.column_stack([holders, offered.reshape(-1, 2)]))
    needed = [(row, *need) for row, record in enumerate(records) for need in needed_tools(record)]
    needs = [(row, *identity(tool), called) for row, tool, called in needed]
    texts = [(tool.name, opened(tool).description[:_DESCRIPTION_KEPT]) for _, tool, _ in needed]
    path.with_suffix(".needed").write_bytes(msgpack.encode(texts))
    labels = {label: index for index, label in enumerate(part.kept)}
    label_of = np.array([labels[record.origin.source, record.kind] for record in records])
    grouping, signed = group_keys(records, stock)
    named = (given.of_record(part.file_of(row), record) for row, record in enumerate(records))
    keys = _Keys(
        grouping,
        msgpack.encode([record.group for record in records]),
        np.array([draw(seed, "split", record.group) for record in records], np.uint64),
        list(labels),
        label_of,
        np.array(needs, np.uint64).reshape(-1, 4),
        path,
        path.with_suffix(".needed"),
        np.array([_SPLIT_OF_ROLE[ROLE_OF[name]] if name else -1 for name in named], np.int8),
    )
    return keys, signed


def _regrouped(keys: list[_Keys], bounds: Indexes, first_of: Indexes) -> list[dict[int, str]]:
    """For each part, the rows that take the name of another's group, and that name."""
    groups = np.concatenate([k.grouping.groups for k in keys])
    rows = np.flatnonzero(groups != groups[first_of])
    rows = rows[np.argsort(first_of[rows], kind="stable")]
    homes, leaders = (np.searchsorted(bounds, r, "right") - 1 for r in (rows, first_of[rows]))
    moves = zip(leaders, first_of[rows] - bounds[leaders], homes, rows - bounds[homes], strict=True)
    found: list[dict[int, str]] = [{} for _ in keys]
    for leader, some in groupby(moves, lambda move: move[0]):
        names = msgpack.decode(keys[leader].groups)
        for _, first, home, row in some:
            found[home][int(row)] = names[first]
    return found


def _joined(plans: list[Plan]) -> Iterator[list[Plan]]:
    size = min(_MOST_JOINED, 1 + len(plans) // _PARTS_PER_JOINED)
    for _, of_one_file in groupby(plans, lambda plan: plan.part.file):
        some = list(of_one_file)
        yield from (some[start : start + size] for start in range(0, len(some), size))


def _decide(
    keys: list[_Keys],
    bounds: Indexes,
    group_of: Indexes,
    order: Indexes,
    sizes: SplitSizes,
    cover_tools: bool,
) -> tuple[Indexes, HeldOut, list[str]]:
    """Each group's split, the held-out tools, and the notes."""
    total, weights = len(group_of), np.bincount(group_of)
    kinds, kind_names = _coded(keys, 1)
    table = np.concatenate([k.needs for k in keys])
    rows = table[:, 0].astype(np.int64) + np.repeat(bounds[:-1], [len(k.needs) for k in keys])
    needs = Needs(group_of[rows], table[:, 1:3], table[:, 3] > 0)
    eligible = np.ones(len(weights), bool)
    if "source" in kind_names:
        eligible = np.bincount(group_of, kinds == kind_names.index("source")) > 0
    goal, room = round(sizes.test_novel * total), round(_MOST_MIXED * sizes.test * total)
    if goal:
        needs = needs._replace(synonyms=_synonyms(keys, needs))
    choice = choose_held_out(needs, weights, eligible, order, goal, room)

    fixed = np.where(choice.novel, NOVEL, np.where(choice.mixed, TEST, _kept_out(keys, group_of)))
    rest = max(1, total - int(weights[choice.novel].sum()))
    val, test = sizes.val * total / rest, sizes.test * total / rest
    train = 0 if sizes.val + sizes.test + sizes.test_novel > 1 - 1e-6 else max(0, 1 - val - test)
    sources, _ = _coded(keys, 0)
    if cover_tools:
        tools, tool_of = np.unique(needs.identities[needs.called, 0], return_inverse=True)
        sources *= len(tools) + 1  # so that each split gets its share of each tool
        sources[rows[needs.called]] += 1 + tool_of
    split_of = stratified_split(group_of, kinds, sources, order, fixed, (train, val, test))
    if cover_tools and train:
        calls = needs.groups[needs.called], tool_of
        split_of = with_every_tool(split_of, weights, *calls, in_test=bool(test))
        split_of = np.where((split_of == TRAIN) & (fixed >= 0), fixed, split_of)

    notes = _notes(np.bincount(split_of, weights, len(SPLITS)), weights, sizes, needs)
    if mixed := int(weights[choice.mixed].sum()):
        notes.append(f"test has {mixed:,} rows whose groups need both held-out and other tools.")
    return split_of, HeldOut(keys=choice.keys), notes


def _kept_out(keys: list[_Keys], group_of: Indexes) -> Indexes:
    """For each group, val or test if the inputs put one of its rows there, and otherwise -1."""
    given, splits = np.concatenate([k.given for k in keys]), np.full(group_of.max() + 1, -1)
    if TRAIN in given:
        np.maximum.at(splits, group_of[given > TRAIN], given[given > TRAIN])
    return splits


def _synonyms(keys: list[_Keys], needs: Needs) -> Indexes:
    """For each line of ``needs``, a line whose tool means the same. Each tool is read once."""
    either = needs.identities[:, 0] ^ (needs.identities[:, 1] >> np.uint64(1))
    _, firsts, first_of = np.unique(either, return_index=True, return_inverse=True)
    is_first, texts = np.zeros(len(either), bool), list[tuple[str, str]]()
    is_first[firsts] = True
    bounds = np.cumsum([len(k.needs) for k in keys])
    for k, chosen in zip(keys, np.split(is_first, bounds[:-1]), strict=True):
        stored = msgpack.decode(k.needed.read_bytes(), type=list[tuple[str, str]])
        texts += compress(stored, chosen.tolist())
    lines = np.flatnonzero(is_first)
    return lines[synonyms(texts)][np.searchsorted(lines, firsts[first_of])]


def _coded(keys: list[_Keys], column: int) -> tuple[Indexes, list[str]]:
    """Each row's source (0) or kind (1), as an index into the sorted names."""
    names = sorted({label[column] for k in keys for label in k.labels})
    codes = {name: code for code, name in enumerate(names)}
    each = [np.array([codes[label[column]] for label in k.labels])[k.label_of] for k in keys]
    return np.concatenate(each), names


def _notes(counts: Indexes, weights: Indexes, sizes: SplitSizes, needs: Needs) -> list[str]:
    total, notes = int(weights.sum()), []
    for name, count in zip(SPLITS[VAL:], map(int, counts[VAL:]), strict=True):
        wanted = getattr(sizes, name) * total
        if not wanted or (count and count >= wanted / 2):
            continue
        if name != "test_novel":
            why = (
                f"a group is never divided, and the set has {counted(len(weights), 'group')}, "
                f"the largest of {counted(int(weights.max()), 'row')}"
            )
        elif not round(wanted):
            why = f"a set of {counted(total, 'row')} is too small to hold a tool out"
        elif not (tools := len(np.unique(needs.identities[needs.called, 0]))):
            why = "no row calls a tool"
        else:
            why = (
                f"the rows call {counted(tools, 'tool')}, and holding "
                f"{'another' if count else 'one'} out would take too many rows from train"
            )
        state = f"has {count:,} rows of the {wanted:,.0f} asked for" if count else "is empty"
        notes.append(f"{name} {state}: {why}.")
    return notes
