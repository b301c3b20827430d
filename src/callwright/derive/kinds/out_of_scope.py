"""The same tools under another request: ``out_of_scope`` and ``direct_answer``."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from callwright.derive.bank import ENGLISH
from callwright.derive.decision_point import DecisionPoint, derived
from callwright.derive.english.subjects import with_other_subject
from callwright.derive.english.words import CHANGING_VERBS, CREATING_VERBS, terms
from callwright.derive.grounding import arguments_of, is_given, text_of
from callwright.derive.kinds import Draw, Kind
from callwright.derive.pool import Candidate, Candidates, sample
from callwright.derive.rewriter import Decline
from callwright.derive.similarity import need_of, profile_of
from callwright.derive.verify import check_unmentioned, check_unserved
from callwright.errors import RowError
from callwright.record import Call, Message, Record, Tool, as_context
from callwright.text import words

_CANDIDATES = 24
_CANDIDATES_FOR_A_SHORT_LIST = 160
_UNRELATED = 0.35
_NEAR_MISSES = 0.15
_OTHER_SUBJECTS = 0.7
_SWAP_SUBJECT = "swap_subject"
_FROM_THE_BANK = 0.35
_LONG_REQUEST = 150
_AFTER_AN_EXCHANGE = 0.25
_CALLED_OFF = 0.2
_MOST_WORDS_OF_ASSENT = 15
_TYPES = {"knowledge": 13, "small_talk": 3, "thanks": 1, "noise": 2, "negation": 1}
# People put fewer general questions to a product than to a general assistant.
_TYPES_IN_A_CATALOGUE = _TYPES | {"knowledge": 7, "small_talk": 5}


def out_of_scope(point: DecisionPoint, draw: Draw) -> Record:
    """A request for a task that none of the tools does: unrelated, near them, or a near miss."""
    record, rng, language = point.record, draw.rng, point.language
    fallback = next((tool for tool in point.tools if profile_of(tool).hands_over), None)
    if not (_is_called_to_decline(fallback, draw) if fallback else point.policy.may_decline):
        raise RowError("own_rules", "the row has its own way to decline")
    tools = [tool for tool in point.tools if tool is not fallback]
    tasks = draw.pool.banked(language, "task")
    swapped = chosen = _about_another_subject(point, tools, draw)
    if chosen is None and rng.random() < (_NEAR_MISSES if draw.is_catalogue else _NEAR_MISSES / 3):
        undoing = sample([n for n, task in enumerate(tasks) if task.need.undoes], _CANDIDATES, rng)
        nearest = _nearest_first(tasks, np.array(undoing, np.int64), tools)
        chosen = _unserved((tasks[n] for n in nearest[:3]), tools)
    if chosen is None:
        # The bank has few long requests, and length must not tell a refusal from a call.
        is_short = len(point.request) <= _LONG_REQUEST
        is_banked = draw.is_catalogue or (is_short and rng.random() < _FROM_THE_BANK)
        others = Candidates() if is_banked else draw.pool.borrowed(language, rng)
        chosen = _choose(others, point, tools, draw) or _choose(tasks, point, tools, draw)
    if chosen is None:
        reason = "no_safe_request" if language else "unknown_language"
        raise RowError(reason, "no request is at hand that the offered tools do not serve")
    if fallback:
        reply = Message("assistant", None, (Call(fallback.name, {}, "call_declined"),))
    else:
        text = draw.editor.text(Decline(chosen.text, language, chosen.action))
        reply = Message("assistant", text, no_call="refuse")
    before = _finished_exchange(point) if rng.random() < _AFTER_AN_EXCHANGE else None
    messages = (*(before or point.preamble), Message("user", chosen.text), reply)
    sources, step = filter(None, [chosen.source]), _SWAP_SUBJECT if swapped else None
    return derived(record, "out_of_scope", *sources, step=step, messages=messages)


def _about_another_subject(
    point: DecisionPoint, tools: Sequence[Tool], draw: Draw
) -> Candidate | None:
    """The row's own request, for a sibling of the thing that its tool is about."""
    if len(point.calls) > 1 or point.language != ENGLISH or draw.rng.random() >= _OTHER_SUBJECTS:
        return None
    with suppress(RowError):
        start, (_, tool, arguments) = point.task_start, point.only_call()
        if start.is_opening and (
            found := with_other_subject(start.request, tool, arguments, tools, draw.rng)
        ):
            return Candidate(found[0], need_of(found[1], ENGLISH, ()))
    return None


def _is_called_to_decline(tool: Tool, draw: Draw) -> bool:
    """Whether the sources decline by calling this tool, with no argument to make up."""
    return not tool.properties and bool(draw.pool.served_by(tool))


def direct_answer(point: DecisionPoint, draw: Draw) -> Record:
    """A message that needs no tool, and a reply to it."""
    rng, templates, has_role = draw.rng, point.phrases, point.policy.has_role
    if _awaits_a_go_ahead(point) and rng.random() < (2 if has_role else 1) * _CALLED_OFF:
        reply = Message("assistant", templates.say("called_off", rng), no_call="answer")
        messages = point.asking(templates.say("call_off", rng), reply)
        return derived(point.record, "direct_answer", messages=messages)
    # An assistant that has been given a role may not be meant to answer general questions.
    mix = _TYPES_IN_A_CATALOGUE if draw.is_catalogue else _TYPES
    types = {type: n for type, n in mix.items() if type != "knowledge" or not has_role}
    finished = _finished_exchange(point)
    weights = [n * (3 if finished and type == "thanks" else 1) for type, n in types.items()]
    (type,) = rng.choices(list(types), weights)
    chosen = _choose(draw.pool.banked(point.language, type), point, point.tools, draw)
    if chosen is None or not chosen.reply:
        raise RowError("no_safe_request", "an offered tool might serve each request tried")
    # Any text is right after noise, be it a question or a greeting.
    reply = Message("assistant", chosen.reply, no_call=None if type == "noise" else "answer")
    goes_on = type == "thanks" or (type == "knowledge" and rng.random() < _AFTER_AN_EXCHANGE)
    before = finished if finished and goes_on else point.preamble
    messages = (*before, Message("user", chosen.text), reply)
    return derived(point.record, "direct_answer", messages=messages)


def _awaits_a_go_ahead(point: DecisionPoint) -> bool:
    """Whether the assistant has just asked for a value, or for leave to act."""
    if point.answers_a_question:
        return True
    acts = all(profile_of(tool).verb in CHANGING_VERBS | CREATING_VERBS for tool in point.needed)
    proposal = text_of(point.history[-1:]) if len(point.history) > 1 else ""
    values = [value for call in point.calls for value in arguments_of(call).values()]
    is_brief = len(words(point.request)) <= _MOST_WORDS_OF_ASSENT
    return acts and is_brief and any(is_given(value, proposal) for value in values)


def _finished_exchange(point: DecisionPoint) -> tuple[Message, ...] | None:
    """The row up to its last report of a result, unless that leaves the user something to say."""
    messages = point.record.messages
    for at in reversed(range(1, len(messages))):
        turn = messages[at]
        if turn.role == "assistant" and not turn.tool_calls and messages[at - 1].role == "tool":
            goes_on = any(message.tool_calls for message in messages[at:])
            asks = any(mark in (turn.content or "?") for mark in "?？")
            return None if goes_on or asks else tuple(map(as_context, messages[: at + 1]))
    return None


def _choose(
    requests: Candidates, point: DecisionPoint, tools: Sequence[Tool], draw: Draw
) -> Candidate | None:
    """A request that no tool serves: any one, or the nearest to the tools of a sample.

    The half of the sample that is less like the row's own request in length is left out. A
    catalogue has a small sample, or every row would get the same few requests.
    """
    count = _CANDIDATES if draw.is_catalogue else _CANDIDATES_FOR_A_SHORT_LIST
    every, rng = range(len(requests)), draw.rng
    drawn = sample(every, count, rng) if len(every) <= 2 * count else rng.choices(every, k=count)
    some = np.array(drawn, np.int64)
    fitting = np.argsort(abs(requests.lengths[some] - len(point.request)), kind="stable")
    some = some[np.sort(fitting[: max(_CANDIDATES // 2, len(some) // 2)])]
    if rng.random() >= _UNRELATED:
        some = _nearest_first(requests, some, tools)
    return _unserved((requests[n] for n in some), tools)


def _nearest_first(
    requests: Candidates, some: NDArray[np.int64], tools: Sequence[Tool]
) -> NDArray[np.int64]:
    """These indexes of ``requests``, from the one nearest to any of the tools down."""
    if not tools or not len(some):
        return some
    offered = np.array([profile_of(tool).vector for tool in tools])
    scores = (requests.directions[some] @ offered.T).max(axis=1)
    return some[np.argsort(-scores.round(4), kind="stable")]


def _unserved(requests: Iterable[Candidate], tools: Sequence[Tool]) -> Candidate | None:
    for request in requests:
        need = request.need
        if all(need.is_near_miss_for(t) or not need.might_be_served_by(t) for t in tools):
            return request
    return None


def _check(row: Record, point: DecisionPoint, draw: Draw) -> None:
    request = row.messages[-2].content or ""
    if row.kind == "direct_answer" and request in point.phrases.options("call_off"):
        return
    tools = [tool for tool in row.tools if not profile_of(tool).hands_over]
    if row.origin.steps[-1] == _SWAP_SUBJECT:
        subject = terms(request) - terms(point.task_start.request)
        check_unmentioned(subject, tools, text_of(point.preamble), draw.pool)
    else:
        check_unserved(draw.pool.need_behind(request), tools, draw.pool)


KINDS = (
    Kind(
        "out_of_scope",
        "a request that no offered tool serves; decline",
        0.07,
        0.17,
        out_of_scope,
        _check,
        abstains=True,
        rows_per_parent=2,
    ),
    Kind(
        "direct_answer",
        "small talk, thanks or a question that needs no tool; reply",
        0.06,
        0.05,
        direct_answer,
        _check,
        abstains=True,
        rows_per_parent=2,
        most_rows=5000,
    ),
)
