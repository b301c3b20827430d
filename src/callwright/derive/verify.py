"""Label checks on finished rows. None uses the test by which a maker chose what to make."""

import re
from collections.abc import Iterable
from typing import Any

from callwright.auditing.checker import errors_in
from callwright.derive.decision_point import DecisionPoint
from callwright.derive.english.dates import is_iso, spoken_spans
from callwright.derive.english.words import CHANGING_VERBS, FUNCTION_WORDS, stem, terms, wordset
from callwright.derive.grounding import (
    arguments_of,
    is_found,
    is_given,
    omitted_arguments,
    text_of,
    ungrounded,
    unused_literals,
    written,
)
from callwright.derive.pool import Pool
from callwright.derive.similarity import Need, Profile, cosine, profile_of
from callwright.errors import RowError
from callwright.record import Json, Record, Tool, opened
from callwright.text import name_words, spaced, words

LABEL_IN_DOUBT = "failed_label_check"

_SAME_REQUEST = 0.45
_CHANGES = frozenset(map(stem, CHANGING_VERBS))
_TIME_NOUNS = wordset("date day time year month")
_TELLS_TIME = re.compile(
    r"\b(?:today|tomorrow|tonight|yesterday|now|current|latest|upcoming|last|next|weekend|"
    r"this (?:week|month|year)|\w+day)\b|今|明|昨",
    re.IGNORECASE,
)


def doubt(why: str) -> RowError:
    return RowError(LABEL_IN_DOUBT, why)


def check_row(row: Record) -> None:
    """What holds for every kind: the audit passes, and each gold call has the user's values."""
    for index, turn in row.trained_turns():
        if turn.tool_calls:
            check_calls(row, index)
    for finding in errors_in(row):
        raise RowError("failed_audit", finding.message, finding.path)


def check_calls(row: Record, index: int) -> None:
    """A source's gold may invent a value or drop one, but no new row should repeat that."""
    calls, before = row.messages[index].tool_calls, row.messages[:index]
    context = text_of(before)
    request = (before[-1].content or "") if before and before[-1].role == "user" else ""
    for call in calls:
        if (tool := row.tool(call.name)) is None:
            continue  # the audit reports it
        for name in ungrounded(call, tool := opened(tool), context):
            raise RowError("ungrounded_value", f"nothing in the conversation supplies {name}")
        for name in omitted_arguments(calls, tool, request):
            raise RowError("omitted_value", f"the request seems to give {name}, and the gold not")


def check_unserved(need: Need, offered: Iterable[Tool], pool: Pool) -> None:
    """No offered tool shares its subject with the request, or is called for one like it."""
    for tool in offered:
        other = profile_of(tool)
        if need.is_near_miss_for(tool):
            if not _CHANGES.isdisjoint(other.terms):
                raise doubt(f"{tool.name} may also change or undo things")
        elif _shares_subject(need, other):
            raise doubt(f"{tool.name} is about what the request is about")
        elif any(_are_alike(need, served) for served in pool.served_by(tool)):
            raise doubt(f"the sources call {tool.name} for a request like this one")


def check_unmentioned(
    subject: frozenset[str], offered: Iterable[Tool], system: str, pool: Pool
) -> None:
    """The subject is in no tool's schema, no request that one serves, and no system prompt."""
    texts = [terms(system)]
    for tool in offered:
        texts += [terms(bytes(tool.json).decode()), *(n.terms for n in pool.served_by(tool))]
    if any(subject <= text for text in texts):
        raise doubt("the tools or the sources mention the new subject")


def _shares_subject(need: Need, other: Profile) -> bool:
    if other.subject and other.subject <= need.terms:
        return True
    if {"calculator", "expression"} & other.terms and any(own.computes for own in need.tools):
        return True
    return any(
        _overlap(own.subject, other.subject) >= 0.5
        or _overlap(own.terms, other.terms) >= 0.4
        or (own.subject and own.subject <= other.terms)
        for own in need.tools
    )


def _overlap(a: frozenset[str], b: frozenset[str]) -> float:
    """The overlap coefficient."""
    return len(a & b) / (min(len(a), len(b)) or 1)


def _are_alike(a: Need, b: Need) -> bool:
    if a.vector is not None and b.vector is not None:
        return cosine(a.vector, b.vector) >= _SAME_REQUEST
    return _overlap(a.terms, b.terms) >= 0.5


def check_values_absent(row: Record, at: int, point: DecisionPoint) -> None:
    """The question at ``at`` is for required values that nothing gives, and for all of them."""
    _, tool, arguments = point.only_call()
    missing, before = row.messages[at].missing, row.messages[:at]
    context, request = text_of(before), before[-1].content or ""
    kept = {name: value for name, value in arguments.items() if name not in missing}
    if not set(missing) <= set(tool.required):
        raise doubt("a value that is asked for is not required")
    unsupplied = ungrounded(point.calls[0], tool, context)
    if any(name in tool.required for name in kept if name in unsupplied):
        raise RowError("ungrounded_value", "another required value was never given either")
    for name in missing:
        if name in arguments and _can_be_inferred(name, arguments[name], kept, request, context):
            raise RowError("value_can_be_inferred", f"the conversation may give {name} away")


def _can_be_inferred(name: str, value: Any, kept: Json, request: str, context: str) -> bool:
    text, parts = written(value) or "", set(name_words(name))
    if is_given(value, context) or (len(text) > 2 and is_found(value, context)):
        return True
    said = f" {spaced(context)}"
    own = (w for w in words(text) if len(w) > 3 and w not in FUNCTION_WORDS and w not in parts)
    # "Japanese" gives "Japan" away, but the year in a system prompt gives no date away.
    if not is_iso(value) and any(f" {word[:5]}" in said for word in own):
        return True
    if spoken_spans(value, request):
        return True
    if (parts & _TIME_NOUNS or is_iso(value)) and any(
        not is_found(w, str(kept)) for w in _TELLS_TIME.findall(request)
    ):
        return True
    # A number or a name that no other argument accounts for may stand for it: "the Louvre".
    has_digits = any(map(str.isdigit, text))
    spare = unused_literals(request, kept.values(), names=not has_digits)
    return any(has_digits or not literal[0].isdigit() for literal in spare)


def check_values_kept(row: Record, point: DecisionPoint) -> None:
    """Each value that the parent's conversation gave, and the row's gold uses, is still there."""
    had, has = text_of(point.record.messages[: point.index]), text_of(row.messages[:-1])
    for call in row.messages[-1].tool_calls:
        for name, value in arguments_of(call).items():
            if is_given(value, had) and not is_given(value, has):
                raise doubt(f"the value of {name} is gone from the conversation")
