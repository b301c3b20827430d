"""A build that is stopped, and asked for again."""

import os
import pickle
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest
from support import read_jsonl, write_jsonl

from callwright import progress


@pytest.fixture
def words(site):
    return "build", site.inputs, "-o", site.outputs / "set"


@pytest.fixture
def here(site, cli, monkeypatch):
    """Run a command in this process, as the same user."""
    monkeypatch.setenv("CALLWRIGHT_CACHE", site.env["CALLWRIGHT_CACHE"])
    return lambda *words: cli(*words, "--plugin", site.plugin, "--workers", 1)


def stop(site, words, opened, how=signal.SIGKILL):
    process, _ = site.hold(opened, *words, "--workers", 2)
    os.killpg(process.pid, how)
    return site.finish(process)


def reused(ran):
    assert ran.status == 0, ran.err
    found = re.search(r"Resumed an unfinished build, and reused (\d+)", ran.err)
    return int(found[1]) if found else 0


def test_a_build_stopped_twice_resumes_to_the_bytes_of_an_unbroken_one(site, words, here):
    assert site.run(*words, "--workers", 2).returncode == 0
    unbroken, opened = site.files(), len(site.parents())
    stopped = stop(site, words, opened // 3, signal.SIGINT)
    assert stopped.returncode == 130 and "Run the same command to resume" in stopped.stderr
    stop(site, words, opened // 3)
    assert site.visible() == unbroken
    shutil.rmtree(site.outputs / "set")
    assert reused(here(*words)) > 6  # more than the reading of the inputs
    assert site.files() == unbroken and len(list(site.outputs.iterdir())) == 1


def test_no_finished_shard_is_made_again(site, words, here, monkeypatch):
    """This fails if a step changes or removes a file that an earlier task wrote."""

    def interrupt(label, *_, **__):
        if label == "writing":
            raise KeyboardInterrupt

    def journal():
        assert here(*words, "--against", site.inputs / "2.jsonl").status == 130
        logs = site.outputs.glob(".set.work/*/journal/*")
        return {log.name: log.stat().st_mtime_ns for log in logs}

    monkeypatch.setattr(progress, "announce", interrupt)
    first = journal()
    assert len(first) > 10 and journal() == first


class Mark:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_only_sound_work_of_the_same_build_and_user_is_reused(site, words, here):
    stop(site, words, 50)
    work, saved = site.outputs / ".set.work", site.root / "saved"
    shutil.copytree(work, saved)

    def again(harm, *more):
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(saved, work)
        harm()
        return here(*words, *more)

    def first(pattern):
        return min(path for path in work.glob(pattern) if path.stat().st_size)

    assert (intact := reused(again(lambda: None))) >= 6
    expected = site.files()

    payload = pickle.dumps(Mark(site.root / "mark"))
    forged = struct.pack("<Q32s", len(payload), bytes(32)) + payload
    for harm in (
        lambda: os.truncate(first("*/read/*.jsonl"), 100),
        lambda: os.truncate(log := first("*/journal/*"), log.stat().st_size - 5),
        lambda: first("*/journal/*").write_bytes(forged),
    ):
        assert reused(again(harm)) < intact and site.files() == expected
    assert not (site.root / "mark").exists()

    def starts_anew(ran):
        return not reused(ran) and "starts anew" in ran.err

    assert starts_anew(again(lambda: None, "--seed", 1))
    changed, rows = site.inputs / "0.jsonl", read_jsonl(site.inputs / "0.jsonl")
    key = Path(site.env["CALLWRIGHT_CACHE"], "resume-key-1")
    for path, harm in (
        (changed, lambda: write_jsonl(changed, rows[::-1])),
        (key, key.unlink),
        (site.plugin, lambda: site.plugin.write_bytes(site.plugin.read_bytes() + b"\n")),
    ):
        original = path.read_bytes()
        assert starts_anew(again(harm)), path
        path.write_bytes(original)


def test_a_build_that_cannot_succeed_keeps_no_work(site, words, here):
    (site.root / "bad.jsonl").write_text(
        '{"messages": [{"role": "user", "content": "Hi"}]}\n', "utf-8"
    )
    ran = here("build", site.root / "bad.jsonl", *words[2:])
    assert ran.status == 2 and "No row is left" in ran.err and not any(site.outputs.iterdir())
