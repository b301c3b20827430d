"""``invalid_value``: the user gives a value that the schema does not allow, and the gold asks."""

import random
import re
from typing import Any

from callwright.derive.decision_point import DecisionPoint, derived
from callwright.derive.english.words import wordset
from callwright.derive.grounding import is_found, is_said, spans_of, text_of, written
from callwright.derive.kinds import Draw, Kind
from callwright.derive.pool import sample
from callwright.derive.rewriter import label_in
from callwright.derive.verify import doubt
from callwright.errors import RowError
from callwright.record import Json, Message, Record, Tool, replace
from callwright.schema import check_call
from callwright.text import name_words

_MOST_OPTIONS = 6
_CATCH_ALLS = "all any other others both auto custom none"
# Only a setting can be traded for another. Offering corn for the user's wheat helps nobody.
_SETTINGS = wordset("""
    language currency format unit units sort order ordering mode quality priority style resolution
    interval frequency range period timeframe granularity class color colour speed difficulty
""")
_INPUTS = wordset("base from source to target original input")
_STANDARD_OPTIONS = (
    ("English", "Spanish", "French", "German", "Italian", "Japanese", "Portuguese"),
    ("USD", "EUR", "GBP", "JPY", "CAD", "AUD", "CHF"),
    ("json", "xml", "csv", "yaml"),
    ("png", "jpeg", "webp", "svg"),
    ("pdf", "docx", "html", "txt"),
)
# "My two-bedroom flat" states a fact, and no other option can take its place.
_STATES_A_FACT = re.compile(r"\b(?:my|our|his|her|(?:I|we)(?:'m|'re| am| are| have| own))\b", re.I)


def invalid_value(point: DecisionPoint, draw: Draw) -> Record:
    _, tool, arguments = point.only_call()
    if not point.policy.may_ask:
        raise RowError("own_rules", "the system prompt forbids questions")
    for name in sample(list(arguments), len(arguments), draw.rng):
        spec, value = tool.properties.get(name, {}), arguments[name]
        has_range = any(bound is not None for bound in _bounds(spec))
        options = [] if has_range or draw.is_catalogue else other_options(point, name)
        if not (has_range or options) or not is_a_wish(point, value):
            continue
        if (label := label_in(point.language, tool, name)) is None:
            continue
        if has_range:
            return _out_of_range(point, name, label, draw)
        reply = offering(point, "invalid_option", name, options, draw)
        tools, messages = narrowed(point, name, options), point.asking(point.request, reply)
        return derived(point.record, "invalid_value", tools=tools, messages=messages)
    raise RowError("no_enum", "the request names no value that has a range or a list of options")


def is_a_wish(point: DecisionPoint, value: Any) -> bool:
    """Whether the request alone gives the value, once, as something that the user could change."""
    spans = spans_of(value, point.request)
    if len(spans) != 1 or spans_of(value, text_of(point.history)):
        return False
    sentence = re.split(r"[.?!] ", point.request[: spans[0][0]])[-1]
    return not _STATES_A_FACT.search(" ".join(sentence.split()[-4:]))


def _bounds(spec: Json) -> tuple[float | None, float | None]:
    """The schema's range. A list of consecutive whole numbers is one too."""
    options = [str(option) for option in spec.get("enum") or ()]
    if len(options) > 2 and all(option.isascii() and option.isdigit() for option in options):
        low, high = min(map(int, options)), max(map(int, options))
        return (low, high) if high - low + 1 == len(options) else (None, None)
    bounds = [spec.get("minimum"), spec.get("maximum")]
    least, most = (bound if type(bound) in (int, float) else None for bound in bounds)
    return least, most


def _out_of_range(point: DecisionPoint, name: str, label: str, draw: Draw) -> Record:
    _, tool, arguments = point.only_call()
    low, high = _bounds(tool.properties[name])
    ((start, end),) = spans_of(arguments[name], point.request)
    # "1 room" would not agree with another number, and nobody asks for less than nothing.
    if written(arguments[name]) == "1" or (high is None and (low or 0) < 2):
        raise RowError("no_enum", "no value outside the range is plausible")
    value = written(_beyond(low, high, draw.rng))
    key = "invalid_minimum" if high is None else "invalid_maximum" if low is None else None
    slots = {"value": value, "label": label, "low": written(low), "high": written(high)}
    text = point.phrases.say(key or "invalid_range", draw.rng, **slots)
    reply = Message("assistant", text, no_call="clarify", missing=(name,))
    request = f"{point.request[:start]}{value}{point.request[end:]}"
    return derived(point.record, "invalid_value", messages=point.asking(request, reply))


def _beyond(low: float | None, high: float | None, rng: random.Random) -> int:
    if high is None:
        return max(1, int((low or 0) * rng.uniform(0.4, 0.8)))
    is_a_year = 1900 < high < 2100
    return int(high) + rng.randint(1, 3 if is_a_year else max(2, int(abs(high)) // 2))


def other_options(point: DecisionPoint, name: str) -> list[str]:
    """A setting's options without the user's choice, unless one would be the obvious stand-in.

    They are its enum's, or else the rest of the standard set that the value belongs to.
    """
    _, tool, arguments = point.only_call()
    value, parts = arguments[name], name_words(name)
    if not isinstance(value, str) or _SETTINGS.isdisjoint(parts) or _INPUTS.intersection(parts):
        return []
    standard = (each for each in _STANDARD_OPTIONS if value.lower() in map(str.lower, each))
    enum = tool.properties.get(name, {}).get("enum") or next(standard, ())[:4]
    options = [option for option in enum if str(option).lower() != value.lower()]
    if not 2 <= len(options) <= _MOST_OPTIONS or not all(isinstance(o, str) for o in enum):
        return []
    if any(is_said(o, f"{point.request} {_CATCH_ALLS}") or is_found(value, o) for o in options):
        return []
    is_named = label_in(point.language, tool, name) is not None
    return options if is_named and not is_said(value, f"{tool.name} {tool.description}") else []


def offering(
    point: DecisionPoint, template: str, name: str, options: list[str], draw: Draw
) -> Message:
    """The question that offers these options in place of the user's value."""
    _, tool, arguments = point.only_call()
    ((start, end),) = spans_of(arguments[name], point.request)
    text = point.phrases.say(
        template,
        draw.rng,
        value=f'"{point.request[start:end]}"',
        label=label_in(point.language, tool, name),
        options=point.phrases.listed([f'"{option}"' for option in options], "or"),
    )
    return Message("assistant", text, no_call="clarify", missing=(name,))


def narrowed(point: DecisionPoint, name: str, options: list[str]) -> tuple[Tool, ...]:
    """The old description may list the old options, and a default would answer the question."""
    (tool,) = point.needed
    label = label_in(point.language, tool, name) or name
    spec = {"type": "string", "description": label[0].upper() + label[1:], "enum": options}
    return with_schema(point, {**tool.properties, name: spec}, list(tool.required))


def with_schema(point: DecisionPoint, properties: Json, required: list[str]) -> tuple[Tool, ...]:
    """The row's tools, with other parameters for the one that is called."""
    (tool,) = point.needed
    needs = {"required": required} if required else {}
    changed = replace(tool, parameters={**tool.parameters, "properties": properties, **needs})
    return tuple([changed if each.name == tool.name else each for each in point.tools])


def _check(row: Record, point: DecisionPoint, draw: Draw) -> None:
    """The schema's own validator must reject the call that the request spells out."""
    call, _, arguments = point.only_call()
    (name,), request = row.messages[-1].missing, row.messages[-2].content or ""
    ((start, end),) = spans_of(value := arguments[name], point.request)
    if request != point.request:
        said = request[start : len(request) - len(point.request) + end]
        value = said if isinstance(value, str) else int(said)
    tool = row.tool(call.name)
    if tool is None or not check_call(tool, arguments | {name: value}):
        raise doubt("the schema allows the value")


KINDS = (
    Kind(
        "invalid_value",
        "a value is outside its enum or range; ask for another",
        0.005,
        0.008,
        invalid_value,
        _check,
        needs_one_call=True,
        abstains=True,
    ),
)
