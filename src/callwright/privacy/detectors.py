"""What counts as a credential or as personal data, and how a look-alike of each is made up.

A made-up value can be told from a real one without a key: its check digits are wrong, it lies in
a reserved range, or it ends in a checksum of its own start.
"""

import random
import re
import string
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

from callwright.seeding import rng

_ESCAPE = re.compile(r"\\(?<!\\\\)\\*+(?:[nrtbf]|u[0-9a-fA-F]{4})")
_OVERHANG = 400
_WORD_START = r"(?<![A-Za-z0-9])"

# Which candidates are real

_PLACEHOLDER = re.compile(
    r"example|your|x{5}|\*{3}|0{8}|dummy|sample|placeholder|redacted|\.\.\.|…|^[$<{%\[(]"
    r"|^(?:my|new|old|test|user|admin|secure|strong|secret|pass(?:word)?|api|access|auth|key|token"
    r"|abc(?:def?)?|xyz|1?23(?:4(?:5(?:6(?:7(?:8(?:90?)?)?)?)?)?)?|456|789|[_!.@-]){1,12}$",
    re.IGNORECASE,
)
_WORD_OR_CODE = re.compile(
    r"[A-Za-z][a-z]{0,19}|[A-Z_]+|[a-z]+(?:[_-][a-z]+){1,2}|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+"
    r"|[A-Za-z_][\w.]*[(\[].*|~?/.*|\w+://.*|\d{4}-\d\d-\d\d.*"
    r"|\w*(?i:password|secret|token)[A-Za-z_]*"
)
_NOBODY = re.compile(
    r"^git@|@\dx\.|[@.](?:example(?:\.(?:com|org|net))?|test|invalid|localhost)$", re.IGNORECASE
)
_SHARED_MAILBOX = re.compile(
    r"^(?:example|your\w*|user|test|e?mail|name|customer|client|recipient|sender"
    r"|info|sales|admin|contact|support|no-?reply)@"
    r"|@(?:my|your)?(?:company|domain|business|website|example)\.",
    re.IGNORECASE,
)
_NAMED_AS_OTHER = re.compile(
    r"(?:[_\W](?i:id)|[a-z]I[Dd]|(?i:timestamp)|\"group|\"parent)s?[\\\"']* ?[:=][\\\"' []*$"
)
_PAGING = re.compile(r"(?i:page|paging|next|continuation|cursor|sync|pagination)[ _-]?$")


def _digits(value: str) -> str:
    return re.sub(r"\D", "", value)


def _is_key(value: str) -> bool:
    return len(set(value)) >= 8 and not re.fullmatch(r"[a-z]{1,15}(?:[_-][a-z]{1,15})+", value)


def _is_random(value: str) -> bool:
    mixed = re.search(r"\d", value) or (value != value.lower() and len(value) >= 24)
    return bool(mixed) and len(set(value)) >= 8 and value[:2] != "0x" and _is_password(value)


def _is_long_and_random(value: str) -> bool:
    runs = re.findall(r"[A-Za-z0-9]{16,}", value)
    return any(not (run.isalpha() or run.isdigit()) for run in runs) and _is_random(value)


def _is_password(value: str) -> bool:
    return not _PLACEHOLDER.search(value) and not _WORD_OR_CODE.fullmatch(value)


def _is_card(value: str) -> bool:
    """The Luhn check."""
    digits = [int(d) for d in reversed(_digits(value))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def _is_iban(value: str) -> bool:
    packed = value.replace(" ", "")
    return int("".join(str(int(c, 36)) for c in packed[4:] + packed[:4])) % 97 == 1


def _is_phone(value: str) -> bool:
    digits = _digits(value)
    fictional = "555" in (digits[-7:-4], digits[-10:-7]) or re.search("1234567|9876543", digits)
    made_up_ssn = re.search(r"9\d\d-[1-4]\d-\d{4}", value)
    return 7 <= len(digits) <= 15 and len(set(digits)) > 2 and not (fictional or made_up_ssn)


def _is_ssn(value: str) -> bool:
    """Or a taxpayer number, which starts with 9 and has a group of 50 or more."""
    return not re.match(r"000|666|9..[0-4]|...00|.....0000", _digits(value))


def _is_chinese_id(value: str) -> bool:
    digits = [int(c) if c.isdigit() else 10 for c in reversed(value)]
    return sum(d << place for place, d in enumerate(digits)) % 11 == 1


def _is_labelled_id(value: str) -> bool:
    digits = _digits(value)
    made_up_ssn = re.fullmatch(r"9\d\d[ -]?[0-4]\d[ -]?\d{4}", value)
    return len(digits) >= 4 and len(set(digits)) > 1 and not made_up_ssn


# Made-up values


def _scrambled(text: str, random: random.Random, hexadecimal: bool) -> str:
    """Other digits and letters in place of these. A number gets no leading zero."""
    size = 6 if hexadecimal else 26
    alphabets = (string.digits, string.ascii_lowercase[:size], string.ascii_uppercase[:size])
    return "".join(
        random.choice(alphabets[0][at == 0 :] if c.isdigit() else alphabets[1 + c.isupper()])
        if c.isalnum()
        else c
        for at, c in enumerate(text)
    )


def signed(value: str) -> str:
    """The value, with its last few letters and digits made a checksum of those before."""
    places = [at for at, c in enumerate(value) if c.isalnum()]
    cut = places[max(len(places) // 3, len(places) - 8)] if places else 0
    head = "".join(filter(str.isalnum, value[:cut]))
    return value[:cut] + _scrambled(value[cut:], rng(0, head), _is_hex(head))


def _is_hex(value: str) -> bool:
    return not value.strip(string.hexdigits + "-")


def _like(value: str, random: random.Random, kept: int = 0) -> str:
    return signed(value[:kept] + _scrambled(value[kept:], random, _is_hex(value)))


def _like_key(value: str, random: random.Random) -> str:
    """Keeps the prefix that names the provider."""
    prefix = re.match(r"(?:(?:[a-z]{2,7}|api\d\d)[_-]){1,3}|A[KS]IA|AIza|eyJ|SG\.|ya29\.", value)
    kept = min(prefix.end(), len(value) // 2) if prefix else 0
    made = _like(value, random, kept)
    if (dot := value.find(".eyJ")) > 0:
        made = signed(f"{made[:dot]}.eyJ{made[dot + 4 :]}")
    return made


def _with_digits(value: str, digits: str) -> str:
    """The value with these as its last digits."""
    rest = list(digits)
    return "".join(rest.pop() if c.isdigit() and rest else c for c in reversed(value))[::-1]


def _like_card(value: str, random: random.Random) -> str:
    """Keeps the brand and the last four digits, by which a dialogue goes on to name the card."""
    digits = _digits(value)
    return _with_digits(value, _scrambled(digits[2:-4], random, False) + digits[-4:])


def _like_ssn(value: str, random: random.Random) -> str:
    parts = random.randrange(900, 1000), random.randrange(10, 50), random.randrange(1000, 10000)
    return _with_digits(value, "".join(map(str, parts)))


def has_made_up_contact(text: str) -> bool:
    """Whether the text holds what ``_like_email`` or ``_like_phone`` writes."""
    return bool(re.search(r"\.[a-z]{6}@example\.(?:com|org|net)\b|555[ .-]?\d{4}\b", text))


def _like_email(_: str, random: random.Random) -> str:
    name = "".join(random.choice(letters) for letters in ("bdfklmnrstv", "aeiou") * 5)
    return f"{name[:4]}.{name[4:]}@example.{random.choice(('com', 'org', 'net'))}"


def _like_phone(value: str, random: random.Random) -> str:
    """Keeps the country and area codes."""
    return _with_digits(value, f"555{random.randrange(10_000):04}")


# Detectors


class Detector(NamedTuple):
    kind: str
    what: str
    pattern: str
    """Its last group, if it has one, is the value. RE2 reads it too, so it may not look around."""
    confirm: Callable[[str], object] = bool
    make_up: Callable[[str, random.Random], str] = _like_key
    start: str = _WORD_START
    rough: str = ""
    """A wider pattern for the prefilter, if ``pattern`` would make its automaton too large."""


def _key(what: str, pattern: str) -> Detector:
    return Detector("credential", what, pattern, _is_key)


def _id(what: str, pattern: str, confirm: Callable[[str], object] = bool) -> Detector:
    return Detector("national_id", what, pattern, confirm, _like)


_Q = r"[\\\x22'`*]{0,20}"
_IS = (
    rf"(?:{_Q}(?:(?:\]|: str)? {{0,24}}(?:=>|:=|[:=]) {{0,24}}| is:?| to|：)| ?[\\\x22']{{1,20}}"
    rf"|{_Q}(?:: ?\{{[^{{}}]*|, ?{_Q})(?:default|examples?|const|value){_Q}: ?\[?) ?{_Q}"
)
"""What stands between a name and its value: in prose, code, JSON, or a parameter's schema."""
_KEY_NAME = (
    r"(?:api|access|secret|private|auth|app|account|license|subscription|signing|encryption)"
    r"[ _-]?key|secret|token|authorization|credentials?|session[_-]?(?:key|cookie)"
)
_KEY_VALUE = r"([A-Za-z0-9_+/~-][A-Za-z0-9_+/=.~-]{10,2000}[A-Za-z0-9_+/=])"
_PASSWORD = (
    r"pass(?:word|wd|phrase|code)|pwd|passwort|contraseña|mot de passe|密码"
    r"|(?:db|sql|redis|smtp|mail|admin|root|user)_pass"
)
_NEAR = r"(?:[\s\\\x22'`*|>,:=\[\]]|\\[nrt]){1,24}"
"""Any signs between a name and a value that is plainly random, as in a table or a command."""
_GAP = "[ \u00a0\u202f\u2013-]?"
"""What may part the groups of a card number."""
_ENDS = r"\s\x22'`\\" + "\u2000-\uffff"
"""What ends a password. Chinese and Japanese put no space after one."""
_NEXT_FIELD = re.compile(r"(?<=.{6})(?:[&;,][A-Za-z_ ]{2,}=|</)")
_BARE_JSON = re.compile(r"(?<![\"'])(?P<digits>\d*)(?:null|true|false|[-+.eE\d]*)(?=\s*[,}\]])")
"""A JSON value that is no string, and what follows it."""
_ID_NAME = (
    r"ssn|social[ _-]?(?:security|insurance)|national[ _-]?(?:id|identity|insurance)|passport"
    r"|tax(?:payer)?[ _-]?id|aadhaa?r|cpf|driver'?s?[ _-]?licen[cs]e"
)
_NUMBER = r"(?:[ _-]?(?:number|num|no\.?|#))?"

DETECTORS = (
    Detector(
        "credential",
        "a private key",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----((?:-?[^\x22-]){0,8000})",
        re.compile(r"[A-Za-z0-9+/]{20}").search,
        _like,
        start="",
    ),
    _key("an API key", r"(?:sk|xai|pplx|nvapi|tvly)-[A-Za-z0-9_-]{20,300}"),
    _key("an API key", r"(?:gsk|r8|npm|shpat|whsec|dop_v1|lsv2_[a-z]{2})_[A-Za-z0-9_]{30,300}"),
    _key("an API key", r"SG\.[\w-]{16,40}\.[\w-]{30,60}|pypi-AgE[\w-]{40,500}|dapi[0-9a-f]{32}"),
    _key("an API key", r"SK[0-9a-f]{32}|\d{8,10}:AA[\w-]{33}"),
    _key("a Stripe key", r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,300}"),
    _key("an AWS access key", r"A[KS]IA[A-Z0-9]{16}"),
    _key("a Google API key", r"AIza[A-Za-z0-9_-]{35}|ya29\.[\w-]{30,2000}"),
    _key("a GitHub token", r"(?:gh[pousr]|github_pat)_[A-Za-z0-9_]{30,300}"),
    _key("a GitLab token", r"glpat-[A-Za-z0-9_-]{20,300}"),
    _key("a Hugging Face token", r"hf_[A-Za-z0-9]{30,300}"),
    _key("a Slack token", r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,300}"),
    _key("a webhook", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{30,200})"),
    _key("a JSON web token", r"eyJ[\w-]{8,500}\.eyJ[\w-]{8,8000}\.[\w-]{8,1000}"),
    Detector(
        "credential",
        "a password in a URL",
        r"://[^\s\x22:/@]{0,100}:([^\s\x22\\/@]{6,100})@",
        lambda value: not _PLACEHOLDER.search(value),
        _like,
        start="",
    ),
    Detector(
        "credential",
        "a password",
        r"(?:(?:-u|--user) [\w.@-]{1,100}:|--password |mysql(?: [\w.=-]{1,40}){0,8} -p)"
        r"([^\s\x22'\\]{6,100})",
        lambda value: _is_password(value) and not value.startswith("--"),
        _like,
    ),
    Detector(
        "credential",
        "a password",
        rf"(?i:<(?:{_PASSWORD})>)([^\s\x22\\<]{{6,100}})</",
        _is_password,
        _like,
        start="",
    ),
    Detector(
        "card_number",
        "a card number",
        rf"62\d{{17}}|(?:4\d|5[1-5]|2[2-7]|35|6[025])\d\d(?:(?:{_GAP}\d{{4}}){{3}}|(?:\.\d{{4}}){{3}})"
        rf"|3[04678]\d\d(?:{_GAP}\d{{6}}{_GAP}\d{{4,5}}|(?:[ -]\d{{4}}){{2}}[ -]\d{{3}})",
        _is_card,
        _like_card,
        rough=rf"\d(?:(?:{_GAP}|\.)\d){{13}}",
    ),
    Detector(
        "bank_account",
        "a bank account number",
        r"[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?\d{1,3})?"
        # In lower case, only a bank's code may have letters, or hashes and words would pass.
        r"|[a-z]{2}\d\d ?(?:[a-z]{4}|\d{4})(?: ?\d{4}){2,6}(?: ?\d{1,3})?",
        _is_iban,
        lambda value, random: _like(value, random, kept=2),
    ),
    Detector("national_id", "a social security number", r"\d{3}-\d\d-\d{4}", _is_ssn, _like_ssn),
    _id("a British insurance number", r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z](?: ?\d\d){3} ?[A-D]"),
    _id("a Chinese id", r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]", _is_chinese_id),
    _id("a Korean id", r"\d\d(?:0[1-9]|1[0-2])[0-3]\d-[1-4]\d{6}"),
    _id("a Brazilian id", r"\d{3}\.\d{3}\.\d{3}-\d\d"),
    _id("an Italian id", r"[A-Z]{6}\d\d[A-EHLMPR-T]\d\d[A-Z]\d{3}[A-Z]"),
    _id(
        "a Spanish id", r"\d{8}[A-Z]", lambda v: "TRWAGMYFPDXBNJZSQVHLCKE"[int(v[:8]) % 23] == v[8]
    ),
    _id(
        "a national id",
        rf"(?i:(?:{_ID_NAME}){_NUMBER}(?:{_IS}| ))([A-Z]{{0,5}}\d(?:[ .-]?\d|[A-Z]){{4,19}})",
        _is_labelled_id,
    ),
    Detector(
        "credential",
        "a credential",
        rf"(?i:(?:{_KEY_NAME}){_IS}|bearer |authorization{_IS}(?:basic|token) |[?&](?:key|sig)="
        r"|\b(?:my|the|our) key is:? |cookie: ?\w{1,40}=|; (?:session(?:id)?|sid)=)" + _KEY_VALUE,
        _is_random,
        start="",
    ),
    Detector(
        "credential",
        "a password",
        rf"(?i:(?:{_PASSWORD})(?:{_IS}))([^{_ENDS}]{{5,100}}[^{_ENDS},.;:)\]}}])",
        _is_password,
        _like,
        start="",
    ),
    Detector(
        "credential",
        "a credential",
        rf"(?:(?i:(?:{_KEY_NAME}|{_PASSWORD})s?)|_(?:KEY|PASS|PAT|SECRET|TOKEN)(?:_[A-Z0-9]{{1,12}})?)"
        rf"{_NEAR}([A-Za-z0-9][A-Za-z0-9_+/=.~-]{{14,2000}}[A-Za-z0-9_+/=])",
        _is_long_and_random,
        start="",
    ),
    Detector(
        "email",
        "an e-mail address",
        r"[A-Za-zÀ-ɏ0-9][A-Za-zÀ-ɏ0-9_.%+-]{0,63}(?:@|%40)"
        r"(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}",
        lambda value: not _NOBODY.search(value),
        _like_email,
    ),
    Detector(
        "phone",
        "a phone number",
        r"\+[1-9](?:[ .()-]{0,2}\d){9,13}|(?:1-)?[2-9]\d\d[.-]\d{3}[.-]\d{4}"
        r"|\([2-9]\d\d\) ?\d{3}[ .-]?\d{4}|[2-9]\d\d [2-9]\d\d \d{4}|0[1-9]\d{3} \d{6}",
        _is_phone,
        _like_phone,
    ),
    Detector(
        "phone",
        "a phone number",
        rf"(?i:(?:phone|mobile|whatsapp|fax|\btel|(?:call|text|reach) me (?:at|on))"
        rf"{_NUMBER}(?:{_IS}| ))"
        r"(\(?\d(?:[ ()-]{0,2}\d){6,13})",
        _is_phone,
        _like_phone,
        start="",
    ),
)
"""Where two overlap, the earlier one wins."""


class Match(NamedTuple):
    detector: Detector
    value: str
    start: int

    @property
    def kind(self) -> str:
        return self.detector.kind

    @property
    def impersonal(self) -> bool:
        """Whether this is an address such as ``info@``, which names nobody."""
        return self.kind == "email" and bool(_SHARED_MAILBOX.search(self.value))


def _loosened(pattern: str) -> str:
    """The pattern without large bounds on repeats, which would only make an automaton larger."""
    return re.sub(r",\d\d+\}", ",}", pattern)


@cache
def prefilter() -> Callable[[bytes], list[int] | None]:
    """Gives the detectors that may match a text, in one pass of RE2's automaton."""
    patterns = re2.Set.SearchSet()
    for detector in DETECTORS:
        patterns.Add(detector.rough or _loosened(detector.pattern))
    patterns.Compile()
    return patterns.Match  # type: ignore[no-any-return]


@cache
def _compiled(index: int) -> tuple[Any, re.Pattern[str]]:
    detector = DETECTORS[index]
    exact = re.compile(f"{detector.start}(?:{detector.pattern})", re.ASCII)
    return re2.compile(_loosened(detector.pattern)), exact


def _matches(index: int, text: str) -> Iterator[re.Match[str]]:
    """RE2 finds the places quickly. ``re``, which can look behind, then reads only those."""
    loose, exact = _compiled(index)
    for place in loose.finditer(text):
        start, end = place.span()
        for match in exact.finditer(text, start, end + _OVERHANG):
            if match.start() < end:
                yield match


def unescaped(text: str) -> str:
    """The text at the same length, with line breaks in place of JSON's escapes."""
    return _ESCAPE.sub(lambda escape: "\n" * len(escape[0]), text) if "\\" in text else text


def find(text: str | bytes) -> list[Match]:
    """The credentials and personal data in plain text or JSON, without our own made-up values."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    if not (candidates := prefilter()(data)):
        return []
    plain = unescaped(data.decode(errors="replace"))
    found, taken = [], bytearray(len(plain))
    for index in sorted(candidates):
        detector = DETECTORS[index]
        for match in _matches(index, plain):
            start, end = match.span(match.lastindex or 0)
            if detector.what == "a password" and (cut := _NEXT_FIELD.search(plain[start:end])):
                end = start + cut.start()  # in a query, a connection string or XML
            if detector.kind == "credential" and (bare := _BARE_JSON.match(plain, start)):
                end = bare.end("digits")  # the rest is syntax, which must stay as it is
                if end - start < 6:
                    continue
            value = plain[start:end]
            if 1 in taken[start:end] or _is_part(plain, match, detector):
                continue
            if (ours := signed(value) == value) or detector.confirm(value):
                taken[start:end] = b"\1" * len(value)
                if not ours:
                    found.append(Match(detector, value, start))
    return found


def _is_part(text: str, match: re.Match[str], detector: Detector) -> bool:
    """Whether what surrounds a match shows it to be something else, such as a longer number."""
    start, end = match.span()
    before = text[max(0, start - 120) : start]
    if detector.kind == "credential":
        return bool(_PAGING.search(before[-14:]))
    if detector.kind == "email":
        return bool(re.search(r"://[^\s\"/]*$", before))
    if re.match(r"[A-Za-z0-9]|[._-]\d", text[end : end + 2]):
        return True
    if match.lastindex:
        return False
    name = before[-24:]
    named = match[0].isdigit() and _NAMED_AS_OTHER.search(name) and "card" not in name.lower()
    return bool(named or re.search(r"\d[.-]$|\w[_-]$", before[-2:]))
