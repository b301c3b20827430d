import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from doc_commands import SAMPLE, run_page
from hypothesis import given
from hypothesis import strategies as st
from mock_server import MockServer, Response, failure, last_user_text
from support import ROOT, call, chat, read_jsonl, tool, write_jsonl
from teacher import Teacher, block, role_of

import callwright
from callwright.envs import restart
from callwright.synthesis.agents import TEXT, read_answer, read_entries, shape
from callwright.synthesis.briefs import CASES

MCP_SERVER = Path(__file__).with_name("synth_mcp_server.py")
FILES = ("records.jsonl", "rejects.jsonl", "turns.jsonl", "coverage.json")
KEY = "sk-proj-" + "Zq7vT2mXc9Lw4Rb8Nd3Hk6Yp1Gs5Fj0UaEoViBtC"
HARBOUR = [
    tool("tides", "Give the tide times at a port.", port="string"),
    tool("berth.book", "Book a berth.", ["ship"], ship="string", size={"enum": ["small", "big"]}),
    tool("crew", "List the crew of a ship.", ship="string"),
    tool("fuel", "Order fuel.", litres="integer"),
    tool("wind", "Forecast the wind.", coast="string"),
    tool("pilot", "Send for a pilot.", channel="string"),
]


@pytest.fixture
def tools(tmp_path):
    (path := tmp_path / "harbour.json").write_text(json.dumps(HARBOUR), "utf-8")
    return path


@pytest.fixture
def server():
    with MockServer(Teacher()) as server:
        yield server


@pytest.fixture
def synth(cli, server, tmp_path):
    def run(*words, out="out"):
        return cli("synth", *words, "--model", "m", "--base-url", server.url, "-o", tmp_path / out)

    return run


def calls_of(row):
    return [c["function"] for m in row["messages"] for c in m.get("tool_calls", ())]


def contents(folder):
    return {name: (folder / name).read_bytes() for name in FILES}


def test_short_examples_cover_the_petstore_and_feed_build(synth, cli, shared, tmp_path):
    petstore = shared / "data/openapi/petstore3.yaml"
    ran = synth(petstore, "--rows", 330, "--short", 1, "--json")
    assert ran.status == 0 and ran.json["kept"] == 330
    shares = ran.json["coverage"]["shares"]
    assert shares["tools"] == {"covered": 19, "total": 19}
    assert all(share["covered"] >= 0.8 * share["total"] for share in shares.values())
    assert ran.json["coverage"]["parallel_turns"] > 5


def test_rows_look_like_production_and_teach_every_decision(synth, cli, server, tools, tmp_path):
    own = tool("moor", "Moor.", ship="string", quay="string", ropes={"enum": [1, 2, 3]})
    tools.write_text(json.dumps([*HARBOUR, own]), "utf-8")
    system = "You run a {harbour}."
    ran = synth(tools, "--rows", 100, "--short", 0.96, "--system", system, "--json")
    assert set(ran.json["cases"]) == {*CASES, "dialogue"} and ran.json["cases"]["dialogue"] == 4
    rows = list(callwright.read(tmp_path / "out/records.jsonl"))
    given = json.loads(tools.read_bytes())
    assert all([t.to_dict() for t in row.tools] == given for row in rows)
    assert {(row.kind, row.messages[0].content) for row in rows} == {("synth", system)}
    turns = [turn for row in rows for _, turn in row.trained_turns()]
    assert {turn.decision for turn in turns} == {"call", "clarify", "refuse", "answer"}
    assert all(turn.reasoning_content for turn in turns)
    assert [v["at"] for v in rows[-1].meta["synth"]["turns"]] == [2, 4, 6, 8]
    assert len({r["messages"][0]["content"].partition("</tools>")[0] for r in server.requests}) == 1
    assert len(server.requests) < 0.3 * len(rows)

    built = cli("build", tmp_path / "out/records.jsonl", "-o", tmp_path / "set", "--workers", 1)
    train = callwright.read(tmp_path / "set/train.jsonl")
    assert built.status == 0
    assert {"refuse", "clarify"} <= {r.messages[-1].decision for r in train if r.kind == "synth"}


def test_the_second_pass_is_blind(synth, server, tools):
    assert synth(tools, "--rows", 30, "--short", 0.8).status == 0
    for request in (r for r in server.requests if role_of(r) == "decide"):
        shown = [
            line["turns"] for line in block(request["messages"][0]["content"], "conversations")
        ]
        assert all(turns[-1]["role"] != "assistant" for turns in shown)
        assert len({turns[0]["text"] for turns in shown}) == len(shown)
        assert "<briefs>" not in request["messages"][0]["content"]


def test_a_short_example_is_cheap_on_35_real_tools(synth, server, shared, tmp_path):
    callwright.tools(shared / "data/mcp", path := tmp_path / "all.json", workers=1)
    named = {each["function"]["name"]: each for each in json.loads(path.read_bytes())}
    path.write_text(json.dumps(list(named.values())[:35]), "utf-8")
    words = (path, "--rows", 120, "--short", 1, "--json")
    estimate = synth(*words, "--dry-run").json
    assert not server.requests and not (tmp_path / "out").exists()
    assert synth(*words).json["kept"] == 120
    sent = sum(len(r["messages"][0]["content"].encode()) for r in server.requests) / 4
    assert sent / 120 < 2000 and len(server.requests) / 120 < 0.5
    assert 0.7 < estimate["prompt_tokens"] / sent < 1.3
    assert 0.7 < estimate["requests"] / len(server.requests) < 1.3


def test_a_catalogue_over_the_budget_is_offered_in_parts_that_fit(synth, tmp_path):
    many = [tool(f"gauge_{n % 70}", f"Read gauge {n}.", unit="string") for n in range(80)]
    (path := tmp_path / "t.json").write_text(json.dumps(many), "utf-8")
    assert synth(path, "--rows", 30, "--short", 1, "--tool-budget", 500).status == 0
    rows = list(callwright.read(tmp_path / "out/records.jsonl"))
    assert all(sum(len(t.json) // 4 for t in row.tools) <= 500 for row in rows)
    assert all(len({t.name for t in row.tools}) == len(row.tools) > 5 for row in rows)


def test_examples_and_languages_set_the_style(synth, server, tools, tmp_path):
    row = chat("tides 4 hull pls", [call("tides", port="HULL")], HARBOUR)
    row["messages"].insert(0, {"role": "system", "content": "Be brief."})
    own = ("--examples", write_jsonl(tmp_path / "own.jsonl", [row]))
    ran = synth(tools, "--rows", 30, "--short", 1, *own, "--language", "es", "--language", "Hindi")
    assert ran.status == 0
    assert all("tides 4 hull pls" in r["messages"][0]["content"] for r in server.requests)
    assert "Write in Spanish" in server.requests[0]["messages"][0]["content"]
    rows = list(callwright.read(tmp_path / "out/records.jsonl"))
    assert {(r.language, r.messages[0].content) for r in rows} == {
        ("es", "Be brief."),
        ("hi", "Be brief."),
    }


def test_what_is_deprecated_is_offered_and_never_taught(synth, tmp_path):
    old = tool("old_tides", "DEPRECATED: use tides.", port="string")
    new = tool(
        "tides", "Tides.", ["port"], port="string", zone={"type": "string", "deprecated": True}
    )
    (path := tmp_path / "t.json").write_text(json.dumps([old, new]), "utf-8")
    assert synth(path, "--rows", 24, "--short", 0.9).status == 0
    rows = list(callwright.read(tmp_path / "out/records.jsonl"))
    assert {(c.name, *c.arguments) for row in rows for c in row.gold_calls} == {("tides", "port")}
    assert {len(row.tools) for row in rows} == {2}


def test_a_tool_that_requires_nothing_is_often_called_with_nothing(synth, tmp_path):
    ships = tool("list_ships", "List the ships.", [], flag="string", owner="string")
    (path := tmp_path / "t.json").write_text(json.dumps([ships]), "utf-8")
    assert synth(path, "--rows", 96, "--short", 1).status == 0
    rows = callwright.read(tmp_path / "out/records.jsonl")
    sizes = Counter(len(c.arguments) for row in rows for c in row.gold_calls)
    assert sizes[0] > 0.3 * sizes.total() and sizes[2]


def test_the_stored_teacher_replies_still_answer_the_briefs(shared, tmp_path):
    script, folder = ROOT / "benchmarks/synthesis.py", tmp_path / "runs"
    reader = script.with_name("teacher_replies") / "reader.jsonl"
    sgd = shared / "data/catalogs/sgd/tools.json"
    for words in (["replay", folder, "--sgd", sgd], ["score", folder, reader]):
        ran = subprocess.run([sys.executable, script, *words], capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
    assert ran.stdout == "100 of 100 agree\n"


def test_secrets_reach_neither_the_teacher_nor_the_rows(synth, server, tools, tmp_path):
    words = (tools, "--rows", 2, "--short", 1, "--system", f"The key is {KEY}.")
    ran = synth(*words, "--json")
    assert ran.json["privacy"]["replaced"] == {"credential": 1}
    assert KEY not in json.dumps(server.requests) + str(contents(tmp_path / "out"))
    synth(*words, "--keep-secrets", out="kept")
    assert KEY in (tmp_path / "kept/records.jsonl").read_text("utf-8")

    improved = callwright.improve(
        tmp_path / "kept/records.jsonl", tmp_path / "better", model="m", base_url=server.url
    )
    assert improved.kept == improved.privacy.replaced["credential"] == 2
    assert KEY not in json.dumps(server.requests[-1]) + (improved.output / FILES[0]).read_text()


def test_a_key_in_a_live_result_reaches_no_model(synth, server, tmp_path):
    pytest.importorskip("mcp")
    command = shlex.join([sys.executable, str(MCP_SERVER), str(tmp_path / "calls.jsonl"), KEY])
    ran = synth("--mcp", command, "--rows", 1, "--short", 0, "--json")
    assert ran.status == 0 and ran.json["privacy"]["replaced"]["credential"]
    sent = json.dumps(server.requests)
    assert "logged in with sk-proj-" in sent
    assert KEY not in sent + str(contents(tmp_path / "out"))


def test_a_key_in_the_extra_fields_goes_to_its_own_server_alone(synth, server, tools, tmp_path):
    with MockServer(server.script) as other:
        words = ("--extra", json.dumps({"api_key": KEY}), "--judge-model", f"j@{other.url}")
        for _ in range(2):
            assert synth(tools, "--rows", 2, "--short", 1, *words).status == 0
    assert [request["api_key"] for request in server.requests] == [KEY]
    assert other.requests and KEY not in json.dumps(other.requests)
    assert not any(KEY in path.read_text("utf-8") for path in (tmp_path / "out").iterdir())


def test_coverage_reaches_nested_enums(synth, tmp_path):
    leg = {"type": "object", "properties": {"by": {"enum": ["sea", "air"]}}}
    listed = [tool("ship", "Ship it.", note="string", legs={"type": "array", "items": leg})]
    (path := tmp_path / "t.json").write_text(json.dumps(listed), "utf-8")
    for rows, covered in ((1, 1), (8, 2)):
        ran = synth(path, "--rows", rows, "--short", 1)
        table = json.loads((tmp_path / "out/coverage.json").read_bytes())["by_tool"]["ship"]
        assert sum(map(bool, table["enum_values"]["legs[].by"].values())) == covered
        assert f"enum values {covered} 2" in " ".join(ran.err.split())


def test_each_agent_has_its_model_and_sees_only_its_part(synth, server, tools, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-first-server")
    with MockServer(Teacher()) as other:
        models = ("--user-model", "u", "--tool-model", "t", "--judge-model", f"j@{other.url}")
        assert synth(tools, "--rows", 2, "--short", 0, *models).status == 0
    assert {(role_of(r), r["model"]) for r in server.requests + other.requests} == {
        *(("intent", "u"), ("user", "u"), ("assistant", "m"), ("tool", "t")),
        *(("judge_dialogue", "j"), ("judge_turn", "j")),
    }
    assert {(r["model"], r["temperature"]) for r in other.requests} == {("j", 0)}
    assert not any("Authorization" in headers for headers in other.headers)
    seen = dict.fromkeys(("assistant", "user", "tool"), "")
    for request in server.requests:
        seen[role_of(request)] = seen.get(role_of(request), "") + json.dumps(request)
    assert "SECRET-GOAL" not in seen["assistant"] and "-FACT" not in seen["assistant"]
    assert "USER-FACT" in seen["user"] and "HIDDEN-FACT" not in seen["user"]
    assert "HIDDEN-FACT" in seen["tool"] and "berth.book" not in seen["assistant"]


def test_a_null_in_extra_wins_for_every_role(synth, server, tools):
    words = ("--rows", 2, "--role-play", "--judge-model", "j", "--extra", '{"temperature": null}')
    assert synth(tools, *words).status == 0
    assert {r["model"] for r in server.requests} == {"m", "j"}
    assert not any("temperature" in request for request in server.requests)


def test_a_folder_of_the_first_release_keeps_its_rows_and_can_be_extended(synth, server, tmp_path):
    stored = ROOT / "tests/stored/0.1.0"
    shutil.copytree(stored / "synth", tmp_path / "out")
    earlier = (stored / "synth/records.jsonl").read_bytes()
    assert synth(stored / "tools.json", "--rows", 4).status == 0
    assert not server.requests and (tmp_path / "out/records.jsonl").read_bytes() == earlier
    assert synth(stored / "tools.json", "--rows", 6, "--json").json["kept"] == 6
    assert (tmp_path / "out/records.jsonl").read_bytes().startswith(earlier)


def test_the_bytes_do_not_depend_on_concurrency_and_more_rows_extend_a_run(synth, tools, tmp_path):
    synth(tools, "--rows", 6, "--concurrency", 1, out="one")
    synth(tools, "--rows", 3)
    ran = synth(tools, "--rows", 6, "--json")
    assert contents(tmp_path / "out") == contents(tmp_path / "one")
    assert ran.json["usage"]["cached"] > 0
    assert synth(tools, "--rows", 6, "--json").json["usage"]["requests"] == 0


def test_a_run_killed_again_and_again_repeats_no_finished_request(synth, server, tools, tmp_path):
    synth(tools, "--rows", 4, out="whole")
    whole, teacher, answered = Counter(map(json.dumps, server.requests)), server.script, Counter()
    stops, reached = [1, whole.total() - 2], threading.Event()

    def script(request):
        if stops and answered.total() == stops[0]:
            reached.set()
            return Response({}, delay=30)
        answered[json.dumps(request)] += 1
        return teacher(request)

    server.script = script
    words = [tools, "--rows", "4", "--model", "m", "--base-url", server.url, "-o", tmp_path / "out"]
    while stops:
        with subprocess.Popen(
            [sys.executable, "-m", "callwright", "synth", *words, "--concurrency", "1"],
            env=os.environ | {"PYTHONHASHSEED": str(stops[0])},
        ) as child:
            in_time = reached.wait(60)
            child.kill()
        assert in_time
        reached.clear()
        del stops[0]
    with (tmp_path / "out/replies.jsonl").open("ab") as replies:
        replies.write(b'{"callwright_reply":1,"key":"cut sho')
    assert synth(tools, "--rows", 4).status == 0
    assert answered == whole
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_a_budget_stops_the_run_cleanly_and_the_same_command_goes_on(synth, tools, tmp_path):
    synth(tools, "--rows", 30, "--short", 1, out="whole")
    words = (tools, "--rows", 30, "--short", 1, "--concurrency", 1, "--token-budget", 30, "--json")
    runs = [synth(*words) for _ in range(3)]
    assert all(ran.json["usage"]["requests"] == 2 for ran in runs)
    endings = [(ran.status, ran.json["ending"]) for ran in runs]
    assert endings == [(1, "budget"), (0, "budget"), (0, "done")]
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_a_server_that_stops_serving_costs_no_finished_row(synth, server, tools, tmp_path):
    synth(tools, "--rows", 3)
    before = (tmp_path / "out/records.jsonl").read_bytes()
    server.script = [failure(402)]
    ran = synth(tools, "--rows", 90)
    assert ran.status == 2 and "30 rows are finished" in ran.err
    assert set(before.splitlines()) < set(
        (tmp_path / "out/records.jsonl").read_bytes().splitlines()
    )


def test_an_unfinished_rerun_leaves_the_earlier_rows(synth, server, tools, tmp_path):
    synth(tools, "--rows", 3)
    before = contents(tmp_path / "out")
    ran = synth(tools, "--rows", 3, "--judge-model", "another", "--batch")
    assert ran.status == 2 and "keeps its earlier 3 rows" in ran.err
    assert contents(tmp_path / "out") == before


def test_a_judge_that_stops_serving_stops_the_other_models(synth, server, tools):
    with MockServer([failure(402)]) as other:
        words = ("--short", 1, "--concurrency", 1, "--judge-model", f"j@{other.url}")
        assert synth(tools, "--rows", 500, *words).status == 2
    assert len(server.requests) == 1


def test_no_yield_exits_1_with_the_commonest_reason(synth, server, tools):
    server.script = ["Blah."]
    ran = synth(tools, "--rows", 2000)
    assert ran.status == 1 and "The commonest reason is unreadable_answer" in ran.err
    assert len(server.requests) == 6


def test_a_sort_of_row_that_always_fails_stops_the_run_and_says_why(synth, server, tools):
    teacher = server.script
    server.script = lambda r: (
        failure(400, "No.") if r["messages"][-1]["role"] == "tool" else teacher(r)
    )
    ran = synth(tools, "--rows", 2, "--role-play")
    assert (
        ran.status == 1 and "none of 24 dialogues passed" in ran.err and "HTTP 400: No." in ran.err
    )


def test_an_environment_answers_with_results_that_replay(synth, server, tmp_path):
    assert synth("--environment", "shop", "--rows", 3, "--short", 0).status == 0
    assert not {"tool", "other"} & set(map(role_of, server.requests))
    for record in callwright.read(tmp_path / "out/records.jsonl"):
        world = restart(record)
        results = [world.call(call.name, call.arguments).text for call in record.gold_calls]
        assert results and results == [m.content for m in record.messages if m.role == "tool"]


def test_a_live_server_runs_only_what_is_allowed_and_only_once(synth, server, cli, tmp_path):
    pytest.importorskip("mcp")
    log = tmp_path / "calls.jsonl"
    live = ("--mcp", shlex.join([sys.executable, str(MCP_SERVER), str(log)]), "--rows", 12)
    ran = synth(*live)
    assert ran.status == 0 and "need --allow: kiln.fire" in ran.err
    assert {name for name, _ in read_jsonl(log)} == {"kiln.list", "kiln.heat", "kiln.load"}
    assert "kiln.fire" not in (tmp_path / "out/records.jsonl").read_text("utf-8")
    rows = read_jsonl(tmp_path / "out/records.jsonl")
    results = {m["content"] for row in rows for m in row["messages"] if m["role"] == "tool"}
    assert "kiln.heat says 640" in results
    assert (
        cli("build", tmp_path / "out/records.jsonl", "-o", tmp_path / "set", "--workers", 1).status
        == 0
    )
    assert "synth" in {row["kind"] for row in read_jsonl(tmp_path / "set/train.jsonl")}

    teacher = server.script

    def careless(request):
        scraps = role_of(request) == "assistant" and "scrap" in request["messages"][-1]["content"]
        return [("pot_scrap", {"pot_id": 987654})] if scraps else teacher(request)

    server.script = careless
    more = (
        *live,
        "--allow",
        "kiln.fire",
        "--allow",
        "pot.scrap",
        "--short",
        0,
        "--rows",
        4,
        "--json",
    )
    account = synth(*more, out="more").json
    made = read_jsonl(log)
    assert {name for name, _ in made} & {"kiln.fire", "pot.scrap"} == {"kiln.fire"}
    assert "unsafe_call" in account["rejected"] | account["turns"]
    assert synth(*more, out="more").json["usage"]["requests"] == 0
    assert read_jsonl(log) == made


@pytest.fixture
def failed_run(tmp_path):
    """A run that is wrong on ``tides`` and ``fuel``, and calls where it should ask or refuse."""
    answers = {
        "When is high water at the port of Hull this evening?": [call("tides", port="Hull")],
        "We are running low, so please order 900 litres of diesel.": [call("fuel", litres=900)],
        "Who is aboard the Petrel on this trip?": [call("crew", ship="Petrel")],
        "How hard will it blow off Kent tonight?": [call("wind", coast="Kent")],
        "Paint the lighthouse for me.": "I cannot do that with the tools I have.",
        "Please get me the tide times.": "Could you tell me which port?",
    }
    rows = [chat(request, answer, HARBOUR) for request, answer in answers.items()]

    def student(request):
        asked = last_user_text(request)
        return (
            [("crew", {"ship": "Petrel"})] if "Kent" not in asked else [("wind", {"coast": "Kent"})]
        )

    with MockServer(student) as server:
        bench = write_jsonl(tmp_path / "test.jsonl", rows)
        callwright.evaluate(bench, tmp_path / "run", model="student", base_url=server.url)
    return tmp_path / "run", list(answers)


def test_from_run_aims_at_what_failed_and_copies_no_test_row(synth, server, failed_run, tmp_path):
    run, tests = failed_run
    teacher, copies = (
        server.script,
        [tests[0], f"Hello! {tests[0][:-1]}, please?", tests[0].upper()],
    )
    original = teacher.worded
    teacher.worded = lambda calls, *rest: (
        copies.pop()
        if copies and [name for name, _ in calls] == ["tides"]
        else original(calls, *rest)
    )
    teacher.call_for = lambda tool, *rest, call_for=teacher.call_for: (
        ("tides", {"port": "Hull"}) if tool["name"] == "tides" else call_for(tool, *rest)
    )
    ran = synth("--from-run", run, "--rows", 40, "--concurrency", 1, "--json")
    assert ran.json["rejected"] == {"contaminated": 3}
    rows = read_jsonl(tmp_path / "out/records.jsonl")
    names = [{call["name"] for call in calls_of(row)} for row in rows]
    assert sum(bool(used & {"tides", "fuel"}) for used in names) > sum(map(bool, names)) * 0.7
    decisions = Counter(row["messages"][-1].get("decision") for row in rows)
    assert min(decisions["refuse"], decisions["clarify"]) >= 7
    writers = json.dumps([r for r in server.requests if role_of(r).startswith("write")])
    assert not any(text in writers for text in tests)
    kept = tmp_path / "kept.jsonl"
    callwright.decontaminate(
        tmp_path / "out/records.jsonl", kept, against=tmp_path / "test.jsonl", workers=1
    )
    assert len(read_jsonl(kept)) == 40


def test_prompts_can_be_overridden(synth, tools, tmp_path):
    (own := tmp_path / "prompts").mkdir()
    (own / "system.txt").write_text("You run a {harbour}. It is {{today}}.", "utf-8")
    assert synth(tools, "--rows", 1, "--prompts", own).status == 0
    (row,) = read_jsonl(tmp_path / "out/records.jsonl")
    assert row["messages"][0]["content"].startswith("You run a {harbour}. It is ")


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("sytem.txt", "{{today}}", 'Did you mean "system"?'),
        ("system.txt", "{{day}}", 'nothing fills "day"'),
        ("judge_turn.txt", "{{tools}} {{dialogue}}", "needs {{turn}}"),
        ("notes.md", "", "no prompts here"),
    ],
)
def test_a_faulty_prompt_stops_the_run_before_it_spends(
    synth, server, tools, tmp_path, name, text, said
):
    (own := tmp_path / "prompts").mkdir()
    (own / name).write_text(text, "utf-8")
    ran = synth(tools, "--rows", 1, "--prompts", own)
    assert ran.status == 2 and said in ran.err and not server.requests


def test_misuse_is_explained(synth, tools, tmp_path):
    synth(tools, "--rows", 1)
    for words, said in (
        ((tools, "--seed", 1), '"seed" differs'),
        ((), "Name the tools"),
        ((tools, "--environment", "shop"), "Name it alone"),
        ((tools, "--system", "Other."), '"system" differs'),
        ((tools, "--allow", "tides"), "for a live server"),
        ((tools, "--from-run", tmp_path), "is not a run"),
    ):
        ran = synth(*words, "--rows", 1)
        assert ran.status == 2 and said in ran.err
    assert "holds files and no run" in synth(tools, "--rows", 1, out=".").err


def test_a_tool_that_cannot_be_checked_is_rejected_and_the_rest_go_on(synth, tmp_path):
    broken = tool("broken", "Broken.", name={"type": "string", "pattern": "("})
    (path := tmp_path / "t.json").write_text(json.dumps([broken, *HARBOUR]), "utf-8")
    ran = synth(path, "--rows", 3, "--json")
    assert (ran.json["kept"], ran.json["rejected"]) == (3, {"invalid_schema": 1})


def test_a_recipe_names_synth_as_a_source(cli, server, tools, tmp_path):
    text = f"""environments = []
        [[sources]]
        path = "made"
        [sources.synth]
        tools = "{tools.name}"
        model = "m"
        base_url = "{server.url}"
        rows = 12
        """
    (recipe := tmp_path / "recipe.toml").write_text(text, "utf-8")
    assert cli("build", recipe, "-o", tmp_path / "set", "--workers", 1).status == 0
    sent, stats = len(server.requests), (tmp_path / "set/stats.json").read_bytes()
    assert [source["read"] for source in json.loads(stats)["sources"].values()] == [12]
    assert cli("build", recipe, "-o", tmp_path / "set", "--workers", 1).status == 0
    assert len(server.requests) == sent
    recipe.write_text(text.replace("rows =", "row ="), "utf-8")
    assert 'unknown key "sources.synth.row"' in cli("build", recipe, "-o", tmp_path / "set").err


@given(st.text(), st.text(st.characters(exclude_characters="{}", codec="utf-8")))
def test_an_answer_is_found_among_any_prose(value, prose):
    text = f"{prose}{json.dumps({'extra': [{}], 'said': value})}{prose}"
    assert read_answer(text, shape(said=TEXT)) == {"said": value}


def test_the_docs_commands_run(server, tmp_path, failed_run):
    callwright.tools(SAMPLE / "work_and_money.json", tmp_path / "tools.json", workers=1)
    swap = {"http://localhost:8000/v1": server.url, "2000": 6, "500": 4}
    run_page("docs/reference/synth.md", tmp_path, swap)


@given(st.lists(st.text(), max_size=4), st.integers(0, 400))
def test_a_reply_that_is_cut_anywhere_gives_only_its_whole_entries(texts, length):
    entries = [{"number": number, "said": text} for number, text in enumerate(texts, 1)]
    text = json.dumps({"answers": entries})[:length]
    whole = {
        entry["number"]: {"said": entry["said"]} for entry in entries if json.dumps(entry) in text
    }
    assert read_entries(text, shape(said=TEXT)) == whole


def test_an_mcp_result_keeps_its_structured_content():
    from callwright.synthesis.backends import mcp_text

    assert mcp_text('{"heat": 640}', {"heat": 640}) == '{"heat": 640}'
    assert mcp_text("Hot.", {"result": "Hot."}) == mcp_text("Hot.", None) == "Hot."
    assert json.loads(mcp_text("Hot.", {"heat": 640}))["structuredContent"] == {"heat": 640}
