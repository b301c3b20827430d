"""A build's lasting work folder, from which the same command goes on after an interruption."""

import hmac
import os
import secrets
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import numpy as np
from xxhash import xxh3_128

from callwright.dataset.sources import input_paths
from callwright.engine import WorkerLostError
from callwright.engine.journal import Journal
from callwright.errors import InputWarning
from callwright.files import remote
from callwright.files.output import output_lock
from callwright.files.paths import PathLike
from callwright.files.scratch import cache_folder, is_own, needing_room
from callwright.pipeline.job import Plan
from callwright.plugins.loading import in_use
from callwright.version import __version__

# After any other error the shards are kept only if they took this long to make.
_SECONDS_WORTH_KEEPING = 60
_SECRET_BYTES = 32


@contextmanager
def resumable(
    plan: Plan, output: PathLike, work_dir: PathLike | None
) -> Iterator[tuple[Journal, Path]]:
    """The journal and the folder for the shards. Both are removed when the block ends well."""
    home, key = _home(output, work_dir), hmac.digest(_secret(), _fingerprint(plan), "sha256")
    # Workers cache files by path, so two different builds must not share one.
    folder = home / hmac.digest(key, b"folder", "sha256")[:8].hex()
    started, journal = time.monotonic(), None
    with output_lock(home, output), needing_room(home.parent):
        if os.path.lexists(home) and not (is_own(home) and folder.is_dir()):
            shutil.rmtree(home)
            _say("An unfinished build had other inputs, settings or code, so this one starts anew.")
        home.mkdir(0o700, exist_ok=True)
        resuming = folder.is_dir()
        try:
            folder.mkdir(exist_ok=True)
            journal = Journal(folder / "journal", key)
            yield journal, folder
        except BaseException as error:
            passing = isinstance(error, WorkerLostError) or not isinstance(error, Exception)
            is_long = time.monotonic() - started > _SECONDS_WORTH_KEEPING
            if resuming or (journal and journal.written and (passing or is_long)):
                _say(f"Finished shards are kept in {home}. Run the same command to resume.")
            else:
                shutil.rmtree(home, ignore_errors=True)
            raise
        shutil.rmtree(home, ignore_errors=True)
    if journal.reused:
        _say(f"Resumed an unfinished build, and reused {journal.reused:,} of its shards.")


def _home(output: PathLike, work_dir: PathLike | None) -> Path:
    if not remote.is_url(output):
        output = Path(remote.local(output)).resolve()
        if work_dir is None:
            return output.parent / f".{output.name}.work"
    name = xxh3_128(os.fsencode(output)).hexdigest()[:16]
    return Path(work_dir or tempfile.gettempdir()).absolute() / f"callwright-build-{name}"


def _fingerprint(plan: Plan) -> bytes:
    """All that the build's bytes depend on."""
    sources = [*plan.sources, *plan.benchmarks]
    described = [(s.label, s.name, s.format, s.license) for s in sources]
    settings = [__version__, sys.version, np.__version__, plan.recipe, described]
    settings.append([tool.digest for tool in plan.tools])
    digest = xxh3_128(msgspec.json.encode(settings))
    for plugin in in_use():  # a function passed as it is has no hash, and may have changed
        digest.update(msgspec.json.encode(plugin) if plugin["sha256"] else secrets.token_bytes())
    for module in sorted(Path(__file__).parents[1].rglob("*.py")):  # a checkout keeps its version
        digest.update(b"%d " % module.stat().st_mtime_ns)
    for path in (*input_paths(sources), *_other_files(plan)):
        digest.update(b"\n%d\n" % path.stat().st_size)
        with path.open("rb", buffering=0) as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.digest()


def _other_files(plan: Plan) -> Iterator[Path]:
    names = [*plan.excluded, plan.recipe.dedup.embedder, plan.recipe.decontaminate.embedder]
    for spec in plan.environments:
        for source in (spec, spec.rpartition(":")[0]):
            is_file = source.endswith(".py")
            names.append(source if is_file else getattr(sys.modules.get(source), "__file__", None))
    for path in (Path(name).expanduser() for name in names if name):
        yield from filter(Path.is_file, [path, *sorted(path.rglob("*"))])


def _secret() -> bytes:
    """This user's own random key. Without a place to keep it, no later run can resume."""
    fresh = secrets.token_bytes(_SECRET_BYTES)
    with suppress(OSError, RuntimeError):
        path = cache_folder() / "resume-key-1"
        if path.exists() and len(kept := path.read_bytes()) == _SECRET_BYTES:
            return kept
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(fresh)
    return fresh


def _say(note: str) -> None:
    warnings.warn(note, InputWarning, stacklevel=1)
