"""The ``compare`` verb."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from callwright.errors import CallwrightError, InputWarning, RowError
from callwright.evaluation import folder
from callwright.evaluation.benches.traces import holds_traces
from callwright.evaluation.gates import check_floor, under_floor
from callwright.evaluation.predictions import read_predictions
from callwright.evaluation.statistics import Rate, mcnemar, mean_difference, rate, share
from callwright.export.harbor.names import task_names
from callwright.files.paths import PathLike
from callwright.record import Json


@dataclass(frozen=True, slots=True)
class Change:
    id: str
    category: str
    reason: str
    """Why it is wrong on the side where it is."""


@dataclass(frozen=True, slots=True)
class Paired:
    baseline: Rate
    candidate: Rate
    difference: Rate
    """The candidate less the baseline."""
    p_value: float
    """McNemar's exact test. With trials, it counts the rows whose share of passes moved."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """Every rate is over the ``common`` rows."""

    common: int
    only_baseline: list[str]
    only_candidate: list[str]
    not_graded: dict[str, int]
    """Verdicts on each side that are not the model's doing, and count as wrong."""
    overall: Paired
    by_category: dict[str, Paired]
    agreement: float | None
    """The share of rows with the same result: the parity of two harnesses."""
    fixed: list[Change]
    broken: list[Change]
    failed_gates: list[str]


class _Row(NamedTuple):
    group: str
    category: str
    passed: float
    """The share of its trials."""
    reason: str
    not_graded: int
    failed: bool
    """Whether a request for it got no reply."""


def compare(
    baseline: PathLike,
    candidate: PathLike,
    *,
    fail_under: float | None = None,
    fail_on_regression: bool = False,
) -> Comparison:
    """Pair two runs, verdict files or sets of traces by id, and test the difference.

    Traces stand for their harness's own verdicts, and a task pairs with the row it was made from.

    ``fail_under`` is the least accuracy of the candidate, over all its rows. A regression is a
    difference whose whole 95% interval is below zero, leaving out rows on which a request of the
    baseline failed. A candidate that did not finish, or lacks rows that the baseline has, passes
    neither gate.
    """
    check_floor(fail_under)
    (before, first), (after, second) = _read(baseline), _read(candidate)
    before, after = _by_id(before, after), _by_id(after, before)
    if first and second and first.fingerprint != second.fingerprint:
        note = "The runs were made on different benchmarks, or on two versions of one."
        warnings.warn(note, InputWarning, stacklevel=2)
    pairs = {id: (row, after[id]) for id, row in before.items() if id in after}
    if not pairs:
        raise CallwrightError(
            f"{baseline} and {candidate} share no id. Name runs of one benchmark."
        )
    by_category = defaultdict(list)
    for old, new in pairs.values():
        by_category[old.category or new.category].append((old, new))
    overall = _paired(list(pairs.values()))
    lacking = [id for id in before if id not in after]
    gates = []
    if fail_under is not None or fail_on_regression:
        if second and not second.finished:
            gates.append("the candidate's run did not finish")
        elif lacking:
            gates.append(f"the candidate lacks {len(lacking):,} of the baseline's rows")
    accuracy = sum(row.passed for row in after.values()) / len(after)
    gates += under_floor("the candidate's accuracy", accuracy, fail_under)
    # An outage in the baseline's run would pass for a gain, and hide a loss on the other rows.
    answered = [(old, new) for old, new in pairs.values() if not old.failed]
    if fail_on_regression and not answered:
        gates.append("the baseline's requests failed on every row")
    elif fail_on_regression and (_paired(answered).difference.high or 0) < 0:
        gates.append("the candidate is worse than the baseline, by more than chance")
    return Comparison(
        common=len(pairs),
        only_baseline=lacking,
        only_candidate=[id for id in after if id not in before],
        not_graded={
            "baseline": sum(old.not_graded for old, _ in pairs.values()),
            "candidate": sum(new.not_graded for _, new in pairs.values()),
        },
        overall=overall,
        by_category={name: _paired(by_category[name]) for name in sorted(by_category) if name},
        agreement=share(sum(old.passed == new.passed for old, new in pairs.values()), len(pairs)),
        fixed=[
            Change(id, a.category, a.reason) for id, (a, b) in pairs.items() if a.passed < b.passed
        ],
        broken=[
            Change(id, b.category, b.reason) for id, (a, b) in pairs.items() if a.passed > b.passed
        ],
        failed_gates=gates,
    )


def _paired(pairs: Sequence[tuple[_Row, _Row]]) -> Paired:
    return Paired(
        rate((old.group, old.passed) for old, _ in pairs),
        rate((old.group, new.passed) for old, new in pairs),
        mean_difference((old.group, new.passed - old.passed) for old, new in pairs),
        mcnemar(
            sum(new.passed > old.passed for old, new in pairs),
            sum(new.passed < old.passed for old, new in pairs),
        ),
    )


def _read(given: PathLike) -> tuple[dict[str, _Row], folder.Run | None]:
    path, run = os.fspath(given), None
    if folder.is_run(path):
        run, path = folder.read_run(Path(path)), str(Path(path) / folder.VERDICTS)
        if not Path(path).is_file():
            raise CallwrightError(
                f"{given}: the run did not finish. Run the same eval again first."
            )
        if not run.finished:
            note = f"{given} was stopped before its end; only its finished rows are compared."
            warnings.warn(note, InputWarning, stacklevel=3)
    trials: defaultdict[str, list[Json]] = defaultdict(list)
    nameless = 0
    is_traces = run is None and holds_traces(path)
    for line in _rewards(path) if is_traces else read_predictions(path):
        if isinstance(line, RowError) or not isinstance(line.get("correct"), bool):
            where = line.path if isinstance(line, RowError) else f"{path}: {line['id']}"
            raise CallwrightError(
                f'{where}: a verdict has an "id" and a boolean "correct". '
                "Name a run folder, or a file that `callwright score` wrote."
            )
        if line["id"] == "" or line.get("status") == "unknown_id":
            nameless += 1
        else:
            trials[str(line["id"])].append(line)
    if nameless:
        note = (
            f"{given}: {nameless:,} verdicts belong to no row of the benchmark, and are left out."
        )
        warnings.warn(note, InputWarning, stacklevel=3)
    return {id: _row(id, lines) for id, lines in trials.items()}, run


def _rewards(path: str) -> Iterator[Json]:
    from callwright.evaluation.benches.traces.bench import by_reward
    from callwright.evaluation.benches.traces.trials import read_trials

    read = read_trials(path)
    if read.unread:
        note = f"{len(read.unread):,} traces are left out, such as {read.unread[0]['message']}"
        warnings.warn(note, InputWarning, stacklevel=4)
    if len(players := {(t.outcome.model, t.outcome.agent) for t in read.trials}) > 1:
        note = f"{path} holds {len(players)} pairs of model and agent, whose trials are pooled."
        warnings.warn(note, InputWarning, stacklevel=4)
    for trial in read.trials:
        yield msgspec.to_builtins(by_reward(trial.task, trial))


def _by_id(rows: dict[str, _Row], others: dict[str, _Row]) -> dict[str, _Row]:
    """Tasks under the ids that the other side has for them."""
    ids = {name: id for id in others if id not in rows for name in task_names(id)}
    return {
        ids.get(name, name): row._replace(group=others[ids[name]].group) if name in ids else row
        for name, row in rows.items()
    }


def _row(id: str, lines: list[Json]) -> _Row:
    return _Row(
        str(lines[0].get("group") or id),
        str(lines[0].get("category") or ""),
        sum(line["correct"] for line in lines) / len(lines),
        next((str(line.get("reason") or "") for line in lines if not line["correct"]), ""),
        sum(line.get("status", "graded") != "graded" for line in lines),
        any(line.get("status") == "server_error" for line in lines),
    )
