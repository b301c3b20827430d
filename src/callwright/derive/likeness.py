"""Whether one tool might do another's job.

No single similarity tells a true substitute (``handover_to_agent`` for ``transfer_to_human_agent``)
from an honest look-alike, so several signs are tried and any one of them is enough. Doubt costs a
row; a wrong "no" teaches a model to refuse what it could do.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from callwright.derive.cues import Cues
from callwright.derive.english import VERBS, name_words, spoken, stem, topics
from callwright.derive.positive import Positive, once
from callwright.embed.static import default_embedder
from callwright.record import Call, Tool

Vector = NDArray[np.float32]

_NEAR_TOOL = 0.38
_NEAR_REQUEST = 0.34
_NEAR_GOAL = 0.22
_SHARED_TOPICS = 3
_PROFILES_IN_A_GENERATION = 25_000
_VERB_STEMS = frozenset(map(stem, VERBS))
# Parameters that tools of every kind have.
_COMMON_PARAMETERS = frozenset(
    {"id", "page", "limit", "offset", "format", "type", "name", "lang", "language", "sort", "key"}
)
# Tools that can be put to nearly any request.
_ALL_PURPOSE = Cues(
    r"web search|search(?:es)? (?:the |on )?(?:web|internet|google|bing)|search engine|"
    r"(?:google|bing|duckduckgo|web|wikipedia) (?:\w+ )?(?:search|results)|wolfram|chat ?gpt|llm|"
    r"chatbot|answers? (?:to )?(?:an? |any |the )?(?:\w+ )?questions?|(?:execute|run)s? "
    r"(?:an? |the )?(?:\w+ )?(?:code|command|script|sql|query)|interpreter|shell|calculator|"
    r"math\w* expressions?|http request|browse|page content|web ?page|scrape|human agent|"
    r"reject request|hand ?over|escalate|search results"
)
# A sort of data, and the subjects of other tools whose results tend to include it.
_SORTS = tuple(
    (topics(sort), topics(f"{sort} {also}"))
    for sort, also in (
        (
            "price pricing forex candle candlestick series",
            "kline quote stock ticker trading item product",
        ),
        ("product item", "barcode"),
        ("news headline article blog", ""),
        ("weather", "forecast climate"),
        ("availability", "listing booking reservation"),
    )
)
# A name with no other subject leaves open what the tool covers.
_VAGUE = topics("asset item record entity object id lookup single full overview history")
_TELLS_ALL = frozenset({"detail", "details", "info", "information", "summary", "overview"})
_ANY_SEARCH = Cues("information (?:\\w+ ){0,7}search (?:term|query)")


@dataclass(slots=True)
class Profile:
    """Tuples hold its words, since sets would take three times the memory."""

    vector: Vector
    subject: tuple[str, ...]
    """What the name says that the tool is about."""
    topics: tuple[str, ...]
    """What the name and the description say."""
    all_purpose: bool
    vague: bool
    described: bool


_young: dict[int, Profile] = {}
_old: dict[int, Profile] = {}


def profile_of(tool: Tool) -> Profile:
    """Remembered until it has gone unused for a generation, so that the pool's tools stay."""
    if profile := _young.get(tool.digest):
        return profile
    if len(_young) >= _PROFILES_IN_A_GENERATION:
        _old.clear()
        _old.update(_young)
        _young.clear()
    profile = _young[tool.digest] = _old.get(tool.digest) or _profile(tool)
    return profile


def forget_profiles() -> None:
    _young.clear()
    _old.clear()


def _profile(tool: Tool) -> Profile:
    description, named = tool.description, topics(tool.name)
    text, subject = f"{spoken(tool.name)}. {description[:400]}", named - _VERB_STEMS
    return Profile(
        vector_of(text),
        tuple(subject),
        tuple(topics(text)),
        _ALL_PURPOSE.are_in(text) or named <= {"search", "query", "ask"},
        subject <= _VAGUE or _ANY_SEARCH.are_in(text),
        bool(description),
    )


def vector_of(text: str) -> Vector:
    return default_embedder().embed_one(text)


def similarity(a: Vector, b: Vector) -> float:
    """The cosine, rounded so that the last bits of a machine's arithmetic decide nothing."""
    return round(float(a.dot(b)) * 10_000) / 10_000


class Need:
    """A request, and the tools and calls that meet it."""

    def __init__(self, request: str, tools: Sequence[Tool], calls: Sequence[Call]) -> None:
        self._names = {tool.name.casefold() for tool in tools}
        self._tools = [profile_of(tool) for tool in tools]
        self._request = vector_of(request)
        self._topics = topics(request)
        self._calls = calls
        fit = max(similarity(self._request, tool.vector) for tool in self._tools)
        self._near = min(_NEAR_REQUEST, fit - 0.05)

    def might_be_met_by(self, tool: Tool) -> bool:
        other = profile_of(tool)
        if other.all_purpose:
            return True
        closeness = similarity(other.vector, self._request)
        if closeness >= self._near or tool.name.casefold() in self._names:
            return True
        if other.subject and self._topics.issuperset(other.subject):
            return True
        # The gold may be only a first step, and this tool the one for what the user is after.
        if closeness >= _NEAR_GOAL and self._serves_the_rest(other):
            return True
        for needed in self._tools:
            nearness = similarity(other.vector, needed.vector)
            if nearness >= _NEAR_TOOL:
                return True
            if nearness >= _NEAR_TOOL / 2 and (_are_related(needed, other) or self._fits(tool)):
                return True
        return False

    def might_be_helped_by(self, tool: Tool) -> bool:
        """Whether the tool might give even a part of the answer, which rules out a flat refusal."""
        if self.might_be_met_by(tool):
            return True
        other = profile_of(tool)
        if other.vague or any(not sort.isdisjoint(other.topics) for sort in self._sorts):
            return True
        shared = self._topics.intersection(other.topics)
        if len(shared) >= _SHARED_TOPICS and similarity(other.vector, self._request) >= _NEAR_GOAL:
            return True
        for needed in self._tools:
            if len(needed.subject) > 1 and set(needed.subject).issubset(other.topics):
                return True
            # The details of a thing include whatever is asked about it.
            thing = shared.intersection(other.subject, needed.topics)
            if thing and not _TELLS_ALL.isdisjoint(name_words(tool.name)):
                return True
        return False

    @cached_property
    def _sorts(self) -> list[frozenset[str]]:
        wanted = {topic for tool in self._tools for topic in tool.topics}
        return [givers for sort, givers in _SORTS if not sort.isdisjoint(wanted)]

    def _serves_the_rest(self, other: Profile) -> bool:
        shared = self._topics.intersection(other.subject)
        return bool(shared and shared.difference(*(needed.topics for needed in self._tools)))

    def _fits(self, tool: Tool) -> bool:
        """Room for the same arguments makes a weaker likeness count."""
        declared = tool.properties
        for call in self._calls:
            if isinstance(call.arguments, dict):
                given = _parameter_names(call.arguments)
                if 0 < len(given) <= len(declared) and given <= _parameter_names(declared):
                    return True
        return False


@once
def need_of(positive: Positive) -> Need:
    return Need(positive.request, positive.needed, positive.calls)


def _are_related(needed: Profile, other: Profile) -> bool:
    """A shared subject makes a weaker likeness count."""
    subject, shared = set(needed.subject), set(needed.topics).intersection(other.topics)
    if len(shared) >= _SHARED_TOPICS or not subject.isdisjoint(other.subject):
        return True
    return bool(subject) and subject.issubset(other.topics)


def _parameter_names(named: Iterable[str]) -> set[str]:
    return set(map("".join, map(name_words, named))) - _COMMON_PARAMETERS
