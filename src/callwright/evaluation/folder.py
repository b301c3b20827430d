"""A run's folder: its settings, and the files beside them."""

from pathlib import Path

from msgspec import Struct

from callwright.errors import CallwrightError
from callwright.evaluation.benches.base import Options
from callwright.files.output import pretty_json, whole_file
from callwright.files.runs import is_started, read_settings
from callwright.record import Json, replace

SETTINGS = "run.json"
REPLIES = "replies.jsonl"
USER_REPLIES = "user_replies.jsonl"
TASKS = "tasks.jsonl"
PREDICTIONS = "predictions.jsonl"
VERDICTS = "verdicts.jsonl"
SUMMARY = "summary.json"

_VERSION = 1
_MUST_STAY = ("model", "mode", "temperature", "max_tokens", "extra", "fingerprint")


class Run(Struct, frozen=True, kw_only=True):
    """The contents of ``run.json``. It never holds a key."""

    callwright_run: int = _VERSION
    finished: bool = False
    bench: str
    """A benchmark's name, its absolute path, or ``./`` and its place in the run's own folder."""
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


def is_run(path: str | Path) -> bool:
    return (Path(path) / SETTINGS).is_file()


def read_run(folder: Path) -> Run:
    run = read_settings(folder / SETTINGS, Run, "callwright_run", _VERSION)
    inside = run.bench.startswith("./")
    return replace(run, bench=str(folder.absolute() / run.bench)) if inside else run


def write_run(folder: Path, run: Run) -> None:
    with whole_file(folder / SETTINGS) as out:
        out.write(pretty_json(run))


def check_folder(folder: Path, run: Run) -> Run | None:
    """Refuse a folder that is neither empty nor this same run. Gives the run to be resumed."""
    if not is_started(folder, SETTINGS):
        return None
    earlier = read_run(folder)
    replies = folder / REPLIES
    if not replies.is_file() or not replies.stat().st_size:  # it never got a reply
        return None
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
    return earlier
