"""Walking a schema, following ``$ref``, and measuring how far references make a schema expand.

Without references a schema is a tree, and checking costs at most its size for each value. With
them, a few lines can stand for billions of subschemas, or for a circle.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from callwright.record import Json

MOST_SUBSCHEMAS = 1_000
"""The most subschemas that may apply to one value."""
MOST_STEPS = 20_000
"""The most pairs of a subschema and a value, over the whole of a call."""

_MOST_ALTERNATIVES = 64
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_BY_PRESENCE = ("dependentSchemas", "dependencies")
_ANY_ITEM = ("items", "contains", "unevaluatedItems")
_ANY_PROPERTY = ("additionalProperties", "unevaluatedProperties")
_MAPS = ("properties", "patternProperties", "$defs", "definitions", *_BY_PRESENCE)
_DATA = frozenset({"default", "enum", "const", "examples", "example"})
_SINGLES = (
    *("not", "if", "then", "else", "propertyNames", "contentSchema"),
    *_ANY_ITEM,
    *_ANY_PROPERTY,
)
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")


def pointer_to(*keys: str) -> str:
    """The JSON Pointer (RFC 6901) that leads through these keys."""
    return "".join(f"/{key.replace('~', '~0').replace('/', '~1')}" for key in keys)


def pointer_keys(pointer: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def resolve_ref(root: Any, ref: object) -> Any:
    """What a local ``$ref``, such as ``#/$defs/Rule``, points at in ``root``; else ``None``.

    The fragment is a JSON Pointer. Nothing is fetched.
    """
    if not isinstance(ref, str) or not (ref == "#" or ref.startswith("#/")):
        return None
    node = root
    for key in pointer_keys(unquote(ref)):
        try:
            node = node[int(key) if isinstance(node, list) and key.isdecimal() else key]
        except (LookupError, TypeError, ValueError):
            return None
    return node


def alternatives(schemas: Iterable[Any], root: Json) -> list[Json]:
    """The schemas, their ``anyOf``, ``oneOf`` and ``allOf`` branches, and what those refer to."""
    forms = _objects(list(schemas))
    for form in forms:
        inner = _objects(resolve_ref(root, form.get("$ref")))
        inner += [each for key in ("anyOf", "oneOf", "allOf") for each in _objects(form.get(key))]
        forms += inner[: max(0, _MOST_ALTERNATIVES - len(forms))]
    return forms


def with_children(schema: Json, change: Callable[[Json], Json]) -> Json:
    """A copy with ``change`` applied to each schema directly inside, bar those under ``$defs``."""

    def changed(value: Any) -> Any:
        return change(value) if isinstance(value, dict) else value

    out = dict(schema)
    for key, value in schema.items():
        if key in ("properties", "patternProperties", "dependentSchemas"):
            if isinstance(value, dict):
                out[key] = {name: changed(child) for name, child in value.items()}
        elif key in _LISTS and isinstance(value, list):
            out[key] = [changed(child) for child in value]
        elif key in _SINGLES:
            out[key] = changed(value)
    return out


class Circular(Exception):
    """References lead back to where they began, without going into the value."""


class Expansion:
    """The references of one schema. Where a target is in doubt, every candidate counts."""

    def __init__(self, schema: Json) -> None:
        self._root = schema
        self._nodes = list(subschemas(schema))
        self._bases = [schema, *(node for node in self._nodes[1:] if "$id" in node)]
        self._targets: dict[str, list[Json]] = {}

    def is_bounded(self) -> bool:
        """Whether no value meets more than ``MOST_SUBSCHEMAS``. Raises ``Circular``."""
        sizes: dict[int, int | None] = {}

        def size(node: Json) -> int:
            if id(node) not in sizes:
                sizes[id(node)] = None
                sizes[id(node)] = 1 + sum(map(size, self._in_place(node)))
            if (known := sizes[id(node)]) is None:
                raise Circular
            return known

        try:
            return all(size(node) <= MOST_SUBSCHEMAS for node in self._nodes)
        except RecursionError:
            return False

    def affords(self, value: Any) -> bool:
        """Whether checking ``value`` takes at most ``MOST_STEPS``."""
        pending, steps = [(self._root, value)], 0
        while pending:
            node, item = pending.pop()
            found = [(other, item) for other in self._in_place(node)]
            found += _inside(node, item)
            steps += len(found)
            if steps > MOST_STEPS:
                return False
            pending += found
        return True

    def _in_place(self, node: Json) -> Iterator[Json]:
        for key in ("$ref", "$dynamicRef"):
            if isinstance(reference := node.get(key), str):
                if reference not in self._targets:
                    self._targets[reference] = list(self._resolve(reference))
                yield from self._targets[reference]
        for key in _IN_PLACE:
            yield from _objects(node.get(key))
        for key in _BY_PRESENCE:
            yield from _values(node.get(key))

    def _resolve(self, reference: str) -> Iterator[Json]:
        address, _, fragment = reference.partition("#")
        if fragment and not fragment.startswith("/"):
            yield from (
                n for n in self._nodes if fragment in (n.get("$anchor"), n.get("$dynamicAnchor"))
            )
            return
        for base in self._bases:
            if address and _last_part(str(base.get("$id", ""))) != _last_part(address):
                continue
            if isinstance(node := resolve_ref(base, f"#{fragment}"), dict):
                yield node


def subschemas(schema: Json) -> Iterator[Json]:
    """``schema`` and every schema written inside it, following no reference."""
    pending = [schema]
    while pending:
        yield (node := pending.pop())
        for key, value in node.items():
            if isinstance(value, dict | list) and key not in _DATA:
                pending += _values(value) if key in _MAPS else _objects(value)


def _inside(node: Json, value: Any) -> Iterator[tuple[Json, Any]]:
    if isinstance(value, list):
        yield from zip(_objects(node.get("prefixItems")), value, strict=False)
        for key in _ANY_ITEM:
            yield from ((schema, item) for schema in _objects(node.get(key)) for item in value)
    elif isinstance(value, dict):
        named = node["properties"] if isinstance(node.get("properties"), dict) else {}
        patterned = _values(node.get("patternProperties"))
        others = [schema for key in _ANY_PROPERTY for schema in _objects(node.get(key))]
        for name, item in value.items():
            own = _objects(named[name]) if name in named else others
            yield from ((schema, item) for schema in (*own, *patterned))
            yield from ((schema, name) for schema in _objects(node.get("propertyNames")))


def _objects(value: Any) -> list[Json]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


def _values(value: Any) -> list[Json]:
    return _objects(list(value.values())) if isinstance(value, dict) else []


def _last_part(address: str) -> str:
    return address.rstrip("#").rpartition("/")[2]
