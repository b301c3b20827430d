"""One shard of records written for a target, with the account of what that cost."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from callwright.dataset.parts import Part
from callwright.errors import RowError
from callwright.export import fitting
from callwright.export.base import Batch, Context, Writer
from callwright.export.losses import fields_lost
from callwright.export.table import by_name
from callwright.record import Json, Record

_encode = msgspec.json.Encoder().encode


class Survey(NamedTuple):
    """What must be known of every shard before any is written."""

    masks: bool
    sources: Counter[tuple[str, str | None]]
    kinds: Counter[str]


def survey(records: Sequence[Record]) -> Survey:
    return Survey(
        fitting.needs_masks(records),
        Counter((record.origin.source, record.origin.license) for record in records),
        Counter(record.kind for record in records),
    )


@dataclass(slots=True)
class Account:
    """Counts of records, but for ``changed``, which counts rows written."""

    lost: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    changed: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Account") -> None:
        self.lost += other.lost
        self.rejected += other.rejected
        self.changed += other.changed


def changes_path(batch: Batch) -> Path:
    """Lines of ``{id, row, ...}``, with ``row`` counted from the batch's first."""
    return batch.path.with_suffix(".changes")


def rejects_of(part: Part, writer: Writer) -> list[Path]:
    """The part's rows that could not be read, and those that the target refused."""
    return [part.rejects_path, _refused_path(part)] if writer.row else [part.rejects_path]


def _refused_path(part: Part) -> Path:
    return part.path.with_suffix(".refused")


def write_batch(target: str, last_only: bool, part: Part) -> tuple[Batch, Account]:
    """Write the part's rows beside it, and those that the target refuses apart."""
    writer, path, account = by_name(target), part.path.with_suffix(".rows"), Account()
    rows, converted = 0, []
    with (
        path.open("wb") as out,
        path.with_suffix(".changes").open("wb") as changes,
        _refused_path(part).open("wb") as rejects,
    ):
        for entry in part.entries():
            record, lost = entry.record, set[str]()
            try:
                written = _rows(record, writer, last_only, lost)
            except RowError as error:
                account.rejected[error.reason] += 1
                rejects.write(
                    entry.reject("export", error.reason, error.message, error.path).to_line()
                )
                continue
            for row, changed in written:
                rows += 1
                out.write(_encode(row) + b"\n")
                if changed:
                    account.changed.update(changed.keys())
                    changes.write(_encode({"id": record.id, "row": rows, **changed}) + b"\n")
            account.lost.update(lost)
            converted.append(record)
    seen = survey(converted)
    return Batch(path, part.file, rows, seen.sources, seen.kinds), account


def _rows(
    record: Record, writer: Writer, last_only: bool, lost: set[str]
) -> list[tuple[Json, Json]]:
    """Each row that the record becomes, with what was changed in it."""
    assert writer.row is not None
    rows = []
    for sample in (writer.samples or fitting.samples)(
        record, writer.rules, Context(last_only, lost)
    ):
        context = Context(last_only, lost)
        fitting.check_sides_differ(sample, writer.holds)
        lost.update(fields_lost(sample, writer.holds))
        if last_only and "weights" not in writer.holds:
            lost.update("weights" for t in sample.messages if t.weight == 0)
        row = writer.row(fitting.spelled(sample, writer.rules, context), context)
        rows.append((row, context.changes))
    return rows
