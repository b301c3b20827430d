"""A request with a value cut out, and the ways to mend it."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from callwright.derive.cues import Cues
from callwright.derive.english import (
    FUNCTION_WORDS,
    VERBS,
    closed,
    name_words,
    split_words,
    stem,
    wordset,
)
from callwright.derive.nouns import ID_NOUNS
from callwright.text import words

Wording = Callable[[random.Random, bool], str]
"""Words a rest that leaves a choice. It is told whether the rest must point at one known thing
("the order"), as opposed to any ("an order")."""
Rest = str | Wording
"""What is left of a request."""

# Words after which a phrase cannot be dropped: "I live", "looking", "available".
_WANTS_MORE = wordset("""
    live living stay staying work working look looking search searching ask asking go going based
    located situated interested available associated related linked registered help similar suitable
    specifically especially particularly be am is are was were one ones currently now happening
    born information info details data more trip travel flight flights tickets something anything
""")
SENTENCE_ENDS = re.compile(r"(?:[.?!](?:\s|$)|$|,? (?:please|for me)\b)")
_CLAUSE_GOES_ON = re.compile(
    r",? (?:and|but|so) (?:I|we|need|want|would|tell|give|let|show)\b|, (?:I|we|it)\b|"
    r" (?:in|on|for|from|into|at|by|using|during|over|today|tomorrow|tonight|next|every)\b"
)
_QUOTED_STOP = re.compile(r"""[.?!]['"”’]$""")
_NEW_SENTENCE = re.compile(r"$| [A-Z]")
_MARKED = re.compile(r"[\d_@.]")
_LAST_WORDS = re.compile(r"(?:(\w+) )?([A-Za-z0-9]+)$")
_BARE_NOUN = re.compile(r"\b(?:for|of|on) ((?:[A-Za-z]+ )?[a-z]+)$")
_ANY_ONE = re.compile(r"\b(of|for|about|on) an? ((?:\w+ ){0,2}\w+)$")
_POINTS_AT_IT = Cues("following|below|respectively|same|both")
_THERE = re.compile(r"\b(?<!is )(?<!are )there(?!'s| is| are)\b", re.IGNORECASE)
_ALL_OF_ONE = re.compile(r"all the (?<!\wall the )\w+[^s\W][.?!]")
_SPACES = re.compile("  +")


@dataclass(slots=True)
class Hole:
    """A request around a value, and what is known of the value's parameter."""

    request: str
    before: str
    after: str
    literal: bool
    """The value stands out as one: quoted, capitalised, bracketed, or holding a digit."""
    parameter: str
    description: str

    @classmethod
    def at(cls, request: str, start: int, end: int, parameter: str, description: str) -> "Hole":
        text, after = request[start:end], request[end:]
        if _QUOTED_STOP.search(text) and _NEW_SENTENCE.match(after):
            after = f".{after}"  # the sentence's full stop was inside the quotes
        literal = not text[0].islower() or bool(_MARKED.search(text))
        return cls(request, request[:start], after, literal, parameter, description)

    @property
    def name(self) -> tuple[str, ...]:
        return name_words(self.parameter)

    @property
    def about(self) -> frozenset[str]:
        """The stems of the parameter's name and description."""
        return _stems(self.parameter, self.description)

    def ends_clause(self, after: str | None = None) -> bool:
        after = self.after if after is None else after
        return bool(SENTENCE_ENDS.match(after) or _CLAUSE_GOES_ON.match(after))

    def is_labelled(self, label: str) -> bool:
        parts = name_words(label)
        if not parts or any(part in FUNCTION_WORDS and part != "s" for part in parts):
            return False
        return parts[-1] in ID_NOUNS or stem(parts[-1]) in self.about

    def closed_up(self, before: str, after: str) -> Rest | None:
        """Join the two sides, if the first ends on a noun that can stand alone."""
        if (last := at_end(_LAST_WORDS, before, 2)) is None:
            return None
        word, lead = last[2].lower(), (last[1] or "").lower()
        is_verb = word in VERBS and (not lead or lead in ("to", "you", "please", "i", "and"))
        if word in FUNCTION_WORDS or word in _WANTS_MORE or is_verb or word.endswith(("ed", "ly")):
            return None
        bare = at_end(_BARE_NOUN, before, 3)
        is_countable = bare and stem(word) in self.about and not word.endswith("s")
        if bare and is_countable and bare[1].split()[0].lower() not in FUNCTION_WORDS:
            before = f"{before[: bare.start(1)]}the {bare[1]}"  # "for aircraft with ID X"
        if (any_one := at_end(_ANY_ONE, before, 5)) is None:
            return before + after
        the_one = f"{before[: any_one.end(1)]} the {before[any_one.start(2) :]}"
        return lambda _, definite: (the_one if definite else before) + after

    def finished(self, rest: str) -> str | None:
        """The rest, tidied, if it is still a request with nothing that points at the hole."""
        rest = (_SPACES.sub(" ", rest) if "  " in rest else rest).strip()
        rest = rest if self.after else closed(rest)
        if rest.endswith((":", ",")) or ("?" in self.request and "?" not in rest):
            return None
        if _POINTS_AT_IT.are_in(rest) or ("there" in rest.lower() and _THERE.search(rest)):
            return None
        is_short = len(words(rest[:40])) < 3 and len(words(rest)) < 3
        return None if is_short or _ALL_OF_ONE.search(rest) else rest


def at_end(pattern: re.Pattern[str], text: str, spaces: int) -> re.Match[str] | None:
    """Search for a pattern that ends the text, and has fewer than this many spaces in it."""
    head, *tail = text.rsplit(" ", spaces)
    return pattern.search(text, len(head) if len(tail) == spaces else 0)


@lru_cache(maxsize=4096)
def _stems(parameter: str, description: str) -> frozenset[str]:
    return frozenset(map(stem, split_words(f"{parameter} {description}")))
