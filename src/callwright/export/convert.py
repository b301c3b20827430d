"""The ``convert`` verb: reads the inputs into shards, writes each for a target, and joins them."""

import math
import os
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from callwright import privacy, progress
from callwright.counts import commonest_first, counted
from callwright.dataset.parts import Part, Screen, count_rejects, stage, write_part
from callwright.dataset.rejects import Entry, rejects_path
from callwright.dataset.selection import FAILED_RUN, by_reward, without_failed
from callwright.dataset.sources import find_sources, input_paths
from callwright.dataset.split_names import TRAIN, hinted_splits
from callwright.dataset.splits import InputSplits, stated_splits
from callwright.engine import Engine
from callwright.errors import CallwrightError, InputWarning, RowError
from callwright.export import constraints
from callwright.export.base import Batch, Context, Writer
from callwright.export.losses import fields_lost
from callwright.export.provenance import BUILD_FILES
from callwright.export.registry import by_name
from callwright.export.run_traces import run_traces
from callwright.export.targets.records import is_parquet
from callwright.files.output import check_apart, keep_if_any, sibling
from callwright.files.paths import Inputs, PathLike, as_list
from callwright.files.scratch import scratch
from callwright.record import Json, Record, encode
from callwright.runs.folder import is_run, open_run

CHANGES_VERSION = 1

_encode = msgspec.json.Encoder().encode


@dataclass(frozen=True, slots=True)
class ConvertResult:
    """``read`` is ``converted`` plus all of ``rejected``."""

    to: str
    read: int
    converted: int
    written: int
    """Rows in the output, where one that was read may have become several."""
    rejected: dict[str, int]
    """Rows that were not written, by reason."""
    lost: dict[str, int]
    """Converted rows, by what the target could not hold of them."""
    notes: list[str]
    """What to know or do before using the output."""
    rejects_file: Path | str | None
    changes_file: Path | str | None
    """A line for each written row that has new names or ids, or values at risk."""
    splits: dict[str, int]
    """The rows written, by split."""
    redacted: dict[str, int]
    """Values that were replaced with made-up ones, by kind."""
    sensitive: dict[str, int]
    """Credentials and personal data that were found and left in the output, by kind."""


class _Survey(NamedTuple):
    """What must be known of every shard before any is written."""

    masks: bool
    logs: bool
    rich_turns: bool
    """Whether some turn has reasoning, several calls, or text beside a call."""


@dataclass(frozen=True, slots=True)
class _Job:
    target: str
    keep_secrets: bool
    per_turn: bool
    template: str | None
    survey: _Survey

    def context(self, lost: set[str]) -> Context:
        return Context(self.per_turn, self.survey.masks, self.template, lost)


@dataclass(slots=True)
class _Tally:
    """Counts of records, but for ``changed``, which counts rows written."""

    converted: int = 0
    lost: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    changed: Counter[str] = field(default_factory=Counter)
    sensitive: privacy.Counts = field(default_factory=privacy.Counts)

    def add(self, other: "_Tally") -> None:
        self.converted += other.converted
        self.lost += other.lost
        self.rejected += other.rejected
        self.changed += other.changed
        self.sensitive.add(other.sensitive)


def convert(
    inputs: Inputs,
    output: PathLike,
    *,
    to: str = "records",
    min_reward: float | None = None,
    keep_failed: bool = False,
    keep_secrets: bool = False,
    per_turn: bool = False,
    template: str | None = None,
    format: str | None = None,
    tools: PathLike | None = None,
    rejects: PathLike | None = None,
    workers: int | None = None,
) -> ConvertResult:
    """Write rows in another format: a record file, or one for a trainer, a benchmark or the hub.

    Args:
        inputs: Files, folders or globs of rows. The folder of an ``eval`` run is read as traces.
        output: The file or folder to write. For a trainer, rows of other splits than ``train`` go
            to files beside it, such as ``OUTPUT.val.jsonl``.
        to: The target; ``callwright formats`` lists them. A record file loses nothing.
        min_reward: Write only the agent runs that earned this much.
        keep_failed: Keep failed agent runs, which targets for training and testing leave out.
        keep_secrets: Keep credentials and personal data, which targets for training and
            publishing replace with made-up values.
        per_turn: Write a row for each trained turn, for a trainer that learns only a row's last.
        template: For ``sharegpt``, the LLaMA-Factory template that you train with.
        format: The format of the inputs, if it should not be detected.
        tools: A file of tools, for rows that list none.
        rejects: Where rows that are not written go. The default is ``OUTPUT.rejects.jsonl``.
        workers: The number of processes. The default is one for each core.

    Example:
        >>> result = callwright.convert("out", "sft.jsonl", to="trl")
        >>> result.splits
        {'train': 1700, 'val': 100, 'test': 100}
    """
    writer = by_name(to)
    _check_options(writer, output, min_reward, per_turn, template)
    runs = [open_run(given) for given in as_list(inputs) if is_run(given)]
    files = _files_for(writer, [given for given in as_list(inputs) if not is_run(given)])
    sources = find_sources(files, format, tools) if files or not runs else []
    guarded = input_paths(sources) + [path for run in runs for path in run.files()]
    rejects_file, changes_file = rejects_path(output, rejects), sibling(output, "changes.jsonl")
    check_apart(rejects_file, output, changes_file)
    with Engine(workers) as engine, scratch() as folder, writer.store(output, guarded) as save:
        screen: Screen | None = without_failed if writer.drops_failed and not keep_failed else None
        if min_reward is not None:
            screen = by_reward(min_reward, sources, engine)
        staged = stage(sources, folder, engine, _look_over, screen)
        parts, surveys = staged.parts, [survey for survey, _ in staged.keys]
        splits = _kept_apart(writer, InputSplits(sources, parts, [own for _, own in staged.keys]))
        for index, run in enumerate(runs):
            traces = (screen(t) if screen and isinstance(t, Entry) else t for t in run_traces(run))
            parts.append(write_part(folder / f"run-{index}.jsonl", str(run.path), traces))
            surveys.append(_survey(parts[-1].records()))
        survey = _Survey(*(any(each[at] for each in surveys) for at in range(len(_Survey._fields))))
        job = _Job(writer.name, keep_secrets or not writer.redacts, per_turn, template, survey)
        batches, tally = _write(job, parts, splits, engine)
        notes = save(batches) or []
        changes = _join_changes(batches, folder / "changes")
        kept_rejects = keep_if_any([_rejects_of(batch) for batch in batches], rejects_file, guarded)
        kept_changes = keep_if_any([changes], changes_file, guarded)
    rejected = Counter(count_rejects(parts)) + tally.rejected
    written = sum((Counter({batch.split: batch.rows}) for batch in batches), Counter[str]())
    return ConvertResult(
        to=writer.name,
        read=tally.converted + rejected.total(),
        converted=tally.converted,
        written=written.total(),
        rejected=commonest_first(rejected),
        lost=commonest_first(tally.lost),
        notes=[*_notes(job, tally, rejected), *notes],
        rejects_file=kept_rejects,
        changes_file=kept_changes,
        splits=dict(written),
        redacted=commonest_first(tally.sensitive.replaced),
        sensitive=commonest_first(tally.sensitive.left),
    )


def _check_options(
    writer: Writer, output: PathLike, min_reward: float | None, per_turn: bool, template: str | None
) -> None:
    if min_reward is not None and not math.isfinite(min_reward):
        raise CallwrightError(f"min_reward is a number such as 1 or 0.5, not {min_reward}.")
    if writer.row and is_parquet(output):
        raise CallwrightError(
            f"{output}: {writer.name} is written as JSON Lines. Name a .jsonl file, or use "
            "--to hub or --to records for Parquet."
        )
    if per_turn and (writer.row is None or writer.rules.trains == "pair"):
        raise CallwrightError(f"{writer.name} holds whole rows, so --per-turn does not apply.")
    if template and not writer.templates:
        raise CallwrightError(f"{writer.name} is the same for every template. Omit --template.")
    if template and template not in writer.templates:
        raise CallwrightError(
            f"--template is needed only for {', '.join(writer.templates)}. For any other "
            f'template, such as "{template}", leave it out.'
        )


def _files_for(writer: Writer, inputs: Inputs) -> list[str]:
    """The inputs, with a build folder's pairs for the targets that want them."""
    files = []
    for given in as_list(inputs):
        folder = Path(given)
        pairs = folder / "pairs.jsonl"
        if not (pairs.is_file() and (folder / "stats.json").is_file()):
            files.append(given)
        elif writer.rules.trains == "pair":
            files.append(str(pairs))
        else:
            paths = [folder / name for name in BUILD_FILES]
            wanted = paths if _keeps_whole_sets(writer) else [p for p in paths if p != pairs]
            filled = [str(path) for path in wanted if path.is_file() and path.stat().st_size]
            files += filled if filled and writer.separates_splits else [given]
    return files


def _keeps_whole_sets(writer: Writer) -> bool:
    """Whether the output is a dataset of records, with its own place for each split and pair."""
    return writer.row is None and writer.separates_splits


def _kept_apart(writer: Writer, splits: InputSplits) -> InputSplits | None:
    """The splits, unless every row is to be written as ``train``."""
    if not writer.separates_splits:
        if splits.is_mixed:
            _warn(
                f"the splits {', '.join(splits.names)} all go into one output. To keep training "
                "rows and held-out rows apart, convert each split by itself"
            )
        return None
    files = splits.files
    unsure = [file for file in files if files[file] == TRAIN and hinted_splits(file) - {TRAIN}]
    if unsure and (len(files) > 1 or _keeps_whole_sets(writer)):
        _warn(
            f"{', '.join(unsure[:5])}: taken for training rows. If they are held out, name the "
            "file after its split alone, such as test.jsonl"
        )
    return splits if splits.is_mixed or _keeps_whole_sets(writer) else None


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=4)


def _look_over(records: Sequence[Record]) -> tuple[_Survey, list[str]]:
    return _survey(records), stated_splits(records)


def _survey(records: Sequence[Record]) -> _Survey:
    turns = (turn for record in records for turn in record.messages)
    return _Survey(
        constraints.needs_masks(records),
        any(map(privacy.is_log, records)),
        any(t.reasoning_content or len(t.tool_calls) + bool(t.content) > 1 for t in turns),
    )


def _write(
    job: _Job, parts: list[Part], splits: InputSplits | None, engine: Engine
) -> tuple[list[Batch], _Tally]:
    if by_name(job.target).purpose == "storage":  # the parts are its output as they are
        whole = [Batch(p.path, p.file, TRAIN, len(p), privacy.Counts()) for p in parts]
        return whole, _Tally(sum(map(len, parts)))
    batches, total = [], _Tally()
    tasks = [task for part in parts for task in _by_split(part, splits)]
    written = engine.map(partial(_write_batch, job), tasks)
    for batch, tally in progress.track("writing", written, len(tasks)):
        batches.append(batch)
        total.add(tally)
    return batches, total


def _by_split(part: Part, splits: InputSplits | None) -> Iterator[tuple[Part, str]]:
    if splits is None or not len(part):
        yield part, TRAIN
        return
    named = np.array(splits.of_rows(part))
    for split in dict.fromkeys(named.tolist()):
        yield part.only(np.flatnonzero(named == split)), split
        part = replace(part, rejects_path=Path(os.devnull))  # the first has the rejects


def _rejects_of(batch: Batch) -> Path:
    return batch.path.with_suffix(".rejects")


def _changes_of(batch: Batch) -> Path:
    return batch.path.with_suffix(".changes")


def _write_batch(job: _Job, task: tuple[Part, str]) -> tuple[Batch, _Tally]:
    """Write the part's rows for the target, with its rejects and its changes beside them."""
    writer, tally, rows = by_name(job.target), _Tally(), 0
    part, split = task
    path = part.path.with_name(f"{split}-{part.path.name}")
    batch = Batch(path, part.file, split, 0, tally.sensitive)
    rejects = part.rejects_path.read_bytes().splitlines(keepends=True)
    with path.open("wb") as out, _changes_of(batch).open("wb") as changes:
        for entry in part.entries():
            found, lost = privacy.Counts(), set[str]()
            record = privacy.redact(entry.record, found, keep_secrets=job.keep_secrets)
            try:
                written = _rows(record, writer, job, lost)
            except RowError as error:
                tally.rejected[error.reason] += 1
                reject = entry.reject("export", error.reason, error.message, error.path)
                rejects.append(reject.to_line())
                continue
            for line, changed in written:
                rows += 1
                out.write(line)
                if changed:
                    tally.changed.update(changed.keys())
                    changes.write(_encode({"id": record.id, "row": rows, **changed}) + b"\n")
            tally.converted += 1
            tally.lost.update(lost)
            if record is not entry.record or found.left:
                tally.sensitive.add(found)
    if not job.keep_secrets:
        redact = partial(privacy.redact_text, contacts=job.survey.logs)
        rejects = [redact(line.decode()).encode() for line in rejects]
    _rejects_of(batch).write_bytes(b"".join(rejects))
    return replace(batch, rows=rows), tally


def _rows(record: Record, writer: Writer, job: _Job, lost: set[str]) -> list[tuple[bytes, Json]]:
    """Each line that the record becomes, with what was changed in it."""
    if writer.row is None:
        return [(encode(record), {})]
    rows = []
    for sample in (writer.samples or constraints.samples)(record, writer.rules, job.context(lost)):
        context = job.context(lost)
        constraints.check_sides_differ(sample, writer.holds)
        lost.update(fields_lost(sample, writer.holds))
        if writer.rules.trains == "all":
            lost.update("weights" for turn in sample.messages if turn.weight == 0)
        row = writer.row(constraints.spelled(sample, writer.rules, context), context)
        rows.append((_encode(row) + b"\n", context.changes))
    return rows


def _join_changes(batches: Sequence[Batch], path: Path) -> Path:
    """One file of the batches' changes, with each ``row`` counted from the first of its split."""
    before = Counter[str]()
    with path.open("wb") as out:
        for batch in (batch for batch in batches if _changes_of(batch).exists()):
            split = {} if batch.split == TRAIN else {"split": batch.split}
            for line in msgspec.json.Decoder().decode_lines(_changes_of(batch).read_bytes()):
                row = before[batch.split] + line["row"]
                out.write(_encode({"version": CHANGES_VERSION, **line, "row": row, **split}))
                out.write(b"\n")
            before[batch.split] += batch.rows
    return path


def _notes(job: _Job, tally: _Tally, rejected: Counter[str]) -> Iterator[str]:
    writer = by_name(job.target)
    if failed := rejected[FAILED_RUN]:
        yield f"Left out {counted(failed, 'failed agent run')}. --keep-failed keeps them."
    if masked := rejected["masked_turn"] + tally.lost["masked_turns"]:
        yield (
            f"Cut or left out {counted(masked, 'row')} with a turn that must not be learnt, as "
            f"{writer.name} has no way to mark one. If your trainer learns only the last turn of "
            "each row (LLaMA-Factory: mask_history: true), --per-turn keeps them all."
        )
    if not tally.converted:
        return
    if job.per_turn and writer.rules.trains == "all":
        yield (
            "There is a row for each trained turn. Train on the last turn of each row only "
            "(LLaMA-Factory: mask_history: true), or the turns before it are learnt too."
        )
    if advice := f"{writer.mask_advice * job.survey.masks} {writer.advice}".strip():
        yield advice
    if writer.templates and job.survey.rich_turns and not job.template:
        yield (
            "Reasoning, parallel calls and text beside a call are written as most templates take "
            f"them. For {', '.join(writer.templates)}, pass --template NAME."
        )
    if unsolved := tally.changed["no_solution"]:
        yield (
            f"In {unsolved:,} of the tasks no spelling of the gold was found to pass, so they "
            'have no solution folder. The changes file lists them as "no_solution".'
        )
    if inexact := tally.changed["fragile"]:
        yield (
            f"{inexact:,} of the rows hold numbers that datasets.load_dataset alters, such as 0.3, "
            "or refuses, such as an integer above 64 bits. The changes file lists them as "
            '"fragile". The file itself is exact, and so is --to hub.'
        )
    if tally.sensitive.replaced:
        yield (
            f"Replaced with made-up values: {privacy.in_words(tally.sensitive.replaced)}. "
            "--keep-secrets keeps the originals."
        )
    if tally.sensitive.left:
        yield f"The output holds {privacy.in_words(tally.sensitive.left)}. Check before sharing it."
