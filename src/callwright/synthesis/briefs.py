"""What each row of a run is meant to show, and which rows share a request.

The plan depends on the seed and the tools alone, so a longer run begins with the same rows.
"""

import random
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import chain, count
from typing import Any, TypeVar

from callwright.dataset.rejects import Entry
from callwright.errors import CallwrightError
from callwright.models.wire import estimate_tokens
from callwright.record import Json, Message, Origin, Record, Tool
from callwright.seeding import rng
from callwright.synthesis.coverage import Choice, enums, is_deprecated, optional
from callwright.synthesis.languages import described
from callwright.synthesis.prompting import Prompts

T = TypeVar("T")

SOURCE = "synth"
DIALOGUE = "dialogue"
CASES: dict[str, tuple[int, tuple[str, ...]]] = {
    "call": (33, ("call",)),
    "parallel": (4, ("call",)),
    "follow_up": (20, ("clarify", "call")),
    "correction": (3, ("clarify", "call")),
    "new_request": (2, ("", "call")),
    "missing_value": (8, ("clarify",)),
    "invalid_value": (2, ("clarify",)),
    "near_miss": (11, ("refuse",)),
    "unrelated": (9, ("refuse",)),
    "negated": (2, ("answer",)),
    "small_talk": (3, ("answer",)),
    "knowledge": (3, ("answer",)),
}
"""Each case of short example: its share in 100, and the decision of each turn, if it is fixed.

``prompts/write_examples.txt`` tells the teacher what each means.
"""

# People often give no optional argument. A model that rarely sees that asks for one, or adds one.
_OPTIONAL_AT_ONCE = (0, 0, 0, 1, 1, 1, 2, 3)
_LIMITS = ("enum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "maxItems")
_NEEDS = {
    "parallel": "parameters",
    "follow_up": "required",
    "missing_value": "required",
    "correction": "two required",
    "invalid_value": "limited",
}
_TWO_QUESTIONS = 0.6
_VALUES_A_CARD = 5
_EXAMPLES_SHOWN = 8
_MOST_OFFERED = 128  # OpenAI takes no more
_INITIALS = "ABCDEFGHIJKLMNOPRSTVW"
_FIRST_DAY, _DAYS = date(2024, 1, 1), 3 * 365
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True, slots=True)
class Brief:
    case: str
    voice: str
    tools: tuple[Tool, ...] = ()
    """A dialogue's walk, a tool for each call, or the one that the request is about or near."""
    give: tuple[str, ...] = ()
    """Optional arguments that the user should express."""
    values: tuple[Choice, ...] = ()
    without: tuple[str, ...] = ()
    """The arguments that the first message lacks, or gives a value that is not allowed."""
    questions: int = 1
    topic: str = ""
    """The subject of a request that needs none of the tools, or the twist of a dialogue."""

    @property
    def decisions(self) -> tuple[str, ...]:
        """Of a short example's turns."""
        return ("clarify",) * (self.questions - 1) + CASES[self.case][1]

    def to_json(self) -> Json:
        names, dialogue = [tool.name for tool in self.tools], self.case == DIALOGUE
        invalid, several = self.case == "invalid_value", dialogue or len(names) > 1
        told: dict[str, Any] = {
            "case": not dialogue and self.case,
            "tools": several and names,
            "tool": not several and "".join(names),
            "argument": invalid and self.without[0],
            "without": not invalid and self.without,
            "questions": self.questions > 1 and self.questions,
            "give": self.give,
            "values": {choice.path: choice.value for choice in self.values},
            "twist" if dialogue else "topic": self.topic,
            "voice": self.voice,
            "returns": dialogue
            and {t.name: t.output_schema for t in self.tools if t.output_schema},
        }
        return {key: value for key, value in told.items() if value}


@dataclass(frozen=True, slots=True)
class Group:
    """Rows that are written in one request, and so share their tools and their system prompt."""

    name: str
    """Tells it from the run's other groups, such as ``short-3``."""
    first: int
    """The number of its first row."""
    briefs: tuple[Brief, ...]
    tools: tuple[Tool, ...]
    system: str
    language: str | None
    examples: tuple[Record, ...]
    initials: str
    setting: "Setting"

    @property
    def written_in(self) -> str:
        if self.language:
            return described(self.language)
        return "the language of the real conversations" if self.examples else "English"

    def blank(self, place: int) -> Record:
        """The row of ``briefs[place]`` before anyone has spoken."""
        brief, number = self.briefs[place], self.first + place
        id = f"{self.setting.prefix}-{'d' * (brief.case == DIALOGUE)}{number}"
        told = {"model": self.setting.model, "case": brief.case}
        return Record(
            id=id,
            group=id,
            kind="synth",
            tools=self.tools,
            messages=(Message("system", self.system),) if self.system else (),
            meta={"synth": told | {"tools": [tool.name for tool in brief.tools]}},
            origin=Origin(SOURCE, line=number, steps=(f"synth:{brief.case}",)),
            language=self.language,
        )

    def entry(self, record: Record) -> Entry:
        return Entry(record, SOURCE, record.origin.line)


@dataclass(frozen=True, slots=True)
class Setting:
    """What all rows of a run have in common with the user's product."""

    tools: tuple[Tool, ...]
    tool_budget: int
    system: str
    """``{{today}}`` in it becomes a date that is drawn for each group."""
    languages: tuple[str, ...]
    examples: tuple[Record, ...]
    seed: int
    model: str
    prefix: str = SOURCE
    """Starts each id, so that the rows of different runs can be mixed."""

    @property
    def tool_tokens(self) -> int:
        return sum(map(_tokens, self.tools))

    @property
    def offers_all(self) -> bool:
        names = {tool.name for tool in self.tools}
        return len(names) == len(self.tools) and self.tool_tokens <= self.tool_budget

    def groups(self, name: str, briefs: Iterator[Brief], size: int) -> Iterator[Group]:
        """Endless groups of ``size`` briefs, or of as many as have tools that fit the budget."""
        deferred: deque[Brief] = deque()
        first, whole = 1, self.offers_all
        for number in count(1):
            draw = rng(self.seed, name, number)
            taken, needed = list[Brief](), dict[str, Tool]()
            for brief in [deferred.popleft() if deferred else next(briefs) for _ in range(size)]:
                more = {tool.name: tool for tool in brief.tools}
                clash = any(needed.get(key, tool) is not tool for key, tool in more.items())
                if whole or not taken or (not clash and self._fits((needed | more).values())):
                    taken.append(brief)
                    needed |= more
                else:
                    deferred.append(brief)
            day = _FIRST_DAY + timedelta(draw.randrange(_DAYS))
            tools = self.tools if whole else self._offered(needed, draw)
            yield Group(
                f"{name}-{number}",
                first,
                tuple(taken),
                tools,
                self.system.replace("{{today}}", f"{_WEEKDAYS[day.weekday()]}, {day}"),
                self.languages[(number - 1) % len(self.languages)] if self.languages else None,
                self._shown(tools, draw),
                ", ".join(draw.sample(_INITIALS, 4)),
                self,
            )
            first += len(taken)

    def _fits(self, tools: Iterable[Tool]) -> bool:
        return sum(map(_tokens, tools)) <= self.tool_budget

    def _offered(self, needed: dict[str, Tool], draw: random.Random) -> tuple[Tool, ...]:
        """The needed tools among as many others as fit, shuffled so that order tells nothing."""
        chosen, room = dict(needed), self.tool_budget - sum(map(_tokens, needed.values()))
        for tool in draw.sample(
            self.tools, min(len(self.tools), max(_MOST_OFFERED - len(chosen), 0))
        ):
            if tool.name not in chosen and _tokens(tool) <= room:
                chosen[tool.name], room = tool, room - _tokens(tool)
        return tuple(draw.sample(list(chosen.values()), len(chosen)))

    def _shown(self, tools: Sequence[Tool], draw: random.Random) -> tuple[Record, ...]:
        """A few of the user's examples, calling as many different tools as they can."""
        offered, by_tool = {tool.name for tool in tools}, dict[str, list[Record]]()
        for record in draw.sample(self.examples, len(self.examples)):
            if (called := {call.name for call in record.gold_calls}) <= offered:
                by_tool.setdefault(min(called, default=""), []).append(record)
        ranked = [(rank, r) for own in by_tool.values() for rank, r in enumerate(own)]
        return tuple(r for _, r in sorted(ranked, key=lambda each: each[0])[:_EXAMPLES_SHOWN])


class Planner:
    """Deals out cases, tools, optional arguments and enum values, so that all come up in turn."""

    def __init__(self, tools: Sequence[Tool], prompts: Prompts, seed: int) -> None:
        self.tools = [tool for tool in tools if not is_deprecated(tool)]
        if not self.tools:
            raise CallwrightError("Every tool is marked as deprecated, so there is none to teach.")
        self.seed = seed
        self._prompts, self._draw = prompts, rng(seed, "briefs")
        self._decks: dict[object, Iterator[Any]] = {}
        self._suited = {
            "required": [tool for tool in self.tools if _askable(tool)],
            "two required": [tool for tool in self.tools if len(_askable(tool)) > 1],
            "limited": [tool for tool in self.tools if _limited(tool)],
            "parameters": [tool for tool in self.tools if tool.properties],
            "any": self.tools,
        }

    def examples(self) -> Iterator[Brief]:
        """Endless briefs for short examples. Any stretch has about the shares of ``CASES``."""
        owed = dict.fromkeys(CASES, 0)
        while True:
            owed = {case: owed[case] + share for case, (share, _) in CASES.items()}
            owed[case := max(owed, key=owed.__getitem__)] -= 100
            yield self.brief(case)

    def dialogues(self, walks: Iterable[tuple[Tool, ...]], longest: int) -> Iterator[Brief]:
        draw = rng(self.seed, "dialogue briefs")
        voices, twists = (
            deck(self._prompts.lines(n), draw) for n in ("manners", "turns_of_events")
        )
        for walk in walks:
            if tools := tuple(tool for tool in walk if not is_deprecated(tool))[:longest]:
                yield Brief(DIALOGUE, next(voices), tools, topic=next(twists))

    def brief(self, case: str, tool: Tool | None = None) -> Brief:
        """A brief of that case, or a plain call if no tool suits the case."""
        need = _NEEDS.get(case, "any")
        if not self._suited[need] or (tool and not any(t is tool for t in self._suited[need])):
            case, need = "call", "any"
        brief = Brief(case, self._next("voice", self._prompts.lines("manners")))
        if case in ("unrelated", "knowledge"):
            return replace(brief, topic=self._next(case, self._prompts.lines("topics")))
        if case == "small_talk":
            return brief
        tool = tool or self._next_tool(case, self._suited[need])
        brief = replace(brief, tools=(tool,))
        if case in ("near_miss", "negated"):
            return brief
        if case == "parallel":
            other = self._draw.choice((tool, self._draw.choice(self.tools)))
            return replace(brief, tools=(tool, tool if other.name == tool.name else other))
        if case == "invalid_value":
            return replace(brief, without=(self._draw.choice(_limited(tool)),))
        if need != "any":
            askable = _askable(tool)
            size = self._draw.randint(1, len(askable) - (case == "correction"))
            lacking = self._draw.sample(askable, size)
            brief = replace(brief, without=tuple(name for name in askable if name in lacking))
            if case == "follow_up" and size > 1 and self._draw.random() < _TWO_QUESTIONS:
                brief = replace(brief, questions=2)
        return self._with_options(brief, tool)

    def _with_options(self, brief: Brief, tool: Tool) -> Brief:
        """Only briefs that end in a call use up the decks, since only calls cover a value."""
        scope = (tool.digest, brief.case == "missing_value")
        names = optional(tool)
        size = min(self._next((scope, "size"), _OPTIONAL_AT_ONCE), len(names))
        choices = enums(tool)
        # An argument with many values comes up more often, so that each value is seen.
        many = [e[0].steps[0] for e in choices for _ in range(len(e) // _VALUES_A_CARD)]
        cards = names + [name for name in many if name in names]
        give = tuple(dict.fromkeys(self._next((scope, "give"), cards) for _ in range(size)))
        wanted = {*give, *tool.required} - set(brief.without if scope[1] else ())
        # Few people ask for the lack of a feature, so the teacher picks the side of a yes or no.
        dealt = (e for e in choices if e[0].steps[0] in wanted and not _is_yes_or_no(e))
        values = (self._next((scope, e[0].steps), e) for e in dealt)
        return replace(brief, give=give, values=tuple(values))

    def _next_tool(self, case: str, tools: Sequence[Tool]) -> Tool:
        """Every tool once, and then those with more parameters more often."""
        key = ("tool", case)
        if key not in self._decks:
            weighted = [t for t in tools for _ in range(1 + min(len(t.properties), 8) // 2)]
            first = self._draw.sample(tools, len(tools))
            self._decks[key] = chain(first, deck(weighted, self._draw))
        tool: Tool = next(self._decks[key])
        return tool

    def _next(self, key: object, cards: Sequence[T]) -> T:
        card: T = next(self._decks.setdefault(key, deck(cards, self._draw)))
        return card


def deck(cards: Sequence[T], draw: random.Random) -> Iterator[T]:
    """The cards in a shuffled order, again and again."""
    while True:
        yield from draw.sample(cards, len(cards))


def _askable(tool: Tool) -> list[str]:
    """Required parameters that only the user can supply."""
    specs = ((name, tool.properties.get(name, {})) for name in tool.required)
    return [name for name, spec in specs if "default" not in spec and "const" not in spec]


def _limited(tool: Tool) -> list[str]:
    """Parameters that a person could give a value that is not allowed. A yes or no has none."""
    return [
        name
        for name, spec in tool.properties.items()
        if any(key in spec for key in _LIMITS)
        and not (isinstance(spec.get("enum"), list) and len(spec["enum"]) < 3)
        and not is_deprecated(tool, name)
    ]


def _is_yes_or_no(choices: Sequence[Choice]) -> bool:
    return {str(choice.value).lower() for choice in choices} in ({"true", "false"}, {"yes", "no"})


def _tokens(tool: Tool) -> int:
    return estimate_tokens(tool.json)
