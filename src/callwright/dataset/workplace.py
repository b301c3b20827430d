"""Where a job runs: its engine, and the folder for its shards."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from callwright.engine import Engine
from callwright.files.output import scratch
from callwright.files.paths import PathLike


@contextmanager
def workplace(
    workers: int | None, engine: str, work_dir: PathLike | None
) -> Iterator[tuple[Engine, Path]]:
    """Find the inputs inside the block, so that copies of streams and URLs land in its folder."""
    with scratch(work_dir) as folder, Engine(workers) as pool:
        yield pool, folder
