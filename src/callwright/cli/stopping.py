"""Makes a request to terminate unwind as Ctrl-C does, so that drafts and workers are cleaned up."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


class Terminated(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


@contextmanager
def raising_on_signals() -> Iterator[None]:
    """A signal that is ignored, as under ``nohup``, or that the caller handles, is left alone."""
    with ExitStack() as restore:
        for name in ("SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) == signal.SIG_DFL:
                with suppress(ValueError):  # only the main thread may handle signals
                    restore.callback(signal.signal, number, signal.signal(number, _raise))
        yield


def _raise(number: int, _: object) -> None:
    raise Terminated(number)
