"""``missing_arg``: the request lacks a required value, and the gold asks for it."""

from callwright.derive.draw import Draw
from callwright.derive.gaps import Gapped, open_gap
from callwright.derive.kinds.over_refusal import companion, perhaps_hedged
from callwright.derive.phrases.choices import ONLY_CANDIDATE, SELECTION
from callwright.derive.phrases.replies import QUESTIONS
from callwright.derive.positive import Positive, derived, positive_of
from callwright.record import Message, Record, replace


def make(record: Record, draw: Draw) -> list[Record]:
    positive = positive_of(record)
    gap = open_gap(positive, draw)
    is_quantity = isinstance(gap.value, int | float) and not gap.identifies
    paired = gap.is_definite and not is_quantity
    request = perhaps_hedged(gap.request, draw, has_companion=paired)
    row = derived(record, "missing_arg", messages=positive.asking(request, question(gap, draw)))
    return [row, settled_by_context(positive, "missing_arg", gap, draw)] if paired else [row]


def settled_by_context(positive: Positive, kind: str, gap: Gapped, draw: Draw) -> Record:
    """The same request with the value in the system prompt, so that its wording cannot decide."""
    fact = gap.said_in(draw.rng.choice(ONLY_CANDIDATE if gap.identifies else SELECTION))
    messages = (*with_fact(positive.before, fact), Message("user", gap.request), positive.answer)
    return companion(positive, kind, draw, positive.tools, *messages)


def with_fact(before: tuple[Message, ...], fact: str) -> tuple[Message, ...]:
    if not before or before[0].role != "system":
        return (Message("system", fact), *before)
    return (replace(before[0], content=f"{before[0].content or ''}\n{fact}".strip()), *before[1:])


def question(gap: Gapped, draw: Draw) -> Message:
    text = worded_question(draw.in_turn(QUESTIONS), gap.label)
    return Message("assistant", text, no_call="clarify", missing=(gap.parameter,))


def worded_question(wording: str, label: str) -> str:
    return wording.format(label=label, **agreeing(label))


def agreeing(label: str) -> dict[str, str]:
    """The verb and pronouns that go with a label."""
    head = label.partition(" of ")[0]
    if head.endswith("s") and not head.endswith(("ss", "us", "is", "SMS", "OS")):
        return {"be": "are", "it": "them", "they": "they"}
    return {"be": "is", "it": "it", "they": "it"}
