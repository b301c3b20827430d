"""The shortcut test: does a template, a length or a tool count give away that a row makes no call?

If so, a model trained on the set may learn that artefact in place of the judgement. That a request
shares few words with the tools, or is about something else, is the judgement, and is not tested.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from callwright.curate.auc import Phrase, auc_interval, number_auc, template_auc
from callwright.curate.components import Indexes, Keys
from callwright.dataset.ids import id_hash
from callwright.engine import Engine
from callwright.record import DECISIONS, Record
from callwright.seeding import draw
from callwright.text import words

CALL = "call"
COMPARED_CALLS = 2000

_AS_WRITTEN = ("source", "rewrite")  # kinds that say nothing of why a row makes no call
_MOST_CHARACTERS = 1000
_GREETING_WORDS = 4
_MOST_ROWS = 1000
_PER_GROUP = _MOST_ROWS // 20
# Far more than a test uses, since rows that come later may belong to their groups.
_MOST_CALLS = 20_000
LIMITS = {"wording": 0.75, "length": 0.80, "tools": 0.65}
"""The highest AUC that each signal may reach."""

_SIGNALS = {
    "wording": "a template in the request",
    "length": "the request's length",
    "tools": "the number of tools",
}
_SMALL_TALK = ("direct_answer", "answer")
_FOLDS = 5
_LEAST_GROUPS = 10
_HELD_AT_ONCE = 100_000


class Sample(NamedTuple):
    """A record's first graded turn after any greetings."""

    group: int
    label: str
    """``call``; or for a turn without calls the row's kind, or its decision if it has no kind."""
    request: str
    """The user's turn before it, or the two ends of a long one."""
    words_cut: int
    tools: int
    source: str = ""

    @property
    def length(self) -> int:
        """The words of the whole request. They are counted only in the samples that are used."""
        return len(words(self.request)) + self.words_cut


def sample(record: Record) -> Sample | None:
    """``None`` for a record with no graded answer to a user."""
    if (turn := _sampled_turn(record)) is None:
        return None
    index, request, label = turn
    kept, cut = request, 0
    if len(request) > _MOST_CHARACTERS:
        kept = f"{request[: _MOST_CHARACTERS // 2]} {request[-_MOST_CHARACTERS // 2 :]}"
        cut = len(words(request)) - len(words(kept))
    tools = len(record.tools_at(index))
    return Sample(id_hash(record.group), label, kept, cut, tools, record.origin.source)


def marks(records: Iterable[Record]) -> Keys:
    """For each record, hashes of its group, its sample's label (or 0) and its source."""
    found = [
        (
            id_hash(r.group),
            id_hash(t[2]) if (t := _sampled_turn(r)) else 0,
            id_hash(r.origin.source),
        )
        for r in records
    ]
    return np.array(found, np.uint64).reshape(-1, 3)


def worth_sampling(marked: Keys) -> Indexes:
    """The rows, of a whole set's ``marks``, whose samples the test would use."""
    groups, labels, sources = marked.T

    def lowest(rows: Indexes, most: int) -> Indexes:
        rows = rows[np.argsort(groups[rows], kind="stable")]
        rows = rows[np.arange(len(rows)) - np.searchsorted(groups[rows], groups[rows]) < _PER_GROUP]
        chosen: Indexes = rows[groups[rows] <= groups[rows[:most]].max(initial=0)]
        return chosen

    def lowest_of_each(rows: Indexes, keys: Keys, most: int) -> list[Indexes]:
        return [lowest(rows[keys[rows] == key], most) for key in np.unique(keys[rows])]

    calling = labels == id_hash(CALL)
    if not (kept := lowest_of_each(np.flatnonzero(~calling & (labels > 0)), labels, _MOST_ROWS)):
        return np.empty(0, np.int64)
    beside = np.isin(groups, groups[np.concatenate(kept)])
    kept.append(lowest(np.flatnonzero(calling & beside), _MOST_CALLS))
    others = lowest(np.flatnonzero(calling & ~beside), _MOST_CALLS)
    return np.sort(np.concatenate(kept + lowest_of_each(others, sources, COMPARED_CALLS)))


def _sampled_turn(record: Record) -> tuple[int, str, str] | None:
    """The turn's index, the request before it, and its label."""
    request = None
    for index, message in enumerate(record.messages):
        if message.role == "user":
            request = message.content or request
        elif message.trained and request is not None:
            if message.tool_calls:
                return index, request, CALL
            if not (
                message.decision in ("no_call", "answer")
                and any(m.trained for m in record.messages[index + 1 :])
                and len(words(request)) <= _GREETING_WORDS
            ):
                return (
                    index,
                    request,
                    message.decision if record.kind in _AS_WRITTEN else record.kind,
                )
    return None


def thin(samples: Iterable[Sample]) -> list[Sample]:
    """At most a thousand of each label, and enough calling rows to compare them with.

    The groups with the lowest hashes stay, so the choice is fair however often it is repeated.
    """
    by_label: defaultdict[str, list[Sample]] = defaultdict(list)
    for each in sorted(samples):
        by_label[each.label].append(each)
    calls = by_label.pop(CALL, [])
    kept = [each for some in by_label.values() for each in spread(some)]
    groups = {each.group for each in kept}
    partners = [each for each in calls if each.group in groups]
    others = [each for each in calls if each.group not in groups]
    return kept + spread(partners, _MOST_CALLS) + spread(others, _MOST_CALLS)


def spread(samples: list[Sample], most: int = _MOST_ROWS) -> list[Sample]:
    """The first ``most`` of sorted samples, with no group taking more than a twentieth."""
    taken: defaultdict[int, int] = defaultdict(int)
    kept: list[Sample] = []
    for each in samples:
        taken[each.group] += 1
        if taken[each.group] <= _PER_GROUP:
            kept.append(each)
    return kept[:most]


@dataclass(frozen=True, slots=True)
class Score:
    signal: str
    auc: float
    """0.5 is chance, and 1 a give-away."""
    low: float
    high: float
    """With ``low``, the 95% interval."""
    limit: float
    verdict: Literal["ok", "unclear", "shortcut"]
    """``unclear`` is above the limit, but with too few rows for the interval to be."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """One kind or decision that makes no call, against calling rows."""

    label: str
    rows: int
    calling_rows: int
    same_groups: bool
    """Whether the calling rows are those of the same groups; if not, of the same sources."""
    scores: list[Score]
    phrases: list[Phrase]


@dataclass(frozen=True, slots=True)
class ShortcutReport:
    comparisons: list[Comparison]
    skipped: dict[str, str]
    """The labels that could not be measured, and why."""

    def findings(self) -> list[str]:
        """A sentence for each shortcut."""
        return [
            _sentence(comparison, score)
            for comparison in self.comparisons
            for score in comparison.scores
            if score.verdict == "shortcut"
        ]


def measure(
    samples: Iterable[Sample | None], seed: int = 0, engine: Engine | None = None
) -> ShortcutReport:
    """Test each label that makes no call. Time and memory are bounded, however many samples."""
    held: list[Sample] = []
    limit = _HELD_AT_ONCE
    for each in filter(None, samples):
        held.append(each)
        if len(held) >= limit:
            held = thin(held)
            limit = len(held) + _HELD_AT_ONCE
    by_label: defaultdict[str, list[Sample]] = defaultdict(list)
    for each in sorted(thin(held)):
        by_label[each.label].append(each)
    calls = by_label.pop(CALL, [])
    sides, skipped = [], {}
    for label, others in sorted(by_label.items()):
        shared = _groups(others) & _groups(calls)
        same_groups = len(shared) >= max(_LEAST_GROUPS, len(_groups(others)) / 2)
        rows = [each for each in others if not same_groups or each.group in shared]
        calling = [each for each in calls if not same_groups or each.group in shared]
        if not same_groups:
            # Otherwise the test would also measure how one dataset's style differs from another's.
            sources = {each.source for each in rows}
            alike = [each for each in calling if each.source in sources]
            calling = alike if len(_groups(alike)) >= _LEAST_GROUPS else calling
        calling = spread(calling, COMPARED_CALLS)
        if same_groups:
            rows = [each for each in rows if each.group <= calling[-1].group]
        if min(len(_groups(rows)), len(_groups(calling))) >= _LEAST_GROUPS:
            sides.append((rows, calling, same_groups))
        else:
            skipped[label] = (
                f"too few groups: {len(_groups(rows)):,} without calls and "
                f"{len(_groups(calling)):,} with, and the test needs {_LEAST_GROUPS} of each"
            )
    compare = partial(_compare, seed)
    return ShortcutReport(
        [*(engine.map(compare, sides) if engine else map(compare, sides))], skipped
    )


def _groups(samples: Iterable[Sample]) -> set[int]:
    return {each.group for each in samples}


def _compare(seed: int, sides: tuple[list[Sample], list[Sample], bool]) -> Comparison:
    rows, calling, same_groups = sides
    both = rows + calling
    labels = np.arange(len(both)) < len(rows)
    own = _groups(rows)
    dealt = sorted(_groups(both), key=lambda group: (group in own, draw(seed, "shortcuts", group)))
    fold_of = {group: index % _FOLDS for index, group in enumerate(dealt)}
    folds = np.array([fold_of[each.group] for each in both])
    wording, phrases = template_auc((each.request for each in both), labels, folds)
    areas = {"wording": wording}
    # Thanks and small talk are short by nature, which is no artefact.
    for signal in ("tools",) if rows[0].label in _SMALL_TALK else ("length", "tools"):
        values = np.array([getattr(each, signal) for each in both], np.float64)
        areas[signal] = number_auc(values, labels, folds)
    # Rows of one group are not independent, so the interval counts groups.
    scores = [_score(name, area, len(own), len(_groups(calling))) for name, area in areas.items()]
    phrases = phrases if scores[0].low > 0.5 else []
    return Comparison(rows[0].label, len(rows), len(calling), same_groups, scores, phrases)


def _score(signal: str, area: float, groups: int, calling_groups: int) -> Score:
    limit, (low, high) = LIMITS[signal], auc_interval(area, groups, calling_groups)
    area, low, high = round(area, 3), round(low, 3), round(high, 3)
    if area <= limit:
        return Score(signal, area, low, high, limit, "ok")
    return Score(signal, area, low, high, limit, "shortcut" if low > limit else "unclear")


def _sentence(comparison: Comparison, score: Score) -> str:
    rows = "source rows" if comparison.label in DECISIONS else "rows"
    sentence = (
        f'"{comparison.label}" {rows} can be told from calling rows by {_SIGNALS[score.signal]} '
        f"(AUC {score.auc:.2f} on {comparison.rows:,} rows; the limit is {score.limit:.2f})"
    )
    advice = "A model may learn that instead; make calling rows alike in it, or vary these rows."
    if score.signal != "wording" or not comparison.phrases:
        return f"{sentence}. {advice}"
    phrases = ", ".join(
        f'"{p.text}" ({p.share:.0%} of them, {p.calling_share:.0%} of calling rows)'
        for p in comparison.phrases
    )
    return f"{sentence}: {phrases}. {advice}"
