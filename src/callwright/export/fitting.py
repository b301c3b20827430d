"""A record as the one or more samples that a target can hold without teaching anything wrong."""

from collections.abc import Sequence

from callwright.dataset.pairing import with_paired_results
from callwright.errors import RowError
from callwright.export import turns
from callwright.export.base import Context, Rules
from callwright.export.names import with_legal_ids, with_legal_names
from callwright.export.turns import Turns
from callwright.record import Record, as_context, canonical, replace
from callwright.schema.validate import schema_problem
from callwright.syntax.styles import tools_into_prompt


def needs_masks(records: Sequence[Record]) -> bool:
    """Whether some record has a turn that must be shown and not learnt.

    A trainer with no flag per turn takes one setting for a whole file, so one such record decides
    how every row of the set is written.
    """
    for record in records:
        spoken = masked = False
        for turn in record.messages:
            masked = masked or (spoken and bool(turn.reveals))
            if turn.role == "assistant":
                if masked and turn.trained:
                    return True
                spoken, masked = True, masked or not turn.trained
    return False


def samples(record: Record, rules: Rules, context: Context) -> list[Record]:
    """The record checked, tidied and split. Raises ``RowError`` if the target cannot hold it."""
    if rules.trains == "pair":
        return [_pair(record, rules, context.lost)]
    lost = context.lost
    if record.mistake:
        lost.add("rejected_side")
    if any(turn.reveals for turn in record.messages):
        lost.add("reveals")
    kept = turns.up_to_last_lesson(record.messages, rules, lost)
    tools = record.tools_at(len(kept) - 1)
    turns.check_arguments(kept, rules)
    kept = with_paired_results(kept, lost, answered=rules.answered)
    if not rules.silence:
        kept = turns.without_silence(kept, lost)
    if rules.alternating:
        kept = turns.up_to_last_lesson(turns.alternating(kept, lost), rules, lost)
    whole = replace(record, tools=tools, messages=kept, mistake=None)
    return _split(whole, per_turn=rules.trains == "last" or context.last_only)


def spelled(sample: Record, rules: Rules, context: Context) -> Record:
    """A sample with the names, ids and documentation of tools that the target takes."""
    listed = sample.tool_style == "json"
    for index, tool in enumerate(sample.tools if rules.valid_schemas and listed else ()):
        if problem := schema_problem(tool):
            raise RowError("invalid_schema", problem, f"tools[{index}].parameters")
    if rules.name_length:
        sample, old = with_legal_names(sample, rules.name_length)
        if old:
            context.lost.add("tool_names")
            context.changes["names"] = old
    if rules.call_ids is None:
        # Readers number calls in this way, so only other ids are lost.
        calls = (call for turn in sample.messages for call in turn.tool_calls)
        if any(call.id != f"call_{number}" for number, call in enumerate(calls, 1)):
            context.lost.add("call_ids")
    elif rules.call_ids != "any":
        sample, old = with_legal_ids(sample, rules.call_ids)
        if old:
            context.lost.add("call_ids")
            context.changes["call_ids"] = old
    return styled(sample, context) if rules.styles else sample


def styled(sample: Record, context: Context) -> Record:
    """The sample with its tools in its system prompt, if its ``tool_style`` puts them there."""
    if sample.tool_style != "json":
        context.lost.add("tool_style")
    return tools_into_prompt(sample)


def until_first_call(record: Record, context: Context) -> Record:
    """The record cut after its first turn that calls, for a target with no place for results."""
    turns = record.messages
    end = next((i for i, turn in enumerate(turns, 1) if turn.tool_calls), len(turns))
    if end == len(turns):
        return record
    if not any(turn.trained for turn in turns[:end]) and any(turn.trained for turn in turns):
        raise RowError("calls_in_history", "the target has no place for calls before the answer")
    context.lost.add("trailing_turns")
    context.lost.update("reveals" for turn in turns if turn.reveals)
    return replace(record, tools=record.tools_at(end - 1), messages=turns[:end])


def _split(record: Record, *, per_turn: bool) -> list[Record]:
    """A sample for each trained turn, or for each run of them that sees the same tools."""
    messages = record.messages
    ends = [index for index, _ in record.trained_turns()]
    if not per_turn:
        ends = [
            end
            for end, following in zip(ends, [*ends[1:], None], strict=True)
            if following is None or any(turn.reveals for turn in messages[end + 1 : following + 1])
        ]
    if len(ends) == 1:
        return [record]
    return [
        replace(
            record,
            id=f"{record.id}#{number}",
            tools=record.tools_at(end),
            messages=(*map(as_context, messages[: done + 1]), *messages[done + 1 : end + 1]),
        )
        for number, (done, end) in enumerate(zip([-1, *ends], ends, strict=False), 1)
    ]


def _pair(record: Record, rules: Rules, lost: set[str]) -> Record:
    mistake = record.mistake
    if mistake is None:
        raise RowError("not_a_pair", "the row has no rejected side; build writes pairs.jsonl")
    if (at := mistake.at) < 1:
        raise RowError("role_order", "the two sides have no prompt before them", "mistake.at")
    chosen = turns.up_to_last_lesson(record.messages[at:], rules, lost)
    # Whatever weight the rejected side has, all of it is shown to the trainer as wrong.
    rejected = tuple(replace(turn, weight=1) for turn in mistake.messages)
    spoken = [index for index, turn in enumerate(rejected) if turn.role == "assistant"]
    if not spoken:
        raise RowError("nothing_to_learn", "the rejected side has no assistant turn", "mistake")
    if spoken[-1] + 1 < len(rejected):
        lost.add("trailing_turns")
    prompt, rejected = record.messages[:at], rejected[: spoken[-1] + 1]
    good = with_paired_results(prompt + chosen, lost, answered=rules.answered)
    bad = with_paired_results(prompt + rejected, lost, answered=rules.answered)
    if _meaning(good[at:]) == _meaning(bad[at:]):
        raise RowError("same_both_sides", "the chosen and the rejected side say the same")
    if rules.one_reply:
        at, good, bad = _first_difference(at, good, bad, lost)
    if good[at - 1].role == "assistant" or not good[at].role == bad[at].role == "assistant":
        raise RowError("role_order", "the sides must be replies to a user turn or a result")
    if any(t.role == "assistant" and not t.trained for t in good[at:]):
        raise RowError("untrained_choice", "the chosen side has a turn with weight 0")
    if any(turn.reveals for turn in good[at + 1 :]):
        raise RowError("reveal_in_pair", "the chosen side reveals a tool, and a pair has one list")
    if any(turn.reveals for turn in record.messages):
        lost.add("reveals")
    turns.check_arguments(good, rules)
    turns.check_arguments(bad, rules, learnt=False)
    mistake = replace(mistake, at=at, messages=bad[at:])
    return replace(record, tools=record.tools_at(at), messages=good, mistake=mistake)


def _first_difference(at: int, good: Turns, bad: Turns, lost: set[str]) -> tuple[int, Turns, Turns]:
    """Both conversations cut at the first turn where they part, and that turn's index."""
    pairs = zip(_meaning(good), _meaning(bad), strict=False)
    at = next((i for i, (one, other) in enumerate(pairs) if i >= at and one != other), -1)
    if at < 0 or not good[at].role == bad[at].role == "assistant":
        raise RowError("role_order", "the two sides do not part at an assistant turn")
    if len(good) > at + 1 or len(bad) > at + 1:
        lost.add("trailing_turns")
    return at, good[: at + 1], bad[: at + 1]


def _meaning(side: Turns) -> list[object]:
    """What turns say, whatever their ids, spacing and key order."""
    return [
        (
            turn.role,
            (turn.content or "").split(),
            (turn.reasoning_content or "").split(),
            [(call.name, canonical(call.arguments)) for call in turn.tool_calls],
        )
        for turn in side
    ]


def check_sides_differ(pair: Record, held: frozenset[str]) -> None:
    """Refuse a pair whose sides differ only in reasoning, where the target drops it."""
    if pair.mistake and "reasoning" not in held:
        good, bad = (
            _meaning(tuple(replace(turn, reasoning_content=None) for turn in side))
            for side in (pair.messages[pair.mistake.at :], pair.mistake.messages)
        )
        if good == bad:
            raise RowError("same_both_sides", "the sides differ only in their reasoning")
