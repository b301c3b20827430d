"""What ``tune`` is given, sorted into examples, lists of tools and the user's own test rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from callwright.curate.catalogue import Catalogue
from callwright.dataset.reading import read, read_sources
from callwright.dataset.rejects import Reject
from callwright.dataset.sources import Source, find_inputs, find_sources, input_paths
from callwright.errors import CallwrightError
from callwright.files import remote
from callwright.files.paths import Inputs, PathLike, as_list, list_files
from callwright.pipeline.job import locate
from callwright.pipeline.recipe import open_recipe
from callwright.record import Json, Message, Record, replace


@dataclass(slots=True)
class TuneInputs:
    format: str | None
    tools: PathLike | None
    examples: list[str] = field(default_factory=list)
    catalogues: list[str] = field(default_factory=list)
    example_sources: list[Source] = field(default_factory=list)
    tests: list[Source] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    """Those of the examples and the catalogues, and those that a recipe names."""
    recipe_asks_a_model: bool = False

    def test_rows(self) -> Iterator[Record]:
        for item in read_sources(self.tests):
            if isinstance(item, Reject):
                raise CallwrightError(f"A test row cannot be read. Fix or remove it: {item}")
            yield item.record

    def examples_have_reasoning(self) -> bool:
        rows = (each for each in read_sources(self.example_sources) if not isinstance(each, Reject))
        return any(turn.reasoning_content for row in rows for turn in row.record.messages)

    def add(self, name: str) -> None:
        found = find_inputs(name, self.format, self.tools, catalogs=True, rows_first=True)
        holds_tools = all(is_tools for _, is_tools in found)
        (self.catalogues if holds_tools else self.examples).append(name)
        self.example_sources += [source for source, is_tools in found if not is_tools]
        self.files += input_paths([source for source, _ in found])

    def add_recipe(self, name: str, trust: bool) -> None:
        self.examples.append(name)
        if not (path := Path(name)).is_file():
            return  # the build says what is wrong
        self.files.append(path)
        with open_recipe(path, trust=trust) as recipe:
            self.recipe_asks_a_model = bool(recipe.teacher or any(s.synth for s in recipe.sources))
            for spec in recipe.sources:
                if not (spec.synth or remote.is_url(spec.path)):
                    listing = list_files(locate(path.parent, spec.path))
                    self.files += [file.path for file in listing.files]

    def add_test(self, name: str) -> None:
        """A test file is in a known format of its own, or else in that of the examples."""
        with suppress(CallwrightError):
            self.tests += find_sources(name, None, self.tools)
            return
        self.tests += find_sources(name, self.format, self.tools)


def sort_inputs(
    inputs: Inputs,
    tests: Inputs,
    format: str | None,
    tools: PathLike | None,
    *,
    has_teacher: bool,
    trust_recipe: bool,
) -> TuneInputs:
    found = TuneInputs(format, tools)
    for name in as_list(inputs):
        if not name.lower().endswith(".toml"):
            found.add(name)
        elif has_teacher:
            raise CallwrightError("A recipe names its own sources. Leave out --teacher.")
        else:
            found.add_recipe(name, trust_recipe)
    if not (found.examples or has_teacher):
        raise CallwrightError(
            "The input has no example to learn from. Add some, or name a model that writes "
            "them with --teacher and --base-url."
        )
    if has_teacher and format:
        raise CallwrightError(
            "--from and --columns would also apply to the teacher's rows. Give them to "
            "`callwright convert`, and tune on the file that it writes."
        )
    if len(found.catalogues) == 1 and tools is None:
        found.tools = found.catalogues[0]
    elif found.catalogues and not has_teacher:
        raise CallwrightError("Join the lists of tools into one with `callwright tools` first.")
    for name in as_list(tests):
        found.add_test(name)
    return found


def catalogue_of(data: Path, stats: Json) -> Catalogue | None:
    """The one list of tools of the build in ``data``, if it has one."""
    if not (shared := stats["catalogue"]):
        return None
    names = set(shared["tools"])
    lists = (row.tools for row in read(data / "train.jsonl"))
    whole = next((tools for tools in lists if {tool.name for tool in tools} == names), None)
    return Catalogue(whole, shared["system"]) if whole else None


def without_reasoning(row: Record) -> Record:
    turns = (replace(turn, reasoning_content=None) for turn in row.messages)
    return replace(row, messages=tuple(turns))


def as_in_production(row: Record, catalogue: Catalogue | None) -> Record:
    """A test row that lists no tools gets the catalogue's, and its system prompt if it has none."""
    if row.tools:
        return row
    if catalogue is None:
        if row.gold_calls:
            raise CallwrightError(
                f"The test row {row.id} makes a call but lists no tools. Add --tools FILE."
            )
        return row
    lacks_system = catalogue.system and row.messages[0].role != "system"
    system = (Message("system", catalogue.system),) if lacks_system else ()
    return replace(row, tools=catalogue.tools, messages=(*system, *row.messages))
