"""A folder for the Hugging Face hub: whole records as Parquet, a file per split, and a card."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import fsspec
import msgspec

from callwright.dataset.split_names import SPLITS
from callwright.errors import CallwrightError, require
from callwright.export.base import Batch, Save, Writer, result_folder
from callwright.export.provenance import RECIPE, SUMS, build_of
from callwright.export.targets.records import Line, ParquetFile, lines_of
from callwright.files import remote
from callwright.files.output import pretty_json
from callwright.files.paths import PathLike

MARKER = ".callwright-hub"
CARD = "README.md"
NEW_CARD = "README.new.md"
"""Takes the generated card, where ``CARD`` was edited by hand."""
PREVIOUS_CARD = "README.previous.md"


class _Marker(msgspec.Struct):
    sha256: dict[str, str]
    """Of each text file as it was generated, by which a later export can tell an edit."""
    version: int = 2


def is_own(path: str) -> bool:
    """Whether a path inside a hub folder is one that an export writes and ``push`` uploads."""
    data = (_path(config, split) for config in ("default", "pairs") for split in SPLITS)
    return path in (CARD, RECIPE, SUMS, *data)


@contextmanager
def store(output: PathLike, inputs: Sequence[Path]) -> Iterator[Save]:
    require("pyarrow", "parquet", "Writing a hub folder")
    path = Path(remote.local(output)).resolve()
    with result_folder(output, "hub", inputs) as folder:
        yield lambda batches: _save(batches, inputs, folder, output)
        stale = [name for name in (SUMS, RECIPE) if not (folder / name).exists()]
        # An earlier export's recipe and checksums would now vouch for other rows.
        stale = stale if (path / SUMS).is_file() else []
    for name in stale:
        (path / name).unlink(missing_ok=True)


def _save(
    batches: Sequence[Batch], inputs: Sequence[Path], folder: Path, output: PathLike
) -> list[str]:
    from callwright.export.card import Contents, card

    (folder / "data").mkdir()
    contents = Contents()
    tables: dict[tuple[str, str], ParquetFile] = {}
    with ExitStack() as stack:
        for batch in batches:
            contents.add(batch)
            grouped: dict[tuple[str, str], list[Line]] = {}
            for line in lines_of(batch):
                config = "pairs" if "mistake" in line else "default"
                grouped.setdefault((config, batch.split), []).append(line)
            for key, lines in grouped.items():
                if key not in tables:
                    tables[key] = ParquetFile(folder / _path(*key))
                    stack.callback(tables[key].close)
                tables[key].add(lines)
    if not tables:
        raise CallwrightError(
            "No row could be read, and a hub dataset cannot be empty. `callwright audit` shows why."
        )
    order = sorted(tables, key=lambda key: (key[0], SPLITS.index(key[1])))
    files = {key: (_path(*key), tables[key].rows) for key in order}
    build = build_of(contents.kinds_by_file, inputs)
    name = remote.name_of(str(output)) if remote.is_url(output) else Path(output).resolve().name
    texts = {CARD: card(name, files, contents, build)}
    if build:
        texts |= {RECIPE: build.recipe, SUMS: build.sums}
    hashes = {file: _sha256(text.encode()) for file, text in texts.items()}
    for file, text in texts.items():
        (folder / file).write_bytes(text.encode())
    (folder / MARKER).write_bytes(pretty_json(_Marker(hashes)))
    return _keep_users_work(output, folder, hashes)


def _keep_users_work(output: PathLike, folder: Path, hashes: dict[str, str]) -> list[str]:
    """Carry over what the user added to an earlier export or changed in it, or else refuse."""
    from callwright.export.card import is_unedited_first_release, loads_alike

    for added in Path(remote.local(output)).glob("data/*"):
        if not is_own(f"data/{added.name}"):
            copy = shutil.copytree if added.is_dir() else shutil.copy2
            copy(added, folder / "data" / added.name)
    marker = _earlier(output, MARKER) or b""
    try:
        written = msgspec.json.decode(marker, type=_Marker).sha256
    except msgspec.DecodeError:  # the first release kept no hashes
        written = {}
    has_sums = _earlier(output, SUMS) is not None
    if (recipe := _earlier(output, RECIPE)) is not None and (has_sums or RECIPE in hashes):
        known = (written.get(RECIPE), hashes.get(RECIPE))
        if _sha256(recipe) not in known and (written or not has_sums):
            raise CallwrightError(
                f"{remote.shown(str(output))}: {RECIPE} is not as an export wrote it, and this one "
                "would replace it. Move it away, or name another folder."
            )
    old = _earlier(output, CARD)
    if old is None or _sha256(old) in (written.get(CARD), hashes[CARD]):
        return []
    text = old.decode(errors="replace")
    if not written and is_unedited_first_release(text):
        (folder / PREVIOUS_CARD).write_bytes(old)
        return [f"The card was made anew. The earlier one is now {PREVIOUS_CARD}."]
    is_current = written.get(CARD) == hashes[CARD]
    if not is_current and not loads_alike(text, (folder / CARD).read_text("utf-8")):
        raise CallwrightError(
            f"{remote.shown(str(output))}: {CARD} was edited by hand, and the files that its "
            "header lists are not those of this export. Move the card away, export again, and "
            "copy your text into the new one."
        )
    if not is_current:
        (folder / CARD).rename(folder / NEW_CARD)
    (folder / CARD).write_bytes(old)
    update = f" Bring its figures, licences and recipe up to date from {NEW_CARD}."
    return [f"{CARD} was edited by hand, and is kept.{'' if is_current else update}"]


def _earlier(output: PathLike, name: str) -> bytes | None:
    """A file of the folder that is about to be replaced."""
    if not remote.is_url(output):
        path = Path(remote.local(output), name)
        return path.read_bytes() if path.is_file() else None
    system, root = fsspec.url_to_fs(str(output))
    return system.cat_file(f"{root}/{name}") if system.isfile(f"{root}/{name}") else None


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _path(config: str, split: str) -> str:
    return f"data/{split}.parquet" if config == "default" else f"data/{config}-{split}.parquet"


WRITER = Writer(
    name="hub",
    summary="a Hugging Face dataset folder: records as Parquet by split, and a card",
    aliases=("hf", "huggingface"),
    store=store,
    purpose="publishing",
)
