"""From a verb's words to its arguments, with mistakes put so that they can be fixed."""

import argparse
import difflib
import re
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from callwright.cli import options
from callwright.cli.verbs import SUMMARIES
from callwright.errors import CallwrightError

_FLAG = re.compile(r"--?[A-Za-z][\w-]*(?==|$)")


class _Mistake(Exception):
    """The words do not fit the verb."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _Mistake(message)


def parser_for(verb: str) -> argparse.ArgumentParser:
    module = import_module(f"callwright.cli.{verb}")
    summary = SUMMARIES[verb]
    parser = _Parser(
        prog=f"callwright {verb}",
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=f"example:\n  {module.EXAMPLE}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    module.configure(parser)
    options.add_plugins(parser)
    # A script may give these to every verb that reads rows, also where they change nothing.
    if "--from" in (flags := flags_of(parser)):
        for flag, kind in (("--seed", int), ("--workers", options.positive)):
            if flag not in flags:
                parser.add_argument(flag, type=kind, metavar="N", help=argparse.SUPPRESS)
    parser.set_defaults(run=module.run)
    return parser


def groups_of(parser: argparse.ArgumentParser) -> dict[str, list[argparse.Action]]:
    """A parser's arguments, under the titles of their groups.

    argparse has no public way to list them, so this is the one place that reads its attributes.
    """
    positional, ungrouped, *named = parser._action_groups
    groups = {"argument": positional._group_actions + ungrouped._group_actions}
    for group in named:
        groups.setdefault(str(group.title), []).extend(group._group_actions)
    return groups


def arguments_of(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    return [action for group in groups_of(parser).values() for action in group]


def flags_of(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    return {flag: action for action in arguments_of(parser) for flag in action.option_strings}


def parse(verb: str, words: Sequence[str]) -> argparse.Namespace:
    """Raises ``CallwrightError`` for a mistake, and ``SystemExit`` once it has printed help."""
    parser = parser_for(verb)
    try:
        args = parser.parse_intermixed_args(words)
    except _Mistake as mistake:
        cause = _unknown_flag(verb, parser, words) or f"{str(mistake).rstrip('.')}."
        raise CallwrightError(
            f"{cause}\n{parser.epilog}\n`callwright {verb} --help` lists the options."
        ) from None
    _check_stdout(verb, parser, args)
    return args


def _unknown_flag(verb: str, parser: argparse.ArgumentParser, words: Sequence[str]) -> str | None:
    """A mistyped flag explains more than what argparse finds first, such as a missing one."""
    flags = flags_of(parser)
    for word in words:
        if word == "--":
            break
        if (match := _FLAG.match(word)) and (flag := match[0]) not in flags:
            if flag[:2] in flags and flags[flag[:2]].nargs != 0:
                continue  # a short flag with its value, as in -oout
            return f"{verb} has no option {flag}.{_meant(flag, flags)}"
    return None


def _meant(flag: str, flags: dict[str, argparse.Action]) -> str:
    names = {
        known.lstrip("-"): known
        for known, action in flags.items()
        if action.help != argparse.SUPPRESS
    }
    name = flag.lstrip("-").lower().replace("_", "-")
    # A Python keyword, such as --format for --from, points to the first flag that sets it.
    stored_as = [known for known in names if flags[names[known]].dest == name.replace("-", "_")]
    stored_as = [known for known in stored_as if len(known) > 1]
    begun = [known for known in names if len(name) > 2 and known.startswith(name)]
    if close := stored_as[:1] or begun or difflib.get_close_matches(name, names, 1, 0.7):
        return f" Did you mean {' or '.join(names[known] for known in close)}?"
    owners = [verb for verb in SUMMARIES if flag in flags_of(parser_for(verb))]
    return f" It belongs to {', '.join(owners)}." if owners else ""


def _check_stdout(verb: str, parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    given = vars(args)
    claims = {
        "--json": given.get("json"),
        "-o -": given.get("output") == "-",
        "--rejects -": given.get("rejects") == "-",
    }
    if claims["-o -"] and flags_of(parser)["-o"].metavar == "DIR":
        raise CallwrightError(
            f"{verb} writes a folder, which cannot go to stdout. Name one with -o."
        )
    if len(claimants := [name for name, claimed in claims.items() if claimed]) > 1:
        raise CallwrightError(
            f"{claimants[0]} and {claimants[1]} would both print to stdout. Name an output file."
        )
