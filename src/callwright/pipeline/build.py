"""The ``build`` verb."""

import warnings
from dataclasses import dataclass
from pathlib import Path

from callwright.dataset.sources import input_paths
from callwright.engine import Engine
from callwright.envs import load_environments
from callwright.errors import CallwrightError, InputWarning
from callwright.files.output import pretty_json, scratch, whole_folder
from callwright.files.paths import Inputs, PathLike, as_list
from callwright.pipeline.job import Job, make_plan
from callwright.pipeline.recipe import Recipe, SourceSpec, load_recipe
from callwright.pipeline.steps import run_steps
from callwright.record import Json, replace
from callwright.reporting.card import build_card
from callwright.reporting.report import write_build_report


@dataclass(frozen=True, slots=True)
class BuildResult:
    folder: Path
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
    """
    given, benchmarks = as_list(inputs), tuple(as_list(against))
    benches = tuple(as_list(exclude))
    if not any(name.lower().endswith(".toml") for name in given):
        catalog = None if tools is None else str(tools)
        recipe = Recipe(sources=tuple(SourceSpec(n, format=format, tools=catalog) for n in given))
        screening = replace(recipe.decontaminate, against=benchmarks)
        recipe = replace(recipe, decontaminate=screening, exclude=benches)
        return run_recipe(recipe, None, output, seed, workers, engine)
    if len(given) > 1 or format or tools or benchmarks:
        raise CallwrightError(
            "A recipe names its own sources, formats, tools and benchmarks. Give it alone."
        )
    path = Path(given[0])
    recipe = load_recipe(path)
    # A recipe's paths start from its folder, and these from the working directory.
    added = (b if "://" in b else str(Path(b).absolute()) for b in benches)
    recipe = replace(recipe, exclude=(*recipe.exclude, *added))
    return run_recipe(recipe, path, output, seed, workers, engine)


def run_recipe(
    recipe: Recipe,
    file: Path | None,
    output: PathLike,
    seed: int | None,
    workers: int | None,
    name: str,
) -> BuildResult:
    """``file`` is where the recipe was read from, and where its paths start."""
    recipe = recipe if seed is None else replace(recipe, seed=seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        plan = make_plan(recipe, file and file.parent)
        load_environments(plan.environments)
        guarded = [*input_paths([*plan.sources, *plan.benchmarks]), *map(Path, plan.excluded)]
        with (
            whole_folder(output, "stats.json", guarded) as folder,
            scratch() as workspace,
            Engine(workers) as engine,
        ):
            stats = run_steps(Job(plan, engine, workspace), folder)
            notes = (str(w.message) for w in caught if issubclass(w.category, InputWarning))
            stats["warnings"] = list(dict.fromkeys(notes))
            (folder / "stats.json").write_bytes(pretty_json(stats))
            (folder / "README.md").write_bytes(build_card(stats).encode())
            write_build_report(folder, stats, engine)
    for warning in caught:
        warnings.warn(warning.message, stacklevel=3)
    return BuildResult(Path(output), stats)
