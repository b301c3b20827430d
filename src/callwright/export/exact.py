"""Values made in Python, checked so that writing them as JSON changes nothing."""

import math
from collections.abc import Iterator
from typing import Any

import msgspec

from callwright.errors import RowError
from callwright.record import Record, decode, encode

_encode = msgspec.json.Encoder().encode


def exact_line(row: object) -> bytes:
    """A record or a dict as a line of JSON. Raises ``RowError`` if JSON would alter it."""
    if not isinstance(row, Record | dict):
        raise RowError("bad_layout", f"expected a Record or a dict, not {type(row).__name__}")
    try:
        for path, problem in _not_json(row, ""):
            raise RowError("not_json", problem, path.lstrip("."))
        return encode(row) if isinstance(row, Record) else _encode(row) + b"\n"
    except (AttributeError, TypeError) as error:
        hint = "a Record holds Tool and Message objects, and a Message holds Call objects"
        raise RowError("bad_record", f"{hint} ({error})") from None
    except UnicodeEncodeError:
        raise RowError("bad_unicode", "a text holds half of a surrogate pair") from None
    except RecursionError:
        raise RowError("too_deep", "the row is nested too deeply, or holds itself") from None


def well_formed(record: Record) -> Record:
    """The record as a file would give it back: nothing checks the fields of one made by hand."""
    return decode(exact_line(record))


def _not_json(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """msgspec would write NaN as null, a date or a number's key as text, and a set in any order."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, dict):
        for key, item in value.items():
            if type(key) is not str:
                yield path, f"the key {key!r} is not a string"
            if type(item) is not str and item is not None:
                yield from _not_json(item, f"{path}.{key}")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _not_json(item, f"{path}[{index}]")
    elif type(value) is float and not math.isfinite(value):
        yield path, f"JSON has no {value}"
    elif type(value) not in (str, int, float, bool, type(None), msgspec.UnsetType):
        yield path, f"JSON has no {type(value).__name__}; turn it into plain text or a number"
