"""The ``tune`` verb: synth, build, a baseline, train, eval, compare and package, in one folder."""

import gc
import os
import shutil
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from callwright import progress
from callwright.counts import counted
from callwright.dataset.reading import read
from callwright.dataset.sources import input_paths
from callwright.errors import CallwrightError, InputWarning, require
from callwright.evaluation.compare import Comparison, compare
from callwright.evaluation.run import evaluate
from callwright.export.memory import write
from callwright.files.output import atomic_file, guard_inputs, output_lock, pretty_json
from callwright.files.paths import Inputs, PathLike, sha256_of
from callwright.files.scratch import scratch
from callwright.packaging.package import PackageResult, check_packageable, package
from callwright.pipeline.build import build
from callwright.record import Json
from callwright.render.setup import prepare
from callwright.reporting.report import report
from callwright.runs.folder import is_started, read_settings
from callwright.synthesis.synth import Estimate, SynthResult, synth
from callwright.training.result import TrainResult
from callwright.training.settings import choose_settings
from callwright.training.train import PACKAGES, train
from callwright.tuning.inputs import (
    TuneInputs,
    as_in_production,
    catalogue_of,
    sort_inputs,
    without_reasoning,
)
from callwright.tuning.mistakes import MistakesResult, mistakes
from callwright.tuning.workload import TuneEstimate, Workload, load_workload

_STATE, _VERSION = "tune.json", 1
# People move these away to use them. The same command then writes them again.
_FINAL_FILES = {"report": ("report.html",), "package": ("model.gguf", "Modelfile")}
_TEACHER_ROWS = 1200
_REPLIES_AT_ONCE = 64
_ROWS_SEARCHED = 300
# Few pairs give few steps, so DPO needs more than its usual rate to move the model.
_SECOND_ROUND: Json = {"method": "dpo", "sft_weight": 1.0, "learning_rate": 1e-4}


@dataclass(frozen=True, slots=True)
class SecondRound:
    mistakes: MistakesResult
    val: Comparison | None
    """The first round's model against the second's. None if there was no pair to train on."""
    kept: bool


@dataclass(frozen=True, slots=True)
class TuneResult:
    folder: Path
    training: TrainResult
    second_round: SecondRound | None
    comparison: Comparison
    """The base model against the tuned one, on the test rows."""
    better: bool
    """Whether the tuned model got more test rows right than its base."""
    package: PackageResult | None


class _State(msgspec.Struct):
    """The contents of ``tune.json``. It never holds a key."""

    version: int
    settings: Json
    done: dict[str, Any] = {}
    """The stages that have finished, each with what later ones need of its result."""


def tune(
    inputs: Inputs,
    output: PathLike,
    *,
    model: PathLike,
    test: Inputs = (),
    teacher: str | None = None,
    teacher_options: Mapping[str, Any] | None = None,
    epochs: float | None = None,
    learning_rate: float | None = None,
    lora_rank: int | None = None,
    second_round: bool = False,
    gguf: bool = True,
    dry_run: bool = False,
    chat_template: PathLike | None = None,
    template_args: Mapping[str, Any] | None = None,
    keep_failed: bool = False,
    keep_secrets: bool = False,
    trust_recipe: bool = False,
    format: str | None = None,
    tools: PathLike | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> TuneResult | TuneEstimate | Estimate | SynthResult:
    """Go from examples or tools to a tuned, measured and packaged model.

    The same call goes on after a stop, and repeats no finished stage. If the teacher has not
    finished, as when batch files await their replies, its ``SynthResult`` is returned.

    Args:
        inputs: Examples, logs or one recipe; or with a ``teacher``, lists of tools.
        output: The folder for ``data/``, ``model/``, ``model.gguf``, ``Modelfile`` and
            ``report.html``.
        model: The student: a hub name or a folder.
        test: Your own test rows. They join the build's, and rows that overlap them are not trained.
        teacher: A model that writes examples for the tools, in the style of any that are given.
        teacher_options: Arguments of ``synth``, such as ``base_url``, ``rows`` and ``system``.
        epochs: Passes over the rows. By default from 1 for a large set to 1.5 for a small one.
        learning_rate: As in ``train``.
        lora_rank: As in ``train``.
        second_round: Then train on the model's own mistakes, and keep that if val gains.
        gguf: Write ``model.gguf`` and ``Modelfile``.
        dry_run: Return a ``TuneEstimate``, or the teacher's ``Estimate`` if its rows are not
            written yet, and leave ``output`` alone.
        chat_template: A Jinja file, or ``"builtin"``, in place of the student's own template.
        template_args: Variables of the template, such as ``{"enable_thinking": False}``.
        keep_failed: Keep agent runs that ended in an error or with a reward under one half.
        keep_secrets: Keep credentials and personal data, which otherwise get made-up values.
        trust_recipe: Let the recipe run Python code, read keys and reach other machines.
        format: The inputs' format, if it is not to be detected.
        tools: A file of tools, for inputs that list none.
        seed: The seed of every random choice.
        workers: The number of processes that read and build. By default, one for each core.

    Example:
        >>> result = tune("examples.jsonl", "tuned", model="ibm-granite/granite-4.0-350m")
        >>> result.better, result.comparison.table(("base", "tuned"))
    """
    if teacher_options and not teacher:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in teacher_options)
        advice = " A system prompt belongs in the examples." if "system" in teacher_options else ""
        raise CallwrightError(
            f"Without a teacher, {flags} has no use. Leave it out, or add --teacher.{advice}"
        )
    training = {"epochs": epochs, "learning_rate": learning_rate, "lora_rank": lora_rank}
    writing = {"model": teacher, "rows": _TEACHER_ROWS, "short": 1, **(teacher_options or {})}
    given = sort_inputs(
        inputs, test, format, tools, has_teacher=bool(teacher), trust_recipe=trust_recipe
    )
    for name in PACKAGES:
        require(name, "train", "Tuning")
    job = _Job(
        Path(output),
        os.fspath(model),
        given,
        writing if teacher else {},
        {"chat_template": chat_template, "template_args": template_args},
        {"keep_failed": keep_failed, "keep_secrets": keep_secrets},
        {name: value for name, value in training.items() if value is not None},
        *(second_round, trust_recipe, seed, workers),
    )
    guard_inputs(output, [*given.files, *input_paths(given.tests), Path(model)])
    prepare(model, **job.templating)  # a model that cannot be used stops the job before any work
    if gguf:
        check_packageable(model, **job.templating)
    if dry_run:
        return job.estimate()
    is_started(job.folder, _STATE)
    with output_lock(job.folder / "tune", output):
        return job.run(_Stages(job.folder, job.settings()), gguf)


class _Stages:
    """Runs each stage once, and remembers that in the folder."""

    def __init__(self, folder: Path, settings: Mapping[str, Json]) -> None:
        """``settings`` has, for a stage, what may no longer change once that has finished."""
        self._file = folder / _STATE
        self._state = _State(_VERSION, {k: v for own in settings.values() for k, v in own.items()})
        if self._file.is_file():
            stored = read_settings(self._file, _State, "version", _VERSION)
            fixed = (item for stage in stored.done for item in settings.get(stage, {}).items())
            if changed := {key: None for key, value in fixed if stored.settings.get(key) != value}:
                raise CallwrightError(
                    f"{folder} was begun with other {' and '.join(changed)}. Name a new folder."
                )
            self._state.done = stored.done
        self._save()

    def __contains__(self, name: str) -> bool:
        return name in self._state.done

    def once(self, name: str, work: Callable[[], object], keep: type | None = None) -> Any:
        """Do ``work`` unless it has been done. With its type as ``keep``, return its result."""
        if name not in self:
            progress.announce(name)
            result = work()
            self.finish(name, msgspec.to_builtins(result) if keep else True)
        return msgspec.convert(self._state.done[name], keep) if keep else None

    def finish(self, name: str, result: object = True) -> None:
        self._state.done[name] = result
        self._save()
        gc.collect()  # so that two stages' models are never in memory together

    def forget(self, name: str) -> None:
        """Let this stage be done again."""
        self._state.done.pop(name, None)
        self._save()

    def _save(self) -> None:
        with atomic_file(self._file) as out:
            out.write(pretty_json(self._state))


@dataclass(frozen=True, slots=True)
class _Job:
    folder: Path
    model: str
    inputs: TuneInputs
    teacher: Json
    """The arguments of ``synth``. Empty if there is no teacher."""
    templating: Json
    keeping: Json
    training: Json
    second_round: bool
    trust_recipe: bool
    seed: int
    workers: int | None

    def settings(self) -> dict[str, Json]:
        """What each stage depends on, beyond the stages before it."""
        template, inputs = self.templating["chat_template"], self.inputs
        model = Path(self.model).resolve() if Path(self.model).is_dir() else self.model
        rows = {
            "inputs": [sha256_of(path) for path in inputs.files],
            "teacher": self.teacher and [self.teacher.get(k) for k in ("model", "rows", "system")],
            "flags": [inputs.format, self.keeping, self.seed],
        }
        chosen = {
            "synth": rows,
            "build": rows | {"test rows": [sha256_of(path) for path in input_paths(inputs.tests)]},
            "baseline": {
                "model": model,
                "template": [template and Path(template).name, self.templating["template_args"]],
            },
            "train": {"training settings": [self.training, self.second_round]},
        }
        stored = msgspec.json.encode(chosen, enc_hook=os.fspath)
        return msgspec.json.decode(stored, type=dict[str, Json])

    def run(self, stages: _Stages, gguf: bool) -> TuneResult | SynthResult:
        folder, runs = self.folder, self.folder / "runs"
        if self.teacher and "synth" not in stages:
            made = self._synth(dry_run=False)
            assert isinstance(made, SynthResult)
            if made.ending in ("waiting", "budget") or not made.kept:
                return made
            stages.finish("synth")
        stages.once("build", lambda: self._build(folder))
        workload = self._workload(folder)
        room, test = workload.reply_room(), folder / "test.jsonl"
        stages.once("baseline", lambda: self._evaluate(test, runs / "base", self.model, room))
        first = folder / ("round1" if self.second_round else "model")
        settings = workload.schedule() | self.training
        trained = self._train(folder / "data", first, self.model, **self.templating, **settings)
        stages.finish("train")
        again = self._second_round(stages, first, trained, room) if self.second_round else None
        stages.once("eval", lambda: self._evaluate(test, runs / "tuned", folder / "model", room))
        comparison = compare(runs / "base", runs / "tuned")
        for stage, files in _FINAL_FILES.items():
            if not all((folder / name).is_file() for name in files):
                stages.forget(stage)
        stages.once(
            "report", lambda: report([runs / "base", runs / "tuned"], folder / "report.html")
        )
        packaging = partial(package, folder / "model", folder, test=test)
        packaged = stages.once("package", packaging, PackageResult) if gguf else None
        if packaged and not packaged.passed:
            stages.forget("package")
        better = (comparison.overall.difference.value or 0) > 0
        return TuneResult(folder, trained, again, comparison, better, packaged)

    def estimate(self) -> TuneEstimate | Estimate | SynthResult:
        if self.teacher and not (self.folder / "test.jsonl").is_file():
            return self._synth(dry_run=True)
        if self.inputs.recipe_asks_a_model:
            raise CallwrightError(
                "An estimate needs the rows, and this recipe has a model write some. Run it "
                "without --dry-run, or estimate that part with `callwright synth --dry-run`."
            )
        with scratch() as work:
            self._build(work)
            workload = self._workload(work)
        return workload.estimate(self.model, choose_settings(**workload.schedule() | self.training))

    def _synth(self, *, dry_run: bool) -> SynthResult | Estimate:
        inputs = self.inputs
        return synth(
            inputs.catalogues or inputs.examples,
            self.folder / "synth",
            examples=inputs.examples,
            tools=inputs.tools if inputs.examples else None,
            keep_secrets=self.keeping["keep_secrets"],
            dry_run=dry_run,
            seed=self.seed,
            workers=self.workers,
            **self.teacher,
        )

    def _teacher_rows(self, folder: Path) -> Path:
        """The student learns to think before it replies only if the user's own examples do."""
        written, plain = self.folder / "synth" / "records.jsonl", folder / "teacher_rows.jsonl"
        if self.inputs.examples_have_reasoning():
            return written
        write(map(without_reasoning, read(written)), plain)
        return plain

    def _build(self, folder: Path) -> None:
        """Write ``data/``, and all test rows as ``test.jsonl``."""
        inputs, data = self.inputs, folder / "data"
        written = [self._teacher_rows(folder)] if self.teacher else []
        own, own_file = list(inputs.test_rows()), folder / "own_test.jsonl"
        if own:
            write(own, own_file)
        stats = build(
            [*inputs.examples, *written],
            data,
            format=inputs.format,
            tools=inputs.tools if inputs.examples else None,
            against=[own_file] if own else (),
            trust_recipe=self.trust_recipe,
            seed=self.seed or None,
            workers=self.workers,
            **self.keeping,
        ).stats
        if stats["errors"]:
            raise CallwrightError(" ".join(stats["errors"]))
        overlaps = sum(step["rejected"].get("contaminated", 0) for step in stats["funnel"])
        if own and overlaps:
            note = (
                f"The training set leaves out {counted(overlaps, 'example')} too like a test row."
            )
            warnings.warn(InputWarning(note), stacklevel=2)
        files = [data / f"{name}.jsonl" for name in ("test", "test_novel")]
        built = [row for file in files if file.stat().st_size for row in read(file)]
        if not (built or own):
            raise CallwrightError(
                f"{stats['rows']['kept']:,} examples are too few to hold any out for a test. Add "
                "more, or name your own test rows with --test."
            )
        catalogue = catalogue_of(data, stats) if own else None
        write([*built, *(as_in_production(row, catalogue) for row in own)], folder / "test.jsonl")

    def _workload(self, folder: Path) -> Workload:
        setup = replace(
            prepare(self.model, **self.templating), decision_tokens=True, **self.keeping
        )
        files = [folder / name for name in ("data/train.jsonl", "data/val.jsonl", "test.jsonl")]
        return load_workload(files, setup, self.workers)

    def _train(self, rows: Path, output: Path, model: PathLike, **settings: Any) -> TrainResult:
        """``train`` resumes by itself, and returns at once if it has finished."""
        settings |= self.keeping | {"seed": self.seed, "workers": self.workers}
        result = train(rows, output, model=model, **settings)
        gc.collect()
        return result

    def _evaluate(self, rows: Path, output: Path, model: PathLike, room: int, **more: Any) -> None:
        more |= self.templating if model == self.model else {}  # a tuned model holds its template
        evaluate(rows, output, model=model, max_tokens=room, concurrency=_REPLIES_AT_ONCE, **more)

    def _second_round(
        self, stages: _Stages, first: Path, trained: TrainResult, room: int
    ) -> SecondRound:
        """Train on the mistakes that ``first`` makes on train rows, and let val pick ``model/``."""
        folder, runs, val = self.folder, self.folder / "runs", self.folder / "data" / "val.jsonl"
        rows, on_train = folder / "data" / "train.jsonl", runs / "round1-train"
        sample = {"sample": _ROWS_SEARCHED, "seed": self.seed}
        stages.once(on_train.name, partial(self._evaluate, rows, on_train, first, room, **sample))
        collect = partial(mistakes, on_train, folder / "mistakes", seed=self.seed)
        found = stages.once("mistakes", collect, MistakesResult)
        second, on_val = folder / "round2", None
        if found.pairs and val.stat().st_size:
            # Left to choose, a few pairs would not cache the tools, and take far more memory.
            settings = _SECOND_ROUND | {"shared_prefix": trained.shared_prefix}
            self._train(folder / "mistakes", second, first, **settings)
            for model in (first, second):
                run = runs / f"{model.name}-val"
                stages.once(run.name, partial(self._evaluate, val, run, model, room))
            on_val = compare(runs / "round1-val", runs / "round2-val")
        kept = bool(on_val and (on_val.overall.difference.value or 0) > 0)
        winner = second if kept else first
        stages.once("choose", lambda: shutil.copytree(winner, folder / "model", dirs_exist_ok=True))
        return SecondRound(found, on_val, kept)
