"""Logged requests become conversations in which each turn is trained once."""

import gzip
import json
from collections import Counter
from random import Random

import pytest
from formats.layouts import REPLY, RESULT, USER, WRAPPED, read_rows, turn
from formats.logged import FINAL, STEPS, body, pair
from hypothesis import given
from hypothesis import strategies as st
from support import call, read_jsonl, tool, write_jsonl

import callwright
from callwright.dataset import log_detection
from callwright.dataset.shards import shards
from callwright.dataset.sources import find_sources

pytestmark = pytest.mark.filterwarnings("ignore::callwright.errors.InputWarning")

MORE, DONE = turn("user", "And Wick?"), turn("assistant", "At 07:00.")


def requests(messages, tools=(WRAPPED,), plain=False):
    ends = [n for n, message in enumerate(messages) if message["role"] == "assistant"]
    if plain:
        return [body(messages[: n + 1], tools) for n in ends]
    return [pair(messages[:n], messages[n], tools) for n in ends]


def trained(records):
    """How often each turn is trained, with all that comes before it."""

    def seen(m):
        return m.role, m.content or "", json.dumps([(c.name, c.arguments) for c in m.tool_calls])

    return Counter(
        tuple(map(seen, record.messages[: index + 1]))
        for record in records
        for index, _ in record.trained_turns()
    )


def scatter(folder, rows, files, seed=0):
    rows = list(rows)
    Random(seed).shuffle(rows)
    folder.mkdir(exist_ok=True)
    for number in range(min(files, len(rows))):
        write_jsonl(folder / f"part-{number}.jsonl", rows[number::files])
    return folder


def stitch(folder, rows, **options):
    records, rejects = read_rows(folder, rows, **options)
    assert not rejects
    return records


@pytest.mark.parametrize("plain", [True, False])
def test_real_dialogues_stitch_back_to_the_same_turns(shared, tmp_path, plain):
    runs = json.loads(
        gzip.decompress((shared / "data/tau_bench/gpt-4o-airline.json.gz").read_bytes())
    )
    dialogues = [body(run["traj"]) for run in runs[::2]]
    dialogues += read_jsonl(shared / "data/openai/zava_retail_sft.jsonl")
    whole = write_jsonl(tmp_path / "whole.jsonl", dialogues)
    rows = [row for d in dialogues for row in requests(d["messages"], d["tools"], plain)]
    stitched = list(callwright.read(scatter(tmp_path / "log", rows, 5), on_reject=pytest.fail))
    assert trained(stitched) == Counter(set(trained(callwright.read(whole, format="openai"))))
    assert len(stitched) <= len(dialogues)


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=4), min_size=1, max_size=6),
    st.integers(1, 4),
)
def test_any_tree_of_branches_trains_each_turn_once(tmp_path_factory, paths, files):
    def step(choice):
        reply = turn("assistant", f"Answer {choice}.")
        return [USER, reply] if choice else [MORE, REPLY, RESULT, reply]

    folder = tmp_path_factory.mktemp("tree")
    dialogues = [[message for choice in path for message in step(choice)] for path in paths]
    whole = write_jsonl(folder / "whole.jsonl", map(body, dialogues))
    log = scatter(folder / "log", (row for d in dialogues for row in requests(d)), files)
    records = list(callwright.read(log))
    assert trained(records) == Counter(set(trained(callwright.read(whole, format="openai"))))
    leaves = {tuple(p) for p in paths if not any(q != p and q[: len(p)] == p for q in paths)}
    assert len(records) == len(leaves)


def test_retries_stay_apart_in_one_group(tmp_path):
    first, second = stitch(tmp_path, [pair(*STEPS[0]), pair(*STEPS[1]), pair(STEPS[1][0], DONE)])
    assert first.group == second.group
    assert len(first.gold_calls) + len(second.gold_calls) == 1


@pytest.mark.parametrize("bad", [FINAL, DONE])
def test_a_shared_turn_is_trained_in_the_branch_that_succeeded(tmp_path, bad):
    ends = [pair(STEPS[1][0], reply, reward=int(reply is not bad)) for reply in (FINAL, DONE)]
    records = stitch(tmp_path, [pair(*STEPS[0]), *ends])
    assert {r.outcome.reward: len(r.gold_calls) for r in records} == {1: 1, 0: 0}


def test_history_may_lose_reasoning_text_and_ids(tmp_path):
    said = {"role": "assistant", "content": "Looking.", "reasoning_content": "Ask the tool."}
    said["tool_calls"] = [call("tides", "other", port="Hull")]
    (record,) = stitch(tmp_path, [pair([USER], said), pair(*STEPS[1])])
    made = record.messages[1]
    assert (made.content, made.reasoning_content) == ("Looking.", "Ask the tool.")
    assert made.tool_calls[0].id == record.messages[2].tool_call_id


def test_each_turn_is_trained_under_the_prompt_that_it_had(tmp_path):
    rows = [
        pair([turn("system", "It is 09:00."), USER], REPLY),
        pair([turn("system", "It is 09:01."), USER, REPLY, RESULT], FINAL),
        pair([turn("system", "It is 09:01."), RESULT, FINAL, MORE], DONE),  # a sliding window
    ]
    records = stitch(tmp_path, rows)
    assert [[n for n, _ in record.trained_turns()] for record in records] == [[2], [4], [4]]


def test_tools_that_are_added_are_revealed_and_others_split_the_record(tmp_path):
    extra = tool("moon", "The moon's phase.")
    (grown,) = stitch(tmp_path, [pair(*STEPS[0]), pair(*STEPS[1], [WRAPPED, extra])])
    assert [len(grown.tools_at(index)) for index, _ in grown.trained_turns()] == [1, 2]
    (unlisted,) = stitch(tmp_path, [pair(*STEPS[0]), pair(*STEPS[1], [])])
    assert len(unlisted.tools) == 1
    swapped = stitch(tmp_path, [pair(*STEPS[0]), pair(*STEPS[1], [extra])])
    assert [(r.tools[0].name, len(r.gold_calls)) for r in swapped] == [("tides", 1), ("moon", 0)]


def dataset(count):
    asked = (turn("user", f"Tides at port {n}?") for n in range(count))
    return [body([request, REPLY, RESULT, FINAL]) for request in asked]


def test_a_dataset_is_not_taken_for_a_log(tmp_path):
    rows = dataset(6)
    rows += [rows[0], body(rows[1]["messages"][:2])]
    assert [r.origin.format for r in stitch(tmp_path, rows)] == ["openai"] * 8
    growing = requests([USER, REPLY, RESULT, FINAL], plain=True)
    assert len(stitch(tmp_path, growing, format="openai")) == 2
    assert len(stitch(tmp_path, [row | {"id": str(n)} for n, row in enumerate(growing)])) == 2
    masked = body([USER, REPLY | {"weight": 0}, RESULT, FINAL])
    assert len(stitch(tmp_path, [growing[0], masked])) == 2


def test_a_dataset_beside_a_log_is_left_as_it_is(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", dataset(9))
    write_jsonl(tmp_path / "b.jsonl", requests([USER, REPLY, RESULT, FINAL], plain=True))
    formats = Counter(record.origin.format for record in callwright.read(tmp_path))
    assert formats == {"openai": 9, "chat-log": 1}


@pytest.mark.parametrize(
    ("train", "test"), [("train", "test"), ("sft_train", "sft_test"), ("rows", "held-out")]
)
def test_a_test_split_is_never_merged_into_the_training_split(tmp_path, train, test):
    short, long = requests([USER, REPLY, RESULT, FINAL], plain=True)
    write_jsonl(tmp_path / f"{train}.jsonl", [long])
    write_jsonl(tmp_path / f"{test}.jsonl", [short])
    assert len(list(callwright.read(tmp_path))) == 2


def test_a_log_larger_than_the_sample_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(log_detection, "_SAMPLE_BYTES", 1)
    padded = [[turn("system", "Be brief. " * 400), *row["messages"]] for row in dataset(400)]
    log = scatter(tmp_path / "log", (r for d in padded for r in requests(d, plain=True)), 1)
    assert len(list(callwright.read(log))) == 400


def test_every_verb_sees_the_conversations_on_any_number_of_workers(tmp_path, cli):
    rows = [row for d in dataset(40) for row in requests(d["messages"], plain=True)]
    log = scatter(tmp_path / "log", rows, 50)
    assert cli("stats", log, "--json").json["rows"] == 40
    assert cli("audit", log, "--json").json["rows"] == 40
    for workers in (1, 2):
        ran = cli("convert", log, "-o", tmp_path / f"{workers}.jsonl", "--workers", workers)
        assert ran.status == 0
        assert "80 logged requests were stitched into 40 conversations" in ran.err
    assert (tmp_path / "1.jsonl").read_bytes() == (tmp_path / "2.jsonl").read_bytes()
    again = scatter(tmp_path / "again", rows, 3, seed=1)
    assert {r.id for r in callwright.read(again)} == {
        r["id"] for r in read_jsonl(tmp_path / "1.jsonl")
    }


def test_many_small_files_share_a_shard_and_keep_their_names(tmp_path, cli):
    rows = dataset(60)
    (tmp_path / "in").mkdir()
    for number, row in enumerate([*rows, rows[7]]):
        write_jsonl(tmp_path / f"in/{number:02}.json", [row])
    assert len(list(shards(find_sources(tmp_path / "in")))) == 1
    assert [r.origin.source for r in callwright.read(tmp_path / "in")][58:] == ["58", "59", "60"]
    assert cli("dedup", tmp_path / "in", "-o", tmp_path / "out.jsonl").status == 0
    assert read_jsonl(tmp_path / "out.rejects.jsonl")[-1]["file"].endswith("60.json")
    findings = cli("audit", tmp_path / "in", "--json").json["findings"]
    assert any(
        found["file"].endswith("60.json") and "07.json" in found["message"] for found in findings
    )
