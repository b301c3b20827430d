"""A user's kind of example, as a build makes it."""

from collections.abc import Iterable

from callwright.derive import table
from callwright.derive.draw import Draw
from callwright.derive.positive import derived, is_plain
from callwright.errors import RowError
from callwright.export.exact import well_formed
from callwright.formats.turns import with_call_ids
from callwright.plugins.calling import Hook
from callwright.plugins.claims import check_claims
from callwright.record import Record, decode, encode


def install(hooks: Iterable[Hook]) -> None:
    table.set_added([_kind(hook) for hook in hooks])


def _kind(hook: Hook) -> table.Kind:
    name = hook.extension.name

    def make(parent: Record, draw: Draw) -> list[Record]:
        if not is_plain(parent):
            raise RowError("already_derived", "the row is not a plain example")
        # Other kinds use the same parent, so edits to its arguments must not reach them.
        given = decode(encode(parent))
        with hook.or_stop(parent, RowError):
            made = hook.extension(given, draw.rng)
        if made is None:
            raise RowError("declined", "the plugin made no row of it")
        with hook.or_stop(parent):
            if not isinstance(made, Record):
                raise TypeError(f"a kind returns a Record or None, not {made!r:.60}")
            row = _as_child(well_formed(made), parent, name)
        if _shown(row) == _shown(parent):
            raise RowError("unchanged", "the row is a copy of its parent")
        check_claims(row, parent)
        return [row]

    summary = hook.extension.summary.rstrip(".")
    return table.Kind(name, hook.extension.options["share"], summary, make)


def _as_child(made: Record, parent: Record, kind: str) -> Record:
    return derived(
        parent,
        kind,
        tools=made.tools,
        messages=with_call_ids(made.messages),
        tool_style=made.tool_style,
        language=made.language,
        meta={} if made.meta == parent.meta else made.meta,
    )


def _shown(record: Record) -> object:
    return record.tools, record.messages, record.tool_style
