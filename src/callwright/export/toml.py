"""Plain values as TOML, which the standard library reads and does not write."""

import json
import re
from collections.abc import Iterator
from typing import Any

from callwright.record import Json

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


def lines(table: Json, place: str = "") -> Iterator[str]:
    """Unset keys and empty tables are left out. An empty list stays, as it may turn a step off."""
    given = {_key(key): item for key, item in table.items() if item not in (None, {})}
    yield from (f"{key} = {value(item)}" for key, item in given.items() if not _is_table(item))
    for key, item in given.items():
        if isinstance(item, dict):
            yield from ("", f"[{place}{key}]", *lines(item, f"{place}{key}."))
        elif _is_table(item):
            for each in item:
                yield from ("", f"[[{place}{key}]]", *lines(each, f"{place}{key}."))


def value(item: Any) -> str:
    return json.dumps(item, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(key: str) -> str:
    return key if _BARE_KEY.fullmatch(key) else value(key)


def _is_table(item: Any) -> bool:
    return isinstance(item, dict) or (isinstance(item, list) and any(map(_is_table, item)))
