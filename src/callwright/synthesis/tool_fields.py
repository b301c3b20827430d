"""The values that a tool takes and gives, each as a path, a text to embed and its types."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from callwright.record import Json, Tool
from callwright.schema import resolve_ref
from callwright.text import split_camel_case

_STRING, _INTEGER, _NUMBER, _BOOLEAN, _OBJECT = 1, 2, 4, 8, 16
_ANY = 31
_TYPES = {
    "string": _STRING,
    "integer": _INTEGER,
    "number": _NUMBER,
    "boolean": _BOOLEAN,
    "object": _OBJECT,
}
_DEEPEST = 3
_MOST_FIELDS = 48
_MOST_FORMS = 32
_LONGEST_TEXT = 300
_OPTIONAL_WEIGHT = 0.9
_PASSED_THROUGH_WEIGHT = 0.8
_BARE = frozenset({"id", "ids", "uuid", "name", "status", "type", "code", "key", "number"})
_VERBS = frozenset(
    {"add", "create", "delete", "fetch", "find", "get", "list", "place", "post", "put", "patch"}
    | {"read", "remove", "retrieve", "search", "set", "update"}
)
_DELETING = frozenset({"delete", "destroy", "purge"})
_PREPOSITION = re.compile(r" (?:by|with|for|from|to|in) .*")
_SEPARATORS = re.compile(r"[\s_.\-/:\[\]]+")


class Field(NamedTuple):
    path: str
    """Keys joined by dots; empty for a whole result."""
    text: str
    types: int
    """A bit for each JSON type. A list has the types of its items: one can be picked from it."""
    weight: float = 1.0


def fits(given: int, taken: int) -> bool:
    """Whether an output of these types can fill an input of those."""
    return bool(given & (taken | _INTEGER if taken & _NUMBER else taken))


def purpose(tool: Tool) -> str:
    return f"{_spaced(tool.name)} {tool.description}"[:_LONGEST_TEXT]


def inputs(tool: Tool) -> list[Field]:
    """An optional input weighs less: paging and formats would otherwise join unrelated tools."""
    return [
        Field(".".join(keys), text, types, 1.0 if keys[0] in tool.required else _OPTIONAL_WEIGHT)
        for keys, text, types in _fields(tool.parameters, tool)
    ]


def outputs(tool: Tool) -> list[Field]:
    """The fields of the result.

    Where none is declared, the result is taken to be what the tool's description says, and to
    concern the things that its required arguments name, unless it deletes them.
    """
    schema = tool.output_schema or {}
    fields = [Field(".".join(keys), text, types) for keys, text, types in _fields(schema, tool)]
    if fields:
        return fields
    if not _DELETING.isdisjoint(_spaced(tool.name).split()) and not declares_output(tool):
        return []
    forms = _forms(schema, schema)
    whole = Field("", f"{_description(forms)} {purpose(tool)}".strip(), _types(forms))
    if whole.types not in (_ANY, _OBJECT):
        return [whole]
    required = [
        field._replace(weight=_PASSED_THROUGH_WEIGHT) for field in inputs(tool) if field.weight == 1
    ]
    return [whole._replace(types=_ANY & ~_BOOLEAN), *required]


def declares_output(tool: Tool) -> bool:
    schema = tool.output_schema or {}
    return any(_fields(schema, tool)) or _types(_forms(schema, schema)) not in (_ANY, _OBJECT)


def _fields(root: Json, tool: Tool) -> Iterator[tuple[tuple[str, ...], str, int]]:
    """Named fields, the shallowest first."""
    waiting: deque[tuple[tuple[str, ...], list[Json]]] = deque([((), _forms(root, root))])
    seen: set[tuple[str, ...]] = set()
    while waiting:
        above, forms = waiting.popleft()
        for form in forms:
            declared = form.get("properties")
            for key, schema in declared.items() if isinstance(declared, dict) else ():
                if (keys := (*above, key)) in seen:
                    continue
                seen.add(keys)
                inner = _forms(schema, root)
                text = f"{_spaced(' '.join(keys[-2:]))} {_description(inner)}"
                if (text := text.strip()) in _BARE:
                    text = f"{_subject(tool)} {text}"
                yield keys, text[:_LONGEST_TEXT], _types(inner)
                if len(seen) == _MOST_FIELDS:
                    return
                if len(keys) < _DEEPEST:
                    waiting.append((keys, inner))


def _forms(schema: Any, root: Json) -> list[Json]:
    """A schema, and those that it stands for: alternatives, items and local references."""
    forms = [schema] if isinstance(schema, dict) else []
    for form in forms:
        if len(forms) > _MOST_FORMS:
            break
        inner = [form.get("items")]
        for key in ("anyOf", "oneOf", "allOf"):
            if isinstance(form.get(key), list):
                inner += form[key]
        if isinstance(form.get("$ref"), str):
            inner.append(resolve_ref(root, form["$ref"]))
        forms += [each for each in inner if isinstance(each, dict)]
    return forms


def _types(forms: list[Json]) -> int:
    types, listed = 0, False
    for form in forms:
        named = form.get("type", "object" if "properties" in form else None)
        for name in named if isinstance(named, list) else [named]:
            types |= _TYPES.get(name, 0) if isinstance(name, str) else 0
            listed |= name == "array"
    return types or (_ANY & ~_BOOLEAN if listed else _ANY)


def _description(forms: list[Json]) -> str:
    return next((f["description"] for f in forms if isinstance(f.get("description"), str)), "")


def _subject(tool: Tool) -> str:
    """What a bare ``id`` belongs to: ``pet``, for ``getPetById``."""
    words = _PREPOSITION.sub("", _spaced(tool.name)).split()
    return " ".join(word for word in words if word not in _VERBS)


def _spaced(name: str) -> str:
    return _SEPARATORS.sub(" ", split_camel_case(name)).lower().strip()
