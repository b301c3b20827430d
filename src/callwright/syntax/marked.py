"""Calls that a marker announces, one reader for each family.

A reader starts after its marker, adds what it finds to the scan, and returns the offset at which
the scan goes on. It raises ``BrokenError`` if the marker is not followed by a whole call.
"""

import re
from collections.abc import Callable, Container
from typing import NamedTuple

from callwright.record import Call, Json, replace
from callwright.record.loose import as_object
from callwright.syntax import pythonic
from callwright.syntax.literals import BrokenError, expected, read_value, skip_space
from callwright.syntax.scan import Scan
from callwright.syntax.shapes import to_arguments, to_calls
from callwright.syntax.untyped import decoded, typed


class _Elements(NamedTuple):
    """A syntax that gives each argument its own element, with the value as bare text."""

    opener: re.Pattern[str]
    closer: re.Pattern[str]
    """A closing tag counts only before the next element or the end, as values may hold it."""
    end: re.Pattern[str]
    padded: bool = False
    """Whether a newline stands on each side of a value."""


_QWEN = _Elements(
    re.compile(r"\s*+<parameter=([^>\n]{1,200})>"),
    re.compile(r"</parameter>(?=\s*+(?:<parameter=|</function|\Z))"),
    re.compile(r"\s*+</function(?:>|\Z)"),
    padded=True,
)
_GLM = _Elements(
    re.compile(r"\s*+<arg_key>([^<]{1,200})</arg_key>\s*+<arg_value>"),
    re.compile(r"</arg_value>(?=\s*+(?:<arg_key>|</tool_call>|\Z))"),
    re.compile(r"\s*+(?=</tool_call>)"),
)
_PREFIXES = ("", "｜DSML｜", "｜DSML｜ ", "atem:")
_PREFIX = f"(?:{'|'.join(_PREFIXES)})"
_INVOKE = _Elements(
    re.compile(
        rf'\s*+<{_PREFIX}parameter name="([^"\n]{{1,200}})"'
        r'(?: string="(?P<string>true|false)")?[^>\n]{0,40}>'
    ),
    re.compile(rf"</{_PREFIX}parameter>(?=\s*+(?:</?{_PREFIX}(?:parameter |invoke>)|\Z))"),
    re.compile(rf"\s*+</{_PREFIX}invoke>"),
)

_FUNCTION = re.compile(r"([^>\n]{1,200})>")
_INVOKED = re.compile(r'([^"\n]{1,200})">')
_GLM_NAME = re.compile(r"([^\s<{\[(][^\n<{]{0,200}+)(?=\s*+(?:<arg_key>|</tool_call>))")
_MISTRAL = re.compile(r"\s*+([^\[\]{\n]{1,200})(?:\[CALL_ID\](\w{1,64}))?(?:\[ARGS\]|(?=\{))")
_DEEPSEEK = re.compile(
    r"\s*+(?:function<｜tool▁sep｜>([^\n{]{1,200})\s*+```(?:json)?|([^<\n]{1,200})<｜tool▁sep｜>)"
)
_KIMI = re.compile(
    r"\s*+(?:functions\.)?([^<\n]{1,200}?)(?::\d+)?\s*<\|tool_call_argument_begin\|>"
)
_GEMMA = re.compile(r"\s*+call:([^{\n]{1,200})(?=\{)")
_GLAIVE = re.compile(r"""\s*+\{\s*+"name":\s*+"([^"]{1,200})",\s*+"arguments":\s*+'(?=\s*+\{)""")
_GLAIVE_END = re.compile(r"\s*+'\s*+\}")
_ENTITIES = {"&amp;": "&", "&quot;": '"', "&#39;": "'", "&lt;": "<", "&gt;": ">"}
_ENTITY = re.compile("|".join(_ENTITIES))
# Hermes's own data has a backslash and an n where it means a newline.
_GAP = re.compile(r"(?:[\s,;]|\\n|```(?:json|python)?(?!\w))*+")


def block(scan: Scan, at: int) -> int:
    """Whatever one pair of call tags may hold: JSON values, Python calls, or elements."""
    text = scan.text
    at = skip_space(text, at, _GAP)
    if text.startswith(("<function=", '<invoke name="', "<tool_call>"), at):
        return at
    if pythonic.name_at(text, skip_space(text, at + text.startswith("[", at)), scan.schemas):
        calls, at = pythonic.read_calls(text, at, scan.schemas)
        scan.calls += calls
        return skip_space(text, at, _GAP)
    if name := _GLM_NAME.match(text, at):
        return _elements(scan, name[1].strip(), name.end(), _GLM)
    if not text.startswith(("{", "["), at):
        raise expected("a call", text, at)
    calls = []
    while text.startswith(("{", "["), at) and not text.startswith("[TOOL_CALLS]", at):
        value, end = read_value(text, at)
        calls += to_calls(value, scan.schemas, end)
        at = skip_space(text, end, _GAP)
    if text.startswith(("}", "]", '"'), at):
        raise expected("the end of the call", text, at)
    scan.calls += calls
    return at


def python_tag(scan: Scan, at: int) -> int:
    """Llama 3, whose built-in tools are called as ``brave_search.call(query=...)``."""
    first = len(scan.calls)
    at = block(scan, at)
    scan.calls[first:] = [
        call if call.name in scan.schemas else replace(call, name=call.name.removesuffix(".call"))
        for call in scan.calls[first:]
    ]
    return at


def function(scan: Scan, at: int) -> int:
    """Qwen3-Coder and OpenHands, and Llama 3.1's ``<function=name>{...}</function>``."""
    name = _must(_FUNCTION, "a name and '>'", scan.text, at)
    if scan.text.startswith("{", skip_space(scan.text, name.end())):
        at = named(scan, name[1], name.end())
        closer = _QWEN.end.match(scan.text, at)
        return closer.end() if closer else at
    return _elements(scan, name[1].strip().strip('"'), name.end(), _QWEN)


def invoke(scan: Scan, at: int) -> int:
    name = _must(_INVOKED, "a name", scan.text, at)
    return _elements(scan, _unescaped(name[1], scan.schemas), name.end(), _INVOKE)


def mistral(scan: Scan, at: int) -> int:
    if scan.text.startswith(("[", "{"), skip_space(scan.text, at)):
        return block(scan, at)
    name = _must(_MISTRAL, "a name and [ARGS]", scan.text, at)
    return named(scan, name[1], name.end(), name[2] or "")


def deepseek(scan: Scan, at: int) -> int:
    name = _must(_DEEPSEEK, "a name and its separator", scan.text, at)
    return skip_space(scan.text, named(scan, name[1] or name[2], name.end()), _GAP)


def kimi(scan: Scan, at: int) -> int:
    name = _must(_KIMI, "a name and its separator", scan.text, at)
    return named(scan, name[1], name.end())


def gemma(scan: Scan, at: int) -> int:
    name = _must(_GEMMA, "call:NAME{", scan.text, at)
    arguments, at = read_value(scan.text, name.end(), "gemma")
    scan.calls.append(Call(name[1].strip(), arguments))
    return at


def glaive(scan: Scan, at: int) -> int:
    """The arguments are JSON inside single quotes, with no escaping of apostrophes."""
    if not (name := _GLAIVE.match(scan.text, at)):
        return block(scan, at)
    arguments, at = read_value(scan.text, name.end())
    at = _must(_GLAIVE_END, "the end of the call", scan.text, at).end()
    scan.calls.append(Call(name[1], arguments))
    return at


def named(scan: Scan, name: str, at: int, id: str = "") -> int:
    """A call whose name is known, and whose arguments start at ``at``."""
    value, at = read_value(scan.text, at)
    if scan.text.startswith(("{", "}"), after := skip_space(scan.text, at)):
        raise expected("the end of the call", scan.text, after)
    scan.calls.append(Call(name.strip(), to_arguments(value, at), id))
    return at


def _elements(scan: Scan, name: str, at: int, syntax: _Elements) -> int:
    text, arguments, parameters = scan.text, Json(), scan.schemas.get(name, {})
    while opener := syntax.opener.match(text, at):
        key = _unescaped(opener[1].strip(), as_object(parameters.get("properties")))
        closer = syntax.closer.search(text, opener.end())
        value = text[opener.end() : closer.start()] if closer else ""
        if not closer or "\n<parameter=" in value or "\n<arg_key>" in value:
            raise BrokenError(f'the value of "{key}" is never closed', opener.end())
        if syntax.padded:
            value = value.removeprefix("\n").removesuffix("\n")
        if said := opener.groupdict().get("string"):  # DeepSeek's own word outranks the schema
            arguments[key] = value if said == "true" else decoded(value)
        else:
            arguments[key] = typed(value, parameters, key)
        at = closer.end()
    at = _must(syntax.end, "an argument or the closing tag", text, at).end()
    scan.calls.append(Call(name, arguments))
    return at


def _unescaped(name: str, offered: Container[str]) -> str:
    """Muse writes names as XML attributes."""
    return name if name in offered else _ENTITY.sub(lambda found: _ENTITIES[found[0]], name)


def _must(pattern: re.Pattern[str], what: str, text: str, at: int) -> re.Match[str]:
    if match := pattern.match(text, at):
        return match
    raise expected(what, text, skip_space(text, at))


class Family(NamedTuple):
    read: Callable[[Scan, int], int]
    closer: str = ""


FAMILIES = {
    "<tool_call>": Family(block, "</tool_call>"),
    "<tool_calls>": Family(block, "</tool_calls>"),
    "<TOOLCALL>": Family(block, "</TOOLCALL>"),
    "<function_call>": Family(block, "</function_call>"),
    "<function_calls>": Family(block, "</function_calls>"),
    "<call>": Family(block, "</call>"),
    "<|tool_call|>": Family(block, "<|/tool_call|>"),
    "<|tool_call_start|>": Family(block, "<|tool_call_end|>"),
    "<|python_start|>": Family(block, "<|python_end|>"),
    "<|action_start|><|plugin|>": Family(block, "<|action_end|>"),
    "<|python_tag|>": Family(python_tag),
    "<function=": Family(function, "</function>"),
    **{f'<{prefix}invoke name="': Family(invoke, f"</{prefix}invoke>") for prefix in _PREFIXES},
    "[TOOL_CALLS]": Family(mistral),
    "<｜tool▁call▁begin｜>": Family(deepseek, "<｜tool▁call▁end｜>"),
    "<|tool_call_begin|>": Family(kimi, "<|tool_call_end|>"),
    "<|tool_call>": Family(gemma, "<tool_call|>"),
    "<start_function_call>": Family(gemma, "<end_function_call>"),
    "<functioncall>": Family(glaive, "</functioncall>"),
}

SECTIONS = {
    "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",
    "<|tool_calls_section_begin|>": "<|tool_calls_section_end|>",
    "<minimax:tool_call>": "</minimax:tool_call>",
    **{
        f"<{prefix}{name}>": f"</{prefix}{name}>"
        for prefix in _PREFIXES[1:]
        for name in ("function_calls", "tool_calls", "calls")
    },
}
"""Markers around a run of calls that have markers of their own."""
