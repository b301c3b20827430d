"""The ``score`` verb."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from callwright.errors import CallwrightError, InputWarning
from callwright.evaluation.benchmarks import open_bench, traces
from callwright.evaluation.benchmarks.base import Benchmark, sample_items
from callwright.evaluation.grading import Scores, check_gate, failed_floor, grade_predictions
from callwright.files.output import atomic_file, sibling
from callwright.files.paths import PathLike
from callwright.runs import folder
from callwright.runs.folder import Options
from callwright.runs.predictions import read_predictions
from callwright.runs.verdicts import Score, write_verdicts

if TYPE_CHECKING:
    from callwright.evaluation.judge import Judge


def score(
    bench: PathLike,
    predictions: PathLike | None = None,
    output: PathLike | None = None,
    *,
    format: str | None = None,
    tools: PathLike | None = None,
    categories: str | Iterable[str] = (),
    strict: bool = False,
    functions: PathLike | None = None,
    workers: int | None = None,
    fail_under: float | None = None,
    gate_on: Score = "exact",
    judge: str | None = None,
) -> Scores:
    """Grade saved predictions, with no need of the model that made them.

    Args:
        bench: A dataset with gold answers, a build's folder or a built-in benchmark's name. Alone,
            it is a run to grade again, or agent traces, or result files that hold their answers.
        predictions: A prediction file, a run folder or agent traces. A run's result is not changed.
        output: The file to write a verdict to for each prediction.
        format: The benchmark's format, if it should not be detected.
        tools: A file of tools, for a format that keeps them apart.
        categories: Grade only these categories or kinds.
        strict: For BFCL and NESTFUL, fix the official rules' quirks.
        functions: For NESTFUL, the folder whose coding functions may be run.
        workers: The number of processes, where a benchmark uses any.
        fail_under: The least accuracy, from 0 to 1. ``failed_gates`` says if it was not reached.
        gate_on: The score that ``fail_under`` uses: ``"exact"``, ``"lenient"`` or ``"judged"``.
        judge: A judge model, as ``NAME@URL`` or a model's folder. Its replies are cached in the
            run's folder, or else beside ``output`` or the predictions.

    Example::

        scores = callwright.score("out/test.jsonl", "predictions.jsonl", "verdicts.jsonl")
        print(scores.summary.accuracy, scores.summary.lenient_accuracy)
    """
    check_gate(fail_under, gate_on, has_judge=bool(judge))
    options = bench_options(format, tools, categories, strict, functions, workers)
    given, saved = os.fspath(bench), None if predictions is None else os.fspath(predictions)
    run_path = given if saved is None else saved
    gates, judging = [], _judge(judge, run_path, output) if judge else None
    if folder.is_run(run_path):
        stored = folder.open_run(run_path)
        opened, scores = _regrade(stored, None if saved is None else given, options, judging)
        read = stored.files()
        if stored.superseded and fail_under is not None:
            gates.append("the latest run in this folder is not whole")
    elif saved is not None and traces.holds_traces(saved):
        opened, read = traces.open_traces(saved, given, options), []
        scores = grade_predictions(
            opened, opened.predictions(None), options.categories, judge=judging
        )
    else:
        opened = open_bench(given, options)
        scores = grade_predictions(
            opened, opened.predictions(saved), options.categories, judge=judging
        )
        read = [Path(saved), *Path(saved).rglob("*.json")] if saved else []
    if not scores.verdicts:
        where = " in the chosen categories" if scores.summary.filtered else ""
        raise CallwrightError(f"{run_path}: there are no predictions{where}. Check the path.")
    if output is not None:
        with atomic_file(output, [*opened.inputs, *read]) as out:
            write_verdicts(scores.verdicts, out)
    return replace(scores, failed_gates=gates + failed_floor(scores.summary, fail_under, gate_on))


def _judge(name: str, predictions: str, output: PathLike | None) -> "Judge":
    from callwright.evaluation.judge import Judge
    from callwright.models.endpoint import Endpoint

    cache = sibling(output or predictions, folder.JUDGE_REPLIES)
    if folder.is_run(predictions):
        cache = Path(predictions, folder.JUDGE_REPLIES)
    elif not isinstance(cache, Path):  # a URL
        cache = Path(f"callwright.{folder.JUDGE_REPLIES}")
    return Judge.named(name, Endpoint(name), cache)


def bench_options(
    format: str | None,
    tools: PathLike | None,
    categories: str | Iterable[str],
    strict: bool,
    functions: PathLike | None,
    workers: int | None,
) -> Options:
    listed = categories if isinstance(categories, str) else ",".join(categories)
    names = tuple(filter(None, map(str.strip, listed.split(","))))
    return Options(format, absolute_path(tools), names, strict, absolute_path(functions), workers)


def absolute_path(given: PathLike | None) -> str | None:
    """A path that means the same from any working directory. A name stays as it is."""
    if given is None:
        return None
    path = Path(given)
    is_glob = "*" in os.fspath(given) and "://" not in os.fspath(given)
    return str(path.absolute()) if path.exists() or is_glob else os.fspath(given)


def _regrade(
    saved: folder.RunFolder, bench: str | None, asked: Options, judge: "Judge | None"
) -> tuple[Benchmark, Scores]:
    run, path = saved.run, saved.path
    stored = run.options
    if stored.functions and not asked.functions:
        note = f"The run used --functions {stored.functions}. Pass it again to run that code."
        warnings.warn(note, InputWarning, stacklevel=3)
    options = Options(
        asked.format or stored.format,
        asked.tools or stored.tools,
        asked.categories or stored.categories,
        asked.strict or stored.strict,
        asked.functions,  # code runs only from a folder that is named now, never one in a file
        asked.workers,
    )
    opened = open_bench(bench or run.bench_given, options)
    if bench is None and opened.fingerprint() != run.fingerprint:
        raise CallwrightError(
            f"{run.bench} has changed since the run. To grade against it as it is now, name it: "
            f"callwright score {run.bench} {path}"
        )
    sample = run.sample if options.categories == stored.categories else None
    wanted = [item.id for item in sample_items(opened.runnable(), sample, run.seed)]
    predictions = list(read_predictions(str(path / folder.PREDICTIONS)))
    if sample and run.finished and opened.is_revised:  # with fewer rows, another sample is drawn
        wanted = [p["id"] for p in predictions if isinstance(p, dict) and opened.find(p)]
    return opened, grade_predictions(opened, predictions, options.categories, wanted, judge)
