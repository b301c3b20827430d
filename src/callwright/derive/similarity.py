"""Whether a tool might serve a request, and whether a request needs a tool at all.

Makers judge by the cosine of static embeddings, here. ``verify`` then judges the finished row by
shared words and by the calls that the sources make. Doubt costs one row, while a wrong "no" teaches
a model to refuse what it could do.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from callwright.derive import bank
from callwright.derive.english.descriptions import verb_of
from callwright.derive.english.words import (
    CHANGING_VERBS,
    COMPUTING_VERBS,
    CREATING_VERBS,
    READING_VERBS,
    VERBS,
    stem,
    terms,
)
from callwright.derive.grounding import is_id
from callwright.embed.static import default_embedder
from callwright.record import Record, Tool, opened, replace
from callwright.record.structure import needed_tools
from callwright.text import name_words

Vector = NDArray[np.float32]

NEAR_TOOL = 0.36
"""Two tools with this cosine or more may do the same job."""
NEAR_REQUEST = 0.32
"""A tool with this cosine or more to a request may serve it."""

_UNDOING_VERBS = ("cancel", "delete", "remove", "refund", "rename", "reschedule")
_SAME_TOOL, _CLEARLY_BETTER = 0.6, 0.1
_RIDGE = 1.0
_MOST_CHARACTERS = 600
_SURE_TASK = 0.25
_MOST_PROFILES = 30_000
_ALL_PURPOSE = re.compile(
    r"\b(?:web ?search|search(?:es)? (?:the |on )?(?:web|internet|google|bing)|search engine|"
    r"(?:google|bing|duckduckgo|web|wikipedia) (?:\w+ )?(?:search|results)|search results|wolfram|"
    r"gpt|llm|chatbot|answers? (?:to )?(?:\w+ ){0,2}questions?|knowledge base|interpreter|"
    r"(?:execute|run)s? (?:\w+ ){0,2}(?:code|command|script|sql|query)|shell|bash|terminal|"
    r"http request|browser|web ?page|(?:search|find|list|discover|load)\w* (?:\w+ ){0,3}"
    r"(?:tools|plugins|functions|apis)|tool search\w*|sub ?agent)\b",
    re.IGNORECASE,
)
_HANDS_OVER = re.compile(
    r"\b(?:human|hand ?(?:over|off)|escalat\w*|fallback|unsupported|out of scope|live agent|"
    r"(?:reject|decline|refuse) request|transfer to)\b"
)


@dataclass(frozen=True, slots=True)
class Profile:
    """A tool, or the description of one that a request needs."""

    vector: Vector
    verb: str | None
    subject: frozenset[str]
    """The terms of its name, without the verb."""
    terms: frozenset[str]
    """The terms of its name and its description."""
    is_all_purpose: bool = False
    """It can be put to nearly any request, as a web search or a tool finder can."""
    hands_over: bool = False
    """It is the set's own way to decline."""
    takes_an_id: bool = False

    @property
    def computes(self) -> bool:
        return self.verb in COMPUTING_VERBS


@dataclass(frozen=True)
class Need:
    """A request, and the tools that would serve it."""

    text: str
    english: str | None
    """The request in English, if that is at hand. The embedder reads no other language."""
    tools: tuple[Profile, ...]

    @cached_property
    def vector(self) -> Vector | None:
        return None if self.english is None else vector_of(self.english[:_MOST_CHARACTERS])

    @cached_property
    def terms(self) -> frozenset[str]:
        return terms(self.text)

    @cached_property
    def direction(self) -> Vector:
        """What to search with for tools on the same topic."""
        return self.tools[0].vector if self.vector is None else self.vector

    def might_be_served_by(self, tool: Tool) -> bool:
        other = profile_of(tool)
        if self.tools and (other.is_all_purpose or other.hands_over or not other.terms):
            return True
        if self.vector is not None and cosine(self.vector, other.vector) >= NEAR_REQUEST:
            return True
        return any(cosine(own.vector, other.vector) >= NEAR_TOOL for own in self.tools)

    def passed_over(self, tool: Tool) -> bool:
        """Whether a tool on the request's topic, which its row offers and does not call, is unfit.

        The source's own choice vouches for that, unless the tool is nearly a copy of the one
        called, makes the same sort of change, or fits the request about as well.
        """
        other = profile_of(tool)
        if other.verb in CHANGING_VERBS and any(own.verb == other.verb for own in self.tools):
            return False
        if self.vector is None or other.is_all_purpose or other.hands_over or not other.terms:
            return False
        fit = cosine(self.vector, other.vector)
        return all(
            cosine(own.vector, other.vector) < _SAME_TOOL
            and cosine(self.vector, own.vector) >= fit + _CLEARLY_BETTER
            for own in self.tools
        )

    def is_near_miss_for(self, tool: Tool) -> bool:
        """Whether the request is to undo or amend a thing that the tool only finds or makes.

        A look-up by id is left out, since it may be the first step of the change.
        """
        other = profile_of(tool)
        finds = other.verb in READING_VERBS and not other.takes_an_id
        if other.is_all_purpose or other.hands_over or not (finds or other.verb in CREATING_VERBS):
            return False
        return self.undoes

    @cached_property
    def undoes(self) -> bool:
        return bool(self.tools) and all(own.verb in _UNDOING_VERBS for own in self.tools)

    @cached_property
    def needs_a_tool(self) -> bool:
        """Whether it takes an action or outside data. Refusing a sum would teach helplessness."""
        for tool in self.tools:
            if tool.computes or "random" in tool.subject:
                return False
            acts = tool.verb in CHANGING_VERBS or tool.verb in CREATING_VERBS
            # With no request to go by, a plain look-up may be for something that is well known.
            least = _SURE_TASK + (-1 if acts or tool.takes_an_id else self.english is None) * 0.15
            if (own := cosine(tool.vector, _task_direction())) < least - 0.15:
                return False
            asked = own if self.vector is None else cosine(self.vector, _task_direction())
            if (own + asked) / 2 < least or asked < least - 0.15:
                return False
        return True


@lru_cache(maxsize=256)
def vector_of(text: str) -> Vector:
    return default_embedder().embed_one(" ".join(text.split()))


def cosine(a: Vector, b: Vector) -> float:
    """Rounded, so that the last bits of a machine's arithmetic decide nothing."""
    return round(float(a.dot(b)) * 10_000) / 10_000


_profiles: dict[int, Profile] = {}


def profile_of(tool: Tool) -> Profile:
    if (profile := _profiles.get(tool.digest)) is None:
        if len(_profiles) >= _MOST_PROFILES:
            _profiles.clear()
        profile = _profiles[tool.digest] = _profile(opened(tool))
    return profile


def forget_profiles() -> None:
    _profiles.clear()


def _profile(tool: Tool) -> Profile:
    name, description = " ".join(name_words(tool.name)), tool.description[:300]
    text = f"{name}. {description}"
    is_english = description.isascii() or bank.language_of(description) == bank.ENGLISH
    subject = _subject(name)
    is_bare_search = not subject and not {"search", "query", "ask"}.isdisjoint(name.split())
    return Profile(
        vector_of(text if is_english else name),
        verb_of(tool.name, description),
        subject,
        terms(text),
        is_bare_search or bool(_ALL_PURPOSE.search(text)),
        bool(_HANDS_OVER.search(name)),
        any(map(is_id, tool.required)),
    )


def _subject(name: str) -> frozenset[str]:
    """The terms without the first verb. Later ones are mostly nouns, as in "cancel order"."""
    verb = next((word for word in name_words(name) if word in VERBS), "")
    return terms(name) - {stem(verb)}


def need_of(request: str, language: str | None, tools: Iterable[Tool]) -> Need:
    english = request if language == bank.ENGLISH else None
    return Need(request, english, tuple(map(profile_of, tools)))


@cache
def bank_need(request: bank.Request) -> Need:
    """What a request of the bank needs. Its ``needs`` stands in for a tool's description."""
    needs, tools = request.needs, []
    if needs:
        described = terms(" . ".join([needs, *request.keywords]))
        subject = _subject(" . ".join([needs, *request.keywords]))
        tools.append(Profile(vector_of(needs), verb_of("", needs), subject, described))
    return Need(f"{request.text} {request.gloss}", request.gloss or request.text, tuple(tools))


@cache
def _task_direction() -> Vector:
    """Ridge regression on the bank, from -0.5 for a question of knowledge to 0.5 for a task."""
    rows = [r for r in bank.requests(bank.ENGLISH, "train") if r.type in ("task", "knowledge")]
    x = np.array([vector_of(text) for r in rows for text in (r.text, r.needs)], np.float64)
    is_task = np.repeat([r.type == "task" for r in rows], 2)
    weights = np.where(is_task, 0.5 / is_task.mean(), 0.5 / (1 - is_task.mean()))
    gram = x.T @ (x * weights[:, None]) + _RIDGE * np.eye(x.shape[1])
    return np.linalg.solve(gram, x.T @ (weights * (is_task - 0.5))).round(3).astype(np.float32)


def closest_first(vectors: NDArray[np.float32], to: Vector, below: float, most: int) -> list[int]:
    """The indexes of the ``most`` nearest vectors whose cosine is under ``below``."""
    scores = (vectors @ to).round(4)
    found = np.flatnonzero(scores < below)
    if len(found) > most:
        found = found[scores[found] >= np.partition(scores[found], -most)[-most]]
    indexes: list[int] = found[np.argsort(-scores[found], kind="stable")][:most].tolist()
    return indexes


def closest_tool(request: str, tools: Sequence[Tool]) -> Tool:
    asked = vector_of(request)
    return max(tools, key=lambda tool: cosine(asked, profile_of(tool).vector))


def with_at_most(most: int | None, record: Record) -> Record:
    """Drop the distractors least like the request, so that the look-alikes stay.

    A tool that the label depends on is never dropped, even if the row then stays over the cap.
    """
    if most is None or len(record.tools) <= most:
        return record
    needed = {tool.name for tool, _ in needed_tools(record)}
    asked = vector_of(record.request)
    scores = [cosine(asked, profile_of(tool).vector) for tool in record.tools]
    ranked = sorted(
        range(len(record.tools)), key=lambda i: (record.tools[i].name not in needed, -scores[i])
    )
    kept = sorted(ranked[: max(most, sum(tool.name in needed for tool in record.tools))])
    if len(kept) == len(record.tools):
        return record
    origin = replace(record.origin, steps=(*record.origin.steps, "cap_tools"))
    return replace(record, tools=tuple(record.tools[i] for i in kept), origin=origin)
