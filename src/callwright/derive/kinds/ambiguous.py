"""``ambiguous``: two values, or two tools, fit the request equally, and the gold asks which.

Each row has a companion that calls: the request settles the same choice, or the same request meets
only one candidate. So neither a choice nor a vague request is by itself a reason to ask.
"""

import re
import string

from callwright.derive.draw import Draw
from callwright.derive.english import capitalised, closed, name_words
from callwright.derive.gaps import Gapped, open_gap
from callwright.derive.kinds.missing_arg import agreeing, settled_by_context, with_fact
from callwright.derive.kinds.over_refusal import companion, perhaps_hedged
from callwright.derive.phrases.choices import ACCOUNTS, CANDIDATES, SYSTEMS, Accounts
from callwright.derive.phrases.replies import CHOICES
from callwright.derive.positive import Positive, arguments_of, derived, positive_of
from callwright.derive.values import is_found
from callwright.errors import RowError
from callwright.record import Message, Record, Tool, replace
from callwright.text.automaton import finder

_IDENTIFIES = frozenset({"id", "number", "code", "reference", "ip", "zipcode", "zip", "address"})
_PLAIN_NAMES = frozenset({"city", "email", "symbol", "ticker", "hashtag"})
# Any name that does not start a sentence or stand in quotes may be a provider's.
_NAMES_A_PROVIDER = re.compile(
    r"(?<![.?!] )(?<=[a-z,] )(?!(?:I|IDs?|API|RapidAPI|URL|JSON|SKU|English)\b)[A-Z][A-Za-z]+\b"
)
_NAMES_A_CODE = re.compile(r"\b(?:ID|code|reference)\b")
_DIGIT = re.compile(r"\d")
# Most tools raise no choice, which one search can tell.
_acts_on_an_account = finder(f"^(?:{'|'.join(accounts.action for accounts in ACCOUNTS)})")
_is_in_a_system = finder("|".join(systems.action for systems in SYSTEMS))


def make(record: Record, draw: Draw) -> list[Record]:
    positive = positive_of(record)
    if len(positive.needed) == 1 and (accounts := _accounts_for(positive, positive.needed[0])):
        return _two_tools(positive, positive.needed[0], accounts, draw)
    return _two_values(positive, draw)


def _two_values(positive: Positive, draw: Draw) -> list[Record]:
    gap = open_gap(positive, draw, definite=True)
    options = [gap.text, _other_value(gap, positive, draw)]
    draw.rng.shuffle(options)
    fact = draw.rng.choice(CANDIDATES).format(label=gap.label, a=options[0], b=options[1])
    before = with_fact(positive.before, fact)
    asked = Message("user", perhaps_hedged(gap.request, draw, has_companion=True))
    reply = _which(options, (gap.parameter,), draw)
    row = derived(positive.record, "ambiguous", messages=(*before, asked, reply))
    if draw.rng.random() < 0.6:
        return [row, settled_by_context(positive, "ambiguous", gap, draw)]
    settled = (*before, Message("user", positive.request), positive.answer)
    return [row, companion(positive, "ambiguous", draw, positive.tools, *settled)]


def _other_value(gap: Gapped, positive: Positive, draw: Draw) -> str:
    """Another value of the same sort: an id with other digits, or another row's city."""
    name = set(name_words(gap.parameter))
    if isinstance(gap.value, list) or agreeing(gap.label)["be"] == "are":
        raise RowError("no_second_value", "the value is not one thing")
    others: list[str] = []
    if "username" in name and " " not in gap.text:  # another row's handle might plainly not fit
        others = [gap.text + ending for ending in ("_91", "_uk", "_hq")]
    elif name & _PLAIN_NAMES:
        others = [v for v in draw.pool.values(gap.parameter) if _same_shape(v, gap.text)]
    identifies = (name != {"number"} and name & _IDENTIFIES) or _NAMES_A_CODE.search(gap.label)
    is_dated = identifies and re.match(r"20\d{6}", gap.text)  # other digits might make no date
    digits = list(_DIGIT.finditer(gap.text)) if identifies and not is_dated else []
    if not others and len(digits) >= (1 if "id" in name else 4):
        changed = list(gap.text)
        for digit in digits[-1:] if "." in gap.text else digits[-3:]:
            changed[digit.start()] = draw.rng.choice(string.digits[1:].replace(digit[0], ""))
        others = ["".join(changed)]
    others = [other for other in others if not is_found(other, positive.request)]
    if not others:
        raise RowError("no_second_value", "no other value of the same sort is known")
    return draw.rng.choice(others)


def _same_shape(a: str, b: str) -> bool:
    def shape(text: str) -> tuple[bool, ...]:
        return text.isupper(), text[:1].isupper(), *(mark in text for mark in "@#, ")

    return 1 < len(a) < 40 and shape(a) == shape(b) and not a.isdigit()


def _accounts_for(positive: Positive, tool: Tool) -> Accounts | None:
    """The choice that this tool would raise, if nothing in the row leans either way."""
    arguments = arguments_of(positive.calls[0])
    if not _may_raise_a_choice(tool.name, *arguments):
        return None
    action, given = _spaced(tool.name), " | ".join(map(_spaced, arguments))
    described = [
        tool.description,
        *(str(s.get("description", "")) for s in tool.properties.values()),
    ]
    texts = [positive.request, *(message.content or "" for message in positive.before), *described]
    said = " ".join([*texts, action, *map(_spaced, tool.properties)])
    choices = [accounts for accounts in ACCOUNTS if re.match(accounts.action, action)]
    if not positive.has_role and not any(
        map(_NAMES_A_PROVIDER.search, (positive.request, *described))
    ):
        for systems in SYSTEMS:
            subject = re.search(systems.action, given)
            if subject and subject[0][:4] in positive.request.lower():
                choices.append(systems)
    for accounts in choices:
        hints = "|".join([accounts.settled_by, *(rf"\b{tag}\b" for tag, _ in accounts.sides)])
        if not re.search(hints, said, re.IGNORECASE):
            return accounts
    return None


def _may_raise_a_choice(tool: str, *parameters: str) -> bool:
    return _acts_on_an_account(_spaced(tool)) or any(map(_is_in_a_system, map(_spaced, parameters)))


def _spaced(name: str) -> str:
    return " ".join(name_words(name))


def _two_tools(positive: Positive, tool: Tool, accounts: Accounts, draw: Draw) -> list[Record]:
    sides = draw.rng.sample(accounts.sides, 2)
    pair = [
        replace(
            tool,
            name=_suffixed(tool.name, tag),
            description=f"{closed(tool.description)} {accounts.effect.format(side=side)}".strip(),
        )
        for tag, side in sides
    ]
    # A distractor makes room, so that the row offers as many tools as its parent.
    dropped = [spare.name for spare in positive.distractors[-1:]]
    tools = tuple(
        offered
        for old in positive.tools
        if old.name not in dropped
        for offered in (pair if old.name == tool.name else [old])
    )
    asked = Message("user", perhaps_hedged(positive.request, draw, has_companion=True))
    options = [accounts.owner + side for _, side in sides]
    reply = _which(options, tuple(t.name for t in pair), draw)
    chosen = draw.rng.randrange(2)
    settles = capitalised(draw.rng.choice(accounts.settling).format(sides[chosen][1]))
    request = f"{closed(positive.request)} {settles}"
    calls = tuple(replace(call, name=pair[chosen].name) for call in positive.calls)
    answer = Message("assistant", None, calls)
    return [
        derived(
            positive.record, "ambiguous", tools=tools, messages=(*positive.before, asked, reply)
        ),
        companion(positive, "ambiguous", draw, tools, *positive.asking(request, answer)),
    ]


def _suffixed(name: str, tag: str) -> str:
    if " " in name:
        return f"{name} ({tag})"
    return f"{name}_{tag}" if "_" in name or name.islower() else f"{name}{tag.capitalize()}"


def _which(options: list[str], missing: tuple[str, ...], draw: Draw) -> Message:
    text = draw.in_turn(CHOICES).format(a=options[0], b=options[1])
    return Message("assistant", text, no_call="clarify", missing=missing)
