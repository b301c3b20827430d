"""What every step of one build is given."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace as changed

from callwright import privacy
from callwright.catalog import load_tools
from callwright.curate.catalogue import Catalogue, find_catalogue
from callwright.curate.decontaminate import drop_contaminated
from callwright.curate.splitting import DEFAULTS, Splits, for_catalogue, split_parts
from callwright.dataset.parts import Part
from callwright.dataset.sources import Source, find_sources
from callwright.dataset.splits import GivenSplits
from callwright.engine import Engine
from callwright.errors import CallwrightError, InputWarning
from callwright.pipeline.recipe import Recipe, SourceSpec, SynthSpec
from callwright.record import Json, Record, Tool
from callwright.runs.benchmarks import builtin_name, builtin_sources


@dataclass(frozen=True, slots=True)
class Plan:
    """A recipe with its paths found."""

    recipe: Recipe
    sources: list[Source]
    specs: list[SourceSpec]
    """The recipe's entry for each source."""
    benchmarks: list[Source]
    environments: tuple[str, ...]
    excluded: tuple[str, ...] = ()
    """The benches to keep out, one for each of the recipe's ``exclude``."""
    tools: tuple[Tool, ...] = ()
    """The tool list that every source is given, if there is one."""
    replies: str | None = None
    """The folder that the recipe names for its teacher's replies."""


@dataclass(frozen=True, slots=True)
class Job:
    plan: Plan
    engine: Engine
    scratch: Path
    catalogue: Catalogue | None = None
    """The one tool list that the rows share, if they do. It is known once they have been read."""

    @property
    def recipe(self) -> Recipe:
        return self.plan.recipe

    def folder(self, step: str) -> Path:
        (self.scratch / step).mkdir(exist_ok=True)
        return self.scratch / step

    def with_catalogue_of(self, parts: Sequence[Part]) -> "Job":
        """The job with its catalogue, and with a recipe whose ``catalogue`` is settled."""
        asked, found = self.recipe.catalogue, None
        if asked is not False:
            found = find_catalogue(parts, self.plan.tools, forced=bool(asked))
        recipe = changed(self.recipe, catalogue=bool(found))
        environments = self.plan.environments if recipe.all_environments else ()
        plan = replace(self.plan, recipe=recipe, environments=environments)
        return replace(self, plan=plan, catalogue=found)

    def split(self, parts: Sequence[Part]) -> Splits:
        """The parts in four splits, with the recipe's shares or those that suit a catalogue."""
        sizes, fixed = self.recipe.splits or DEFAULTS, self.catalogue is not None
        if fixed:
            sizes = for_catalogue(self.recipe.splits, sum(map(len, parts)))
        folder, seed = self.folder("split"), self.recipe.seed
        given = GivenSplits(self.plan.sources)
        return split_parts(parts, folder, self.engine, sizes, seed, cover_tools=fixed, given=given)

    def decontaminated(self, parts: Sequence[Part], name: str) -> list[Part]:
        """The parts without the rows that overlap the recipe's benchmarks."""
        folder, settings = self.folder(f"decontaminate-{name}"), self.recipe.decontaminate
        return drop_contaminated(parts, folder, self.engine, self.plan.benchmarks, settings)


def locate(base: Path | None, path: str) -> str:
    """A path of a recipe, which starts from its folder ``base`` unless it is a URL or stdin."""
    if base is None or "://" in path or path == "-":
        return path
    return os.fspath(base / Path(path).expanduser())


def make_plan(recipe: Recipe, base: Path | None) -> Plan:
    """Find the recipe's files. Its paths start from ``base``, and are recorded as it has them.

    A source that ``synth`` writes is written, or resumed, first.
    """
    located = partial(locate, base)

    def found(spec: SourceSpec) -> list[Source]:
        path = located(spec.path)
        if spec.synth is not None:
            path = _synthesised(spec.synth, path, located, recipe.keep_secrets)
        sources = find_sources(path, spec.format, spec.tools and located(spec.tools))
        if located(spec.path) != spec.path and base is not None:
            sources = [
                replace(s, label=Path(os.path.relpath(s.path, base)).as_posix()) for s in sources
            ]
        if spec.synth is not None:
            sources = [replace(s, name=Path(spec.path).name) for s in sources]
        return [
            replace(s, name=spec.name or s.name, license=spec.license or s.license) for s in sources
        ]

    def benchmark(path: str) -> list[Source]:
        name = builtin_name(path, base)
        return builtin_sources(name) if name else found(SourceSpec(path))

    pairs = [(source, spec) for spec in recipe.sources for source in found(spec)]
    files = {source.tools for source, _ in pairs}
    given = files.pop() if len(files) == 1 else None
    listing = Record(tools=load_tools(given) if given else ())
    return Plan(
        recipe,
        [source for source, _ in pairs],
        [spec for _, spec in pairs],
        [source for path in recipe.decontaminate.against for source in benchmark(path)],
        tuple(located(spec) if ".py" in spec else spec for spec in recipe.all_environments),
        tuple(map(located, recipe.exclude)),
        privacy.redact(listing, keep_secrets=recipe.keep_secrets).tools,
        located(recipe.teacher.path) if recipe.teacher and recipe.teacher.path else None,
    )


def _synthesised(
    spec: SynthSpec, folder: str, located: Callable[[str], str], keep_secrets: bool
) -> str:
    """The path of the rows."""
    from callwright.inference.roles import batch_advice
    from callwright.synthesis.run import RECORDS
    from callwright.synthesis.synth import SynthResult, synth

    given: Json = to_builtins(spec)
    given |= {key: located(given[key]) for key in ("prompts", "examples") if key in given}
    if spec.environment and ".py" in spec.environment:
        given["environment"] = located(spec.environment)
    tools = given.pop("tools", None)
    made = synth(located(tools) if tools else (), folder, keep_secrets=keep_secrets, **given)
    assert isinstance(made, SynthResult)
    if made.ending == "budget":
        raise CallwrightError(
            f"{folder}: the token budget is spent after {made.kept:,} of {spec.rows:,} rows. "
            "Build again to spend as much again, or lower rows."
        )
    if made.ending == "waiting":
        raise CallwrightError(f"{folder}: {batch_advice(made.awaited)}")
    note = f"{folder}: synth kept {made.kept:,} of the {spec.rows:,} rows asked for. {made.cause}"
    if not made.kept or made.ending == "zero_yield":
        raise CallwrightError(note.strip())
    if made.kept < spec.rows:
        warnings.warn(note.strip(), InputWarning, stacklevel=1)
    return os.fspath(Path(folder) / RECORDS)
