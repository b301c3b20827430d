"""What a hub folder carries of the build that it came from, so that anyone can repeat it."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from callwright.errors import InputWarning
from callwright.export import toml
from callwright.export.base import Batch
from callwright.export.portable import Portable
from callwright.files.paths import sha256_of
from callwright.record import Json

RECIPE, SUMS = "recipe.toml", "build.sha256"
BUILD_FILES = ("train.jsonl", "val.jsonl", "test.jsonl", "test_novel.jsonl", "pairs.jsonl")


class Input(Struct):
    file: str
    source: str
    sha256: str
    tools_sha256: str | None = None


class Plugin(Struct):
    name: str
    sha256: str | None


class Contamination(Struct):
    against: list[Input]
    removed: int


class Bench(Struct):
    digest: str


class Excluded(Struct):
    benches: list[Bench]
    removed: int


class Stage(Struct):
    stage: str
    rows: int = msgspec.field(name="in")
    rejected: dict[str, int]


class Split(Struct):
    kinds: dict[str, int]


class Stats(Struct):
    """The part of ``stats.json`` that a card tells."""

    name: str
    rows: dict[str, int]
    funnel: list[Stage]
    splits: dict[str, Split]
    versions: dict[str, str]
    recipe: Json
    inputs: list[Input]
    contamination: Contamination | None = None
    excluded: Excluded | None = None
    plugins: list[Plugin] = []


@dataclass(frozen=True, slots=True)
class Build:
    stats: Stats
    recipe: str
    """As TOML, with no path or address of the machine that built it."""
    needs: list[tuple[str, str]]
    """Each file that the recipe reads, and its SHA-256."""
    code: list[str]
    """The plugins and environments of the maker's own, which a rebuild runs."""
    sums: str
    """The build's files, as ``sha256sum`` lists them."""


def build_of(batches: Sequence[Batch], inputs: Sequence[Path]) -> Build | None:
    """The build whose files the batches are, all of them and nothing else."""
    folders = {path.parent for path in inputs}
    if len(folders) != 1 or not ((folder := folders.pop()) / "stats.json").is_file():
        return None
    paths = [folder / name for name in BUILD_FILES]
    if not all(map(Path.is_file, paths)) or set(inputs) != {p for p in paths if p.stat().st_size}:
        return None
    try:
        stats = msgspec.json.decode((folder / "stats.json").read_bytes(), type=Stats)
        if _counts_agree(stats, batches):
            return _described(stats, "".join(f"{sha256_of(p)}  {p.name}\n" for p in paths))
        problem = "the files no longer hold the rows that it counts"
    except (msgspec.DecodeError, AttributeError, KeyError, TypeError) as error:
        problem = f"it cannot be read ({error})"
    note = f"{folder / 'stats.json'}: {problem}, so the card says nothing of the build."
    warnings.warn(note, InputWarning, stacklevel=1)
    return None


def _counts_agree(stats: Stats, batches: Sequence[Batch]) -> bool:
    found = {name: Counter[str]() for name in BUILD_FILES}
    for batch in batches:
        found[Path(batch.file).name] += batch.kinds
    return found["pairs.jsonl"].total() == stats.rows["pairs"] and all(
        found[f"{name}.jsonl"] == Counter(split.kinds) for name, split in stats.splits.items()
    )


def _described(stats: Stats, sums: str) -> Build:
    portable = Portable(stats.recipe, [plugin.name for plugin in stats.plugins if plugin.sha256])
    against = stats.contamination.against if stats.contamination else []
    needs = [(portable.file(given.file), given.sha256) for given in (*stats.inputs, *against)]
    needs += [
        (_tools_file(i, portable.recipe), i.tools_sha256) for i in stats.inputs if i.tools_sha256
    ]
    needs += [
        (portable.file(p.name), p.sha256 or "none: a function passed in Python")
        for p in stats.plugins
    ]
    benches = zip(
        portable.recipe.get("exclude", ()),
        stats.excluded.benches if stats.excluded else (),
        strict=False,
    )
    needs += [
        (folder, f"none: a bench with the digest {bench.digest}") for folder, bench in benches
    ]
    recipe = "\n".join(toml.lines(portable.recipe)) + "\n"
    return Build(stats, recipe, list(dict.fromkeys(needs)), portable.code, sums)


def _tools_file(given: Input, recipe: Json) -> str:
    """The stats have only its hash, so it is found by its source's name, or as the only one."""
    specs = [spec for spec in recipe["sources"] if spec.get("tools")]
    named = [spec for spec in specs if spec.get("name") == given.source]
    paths: set[str] = {spec["tools"] for spec in named or specs}
    return paths.pop() if len(paths) == 1 else f"the tools of {given.source}"
