"""A run's folder: its settings, the files beside them, and when a run may resume or replace it."""

import shutil
import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from callwright import privacy
from callwright.errors import CallwrightError, InputWarning
from callwright.files.output import atomic_file, output_lock, pretty_json
from callwright.record import Json, replace
from callwright.runs.verdicts import Grade, read_verdicts

T = TypeVar("T")

SETTINGS = "run.json"
REPLIES = "replies.jsonl"
USER_REPLIES = "user_replies.jsonl"
JUDGE_REPLIES = "judge_replies.jsonl"
BATCH = "batch"
TASKS = "tasks.jsonl"
PREDICTIONS = "predictions.jsonl"
VERDICTS = "verdicts.jsonl"
SUMMARY = "summary.json"
RERUN = "rerun"
"""The folder inside a finished run in which its replacement is made."""

BUILTIN = "builtin:"
"""Before a benchmark's name, says that no file or folder of that name is meant."""

_VERSION = 1
_MUST_STAY = ("model", "mode", "temperature", "max_tokens", "extra", "fingerprint")


@dataclass(frozen=True, slots=True)
class Options:
    """What the user said about the benchmark, besides naming it."""

    format: str | None = None
    tools: str | None = None
    categories: tuple[str, ...] = ()
    strict: bool = False
    functions: str | None = None
    workers: int | None = None


class Run(Struct, frozen=True, kw_only=True):
    """The contents of ``run.json``. It never holds a key."""

    callwright_run: int = _VERSION
    finished: bool = False
    bench: str
    """A built-in benchmark's name, an absolute path, a URL, or ``./`` and a place in the run."""
    fingerprint: str
    options: Options
    model: str
    base_url: str
    """Empty for a local model."""
    mode: str
    temperature: float | None
    max_tokens: int | None
    extra: Json
    trials: int
    sample: int | None
    seed: int
    versions: dict[str, str]
    dialogue: Json = {}
    """For whole conversations: the step limit, and the model that played the user."""
    local: dict[str, str] = {}
    """For a local model: hashes of its ``weights`` and of its ``template``."""
    usage: dict[str, int] = {}
    adaptations: list[str] = []
    """What was changed in the requests because the server refused them."""

    @property
    def bench_given(self) -> str:
        """``bench``, spelled so that it means the same from any working directory."""
        return BUILTIN + self.bench if self.bench.isalnum() else self.bench

    @property
    def servers(self) -> tuple[str, str]:
        """The addresses of the model and of the user's model. A local one has none."""
        return self.base_url.rstrip("/"), self.dialogue.get("user_base_url", "").rstrip("/")


@dataclass(frozen=True, slots=True)
class RunFolder:
    """A run that has a result. Open it with ``open_run``."""

    path: Path
    run: Run
    superseded: bool
    """Whether a later run in this folder has started, and has not taken this one's place."""

    def predictions(self) -> list[Json]:
        """One for each verdict, in the same order."""
        from callwright.runs.predictions import read_predictions

        found = list(read_predictions(str(self.path / PREDICTIONS)))
        if broken := next((row for row in found if not isinstance(row, dict)), None):
            raise CallwrightError(f"{broken}. The run is damaged: run the same eval again.")
        return [row for row in found if isinstance(row, dict)]

    def verdicts(self) -> list[Grade]:
        return _verdicts(self.path)

    def summary(self) -> Json:
        try:
            return msgspec.json.decode((self.path / SUMMARY).read_bytes(), type=Json)
        except ValueError as error:
            raise CallwrightError(
                f"{self.path / SUMMARY}: not a run's summary ({error}). Run the same eval again."
            ) from None

    def files(self) -> list[Path]:
        """Those that no output may replace."""
        return [path for path in self.path.iterdir() if path.is_file()]


def is_run(path: str | Path) -> bool:
    settings = Path(path) / SETTINGS
    return settings.is_file() and b'"callwright_run"' in settings.read_bytes()


def open_run(path: str | Path) -> RunFolder:
    """The run in a folder. Raises ``CallwrightError`` if it has no result yet."""
    folder = Path(path)
    if not (folder / SETTINGS).is_file():
        raise CallwrightError(f"{path} is not a run. Name a folder that `callwright eval` wrote.")
    run = read_run(folder)
    if not all((folder / name).is_file() for name in (PREDICTIONS, VERDICTS, SUMMARY)):
        raise CallwrightError(f"{path}: the run did not finish. Run the same eval again first.")
    if superseded := is_run(folder / RERUN):
        note = (
            f"{path} holds an earlier result: the latest run, in {folder / RERUN}, is not whole. "
            "Run the same eval again to finish it, or delete that folder to keep this result."
        )
        warnings.warn(note, InputWarning, stacklevel=3)
    return RunFolder(folder, run, superseded)


def read_run(folder: Path) -> Run:
    run = read_settings(folder / SETTINGS, Run, "callwright_run", _VERSION)
    inside = run.bench.startswith("./")  # episodes and tau2 keep their tasks in the run
    return replace(run, bench=str(folder.absolute() / run.bench)) if inside else run


def write_run(folder: Path, run: Run) -> None:
    with atomic_file(folder / SETTINGS) as out:
        out.write(pretty_json(run))


def is_started(folder: Path, settings: str) -> bool:
    """Whether a resumable job's folder has the file ``settings``. If not, it must be empty."""
    if folder.exists() and not folder.is_dir():
        raise CallwrightError(f"{folder} is a file. Name a folder.")
    if (folder / settings).is_file():
        return True
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise CallwrightError(f"{folder} holds files and no run. Name a new or empty folder.")
    return False


def read_settings(path: Path, shape: type[T], key: str, newest: int) -> T:
    """The version under ``key`` is checked first, as a later release may have another shape."""
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=dict[str, object])
        if isinstance(version := stored.get(key), int) and version > newest:
            raise CallwrightError(f"{path} is from a later release. Upgrade callwright.")
        return msgspec.convert(stored, shape)
    except msgspec.DecodeError as error:
        raise CallwrightError(
            f"{path}: not the settings of a run ({error}). Restore it, or name a new folder."
        ) from None


@contextmanager
def writing_run(
    folder: Path, run: Run, ids: Collection[str] | None, *, gated: bool = False
) -> Iterator[tuple[Path, Run]]:
    """Lock ``folder`` for ``run``, and give the place to write it in, with its settings.

    The place is the folder itself for a new or resumed run. A served model may have been swapped
    since a run finished, so it is asked again in ``RERUN``, which replaces the old result once it
    is whole. ``ids`` are the rows to be run, if they are known beforehand. ``gated`` says that a
    gate depends on the result.
    """
    is_started(folder, SETTINGS)
    with ExitStack() as stack:
        try:
            stack.enter_context(output_lock(folder / "run", folder))
        except CallwrightError:
            raise CallwrightError(
                f"{folder}: another run is using this folder. Wait for it, or name another."
            ) from None
        _promote(folder)  # in case the last run was killed while doing so
        place, run = _place_for(folder, run, ids, gated)
        write_run(place, run)
        for name in (PREDICTIONS, VERDICTS, SUMMARY):
            (place / name).unlink(missing_ok=True)
        yield place, run
        _promote(folder)


def _place_for(
    folder: Path, run: Run, ids: Collection[str] | None, gated: bool
) -> tuple[Path, Run]:
    if not _has_replies(folder):
        return folder, run
    earlier = read_run(folder)
    _check_same_model(folder, earlier, run)
    _check_no_smaller(folder, earlier, run, ids)
    if run.local and not any(run.servers):  # the hash of the weights vouches for the replies
        return folder, run
    is_same_server = earlier.servers == run.servers
    if not earlier.finished and not is_same_server:
        servers = " and ".join(dict.fromkeys(filter(None, earlier.servers))) or "batch files"
        raise CallwrightError(
            f"{folder} holds an unfinished run against {servers}. "
            "Finish it there, or name a new folder."
        )
    rerun = folder / RERUN
    if not rerun.exists():
        if is_same_server and (not earlier.finished or _failed(folder)):
            _warn(f"Resuming {folder}: its saved replies are used again.")
            return folder, run
        if not gated and _lacks_only_verdicts(folder, earlier, run):
            _warn(f"{folder} had lost its verdicts, which are restored from its saved replies.")
            return folder, replace(run, base_url=earlier.base_url, dialogue=earlier.dialogue)
    elif not is_run(rerun):
        is_started(rerun, SETTINGS)
    elif read_run(rerun).servers != run.servers:
        shutil.rmtree(rerun)
    elif _has_replies(rerun):
        _warn(f"Resuming {rerun}: its saved replies are used again.")
    return rerun, run


def _check_same_model(folder: Path, earlier: Run, run: Run) -> None:
    earlier = replace(earlier, extra=privacy.redact_json(earlier.extra))
    if not run.fingerprint and Path(earlier.bench) == folder.absolute() / run.bench:
        run = replace(run, fingerprint=earlier.fingerprint)  # tau2 shows its tasks only by running
    if earlier.local and run.local:  # weights are known by their bytes, wherever they lie now
        run = replace(run, model=earlier.model)
    for name, what in (("weights", "other weights"), ("template", "another chat template")):
        if earlier.local.get(name) != run.local.get(name):
            raise CallwrightError(f"{folder} holds a run with {what}. Name a new folder.")
    for name in _MUST_STAY:
        if (was := getattr(earlier, name)) != getattr(run, name):
            what = "benchmark" if name == "fingerprint" else f"{name} ({was})"
            raise CallwrightError(f"{folder} holds a run with another {what}. Name a new folder.")
    if (was := earlier.dialogue.get("user_model")) != run.dialogue.get("user_model"):
        raise CallwrightError(
            f"{folder} holds a run with another user ({was or 'scripted'}). Name a new folder."
        )


def _check_no_smaller(folder: Path, earlier: Run, run: Run, ids: Collection[str] | None) -> None:
    if ids is not None and (verdicts := _verdicts(folder)):
        covered = {grade.id for grade in verdicts} <= set(ids)
    else:
        was, now = set(earlier.options.categories), set(run.options.categories)
        covered = not now or (bool(was) and was <= now)
        if run.sample is not None:
            is_larger = earlier.sample is not None and earlier.sample <= run.sample
            covered = is_larger and was == now and earlier.seed == run.seed
    if not covered or run.trials < earlier.trials:
        raise CallwrightError(
            f"{folder} holds a run with rows or trials that this one leaves out, and their "
            "verdicts would be lost. Name a new folder."
        )


def _lacks_only_verdicts(folder: Path, earlier: Run, run: Run) -> bool:
    """Whether the same rows are asked for, and every reply to them is saved."""
    if (folder / VERDICTS).exists() or not (folder / SUMMARY).is_file():
        return False
    was, now = ((r.options.categories, r.sample, r.seed, r.trials) for r in (earlier, run))
    return was == now and b'"server_error"' not in (folder / SUMMARY).read_bytes()


def _promote(folder: Path) -> None:
    """Move a rerun over the earlier result, unless it lacks a reply that the earlier one has."""
    rerun = folder / RERUN
    if not is_run(rerun) or not read_run(rerun).finished or _failed(rerun) - _failed(folder):
        return
    if (rerun / REPLIES).exists() and not (rerun / BATCH).exists():
        shutil.rmtree(folder / BATCH, ignore_errors=True)  # or its replies would be taken again
    # The verdicts and then the settings go last, so that an interrupted move is taken up again.
    for path in sorted(rerun.iterdir(), key=lambda p: (p.name == SETTINGS, p.name == VERDICTS)):
        if (old := folder / path.name).is_dir():
            shutil.rmtree(old)
        path.replace(old)
    rerun.rmdir()


def _has_replies(folder: Path) -> bool:
    replies = folder / REPLIES
    return (folder / SETTINGS).is_file() and replies.is_file() and replies.stat().st_size > 0


def _verdicts(folder: Path) -> list[Grade]:
    path = folder / VERDICTS
    return list(read_verdicts(str(path))) if path.is_file() and path.stat().st_size else []


def _failed(folder: Path) -> set[tuple[str, int]]:
    return {(grade.id, grade.trial) for grade in _verdicts(folder) if not grade.answered}


def _warn(note: str) -> None:
    warnings.warn(note, InputWarning, stacklevel=2)
