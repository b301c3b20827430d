"""One call against one gold call, with the quirks of the official rules fixed.

A value is judged by what it means. The gold decides where it disagrees with the tool's schema.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

from callwright.record import Json, as_object
from callwright.scoring.bfcl import checking
from callwright.scoring.bfcl.categories import Language
from callwright.scoring.bfcl.checking import Options
from callwright.scoring.bfcl.decoding import literal
from callwright.scoring.bfcl.java_js import java_value, js_value, unquoted
from callwright.scoring.bfcl.outputs import Failure, Undecodable

_TOLERANCE = 1e-6
_MEANINGLESS = re.compile(
    r"""(?x)
      (?<!\d)[ ,]+ | [ ,]++(?!\d)          # spaces and commas, unless they part two numbers
    | \.(?!\d) | _                         # full stops, but not decimal points
    | (?<=[^\W\d]{2})-(?=[^\W\d]{2})       # hyphens between words, but not minus signs
    """
)
_SEPARATORS = re.compile(r"[ ,]++")
_SUFFIXED = re.compile(r"(-?[\d.]+(?:[eE][+-]?\d+)?)[lLfFdDn]")
_JAVA_LIST = re.compile(r"(?:Arrays\.asList|List\.of)\((.*)\)", re.DOTALL)
_JS_WORDS = re.compile(r"""("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')|(?<![\w.])([A-Za-z_$][\w$.]*)""")
_PYTHON_WORDS = {"true": "True", "false": "False", "null": "None"}


def fold(text: str) -> str:
    """Text less its case and the punctuation that carries no meaning."""
    text = _SEPARATORS.sub(lambda gap: "," if "," in gap[0] else " ", text)
    return _MEANINGLESS.sub("", text).replace("**", "^").replace("'", '"').casefold()


def check_arguments(
    arguments: Json, gold: dict[str, Options], parameters: Json, language: Language
) -> Failure | None:
    properties = parameters.get("properties", {})
    # A few rows list no option at all, where they mean an empty list.
    gold = {name: options or [[], ""] for name, options in gold.items()}
    required = [name for name in parameters.get("required", ()) if name in gold]
    for name in required:
        if name not in arguments and "" not in gold[name]:
            return checking.missing_required(name)
    for name, value in arguments.items():
        if name not in properties and name not in gold:
            return checking.unexpected(name)
        spec, options = properties.get(name, {}), gold.get(name, [""])
        readings = _readings(value, spec, language)
        if not any(_accepted(reading, options, spec, name in required) for reading in readings):
            if name not in gold:
                return checking.unexpected(name)
            return checking.wrong_value("strict:wrong_value", name, value, options, spec)
    for name, options in gold.items():
        if name not in arguments and "" not in options:
            return checking.missing_optional(name, options)
    return None


def _accepted(
    value: Any, options: Options, spec: Json, required: bool = False, deep: bool = False
) -> bool:
    if "" in options:
        if value is None and not required:
            return True
        if "default" in spec and _same(value, spec["default"], {}, deep=True):
            return True
        if value == "" and required:
            return True
    return any(_same(value, option, spec, deep) for option in options if option != "")


def _same(value: Any, right: Any, spec: Json, deep: bool) -> bool:
    """``deep`` is set inside a dict, where gold may hold plain values in place of options."""
    if isinstance(value, bool) or isinstance(right, bool):
        return value is right
    if isinstance(value, int | float) and isinstance(right, int | float):
        inexact = isinstance(right, float) and abs(value) < 1e300
        return value == right or (inexact and math.isclose(value, right, rel_tol=_TOLERANCE))
    if isinstance(value, str) and isinstance(right, str):
        if value == right:
            return True
        return right not in (spec.get("enum") or ()) and fold(value) == fold(right)
    if isinstance(value, list | tuple) and isinstance(right, list):
        items = as_object(spec.get("items"))
        pairs = zip(value, right, strict=False)
        return len(value) == len(right) and all(_same(a, b, items, deep) for a, b in pairs)
    if isinstance(value, dict) and isinstance(right, dict):
        properties = as_object(spec.get("properties"))
        lists_options = all(isinstance(options, list) for options in right.values())
        if lists_options and _same_dict(value, right, properties):
            return True
        plain = {key: [given] for key, given in right.items()}
        return (deep or not lists_options) and _same_dict(value, plain, properties)
    return value is None and right is None


def _same_dict(value: Json, right: Json, properties: Json) -> bool:
    for key in (*value, *right):
        spec = as_object(properties.get(key))
        options = right.get(key, [""] if spec else [])
        if key not in value:
            fits = "" in options
        else:
            given = value[key]
            fits = [given] == options == [""] or _accepted(given, options, spec, deep=True)
        if not fits:
            return False
    return True


def _readings(value: Any, spec: Json, language: Language) -> Iterator[Any]:
    """What an argument may mean. In Java and JavaScript, text is also read as source."""
    yield value
    if language == "python" or not isinstance(value, str):
        return
    convert = java_value if language == "java" else js_value
    converted = convert(value, spec.get("type"), checking.item_type(spec))
    yield converted
    if isinstance(converted, list):
        yield [unquoted(item) if isinstance(item, str) else item for item in converted]
    if checking.TYPES.get(spec.get("type")) is str:
        yield unquoted(value)
        return
    if match := _SUFFIXED.fullmatch(value):
        value = match[1]
    elif match := _JAVA_LIST.fullmatch(value):
        value = f"[{match[1]}]"
    try:
        yield literal(_JS_WORDS.sub(lambda m: m[1] or _PYTHON_WORDS.get(m[2], repr(m[2])), value))
    except Undecodable:
        return
