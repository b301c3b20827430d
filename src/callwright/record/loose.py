"""Looking into JSON that may not have the shape that it should."""

from typing import Any

from callwright.record.model import Json


def as_object(value: Any) -> Json:
    """The value if it is an object, and else an empty one."""
    return value if isinstance(value, dict) else {}


def nested(value: Any, *keys: str) -> Any:
    """What stands under ``keys``, one inside another, or ``None``."""
    for key in keys:
        value = as_object(value).get(key)
    return value
