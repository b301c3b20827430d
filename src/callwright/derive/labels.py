"""What a question calls a parameter."""

import re
from functools import lru_cache

from callwright.derive.descriptions import JARGON, inflected, trimmed
from callwright.derive.english import FUNCTION_WORDS, has_stem, name_words, spoken, stem
from callwright.record import Tool

_PURPOSE = re.compile(
    r"[,;:(]|\.(?:\s|$)|\s-\s|\s(?:or|to|for|from|in|on|at|with|by|as|that|which|whose|where|when|"
    r"used|being|such|like|e\.g|obtained|associated|you|the user|must|should|can|is|are|if|"
    r"representing|containing|required|needed|related|\w+ed (?:by|to|in|for|with|from))\b"
)
_LEAD_IN = re.compile(
    r"^(?:specif(?:y|ies) |enter )?(?:(?:the|an?|your) )?"
    r"(?:comma[- ]separated list of |URL[- ]encoded |user's )?",
    re.IGNORECASE,
)
_PADDING = re.compile(
    r"\b(?:(?:universally )?unique|specific|specified|given|desired|"
    r"input|valid|\w+-(?:digit|character)) ",
    re.IGNORECASE,
)
_SAYS_NOTHING = frozenset({"id", "name", "value", "data", "input", "type", "path", "media file"})
_NAMES_AN_ID = re.compile(r"ID|\b(?:id|number|code|reference|name)\b")
_IDENTIFIER = re.compile(r"\bidentifier\b", re.IGNORECASE)
_LOST_ITS_VERB = re.compile(r" the (?<! of the )")  # "the time the customer"
_OF_ANY = re.compile(" of an? ")
_COUNTS = ("integer", "non-negative integer", "positive integer")


def label_of(tool: Tool, parameter: str) -> str | None:
    """What the parameter is, to follow "the": ``ID of the patient``, or ``start date``."""
    description = tool.properties.get(parameter, {}).get("description")
    description = description.strip() if isinstance(description, str) else ""
    described, named = _opening_phrase(description, tool), _plain_name(parameter, description, tool)
    if described and named and " " not in described and " " in named:
        return named
    if described == "string" and parameter in ("s", "str", "string"):
        return described
    # ToolACE has "string" in place of "file" and "date" in many descriptions.
    labels = (label for label in (described, named) if label and "string" not in label)
    label = next((label for label in labels if label.lower() not in _SAYS_NOTHING), None)
    if label in _COUNTS:
        return "number"
    if label in ("minutes", "hours", "days", "nights", "years"):
        return f"number of {label}"
    if label and name_words(parameter)[-1:] == ("id",) and not _NAMES_AN_ID.search(label):
        return named
    return label


def _opening_phrase(description: str, tool: Tool) -> str | None:
    phrase = _noun_phrase(description)
    return phrase[0].lower() + phrase[1:] if phrase and _is_plain_capital(phrase, tool) else phrase


@lru_cache(maxsize=16_384)
def _noun_phrase(description: str) -> str | None:
    text = _PURPOSE.split(_LEAD_IN.sub("", description), maxsplit=1)[0]
    kept = trimmed(_IDENTIFIER.sub("ID", _PADDING.sub("", text)).split())
    if kept[-3:-1] == ["of", "the"] and kept[-1].lower() in (word.lower() for word in kept[:-3]):
        kept = kept[:-3]  # "property ID of the property"
    if not 0 < len(kept) <= 7 or kept[0].lower() in FUNCTION_WORDS or inflected(kept[0]):
        return None
    phrase = _OF_ANY.sub(" of the ", " ".join(kept))
    return None if JARGON.search(phrase) or _LOST_ITS_VERB.search(phrase) else phrase


def _plain_name(parameter: str, description: str, tool: Tool) -> str | None:
    """The name read aloud, if the descriptions show that its parts are words."""
    parts = name_words(parameter)
    if not parts or min(map(len, parts)) < 2 or not FUNCTION_WORDS.isdisjoint(parts):
        return None
    known = f"id name date {description} {tool.description}"
    return spoken(parameter) if all(has_stem(known, stem(part)) for part in parts) else None


def _is_plain_capital(phrase: str, tool: Tool) -> bool:
    """Whether the phrase starts with a capital only because a sentence did."""
    first, *rest = phrase.split()
    in_title_case = rest and all(word.istitle() for word in rest)
    return not in_title_case and first[1:].islower() and f" {first}" not in tool.description
