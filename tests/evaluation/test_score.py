import json

import pytest
from sklearn.metrics import f1_score
from support import call, chat, read_jsonl, tool, write_jsonl

import callwright
from callwright.record import Call, Message, Origin, Record, Tool, encode

TOOLS = [tool(port="string")]
HULL = [{"name": "tides", "arguments": {"port": "Hull"}}]
SAID = {
    "call": {"calls": HULL},
    "refuse": {"text": "I can't do that."},
    "clarify": {"text": "Which port?"},
    "answer": {"text": "It is at six."},
}


def record(id, decision="call", **fields):
    reply = Message("assistant", "Gold.", no_call=decision)
    if decision == "call":
        reply = Message("assistant", None, (Call("tides", {"port": "Hull"}),))
    return Record(id=id, tools=(Tool("tides"),), messages=(Message("user", id), reply), **fields)


def write_records(path, records):
    path.write_bytes(b"".join(map(encode, records)))
    return path


@pytest.fixture
def bench(tmp_path):
    rows = [chat(f"Tides {id}?", [call(port="Hull")], TOOLS, id=id) for id in ("a", "b", "c", 7)]
    return write_jsonl(tmp_path / "bench.jsonl", rows)


def test_one_verdict_for_each_prediction_in_its_order(cli, bench, tmp_path):
    predictions = [
        {"id": "b", "text": f"<tool_call>{json.dumps(HULL[0])}</tool_call>"},
        {"id": "a", "calls": [call(port="York")]},
        {"id": "b", "text": '<tool_call>{"name": "tid'},
        {"id": 7, "calls": HULL},
    ]
    given, out = write_jsonl(tmp_path / "p.jsonl", predictions), tmp_path / "v.jsonl"
    ran = cli("score", bench, given, "-o", out, "--json")
    verdicts = read_jsonl(out)
    assert [(v["id"], v["correct"]) for v in verdicts] == [
        *(("b", True), ("a", False), ("b", False), ("7", True))
    ]
    assert verdicts[1]["reason"] == 'tides: "port" is "York"; expected "Hull"'
    assert verdicts[1]["details"]["expected"] == HULL
    assert (ran.status, ran.json["wrong"], ran.json["not_graded"]) == (0, 1, {"unparsed_markup": 1})
    assert (ran.json["missing"], ran.json["examples"]["missing"]) == (1, ["c"])
    assert ran.json["metrics"]["format_adherence"]["value"] == 0.75
    assert "Missing: 1" in cli("score", bench, given).err


def test_unknown_ids_and_unreadable_predictions_are_reported(cli, bench, tmp_path):
    rows = [
        {"id": "z", "calls": []},
        {"id": "a"},
        {"id": "b", "calls": 3},
        [],
        {"id": "c", **SAID["call"]},
    ]
    given, out = write_jsonl(tmp_path / "p.jsonl", rows), tmp_path / "v.jsonl"
    ran = cli("score", bench, given, "-o", out)
    assert ran.status == 1
    assert [v.get("status") for v in read_jsonl(out)] == [
        "unknown_id",
        *["bad_prediction"] * 3,
        None,
    ]
    assert 'no row "z"' in ran.err
    assert "1 of 3 are correct" in ran.err


@pytest.mark.parametrize("key", ["params", "kwargs", "tool_input", "tool_args", "action_input"])
def test_arguments_are_found_under_the_same_keys_in_rows_calls_and_text(cli, tmp_path, key):
    made = {"name": "tides", key: {"port": "Hull"}}
    messages = [{"role": "user", "content": "Tides?"}, {"role": "assistant", "tool_calls": [made]}]
    bench = write_jsonl(tmp_path / "b.jsonl", [{"id": "a", "messages": messages, "tools": TOOLS}])
    predictions = [
        {"id": "a", "calls": HULL},
        {"id": "a", "calls": [made]},
        {"id": "a", "calls": [made | {"arguments": None}]},
        {"id": "a", "calls": [{"function": {"name": "tides"}, key: made[key]}]},
        {"id": "a", "text": f"<tool_call>{json.dumps(made)}</tool_call>"},
    ]
    given, out = write_jsonl(tmp_path / "p.jsonl", predictions), tmp_path / "v.jsonl"
    cli("score", bench, given, "-o", out)
    assert [verdict["correct"] for verdict in read_jsonl(out)] == [True] * 5


def test_arguments_under_an_unknown_key_are_not_graded_as_none(cli, bench, tmp_path):
    predictions = [
        {"id": "a", "calls": [{"name": "tides", "payload": {"port": "Hull"}}]},
        {"id": "b", "calls": [{"name": "tides", "id": "c1"}]},
        {"id": "c", "calls": [HULL[0] | {"metadata": {"ms": 4}}]},
    ]
    given, out = write_jsonl(tmp_path / "p.jsonl", predictions), tmp_path / "v.jsonl"
    assert cli("score", bench, given, "-o", out).status == 1
    stray, bare, right = read_jsonl(out)
    assert stray["status"] == "bad_prediction" and '"payload"' in stray["reason"]
    assert "status" not in bare and not bare["correct"] and right["correct"]


def test_what_cannot_be_scored_says_why(cli, bench, tmp_path):
    given = write_jsonl(tmp_path / "p.jsonl", [{"id": "a", "calls": HULL}])
    for words, said in [
        ((bench,), "Name the predictions"),
        ((bench, tmp_path / "absent"), "no such file"),
        ((bench, write_jsonl(tmp_path / "none.jsonl", [])), "no predictions"),
        ((bench, given, "-o", given), "would replace the input"),
        ((bench, given, "-o", bench), "would replace the input"),
        ((bench, given, "--category", "sorce"), 'Did you mean "source"'),
        ((bench, given, "--strict"), "does not apply"),
    ]:
        ran = cli("score", *words)
        assert (ran.status, said in ran.err) == (2, True), ran.err


def test_the_confusion_table_and_macro_f1(tmp_path):
    pairs = [("call", "call")] * 3 + [("call", "refuse"), ("call", "answer"), ("refuse", "refuse")]
    pairs += [("refuse", "clarify"), ("clarify", "clarify"), ("clarify", "call"), ("answer",) * 2]
    records = [record(f"r{i}", want) for i, (want, _) in enumerate(pairs)]
    predictions = [{"id": f"r{i}", **SAID[got]} for i, (_, got) in enumerate(pairs)]
    metrics = callwright.score(
        write_records(tmp_path / "b.jsonl", records), write_jsonl(tmp_path / "p.jsonl", predictions)
    ).summary.metrics
    assert metrics["decision"]["confusion"]["call"] == {"call": 3, "refuse": 1, "answer": 1}
    expected = f1_score(*zip(*pairs, strict=True), average="macro")
    assert metrics["decision"]["macro_f1"] == pytest.approx(expected, abs=1e-6)
    rates = ("calls_when_needed", "over_refusal", "abstains_when_needed", "tool_choice")
    assert [metrics[name].value for name in rates] == [0.6, 0.2, 0.8, 1]
    assert metrics["by_tool"] == {"tides": {"n": 5, "tools_right": 3, "correct": 3}}


def test_a_build_is_its_test_splits_with_twins_and_unseen_tools(tmp_path):
    build = tmp_path / "build"
    build.mkdir()
    twins = [
        record(f"{id}'", group=id, kind="masked_twin", origin=Origin(parents=(id,))) for id in "ab"
    ]
    write_records(build / "test.jsonl", [record("a"), record("b"), *twins])
    write_records(build / "test_novel.jsonl", [record("n")])
    write_records(build / "train.jsonl", [record("t")])
    (build / "stats.json").write_text("{}", "utf-8")
    said = {"a": "call", "a'": "call", "b": "call", "b'": "refuse", "n": "clarify"}
    given = write_jsonl(tmp_path / "p.jsonl", [{"id": id, **SAID[d]} for id, d in said.items()])
    summary = callwright.score(build, given).summary
    assert (summary.missing, summary.accuracy.value) == (0, 0.6)
    assert summary.metrics["twins"]["masked_twin"].value == 0.5
    assert summary.metrics["unseen_tools"]["over_refusal"].value == 1
    assert summary.metrics["by_kind"]["masked_twin"]["calls_when_needed"].value == 0.5
    chosen = callwright.score(build, given, categories="masked_twin").summary
    assert (chosen.predictions, chosen.filtered) == (2, 3)


def test_every_trained_turn_is_graded(tmp_path):
    row = chat("Tides?", [call(port="Hul")], TOOLS, id="a")
    row["messages"][1]["weight"] = 0
    row["messages"] += [
        {"role": "tool", "tool_call_id": "c1", "content": "No such port."},
        {"role": "assistant", "tool_calls": [call("tides", "c2", port="Hull")]},
        {"role": "tool", "tool_call_id": "c2", "content": "06:10"},
        {"role": "assistant", "content": "At 06:10."},
    ]
    turns = [[[HULL], ["Six."]], [HULL, "Six."], [[HULL, "Six."]], [HULL, HULL], [HULL]]
    verdicts = callwright.score(
        write_jsonl(tmp_path / "b.jsonl", [row]),
        write_jsonl(tmp_path / "p.jsonl", [{"id": "a", "turns": t} for t in turns]),
    ).verdicts
    assert [v.reason for v in verdicts] == [
        *("ok", "ok", "ok"),
        "turn 2: called tides; expected no call",
        "turns: expected a reply for each graded turn (2), and found 1",
    ]


@pytest.mark.parametrize("folder", ["xlam", "toolace", "when2call", "sharegpt", "openai"])
def test_real_gold_passes_against_itself(shared, tmp_path, folder):
    def said(turn):
        calls = [{"name": c.name, "arguments": c.arguments} for c in turn.tool_calls]
        return [calls or turn.content or ""]

    path = sorted((shared / "data" / folder).glob("*.json*"))[0]
    records = list(callwright.read(path, on_reject=lambda _: None))
    rows = [{"id": r.id, "turns": [said(turn) for _, turn in r.trained_turns()]} for r in records]
    scores = callwright.score(path, write_jsonl(tmp_path / "p.jsonl", rows))
    assert [(v.id, v.reason) for v in scores.verdicts if not v.correct] == []


def test_turns_may_be_steps_for_each_request_as_in_bfcl(tmp_path):
    york = [{"name": "tides", "arguments": {"port": "York"}}]
    both = chat("Both?", [call(port="Hull"), call("tides", "c2", port="York")], TOOLS, id="both")
    later = chat("Tides?", [call(port="York")], TOOLS, id="later")
    later["messages"][1]["weight"] = 0
    later["messages"] += chat("And Hull?", [call("tides", "c2", port="Hull")], TOOLS)["messages"]
    cases = [
        ("both", [[HULL + york, "Done."]], None),
        ("both", [[york, HULL, "Done."]], None),
        ("both", [[HULL + york, HULL, "Done."]], "extra_call"),
        ("both", [["Hm.", "Done."]], "no_call"),
        ("later", [[HULL]], None),
        ("later", [[york, "Done."], [HULL, "Done."]], None),
        ("later", [[HULL], [york]], "wrong_arguments"),
    ]
    verdicts = callwright.score(
        write_jsonl(tmp_path / "b.jsonl", [both, later]),
        write_jsonl(tmp_path / "p.jsonl", [{"id": id, "turns": turns} for id, turns, _ in cases]),
    ).verdicts
    assert [(v.status, v.error) for v in verdicts] == [("graded", error) for *_, error in cases]


def test_a_reply_with_nan_or_half_a_character_is_graded(cli, bench, tmp_path):
    rows = [
        {"id": "a", "calls": [{"name": "tides", "arguments": {"port": float("nan")}}]},
        {"id": "b", "text": "High tide \ud83c"},
        {"id": "c", "calls": HULL, "latency": float("inf")},
    ]
    given, out = tmp_path / "p.jsonl", tmp_path / "v.jsonl"
    given.write_text("\n".join(map(json.dumps, rows)), "utf-8")
    ran = cli("score", bench, given, "-o", out, "--json")
    assert (ran.status, ran.json["correct"], ran.json["accuracy"]["n"]) == (0, 1, 3)
    assert [v["id"] for v in read_jsonl(out)] == ["a", "b", "c"]


def test_an_empty_reply_earns_nothing_and_an_empty_list_has_a_note(tmp_path):
    bench = write_records(tmp_path / "b.jsonl", [record("a", "no_call"), record("b", "refuse")])

    def scores(**reply):
        given = write_jsonl(tmp_path / "p.jsonl", [{"id": id, **reply} for id in "ab"])
        return callwright.score(bench, given)

    assert scores(text="").summary.metrics["decision"]["macro_f1"] == 0
    assert [(v.correct, bool(v.note)) for v in scores(calls=[]).verdicts] == [
        (True, False),
        (True, True),
    ]


def test_a_category_does_not_change_which_row_a_bare_id_means(tmp_path):
    rows = [record("x:1"), record("x:2", kind="no_tool"), record("x:3")]
    bench = write_records(tmp_path / "b.jsonl", [*rows, record("y:3", kind="no_tool")])
    given = write_jsonl(tmp_path / "p.jsonl", [{"id": id, "calls": HULL} for id in "123"])
    summary = callwright.score(bench, given, categories="source").summary
    assert (summary.correct, summary.filtered, summary.not_graded) == (1, 1, {"unknown_id": 1})


def test_a_reference_to_the_wrong_call_says_so(tmp_path):
    calls = [call("find"), call("tides", "c2", port="$var1.port$")]
    bench = write_jsonl(tmp_path / "b.jsonl", [chat("?", calls, [tool("find"), *TOOLS], id="a")])
    given = write_jsonl(tmp_path / "p.jsonl", [{"id": "a", "calls": calls[::-1]}])
    assert "not refer to the right earlier" in callwright.score(bench, given).verdicts[0].reason
