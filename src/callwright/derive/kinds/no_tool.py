"""``no_tool``: the same request, with look-alikes in place of the tools that it needs."""

from collections.abc import Sequence
from functools import lru_cache

from callwright.derive.catalogue import overlap
from callwright.derive.draw import Draw
from callwright.derive.english import topics
from callwright.derive.jobs import job_of, joined
from callwright.derive.kinds.over_refusal import companion, perhaps_hedged
from callwright.derive.likeness import Vector, need_of, profile_of, similarity, vector_of
from callwright.derive.necessity import is_beyond_a_model
from callwright.derive.phrases.replies import REFUSALS, SAYS_WHAT_IT_TAKES
from callwright.derive.positive import Positive, derived, once, positive_of
from callwright.errors import RowError
from callwright.record import Message, Record, Tool
from callwright.text import words

_CANDIDATES = 150
_DENIED = 0.34
_MOST_WORDS = 13
_MOST_JOBS = 2
# With this many tools to choose from, a look-alike must share about half of the words that the
# needed tool shared with the request. A small catalogue has to make do with its closest.
_RICH_POOL = 200
_LEAST_OVERLAP = 0.44


def make(record: Record, draw: Draw) -> list[Record]:
    positive = positive_of(record)
    tools = without_needed(positive, draw)
    reply = refusal(positive, tools, draw)
    fewer = len(positive.tools) - len(tools)
    request = perhaps_hedged(positive.request, draw, has_companion=fewer > 0)
    rows = [derived(record, "no_tool", tools=tools, messages=positive.asking(request, reply))]
    if fewer:  # then a positive gets as short a list, or the length would tell
        kept = {tool.name for tool in (*positive.needed, *tools[len(positive.needed) :])}
        short = tuple(tool for tool in positive.tools if tool.name in kept)
        asked = positive.asking(positive.request, positive.answer)
        rows.append(companion(positive, "no_tool", draw, short, *asked))
    return rows


def without_needed(positive: Positive, draw: Draw) -> tuple[Tool, ...]:
    """The row's tools, with a look-alike in the place of each that might meet the request."""
    if not is_beyond_a_model(positive):
        raise RowError("answerable_without_a_tool", "nothing shows that a model could not answer")
    _jobs(positive)  # fails far more cheaply than the search does
    need = need_of(positive)
    names = {tool.name for tool in positive.tools}

    def lookalike() -> Tool | None:
        for tool in candidates:
            is_new = tool.name not in names and profile_of(tool).described
            if is_new and not need.might_be_helped_by(tool):
                names.add(tool.name)
                return tool
        return None

    asked = set(words(positive.request))
    candidates = draw.pool.catalogue(draw.turn).closest(asked, _CANDIDATES, draw.rng)
    swapped = (lookalike() if need.might_be_helped_by(tool) else tool for tool in positive.tools)
    tools = tuple(tool for tool in swapped if tool is not None)
    if not tools:
        raise RowError("no_safe_lookalike", "every other tool might do the job")
    if len(draw.pool.tools) >= _RICH_POOL:
        # A tool that stayed and shared the most words would pass, so only the others set the bar.
        kept = {tool.name for tool in tools}
        gone = (overlap(asked, tool) for tool in positive.tools if tool.name not in kept)
        least, new = _LEAST_OVERLAP * max(gone, default=0), kept - {t.name for t in positive.tools}
        if all(overlap(asked, t) < least for t in sorted(tools, key=lambda t: t.name not in new)):
            raise RowError("too_easy", "no safe tool shares enough words with the request")
    return tools


@once
def _jobs(positive: Positive) -> list[str]:
    called = [call.name for call in positive.calls]
    needed = sorted(positive.needed, key=lambda tool: called.index(tool.name))
    jobs = [job_of(tool, positive.request, briefly=len(needed) > 1) for tool in needed]
    named = list(dict.fromkeys(job for job in jobs if job))
    if not len(jobs) == len(named) <= _MOST_JOBS or len(" ".join(named).split()) > _MOST_WORDS:
        raise RowError("job_not_described", "the descriptions do not say plainly what is missing")
    return named


@lru_cache(maxsize=4096)
def _meaning(job: str) -> tuple[frozenset[str], Vector]:
    job = job.replace("look up ", "get ")
    return topics(job), vector_of(job)


def refusal(positive: Positive, offered: Sequence[Tool], draw: Draw) -> Message:
    named = _jobs(positive)
    others = [profile_of(tool) for tool in offered]
    for job in named:
        about, vector = _meaning(job)
        if any(about.issubset(o.topics) or similarity(vector, o.vector) >= _DENIED for o in others):
            raise RowError("no_safe_lookalike", "the refusal would deny what an offered tool does")
    wording = draw.in_turn(REFUSALS)
    takes_all = any(part in wording for part in SAYS_WHAT_IT_TAKES)
    text = wording.format(job=joined(named, "and" if takes_all else "or"))
    missing = tuple(tool.name for tool in positive.needed)
    return Message("assistant", text, no_call="refuse", missing=missing)
