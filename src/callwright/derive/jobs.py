"""What a refusal says that it cannot do."""

import re
from functools import lru_cache
from itertools import pairwise

from callwright.derive.descriptions import JARGON, inflected, trimmed, verb_and_rest
from callwright.derive.english import FUNCTION_WORDS, VERBS, topics, wordset
from callwright.record import Tool
from callwright.text import words

# Where a description turns from what the tool does to how it does it.
_HOW = re.compile(
    r"[,;:(]|\.(?:\s|$)|\s-\s|\s(?:using|based|given|via|with|by|through|according|including|such|"
    r"that|which|where|when|while|within|to (?:ensure|help|determine|provide|identify|improve)|"
    r"filtered|associated|related|specified|provided|identified|sorted|ordered|matching|"
    r"(?:and|or) (?:optionally|\w+s (?:the|a|an|it|its|them)|returns?|provides?)|"
    r"from (?:the )?(?:\S+ ){0,4}(?:API|service|endpoint|database|platform|website))\b"
)
_FORMAL = re.compile(r"\b(?:the|an?) (?:given|specified|specific|particular|provided|certain) ")
# A verb and its object, then what must stand before them: the search can then go by spaces.
_ASKED = re.compile(
    r" (?=(?P<verb>[A-Za-z]++) (?:me (?:with )?)?(?P<object>(?:the|an?|all|my|our|some) [^\n]+))"
    r"(?:(?<=[.?!] )|(?<=\b(?:and|you) )|(?<=\b[Aa]lso )|(?<=\b[Aa]lso, )|(?<=\b[Pp]lease )|"
    r"(?<=\b(?:help me|need to|want to|like to) ))"
)
# No tool's job, or a verb whose other half comes later.
_ASKED_VERBS = VERBS - wordset("calculate recommend suggest turn switch set look")
# Where a request turns from the job to its particulars.
_DETAIL = re.compile(
    r"""[,;:?!(\["“#]|\.(?:\s|$)|\s'|\s(?:for|from|in|on|at|to|by|with|using|and|or|as|that|which|"""
    r"who|where|when|if|between|near|under|within|please|\w+ed|"
    r"(?!\w*string)\w+ing (?:in|on|at|to|the|an?))\b"
)
_POINTS_BACK = re.compile(r"\b(?:I|me|we|it|them|this|these|those|following|same|their)\b")
_BROKEN_OFF = re.compile(
    r"^(?:if|whether|the \w+$)|\d|\b(?:as|string|used|is|are)\b|[a-z]ed$|\brandom\b|"
    r"\b(?:Excl|Inc|Ltd|St|vs)$|"
    r"search results?$|^detail |s information$|entry|^all \\w+s$|for all |of [a-z]+[^s]$|"
    r"list of (?:all )?\w+(?:[^s]|is)$"
)
_STANDS_BARE = re.compile(r"(?:s|data|information|money|text|content|music|food|luggage)$")
_OWNER = re.compile(r"\b(?:my|our)\b")
_SECOND_VERB = re.compile(r"(?:and|or) \w+ (.*)", re.DOTALL)
_PADDING = re.compile(r"\b(?:given|specified) ")
_A_BEFORE_A_VOWEL = re.compile(r"\ba (?=[aeioAEIO]|u(?![sn]|R))")
_WELL_MADE = re.compile(r"\w+ (?:up )?(?:the|an?) [^.]{3,70}\.$")
_MOST_WORDS = 11
_FEW_TOPICS = 3


def job_of(tool: Tool, request: str) -> str | None:
    """What the tool does, to follow "I can't": ``fetch the weekly top albums``.

    A model that is not shown the tool must be able to say this, so the phrase keeps to the subject
    of the request and holds no name that the request lacks.
    """
    if asked := _job_as_asked(tool, request):
        return asked
    job = _job_as_described(tool, request)
    if job is None or not (subject := topics(job.partition(" ")[2])):
        return None
    shared = subject & topics(request)
    if shared and len(subject - shared) <= (len(shared) > 1):
        return job
    # A short phrase in other words than the user's still says no more than the request implies,
    # provided that the description is a well-made sentence.
    is_plain = _WELL_MADE.match(tool.description)
    return job if is_plain and len(subject) <= _FEW_TOPICS else None


def _job_as_asked(tool: Tool, request: str) -> str | None:
    """ "Can you show me my open orders for May?" gives ``get your open orders``."""
    for asked in _ASKED.finditer(f". {request}"):
        first = asked["verb"].lower()
        verb = "get" if first in ("provide", "give", "tell", "show") else first
        if verb not in _ASKED_VERBS:
            continue
        phrase = " ".join(trimmed(_DETAIL.split(f" {asked['object']}", maxsplit=1)[0].split()))
        phrase = _OWNER.sub("your", phrase).removeprefix("some ")
        if not 1 < len(phrase.split()) < _MOST_WORDS or JARGON.search(phrase):
            continue
        subject, described = topics(phrase), topics(f"{tool.name} {tool.description}")
        is_on_topic = subject and 2 * len(subject & described) >= len(subject)
        if is_on_topic and not _BROKEN_OFF.search(phrase) and not _POINTS_BACK.search(phrase):
            return f"{verb} {phrase}"
    return None


@lru_cache(maxsize=4096)
def _deed(description: str) -> tuple[str | None, str]:
    """A description's verb and object, without how the thing is done."""
    verb, rest = verb_and_rest(description)
    if verb is None or (verb == "return" and "list" in rest[:10]):
        return None, ""
    if joined := _SECOND_VERB.match(rest):
        rest = joined[1]
    rest = _FORMAL.sub("a ", _HOW.split(f" {rest}", maxsplit=1)[0].strip() + " ")
    return verb, _A_BEFORE_A_VOWEL.sub("an ", _PADDING.sub("", rest))


def _job_as_described(tool: Tool, request: str) -> str | None:
    verb, rest = _deed(tool.description)
    if verb is None:
        return None
    kept = rest.split()
    for index, word in enumerate(kept):
        if JARGON.search(word) or (
            word[0].isupper() and set(words(word)).difference(words(request))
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
