"""Where a job runs: its engine, and the folder for its shards."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from callwright.engine import Engine
from callwright.errors import CallwrightError
from callwright.files import remote
from callwright.files.paths import PathLike
from callwright.files.scratch import copying_into, scratch

# Ray makes sockets deep in its folder, and a socket's path holds about 100 bytes.
_LONGEST_FOR_RAY = 12


@contextmanager
def workplace(
    workers: int | None, engine: str, work_dir: PathLike | None
) -> Iterator[tuple[Engine, Path]]:
    """Find the inputs inside the block, so that copies of streams and URLs land in its folder."""
    with work_folder(work_dir) as folder, open_engine(workers, engine, folder) as pool:
        yield pool, folder


@contextmanager
def work_folder(work_dir: PathLike | None) -> Iterator[Path]:
    if work_dir is not None and remote.is_url(work_dir):
        raise CallwrightError("--work-dir cannot be a URL. Name a mounted folder.")
    with scratch(work_dir and remote.local(work_dir)) as folder, copying_into(folder):
        yield folder


@contextmanager
def open_engine(workers: int | None, name: str, folder: Path) -> Iterator[Engine]:
    """The engine called ``name``, whose workers must be able to write to ``folder``."""
    if name == "local":
        with Engine(workers) as engine:
            yield engine
        return
    from callwright.engine.cluster import RayPool

    too_long = len(tempfile.gettempdir()) > _LONGEST_FOR_RAY and Path("/tmp").is_dir()
    with (
        scratch("/tmp" if too_long else None) as private,
        Engine(workers, RayPool(name, workers, folder, private)) as engine,
    ):
        yield engine
