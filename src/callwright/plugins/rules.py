"""A user's rule, as the audit runs it."""

from collections.abc import Iterable
from typing import Any

from callwright.auditing import rules
from callwright.auditing.rule import Rule
from callwright.plugins.extensions import Hook
from callwright.record import Record, Tool, replace, with_open_tools
from callwright.record.codec import well_formed


def install(hooks: Iterable[Hook]) -> None:
    rules.set_added([_rule(hook) for hook in hooks])


def _rule(hook: Hook) -> Rule:
    extension = hook.extension
    severity, repair = extension.options["severity"], extension.options["fix"]
    on_tools = extension.options["on"] == "tool"

    def check(given: Any) -> list[tuple[str, str]]:
        return _hits(hook, given if on_tools else with_open_tools(given.record))

    def fix(given: Any) -> Record | Tool | None:
        before = given if on_tools else with_open_tools(given.record)
        with hook.or_stop(before):
            after = _repaired(before, repair(before))
        # A fix that repairs nothing would be tried for ever.
        helps = after is not None and len(_hits(hook, after)) < len(_hits(hook, before))
        return after if helps else None

    named = getattr(extension.function, "__name__", "")
    check.__name__ = named if named.isidentifier() else extension.name.lower()
    check.__doc__, fix.__doc__ = extension.doc, getattr(repair, "__doc__", None) or "The plugin's."
    return Rule(
        code=extension.name,
        severity=severity,
        on="tool" if on_tools else "row",
        check=check,
        bad="",
        good="",
        fix=fix if repair else None,
        blocks=severity == "error",
    )


def _hits(hook: Hook, subject: Record | Tool) -> list[tuple[str, str]]:
    hits = []
    with hook.or_stop(subject):
        found = hook.extension(subject)
        # Returned by itself, a pair is one fault and not two messages.
        is_one = isinstance(found, str | bool) or (isinstance(found, tuple) and _is_hit(found))
        for fault in [found] if is_one else found or ():
            hit = ("", fault) if isinstance(fault, str) else fault
            if not _is_hit(hit):
                raise TypeError(f"a rule yields a message or (path, message), not {fault!r:.60}")
            hits.append(hit)
    return hits


def _is_hit(value: object) -> bool:
    return isinstance(value, tuple) and [type(part) for part in value] == [str, str]


def _repaired(before: Record | Tool, after: object) -> Record | Tool | None:
    if after is None:
        return None
    if isinstance(before, Tool) and isinstance(after, Tool):
        return well_formed(Record(tools=(after,))).tools[0]
    if isinstance(before, Record) and isinstance(after, Record):
        return well_formed(replace(after, id=before.id, group=before.group, origin=before.origin))
    raise TypeError(f"its fix returns a {type(before).__name__} or None, not {after!r:.60}")
