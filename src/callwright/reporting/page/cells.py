"""Messages and tools as the browser's cells: without their secrets, and with differences marked."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, NamedTuple

from callwright import privacy
from callwright.errors import clipped
from callwright.record import Call, Json, Message, Record, Tool, ToolStyle, encode, replace
from callwright.reporting.page.model import Cell, Line, Spans
from callwright.syntax.styles import render_tools

_MOST_LINES = 60
_HISTORY = "not trained on"

# Scripts that are written without spaces are compared by character.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(
    rf"[{_UNSPACED}]|(?:(?![{_UNSPACED}])[\w\u0300-\u036f\u0900-\u0dff])+|\s+|.", re.S
)
_MOST_COMPARED_WORDS = 600
_LEAST_OVERLAP = 0.3
_KEPT_AT_EACH_END = 800
_LEAST_CUT = 200
_LONGEST_COMPARED = 100_000
_SHORTEST_GAP = 3


class Draft(NamedTuple):
    """A cell before its texts are compared and cut."""

    label: str
    tags: tuple[str, ...] = ()
    text: str = ""
    code: str = ""
    more: str = ""


Pair = tuple[Draft | None, Draft | None]


@dataclass(slots=True)
class Redaction:
    """A page gets passed around, so by default it shows made-up values in place of secrets."""

    keep_secrets: bool = False
    replaced: dict[str, str] = field(default_factory=dict)
    """The kind of each value that was replaced."""

    def note(self, before: str, after: str) -> None:
        if before != after:
            self.replaced |= {m.value: m.kind for m in privacy.find(before) if m.value not in after}

    def sentences(self) -> list[str]:
        found = privacy.in_words(Counter(self.replaced.values()))
        return [f"This page shows made-up values in place of {found}."] if found else []


_redaction: ContextVar[Redaction | None] = ContextVar("redaction", default=None)


@contextmanager
def redacting(keep_secrets: bool) -> Iterator[Redaction]:
    """Count what is replaced inside the block. Outside one, secrets are replaced all the same."""
    token = _redaction.set(redaction := Redaction(keep_secrets))
    try:
        yield redaction
    finally:
        _redaction.reset(token)


def safe(text: str, *, contacts: bool = False) -> str:
    """``contacts`` replaces e-mail addresses and phone numbers too."""
    if (redaction := _redaction.get() or Redaction()).keep_secrets:
        return text
    redaction.note(text, new := privacy.redact_text(text, contacts=contacts))
    return new


def safe_record(record: Record) -> Record:
    if (redaction := _redaction.get() or Redaction()).keep_secrets:
        return record
    if (new := privacy.redact(record)) is not record:
        redaction.note(encode(record).decode(), encode(new).decode())
    return new


def safe_value(value: Any, row: object) -> Any:
    """A gold or a reply, treated as its row is. One whose row is not at hand may be from a log."""
    if not isinstance(row, Record):
        return json.loads(safe(as_json(value), contacts=row is None))
    # Beside its row, a value that is known for a secret only by its label there is found too.
    return safe_record(replace(row, meta={"value": value})).meta["value"]


def remark(text: str, length: int, quoted: Any = "") -> str:
    """A finding or a reason, which may hold part of a secret that ``quoted`` holds whole."""
    if not (_redaction.get() or Redaction()).keep_secrets:
        text = privacy.mask_secrets([text], as_json(quoted))[0]
    return excerpt(safe(text, contacts=True), length)


def lines(pairs: Sequence[Pair]) -> list[Line]:
    """A long list keeps its two ends."""
    if (extra := len(pairs) - _MOST_LINES) > 1:
        gap = Draft("…", text=f"{extra:,} more are not shown.")
        pairs = [*pairs[: _MOST_LINES // 2], (gap, gap), *pairs[-_MOST_LINES // 2 :]]
    return [_line(left, right) for left, right in pairs]


def alone(drafts: Sequence[Draft]) -> list[Line]:
    return lines([(draft, draft) for draft in drafts])


def tool_lines(pairs: Sequence[Pair]) -> list[Line]:
    """Changed tools, then the removed beside the added, then those that stayed."""
    removed = [left for left, _ in lines([pair for pair in pairs if pair[1] is None])]
    added = [right for _, right in lines([pair for pair in pairs if pair[0] is None])]
    return [
        *lines([(a, b) for a, b in pairs if a and b and a != b]),
        *zip_longest(removed, added),
        *lines([(a, b) for a, b in pairs if a == b]),
    ]


def message_draft(message: Message) -> Draft:
    tags = [f"adds {name}" for name in message.reveals]
    if message.role == "tool":
        tags += filter(None, (message.name, "failed" * message.is_error))
        return Draft("result", tuple(tags), code=message.content or "")
    if message.role == "assistant":
        tags.append(message.decision if message.trained else _HISTORY)
    calls = "\n".join(map(call_text, message.tool_calls))
    reasoning = message.reasoning_content or ""
    return Draft(message.role, tuple(tags), message.content or "", calls, reasoning)


def call_text(call: Call) -> str:
    arguments = call.arguments
    if not isinstance(arguments, str):
        arguments = ", ".join(f"{key}={as_json(value)}" for key, value in arguments.items())
    return f"{f'{call.label} = ' if call.label else ''}{call.name}({arguments})"


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def tool_draft(tool: Tool, style: ToolStyle = "json") -> Draft:
    if style != "json":
        return Draft("tool", (f"as {style}",), code=render_tools((tool,), style))
    names = (key + "?" * (key not in tool.required) for key in tool.properties)
    details = "\n".join(_parameter(key, spec) for key, spec in tool.properties.items())
    return Draft("tool", (), tool.description, f"{tool.name}({', '.join(names)})", details)


def aligned_messages(left: Sequence[Message], right: Sequence[Message]) -> list[Pair]:
    """Equal turns go together, and between them those of the same role."""
    a, b = list(map(message_draft, left)), list(map(message_draft, right))
    pairs: list[Pair] = []
    for _, i, i_end, j, j_end in SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
        rest = b[j:j_end]
        for draft in a[i:i_end]:
            if (place := _counterpart(draft, rest)) is None:
                pairs.append((draft, None))
                continue
            pairs += [*((None, other) for other in rest[:place]), (draft, rest[place])]
            rest = rest[place + 1 :]
        pairs += [(None, other) for other in rest]
    return pairs


def aligned_tools(left: Record, right: Record) -> list[tuple[Tool | None, Tool | None]]:
    """By name, or else by description, so that a renamed tool stays beside its old self."""
    pairs: list[tuple[Tool | None, Tool | None]] = []
    a, b = list(left.tools), list(right.tools)
    for key in ("digest", "name", "description"):
        for tool in list(a):
            if value := getattr(tool, key):
                twin = next((other for other in b if getattr(other, key) == value), None)
                if twin is not None:
                    pairs.append((tool, twin))
                    a.remove(tool)
                    b.remove(twin)
    return [*((tool, None) for tool in a), *((None, tool) for tool in b), *pairs]


def _parameter(key: str, spec: Json) -> str:
    rest = {name: value for name, value in spec.items() if name not in ("type", "description")}
    kind = spec.get("type", "any")
    words = [f"{key}: {kind if isinstance(kind, str) else as_json(kind)}"]
    words += [f"{name} {as_json(value)}" for name, value in rest.items()]
    return ", ".join(words) + (f". {spec['description']}" if spec.get("description") else "")


def _line(left: Draft | None, right: Draft | None) -> Line:
    if left == right:
        return (same := left and _cell(left)), same
    if left is None or right is None:
        return left and _cell(left, lone=True), right and _cell(right, lone=True)
    if left.label == "tool" and left.tags != right.tags:  # two notations have no words to compare
        return _cell(left), _cell(right)
    text, code, more = (marked(a, b) for a, b in zip(left[2:], right[2:], strict=True))
    return (
        Cell(left.label, left.tags, text[0], code[0], more[0]),
        Cell(right.label, right.tags, text[1], code[1], more[1]),
    )


def _cell(draft: Draft, *, lone: bool = False) -> Cell:
    text, code, more = map(shown, draft[2:])
    return Cell(draft.label, draft.tags, text, code, more, lone)


def _counterpart(draft: Draft, others: Sequence[Draft]) -> int | None:
    """The first turn of the same role, and a trained one for a trained one if there is any."""
    places = [place for place, other in enumerate(others) if other.label == draft.label]
    is_history = _HISTORY in draft.tags
    return min(places, key=lambda n: (_HISTORY in others[n].tags) != is_history, default=None)


def shown(text: str) -> Spans:
    """A text that is compared with nothing."""
    return (_shortened(safe(text)),) if text else ()


def excerpt(text: str, length: int) -> str:
    """The start of a text, on one line."""
    return clipped(" ".join(safe(text[: length * 20]).split()), length)


def marked(left: str, right: str) -> tuple[Spans, Spans]:
    if left == right:
        return (same := shown(left)), same
    if max(len(left), len(right)) > _LONGEST_COMPARED:
        return shown(left), shown(right)
    a, b = _WORD.findall(safe(left)), _WORD.findall(safe(right))
    shared = _shared(a, b)
    return (
        _spans(a, [(i, size) for i, _, size in shared]),
        _spans(b, [(j, size) for _, j, size in shared]),
    )


def _shared(a: list[str], b: list[str]) -> list[tuple[int, int, int]]:
    """Where each run that both have starts in each, and its length."""
    head = _common_start(a, b)
    tail = _common_start(a[head:][::-1], b[head:][::-1])
    rest_a, rest_b = a[head : len(a) - tail], b[head : len(b) - tail]
    inner = []
    if max(len(rest_a), len(rest_b)) <= _MOST_COMPARED_WORDS:
        inner = [
            (head + i, head + j, size)
            for i, j, size in SequenceMatcher(
                str.isspace, rest_a, rest_b, False
            ).get_matching_blocks()
            if len("".join(rest_a[i : i + size]).strip()) >= _SHORTEST_GAP
        ]
        # Words that two unrelated texts share by chance would only speckle the marks.
        if sum(size for *_, size in inner) < _LEAST_OVERLAP * min(len(rest_a), len(rest_b)):
            inner = []
    return [(0, 0, head), *inner, (len(a) - tail, len(b) - tail, tail)]


def _common_start(a: list[str], b: list[str]) -> int:
    pairs = enumerate(zip(a, b, strict=False))
    return next((place for place, (x, y) in pairs if x != y), min(len(a), len(b)))


def _spans(words: list[str], runs: list[tuple[int, int]]) -> Spans:
    pieces, end = [""], 0
    for start, size in runs:
        if start > end:
            pieces += ["".join(words[end:start]), ""]
        pieces[-1] += "".join(words[start : start + size])
        end = start + size
    return tuple(map(_shortened, pieces)) if words else ()


def _shortened(text: str) -> str:
    if (cut := len(text) - 2 * _KEPT_AT_EACH_END) < _LEAST_CUT:
        return text
    return f"{text[:_KEPT_AT_EACH_END]} [… {cut:,} characters …] {text[-_KEPT_AT_EACH_END:]}"
