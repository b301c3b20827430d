"""A user's kind of example, as a build makes it."""

from collections.abc import Iterable

from callwright.derive import table
from callwright.derive.checks import check_label
from callwright.derive.draw import Draw
from callwright.derive.positive import Positive, derived, positive_of
from callwright.errors import RowError
from callwright.export.exact import well_formed
from callwright.formats.turns import with_call_ids
from callwright.plugins.calling import Hook
from callwright.record import Record, decode, encode, replace

_PLAIN_KINDS = ("source", "synth", "rewrite")


def install(hooks: Iterable[Hook]) -> None:
    table.set_added([_kind(hook) for hook in hooks])


def _kind(hook: Hook) -> table.Kind:
    name = hook.extension.name

    def make(parent: Record, draw: Draw) -> list[Record]:
        if parent.kind not in _PLAIN_KINDS or parent.mistake is not None:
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
        if claimed := _kind_with_same_claim(row, parent):
            check_label(replace(row, kind=claimed), parent)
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


def _kind_with_same_claim(row: Record, parent: Record) -> str | None:
    """The built-in kind whose label check fits what the row's first answer says of itself."""
    try:
        positive = positive_of(parent)
    except RowError:
        return None
    answer = next((m for m in row.messages if m.tool_calls or (m.no_call and m.missing)), None)
    if answer is None:
        return None
    if answer.tool_calls:
        calls = [[(c.name, c.arguments) for c in s] for s in (answer.tool_calls, positive.calls)]
        return "over_refusal" if calls[0] == calls[1] else None
    if answer.no_call == "refuse":
        return "no_tool"
    return "missing_arg" if _is_one_argument(answer.missing, positive) else None


def _is_one_argument(missing: tuple[str, ...], positive: Positive) -> bool:
    return len(missing) == len(positive.calls) == 1 and missing[0] in positive.calls[0].arguments
