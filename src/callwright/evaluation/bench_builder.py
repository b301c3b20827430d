"""The ``bench`` verb: chooses the rows and the held-out tools of a compact benchmark.

Each row is a record that ends on its graded turn, with SakThai Bench's columns added.
"""

import hashlib
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from callwright import privacy, progress
from callwright.auditing.checker import screen
from callwright.auditing.reasons import why_none_is_left
from callwright.curate import fingerprints
from callwright.curate.components import Indexes, Keys
from callwright.curate.filtering import Removal, without
from callwright.curate.fingerprints import (
    CUT_STEP,
    LIST_FILE,
    ROWS_FILE,
    BenchList,
    ListedRow,
    fingerprint,
)
from callwright.curate.held_out import HeldOut, Needs, choose_held_out, identity
from callwright.dataset.parts import Part, count_rejects, stage
from callwright.dataset.rejects import Entry, Reject
from callwright.dataset.sources import find_sources, input_paths
from callwright.engine import Engine
from callwright.errors import CallwrightError, InputWarning, RowError
from callwright.files.output import Manifest, append_files, atomic_folder, pretty_json
from callwright.files.paths import Inputs, PathLike
from callwright.files.scratch import scratch
from callwright.formats.turns import as_context
from callwright.record import (
    Bench,
    Json,
    Message,
    Record,
    Tool,
    canonical,
    decode,
    from_dict,
    replace,
    to_dict,
)
from callwright.seeding import draw
from callwright.version import __version__

MANIFEST = Manifest(LIST_FILE, ("version", "held_out_tools", "fingerprints"))
CATEGORIES = ("simple", "parallel", "irrelevance_tools", "irrelevance_no_tools")


def graded_turn(record: Record, seed: int) -> int:
    """The index of the turn to ask for. Raises ``RowError`` if no turn can be graded."""
    messages = record.messages
    asked = next((i for i, m in enumerate(messages) if m.role == "user" and m.content), None)
    # Prose that sums up a tool's result is no decision, and any wording of it would pass.
    turns = [
        index
        for index, turn in record.trained_turns()
        if asked is not None and index > asked
        if turn.tool_calls or messages[index - 1].role == "user"
    ]
    if not turns:
        raise RowError("nothing_to_grade", "no turn makes a call or replies to the user")
    if not (turns := [index for index in turns if not _is_nested(messages[index])]):
        raise RowError(
            "nested_calls", "a call needs another's output; `callwright eval` runs such sets whole"
        )
    return turns[draw(seed, "turn", record.request) % len(turns)]


def category_of(record: Record, index: int) -> str:
    if calls := len(record.messages[index].tool_calls):
        return "simple" if calls == 1 else "parallel"
    return "irrelevance_tools" if record.tools_at(index) else "irrelevance_no_tools"


def gold_tools(record: Record, index: int) -> list[Tool]:
    return [record.tool(call.name) or Tool(call.name) for call in record.messages[index].tool_calls]


def bench_row(record: Record, index: int, *, held_out: bool) -> Json:
    """A line of a record file, with SakThai's fields as added columns."""
    prompt, gold, tools = record.messages[:index], record.messages[index], record.tools_at(index)
    place = Bench(
        "sakthai", category_of(record, index), fingerprint(prompt), held_out, record.origin.source
    )
    row = replace(
        record,
        tools=tools,
        messages=(*as_context(prompt), gold),
        origin=replace(record.origin, steps=(*record.origin.steps, CUT_STEP)),
        bench=place,
        # These describe the whole conversation, which the row no longer is.
        final_answer=UNSET,
        mistake=None,
        environment=None,
        outcome=None,
    )
    return with_columns(row, place)


def with_columns(record: Record, place: Bench) -> Json:
    """The line of a row that ends on its graded turn."""
    *prompt, gold = record.messages
    return to_dict(record) | {
        "category": place.category,
        "held_out_tool": place.held_out,
        "gold_tools": [call.name for call in gold.tool_calls],
        "gold_calls": [{"name": c.name, "arguments": c.arguments} for c in gold.tool_calls],
        "n_tools_offered": len(record.tools),
        "source_split": place.split,
        "fingerprint": place.fingerprint,
        "turn_index": len(prompt),
        "multi_turn": any(message.role == "assistant" for message in prompt),
    }


def row_hash(row: object) -> str:
    """The same however the file is spaced, ordered or escaped."""
    return hashlib.sha256(canonical(row)).hexdigest()


def _is_nested(turn: Message) -> bool:
    marks = [f"${call.label}".encode() for call in turn.tool_calls if call.label]
    return any(mark in canonical(call.arguments) for mark in marks for call in turn.tool_calls)


_CALLING = 2
"""The categories before this index make calls."""
# Held-out rows fill no more of a category, unless a larger share is asked for.
_MOST_HELD = 0.5

_STAGE = "bench"
_REJECTS = "rejects.jsonl"
_NOT_SAMPLED = Removal("not_sampled", "the row's category was full", {})


class RowKeys(NamedTuple):
    rows: Keys
    """Each row's fingerprint, category and lot."""
    calls: Keys
    """A row, and the identity of a tool that its graded turn calls."""


class Sample(NamedTuple):
    first: Indexes
    """For each row, the first one with its fingerprint."""
    taken: NDArray[np.bool_]
    held: NDArray[np.bool_]
    """The rows that call a held-out tool."""
    keys: frozenset[int]
    distinct: list[int]
    """The rows that each category had to choose from."""


def row_keys(seed: int, records: Sequence[Record]) -> RowKeys:
    rows, calls = [], []
    for number, record in enumerate(records):
        index = graded_turn(record, seed)
        mark, category = fingerprint(record.messages[:index]), category_of(record, index)
        rows.append((int(mark, 16), CATEGORIES.index(category), draw(seed, "bench", mark)))
        calls += [(number, *identity(tool)) for tool in gold_tools(record, index)]
    return RowKeys(*(np.array(table, np.uint64).reshape(-1, 3) for table in (rows, calls)))


def sample(keys: Sequence[RowKeys], places: int, share: float, named: Sequence[str]) -> Sample:
    """Up to ``places`` distinct rows of each category, ``share`` of the calling ones held out."""
    marks, categories, lots = np.concatenate([each.rows for each in keys]).T
    calls = np.concatenate([each.calls for each in keys])
    starts = np.cumsum([0, *(len(each.rows) for each in keys)])[:-1]
    callers = calls[:, 0].astype(np.int64) + np.repeat(starts, [len(k.calls) for k in keys])
    _, firsts, same = np.unique(marks, return_index=True, return_inverse=True)
    first, order = firsts[same], np.argsort(lots, kind="stable")
    distinct = first == np.arange(len(first))
    members = [order[(distinct & (categories == c))[order]] for c in range(len(CATEGORIES))]

    held_calls = _calls_of(named, calls[:, 1:])
    wanted = round(share * sum(min(places, len(rows)) for rows in members[:_CALLING]))
    goal = wanted - len(np.unique(callers[held_calls & distinct[callers]]))
    if goal > 0 and (free := distinct[callers] & ~held_calls).any():
        needs = Needs(callers[free], calls[free, 1:], np.ones(int(free.sum()), bool))
        sizes, anyone = distinct.astype(np.int64), np.ones(len(first), bool)
        chosen = choose_held_out(needs, sizes, anyone, order, goal, goal // 2).keys
        held_calls |= np.isin(calls[:, 1:], np.fromiter(chosen, np.uint64)).any(axis=1)
    held_calls = _with_aliases(held_calls, calls[:, 1:])
    held = np.bincount(callers[held_calls], minlength=len(first)) > 0

    taken = np.zeros(len(first), bool)
    for rows in members:
        unseen, most = rows[held[rows]], max(1, int(places * max(share, _MOST_HELD)))
        taken[np.concatenate([unseen[:most], rows[~held[rows]], unseen[most:]])[:places]] = True
    held_keys = frozenset(calls[held_calls, 1:].ravel().tolist())
    return Sample(first, taken, held, held_keys, [len(rows) for rows in members])


def _calls_of(names: Sequence[str], identities: Keys) -> NDArray[np.bool_]:
    found = np.zeros(len(identities), bool)
    for name in names:
        if not (own := identities[:, 0] == np.uint64(identity(Tool(name))[0])).any():
            raise CallwrightError(
                f'No graded turn calls "{name}", so it cannot be held out. '
                "`callwright tools` lists the tools of a set."
            )
        found |= own
    return found


def _with_aliases(held: NDArray[np.bool_], identities: Keys) -> NDArray[np.bool_]:
    """Add the calls of tools that share a name, or a description and schema, with a held one."""
    while (wider := np.isin(identities, identities[held]).any(axis=1)).sum() > held.sum():
        held = np.asarray(wider)
    return held


@dataclass(frozen=True, slots=True)
class BenchResult:
    folder: Path
    read: int
    written: int
    rejected: dict[str, int]
    """Every other row, by reason."""
    unreadable: int
    """How many of those could not be read."""
    categories: dict[str, dict[str, int]]
    """For each, the ``distinct`` rows to choose from, the ``rows`` taken and those ``held_out``."""
    sources: dict[str, int]
    held_out_tools: list[str]
    warnings: list[str]


class _Task(NamedTuple):
    part: Part
    taken: list[int]
    held: list[int]
    repeats: dict[int, str]
    """Where each repeated fingerprint was first seen."""


class _Selected(NamedTuple):
    rows: list[Json]
    tools: list[Tool]
    rest: Part


def bench(
    inputs: Inputs,
    output: PathLike,
    *,
    per_category: int = 100,
    held_out: float = 0.2,
    hold_tools: str | Iterable[str] = (),
    format: str | None = None,
    tools: PathLike | None = None,
    workers: int | None = None,
    seed: int = 0,
) -> BenchResult:
    """Make a compact benchmark, with held-out tools, from any set.

    ``build(..., exclude=output)`` then keeps it out of training.

    Args:
        inputs: Files, folders or globs of rows with gold answers.
        output: The folder to write.
        per_category: The most rows of each of the four categories.
        held_out: The share of calling rows that should need a held-out tool.
        hold_tools: Tools to hold out before any is drawn.
        format: The inputs' format, if it should not be detected.
        tools: A file of tools, for a format that keeps them apart.
        workers: The number of processes.
        seed: Chooses the rows and the held-out tools.

    Example::

        print(callwright.bench("logs.jsonl", "bench", per_category=50).held_out_tools)
    """
    if per_category < 1:
        raise CallwrightError(f"per_category must be 1 or more, not {per_category}.")
    if not 0 <= held_out <= 1:
        raise CallwrightError(f"held_out must be from 0 to 1, not {held_out}.")
    named = [hold_tools] if isinstance(hold_tools, str) else sorted(set(hold_tools))
    sources = find_sources(inputs, format, tools)
    with (
        Engine(workers) as engine,
        scratch() as folder,
        atomic_folder(output, MANIFEST, input_paths(sources)) as draft,
    ):
        staged = stage(sources, folder, engine, partial(row_keys, seed), partial(_screen, seed))
        if not any(staged.parts):
            why = why_none_is_left(count_rejects(staged.parts))
            raise CallwrightError(
                f"No row is left to make a bench from: {why}. "
                "`callwright audit` on the input shows each fault."
            )
        chosen = sample(staged.keys, per_category, held_out, named)
        work = partial(_select, seed, HeldOut(keys=chosen.keys))
        results = engine.map(work, _tasks(staged.parts, chosen))
        selected = list(progress.track("selecting", results, len(staged.parts)))
        parts = [*staged.parts, *(each.rest for each in selected)]
        rows = [row for each in selected for row in each.rows]
        rows.sort(key=lambda row: (CATEGORIES.index(row["category"]), row["fingerprint"]))
        held = fingerprints.listed_tools(tool for each in selected for tool in each.tools)
        result = _result(Path(output), rows, parts, chosen, {t.name for t in held}, held_out)

        settings = {"per_category": per_category, "held_out": held_out, "hold_tools": named}
        counts = {
            key: getattr(result, key) for key in ("read", "rejected", "categories", "sources")
        }
        listing = BenchList(
            version=fingerprints.LIST_VERSION,
            cut={"callwright": __version__, "seed": seed, **settings, **counts},
            held_out_tools=held,
            rows=[ListedRow(row["id"], row["fingerprint"], row_hash(row)) for row in rows],
        )
        (draft / LIST_FILE).write_bytes(pretty_json(listing))
        (draft / ROWS_FILE).write_bytes(msgspec.json.Encoder().encode_lines(rows))
        with (draft / _REJECTS).open("wb") as out:
            append_files((part.rejects_path for part in parts), out)
    for note in result.warnings:
        warnings.warn(note, InputWarning, stacklevel=2)
    return result


def _screen(seed: int, entry: Entry) -> Entry | Reject:
    """The gate of ``build``, except that a benchmark's row need not spell out its reply."""
    if isinstance(passed := screen(entry, training=False), Reject):
        return passed
    try:
        graded_turn(passed.record, seed)
    except RowError as error:
        return entry.reject(_STAGE, error.reason, error.message)
    return passed


def _tasks(parts: Sequence[Part], chosen: Sample) -> Iterator[_Task]:
    bounds = np.cumsum([0, *map(len, parts)])
    owners = np.repeat(np.arange(len(parts)), np.diff(bounds))
    lines = np.concatenate([part.lines for part in parts])
    for part, (a, b) in zip(parts, pairwise(bounds.tolist()), strict=True):
        repeats = {
            index: f"{parts[owners[first]].file}:{lines[first]}"
            for index, first in enumerate(chosen.first[a:b].tolist())
            if first != a + index
        }
        taken, held = (np.flatnonzero(mask[a:b]).tolist() for mask in (chosen.taken, chosen.held))
        yield _Task(part, taken, held, repeats)


def _select(seed: int, held_out: HeldOut, task: _Task) -> _Selected:
    lines, taken, held = task.part.encoded(), set(task.taken), set(task.held)
    rows, tools = [], []
    for index in sorted(taken | held):
        record = decode(lines[index])
        turn = graded_turn(record, seed)
        tools += [tool for tool in gold_tools(record, turn) if tool in held_out]
        if index in taken:
            rows.append(bench_row(record, turn, held_out=index in held))
    removals = {index: _NOT_SAMPLED for index in range(len(lines)) if index not in taken}
    for index, where in task.repeats.items():
        removals[index] = Removal("repeated_fingerprint", f"{where} has the same request", {})
    path = task.part.path.with_name(f"cut-{task.part.path.stem}.rejects")
    return _Selected(rows, tools, without(task.part, removals, _STAGE, path))


def _result(
    folder: Path,
    rows: Sequence[Json],
    parts: Sequence[Part],
    chosen: Sample,
    tools: set[str],
    share: float,
) -> BenchResult:
    rejected = count_rejects(parts)
    taken = Counter(row["category"] for row in rows)
    held = Counter(row["category"] for row in rows if row["held_out_tool"])
    notes = []
    if 2 * held.total() < (wanted := round(share * sum(bool(row["gold_calls"]) for row in rows))):
        notes.append(
            f"{held.total():,} of the {wanted:,} rows wanted call a held-out tool: holding out "
            "another would take too many rows from training. Name one with --hold-tool."
        )
    if not any(row["gold_calls"] for row in rows):
        unlisted = " If the rows list no tools, add --tools." if "unknown_tool" in rejected else ""
        notes.append(f"No row of the bench needs a call, so it rewards never calling.{unlisted}")
    elif 2 * len(rows) > sum(chosen.distinct):
        notes.append(
            f"The bench has {len(rows):,} of the {sum(chosen.distinct):,} distinct requests, which "
            "leaves few to train on. --per-category makes it smaller."
        )
    found = privacy.Counts()
    for row in rows:
        privacy.redact(from_dict(row), found, keep_secrets=True)
    if secrets := Counter({k: n for k, n in found.left.items() if k not in privacy.CONTACTS}):
        notes.append(
            f"The bench holds {privacy.in_words(secrets)}, as its values are never altered. "
            "Do not publish or commit it as it is; `callwright audit` finds each one."
        )
    return BenchResult(
        folder=folder,
        read=len(rows) + sum(rejected.values()),
        written=len(rows),
        rejected=rejected,
        unreadable=sum(n for p in parts for (at, _, _), n in p.rejected.items() if at == "read"),
        categories={
            name: {"distinct": distinct, "rows": taken[name], "held_out": held[name]}
            for name, distinct in zip(CATEGORIES, chosen.distinct, strict=True)
        },
        sources=dict(sorted(Counter(row["source_split"] for row in rows).items())),
        held_out_tools=sorted(tools),
        warnings=notes,
    )
