"""Finds the golds that runs suggest are wrong, and applies a person's decisions about them.

``reporting.review`` draws the page in which those decisions are made.
"""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from callwright import privacy
from callwright.curate.fingerprints import LIST_FILE, ROWS_FILE, ListedRow, list_path, load_list
from callwright.dataset.reading import read_sources
from callwright.dataset.rejects import Entry, Reject, rejects_path
from callwright.errors import CallwrightError, RowError
from callwright.evaluation.bench_builder import MANIFEST, category_of, row_hash, with_columns
from callwright.evaluation.benchmarks import open_bench
from callwright.evaluation.benchmarks.records import REVIEW_STEP, RecordSet, replies_of, step_of
from callwright.files.output import atomic_file, atomic_folder, pretty_json
from callwright.files.paths import PathLike
from callwright.record import (
    Bench,
    Json,
    Message,
    Record,
    canonical,
    encode,
    leaves,
    replace,
    to_dict,
)
from callwright.runs.benchmarks import bench_sources, is_held_out
from callwright.runs.folder import Options, RunFolder
from callwright.runs.predictions import message_of
from callwright.schema import check_call
from callwright.scoring.turns import ALTERNATIVES, alternatives_of, grade_turn

DECISIONS_KEY = "callwright_review"
DECISIONS_VERSION = 1

# Evidence is added up in nats. These are rough log odds, and only the ranking depends on them.
_FOR_THE_GOLD = 3.0
_INVALID = 3.0
_UNGROUNDED = 2.0
_SAME_MEANING = 2.0


class Alternative(NamedTuple):
    """A reply that differs from the gold, and the runs that gave it."""

    step: Any
    runs: list[int]
    """Their places in the list of runs."""


class Suspect(NamedTuple):
    """A turn whose gold some run disagrees with."""

    record: Record
    at: int
    evidence: float
    """That the gold is wrong. Above 0, there is more against it than for it."""
    reasons: list[str]
    alternatives: list[Alternative]
    """The likeliest first."""


class _Vote(NamedTuple):
    run: int
    share: float
    """A run's trials share its one vote."""
    turn: Json
    step: Any
    is_excused: bool
    """Whether the lenient rules or a judge passed it."""


def reviewable(given: str, options: Options) -> RecordSet:
    bench = open_bench(given, options)
    if not (isinstance(bench, RecordSet) and bench.is_lenient):
        raise CallwrightError(
            f"{bench.name} is graded by rules of its own, so its golds cannot be reviewed. "
            "Review runs on a set of your own rows."
        )
    return bench


def find_suspects(bench: RecordSet, runs: Sequence[RunFolder]) -> list[Suspect]:
    """Every turn that some run got wrong, the most doubtful gold first.

    A run's vote against the gold weighs more the more rarely that run makes that kind of mistake,
    so a model that refuses everything says little. Votes for the same reply add up, and each
    vote for the gold counts against them. The schema and the conversation add evidence.
    """
    votes: defaultdict[tuple[str, int], list[_Vote]] = defaultdict(list)
    outcomes: list[Counter[str]] = [Counter() for _ in runs]
    records = {item.id: item.data for item in bench.all_items()}
    for place, saved in enumerate(runs):
        for prediction in saved.predictions():
            if (item := bench.find(prediction)) is None or "status" in prediction:
                continue
            [grade] = bench.grade_all([(item, prediction)])
            for turn in grade.turns:
                step = replies_of(item.data, prediction)[turn["at"]]
                vote = _Vote(place, 1 / saved.run.trials, turn, step, "lenient" in turn)
                votes[item.id, turn["at"]].append(vote)
                outcomes[place][turn.get("error", "")] += 1
    found = (_weighed(records[id], at, own, outcomes) for (id, at), own in votes.items())
    return sorted(filter(None, found), key=lambda each: (-each.evidence, each.record.id, each.at))


def _weighed(
    record: Record, at: int, votes: list[_Vote], outcomes: Sequence[Counter[str]]
) -> Suspect | None:
    def frequency(vote: _Vote) -> float:
        own = outcomes[vote.run]
        return (own[vote.turn.get("error", "")] + 1) / (own.total() + 2)

    alike: defaultdict[bytes, list[_Vote]] = defaultdict(list)
    for vote in votes:
        if not vote.turn["correct"] and vote.turn["error"] not in ("empty_reply", "malformed_call"):
            calls = message_of(vote.step, record.tools_at(at))[0].tool_calls
            named = sorted(canonical((call.name, call.arguments)).lower() for call in calls)
            alike[b"".join(named) or vote.turn["decided"].encode()].append(vote)
    if not alike:
        return None
    weighed = []
    for same in alike.values():
        reply = message_of(same[0].step, record.tools_at(at))[0]
        clues = list(_clues(record, at, reply, same[0].is_excused))
        weight = sum(-vote.share * math.log(frequency(vote)) for vote in same)
        alternative = Alternative(step_of(reply), sorted({vote.run for vote in same}))
        weighed.append((weight + sum(nats for nats, _ in clues), clues, alternative))
    weighed.sort(key=lambda each: -each[0])
    weight, clues, best = weighed[0]
    agreeing = [vote for vote in votes if vote.turn["correct"]]
    weight -= _FOR_THE_GOLD * sum(vote.share * frequency(vote) for vote in agreeing)
    total, right = (len({vote.run for vote in each}) for each in (votes, agreeing))
    tally = f"Of {total} runs, {len(best.runs)} gave the same other reply and {right} the gold."
    reasons = [tally] * (total > 1) + [said for _, said in clues]
    return Suspect(record, at, weight, reasons, [each[2] for each in weighed])


def _clues(record: Record, at: int, reply: Message, excused: bool) -> Iterator[tuple[float, str]]:
    gold = record.messages[at]
    if fault := _schema_fault(record, at, gold):
        yield _INVALID, f"The gold breaks its tool's schema: {fault}."
    if fault := _schema_fault(record, at, reply):
        yield -_INVALID, f"The reply breaks its tool's schema: {fault}."
    if excused:
        yield _SAME_MEANING, "The reply only spells the gold's values differently."
        return
    said = "\n".join(message.content or "" for message in record.messages[:at]).casefold()
    # Numbers are often said in words, so they count only beside another call's numbers.
    kinds = (str, int, float) if reply.tool_calls else (str,)
    wanted, given = _values(gold, kinds), _values(reply, kinds)
    in_gold, in_reply = (all(v in said for v in own) for own in (wanted - given, given - wanted))
    if in_reply and not in_gold:
        yield _UNGROUNDED, "The gold has a value that the conversation does not give."
    elif in_gold and not in_reply:
        yield -_UNGROUNDED, "The reply has a value that the conversation does not give."


def _schema_fault(record: Record, at: int, turn: Message) -> str | None:
    offered = {tool.name: tool for tool in record.tools_at(at)}
    for call in turn.tool_calls if offered else ():
        if call.name not in offered:
            return f'"{call.name}" is not on offer'
        for problem in check_call(offered[call.name], call.arguments):
            if problem.kind != "schema":
                return f"{call.name}: {problem.message}"
    return None


def _values(turn: Message, kinds: tuple[type, ...]) -> set[str]:
    found = leaves([call.arguments for call in turn.tool_calls])
    return {str(value).casefold() for value in found if type(value) in kinds}


class _Decision(Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    at: int
    action: Literal["keep", "accept", "correct", "drop"]
    reply: list[Json] | str | None = None


class _Decisions(Struct, frozen=True):
    """The file that the review's page saves."""

    callwright_review: int
    fingerprint: str
    decisions: list[_Decision]


@dataclass(frozen=True, slots=True)
class Revision:
    written: int
    decisions: dict[str, int]
    """By action: ``keep``, ``accept``, ``correct`` and ``drop``."""
    shortened: int
    """Rows that now end at a corrected turn, since what came after no longer followed from it."""
    rejected: dict[str, int]
    """The rows that are in the rejects file and not in the new version, by reason."""


def apply_review(
    bench: PathLike,
    decisions: PathLike,
    output: PathLike,
    *,
    format: str | None = None,
    tools: PathLike | None = None,
) -> Revision:
    """Write a new version of a benchmark, with the decisions that were saved from its review.

    Args:
        bench: The benchmark that the reviewed runs were made on. It is not changed.
        decisions: The file that the review's page saved.
        output: A record file, or a folder if ``bench`` is one that the ``bench`` verb wrote.
        format: The benchmark's format, if it should not be detected.
        tools: A file of tools, for a format that keeps them apart.

    Example::

        callwright.apply_review("test.jsonl", "decisions.json", "test-2.jsonl")
        callwright.score("test-2.jsonl", "runs/tuned")
    """
    given, path = os.fspath(bench), Path(decisions)
    options = Options(format, None if tools is None else os.fspath(tools))
    opened = reviewable(given, options)
    by_row = _read_decisions(path, opened, given)
    records, rejects, shortened = list[Record](), list[Reject](), 0
    for entry in read_sources(bench_sources(given, options)):
        if isinstance(entry, Reject):
            rejects.append(entry)
        elif any(each.action == "drop" for each in by_row[entry.record.id]):
            rejects.append(entry.reject(REVIEW_STEP, "dropped", "the review dropped this row"))
        else:
            records.append(_revised(entry, by_row[entry.record.id], path))
            shortened += len(records[-1].messages) < len(entry.record.messages)
    if not records:
        raise CallwrightError(f"{path} drops every row, so there is no bench left to write.")
    counts = dict(Counter(str(each.action) for own in by_row.values() for each in own))
    inputs, lost = [*opened.inputs, path], b"".join(reject.to_line() for reject in rejects)
    if list_path(given):
        review = {"of": opened.fingerprint(), "decisions": counts}
        with atomic_folder(output, MANIFEST, inputs) as draft:
            _write_bench(draft, given, records, review)
            (draft / "rejects.jsonl").write_bytes(lost)
    else:
        with atomic_file(output, inputs) as out:
            out.writelines(map(encode, records))
            if lost:
                with atomic_file(rejects_path(output, None), inputs) as kept:
                    kept.write(lost)
    return Revision(len(records), counts, shortened, dict(Counter(r.reason for r in rejects)))


def _read_decisions(path: Path, bench: RecordSet, given: str) -> defaultdict[str, list[_Decision]]:
    try:
        data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        saved = msgspec.json.decode(data, type=_Decisions)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CallwrightError(
            f"{path}: not a review's decisions ({error}). Save them again from the review's page."
        ) from None
    if saved.callwright_review > DECISIONS_VERSION:
        raise CallwrightError(f"{path} is from a later release. Upgrade callwright.")
    if saved.fingerprint != bench.fingerprint():
        raise CallwrightError(
            f"{path} was made for another benchmark than {given}, or for another version of it. "
            "Name the one that the reviewed runs were made on, with the same --from and --tools."
        )
    turns = {(item.id, at) for item in bench.all_items() for at, _ in item.data.trained_turns()}
    by_row = defaultdict(list)
    for each in saved.decisions:
        if (each.id, each.at) not in turns:
            raise CallwrightError(
                f'{path}: {given} has no row "{each.id}" with a graded turn at {each.at}. '
                "Remove that decision."
            )
        by_row[each.id].append(each)
    return by_row


def _revised(entry: Entry, decisions: list[_Decision], path: Path) -> Record:
    record = entry.record
    place = replace(record.bench or Bench("records"), held_out=is_held_out(record, entry.file))
    alternatives = alternatives_of(record)
    for each in sorted(decisions, key=lambda each: -each.at):
        if each.action == "keep":
            continue
        try:
            reply = _reply_of(each, entry.record)
        except RowError as error:
            raise CallwrightError(
                f'{path}: the reply for "{each.id}" cannot be a gold: {error}. Change or remove it.'
            ) from None
        if each.action == "correct":
            record = _corrected(record, each.at, reply)
            alternatives = [other for other in alternatives if other.get("at") != each.at]
        elif not grade_turn(record, each.at, reply).correct:
            key = "calls" if reply.tool_calls else "text"
            alternatives = [*alternatives, {"at": each.at, key: step_of(reply)}]
    alternatives = [each for each in alternatives if each.get("at") in range(len(record.messages))]
    details = {key: value for key, value in place.details.items() if key != ALTERNATIVES}
    place = replace(place, details=details | ({ALTERNATIVES: alternatives} if alternatives else {}))
    origin = replace(record.origin, steps=tuple(dict.fromkeys((*record.origin.steps, REVIEW_STEP))))
    return replace(record, bench=None if place == Bench("records") else place, origin=origin)


def _reply_of(decision: _Decision, record: Record) -> Message:
    step = _with_originals(decision.reply, record)
    if not step or (isinstance(step, str) and not step.strip()):
        raise RowError("empty_reply", "it is empty")
    reply, errors = message_of(step, record.tools_at(decision.at))
    if fault := next(iter(errors), None) or _schema_fault(record, decision.at, reply):
        raise RowError("bad_call", fault)
    return reply


def _with_originals(reply: Any, record: Record) -> Any:
    """The page shows made-up values for a row's secrets, and the bench must keep the real ones."""
    text, shown = msgspec.json.encode(reply).decode(), privacy.redact(record)
    real, made_up = (encode(each).decode() for each in (record, shown))
    for before, after in zip(leaves(to_dict(record)), leaves(to_dict(shown)), strict=True):
        if before != after:
            text = text.replace(canonical(after).decode(), canonical(before).decode())
    for match in privacy.find(real) if real != made_up else ():
        text = text.replace(privacy.redact_text(match.value, contacts=True), match.value)
    return msgspec.json.decode(text)


def _corrected(record: Record, at: int, reply: Message) -> Record:
    """Later turns stay if they still follow: after the same tools, or the same kind of text."""
    old, later = record.messages[at], record.messages[at + 1 :]
    same_tools = [c.name for c in old.tool_calls] == [c.name for c in reply.tool_calls]
    ids = [c.id for c in old.tool_calls] if same_tools else []
    ids = ids or [f"review_{at}_{n}" for n, _ in enumerate(reply.tool_calls, 1)]
    calls = tuple(replace(call, id=id) for call, id in zip(reply.tool_calls, ids, strict=True))
    turn = replace(reply, tool_calls=calls, ordered=old.ordered, reveals=old.reveals)
    if same_tools:
        return replace(record, messages=(*record.messages[:at], turn, *later), mistake=None)
    messages = (*record.messages[:at], turn)
    return replace(record, messages=messages, tools=record.tools_at(at), mistake=None)


def _write_bench(folder: Path, given: str, records: Sequence[Record], review: Json) -> None:
    """The rows and their list, so that ``bench --verify`` and ``build --exclude`` still work."""
    listing, rows = load_list(given), []
    held = {tool.name for tool in listing.held_out_tools}
    for record in records:
        place = replace(
            record.bench or Bench("sakthai"),
            category=category_of(record, len(record.messages) - 1),
            held_out=any(call.name in held for call in record.gold_calls),
        )
        rows.append(with_columns(replace(record, bench=place), place))
    listed = [ListedRow(row["id"], row["fingerprint"], row_hash(row)) for row in rows]
    cut = listing.cut | {"reviews": [*listing.cut.get("reviews", ()), review]}
    (folder / LIST_FILE).write_bytes(pretty_json(replace(listing, cut=cut, rows=listed)))
    (folder / ROWS_FILE).write_bytes(msgspec.json.Encoder().encode_lines(rows))
