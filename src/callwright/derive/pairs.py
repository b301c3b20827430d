"""Preference pairs: a row's gold turn beside a plausible mistake that is proved wrong."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from callwright.derive.chance import Chance, Source
from callwright.derive.checks import check_grounded
from callwright.derive.gaps import open_gap
from callwright.derive.jobs import job_of
from callwright.derive.kinds.missing_arg import worded_question
from callwright.derive.phrases.replies import GIVING_UP, QUESTIONS, REFUSALS
from callwright.derive.positive import positive_of
from callwright.derive.tasks import replay
from callwright.errors import RowError
from callwright.record import Call, Message, Mistake, Record, replace
from callwright.scoring.turns import grade_turn


@dataclass(slots=True)
class _Case:
    row: Record
    """Cut after the turn that the mistake replaces."""
    family: Mapping[str, Record]
    """The rows near it, its parent among them, by id."""
    chance: Chance

    @property
    def gold(self) -> Message:
        return self.row.messages[-1]

    def relative(self, id: str) -> Record:
        if id not in self.family:
            raise RowError("no_parent", "the row that this one was made from is not at hand")
        return self.family[id]

    @property
    def parent(self) -> Record:
        return self.relative(next(iter(self.row.origin.parents), ""))

    @property
    def earlier_calls(self) -> tuple[Call, ...]:
        earlier = (m.tool_calls for m in reversed(self.row.messages[:-1]) if m.tool_calls)
        return next(earlier, ())


def _calling(calls: Sequence[Call]) -> Message:
    fresh = (Call(c.name, c.arguments, f"call_x{n}", c.label) for n, c in enumerate(calls, 1))
    return Message("assistant", None, tuple(fresh))


def _parents_call(case: _Case) -> Message:
    return _calling(positive_of(case.parent).calls)


def _picks_one(case: _Case) -> Message:
    return _calling(case.relative(f"{case.row.id}/met").gold_calls)


def _repeats_earlier_call(case: _Case) -> Message:
    if not case.earlier_calls or _is_retry(case):
        raise RowError("does_not_apply", "repeating the call is no mistake here")
    return _calling(case.earlier_calls)


def _gives_up(case: _Case) -> Message:
    if not _is_retry(case):
        raise RowError("does_not_apply", "the gold does not retry")
    return Message("assistant", case.chance.rng.choice(GIVING_UP))


def _is_retry(case: _Case) -> bool:
    return _calling(case.gold.tool_calls) == _calling(case.earlier_calls)


def _drops_a_call(case: _Case) -> Message:
    calls = list(case.gold.tool_calls)
    if len(calls) < 2 or case.gold.ordered:
        raise RowError("does_not_apply", "the turn has no second, independent call")
    del calls[case.chance.rng.randrange(len(calls))]
    return _calling(calls)


def _refuses(case: _Case) -> Message:
    tools = {call.name: case.row.tool(call.name) for call in case.gold.tool_calls}
    tool = next(iter(tools.values())) if len(tools) == 1 else None
    if tool is None or (job := job_of(tool, case.row.request)) is None:
        raise RowError("job_not_described", "no refusal can be worded")
    return Message("assistant", case.chance.rng.choice(REFUSALS).format(job=job))


def _asks_again(case: _Case) -> Message:
    positive = positive_of(case.row if case.row.kind == "source" else case.parent)
    if not case.gold.tool_calls:
        raise RowError("does_not_apply", "the gold does not call")
    label = open_gap(positive, case.chance).label
    return Message("assistant", worded_question(case.chance.rng.choice(QUESTIONS), label))


_Way = tuple[tuple[str, ...], Callable[[_Case], Message]]

MISTAKES: dict[str, _Way] = {
    "invented_call": (("no_tool",), _parents_call),
    "guessed_value": (("missing_arg",), _parents_call),
    "guessed_choice": (("ambiguous",), _picks_one),
    "stale_field": (("drift_add_required", "drift_enum", "drift_rename"), _repeats_earlier_call),
    "blind_retry": (("fault_recovery",), _repeats_earlier_call),
    "giving_up": (("fault_recovery",), _gives_up),
    "needless_refusal": (("over_refusal", "miss_func"), _refuses),
    "needless_question": (("long_context", "source"), _asks_again),
    "dropped_call": (("partial_parallel", "env_multicall", "source"), _drops_a_call),
}
"""Each mistake, the kinds of row that tempt it, and how it is made."""
FORETOLD_BY = {"needless_question": "missing_arg"}
"""Few source rows give these mistakes, but nearly all that gave a row of that kind do."""


def make_pair(
    mistake: str,
    row: Record,
    family: Mapping[str, Record],
    rng: Source,
    environments: Sequence[str],
) -> Record:
    """The row with ``Record.mistake`` set. Raises ``RowError`` if that cannot be proved wrong."""
    turns = [index for index, _ in row.trained_turns()]
    at = turns[0] if row.kind == "source" else turns[-1]
    cut = row if at + 1 == len(row.messages) else replace(row, messages=row.messages[: at + 1])
    wrong = MISTAKES[mistake][1](_Case(cut, family, Chance(rng)))
    if row.kind == "source":
        check_grounded(cut)
    if row.environment is not None and cut.messages[at].tool_calls:
        reason = replay(cut, environments, wrong.tool_calls)
    else:
        verdict = grade_turn(cut, at, wrong)
        reason = None if verdict.correct else verdict.reason
    if reason is None:
        raise RowError("not_proved_wrong", "the mistake would be graded as right")
    origin = replace(row.origin, parents=(row.id,), steps=(*row.origin.steps, "pair"))
    return replace(
        cut, id=f"{row.id}/{mistake}", origin=origin, mistake=Mistake(at, (wrong,), mistake, reason)
    )
