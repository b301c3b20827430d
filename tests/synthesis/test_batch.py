"""Batch files: few rounds, the rows of a live run, and no request paid for twice."""

import gzip
import json

import pytest
from mock_server import MockServer, failure
from support import call, chat, read_jsonl, tool, write_jsonl
from teacher import Teacher, answer_batch

import callwright

TOOLS = [tool("tides", "Give the tides.", port="string"), tool("fuel", "Fuel.", litres="integer")]


@pytest.fixture
def synth(cli, tmp_path):
    (tools := tmp_path / "tools.json").write_text(json.dumps(TOOLS), "utf-8")

    def run(*words, how=("--batch",), out="out"):
        return cli("synth", tools, "--model", "m", "--rows", 60, *how, *words, "-o", tmp_path / out)

    return run


def asked(path):
    return [line["custom_id"].partition("-")[0] for line in read_jsonl(path)]


def test_two_rounds_give_the_rows_of_a_live_run(synth, tmp_path):
    teacher, batch = Teacher(), tmp_path / "out/batch"
    for number in (1, 2):
        ran = synth()
        assert (
            ran.status == 2 and f"replies-{number}.jsonl" in ran.err and "same command" in ran.err
        )
        assert synth("--json").json["awaited"] == [str(batch / f"requests-{number}.jsonl")]
        answer_batch(batch / f"requests-{number}.jsonl", teacher, lambda lines: lines[::-1] * 2)
    assert synth().status == 0 and len(list(batch.glob("requests-*"))) == 2
    first = read_jsonl(batch / "requests-1.jsonl")[0]
    assert (first["method"], first["url"]) == ("POST", "/v1/chat/completions")
    with MockServer(teacher) as server:
        assert synth(how=("--base-url", server.url), out="live").status == 0
    live, batched = ((tmp_path / name / "records.jsonl").read_bytes() for name in ("live", "out"))
    assert live == batched


def test_only_missing_and_failed_lines_are_asked_again(synth, tmp_path):
    def spoiled(lines):
        expired = {"response": None, "error": {"code": "batch_expired", "message": "Too late."}}
        permanent = {"response": {"status_code": 400, "body": failure(400, "Too long.").body}}
        return [lines[1] | expired, {"custom_id": "stray"}, lines[2] | permanent, *lines[3:]]

    batch = tmp_path / "out/batch"
    synth("--short", 1, "--rows", 80, "--extra", '{"response_format": null}')
    answer_batch(batch / "requests-1.jsonl", Teacher(), spoiled)
    ran = synth("--short", 1, "--rows", 80, "--extra", '{"response_format": null}')
    assert "passed over 1 line" in ran.err and "Too late." in ran.err and "server_error" in ran.err
    first, second = asked(batch / "requests-1.jsonl"), asked(batch / "requests-2.jsonl")
    assert [key for key in first if key in second] == first[:2]


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("batch_1_output.jsonl", lambda text: text.replace("\n", "\r\n").encode("utf-16")),
        ("out.jsonl", lambda text: f"\n{text.strip()}".encode("utf-8-sig")),
        ("out.jsonl.gz", lambda text: gzip.compress(text.encode())),
    ],
)
def test_replies_are_read_however_they_were_saved(tmp_path, name, saved):
    rows = write_jsonl(
        tmp_path / "rows.jsonl", [chat("Hull?", [call("tides", port="Hull")], TOOLS)]
    )
    job = {"output": tmp_path / "better", "filter": True, "model": "m", "batch": True}
    (path,) = callwright.improve(rows, **job).awaited
    answer_batch(path, Teacher())
    (replies,) = set(path.parent.iterdir()) - {path}
    text = replies.read_text("utf-8")
    replies.unlink()
    path.with_name(name).write_bytes(saved(text))
    assert callwright.improve(rows, **job).kept == 1


def test_a_refused_parameter_is_dropped_in_the_next_round(synth, tmp_path):
    teacher = Teacher()

    def claude(body):
        refusal = failure(400, "`temperature` is deprecated for this model.")
        return refusal if "temperature" in body else teacher(body)

    rounds = 0
    while (told := synth("--json").json)["ending"] == "waiting":
        answer_batch(tmp_path / told["awaited"][0], claude)
        rounds += 1
    assert (rounds, told["kept"]) == (3, 60)
    assert told["adaptations"] == ["m: requests go without temperature"]


def test_each_model_has_its_own_file_and_a_budget_limits_a_round(synth, tmp_path):
    assert synth("--token-budget", 1, "--judge-model", "j").status == 2
    first = tmp_path / "out/batch/requests-1.jsonl"
    assert len(asked(first)) == 1
    answer_batch(first, Teacher())
    files = synth("--judge-model", "j", "--json").json["awaited"]
    models = [{line["body"]["model"] for line in read_jsonl(path)} for path in files]
    assert models == [{"j"}, {"m"}]


def test_improve_graph_and_eval_take_batch_files(tmp_path):
    row = chat("Tides at Hull?", [call("tides", port="Hull")], TOOLS)
    rows = write_jsonl(tmp_path / "rows.jsonl", [row])
    model = {"model": "m", "batch": True}
    (path,) = callwright.improve(rows, tmp_path / "better", filter=True, **model).awaited
    answer_batch(path, Teacher())
    assert callwright.improve(rows, tmp_path / "better", filter=True, **model).kept == 1

    with pytest.raises(callwright.CallwrightError, match=r"graph\.batch.requests-1"):
        callwright.graph(rows, tmp_path / "graph.json", confirm=True, complete=True, **model)
    assert len(asked(tmp_path / "graph.batch/requests-1.jsonl")) == 2

    with pytest.raises(callwright.CallwrightError, match="requests-1"):
        callwright.evaluate(rows, tmp_path / "run", **model)
    answer_batch(tmp_path / "run/batch/requests-1.jsonl", lambda _: [("tides", {"port": "Hull"})])
    assert callwright.evaluate(rows, tmp_path / "run", **model).verdicts[0].correct


@pytest.mark.filterwarnings("ignore:Resuming")
def test_the_judge_of_eval_takes_a_round_of_its_own(tmp_path):
    rows = [chat("Tides at Hull?", [call("tides", port="Hull")], TOOLS)]
    rows, run = write_jsonl(tmp_path / "rows.jsonl", rows), tmp_path / "run"
    for folder, reply in (
        ("batch", [("tides", {"port": "Kingston"})]),
        ("judge.batch", '{"reason": "It is the same port.", "correct": true}'),
    ):
        with pytest.raises(callwright.CallwrightError, match=f"run.{folder}.requests-1"):
            callwright.evaluate(rows, run, model="m", batch=True, judge="j")
        answer_batch(run / folder / "requests-1.jsonl", lambda _, reply=reply: reply)
    (verdict,) = callwright.evaluate(rows, run, model="m", batch=True, judge="j").verdicts
    assert (verdict.correct, verdict.judged) == (False, True)


def test_eval_asks_for_every_turn_of_a_dialogue_in_one_round(tmp_path):
    row = chat("Hull.", [call("tides", port="Hull")], TOOLS)
    opening = [{"role": "user", "content": "Tides?"}, {"role": "assistant", "content": "Where?"}]
    rows = write_jsonl(tmp_path / "rows.jsonl", [row | {"messages": opening + row["messages"]}])
    with pytest.raises(callwright.CallwrightError, match="requests-1"):
        callwright.evaluate(rows, tmp_path / "run", model="m", batch=True)
    answer_batch(tmp_path / "run/batch/requests-1.jsonl", lambda _: "Where?")
    assert callwright.evaluate(rows, tmp_path / "run", model="m", batch=True).usage.cached == 2


def test_an_answered_file_of_requests_may_be_deleted(synth, tmp_path):
    synth()
    answer_batch(first := tmp_path / "out/batch/requests-1.jsonl", Teacher())
    first.unlink()
    for _ in range(2):
        assert synth("--json").json["awaited"] == [str(first.with_name("requests-2.jsonl"))]


def test_a_damaged_file_of_replies_is_named(synth, tmp_path):
    synth()
    (tmp_path / "out/batch/cut.jsonl.gz").write_bytes(gzip.compress(b"{}")[:10])
    assert "cut.jsonl.gz: passed over" in synth().err
