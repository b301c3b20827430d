"""Finds the words in which a person says a date or a time that a call writes in ISO form."""

import re
from datetime import date
from typing import Any

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TIME = re.compile(r"([01]\d|2[0-3]):([0-5]\d)(?::00)?")
# Which date these mean depends on the day of the conversation, so each may mean any.
_RELATIVE_DAY = r"today|tonight|(?:the day after )?tomorrow"


def is_iso(value: Any) -> bool:
    return isinstance(value, str) and bool(_DATE.fullmatch(value) or _TIME.fullmatch(value))


def spoken_spans(value: Any, text: str) -> list[tuple[int, int]]:
    """Each place where the text may say the value: "March 5th", "next Friday" or "3 pm"."""
    if not is_iso(value):
        return []
    clock = _TIME.fullmatch(value)
    try:
        forms = _times(int(clock[1]), clock[2]) if clock else _days(date.fromisoformat(value))
    except ValueError:
        return []  # a day that no calendar has
    whole = rf"(?<![\w:])(?:{forms})(?![\w'’]|:\d)"
    return [found.span() for found in re.finditer(whole, text, re.IGNORECASE)]


def _days(day: date) -> str:
    name, ending = f"{day:%B}", "(?:st|nd|rd|th)"
    month, number = rf"(?:{name}|{name[:4]}|{name[:3]})", f"0?{day.day}{ending}?"
    weekday = rf"(?:(?:this|next|coming) )*{day:%A}"
    dated = rf"{month}\.? (?:the )?{number}|{number} (?:of )?{month}|the {day.day}{ending}(?! of)"
    return rf"(?:{weekday},? )?(?:{dated})(?:,? {day.year})?|{weekday}|{_RELATIVE_DAY}"


def _times(hour: int, minutes: str) -> str:
    past = f"[:.]{minutes}" if minutes != "00" else "(?:[:.]00)?"
    half = "a" if hour < 12 else "p"
    return rf"{hour % 12 or 12}{past} ?(?:{half}m|{half}\.m\.|o'clock)|{hour}[:.]{minutes}"
