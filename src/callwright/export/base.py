"""What a writer is, what its target demands, and what the writer is given."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from callwright.dataset.split_names import TRAIN
from callwright.errors import CallwrightError
from callwright.files import remote
from callwright.files.output import STDOUT, append_files, atomic_file, atomic_folder, sibling
from callwright.files.paths import PathLike, stem
from callwright.privacy import Counts
from callwright.record import Json, Record


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    """What a target demands of a conversation. ``constraints`` makes a record obey."""

    trains: Literal["flagged", "all", "completion", "last", "pair"]
    """Which assistant turns are learnt: those so flagged, all, those after a prompt, the last, or
    the sides of a pair."""
    name_length: int | None = None
    """If set, a tool's name must be at most this many letters, digits, ``_`` and ``-``."""
    call_ids: Literal["any", "unique", "word", "nine"] | None = None
    """The form of a call's id. Without ids, results pair with calls by position."""
    answered: bool = False
    """Whether every call before the last turn must have its result."""
    alternating: bool = False
    """Whether the user speaks first, speakers take turns, and a system message only opens."""
    one_reply: bool = False
    """Whether each side of a pair is a single assistant turn."""
    silence: bool = False
    """Whether an assistant turn with no text and no call is a valid answer."""
    valid_schemas: bool = False
    """Whether each tool's parameters must be valid JSON Schema."""
    raw_arguments: bool = False
    """Whether a call that is not learnt may keep arguments that are not a JSON object."""
    styles: bool = True
    """Whether ``tool_style`` moves the tools into the system prompt, or is left to the writer."""


@dataclass(slots=True)
class Context:
    """What a writer may know besides the record, and its account of that record."""

    per_turn: bool = False
    """Whether the user asked for a row per trained turn."""
    masks: bool = False
    """Whether some row of the set has a turn that must be shown and not learnt."""
    template: str | None = None
    """The trainer's chat template, where its markup depends on that."""
    lost: set[str] = field(default_factory=set)
    """Names from ``losses.LOSSES``."""
    changes: Json = field(default_factory=dict)
    """The row's line in the changes file, such as ``names``: each new name with its old one."""


@dataclass(frozen=True, slots=True)
class Batch:
    """One shard, written as JSON Lines, on its way to the output."""

    path: Path
    file: str
    """The input that the rows came from."""
    split: str
    rows: int
    privacy: Counts


Save = Callable[[Sequence[Batch]], list[str] | None]
"""Fills an output. It may return notes for the user."""
Store = Callable[[PathLike, Sequence[Path]], AbstractContextManager[Save]]
"""Opens an output, given the inputs that it must not replace, and gives the function to fill it.

A target that is a folder writes each row as one JSON object, and has its store unpack them.
"""


@contextmanager
def json_lines(output: PathLike, inputs: Sequence[Path]) -> Iterator[Save]:
    """One file for the training rows, and one beside it for each other split."""
    with atomic_file(output, inputs) as out:

        def save(batches: Sequence[Batch]) -> None:
            for path in (split_path(output, split) for split in held_out(batches)):
                if isinstance(path, Path) and path.exists() and not Path(output).exists():
                    raise CallwrightError(
                        f"{path} would be replaced, and is not part of an earlier export to "
                        f"{output}. Move it, or name another output."
                    )
            append_files((batch.path for batch in batches if batch.split == TRAIN), out)
            for split in held_out(batches):
                with atomic_file(split_path(output, split), inputs) as beside:
                    append_files((b.path for b in batches if b.split == split), beside)

        yield save


def held_out(batches: Sequence[Batch]) -> list[str]:
    """The splits other than ``train`` that have rows."""
    return list(dict.fromkeys(b.split for b in batches if b.split != TRAIN and b.rows))


def split_path(output: PathLike, split: str) -> Path | str:
    """``sft.jsonl.gz`` and ``val`` give ``sft.val.jsonl.gz``."""
    name = remote.name_of(str(output)) if remote.is_url(output) else Path(output).name
    return sibling(output, split + (name[len(stem(Path(name))) :] or ".jsonl"))


@contextmanager
def result_folder(output: PathLike, target: str, inputs: Sequence[Path]) -> Iterator[Path]:
    """A folder for a store to fill. It replaces only an empty one, or one of the same target."""
    if str(output) == STDOUT:
        raise CallwrightError(
            f"{target} is a folder of files, so it cannot go to stdout. Name a folder with -o."
        )
    marker = f".callwright-{target}"
    with atomic_folder(output, marker, inputs) as folder:
        (folder / marker).write_bytes(b"1\n")
        yield folder


@dataclass(frozen=True, slots=True, kw_only=True)
class Writer:
    name: str
    summary: str
    aliases: tuple[str, ...] = ()
    row: Callable[[Record, Context], Json] | None = None
    """Spells one fitted record, or raises ``RowError``. Without it, records stay as they are."""
    rules: Rules = Rules(trains="flagged")
    samples: Callable[[Record, Rules, Context], list[Record]] | None = None
    """Takes the place of ``constraints.samples``, if the target holds only part of a row."""
    holds: frozenset[str] = frozenset()
    """The fields in ``losses.FIELDS`` that the target has a place for."""
    store: Store = json_lines
    purpose: Literal["training", "benchmark", "publishing", "storage"] = "training"
    """Decides what is done by default, as the three properties below say."""
    advice: str = ""
    """What the user must do before using the output."""
    mask_advice: str = ""
    """What the user must do besides, if some turns are shown and must not be learnt."""
    templates: tuple[str, ...] = ()
    """The trainer's chat templates for which rows are written otherwise."""

    @property
    def redacts(self) -> bool:
        """A benchmark keeps its values, as its answers are compared with the original rows."""
        return self.purpose in ("training", "publishing")

    @property
    def drops_failed(self) -> bool:
        return self.purpose in ("training", "benchmark")

    @property
    def separates_splits(self) -> bool:
        return self.purpose in ("training", "publishing")


def is_stream(output: PathLike) -> bool:
    """Whether ``output`` is stdout, a pipe or a device, which can have no file beside it."""
    path = Path(output)
    return str(output) == STDOUT or (path.exists() and not (path.is_file() or path.is_dir()))


def names_folder(output: PathLike) -> bool:
    """For a target of several files, whether ``output`` is their folder or the main file."""
    if "://" in str(output):
        raise CallwrightError(
            "This target is several files. Write them to a local path, not a URL."
        )
    path = Path(output)
    return path.is_dir() or not (path.suffix or path.exists())
