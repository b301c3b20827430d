"""The same request without the tools that it needs: ``no_tool`` and ``miss_func``."""

from callwright.derive.decision_point import DecisionPoint, derived
from callwright.derive.kinds import Draw, Kind
from callwright.derive.rewriter import Decline
from callwright.derive.similarity import profile_of
from callwright.derive.verify import check_unserved, check_values_kept
from callwright.errors import RowError
from callwright.record import Message, Record, Tool

_EMPTY_LISTS = 0.04
_UNRELATED_TOOLS = 0.35
_SPARED_FOR_NEAR_MISSES = 0.6
_CANDIDATES = 16


def no_tool(point: DecisionPoint, draw: Draw) -> Record:
    """Where a model might know the answer, the gold offers to try, and any text is right."""
    near_misses = _near_misses(point)
    if not near_misses and draw.rng.random() < _SPARED_FOR_NEAR_MISSES:
        raise RowError("no_near_miss", "rows that keep a tool on their own topic come first")
    start, tools = point.task_start, _without_needed(point, near_misses, draw)
    if start.is_opening and draw.rng.random() < _EMPTY_LISTS:
        tools = []
    if point.need.needs_a_tool or point.policy.has_role or start.language is None:
        reply = _refusal(point, tools, draw)
    else:
        reply = Message("assistant", start.phrases.say("decline_and_offer", draw.rng))
    messages = start.asking(start.request, reply)
    return derived(point.record, "no_tool", tools=tuple(tools), messages=messages)


def miss_func(point: DecisionPoint, draw: Draw) -> Record:
    """The assistant declines, the tool is added, and the assistant calls."""
    if len(point.needed) > 1 or point.answers_a_question:
        raise RowError("several_steps", "one added tool would not be enough")
    tools, (needed,) = _without_needed(point, _near_misses(point), draw), point.needed
    declined = _refusal(point, tools, draw)
    tools.insert(draw.rng.randint(0, len(tools)), needed)
    added = Message("user", point.phrases.say("add_tool", draw.rng), reveals=(needed.name,))
    messages = point.asking(point.request, declined, added, point.answer)
    return derived(point.record, "miss_func", tools=tuple(tools), messages=messages)


def _without_needed(point: DecisionPoint, near_misses: set[str], draw: Draw) -> list[Tool]:
    """The row's tools, with another row's in the place of each that might serve the request."""
    if not point.policy.may_decline or any(profile_of(tool).hands_over for tool in point.tools):
        raise RowError("own_rules", "the row has its own way to decline")
    if not point.task_start.starts_a_task:
        raise RowError("task_not_stated", "the message goes on with an earlier request")
    need = point.need
    unfit = {tool.name for tool in point.distractors if need.might_be_served_by(tool)}
    unfit = (unfit - near_misses) | {tool.name for tool in point.needed}
    if any(call.name in unfit for m in point.task_start.history for call in m.tool_calls):
        raise RowError("tool_already_used", "an earlier turn calls the tool")
    try:  # no draw of replacements could save the row, so it is not tried again
        check_unserved(need, (tool for tool in point.tools if tool.name not in unfit), draw.pool)
    except RowError as error:
        raise RowError("no_safe_distractor", error.message) from None
    if draw.rng.random() < _UNRELATED_TOOLS:
        candidates = draw.pool.random_tools(_CANDIDATES, draw.rng)
    else:
        candidates = draw.pool.similar_tools(need, _CANDIDATES, draw.rng)
        draw.rng.shuffle(candidates)
    names = {tool.name for tool in point.tools}
    safe = (t for t in candidates if t.name not in names and not need.might_be_served_by(t))
    tools = []
    for tool in point.tools:
        if (kept := next(safe, None) if tool.name in unfit else tool) is not None:
            tools.append(kept)
            names.add(kept.name)
    if not tools:
        raise RowError("no_safe_distractor", "every other tool might do the job")
    return tools


def _near_misses(point: DecisionPoint) -> set[str]:
    """The row's tools that are on the request's topic, and yet do not serve it."""
    need = point.need
    return {t.name for t in point.distractors if need.might_be_served_by(t) and need.passed_over(t)}


def _refusal(point: DecisionPoint, tools: list[Tool], draw: Draw) -> Message:
    if not point.need.needs_a_tool:
        raise RowError("answerable_without_a_tool", "nothing shows that a model could not answer")
    start = point.task_start
    text = draw.editor.text(Decline(start.request, start.language, has_tools=bool(tools)))
    missing = tuple([tool.name for tool in point.needed])
    return Message("assistant", text, no_call="refuse", missing=missing)


def _check(row: Record, point: DecisionPoint, draw: Draw) -> None:
    check_unserved(point.need, row.tools_at(point.task_start.index), draw.pool)
    check_values_kept(row, point)


KINDS = (
    Kind("no_tool", "the needed tool is gone; decline", 0.08, 0, no_tool, _check, abstains=True),
    Kind("miss_func", "decline, the tool is added, call", 0.006, 0, miss_func, _check),
)
