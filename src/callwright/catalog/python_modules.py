"""A Python file's names and constants, followed into the files beside it, without running it."""

import ast
import inspect
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from callwright.errors import CallwrightError, RowError
from callwright.files.streams import read_text

MOST_SOURCE_BYTES = 4 << 20

_MOST_STEPS = 20_000
_MOST_HOPS = 32


class NotLiteralError(Exception):
    """An expression has no value until the file runs. The message is its source."""


def read_module(path: Path, label: str) -> "Module":
    """Parse a file. Raises ``CallwrightError``."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return Module(ast.parse(read_text(path, MOST_SOURCE_BYTES)), path.absolute())
    except RowError as error:
        raise CallwrightError(f"{label}: {error}. Put the tools in a file of their own.") from None
    except SyntaxError as error:
        problem = f"{label}:{error.lineno or 1}: not valid Python ({error.msg})"
    except (ValueError, RecursionError, MemoryError) as error:
        problem = f"{label}: not valid Python ({error or 'it nests too deeply'})"
    raise CallwrightError(f"{problem}. Fix the file, or use a Python that is new enough for it.")


class Module:
    """The top-level names of a file, and of the files beside it that it imports from."""

    def __init__(self, tree: ast.Module, path: Path) -> None:
        self.tree = tree
        self.names = self.definitions(tree.body)
        self._folder = path.parent
        self._siblings: dict[str, Module | None] = {}
        self._imports = {
            alias.asname or alias.name: (node.module or "", alias.name)
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }

    @staticmethod
    def definitions(body: Iterable[ast.stmt]) -> dict[str, ast.AST]:
        """Each name that a block defines, with its function, class or assigned expression."""
        names: dict[str, ast.AST] = {}
        for node in body:
            match node:
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    names[node.name] = node
                case (
                    ast.Assign(targets=[ast.Name(name)], value=value)
                    | ast.AnnAssign(target=ast.Name(name), value=value)
                ) if value:
                    names[name] = value
                case _ if type(node).__name__ == "TypeAlias":  # Python 3.12's `type` statement
                    names[vars(node)["name"].id] = vars(node)["value"]
        return names

    def defined(self, node: ast.AST | None) -> tuple["Module", ast.AST | None]:
        """What a name stands for, with the file that says so. Any other node is itself."""
        home = self
        for _ in range(_MOST_HOPS):
            if not isinstance(node, ast.Name):
                break
            source, name = home._imports.get(node.id, ("", ""))
            if node.id in home.names:
                node = home.names[node.id]
            elif source and (sibling := home._sibling(source)):
                home, node = sibling, ast.Name(name)
            else:
                break
        return home, node

    def called(self, node: ast.AST | None) -> str:
        """The last word of a name, a call or a generic, as its own library spells it."""
        match node:
            case ast.Name(name):
                return self._imports.get(name, ("", name))[1]
            case ast.Attribute(attr=name):
                return name
            case ast.Call(func=inner) | ast.Subscript(value=inner):
                return self.called(inner)
        return ""

    def value(self, node: ast.AST | None) -> Any:
        """A constant as JSON. Raises ``NotLiteralError``."""
        return _Constants().value(self, node)

    def imported_files(self) -> list[Path]:
        found = (self._file(source) for source, _ in self._imports.values() if source)
        return list(dict.fromkeys(filter(None, found)))

    def _file(self, source: str) -> Path | None:
        parts = source.split(".")
        inside = parts[1:] if parts[0] == self._folder.name and parts[1:] else parts
        with suppress(OSError):
            path = self._folder.joinpath(*inside).with_suffix(".py").resolve()
            return path if path.is_file() and self._folder.resolve() in path.parents else None
        return None

    def _sibling(self, source: str) -> "Module | None":
        if source not in self._siblings:
            path = self._file(source)
            self._siblings[source] = read_module(path, str(path)) if path else None
        return self._siblings[source]


class Budget:
    """A few lines of aliases can stand for a billion values."""

    _steps = 0

    def _spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise RowError("too_large", f"written out, it has over {_MOST_STEPS:,} parts")


class _Constants(Budget):
    def value(self, module: Module, given: ast.AST | None) -> Any:
        self._spend()
        module, node = module.defined(given)
        match node:
            case ast.Constant(str() as text):
                self._spend(len(text) // 100)
                return text.encode(errors="replace").decode()
            case ast.Constant(None | int() | float() as value) if abs(value or 0) < 1e308:
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float()) as number):
                return -self.value(module, number)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [self.value(module, item) for item in items]
            case ast.Dict(keys, items) if all(keys):
                pairs = zip(keys, items, strict=True)
                return {str(self.value(module, k)): self.value(module, v) for k, v in pairs}
            case ast.BinOp(left, ast.Add(), right):
                with suppress(TypeError):
                    return self.value(module, left) + self.value(module, right)
            case ast.Call(ast.Attribute(text_node, "strip"), []):
                return str(self.value(module, text_node)).strip()
            case ast.Call(args=[text_node]) if module.called(node) in ("dedent", "cleandoc"):
                return inspect.cleandoc(str(self.value(module, text_node)))
            case ast.Attribute(owner, member):
                home, found = module.defined(owner)
                if isinstance(found, ast.ClassDef) and member in (
                    all_ := enum_members(home, found)
                ):
                    return all_[member]
        raise NotLiteralError(ast.unparse(given)[:60] if given else "a value")


def enum_members(module: Module, node: ast.ClassDef) -> dict[str, Any]:
    """An enum's names and values."""
    members: dict[str, Any] = {}
    textual = "StrEnum" in map(module.called, node.bases)
    for name, value in Module.definitions(node.body).items():
        if isinstance(value, ast.expr) and not name.startswith("_"):
            if module.called(value) != "auto":
                members[name] = module.value(value)
            else:
                last = max((v for v in members.values() if isinstance(v, int)), default=0)
                members[name] = name.lower() if textual else last + 1
    return members
