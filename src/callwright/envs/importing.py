"""A user's Python file or module, imported because a recipe or an argument named it."""

import importlib
import sys
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from callwright.errors import CallwrightError
from callwright.seeding import draw


def located(source: str) -> str:
    """A module's name as it is, and a file's path as any process can find it."""
    return str(Path(source).expanduser().absolute()) if source.endswith(".py") else source


def imported(source: str) -> ModuleType | None:
    """The file or module, or None if no module has that name. A file runs again once it changes."""
    if source.endswith(".py") and not Path(source).is_file():
        raise CallwrightError(f"there is no file {source}. Check the path.")
    try:
        if source.endswith(".py"):
            return _run_file(Path(source), Path(source).read_bytes())
        return importlib.import_module(source)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}."):
            return None
        raise CallwrightError(f"importing it failed: {type(error).__name__}: {error}") from error


@cache
def _run_file(path: Path, code: bytes) -> ModuleType:
    # A name of its own keeps a user's calendar.py from taking the standard module's place.
    module = module_from_spec(ModuleSpec(f"_world_{draw(0, path):x}", None, origin=str(path)))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))
    try:
        exec(compile(code, path, "exec", dont_inherit=True), vars(module))
    finally:
        sys.path.remove(str(path.parent))
    return module
