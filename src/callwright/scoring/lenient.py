"""The lenient score's rules: values that differ from the gold's only in how they are written.

A rule passes a value only if the tool would take it to mean the same. So none applies where the
schema prescribes a spelling, and a list may be reordered only if nothing says that order counts.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import MAXYEAR, MINYEAR, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from callwright.record import Call, Json, Message, Record, Tool, as_object, replace
from callwright.scoring.turns import grade_turn
from callwright.text import name_words

MOST_ITEMS = 64
"""Turns with more calls than this, and longer lists, get the exact verdict alone."""

_LONGEST_TEXT = 200
_MONTHS = "january february march april may june july august september october november december"
_MONTH = "|".join(rf"{name[:3]}(?:{name[3:]})?" for name in _MONTHS.split()) + "|sept"
_DAY = r"(?:the )?(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?:,? (?P<year>\d{4}))?"
_DATES = (
    r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)",
    r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)[日号]",
    rf"(?P<month>{_MONTH})\.? {_DAY}{_YEAR}",
    rf"{_DAY} (?:of )?(?P<month>{_MONTH})\.?{_YEAR}",
    rf"{_DAY} of this month",
    r"the (?P<day>\d\d?)(?:st|nd|rd|th)",
)
_NUMERIC_DATE = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})")
_DAYS_FROM_TODAY = {"today": 0, "tomorrow": 1, "day after tomorrow": 2, "yesterday": -1}
_TODAY = re.compile(
    r"(?:today|current (?:date|time))[^\n.\d]{0,40}?"
    rf"(\d{{4}}-\d\d-\d\d|(?:{_MONTH}) \d\d?(?:st|nd|rd|th)?,? \d{{4}})"
)
_CLOCK = re.compile(
    r"(?:at )?(\d\d?)(?::(\d\d))?(?::(\d\d))?(?: o'clock)? ?"
    r"(?:(a\.?m\.?|in the morning)|(p\.?m\.?|in the (?:afternoon|evening)))?"
)
_FRACTIONS = {"half past": 30, "quarter past": 15, "quarter to": -15}
_FRACTION = re.compile(rf"(?:a )?({'|'.join(_FRACTIONS)}) (\d.*)")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d+)?")
_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty"
)
_ARTICLE = re.compile(r"(?:the|an?) (?=[^\W\d_]{2})", re.IGNORECASE)
_PLAIN_WORDS = re.compile(r"[^\W\d_]+(?:(?:[ '’-]|, )[^\W\d_]+)*")
_STATES_A_FORMAT = re.compile(r"yy|\bhh\b|\bmm\b|\biso\b|rfc ?3339|format|24.hour|12.hour")
_STATES_ISO = re.compile(r"yyyy-mm-dd|\biso\b|rfc ?3339|hh:mm(?! ?\W?am)|24.hour")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:T\d\d:\d\d:\d\d\S*)?|\d\d:\d\d(?::\d\d)?")
_VERBATIM = re.compile(
    r"pass(?:word|phrase)|secret|token|hash|path|file|folder|director|url|regex|pattern|command"
    r"|user ?name|version|string|sequence|case.sensitive|\b(?:id|key|code|dir|text|word|sentence)\b"
)
_ANY_ORDER = re.compile(
    r"\b(?:any|no particular) order\b|\bunordered\b|\border (?:does|is) ?n[o']t"
)
_STATES_AN_ORDER = re.compile(
    r"\border(?:ed|ing| of| in which| by| given| matters)\b|\bin (?:\w+ ){0,2}order\b(?! to\b)"
    r"|sequen|concat|respectiv|one after"
)
_IMPLIES_AN_ORDER = re.compile(
    r"rout(?:e|ing)|itinerar|waypoint|\bstops\b|\bsteps?\b|\bsort|\brank|priorit|coordinat"
    r"|\brange\b|\bseries\b|\barg[sv]\b|command|\bmerge|\bjoin|correspond|\bfirst\b|matri|vector"
    r"|segments|\blegs\b"
)
_ORDERED_NAMES = re.compile(r"\b(?:order|path|lines|rows?|messages|flights|edits|history)$")
_SETS_OF_NUMBERS = re.compile(r"\b(?:ids|numbers|years|ports)$")


class Pass(NamedTuple):
    """One value that only a rule passes."""

    rule: str
    argument: str
    """The tool's name, a dot, and the path to the value."""
    gold: Any
    given: Any


def lenient_passes(record: Record, index: int, reply: Message) -> list[Pass]:
    """The rules under which a reply with wrong arguments is right. Empty if it is wrong anyway."""
    gold = record.messages[index].tool_calls
    if not 0 < len(reply.tool_calls) == len(gold) <= MOST_ITEMS:
        return []
    today, calls, passes = _today(record.messages[:index]), list(reply.tool_calls), list[Pass]()
    unpaired = list(range(len(calls)))
    for wanted in gold:
        alone = _with_gold(record, index, wanted)
        candidates = []
        for place in (place for place in unpaired if calls[place].name == wanted.name):
            speller = _Respeller(record.tool(wanted.name) or Tool(wanted.name), today)
            call = speller.call(wanted, calls[place])
            if grade_turn(alone, index, replace(reply, tool_calls=(call,))).correct:
                candidates.append((speller.passes, place, call))
        if candidates:
            found, place, calls[place] = min(candidates, key=lambda each: len(each[0]))
            unpaired.remove(place)
            passes += found
    # The exact rules have the last word on the respelled calls, their order and their references.
    respelled = replace(reply, tool_calls=tuple(calls))
    return passes if passes and grade_turn(record, index, respelled).correct else []


def _with_gold(record: Record, index: int, call: Call) -> Record:
    turn = replace(record.messages[index], tool_calls=(call,))
    return replace(record, messages=(*record.messages[:index], turn), bench=None)


@dataclass(slots=True)
class _Respeller:
    """Rewrites a call's values as the gold spells them, wherever a rule says they are the same."""

    tool: Tool
    today: date | None
    passes: list[Pass] = field(default_factory=list)

    def call(self, gold: Call, made: Call) -> Call:
        if isinstance(gold.arguments, str) or isinstance(made.arguments, str):
            return made
        arguments = {}
        for key, got in made.arguments.items():
            options = [gold.arguments[key]] if key in gold.arguments else []
            options += [each for each in (gold.accepts or {}).get(key, ()) if each != ""]
            spec, path = self.tool.properties.get(key, {}), f"{made.name}.{key}"
            paired = _has_twin_list(made.arguments, key)
            arguments[key] = got
            for want in () if any(_equal(want, got) for want in options) else options:
                if (value := self.value(want, got, spec, path, paired)) is not got:
                    arguments[key] = value
                    break
        return replace(made, arguments=arguments)

    def value(self, want: Any, got: Any, spec: Json, path: str, paired: bool = False) -> Any:
        """``got`` itself if no rule applies to it, or to anything inside it."""
        before = len(self.passes)
        if isinstance(want, dict) and isinstance(got, dict):
            declared = as_object(spec.get("properties"))
            found: Any = {
                key: self.value(
                    want.get(key, item),
                    item,
                    as_object(declared.get(key)),
                    f"{path}.{key}",
                    _has_twin_list(got, key),
                )
                for key, item in got.items()
            }
        elif isinstance(want, list) and isinstance(got, list):
            found = self._list(want, got, spec, path, paired)
        else:
            found = want
            if not _equal(want, got) and (rule := _rule(want, got, spec, path, self.today)):
                self.passes.append(Pass(rule, path, want, got))
        return found if len(self.passes) > before else got

    def _list(self, want: list[Any], got: list[Any], spec: Json, path: str, paired: bool) -> Any:
        if len(want) != len(got) or len(got) > MOST_ITEMS:
            return got
        item = {"description": spec.get("description", "")} | as_object(spec.get("items"))
        before, left, places = len(self.passes), list(range(len(got))), []
        for wanted in want:
            for place in left:
                mark = len(self.passes)
                if _equal(wanted, self.value(wanted, got[place], item, path)):
                    left.remove(place)
                    places.append(place)
                    break
                del self.passes[mark:]
        if not left and places == sorted(places):
            return want
        if not left and not paired and self._is_unordered(want, spec, path):
            self.passes.append(Pass("list_order", path, want, got))
            return want
        del self.passes[before:]
        return got

    def _is_unordered(self, items: list[Any], spec: Json, path: str) -> bool:
        name = _words(path.rpartition(".")[2])
        told = f"{name} {_words(self.tool.name)} {spec.get('description')}".lower()
        if _ANY_ORDER.search(told):
            return True
        if (
            "prefixItems" in spec
            or isinstance(spec.get("items"), list)
            or _STATES_AN_ORDER.search(f"{told} {self.tool.description.lower()}")
            or _IMPLIES_AN_ORDER.search(told)
            or _ORDERED_NAMES.search(name)
        ):
            return False
        if all(isinstance(each, str) and _number(each) is None for each in items):
            return len(items) > 2 or not all(_date(e, self.today) or _time(e) for e in items)
        return all(isinstance(e, dict) for e in items) or bool(_SETS_OF_NUMBERS.search(name))


def _has_twin_list(arguments: Json, key: str) -> bool:
    """Whether another list is as long, as ``items`` and ``quantities`` are."""
    own = arguments[key]
    others = (value for name, value in arguments.items() if name != key)
    return isinstance(own, list) and any(isinstance(v, list) and len(v) == len(own) for v in others)


def _equal(want: Any, got: Any) -> bool:
    return bool(want == got) and isinstance(want, bool) == isinstance(got, bool)


def _rule(want: Any, got: Any, spec: Json, path: str, today: date | None) -> str | None:
    """The rule under which two scalars mean the same."""
    if any(type(v) not in (str, int, float) or len(str(v)) > _LONGEST_TEXT for v in (want, got)):
        return None
    name, told = _words(path.rpartition(".")[2]), str(spec.get("description", "")).lower()
    if spec.keys() & {"enum", "const", "pattern"}:
        return "number" if not isinstance(got, str) and str(got) == want else None
    if (number := _number(want)) is not None and number == _number(got):
        is_typed = spec.get("type") in ("integer", "number") or not isinstance(want, str)
        needs_digits = is_typed and re.search(r"[a-z,]", str(got).lower())
        # As text, section "1.10" is not section "1.1".
        decimals = {str(each).partition(".")[2] for each in (want, got)}
        is_label = not is_typed and number != int(number) and len(decimals) > 1
        return None if needs_digits or is_label or "version" in name else "number"
    if not (isinstance(want, str) and isinstance(got, str)):
        return None
    return _moment_rule(want, got, spec, told, today) or _text_rule(want, got, f"{name} {told}")


def _moment_rule(want: str, got: str, spec: Json, told: str, today: date | None) -> str | None:
    if "format" in spec or _STATES_A_FORMAT.search(told):
        is_iso = spec.get("format") in ("date", "time", "date-time") or _STATES_ISO.search(told)
        if not (is_iso and _ISO.fullmatch(got)):
            return None
    if (day := _date(want, today)) and day == _date(got, today):
        return "date"
    if (clock := _time(want)) is not None and clock == _time(got):
        return "time"
    with suppress(ValueError):
        if (
            ":" in want
            and ":" in got
            and datetime.fromisoformat(want) == datetime.fromisoformat(got)
        ):
            return "time"
    return None


def _text_rule(want: str, got: str, told: str) -> str | None:
    if _VERBATIM.search(told):
        return None
    a, b = (" ".join(text.split()).removesuffix(".") for text in (want, got))
    if a == b:
        return "spacing"
    if a.casefold() == b.casefold():
        return "case" if _PLAIN_WORDS.fullmatch(a) else None
    for longer, shorter in ((a, b), (b, a)):
        if (found := _ARTICLE.match(longer)) and longer[found.end() :].lower() == shorter.lower():
            return "article"
    return None


def _words(name: str) -> str:
    return " ".join(name_words(name))


def _number(value: str | float) -> Decimal | None:
    text, words = str(value).strip().lower(), _NUMBER_WORDS.split()
    if text in words:
        return Decimal(words.index(text))
    return Decimal(text.replace(",", "")) if _NUMBER.fullmatch(text) else None


def _today(messages: Sequence[Message]) -> date | None:
    """The date that the conversation says it is."""
    found = _TODAY.search("\n".join(m.content or "" for m in messages if m.role != "tool").lower())
    day = _date(found[1], None) if found else None
    return date(day[0], day[1], day[2]) if day and MINYEAR < day[0] < MAXYEAR else None


def _date(text: str, today: date | None) -> tuple[int, int, int] | None:
    """The year, month and day. The year is 0 if neither the text nor ``today`` tells it."""
    text = re.sub(r"^(?:on |the (?=day)|\w+day,? (?=\w))+", "", text.strip().lower())
    if today and text in _DAYS_FROM_TODAY:
        return (today + timedelta(_DAYS_FROM_TODAY[text])).timetuple()[:3]
    if numeric := _NUMERIC_DATE.fullmatch(text):
        month, day = sorted(map(int, numeric.groups()[:2]))
        return (int(numeric[3]), month, day) if month == day or day > 12 >= month else None
    if not (found := next(filter(None, (re.fullmatch(form, text) for form in _DATES)), None)):
        return None
    parts = found.groupdict()
    if "month" not in parts:
        day = int(parts["day"])
        is_clear = today and (day >= today.day or "this month" in text)
        return (today.year, today.month, day) if today and is_clear else None
    names = [name[:3] for name in _MONTHS.split()]
    month = int(parts["month"]) if parts["month"].isdigit() else names.index(parts["month"][:3]) + 1
    day = int(parts["day"])
    # A day that has passed may mean this year's or the next's.
    is_ahead = today is not None and (month, day) >= (today.month, today.day)
    year = int(parts["year"] or (today.year if today and is_ahead else 0))
    try:
        date(year or 2000, month, day)
    except ValueError:
        return None
    return year, month, day


def _time(text: str) -> time | None:
    text = text.strip().lower()
    text = {"noon": "12 pm", "midday": "12 pm", "midnight": "12 am"}.get(text, text)
    if fraction := _FRACTION.fullmatch(text):
        hour_time = _time(fraction[2])
        minutes = _FRACTIONS[fraction[1]] + 60 * hour_time.hour if hour_time else -1
        return time(*divmod(minutes, 60)) if minutes >= 0 and ":" not in text else None
    if not (found := _CLOCK.fullmatch(text)):
        return None
    hour, minute, second = (int(part or 0) for part in found.groups()[:3])
    if found[4] or found[5]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + 12 * bool(found[5])
    elif not found[2]:  # a bare number
        return None
    return time(hour, minute, second) if hour < 24 and minute < 60 and second < 60 else None
