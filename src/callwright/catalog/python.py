"""The tools in a Python file, read from its syntax tree. The file is never imported or run."""

import ast
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from callwright.catalog.docstrings import read_docstring
from callwright.catalog.python_modules import Module, NotLiteralError, read_module
from callwright.catalog.python_types import Schemas
from callwright.errors import InputWarning, RowError
from callwright.record import Json, Tool
from callwright.schema import read_tool

Function = ast.FunctionDef | ast.AsyncFunctionDef

# LangChain's, the Agents SDK's, FastMCP's, Pydantic AI's, LlamaIndex's and Anthropic's.
_MAKERS = frozenset(
    {"tool", "function_tool", "tool_plain", "beta_tool", "beta_async_tool", "add_tool"}
    | {"Tool", "StructuredTool", "FunctionTool"}
)
_FACTORIES = ("from_function", "from_defaults")
_NAME_OPTIONS = ("name_override", "name", "name_or_callable")
_FUNCTION_OPTIONS = ("func", "coroutine", "fn", "function")
_SCHEMA_OPTIONS = ("args_schema", "params_json_schema", "fn_schema", "input_schema")


class _Declared(NamedTuple):
    line: int
    function: Function | None
    options: dict[str, ast.expr] | None
    """What its decorator, constructor or class says. None for a plain function."""
    literal: ast.expr | None = None
    """A definition that is written out as a dict."""


def python_tools(path: Path, label: str) -> Iterator[tuple[int, Tool | RowError]]:
    """Each tool with its line, or the reason why it cannot be read.

    The tools are those that the file marks or lists as such, or else all its public functions.
    """
    module = read_module(path, label)
    exported = module.names.get("__all__")
    public = [
        node
        for name, node in module.names.items()
        if isinstance(node, Function) and not name.startswith("_") and name != "main"
        if not isinstance(exported, ast.List | ast.Tuple)
        or name in (getattr(item, "value", None) for item in exported.elts)
    ]
    declared = list(_marked(module))
    marked = [each.function for each in declared]
    declared += [each for each in _listed(module) if each.literal or each.function not in marked]
    if not declared:
        declared = [_Declared(node.lineno, node, None) for node in public]
    unknown: dict[str, None] = {}
    names = set()
    for each in sorted(declared, key=lambda each: each.line):
        try:
            tool = _tool(module, each, unknown)
        except RowError as error:
            yield each.line, error
        except RecursionError:
            yield each.line, RowError("too_deep", "its types or constants nest too deeply")
        else:
            names |= {tool.name}
            yield each.line, tool
    names |= {each.function.name for each in declared if each.function}
    if others := [node.name for node in public if node.name not in names]:
        _note(label, "these functions are not marked as tools, and were passed over", others)
    if unknown:
        _note(label, "these are not known without running the file, and were left open", [*unknown])


def imported_files(path: Path) -> list[Path]:
    """The files beside this one that it imports names from."""
    return read_module(path, str(path)).imported_files()


def _note(label: str, what: str, names: list[str]) -> None:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    warnings.warn(f"{label}: {what}: {', '.join(names[:5])}{more}.", InputWarning, stacklevel=1)


def _marked(module: Module) -> Iterator[_Declared]:
    """What a decorator, a constructor or a subclass of ``BaseTool`` makes a tool."""
    decorators: set[ast.AST] = set()
    for node in ast.walk(module.tree):  # a function comes before its decorators
        if isinstance(node, Function):
            decorators.update(node.decorator_list)
            for decorator in node.decorator_list:
                if _is_maker(module, decorator):
                    yield _Declared(node.lineno, node, _options(module, decorator))
        elif isinstance(node, ast.Call) and node not in decorators and _is_maker(module, node):
            options = _options(module, node)
            given = [*node.args, *(options.get(key) for key in _FUNCTION_OPTIONS)]
            function = next(filter(None, (_function(module, each) for each in given)), None)
            if function or options.keys() & {*_FUNCTION_OPTIONS, *_SCHEMA_OPTIONS}:
                yield _Declared(node.lineno, function, options)
        elif isinstance(node, ast.ClassDef) and "BaseTool" in map(module.called, node.bases):
            body = Module.definitions(node.body)
            run = body.get("_run") or body.get("_arun")
            options = {key: value for key, value in body.items() if isinstance(value, ast.expr)}
            yield _Declared(node.lineno, run if isinstance(run, Function) else None, options)


def _listed(module: Module) -> Iterator[_Declared]:
    """The plain functions and dicts in a list such as ``tools = [...]`` or ``tools=[...]``."""
    lists = [node for name, node in module.names.items() if name.lower().endswith("tools")]
    for node in ast.walk(module.tree):
        if isinstance(node, ast.keyword) and node.arg == "tools":
            lists.append(node.value)
        elif isinstance(node, ast.Call) and module.called(node) == "bind_tools":
            lists += node.args[:1]
    items = (i for each in lists if isinstance(each, ast.List | ast.Tuple) for i in each.elts)
    for item in dict.fromkeys(module.defined(item)[1] for item in items):
        if isinstance(item, Function):
            yield _Declared(item.lineno, item, None)
        elif isinstance(item, ast.Dict):
            yield _Declared(item.lineno, None, None, item)


def _is_maker(module: Module, node: ast.expr) -> bool:
    callee = node.func if isinstance(node, ast.Call) else node
    if isinstance(callee, ast.Attribute) and callee.attr in _FACTORIES:
        callee = callee.value
    return module.called(callee) in _MAKERS


def _options(module: Module, node: ast.expr) -> dict[str, ast.expr]:
    if not isinstance(node, ast.Call):
        return {}
    named = [arg for arg in node.args[:1] if not _function(module, arg)]
    given = {word.arg: word.value for word in node.keywords if word.arg}
    return ({"name": named[0]} if named else {}) | given


def _function(module: Module, node: ast.expr | None) -> Function | None:
    home, found = module.defined(node)
    return found if isinstance(found, Function) and home is module else None


def _tool(module: Module, declared: _Declared, unknown: dict[str, None]) -> Tool:
    function, options = declared.function, declared.options or {}
    try:
        if declared.literal:
            return read_tool(module.value(declared.literal), "")
        name = _option(module, options, *_NAME_OPTIONS) or (function.name if function else None)
    except NotLiteralError as error:
        message = f"{error} is not known without running the file; write it as a constant"
        raise RowError("bad_tools", message) from None
    description, notes = read_docstring((ast.get_docstring(function) or "") if function else "")
    try:
        if _option(module, options, "use_docstring_info") is False:
            description, notes = "", {}
        description = _option(module, options, "description_override", "description") or description
    except NotLiteralError:
        unknown[f"the description of {name}"] = None
    schemas = Schemas(unknown, nullable_defaults=declared.options is not None)
    if given := next((options[key] for key in _SCHEMA_OPTIONS if key in options), None):
        parameters = schemas.of_arguments_model(module, given)
        description = description or parameters.get("description", "")
        parameters.pop("description", None)
    elif function:
        parameters = schemas.of_signature(module, function.args, notes)
    else:
        raise RowError(
            "bad_tools", "neither its function nor its schema is in this file", str(name)
        )
    spec: Json = {"name": name, "description": description, "parameters": parameters}
    if function and function.returns:
        with suppress(RowError):
            output = Schemas({}, nullable_defaults=True).of_type(module, function.returns)
            if "properties" in output.get("items", output):  # a bare dict or str tells nothing
                spec["output_schema"] = output
    return read_tool(spec, "")


def _option(module: Module, options: dict[str, ast.expr], *keys: str) -> Any:
    return next((module.value(options[key]) for key in keys if key in options), None)
