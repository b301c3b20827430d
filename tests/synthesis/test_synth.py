import json
import os
import shlex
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
from support import call, chat, read_jsonl, tool, write_jsonl
from teacher import Teacher, role_of

import callwright
from callwright.envs import restart
from callwright.synthesis.asking import TEXT, read_answer, shape

MCP_SERVER = Path(__file__).with_name("synth_mcp_server.py")
FILES = ("records.jsonl", "rejects.jsonl", "turns.jsonl", "coverage.json")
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
    ran = synth(petstore, "--rows", 70, "--short", 1, "--json")
    assert ran.status == 0 and ran.json["kept"] == 70
    coverage = ran.json["coverage"]
    assert all(share["covered"] == share["total"] for share in coverage["shares"].values())
    assert coverage["shares"]["tools"]["total"] == 19 and coverage["parallel_turns"] > 5
    calls = [call for row in read_jsonl(tmp_path / "out/records.jsonl") for call in calls_of(row)]
    assert len({call["name"] for call in calls}) == 19
    statuses = {(call["name"], call["arguments"].get("status")) for call in calls}
    for name in ("addPet", "updatePet", "findPetsByStatus"):
        assert {(name, value) for value in ("available", "pending", "sold")} <= statuses
    assert {("placeOrder", value) for value in ("placed", "approved", "delivered")} <= statuses

    assert synth(petstore, "--rows", 6, "--short", 0, out="long").status == 0
    rows = (tmp_path / name / "records.jsonl" for name in ("out", "long"))
    assert cli("build", *rows, "-o", tmp_path / "set", "--workers", 1).status == 0
    kinds = Counter(row["kind"] for row in read_jsonl(tmp_path / "set/train.jsonl"))
    assert kinds["synth"] > 30 and kinds["no_tool"] and kinds["missing_arg"]


def test_coverage_reaches_nested_enums_and_shows_what_is_missed(synth, tmp_path):
    legs = {
        "type": "array",
        "items": {"type": "object", "properties": {"by": {"enum": ["sea", "air"]}}},
    }
    (path := tmp_path / "t.json").write_text(
        json.dumps([tool("ship", "Ship it.", legs=legs)]), "utf-8"
    )
    for rows, counts in ((1, [0, 1]), (2, [1, 1])):
        ran = synth(path, "--rows", rows, "--short", 1)
        table = json.loads((tmp_path / "out/coverage.json").read_bytes())["by_tool"]["ship"]
        assert sorted(table["enum_values"]["legs[].by"].values()) == counts
        assert f"enum values {rows} 2" in " ".join(ran.err.split())


def test_each_agent_has_its_model_and_sees_only_its_part(synth, server, tools, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-first-server")
    with MockServer(Teacher()) as other:
        models = ("--user-model", "u", "--tool-model", "t", "--judge-model", f"j@{other.url}")
        assert synth(tools, "--rows", 2, "--short", 0, *models).status == 0
    assert {(role_of(r), r["model"]) for r in server.requests + other.requests} == {
        *(("intent", "u"), ("user", "u"), ("assistant", "m"), ("tool", "t"), ("other", "m")),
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
    stops, reached = [3, 20, whole.total() - 2], threading.Event()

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
    synth(tools, "--rows", 4, "--short", 1, out="whole")
    words = (tools, "--rows", 4, "--short", 1, "--concurrency", 1, "--token-budget", 60, "--json")
    runs = [synth(*words) for _ in range(8)]
    assert all(ran.json["usage"]["requests"] <= 4 for ran in runs)
    assert [(ran.status, ran.json["ending"]) for ran in runs[::3]] == [
        (1, "budget"),
        (0, "budget"),
        (0, "done"),
    ]
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_a_server_that_stops_serving_costs_no_finished_row(synth, server, tools, tmp_path):
    synth(tools, "--rows", 3)
    before = (tmp_path / "out/records.jsonl").read_bytes()
    server.script = [failure(402)]
    ran = synth(tools, "--rows", 9)
    assert ran.status == 2 and "3 rows are finished" in ran.err
    assert (tmp_path / "out/records.jsonl").read_bytes() == before


def test_a_judge_that_stops_serving_stops_the_other_models(synth, server, tools):
    teacher = Teacher()
    with MockServer(lambda r: teacher(r) if len(other.requests) < 3 else failure(402)) as other:
        words = ("--short", 1, "--concurrency", 1, "--judge-model", f"j@{other.url}")
        assert synth(tools, "--rows", 50, *words).status == 2
    assert Counter(map(role_of, server.requests))["request"] == 2


def test_a_large_catalogue_is_not_completed_unasked(synth, tmp_path):
    many = [tool(f"gauge_{n}", f"Read gauge {n}.", unit="string") for n in range(501)]
    (path := tmp_path / "t.json").write_text(json.dumps(many), "utf-8")
    ran = synth(path, "--rows", 1, "--short", 1)
    assert "Sent 4 requests" in ran.err and "graph --complete" in ran.err


def test_no_yield_exits_1_with_the_commonest_reason(synth, server, tools):
    server.script = ["Blah."]
    ran = synth(tools, "--rows", 2000)
    assert ran.status == 1 and "The commonest reason is unreadable_answer" in ran.err
    assert len(server.requests) < 120


def test_a_dry_run_sends_and_writes_nothing_and_counts_what_a_run_sends(
    synth, server, tools, tmp_path
):
    words = (tools, "--rows", 5, "--short", 1, "--json")
    estimate = synth(*words, "--dry-run").json
    assert not server.requests and not (tmp_path / "out").exists()
    assert estimate["requests"] == synth(*words).json["usage"]["requests"]
    sent = sum(len(json.dumps([r["messages"], r.get("tools")])) for r in server.requests) / 4
    assert 0.7 < estimate["prompt_tokens"] / sent < 1.4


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
    more = (*live, "--allow", "kiln.fire", "--allow", "pot.scrap", "--short", 0, "--json")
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
    teacher, copies = server.script, {}
    original = teacher.request

    def request(prompt):
        answer = original(prompt)
        if teacher.plans[answer["request"]][0][0] == "tides" and len(copies) < 3:
            text = [tests[0], f"Hello! {tests[0][:-1]}, please?", tests[0].upper()][len(copies)]
            teacher.plans[text] = copies[text] = teacher.plans[answer["request"]]
            answer["request"] = text
        return answer

    teacher.request = request
    ran = synth("--from-run", run, "--rows", 40, "--concurrency", 1, "--json")
    assert ran.json["rejected"] == {"contaminated": 3}
    rows = read_jsonl(tmp_path / "out/records.jsonl")
    names = [{call["name"] for call in calls_of(row)} for row in rows]
    assert sum(bool(used & {"tides", "fuel"}) for used in names) > sum(map(bool, names)) * 0.7
    decisions = Counter(row["messages"][-1].get("decision") for row in rows)
    assert min(decisions["refuse"], decisions["clarify"]) >= 8
    for row in rows:
        if (last := row["messages"][-1]).get("decision") == "refuse":
            assert last["missing"][0] not in [t["function"]["name"] for t in row["tools"]]
    writers = json.dumps([r for r in server.requests if role_of(r) in ("request", "intent")])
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
        ((tools, "--allow", "tides"), "for a live server"),
        ((tools, "--from-run", tmp_path), "not a finished run"),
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
    run_page("docs/synth.md", tmp_path, swap)


@pytest.mark.parametrize("described", [False, True])
def test_descriptions_that_the_served_tools_lack_are_announced(synth, tmp_path, described):
    port = {"type": "string"} | ({"description": "The port."} if described else {})
    (path := tmp_path / "t.json").write_text(
        json.dumps([tool("tides", "Tides.", port=port)]), "utf-8"
    )
    ran = synth(path, "--rows", 1, "--short", 1)
    assert ran.status == 0
    assert ("wrote missing descriptions or types for 1 tool," in ran.err) != described
