"""Conversations in which the call comes later: ``miss_param``, ``miss_func``, ``long_context``."""

import re

from callwright.derive.draw import Draw
from callwright.derive.english import closed, greets, name_words
from callwright.derive.gaps import Gapped, open_gap
from callwright.derive.kinds.missing_arg import agreeing, question
from callwright.derive.kinds.no_tool import refusal, without_needed
from callwright.derive.kinds.over_refusal import perhaps_hedged
from callwright.derive.likeness import need_of
from callwright.derive.phrases import dialogue
from callwright.derive.positive import Positive, arguments_of, derived, numbered, positive_of
from callwright.derive.values import is_found
from callwright.errors import RowError
from callwright.record import Message, Record, as_context

_DISTRACTING_TURNS = (4, 8)
_MOST_EXCHANGES = 3
_LONGEST_EXCHANGE = 2500
_SMALL_TALK = [(pair, " ".join(pair)) for pair in dialogue.SMALL_TALK]
# Another row's dates may contradict this one's clock, and some replies are garbled or give up.
_JARS = re.compile(r"\b20\d\d\b|[a-zA-Z]\.[A-Z][a-z]+ |can't|cannot|unable|[Ss]orry")


def miss_param(record: Record, draw: Draw) -> list[Record]:
    """The assistant asks, the user gives the value, and the assistant calls."""
    positive = positive_of(record)
    gap = open_gap(positive, draw)
    given = Message("user", gap.said_in(draw.rng.choice(dialogue.GIVES_VALUE)))
    request = perhaps_hedged(gap.request, draw, has_companion=True)  # its group has missing_arg's
    messages = positive.asking(request, question(gap, draw), given, positive.answer)
    return [derived(record, "miss_param", messages=messages)]


def miss_func(record: Record, draw: Draw) -> list[Record]:
    """The assistant declines, the tool is added, and the assistant calls."""
    positive = positive_of(record)
    if len(positive.needed) > 1:
        raise RowError("several_tools", "the request needs more than one tool")
    tools = list(without_needed(positive, draw))
    declined = refusal(positive, tools, draw)
    tools.insert(draw.rng.randint(0, len(tools)), positive.needed[0])
    added = Message("user", draw.in_turn(dialogue.ADDS_TOOL), reveals=(positive.needed[0].name,))
    messages = positive.asking(positive.request, declined, added, positive.answer)
    return [derived(record, "miss_func", tools=tuple(tools), messages=messages)]


def long_context(record: Record, draw: Draw) -> list[Record]:
    """The user gives a value, talks of other things, and then asks for what needs it."""
    positive = positive_of(record)
    gap = open_gap(positive, draw, definite=True)
    if not (gap.identifies or isinstance(gap.value, list)):
        raise RowError("not_worth_remembering", "nobody states a bare quantity ahead of time")
    if greets(gap.request):
        raise RowError("opens_a_conversation", "the request would read oddly at the end of one")
    if positive.has_role:
        raise RowError("own_rules", "the system prompt may forbid talk of other things")
    stated = gap.said_in(draw.in_turn(dialogue.STATES_VALUE), **agreeing(gap.label))
    lenders = _unrelated_exchanges(positive, gap, draw)
    filler = [turns for _, turns in lenders]
    talk = [pair for pair, text in _SMALL_TALK if not is_found(gap.value, text)]
    wanted = draw.rng.randint(*_DISTRACTING_TURNS) - len(filler)
    filler += [
        (Message("user", asked), Message("assistant", answer, no_call="answer"))
        for asked, answer in draw.rng.sample(talk, min(wanted, len(talk)))
    ]
    draw.rng.shuffle(filler)
    noted = Message("assistant", draw.rng.choice(dialogue.NOTED), no_call="answer")
    history = map(as_context, (noted, *(message for turns in filler for message in turns)))
    request = draw.rng.choice(dialogue.RETURNS_TO_IT).format(request=closed(gap.request))
    messages = positive.asking(stated, *history, Message("user", request), positive.answer)
    tools = [*positive.tools, *(other.needed[0] for other, _ in lenders)]
    draw.rng.shuffle(tools)
    parents = [other.record for other, _ in lenders]
    return [
        derived(record, "long_context", *parents, tools=tuple(tools), messages=numbered(messages))
    ]


def _is_fit_filler(text: str) -> bool:
    return len(text) <= _LONGEST_EXCHANGE and not _JARS.search(text)


def _unrelated_exchanges(
    positive: Positive, gap: Gapped, draw: Draw
) -> list[tuple[Positive, tuple[Message, ...]]]:
    """Real exchanges from other rows that offer no rival for the tool or for the value."""
    names, sort = {tool.name for tool in positive.tools}, set(name_words(gap.parameter)) - {"id"}
    found = []
    exchanges = draw.pool.exchanges
    for other, turns in draw.rng.sample(exchanges, min(4 * _MOST_EXCHANGES, len(exchanges))):
        tool, text = other.needed[0], " ".join(message.content or "" for message in turns)
        text += f" {other.calls[0].arguments}"
        keys = {word for key in arguments_of(other.calls[0]) for word in name_words(key)}
        if greets(other.request) or tool.name in names or keys & sort or not _is_fit_filler(text):
            continue
        if not is_found(gap.value, text) and not need_of(positive).might_be_met_by(tool):
            names.add(tool.name)
            found.append((other, turns))
        if len(found) == _MOST_EXCHANGES:
            break
    return found
