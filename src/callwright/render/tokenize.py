"""The ``tokenize`` verb."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from callwright import progress
from callwright.counts import commonest_first
from callwright.dataset.parts import Part, count_rejects, stage, workplace
from callwright.dataset.rejects import rejects_path
from callwright.dataset.sources import find_sources, input_paths
from callwright.dataset.splits import InputSplits, stated_splits
from callwright.errors import CallwrightError, RowError
from callwright.files.output import (
    append_files,
    atomic_file,
    check_apart,
    keep_if_any,
    shown_place,
    sibling,
)
from callwright.files.paths import Inputs, PathLike
from callwright.record import Json, Record
from callwright.render.samples import Tokenized, tokenize_for_training
from callwright.render.setup import BUILTIN, Loss, Setup, prepare

TOKENS_VERSION = 1


@dataclass(frozen=True, slots=True)
class TokenizeResult:
    """``read`` is ``tokenized`` plus all of ``rejected``."""

    read: int
    tokenized: int
    written: int
    """Samples in the output, where one row may have become several."""
    pairs: int
    tokens: int
    trained_tokens: int
    longest: int
    max_length: int | None
    rejected: dict[str, int]
    """Rows that were not written, by reason."""
    changed: dict[str, int]
    """Tokenised rows, by what they lost or what was done to them."""
    notes: list[str]
    rejects_file: Path | str | None
    changes_file: Path | str | None
    template_file: Path | str | None
    """A copy of the built-in template, if it was used: the model must be served with it."""


@dataclass(slots=True)
class _Totals:
    counts: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    changed: Counter[str] = field(default_factory=Counter)
    longest: int = 0


def tokenize(
    inputs: Inputs,
    output: PathLike,
    *,
    model: PathLike,
    chat_template: PathLike | None = None,
    template_args: Mapping[str, Any] | None = None,
    loss: Loss = "weight",
    merge: bool = False,
    max_length: int | None = None,
    keep_failed: bool = False,
    keep_secrets: bool = False,
    format: str | None = None,
    tools: PathLike | None = None,
    rejects: PathLike | None = None,
    workers: int | None = None,
    engine: str = "local",
    work_dir: PathLike | None = None,
) -> TokenizeResult:
    """Write ``input_ids`` and ``labels`` for each row, through the chat template of ``model``.

    A row that fails a check goes to the rejects file, and one that is altered is listed in
    ``OUTPUT.changes.jsonl``.

    Args:
        inputs: Files, folders or globs in any supported format.
        output: The JSON Lines file to write.
        model: A hub name or a folder, whose tokenizer and chat template are used.
        chat_template: A Jinja file, or ``"builtin"``, in place of the model's own template.
        template_args: Variables of the template, such as ``{"enable_thinking": False}``.
        loss: The turns that are trained: by their ``"weight"``, ``"all"``, or the ``"last"``.
        merge: Where the template rewrites history, make the fewest samples.
        max_length: The most tokens in a sample. By default, the model's context.
        keep_failed: Keep agent runs that ended in an error or with a reward under one half.
        keep_secrets: Keep credentials and personal data, which otherwise get made-up values.
        format: The inputs' format, if it is not to be detected.
        tools: A file of tools, for inputs that keep them apart.
        rejects: The rejects file. By default it is ``OUTPUT.rejects.jsonl``.
        workers: The number of processes. By default there is one for each core.
        engine: ``"local"``, ``"ray"``, or the ``HOST:PORT`` of a Ray cluster.
        work_dir: Where shards are kept meanwhile.

    Example:
        >>> tokenize("out/train.jsonl", "tokens.jsonl", model="Qwen/Qwen3-0.6B").trained_tokens
    """
    if Path(output).suffix.lower() == ".parquet":
        raise CallwrightError(f"{output}: tokens are written as JSON Lines. Name a .jsonl file.")
    rejects_file, changes_file = rejects_path(output, rejects), sibling(output, "changes.jsonl")
    check_apart(rejects_file, output, changes_file)
    with workplace(workers, engine, work_dir) as (pool, folder):
        sources = find_sources(inputs, format, tools)
        setup = prepare(
            model,
            chat_template=chat_template,
            template_args=template_args,
            loss=loss,
            merge=merge,
            max_length=max_length,
        )
        setup = replace(setup, keep_failed=keep_failed, keep_secrets=keep_secrets)
        guarded = [*input_paths(sources), setup.checkpoint.tokenizer]
        guarded += [] if chat_template is None else [Path(chat_template)]
        total = _Totals()
        with atomic_file(output, guarded) as out:
            staged = stage(sources, folder, pool, stated_splits)
            InputSplits(sources, parts := staged.parts, staged.keys).refuse_mixed()
            totals = pool.map(partial(_tokenize_part, setup), parts, heavy=True)
            done = zip(parts, totals, strict=True)
            for part, tally in progress.track("tokenising", done, len(parts)):
                append_files([part.path.with_suffix(".tokens")], out)
                part.path.with_suffix(".tokens").unlink()
                total.counts += tally.counts
                total.rejected += tally.rejected
                total.changed += tally.changed
                total.longest = max(total.longest, tally.longest)
            # Each part's own rejects, and then those of its tokenising.
            lost = [f for p in parts for f in (p.rejects_path, p.path.with_suffix(".untokenized"))]
            kept_rejects = keep_if_any(lost, rejects_file, guarded)
            changes = [part.path.with_suffix(".changes") for part in parts]
            kept_changes = keep_if_any(changes, changes_file, guarded)
            template_file = None
            if chat_template == BUILTIN:
                template_file = sibling(output, "chat_template.jinja")
                with atomic_file(template_file, guarded) as file:
                    file.write(setup.template.source.encode())
    rejected, counts = Counter(count_rejects(parts)) + total.rejected, total.counts
    return TokenizeResult(
        read=counts["tokenized"] + rejected.total(),
        tokenized=counts["tokenized"],
        written=counts["written"],
        pairs=counts["pairs"],
        tokens=counts["tokens"],
        trained_tokens=counts["trained"],
        longest=total.longest,
        max_length=setup.max_length,
        rejected=commonest_first(rejected),
        changed=commonest_first(total.changed),
        notes=list(setup.notes()),
        rejects_file=kept_rejects,
        changes_file=kept_changes,
        template_file=template_file and shown_place(template_file),
    )


def rows_of(record: Record, tokenized: Tokenized) -> Iterator[Json]:
    """The output's lines for one record."""
    for number, sample in enumerate(tokenized.samples, 1):
        row = {
            "version": TOKENS_VERSION,
            "id": f"{record.id}#{number}" if len(tokenized.samples) > 1 else record.id,
            "group": record.group,
            "kind": record.kind,
            "input_ids": sample.input_ids,
            "labels": sample.labels,
        }
        if other := tokenized.rejected_side:
            row |= {"rejected_input_ids": other.input_ids, "rejected_labels": other.labels}
        yield row


def _tokenize_part(setup: Setup, part: Part) -> _Totals:
    tally, encode = _Totals(), msgspec.json.Encoder().encode
    with (
        part.path.with_suffix(".tokens").open("wb") as out,
        part.path.with_suffix(".changes").open("wb") as changes,
        part.path.with_suffix(".untokenized").open("wb") as rejects,
    ):
        for entry in part.entries():
            try:
                made = tokenize_for_training(entry.record, setup)
            except RowError as error:
                reject = entry.reject("tokenize", error.reason, error.message, error.path)
                rejects.write(reject.to_line())
                tally.rejected[error.reason] += 1
                continue
            out.writelines(encode(row) + b"\n" for row in rows_of(entry.record, made))
            if made.changes:
                line = {"version": TOKENS_VERSION, "id": entry.record.id, "changes": made.changes}
                changes.write(encode(line) + b"\n")
            tally.counts.update(
                tokenized=1,
                written=len(made.samples),
                pairs=int(made.rejected_side is not None),
                tokens=sum(len(side.input_ids) for side in made.sides),
                trained=sum(side.trained for side in made.sides),
            )
            tally.changed.update(list(made.changes))
            tally.longest = max(tally.longest, len(made.longest.input_ids))
    return tally
