"""Closed word classes, common verbs, and how identifiers read as words."""

from functools import lru_cache
from itertools import pairwise

from callwright.text import name_words, words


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
NUMBER_WORDS = {
    word: number
    for forms in (
        "zero one two three four five six seven eight nine ten eleven twelve",
        "none first second third fourth fifth sixth seventh eighth ninth tenth",
    )
    for number, word in enumerate(forms.split())
} | {"single": 1, "couple": 2, "dozen": 12, "fifteen": 15, "twenty": 20, "thirty": 30, "fifty": 50}

# What a verb says of its tool: it reads data, works something out, makes something, or changes it.
READING_VERBS = wordset("""
    access browse check discover fetch find get inspect list locate look lookup monitor obtain query
    read retrieve search show track view
""")
COMPUTING_VERBS = wordset("""
    analyse analyze assess calculate categorize classify compare compute conduct convert count
    decode design detect determine encode estimate evaluate explain extract filter flatten format
    generate identify measure merge normalize optimize organize parse perform plan predict prepare
    project recommend reverse rotate shuffle simulate solve sort split suggest summarise summarize
    tokenize transform translate validate verify write
""")
CREATING_VERBS = wordset("""
    add book buy create deploy download install invite make order pay place play post publish rate
    record register rent reserve save schedule sell send share start submit subscribe transfer
    upload
""")
CHANGING_VERBS = wordset("""
    adjust cancel change close configure control deactivate delete disable edit enable exchange lock
    manage modify move pause refund remove rename renew replace report reschedule reset restart
    revoke set stop switch turn unlock unsubscribe update
""")
VERBS = READING_VERBS | COMPUTING_VERBS | CREATING_VERBS | CHANGING_VERBS

# Parameters that a caller fills without troubling the user.
HOUSEKEEPING = wordset("""
    page offset limit cursor callback format unit units language lang locale sort debug
""")

# Words of API documentation and of asking, which say nothing of the subject.
_FILLER = wordset("""
    api apis endpoint function tool service given specified specific provided provide provides based
    return returns information info detail details detailed data need want help know tell give like
    optional optionally various including available use used allows allow thanks hi hello hey id
    name user users certain
""")
_ACRONYMS = wordset("id url ip api isbn iban vin sku zip pin uuid iata iso html json pdf")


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


@lru_cache(maxsize=4096)
def base_verb(word: str) -> str | None:
    """``Fetches`` gives ``fetch``; a word that is no known verb gives ``None``."""
    word = word.lower()
    forms = (word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y")
    return next((form for form in forms if form in VERBS), None)


@lru_cache(maxsize=65_536)
def _term(word: str) -> str:
    is_general = base_verb(word) in READING_VERBS or word in FUNCTION_WORDS or word in _FILLER
    return "" if is_general or word.isdigit() or len(word) < 2 else stem(word)


def terms(text: str) -> frozenset[str]:
    """The stems of a text's content words. Scripts without spaces give character bigrams."""
    found = words(text)
    stems = set(map(_term, found))
    if not text.isascii():
        stems.update(a + b for a, b in pairwise(found) if len(a + b) == 2 and not (a + b).isascii())
    stems.discard("")
    return frozenset(stems)
