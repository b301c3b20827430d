"""One task of the derive step: the rows that a shard is asked for, each with its label checked."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from callwright.curate.components import Keys
from callwright.curate.grouping import conversation_key
from callwright.curate.held_out import HeldOut
from callwright.dataset.parts import Part, write_for_shuffling, write_lines
from callwright.dataset.rejects import Entry
from callwright.derive.decision_point import DecisionPoint, label_questions
from callwright.derive.kinds import Draw, Kind
from callwright.derive.kinds.over_refusal import perhaps_hedged
from callwright.derive.pool import load_pool, sample
from callwright.derive.reasoning import like_its_parent
from callwright.derive.registry import KINDS
from callwright.derive.rewriter import AWAITED, Editor, PendingEditError, Rewriter
from callwright.derive.similarity import with_at_most
from callwright.derive.verify import LABEL_IN_DOUBT, check_row
from callwright.errors import RowError
from callwright.pipeline.quotas import NotMade, Order
from callwright.pipeline.row_index import Rows, check_new
from callwright.record import Record, decode_sealed, digest, encode, replace
from callwright.seeding import rng

_Try = tuple[int, int]
"""A parent's index, and how often it has been tried for this kind before."""
_Outcome = Record | str | None
"""The row, or the reason why there is none, or ``None`` while an edit is awaited."""

_BATCH = 64
_SPARE_TRIES = 8
_MOST_POINTS = 4
_MOST_ATTEMPTS = 4


@dataclass(frozen=True, slots=True)
class Settings:
    seed: int
    max_tools: int | None
    is_catalogue: bool
    ids: Path
    pools: Mapping[str, Path]
    held_out: HeldOut
    teacher: Rewriter | None


@dataclass(frozen=True, slots=True)
class Task:
    split: str
    parents: list[Part]
    orders: list[Order]
    prompts: Keys
    """Those of the rows that earlier rounds made from these parents."""
    path: Path


@dataclass(frozen=True, slots=True)
class Done:
    part: Part
    keys: Keys
    """As ``dedup_keys`` gives them."""
    tried: dict[str, int]
    not_made: NotMade


def dedup_keys(records: Sequence[Record]) -> Keys:
    """For each row, a hash of what the user says, and one of all that the model is given."""
    keys = [(conversation_key(record), _prompt_key(record)) for record in records]
    return np.array(keys, np.uint64).reshape(-1, 2)


def _prompt_key(record: Record) -> int:
    tools = sorted([tool.digest for tool in record.tools])
    return digest((record.kind, tools, record.messages[:-1]))


def label_shard(seed: int, task: tuple[Part, Path]) -> Part:
    """The part, with the questions that its dialogues ask marked as such."""
    part, path = task
    lines, changed = part.encoded(), False
    for index, line in enumerate(lines):
        if line.count(b'"role":"user"') > 1:
            record = decode_sealed(line)
            if (labelled := label_questions(record)) is not record:
                lines[index], changed = encode(labelled), True
    if not changed:
        return part
    return write_lines(path, part.file, lines, part.lines, part.id_hashes, part.kept, seed)


def derive_shard(settings: Settings, task: Task) -> Done:
    entries, tried, not_made = list[Entry](), {}, NotMade(Counter)
    with Rows(task.parents) as parents:
        deriver = _Deriver(settings, task, parents)
        for order in task.orders:
            made = deriver.fill(order, not_made[order.kind])
            tried[order.kind] = len(made) + not_made[order.kind].total()
            entries += made
    part = write_for_shuffling(task.path, task.parents[0].file, entries, settings.seed)
    return Done(part, dedup_keys([entry.record for entry in entries]), tried, not_made)


class _Deriver:
    def __init__(self, settings: Settings, task: Task, parents: Rows) -> None:
        self._settings, self._parents, self._file = settings, parents, task.parents[0].file
        self._pool = load_pool(settings.pools[task.split])
        self._editor = Editor(settings.seed, settings.teacher)
        self._barred = settings.held_out if task.split in ("train", "val") else HeldOut()
        self._known: dict[tuple[object, int], list[DecisionPoint]] = {}
        self._prompts = set(task.prompts.tolist())

    def fill(self, order: Order, failures: Counter[str]) -> list[Entry]:
        """Tries go in batches, so that a teacher is sent many edits at once.

        A row that awaits a batch reply holds its place, so that no more is asked than is needed.
        """
        kind, made, start = KINDS[order.kind], list[Entry](), order.start
        step = "one_call" if kind.needs_one_call else kind.name
        parents = self._parents.shuffled(self._settings.seed, step).tolist()
        spare = _SPARE_TRIES if self._settings.teacher else 0
        while (wanted := order.rows - len(made) - failures[AWAITED]) > 0 and start < order.stop:
            tries = (divmod(number, len(parents)) for number in range(start, order.stop))
            size = min(_BATCH, wanted + spare)
            outcomes = self._batch(kind, ((parents[at], lap) for lap, at in tries), size)
            start += len(outcomes)
            for (parent, _), outcome in outcomes.items():
                if len(made) == order.rows:  # a spare try, which a later round may make again
                    if isinstance(outcome, Record):
                        self._prompts.discard(_prompt_key(outcome))
                elif isinstance(outcome, Record):
                    made.append(Entry(outcome, self._file, self._parents.numbers[parent]))
                elif outcome:
                    failures[outcome] += 1
        return made

    def _batch(self, kind: Kind, tries: Iterable[_Try], size: int) -> dict[_Try, _Outcome]:
        """The outcomes of the first tries, until ``size`` of them gave a row or awaited an edit."""
        outcomes: dict[_Try, _Outcome] = {}
        for each in tries:
            outcomes[each] = self._outcome(kind, *each)
            size -= not isinstance(outcomes[each], str)
            if not size:
                break
        while waiting := [each for each, outcome in outcomes.items() if outcome is None]:
            self._editor.flush()
            outcomes |= {each: self._outcome(kind, *each) for each in waiting}
        return outcomes

    def _outcome(self, kind: Kind, parent: int, lap: int) -> _Outcome:
        try:
            return self._row(kind, parent, lap)
        except PendingEditError:
            return None
        except RowError as error:
            return error.reason

    def _points(self, kind: Kind, parent: int) -> list[DecisionPoint]:
        """Kept for the other kinds, since a point remembers what has been worked out about it."""
        if (points := self._known.get((kind.points, parent))) is None:
            points = self._known[kind.points, parent] = kind.points(self._parents.at(parent))
        usable = [point for point in points if not kind.needs_one_call or len(point.calls) == 1]
        if points and not usable:
            raise RowError("several_calls", "the request takes more than one call")
        return usable

    def _row(self, kind: Kind, parent: int, lap: int) -> Record:
        """A row from one of the parent's points. A draw that a check rejects is made again."""
        points = self._points(kind, parent)
        chance = rng(self._settings.seed, kind.name, self._parents.at(parent).id, lap)
        draw = Draw(chance, self._pool, self._editor, self._settings.is_catalogue)
        points = sample(points, _MOST_POINTS, chance)
        failure = RowError("no_call", "the row has no turn to learn")
        for attempt, point in enumerate(islice(cycle(points), _MOST_ATTEMPTS), 1):
            try:
                return self._checked(kind, point, draw, lap)
            except RowError as error:
                failure = error
                may_pass = attempt < len(points) or error.reason in (LABEL_IN_DOUBT, "copy")
                if error.reason == AWAITED or not may_pass:
                    break
        raise failure

    def _checked(self, kind: Kind, point: DecisionPoint, draw: Draw, lap: int) -> Record:
        assert kind.make is not None
        row = with_at_most(self._settings.max_tools, kind.make(point, draw))
        row = replace(row, id=f"{row.id}{lap + 1}") if lap else row
        if kind.check:
            kind.check(row, point, draw)
        row = like_its_parent(perhaps_hedged(row, point, draw) if kind.abstains else row, point)
        check_new([row], self._settings.ids)
        check_row(row)
        if row.tools is not point.tools and self._barred.any_of(row.tools):
            raise RowError("held_out_tool", "a changed tool is like a held-out one")
        if (prompt := _prompt_key(row)) in self._prompts:
            raise RowError("copy", "another row of its kind has the same prompt")
        self._prompts.add(prompt)
        return row
