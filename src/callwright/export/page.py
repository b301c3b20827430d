"""The generated tables of ``docs/export.md``."""

import re
from collections.abc import Iterable, Sequence

from callwright.export.base import Writer
from callwright.export.losses import FIELDS, LOSSES
from callwright.export.table import WRITERS

_TRAINS = {
    "flagged": "by a flag on each",
    "all": "all, or the last of each row",
    "last": "the last of each row",
    "pair": "chosen against rejected",
}
_IDS = {
    None: "none",
    "any": "as they are",
    "unique": "unique, up to 40 characters",
    "word": "unique, `[A-Za-z0-9_-]+`",
    "nine": "unique, `[A-Za-z0-9]{9}`",
}


def updated(page: str) -> str:
    """The page, with each table, found by its first line, made anew."""
    for table in (
        _table(("`--to`", "Writes", "Trained turns", "Call ids", "Holds"), map(_target, WRITERS)),
        _table(("Loss", "What is lost"), ((f"`{k}`", v) for k, v in LOSSES.items())),
    ):
        header = re.escape(table.partition("\n")[0])
        before, after = re.split(rf"{header}\n(?:\|.*\n)*", page, maxsplit=1)
        page = before + table + after
    return page


def _target(writer: Writer) -> Sequence[str]:
    names = ", ".join(f"`{name}`" for name in (writer.name, *writer.aliases))
    held = ", ".join(f"`{name}`" for name in FIELDS if name in writer.holds)
    if writer.row is None:
        return names, writer.summary, _TRAINS["flagged"], _IDS["any"], "everything"
    rules = writer.rules
    return names, writer.summary, _TRAINS[rules.trains], _IDS[rules.call_ids], held


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
