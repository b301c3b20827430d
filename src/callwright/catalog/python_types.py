"""Python's signatures, annotations and classes as JSON Schema, without running any of them."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from callwright.catalog.docstrings import read_docstring
from callwright.catalog.python_modules import Budget, Module, NotLiteralError, enum_members
from callwright.errors import RowError
from callwright.record import Json
from callwright.schema.normalize import parse_type

_FORMATS = {
    "date": "date",
    "datetime": "date-time",
    "time": "time",
    "timedelta": "duration",
    "UUID": "uuid",
    "EmailStr": "email",
    "Path": "path",
    "HttpUrl": "uri",
    "AnyUrl": "uri",
}
_NAMED_TYPES: dict[str, Json] = {
    **{name: {"type": "string", "format": format} for name, format in _FORMATS.items()},
    "PositiveInt": {"type": "integer", "exclusiveMinimum": 0},
    "NonNegativeInt": {"type": "integer", "minimum": 0},
    "PositiveFloat": {"type": "number", "exclusiveMinimum": 0},
    "NonNegativeFloat": {"type": "number", "minimum": 0},
    "object": {},
}
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_KEYWORDS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
    "min_length": "minLength",
    "max_length": "maxLength",
    **{key: key for key in ("description", "pattern", "examples", "enum")},
}
_FIELDS = ("Field", "field", "Meta")
_MODEL_BASES = ("BaseModel", "TypedDict", "NamedTuple", "Struct", "Generic", "object")
_WRAPPERS = ("Annotated", "Required", "NotRequired", "ReadOnly", "Final")
# The framework passes these to the function, and the model never sees them.
_INJECTED = frozenset(
    {"RunContextWrapper", "ToolContext", "RunContext", "Context", "ToolRuntime", "RunnableConfig"}
    | {"Callbacks", "CallbackManagerForToolRun", "AsyncCallbackManagerForToolRun", "Depends"}
    | {"InjectedToolArg", "InjectedToolCallId", "InjectedState", "InjectedStore", "ClassVar"}
)
_INJECTED_NAMES = ("self", "cls", "run_manager")


class _Field(NamedTuple):
    module: Module
    name: str
    annotation: ast.expr | None
    default: ast.expr | None
    optional: bool = False


class Schemas(Budget):
    """The schemas of one tool. A type that is not known is any value, and goes into ``unknown``.

    Without ``nullable_defaults``, ``x: int | None = None`` is an integer that may be left out.
    """

    def __init__(self, unknown: dict[str, None], *, nullable_defaults: bool) -> None:
        self._unknown = unknown
        self._nullable_defaults = nullable_defaults
        self._inside: list[ast.ClassDef] = []
        self._recursive: dict[str, Json] = {}

    def of_type(self, module: Module, node: ast.expr) -> Json:
        return self._with_definitions(self._type(module, node))

    def of_signature(self, module: Module, args: ast.arguments, notes: Mapping[str, Json]) -> Json:
        positional = [*args.posonlyargs, *args.args]
        padding: list[ast.expr | None] = [None] * (len(positional) - len(args.defaults))
        defaults = [*padding, *args.defaults, *args.kw_defaults]
        pairs = zip([*positional, *args.kwonlyargs], defaults, strict=True)
        fields = [_Field(module, arg.arg, arg.annotation, default) for arg, default in pairs]
        if rest := args.vararg:
            items = ast.Subscript(ast.Name("list"), rest.annotation or ast.Name("Any"))
            fields.append(_Field(module, rest.arg, items, None, optional=True))
        schema = self._object(fields, notes) | (
            {"additionalProperties": True} if args.kwarg else {}
        )
        return self._with_definitions(schema)

    def of_arguments_model(self, module: Module, given: ast.expr) -> Json:
        """An ``args_schema``: a class, a class's ``model_json_schema()``, or a dict."""
        module, node = module.defined(given)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            module, node = module.defined(node.func.value)
        if isinstance(node, ast.ClassDef):
            return self._with_definitions(self._model(module, node))
        with suppress(NotLiteralError):
            if isinstance(schema := module.value(node), dict):
                return schema
        message = (
            f"its schema, {ast.unparse(given)[:60]}, is in neither this file nor one beside it"
        )
        raise RowError("bad_tools", message)

    def _with_definitions(self, schema: Json) -> Json:
        return schema | {"$defs": self._recursive} if self._recursive else schema

    def _type(self, module: Module, given: ast.AST | None) -> Json:
        self._spend()
        module, node = module.defined(_unquoted(given))
        name = module.called(node)
        match node:
            case None:
                return {}
            case ast.Constant(None):
                return {"type": "null"}
            case ast.ClassDef():
                return self._class(module, node)
            case ast.BinOp(left, ast.BitOr(), right):
                return _union([self._type(module, left), self._type(module, right)])
            case ast.Subscript(slice=inner):
                items = inner.elts if isinstance(inner, ast.Tuple) else [inner]
                if items and (schema := self._generic(module, name, items)) is not None:
                    return schema
            case ast.Call(args=args) if name in (
                "NewType",
                "conlist",
                "conint",
                "confloat",
                "constr",
            ):
                if name == "NewType":
                    return self._type(module, args[-1] if args else None)
                base = ast.Name(name.removeprefix("con"))
                typed = self._type(module, ast.Subscript(base, args[0]) if args else base)
                return self._constrained(module, typed, node)
            case ast.Name() | ast.Attribute():
                if (schema := _NAMED_TYPES.get(name, parse_type(name)[0])) is not None:
                    return dict(schema)
        return self._left_open(given)

    def _left_open(self, node: ast.AST | None) -> Json:
        self._unknown[ast.unparse(node)[:60] if node else ""] = None
        return {}

    def _generic(self, module: Module, name: str, items: list[ast.expr]) -> Json | None:
        if name == "Literal":
            with suppress(NotLiteralError):
                return _enum([module.value(item) for item in items])
            return None
        if name in _WRAPPERS:
            schema = self._type(module, items[0])
            for extra in items[1:]:
                schema = self._constrained(module, schema, extra)
            return schema
        fixed = [i for i in items if not (isinstance(i, ast.Constant) and i.value is ...)]
        inner = [self._type(module, item) for item in fixed] or [{}]
        if name in ("Optional", "Union"):
            return _union(inner + [{"type": "null"}] * (name == "Optional"))
        if name.lower() == "tuple" and fixed == items:
            size = len(inner)
            return {"type": "array", "prefixItems": inner, "minItems": size, "maxItems": size}
        kind = (parse_type(name)[0] or {}).get("type")
        key = {"array": "items", "object": "additionalProperties"}.get(str(kind))
        return {"type": kind} | ({key: inner[-1]} if inner[-1] else {}) if key else None

    def _constrained(self, module: Module, schema: Json, extra: ast.AST) -> Json:
        """The schema with what a ``Field(...)``, or a text in ``Annotated``, says of it."""
        module, node = module.defined(extra)
        out = dict(schema)
        said: list[tuple[str | None, ast.expr]] = []
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            said = [("description", node)]
        elif isinstance(node, ast.Call):
            said = [(word.arg, word.value) for word in node.keywords]
            said += [("description", arg) for arg in node.args if module.called(node) == "Doc"]
        for option, value in said:
            if key := _KEYWORDS.get(option or ""):
                listed = "array" in (form.get("type") for form in out.get("anyOf", [out]))
                try:
                    out[key.replace("Length", "Items") if listed else key] = module.value(value)
                except NotLiteralError:
                    self._left_open(value)
        return {key: value for key, value in out.items() if value is not None}

    def _class(self, module: Module, node: ast.ClassDef) -> Json:
        if any(module.called(base).endswith("Enum") for base in node.bases):
            try:
                return _enum(list(enum_members(module, node).values()))
            except NotLiteralError:
                return self._left_open(ast.Name(node.name))
        if node in self._inside:
            self._recursive[node.name] = {}
            return {"$ref": f"#/$defs/{node.name}"}
        return self._model(module, node)

    def _model(self, module: Module, node: ast.ClassDef) -> Json:
        """A Pydantic model, a dataclass, a ``TypedDict`` or the like."""
        description, notes = read_docstring(ast.get_docstring(node) or "")
        self._inside.append(node)
        fields = {field.name: field for field in self._fields(module, node)}
        schema = self._object(fields.values(), notes)
        self._inside.pop()
        schema |= {"description": description} if description else {}
        if node.name in self._recursive:
            self._recursive[node.name] = schema
        return dict(schema)

    def _fields(self, module: Module, node: ast.ClassDef) -> Iterator[_Field]:
        self._spend()
        for base in node.bases:
            home, found = module.defined(base)
            if isinstance(found, ast.ClassDef):
                yield from self._fields(home, found)
            elif module.called(base) not in _MODEL_BASES:
                self._left_open(base)
        partial = any(w.arg == "total" and not getattr(w.value, "value", 1) for w in node.keywords)
        for line in node.body:
            if isinstance(line, ast.AnnAssign) and isinstance(line.target, ast.Name):
                said = module.called(line.annotation)
                optional = said == "NotRequired" or (partial and said != "Required")
                if not line.target.id.startswith("_") and line.target.id != "model_config":
                    yield _Field(module, line.target.id, line.annotation, line.value, optional)

    def _object(self, fields: Iterable[_Field], notes: Mapping[str, Json]) -> Json:
        properties, required = {}, []
        for field in fields:
            if field.name in _INJECTED_NAMES or _is_injected(field):
                continue
            note = notes.get(field.name, {})
            schema = self._type(field.module, field.annotation) if field.annotation else dict(note)
            name, default = field.name, field.default
            given = [default, *_metadata(field)]
            for call in given:
                if isinstance(call, ast.Call) and field.module.called(call) in _FIELDS:
                    name, default = _field_options(field.module, call, name, default)
                    schema = self._constrained(field.module, schema, call)
            for key in filter(note.__contains__, ("enum", "description")):
                schema.setdefault(key, note[key])
            properties[name] = self._with_default(field.module, schema, default)
            if default is None and not field.optional:
                required.append(name)
        return {"type": "object", "properties": properties, "required": required}

    def _with_default(self, module: Module, schema: Json, default: ast.expr | None) -> Json:
        try:
            value = module.value(default)
        except NotLiteralError:
            return schema
        if value is not None:
            return schema | {"default": value}
        others = [form for form in schema.get("anyOf", ()) if form != {"type": "null"}]
        if len(others) == 1 and not self._nullable_defaults:
            return {**others[0], **{key: item for key, item in schema.items() if key != "anyOf"}}
        return schema


def _field_options(
    module: Module, call: ast.Call, name: str, default: ast.expr | None
) -> tuple[str, ast.expr | None]:
    """The name and the default, after what a ``Field(...)`` says of them."""
    options = {word.arg: word.value for word in call.keywords}
    own = next(iter(call.args), None) or options.get("default") or options.get("default_factory")
    own = None if isinstance(own, ast.Constant) and own.value is ... else own
    with suppress(NotLiteralError):
        name = str(module.value(options.get("validation_alias") or options.get("alias")))
    return name, own if default is call or default is None else default


def _metadata(field: _Field) -> list[ast.expr]:
    match _unquoted(field.annotation):
        case ast.Subscript(slice=ast.Tuple(items)) as node if (
            field.module.called(node) == "Annotated"
        ):
            return items[1:]
    return []


def _is_injected(field: _Field) -> bool:
    module, annotation = field.module.defined(_unquoted(field.annotation))
    nodes = [*(ast.walk(annotation) if isinstance(annotation, ast.expr) else ()), field.default]
    return any(
        module.called(node) in _INJECTED and not isinstance(module.defined(node)[1], ast.ClassDef)
        for node in nodes
    )


def _unquoted(node: ast.AST | None) -> ast.AST | None:
    """A forward reference, as the expression that it spells."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        with suppress(SyntaxError, ValueError, MemoryError):
            return ast.parse(node.value.strip(), mode="eval").body
    return node


def _enum(values: list[Any]) -> Json:
    kinds = {_JSON_TYPES.get(type(value)) for value in values}
    return ({"type": kinds.pop()} if len(kinds) == 1 and all(kinds) else {}) | {"enum": values}


def _union(forms: list[Json]) -> Json:
    flat: list[Json] = []
    for form in forms:
        flat += [
            f for f in (form["anyOf"] if form.keys() == {"anyOf"} else [form]) if f not in flat
        ]
    return {} if not all(flat) else flat[0] if len(flat) == 1 else {"anyOf": flat}
