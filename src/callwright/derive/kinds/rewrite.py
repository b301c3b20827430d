"""``rewrite``: a conversation with other rows' values and phrases, in its text and gold alike.

A small model soon learns a few hundred examples by heart. These rows put each value in new company,
so that it has to tell the parameters apart by the words around them.
"""

import re
import string
from collections import Counter
from itertools import combinations
from typing import Any, NamedTuple

from callwright.derive.bank import ENGLISH
from callwright.derive.decision_point import DecisionPoint, derived
from callwright.derive.english.words import DETERMINERS, FUNCTION_WORDS, terms
from callwright.derive.grounding import (
    Span,
    arguments_of,
    is_found,
    is_id,
    spans_of,
    text_of,
    written,
)
from callwright.derive.kinds import Draw, Kind
from callwright.derive.pool import Slot, sample, slot_at
from callwright.derive.similarity import cosine, profile_of, vector_of
from callwright.derive.verify import doubt
from callwright.errors import RowError
from callwright.record import SWAP_VALUES, Json, Message, Record, Tool, replace
from callwright.text import words

_RECOMBINED = 0.7
_SWAPPED_VALUES = 0.85
_SWAPPED_OPTIONS = 0.5
_CANDIDATES = 40
_RELATED_WORD = 0.3
# A row is used on every try if at most this share of its tool's calls give one of its parameters.
_RARE = 0.15
_BALANCE = 0.7
_NUMBER = re.compile(r"\d+(?:\.\d+)?")


class _Recombined(NamedTuple):
    request: str
    arguments: Json
    other: Record


def rewrite(point: DecisionPoint, draw: Draw) -> Record:
    call, tool, arguments = point.only_call()
    messages = list(point.record.messages[: point.index])
    if any(message.tool_calls for message in messages):
        raise RowError("follows_a_result", "earlier results may depend on the old values")
    if draw.rng.random() >= _rarity(tool, arguments, draw):
        raise RowError("common_parameters", "rows with rarer parameters come first")
    given, others = arguments, []
    if draw.rng.random() < _RECOMBINED and (joined := _recombined(point, draw)):
        messages[-1] = replace(messages[-1], content=joined.request)
        given, others = joined.arguments, [joined.other]
    messages, given = _swapped(messages, tool, given, point.language, draw)
    if given == arguments:
        raise RowError("no_second_value", "no value stands word for word and has a substitute")
    answer = Message("assistant", None, (replace(call, arguments=given, accepts=None),))
    turns = (replace(message, reasoning_content=None) for message in messages)
    return derived(point.record, "rewrite", *others, step=SWAP_VALUES, messages=(*turns, answer))


def _rarity(tool: Tool, arguments: Json, draw: Draw) -> float:
    """The chance that a row is used, which is higher if few calls give one of its parameters."""
    calls = [c for each in draw.pool.callers(tool) for c in each.calls if c.name == tool.name]
    fewest = min((sum(name in c.arguments for c in calls) for name in arguments), default=0)
    return float((_RARE * len(calls) / fewest) ** _BALANCE) if fewest else 1.0


def _recombined(point: DecisionPoint, draw: Draw) -> _Recombined | None:
    """The request up to one of its values, and then another's from the same parameter on.

    "A table for two | at noon" and "Seats for six | outside" give "A table for two outside".
    """
    if not (own := _value_spans(point)):
        return None
    _, tool, arguments = point.only_call()
    for other in sample(draw.pool.callers(tool), _CANDIDATES, draw.rng):
        is_alike = (other.language, other.preamble) == (point.language, point.preamble)
        if other.record.id == point.record.id or not is_alike:
            continue
        theirs = _value_spans(other)
        for name in sample([name for name in own if name in theirs], len(own), draw.rng):
            cut, resume = own[name][1], theirs[name][1]
            head = {key: value for key, value in arguments.items() if own[key][1] <= cut}
            tail = {k: v for k, v in other.only_call()[2].items() if theirs[k][1] > resume}
            request, given = point.request[:cut] + other.request[resume:], head | tail
            first = slot_at(None, point.request, *own[name])
            second = slot_at(None, other.request, *theirs[name])
            if (
                (first.before == second.before or first.after == second.after != "")
                and head.keys().isdisjoint(tail)
                and given.keys() != arguments.keys()
                and given.keys() >= set(tool.required)
                and _still_asks(point, request)
            ):
                return _Recombined(request, given, other.record)
    return None


def _value_spans(point: DecisionPoint) -> dict[str, Span]:
    """Where an opening request gives each argument. Empty unless it gives all word for word."""
    if not point.is_opening or len(point.calls) > 1 or isinstance(point.calls[0].arguments, str):
        return {}
    (_, tool, arguments), spans = point.only_call(), {}
    for name in arguments:
        place = _only_place(name, tool, arguments, [Message("user", point.request)], point.language)
        if place is None:
            return {}
        spans[name] = place[1]
    return spans


def _still_asks(point: DecisionPoint, request: str) -> bool:
    """Whether the words that were cut off, bar values, are too few to have stated the task."""
    _, tool, arguments = point.only_call()
    lost = terms(point.request) - terms(request) - terms(" ".join(map(str, arguments.values())))
    return len(lost) <= 1 and lost.isdisjoint(profile_of(tool).terms)


def _swapped(
    messages: list[Message], tool: Tool, arguments: Json, language: str | None, draw: Draw
) -> tuple[list[Message], Json]:
    """The conversation and the arguments, with other values in place of most."""
    messages, swapped = list(messages), dict(arguments)
    for name, value in arguments.items():
        is_option = "enum" in tool.properties.get(name, {})
        if draw.rng.random() >= (_SWAPPED_OPTIONS if is_option else _SWAPPED_VALUES):
            continue
        if (place := _only_place(name, tool, swapped, messages, language)) is None:
            continue
        at, (start, end) = place
        text = messages[at].content or ""
        old = slot_at(value, text, start, end)
        if new := _substitute(tool, name, old, swapped, text_of(messages), draw):
            messages[at] = replace(messages[at], content=text[:start] + new.text + text[end:])
            swapped[name] = new.value
    return messages, swapped


def _is_hinted_at(option: Any, messages: list[Message], language: str | None) -> bool:
    """Whether other words point to the option, as "songs" does to "Music"."""
    if _NUMBER.fullmatch(text := str(option)):
        return False
    said = text_of(m for m in messages if m.role == "user")
    spare = (word for word in set(words(said)) - set(words(text)) if terms(word))
    is_opaque = language != ENGLISH or text.lower() in FUNCTION_WORDS  # such as "off"
    return is_opaque or any(
        cosine(vector_of(word), vector_of(text)) >= _RELATED_WORD for word in spare
    )


def _only_place(
    name: str, tool: Tool, arguments: Json, messages: list[Message], language: str | None
) -> tuple[int, Span] | None:
    """Where the user gives the value, if it stands nowhere else, not even inside another value."""
    value = arguments[name]
    if isinstance(value, list) or not written(value) or is_id(name):  # ids may belong together
        return None
    if any(spans_of(value, str(other)) for key, other in arguments.items() if key != name):
        return None
    places = [
        (at, span)
        for at, message in enumerate(messages)
        if message.role != "system"
        for span in spans_of(value, message.content or "")
    ]
    if len(places) != 1 or messages[places[0][0]].role != "user":
        return None
    if "enum" in tool.properties.get(name, {}) and _is_hinted_at(value, messages, language):
        return None
    # Part of it may be said again in other words, as a name is in an e-mail address.
    said = words(text_of(message for message in messages if message.role != "system"))
    spare = Counter(said) - Counter(words(" ".join(map(str, arguments.values()))))
    parts = (word.rstrip(string.digits) for word in words(str(value)))
    is_echoed = any(len(part) > 3 and part not in FUNCTION_WORDS and spare[part] for part in parts)
    return None if is_echoed else places[0]


def _substitute(
    tool: Tool, name: str, old: Slot, arguments: Json, said: str, draw: Draw
) -> Slot | None:
    """Each value that fits is as likely as another, however often users gave it."""
    slots = sample(draw.pool.slots(tool, name), _CANDIDATES, draw.rng)
    listed = [o for o in tool.properties.get(name, {}).get("enum") or () if written(o)]
    slots += [Slot(option, written(option) or "", "?", "?") for option in listed]
    fitting = {
        str(new.value): new
        for new in slots
        if type(new.value) is type(old.value)
        and not is_found(new.value, said)
        and _reads_in_place(new, old)
        and _order(arguments | {name: new.value}) == _order(arguments)
    }
    return draw.rng.choice(list(fitting.values())) if fitting else None


def _reads_in_place(new: Slot, old: Slot) -> bool:
    """A name, a number or a plain noun fits where another did. A phrase needs its own lead-in."""
    if "1" in (new.text, old.text):  # the noun after it would not agree
        return False
    if old.before in ("a", "an") and (new.text[0].lower() in "aeiou") != (old.before == "an"):
        return False
    if old.before in DETERMINERS and words(new.text)[:1] in (["the"], ["a"], ["an"]):
        return False
    are_names = all(slot.text[0].isupper() and not _NUMBER.search(slot.text) for slot in (new, old))
    are_numbers = all(_NUMBER.fullmatch(slot.text) for slot in (new, old))
    are_plain = all(
        word.isalpha() and word not in FUNCTION_WORDS for word in words(f"{new.text} {old.text}")
    )
    return are_names or are_numbers or are_plain or new.before == old.before


def _order(arguments: Json) -> list[tuple[bool, bool]]:
    """How the numbers in the values compare, so that an end stays after its start."""
    found = (_NUMBER.search(written(value) or "") for value in arguments.values())
    numbers = [float(match[0]) for match in found if match]
    return [(a < b, a > b) for a, b in combinations(numbers, 2)]


def _check(row: Record, point: DecisionPoint, draw: Draw) -> None:
    old, new = arguments_of(point.calls[0]), arguments_of(row.messages[-1].tool_calls[0])
    for name in old.keys() | new.keys():
        if old.get(name) == new.get(name):
            continue
        if name in new and len(spans_of(new[name], row.request)) != 1:
            raise doubt(f"the text does not give the new {name} once")
        if spans_of(old.get(name), row.request):
            raise doubt(f"the text still gives the old {name}")


KINDS = (
    Kind(
        "rewrite",
        "a request with other rows' values and phrases; call with those",
        0,
        0.58,
        rewrite,
        _check,
        rows_per_parent=10,
        is_for_training_only=True,
        most_rows=1000,
    ),
)
