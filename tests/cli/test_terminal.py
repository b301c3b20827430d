"""Progress and completion, on a real terminal and in real shells."""

import os
import re
import select
import shutil
import struct
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stdout, suppress
from types import SimpleNamespace

import pytest
from support import ROOT, call, chat, tool, write_jsonl

from callwright import progress
from callwright.cli import console, main

fcntl, termios = pytest.importorskip("fcntl"), pytest.importorskip("termios")
ROWS = ROOT / "tests" / "stored" / "0.1.0" / "rows.jsonl"


@contextmanager
def on_a_terminal(command, columns=200, **options):
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, start_new_session=True, **(streams | options)) as process:
        os.close(theirs)
        try:
            yield ours
        finally:
            process.kill()
            os.close(ours)


def read_until(terminal, pattern):
    seen, deadline = b"", time.monotonic() + 120
    with suppress(OSError):  # the other side has closed
        while not re.search(pattern, seen) and time.monotonic() < deadline:
            if select.select([terminal], [], [], 1)[0]:
                seen += os.read(terminal, 1 << 16)
    return seen.decode(errors="replace")


@pytest.mark.parametrize("term", ["xterm", "dumb"])
def test_progress_fits_a_terminal_that_can_redraw(term, tmp_path):
    command = [sys.executable, "-m", "callwright", "dedup", ROWS, "-o", tmp_path / "out.jsonl"]
    with on_a_terminal(command, columns=16, env=os.environ | {"TERM": term}) as terminal:
        seen = read_until(terminal, rb"Next: .*\n")
    drawn = re.findall(r"\r(reading: [^\r\n]*)", seen)
    assert "Read 15 rows" in seen and bool(drawn) == (term == "xterm")
    assert max(map(len, drawn), default=0) < 16


def test_a_log_gets_the_rate_and_time_left_of_a_resumed_step(capsys, monkeypatch):
    clock = iter([0.0, 30.0, 100.0])
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with console.showing_progress():
        for step in (1000, 1001, 1200):
            progress.announce("training", step, 2000, "loss 0.5")
    line = "training: 60% 1,200/2,000 [01:40, 06:40 left,  2.00it/s, loss 0.5]\n"
    assert capsys.readouterr().err == line


def test_training_keeps_its_clock_across_validation(capsys, monkeypatch):
    steps = [("training", 0), ("training", 10), ("val", 0), ("val", 5), ("training", 11)]
    steps += [("val", 0), ("val", 5), ("training", 20)]
    clock = iter([0.0, 20.0, 21.0, 40.0, 42.0, 50.0, 90.0, 100.0])
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with console.showing_progress():
        for label, done in steps:
            progress.announce(label, done, 40)
    assert capsys.readouterr().err == "training: 50% 20/40 [01:40, 01:40 left,  5.00s/it]\n"


def test_a_table_lines_up_wide_letters_and_takes_markup_as_text():
    lines = console.table(("[b]tool", "rows"), [("潮汐", 1200), ("[/x] :smile:", 3)]).split("\n")
    assert lines == ["[b]tool        rows", "潮汐          1,200", "[/x] :smile:      3"]


def test_nothing_is_drawn_into_a_pipe(cli, tmp_path):
    ran = cli("dedup", ROWS, "-o", tmp_path / "out.jsonl")
    assert ran.err.startswith("Read 15 rows") and not {"\r", "\x1b"} & set(ran.err + ran.out)


SHELLS = {
    "bash": (["--norc", "--noprofile", "-i"], "source ./bash"),
    "zsh": (["-f", "-i"], "fpath=($PWD $fpath); autoload compinit; compinit -u -D"),
}
COMPLETIONS = {
    "decont": "decontaminate",
    "convert --min-r": "--min-reward",
    "convert --to mistr": "mistral",
    "show x --kind fault_": "fault_recovery",
    "tokenize --loss we": "weight",
    "stats harb": "harbour.jsonl",
    "stats harbour.jsonl --json harb": "harbour.jsonl",
    "synth --tools harb": "harbour.jsonl",
    "demo -o buil": "builds/",
}


@pytest.fixture
def shell(request, tmp_path):
    """The shell's path. Its script, and things to complete, are in ``tmp_path``."""
    if not (found := shutil.which(name := request.param)):
        pytest.skip(f"{name} is not installed")
    script = tmp_path / ("_callwright" if name == "zsh" else name)
    with script.open("w", encoding="utf-8") as file, redirect_stdout(file):
        assert main(["--completion", name]) == 0
    (tmp_path / "harbour.jsonl").touch()
    (tmp_path / "builds").mkdir()
    return found


@pytest.mark.parametrize("shell", SHELLS, indirect=True)
def test_tab_completes(shell, tmp_path):
    flags, setup = SHELLS[os.path.basename(shell)]  # noqa: PTH119
    env = {"PATH": os.defpath, "HOME": str(tmp_path), "TERM": "xterm"}
    with on_a_terminal([shell, *flags], cwd=tmp_path, env=env) as terminal:
        # The function stands in for the command, and prints the line as Tab left it.
        echo = 'callwright() { printf "<%s>\\n" "$*"; }'
        os.write(terminal, f"{setup}; {echo}; callwright set up\n".encode())
        assert "<set up>" in read_until(terminal, rb"<set up>")
        for typed, word in COMPLETIONS.items():
            os.write(terminal, f"callwright {typed}\t\n".encode())
            line = re.search("<(.*)>", read_until(terminal, rb"<.*>"))[1]
            assert line.rstrip("/").split() == [*typed.split()[:-1], word.rstrip("/")]


@pytest.mark.parametrize("shell", ["fish"], indirect=True)
def test_fish_completes(shell, tmp_path):
    asked = "".join(f"; complete -C 'callwright {typed}' | cut -f 1" for typed in COMPLETIONS)
    command = [shell, "--no-config", "-c", f"function callwright; end; source ./fish{asked}"]
    env = {"PATH": os.defpath, "HOME": str(tmp_path)}
    ran = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, check=True)
    assert ran.stdout.decode().split() == list(COMPLETIONS.values()), ran.stderr


def test_rejections_are_told_in_words_beside_their_codes(cli, tmp_path):
    rows = write_jsonl(tmp_path / "rows.jsonl", [chat("Tides?", [call("moon")], [tool()])])
    rows.write_bytes(b'{"messages": [}\n' + rows.read_bytes())
    unread = "1 because the JSON is not valid (bad_json)"
    assert (
        f"\n  {unread}\n" in cli("convert", rows, "--to", "records", "-o", tmp_path / "r.jsonl").err
    )
    said = " ".join(cli("build", rows, "-o", tmp_path / "set", "--workers", 1).err.split())
    assert unread in said
    assert "1 because a call names a tool that is not on offer (unknown_tool)" in said


def test_a_reason_with_no_words_is_given_by_its_code(capsys):
    console.say_rejects({"odd_tide": 1204}, "r.jsonl")
    assert capsys.readouterr().err == "Rejected 1,204; see r.jsonl\n  1,204 as odd_tide\n"
