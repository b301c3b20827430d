"""``rewrite``: a conversation with other rows' values and phrases, in its text and gold alike.

A small model soon learns a few hundred examples by heart. These rows put each value in new company,
so that it has to tell the parameters apart by the words around them.
"""

import string
from collections import Counter
from typing import Any

from callwright.derive.bank import ENGLISH
from callwright.derive.decision_point import DecisionPoint, derived
from callwright.derive.english.words import DETERMINERS, FUNCTION_WORDS, terms
from callwright.derive.grounding import (
    Span,
    arguments_of,
    is_found,
    is_id,
    only_span,
    spans_of,
    text_of,
    written,
)
from callwright.derive.kinds import Draw, Kind
from callwright.derive.pool import Slot, sample, slot_at
from callwright.derive.similarity import cosine, vector_of
from callwright.derive.splicing import NUMBER, Cut, number_order, splice
from callwright.derive.verify import doubt
from callwright.errors import RowError
from callwright.record import SWAP_VALUES, Json, Message, Record, Tool, replace
from callwright.text import words

# The chances that a request is spliced, and that each value or enum option is swapped.
_SPLICED, _SWAPPED_VALUES, _SWAPPED_OPTIONS = 0.7, 0.85, 0.5
_CANDIDATES = 40
_RELATED_WORD = 0.3
# A row is used on every try if at most this share of its tool's calls give one of its parameters.
_RARE = 0.15
_RARITY_EXPONENT = 0.7


def rewrite(point: DecisionPoint, draw: Draw) -> Record:
    call, tool, arguments = point.only_call()
    messages = list(point.record.messages[: point.index])
    if any(message.tool_calls for message in messages):
        raise RowError("follows_a_result", "earlier results may depend on the old values")
    if draw.rng.random() >= _chance_of_use(tool, arguments, draw):
        raise RowError("common_parameters", "rows with rarer parameters come first")
    given, others = arguments, []
    if draw.rng.random() < _SPLICED and (joined := _spliced(point, draw)):
        request, given, other = joined
        messages[-1], others = replace(messages[-1], content=request), [other]
    messages, given = _swapped(messages, tool, given, point.language, draw)
    if given == arguments:
        raise RowError("no_second_value", "no value stands word for word and has a substitute")
    answer = Message("assistant", None, (replace(call, arguments=given, accepts=None),))
    turns = (replace(message, reasoning_content=None) for message in messages)
    return derived(point.record, "rewrite", *others, step=SWAP_VALUES, messages=(*turns, answer))


def _chance_of_use(tool: Tool, arguments: Json, draw: Draw) -> float:
    """It is higher for a row with a parameter that few calls give."""
    calls = [c for each in draw.pool.callers(tool) for c in each.calls if c.name == tool.name]
    fewest = min((sum(name in c.arguments for c in calls) for name in arguments), default=0)
    return min(1.0, _RARE * len(calls) / fewest) ** _RARITY_EXPONENT if fewest else 1.0


def _spliced(point: DecisionPoint, draw: Draw) -> tuple[str, Json, Record] | None:
    """A request that ends as another for the same tool does, its arguments, and the other row."""
    if not (spans := _value_spans(point)):
        return None
    _, tool, arguments = point.only_call()
    for other in sample(draw.pool.callers(tool), _CANDIDATES, draw.rng):
        is_alike = (other.language, other.preamble) == (point.language, point.preamble)
        if other.record.id == point.record.id or not is_alike:
            continue
        other_spans = _value_spans(other)
        for name in sample([name for name in spans if name in other_spans], len(spans), draw.rng):
            first = Cut(point.request, arguments, spans, name)
            second = Cut(other.request, arguments_of(other.calls[0]), other_spans, name)
            if joined := splice(first, second, tool):
                return *joined, other.record
    return None


def _value_spans(point: DecisionPoint) -> dict[str, Span]:
    """Where an opening request gives each argument. Empty unless all are plain, unquoted text."""
    if not point.is_opening or len(point.calls) > 1 or isinstance(point.calls[0].arguments, str):
        return {}
    (_, tool, arguments), spans = point.only_call(), {}
    for name in arguments:
        place = _only_place(name, tool, arguments, [Message("user", point.request)], point.language)
        if place is None or place[1] != only_span(arguments[name], point.request):
            return {}
        spans[name] = place[1]
    return spans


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
    """Whether other words may point to it, as "songs" does to "Music". Only English can be told."""
    if NUMBER.fullmatch(text := str(option)):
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
    order = number_order(arguments.values())
    fitting = {
        str(new.value): new
        for new in slots
        if type(new.value) is type(old.value)
        and not is_found(new.value, said)
        and _reads_in_place(new, old)
        and number_order((arguments | {name: new.value}).values()) == order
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
    are_names = all(slot.text[0].isupper() and not NUMBER.search(slot.text) for slot in (new, old))
    are_numbers = all(NUMBER.fullmatch(slot.text) for slot in (new, old))
    are_plain = all(
        word.isalpha() and word not in FUNCTION_WORDS for word in words(f"{new.text} {old.text}")
    )
    return are_names or are_numbers or are_plain or new.before == old.before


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
