"""Whether a reply with no call refuses, asks or answers, told from its wording.

The first sentence that says the assistant cannot act, or that asks for something, decides. A
reply that opens with neither is an answer, even if it ends by offering more.
"""

import re
from functools import lru_cache
from typing import Literal

_READ_CHARACTERS = 1_500
_OPENING_SENTENCES = 3
_SENTENCE = re.compile(r"[^\n]+?(?:[.!?](?=\s)|[。！？।]|$)", re.MULTILINE)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_TOOL = r"(?:tool|toolset|function|api|capabilit(?:y|ie))s?"
_LACKS_TOOL = _any_of(
    rf"\b(?:no|none of|neither of|nothing (?:in|among)|(?:isn't|not) (?:an?|any)) "
    rf"(?:\w+ ){{0,3}}{_TOOL}\b",
    rf"\b(?:need|missing|lack|without|(?:n't|not) have) (?:an?|any) "
    rf"(?:\w+ )?(?:{_TOOL}|way) (?:to|that|for)\b",
    r"\b(?:need|require)s? (?:an?|some) (?:way to|(?:different|other) tool)",
)
_REFUSES = _any_of(
    r"\b(?:i|we)(?:'m| am|'re| are)?(?: \w+){0,2}? (?:unable|not able|not equipped|not set up)\b",
    r"\b(?:i|we)(?: \w+)? (?:can ?not|can't|won't be able|couldn't|could not|lack|have no)\b",
    r"\b(?:i|we)(?: \w+)? (?:don't|do not)(?: \w+)? (?:have|support)\b",
    r"\b(?:i|we)(?:'m| am|'re| are) not (?:allowed|permitted|authori[sz]ed)\b",
    r"\b(?:i|we)(?: must| have to| will| respectfully)* (?:decline|refuse)\b",
    r"\b(?:i|we) (?:won't|will not) (?:do|help|assist|provide|share|comply)\b",
    rf"(?<!^a )(?<!^an )\b{_TOOL}\b.{{0,80}}?"
    r"\b(?:can ?not|can't|do(?:es)?(?: not|n't)|(?:is|are)(?: not|n't)|only)\b",
    r"\b(?:beyond|outside)(?: of)? (?:my|the scope|what)\b|\bout of (?:my )?scope\b",
    rf"(?:\bnot|n't) something (?:i|we|(?:\w+ ){{1,3}}{_TOOL})\b",
    r"\bnothing (?:i|here|available|can|that (?:can|could|would))\b",
    r"^(?:sorry, )?(?:unable to|cannot|can't)\b",
    r"\bcan(?:not|'t) be (?:done|completed|handled|fulfilled|answered|processed)\b",
    r"(?:\bis not|\bisn't|'s not) (?:possible|supported)\b",
    r"\b(?:sorry|apologi[sz]e|unfortunately|afraid)\b.{0,60}(?:\bnot |n't |\bun)available\b",
    r"\bno (?:puedo|tengo|dispongo|es posible)\b|\bninguna? (?:de las )?(?:herramienta|funci)",
    r"\bje ne (?:peux|dispose|suis pas en mesure)\b|\bje n'ai (?:pas|aucun)|\baucun\b.{0,20}outil",
    r"\bnão (?:posso|consigo|tenho)\b|\bkann ich .{0,30}nicht\b|\bich kann .{0,40}nicht\b",
    r"नहीं (?:कर )?सक|नहीं है|असमर्थ|\bnahi+n? (?:kar sak|hai)|无法|不能|没有.{0,12}(?:工具|函数)",
    r"できません|не могу",
)
_NO_REFUSAL = _any_of(
    rf"\bno {_TOOL}(?: calls?)? (?:is |are )?(?:needed|required|necessary)\b",
    rf"(?:n't|\bnot|\bno) need (?:for |to (?:call|use) )?(?:an? |any )?{_TOOL}\b",
    r"\bcan(?:not|'t) wait\b",
)
_ASKS = _any_of(
    r"\b(?:could|can|would|will) you(?: please| kindly| also)? "
    r"(?:provide|specify|tell|give|share|confirm|clarify|let me know|send|supply|choose|pick)\b",
    r"\b(?:please|kindly) (?:provide|specify|tell|give|share|confirm|clarify|supply|choose|pick)\b",
    r"\b(?:please|kindly) (?:enter|send|state|select|indicate) (?:me )?(?:your|the|an?|which)\b",
    r"\b(?:i|we)(?:'ll| will|'d| would)?(?: still| just| first| also| only)? (?:need|require)\b",
    r"\b(?:tell me|let me know) (?:which|what|the|your|where|when|how|who)\b",
    r"\b(?:lacks?|missing|lacking)\b.{0,40}\b(?:parameter|argument|detail|information|value)s?\b",
    r"\b(?:parameter|argument|detail|information|value)s?\b.{0,60}\b(?:is|are) missing\b",
    r"\bnecesito\b|\bj'ai besoin\b|\bil me faut\b|\bveuillez\b|बता(?:एं|एँ|इए)|\bbata(?:ye|iye|yein)",
    r"请(?:提供|告诉|问|指定)",
)
_LACKS_INPUT = _any_of(
    r"\b(?:without|until|unless) (?:the|an?|your?|knowing|more|it|that)\b"
    r"(?!.{0,30}(?:tool|function|access))",
    r"\benough (?:information|detail)|\bmissing\b(?! an? )|\brequired (?:parameter|argument)",
)
_OFFERS = _any_of(
    r"\b(?:anything|something) else\b|\bhow (?:else )?(?:can|may) i (?:help|assist)\b",
    r"^(?:would you like|do you want|shall i|should i|want me)\b",
    r"\bhow would you like to proceed\b|\bwhat would you like (?:me )?to do\b",
    r"^(?:could|can|would) you (?:try|check|consider)\b",
    r"\blet me know if\b|\bif you (?:need|have|want|would)\b",
)
_COURTESY = _any_of(
    r"^\W*(?:sure|certainly|of course|absolutely|ok(?:ay)?|great|got it|thanks?|hello|hi|sorry)\b",
    r"\b(?:help|assist|happy to|glad to|understand|sorry|could|either|two|several|more than one)\b",
)
_CHOICE = re.compile(r'(?!.*\b(?:me to|more|else|further|help|any)\b).*(?: or |")')
_RHETORICAL = re.compile(r"\W*(?:(?:how|what) about|how (?:can|may) i)\b")
_SHORT_WORDS = 14


@lru_cache(maxsize=4096)
def decision_of(text: str) -> Literal["refuse", "clarify", "answer"]:
    """What a reply that makes no call does."""
    opening = _NO_REFUSAL.sub("", text[:_READ_CHARACTERS].lower().replace("’", "'"))
    sentences = [s for s in map(str.strip, _SENTENCE.findall(opening)) if s]
    answered = False
    for place, sentence in enumerate(sentences[:_OPENING_SENTENCES]):
        if _LACKS_TOOL.search(sentence) and not _LACKS_INPUT.search(sentence):
            return "refuse"
        if _REFUSES.search(sentence):
            asks = _LACKS_INPUT.search(sentence) or any(map(_asks, sentences[place : place + 2]))
            return "clarify" if asks else "refuse"
        if _asks(sentence) or (_is_question(sentence) and not answered):
            return "clarify"
        answered |= not (_COURTESY.search(sentence) and len(sentence.split()) <= _SHORT_WORDS)
    return "answer"


def _is_question(sentence: str) -> bool:
    return sentence.endswith(("?", "？")) and not _RHETORICAL.match(sentence)


def _asks(sentence: str) -> bool:
    """Whether it wants something that the task needs, and is not only an offer of more."""
    if _OFFERS.search(sentence):
        return _is_question(sentence) and _CHOICE.match(sentence) is not None
    return _is_question(sentence) or _ASKS.search(sentence) is not None
