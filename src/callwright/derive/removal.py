"""Takes one value out of a request, so that what is left reads as a person would have put it.

Each rule knows one way in which English carries a value, and mostly deletes: a stock filler such as
"a certain" would give the label away. A value that no rule fits stays, and no row is made.
"""

import random
import re
from collections.abc import Callable

from callwright.derive.english import (
    DETERMINERS,
    FUNCTION_WORDS,
    PREPOSITIONS,
    VERBS,
    capitalised,
    stem,
    wordset,
)
from callwright.derive.hole import SENTENCE_ENDS, Hole, Rest, at_end
from callwright.derive.nouns import (
    ID_NOUNS,
    NAMES_A_NUMBER,
    NEEDS_POINTING,
    ORIGIN_NOUNS,
    OWNED,
    PLACE_NOUNS,
    TARGET_NOUNS,
    TEXT_NOUNS,
    THING_NOUNS,
    TIME_NOUNS,
)
from callwright.text import words

_LABEL = r"(?P<label>(?:[A-Za-z_'’-]+ ){0,2}?[A-Za-z_-]+)"
_UNIT = re.compile(
    r"%| (?:percent|years?|months?|weeks?|days?|hours?|minutes?|seconds?|items|units|dollars|euros|"
    r"(?:square )?(?:meters|metres|feet)|km|kg|cm|volts|coulombs|watts|degrees)\b"
)
_STATED = re.compile(
    r"(?:^|(?<=[.?!] ))(?:I think )?(?:(?:here(?:'s|’s| is) )(?:the|my) "
    rf"{_LABEL}:|(?:(?:my|the|their|its|his|her|our) |(?=\w+ is ))"
    r"(?P<subject>(?:[\w'’-]+ ){1,7}?)is:?) $",
    re.IGNORECASE,
)
_STATEMENT_ENDS = re.compile(r"\.(?:\s+|$)|$|, (?:and )?(?=(?:I|we|you|the|my)\b)")
_WITH_LABEL = re.compile(
    r",? (?:(?:with|using|under|identified by) (?:(?:the|an?|my|its|their) )?|"
    rf"(?:for|at|over) an? (?=.* of \$?$)){_LABEL}(?: of|:)? $"
)
_FIRST_MEASURE = re.compile(rf"(?<=with )an? {_LABEL} of $")
_SECOND_MEASURE = re.compile(rf",? and an? {_LABEL} of $")
_SPAN = re.compile(r",? (?:weighing|over|for) $")
_NAMED = re.compile(r",? (?:named|called|titled|labell?ed|(?:located|stored) at) $")
_IN_QUESTION = re.compile(r"\b(?:if|whether|Is) (?:\w+ ){1,3}$")
_NEEDS_ITS_OBJECT = re.compile(
    r"(?<!ed) with$| (?:using|and|is|ha(?:s|ve)|use)$|,$|specifically for$"
)
_OF = re.compile(r"\b(\w+) (?:of|for|about|by) $")
_ASKS = re.compile(r"(?:^Is|\b(?:if|whether)) $")
_CONTAINERS = wordset("bottle box copy set list group deck total sum")
_LEADS_A_THING = (PREPOSITIONS | VERBS) - {"with", "using", "by", "as"}
_NEVER_MODIFIES = FUNCTION_WORDS | (VERBS - THING_NOUNS)


def without_value(hole: Hole) -> Rest | None:
    """What the first rule that fits leaves of the request."""
    for rule in _RULES if hole.literal else _RULES_FOR_PLAIN_WORDS:
        if (rest := rule(hole)) is not None:
            return rest
    return None


def _statement(hole: Hole) -> str | None:
    """ "... My email is X." loses the sentence."""
    if not hole.before[-3:].lower().endswith(("is ", ": ")):
        return None
    ending = _STATEMENT_ENDS.match(hole.after)
    if not ending or not (match := at_end(_STATED, hole.before, 12)):
        return None
    subject = words(match["label"] or match["subject"])
    if {"and", "but", "if", "when", "what", "who", "it"} & set(subject):
        return None
    rest = hole.before[: match.start()] + capitalised(hole.after[ending.end() :])
    # "My postcode is X. What is near it?" cannot lose its first sentence.
    return rest if match.start() or not re.search(r"\b(?:it|its|that)\b", rest) else None


def _labelled(hole: Hole) -> Rest | None:
    """ "the user with the ID X" and "a loan for a term of X years" lose the phrase."""
    after = hole.after[unit.end() :] if (unit := _UNIT.match(hole.after)) else hole.after
    if not hole.ends_clause(after) or not (match := at_end(_WITH_LABEL, hole.before, 9)):
        return None
    if hole.about & {"list", "array"}:  # the list is what the request is about
        return None
    before = hole.before[: match.start()]
    return hole.closed_up(before, after) if hole.is_labelled(match["label"]) else None


def _measure(hole: Hole) -> str | None:
    """ "with a base of X cm and a height of 4 cm" and "growth over X years" lose the measure."""
    if not hole.before.endswith((" of ", " weighing ", " over ", " for ")):
        return None
    unit = _UNIT.match(hole.after)
    after = hole.after[unit.end() :] if unit else hole.after
    if match := at_end(_FIRST_MEASURE, hole.before, 6):
        if hole.is_labelled(match["label"]) and (more := re.match(r" and (?=an? )", after)):
            return hole.before[: match.start()] + after[more.end() :]
    elif match := at_end(_SECOND_MEASURE, hole.before, 8):
        in_pair = "," not in hole.before[-60:].rpartition(" with ")[2]
        if hole.is_labelled(match["label"]) and in_pair and SENTENCE_ENDS.match(after):
            return hole.before[: match.start()] + after
    elif unit and (match := at_end(_SPAN, hole.before, 3)):
        counted = stem(unit[0].strip()) in hole.about
        if counted and (SENTENCE_ENDS.match(after) or match[0].startswith(",")):
            return hole.before[: match.start()] + after if after[:1] in ",.?" else None
    return None


def _named(hole: Hole) -> Rest | None:
    """ "a playlist called X" and "the image located at X" lose the phrase."""
    match = hole.before.endswith(("ed ", "ed at ")) and at_end(_NAMED, hole.before, 4)
    if not (
        match and (hole.ends_clause() or hole.after.startswith((" with ", " that ", " which ")))
    ):
        return None
    return hole.closed_up(hole.before[: match.start()], hole.after)


def _apposition(hole: Hole) -> Rest | None:
    """ "the string X" becomes "the string", and "cancel order X" becomes "cancel my order"."""
    tokens = hole.before.removesuffix(" ").removesuffix(":").split(" ")
    if "my" in tokens[-3:] and SENTENCE_ENDS.match(hole.after):  # "for my company, X."
        tokens[-1] = tokens[-1].removesuffix(",")
    if not (hole.before.endswith(" ") and tokens[-1].isalpha()):
        return None
    head = tokens[-1].lower()
    is_thing = (head in THING_NOUNS or head in ID_NOUNS) and hole.is_labelled(head)
    if not (is_thing or head in TEXT_NOUNS or hole.name in ((head, "id"), (head, "name"))):
        return None
    in_question = at_end(_IN_QUESTION, hole.before, 5)
    if not (hole.ends_clause() or in_question or re.match(r" (?:to|with|as|that)\b", hole.after)):
        return None
    start = len(tokens) - 1
    while start > max(0, len(tokens) - 3) and _modifies(tokens[start - 1]):
        start -= 1
    lead = tokens[start - 1].lower() if start else ""
    if head in ("id", "number") and tokens[-2:-1] and tokens[-2].lower() not in NAMES_A_NUMBER:
        if start == len(tokens) - 1 and head == "id":
            return None
        if start < len(tokens) - 1:  # "for patient ID X" is about the patient
            tokens.pop()
            if tokens[-1].istitle():  # "the Zillow Property" is no longer a name
                return None
            head = tokens[-1].lower()
    if lead in DETERMINERS:
        return _redetermined(tokens, start - 1, head, hole.after)
    if lead not in _LEADS_A_THING or head == "numbers" or (head in VERBS and lead == "to"):
        return None
    opening, noun = " ".join(tokens[:start]), " ".join(tokens[start:])
    if head in OWNED:
        return lambda rng, _: f"{opening} {rng.choice(('my', 'the'))} {noun}{hole.after}"
    return f"{opening} {'this' if head in NEEDS_POINTING else 'the'} {noun}{hole.after}"


def _redetermined(tokens: list[str], at: int, head: str, after: str) -> Rest | None:
    """The words up to the value, with a determiner at ``at`` that suits a noun left on its own."""
    opening, noun = " ".join(tokens[:at]), " ".join(tokens[at + 1 :])
    if not opening or at_end(_NEEDS_ITS_OBJECT, opening, 2):
        return None

    def worded(rng: random.Random, definite: bool) -> str:
        determiner = tokens[at]
        if determiner.lower() in ("a", "an") and definite:
            determiner = "the"
        elif determiner.lower() == "the" and (head in NEEDS_POINTING or rng.random() < 0.1):
            determiner = "these" if head == "numbers" else "this"
        return f"{opening} {determiner} {noun}{after}"

    return worded


def _circumstance(hole: Hole) -> Rest | None:
    """ "the weather in X", "a table on X" and "translate it to X" lose the phrase."""
    name = hole.name
    if ORIGIN_NOUNS.intersection(name) and not TIME_NOUNS.intersection(name):
        is_route = hole.before.endswith(" from ") and hole.after.startswith(" to ")
        return hole.before.removesuffix(" from ") + hole.after if is_route else None
    leads: tuple[str, ...]
    if PLACE_NOUNS.intersection(name):
        leads = (" in ", " near ", " around ", " for ")
    elif TIME_NOUNS.intersection(name) and not re.search(r"\b(?:from|between)\b", hole.before):
        leads = (" at ",) if "time" in name else (" on ", " for ")
    elif TARGET_NOUNS.intersection(name) and {"to", "target"}.intersection(name):
        leads = (" to ", " into ")
    else:
        return None
    if not (hole.literal and hole.before.endswith(leads) and hole.ends_clause()):
        return None
    # "the analysis for X in 2024" reads oddly without X.
    if " from " in hole.before[-25:] or re.match(r" in \d{4}", hole.after):
        return None
    rest = hole.before.rsplit(" ", 2)[0]
    return (
        rest + hole.after
        if rest.endswith((" like", "'", '"'))
        else hole.closed_up(rest, hole.after)
    )


def _object(hole: Hole) -> Rest | None:
    """ "the factorial of X" becomes "the factorial of this number"."""
    match = hole.before.endswith(("of ", "for ", "about ", "by ")) and at_end(_OF, hole.before, 3)
    if not (match and (noun := _noun_for(hole)) and hole.ends_clause()):
        return None
    if match[1].lower() == noun or match[1].lower() in _CONTAINERS:
        return None

    def worded(rng: random.Random, definite: bool) -> str:
        determiner = rng.choice(("the", "this") if definite else ("this", "that"))
        return f"{hole.before}{'these' if noun == 'numbers' else determiner} {noun}{hole.after}"

    return worded


def _subject(hole: Hole) -> Rest | None:
    """ "Is X a palindrome?" becomes "Is this string a palindrome?"."""
    if not at_end(_ASKS, hole.before, 2) or (noun := _noun_for(hole)) in (None, "numbers"):
        return None
    if not re.match(r" (?:is|was|an?|valid|considered|available|on time)\b", hole.after):
        return None
    return lambda rng, _: f"{hole.before}{rng.choice(('this', 'my', 'the'))} {noun}{hole.after}"


def _noun_for(hole: Hole) -> str | None:
    """The plain noun that the parameter is named after."""
    name = [word for word in hole.name if word not in ("name", "title")]
    if name in (["n"], ["num"], ["number"]) and hole.about & {"number", "integer"}:
        return "number"
    if name == ["s"] and stem("string") in hole.about:
        return "string"
    if len(name) == 2 and name[1] in ("id", "number") and name[0] in OWNED:
        return name[0]
    return name[0].replace("url", "URL") if len(name) == 1 and name[0] in THING_NOUNS else None


_RULES: tuple[Callable[[Hole], Rest | None], ...] = (
    _statement,
    _labelled,
    _measure,
    _named,
    _apposition,
    _circumstance,
    _object,
    _subject,
)
_RULES_FOR_PLAIN_WORDS = (_statement, _measure, _circumstance)


def _modifies(token: str) -> bool:
    return token.isalpha() and token.lower() not in _NEVER_MODIFIES
