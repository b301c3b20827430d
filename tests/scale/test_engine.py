"""A task behaves the same in this process and in a worker."""

import argparse
import os
import platform
import sys
import warnings
import weakref
from functools import partial

import psutil
import pytest

from callwright.engine import Engine
from callwright.errors import CallwrightError, InputWarning


@pytest.fixture(scope="module", params=[1, 2], ids=["here", "workers"])
def engine(request):
    with Engine(request.param) as made:
        yield made


def test_results_come_in_order_and_shards_are_read_as_needed(engine):
    shards = iter(range(1000))
    results = engine.map(lambda n: [n] * (n % 7 * 50_000), shards)
    assert [next(results) for _ in range(30)] == [[n] * (n % 7 * 50_000) for n in range(30)]
    assert next(shards) < 60
    results.close()
    assert list(engine.map(str, engine.map(abs, range(-40, 0)))) == [*map(str, range(40, 0, -1))]


def test_warnings_and_then_the_error_reach_the_caller(engine):
    def task(n):
        print("a plugin may print")
        warnings.warn(f"shard {n}", InputWarning, stacklevel=1)
        if n == 2:
            raise CallwrightError("the third is bad")

    with pytest.warns(InputWarning) as caught, pytest.raises(CallwrightError) as error:
        list(engine.map(task, range(9)))
    assert [str(each.message) for each in caught] == ["shard 0", "shard 1", "shard 2"]
    assert str(error.value) == "the third is bad"


def test_an_error_that_cannot_be_unpickled_is_still_told(engine):
    class OddError(Exception):
        def __init__(self, one, two):
            super().__init__(f"{one} and {two}")

    def task(n):
        raise OddError(n, n)

    with pytest.raises(Exception, match="0 and 0"):
        list(engine.map(task, range(4)))


def test_a_function_is_sent_to_each_worker_once(engine):
    def task(seen, n):
        seen.append(n)
        return os.getpid(), len(seen)

    results = list(engine.map(partial(task, []), range(40)))
    assert sum(dict(results).values()) == 40


def test_a_worker_keeps_no_garbage_of_its_tasks():
    def task(_):
        cycle = argparse.Namespace()
        cycle.itself = cycle
        left = sys.__dict__.setdefault("left_by_tasks", weakref.WeakValueDictionary())
        left[id(cycle)] = cycle
        return len(left)

    with Engine(2) as engine:
        assert set(engine.map(task, range(20))) == {1}


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is asked to")
def test_memory_that_a_step_freed_goes_back_to_the_system():
    def resident():
        return psutil.Process().memory_info().rss

    with Engine(2) as engine:
        blocks = [b"x" * (50_000 + n) for n in range(2000)]
        blocks = blocks[::50]  # the few that stay keep the heap from shrinking
        before = resident()
        assert list(engine.map(abs, [-1, -2])) == [1, 2]
        assert before - resident() > 50e6 > sum(map(len, blocks))
