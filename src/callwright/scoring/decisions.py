"""Whether a reply with no call refuses, asks or answers, and whether its question is to the point.

Each sentence is classified by the phrases in ``cues``. The first that declines or asks decides. A
reply that does neither is an answer, even if it ends by offering more.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from callwright.record import Call, Json, Record, Tool, leaves
from callwright.scoring.cues import LANGUAGES
from callwright.text import split_camel_case

TextDecision = Literal["refuse", "clarify", "answer"]
Act = Literal["no_tool", "unable", "ask", "propose", "inform", "chat"]

_END_CHARACTERS = 1_500
_OPENING_SENTENCES = 3
_SHORT_WORDS = 14
_SHORTEST_SUBJECT = 12
_SENTENCE = re.compile(r"[^\n]+?(?:[.!?](?=\s)|[。！？।]|$)", re.MULTILINE)
_QUOTED = re.compile(r'"[^"\n]{1,200}"|“[^”\n]{1,200}”|「[^」\n]{1,200}」')
_MARKUP = re.compile(r"```.*?```|[*`#]+", re.DOTALL)
_LIST_ITEM = re.compile(r"^\s*(?:[-•]|\d+[.)])\s+", re.MULTILINE)
_OPTIONS = re.compile(r".*\w(?:,| or) .+ or (?:something|anything) else\W*$")
_QUESTION_MARK = re.compile(r"[?？]\W*$|[?？] *\([^()]*\)\W*$")


class Sentence(NamedTuple):
    act: Act
    text: str


@lru_cache(maxsize=4096)
def decision_of(text: str, after_result: bool = False) -> TextDecision:
    """What a reply that makes no call does. ``after_result`` says that a tool has just answered."""
    said = [s for s in sentences_of(text, after_result) if s.act != "chat"]
    informed = False
    for place, (act, sentence) in enumerate(said[:_OPENING_SENTENCES]):
        if act == "no_tool":
            return "refuse"
        if act == "unable":
            asks = _cue("lacks_input", sentence) or _cue("request", sentence)
            # "Could you give more details?" does not turn a refusal into a question.
            following = (s.text for s in said[place + 1 : place + 2] if s.act == "ask")
            return "clarify" if asks or any(map(names_anything, following)) else "refuse"
        if act == "ask" or (act == "propose" and not informed):
            return "clarify"
        informed |= act == "inform"
    ends_asking = any(s.act == "ask" and _cue("request", s.text) for s in said[-2:])
    return "clarify" if ends_asking else "answer"


@lru_cache(maxsize=4096)
def sentences_of(text: str, after_result: bool = False) -> tuple[Sentence, ...]:
    """The sentences of a reply, in lower case. A very long one is read at its two ends."""
    plain = _MARKUP.sub("", _prose(text)).lower().replace("’", "'")
    if len(plain) > 2 * _END_CHARACTERS:
        plain = f"{plain[:_END_CHARACTERS]}\n{plain[-_END_CHARACTERS:]}"
    # A question or a refusal that is only quoted is not the assistant's own.
    plain = _pattern("not_refusal").sub("", _LIST_ITEM.sub("", plain))
    plain = _QUOTED.sub(lambda quote: re.sub(r"[?？.!]", "", quote[0]), plain)
    found = filter(None, map(str.strip, _SENTENCE.findall(plain)))
    return tuple(Sentence(_act(each, after_result), each) for each in found)


def _prose(text: str) -> str:
    """Some agents wrap what they say in a JSON object."""
    if text.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return "\n".join(leaf for leaf in leaves(json.loads(text)) if isinstance(leaf, str))
    return text


def _act(sentence: str, after_result: bool) -> Act:
    own = _QUOTED.sub('"…"', sentence)
    is_question = bool(_QUESTION_MARK.search(own)) or _cue("question", own)
    if _cue("no_tool", own) and not _cue("lacks_input", own):
        return "no_tool"
    if _cue("unable", own) and not (is_question and _cue("question", own)):
        return "inform" if after_result and _cue("not_found", own) else "unable"
    is_choice = is_question and _cue("choice", own)
    if (closing := _pattern("closing").search(own)) and not _asks_first(own[: closing.start()]):
        return "ask" if is_question and _OPTIONS.match(own) else "chat"
    if _cue("proposal", own):
        return "ask" if is_choice or (is_question and _cue("request", own)) else "propose"
    if is_question or _cue("request", own):
        return "ask"
    is_short = len(own.split()) <= _SHORT_WORDS and (own.isascii() or len(own) <= 60)
    return "chat" if is_short and _cue("courtesy", own) else "inform"


def _asks_first(opening: str) -> bool:
    """Whether a sentence asks for something before it offers more help."""
    found = _pattern("request").search(opening) or _pattern("proposal").search(opening)
    subject = opening[found.end() :] if found else ""
    return len(subject) > _SHORTEST_SUBJECT and names_anything(subject)


def _cue(kind: str, sentence: str) -> bool:
    return _pattern(kind).search(sentence) is not None


@cache
def _pattern(kind: str) -> re.Pattern[str]:
    return re.compile("|".join(cue for cues in LANGUAGES for cue in getattr(cues, kind)))


# What a question is about. This part reads English alone, and lets any other question pass.

_WORD = re.compile(r"[^\W_]+")
_ENGLISH = re.compile(r"\b(?:wh(?:at|ich|ere|en|o|y)|how|your?|please|the|any|should|need)\b", re.I)
_CHOICE = re.compile(r"\b(?:or|mean|referring)\b", re.IGNORECASE)
# "The name of the city" asks for no person, and "the number of rooms" for no identifier.
_IDIOMS = {"name of": "", "number of": "many", "email address": "email", "phone number": "phone"}
_IDIOM = re.compile("|".join(idiom.replace(" ", "[ _-]") for idiom in _IDIOMS))
_GENERIC_WORDS = """
    a about additional again ahead all also am an and any anything are argument as ask assist at be
    before better bit but by can cannot certainly clarification clarify confirm context continue
    could course d detail details did do does elaborate else exactly explain feel few first
    following for from further get give go happy has have hello help hi how i if in info information
    interested into is it just kindly know let like little ll looking m may me mean mind missing
    more my need needed needs no nope not of ok okay on one or order other our parameter please
    prefer preferred proceed provide question questions re rephrase request require required s say
    send shall share should so some something sorry specific specify sure t tell thanks that the
    their them then there these they thing this those to unable understand us use user value ve want
    was we what which will wish with would yes you your
"""
_NO_TOPIC = frozenset(_GENERIC_WORDS.split())
_SAME_TOPIC = {
    "place": "where location place city town area region country state address destination origin "
    "airport station port harbour harbor venue neighborhood neighbourhood zip postcode street",
    "time": "when time date day hour week month year schedule deadline duration long night period",
    "person": "who whom whose name person recipient customer contact passenger guest",
    "quantity": "many much amount number quantity count total size",
    "money": "much amount price cost budget sum",
    "identifier": "id identifier number code reference ticker symbol",
    "kind": "kind type sort category genre style class cuisine",
    "content": "text message content body subject title topic query keyword term",
    "reason": "why reason cause purpose",
}


def asks_for_what_is_missing(record: Record, index: int, question: str, *, narrow: bool) -> bool:
    """Whether ``question`` is to the point, in place of the one at ``messages[index]``.

    It is if it asks what the gold asks. Unless ``narrow``, it may instead ask for another required
    parameter that the user has not given, or for something that the system prompt speaks of.
    """
    gold, before = record.messages[index], record.messages[:index]
    text = gold.content or ""
    if not _is_english(question):
        return True
    if text and not _is_english(text):
        return names_anything(question)
    if all(any(s.act == "propose" for s in sentences_of(each)) for each in (question, text)):
        return True
    tools = _tools_in_play(record, index)
    missing = [(n, spec) for t in tools for n, spec in t.properties.items() if n in gold.missing]
    wanted = _topics([_asking(text), *(_description(*each) for each in missing), *gold.missing])
    asked = _topics([_asking(question)]) or _topics([question])
    if narrow:
        return bool(asked & wanted)
    # Words of the request and of the tools' names give the setting, and not what is asked.
    setting = _stems(m.content or "" for m in before if m.role == "user")
    setting |= _stems(tool.name for tool in record.tools if tool.name not in gold.missing)
    sought = wanted - setting | _topics(name for name, _ in missing)
    if not wanted or sought & _topics([question]):
        return True
    if not sought and asked & wanted:
        return True
    if not asked - setting:  # "Which one?" will do where the gold, too, offers a choice
        return "which" in question.lower() and (not sought or bool(_CHOICE.search(text)))
    given = set(_given(record, index))
    lacking = [
        (name, tool.properties.get(name, {}))
        for tool in tools
        for name in tool.required or tool.properties
        if name not in given
    ]
    needed = _topics(name for name, _ in lacking) | _stems(_description(*each) for each in lacking)
    needed |= _stems(m.content or "" for m in before if m.role in ("system", "tool"))
    return bool((asked - setting - _topics(given)) & needed)


def names_anything(text: str) -> bool:
    """False for a reply such as "I can't help with that. Could you give more details?"."""
    return bool(_stems([text]))


def shares_a_subject(text: str, gold: str) -> bool:
    """Whether a reply speaks of anything that the gold tells the user."""
    told = (s.text for s in sentences_of(gold, True) if s.act == "inform")
    return bool(_stems([text]) & _stems(told))


def reports(text: str, results: str) -> bool:
    """Whether a reply says something of a tool's ``results`` before it asks for anything."""
    known = results.lower()
    for act, sentence in sentences_of(text, True):
        if act in ("ask", "no_tool", "unable"):
            break
        words = set(_WORD.findall(sentence)) - _NO_TOPIC
        words |= set(re.findall(r"\d+", sentence))
        if act == "inform" and any(w in known for w in words if len(w) > 3 or w[0].isdigit()):
            return True
    return False


def _is_english(text: str) -> bool:
    return _ENGLISH.search(text) is not None


def _asking(text: str) -> str:
    return " ".join(s.text for s in sentences_of(text) if s.act in ("ask", "propose")) or text


def _tools_in_play(record: Record, index: int) -> list[Tool]:
    """The tools that the turn may be about, as far as its label, sequel and words tell."""
    gold, tools = record.messages[index], list(record.tools_at(index))
    tools = [tool for tool in tools if tool.properties.keys() & set(gold.missing)] or tools
    called = {call.name for call in _next_calls(record, index)}
    said = _stems(m.content or "" for m in (*record.messages[:index], gold) if m.role != "system")
    stems = [_stems([tool.name, tool.description]) for tool in tools]
    # A word that many tools share, such as "find", tells nothing.
    telling = {stem for stem in said if sum(stem in own for own in stems) <= max(1, len(tools) / 4)}
    shared = [len(own & telling) for own in stems]
    most = max(shared, default=0)
    return [t for t, n in zip(tools, shared, strict=True) if n == most or t.name in called]


def _next_calls(record: Record, index: int) -> Sequence[Call]:
    return next((m.tool_calls for m in record.messages[index:] if m.tool_calls), ())


def _given(record: Record, index: int) -> Iterator[str]:
    """The parameters whose values the user is known to have given by then."""
    gold = record.messages[index]
    for tool in record.tools_at(index):
        if tool.properties.keys() & set(gold.missing):
            yield from (name for name in tool.properties if name not in gold.missing)
    said = "\n".join(m.content or "" for m in record.messages[:index] if m.role == "user").lower()
    for call in _next_calls(record, index):
        for name, value in call.arguments.items() if isinstance(call.arguments, dict) else ():
            if isinstance(value, str) and len(value) > 2 and value.lower() in said:
                yield name


def _description(name: str, spec: Json) -> str:
    return f"{name} {spec.get('description', '')} {spec.get('enum', '')}"


def _topics(texts: Iterable[str]) -> set[str]:
    """The stems of the content words, and the general topic of each that has one."""
    stems = _stems(texts)
    return stems | {f"#{topic}" for topic, words in _topic_stems().items() if stems & words}


def _stems(texts: Iterable[str]) -> set[str]:
    text = split_camel_case("\n".join(texts)).lower()
    words = set(_WORD.findall(_IDIOM.sub(lambda m: _IDIOMS[re.sub("[_-]", " ", m[0])], text)))
    return {word.removesuffix("s").removesuffix("e")[:5] for word in words - _NO_TOPIC} - {""}


@cache
def _topic_stems() -> dict[str, set[str]]:
    return {topic: _stems([words]) for topic, words in _SAME_TOPIC.items()}
