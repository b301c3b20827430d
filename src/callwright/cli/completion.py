"""Scripts that complete verbs, flags, choices and paths in a shell."""

import argparse
import re
from collections.abc import Iterable

import shtab

from callwright.auditing.rules import RULES
from callwright.cli.parsing import arguments_of, parser_for
from callwright.cli.verbs import SHELLS, SUMMARIES
from callwright.derive.registry import KINDS
from callwright.export.registry import WRITERS
from callwright.formats.registry import FORMATS

_FOLDERS = ("DIR", "FOLDER", "RUN")
_FILES = ("FILE", "PATH", "OUT", "BENCH", "SET")
_MAY_BE_PATHS = ("model", "embedder", "environments", "plugin")
# shtab tells zsh to complete only the first of several inputs.
_ONE_INPUT = re.compile(r'"\(\*\)::?')


def script(shell: str) -> str:
    root = argparse.ArgumentParser(prog="callwright")
    root.add_argument("--version", action="version", version="", help="print the version")
    root.add_argument("--completion", choices=SHELLS, help="print a shell's completion script")
    verbs = root.add_subparsers()
    for verb, summary in SUMMARIES.items():
        parser = parser_for(verb)
        for action in arguments_of(parser):
            _teach(action)
        verbs.add_parser(verb, help=summary, description=summary, parents=[parser], add_help=False)
    text: str = shtab.complete(root, shell)
    return _ONE_INPUT.sub('"*:', text) if shell == "zsh" else text


def _teach(action: argparse.Action) -> None:
    """Tell shtab what the parser does not know, as it would have to load the library for it."""
    metavar = str(action.metavar).partition(".")[0]
    if names := list(_names(action.dest)):
        action.choices = names
    elif action.choices or action.nargs == 0:
        pass
    elif metavar in _FOLDERS:
        vars(action)["complete"] = shtab.DIRECTORY
    elif metavar in _FILES or action.dest in _MAY_BE_PATHS or not action.option_strings:
        vars(action)["complete"] = shtab.FILE


def _names(dest: str) -> Iterable[str]:
    match dest:
        case "format":
            return sorted(known.name for known in FORMATS)
        case "to":
            return (writer.name for writer in WRITERS)
        case "kind":
            return ("source", *KINDS, "synth")
        case "code" | "select" | "ignore":
            return RULES
    return ()
