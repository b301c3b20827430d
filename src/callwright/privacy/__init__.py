"""Replaces credentials and personal data with made-up values of the same shape.

A record is scanned and rewritten as JSON text, so no field of it can be missed. Made-up values
are not found again, so redacting twice changes nothing.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from callwright.counts import counted
from callwright.privacy.detectors import Match, prefilter, signed, unescaped
from callwright.privacy.detectors import find as find
from callwright.record import Record, Tool, decode, encode, replace
from callwright.record.memo import Memo, share
from callwright.seeding import draw, rng

LOG_STEP = "log"
"""A reader of production logs puts this in ``origin.steps``."""
CONTACTS = frozenset({"email", "phone"})
"""The kinds that are replaced only in logs."""
NOUNS = {
    "credential": "credential",
    "card_number": "card number",
    "bank_account": "bank account number",
    "national_id": "national id",
    "email": "e-mail address",
    "phone": "phone number",
}

# A made-up value depends on its original through one of this many buckets. So a value gets the
# same replacement in every row, and cannot be recovered by trying every candidate.
_BUCKETS = 1024
_ATTEMPTS = 100
_to_json = msgspec.json.Encoder().encode


@dataclass
class Counts:
    """Values found, by kind. A value counts once in each row that holds it."""

    replaced: Counter[str] = field(default_factory=Counter)
    left: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Counts") -> None:
        self.replaced.update(other.replaced)
        self.left.update(other.left)

    def sentences(self) -> list[str]:
        """What a summary or a card says about them."""
        said = []
        if self.replaced:
            said.append(f"Replaced with made-up values: {in_words(self.replaced)}.")
        if self.left:
            said.append(f"Found and not replaced: {in_words(self.left)}.")
        return said


def in_words(kinds: Counter[str]) -> str:
    """``2 credentials, 1 e-mail address``."""
    said = ", ".join(counted(kinds[kind], noun) for kind, noun in NOUNS.items() if kinds[kind])
    return said.replace("addresss", "addresses")


def _spellings(match: Match) -> tuple[str, str]:
    """What the ways of writing one value have in common, and a pattern that finds them all."""
    # Each pattern starts with a literal, for which ``re`` searches quickly, and then looks behind.
    size = len(value := match.value)
    if match.kind == "email":
        lower = value.encode().lower().decode()  # ASCII alone, as the text is lowered
        return lower, rf"{re.escape(lower)}(?<![a-z0-9_].{{{size}}})"
    if match.kind == "credential":
        whole_word = rf"(?<![A-Za-z0-9].{{{size}}})(?![A-Za-z0-9])" if size < 12 else ""
        return value, re.escape(value) + whole_word
    core = "".join(filter(str.isalnum, value))
    start, core = ("", core[-7:]) if match.kind == "phone" else (r"(?<!\d.)", core)
    return core, "[ .()\u00a0\u202f\u2013-]{0,2}".join((core[0] + start, *core[1:])) + r"(?!\d)"


def _made_up(match: Match, core: str) -> Iterator[str]:
    detector = match.detector
    bucket = core[-4:] if match.kind == "card_number" else draw(0, core) % _BUCKETS
    for attempt in range(_ATTEMPTS):
        made = detector.make_up(match.value, rng(attempt, match.kind, bucket))
        if not detector.confirm(made) or (match.kind != "card_number" and signed(made) == made):
            yield made


def _replaced(text: str, matches: Iterable[Match], counts: Counts) -> str:
    """The text with a made-up value wherever one of these stands, however it is punctuated."""
    plain, pieces, seen, used = unescaped(text), list(text), set(), set()
    done, lower = bytearray(len(text)), plain.encode().lower().decode()
    for match in sorted(matches, key=lambda match: -len(match.value)):
        core, pattern = _spellings(match)
        if core in seen:
            continue
        seen.add(core)
        counts.replaced[match.kind] += 1
        for made in _made_up(match, core):
            if (new := _spellings(match._replace(value=made))[0]) not in used and new != core:
                break
        used.add(new)
        for place in re.finditer(pattern, lower if match.kind == "email" else plain):
            start, end = place.span()
            if 1 in done[start:end]:
                continue
            done[start:end] = b"\1" * (end - start)
            if match.kind == "email":
                pieces[start:end] = [made, *[""] * (end - start - 1)]
                continue
            letters = filter(str.isalnum, new)
            for at in range(start, end):
                if plain[at].isalnum():
                    pieces[at] = next(letters)
    return "".join(pieces)


def _redacted(text: str, kinds: Iterable[str], counts: Counts) -> str:
    # A made-up value can by chance hold the shape of another kind, hence the further passes.
    for _ in range(4):
        found = find(text)
        if not (wanted := [match for match in found if match.kind in kinds]):
            break
        text = _replaced(text, wanted, counts)
    counts.left.update({_spellings(m)[0]: m.kind for m in found if not m.impersonal}.values())
    return text


def _kinds(contacts: bool) -> Iterable[str]:
    return NOUNS.keys() if contacts else NOUNS.keys() - CONTACTS


def is_log(record: Record) -> bool:
    """Whether the row was read from a production log, or made from one that was."""
    return LOG_STEP in record.origin.steps


_clean_tools = Memo[int, bool](share(600_000))


def _may_hold_any(record: Record) -> bool:
    matches = prefilter()
    for tool in record.tools:
        if (clean := _clean_tools.get(tool.digest)) is None:
            clean = _clean_tools.keep(tool.digest, not find(bytes(tool.json)))
        if not clean or ((tool.extras or tool.output_schema) and matches(_details(tool))):
            return True
    return bool(matches(_to_json(replace(record, tools=()))))


def _details(tool: Tool) -> bytes:
    return _to_json((tool.extras, tool.output_schema))


def redact(record: Record, counts: Counts | None = None, *, keep_secrets: bool = False) -> Record:
    """The record with made-up credentials, card and account numbers and national ids.

    A row from a log also gets made-up e-mail addresses and phone numbers. A value is replaced
    alike in every field, so calls stay grounded in the request. What was found is added to
    ``counts``. With ``keep_secrets`` it is only counted. A clean record is returned as it is.
    """
    if not _may_hold_any(record):
        return record
    line = encode(record).decode()
    kinds = () if keep_secrets else _kinds(is_log(record))
    new = _redacted(line, kinds, Counts() if counts is None else counts)
    return record if new == line else decode(new.encode())


def redact_text(text: str, counts: Counts | None = None, *, contacts: bool = False) -> str:
    """The same for plain text, or for JSON, which stays valid.

    ``contacts`` replaces e-mail addresses and phone numbers too.
    """
    return _redacted(text, _kinds(contacts), Counts() if counts is None else counts)


def redact_json(value: Any, counts: Counts | None = None, *, contacts: bool = False) -> Any:
    """The same for a JSON value, with one replacement for a value throughout."""
    text = _to_json(value).decode()
    new = redact_text(text, counts, contacts=contacts)
    return value if new == text else msgspec.json.decode(new)


def masked(value: str) -> str:
    """Enough of a value to find it by, and too little to use."""
    return value.strip()[: min(4, len(value) // 3)] + "…"


def mask_secrets(messages: list[str], context: str = "") -> list[str]:
    """The messages without the secrets that they, or the text that they speak of, hold."""
    found = find("\n".join((*messages, context)))
    for value in dict.fromkeys(match.value for match in found if match.kind not in CONTACTS):
        # A message may have cut the value short, so its start is what is looked for.
        if len(start := value[:16]) >= 6 and any(start in message for message in messages):
            whole = re.compile(rf"(?:{re.escape(value)}|{re.escape(start)}[\w+/=.-]*)…?")
            messages = [masked(value).join(whole.split(message)) for message in messages]
    return messages
