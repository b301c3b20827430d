"""The ``eval`` verb: asks a model for each row of a benchmark, grades it, and keeps the run."""

import dataclasses
import os
import platform
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Unpack, get_args

import msgspec

from callwright import privacy
from callwright.errors import CallwrightError, suggest
from callwright.evaluation.benchmarks import open_bench
from callwright.evaluation.benchmarks.base import Benchmark, Item, sample_items
from callwright.evaluation.grading import Scores, check_gate, failed_floor, grade_predictions
from callwright.evaluation.judge import Judge
from callwright.evaluation.model import Mode, Model
from callwright.evaluation.score import absolute_path, bench_options
from callwright.files import remote
from callwright.files.output import atomic_file, guard_inputs, pretty_json
from callwright.files.paths import PathLike
from callwright.inference.roles import Models
from callwright.models.endpoint import (
    Endpoint,
    EndpointOptions,
    PendingError,
    RequestError,
    StopRunError,
    Usage,
)
from callwright.models.tasks import for_each, run_blocking
from callwright.progress import announce
from callwright.record import Json, Record, replace
from callwright.record.codec import encode
from callwright.runs import folder
from callwright.runs.benchmarks import builtin_name
from callwright.runs.folder import Options, Run
from callwright.runs.verdicts import Score, write_verdicts
from callwright.version import __version__

EPISODES, TAU2 = "episodes", "tau2"

_MAX_STEPS = {EPISODES: 30, TAU2: 200}
"""The benchmarks that hold whole conversations, and so need a user."""


@dataclass(frozen=True, slots=True)
class Evaluation(Scores):
    usage: Usage


@dataclass(slots=True)
class _Job:
    """A run that is about to be made in ``path``."""

    path: Path
    run: Run
    connect: Callable[[Path], Models]
    """Gives models whose replies are stored in a folder."""
    models: Models
    mode: Mode
    judge: Judge | None
    gated: bool

    @property
    def agent(self) -> Model:
        user = Model(self.models["user"]) if "user_model" in self.run.dialogue else None
        return Model(self.models.main, self.mode, user=user)

    @property
    def asked(self) -> list[Models]:
        return [self.models, *(self.judge.asked if self.judge else ())]

    @property
    def usage(self) -> Usage:
        return Usage.total(models.usage for models in self.asked)

    @contextmanager
    def writing(self, ids: list[str] | None) -> Iterator[Path]:
        with folder.writing_run(self.path, self.run, ids, gated=self.gated) as (place, self.run):
            if place != self.path:
                self.models = self.connect(place)
            yield place

    def keep(
        self, place: Path, bench: Benchmark, predictions: list[Json], ids: list[str], finished: bool
    ) -> Scores:
        """Grade the predictions, and write the result."""
        with atomic_file(place / folder.PREDICTIONS) as out:
            out.write(msgspec.json.Encoder().encode_lines(predictions))
        judge = self.judge if finished else None
        scores = grade_predictions(bench, predictions, wanted=ids, judge=judge)
        with atomic_file(place / folder.VERDICTS) as out:
            write_verdicts(scores.verdicts, out)
        with atomic_file(place / folder.SUMMARY) as out:
            out.write(pretty_json(scores.summary))
        notes = sorted({note for models in self.asked for note in models.adaptations})
        spent = {"usage": asdict(self.usage), "adaptations": notes}
        folder.write_run(place, replace(self.run, finished=finished, **spent))
        return scores


def evaluate(
    bench: PathLike,
    output: PathLike,
    *,
    model: PathLike,
    base_url: str | None = None,
    mode: Mode = "native",
    trials: int = 1,
    sample: int | None = None,
    seed: int = 0,
    format: str | None = None,
    tools: PathLike | None = None,
    categories: str | Iterable[str] = (),
    strict: bool = False,
    functions: PathLike | None = None,
    workers: int | None = None,
    environments: str | Iterable[str] = (),
    tasks: PathLike | None = None,
    max_steps: int | None = None,
    user_model: str | None = None,
    user_base_url: str | None = None,
    user_api_key_env: str | None = None,
    chat_template: PathLike | None = None,
    template_args: Mapping[str, Any] | None = None,
    fail_under: float | None = None,
    gate_on: Score = "exact",
    judge: str | None = None,
    **options: Unpack[EndpointOptions],
) -> Evaluation:
    """Run a model on a benchmark, grade it, and keep the run in a folder.

    The same call resumes a run that was stopped or had failed requests. A finished run asks its
    server again, and its old result stays until the new one is whole. If the run cannot go on, as
    when the quota is spent, the finished rows are written before the error is raised.

    Args:
        bench: A dataset with gold answers, a build's folder, or a built-in benchmark's name.
        output: The run's folder.
        model: The name that the server knows, or with no ``base_url`` a model's folder or hub name.
        base_url: The address of an OpenAI-compatible server.
        mode: ``"native"`` sends the tools in the request, and ``"prompted"`` in the prompt.
        trials: The number of replies to each row.
        sample: Run only this many rows.
        seed: Chooses the sample.
        format: The benchmark's format, if it should not be detected.
        tools: A file of tools, for a format that keeps them apart.
        categories: Run only these categories or kinds.
        strict: For BFCL and NESTFUL, fix the official rules' quirks.
        functions: For NESTFUL, the folder whose coding functions may be run.
        workers: The number of processes, where a benchmark uses any.
        environments: For episodes, the environments to use. By default, the built-in ones.
        tasks: For episodes, a built set whose environment rows are played.
        max_steps: For episodes and tau2, the longest conversation.
        user_model: For episodes and tau2, the model that plays the user.
        user_base_url: Its server, if that is another.
        user_api_key_env: The variable that holds that server's key.
        chat_template: For a model's folder, a template file to use in place of its own.
        template_args: Variables for the chat template.
        fail_under: The least accuracy, from 0 to 1. ``failed_gates`` says if it was not reached.
        gate_on: The score that ``fail_under`` uses: ``"exact"``, ``"lenient"`` or ``"judged"``.
        judge: A judge model for a record set, as ``NAME``, ``NAME@URL`` or ``FOLDER@local``.
        **options: Settings of the requests: ``api_key_env``, ``batch``, ``temperature``,
            ``max_tokens``, ``extra``, ``concurrency``, ``rate``, ``retries``, ``timeout`` and
            ``token_budget``.

    Example::

        run = callwright.evaluate("out", "runs/m", model="m", base_url="http://localhost:8000/v1")
        print(run.summary.accuracy)
    """
    check_gate(fail_under, gate_on, has_judge=bool(judge))
    endpoint = Endpoint.of(os.fspath(model), base_url, options)
    if mode not in get_args(Mode):
        raise CallwrightError(f'"{mode}" is not a mode. {suggest(mode, get_args(Mode))}')
    if any(count is not None and count < 1 for count in (trials, sample, max_steps)):
        raise CallwrightError("trials, sample and max_steps must be 1 or more.")
    given, path = os.fspath(bench), Path(output)
    name = builtin_name(given)
    worlds = [environments] if isinstance(environments, str) else list(map(os.fspath, environments))
    server = {"--user-base-url": user_base_url, "--user-api-key-env": user_api_key_env}
    _only_for((EPISODES,), name, given, {"--environment": worlds, "--tasks": tasks})
    _only_for(
        _MAX_STEPS, name, given, {"--max-steps": max_steps, "--user-model": user_model, **server}
    )
    if any(server.values()) and not user_model:
        raise CallwrightError("The user's server is named, and its model is not: --user-model.")
    dialogue: Json = {"max_steps": max_steps or _MAX_STEPS[name]} if name in _MAX_STEPS else {}
    roles = {}
    if user_model or name == TAU2:  # tau2 has no script, so the agent's model plays its user
        user = roles["user"] = _user(endpoint, user_model, user_base_url, user_api_key_env)
        dialogue |= {"user_model": user.model, "user_base_url": user.address}

    def connect(place: Path) -> Models:
        return Models(
            endpoint,
            place / folder.REPLIES,
            roles,
            role_replies={"user": place / folder.USER_REPLIES},
            batch=place / folder.BATCH,
            chat_template=chat_template,
            template_args=template_args,
        )

    models = connect(path)
    run = Run(
        bench=name or absolute_path(given) or given,
        fingerprint="",
        options=bench_options(format, tools, categories, strict, functions, workers),
        model=endpoint.model,
        base_url=endpoint.address,
        mode=mode,
        temperature=endpoint.temperature,
        max_tokens=endpoint.max_tokens,
        extra=privacy.redact_json(endpoint.extra),
        trials=trials,
        sample=sample,
        seed=seed,
        versions={"callwright": __version__, "python": platform.python_version()},
        dialogue=dialogue,
        local=models.identity,
    )
    if remote.is_url(run.bench):  # a run never holds a password
        run = replace(run, bench=remote.shown(run.bench))
    judging = Judge.named(judge, endpoint, path / folder.JUDGE_REPLIES) if judge else None
    job = _Job(path, run, connect, models, mode, judging, gated=fail_under is not None)
    if name == TAU2:
        scores = _run_tau2(job)
    elif name == EPISODES:
        scores = _run_episodes(job, None if tasks is None else os.fspath(tasks), worlds)
    else:
        scores = _run_items(job, open_bench(given, run.options))
    gates = failed_floor(scores.summary, fail_under, gate_on)
    return Evaluation(scores.summary, scores.verdicts, scores.tables, job.usage, failed_gates=gates)


eval = evaluate


def _only_for(benches: Collection[str], name: str | None, given: str, flags: Json) -> None:
    if name not in benches and (flag := next(filter(flags.get, flags), None)):
        raise CallwrightError(f"{flag} is for {' and '.join(benches)}, not {given}. Leave it out.")


def _user(agent: Endpoint, model: str | None, url: str | None, key: str | None) -> Endpoint:
    """A model of its own takes none of the agent's sampling settings, bar the removed fields."""
    user = dataclasses.replace(agent.for_role("user", model, url, key), temperature=0.0)
    nulls = {name: value for name, value in agent.extra.items() if value is None}
    return dataclasses.replace(user, max_tokens=None, extra=nulls) if model else user


def _run_episodes(job: _Job, tasks: str | None, environments: Sequence[str]) -> Scores:
    from callwright.evaluation.benchmarks.episodes.bench import LiveEpisodes

    options = job.run.options
    bench = LiveEpisodes(tasks, environments, job.run.dialogue["max_steps"], options)
    # The run keeps its tasks, so that grading it again needs no environment's code.
    kept = Options(categories=options.categories)
    job.run = replace(job.run, bench=f"./{folder.TASKS}", options=kept)
    return _run_items(job, bench, bench.records)


def _run_items(job: _Job, bench: Benchmark, tasks: Sequence[Record] = ()) -> Scores:
    guard_inputs(job.path, bench.inputs)
    if job.judge:
        job.judge.check(bench)
    items = sample_items(bench.runnable(), job.run.sample, job.run.seed)
    if not items:
        raise CallwrightError(
            f"{job.run.bench}: none of the chosen rows can be run. Choose others."
        )
    bench.check_runnable(items)
    job.run, ids = replace(job.run, fingerprint=bench.fingerprint()), [item.id for item in items]
    with job.writing(ids) as place:
        if tasks:
            with atomic_file(place / folder.TASKS) as out:
                out.writelines(map(encode, tasks))
        predictions, stop = run_blocking(_predict(job, bench, items, place))
        bench.write_results(place, predictions)
        scores = job.keep(place, bench, predictions, ids, finished=stop is None)
    if isinstance(stop, PendingError):
        raise job.models.pending()
    if stop is not None:
        done = sum(prediction.get("status") != "server_error" for prediction in predictions)
        kept = f" {done:,} of {len(ids) * job.run.trials:,} rows are finished, and kept in {place}."
        raise StopRunError(f"{stop}{kept if done else ''}")
    return scores


def _run_tau2(job: _Job) -> Scores:
    from callwright.evaluation import tau2_driver as driver

    if job.judge or job.models.main.endpoint.batch:
        raise CallwrightError("--judge and --batch do not apply to tau2. Leave them out.")
    command = driver.find_tau2(job.run.options)
    job.run = replace(job.run, bench=f"./{driver.RESULTS}")

    async def drive(place: Path) -> list[str]:
        async with job.models:
            return await driver.drive(command, job.run, place, job.agent)

    with job.writing(None) as place:
        results, trials = driver.read_results(place, run_blocking(drive(place)))
        job.run = replace(job.run, fingerprint=results.fingerprint())
        return job.keep(place, results, trials, [item.id for item in results.items()], True)


async def _predict(
    job: _Job, bench: Benchmark, items: Sequence[Item], run_folder: Path
) -> tuple[list[Json], StopRunError | None]:
    """The predictions in the benchmark's order, and what cut the run short, if anything did."""
    tasks = [(item, trial) for trial in range(job.run.trials) for item in items]
    agent = job.agent
    done: dict[int, Json] = {}
    stops: list[StopRunError] = []

    async def predict(place: int) -> None:
        item, trial = tasks[place]
        try:
            said = await bench.run(item, agent.salted(f"{item.id}#{trial}"))
        except RequestError as error:
            said = {"status": "server_error", "problem": str(error)}
        except StopRunError as stop:  # the client sends no more, and later rows may be in its cache
            stops[:] = stops or [stop]
            return
        done[place] = {"id": item.id, "trial": trial, **said}
        announce("Running", len(done), len(tasks))

    async with job.models, bench.running(run_folder):
        announce("Running", 0, len(tasks))
        await for_each(range(len(tasks)), predict, agent.client.at_once)
    return [done[place] for place in sorted(done)], next(iter(stops), None)
