"""Reads what a page needs of a run folder, or of a file that ``score`` wrote."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from callwright.errors import CallwrightError, RowError
from callwright.evaluation import folder
from callwright.evaluation.benches.base import Grade
from callwright.files.chunks import rows
from callwright.files.paths import stem
from callwright.record import Json

_VERDICT_KEYS = frozenset({"id", "correct", "reason"})


@dataclass(frozen=True, slots=True)
class Graded:
    path: Path
    name: str
    grades: list[Grade]
    """Those of the benchmark's own rows, which are what a rate is over."""
    strays: list[Grade]
    run: folder.Run | None = None
    metrics: Json | None = None
    missing: int = 0


class _Summary(msgspec.Struct):
    metrics: Json
    missing: int


def is_graded(path: Path) -> bool:
    if folder.is_run(path):
        return True
    try:
        first = next(rows(path), None) if path.is_file() else None
        row = first and first.decode()
    except (RowError, CallwrightError):  # reading it as a dataset says what is wrong
        return False
    return isinstance(row, dict) and _VERDICT_KEYS <= row.keys() <= {*Grade.__struct_fields__}


def read_graded(paths: Sequence[Path]) -> list[Graded]:
    """Each is named by its model, or by its folder or file where that would not tell them apart."""
    found = [_read(path) for path in paths]
    models = Counter(each.name for each in found)
    names = [e.name if models[e.name] == 1 else e.path.resolve().name for e in found]
    if len(set(names)) < len(names):
        names = [f"{place}: {name}" for place, name in enumerate(names, 1)]
    return [replace(each, name=name) for each, name in zip(found, names, strict=True)]


def _read(path: Path) -> Graded:
    if not folder.is_run(path):
        return Graded(path, stem(path), *_grades(path))
    run = folder.read_run(path)
    if not all((path / name).is_file() for name in (folder.VERDICTS, folder.SUMMARY)):
        raise CallwrightError(f"{path}: the run did not finish. Run the same eval again first.")
    try:
        summary = msgspec.json.decode((path / folder.SUMMARY).read_bytes(), type=_Summary)
    except ValueError as error:
        raise CallwrightError(
            f"{path / folder.SUMMARY}: not a run's summary ({error}). Run the same eval again."
        ) from None
    grades, strays = _grades(path / folder.VERDICTS)
    return Graded(path, run.model, grades, strays, run, summary.metrics, summary.missing)


def _grades(path: Path) -> tuple[list[Grade], list[Grade]]:
    known, strays = list[Grade](), list[Grade]()
    for raw in rows(path):
        try:
            grade = msgspec.convert(raw.decode(), Grade)
        except (RowError, msgspec.ValidationError) as error:
            raise CallwrightError(
                f"{path}:{raw.line}: not a verdict ({error}). Score the predictions again."
            ) from None
        is_stray = not grade.group and grade.status in ("unknown_id", "bad_prediction")
        (strays if is_stray else known).append(grade)
    if not known:
        raise CallwrightError(
            f"{path}: no row of the benchmark has a verdict, so there is nothing to draw. "
            "Score predictions whose ids are the benchmark's."
        )
    return known, strays
