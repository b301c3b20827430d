"""The part of a source row that hard examples are made from."""

import re
from collections.abc import Callable
from functools import wraps
from operator import attrgetter
from typing import Any, TypeVar

import msgspec

from callwright.derive.english import is_english
from callwright.errors import RowError
from callwright.record import Call, Json, Message, Record, Tool, opened, replace
from callwright.schema.references import references_in
from callwright.text.automaton import finder

T = TypeVar("T")

_GREETING_WORDS = 4
_LONGEST_REQUEST = 1500
_PLACEHOLDER = re.compile(r"\[[A-Za-z]+(?: [A-Za-z]+)+\]")
_OWN_RULES = re.compile(
    r"\b(?:(?:never|do not|don't) (?:ask|refuse|decline)|(?:always|must|only) (?:call|use))\b", re.I
)
_declines = finder(r"reject|hand_?over|escalat|fallback|unsupported|human")
_GIVES_A_ROLE = re.compile(r"\b[Yy]ou(?:'re| are) (?!a helpful)")
_reveals = attrgetter("reveals")
_BARE_FACTS = 120
_MOST_REMEMBERED = 30_000
"""Messages and tools, over all the records whose positives are remembered."""


class Positive(msgspec.Struct, frozen=True, eq=False):
    """A conversation's opening request, and the calls that answer it at once."""

    record: Record
    before: tuple[Message, ...]
    """The system prompt and any greetings."""
    request: str
    calls: tuple[Call, ...]
    needed: tuple[Tool, ...]
    """The tools that are called."""
    known: dict[object, Any] = {}
    """What has been worked out about it, so that the kinds and their checks share the work."""

    @property
    def tools(self) -> tuple[Tool, ...]:
        return self.record.tools

    @property
    def distractors(self) -> list[Tool]:
        names = {call.name for call in self.calls}
        return [tool for tool in self.tools if tool.name not in names]

    @property
    def answer(self) -> Message:
        return Message("assistant", None, self.calls)

    @property
    def has_role(self) -> bool:
        """Whether the system prompt says more than the date, and so may limit what is in scope."""
        said = _system_prompt(self.before)
        return len(said) > _BARE_FACTS or bool(_GIVES_A_ROLE.search(said))

    def only_call(self) -> tuple[Call, Tool, Json]:
        """The call, its tool and its arguments. With more calls, a part could still be done."""
        if len(self.calls) > 1:
            raise RowError("several_calls", "the request takes more than one call")
        return self.calls[0], self.needed[0], arguments_of(self.calls[0])

    def asking(self, request: str, *after: Message) -> tuple[Message, ...]:
        """The conversation with this request in place of its own, and ``after`` it."""
        return (*self.before, Message("user", request), *after)


def once(work: Callable[[Positive], T]) -> Callable[[Positive], T]:
    """Keep a function's result with the positive that it was given."""

    @wraps(work)
    def remembered(positive: Positive) -> T:
        if work not in positive.known:
            positive.known[work] = work(positive)
        result: T = positive.known[work]
        return result

    return remembered


class _Recent(dict[int, tuple[Record, Positive | tuple[str, str]]]):
    """By a record's identity: its positive, or why it has none.

    An entry holds its record, so that no other can come to have that identity.
    """

    weight = 0

    def add(self, record: Record) -> tuple[Record, Positive | tuple[str, str]]:
        if self.weight > _MOST_REMEMBERED:
            self.forget()
        self.weight += len(record.messages) + len(record.tools)
        entry = self[id(record)] = (record, _read(record))
        return entry

    def forget(self) -> None:
        self.clear()
        self.weight = 0


_recent = _Recent()
forget_positives = _recent.forget
"""Call it when a batch of rows is done, so that room does not run out in the middle of the next."""


def positive_of(record: Record) -> Positive:
    """Raises ``RowError`` with the reason why the record has none."""
    _, found = _recent.get(id(record)) or _recent.add(record)
    if isinstance(found, tuple):
        raise RowError(*found)
    return found


def is_plain(record: Record) -> bool:
    """Whether rows may be derived from it: it is neither derived itself nor a pair."""
    return record.kind in ("source", "synth", "rewrite") and record.mistake is None


def _read(record: Record) -> Positive | tuple[str, str]:
    messages = record.messages
    if not is_plain(record):
        return "already_derived", "the row is not a plain example"
    at = 0
    while at < len(messages) and not messages[at].tool_calls:
        at += 1
    if at == len(messages) or not messages[at].trained:
        return "no_call", "the row has no call to learn"
    before, request, calls = messages[: at - 1], messages[at - 1].content, messages[at].tool_calls
    if not at or messages[at - 1].role != "user" or not request or any(map(_says_much, before)):
        return "not_an_opening_request", "the first call follows an earlier exchange"
    if len(request) > _LONGEST_REQUEST:
        return "long_request", "the request is too long to edit safely"
    if (
        "</usr>" in request
        or request.startswith("Role definition:")
        or _PLACEHOLDER.search(request)
    ):
        return "placeholder", "the request has a template's leftovers in it"
    if not is_english(request):
        return "not_english", "the replies and the label checks are in English"
    if len({tool.name for tool in record.tools}) < len(record.tools):
        return "repeated_tool_name", "two tools share a name"
    called = {call.name for call in calls}
    if _declines(" ".join(called).lower()) or (before and _sets_rules(before, record.tools)):
        return "own_rules", "the row has its own way to decline or to ask"
    if any(map(_reveals, messages)) or any(map(_is_chained, calls)):
        return "not_independent", "the calls or the tools depend on one another"
    needed = tuple([opened(tool) for tool in record.tools if tool.name in called])
    return Positive(record, before, request, calls, needed)


def _system_prompt(before: tuple[Message, ...]) -> str:
    return " ".join([m.content or "" for m in before if m.role == "system"])


def _sets_rules(before: tuple[Message, ...], tools: tuple[Tool, ...]) -> bool:
    system = _system_prompt(before)
    named = (t.name in system for t in tools if not t.name.isalpha() or not t.name.islower())
    return bool(_OWN_RULES.search(system)) or any(named)


def _is_chained(call: Call) -> bool:
    may_refer = b"$" in msgspec.json.encode(call.arguments)
    return bool(call.label) or (may_refer and any(references_in(call.arguments)))


def arguments_of(call: Call) -> Json:
    if isinstance(call.arguments, str):
        raise RowError("unparsable_arguments", "the arguments are not an object")
    return call.arguments


def derived(parent: Record, kind: str, *others: Record, **changes: Any) -> Record:
    """A new row in its parent's group. What described the parent alone is left behind."""
    origin = parent.origin
    origin = replace(origin, parents=(parent.id,), steps=(*origin.steps, kind), repairs=())
    if others:
        licenses = {r.origin.license for r in (parent, *others) if r.origin.license}
        parents = tuple(record.id for record in (parent, *others))
        origin = replace(origin, license=" AND ".join(sorted(licenses)) or None, parents=parents)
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
            ids = {call.id: id for call, id in pairs}
            message = replace(message, tool_calls=tuple(replace(c, id=id) for c, id in pairs))
        elif message.tool_call_id:
            message = replace(message, tool_call_id=ids[message.tool_call_id])
        out.append(message)
    return tuple(out)


def _says_much(message: Message) -> bool:
    if message.role == "user":
        return len((message.content or "").split()) > _GREETING_WORDS
    # An assistant that has already asked for something has seen a request.
    return message.role == "tool" or (
        message.role == "assistant" and "help" not in (message.content or "").lower()
    )
