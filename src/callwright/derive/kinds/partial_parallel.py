"""``partial_parallel``: two unrelated requests in one message, and the gold makes both calls."""

import re

from callwright.derive.draw import Draw
from callwright.derive.english import closed, run_on
from callwright.derive.likeness import need_of
from callwright.derive.phrases.dialogue import JOINERS
from callwright.derive.positive import Positive, derived, numbered, positive_of
from callwright.errors import RowError
from callwright.record import Message, Record

_TRIES = 12
_LONGEST = 260
_DEPENDS_ON_THE_CLOCK = re.compile(r"\b(?:today|tomorrow|yesterday|(?:this|last|next|past) \w+)")
_NOT_ONE_PLAIN_REQUEST = re.compile(
    r"\n|\b(?:after|then|first|also|additionally|again|instead|thanks?|hi|hey|hello)\b", re.I
)


def make(record: Record, draw: Draw) -> list[Record]:
    first = positive_of(record)
    first.only_call()
    if not _is_plain(first):
        raise RowError("several_steps", "the request is not one short, plain one")
    others = draw.pool.positives
    for second in draw.rng.sample(others, min(_TRIES, len(others))):
        continued = run_on(second.request)
        if continued is None or not _is_plain(second) or second.before not in ((), first.before):
            continue
        if second.before != first.before and _DEPENDS_ON_THE_CLOCK.search(second.request):
            continue
        needs = need_of(first), need_of(second)
        if needs[0].might_be_met_by(second.needed[0]) or needs[1].might_be_met_by(first.needed[0]):
            continue
        # One request's distractor must not be a second right answer to the other.
        spare = [tool for tool in first.distractors if not needs[1].might_be_met_by(tool)]
        tools = [*first.needed, *second.needed, *spare]
        draw.rng.shuffle(tools)
        request = draw.in_turn(JOINERS).format(
            first=closed(first.request), second=closed(continued)
        )
        answer = Message("assistant", None, (*first.calls, *second.calls))
        messages = numbered(first.asking(request, answer))
        return [
            derived(
                record, "partial_parallel", second.record, tools=tuple(tools), messages=messages
            )
        ]
    raise RowError("no_partner", "no unrelated request in the split can be joined to this one")


def _is_plain(positive: Positive) -> bool:
    return len(positive.request) <= _LONGEST and not _NOT_ONE_PLAIN_REQUEST.search(positive.request)
