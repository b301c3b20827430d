"""What a refusal says that it cannot do."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, takewhile

from callwright.derive.descriptions import JARGON, inflected, trimmed, verb_and_rest
from callwright.derive.english import FUNCTION_WORDS, VERBS, listed, stem, topics, wordset
from callwright.derive.necessity import acts, looks_up
from callwright.derive.nouns import THING_NOUNS
from callwright.derive.values import is_said
from callwright.record import Tool
from callwright.text import words
from callwright.text.automaton import finder

# Where a description turns from what the tool does to how it does it.
_HOW = re.compile(
    r"[,;:(]|\.(?:\s|$)|\s-\s|\s(?:using|based|given|via|with|by|through|according|including|such|"
    r"that|which|where|when|while|within|"
    r"to (?:control|ensure|help|determine|provide|identify|improve)|"
    r"filtered|associated|related|specified|provided|identified|sorted|ordered|matching|"
    r"(?:and|or) (?:optionally|\w+s (?:the|a|an|it|its|them)|returns?|provides?)|"
    r"from (?:the )?(?:\S+ ){0,4}(?:API|service|endpoint|database|platform|website))\b"
)
_FORMAL = re.compile(r"\b(?:the|an?) (?:given|specified|specific|particular|provided|certain) ")
# A verb and its object, then what must stand before them: the search can then go by spaces.
_ASKED = re.compile(
    r" (?<=[.?!,deou] )"
    r"(?=(?P<verb>[A-Za-z]++) (?:me (?:with )?)?(?P<object>(?:the|an?|all|my|our|some) [^\n]+))"
    r"(?:(?<=[.?!] )|(?<=\b(?:and|you) )|(?<=\b[Aa]lso )|(?<=\b[Aa]lso, )|(?<=\b[Pp]lease )|"
    r"(?<=\b(?:help me|need to|want to|like to) ))"
)
_WANTS = (
    r"\b(?:What(?:'s| is| are| was| were)|"
    r"I(?: need| want|'d like| would like)(?: to (?:know|see))?|"
    r"(?:looking|[Ss]earch) for|(?:find out|pull up|look up)) "
)
_WISHES = (
    r"(?:^(?:Fetch|Get|Retrieve|Find|List|Provide)|you (?:fetch|get|retrieve|provide)|I need) "
)
_WANTED = re.compile(rf"{_WANTS}(?=(?P<object>(?:the|my|our) [^\n]+))")
_BARE_WISH = re.compile(rf"{_WISHES}(?=(?P<object>(?P<first>[A-Za-z]+)[^\n]+))")
_has_a_want, _has_a_wish = finder(f"{_WANTS}(?:the|my|our) "), finder(_WISHES)
_SMALL_NUMBER = re.compile(r"(?<![\w.,-])\d{1,3}[ -](?=[a-z])|-19\b")
# No tool's job, or a verb whose other half comes later.
_ASKED_VERBS = VERBS - wordset("calculate recommend suggest turn switch set look")
# Where a request turns from the job to its particulars.
_DETAIL = re.compile(
    r"""[,;:?!(\["“#]|\.(?:\s|$)|\s'|\s(?:for|from|in|on|at|to|by|with|using|and|or|as|that|which|"""
    r"who|where|when|if|between|near|under|within|without|please|\w+(?<!e)ed|"
    r"(?!\w*string)\w+ing (?:in|on|at|to|from|the|an?))\b"
)
# The rest of a sentence, if it is only names and plain words: " for Bitcoin on Kraken?"
_PARTICULARS = re.compile(
    r"((?: (?:for|from|in|on|at|of|about)(?: the)?(?: [A-Z][A-Za-z]+| (?:19|20)\d\d)+"
    r"(?: [a-z]{4,}(?<!ed)(?<!ing)(?<!please))?)+?(?: and(?: [A-Z][A-Za-z]+)+)?)"
    r"(?: for me| right now| today)?(?:[?!]|(?<!Inc)(?<!St)\.(?:\s|$)|$)"
)
# Said alone, "all articles" would disown far more than was asked.
_NEEDS_ITS_PARTICULARS = re.compile(r"all (?:the )?\w+$")
_PLAIN_VERBS = wordset("check fetch find get retrieve")
_SEEKING = _PLAIN_VERBS | {"list", "look up"}
_NOT_LOOKED_UP = re.compile(r"\b(?:images?|photos?|files?)$")
_ASKS_TO_SEE = re.compile(
    r"(?:(?:Can|Could) you |Please )?(?:[Cc]heck|[Ff]ind|[Ss]how|[Ll]ist|What)\b"
)
_IMPERSONAL = re.compile(r" an? |\bits\b|'s\b| ID$")
_OF_MANY = re.compile(r"(?<!list)(?<!number) (of|about) ([a-z]+[^s]s)$")
_GETTING = re.compile(r"^(?:get|fetch|retrieve|look up) ")
_LIST_OF = re.compile(r"^(?:an?|the) list of (?:all )?")
_ANY_ONE = re.compile(
    r"(?:^|(?<= of )|(?<= for )|(?<= about ))an? ((?:(?!of |and |or )[\w-]++ ?){1,3})$"
)
_ABOUT_IT = re.compile(r"\b(?:detailed )?(?:information|details|data)(?: about| of| on|$)")
_BEFORE_THE_THING = re.compile(
    r"^(?:if |for |(?:an? |the )?(?:detailed )?"
    r"(?:list|array|information|details) (?:of|about|on|for) )"
)
_AFTER_THE_THING = re.compile(r" (?:of|about|is|are|exists)\b|'s")
_WORD_OR_MARK = re.compile(r"[\w/-]+|\S")
_WITH_AN_ID = re.compile(r" ([a-z]+) with (?:the )?(?:[a-z]+ )?(?:ID|URL|username)(s?)\b")
_UNCOUNTED = wordset("data information history analysis")
_FINDINGS = wordset("chart forecast rate price ranking schedule profile record")
_NO_PLURAL = re.compile(r"(?:ss|us|is|news|series)$")
_POINTS_BACK = re.compile(r"\b(?:I|me|we|it|them|this|these|those|following|same|their)\b")
_BROKEN_OFF = re.compile(
    r"^(?:if|whether|the \w+$)|\d|\b(?:as|string|used|is|are|API)\b|[a-df-z]ed$|"
    r"\b(?:random|basic)\b|(?:ll|rg|at|gh|ow|ng)est$|\b(?:Excl|Inc|Ltd|St|vs)$|"
    r"search results?$|^detail |s information$|entry|for all |"
    r"of (?!the |my |our |an? )(?:\w+ )?[a-z]+[^s]$|"
    r"list of (?:all )?\w+(?:[^s]|is)$"
)
_STANDS_BARE = re.compile(r"(?:s|data|information|money|text|content|music|food|luggage)$")
_STANDS_ALONE = re.compile(r"(?:s|data|information|price|rate|code|forecast)$")
_OWNER = re.compile(r"\b(?:my|our)\b")
_SECOND_VERB = re.compile(r"(?:and|or) \w+ (.*)", re.DOTALL)
_PADDING = re.compile(r"\b(?:given|specified|various|existing|multiple) ")
_ASIDE = re.compile(r" \([^()]*\)")
_A_BEFORE_A_VOWEL = re.compile(r"\ba (?=[aeioAEIO]|u(?![sn]|R))")
_WELL_MADE = re.compile(r"\w+ (?:up )?(?:the|an?) [^.]{3,70}\.$")
_NO_THINGS = FUNCTION_WORDS | VERBS
_MOST_WORDS = 11
_FEW_TOPICS = 3


def job_of(tool: Tool, request: str, *, briefly: bool = False) -> str | None:
    """What the tool does, to follow "I can't": ``fetch the weekly top albums``.

    A model that is not shown the tool must be able to say this, and documentation reads badly in a
    reply, so the words are the user's own. Only a short action may be put in other words.
    """
    if asked := _job_as_asked(tool, request, briefly):
        return asked
    verb, _, phrase = (_job_as_described(tool, request) or "").partition(" ")
    if looks_up(tool):
        thing = _in_users_words(phrase, request)
        if thing and verb in _PLAIN_VERBS and is_said(verb, request):
            return f"{verb} {thing}"
        # Beside another job, "those posts" would not say which are meant.
        thing = thing or (None if briefly else _pointed_at(tool, request) or _identified(request))
        return thing and f"{'get' if _NOT_LOOKED_UP.search(thing) else 'look up'} {thing}"
    if not (subject := topics(phrase)):
        return None
    fits = subject <= topics(request)
    if acts(tool):
        is_short = _WELL_MADE.match(tool.description) and len(subject) <= _FEW_TOPICS
        makes_one = phrase.startswith(("a ", "an ")) and not _ASKS_TO_SEE.match(request)
        fits = bool(fits or is_short) and (is_said(verb, request) or makes_one)
    if not fits or phrase.startswith("a user "):  # that is who is asking
        return None
    return f"{verb} {phrase if _ANY_ONE.match(phrase) else _definite(phrase, request)}"


def joined(jobs: Sequence[str], conjunction: str) -> str:
    """Jobs in one phrase. If all of them get something, the verb is said once."""
    things = [_GETTING.sub("", job) for job in jobs[1:]]
    if all(map(_GETTING.match, jobs)):
        return listed([jobs[0], *things], conjunction)
    return listed(jobs, conjunction)


def _job_as_asked(tool: Tool, request: str, briefly: bool) -> str | None:
    """ "Can you show me my open orders for May?" gives ``get your open orders for May``."""
    wishes = list(_wishes(tool, request))
    is_the_only_job = len(wishes) == 1 and not briefly and looks_up(tool)
    for verb, wanted in wishes:
        phrase = " ".join(trimmed(_DETAIL.split(f" {wanted}", maxsplit=1)[0].split()))
        if not 1 < len(phrase.split()) < _MOST_WORDS or JARGON.search(phrase.lower()):
            continue
        subject, described = topics(phrase), topics(f"{tool.name} {tool.description}")
        is_on_topic = 2 * len(subject & described) >= len(subject) > 0
        if not is_on_topic and not (is_the_only_job and len(subject) > 1 and verb in _SEEKING):
            continue
        if _BROKEN_OFF.search(_SMALL_NUMBER.sub("", phrase)) or _POINTS_BACK.search(phrase):
            continue
        if wanted.startswith((" and ", ", Inc"), len(phrase)) and not _STANDS_ALONE.search(phrase):
            continue  # "the latest management and team events"
        rest = None if briefly else _PARTICULARS.match(wanted, len(phrase))
        if rest and len(f"{phrase}{rest[1]}".split()) < _MOST_WORDS:
            phrase += rest[1]
        elif _NEEDS_ITS_PARTICULARS.match(phrase):
            continue
        phrase = _OF_MANY.sub(r" \1 those \2", phrase)
        verb = "get" if verb == "look up" and _NOT_LOOKED_UP.search(phrase) else verb
        return f"{verb} {_OWNER.sub('your', phrase).removeprefix('some ')}"
    return None


def _wishes(tool: Tool, request: str) -> Iterator[tuple[str, str]]:
    """Each verb with which the user may be asking, and the text after it."""
    own_verb = tool.description.partition(" ")[0].lower()
    for asked in _ASKED.finditer(f". {request}"):
        first = asked["verb"].lower()
        verb = "get" if first in ("provide", "give", "tell", "show") else first
        if verb in _ASKED_VERBS or (verb not in VERBS and verb == own_verb):
            yield verb, asked["object"]
    if looks_up(tool):
        for asked in _WANTED.finditer(request) if _has_a_want(request) else ():
            yield "look up", asked["object"]
        for asked in _BARE_WISH.finditer(request) if _has_a_wish(request) else ():
            if asked["first"].lower() not in _NO_THINGS:
                yield "look up", asked["object"]


def _in_users_words(phrase: str, request: str) -> str | None:
    """A description's object, if the user has said all of it."""
    if not phrase:
        return None
    phrase = _LIST_OF.sub("", phrase).removeprefix("for ").replace("the detailed ", "detailed ")
    phrase = phrase.replace("information of", "information about")
    said, one = topics(request), _ANY_ONE.search(phrase)
    if one and one.start() and one[1] in THING_NOUNS:
        said |= topics(one[1])  # the user has named one
    subject = topics(phrase)
    if not subject or not subject <= said or _NEEDS_ITS_PARTICULARS.match(phrase):
        return None
    if len(subject) == 1 and not one and not _ABOUT_IT.search(phrase):
        return None  # "comments" alone would disown far more than was asked
    if not _are_said_together(phrase, request):
        return None
    phrase = _definite(phrase, request)
    return None if _IMPERSONAL.search(phrase) else phrase


def _are_said_together(phrase: str, request: str) -> bool:
    """Whether the user has used each compound, as documentation coins "location user stories"."""
    compounds = {
        (stem(first), stem(second))
        for first, second in pairwise(words(phrase))
        if topics(first) and second not in FUNCTION_WORDS and second != "details"
    }
    return not compounds or compounds.issubset(pairwise(map(stem, words(request))))


def _definite(phrase: str, request: str) -> str:
    """``the status of a flight`` gives ``the status of those flights``, if several are named."""
    if (one := _ANY_ONE.search(phrase)) is None:
        return _OF_MANY.sub(r" \1 those \2", phrase)
    *kind, noun = one[1].split()
    several = [] if "one of" in request else _WORD_OR_MARK.findall(request.lower())
    plural = next((form for form in (f"{noun}s", f"{noun}es") if form in several), None)
    return phrase[: one.start()] + " ".join(["those" if plural else "that", *kind, plural or noun])


def _pointed_at(tool: Tool, request: str) -> str | None:
    """The user's own name for what the tool gives: ``those fees``, ``that time series data``."""
    thing = _BEFORE_THE_THING.sub("", _deed(tool.description)[1].replace(" and ", " "))
    thing = _AFTER_THE_THING.split(_DETAIL.split(f" {thing}", maxsplit=1)[0], maxsplit=1)[0]
    if not (named := words(thing)) or (start := (head := stem(named[-1]))[:-1]) not in request:
        return None
    said, described = _WORD_OR_MARK.findall(request), topics(tool.description)
    for at, noun in enumerate(said):
        if not noun.startswith(start) or not noun.islower() or stem(noun) != head:
            continue
        before = takewhile(
            lambda w: w.lower() not in VERBS and topics(w) & described, said[:at][::-1]
        )
        kind = list(before)[:3][::-1]
        if noun in _UNCOUNTED and kind:
            return " ".join(["that", *kind, noun])
        if topics(noun) and noun.endswith("s") and not _NO_PLURAL.search(noun):
            return " ".join(["those", *kind, noun])
        after = said[at + 1 : at + 2]
        is_last = not after or not after[0].islower() or after[0] in FUNCTION_WORDS
        if is_last and (noun in THING_NOUNS or noun in _FINDINGS):
            return " ".join(["that", *kind, noun])
    return None


def _identified(request: str) -> str | None:
    """ "The matches with IDs 4 and 9" gives ``those matches``."""
    found = _WITH_AN_ID.search(request) if " with " in request else None
    if found is None or not topics(noun := found[1]):
        return None
    if noun.endswith("s") and not _NO_PLURAL.search(noun):
        return f"those {noun}"
    return None if found[2] else f"that {noun}"


@lru_cache(maxsize=4096)
def _deed(description: str) -> tuple[str | None, str]:
    """A description's verb and object, without how the thing is done."""
    verb, rest = verb_and_rest(description)
    if verb is None or (verb == "return" and "list" in rest[:10]):
        return None, ""
    if second := _SECOND_VERB.match(rest):
        rest = second[1]
    rest = _FORMAL.sub("a ", _HOW.split(f" {_ASIDE.sub('', rest)}", maxsplit=1)[0].strip() + " ")
    return verb, _A_BEFORE_A_VOWEL.sub("an ", _PADDING.sub("", rest))


def _job_as_described(tool: Tool, request: str) -> str | None:
    verb, rest = _deed(tool.description)
    if verb is None:
        return None
    kept = rest.split()
    for index, word in enumerate(kept):
        if JARGON.search(word) or (
            word[0].isupper() and not all(is_said(part, request) for part in words(word))
        ):
            kept = _before_last_preposition(kept[:index])
            break
    while len(kept) > _MOST_WORDS:
        kept = _before_last_preposition(kept)
    shorter = _before_last_preposition(kept)
    if len(shorter) > 1 and not topics(" ".join(kept[len(shorter) :])) & topics(request):
        kept = shorter  # "... for a location" adds nothing
    kept = trimmed(kept)
    phrase = " ".join(kept)
    if any(word in ("and", "or") and inflected(after) for word, after in pairwise(kept)):
        return None
    if not kept or _BROKEN_OFF.search(phrase) or (kept[-2:-1] == ["to"] and kept[-1] in VERBS):
        return None
    is_bare = not FUNCTION_WORDS.intersection(kept) and not _STANDS_BARE.search(phrase)
    return f"{verb} {'the ' * is_bare}{phrase}"


def _before_last_preposition(kept: list[str]) -> list[str]:
    breaks = [i for i, word in enumerate(kept) if word in ("for", "from", "in", "on", "at", "to")]
    return kept[: breaks[-1]] if breaks else []
