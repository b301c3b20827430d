"""The ``mistakes`` verb: a model's wrong replies on train rows, as pairs and as repeated rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from callwright.counts import commonest_first
from callwright.dataset.reading import read_sources
from callwright.dataset.rejects import Entry, Reject
from callwright.dataset.sources import input_paths
from callwright.dataset.split_names import TRAIN, hinted_splits
from callwright.dataset.splits import GivenSplits
from callwright.errors import CallwrightError, RowError
from callwright.evaluation.benchmarks.records import RecordSet, replies_of
from callwright.files.output import Manifest, atomic_folder, checksums, pretty_json
from callwright.files.paths import PathLike
from callwright.record import Json, Message, Mistake, Record, encode, replace
from callwright.runs.benchmarks import bench_sources
from callwright.runs.folder import RunFolder, open_run
from callwright.runs.predictions import message_of
from callwright.runs.verdicts import Grade
from callwright.seeding import draw

WRONG_ARGUMENTS = "wrong_arguments"

_STAGE = "mistakes"
_FILES = ("pairs.jsonl", "train.jsonl", "rejects.jsonl")
_MANIFEST = Manifest("mistakes.json", ("version", "missed", "pairs"), _FILES, lambda *_: False)


@dataclass(frozen=True, slots=True)
class MistakesResult:
    rows: int
    """The rows that the run has a verdict on. All are in ``train.jsonl``."""
    missed: int
    """Those that the model got wrong, which are there twice."""
    pairs: dict[str, int]
    """By the kind of mistake."""
    rejected: dict[str, int]
    """Wrong replies that gave no pair, by reason."""
    version: int = 1


class _Pair(NamedTuple):
    entry: Entry
    mistake: Mistake


def mistakes(run: PathLike, output: PathLike, *, seed: int = 0) -> MistakesResult:
    """Turn the wrong replies of a run on train rows into training data.

    ``pairs.jsonl`` prefers each gold turn to the model's own reply. At least half of the pairs are
    about arguments, so that the model does not just learn to abstain. ``train.jsonl`` has the
    run's rows, with each missed one twice. A run on val, test or benchmark rows is refused.

    Args:
        run: A folder that ``evaluate`` wrote.
        output: The folder to write. ``train`` takes it for either method.
        seed: Chooses the pairs that are left out to keep the balance.

    Example:
        >>> callwright.evaluate("out/train.jsonl", "run", model="tuned")
        >>> mistakes("run", "missed").pairs
        >>> callwright.train("missed", "better", model="tuned", method="dpo", sft_weight=1)
    """
    stored = open_run(Path(run))
    entries, inputs = _train_rows(stored)
    rows: dict[str, bool] = {}
    found: dict[tuple[str, int], _Pair] = {}
    rejects: list[Reject] = []
    for grade, prediction in zip(stored.verdicts(), stored.predictions(), strict=True):
        if (entry := entries.get(grade.id)) is None:
            continue
        rows[grade.id] = rows.get(grade.id, False) or (grade.answered and not grade.correct)
        try:
            for mistake in _mistakes_in(entry.record, grade, prediction):
                found.setdefault((grade.id, mistake.at), _Pair(entry, mistake))
        except RowError as error:
            rejects.append(entry.reject(_STAGE, error.reason, error.message))
    pairs, surplus = _balanced(list(found.values()), seed)
    why = "at least half of the pairs must be about arguments"
    rejects += [entry.reject(_STAGE, "over_share", why) for entry, _ in surplus]
    result = MistakesResult(
        len(rows),
        sum(rows.values()),
        commonest_first(Counter(pair.mistake.kind for pair in pairs)),
        commonest_first(Counter(reject.reason for reject in rejects)),
    )
    repeated = [_derived(entries[id].record, "again") for id, missed in rows.items() if missed]
    contents = (
        (encode(_as_record(pair)) for pair in pairs),
        map(encode, [*(entries[id].record for id in rows), *repeated]),
        (reject.to_line() for reject in rejects),
    )
    with atomic_folder(output, _MANIFEST, [*inputs, *stored.files()]) as folder:
        for name, lines in zip(_FILES, contents, strict=True):
            (folder / name).write_bytes(b"".join(lines))
        account = asdict(result) | {"checksums": checksums(folder, _FILES)}
        (folder / _MANIFEST.name).write_bytes(pretty_json(account))
    return result


def _train_rows(stored: RunFolder) -> tuple[dict[str, Entry], list[Path]]:
    """The rows that the run was made on, by id, and their files."""
    run = stored.run
    advice = "Run `callwright eval BUILD/train.jsonl` and name that run."
    if run.dialogue or run.bench_given != run.bench:
        raise CallwrightError(
            f"{stored.path} is a run on a benchmark, and no training set. {advice}"
        )
    sources = bench_sources(run.bench_given, run.options)
    entries = {row.record.id: row for row in read_sources(sources) if isinstance(row, Entry)}
    held_out = [source.label for source in sources if hinted_splits(source.label) - {TRAIN}]
    given = GivenSplits(sources)
    for entry in entries.values():
        if entry.record.bench or given.of_record(entry.file, entry.record) not in (TRAIN, None):
            held_out.append(entry.file)
    if held_out:
        raise CallwrightError(
            f"{held_out[0]} holds rows for measuring, which must not be trained on. {advice}"
        )
    if RecordSet(run.bench_given, run.options).fingerprint() != run.fingerprint:
        raise CallwrightError(f"{run.bench} is not the set of rows that was run. {advice}")
    return entries, input_paths(sources)


def _mistakes_in(record: Record, grade: Grade, prediction: Json) -> Iterator[Mistake]:
    if grade.status != "graded":
        raise RowError(grade.status, f"there is no whole reply to learn from: {grade.reason}")
    for turn in grade.turns:
        if not turn["correct"]:
            at = turn["at"]
            reply, _ = message_of(replies_of(record, prediction)[at], record.tools_at(at))
            calls = (replace(call, id=f"wrong_{n}") for n, call in enumerate(reply.tool_calls))
            reply = replace(reply, tool_calls=tuple(calls), content=reply.content or None)
            yield Mistake(at, (reply,), _kind(record.messages[at], reply), grade.reason)


def _kind(gold: Message, reply: Message) -> str:
    wanted, made = (sorted(call.name for call in turn.tool_calls) for turn in (gold, reply))
    if wanted and made:
        return WRONG_ARGUMENTS if wanted == made else "wrong_tool"
    return "missed_call" if wanted else "invented_call" if made else "wrong_decision"


def _balanced(pairs: list[_Pair], seed: int) -> tuple[list[_Pair], list[_Pair]]:
    """The pairs to keep, of which at least half are about arguments, and the rest."""
    arguments = [pair for pair in pairs if pair.mistake.kind == WRONG_ARGUMENTS]
    others = [pair for pair in pairs if pair.mistake.kind != WRONG_ARGUMENTS]
    others.sort(key=lambda pair: draw(seed, _STAGE, pair.entry.record.id))
    return arguments + others[: len(arguments)], others[len(arguments) :]


def _as_record(pair: _Pair) -> Record:
    record, mistake = pair.entry.record, pair.mistake
    messages = record.messages[: mistake.at + 1]
    return _derived(record, f"{mistake.kind}-{mistake.at}", messages=messages, mistake=mistake)


def _derived(record: Record, suffix: str, **changes: Any) -> Record:
    origin = replace(record.origin, parents=(record.id,), steps=(*record.origin.steps, _STAGE))
    return replace(record, id=f"{record.id}/{suffix}", origin=origin, **changes)
