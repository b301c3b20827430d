"""What a row says about which of its replies to train on, and about whether its run succeeded.

Every trainer spells these marks in its own way, so a key is recognised by its words. It must have
no other words: ``use_loss`` and ``step_loss_mask`` are marks, and ``weight_kg`` is not.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal

from callwright.errors import RowError
from callwright.formats.turns import as_context
from callwright.formats.values import as_text, first_of, maybe_json, objects_in, wrong_type
from callwright.record import Json, Outcome, Record, as_object, replace
from callwright.text import name_words

REPLY_ROLES = ("assistant", "gpt", "model", "ai", "function_call", "tool_call")

_Meaning = Literal[
    "train", "skip", "mask", "spans", "label", "verdict", "fault", "reward", "status"
]
"""Zero or false keeps a reply out of the loss under a ``train`` key, and true under a ``skip`` key.
Trainers disagree about a bare ``mask``, and ``spans`` mark parts of a text."""

_FILLERS = {
    *("is", "was", "do", "should", "has", "with", "on", "for", "in", "from", "out", "this", "what"),
    *("use", "compute", "calculate", "include", "sample", "example", "message", "turn", "step"),
}
_OF_A_RUN = {"task", "final", "total", "episode", "overall", "user"}
_TRAINING = {"loss", "train", "training", "trainable", "learn", "supervise", "supervised", "weight"}
_NEGATIONS = {"no", "not", "skip", "ignore", "exclude", "masked", "without"}
_SPLIT_FLAGS = ("is train", "is training", "in train", "in training")
_PUNCTUATION = re.compile(r"[^\w\s-]")
_PLURAL = re.compile(r"(?<=...[^su])s$")
_PARTS = frozenset({"detail", "span", "range"})
_ONE_WORD: dict[str, _Meaning] = {
    "mask": "mask",
    "reward": "reward",
    **dict.fromkeys(("masked", "ignore", "skip"), "skip"),
    **dict.fromkeys(("label", "desirable"), "label"),
    **dict.fromkeys(
        ("success", "successful", "resolved", "solved", "passed", "correct", "good"), "verdict"
    ),
    **dict.fromkeys(("status", "outcome", "verdict", "feedback", "thumb", "rating"), "status"),
    "thumb up": "verdict",
    **dict.fromkeys(("failed", "down thumb"), "fault"),
}
_FAILURES = frozenset(
    {"fail", "failed", "failure", "error", "timeout", "incorrect", "bad", "negative", "dislike"}
    | {"down", "thumbs_down", "thumbs-down", "thumbs down", "thumbsdown", "👎"}
)
_NO_ERROR = ("none", "null", "nan", "n/a", "no", "false", "0")
_LAST_TURN = ("last", "last_round", "last_assistant_message")
_RUN_NOTES = ("metadata", "info", "extra_info", "reward_info", "outcome", "feedback")
_ERROR_KEYS = ("error", "exception", "error_message")


@lru_cache(maxsize=1024)
def _meaning(key: str) -> _Meaning | None:
    if key == "kto_tag":
        return "label"
    if _PUNCTUATION.search(key):  # a metric such as "train/loss", or a unit as in "weight (%)"
        return None
    spaced = " ".join(name_words(key))
    words = {_PLURAL.sub("", word) for word in spaced.split()} - _FILLERS
    if not words & _TRAINING:
        return _ONE_WORD.get(" ".join(sorted(words - _OF_A_RUN)))
    if words - _TRAINING - _NEGATIONS - _PARTS - {"mask", "scale"} or spaced in _SPLIT_FLAGS:
        return None
    if words & _PARTS:
        return "spans"
    return "skip" if words & _NEGATIONS or spaced.startswith("mask ") else "train"


def _plain(value: Any) -> Any:
    """A value that a CSV file or an Arrow column may have turned into text."""
    return maybe_json(value.lower()) if isinstance(value, str) else value


def is_masked(turn: Json, path: str) -> bool:
    """Whether any key of a reply, or of its ``metadata``, keeps it out of the loss."""
    masked = False
    notes = as_object(turn.get("additional_kwargs")) | as_object(first_of(turn, "metadata", "meta"))
    for key, given in (turn | notes).items():
        if given is None or (meaning := _meaning(key)) is None:
            continue
        value = _plain(given)
        if meaning in ("mask", "spans"):
            problem = 'it is not clear what this loss mark means; write "weight": 0 or 1'
            raise RowError("unread_mask", problem, f"{path}.{key}")
        if meaning in ("train", "skip"):
            if not isinstance(value, int | float):
                raise wrong_type(value, "0 or 1", f"{path}.{key}")
            masked |= (value == 0) == (meaning == "train")
        elif meaning in ("label", "verdict"):
            masked |= value is False
    return masked


def has_masked_piece(turn: Json, path: str) -> bool:
    """Whether a call or a part of a reply is kept out of the loss, which masks the whole reply."""
    for name in ("tool_calls", "content", "parts"):
        pieces = turn.get(name)
        for index, piece in enumerate(pieces if isinstance(pieces, list) else ()):
            marks = {k: v for k, v in as_object(piece).items() if _meaning(k) in ("train", "skip")}
            if marks and is_masked(marks, f"{path}.{name}[{index}]"):
                return True
    return False


def with_loss_marks(record: Record, row: Json, columns: Json) -> Record:
    """Apply the marks of a whole row: KTO's label, one flag, or a flag for each turn.

    ``columns`` are the keys of ``row`` that its reader did not use.
    """
    flags = {
        key: value
        for key, value in columns.items()
        if _meaning(key) in ("train", "skip", "label") and isinstance(_plain(value), int | float)
    }
    if is_masked(flags, "row"):
        return replace(record, messages=tuple(as_context(record.messages)))
    for path, key, marks in _turn_marks(columns):
        record = _with_turn_marks(record, row, key, marks, path)
    return record


def with_verdict(record: Record, columns: Json) -> Record:
    """A row that states its reward, or whether it succeeded, transcribes an agent's run."""
    reward, error = stated_reward(columns), stated_error(columns)
    text = None if error is None else as_text(error)
    is_run = text or reward is not None
    return replace(record, outcome=Outcome(reward=reward, error=text)) if is_run else record


def stated_error(columns: Json) -> Any:
    """The error in which a row says that its run ended. Tables write "none" where there is none."""
    errors = filter(None, map(columns.get, _ERROR_KEYS))
    return next((e for e in errors if str(e).lower() not in _NO_ERROR), None)


def stated_reward(columns: Json) -> float | None:
    """The lowest of a row's rewards and verdicts."""
    stated = [as_object(columns.get("evaluation_result")).get("score")]
    for holder in (columns, *(as_object(_decoded(columns.get(key))) for key in _RUN_NOTES)):
        stated += [_reward(_meaning(key), value) for key, value in holder.items() if _meaning(key)]
    rewards = [float(v) for v in stated if isinstance(v, int | float) and abs(v) < 1e300]
    return min(rewards, default=None)


def _reward(meaning: _Meaning | None, given: Any) -> Any:
    value = _plain(given)
    if meaning == "reward":
        return value[0] if isinstance(value, list) and len(value) == 1 else value
    if meaning == "verdict":
        return value if value in (0, 1) else None
    if meaning == "fault":
        return 0 if value is True else None
    if isinstance(value, dict):
        value = _plain(first_of(value, "type", "value"))
    failed = value in _FAILURES if isinstance(value, str) else value is False or value == -1
    return 0 if meaning == "status" and failed else None


def _decoded(value: Any) -> Any:
    return maybe_json(value) if isinstance(value, str) and value[:1] in "[{" else value


def _turn_marks(columns: Json) -> Iterator[tuple[str, str, Any]]:
    """The path, key and value of each mark that picks out some of a row's turns."""
    inner = ((f"{key}.", as_object(_decoded(v))) for key, v in columns.items() if key != "meta")
    for prefix, holder in (("", columns), *inner):
        for key, given in holder.items():
            if key == "mask_history" and _plain(given) is True:
                yield prefix + key, key, "last"
            elif _meaning(key) in ("train", "skip", "mask"):
                marks = "last" if given in _LAST_TURN else _decoded(given)
                is_choice = key == "train_turns" and marks not in (None, "all")
                if marks == "last" or is_choice or isinstance(marks, list):
                    yield prefix + key, key, marks


def _with_turn_marks(record: Record, row: Json, key: str, marks: Any, path: str) -> Record:
    replies = [i for i, message in enumerate(record.messages) if message.role == "assistant"]
    turns = objects_in(first_of(row, "messages", "conversations", "traj"))
    roles = [str(first_of(t, "role", "from")).lower() for t in turns]
    roles = roles or [message.role for message in record.messages]
    written = [index for index, role in enumerate(roles) if role in REPLY_ROLES]
    readings = _readings(marks, written, len(roles), by_index=key.lower().endswith("turns"))
    if not readings and "loss" not in key and not key.lower().endswith("turns"):
        return record  # a common word such as "weights", whose values are not about turns
    if len(readings) != 1 or len(written) != len(replies) or _meaning(key) == "mask":
        problem = 'it is not clear which replies this marks; give each its "weight", 0 or 1'
        raise RowError("unread_mask", problem, path)
    messages = list(record.messages)
    for index, marked in zip(replies, readings.pop(), strict=True):
        if marked == (_meaning(key) == "skip"):
            messages[index] = replace(messages[index], weight=0)
    return replace(record, messages=tuple(messages))


def _readings(
    marks: Any, replies: list[int], size: int, *, by_index: bool
) -> set[tuple[bool, ...]]:
    """Each way to take the marks as saying which of the ``replies`` are trained."""
    if marks == "last":
        return {tuple(index == replies[-1] for index in replies)}
    if not isinstance(marks, list) or not all(isinstance(m, int | float) for m in marks):
        return set()
    if len(marks) == size and (not by_index or set(marks) <= {0, 1}):
        return {tuple(bool(marks[index]) for index in replies)}
    if not by_index or any(isinstance(mark, bool) for mark in marks):
        return {tuple(map(bool, marks))} if len(marks) == len(replies) else set()
    numberings = (replies, range(len(replies)))
    return {tuple(n in marks for n in each) for each in numberings if set(marks) <= set(each)}
