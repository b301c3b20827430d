"""Signals and closed pipes."""

import os
import signal
import subprocess
import sys
import threading

import pytest
from support import ROOT

from callwright.cli import formats, main

ROWS = ROOT / "tests" / "stored" / "0.1.0" / "rows.jsonl"

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and pipes")


@pytest.mark.parametrize(
    ("name", "handler", "status"),
    [
        ("SIGTERM", signal.SIG_DFL, 143),
        ("SIGHUP", signal.SIG_DFL, 129),
        ("SIGHUP", signal.SIG_IGN, 0),
    ],
)
def test_a_signal_unwinds_unless_it_is_ignored(cli, monkeypatch, name, handler, status):
    number = getattr(signal, name)
    monkeypatch.setattr(formats, "run", lambda _: signal.raise_signal(number) or 0)
    before = signal.signal(number, handler)
    try:
        ran = cli("formats")
        assert signal.getsignal(number) == handler
    finally:
        signal.signal(number, before)
    assert (ran.status, ran.err) == (status, "Terminated.\n" if status else "")


def test_a_verb_runs_outside_the_main_thread():
    statuses = []
    thread = threading.Thread(target=lambda: statuses.append(main(["--version"])))
    thread.start()
    thread.join()
    assert statuses == [0]


@pytest.mark.parametrize(("words", "status"), [(["audit", ROWS], 1), (["audit"], 2)])
def test_the_status_stands_when_nobody_reads_the_messages(words, status):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        ran = subprocess.run([sys.executable, "-m", "callwright", *words], stderr=closed)
    assert ran.returncode == status


def test_a_verb_that_resumes_says_so_when_interrupted(cli, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("callwright.cli.eval.run", interrupted)
    ran = cli("eval", ROWS, "--model", "m", "-o", "run")
    assert (ran.status, ran.err) == (130, "Interrupted. The same command resumes it.\n")
