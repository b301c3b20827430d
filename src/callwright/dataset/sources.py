"""Which files a job reads, and under what names."""

import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from callwright.catalog import is_catalog, load_tools, referenced_files
from callwright.errors import CallwrightError, InputWarning, RowError, suggest
from callwright.files import remote
from callwright.files.chunks import Chunk, NotRowsError, RawRow, chunks, rows
from callwright.files.paths import File, Inputs, Listing, PathLike, as_list, list_files, stem
from callwright.formats import columns
from callwright.formats.base import Format
from callwright.formats.companions import WITH_COMPANIONS, companions_of, is_companion
from callwright.formats.registry import BY_COLUMN, by_name, detect, is_by_column, with_known_keys
from callwright.record import Json, as_object

_SAMPLED_ROWS = 200
_MANY_FILES, _SMALL_BYTES = 32, 256 << 10
_HELD_BYTES = 128 << 20
_PLAIN = (".json", ".jsonl")
_SPLIT_WORD = re.compile(r"train|val|dev|test|novel|pairs")
_SHOWN_NAMES = 5
_REJECT_KEYS = frozenset({"stage", "reason", "message", "line"})
# A folder's own paperwork, which nobody expects to be read.
_PAPERWORK = ("readme", "license", "licence", "dataset_info.json", "dataset_infos.json")
_BESIDE_ROWS = (".rejects.jsonl", ".changes.jsonl")
# Our own output folders: the files that mark one, and the others in it that hold no rows to use.
_OWN_FOLDERS = (
    (("stats.json", "train.jsonl"), ("stats.json", "rejects.jsonl", "report.html")),
    (("recipe.toml", "build.sha256"), ("recipe.toml", "build.sha256")),
    (("bench.json", "bench.jsonl"), ("bench.json", "rejects.jsonl")),
    (
        ("synth.json", "records.jsonl"),
        (
            "synth.json",
            "rejects.jsonl",
            "turns.jsonl",
            "replies.jsonl",
            "tools.json",
            "coverage.json",
        ),
    ),
)


@dataclass(frozen=True, slots=True)
class Source:
    """One file of rows."""

    path: Path
    label: str
    """The file as messages name it."""
    name: str
    """The dataset's name in ``origin.source`` and in counts."""
    format: str | None = None
    """The format that was asked for; without one, each row is detected."""
    tools: Path | None = None
    license: str | None = None
    first_format: str = ""
    """The format of its first row that has one, which says whether the file is a log."""
    may_be_log: bool = True
    """False keeps plain chat rows apart even if they continue one another, as a benchmark's may."""
    bundle: str = ""
    """Shared by the many files of one folder, which may then be read in one shard."""
    held: list[RawRow] | None = field(default=None, compare=False, repr=False)
    """The rows of such a file, kept from the first look at it so that it is opened only once."""

    def chunks(self) -> Iterable[Chunk]:
        return chunks(self.path, self.label) if self.held is None else [self.held]


@dataclass(frozen=True, slots=True)
class _Unfit:
    """Why a file is not a dataset."""

    kind: str
    """For the note about a folder's files."""
    error: str
    """For one that was named."""


class _Chosen(NamedTuple):
    file: File
    holds_tools: bool
    first_format: str = ""
    held: list[RawRow] | None = None


def find_sources(
    inputs: Inputs,
    format: str | None = None,
    tools: PathLike | None = None,
    *,
    benchmark: bool = False,
) -> list[Source]:
    """The files of rows that ``inputs`` name, each once.

    A named file in no known format is an error. One in a folder is passed over with an
    ``InputWarning``, unless it is read together with a dataset there. The plain chat rows of a
    ``benchmark`` are never taken for a log.
    """
    sources = [source for source, _ in find_inputs(inputs, format, tools, catalogs=False)]
    return [replace(source, may_be_log=False) for source in sources] if benchmark else sources


def find_inputs(
    inputs: Inputs,
    format: str | None,
    tools: PathLike | None,
    *,
    catalogs: bool,
    rows_first: bool = False,
) -> list[tuple[Source, bool]]:
    """Like ``find_sources``, perhaps with catalogues of tools, which are marked True.

    With ``rows_first``, a folder or glob gives its catalogues only if it holds no dataset, and
    rows of an unknown format do not pass for a catalogue by listing tools.
    """
    asked = None if format is None else by_name(format)
    if not (names := as_list(inputs)):
        raise CallwrightError("No input was given. Name a file, a folder or a glob.")
    catalog = None if tools is None else _catalog_path(tools)
    found: dict[object, tuple[_Chosen, str]] = {}
    repeats = []
    for given in names:
        choose = partial(_choose, given, list_files(given), asked, catalog, only=rows_first)
        try:
            chosen = choose(catalogs=catalogs and not rows_first)
        except CallwrightError:
            if not (catalogs and rows_first):
                raise
            chosen = choose(catalogs=True)
        for choice in chosen:
            # In the hub's cache, files with the same content are links to one blob.
            status = choice.file.path.stat()
            key = choice.file.path if choice.file.dataset else (status.st_dev, status.st_ino)
            if key in found:
                repeats.append(choice.file)
            is_small = len(chosen) >= _MANY_FILES and status.st_size < _SMALL_BYTES
            found.setdefault(key, (choice, _bundle(given, choice.file) if is_small else ""))
    _note("named more than once, and read once", repeats)
    if format and format.startswith(columns.PREFIX):
        _check_columns(format, [choice.file for choice, _ in found.values()])
    source_names = _distinct_names([choice.file for choice, _ in found.values()])
    sources = []
    for (choice, bundle), name in zip(found.values(), source_names, strict=True):
        file, holds_tools, first, held = choice
        source = Source(
            file.path, file.label, name, format, catalog, None, first, True, bundle, held
        )
        sources.append((source, holds_tools))
    return sources


def input_paths(sources: Sequence[Source]) -> list[Path]:
    """Every file that the job reads, and so must not write."""
    paths = [source.path for source in sources]
    for source in sources:
        if source.format or source.first_format in WITH_COMPANIONS:
            paths += companions_of(source.path)
    for catalog in dict.fromkeys(source.tools for source in sources if source.tools):
        listed = [file.path for file in list_files(str(catalog)).files]
        paths += [*listed, *referenced_files(listed)]
    return list(dict.fromkeys(paths))


def _bundle(given: str, file: File) -> str:
    """Files stay apart if their folders or their names may put them in different splits."""
    folder, name = os.path.split(file.label)
    return "\n".join([given, folder, *_SPLIT_WORD.findall(name.lower())])


def _catalog_path(tools: PathLike) -> Path:
    """Load the catalogue now, so that a fault in it stops the job before any worker starts."""
    (given,) = as_list(tools)
    files = list_files(given).files
    if len(files) > 1 and remote.is_url(given):
        raise CallwrightError(f"{remote.shown(given)}: for --tools, name one file there.")
    path = files[0].path if len(files) == 1 else Path(remote.local(given))
    load_tools(path)
    return path


def _choose(
    given: str,
    listing: Listing,
    asked: Format | None,
    catalog: Path | None,
    *,
    catalogs: bool,
    only: bool,
) -> list[_Chosen]:
    chosen: list[_Chosen] = []
    passed: defaultdict[str, list[File]] = defaultdict(list)
    errors = []
    passed["not named like data"] = [file for file in listing.others if not _is_expected(file.path)]
    room = _HELD_BYTES if len(listing.files) >= _MANY_FILES else 0
    for file in listing.files:
        if not file.named and _is_expected(file.path, catalog):
            if catalogs and is_companion(file.path) and _is_sound_catalog(file):
                chosen.append(_Chosen(file, True))
        elif not file.named and _is_pairs_of_a_build(file.path, listing.files):
            passed["preference pairs made from the splits beside them"].append(file)
        elif isinstance(unfit := _inspect(file, asked, keep=room > 0), _Chosen):
            chosen.append(unfit)
            room -= sum(len(raw.data) + 64 for raw in unfit.held or ())
        elif unfit.kind == "empty":
            _note("no rows", [file])
            chosen.append(_Chosen(file, False))
        elif catalogs and (
            is_catalog(file.path, file.label, only=only)
            if file.named
            else _is_sound_catalog(file, only=only)
        ):
            chosen.append(_Chosen(file, True))
        else:
            unfit = _as_catalog(file) or unfit
            if file.named:
                raise CallwrightError(unfit.error)
            passed[unfit.kind].append(file)
            errors.append(unfit.error)
    if not chosen:
        reason = errors[0] if errors else "Its files only go with a dataset; name one to read it."
        raise CallwrightError(f"{remote.shown(given)}: no dataset is there. {reason}")
    # An OpenAPI document may be split over the files beside it.
    read_with = set(referenced_files(choice.file.path for choice in chosen if choice.holds_tools))
    for kind, files in passed.items():
        _note(f"passed over ({kind})", [f for f in files if f.path.resolve() not in read_with])
    return chosen


def _is_expected(path: Path, catalog: Path | None = None) -> bool:
    """Whether a file in a folder goes with a dataset there, or was written beside one."""
    name = path.name.lower()
    return (
        (name.startswith(_PAPERWORK) and (stem(path) == path.name or name in _PAPERWORK))
        or name.endswith(_BESIDE_ROWS)
        or any(_is_among(name, rest) and _holds(path.parent, marks) for marks, rest in _OWN_FOLDERS)
        or (catalog is not None and path.is_file() and path.samefile(catalog))
        or is_companion(path)
    )


def _is_among(name: str, names: tuple[str, ...]) -> bool:
    """A run keeps the replies of each of its models in a file named after the model's role."""
    return name in names or ("replies.jsonl" in names and name.endswith("replies.jsonl"))


def _holds(folder: Path, names: tuple[str, ...]) -> bool:
    return all((folder / name).is_file() for name in names)


def _is_pairs_of_a_build(path: Path, files: list[File]) -> bool:
    if path.name != "pairs.jsonl" or not _holds(path.parent, ("stats.json", "train.jsonl")):
        return False
    return any(file.path == path.with_name("train.jsonl") for file in files)


def _inspect(file: File, asked: Format | None, *, keep: bool) -> _Unfit | _Chosen:
    """The file with the first format that its opening rows have, or why they have none."""
    keys, fault, empty = None, None, True
    try:
        with warnings.catch_warnings(action="ignore", category=InputWarning):
            every, held = rows(file.path, file.label), None
            if keep and file.path.stat().st_size < _SMALL_BYTES and file.label.endswith(_PLAIN):
                every = iter(held := list(every))
            for raw in islice(every, _SAMPLED_ROWS):
                empty = False
                try:
                    row = raw.decode()
                except RowError as error:
                    fault = fault or f"{file.label}:{raw.line}: {error}"
                    continue
                if isinstance(row, dict):
                    if known := _claiming(row, asked):
                        return _Chosen(file, False, known.name, held)
                    if keys is None and is_by_column(row):
                        return _Unfit("no known format", f"{file.label}: {BY_COLUMN}.")
                    keys = keys or list(row)
    except NotRowsError as error:
        return _Unfit("no known format", str(error))
    if empty:
        return _Unfit("empty", "")
    if asked and file.named and not _as_catalog(file):
        return _Chosen(file, False, asked.name)  # each row's reject will say what it lacks
    if keys is None and fault:
        return _Unfit("no row can be read", f"{fault}. No row of this file can be read.")
    if _REJECT_KEYS.issubset(keys or ()):
        return _Unfit("rejects", f"{file.label}: this is a rejects file, not a dataset.")
    seen = f"its first row has the keys {', '.join(keys[:12])}" if keys else "no row is an object"
    return _Unfit(
        f"not {asked.name}" if asked else "no known format",
        f"{file.label}: no known format ({seen}). Say which column holds what, as in "
        "--columns user=question,calls=answer, or see `callwright formats` and pass --from NAME.",
    )


def _claiming(row: Json, asked: Format | None) -> Format | None:
    if asked is None:
        return detect(row) or detect(with_known_keys(row))
    fits = asked.keys <= row.keys() and (not asked.any_key or asked.any_key & row.keys())
    return asked if fits else None


def _check_columns(spec: str, files: list[File]) -> None:
    """A mistyped column would pass for an empty one, and turn every call into no call."""
    lacking, seen = set(columns.mapping(spec).values()), dict[str, None]()
    for raw in (raw for file in files for raw in rows(file.path, file.label)):
        with suppress(RowError):
            row = as_object(raw.decode())
            seen |= dict.fromkeys(list(row)[: _SAMPLED_ROWS - len(seen)])
            lacking = {
                name for name in lacking if name not in row and columns.cell(row, name) is None
            }
        if not lacking:
            return
    name = min(lacking)
    raise CallwrightError(f'--columns: no row has a value in "{name}". {suggest(name, seen)}')


def _as_catalog(file: File) -> _Unfit | None:
    if not _is_sound_catalog(file, only=True):
        return None
    return _Unfit(
        "tools, not rows",
        f"{file.label}: this file lists tools, not rows. Pass it with --tools beside a dataset, "
        "or to `callwright tools`.",
    )


def _is_sound_catalog(file: File, *, only: bool = False) -> bool:
    try:
        return is_catalog(file.path, file.label, only=only)
    except CallwrightError:
        return False


def _distinct_names(files: list[File]) -> list[str]:
    """Each file's stem. Files that share one get their folders, or else their suffixes, too."""
    stems = [stem(file.path) for file in files]
    if (
        len(set(stems)) == len(stems)
        and "".join(stems).isascii()
        and not any(f.dataset for f in files)
    ):
        return stems
    options = [_names_for(file) for file in files]
    taken = Counter(name for names in options for name in set(names))
    return [next((name for name in names if taken[name] == 1), names[-1]) for names in options]


def _names_for(file: File) -> list[str]:
    short = stem(file.path)
    if file.dataset:
        inside = file.label.split("/", 4)[-1]
        return [f"{file.dataset}/{name}" for name in (short, inside)] + [file.label]
    # A copy's own folder has a random name.
    place = Path(file.label) if remote.origin_of(file.path) else file.path.absolute()
    folders = place.parent.parts[1:]
    longer = ["/".join([*folders[-n:], short]) for n in range(1, len(folders) + 1)]
    names = [short, *longer, file.path.name]
    return [*(os.fsencode(name).decode(errors="backslashreplace") for name in names), file.label]


def _note(what: str, files: list[File]) -> None:
    if files:
        more = f" and {len(files) - _SHOWN_NAMES:,} more" if len(files) > _SHOWN_NAMES else ""
        shown = ", ".join(file.label for file in files[:_SHOWN_NAMES])
        warnings.warn(f"{shown}{more}: {what}.", InputWarning, stacklevel=1)
