"""Turns a request into a near miss, by swapping its subject for a sibling that no tool is about.

"I need a bus to Leeds" becomes "I need a ferry to Leeds". The result keeps the user's own style,
so only the subject tells a model to decline.
"""

import random
import re
from collections.abc import Sequence
from functools import cache, lru_cache

from callwright.derive.bank import Family, families
from callwright.derive.english.words import READING_VERBS, VERBS, stem, terms, wordset
from callwright.derive.grounding import is_given
from callwright.derive.similarity import NEAR_TOOL, cosine, profile_of, vector_of
from callwright.record import Json, Tool
from callwright.text import name_words, words

# Values of these parameters suit any subject. A cuisine or a cabin class does not.
_PORTABLE = wordset("""
    city location area country state room origin destination date day time id party guests
    passengers
""")
_BEFORE_A_VERB = re.compile(r"(?:^|[.?!,]|\b(?:to|you|i|we|please|and))\s*$", re.IGNORECASE)
_DESCRIBES_IT = re.compile(r" (?:to [a-z]|where|that|which|with|who)")  # "a hotel to stay at"
_MOST_WORDS = 25
_RELATED_WORD = 0.25


def with_other_subject(
    request: str, tool: Tool, arguments: Json, offered: Sequence[Tool], rng: random.Random
) -> tuple[str, str] | None:
    """The request about something else, and that thing, if the subject is all that must change."""
    for family, own in _subjects_of(tool.name):
        if len(found := list(_mention(own).finditer(request))) != 1:
            continue
        before, after = request[: found[0].start()], request[found[0].end() :]
        article, said, plural = found[0].groups()
        if not article and _BEFORE_A_VERB.search(before):  # "I want to order", "Email Ann"
            continue
        values = {name: value for name, value in arguments.items() if value != said}
        is_in_a_value = any(said in text and text in request for text in map(str, values.values()))
        if is_in_a_value or _DESCRIBES_IT.match(after):
            continue
        if not _suits_any_subject(f"{before} {after}", own[0], family, tool, values):
            continue
        if others := _unserved(family, offered):
            new = rng.choice(others)
            lead = f"{article[0]}{'n' * (new[0] in 'aeiou')} " if article else ""
            return f"{before}{lead}{_plural(new) if plural else new}{after}", new
    return None


@lru_cache(maxsize=4096)
def _subjects_of(tool_name: str) -> list[tuple[Family, tuple[str, ...]]]:
    """Each family of which the tool's name has exactly one member."""
    parts = name_words(tool_name)
    name = " ".join(parts[1:] if parts and parts[0] in VERBS else parts)
    if _last_stems().isdisjoint(map(stem, parts)):
        return []
    found = ((f, [m for m in f.members if _mention(m).search(name)]) for f in families())
    return [(family, members[0]) for family, members in found if len(members) == 1]


@cache
def _last_stems() -> frozenset[str]:
    nouns = (noun for family in families() for member in family.members for noun in member)
    return frozenset([stem(words(noun)[-1]) for noun in nouns])


@cache
def _mention(member: tuple[str, ...]) -> re.Pattern[str]:
    """The groups are an indefinite article, the noun and a plural ending."""
    noun = "|".join(sorted(member, key=len, reverse=True))
    return re.compile(rf"\b(an? )?({noun})(e?s)?\b(?![-'’])", re.IGNORECASE)


def _has(text: frozenset[str], member: tuple[str, ...]) -> bool:
    return any((own := terms(word)) and own <= text for word in member)


def _suits_any_subject(rest: str, old: str, family: Family, tool: Tool, values: Json) -> bool:
    """Whether the rest of the request has nothing that belongs to the old subject."""
    said = words(rest)
    if len(said) > _MOST_WORDS or not (VERBS - READING_VERBS - family.verbs).isdisjoint(said):
        return False
    given = [name for name, value in values.items() if is_given(value, rest)]
    if any(_PORTABLE.isdisjoint(name_words(name)) for name in given):
        return False
    own = [spec for name, spec in tool.properties.items() if _PORTABLE.isdisjoint(name_words(name))]
    documented = terms(f"{tool.name} {tool.description} {own}")
    kept = str([values[name] for name in given])
    spare = (
        word for word in said if terms(word) and word not in VERBS and not is_given(word, kept)
    )
    return not any(
        terms(word) <= documented or cosine(vector_of(word), vector_of(old)) >= _RELATED_WORD
        for word in spare
    )


def _unserved(family: Family, offered: Sequence[Tool]) -> list[str]:
    """The members that no tool is near, bar the tools that are made for another member."""
    unspecific = []
    for tool in offered:
        profile = profile_of(tool)
        if profile.is_all_purpose or not profile.terms:
            return []
        if all(family is not own for own, _ in _subjects_of(tool.name)):
            if profile.subject & terms(family.general):
                return []
            unspecific.append(profile.vector)
    return [
        member[0]
        for member in family.members
        if not any(_has(profile_of(tool).terms, member) for tool in offered)
        and all(cosine(vector_of(member[0]), vector) < NEAR_TOOL for vector in unspecific)
    ]


def _plural(noun: str) -> str:
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("s", "sh", "x")) else f"{noun}s"
