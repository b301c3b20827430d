"""The ``build`` and ``demo`` verbs, and the order of a build's steps.

Sources are checked, deduplicated and split first, and rows are derived afterwards inside each
split. So dedup cannot erase a kind, and nothing derived can cross a split.
"""

import os
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import msgspec

from callwright.curate.exclusion import STAGE as EXCLUDE
from callwright.curate.stratify import SPLITS
from callwright.dataset.parts import open_engine, work_folder
from callwright.dataset.sources import input_paths
from callwright.derive.rewriter import Rewriter
from callwright.envs import load_environments
from callwright.errors import CallwrightError, InputWarning
from callwright.files import remote
from callwright.files.output import (
    Manifest,
    atomic_folder,
    checksums,
    count_lines,
    pretty_json,
    shown_place,
)
from callwright.files.paths import Inputs, PathLike, as_list
from callwright.models.endpoint import Endpoint, EndpointOptions, Usage
from callwright.pipeline.derive import derive_splits
from callwright.pipeline.environments import environment_rows
from callwright.pipeline.exclusion import BenchFilter
from callwright.pipeline.job import Job, Plan, make_plan
from callwright.pipeline.problems import warnings_of
from callwright.pipeline.quotas import summed
from callwright.pipeline.recipe import Recipe, SourceSpec, TeacherSpec, open_recipe
from callwright.pipeline.resume import resumable
from callwright.pipeline.sources import filter_sources, read_sources, write_rejects
from callwright.pipeline.stats import Hashes, build_stats
from callwright.pipeline.verify import write_verified
from callwright.record import Json, replace
from callwright.reporting.card import build_card
from callwright.reporting.page.rows import Listing
from callwright.reporting.report import write_build_report
from callwright.runs.benchmarks import builtin_name
from callwright.runs.folder import BUILTIN

if TYPE_CHECKING:
    from callwright.synthesis.rewriter import TeacherRewriter

_DEMO_RECIPE = Path(__file__).with_name("demo.toml")
_CARD, _REPORT = "README.md", "report.html"
_CHECKSUMMED = (*(f"{name}.jsonl" for name in (*SPLITS, "pairs", "rejects")), _CARD)


@dataclass(frozen=True, slots=True)
class BuildResult:
    folder: Path | str
    """A string only if it is a URL."""
    stats: Json
    """What ``stats.json`` holds. Its ``errors`` make the command's exit status 1."""
    usage: Usage | None = None
    """What was asked of the teacher, if there was one."""


def build(
    inputs: Inputs,
    output: PathLike,
    *,
    format: str | None = None,
    tools: PathLike | None = None,
    against: Inputs = (),
    exclude: Inputs = (),
    teacher: PathLike | None = None,
    base_url: str | None = None,
    keep_failed: bool = False,
    keep_secrets: bool = False,
    trust_recipe: bool = False,
    seed: int | None = None,
    workers: int | None = None,
    engine: str = "local",
    work_dir: PathLike | None = None,
    **options: Unpack[EndpointOptions],
) -> BuildResult:
    """Turn examples of tool calls into a checked training set that also teaches when not to call.

    A build that was interrupted goes on from its finished shards when it is asked for again. Each
    line under ``warnings`` in the stats is also given as an ``InputWarning``.

    Args:
        inputs: Files, folders or globs in any supported format, or one ``.toml`` recipe.
        output: The folder to write. An earlier build there is replaced, unless it was edited.
        format: The inputs' format, which is otherwise detected.
        tools: A file of tools for rows that list none. A short list becomes the fixed catalogue.
        against: Benchmarks, or ``"bfcl"``. Rows that overlap them are left out.
        exclude: Folders that ``bench`` wrote. No row has one of their requests or held-out tools.
        teacher: A model that rewords requests and writes replies where the offline rules cannot.
            Its answers are stored beside ``output``, in ``OUTPUT.teacher``, and reused.
        base_url: The teacher's server. Without one, ``teacher`` is a folder of weights.
        keep_failed: Keep agent runs that ended in an error or with a reward under one half.
        keep_secrets: Keep credentials and personal data, which otherwise get made-up values.
        trust_recipe: Let the recipe run Python code, read keys and reach other machines.
        seed: The seed of every random choice. By default it is the recipe's, or 0.
        workers: The number of processes. By default there is one for each core.
        engine: ``"local"``, ``"ray"``, or the ``HOST:PORT`` of a Ray cluster.
        work_dir: Where shards are kept meanwhile. By default that is beside ``output``.
        **options: The teacher's endpoint options, such as ``api_key_env`` and ``token_budget``.

    Example:
        >>> result = callwright.build("logs.jsonl", "out", against="bfcl")
        >>> result.stats["splits"]["train"]["rows"]
    """
    endpoint = Endpoint.of(os.fspath(teacher or ""), base_url, options)
    if not teacher and endpoint != Endpoint(""):
        raise CallwrightError("A server or its options were given, but no model. Add --teacher.")
    table: Json = {"model": endpoint.model, "base_url": base_url, **options}
    given, benchmarks, benches = map(as_list, (inputs, against, exclude))
    with (
        _recipe(given, format, tools, benchmarks, benches, trust_recipe) as (recipe, base),
        work_folder(work_dir),
    ):
        recipe = replace(
            recipe,
            seed=recipe.seed if seed is None else seed,
            teacher=TeacherSpec(**table) if teacher else recipe.teacher,
            keep_failed=recipe.keep_failed or keep_failed,
            keep_secrets=recipe.keep_secrets or keep_secrets,
        )
        with _recording() as early:
            plan = make_plan(recipe, base)
            load_environments(plan.environments)
        guarded = [*input_paths([*plan.sources, *plan.benchmarks]), *map(Path, plan.excluded)]
        with (
            resumable(plan, output, work_dir) as (journal, workspace),
            atomic_folder(output, _MANIFEST, guarded) as folder,
            open_engine(workers, engine, workspace) as pool,
            _recording() as late,
            _teacher(plan, output) as rewriter,
        ):
            pool.journal = journal
            stats, listings = _run_steps(Job(plan, pool, workspace), rewriter, folder)
            notes = (w.message for w in (*early, *late) if issubclass(w.category, InputWarning))
            stats["warnings"] = list(dict.fromkeys(map(str, notes)))
            (folder / _CARD).write_bytes(build_card(stats).encode())
            stats["checksums"] = checksums(folder, _CHECKSUMMED)
            (folder / _MANIFEST.name).write_bytes(pretty_json(stats))
            write_build_report(folder, stats, listings, pool)
    for warning in (*early, *late):
        warnings.warn(warning.message, stacklevel=2)
    return BuildResult(shown_place(output), stats, rewriter.team.usage if rewriter else None)


def demo(output: PathLike, *, seed: int | None = None, workers: int | None = None) -> BuildResult:
    """Run ``build``, offline, on the model-written sample that ships in the package.

    Args:
        output: The folder to write.
        seed: The seed of every random choice. By default it is 0.
        workers: The number of processes. By default there is one for each core.

    Example:
        >>> callwright.demo("out").stats["rows"]["written"]
    """
    return build(_DEMO_RECIPE, output, seed=seed, workers=workers)


def _run_steps(asked: Job, teacher: Rewriter | None, folder: Path) -> tuple[Json, list[Listing]]:
    """Write the data files into ``folder``. Returns the account of them, and their listings."""
    hashes, bench_filter = Hashes(asked.plan), BenchFilter.of(asked)
    read = read_sources(asked, bench_filter)
    job = asked.with_catalogue_of(read.parts)
    kept, funnel = filter_sources(job, read, bench_filter)
    del read
    generated, not_generated = environment_rows(job, kept, bench_filter)
    splits = job.split([*kept, *generated])
    del kept, generated
    derived = derive_splits(job, splits, bench_filter, teacher)
    files, pairs, not_made = derived.files, derived.pairs, summed(not_generated, derived.not_made)

    job.engine.journal = None  # what follows reads the output, so it is never replayed
    write_rejects(job, funnel, folder / "rejects.jsonl")
    checked = write_verified(job, files | {"pairs": pairs.parts}, folder, splits.held_out)
    stats = build_stats(job, funnel, splits, not_made, pairs, checked, hashes)
    stats["excluded"] = bench_filter and bench_filter.recheck(folder) | {
        "removed": funnel.lost_at(EXCLUDE)
    }
    stats["recipe"]["catalogue"] = asked.recipe.catalogue  # a rebuild must find it the same way
    for note in (
        *stats["errors"],
        *warnings_of(stats),
        *splits.notes,
        *checked.shortcuts.findings(),
    ):
        warnings.warn(note, InputWarning, stacklevel=2)
    return stats, checked.listings


def _teacher(plan: Plan, output: PathLike) -> AbstractContextManager["TeacherRewriter | None"]:
    if plan.recipe.teacher is None:
        return nullcontext()
    from callwright.synthesis.rewriter import TeacherRewriter

    options = msgspec.to_builtins(plan.recipe.teacher)
    model, base_url, _ = (options.pop(key, None) for key in ("model", "base_url", "path"))
    name = remote.name_of(os.fspath(output)) if remote.is_url(output) else remote.local(output)
    folder = plan.replies or f"{Path(name).resolve()}.teacher"
    return TeacherRewriter(Endpoint.of(model, base_url, options), folder)


def _is_original(stats: Json, path: Path) -> bool:
    """For a file with no checksum: a report, which ``report`` may redraw, or one of release 0.1."""
    if path.name == _REPORT:
        return b"Built by callwright" in path.read_bytes()
    if path.name == _CARD:
        return path.read_bytes() == build_card(stats).encode()
    rows = {name: split["rows"] for name, split in stats["splits"].items()}
    rows |= {"pairs": stats["rows"]["pairs"], "rejects": stats["rows"]["rejected"]}
    return bool(count_lines(path) == rows[path.stem])


_MANIFEST = Manifest(
    "stats.json", ("version", "funnel", "recipe", "splits"), (*_CHECKSUMMED, _REPORT), _is_original
)


@contextmanager
def _recipe(
    given: list[str],
    format: str | None,
    tools: PathLike | None,
    benchmarks: list[str],
    benches: list[str],
    trust: bool,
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
        raise CallwrightError("A recipe's paths start from its folder, so download it first.")
    path = Path(remote.local(given[0]))
    with open_recipe(path, trust=trust) as recipe:
        against = (*recipe.decontaminate.against, *map(_anchored, benchmarks))
        recipe = replace(recipe, decontaminate=replace(recipe.decontaminate, against=against))
        yield replace(recipe, exclude=(*recipe.exclude, *map(_anchored, benches))), path.parent


def _anchored(name: str) -> str:
    """A recipe's paths start from its folder, and an argument's from the working directory."""
    if builtin := builtin_name(name):
        return f"{BUILTIN}{builtin}"
    return name if "://" in name else str(Path(name).expanduser().absolute())


@contextmanager
def _recording() -> Iterator[list[warnings.WarningMessage]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        yield caught
