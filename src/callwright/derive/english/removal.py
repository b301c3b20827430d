"""Takes one value out of an English message, so that what is left is still what a person would say.

Each rule deletes one construction that carries a value. None adds a stock filler such as "a
certain", which would give the label away. A value that no rule fits stays where it is.
"""

import re

from callwright.derive.english.words import (
    DETERMINERS,
    FUNCTION_WORDS,
    PREPOSITIONS,
    VERBS,
    stem,
    wordset,
)
from callwright.text import name_words, words

_ID_WORDS = wordset("id identifier code number name title symbol")
# A "zip code" is not the code of a zip.
_NAMES_A_CODE = wordset("zip postal area tracking serial reference first last full")
_NOUNS = r"(?P<nouns>(?:[A-Za-z'’-]+ ){0,2}?[A-Za-z-]+)"
_STATEMENT = re.compile(
    r"(?:^|(?<=[.?!] ))(?:My|The|Its|Our|Their|His|Her) (?P<nouns>(?:[\w'’-]+ ){1,5})is:? $"
)
_SECOND_STATEMENT = re.compile(r",? and (?:my|the|our) (?P<nouns>(?:[\w'’-]+ ){1,4})is:? $")
_LABELLED = re.compile(rf",? (?:with|using|under|and) (?:(?:the|an?|my) )?{_NOUNS}(?: of|:)? $")
_NAMED = re.compile(r",? (?:named|called|titled) $")
_APPOSITION = re.compile(rf" (?P<lead>\w+) (?:(?P<determiner>the|my|our) )?{_NOUNS}:? $")
_CIRCUMSTANCE = re.compile(r",? (?P<lead>in|at|on|near|around|for|from|to|into|by)(?: the)? $")
_SENTENCE_END = re.compile(r"(?:,? please)?(?:[.?!](?:\s|$)|$)")
_CLAUSE_GOES_ON = re.compile(
    r",? (?:and|but|so) (?:I|we)\b|, (?:I|we|please)\b| (?:in|on|for|at|with|today|tomorrow)\b"
)
# After these, a prepositional phrase is part of the verb or adjective: "I live", "similar".
_TAKE_A_COMPLEMENT = wordset("""
    live stay work go be travel fly drive head come arrive leave depart similar suitable close next
    available information info details data more something anything somewhere one ones currently now
    born sent made held found built sold done given taken written
""")
_REFERS_BACK = re.compile(
    r"\b(?:following|below|respectively|same|both|it|its|they|them|their|those|these|"
    r"that (?:area|city|day|date|place|time)|(?<!is )(?<!are )there(?!'s| is| are))\b",
    re.IGNORECASE,
)
_LEAST_WORDS = 3
_LONGEST_APPOSITION = 6


def without_span(text: str, start: int, end: int, parameter: str, description: str) -> str | None:
    """The text without the value at ``start:end``, which belongs to this parameter."""
    before, after = text[:start], text[end:]
    inside = re.search(r"""[.?!](?=['"”’]$)""", text[start:end])
    if inside and re.match(r" [A-Z]|\s*$", after):
        after = inside[0] + after  # the sentence ended inside the quotes
    about = frozenset(map(stem, (*name_words(parameter), *words(description))))
    is_a_quantity = text[start].isdigit() and not _ID_WORDS.intersection(words(before)[-1:])
    for rule in (_statement, _labelled, _apposition, _circumstance):
        if rule is _apposition and is_a_quantity:
            continue  # "chunks of size 3" is not about "the size"
        if (rest := rule(before, after, about)) is not None:
            rest = rest.strip()
            is_whole = len(words(rest)) >= _LEAST_WORDS and ("?" in rest) == ("?" in text)
            return rest if is_whole and not _REFERS_BACK.search(rest) else None
    return None


def _statement(before: str, after: str, about: frozenset[str]) -> str | None:
    """ "My email is X." and "... and my email is X." go whole."""
    if not (ending := re.match(r"\.(?:\s+|$)|$", after)):
        return None
    if (match := _STATEMENT.search(before)) and _names_it(match["nouns"], about):
        return before[: match.start()] + after[ending.end() :]
    if (match := _SECOND_STATEMENT.search(before)) and _names_it(match["nouns"], about):
        return before[: match.start()] + after
    return None


def _labelled(before: str, after: str, about: frozenset[str]) -> str | None:
    """ "the user with the ID X" and "a playlist called X" lose the phrase."""
    match = _LABELLED.search(before)
    if not match or not _names_it(match["nouns"], about):
        match = _NAMED.search(before)
    return _joined(before[: match.start()], after) if match else None


def _apposition(before: str, after: str, about: frozenset[str]) -> str | None:
    """ "for the string X" becomes "for the string", and "for order ID X" "for the order"."""
    if not _ends_a_clause(after):
        return None
    padded = f" {before}"
    for space in list(re.finditer(" ", padded))[-_LONGEST_APPOSITION:]:
        match = _APPOSITION.match(padded, space.start())
        if not match or not _names_it(match["nouns"], about):
            continue
        lead, nouns = match["lead"].lower(), match["nouns"].split()
        if lead in ("with", "using", "as", "by", "like", "to") or lead not in PREPOSITIONS | VERBS:
            continue
        if nouns[-1].lower() in _ID_WORDS:
            nouns.pop()
        if nouns and nouns[-1] in _NAMES_A_CODE:
            return None
        # A word such as "order" is a noun where it is a verb's whole object.
        is_verb = not nouns or (nouns[0] in VERBS and (len(nouns) > 1 or lead not in VERBS))
        if not is_verb and nouns[-1].islower() and stem(nouns[-1]) in about:
            opening = before[: match.end("lead") - 1]
            return f"{opening} {match['determiner'] or 'the'} {' '.join(nouns)}{after}"
    return None


def _circumstance(before: str, after: str, about: frozenset[str]) -> str | None:
    """ "the weather in X" and "a flight to X" lose the phrase."""
    if not (match := _CIRCUMSTANCE.search(before)):
        return None
    rest = before[: match.start()]
    if re.search(r"\b(?:between|convert|translate|transfer)\b", rest, re.IGNORECASE):
        return None
    if match["lead"] == "from" and after.startswith(" to "):
        is_a_route = not about.isdisjoint(("city", "airport", "station"))
        return _joined(rest, after, goes_on=True) if is_a_route else None
    if match["lead"] == "to" and re.search(r"\bfrom \S*\d", rest):
        return None  # half of a range
    return _joined(rest, after)


def _names_it(nouns: str, about: frozenset[str]) -> bool:
    parts = words(nouns)
    if not parts or any(part in FUNCTION_WORDS and part != "s" for part in parts):
        return False
    return parts[-1] in _ID_WORDS or stem(parts[-1]) in about


def _ends_a_clause(after: str) -> bool:
    return bool(_SENTENCE_END.match(after) or _CLAUSE_GOES_ON.match(after))


def _joined(before: str, after: str, *, goes_on: bool = False) -> str | None:
    """The two sides as one, if the first ends on a noun that can stand alone."""
    last = re.search(r"(?:(\w+) )?(\w+)$", before)
    if last is None or not (goes_on or _ends_a_clause(after)):
        return None
    lead, word = (last[1] or "").lower(), last[2].lower()
    is_noun = lead in DETERMINERS
    if word == "like":  # "What's the weather like?"
        return before + after if lead not in FUNCTION_WORDS else None
    if word in FUNCTION_WORDS or word in _TAKE_A_COMPLEMENT:
        return None
    if not is_noun and (word in VERBS or word.endswith(("ed", "ly", "ing"))):
        return None
    if lead in PREPOSITIONS and last[2].islower() and not word.endswith("s"):
        return None  # "for aircraft with ID X" would be left without an article
    return before + after
