"""What keeps a large job small and safe to retry must not change its results."""

import json
from collections import defaultdict
from functools import partial

import jsonschema
import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import call, chat, read_jsonl, tool, write_jsonl

import callwright
from callwright import plugins
from callwright.dataset import ids
from callwright.engine import Engine
from callwright.files import streams
from callwright.formats import native
from callwright.record import codec, encode, opened, tool_cache
from callwright.record.memo import Memo
from callwright.record.tool_cache import ToolCache
from callwright.schema import tools, validate
from callwright.text.ngrams import Shingles

pytestmark = pytest.mark.filterwarnings("ignore::callwright.errors.InputWarning")


def flawed_rows(count=120):
    """Rows with copies, repeated ids, mendable calls, respelled types and tools to warn of."""
    for index in range(count):
        n = index % 80
        days = {"type": "int" if n % 3 else "integer", "default": "7" if n % 5 == 0 else 7}
        offered = [tool(f"tides_{n % 20}", f"Tides {n % 20}.", port="string"), tool(days=days)]
        request = f"When is high tide at pier {n} over the next three days, please?"
        answer = [call(days="3" if n % 7 == 0 else 3)]
        yield chat(request, answer, offered, id=f"r{index % 100}")


def outcomes(source, folder):
    folder.mkdir()
    audited = callwright.audit(source, workers=1)
    fixed = callwright.audit(source, folder / "fixed.jsonl", fix=True, workers=1)
    callwright.dedup(source, folder / "unique.jsonl", workers=1)
    assert {"TOOL003", "CALL005", "SET001", "SET006"} <= audited.counts.keys()
    assert fixed.fixed["CALL005"] == audited.counts["CALL005"]
    assert len(read_jsonl(folder / "unique.jsonl")) == 80
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    return audited.findings, fixed.findings, fixed.fixed, files


@pytest.fixture(params=[(", ", ": "), (",", ":")], ids=["spaced", "compact"])
def source(request, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 8192)
    lines = (json.dumps(row, separators=request.param) + "\n" for row in flawed_rows())
    (path := tmp_path / "in.jsonl").write_text("".join(lines), "utf-8")
    return path


@pytest.mark.parametrize("room", [0, 2000])
def test_results_stay_the_same_when_tools_outnumber_the_caches(room, source, tmp_path, monkeypatch):
    expected = outcomes(source, tmp_path / "roomy")
    monkeypatch.setattr(tool_cache, "_opened", Memo(0))
    monkeypatch.setattr(native, "wrapped_tools", ToolCache(tools._wrapped_tool, room))
    monkeypatch.setattr(codec, "stored_tools", ToolCache(tool_cache.as_written, room))
    monkeypatch.setattr(validate, "_compiled", Memo(0))
    monkeypatch.setattr(validate, "_separate", Memo(0))
    monkeypatch.setattr(ids, "_KEYS_PER_TASK", 10)
    assert outcomes(source, tmp_path / "cramped") == expected


def test_results_stay_the_same_when_every_task_runs_twice(source, tmp_path, monkeypatch):
    expected = outcomes(source, tmp_path / "once")

    def twice(function, shard):
        function(shard)
        return function(shard)

    monkeypatch.setattr(Engine, "map", lambda _, f, shards: map(partial(twice, f), shards))
    assert outcomes(source, tmp_path / "twice") == expected


@pytest.mark.parametrize("more", [{}, {"strict": True}, {"output_schema": {"type": "string"}}])
@pytest.mark.parametrize("separators", [(", ", ": "), (",", ":")])
def test_a_tool_is_read_once_and_opens_to_what_was_read(more, separators):
    spec = tool(port="string")
    spec["function"] |= more
    text, read = msgspec.Raw(json.dumps(spec, separators=separators)), []
    cache = ToolCache(lambda text: read.append(text) or tools._wrapped_tool(text), 10_000)
    first, again = cache([text, text])
    expected = tools.read_tool(spec)
    assert len(read) == 1
    assert type(opened(again)) is callwright.Tool
    assert first == again == opened(again) == expected
    for fact in (*expected.__struct_fields__, "digest", "depth", "json", "properties", "required"):
        assert getattr(again, fact) == getattr(opened(again), fact) == getattr(expected, fact)


def test_users_get_whole_tools(source):
    records, seen = list(callwright.read(source)), []

    @plugins.rule("MINE001", "warning")
    def looks_at_tools(record):
        """Notes the tools."""
        seen.extend(record.tools)

    with plugins.use(looks_at_tools):
        callwright.audit(source, workers=1)
    stored = [codec.decode(encode(record)) for record in records]
    assert len(seen) == 2 * len(records)
    offered = [*seen, *(each for record in (*records, *stored) for each in record.tools)]
    assert {type(each) for each in offered} == {callwright.Tool}


def test_a_full_memo_stays_bounded_and_still_hits():
    memo, hits = Memo(100), 0
    for key in list(range(400)) * 5:
        hits += key in memo
        if key not in memo:
            assert memo.keep(key, str(key)) == str(key)
        assert len(memo) <= 100
    assert hits > 300  # evicting on every miss would give none


def test_a_full_memo_lets_in_a_value_in_frequent_use():
    memo = Memo(10)
    memo.keep("old", 1, size=10)
    for _ in range(100):
        memo.get("new") or memo.keep("new", 2, size=10)
    assert memo == {"new": 2}


_SPECS = st.sampled_from(
    [
        *(True, False, {}, {"type": "integer", "default": "7"}, {"type": "weekday"}),
        *({"enum": ["a", 1], "description": "One."}, {"$ref": "#/properties/a"}, {"title": 3}),
        {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]},
    ]
)
_NAMES = st.sampled_from(["a", "b", "description"])


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.dictionaries(_NAMES, _SPECS),
    st.lists(_NAMES | st.just(1), max_size=2),
    st.sampled_from(
        [
            *({}, {}, {}, {"type": "array"}, {"minProperties": 2}, {"description": 3}),
            *({"additionalProperties": True}, {"additionalProperties": False}, {"required": "a"}),
        ]
    ),
    st.dictionaries(_NAMES, st.sampled_from([1, "a", None, {"title": 1}]), max_size=2),
)
def test_arguments_judged_apart_get_the_verdict_of_the_whole(specs, required, more, arguments):
    schema = {"type": "object", "properties": specs, "required": required} | more
    offered = callwright.Tool("tides", "Tides.", schema)
    verdict = validate.schema_problem(offered), validate.check_call(offered, arguments)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(validate, "_separate", Memo(0))
        patch.setattr(validate, "_separately", lambda _: False)
        assert (
            validate.schema_problem(offered),
            validate.check_call(offered, arguments),
        ) == verdict
    if verdict == (None, []):
        jsonschema.Draft202012Validator.check_schema(schema)
        jsonschema.Draft202012Validator(schema).validate(arguments)


_KEYS = st.sampled_from([0, 1, 2**47, 2**48, 2**63, 2**63 + 1, 2**64 - 1])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(_KEYS, max_size=6), max_size=4), st.sampled_from([1, 5, 1000]))
def test_repeats_are_found_in_any_number_of_ranges(shards, per_task):
    holders = defaultdict(list)
    for row, key in enumerate(key for shard in shards for key in shard):
        holders[key].append(row)
    with pytest.MonkeyPatch.context() as patch, Engine(1) as engine:
        patch.setattr(ids, "_KEYS_PER_TASK", per_task)
        found = ids.repeats([np.array(shard, np.uint64) for shard in shards], engine)
    runs = [run.tolist() for run in np.split(found.rows, found.edges())[1:-1]]
    assert runs == [rows for _, rows in sorted(holders.items()) if len(rows) > 1]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(_KEYS, max_size=30), max_size=5))
def test_distinct_runs_are_ordered_by_hash_and_then_by_text(texts):
    pairs = [(key, owner) for owner, text in enumerate(texts) for key in text]
    hashes, owners = [key for key, _ in pairs], [owner for _, owner in pairs]
    found = Shingles(np.array(hashes, np.uint64), np.array(owners, np.int64)).distinct()
    assert list(zip(*(column.tolist() for column in found), strict=True)) == sorted(set(pairs))


@pytest.mark.parametrize("between", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("request_text", ["Hi", "Hi!"])
def test_glued_rows_are_parted_at_odd_and_even_offsets(tmp_path, between, request_text):
    path = write_jsonl(tmp_path / "in.jsonl", [chat(request_text, "Hello.", [])] * 5)
    path.write_bytes(path.read_bytes().replace(b"\n", between, 1))
    assert [record.origin.line for record in callwright.read(path)] == [1, 1, 2, 3, 4]
