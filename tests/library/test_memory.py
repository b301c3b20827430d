import datetime
import gc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import call, chat, read_jsonl, tool

import callwright
from callwright import Call, CallwrightError, Message, Record, Tool

datasets = pytest.importorskip("datasets")

AWKWARD = {"tiny": 1e-12, "sum": 0.1 + 0.2, "big": 2**70, "day": "2031-04-05", "n": "123", "e": {}}
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


def record(arguments, id="a"):
    answer = Message("assistant", None, (Call("f", arguments, "c1"),))
    return Record(id=id, tools=(Tool("f"),), messages=(Message("user", "Go."), answer))


@settings(max_examples=20)
@given(st.lists(st.dictionaries(st.text(), VALUES, max_size=3), max_size=3))
def test_a_dataset_gives_back_every_value_exactly(drawn):
    arguments = [AWKWARD, {"tiny": 1, "n": None}, *drawn]
    made = [record(each, f"r{n}") for n, each in enumerate(arguments)]
    back = list(callwright.from_dataset(callwright.to_dataset(made)))
    assert repr([r.gold_calls[0].arguments for r in back]) == repr(arguments)


def test_real_records_survive_a_dataset_that_is_shuffled_and_saved(shared, tmp_path):
    records = list(callwright.read(next((shared / "data").glob("nestful*"))))[:200]
    callwright.to_dataset(records).shuffle(seed=1).save_to_disk(tmp_path / "saved")
    loaded = datasets.load_from_disk(tmp_path / "saved")
    for dataset in (loaded, loaded.with_format("numpy"), loaded.to_iterable_dataset()):
        assert {r.id: r for r in callwright.from_dataset(dataset)} == {r.id: r for r in records}


def test_a_view_gives_only_its_own_rows_in_its_order():
    dataset = callwright.to_dataset(record({}, id) for id in "abc")
    assert [r.id for r in callwright.from_dataset(dataset.select([2, 0]))] == ["c", "a"]
    assert len(callwright.to_dataset([])) == 0


def test_the_padding_of_an_outside_dataset_is_removed():
    rows = [
        chat("Tides at Hull?", [call(port="Hull")], [tool(port="string")]),
        chat("Rain on day 3?", [call("rain", day=3)], [tool("rain", day="integer")]),
    ]
    dataset = datasets.Dataset.from_list(rows)
    assert dataset[0]["tools"][0]["function"]["parameters"]["properties"]["day"] is None
    assert [[*r.tools[0].properties] for r in callwright.from_dataset(dataset)] == [
        ["port"],
        ["day"],
    ]


def test_a_generator_is_an_input_for_any_verb_and_leaves_no_file(tmp_path):
    rows = (chat("Tides?", [call(port=3)], [tool(port="string")], id=id) for id in "ab")
    given = callwright.in_memory(rows, "tide-logs")
    assert not callwright.audit(given).passed
    assert callwright.dedup([given], tmp_path / "out.jsonl").written == 1
    assert read_jsonl(tmp_path / "out.jsonl")[0]["origin"]["source"] == "tide-logs"
    path = Path(given)
    del given
    gc.collect()
    assert not path.parent.exists()


def test_write_keeps_records_and_can_replace_the_file_that_they_came_from(tmp_path):
    path = tmp_path / "rows.jsonl"
    assert callwright.write([record(AWKWARD), record({})], path).written == 2
    first = path.read_bytes()
    callwright.write(callwright.read(path), path)
    assert path.read_bytes() == first
    assert [callwright.to_dict(r) for r in callwright.read(path)] == read_jsonl(path)
    assert len({row["id"] for row in read_jsonl(path)}) == 2
    assert callwright.write([], tmp_path / "none.jsonl").written == 0


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([record({}), record({"x": float("nan")})], r"row 2: messages\[1\].*arguments.x: .* nan"),
        ([{"meta": {"on": datetime.date(2031, 4, 5)}}], "meta.on: JSON has no date"),
        ([record({1: "a"})], "the key 1 is not a string"),
        ([record({"x": "\ud800"})], "surrogate"),
        ([Record(messages=({"role": "user"},))], "holds Tool and Message objects"),
        (["text"], "expected a Record or a dict"),
        (record({}), "Expected a list of rows"),
        ("rows.jsonl", "is a path"),
    ],
)
def test_what_json_would_alter_is_refused(rows, said, tmp_path):
    with pytest.raises(CallwrightError, match=said):
        callwright.write(rows, tmp_path / "out.jsonl")
    assert not (tmp_path / "out.jsonl").exists()
