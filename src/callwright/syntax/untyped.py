"""Values that XML-like syntaxes write as bare text, typed by the tool's schema."""

from typing import Any

from callwright.record import Json
from callwright.record.loose import nested
from callwright.syntax.literals import BrokenError, whole_value

_MAX_SCHEMAS = 64
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int, float),
    "number": (int, float),
    "float": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
    "array": (list,),
    "object": (dict,),
}


def typed(text: str, parameters: Json, key: str) -> Any:
    """``text`` as the type declared for ``key``. Text that does not fit the type stays text."""
    types = _types(nested(parameters, "properties", key), parameters)
    if types == {str}:
        return text
    value = decoded(text)
    if isinstance(value, str) or (str in types and type(value) not in types):
        return text
    return value


def decoded(text: str) -> Any:
    """The value that ``text`` spells, or else the text."""
    try:
        return whole_value(text)
    except BrokenError:
        return text


def _types(schema: Any, root: Json) -> set[type]:
    """The Python types that a schema admits; none if it does not say."""
    found: set[type] = set()
    waiting = [schema]
    for _ in range(_MAX_SCHEMAS):
        if not waiting:
            break
        if not isinstance(spec := waiting.pop(), dict):
            continue
        names = spec.get("type")
        for name in names if isinstance(names, list) else [names]:
            found.update(_TYPES.get(str(name), ()))
        if names is None and isinstance(spec.get("enum"), list):
            found.update(map(type, spec["enum"]))
        if "const" in spec:
            found.add(type(spec["const"]))
        for key in ("anyOf", "oneOf", "allOf"):
            if isinstance(spec.get(key), list):
                waiting += spec[key]
        if isinstance(reference := spec.get("$ref"), str):
            waiting.append(nested(root, *reference.split("/")[1:]))
    return found
