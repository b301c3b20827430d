"""A row in other words, ``rewrite``, or in another language, ``language_twin``.

The model gives texts alone. Calls, results, tools and the system prompt are copied, and so
cannot change.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from callwright.auditing.checker import errors_in
from callwright.auditing.rules import RULES
from callwright.errors import RowError
from callwright.record import Json, Record, leaves, replace
from callwright.scoring.decisions import decision_of
from callwright.seeding import rng
from callwright.synthesis.agents import TEXT, Agent, shape
from callwright.synthesis.checks import audit_faults, verdict
from callwright.synthesis.languages import described
from callwright.synthesis.prompting import Prompts, as_text, dialogue_text, tools_text
from callwright.text import words

_REASONING = "_reasoning"
_NO_TEXT = re.compile(rf"[\s.…]*|(?:user|assistant)_?\d+(?:{_REASONING})?")
Withheld = dict[str, dict[str, set[str]]]
"""By group and parameter, the values that calls give to a parameter which some row asks for."""

_FIGURE = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|\d+(?:[.,]\d+)*", re.ASCII)
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_NUMBER_WORDS = words("zero one two three four five six seven eight nine ten eleven twelve")
_SMALL = frozenset(map(str, range(len(_NUMBER_WORDS))))


async def reworded(
    record: Record, language: str | None, writer: Agent, judge: Agent, withheld: Withheld, seed: int
) -> Record:
    """The rewrite, or the twin in ``language``. Raises ``RowError`` if it fails a check."""
    prompt, schema, values = wording_request(record, language, writer.prompts, seed)
    row = _twin(record, language, await writer.ask(prompt, schema, f"{seed}:{record.id}", **values))
    try:
        _check(record, row, withheld, translated=language is not None)
        both = comparison(record, row, language)
        judged = await verdict(judge, "improve_judge_wording", row.id, **both)
        if isinstance(judged, RowError):
            raise judged
    except RowError as error:
        raise WordingError(error, row) from None
    return row


class WordingError(RowError):
    """A new row failed a check."""

    def __init__(self, cause: RowError, row: Record) -> None:
        super().__init__(cause.reason, cause.message, cause.path)
        self.row = row


def wording_request(
    record: Record, language: str | None, prompts: Prompts, seed: int
) -> tuple[str, Json, dict[str, object]]:
    """The prompt's name, the shape of the answer, and the prompt's values."""
    pieces = _pieces(record)
    values: dict[str, object] = {
        "tools": tools_text(record.tools),
        "dialogue": dialogue_text(record.messages),
        "texts": "\n".join(as_text({"key": key, **piece}) for key, piece in pieces.items()),
    }
    schema = shape(**dict.fromkeys(pieces, TEXT))
    if language:
        return "improve_translate", schema, values | {"language": described(language)}
    # Rows of a group share a voice, so that the voice cannot tell a negative from its positive.
    voice = rng(seed, "voice", record.group).choice(prompts.lines("improve_voices"))
    return "improve_rewrite", schema, values | {"voice": voice}


def comparison(record: Record, row: Record, language: str | None) -> dict[str, object]:
    return {
        "tools": tools_text(record.tools),
        "original": dialogue_text(record.messages, reasoning=True),
        "changed": dialogue_text(row.messages, reasoning=True),
        "language": described(language) if language else "the language of the original",
    }


def _pieces(record: Record) -> dict[str, Json]:
    """The texts to be worded anew, by keys such as ``user_0`` and ``assistant_1_reasoning``."""
    pieces: dict[str, Json] = {}
    for at, message in enumerate(record.messages):
        if message.role not in ("user", "assistant"):
            continue
        key = f"{message.role}_{at}"
        if (message.reasoning_content or "").strip():
            pieces[key + _REASONING] = {"text": message.reasoning_content}
        if (message.content or "").strip():
            notes = {"keep": kept_values(record, at), "does": message.no_call}
            pieces[key] = {"text": message.content} | {k: v for k, v in notes.items() if v}
    return pieces


def _twin(record: Record, language: str | None, texts: Json) -> Record:
    """What described the original alone, such as its place in a benchmark, is left behind."""
    kind = "language_twin" if language else "rewrite"
    given = {key: text.strip() for key, text in texts.items()}
    messages = (
        replace(
            message,
            content=given.get(f"{message.role}_{at}", message.content),
            reasoning_content=given.get(
                f"{message.role}_{at}{_REASONING}", message.reasoning_content
            ),
        )
        for at, message in enumerate(record.messages)
    )
    steps = (*record.origin.steps, kind)
    return replace(
        record,
        id=f"{record.id}/{kind}" + (f":{language}" if language else ""),
        kind=kind,
        messages=tuple(messages),
        language=language or record.language,
        origin=replace(record.origin, parents=(record.id,), steps=steps, repairs=()),
        meta={},
        mistake=None,
        bench=None,
        outcome=None,
    )


def _check(record: Record, row: Record, withheld: Withheld, *, translated: bool) -> None:
    for at, (old, new) in enumerate(zip(record.messages, row.messages, strict=True)):
        path = f"messages[{at}]"
        texts = ((old.content, new.content), (old.reasoning_content, new.reasoning_content))
        if any(before != after and _NO_TEXT.fullmatch(after or "") for before, after in texts):
            raise RowError("empty_text", "the new text is empty, or only its key", path)
        if not (old.content and new.content) or old.content == new.content:
            continue
        check_values(record, at, new.content, withheld, translated=translated)
        # The rules read few languages, so a translated reply is left to the judge.
        if old.role == "assistant" and not old.tool_calls and not translated:
            was, now = decision_of(old.content), decision_of(new.content)
            if now != was and now != old.no_call:
                message = f"the reply now reads as {now}, not as {old.no_call or was}"
                raise RowError("changed_decision", message, path)
    if words(record.request) == words(row.request):
        raise RowError("unchanged", "the user says the same as before")
    for error in errors_in(row):
        raise RowError(RULES[error.code].name, error.message, error.path)
    known = {fault[:2] for fault in audit_faults(record)}
    for fault in audit_faults(row):
        if fault[:2] not in known:
            raise RowError(fault.reason, fault.message, f"messages[{fault.at}]")


def withheld_values(records: Callable[[], Iterable[Record]]) -> Withheld:
    """A row that asks for a value does not hold it, but the row that it was made from does."""
    asked: Withheld = defaultdict(dict)
    for record in records():
        for message in record.messages:
            if message.no_call == "clarify":
                asked[record.group] |= {name: set() for name in message.missing}
    for record in records() if asked else ():
        names = asked.get(record.group, {})
        for call in (call for message in record.messages for call in message.tool_calls):
            if isinstance(call.arguments, dict):
                for name in names.keys() & call.arguments.keys():
                    names[name].update(_texts(call.arguments[name]))
    return dict(asked)


def kept_values(record: Record, at: int) -> list[str]:
    """What ``messages[at]`` spells out of the calls from there on, and a question's choices."""
    message = record.messages[at]
    text = message.content or ""
    later = (call.arguments for turn in record.messages[at:] for call in turn.tool_calls)
    values = [value for arguments in later for value in _texts(arguments)]
    if message.no_call == "clarify":
        values += re.findall(r'"([^"\n]+)"', text)
    return [value for value in dict.fromkeys(values) if _spells(text, value) or _says(text, value)]


def check_values(
    record: Record, at: int, text: str, withheld: Withheld, *, translated: bool
) -> None:
    """Raises ``RowError`` unless ``text`` can stand for ``messages[at]``, as far as values go."""
    old, path = record.messages[at].content or "", f"messages[{at}].content"
    for value in kept_values(record, at):
        if not (_spells(text, value) or (not _spells(old, value) and _says(text, value))):
            raise RowError("lost_value", f'"{value}" is gone', path)
    asked = (name for turn in record.messages[at:] for name in turn.missing)
    for name in asked:
        for value in sorted(withheld.get(record.group, {}).get(name, ())):
            if _hints(text, value) and not _hints(old, value):
                raise RowError("restored_value", f'"{value}", the missing {name}, is back', path)
    before, after = _figures(old), _figures(text)
    if lost := sorted(before - after - _spelled_numbers(text)):
        raise RowError("lost_value", f'"{lost[0]}" is gone', path)
    # Other languages write months, and small numbers, in digits.
    if added := sorted(after - before - (_SMALL if translated else _spelled_numbers(old))):
        raise RowError("added_value", f'"{added[0]}" is new', path)


def _texts(value: Any) -> Iterator[str]:
    """The strings and numbers in a value, as a request would write them."""
    for leaf in leaves(value):
        if isinstance(leaf, float) and leaf.is_integer():
            yield str(int(leaf))
        elif isinstance(leaf, str | int | float) and not isinstance(leaf, bool):
            yield from filter(None, [str(leaf).strip()])


def _spells(text: str, value: str) -> bool:
    """Letter for letter, and not as part of a longer word or number.

    Only Latin letters and digits make a word longer, since other scripts may not use spaces.
    """
    if value.islower() and value.replace(" ", "").isalpha():
        text = text.lower()  # it may open a sentence
    at = text.find(value)
    while at >= 0:
        before, after = text[max(0, at - 2) : at], text[at + len(value) :][:2]
        runs_in = value[0].isalnum() and re.search(r"[A-Za-z0-9]\Z", before)
        runs_on = value[-1].isalnum() and re.match(r"[A-Za-z0-9]", after)
        in_number = (value[0].isdigit() and re.search(r"\d[.,]\Z|(?<!\S)-\Z", before)) or (
            value[-1].isdigit() and re.match(r"[.,]\d", after)
        )
        if not (runs_in or runs_on or in_number):
            return True
        at = text.find(value, at + 1)
    return False


def _says(text: str, value: str) -> bool:
    """Word for word, whatever the case and punctuation."""
    return bool(wanted := words(value)) and f" {' '.join(wanted)} " in f" {' '.join(words(text))} "


def _hints(text: str, value: str) -> bool:
    """Even with other accents or spacing, or inside a word if the value is long enough to tell."""
    text, value = _unaccented(text), _unaccented(value)
    joined = "".join(words(value))
    return _says(text, value) or (len(joined) > 3 and joined in "".join(words(text)))


def _unaccented(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


def _figures(text: str) -> set[str]:
    """The numbers and e-mail addresses. ``1,000`` is ``1000``, and ``05`` is ``5``."""
    found = (f.replace(",", "") if _THOUSANDS.fullmatch(f) else f for f in _FIGURE.findall(text))
    return {figure.lstrip("0") or "0" if figure.isdigit() else figure for figure in found}


def _spelled_numbers(text: str) -> set[str]:
    return {str(_NUMBER_WORDS.index(word)) for word in words(text) if word in _NUMBER_WORDS}
