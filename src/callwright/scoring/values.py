"""Whether a call's arguments are the gold's."""

import json
import math
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from callwright.errors import clipped
from callwright.record import Call, Json, Tool, as_object
from callwright.schema.output_references import references_in

_SHOWN_CHARACTERS = 80
_OTHER_CALL = "does not refer to the right earlier call"
_SCALARS = {"integer": (int,), "number": (int, float), "boolean": (bool,), "string": (str,)}


@dataclass(frozen=True, slots=True)
class ArgumentChecker:
    """Compares values, knowing the conversation and what references point at."""

    context: Callable[[], str]
    """All that was said before the turn. A string found in it must be copied in its own case."""
    same_references: Callable[[str, str], bool | None]
    """Whether two strings refer to the same outputs; ``None`` if the gold one has no reference."""

    def faults(self, gold: Call, made: Call, tool: Tool | None) -> list[str]:
        """What is wrong with ``made``'s arguments, one line for each."""
        if isinstance(made.arguments, str) or isinstance(gold.arguments, str):
            return [] if made.arguments == gold.arguments else ["the arguments are not an object"]
        schema = tool.parameters if tool else {}
        exact = self._fields(_as_options(gold.arguments), made.arguments, schema, notation=False)
        if not exact or gold.accepts is None:
            return exact
        return self._fields(gold.accepts, made.arguments, schema, notation=True)

    def _fields(
        self, options: dict[str, list[Any]], made: Json, schema: Json, *, notation: bool
    ) -> list[str]:
        """``notation`` is BFCL's, where ``""`` means absent and objects hold lists of options."""
        declared, required = as_object(schema.get("properties")), schema.get("required")
        faults = []
        for key in {**options, **made}:
            spec = as_object(declared.get(key))
            optional = not (isinstance(required, list) and key in required)
            offered = options.get(key, [])
            wanted = [option for option in offered if not (notation and option == "")]
            may_lack = not wanted or len(wanted) < len(offered)
            if key not in made:
                if not (may_lack or (optional and any(_is_default(w, spec) for w in wanted))):
                    faults.append(f'"{key}" is missing; expected {shown(wanted[0])}')
            elif any(self._same(want, made[key], spec, notation) for want in wanted) or (
                may_lack and _is_default(made[key], spec)
            ):
                continue
            elif wanted:
                choices = " or ".join(map(shown, wanted[:3]))
                if made[key] in wanted and any(references_in(made[key])):
                    faults.append(f'"{key}" is {shown(made[key])}, which {_OTHER_CALL}')
                else:
                    faults.append(f'"{key}" is {shown(made[key])}; expected {choices}')
            else:
                faults.append(f'"{key}" is {shown(made[key])}; expected it to be left out')
        return faults

    def _same(self, want: Any, got: Any, spec: Json, notation: bool) -> bool:
        if isinstance(want, dict):
            listed = notation and all(isinstance(value, list) for value in want.values())
            options = want if listed else _as_options(want)
            return isinstance(got, dict) and not self._fields(options, got, spec, notation=listed)
        if isinstance(want, list):
            if not isinstance(got, list) or len(want) != len(got):
                return False
            item = as_object(spec.get("items"))
            if spec.get("uniqueItems") is True:
                want, got = sorted(want, key=_sort_key), sorted(got, key=_sort_key)
            return all(self._same(w, g, item, notation) for w, g in zip(want, got, strict=True))
        if isinstance(want, str) and isinstance(got, str):
            return self._same_text(want, got, spec)
        return _same_scalar(want, got) or _same_scalar(_as_declared(want, spec), got)

    def _same_text(self, want: str, got: str, spec: Json) -> bool:
        if "$" in want and (same := self.same_references(want, got)) is not None:
            return same
        if want == got:
            return True
        if spec.keys() & {"enum", "const", "pattern"}:
            return False
        want, got = (unicodedata.normalize("NFC", text.strip() or text) for text in (want, got))
        return want == got or (want.casefold() == got.casefold() and want not in self.context())


def shown(value: Any) -> str:
    """A value as a reason quotes it."""
    return clipped(json.dumps(value, ensure_ascii=False), _SHOWN_CHARACTERS)


def _as_options(arguments: Json) -> dict[str, list[Any]]:
    return {key: [value] for key, value in arguments.items()}


def _sort_key(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return json.dumps(int(value) if whole else value, sort_keys=True).casefold()


def _same_scalar(want: Any, got: Any) -> bool:
    if isinstance(want, bool) != isinstance(got, bool):
        return False
    if isinstance(want, float) and isinstance(got, float) and not want.is_integer():
        return math.isclose(want, got, rel_tol=1e-12)
    return bool(want == got)


def _as_declared(value: Any, spec: Json) -> Any:
    """A gold value or a default in its declared type: public sets write ``"5"`` for an integer."""
    declared = spec.get("type")
    types = _SCALARS.get(declared, ()) if isinstance(declared, str) else ()
    if not types or value is None or type(value) in types:
        return value
    if declared == "string":
        return json.dumps(value) if isinstance(value, int | float) else value
    try:
        parsed = json.loads(value.lower()) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value
    return parsed if type(parsed) in types else value


def _is_default(value: Any, spec: Json) -> bool:
    """Whether giving ``value`` does what leaving the parameter out does."""
    if "default" in spec:
        default = spec["default"]
        return _same_scalar(default, value) or _same_scalar(_as_declared(default, spec), value)
    branches = [spec, *(spec["anyOf"] if isinstance(spec.get("anyOf"), list) else ())]
    return value is None and any("null" in str(as_object(b).get("type")) for b in branches)
