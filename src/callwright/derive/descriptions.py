"""Reading a description as a phrase."""

import re
from functools import lru_cache

from callwright.derive.english import FUNCTION_WORDS, VERBS, base_verb

PREAMBLE = re.compile(
    r"^(?:this|the|an?) (?:\w+ )?(?:api|endpoint|function|tool)(?: endpoint)? "
    r"(?:(?:allows|enables|lets) (?:you|users?) (?:to )?|is used to |will |that |to )?",
    re.IGNORECASE,
)
UNFINISHED = FUNCTION_WORDS | {"available", "given", "specific", "specified", "various", "related"}
JARGON = re.compile(r"[_`/{}<>=|*\"]|[a-z][A-Z]|\bAPI\b|\b(?:endpoint|parameter|\w+strings?)\b")


@lru_cache(maxsize=1024)
def verb_and_rest(description: str) -> tuple[str | None, str]:
    first, _, rest = PREAMBLE.sub("", description.strip()).strip().partition(" ")
    gives = first.lower() in ("provides", "provide", "returns")
    return "get" if gives else base_verb(first), rest


def inflected(word: str) -> bool:
    return word.lower() not in VERBS and base_verb(word) is not None


def trimmed(kept: list[str]) -> list[str]:
    while kept and kept[-1].lower() in UNFINISHED:
        kept = kept[:-1]
    return kept
