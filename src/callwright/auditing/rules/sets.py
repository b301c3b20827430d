"""Rules that only a whole set can break. Each yields a row's index, a path and a message."""

from collections.abc import Iterator

import numpy as np

from callwright.auditing.rule import rule
from callwright.auditing.whole_set import SLOTS, WholeSet
from callwright.curate.shortcuts import CALL, ShortcutReport, measure
from callwright.dataset.split_names import ROLES, hinted_split
from callwright.schema.validate import shown

SetHits = Iterator[tuple[int, str, str]]

_LEAST_ROWS = 10
_USUAL_SHARE = 0.8
_STANDARD_ERRORS = 4
_TOOL = "tool: tides(port: string)"


def _asking(port: str, answer: str | None = None) -> str:
    return (
        f'{_TOOL}\nuser: When is high tide at {port}?\ncall: tides {{"port": "{answer or port}"}}'
    )


_TWO_ROWS = f"{_asking('Hull')}\n---\n{_asking('Leith')}"


@rule(
    "SET001", "warning", on="set", bad=f"{_asking('Hull')}\n---\n{_asking('Hull')}", good=_TWO_ROWS
)
def duplicate_row(whole: WholeSet) -> SetHits:
    """A row is an exact or a near copy of an earlier one.

    Copies get more weight in training than was meant. They have the same tools, context and
    answers, and ``callwright dedup`` removes them. Rows of one group are not reported.
    """
    for row, match in whole.copies(whole.rows["frame"]):
        if not whole.related(row, match.row):
            how = "an exact" if match.method == "exact" else f"a near ({match.similarity:.2f})"
            yield row, "", f"{how} copy of {whole.place(match.row, row)}"


@rule(
    "SET002",
    "warning",
    on="set",
    bad=f"{_asking('Hull')}\n---\n{_TOOL}\nuser: When is high tide at Hull?\nassistant: Ask later.",
    good=_TWO_ROWS,
)
def contradicting_answers(whole: WholeSet) -> SetHits:
    """The same tools and conversation get different calls in two rows, or a call and none.

    At least one label is probably wrong. Differently worded replies are no contradiction, and
    neither are rows of one group or an agent's trials of one task.
    """
    for same in whole.sharing(whole.turns["input"]):
        (first, _, _, expected), *others = whole.turns[same].tolist()
        for row, turn, _, calls in others:
            if calls != expected and not whole.related(row, first):
                how = "no call" if not expected else "other calls" if calls else "a call"
                yield (
                    row,
                    f"messages[{turn}]",
                    f"{whole.place(first, row)} has the same input and makes {how}",
                )


@rule(
    "SET003",
    "warning",
    on="set",
    bad=f"file: train.jsonl\n{_asking('Hull')}\n---\nfile: test.jsonl\n{_asking('Hull')}",
    good=f"file: train.jsonl\n{_asking('Hull')}\n---\nfile: test.jsonl\n{_asking('Leith')}",
)
def split_leak(whole: WholeSet) -> SetHits:
    """A held-out row is also in an earlier split.

    Its score then measures memory. Rows leak if they share a group or a request, or have the same
    answer and nearly the same request. A file's split is read from its name or its folder's, such
    as ``train``, ``val``, ``dev`` or ``test``; audit the files in one run.
    """
    splits = [hinted_split(file) for file in whole.files]
    if len(set(splits) - {None}) < 2:
        return
    ranks = np.array([ROLES.index(s) if s else len(ROLES) for s in splits])[whole.file_of]
    told = set()
    for how, members in _alike(whole):
        source = min(members, key=ranks.__getitem__)
        for row in members:
            if ranks[source] < ranks[row] < len(ROLES) and row not in told:
                told.add(row)
                yield row, "", f"{how} as {whole.place(source, row)}, in {ROLES[ranks[source]]}"


def _alike(whole: WholeSet) -> Iterator[tuple[str, list[int]]]:
    for rows in whole.sharing(whole.rows["request"]):
        yield "the same request", rows.tolist()
    for rows in whole.sharing(whole.rows["group"]):
        if len(set(whole.rows["id"][rows].tolist())) > 1:  # files may each number their rows from 0
            yield "the same group", rows.tolist()
    copies: dict[int, list[int]] = {}
    for row, match in whole.copies(whole.rows["answer"]):
        copies.setdefault(match.row, [match.row]).append(row)
    for members in copies.values():
        yield "the same answer and nearly the same request", members


def _choosing(first: str, second: str, rows: int) -> str:
    asked = 'user: Tides at pier {n}?\ncall: tides {"port": "pier {n}"}'
    return f"rows: {rows}\ntool: {first}(port: string)\ntool: {second}(port: string)\n{asked}"


@rule(
    "SET004",
    "warning",
    on="set",
    bad=_choosing("tides", "winds", 20),
    good=f"{_choosing('tides', 'winds', 10)}\n---\n{_choosing('winds', 'tides', 10)}",
)
def gold_position(whole: WholeSet) -> SetHits:
    """In one file, the tool to call nearly always stands at the same place in the list.

    The model learns the place and not the choice; shuffle the tools. The rule counts rows that
    make one choice among several tools, and needs 80% of them, four standard errors above chance.
    """
    offered, called = whole.rows["offered"], whole.rows["called"]
    choosing = np.flatnonzero((called > 0) & (called < offered))
    for rows in np.split(choosing, np.flatnonzero(np.diff(whole.file_of[choosing])) + 1):
        if len(rows) < _LEAST_ROWS:
            continue
        slots = whole.rows["slots"][rows]
        slot = max(range(SLOTS + 1), key=lambda bit: np.count_nonzero(slots >> bit & 1))
        there = np.flatnonzero(slots >> slot & 1)
        chance = called[rows] / offered[rows]
        least = chance.sum() + _STANDARD_ERRORS * np.sqrt((chance * (1 - chance)).sum())
        if len(there) >= max(least, _USUAL_SHARE * len(rows)):
            place = {0: "first", SLOTS: "last"}.get(slot, f"number {slot + 1}")
            yield (
                int(rows[there[0]]),
                "tools",
                f"a called tool is {place} in {len(there):,} of the {len(rows):,} rows of this "
                f"file that offer a choice; chance gives {chance.mean():.0%}",
            )


def _searching(name: str, description: str, parameter: str) -> str:
    parameters = f'{{"properties": {{"{parameter}": {{"type": "string"}}}}}}'
    tool = f'{{"name": "{name}", "description": "{description}", "parameters": {parameters}}}'
    return f"tool: {tool}\nuser: Find one.\nassistant: Which {parameter}?"


_FILMS = _searching("search", "Find films.", "title")


@rule(
    "SET005",
    "warning",
    on="set",
    bad=f"{_FILMS}\n---\n{_searching('search', 'Look up a flight.', 'airport')}",
    good=f"{_FILMS}\n---\n{_searching('search_flights', 'Look up a flight.', 'airport')}",
)
def overloaded_name(whole: WholeSet) -> SetHits:
    """One tool name has unlike definitions in different rows.

    Anything that goes by name, such as holding tools out or merging catalogues, then mixes them
    up. Each name is reported once. Masked and translated twins are left out.
    """
    for name, later in whole.names.clashes.items():
        first = whole.names.first[name]
        here, there = (
            f"({', '.join(m.parameters)}) {shown(m.description)}" for m in (later, first)
        )
        told = f'"{name}" is {here} here, and {there} at {whole.place(first.row, later.row)}'
        yield later.row, f"tools[{later.place}]", told


@rule(
    "SET006",
    "warning",
    on="set",
    bad=f"id: a\n{_asking('Hull')}\n---\nid: a\n{_asking('Leith')}",
    good=f"id: a\n{_asking('Hull')}\n---\nid: b\n{_asking('Leith')}",
)
def repeated_id(whole: WholeSet) -> SetHits:
    """Two different rows of one file have the same id.

    Predictions and scores are matched by id. Callwright writes the later rows as ``2:ID``,
    ``3:ID`` and so on.
    """
    content = whole.rows["frame"] ^ whole.rows["wording"]
    for first, *others in (
        r.tolist() for r in whole.sharing(whole.rows["id"] ^ whole.file_of.astype("u8"))
    ):
        for row in others:
            if content[row] != content[first]:
                yield row, "id", f"{whole.place(first, row)} has the same id"


def _refusing(request: str) -> str:
    calling = f'{_TOOL}\nuser: Tides at pier {{n}}?\ncall: tides {{"port": "pier {{n}}"}}'
    refusing = f"tool: winds(port: string)\nuser: {request}\nassistant: I have no tide tables."
    return f"rows: 40\n{calling}\n---\nrows: 40\n{refusing}"


@rule(
    "SET007",
    "warning",
    on="set",
    bad=_refusing("If you can, tides at pier {n}?"),
    good=_refusing("Tides at pier {n}?").replace("winds(", "tides_then("),
)
def shortcut(whole: WholeSet) -> SetHits:
    """Something shallow predicts whether a row calls a tool.

    A model will learn that in place of the judgement. Rows that make no call are compared with
    rows that do, by templates in the request, its length, and the number of tools. A finding gives
    the AUC, and names the give-away phrases.
    """
    if CALL not in whole.first_with_label or len(whole.first_with_label) == 1:
        return
    report = measure(whole.samples(), whole.seed)
    for comparison in report.comparisons:
        for sentence in ShortcutReport([comparison], {}).findings():
            yield whole.first_with_label[comparison.label], "", sentence
    for label, why in report.skipped.items():
        whole.notes.append(f'The shortcut test was not run on "{label}" rows ({why}).')
