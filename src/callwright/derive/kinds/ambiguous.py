"""``ambiguous``: the context holds two values that fit equally, and the gold asks which."""

import re
import string

from callwright.derive.decision_point import DecisionPoint, derived
from callwright.derive.grounding import is_found, is_id, text_of
from callwright.derive.kinds import Draw, Kind
from callwright.derive.kinds.missing_arg import Gap, open_gap
from callwright.derive.verify import doubt
from callwright.errors import RowError
from callwright.record import Message, Record, replace
from callwright.text import name_words

_CODE_NOUNS = frozenset({"code", "number", "reference", "zip", "zipcode"})
_LEAST_DIGITS = 3


def ambiguous(point: DecisionPoint, draw: Draw) -> Record:
    if not point.policy.may_ask:
        raise RowError("own_rules", "the system prompt forbids questions")
    gap = identifying_gap(point, draw)
    a, b = two_values(gap, draw)
    fact = point.phrases.say("two_candidates", draw.rng, label=gap.label(point), a=a, b=b)
    text = point.phrases.say("ask_choice", draw.rng, a=a, b=b)
    reply = Message("assistant", text, no_call="clarify", missing=(gap.parameter,))
    messages = with_fact(point.asking(gap.request, reply), fact)
    return derived(point.record, "ambiguous", messages=messages)


def identifying_gap(point: DecisionPoint, draw: Draw) -> Gap:
    """A gap whose value is an id or a code, which an app could have on its screen."""

    def identifies(name: str) -> bool:
        parts = name_words(name)
        return is_id(name) or (len(parts) > 1 and parts[-1] in _CODE_NOUNS)

    if point.is_opening and any(map(identifies, point.only_call()[2])):
        gap = open_gap(point, draw)
        if identifies(gap.parameter) and sum(map(str.isdigit, gap.text)) >= _LEAST_DIGITS:
            return gap
    raise RowError("no_second_value", "the opening request has no id that could be one of two")


def two_values(gap: Gap, draw: Draw) -> list[str]:
    """The value and one with other last digits, in either order."""
    other = list(gap.text)
    for digit in list(re.finditer("[0-9]", gap.text))[-2:]:
        other[digit.start()] = draw.rng.choice(string.digits[1:].replace(digit[0], ""))
    return draw.rng.sample([gap.text, "".join(other)], 2)


def with_fact(messages: tuple[Message, ...], fact: str) -> tuple[Message, ...]:
    first, *rest = messages
    if first.role != "system":
        return (Message("system", fact), *messages)
    return (replace(first, content=f"{first.content or ''}\n{fact}".strip()), *rest)


def _check(row: Record, point: DecisionPoint, draw: Draw) -> None:
    (name,) = row.messages[-1].missing
    value = point.only_call()[2][name]
    if is_found(value, row.request) or not is_found(value, text_of(row.messages[:1])):
        raise doubt("the request settles the choice")


KINDS = (
    Kind(
        "ambiguous",
        "two values fit; ask which",
        0.006,
        0,
        ambiguous,
        _check,
        needs_one_call=True,
        abstains=True,
    ),
)
