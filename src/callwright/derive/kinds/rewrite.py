"""``rewrite``: the same conversation with other rows' values, in the text and the gold alike."""

import re
import string
from collections import Counter
from itertools import combinations
from typing import Any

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
from callwright.derive.similarity import cosine, vector_of
from callwright.derive.verify import doubt
from callwright.errors import RowError
from callwright.record import SWAP_VALUES, Json, Message, Record, Tool, replace
from callwright.text import words

_SWAPPED_VALUES = 0.85
_SWAPPED_OPTIONS = 0.5
_CANDIDATES = 40
_RELATED_WORD = 0.3
_NUMBER = re.compile(r"\d+(?:\.\d+)?")


def swap_values(point: DecisionPoint, draw: Draw) -> Record:
    call, tool, arguments = point.only_call()
    messages = list(point.record.messages[: point.index])
    if any(message.tool_calls for message in messages):
        raise RowError("follows_a_result", "earlier results may depend on the old values")
    swapped = dict(arguments)
    for name, value in arguments.items():
        is_option = "enum" in tool.properties.get(name, {})
        chance = _SWAPPED_OPTIONS if is_option else _SWAPPED_VALUES
        if draw.rng.random() >= chance or (place := _only_place(name, swapped, messages)) is None:
            continue
        if is_option and _is_hinted_at(value, point):
            continue
        at, (start, end) = place
        text = messages[at].content or ""
        old = slot_at(value, text, start, end)
        if new := _substitute(tool, name, old, swapped, text_of(messages), draw):
            messages[at] = replace(messages[at], content=text[:start] + new.text + text[end:])
            swapped[name] = new.value
    if swapped == arguments:
        raise RowError("no_second_value", "no value stands word for word and has a substitute")
    answer = Message("assistant", None, (replace(call, arguments=swapped, accepts=None),))
    turns = (replace(message, reasoning_content=None) for message in messages)
    return derived(point.record, "rewrite", step=SWAP_VALUES, messages=(*turns, answer))


def _is_hinted_at(option: Any, point: DecisionPoint) -> bool:
    """Whether other words point to the option, as "songs" does to "Music"."""
    if _NUMBER.fullmatch(text := str(option)):
        return False
    said = text_of(m for m in point.record.messages[: point.index] if m.role == "user")
    spare = (word for word in set(words(said)) - set(words(text)) if terms(word))
    is_opaque = point.language != ENGLISH or text.lower() in FUNCTION_WORDS  # such as "off"
    return is_opaque or any(
        cosine(vector_of(word), vector_of(text)) >= _RELATED_WORD for word in spare
    )


def _only_place(name: str, arguments: Json, messages: list[Message]) -> tuple[int, Span] | None:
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
    # Part of it may be said again in other words, as a name is in an e-mail address.
    said = words(text_of(message for message in messages if message.role != "system"))
    spare = Counter(said) - Counter(words(" ".join(map(str, arguments.values()))))
    parts = (word.rstrip(string.digits) for word in words(str(value)))
    is_echoed = any(len(part) > 3 and part not in FUNCTION_WORDS and spare[part] for part in parts)
    return None if is_echoed else places[0]


def _substitute(
    tool: Tool, name: str, old: Slot, arguments: Json, said: str, draw: Draw
) -> Slot | None:
    slots = sample(draw.pool.slots(tool, name), _CANDIDATES, draw.rng)
    listed = [o for o in tool.properties.get(name, {}).get("enum") or () if written(o)]
    slots += [Slot(option, written(option) or "", "?", "?") for option in listed]
    draw.rng.shuffle(slots)
    for new in slots:
        if type(new.value) is not type(old.value) or is_found(new.value, said):
            continue
        if _reads_in_place(new, old) and _order(arguments | {name: new.value}) == _order(arguments):
            return new
    return None


def _reads_in_place(new: Slot, old: Slot) -> bool:
    """A name fits where another did. Other words must have stood after the same word."""
    if "1" in (new.text, old.text):  # the noun after it would not agree
        return False
    if old.before in ("a", "an") and (new.text[0].lower() in "aeiou") != (old.before == "an"):
        return False
    if old.before in DETERMINERS and words(new.text)[:1] in (["the"], ["a"], ["an"]):
        return False
    are_names = all(slot.text[0].isupper() and not _NUMBER.search(slot.text) for slot in (new, old))
    are_numbers = all(_NUMBER.fullmatch(slot.text) for slot in (new, old))
    return are_names or are_numbers or new.before == old.before


def _order(arguments: Json) -> list[tuple[bool, bool]]:
    """How the numbers in the values compare, so that an end stays after its start."""
    found = (_NUMBER.search(written(value) or "") for value in arguments.values())
    numbers = [float(match[0]) for match in found if match]
    return [(a < b, a > b) for a, b in combinations(numbers, 2)]


def _check(row: Record, point: DecisionPoint, draw: Draw) -> None:
    old, new = arguments_of(point.calls[0]), arguments_of(row.messages[-1].tool_calls[0])
    changed: dict[str, Any] = {name: value for name, value in new.items() if value != old[name]}
    for name, value in changed.items():
        if len(spans_of(value, row.request)) != 1 or spans_of(old[name], row.request):
            raise doubt(f"the text does not give the new {name}, and only that")


KINDS = (
    Kind(
        "rewrite",
        "the same request with other rows' values; call with those",
        0,
        0.54,
        swap_values,
        _check,
        rows_per_parent=3,
        is_for_training_only=True,
        most_rows=1000,
    ),
)
