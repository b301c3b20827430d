"""Changes that keep an input whole enough to get past the JSON decoder and the markers."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random
from typing import Any

_WORD = re.compile(r"</?[^<>\s]{1,40}>|\[/?[A-Z_]{3,20}\]|\w+|\s+|.", re.DOTALL)
_ODD_TEXT = (
    *("\\ud83d", "\\u0000", "\\N{", "\\x", "\\", "NaN", "-Infinity", "1e999", "9" * 5000),
    *("²", "٣", "İ", "\x00", "\x85", "\u2028", "\ufeff", "\r\n", "'''", "```", "$ref", "#/"),
)
_ODD_VALUES = (
    *(None, True, False, 0, 1, -1, 0.5, 2**64, 10**400, 1e308, "", " ", "1٣", "null", "[]", "{}"),
    *([], [None], [[]], [{}], [""], {}, {"": None}, {"$ref": "#"}, {"type": []}),
)


@dataclass
class Pieces:
    """What the seeds are made of. A change draws on it, so one format's parts meet another's."""

    words: list[str] = field(default_factory=lambda: list(_ODD_TEXT))
    texts: list[str] = field(default_factory=list)
    members: dict[str, list[str]] = field(default_factory=dict)
    """Values, as JSON, by the key that they stood under."""

    def add_texts(self, texts: Iterable[str]) -> None:
        texts = list(texts)
        self.texts += texts
        self.words += sorted({word for text in texts for word in _WORD.findall(text)})

    def add_row(self, row: Any) -> None:
        for holder, key in _slots(row):
            if isinstance(key, str) and len(text := json.dumps(holder[key])) < 1500:
                self.members.setdefault(key, []).append(text)

    def change_text(self, text: str, random: Random) -> str:
        words = _WORD.findall(text)
        start = random.randint(0, len(words))
        end = start + random.choice((0, 0, 1, 1, 2, 8, len(words)))
        match random.randrange(8):
            case 0:
                new = []
            case 1:
                new = [random.choice(_ODD_TEXT)]
            case 2:  # repeats find deep recursion, and work that grows faster than the text
                new = words[start:end][:8] * random.choice((2, 2, 3, 70, 1100))
            case 3 | 4:
                other = _WORD.findall(random.choice(self.texts))
                new = other[random.choice((0, random.randint(0, len(other)))) :]
            case _:
                new = [random.choice(self.words)]
        return "".join([*words[:start], *new, *words[end:]])

    def change_value(self, value: Any, random: Random) -> Any:
        """``value`` with one place in it changed, in place."""
        root = [value]
        holder, key = random.choice(list(_slots(root)))
        old = holder[key]
        match random.randrange(10):
            case 0 if holder is not root:
                del holder[key]
            case 1:
                holder[key] = json.loads(json.dumps(random.choice(_ODD_VALUES)))
            case 2:
                holder[key] = random.choice(([old], json.dumps(old), repr(old), {"value": old}))
            case 3 | 4 if isinstance(holder, dict):
                name = random.choice(list(self.members))
                holder[name] = random.choice((old, self._member(name, random)))
            case 3 | 4 if holder is not root:
                holder.insert(random.randint(0, len(holder)), json.loads(json.dumps(old)))
            case 5 | 6 | 7 if isinstance(old, str):
                holder[key] = self._change_inside(old, random)
            case _:
                name = key if key in self.members else random.choice(list(self.members))
                holder[key] = self._member(name, random)
        return root[0]

    def change_file(
        self, data: bytes, random: Random, containers: Callable[[list[Any]], list[bytes]]
    ) -> bytes | None:
        """JSON Lines with one row changed, now and then in another container."""
        if random.random() < 0.1 or not (found := objects(data)):
            return None
        with suppress(RecursionError, UnicodeError):
            at = random.randrange(len(found))
            found[at] = self.change_value(found[at], random)
            if random.random() < 0.1 and isinstance(found[at], dict):
                return random.choice(containers(found))
            return lines(found)
        return None

    def _member(self, name: str, random: Random) -> Any:
        return json.loads(random.choice(self.members[name]))

    def _change_inside(self, text: str, random: Random) -> str:
        if text.startswith(("[", "{")) and random.random() < 0.7:
            with suppress(ValueError):
                return json.dumps(self.change_value(json.loads(text), random))
        return self.change_text(text, random)


def objects(data: bytes) -> list[Any]:
    """The rows of sound JSON Lines; none for any other file."""
    try:
        found = [json.loads(line.decode()) for line in data.split(b"\n") if line.strip()]
    except (ValueError, RecursionError):
        return []
    return found if all(isinstance(row, dict) for row in found) else []


def lines(found: list[Any]) -> bytes:
    return "".join(f"{json.dumps(row)}\n" for row in found).encode()


def _slots(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each list or object in ``value``, with each of its keys."""
    waiting = [value]
    while waiting:
        if isinstance(holder := waiting.pop(), dict | list):
            for key in holder if isinstance(holder, dict) else range(len(holder)):
                yield holder, key
                waiting.append(holder[key])
