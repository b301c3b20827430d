"""A required value is not in the request: ``missing_arg``, ``miss_param`` and ``long_context``."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from callwright.derive.bank import ENGLISH
from callwright.derive.decision_point import DecisionPoint, derived
from callwright.derive.english.dates import spoken_spans
from callwright.derive.english.descriptions import action_of
from callwright.derive.english.words import (
    HOUSEKEEPING,
    READING_VERBS,
    spoken,
    stem,
    terms,
    wordset,
)
from callwright.derive.grounding import (
    arguments_of,
    has_fallback,
    is_given,
    is_id,
    is_said,
    is_told,
    text_of,
    written,
)
from callwright.derive.kinds import Draw, Kind
from callwright.derive.pool import sample
from callwright.derive.rewriter import Ask, RemoveValues, label_in
from callwright.derive.similarity import cosine, profile_of, vector_of
from callwright.derive.verify import check_values_absent, check_values_kept, doubt
from callwright.errors import RowError
from callwright.record import Message, Record, Tool, replace
from callwright.text import name_words

# A model could fairly fill these from whatever words are left.
_FREE_TEXT = HOUSEKEEPING | wordset("q query search keyword keywords term topic prompt description")
_ASKS_FOR_MORE = re.compile(r"\b(?:after\w*|then|also|additionally|and if|if so|if not)\b", re.I)
_QUESTION = re.compile(r"[^.!?。！？।\n]+[?？]")
_BARE_REQUESTS = 0.2
_EVASIVE_REPLIES = 0.25
_SECOND_VALUES = 0.3
_MOST_ASKED_FOR = 4
_CLOSE_RIVAL = 0.1
_DISTRACTING_TURNS = (4, 8)


@dataclass(frozen=True, slots=True)
class Gap:
    """A request with one required value taken out."""

    request: str
    tool: Tool
    parameter: str
    value: Any

    @property
    def text(self) -> str:
        """The value for a template. Quotes show where a longer text starts and ends."""
        text = written(self.value) or ""
        is_prose = isinstance(self.value, str) and (len(text.split()) > 3 or text[-1] in ".?!")
        return f'"{text}"' if is_prose else text

    def label(self, point: DecisionPoint) -> str:
        if (label := label_in(point.language, self.tool, self.parameter)) is None:
            raise RowError("parameter_not_described", "the parameter has no plain name")
        return label


def open_gap(point: DecisionPoint, draw: Draw) -> Gap:
    """Take a required value out of the request. Raises ``RowError`` if none can go."""
    if known := point.failures.get("gap"):
        raise RowError(known.reason, known.message)
    _, tool, arguments = point.only_call()
    failure = RowError("no_required_value", "the request gives no value that the tool must have")
    if (names := _told_by_the_user(point)) and _asks_for_more(point):
        names, failure = [], RowError("several_steps", "the request asks for more than one call")
    for name in sample(names, len(names), draw.rng):
        try:
            request = _without(point, point.request, name, draw)
        except RowError as error:
            failure = error
        else:
            return Gap(request, tool, name, arguments[name])
    point.failures["gap"] = RowError(failure.reason, failure.message)  # without its traceback
    raise failure


def _without(point: DecisionPoint, request: str, name: str, draw: Draw) -> str:
    _, tool, arguments = point.only_call()
    keep = {key: value for key, value in arguments.items() if key != name}
    edit = RemoveValues(request, tool, {name: arguments[name]}, keep, point.language)
    rest = draw.editor.text(edit)
    if any(is_told(value, request) and not is_told(value, rest) for value in keep.values()):
        raise RowError("no_clean_removal", "another value went with it")
    if point.answers_a_question:
        if not any(is_given(value, rest) for key, value in keep.items() if key in tool.required):
            raise RowError("no_clean_removal", "what is left would not answer the question at all")
    elif not point.starts_a_task:
        raise RowError("task_not_stated", "the message goes on with an earlier request")
    elif _has_a_rival(point, rest, name):
        raise RowError("another_tool_fits", "without the value, another tool might do")
    return rest


def _told_by_the_user(point: DecisionPoint) -> list[str]:
    """The required parameters whose values this request is the first to give."""
    _, tool, arguments = point.only_call()
    earlier = text_of(point.history)
    # "Today is Monday" in a system prompt tells no date that the user wants.
    talk = text_of(message for message in point.history if message.role != "system")
    return [
        name
        for name in tool.required
        if name in arguments
        and name in tool.properties
        and "enum" not in tool.properties[name]
        and not has_fallback(tool.properties[name])
        and _FREE_TEXT.isdisjoint(name_words(name))
        and is_told(arguments[name], point.request)
        and not is_given(arguments[name], earlier)
        and not spoken_spans(arguments[name], talk)
    ]


def _asks_for_more(point: DecisionPoint) -> bool:
    """Whether a later call could be made from the request alone, or the wording promises one."""
    for message in point.record.messages[point.index + 1 :]:
        if message.role == "user":
            break
        for call in message.tool_calls:
            if all(is_given(value, point.request) for value in arguments_of(call).values()):
                return not point.policy.has_role
    return not point.answers_a_question and bool(_ASKS_FOR_MORE.search(point.request))


def _has_a_rival(point: DecisionPoint, request: str, *missing: str) -> bool:
    """Without its value, "details of the product" may be a job for ``list_products``."""
    _, tool, arguments = point.only_call()
    asked, kept = vector_of(request), arguments.keys() - missing
    least = cosine(asked, profile_of(tool).vector) - _CLOSE_RIVAL
    owners = {stem(word) for name in missing if is_id(name) for word in name_words(name)}
    for other in point.distractors:
        profile = profile_of(other)
        finds_ids = profile.verb in READING_VERBS and not profile.takes_an_id
        if finds_ids and not owners.isdisjoint(profile.subject):
            return True
        if cosine(asked, profile.vector) >= least and kept.issuperset(other.required):
            return True
    return False


def question(point: DecisionPoint, request: str, names: list[str], draw: Draw) -> Message:
    if not point.policy.may_ask:
        raise RowError("own_rules", "the system prompt forbids questions")
    text = draw.editor.text(Ask(request, point.needed[0], tuple(names), point.language))
    return Message("assistant", text, no_call="clarify", missing=tuple(names))


def missing_arg(point: DecisionPoint, draw: Draw) -> Record:
    chance = draw.rng.random()
    try:
        return _with_values_removed(point, draw)
    except RowError:
        if point.answers_a_question and (point.policy.has_role or chance < _EVASIVE_REPLIES):
            return _with_an_evasive_reply(point, draw)
        if point.is_opening and chance < _BARE_REQUESTS:
            return _with_a_bare_request(point, draw)
        raise


def _with_values_removed(point: DecisionPoint, draw: Draw) -> Record:
    gap = open_gap(point, draw)
    request, missing = gap.request, {gap.parameter}
    others = [name for name in _told_by_the_user(point) if name not in missing]
    if others and draw.rng.random() < _SECOND_VALUES:
        with suppress(RowError):
            request = _without(point, request, second := draw.rng.choice(others), draw)
            missing.add(second)
    asked = question(point, request, [name for name in gap.tool.required if name in missing], draw)
    return derived(point.record, "missing_arg", messages=point.asking(request, asked))


def _with_an_evasive_reply(point: DecisionPoint, draw: Draw) -> Record:
    """The user answers the assistant's question without giving what it asked for."""
    _, tool, arguments = point.only_call()
    earlier = text_of(point.history)
    names = [n for n in tool.required if n in arguments and not is_given(arguments[n], earlier)]
    if not names or names != _told_by_the_user(point):
        raise RowError("no_required_value", "the reply is not what gives the required values")

    def is_about_them(text: str) -> bool:
        labels = {n: f"{spoken(n)} {label_in(point.language, tool, n) or ''}" for n in names}
        return all(terms(text) & terms(labels[n]) or is_said(spoken(n), text) for n in names)

    if not is_about_them(said := text_of(point.history[-1:])):
        raise RowError("no_required_value", "the assistant's question was about something else")
    reply = point.phrases.say("no_value", draw.rng)
    asked = question(point, f"{point.task_start.request}\n{reply}", names, draw)
    # The source's own question has its voice, and any other way to answer that it offered.
    if is_about_them(again := "".join(_QUESTION.findall(said)).strip()):
        asked = replace(asked, content=again)
    return derived(point.record, "missing_arg", messages=point.asking(reply, asked))


def _with_a_bare_request(point: DecisionPoint, draw: Draw) -> Record:
    """A request that names the task and none of its values."""
    _, tool, _ = point.only_call()
    action, specs = (
        action_of(tool.name, tool.description),
        [tool.properties.get(n, {}) for n in tool.required],
    )
    if point.language != ENGLISH or point.policy.has_steps or action is None:
        raise RowError("no_clean_removal", "the description gives no plain request")
    options = (str(option) for spec in specs for option in spec.get("enum", ()))
    is_free = any(not _FREE_TEXT.isdisjoint(name_words(name)) for name in tool.required)
    if not 0 < len(specs) <= _MOST_ASKED_FOR or any(map(has_fallback, specs)) or is_free:
        raise RowError("no_required_value", "the tool could be called with what it is told")
    request = point.phrases.say("bare_request", draw.rng, action=action)
    request = request[0].upper() + request[1:]
    asked_about = vector_of(request)
    own, *others = (cosine(asked_about, profile_of(t).vector) for t in (tool, *point.distractors))
    if any(is_said(option, request) for option in options) or own - max(others, default=0) < 0.2:
        raise RowError("another_tool_fits", "the bare request does not single out its tool")
    if _has_a_rival(point, request, *tool.required):
        raise RowError("another_tool_fits", "another tool could find the values")
    asked = question(point, request, list(tool.required), draw)
    return derived(point.record, "missing_arg", messages=point.asking(request, asked))


def miss_param(point: DecisionPoint, draw: Draw) -> Record:
    """The assistant asks, the user gives the value, and the assistant calls."""
    gap = open_gap(point, draw)
    asked = question(point, gap.request, [gap.parameter], draw)
    given = Message("user", point.phrases.say("give_value", draw.rng, value=gap.text))
    messages = point.asking(gap.request, asked, given, point.answer)
    return derived(point.record, "miss_param", messages=messages)


def long_context(point: DecisionPoint, draw: Draw) -> Record:
    """The user gives a value, talks of other things, and then asks for what needs it."""
    if not point.is_opening or point.policy.has_role:
        raise RowError("own_rules", "talk of other things would not fit the conversation")
    gap, templates, rng = open_gap(point, draw), point.phrases, draw.rng
    if not isinstance(gap.value, str) and not is_id(gap.parameter):
        raise RowError("not_worth_remembering", "nobody states a bare quantity ahead of time")
    stated = templates.say("state_value", rng, label=gap.label(point), value=gap.text)
    turns = [Message("assistant", templates.say("noted", rng), no_call="answer", weight=0)]
    talk = sample(draw.pool.banked(point.language, "knowledge"), _DISTRACTING_TURNS[1] * 2, rng)
    talk = [t for t in talk if not any(map(t.need.might_be_served_by, point.needed))]
    for each in talk[: rng.randint(*_DISTRACTING_TURNS)]:
        turns += [Message("user", each.text), replace(turns[0], content=each.reply)]
    if len(turns) < 2 * _DISTRACTING_TURNS[0]:
        raise RowError("no_safe_request", "too little unrelated talk is at hand")
    request = Message("user", templates.say("back_to_it", rng, request=gap.request))
    messages = point.asking(stated, *turns, request, point.answer)
    return derived(point.record, "long_context", messages=messages)


def _check_question(row: Record, point: DecisionPoint, draw: Draw) -> None:
    check_values_absent(row, point.index, point)
    check_values_kept(row, point)


def _check_distance(row: Record, point: DecisionPoint, draw: Draw) -> None:
    check_values_kept(row, point)
    values, last = arguments_of(point.calls[0]).values(), text_of(row.messages[-2:-1])
    if all(is_given(value, last) for value in values if is_given(value, point.request)):
        raise doubt("the last request still gives every value")


KINDS = (
    Kind(
        "missing_arg",
        "a required value is gone; ask for it",
        0.03,
        0.08,
        missing_arg,
        _check_question,
        needs_one_call=True,
        abstains=True,
        rows_per_parent=2,
    ),
    Kind(
        "miss_param",
        "ask, get the value, call",
        0.01,
        0.01,
        miss_param,
        _check_question,
        needs_one_call=True,
    ),
    Kind(
        "long_context",
        "the value was given many turns ago; call",
        0.006,
        0,
        long_context,
        _check_distance,
        needs_one_call=True,
    ),
)
