"""A decision point: one trained turn of a conversation, with all that comes before it."""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from callwright.derive.bank import ENGLISH, Phrases, language_of, phrases
from callwright.derive.grounding import arguments_of, is_given, text_of
from callwright.derive.similarity import Need, need_of
from callwright.errors import RowError
from callwright.record import (
    SWAP_VALUES,
    Call,
    Json,
    Message,
    Record,
    Tool,
    as_context,
    opened,
    replace,
)
from callwright.schema.output_references import references_in
from callwright.scoring.decisions import decision_of
from callwright.text import words

_LONGEST_REQUEST = 1500
_LEAST_TASK_WORDS = 4
_BARE_FACTS = 120
_BRIEF_ROLE = 500
# A transcript pasted into one message, or a template's unfilled slot.
_NOT_A_MESSAGE = re.compile(
    r"</\w+>|^\W*(?:\w+ )?(?:user|assistant)\W{0,2}:|\[[A-Za-z]+(?: [A-Za-z]+)+\]", re.I | re.M
)
_GIVES_A_ROLE = re.compile(r"\byou(?:'re| are) (?!a helpful)", re.IGNORECASE)
_RULE_OF_ORDER = re.compile(r"\b(?:before|first|until|authenticat|verif|identif)", re.IGNORECASE)
_RULE_FOR_DECLINING = re.compile(
    r"\b(?:hand(?:s|ing)? ?(?:over|off)|escalat\w+|transfer (?:the|them|to)|redirect|refer them|"
    r"out.of.scope|off.topic|unrelated|outside (?:of )?(?:your|the|this)|declin\w+|refus\w+|"
    r"reject\w*|(?:always|must|only) (?:call|use))\b",
    re.IGNORECASE,
)
_RULE_AGAINST_ASKING = re.compile(
    r"\b(?:(?:never|not|n't|without|avoid) ask|no (?:clarif|follow.up|question)|"
    r"(?:always|must|only) (?:call|use))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Policy:
    """What a system prompt leaves a derived reply free to do."""

    has_role: bool
    """It says more than the date, and so may limit what the assistant talks about."""
    has_steps: bool
    """It may prescribe something, such as a check of identity, before a tool's values are asked."""
    may_decline: bool
    may_ask: bool


@lru_cache(maxsize=64)
def _policy(system: str) -> Policy:
    has_role = len(system) > _BARE_FACTS or bool(_GIVES_A_ROLE.search(system))
    is_unread = has_role and language_of(system) != ENGLISH  # it may hold any rule for declining
    may_decline = not is_unread and not _RULE_FOR_DECLINING.search(system)
    has_steps = is_unread or len(system) > _BRIEF_ROLE or bool(_RULE_OF_ORDER.search(system))
    return Policy(has_role, has_steps, may_decline, not _RULE_AGAINST_ASKING.search(system))


@dataclass(frozen=True)
class DecisionPoint:
    """``record.messages[index]`` is the gold turn."""

    record: Record
    index: int
    failures: dict[str, RowError] = field(default_factory=dict, compare=False)
    """Edits that several kinds need and that cannot be made here, so that each is tried once."""

    @property
    def turn(self) -> Message:
        return self.record.messages[self.index]

    @property
    def calls(self) -> tuple[Call, ...]:
        return self.turn.tool_calls

    @property
    def tools(self) -> tuple[Tool, ...]:
        return self.record.tools

    @cached_property
    def needed(self) -> tuple[Tool, ...]:
        """The tools that the turn calls."""
        names = {call.name for call in self.calls}
        return tuple([opened(tool) for tool in self.tools if tool.name in names])

    @property
    def distractors(self) -> list[Tool]:
        names = {call.name for call in self.calls}
        return [tool for tool in self.tools if tool.name not in names]

    @cached_property
    def request(self) -> str:
        """The user's message that the turn answers. Raises ``RowError`` if it cannot be edited."""
        last = self.record.messages[self.index - 1]
        if not self.index or last.role != "user" or not last.content:
            raise RowError("follows_a_result", "the turn does not answer a message of the user's")
        if len(last.content) > _LONGEST_REQUEST or _NOT_A_MESSAGE.search(last.content):
            raise RowError("not_a_plain_request", "the request is very long, or holds a template")
        return last.content

    @cached_property
    def history(self) -> tuple[Message, ...]:
        """The messages before the request, kept out of the loss: the parent trains them."""
        return tuple(map(as_context, self.record.messages[: self.index - 1]))

    @property
    def preamble(self) -> tuple[Message, ...]:
        """The system prompt, if there is one."""
        return self.record.messages[: self.record.messages[0].role == "system"]

    @property
    def is_opening(self) -> bool:
        return self.index == len(self.preamble) + 1

    @property
    def answers_a_question(self) -> bool:
        """Whether the request is the user's reply to a question of the assistant's."""
        asked = self.record.messages[max(0, self.index - 2)]
        return asked.role == "assistant" and asked.no_call == "clarify"

    @property
    def starts_a_task(self) -> bool:
        """Whether the request follows only greetings, or the report of a result."""
        earlier = self.record.messages[: self.index - 1]
        if any(message.tool_calls for message in earlier):
            return earlier[-2].role == "tool" and not self.answers_a_question
        said = (words(message.content or "") for message in earlier if message.role == "user")
        return all(len(each) < _LEAST_TASK_WORDS for each in said) and not self.answers_a_question

    @property
    def task_start(self) -> "DecisionPoint":
        """The point at which the user first asked for this task, before any questions about it."""
        return self._earlier_start if self.answers_a_question else self

    @cached_property
    def _earlier_start(self) -> "DecisionPoint":
        """Cached apart, as a point that held itself would outlive its pool."""
        earlier = DecisionPoint(self.record, self.index - 2)
        if len(words(earlier.request)) < _LEAST_TASK_WORDS:
            raise RowError("task_not_stated", "no one message says what the user wants")
        return earlier.task_start

    @cached_property
    def language(self) -> str | None:
        said = [m.content or "" for m in self.record.messages[: self.index] if m.role == "user"]
        return language_of("\n".join([text[:300] for text in said[:-4:-1]]))

    @cached_property
    def need(self) -> Need:
        """The request that began the task, and each tool that the row goes on to call."""
        start, later = self.task_start, self.record.messages[self.index :]
        called = {call.name for message in later for call in message.tool_calls}
        return need_of(start.request, start.language, [t for t in self.tools if t.name in called])

    @property
    def phrases(self) -> Phrases:
        return phrases(self.language)

    @cached_property
    def policy(self) -> Policy:
        return _policy(text_of(self.preamble))

    def only_call(self) -> tuple[Call, Tool, Json]:
        """The call, its tool and its arguments. With more calls, a part could still be done."""
        if len(self.calls) > 1:
            raise RowError("several_calls", "the request takes more than one call")
        return self.calls[0], self.needed[0], arguments_of(self.calls[0])

    @property
    def answer(self) -> Message:
        """The gold calls, without what was said or thought about the request as it stood."""
        return Message("assistant", None, self.calls)

    def asking(self, request: str, *after: Message) -> tuple[Message, ...]:
        """The conversation with this request in place of its own, and then ``after``."""
        return (*self.history, Message("user", request), *after)


def is_plain(record: Record) -> bool:
    """Whether rows may be derived from it: it is neither derived by a build nor a pair."""
    is_source = record.kind in ("source", "synth") or (
        record.kind == "rewrite" and SWAP_VALUES not in record.origin.steps
    )
    return is_source and record.mistake is None


def request_points(record: Record) -> list[DecisionPoint]:
    """Each trained turn that answers a user with calls. Raises ``RowError`` if there is none."""
    if not is_plain(record):
        raise RowError("already_derived", "the row is not a plain example")
    messages = record.messages
    calling = [at for at, message in enumerate(messages) if message.tool_calls and message.weight]
    if not calling:
        raise RowError("no_call", "the row has no call to learn")
    calls = (call for at in calling for call in messages[at].tool_calls)
    if any(message.reveals for message in messages) or any(map(_is_chained, calls)):
        raise RowError("not_independent", "the calls or the tools depend on one another")
    points = [DecisionPoint(record, at) for at in calling if messages[at - 1].role == "user"]
    if not points:
        raise RowError("follows_a_result", "no call answers a message of the user's")
    return points


def last_point(record: Record) -> list[DecisionPoint]:
    """The last trained turn, for the kinds that work on a whole row."""
    return [DecisionPoint(record, at) for at, _ in record.trained_turns()][-1:]


def _is_chained(call: Call) -> bool:
    return bool(call.label) or ("$" in str(call.arguments) and any(references_in(call.arguments)))


def label_questions(record: Record) -> Record:
    """Mark as ``clarify`` each question of the source's whose answer goes into the next call."""
    messages, calls = list(record.messages), tuple[Call, ...]()
    for at in reversed(range(1, len(messages) - 1)):
        turn, reply = messages[at], messages[at + 1]
        if turn.role != "assistant":
            continue
        if turn.tool_calls or reply.role != "user" or turn.no_call:
            calls = turn.tool_calls or (calls if turn.no_call == "clarify" else ())
            continue
        calls = calls or (messages[at + 2].tool_calls if at + 2 < len(messages) else ())
        missing = _first_given(calls, text_of(messages[:at]), reply.content or "")
        text = turn.content or ""
        if missing and (
            decision_of(text) == "clarify" or _is_one_question(text, messages[at - 1], record)
        ):
            messages[at] = replace(turn, no_call="clarify", missing=missing)
        else:
            calls = ()
    return record if messages == list(record.messages) else replace(record, messages=(*messages,))


def _is_one_question(text: str, previous: Message, record: Record) -> bool:
    """For the languages that ``decision_of`` does not read."""
    is_short = previous.role == "user" and len(text) < 300 and text.rstrip().endswith(("?", "？"))
    return is_short and language_of(record.request) is None


def _first_given(calls: tuple[Call, ...], before: str, reply: str) -> tuple[str, ...]:
    pairs = (pair for c in calls if isinstance(c.arguments, dict) for pair in c.arguments.items())
    names = (name for name, v in pairs if is_given(v, reply) and not is_given(v, before))
    return tuple(dict.fromkeys(names))


def derived(
    parent: Record, kind: str, *others: Record, step: str | None = None, **changes: Any
) -> Record:
    """A new row in its parent's group. ``step`` names how it was made, if its kind does not."""
    parents = (parent, *others)
    licenses = sorted({r.origin.license for r in parents if r.origin.license})
    origin = replace(
        parent.origin,
        license=" AND ".join(licenses) or None,
        parents=tuple([record.id for record in parents]),
        steps=(*parent.origin.steps, step or kind),
        repairs=(),
    )
    row = Record(
        id=f"{parent.id}/{kind}",
        group=parent.group,
        kind=kind,
        tools=parent.tools,
        messages=parent.messages,
        origin=origin,
        tool_style=parent.tool_style,
        language=parent.language,
    )
    return replace(row, **changes)


def numbered(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Fresh call ids, for a conversation put together from several rows."""
    out, ids, count = [], dict[str, str](), 0
    for message in messages:
        if message.tool_calls:
            fresh = [f"call_{count + n}" for n in range(1, len(message.tool_calls) + 1)]
            count += len(fresh)
            pairs = list(zip(message.tool_calls, fresh, strict=True))
            ids |= {call.id: id for call, id in pairs}
            message = replace(message, tool_calls=tuple(replace(c, id=id) for c, id in pairs))
        elif message.tool_call_id:
            message = replace(message, tool_call_id=ids[message.tool_call_id])
        out.append(message)
    return tuple(out)
