"""A tool's schema changed after a call was made: ``drift_add_required``, ``drift_enum`` and
``drift_rename``.

The row offers the new schema. The old call stays in the history with weight 0, and all three kinds
lead up to the last turn alike, so only the schema says whether to ask or to call.
"""

import json

from callwright.derive.decision_point import DecisionPoint, derived, numbered
from callwright.derive.english.descriptions import label_of
from callwright.derive.english.words import HOUSEKEEPING, terms
from callwright.derive.grounding import has_fallback, text_of, unused_literals
from callwright.derive.kinds import Draw, Kind
from callwright.derive.kinds.invalid_value import (
    is_a_wish,
    narrowed,
    offering,
    other_options,
    with_schema,
)
from callwright.derive.pool import sample
from callwright.derive.rewriter import label_in
from callwright.derive.verify import check_calls, doubt
from callwright.errors import RowError
from callwright.record import Message, Record, Tool, replace
from callwright.schema import check_call
from callwright.text import name_words

_OUTAGES = (
    "Service unavailable: an upgrade is being rolled out.",
    "The service is down for a scheduled update. Try again shortly.",
    "Maintenance in progress. The request was not processed.",
    "Temporarily offline while a new version is deployed.",
    "Request dropped: the server is restarting after a release.",
)
_SCHEMA_ERRORS = (
    "The arguments do not match the current definition of this tool.",
    "Invalid request: this tool's schema has changed.",
    "Rejected: the request uses an outdated version of the parameters.",
    "Validation failed. See the tool's current parameters.",
)


def add_required(point: DecisionPoint, draw: Draw) -> Record:
    """One of the tool's own optional parameters, which the user left open, becomes required."""
    _, tool, arguments = point.only_call()
    open_ = [
        name
        for name, spec in tool.properties.items()
        if name not in arguments
        and spec.get("type") in ("string", "integer", "number")
        and not ("enum" in spec or has_fallback(spec))
        and HOUSEKEEPING.isdisjoint(name_words(name))
    ]
    if open_ and unused_literals(point.request, arguments.values(), names=True):
        raise RowError("value_can_be_inferred", "the request may hold the new value")
    for name in sample(open_, len(open_), draw.rng):
        label = label_in(point.language, tool, name)
        if label and not terms(label) & terms(text_of(point.record.messages[: point.index])):
            text = point.phrases.say("now_required", draw.rng, label=label)
            reply = Message("assistant", text, no_call="clarify", missing=(name,))
            tools = with_schema(point, tool.properties, [*tool.required, name])
            return _drifted(point, "drift_add_required", tools, reply, draw)
    raise RowError("no_optional_value", "no optional parameter is one that only the user can fill")


def enum(point: DecisionPoint, draw: Draw) -> Record:
    """The option that the user chose is withdrawn."""
    for name, value in point.only_call()[2].items():
        if (options := other_options(point, name)) and is_a_wish(point, value):
            reply = offering(point, "option_withdrawn", name, options, draw)
            return _drifted(point, "drift_enum", narrowed(point, name, options), reply, draw)
    raise RowError("no_enum", "the request names no option that could be withdrawn")


def rename(point: DecisionPoint, draw: Draw) -> Record:
    call, tool, arguments = point.only_call()
    documentation = f"{tool.description} {list(tool.properties.values())}"
    for old in sample(list(arguments), len(arguments), draw.rng):
        new = _other_name(tool, old)
        is_spelled_out = f"`{old}`" in documentation or (not old.isalpha() and old in documentation)
        if new is None or new in tool.properties or is_spelled_out:
            continue
        properties = {new if key == old else key: spec for key, spec in tool.properties.items()}
        tools = with_schema(point, properties, [new if k == old else k for k in tool.required])
        current = {new if key == old else key: value for key, value in arguments.items()}
        reply = Message("assistant", None, (replace(call, arguments=current, accepts=None),))
        return _drifted(point, "drift_rename", tools, reply, draw)
    raise RowError("no_other_name", "no described parameter has a natural second name")


def _other_name(tool: Tool, name: str) -> str | None:
    """The name that its description suggests, or else the same words in the other case style."""
    parts, described = name_words(name), name_words(label_of(tool, name) or "")
    if 0 < len(described) <= 3 and described != parts:
        return "_".join(described)
    if len(parts) < 2 or name not in tool.properties:
        return None
    return parts[0] + "".join(map(str.capitalize, parts[1:])) if "_" in name else "_".join(parts)


def _drifted(
    point: DecisionPoint, kind: str, tools: tuple[Tool, ...], reply: Message, draw: Draw
) -> Record:
    if any(call.name == point.calls[0].name for m in point.history for call in m.tool_calls):
        raise RowError("tool_already_used", "an earlier turn calls the tool")
    if not reply.tool_calls:
        if not point.policy.may_ask:
            raise RowError("own_rules", "the system prompt forbids questions")
        if any(map(point.need.might_be_served_by, point.distractors)):
            raise RowError("another_tool_fits", "an unchanged tool might do, with no need to ask")
    stale, rng, templates = replace(point.answer, weight=0), draw.rng, point.phrases

    def failed(errors: tuple[str, ...]) -> Message:
        content = json.dumps({"error": rng.choice(errors)})
        return Message("tool", content, tool_call_id=point.calls[0].id, is_error=True)

    if rng.random() < 0.55:
        history = [stale, failed(_SCHEMA_ERRORS)]
    else:
        told = Message("assistant", templates.say("report_outage", rng), no_call="answer", weight=0)
        history = [stale, failed(_OUTAGES), told, Message("user", templates.say("try_again", rng))]
    messages = numbered(point.asking(point.request, *history, reply))
    return derived(point.record, kind, tools=tools, messages=messages)


def _check(row: Record, point: DecisionPoint, draw: Draw) -> None:
    check_calls(point.record, point.index)
    (call,) = point.calls
    if (tool := row.tool(call.name)) is None or not check_call(tool, call.arguments):
        raise doubt("the earlier call would still be valid")


KINDS = (
    Kind(
        "drift_add_required",
        "a parameter became required; ask",
        0.004,
        0,
        add_required,
        _check,
        needs_one_call=True,
        abstains=True,
    ),
    Kind(
        "drift_enum",
        "the chosen option is gone; ask",
        0.003,
        0,
        enum,
        _check,
        needs_one_call=True,
        abstains=True,
    ),
    Kind("drift_rename", "a parameter was renamed; use the new name", 0.007, 0, rename, _check),
)
