"""Fuzz `parse_calls`: any text gives calls that can be stored, or errors."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

import atheris
import campaign
import msgspec
from mutation import Pieces

with atheris.instrument_imports(include=["callwright"]):
    from callwright import parse_calls
    from callwright.syntax import marked, parse

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from syntax.test_parse_calls import SYNTAXES, TIDES

NOTE = {
    "name": "Tide Note (UK)",
    "input_schema": {
        "properties": {"port": {"anyOf": [{"$ref": "#/$defs/port"}, {"enum": [1, None]}]}},
        "$defs": {"port": {"type": ["string", "array"], "allOf": [{"$ref": "#/$defs/port"}]}},
    },
}
PIECES = Pieces()


def check(data: bytes) -> None:
    text = data.decode(errors="surrogateescape")
    for tools in (None, [TIDES, NOTE]):
        parsed = parse_calls(text, tools)
        for call in parsed.calls:
            assert call.name.strip(), "a call has no name"
            assert isinstance(call.arguments, dict), "arguments are not an object"
            stored = msgspec.json.encode([call.name, call.id, call.label, call.arguments])
            assert json.loads(stored)[3] == call.arguments, "arguments change when stored"
        msgspec.json.encode([parsed.errors, parsed.text, parsed.reasoning])


def seeds(folders: list[Path]) -> Iterator[bytes]:
    """A reply in each syntax, and the ``text`` of the rows in ``folders``."""
    texts = [*SYNTAXES.values()]
    texts += [text.replace("tides", NOTE["name"]) for text in texts]
    for path in sorted(path for folder in folders for path in folder.rglob("*.jsonl")):
        for line in path.read_bytes().splitlines()[:200]:
            if line.startswith(b"{") and isinstance(text := json.loads(line).get("text"), str):
                texts.append(text)
    PIECES.add_texts(texts)
    # Coverage cannot see inside a regular expression, so the markers are given.
    PIECES.words += [*marked.FAMILIES, *parse._CLOSERS, *parse._TURN_ENDS, *marked.SECTIONS]
    PIECES.words += [*parse._THOUGHTS, *parse._THOUGHTS.values()]
    return (text.encode(errors="replace") for text in texts)


def mutate(data: bytes, seed: int) -> bytes | None:
    random = Random(seed)
    if random.random() < 0.3:
        return None
    return PIECES.change_text(data.decode(errors="replace"), random).encode(errors="replace")


if __name__ == "__main__":
    campaign.run("calls", check, seeds, mutate)
