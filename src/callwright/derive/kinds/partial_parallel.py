"""``partial_parallel``: two unrelated requests in one message, and the gold makes both calls."""

import re

from callwright.derive.decision_point import DecisionPoint, derived, numbered
from callwright.derive.grounding import opens_with_an_aside
from callwright.derive.kinds import Draw, Kind
from callwright.derive.pool import sample
from callwright.derive.verify import check_values_kept
from callwright.errors import RowError
from callwright.record import Message, Record

_TRIES = 12
_LONGEST = 260
_NOT_ONE_PLAIN_REQUEST = re.compile(
    r"\n|\b(?:after|then|first|also|additionally|again|instead|thanks?|hi|hey|hello)\b",
    re.I,
)


def partial_parallel(first: DecisionPoint, draw: Draw) -> Record:
    if first.policy.has_role:
        raise RowError("own_rules", "the system prompt may allow only one call at a time")
    if not _is_plain(first):
        raise RowError("not_one_short_request", "it cannot be joined to another as it stands")
    need, templates = first.need, first.phrases
    for second in sample(draw.pool.points(draw.rng), _TRIES, draw.rng):
        is_compatible = second.preamble in ((), first.preamble) and _is_plain(second)
        if not is_compatible or second.language != first.language:
            continue
        if opens_with_an_aside(first.request) or opens_with_an_aside(second.request):
            continue
        other, (added,) = second.need, second.needed
        if need.might_be_served_by(added) or other.might_be_served_by(first.needed[0]):
            continue
        tools = list(first.tools)
        if not draw.is_catalogue:
            # One request's distractor must not be a second right answer to the other.
            spare = [tool for tool in first.distractors if not other.might_be_served_by(tool)]
            tools = [*first.needed, added, *spare]
            draw.rng.shuffle(tools)
        request = templates.say("join", draw.rng, first=first.request, second=second.request)
        answer = Message("assistant", None, (*first.calls, *second.calls))
        messages = numbered(first.asking(request, answer))
        return derived(
            first.record, "partial_parallel", second.record, tools=tuple(tools), messages=messages
        )
    raise RowError("no_partner", "no unrelated request in the split can be joined to this one")


def _is_plain(point: DecisionPoint) -> bool:
    if not point.is_opening or len(point.calls) > 1:
        return False
    request = point.request
    is_a_sentence = request.endswith(tuple(".?!。？！।")) and not request[0].islower()
    return is_a_sentence and len(request) <= _LONGEST and not _NOT_ONE_PLAIN_REQUEST.search(request)


def _check(row: Record, point: DecisionPoint, draw: Draw) -> None:
    check_values_kept(row, point)


KINDS = (
    Kind(
        "partial_parallel",
        "two requests in one; make both calls",
        0.02,
        0,
        partial_parallel,
        _check,
    ),
)
