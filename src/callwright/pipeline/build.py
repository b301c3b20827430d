"""The ``build`` verb."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from callwright.dataset.benchmarks import names_bfcl
from callwright.dataset.sources import input_paths
from callwright.dataset.workplace import open_engine, work_folder
from callwright.envs import load_environments
from callwright.errors import CallwrightError, InputWarning
from callwright.files import remote
from callwright.files.output import pretty_json, shown_place, whole_folder
from callwright.files.paths import Inputs, PathLike, as_list
from callwright.pipeline.job import Job, make_plan
from callwright.pipeline.recipe import Recipe, SourceSpec, open_recipe
from callwright.pipeline.resuming import resumable
from callwright.pipeline.steps import run_steps
from callwright.record import Json, replace
from callwright.reporting.card import build_card
from callwright.reporting.report import write_build_report


@dataclass(frozen=True, slots=True)
class BuildResult:
    folder: Path | str
    """A string only if it is a URL."""
    stats: Json
    """What ``stats.json`` holds."""


def build(
    inputs: Inputs,
    output: PathLike,
    *,
    format: str | None = None,
    tools: PathLike | None = None,
    against: Inputs = (),
    exclude: Inputs = (),
    seed: int | None = None,
    workers: int | None = None,
    engine: str = "local",
    work_dir: PathLike | None = None,
) -> BuildResult:
    """Turn positive examples into a checked training set in the folder ``output``.

    ``inputs`` are datasets, or one ``.toml`` recipe; ``seed`` overrides the recipe's. Rows that
    overlap the benchmarks in ``against`` are left out, and no row has a request or a held-out tool
    of the benches in ``exclude``. A kind that falls far below its share, and the like, gives an
    ``InputWarning`` and a line under ``warnings`` in the stats.

    A build that was interrupted goes on from its finished shards when it is asked for again.
    """
    with (
        _recipe(as_list(inputs), format, tools, as_list(against), as_list(exclude)) as found,
        work_folder(work_dir),
    ):
        recipe, base = found
        with _recording() as early:
            plan = make_plan(recipe if seed is None else replace(recipe, seed=seed), base)
            load_environments(plan.environments)
        guarded = [*input_paths([*plan.sources, *plan.benchmarks]), *map(Path, plan.excluded)]
        with (
            resumable(plan, output, work_dir) as (journal, workspace),
            whole_folder(output, "stats.json", guarded) as folder,
            open_engine(workers, engine, workspace) as pool,
            _recording() as late,
        ):
            pool.journal = journal
            stats, listings = run_steps(Job(plan, pool, workspace), folder)
            notes = (w.message for w in (*early, *late) if issubclass(w.category, InputWarning))
            stats["warnings"] = list(dict.fromkeys(map(str, notes)))
            (folder / "stats.json").write_bytes(pretty_json(stats))
            (folder / "README.md").write_bytes(build_card(stats).encode())
            write_build_report(folder, stats, listings, pool)
    for warning in (*early, *late):
        warnings.warn(warning.message, stacklevel=2)
    return BuildResult(shown_place(output), stats)


@contextmanager
def _recipe(
    given: list[str],
    format: str | None,
    tools: PathLike | None,
    benchmarks: list[str],
    benches: list[str],
) -> Iterator[tuple[Recipe, Path | None]]:
    """The recipe that the arguments stand for, and the folder where its paths start."""
    if not any(name.lower().endswith(".toml") for name in given):
        catalog = None if tools is None else str(tools)
        recipe = Recipe(sources=tuple(SourceSpec(n, format=format, tools=catalog) for n in given))
        screening = replace(recipe.decontaminate, against=tuple(benchmarks))
        yield replace(recipe, decontaminate=screening, exclude=tuple(benches)), None
        return
    if len(given) > 1 or format or tools:
        raise CallwrightError("A recipe names its own sources, formats and tools. Give it alone.")
    if remote.is_url(given[0]):
        raise CallwrightError("A recipe may name code to run, so it cannot be a URL. Download it.")
    path = Path(remote.local(given[0]))
    with open_recipe(path) as recipe:
        against = (*recipe.decontaminate.against, *map(_anchored, benchmarks))
        recipe = replace(recipe, decontaminate=replace(recipe.decontaminate, against=against))
        yield replace(recipe, exclude=(*recipe.exclude, *map(_anchored, benches))), path.parent


def _anchored(name: str) -> str:
    """A recipe's paths start from its folder, and an argument's from the working directory."""
    return name if "://" in name or names_bfcl(name) else str(Path(name).expanduser().absolute())


@contextmanager
def _recording() -> Iterator[list[warnings.WarningMessage]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        yield caught
