"""A typed Python function as a tool: its schemas come from its annotations and docstring."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_type_hints

import msgspec

from callwright.catalog.docstrings import read_docstring
from callwright.errors import CallwrightError
from callwright.record import Json, Tool
from callwright.schema import resolve_ref

_STATE_NAMES = ("state", "self")
_JSON_TYPES = {str: "string", int: "integer", bool: "boolean"}


@dataclass(frozen=True, slots=True)
class Function:
    """A tool with the code behind it."""

    tool: Tool
    run: Callable[..., Any]
    types: dict[str, Any]
    """The annotation of each parameter that a model fills."""
    takes_state: bool
    state_type: Any = None


def read_function(run: Callable[..., Any]) -> Function:
    """Describe a function. A first parameter named ``state`` is kept from the model."""
    name = run.__name__
    if inspect.iscoroutinefunction(run) or inspect.isgeneratorfunction(run):
        raise CallwrightError(f"{name}() must be a plain function that returns its result")
    try:
        hints = get_type_hints(run, include_extras=True)
    except (NameError, TypeError) as error:
        raise CallwrightError(f"the annotations of {name}() cannot be read: {error}") from None
    description, notes = read_docstring(inspect.getdoc(run) or "")
    if not description:
        raise CallwrightError(
            f"{name}() has no docstring. Write one, since it is what a model reads about the "
            "tool; or, if it is not a tool, start its name with an underscore"
        )
    parameters = list(inspect.signature(run).parameters.values())
    state = parameters.pop(0) if parameters and parameters[0].name in _STATE_NAMES else None
    schema = {
        "type": "object",
        "properties": {
            p.name: _property(name, p, hints, notes.get(p.name, {})) for p in parameters
        },
        "required": [p.name for p in parameters if p.default is p.empty],
    }
    output = _schema(hints["return"], f"the result of {name}()") if "return" in hints else None
    return Function(
        Tool(name, " ".join(description.split()), schema, output),
        run,
        {p.name: hints[p.name] for p in parameters},
        takes_state=state is not None,
        state_type=hints.get(state.name) if state else None,
    )


def as_json(value: Any, *, keep_order: bool = False) -> Any:
    """A copy of a value as plain JSON. Sets are sorted, and so are keys unless ``keep_order``."""
    if type(value) in (str, int, bool):
        return value
    if not keep_order:
        return msgspec.json.decode(encoded(value, "deterministic"))
    plain = msgspec.to_builtins(value, str_keys=True, order="deterministic")
    plain = _ordered_like(plain, msgspec.to_builtins(value, str_keys=True))
    return msgspec.json.decode(msgspec.json.encode(plain))


def encoded(value: Any, order: Literal["deterministic", "sorted"]) -> bytes:
    """A value as JSON, with sets and keys sorted; ``sorted`` sorts a dataclass's fields too."""
    try:
        return msgspec.json.encode(value, order=order)
    except TypeError:  # the encoder sorts only keys that are text already
        return msgspec.json.encode(msgspec.to_builtins(value, str_keys=True, order=order))


def _ordered_like(value: Any, model: Any) -> Any:
    if isinstance(value, dict) and isinstance(model, dict) and value.keys() == model.keys():
        return {key: _ordered_like(value[key], model[key]) for key in model}
    return value


def _property(tool: str, parameter: inspect.Parameter, hints: Json, note: Json) -> Json:
    where = f'parameter "{parameter.name}" of {tool}()'
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise CallwrightError(f"{where} cannot be passed by name; give the tool named parameters")
    if parameter.name not in hints:
        raise CallwrightError(f"{where} has no type; annotate it, as in {parameter.name}: str")
    schema = _schema(hints[parameter.name], where)
    if parameter.default is None:
        # Leaving the argument out already says "none", and many templates cannot print a union.
        branches = [b for b in schema.get("anyOf", ()) if b != {"type": "null"}]
        if len(branches) == 1:
            schema = branches[0] | {k: v for k, v in schema.items() if k != "anyOf"}
    elif parameter.default is not parameter.empty:
        schema["default"] = as_json(parameter.default)
    return schema | {"description": note["description"]} if "description" in note else schema


def _schema(annotation: Any, where: str) -> Json:
    try:
        schema = msgspec.json.schema(annotation)
        inlined: Json = _inline(schema, {"$defs": schema.pop("$defs", {})}, ())
    except (TypeError, NameError) as error:
        raise CallwrightError(
            f"{where} has a type that cannot be described as JSON ({error}). Use numbers, text, "
            "dates, Literal, lists, dicts or dataclasses; the world's own data goes in a first "
            'parameter named "state"'
        ) from None
    return inlined


def _inline(node: Any, root: Json, inside: tuple[str, ...]) -> Any:
    """Spell out each ``$ref``, which several servers and chat templates drop."""
    if isinstance(node, list):
        return [_inline(item, root, inside) for item in node]
    if not isinstance(node, dict):
        return node
    if isinstance(reference := node.get("$ref"), str):
        name = reference.rpartition("/")[2]
        if name in inside:
            raise TypeError(f"{name} contains itself")
        target = {k: v for k, v in resolve_ref(root, reference).items() if k != "title"}
        beside = {k: v for k, v in node.items() if k != "$ref"}
        return _inline(target | beside, root, (*inside, name))
    out = {key: _inline(value, root, inside) for key, value in node.items()}
    if isinstance(out.get("enum"), list) and "type" not in out:
        kinds = {_JSON_TYPES.get(type(option)) for option in out["enum"]}
        if len(kinds) == 1 and None not in kinds:
            return {"type": kinds.pop(), **out}
    return out
