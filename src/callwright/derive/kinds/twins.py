"""The same example with its tools written another way: ``format_twin`` and ``masked_twin``.

Refusals and questions get twins as calls do, or the style would predict the answer.
"""

import re
from collections.abc import Iterable, Mapping

from callwright.derive.decision_point import DecisionPoint, derived, last_point
from callwright.derive.english.words import terms
from callwright.derive.grounding import arguments_of
from callwright.derive.kinds import Draw, Kind
from callwright.derive.verify import doubt
from callwright.errors import RowError
from callwright.record import (
    Call,
    Json,
    Message,
    Record,
    Tool,
    ToolStyle,
    canonical,
    replace,
    with_open_tools,
)
from callwright.text import name_words

_STYLES: tuple[ToolStyle, ...] = ("python", "xml", "compact")
_TWINNED = (
    "source",
    "synth",
    "no_tool",
    "out_of_scope",
    "direct_answer",
    "missing_arg",
    "over_refusal",
    "partial_parallel",
)
_HOLDS_NAMES = re.compile(rb'"(?:properties|\$ref|dependentRequired|dependencies)"')


def format_twin(point: DecisionPoint, draw: Draw) -> Record:
    _check_twinnable(record := point.record)
    if record.tool_style != "json":
        raise RowError("already_styled", "the tools are not documented as JSON")
    return derived(record, "format_twin", tool_style=draw.rng.choice(_STYLES))


def masked_twin(point: DecisionPoint, draw: Draw) -> Record:
    """Tools become ``func_N`` and parameters ``arg_N``, so that only descriptions can guide."""
    _check_twinnable(point.record)
    record = with_open_tools(point.record)
    *prompt, answer = record.messages
    if not answer.trained or any(message.tool_calls for message in prompt):
        raise RowError("several_turns", "earlier calls and results may hold the old names")
    _check_described(record.tools)
    order = draw.rng.sample(range(len(record.tools)), len(record.tools))
    names = {tool.name: f"func_{n}" for tool, n in zip(record.tools, order, strict=True)}
    keys = {t.name: {key: f"arg_{n}" for n, key in enumerate(t.properties)} for t in record.tools}
    tools = tuple(_masked_tool(tool, names[tool.name], keys[tool.name]) for tool in record.tools)
    messages = (*prompt, _masked_answer(answer, names, keys))
    left = " ".join(
        [*(bytes(t.json).decode() for t in tools), *(m.content or "" for m in messages)]
    )
    left += str([call.arguments for call in messages[-1].tool_calls])
    if _mentions(left, names, (key for own in keys.values() for key in own)):
        raise RowError("names_in_text", "a description or a message spells out an old name")
    return derived(record, "masked_twin", tools=tools, messages=messages)


def _check_twinnable(record: Record) -> None:
    if record.kind not in _TWINNED or record.mistake or any(m.reveals for m in record.messages):
        raise RowError("already_derived", "the row is not a plain example")
    if not record.tools:
        raise RowError("no_tools", "the row offers no tools")


def _check_described(tools: tuple[Tool, ...]) -> None:
    """Descriptions suffice if each says something, and no two say the same."""
    if not _are_telling([tool.description for tool in tools], least=2):
        raise RowError("descriptions_too_thin", "the descriptions do not tell the tools apart")
    for tool in tools:
        described = [str(spec.get("description", "")) for spec in tool.properties.values()]
        if not _are_telling(described, least=1) or not set(tool.required) <= tool.properties.keys():
            raise RowError("descriptions_too_thin", "a parameter is known only by its name")
        rest = canonical([*tool.properties.values(), *(tool.parameters.keys() - {"properties"})])
        if _HOLDS_NAMES.search(rest.replace(b"'", b'"').replace(b'\\"', b'"')):
            raise RowError("nested_names", "the schema has names below its top level")


def _are_telling(descriptions: list[str], least: int) -> bool:
    distinct = {text.casefold() for text in descriptions}
    return len(distinct) == len(descriptions) and all(len(terms(d)) >= least for d in descriptions)


def _masked_tool(tool: Tool, name: str, keys: Mapping[str, str]) -> Tool:
    parameters: Json = {key: value for key, value in tool.parameters.items() if key != "title"}
    parameters["properties"] = {
        keys[key]: {word: value for word, value in spec.items() if word != "title"}
        for key, spec in tool.properties.items()
    }
    if tool.required:
        parameters["required"] = [keys[key] for key in tool.required]
    return Tool(name, tool.description, parameters)


def _masked_answer(
    answer: Message, names: Mapping[str, str], keys: Mapping[str, Mapping[str, str]]
) -> Message:
    if answer.decision == "no_call" or answer.reasoning_content:
        raise RowError("names_in_text", "free text may refer to the tools by name")
    calls = []
    for call in answer.tool_calls:
        own, arguments = keys[call.name], arguments_of(call)
        if call.accepts or not arguments.keys() <= own.keys():
            raise RowError("nested_names", "the call has names that the schema does not declare")
        calls.append(Call(names[call.name], {own[k]: v for k, v in arguments.items()}, call.id))
    # Which tool a question is about is not recorded, so its parameter cannot be renamed.
    return replace(answer, tool_calls=tuple(calls), missing=())


def _mentions(text: str, tools: Iterable[str], parameters: Iterable[str]) -> bool:
    """Whether a tool's name, or a parameter's that is more than a plain word, is in the text."""
    marked = [key if len(name_words(key)) > 1 else f"`{key}`" for key in parameters]
    present = filter(text.__contains__, (*tools, *marked))
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in present)


def _check(row: Record, point: DecisionPoint, draw: Draw) -> None:
    def answer(record: Record) -> list[object]:
        turns = [turn for _, turn in record.trained_turns()]
        return [(t.decision, [[*arguments_of(c).values()] for c in t.tool_calls]) for t in turns]

    if answer(row) != answer(point.record):
        raise doubt("the twin's answer differs from its original's")


KINDS = tuple(
    Kind(make.__name__, summary, 0.015, 0, make, _check, last_point, is_twin=True)
    for make, summary in (
        (format_twin, "tools as Python, XML or a compact list"),
        (masked_twin, "names hidden, descriptions kept"),
    )
)
