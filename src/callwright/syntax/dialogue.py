"""Syntaxes that lay out a whole reply: runs of headed messages, and ReAct's labelled lines."""

import re

from callwright.record import Call
from callwright.syntax.literals import BrokenError, expected, read_value, skip_space
from callwright.syntax.marked import SECTIONS, block, named
from callwright.syntax.scan import Scan

HARMONY = (
    r"<\|start\|>|<\|channel\|>"
    r"|(?<!\S)to=(?:[^\s<]{1,200}+(?=\s*+(?:json\s*+)?<\|)|[^\n<]{1,200}+(?=<\|message\|>))"
)
INKLING_CALL = "<|content_invoke_tool_json|>"
INKLING = (
    r"(?:<\|message_model\|>)?<\|content_(?:thinking|text)\|>"
    rf"|(?:(?:<\|message_model\|>|\A)[^\n<]{{0,200}}+)?{re.escape(INKLING_CALL)}"
)
REACT = r"^Action(?: \d+)?:(?=[^\n]{1,200}+\s*+Action Input)"

_HEADER = re.compile(r"(.{0,400}?)<\|message\|>", re.DOTALL)
_RECIPIENT = re.compile(r"\bto=([^\s<]+)")
_MESSAGE_END = re.compile(r"<\|(?:end|call|return|eom|eot)\|>|(?=<\|start\|>)|\Z")
# Muse addresses its reasoning and its prose, as it does a call.
_NOT_TOOLS = ("self", "user", "commentary")
_INKLING_END = re.compile(r"<\|end_message\|>|(?=<\|content_model_end_sampling\|>)|\Z")
_ACTION = re.compile(r"[^:]*:([^\n]*+)\s*+Action Input(?: \d+)?:[ \t]*+(?:\s*+```(?:json)?)?")
_AFTER_ACTION = re.compile(r"\s*+(?:```)?\s*+(Observation(?: \d+)?:)?")
_LINE = re.compile(r"[^\n]*+")


def harmony(scan: Scan, at: int) -> int:
    """One message of gpt-oss or Muse. The recipient may stand before or after the channel."""
    text = scan.text
    header = _HEADER.match(text, at)
    named_one = _RECIPIENT.search(header[1] if header else text[at : at + 400])
    recipient = named_one[1] if named_one else ""
    if recipient == "assistant":  # a tool's result, so the model's turn is over
        return len(text)
    to_tool = recipient not in ("", *_NOT_TOOLS)
    if header is None:
        if to_tool:
            raise expected("<|message|>", text, len(text))
        return len(text)
    at = header.end()
    thinking = recipient == "self" or (not to_tool and "analysis" in header[1])
    if not thinking and text.startswith(tuple(SECTIONS), skip_space(text, at)):
        return at
    if to_tool or (recipient in scan.schemas and text.startswith("{", at)):
        at = named(scan, recipient.removeprefix("functions."), at)
    end = _MESSAGE_END.search(text, at)
    assert end is not None
    (scan.thoughts if thinking else scan.prose).append(text[at : end.start()])
    return len(text) if end[0] in ("<|return|>", "<|eot|>") else end.end()


def inkling(scan: Scan, header: str, at: int) -> int:
    """One message, whose header says what it holds. A call's JSON repeats the header's name."""
    if header.endswith(INKLING_CALL):
        at = block(scan, at)
    end = _INKLING_END.search(scan.text, at)
    assert end is not None
    kept = scan.thoughts if header.endswith("<|content_thinking|>") else scan.prose
    kept.append(scan.text[at : end.start()])
    return end.end()


def react(scan: Scan, at: int) -> int:
    """``Action:`` and ``Action Input:``. An observation after them is the model's invention."""
    text = scan.text
    if not (action := _ACTION.match(text, at)):
        raise expected("Action Input:", text, at)
    if scan.prose and scan.prose[-1].lstrip().startswith("Thought:"):
        scan.thoughts.append(scan.prose.pop().lstrip().removeprefix("Thought:"))
    name, at = action[1].strip(), skip_space(text, action.end())
    at = (named if text.startswith("{", at) else _sole_argument)(scan, name, at)
    after = _AFTER_ACTION.match(text, at)
    return len(text) if after is None or after[1] else after.end()


def _sole_argument(scan: Scan, name: str, at: int) -> int:
    """ReAct's first form: a tool of one parameter takes the rest of the line."""
    declared = scan.schemas.get(name, {}).get("properties")
    line = _LINE.match(scan.text, at)
    if not isinstance(declared, dict) or len(declared) != 1 or not line or not line[0]:
        raise expected("an object", scan.text, at)
    try:
        value, end = read_value(line[0], 0)
    except BrokenError:
        value, end = None, 0
    whole = end == len(line[0].rstrip())
    scan.calls.append(Call(name, {next(iter(declared)): value if whole else line[0].strip()}))
    return line.end()
