"""Where an argument's value stands in a conversation, and whether anything there supplies it."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from callwright.derive.english.dates import spoken_spans
from callwright.derive.english.words import FUNCTION_WORDS, NUMBER_WORDS
from callwright.errors import RowError
from callwright.record import Call, Json, Message, Tool, leaves
from callwright.text import name_words, spaced, squeezed, words

Span = tuple[int, int]

_QUOTES = {"'": "'", '"': '"', "`": "`", "“": "”", "‘": "’", "「": "」", "《": "》"}
# Scripts written without spaces have no word boundary to look for.
_LETTER = r"[^\W\u3040-\u30ff\u3400-\u9fff]"
_JOINED_BEFORE = re.compile(rf"{_LETTER}|[.:/-]")
_JOINED_AFTER = re.compile(rf"{_LETTER}|[/%@-]|[.,:'’]{_LETTER}")
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_QUOTED = re.compile(r"""(?<![A-Za-z0-9])(?:"([^"]+)"|'([^']+)'|“([^”]+)”)(?![A-Za-z0-9])""")
_NAME = re.compile(r"(?<=[\w,] )(?!I\b|IDs?\b)[A-Z][\w-]+")
_DATE_OR_TIME = re.compile(r"\d{4}[-/]\d\d.*|\d\d?[-/]\d\d?[-/]\d{4}.*|\d\d?:\d\d.{0,6}")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d")
_STANDARD_CODE = re.compile(r"[A-Z]{2,5}|[a-z]{2}(?:[-_][A-Za-z]{2})?")
_HAS_A_FALLBACK = re.compile(
    r"default|optional|if (?:not|omitted|none|empty)|leave|默认|可选", re.I
)


def written(value: Any) -> str | None:
    """A value as a request would spell it, if it is of a type that requests spell."""
    if isinstance(value, str):
        return value.strip()
    if value is None or isinstance(value, (bool, dict)):
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else str(value)


def arguments_of(call: Call) -> Json:
    if isinstance(call.arguments, str):
        raise RowError("unparsable_arguments", "the arguments are not an object")
    return call.arguments


def text_of(messages: Iterable[Message]) -> str:
    """All that the messages hold, earlier calls included."""
    parts = []
    for message in messages:
        parts += [message.content or "", *[str(call.arguments) for call in message.tool_calls]]
    return "\n".join(parts)


def opens_with_an_aside(text: str) -> bool:
    """Whether its first clause is as short as "Hi there," or "你好，", in whatever language."""
    first, *rest = re.split(r"[,.!，。！、।]", text, maxsplit=1)
    return bool(rest) and len(words(first)) <= (2 if first.isascii() else 5)


def is_id(name: str) -> bool:
    return name_words(name)[-1:] in (("id",), ("username",)) or name.lower() in ("userid", "uid")


def has_fallback(spec: Json) -> bool:
    """Whether the schema or its description gives a value to use when none is given."""
    described = str(spec.get("description", ""))
    return "default" in spec or "const" in spec or bool(_HAS_A_FALLBACK.search(described))


@lru_cache(maxsize=32)
def _forms(text: str) -> tuple[str, str]:
    apart = spaced(text)
    return f" {apart} ", apart.replace(" ", "")


def is_found(value: Any, text: str) -> bool:
    """Whether the value occurs in the text, even inside a word or with other punctuation."""
    return squeezed(written(value) or "") in _forms(text)[1]


def is_said(phrase: str, text: str) -> bool:
    """Whether the text has the phrase's words, whole and in a row."""
    return f" {spaced(phrase)} " in _forms(text)[0]


def spans_of(value: Any, text: str) -> list[Span]:
    """Each place where the value stands as a whole, whatever its case."""
    if not (needle := written(value)) or len(lowered := text.lower()) != len(text):
        return []
    spellings = {needle.lower()}
    if isinstance(value, list):
        spellings.add(needle.lower().replace('"', "'"))
    found = []
    for spelling in spellings:
        at = lowered.find(spelling)
        while at >= 0:
            end = at + len(spelling)
            if not _JOINED_BEFORE.match(text[at - 1 : at]) and not _JOINED_AFTER.match(text, end):
                found.append((at, end))
            at = lowered.find(spelling, at + 1)
    return sorted(found)


def only_span(value: Any, text: str) -> Span | None:
    """Where the value stands, with its quotes or its sign, if it stands there once."""
    if len(found := spans_of(value, text) or spoken_spans(value, text)) != 1:
        return None
    start, end = found[0]
    start -= text[start - 1 : start] in ("#", "@", "$", "€", "£") and start > 0
    if start and (close := _QUOTES.get(text[start - 1])):
        quote = re.match(rf"[.?!]?{close}", text[end:])
        return (start - 1, end + quote.end()) if quote else None
    return start, end


def ungrounded(call: Call, tool: Tool, context: str) -> list[str]:
    """The arguments whose values neither the conversation nor the tool's schema supplies."""
    return [
        name
        for name, value in arguments_of(call).items()
        if not all(
            _is_supplied(leaf, name, tool.properties.get(name, {}), context)
            for leaf in leaves(value)
        )
    ]


def is_given(value: Any, text: str) -> bool:
    """Whether the text states the value: in its own words, or as a number in another form."""
    if not (spelled := written(value)):
        return False
    if isinstance(value, list):
        return bool(value) and all(is_given(leaf, text) for leaf in leaves(value))
    if _NUMBER.fullmatch(spelled.lstrip("-")):
        return _digits(spelled) in _numbers(text)
    return is_said(spelled, text) or (len(spelled) > 3 and is_found(spelled, text))


def is_told(value: Any, text: str) -> bool:
    """Whether the text gives the value, or may mean it: "Friday" for an ISO date."""
    return is_given(value, text) or bool(spoken_spans(value, text))


def _is_supplied(value: Any, name: str, spec: Json, context: str) -> bool:
    if not (text := written(value)) or is_given(value, context):
        return True
    if value == spec.get("default") or value in _options(spec):
        return not is_id(name)
    if is_id(name) or not isinstance(value, str):
        return False
    if _DATE_OR_TIME.fullmatch(text):
        return all(year in context for year in _YEAR.findall(text))
    if _STANDARD_CODE.fullmatch(text):  # of a country, a currency, a language or an airport
        return True
    # A paraphrase may inflect and reorder the user's words, and adds none of its own.
    said = _forms(context)[0]
    own = [word for word in words(text) if word not in FUNCTION_WORDS]
    return all((f" {word[:4]}" if word.isalpha() else f" {word} ") in said for word in own)


def _options(spec: Json) -> list[Any]:
    items = spec.get("items")
    options = spec.get("enum") or (items.get("enum") if isinstance(items, dict) else None)
    return options if isinstance(options, list) else []


def _digits(number: str) -> str:
    """The significant digits, so that 0.05 matches 5% and 2000000 matches 2 million."""
    return re.sub(r"\D", "", number).strip("0")


@lru_cache(maxsize=32)
def _numbers(text: str) -> frozenset[str]:
    named = (str(NUMBER_WORDS[word]) for word in _forms(text)[0].split() if word in NUMBER_WORDS)
    return frozenset(map(_digits, (*_NUMBER.findall(text), *re.findall(r"\d+", text), *named)))


def unused_literals(text: str, values: Iterable[Any], *, names: bool = False) -> list[str]:
    """The numbers and quotations in a text, and with ``names`` its names, that no value holds."""
    used = " ".join([written(leaf) or "" for value in values for leaf in leaves(value)])
    literals = ["".join(groups) for groups in _QUOTED.findall(text)]
    literals += _NAME.findall(text) if names else []
    numbers = [n for n in _NUMBER.findall(text) if not is_given(n, used) and n not in used]
    return [*numbers, *(literal for literal in literals if not is_found(literal, used))]


def omitted_arguments(calls: Sequence[Call], tool: Tool, request: str) -> list[str]:
    """The optional parameters that the calls leave out although the request seems to give them."""
    given = [arguments_of(call) for call in calls]
    left = {
        name: spec
        for name, spec in tool.properties.items()
        if not any(name in arguments for arguments in given)
    }
    if not left:
        return []
    used = " ".join([tool.name, tool.description, str(given)])
    spare = unused_literals(request, given)
    has_number, has_text = any(s[0].isdigit() for s in spare), any(s[0].isalpha() for s in spare)

    def seems_given(spec: Json) -> bool:
        if options := _options(spec):
            named = (o for o in options if isinstance(o, str) and len(o) > 3)
            return any(is_said(option, request) and not is_found(option, used) for option in named)
        is_numeric = spec.get("type") in ("integer", "number")
        return has_number if is_numeric else has_text and spec.get("type") == "string"

    return [name for name, spec in left.items() if seems_given(spec)]
