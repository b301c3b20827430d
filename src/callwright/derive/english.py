"""The little English that deriving needs: which words carry meaning, and how names read aloud."""

import re
from collections.abc import Sequence
from functools import lru_cache
from sys import intern

from callwright.derive.cues import Cues
from callwright.record.memo import Memo
from callwright.text import words
from callwright.text.automaton import finder


def wordset(text: str) -> frozenset[str]:
    return frozenset(text.split())


PREPOSITIONS = wordset("""
    about above across after against along among around as at before behind below between by during
    for from in inside into like near of off on onto out over per regarding than through to toward
    under until up upon using via with within without
""")
DETERMINERS = wordset("a an the this that these those my our your his her its their")
FUNCTION_WORDS = (
    PREPOSITIONS
    | DETERMINERS
    | wordset("""
    i me we us you he him she it they them am is are was were be been being do does did have has had
    can could will would shall should may might must and or but if so then also not no yes what
    which who whom whose when where why how there here all any some each both few many more most
    much other such only just very too please s t m d ll ve re
""")
)
VERBS = wordset("""
    access activate add adjust allocate analyse analyze apply approve archive ask assess assign
    attach authenticate book browse build buy calculate calibrate cancel capture categorize change
    check classify close collect compare compress compute conduct configure confirm control convert
    copy count create deactivate decode decrypt delete deploy design detect determine disable
    discover dispatch display download draw edit email enable encode encrypt establish estimate
    evaluate execute export extract fetch filter find flatten follow forecast format freeze generate
    get identify import initiate insert inspect install invite issue launch list load locate lock
    log look make manage mark measure merge modify monitor move normalize notify obtain open
    optimize order organize parse pause pay perform place plan play post predict prepare print
    process project publish query rate read reboot recommend record redeem refill refund register
    remove rename renew replace reply report request reschedule reserve reset resize restart restore
    retrieve return reverse revoke rotate run save scan schedule scrape search select sell send set
    share show shuffle simulate solve sort split start stop store submit subscribe suggest summarise
    summarize switch sync tokenize track train transfer transform translate transmit turn unlock
    unsubscribe update upload validate verify view write
""")
# Words that nearly every request or description has, and that say nothing of its subject.
_FILLER = wordset("""
    api apis endpoint function tool rapidapi service given specified specific provided provide
    provides based get gets fetch fetches retrieve retrieves return returns information info detail
    details detailed data list need want help know tell give show find looking like optional
    optionally various including available use used allows allow thanks hi hello hey
""")
_SAME_THING = {"gam": "match", "event": "match", "fixtur": "match", "film": "movi"}
_CAPITAL_IN_A_NAME = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]))")
_has_a_hump = finder("[a-z0-9][A-Z]|[A-Z][A-Z][a-z]")
_ACRONYMS = wordset("id url ip api isbn iban vin sku zip pin uuid asin imdb iata iso html json pdf")
# Few of these are words in other languages written in Latin letters.
_ENGLISH_MARKS = wordset("""
    the of and for to you can what with is are my i please this that how from on at it could need
    get find show about by which when where
""")
_FOREIGN_MARKS = wordset("""
    el la los las una por para que del les des une est pour avec dans je vous der die das und ist
    ich bitte mit ein eine il che di della uma não você het een van hai kya ka ki ke mein
""")
_MAYBE_FOREIGN = Cues("|".join(sorted(_FOREIGN_MARKS)))
_USUAL = Cues("|".join(sorted(FUNCTION_WORDS | VERBS)))
_SURE_WORDS = _ENGLISH_MARKS | VERBS
_OPENS_A_QUESTION = wordset(
    "what which who when where why how is are can could do does will would any"
)
_GREETING = re.compile(r"(?:hey|hi|hello|alright\w*|okay|good \w+ing)\b", re.IGNORECASE)
_OPEN_END = re.compile(r"""[\w%\]]$|(?<![.?!])['"”’)]$""")
_SENTENCE_BREAK = re.compile(r"[.?!]\s")


def is_english(text: str) -> bool:
    if text.isascii() and not _MAYBE_FOREIGN.are_in(parted := text.replace("_", " ")):
        return _USUAL.are_in(parted)
    found = words(text)
    if (len(found) - sum(map(str.isascii, found))) * 5 > len(found):
        return False
    return sum(map(_SURE_WORDS.__contains__, found)) > sum(map(_FOREIGN_MARKS.__contains__, found))


def split_words(text: str) -> list[str]:
    """The words of a text, with its names taken apart: ``getUserID`` gives get, user, id."""
    return words(_CAPITAL_IN_A_NAME.sub(_after_a_space, text) if _has_a_hump(text) else text)


def _after_a_space(match: re.Match[str]) -> str:
    return f" {match[0]}"


@lru_cache(maxsize=32_768)
def name_words(name: str) -> tuple[str, ...]:
    """``getUserID`` and ``get_user_id`` both give get, user, id."""
    return tuple(map(intern, split_words(name)))


def has_stem(text: str, wanted: str) -> bool:
    """Whether one of a text's words has this stem."""
    start = wanted[:-1]  # "cities" gives "city"
    if text.isascii() and start not in text.lower():
        return False
    return any(stem(word) == wanted for word in words(text) if word.startswith(start))


def spoken(name: str) -> str:
    """An identifier as a person would write it in a sentence."""
    return " ".join([word.upper() if word in _ACRONYMS else word for word in name_words(name)])


@lru_cache(maxsize=16_384)
def stem(word: str) -> str:
    for ending, replacement in (("ies", "y"), ("ing", ""), ("ed", ""), ("s", "")):
        if word.endswith(ending) and len(word) > len(ending) + 2 and not word.endswith("ss"):
            word = word[: -len(ending)] + replacement
            break
    return word.removesuffix("e") if len(word) > 3 else word


class _Topics(Memo[str, str]):
    """The topic of each word, which is empty if the word has none."""

    def __missing__(self, word: str) -> str:
        if word in FUNCTION_WORDS or word in _FILLER or word.isdigit():
            return self.keep(word, "")
        return self.keep(word, _SAME_THING.get(stem(word)) or stem(word))


_topic = _Topics(100_000).__getitem__


@lru_cache(maxsize=64)
def topics(text: str) -> frozenset[str]:
    """The stems of the words that say what a text is about."""
    return frozenset(filter(None, map(_topic, split_words(text))))


def has_topics(text: str, least: int) -> bool:
    """Whether a text is about this many things, which its first words mostly settle."""
    found = set()
    for topic in filter(None, map(_topic, split_words(text))):
        found.add(topic)
        if len(found) >= least:
            return True
    return False


@lru_cache(maxsize=4096)
def base_verb(word: str) -> str | None:
    """``Fetches`` gives ``fetch``; a word that is no known verb gives ``None``."""
    word = word.lower()
    forms = (word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y")
    return next((form for form in forms if form in VERBS), None)


def listed(items: Sequence[str], conjunction: str) -> str:
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def run_on(sentence: str) -> str | None:
    """The sentence as it reads after "Also, ", or ``None`` if its first word may be a name."""
    first = re.match(r"[A-Za-z]+", sentence)
    if first is None:
        return None
    if first[0] == "I":
        return sentence
    word = first[0].lower()
    if word in FUNCTION_WORDS or word in VERBS or word in ("give", "tell", "provide"):
        return sentence[0].lower() + sentence[1:]
    return None


def greets(text: str) -> bool:
    return bool(_GREETING.match(text))


def closed(text: str) -> str:
    """The text with a mark at its end, so that another sentence can follow."""
    text = text.rstrip()
    if not _OPEN_END.search(text[-2:]):
        return text
    first = words(_SENTENCE_BREAK.split(text)[-1])[:1]
    return text + ("." if _OPENS_A_QUESTION.isdisjoint(first) else "?")
