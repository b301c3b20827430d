"""Real commands in their own processes, which a plugin holds still at a chosen point."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from doc_commands import SAMPLE
from support import write_jsonl

# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

# In workers, it counts the files opened under the test's folder, and sleeps at the armed count.
TRAP = """
import os, sys, time
from callwright.plugins import rule

ROOT = os.path.dirname(os.path.abspath(__file__))


@rule("TRAP001", severity="info")
def nothing(record):
    "Finds nothing."
    return ()


def watch(event, arguments):
    if event != "open" or not str(arguments[0]).startswith(ROOT) or "trap" in str(arguments[0]):
        return
    with open(f"{ROOT}/trap.log", "ab") as log:
        log.write(b"%9d\\n" % os.getppid())
        log.flush()
        count = log.tell() // 10
    if os.path.exists(f"{ROOT}/trap.{count}"):
        with open(f"{ROOT}/trap.{count}", "w", encoding="utf-8") as file:
            file.write(str(os.getpid()))
        os.rename(f"{ROOT}/trap.{count}", f"{ROOT}/trap.pid")
        time.sleep(600)


if "callwright.cli" not in sys.modules:
    sys.addaudithook(watch)
"""


class Site:
    """A folder with six small inputs, and the commands started in it."""

    def __init__(self, root):
        self.root, self.started = root, []
        self.inputs, self.outputs, self.temp = (root / name for name in ("in", "out", "temp"))
        for folder in (self.inputs, self.outputs, self.temp):
            folder.mkdir()
        lines = (SAMPLE / "travel_and_home.jsonl").read_bytes().splitlines()
        rows = [json.loads(line) for line in lines[:36]]
        for n in range(6):  # neighbours share a row, and so an id
            write_jsonl(self.inputs / f"{n}.jsonl", rows[6 * n : 6 * n + 7])
        self.plugin = root / "trap.py"
        self.plugin.write_text(TRAP, "utf-8")
        self.env = os.environ | {"TMPDIR": str(self.temp), "CALLWRIGHT_CACHE": str(root / "cache")}

    def start(self, *words, prefix=(), **options):
        command = [*prefix, sys.executable, "-m", "callwright", *words, "--plugin", self.plugin]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        process = subprocess.Popen(
            list(map(str, command)), env=self.env, text=True, start_new_session=True, **options
        )
        self.started.append(process)
        return process

    def finish(self, process):
        """The pipes close only when every worker has gone too, so an orphan makes this time out."""
        out, err = process.communicate(timeout=300)
        assert "Traceback" not in (err or ""), err
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def run(self, *words, **options):
        return self.finish(self.start(*words, **options))

    def hold(self, opened, *words):
        """Start a command, and wait until a worker has stopped at that many opened files."""
        for name in ("trap.log", "trap.pid"):
            (self.root / name).unlink(missing_ok=True)
        (self.root / f"trap.{opened}").touch()
        process = self.start(*words)
        deadline = time.monotonic() + 300
        while not (self.root / "trap.pid").exists():
            assert process.poll() is None, process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return process, int((self.root / "trap.pid").read_bytes())

    def parents(self):
        """For each file that a worker has opened, that worker's parent."""
        return (self.root / "trap.log").read_bytes().split()

    def files(self, folder=None):
        folder = folder or self.outputs
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

    def visible(self):
        return {name: data for name, data in self.files().items() if not name.startswith(".")}


@pytest.fixture
def site(tmp_path_factory):
    if sys.platform == "win32":
        pytest.skip("these tests send POSIX signals")
    made = Site(tmp_path_factory.mktemp("site"))
    yield made
    for process in made.started:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


@pytest.fixture
def model(tmp_path):
    """A model's folder, with a token for each byte."""
    from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    made = Tokenizer(models.BPE({letter: n for n, letter in enumerate(alphabet)}, []))
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    made.decoder = decoders.ByteLevel()
    made.add_special_tokens(
        [AddedToken(t, normalized=False) for t in ("<|im_start|>", "<|im_end|>")]
    )
    made.save(str(tmp_path / "tokenizer.json"))
    config = json.dumps({"eos_token": "<|im_end|>"})
    (tmp_path / "tokenizer_config.json").write_text(config, "utf-8")
    return tmp_path
