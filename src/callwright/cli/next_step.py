"""The command that ends a summary. It can be pasted as it stands, and replaces nothing."""

import argparse
import os
import shlex
import sys
from itertools import count
from pathlib import Path

from callwright.cli.console import say, shown

_MOST_WORDS = 24


def say_next(verb: str, source: str | Path, *rest: str | Path) -> None:
    """Says nothing if the command would be too long, show a secret or read a stream again."""
    words = [_spelled(source), *(_spelled(x) if isinstance(x, Path) else x for x in rest)]
    if len(words) <= _MOST_WORDS and not any(is_stream(x) or shown(x) != x for x in words):
        say(f"Next: {_joined(['callwright', verb, *words])}")


def inside(folder: str | Path, name: str) -> str:
    """A file of a folder, which may be a URL."""
    given = str(folder)
    return f"{given.rstrip('/')}/{name}" if "://" in given else str(Path(given, name))


def same_inputs(args: argparse.Namespace) -> list[str]:
    """The words that read the same rows again."""
    words = list(map(_spelled, args.inputs))
    for flag, value in (("--from", args.format), ("--tools", args.tools)):
        words += [flag, value] if value else []
    return words + same_plugins(args)


def same_plugins(args: argparse.Namespace) -> list[str]:
    return [word for plugin in args.plugin for word in ("--plugin", plugin)]


def unused(name: str) -> str:
    """``out``, or ``out-2`` if that is taken."""
    path = Path(name)
    others = (f"{path.stem}-{number}{path.suffix}" for number in count(2))
    return next(x for x in others if not os.path.lexists(x)) if os.path.lexists(name) else name


def is_stream(name: str) -> bool:
    if name == "-" or name.startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return True
    # Unlike Path's methods, these do not raise on a word that could not be a path.
    return os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name))  # noqa: PTH110, PTH112, PTH113


def _spelled(path: str | Path) -> str:
    """The path in a form that cannot be taken for a flag."""
    name = str(path)
    return f"{os.curdir}{os.sep}{name}" if name.startswith("-") and name != "-" else name


def _joined(words: list[str]) -> str:
    if sys.platform == "win32":
        from subprocess import list2cmdline

        return list2cmdline(words)
    return shlex.join(words)
