"""Finds the verb, runs it, and turns failures into messages and exit statuses."""

import gc
import io
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress

from callwright.cli.console import say, showing_progress, silence
from callwright.cli.parsing import parse
from callwright.cli.verbs import SHELLS, SUMMARIES, VERBS
from callwright.errors import CallwrightError, InputWarning, explain, suggest
from callwright.version import __version__

_COULD_NOT_RUN = 2
_SIGNALLED = 128
_INTERRUPTED = 130
_RESUMING = ("synth", "improve", "train", "tune", "eval")


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 done; 1 done, with errors found or a gate failed; 2 could not run."""
    words = list(sys.argv[1:] if argv is None else argv)
    _write_utf8()
    gc.set_threshold(50_000)  # rows hold no cycles, and each collection rescans every cached tool
    try:
        with _raising_on_signals():
            status = _dispatch(words)
            sys.stdout.flush()
    except BrokenPipeError:
        silence(sys.stdout)
        return 0
    except CallwrightError as error:
        say(f"error: {error}")
        return _COULD_NOT_RUN
    except OSError as error:
        say(f"error: {explain(error)}")
        return _COULD_NOT_RUN
    except UnicodeEncodeError as error:
        if not _is_about_a_name(error):
            raise
        say(
            f"error: A file's name is not text in this system's encoding "
            f"({sys.getfilesystemencoding()}). Set PYTHONUTF8=1, or rename the file."
        )
        return _COULD_NOT_RUN
    except _Terminated as stop:
        say("Terminated.")
        return _SIGNALLED + stop.number
    except KeyboardInterrupt:
        resumes = bool(words) and words[0] in _RESUMING
        say("Interrupted. The same command resumes it." if resumes else "Interrupted.")
        return _INTERRUPTED
    return status


def overview() -> str:
    """The text of ``callwright --help``."""
    lines = ["usage: callwright VERB [options]", ""]
    lines.append("Checked training data, and scores you can trust, for models that call tools.")
    for task, verbs in VERBS.items():
        lines += ["", f"{task}:", *(f"  {verb:<15}{summary}" for verb, summary in verbs.items())]
    lines += [
        "",
        "Start with `callwright demo -o out`.",
        "`callwright VERB --help` explains a verb, with an example.",
        f"`callwright --completion SHELL` prints tab completion for {', '.join(SHELLS)}.",
    ]
    return "\n".join(lines)


def _dispatch(words: list[str]) -> int:
    match words:
        case []:
            say(overview())
            return _COULD_NOT_RUN
        case ["-h" | "--help" | "help", verb, *_] if verb in SUMMARIES:
            return _run(verb, ["--help"])
        case ["-h" | "--help" | "help", *_]:
            print(overview())
        case ["--version", *_]:
            print(f"callwright {__version__}")
        case ["--completion", shell] if shell in SHELLS:
            from callwright.cli.completion import script

            print(script(shell))
        case ["--completion", *_]:
            raise CallwrightError(f"Name a shell after --completion: {', '.join(SHELLS)}.")
        case [verb, *rest] if verb in SUMMARIES:
            return _run(verb, rest)
        case _:
            raise CallwrightError(f'"{words[0]}" is not a verb. {_meant(words)}')
    return 0


def _meant(words: list[str]) -> str:
    if not words[0].startswith("-"):
        return suggest(words[0], SUMMARIES)
    if verb := next((word for word in words if word in SUMMARIES), None):
        return f"Options follow the verb: callwright {verb} {words[0]}"
    return suggest(words[0], ("--help", "--version", "--completion"))


def _run(verb: str, words: list[str]) -> int:
    try:
        args = parse(verb, words)
    except SystemExit as stop:
        return int(stop.code or 0)
    with showing_progress(), warnings.catch_warnings():
        warnings.simplefilter("default", InputWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"note: {message}")
        with _using(args.plugin):
            status: int = args.run(args)
    return status


def _using(plugins: list[str]) -> AbstractContextManager[object]:
    if not plugins:
        return nullcontext()
    from callwright.plugins import use

    return use(*plugins)


class _Terminated(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


@contextmanager
def _raising_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP unwind as Ctrl-C does, so that files and workers are cleaned up.

    A signal that is ignored, as under ``nohup``, or that the caller handles, is left alone.
    """
    with ExitStack() as restore:
        for name in ("SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) == signal.SIG_DFL:
                with suppress(ValueError):  # only the main thread may handle signals
                    restore.callback(signal.signal, number, signal.signal(number, _raise))
        yield


def _raise(number: int, _: object) -> None:
    raise _Terminated(number)


def _is_about_a_name(error: UnicodeEncodeError) -> bool:
    """Python holds the bytes of a name that it could not decode as U+DC80 to U+DCFF."""
    undecoded = "\udc80" <= error.object[error.start] <= "\udcff"
    return undecoded or error.encoding == sys.getfilesystemencoding() != "utf-8"


def _write_utf8() -> None:
    """Data is UTF-8 whatever the locale; messages bend to the terminal."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
