"""Reads a tool's documentation as phrases: what the tool does, and what a parameter is called."""

import re
from functools import lru_cache

from callwright.derive.english.words import (
    DETERMINERS,
    FUNCTION_WORDS,
    VERBS,
    base_verb,
    spoken,
    stem,
    terms,
    wordset,
)
from callwright.record import Tool
from callwright.text import name_words, words

_PREAMBLE = re.compile(
    r"^(?:this|the|an?) (?:\w+ )?(?:api|endpoint|function|tool)(?: endpoint)? "
    r"(?:(?:allows|enables|lets) (?:you|users?) (?:to )?|is used to |will |that |to )?",
    re.IGNORECASE,
)
_JARGON = re.compile(
    r"[_`/{}<>=|*\"\d]|[a-z][A-Z]|\bAPI\b|\b(?:endpoint|parameter|boolean|integer|\w*strings?)\b"
)
_PADDING = re.compile(
    r"\b(?:unique|specific|specified|given|desired|particular|certain|provided|input|valid) ",
    re.IGNORECASE,
)
# Where a description turns from the thing itself to its particulars.
_AFTER_AN_OBJECT = re.compile(
    r"[,;:(]|\.(?:\s|$)|\s-\s|\s(?:and|or|using|based|given|via|with|by|through|according|for|from|"
    r"in|on|at|to|between|within|including|such|that|which|where|when|\w+ing|\w+ed)\b"
)
_AFTER_A_LABEL = re.compile(
    r"[,;:(]|\.(?:\s|$)|\s-\s|\s(?:or|to|for|from|in|on|at|with|by|as|that|which|whose|where|when|"
    r"used|being|such|like|e\.g|you|the user|must|should|can|is|are|if|\w+ing (?:the|an?)|"
    r"\w+[^e]ed (?:by|to|in|for|with|from|as))\b"
)
_END_OF_A_SENTENCE = re.compile(r"[,;:(，。；：（、]|\.(?:\s|$)|\s-\s")
_LEAD_IN = re.compile(r"^(?:specif(?:y|ies) |enter )?(?:(?:the|an?|your) )?(?:user's )?", re.I)
_LOOKS_LIKE_A_WORD = re.compile(r"(?=.*[aeiou])[a-z]{4,}")
_SAYS_NOTHING = wordset("id name value data input type path text code key number list item")
_MOST_WORDS = 6


def verb_of(name: str, description: str) -> str | None:
    """The verb that opens a tool's description, or else the first one in its name."""
    first = _PREAMBLE.sub("", description.strip()).partition(" ")[0]
    named = (word for word in name_words(name) if word in VERBS)
    return base_verb(first) or next(named, None)


@lru_cache(maxsize=4096)
def action_of(name: str, description: str) -> str | None:
    """What the tool does, to follow "I'd like to": ``cancel a pending order``.

    The phrase must have a word of the tool's name, or it may have been cut before the point.
    """
    first, _, rest = _PREAMBLE.sub("", description.strip()).partition(" ")
    if (verb := base_verb(first)) is None:
        return None
    if verb in ("search", "look") and rest.startswith(("for ", "up ")):
        particle, _, rest = rest.partition(" ")
        verb = f"{verb} {particle}"
    if verb == "sell" and verb not in name_words(name):
        return None  # the shop sells, and its customer would say "buy"
    rest = f" {_PADDING.sub('', rest).rstrip('.!')}."
    ending = _AFTER_AN_OBJECT.search(rest)
    if ending is None or (ending[0].endswith(("ing", "and", " or")) and ending[0] != " using"):
        return None
    thing = rest[: ending.start()].split()
    if not 0 < len(thing) <= _MOST_WORDS or thing[-1].lower() in FUNCTION_WORDS:
        return None
    phrase = re.sub(r"\ban? (?=\w)", "a ", " ".join(thing))
    is_whole = thing[0] in DETERMINERS and terms(" ".join(thing[-2:])) & terms(spoken(name))
    if (
        not is_whole
        or _JARGON.search(phrase)
        or re.search(r"\b(?:users?|list|information|details)\b", phrase)
    ):
        return None
    phrase = re.sub(r"\ba (?=[aeio]|u[^sn])", "an ", phrase, flags=re.IGNORECASE)
    return f"{'get' if verb in ('fetch', 'retrieve', 'obtain') else verb} {phrase}"


def label_of(tool: Tool, parameter: str) -> str | None:
    """A noun phrase for the parameter that fits no other one of the tool: ``departure date``."""
    others = [
        {*name_words(name), *name_words(_description(tool, name))}
        for name in tool.properties
        if name != parameter
    ]
    description = _description(tool, parameter)
    # With no description, the name is all there is: its parts count as words if they look like any.
    evidence = description or " ".join(filter(_LOOKS_LIKE_A_WORD.fullmatch, name_words(parameter)))
    named = _plain_name(parameter, f"{evidence} {tool.description} {spoken(tool.name)}")
    whole, opening = _phrase(description, _END_OF_A_SENTENCE), _phrase(description, _AFTER_A_LABEL)
    is_enough = named and (" " in named or (opening or "").endswith(f" {named}"))
    labels = (named, opening, whole) if is_enough else (opening, named, whole)
    for label in filter(None, labels):
        if label.lower() in _SAYS_NOTHING or any(o.issuperset(words(label)) for o in others):
            continue
        is_an_id = name_words(parameter)[-1:] == ("id",)
        if not is_an_id or re.search(r"\b(?:id|number|code)\b", label, re.IGNORECASE):
            return label
    return None


def quoted_label_of(tool: Tool, parameter: str) -> str | None:
    """A label for a question in any language: the description's first clause, if it is short."""

    def clause(name: str) -> str:
        return _END_OF_A_SENTENCE.split(_description(tool, name), maxsplit=1)[0].strip()

    label = clause(parameter)
    is_unique = all(clause(name) != label for name in tool.properties if name != parameter)
    return label if is_unique and 0 < len(words(label)) <= 2 * _MOST_WORDS else None


def _description(tool: Tool, parameter: str) -> str:
    description = tool.properties.get(parameter, {}).get("description")
    return description.strip() if isinstance(description, str) else ""


def _phrase(description: str, ending: re.Pattern[str]) -> str | None:
    text = ending.split(_LEAD_IN.sub("", description), maxsplit=1)[0]
    kept = re.sub(r"\b[Ii]dentifier\b", "ID", _PADDING.sub("", text)).split()
    if not 0 < len(kept) <= _MOST_WORDS or not text.isascii():
        return None
    first = kept[0].lower()
    is_verb = first not in VERBS and base_verb(first) is not None
    if first in FUNCTION_WORDS or first == "whether" or is_verb or kept[-1] in DETERMINERS:
        return None
    if ending is _AFTER_A_LABEL and kept[-1].lower() in FUNCTION_WORDS:
        return None
    if kept[0][1:].islower() and not any(map(str.istitle, kept[1:])):
        kept[0] = first
    # The question is put to the customer, so it must not speak of "the customer".
    phrase = re.sub(r"(?<=\w) (\w+) of the (?:user|customer)$", r" \1", " ".join(kept))
    phrase = re.sub(r"^(\w+) of (?:the|an?) ((?:\w+ )?\w+[^s ])$", r"\2 \1", phrase)
    phrase = re.sub(" of an? ", " of the ", phrase)
    return None if _JARGON.search(phrase) or re.search(r"(?<!of) the ", phrase) else phrase


def _plain_name(parameter: str, documentation: str) -> str | None:
    """The name read aloud, if the documentation shows that its parts are words."""
    parts = name_words(parameter)
    unhyphenated = documentation.replace("-", "")
    known = {
        *map(
            stem,
            words(f"id name date of start end origin destination {documentation} {unhyphenated}"),
        )
    }
    if not parts or parts[0] in FUNCTION_WORDS or not known.issuperset(map(stem, parts)):
        return None
    is_a_phrase = parts[-1] not in FUNCTION_WORDS and min(map(len, parts)) > 1
    return spoken(parameter) if is_a_phrase and not _JARGON.search(" ".join(parts)) else None
