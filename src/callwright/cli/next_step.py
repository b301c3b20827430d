"""The command that ends a summary. It can be pasted as it stands, and replaces nothing."""

import argparse
import os
import shlex
import sys
from itertools import count
from pathlib import Path

from callwright.cli.console import say

_MOST_WORDS = 24


def say_next(verb: str, *words: str | Path) -> None:
    """Says nothing if a word is a stream, which cannot be read again, or the words are too many."""
    if len(words) <= _MOST_WORDS and not any(map(is_stream, words)):
        say(f"Next: {_joined(['callwright', verb, *map(_spelled, words)])}")


def same_inputs(args: argparse.Namespace) -> list[str]:
    """The words that read the same rows again."""
    words = [x if x == "-" or not x.startswith("-") else _spelled(Path(x)) for x in args.inputs]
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


def is_stream(word: str | Path) -> bool:
    name = os.fspath(word)
    if name == "-" or name.startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return True
    # Unlike Path's methods, these do not raise on a word that could not be a path.
    return os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name))  # noqa: PTH110, PTH112, PTH113


def _spelled(word: str | Path) -> str:
    looks_like_a_flag = isinstance(word, Path) and str(word).startswith("-")
    return f"{os.curdir}{os.sep}{word}" if looks_like_a_flag else str(word)


def _joined(words: list[str]) -> str:
    if sys.platform == "win32":
        from subprocess import list2cmdline

        return list2cmdline(words)
    return shlex.join(words)
