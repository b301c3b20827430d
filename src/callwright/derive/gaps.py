"""A request that lacks one value which only the user can give."""

import re
from typing import Any

from msgspec import Struct

from callwright.derive.chance import Chance
from callwright.derive.cues import Cues
from callwright.derive.english import FUNCTION_WORDS, name_words, wordset
from callwright.derive.hole import Hole, Wording
from callwright.derive.labels import label_of
from callwright.derive.likeness import profile_of, similarity, vector_of
from callwright.derive.nouns import PLACE_NOUNS, TIME_NOUNS
from callwright.derive.positive import Positive, once
from callwright.derive.removal import without_value
from callwright.derive.values import is_found, is_id, span_of, spelled, written
from callwright.errors import RowError
from callwright.record import Json, Tool
from callwright.text import words
from callwright.text.automaton import finder

# A model could fairly fill these from whatever words are left.
_FREE_TEXT = wordset("q query search keyword keywords term terms topic prompt question description")
_has_a_fallback = finder(r"default|optional|if (?:not|omitted|none|empty)|leave")
_TELLS_TIME = Cues(
    r"(?:today|tomorrow|tonight|yesterday|now|current|latest|upcoming|last|next|this (?:week|"
    r"month|year)|\w+day|\d{4}|weather|forecast|umbrella|rain)\w*"
)
# The one call is a first step, or answers only part of what is asked.
_ASKS_MORE = Cues(
    "after(?:wards?)?|then|first(?<!the first)(?:ly)?|also|additionally|if (?:so|not|there)|once|"
    "lastly"
)
_NAMES_IT = re.compile(r"ID|URL|name|\w number\b|code|address|reference|symbol|hashtag|path")
_LATER_CAPITAL = re.compile(r"[A-Z](?<=\W.)(?<![.?!] .)\w")
_SUGGESTED_BY_NAMES = PLACE_NOUNS | wordset("symbol ticker currency language artist author")
_INDEFINITE = re.compile(r"a(?<!\wa)n? ")
_UNCLEAN = "no_clean_removal"


class Gapped(Struct, frozen=True, gc=False):
    request: str
    parameter: str
    value: Any
    text: str
    """The value as the request had it."""
    label: str
    """What to call it in a question."""
    whole: str
    """The request as it was."""

    @property
    def is_definite(self) -> bool:
        """Whether the request can be read as pointing at something known, not at any one thing."""
        return len(_INDEFINITE.findall(self.request)) <= len(_INDEFINITE.findall(self.whole))

    @property
    def identifies(self) -> bool:
        """Whether the value names a thing, and so might be on file."""
        is_place = bool(PLACE_NOUNS.intersection(name_words(self.parameter)))
        return self.label != "number" and (is_place or bool(_NAMES_IT.search(self.label)))

    def said_in(self, wording: str, **slots: str) -> str:
        """A sentence about the value. Quotes show where a longer text starts and ends."""
        is_prose = len(self.text.split()) > 3 or self.text[-1] in ".?!"
        value = f'"{self.text}"' if isinstance(self.value, str) and is_prose else self.text
        if self.text[-1] in ".?!":
            wording = wording.replace("{value}.", "{value}")
        return wording.format(label=self.label, value=value, **slots)


class _Unworded(Struct, frozen=True):
    """A removal that can be judged only once its wording is drawn."""

    hole: Hole
    word: Wording


_Outcome = Gapped | _Unworded | str
"""Of taking out one value. A text is the reason why it cannot go."""


def open_gap(positive: Positive, chance: Chance, *, definite: bool = False) -> Gapped:
    """Take a required value out of the request. Raises ``RowError`` if none can go.

    With ``definite``, the caller puts the value elsewhere in the conversation, and the request
    points at it ("the video"). An id may then go even if the schema has a default for it.
    """
    _, tool, arguments = positive.only_call()
    if (required := _required_values(positive)) is None:
        raise RowError("several_steps", "the request asks for more than its one call does")
    names = list(required)
    if definite:
        names += [n for n in arguments if n not in names and n in tool.properties and is_id(n)]
    if not names:
        raise RowError("no_required_value", "every parameter is optional or has a default")
    if not all(isinstance(_outcome(positive, name), str) for name in names):
        chance.rng.shuffle(names)
    reason = _UNCLEAN
    for name in names:
        outcome = _outcome(positive, name)
        if isinstance(outcome, _Unworded):
            outcome = _judged(positive, outcome.hole, outcome.word(chance.rng, definite))
        if isinstance(outcome, Gapped):
            return outcome
        reason = reason if outcome == _UNCLEAN else outcome
    raise RowError(reason, "no required value can be taken out safely")


@once
def _required_values(positive: Positive) -> list[str] | None:
    """The parameters that only the user can fill, or ``None`` if one call is not the whole job."""
    if _ASKS_MORE.are_in(positive.request):
        return None
    _, tool, arguments = positive.only_call()
    return [name for name in tool.required if name in arguments and _must_be_told(tool, name)]


def _must_be_told(tool: Tool, name: str) -> bool:
    spec = tool.properties.get(name)
    if spec is None or "default" in spec or "const" in spec or "enum" in spec:
        return False
    if not _FREE_TEXT.isdisjoint(name_words(name)):
        return False
    return not _has_a_fallback(str(spec.get("description", "")).lower())


def _outcome(positive: Positive, name: str) -> _Outcome:
    known = positive.known.get(("gap", name))
    outcome: _Outcome = known or positive.known.setdefault(("gap", name), _cut(positive, name))
    return outcome


def _cut(positive: Positive, name: str) -> _Outcome:
    _, tool, arguments = positive.only_call()
    if (span := span_of(positive.request, arguments[name])) is None:
        return _UNCLEAN
    description = str(tool.properties[name].get("description", ""))
    hole = Hole.at(positive.request, *span, name, description)
    if (rest := without_value(hole)) is None:
        return _UNCLEAN
    return _judged(positive, hole, rest) if isinstance(rest, str) else _Unworded(hole, rest)


def _judged(positive: Positive, hole: Hole, left: str) -> Gapped | str:
    _, tool, arguments = positive.only_call()
    name, request = hole.parameter, positive.request
    value = arguments[name]
    if (label := label_of(tool, name)) is None:
        return "parameter_not_described"
    if (rest := hole.finished(left)) is None or not (text := written(value)):
        return _UNCLEAN
    if _lost(("ID",), request, rest, label):
        label = f"ID of the {label}"
    elif _lost((" named ", " called "), request, rest, label):
        label = f"name of the {label}"
    if not isinstance(value, list) and "," not in text:
        label = label.replace("IDs", "ID")
    context = " ".join([*(message.content or "" for message in positive.before), rest])
    if is_found(value, context) or _can_be_guessed(name, text, context, positive):
        return "value_can_be_inferred"
    if not _others_remain(arguments, name, request, rest):
        return _UNCLEAN
    if is_found(value, label):
        return "parameter_not_described"
    if _another_tool_fits(positive, tool, rest):
        return "another_tool_fits"
    return Gapped(rest, name, value, text, label, request)


def _lost(marks: tuple[str, ...], request: str, rest: str, label: str) -> bool:
    """Whether the removed words said what sort of value it is, and the label does not."""
    gone = any(map(request.__contains__, marks)) and not any(map(rest.__contains__, marks))
    return gone and not _NAMES_IT.search(label)


def _can_be_guessed(name: str, text: str, context: str, positive: Positive) -> bool:
    left, parts = spelled(context), set(name_words(name))
    if not text.startswith("[") and any(
        f" {word} "[:6] in left
        for word in words(text)
        if len(word) > 3 and word not in FUNCTION_WORDS and word not in parts
    ):
        return True  # "Japan" from "Japanese"
    if len(text) > 2 and text.lower() in _definitions(positive):
        return True  # a description gives it as its example
    if parts == {"user", "id"} and (" employee " in left or " customer " in left):
        return True  # it would be taken for the speaker's
    if parts & {"user", "username"} and " username " in left and " password " in left:
        return True
    if parts & TIME_NOUNS:
        return _TELLS_TIME.are_in(context)
    if "address" in parts and ("coordinates" in context or "latitude" in context):
        return True
    if parts & _SUGGESTED_BY_NAMES:
        return bool(_LATER_CAPITAL.search(context))  # "Paris" from "Louvre"
    return False


def _definitions(positive: Positive) -> str:
    return b"".join([tool.json for tool in positive.tools]).decode().lower()


def _others_remain(arguments: Json, name: str, request: str, rest: str) -> bool:
    others = (value for key, value in arguments.items() if key != name and written(value))
    return all(is_found(value, rest) or not is_found(value, request) for value in others)


def _another_tool_fits(positive: Positive, tool: Tool, request: str) -> bool:
    """Without its value, "details of the product" may be a job for ``list_products``."""
    easier = [other for other in positive.distractors if not other.required]
    if not easier:
        return False
    asked = vector_of(request)
    own, *others = (similarity(asked, profile_of(each).vector) for each in (tool, *easier))
    return max(others) >= own - 0.1
