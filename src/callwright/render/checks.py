"""Whether rendered text still says what the record says. Each check raises ``RowError``."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from callwright.errors import RowError, clipped
from callwright.record import Call, Message, Tool, canonical
from callwright.syntax import parse_calls

Changes = dict[str, str]
"""What was lost or altered in a row that was kept: a key of ``CHANGES``, and the particulars."""

CHANGES = {
    "split": "became several samples, as the template rewrites history or tools arrive later",
    "dropped_tools": "lost distractor tools in order to fit",
    "text_beside_calls": "the template drops the text of a turn that makes calls",
    "reasoning": "the template drops the reasoning of a trained turn",
    "earlier_reasoning": "the template drops the reasoning of a turn that is only context",
    "tool_details": "the template drops a description, a parameter or an enum value",
    "served_prompt": "the template prints a prompt differently once the reply follows it",
    "token_boundary": "a reply is tokenised apart from its prompt, as when it is served",
    "call_labels": "no template prints the labels by which nested calls refer to each other",
    "result_order": "results were put in the order of their calls",
    "trailing_turns": "turns after the last trained one were left out",
    "untrained_turns": "an empty reply, or one with no prompt, is not trained",
    "secrets": "credentials or personal data got made-up values, as a model would memorise them",
    "rejected_side": "SFT trained the chosen side of a pair, and left out the other",
}

_SHOWN = 160


def note(changes: Changes, name: str, path: str) -> None:
    """Add a place to those that a change touched."""
    places = changes[name].split(", ") if name in changes else []
    if path not in places:
        changes[name] = ", ".join([*places, path])


def check_calls(reply: str, turn: Message, tools: Sequence[Tool]) -> None:
    """The reply's calls must parse back to the turn's, in order, value and type."""
    parsed, gold = parse_calls(reply, tools), turn.tool_calls
    if parsed.errors:
        raise RowError("calls_differ", f"the rendered reply does not parse: {parsed.errors[0]}")
    if len(parsed.calls) != len(gold):
        message = f"calls in the turn: {len(gold)}; read back from its text: {len(parsed.calls)}"
        if not parsed.calls and " " in gold[0].name:
            message += f'. This syntax may not allow the spaces in "{gold[0].name}"'
        raise RowError("calls_differ", message)
    for wanted, found in zip(gold, parsed.calls, strict=True):
        if wanted.name != found.name or canonical(wanted.arguments) != canonical(found.arguments):
            raise RowError("calls_differ", _difference(wanted, found))


def check_words(reply: str, turn: Message, path: str, changes: Changes) -> None:
    """A reply's text must be there. Text beside calls, and reasoning, may go if that is said."""
    if not _holds(reply, turn.content):
        if not turn.tool_calls:
            raise RowError("text_lost", "the template drops or alters the text of this reply")
        note(changes, "text_beside_calls", path)
    if not _holds(reply, turn.reasoning_content):
        note(changes, "reasoning", path)


def check_context(prompt: str, before: Sequence[Message], shift: int, changes: Changes) -> None:
    """What was said before a reply must be in its prompt. ``shift`` corrects the indexes."""
    for index, turn in enumerate(before):
        path = f"messages[{max(0, index - shift)}]"
        if not _holds(prompt, turn.content):
            if not turn.tool_calls:
                message = f"the template leaves this {turn.role} turn out of a later prompt"
                raise RowError("text_lost", message, path)
            if not turn.trained:
                note(changes, "text_beside_calls", path)
        if not turn.trained and not _holds(prompt, turn.reasoning_content):
            note(changes, "earlier_reasoning", path)


def check_tools(
    prompt: str, before: Sequence[Message], tools: Sequence[Tool], changes: Changes
) -> None:
    """Each tool must be named in the prompt more often than the conversation itself names it."""
    said = "\n".join(turn.content or "" for turn in before if turn.role in ("system", "user"))
    for tool in tools:
        if all(prompt.count(n) <= said.count(n) for n in (tool.name, *_escaped(tool.name))):
            raise RowError("tool_missing", f'the template leaves out the tool "{tool.name}"')
        if "tool_details" not in changes:
            details = (tool.description, *_details(tool.parameters))
            if lost := next((text for text in details if not _holds(prompt, text)), None):
                changes["tool_details"] = f"{tool.name}: {clipped(lost, _SHOWN)}"


def _details(schema: Any) -> Iterator[str]:
    """The names, descriptions and enum values below a schema."""
    if not isinstance(schema, dict):
        return
    properties, definitions = schema.get("properties"), schema.get("$defs")
    inner = [schema.get("items"), *(definitions.values() if type(definitions) is dict else ())]
    for key in ("anyOf", "oneOf", "allOf", "enum"):
        inner += schema[key] if isinstance(schema.get(key), list) else ()
    for name, spec in properties.items() if isinstance(properties, dict) else ():
        inner += [name, spec, spec.get("description") if isinstance(spec, dict) else None]
    for each in inner:
        if isinstance(each, str):
            yield each
        else:
            yield from _details(each)


def _holds(rendered: str, text: str | None) -> bool:
    """Whether the text is there: as it is, quoted as JSON, or with other spacing."""
    if not text or (text := text.strip()) in rendered:
        return True
    if any(spelling in rendered for spelling in _escaped(text)):
        return True
    return "".join(text.split()) in "".join(rendered.split())


def _escaped(text: str) -> Iterator[str]:
    return (json.dumps(text, ensure_ascii=ascii)[1:-1] for ascii in (False, True))


def _difference(wanted: Call, found: Call) -> str:
    one, other = wanted.arguments, found.arguments
    if wanted.name != found.name or isinstance(one, str) or isinstance(other, str):
        return f'a call of "{wanted.name}" is read back as one of "{found.name}"'
    for key in one | other:
        was, now = (canonical(x[key]).decode() if key in x else "nothing" for x in (one, other))
        if was != now:
            break
    was, now = clipped(was, _SHOWN), clipped(now, _SHOWN)
    return f'"{key}" of "{wanted.name}" is {was}, and is read back as {now}'
