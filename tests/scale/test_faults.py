"""Each fault is caused for real, on a command that is half-way through."""

import os
import shutil
import signal
import subprocess

import pytest
from support import read_jsonl, write_jsonl

import callwright

EARLIER = {"rows.jsonl": b"earlier rows\n", "rows.rejects.jsonl": b"earlier rejects\n"}


@pytest.fixture
def dedup(site):
    """The words of a command whose output, and rejects, an earlier run has written."""
    for name, data in EARLIER.items():
        (site.outputs / name).write_bytes(data)
    return "dedup", site.inputs, "-o", site.outputs / "rows.jsonl", "--workers", 2


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        (lambda command, _: os.killpg(command, signal.SIGINT), 130, "Interrupted."),
        (lambda command, _: os.kill(command, signal.SIGTERM), 143, "Terminated."),
        (lambda _, worker: os.kill(worker, signal.SIGKILL), 2, "error: A worker process died"),
    ],
    ids=["ctrl-c", "sigterm", "dead-worker"],
)
def test_a_stopped_run_says_so_and_leaves_all_as_it_was(site, dedup, fault, status, message):
    process, worker = site.hold(8, *dedup)
    fault(process.pid, worker)
    ran = site.finish(process)
    assert ran.returncode == status
    assert ran.stderr.startswith(message) and ran.stderr.count("\n") == 1
    assert site.files() == EARLIER and not any(site.temp.iterdir())


def test_after_kill_9_the_workers_end_and_the_next_run_clears_up(site, dedup):
    process, _ = site.hold(8, *dedup)
    process.kill()
    assert site.finish(process).stderr == ""
    assert site.visible() == EARLIER != site.files() and any(site.temp.iterdir())
    assert site.run(*dedup[:4]).returncode == 0
    assert site.files().keys() == EARLIER.keys() and not any(site.temp.iterdir())
    assert len(read_jsonl(site.outputs / "rows.jsonl")) > 30


@pytest.mark.parametrize("verb", ["dedup", "build"])
def test_a_second_run_on_one_output_is_refused_and_harms_nothing(site, verb):
    words = (verb, site.inputs, "-o", site.outputs / "made", "--workers", 2)
    site.hold(8, *words)
    before = set(site.outputs.rglob("*")) | set(site.temp.rglob("*"))
    second = site.run(*words)
    assert second.returncode == 2 and "made is already being written" in second.stderr
    assert all(path.exists() for path in before) and not site.visible()


def test_a_file_that_may_grow_no_further_leaves_all_as_it_was(site, dedup):
    # Each shard fits, and so do the rejects. The output does not.
    ran = site.run(*dedup, prefix=["sh", "-c", 'ulimit -f 80 && exec "$@"', "sh"])
    assert ran.returncode == 2 and f"File too large, in {site.outputs}" in ran.stderr
    assert site.files() == EARLIER and not any(site.temp.iterdir())


@pytest.mark.parametrize(("verb", "full"), [("dedup", "temp"), ("dedup", "out"), ("build", "out")])
def test_a_full_disk_is_named_and_left_as_it_was(site, verb, full):
    folder, alone = site.root / full, ["unshare", "--map-root-user", "--mount"]
    mount = f"mount -t tmpfs -o size=32k none {folder}"
    if not shutil.which("unshare") or subprocess.run([*alone, "sh", "-c", mount]).returncode:
        pytest.skip("a small file system cannot be mounted here")
    script = f'{mount} && "$@"; status=$?; ls -A {folder}; exit $status'
    words = (verb, site.inputs, "-o", site.outputs / "made", "--workers", 2)
    ran = site.run(*words, prefix=[*alone, "sh", "-c", script, "sh"])
    assert ran.returncode == 2 and "No space left on device" in ran.stderr
    assert str(folder) in ran.stderr
    assert ran.stdout == "" and not site.files() and not any(site.temp.iterdir())


@pytest.mark.parametrize("closed", [["stdout"], ["stdout", "stderr"]])
def test_a_closed_pipe_ends_quietly(site, closed):
    reading, writing = os.pipe()
    os.close(reading)
    words = ("dedup", site.inputs, "-o", "-", "--workers", 2)
    ran = site.run(*words, cwd=site.outputs, **dict.fromkeys(closed, writing))
    os.close(writing)
    assert ran.returncode == 0 and not ran.stderr and not any(site.temp.iterdir())


def test_an_output_that_was_killed_while_it_was_swapped_comes_back(site):
    folder = site.outputs / "parts"
    callwright.split(site.inputs, folder)
    (folder / "notes.txt").write_bytes(b"mine")
    before = site.files()
    folder.rename(site.outputs / ".parts.0123abcd.earlier")
    (site.outputs / ".parts.0123abcd.partial").mkdir()
    callwright.split(site.inputs, folder)
    assert site.files() == before and [path.name for path in site.outputs.iterdir()] == ["parts"]


def test_the_rejects_cannot_take_the_place_of_the_output(cli, site):
    rows = write_jsonl(site.root / "one.jsonl", read_jsonl(site.inputs / "0.jsonl"))
    output = site.outputs / "rows.jsonl"
    output.write_bytes(b"earlier")
    ran = cli("dedup", rows, "-o", output, "--rejects", output)
    assert ran.status == 2 and "already an output" in ran.err and output.read_bytes() == b"earlier"
