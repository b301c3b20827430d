"""Each trained turn as the prompt that a model is served, and the reply that it must write."""

import dataclasses
import re
from collections.abc import Iterator
from typing import NamedTuple

from callwright.errors import RowError
from callwright.record import Call, Record, Tool, replace
from callwright.render import checks
from callwright.render.checks import Changes
from callwright.render.probing import after_shared
from callwright.render.setup import Setup
from callwright.render.template import Template
from callwright.syntax.styles import tools_into_prompt

_SHOWN = 60
_OPENING = 24
_EMPTY_THOUGHT = re.compile(r"\s*(?:<think>\s*</think>|<\|channel>thought\s*<channel\|>)\s*")


class Exchange(NamedTuple):
    prompt: str
    reply: str
    """With its end-of-turn token, and nothing after that."""
    tools: tuple[Tool, ...]
    path: str
    calls: bool
    otherwise: str | None
    """The reply with the opposite decision, if ``Setup.forks`` asks and there is one."""


def exchanges(record: Record, setup: Setup, changes: Changes) -> Iterator[Exchange]:
    """The checked text of each trained turn, for a record that ``lesson`` has marked."""
    for index, turn in enumerate(record.messages):
        path = f"messages[{index}]"
        try:
            if turn.trained:
                yield _exchange(record, index, setup, changes)
            elif turn.tool_calls and index:
                # A turn that is only context teaches too, so it may not lose a call either.
                prompt, whole = _texts(served(record, index), setup.template)
                checks.check_calls(after_shared(prompt, whole), turn, record.tools)
        except RowError as error:
            raise RowError(error.reason, error.message, error.path or path) from None


def served(record: Record, index: int) -> Record:
    """The record up to ``messages[index]``, with the tools on offer then, in their style."""
    turns = record.messages[: index + 1]
    return tools_into_prompt(
        replace(record, tools=record.tools_at(index), messages=turns, mistake=None)
    )


def _exchange(record: Record, index: int, setup: Setup, changes: Changes) -> Exchange:
    seen, path = served(record, index), f"messages[{index}]"
    before, turn, offered = seen.messages[:-1], seen.messages[-1], record.tools_at(index)
    prompt, whole = _texts(seen, setup.template)
    checks.check_context(prompt, before, len(before) - index, changes)
    checks.check_tools(prompt, before, seen.tools, changes)
    if whole.startswith(prompt):
        reply = whole[len(prompt) :]
    else:
        reply = _reply_by_itself(seen, setup.template, prompt, whole)
        checks.note(changes, "served_prompt", path)
    reply = (setup.endings.calls if turn.tool_calls else setup.endings.text).close(reply)
    checks.check_calls(reply, turn, offered)
    checks.check_words(reply, turn, path, changes)
    otherwise = _otherwise(seen, offered[0], setup, prompt) if setup.forks and offered else None
    return Exchange(prompt, reply, offered, path, bool(turn.tool_calls), otherwise)


def _otherwise(seen: Record, tool: Tool, setup: Setup, prompt: str) -> str | None:
    """The last turn with its calls taken away, or with a call in the place of its text."""
    turn, template = seen.messages[-1], setup.template
    if turn.tool_calls:
        other = replace(turn, content=turn.content or "No.", tool_calls=())
    else:
        other = replace(turn, content=None, tool_calls=(Call(tool.name, {}, "call_0"),))
    seen = replace(seen, messages=(*seen.messages[:-1], other))
    try:
        whole = template.render(seen.messages, seen.tools, prompt=False)
        if whole.startswith(prompt):
            return whole[len(prompt) :]
        return _reply_by_itself(seen, template, prompt, whole)
    except RowError:
        return None


def _texts(seen: Record, template: Template) -> tuple[str, str]:
    return (
        template.render(seen.messages[:-1], seen.tools, prompt=True),
        template.render(seen.messages, seen.tools, prompt=False),
    )


def _reply_by_itself(seen: Record, template: Template, prompt: str, whole: str) -> str:
    """The reply, where the template prints its prompt in one way to serve and another to train."""
    turn, rest = seen.messages[-1], after_shared(prompt, whole)
    served_only = prompt[len(whole) - len(rest) :]
    # The larger Gemma 4 models are served an empty thought, which a finished turn does not show.
    if _EMPTY_THOUGHT.fullmatch(served_only) and not turn.reasoning_content:
        return rest
    # gpt-oss drops the reasoning of earlier calls as soon as the answer follows them.
    bare = (
        replace(each, reasoning_content=None, content=None if each.tool_calls else each.content)
        for each in seen.messages[:-1]
    )
    bare_prompt, bare_whole = _texts(replace(seen, messages=(*bare, turn)), template)
    reply = bare_whole[len(bare_prompt) :]
    opening = bare_prompt[-_OPENING:]
    if bare_whole.startswith(bare_prompt) and prompt.endswith(opening) and whole.endswith(reply):
        return reply
    raise RowError(
        "prompt_mismatch",
        f"the served prompt has {served_only[:_SHOWN]!r} where the trained text has "
        f"{rest[:_SHOWN]!r}{_advice(seen, template)}",
    )


def _advice(seen: Record, template: Template) -> str:
    for value in (False, True):
        variables = {**template.variables, "enable_thinking": value}
        prompt, whole = _texts(seen, dataclasses.replace(template, variables=variables))
        if whole.startswith(prompt):
            return f"; they agree with --template-arg enable_thinking={str(value).lower()}"
    return ""
