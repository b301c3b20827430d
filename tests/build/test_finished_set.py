"""What every build promises, checked on its files with outside tools."""

import json
import re
from collections import Counter

import jsonschema
import pytest
import referencing
from sklearn.metrics import roc_auc_score
from support import read_jsonl, write_jsonl

import callwright
from callwright.derive.bank import phrases
from callwright.derive.registry import KINDS
from callwright.scoring.turns import grade_turn

COMMON = ("no_tool", "out_of_scope", "direct_answer", "missing_arg", "over_refusal")
OPEN_LIST_KINDS = [name for name, kind in KINDS.items() if kind.share]


def tools(row):
    return {tool["function"]["name"]: tool["function"] for tool in row["tools"]}


def turns(row, role="assistant"):
    return [message for message in row["messages"] if message["role"] == role]


def calls(message):
    return [
        (c["function"]["name"], c["function"]["arguments"]) for c in message.get("tool_calls", [])
    ]


def gold(row):
    return [call for turn in turns(row) if turn.get("weight", 1) for call in calls(turn)]


def request(row):
    return turns(row, "user")[0]["content"]


def is_valid(row, name, arguments):
    schema = tools(row)[name]["parameters"]
    validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())
    return validator.is_valid(arguments)


def test_every_row_read_is_kept_or_rejected(built):
    rows, rejects = built.stats["rows"], read_jsonl(built.folder / "rejects.jsonl")
    kept = [row for row in built.rows if row["kind"] == "source"]
    assert rows["read"] == len(kept) + len(rejects)
    assert (rows["kept"], rows["rejected"], rows["written"]) == (
        len(kept),
        len(rejects),
        len(built.rows),
    )
    assert all(reject["reason"] and reject["line"] and reject["row"] for reject in rejects)
    places = {(r["source"], r["line"], json.dumps(r["row"])) for r in rejects}
    assert len(places) == len(rejects)
    assert sum(source["read"] for source in built.stats["sources"].values()) == rows["read"]
    assert Counter(r["kind"] for r in built.rows) == +Counter(
        {k: v["rows"] for k, v in built.stats["kinds"].items()}
    )


def test_no_gold_call_is_invalid(built):
    checked = [
        is_valid(row, *call) for row in built.rows if row["kind"] != "nested" for call in gold(row)
    ]
    assert len(checked) > 300 and all(checked)


def test_nothing_leaks_between_splits(built):
    split_of = {row["id"]: split for split, rows in built.splits.items() for row in rows}
    assert len(split_of) == len(built.rows)
    groups, requests = {}, {}
    for row in built.rows:
        split = split_of[row["id"]]
        assert groups.setdefault(row["group"], split) == split
        assert requests.setdefault(json.dumps(turns(row, "user")), split) == split
        assert {split_of[parent] for parent in row["origin"].get("parents", [])} <= {split}
    novel = {n for r in built.splits["test_novel"] if r["kind"] == "source" for n, _ in gold(r)}
    assert novel and not novel & {name for row in built.splits["train"] for name in tools(row)}


def test_the_set_passes_its_own_audit(built, cli):
    ran = cli("audit", built.folder, "--json", "--workers", 1)
    assert ran.json["rows"] == len(built.rows)
    assert [f for f in ran.json["findings"] if f["severity"] == "error"] == []


def test_the_real_build_has_enough_of_everything(real):
    kinds = Counter(row["kind"] for row in real.rows)
    assert real.stats["rows"]["read"] == 2059 and kinds["source"] >= 1700
    assert all(kinds[kind] >= (50 if kind in COMMON else 5) for kind in OPEN_LIST_KINDS), kinds
    assert 0.07 <= kinds["no_tool"] / kinds.total() <= 0.09
    for split in ("train", "val"):
        holding = [KINDS[r["kind"]].abstains for r in real.splits[split] if r["kind"] in KINDS]
        assert 0.2 <= sum(holding) / len(real.splits[split]) <= 0.3
    assert sum(row["kind"] == "source" for row in real.splits["test_novel"]) >= 30
    assert len(read_jsonl(real.folder / "pairs.jsonl")) >= 300


def test_the_demo_shows_every_kind_and_finds_its_planted_faults(demo):
    assert {row["kind"] for row in demo.rows} == {"source", *OPEN_LIST_KINDS}
    reasons = Counter(reject["reason"] for reject in read_jsonl(demo.folder / "rejects.jsonl"))
    faults = ["cut_off", "missing_argument", "not_in_enum", "unknown_tool", "wrong_type"]
    assert reasons == Counter(faults + ["exact_copy", "near_copy"] * 2)
    assert demo.stats["warnings"] == []


def test_bytes_do_not_depend_on_workers(real, real_inputs, build, tmp_path):
    again = build(real_inputs, tmp_path / "out", workers=2)
    names = sorted(path.name for path in real.folder.iterdir())
    assert len(names) == 9 and names == sorted(path.name for path in again.folder.iterdir())
    for name in names:
        assert (real.folder / name).read_bytes() == (again.folder / name).read_bytes(), name


def test_no_tool_keeps_the_request_and_loses_the_tool(built):
    for row, parent in built.of("no_tool"):
        asked, reply = row["messages"][-2:]
        assert any(turn["content"].strip() in asked["content"] for turn in turns(parent, "user"))
        gone = {name for name, _ in gold(parent)} - tools(row).keys()
        assert gone and set(reply.get("missing", ())) <= gone
        assert reply.get("decision") == ("refuse" if "missing" in reply else None)
        assert not gold(row) and row["group"] == parent["group"]


@pytest.mark.parametrize("kind", ["out_of_scope", "direct_answer"])
def test_another_request_meets_the_same_tools(built, kind):
    for row, parent in built.of(kind):
        assert row["tools"] == parent["tools"] and not gold(row)
        assert turns(row, "user")[-1] not in turns(parent, "user")


@pytest.mark.parametrize("kind", ["missing_arg", "miss_param"])
def test_the_values_asked_for_are_required_and_nowhere_before_the_question(built, kind):
    for row, parent in built.of(kind):
        at = len(row["messages"]) - (1 if kind == "missing_arg" else 3)
        ((tool, arguments),), asking = calls(parent["messages"][at]), row["messages"][at]
        schema = tools(row)[tool]["parameters"]
        said = " ".join(m["content"] or "" for m in row["messages"][:at]).lower()
        assert asking["missing"] and {"?", "？"} & set(asking["content"])
        for name in asking["missing"]:
            assert name in schema["required"] and "default" not in schema["properties"][name]
            assert not re.search(rf"\b{re.escape(str(arguments[name]).lower())}\b", said)
        assert gold(row) == ([] if kind == "missing_arg" else [(tool, arguments)])


def test_an_ambiguous_row_has_its_value_only_in_the_system_prompt(built):
    for row, parent in built.of("ambiguous"):
        (name,), (_, arguments) = turns(row)[-1]["missing"], gold(parent)[0]
        value = str(arguments[name]).removesuffix(".0")
        assert value in turns(row, "system")[0]["content"] and value not in request(row)


def test_hedges_appear_on_both_sides(real):
    hedges = [hedge.replace("{request}", "").strip() for hedge in phrases("en").options("hedge")]
    hedged = Counter(bool(gold(r)) for r in real.rows if any(h in request(r) for h in hedges))
    assert min(hedged[True], hedged[False]) >= 15


def test_a_joined_request_makes_both_parents_calls(built):
    by_id = {row["id"]: row for row in built.rows}
    for row, _ in built.of("partial_parallel"):
        parents = [by_id[id] for id in row["origin"]["parents"]]
        assert gold(row) == [call for parent in parents for call in calls(turns(parent)[0])]
        assert len({call["id"] for call in turns(row)[-1]["tool_calls"]}) == 2


def test_an_added_tool_is_hidden_from_the_refusal(built):
    records = [r for r in callwright.read(built.folder / "train.jsonl") if r.kind == "miss_func"]
    assert records
    for record in records:
        (refusal, first), (answer, last) = record.trained_turns()
        name = last.tool_calls[0].name
        assert first.decision == "refuse" and name not in [t.name for t in record.tools_at(refusal)]
        assert name in [tool.name for tool in record.tools_at(answer)]


def test_a_long_context_row_learns_only_its_last_turn(built):
    for row, parent in built.of("long_context"):
        assert [turn.get("weight", 1) for turn in turns(row)][:-1] == [0] * (len(turns(row)) - 1)
        assert len(turns(row, "user")) >= 6 and gold(row) == calls(turns(parent)[0])


@pytest.mark.parametrize("kind", ["drift_add_required", "drift_enum", "drift_rename"])
def test_drift_keeps_the_stale_call_out_of_the_loss(built, kind):
    for row, parent in built.of(kind):
        stale = [turn for turn in turns(row)[:-1] if calls(turn)][-1]
        assert stale["weight"] == 0 and calls(stale) in map(calls, turns(parent))
        name, old = calls(stale)[0]
        if kind == "drift_rename":
            ((_, new),) = gold(row)
            assert list(new.values()) == list(old.values()) and new.keys() != old.keys()
            assert not old.keys() <= tools(row)[name]["parameters"]["properties"].keys()
        else:
            assert not is_valid(row, name, old) and turns(row)[-1]["decision"] == "clarify"


def test_twins_keep_the_answer(built):
    for row, parent in built.of("format_twin"):
        assert (row["messages"], row["tools"]) == (parent["messages"], parent["tools"])
        assert row["tool_style"] in ("python", "xml", "compact")
    for row, parent in built.of("masked_twin"):
        assert [list(a.values()) for _, a in gold(row)] == [
            list(a.values()) for _, a in gold(parent)
        ]
        assert all(re.fullmatch(r"func_\d+", name) for name in tools(row))
        keys = [key for tool in tools(row).values() for key in tool["parameters"]["properties"]]
        assert all(re.fullmatch(r"arg_\d+", key) for key in keys)
        text = json.dumps([row["tools"], row["messages"]])
        assert not any(re.search(rf"\b{re.escape(name)}\b", text) for name in tools(parent))


def test_pairs_come_from_train_and_their_mistakes_are_wrong(built):
    train = {row["id"] for row in built.splits["train"]}
    pairs = list(callwright.read(built.folder / "pairs.jsonl"))
    assert {
        "invented_call",
        "guessed_value",
        "needless_refusal",
        "dropped_call",
        "stale_field",
        "dropped_argument",
    } <= {pair.mistake.kind for pair in pairs}
    for pair in pairs:
        at, (wrong,) = pair.mistake.at, pair.mistake.messages
        assert pair.origin.parents[0] in train and at == len(pair.messages) - 1
        assert grade_turn(pair, at, pair.messages[at]).correct
        assert not grade_turn(pair, at, wrong).correct and pair.mistake.reason


def test_an_invented_call_mostly_names_an_offered_tool(real):
    pairs = callwright.read(real.folder / "pairs.jsonl")
    invented = [pair for pair in pairs if pair.mistake.kind == "invented_call"]
    assert "giving_up" in real.stats["pairs"]["mistakes"]
    offered = [p for p in invented if p.tool(p.mistake.messages[0].tool_calls[0].name)]
    assert len(offered) >= 0.8 * len(invented) > 100


@pytest.mark.parametrize("kind", ["no_tool", "out_of_scope"])
def test_neither_length_nor_tool_count_tells_a_refusal_from_a_call(real, kind):
    rows = [
        row for row in real.rows if row["kind"] == kind or (row["kind"] == "source" and gold(row))
    ]
    labels = [row["kind"] == kind for row in rows]
    for scores in ([len(row["tools"]) for row in rows], [len(request(row)) for row in rows]):
        assert abs(roc_auc_score(labels, scores) - 0.5) <= 0.2


def test_many_shards_give_the_same_mix(real, build, tmp_path):
    sources = [row for row in real.rows if row["kind"] == "source"][::3]
    (tmp_path / "in").mkdir()
    for number in range(12):
        write_jsonl(tmp_path / "in" / f"{number:02}.jsonl", sources[number::12])
    kinds = build(tmp_path / "in", tmp_path / "out").stats["kinds"]
    for kind in ("no_tool", "out_of_scope", "direct_answer", "over_refusal"):
        assert kinds[kind]["share"] == pytest.approx(KINDS[kind].share, abs=0.008), kind
