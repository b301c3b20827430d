"""The one idea of a valid call, shared by the audit, the builder and the scorer."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from sys import intern
from typing import Any, Literal

import jsonschema_rs
import msgspec

from callwright.errors import clipped
from callwright.record import Json, Tool, opened
from callwright.record.memo import Memo, share
from callwright.schema.output_references import Steps
from callwright.schema.refs import MOST_STEPS, MOST_SUBSCHEMAS, Circular, Expansion

ProblemKind = Literal[
    "unparsable", "missing", "undeclared", "type", "enum", "constraint", "schema", "unchecked"
]
"""``schema`` and ``unchecked`` say that no verdict was reached: the schema is broken, or a limit
on the work was hit."""

BACKTRACK_LIMIT = 10_000
MOST_PROBLEMS = 100
_VALIDATOR_BYTES = share(40 << 20)
_SEPARATE_TOOLS = share(500_000)  # about 300 bytes each
_MOST_SEPARATE = 100
_SEPARATE_KEYS: dict[str, type] = {
    "type": str,
    "properties": dict,
    "required": list,
    "description": str,
    "title": str,
    "additionalProperties": bool,
}
_SHOWN_CHARS = 80
_INVALID = "the schema is invalid: "
_KINDS: dict[str, ProblemKind] = {"type": "type", "enum": "enum", "const": "enum"}
_OPEN_KEYS = ("patternProperties", "$ref", "allOf", "anyOf", "oneOf")
_PLAIN_KEY = re.compile(r"[^.\[\]\s]+")
_NUMERAL = re.compile(r"\+?[0-9]{1,30}")
_REFERS = re.compile(rb'"\$(?:ref|dynamicRef)"')
_encode = msgspec.json.Encoder().encode
_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=BACKTRACK_LIMIT)


@dataclass(frozen=True, slots=True)
class Problem:
    """One way in which a call breaks its tool's schema."""

    kind: ProblemKind
    steps: Steps
    """The keys and indexes that lead from the arguments to the value."""
    message: str

    @property
    def path(self) -> str:
        return path_of(self.steps)


class _Compiled(msgspec.Struct, frozen=True):
    validator: Any = None
    expansion: Expansion | None = None
    obstacle: Problem | None = None
    """Why there is no validator."""


class _Separate(msgspec.Struct, frozen=True, gc=False):
    """A valid schema that judges each argument apart from the others, as nearly all do.

    Less their notes, the parameters of any number of tools have few distinct schemas. Such a tool
    is compiled as a whole only to explain a faulty call.
    """

    names: tuple[str, ...]
    tests: tuple[Callable[[Any], bool], ...]
    required: int
    """How many of the first names are."""

    def accepts(self, arguments: Json) -> bool:
        lacking = self.required
        try:
            for name, value in arguments.items():
                if not self.tests[place := self.names.index(name)](value):
                    return False
                lacking -= place < self.required
        except (ValueError, RecursionError):
            return False
        return not lacking


_compiled = Memo[int, _Compiled](_VALIDATOR_BYTES)
_separate = Memo[int, _Separate | Literal[False]](_SEPARATE_TOOLS)
_tests = Memo[bytes, Callable[[Any], bool] | Literal[False]](_VALIDATOR_BYTES)


def schema_problem(tool: Tool) -> str | None:
    """Why the tool's parameters are not a usable JSON Schema, if they are not."""
    obstacle = _obstacle(tool)
    if obstacle is None or obstacle.kind != "schema":
        return None
    return obstacle.message.removeprefix(_INVALID)


def schema_limit(tool: Tool) -> str | None:
    """Which limit keeps any call to this tool from being checked, if one does."""
    obstacle = _obstacle(tool)
    return obstacle.message if obstacle and obstacle.kind == "unchecked" else None


def check_call(tool: Tool, arguments: Json | str) -> list[Problem]:
    """All that is wrong with these arguments. ``$ref`` is never fetched.

    Stricter than JSON Schema in one way: a top-level argument that the tool does not declare is
    ``undeclared`` unless the schema says that it takes others. A broken schema gives a single
    ``schema`` problem, since nothing can be checked against it.
    """
    if isinstance(arguments, str):
        message = f"the arguments are not a JSON object: {shown(arguments)}"
        return [Problem("unparsable", (), message)]
    if (separate := _separate.get(tool.digest) or _separated(tool)) and separate.accepts(arguments):
        return []
    problems = _problems(_validator(tool := opened(tool)), arguments)
    if not arguments.keys() <= tool.properties.keys() and not _takes_others(tool):
        reported = {problem.steps for problem in problems if problem.kind == "undeclared"}
        problems += [
            Problem("undeclared", (name,), f'"{name}" is not a parameter of "{tool.name}"')
            for name in arguments
            if name not in tool.properties and name not in tool.required and (name,) not in reported
        ]
    return problems


def check_value(schema: Json, value: Any) -> list[Problem]:
    """All that is wrong with any value under any schema. The schema is compiled on each call."""
    return _problems(_compile(schema, _encode(schema)), value)


def shown(value: Any) -> str:
    """A value as short JSON, for a message."""
    return clipped(_encode(value).decode(), _SHOWN_CHARS)


def _takes_others(tool: Tool) -> bool:
    schema = tool.parameters
    return schema.get("additionalProperties", False) is not False or any(
        key in schema for key in _OPEN_KEYS
    )


def _obstacle(tool: Tool) -> Problem | None:
    return None if _separated(tool) else _validator(tool).obstacle


def _validator(tool: Tool) -> _Compiled:
    if (compiled := _compiled.get(tool.digest)) is None:
        text = _encode(schema := tool.parameters)
        compiled = _compiled.keep(tool.digest, _compile(schema, text), _size(text))
    return compiled


def _separated(tool: Tool) -> _Separate | Literal[False]:
    if (known := _separate.get(tool.digest)) is None:
        known = _separate.keep(tool.digest, _separately(tool.parameters))
    return known


def _separately(schema: Json) -> _Separate | Literal[False]:
    for key, value in schema.items():
        if type(value) is not _SEPARATE_KEYS.get(key):
            return False
    declared, required = schema.get("properties", {}), schema.get("required", [])
    if schema.get("type") != "object" or len(declared) > _MOST_SEPARATE:
        return False
    names = [*required, *(name for name in declared if name not in required)]
    if len(names) != len(declared) or not set(map(type, names)) <= {str}:
        return False  # a required name is repeated, or not declared
    tests = []
    for name in names:
        if type(spec := declared[name]) is not dict or not (test := _test_of(spec)):
            return False
        tests.append(test)
    return _Separate(tuple(map(intern, names)), tuple(tests), len(required))


def _test_of(spec: Json) -> Callable[[Any], bool] | Literal[False]:
    """False if the parameter's schema is invalid, or may depend on the rest of the tool's."""
    bare = spec.copy()
    bare.pop("default", None)
    if type(bare.pop("description", "")) is not str or type(bare.pop("title", "")) is not str:
        return False
    if (test := _tests.get(text := _encode(bare))) is None:
        validator = b'"$' not in text and _compile(bare, text).validator
        test = _tests.keep(text, validator.is_valid if validator else False, _size(text))
    return test


def _size(schema: bytes) -> int:
    """About how much memory its validator takes."""
    return 3000 + 8 * len(schema)


def _compile(schema: Json, text: bytes) -> _Compiled:
    expansion = Expansion(schema) if _REFERS.search(text) else None
    try:
        if expansion and not expansion.is_bounded():
            limit = f"not checked: $ref applies over {MOST_SUBSCHEMAS:,} schemas to one value"
            return _Compiled(obstacle=Problem("unchecked", (), limit))
        if "$schema" in schema:  # every schema is read as 2020-12, and no draft is fetched
            schema = {key: value for key, value in schema.items() if key != "$schema"}
        validator = jsonschema_rs.Draft202012Validator(
            schema, offline=True, validate_formats=False, pattern_options=_PATTERNS
        )
        return _Compiled(validator, expansion)
    except Circular:
        reason = "$ref leads round in a circle"
    except jsonschema_rs.ValidationError as error:
        where = path_of(error.instance_path)
        reason = f"{where}: {error.message[:200]}" if where else error.message[:200]
        if error.instance_path[-1:] == ["type"]:
            reason = f"{where}: {shown(error.instance)} is not a JSON Schema type"
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        reason = str(error).partition("\n")[0]
    return _Compiled(obstacle=Problem("schema", (), _INVALID + reason))


def _problems(compiled: _Compiled, value: Any) -> list[Problem]:
    if compiled.obstacle:
        return [compiled.obstacle]
    if compiled.expansion and not compiled.expansion.affords(value):
        return [Problem("unchecked", (), f"not checked: $ref takes over {MOST_STEPS:,} steps")]
    try:
        if compiled.validator.is_valid(value):
            return []
        errors = islice(compiled.validator.iter_errors(value), MOST_PROBLEMS)
        return list(
            dict.fromkeys(problem for error in errors for problem in _explain(error, value))
        )
    except (ValueError, RecursionError) as error:  # nested more deeply than the validator follows
        return [Problem("unchecked", (), f"not checked: {error}")]


def _ways(value: Any, told: Sequence[str | int]) -> Iterator[tuple[Steps, Any]]:
    """What the validator's path may mean: it gives a key like "0" as a number, and drops ""."""
    if not told:
        yield (), value
    keys: list[Any] = []
    if isinstance(value, dict) and told and isinstance(told[0], int):
        keys = [key for key in value if _NUMERAL.fullmatch(key) and int(key) == told[0]]
    elif isinstance(value, dict) and told:
        keys = [told[0]] if told[0] in value else []
    elif isinstance(value, list) and told and isinstance(told[0], int):
        keys = [told[0]] if told[0] < len(value) else []
    if isinstance(value, dict) and "" in value:
        keys.append("")
    for key in keys:
        rest = told if key == "" else told[1:]
        yield from (((key, *steps), item) for steps, item in _ways(value[key], rest))


def _explain(error: Any, value: Any) -> Iterator[Problem]:
    ways = list(islice(_ways(value, error.instance_path), MOST_PROBLEMS))
    steps = max(ways, key=lambda way: len(ways) == 1 or way[1] == error.instance)[0] if ways else ()
    keyword, details = error.kind.name, error.kind.as_dict()
    subject = f'"{path_of(steps)}"' if steps else "the value"
    is_value = f"{subject} is {shown(error.instance)}"
    if error.message.startswith("Error executing regex"):
        limit = f"its pattern takes over {BACKTRACK_LIMIT:,} backtracking steps"
        yield Problem("unchecked", steps, f"not checked: {subject}, as {limit}")
    elif keyword == "required":
        missing = (*steps, details["property"])
        yield Problem("missing", missing, f'the required "{path_of(missing)}" is missing')
    elif keyword == "additionalProperties":
        for name in details["unexpected"]:
            yield Problem(
                "undeclared", (*steps, name), f'"{path_of((*steps, name))}" is not declared'
            )
    elif keyword == "type":
        yield Problem("type", steps, f"{is_value}; expected {' or '.join(details['types'])}")
    elif keyword == "enum":
        yield Problem("enum", steps, f"{is_value}; expected one of {shown(details['options'])}")
    elif keyword in ("anyOf", "oneOf") and any(details.get("context", ())):
        yield from _closest_branch(value, steps, is_value, details["context"])
    else:
        yield Problem(_KINDS.get(keyword, "constraint"), steps, f"{subject}: {error.message[:200]}")


def _closest_branch(
    value: Any, steps: Steps, is_value: str, branches: list[list[Any]]
) -> list[Problem]:
    """Explain a failed union by the branch that the value came nearest to."""
    explained = [
        [p for error in branch for p in _explain(error, value)] for branch in branches if branch
    ]
    if unchecked := [p for branch in explained for p in branch if p.kind == "unchecked"]:
        return unchecked
    near = [b for b in explained if not any(p.kind == "type" and p.steps == steps for p in b)]
    if near:
        return min(near, key=lambda branch: (len(branch), -max(len(p.steps) for p in branch)))
    wanted = [
        p.message.rpartition("expected ")[2] for b in explained for p in b if p.kind == "type"
    ]
    return [Problem("type", steps, f"{is_value}; expected {' or '.join(dict.fromkeys(wanted))}")]


def path_of(steps: Iterable[str | int]) -> str:
    """Keys and indexes as ``rule.any[0].field``."""
    parts = (
        f".{step}" if isinstance(step, str) and _PLAIN_KEY.fullmatch(step) else f"[{step!r}]"
        for step in steps
    )
    return "".join(parts).removeprefix(".")
