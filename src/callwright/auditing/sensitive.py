"""Finds credentials and personal data in text, and keeps them out of messages."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from callwright.text.automaton import automaton

_SHOWN_CHARS = 4
_UPPER_BOUND = re.compile(r",\d+\}")
_MORE = re.compile(r"[\w-]|\.\d", re.ASCII)
_PLACEHOLDER = re.compile(
    r"example|your|x{5}|0{8}|123456|abcdef|dummy|sample|token|password", re.IGNORECASE
)
_NOBODY = re.compile(
    r"^(?:example|your\w*|user|test|e?mail|name|customer|client|recipient|sender"
    r"|git|info|sales|admin|contact|support|no-?reply)@"
    r"|[@.](?:example(?:\.\w+)+|example|test|invalid|localhost|local)$"
    r"|@(?:my|your)?(?:company|domain|business|website)\.",
    re.IGNORECASE,
)


class Detector(NamedTuple):
    what: str
    pattern: str
    """Its group, if it has one, is the value. It may not look around; ``confirm`` can."""
    confirm: Callable[[str], object] = bool


class Scanner:
    """Tries its detectors only on text that one of them matches."""

    def __init__(self, *detectors: Detector) -> None:
        self.detectors = detectors

    @cached_property
    def may_match(self) -> Callable[[str], bool]:
        return _searcher("|".join(detector.pattern for detector in self.detectors))

    @cached_property
    def _compiled(self) -> list[tuple[Detector, Callable[[str], bool], re.Pattern[str]]]:
        # Arguments are scanned as JSON, where a line break reads as the letter n.
        start = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))"
        return [
            (d, _searcher(d.pattern), re.compile(f"{start}(?:{d.pattern})", re.ASCII))
            for d in self.detectors
        ]

    def scan(self, text: str) -> Iterator[tuple[str, str]]:
        """Each match, as what it is and its value."""
        for detector, matches, pattern in self._compiled if self.may_match(text) else ():
            for match in pattern.finditer(text) if matches(text) else ():
                value = match[match.lastindex or 0]
                if detector.confirm(value) and not _runs_on(text, *match.span(), value):
                    yield detector.what, value


def _searcher(pattern: str) -> Callable[[str], bool]:
    return automaton(_UPPER_BOUND.sub(",}", pattern))  # which only makes the automaton larger


def _runs_on(text: str, start: int, end: int, value: str) -> bool:
    """Whether a number or an address is only a part of a longer one, of an id or of a URL."""
    if "@" in value:
        return "://" in text[max(0, start - 120) : start].rpartition(" ")[2].rpartition('"')[2]
    if not value[-1].isdigit() or any(character.isalpha() for character in value):
        return False
    return text[start - 1 : start] in (".", "/", "_", "-") or bool(_MORE.match(text, end))


def _is_random(value: str) -> bool:
    mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return bool(mixed) and len(set(value)) >= 10 and not _PLACEHOLDER.search(value)


def _is_card(value: str) -> bool:
    digits = [int(d) for d in reversed(value) if d.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def _is_iban(value: str) -> bool:
    packed = value.replace(" ", "")
    return int("".join(str(int(c, 36)) for c in packed[4:] + packed[:4])) % 97 == 1


def _is_phone(value: str) -> bool:
    return "555" not in value and not re.search("1234567|9876543", re.sub(r"\D", "", value))


def _is_social(value: str) -> bool:
    return not re.match(r"000|666|9|...-00|.*-0000", value)


SECRETS = Scanner(
    Detector("a private key", r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----([^-]{0,8000})"),
    Detector("an API key", r"sk-[A-Za-z0-9_-]{20,300}", re.compile(r"\d|[A-Z]").search),
    Detector("a Stripe key", r"[sr]k_live_[A-Za-z0-9]{16,300}"),
    Detector("an AWS access key", r"A[KS]IA[A-Z0-9]{16}"),
    Detector("a Google API key", r"AIza[A-Za-z0-9_-]{35}"),
    Detector("a GitHub token", r"(?:gh[pousr]|github_pat)_[A-Za-z0-9_]{30,300}"),
    Detector("a GitLab token", r"glpat-[A-Za-z0-9_-]{20,300}"),
    Detector("a Hugging Face token", r"hf_[A-Za-z0-9]{30,300}"),
    Detector("a Slack token", r"xox[abprs]-[A-Za-z0-9-]{10,300}"),
    Detector("a JSON web token", r"eyJ[\w-]{8,500}\.eyJ[\w-]{8,4000}\.[\w-]{8,1000}"),
    Detector(
        "a password in a URL",
        r"[a-z]{2,20}://[^ \n\x22:/@]{1,100}:([^ \n\x22:/@$<{]{6,100})@",
        lambda value: "pass" not in value.lower(),
    ),
    Detector(
        "a credential",
        r"(?i:(?:(?:api|access|secret|private)[ _-]?key|(?:client.?)?secret|passw(?:or)?d"
        r"|(?:access|auth|api|refresh|bearer)[ _-]?token)\\?[\x22']?(?: ?[:=]| is)|bearer)"
        r" ?\\?[\x22']?([A-Za-z0-9_+/=-]{16,300})",
        _is_random,
    ),
)
PERSONAL = Scanner(
    Detector(
        "an e-mail address",
        r"[A-Za-z0-9_.%+-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}",
        lambda value: not _NOBODY.search(value),
    ),
    Detector(
        "a card number",
        r"(?:4\d|5[1-5])\d\d(?:[ -]?\d{4}){3}|3[47]\d\d[ -]?\d{6}[ -]?\d{5}",
        _is_card,
    ),
    Detector("a social security number", r"\d{3}-\d\d-\d{4}", _is_social),
    Detector(
        "a bank account number", r"[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?\d{1,3})?", _is_iban
    ),
    Detector("a phone number", r"\+[1-9](?:[ -]?\d){9,13}|\([2-9]\d\d\) \d{3}-\d{4}", _is_phone),
)
EITHER = Scanner(*SECRETS.detectors, *PERSONAL.detectors)
"""One look at a row's text serves both."""


def masked(value: str) -> str:
    """Enough of a value to find it by, and too little to use."""
    return value.strip()[: min(_SHOWN_CHARS, len(value) // 3)] + "…"


def redacted(messages: list[str], context: str = "") -> list[str]:
    """The messages without the secrets that they, or the text they speak of, hold."""
    text = "\n".join((*messages, context))
    for value in dict.fromkeys(value for _, value in SECRETS.scan(text)):
        # A message may have cut the value short, so its start is what is looked for.
        if len(start := value[:16]) >= 6 and any(start in message for message in messages):
            whole = re.compile(re.escape(start) + r"[\w+/=.-]*…?")
            messages = [masked(value).join(whole.split(message)) for message in messages]
    return messages
