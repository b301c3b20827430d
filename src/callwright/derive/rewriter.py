"""The edits of text that deriving asks for, and the interface of whatever makes them.

Edits of structure, such as removing a tool, need no language and are made by the kinds themselves.
``OfflineRewriter`` works from rules and templates; ``synthesis`` has one that asks a teacher model.
"""

import re
from collections.abc import Sequence
from typing import Any, Protocol

from msgspec import Struct

from callwright.derive.bank import ENGLISH, phrases
from callwright.derive.english.descriptions import label_of, quoted_label_of
from callwright.derive.english.removal import without_span
from callwright.derive.grounding import is_given, only_span
from callwright.errors import RowError
from callwright.record import Tool, digest
from callwright.seeding import rng
from callwright.text import words

_CLAUSE = re.compile(r".+?(?:[，。；！？।]|[.,;!?](?:\s+|$)|$)", re.DOTALL)
_CLAUSE_MARKS = "，。；！？।.,;!? "
_MOST_WORDS_IN_A_LABEL = 8
_MOST_WORDS_IN_A_UNIT = 3


class RemoveValues(Struct, frozen=True):
    """Reword a user's message so that it no longer gives ``values``, and still gives the rest."""

    text: str
    tool: Tool
    values: dict[str, Any]
    """By parameter."""
    keep: dict[str, Any]
    """The call's other arguments."""
    language: str | None
    """An ISO 639-1 code, or ``None`` for a language that the bank does not have."""


class Ask(Struct, frozen=True):
    """The assistant's short question for ``parameters``, in the language of ``request``."""

    request: str
    tool: Tool
    parameters: tuple[str, ...]
    language: str | None


class Decline(Struct, frozen=True):
    """The assistant's short reply that none of its tools serves ``request``, with a next step."""

    request: str
    language: str | None
    action: str | None = None
    """What is asked for, as an infinitive phrase, if that is known."""
    has_tools: bool = True


Edit = RemoveValues | Ask | Decline

AWAITED = "awaits_batch_reply"
"""The reason for a row whose edit lies in a batch file that has no reply yet."""


class Rewriter(Protocol):
    """Makes edits of text. Its results are not trusted: each finished row is verified."""

    def rewrite(self, edits: Sequence[Edit]) -> Sequence[str | RowError | None]:
        """The text for each edit, in order: ``None`` if it cannot be made well, or why it waits."""
        ...


class OfflineRewriter:
    """Rules for English, and for the bank's other languages whole clauses and templates."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def rewrite(self, edits: Sequence[Edit]) -> list[str | None]:
        return [self._rewrite(edit) for edit in edits]

    def _rewrite(self, edit: Edit) -> str | None:
        if isinstance(edit, RemoveValues):
            return _without_values(edit)
        templates = phrases(edit.language)
        if isinstance(edit, Decline):
            key = "decline_action" if edit.action else "decline"
            chance = rng(self._seed, key, edit.request)
            return templates.say(
                key if edit.has_tools else "decline_no_tools", chance, action=edit.action
            )
        labels = [label_in(edit.language, edit.tool, name) or "" for name in edit.parameters]
        if not all(labels):
            return None
        chance = rng(self._seed, "ask", edit.request)
        if len(labels) == 1:
            return templates.say("ask", chance, label=labels[0])
        return templates.say("ask_many", chance, labels=templates.listed(labels, "and"))


def label_in(language: str | None, tool: Tool, parameter: str) -> str | None:
    """What a template in this language calls the parameter."""
    return (label_of if language == ENGLISH else quoted_label_of)(tool, parameter)


def _without_values(edit: RemoveValues) -> str | None:
    text: str | None = edit.text
    for name, value in edit.values.items():
        if text is None or (span := only_span(value, text)) is None:
            return None
        if edit.language == ENGLISH:
            description = str(edit.tool.properties[name].get("description", ""))
            text = without_span(text, *span, name, description)
        else:
            text = _without_clause(text, *span, list(edit.keep.values()))
    return text


def _without_clause(text: str, start: int, end: int, others: list[Any]) -> str | None:
    """Drop a later clause that is only a short label, the value and perhaps a unit."""
    clause = next(c for c in _CLAUSE.finditer(text) if c.end() > start)
    label, unit = words(text[clause.start() : start]), words(text[end : clause.end()])
    is_short = 0 < len(label) <= _MOST_WORDS_IN_A_LABEL and len(unit) <= _MOST_WORDS_IN_A_UNIT
    before, after = text[: clause.start()], text[clause.end() :]
    if not is_short or end > clause.end() or len(words(before)) <= len(label):
        return None
    mark = clause[0][len(clause[0].rstrip(_CLAUSE_MARKS)) :]
    if mark.strip() in ("?", "？") or any(is_given(other, clause[0]) for other in others):
        return None
    if before.rstrip()[-1] in "，,;；":  # the sentence now ends as the clause did
        before = before.rstrip(_CLAUSE_MARKS) + mark
    elif mark.strip() in ("，", ",", ";", "；") and text.isascii():
        after = after[:1].upper() + after[1:]
    return (before + after).strip()


class PendingEditError(Exception):
    """The edit waits for the teacher. Try the row again after ``Editor.flush``."""


class Editor:
    """Gives a maker one edit at a time. Those that the rules cannot make wait for the teacher."""

    def __init__(self, seed: int, teacher: Rewriter | None = None) -> None:
        self._offline, self._teacher = OfflineRewriter(seed), teacher
        self._waiting: dict[int, Edit] = {}
        self._done: dict[int, str | RowError | None] = {}

    def text(self, edit: Edit) -> str:
        """Raises ``RowError`` if the edit cannot be made."""
        is_understood = edit.language is not None or isinstance(edit, RemoveValues)
        (text,) = self._offline.rewrite([edit]) if is_understood or not self._teacher else [None]
        if text is None and self._teacher:
            if (key := digest((type(edit).__name__, edit))) not in self._done:
                self._waiting[key] = edit
                raise PendingEditError
            if isinstance(answer := self._done[key], RowError):
                raise answer
            text = answer
        if text:
            return text
        if isinstance(edit, RemoveValues):
            raise RowError("no_clean_removal", "the value cannot go and leave a whole sentence")
        raise RowError("parameter_not_described", "no reply can be worded from the description")

    def flush(self) -> None:
        if self._teacher and self._waiting:
            texts = self._teacher.rewrite(list(self._waiting.values()))
            self._done.update(zip(self._waiting, texts, strict=True))
            self._waiting.clear()
