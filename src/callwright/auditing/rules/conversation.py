"""Rules about the shape of a conversation."""

import re
from collections.abc import Iterator, Sequence

from callwright.auditing.row import Row
from callwright.auditing.rule import Hits, rule
from callwright.record import Message, Record, canonical, replace

_ENDINGS = r"<\|(?:im_end|eot_id|eom_id|endoftext|end_of_text|end|return)\|>|<end_of_turn>"
_MARKER = re.compile(
    _ENDINGS + r"|<\|(?:im_start|start_header_id|begin_of_text|start|user|assistant|system)\|>"
    r"|<start_of_turn>|<\|turn>|<turn\|>|\[/?INST\]|<｜(?:User|Assistant|(?:begin|end)▁of▁sentence)｜>"
)
_ENDING = re.compile(_ENDINGS)
_ASKED = "tool: tides(port: string)\nuser: Tides at Hull and Leith?"
_HULL = 'call c1: tides {"port": "Hull"}'
_LEITH = 'call c2: tides {"port": "Leith"}'
_TOLD = "assistant: High tide is at 06:10."
_GOOD = f"{_ASKED}\n{_HULL}\n{_LEITH}\nresult c1: 06:10\nresult c2: 06:10\n{_TOLD}"


@rule("CONV001", "error", on="exchanges", bad=f"{_ASKED}\nresult c1: 06:10\n{_TOLD}", good=_GOOD)
def orphan_result(row: Row) -> Hits:
    """A result answers no call of the turn before it.

    It teaches that facts arrive unasked, and providers refuse the conversation. Results may come
    in any order.
    """
    waiting: list[str] = []
    called: list[str] = []
    for turn, message in enumerate(row.record.messages):
        if message.role != "tool":
            waiting = [call.id for call in message.tool_calls]
            called = waiting.copy()
        elif (id := message.tool_call_id or "") in waiting:
            waiting.remove(id)
        elif id in called:
            yield f"messages[{turn}]", f'the call "{id}" already has a result'
        else:
            named = f'the result for "{id}"' if id else "the result"
            yield f"messages[{turn}]", f"{named} answers no call of the turn before"


@rule(
    "CONV002",
    "error",
    on="exchanges",
    bad=f"{_ASKED}\n{_HULL}\n{_LEITH}\nresult c1: 06:10\n{_TOLD}",
    good=_GOOD,
)
def unanswered_call(row: Row) -> Hits:
    """The conversation goes on although a call has no result.

    What follows rests on a result that the model never saw. A row may end on its calls, and a
    benchmark may list the calls of each turn without results.
    """
    messages = row.record.messages
    if row.gold_only and not any(message.role == "tool" for message in messages):
        return
    for turn, message in enumerate(messages[:-1]):
        answered = (
            {result.tool_call_id for result in row.results_after(turn)}
            if message.tool_calls
            else ()
        )
        for position, call in enumerate(message.tool_calls):
            if call.id not in answered:
                path = f"messages[{turn}].tool_calls[{position}]"
                yield path, f'the call "{call.id}" to "{call.name}" has no result'


@rule(
    "CONV003",
    "error",
    on="parallel",
    bad=f"{_ASKED}\n{_HULL}\n{_LEITH.replace('c2', 'c1')}",
    good=f"{_ASKED}\n{_HULL}\n{_LEITH}",
)
def repeated_call_id(row: Row) -> Hits:
    """Two calls of one turn have the same id.

    Their results cannot be told apart.
    """
    for turn, message in enumerate(row.record.messages):
        if len(message.tool_calls) > 1:
            first: dict[str, int] = {}
            for position, call in enumerate(message.tool_calls):
                if call.id and (earlier := first.setdefault(call.id, position)) != position:
                    path = f"messages[{turn}].tool_calls[{position}]"
                    yield path, f'"{call.id}" is also the id of tool_calls[{earlier}]'


@rule(
    "CONV004",
    "warning",
    on="row",
    bad="user: Hello\nsystem: Be brief.\nassistant: Hello.",
    good="system: Be brief.\nuser: Hello\nassistant: Hello.",
)
def role_order(row: Row) -> Hits:
    """Turns do not come in the order that chat templates expect.

    That is: system messages, then the user and the assistant in turn, with results after calls.
    Some templates raise on any other order, and some trainers skip the row.
    """
    before = None
    for turn, message in enumerate(row.record.messages):
        role = message.role
        if role == "system":
            if before is not None:
                yield f"messages[{turn}]", "a system message comes after the conversation began"
            continue
        if before is None:
            if role == "assistant":
                yield f"messages[{turn}]", "the assistant speaks before any user"
        elif role == before.role != "tool" and not before.tool_calls:
            yield f"messages[{turn}]", f"two {role} turns come in a row"
        elif role == "user" and before.role == "tool":
            yield f"messages[{turn}]", "the user speaks straight after a result"
        before = message


@rule(
    "CONV005",
    "warning",
    on="no_calls",
    blocks=True,
    bad=f"{_ASKED}\n{_HULL}\nweight: 0",
    good=f"{_ASKED}\n{_HULL}",
)
def nothing_to_learn(row: Row) -> Hits:
    """No assistant turn is trained on, or all that are trained on are empty.

    The row adds no token to the loss, or teaches the model to say nothing. A benchmark row need
    not spell out its reply.
    """
    if not row.gold_only and not _has_lesson(row):
        replies = [m for m in row.record.messages if m.role == "assistant"]
        if any(reply.weight for reply in replies):
            yield "messages", "the assistant neither calls nor says anything"
        else:
            yield (
                "messages",
                "every reply has weight 0" if replies else "the assistant never speaks",
            )


@rule("CONV006", "warning", on="row", bad=f"{_ASKED}\n{_HULL}\nresult c1: 06:10", good=_GOOD)
def ends_without_reply(row: Row) -> Hits:
    """The conversation ends on a result or on a user's turn.

    Nothing is learnt from what follows the last reply, and some providers refuse the row.
    """
    messages = row.record.messages
    if messages and (role := messages[-1].role) != "assistant" and _has_lesson(row):
        last = "a result" if role == "tool" else f"a {role} turn"
        yield f"messages[{len(messages) - 1}]", f"the row ends on {last}"


@rule(
    "CONV007",
    "warning",
    on="row",
    bad="user:\nassistant: Hello.",
    good="user: Hello\nassistant: Hello.",
)
def empty_turn(row: Row) -> Hits:
    """A user's turn or a trained reply is empty.

    The text was probably lost in a conversion.
    """
    for turn, message in enumerate(row.record.messages):
        if message.tool_calls or message.reveals or (message.content or "").strip():
            continue
        if message.role == "user" or (message.trained and not row.gold_only and _has_lesson(row)):
            yield f"messages[{turn}]", f"the {message.role} turn is empty"


def _cut_end_marker(row: Row) -> Record | None:
    """Cuts an end-of-turn marker from the end of a reply; the chat template adds its own."""
    messages = list(row.record.messages)
    for turn, message in enumerate(messages):
        text = (message.content or "").rstrip()
        if message.role == "assistant" and _ENDING.fullmatch(
            text, start := max(text.rfind("<"), 0)
        ):
            messages[turn] = replace(message, content=text[:start].rstrip() or None)
            return replace(row.record, messages=tuple(messages))
    return None


@rule(
    "CONV008",
    "warning",
    on="marked",
    fix=_cut_end_marker,
    bad="user: Hello\nassistant: Hello.<|im_end|>",
    good="user: Hello\nassistant: Hello.",
)
def turn_marker(row: Row) -> Hits:
    """A chat template's own marker stands inside a message.

    A tokenizer reads it as the real token, so the turn ends early or another begins inside it. A
    reply that opens ``<think>`` and never closes it counts too: it was cut off in its reasoning.
    """
    for path, text in row.texts():
        if match := _MARKER.search(text):
            yield path, f"the text holds {match[0]}"
    for turn, reply in row.record.trained_turns():
        text = (reply.content or "").lstrip()
        if text.startswith("<think>") and "</think>" not in text:
            yield f"messages[{turn}].content", "the reply opens <think> and never closes it"


@rule(
    "CONV009",
    "error",
    on="mistake",
    bad=f"{_ASKED}\n{_HULL}\nrejected:\n{_HULL.replace('c1', 'c2')}",
    good=f"{_ASKED}\n{_HULL}\nrejected:\nassistant: I cannot help with that.",
)
def identical_pair(row: Row) -> Hits:
    """The two sides of a preference pair are the same.

    It ranks an answer below itself. Call ids, spacing and the order of keys are no difference.
    """
    mistake = row.record.mistake
    if mistake and list(_gist(mistake.messages)) == list(_gist(row.record.messages[mistake.at :])):
        yield "mistake", "the rejected side is the same as the chosen one"


@rule(
    "CONV010",
    "warning",
    on="exchanges",
    bad=f"{_ASKED}\n{_HULL}\nresult c1 from weather: Rain\n{_TOLD}",
    good=f"{_ASKED}\n{_HULL}\nresult c1 from tides: 06:10\n{_TOLD}",
)
def result_of_other_tool(row: Row) -> Hits:
    """A result says that it comes from another tool than the one that was called.

    It probably answers a call that is missing from the row.
    """
    called: dict[str | None, str] = {}
    for turn, message in enumerate(row.record.messages):
        if message.role != "tool":
            called = {call.id: call.name for call in message.tool_calls}
        elif message.name and (name := called.get(message.tool_call_id)):
            said, meant = (re.sub(r"[\W_]", "", text.lower()) for text in (message.name, name))
            if not (said.endswith(meant) or meant.endswith(said)):
                yield (
                    f"messages[{turn}]",
                    f'a result of "{message.name}" answers a call to "{name}"',
                )


def _has_lesson(row: Row) -> bool:
    return any(m.tool_calls or (m.content or "").strip() for _, m in row.record.trained_turns())


def _gist(messages: Sequence[Message]) -> Iterator[object]:
    for message in messages:
        yield message.role, (message.content or "").split()
        yield (message.reasoning_content or "").split()
        yield [(call.name, canonical(call.arguments)) for call in message.tool_calls]
