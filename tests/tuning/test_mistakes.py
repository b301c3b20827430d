import pytest
from mock_server import MockServer, failure, last_user_text
from support import call, chat, read_jsonl, tool, write_jsonl

import callwright
from callwright.errors import CallwrightError

TOOLS = [tool("tides", port="string"), tool("rain", "Rain in a town.", town="string")]
# Each request with its gold, and what the model replies.
CASES = {
    "right": ([call(port="Oslo")], [("tides", {"port": "Oslo"})]),
    "value": ([call(port="Bergen")], [("tides", {"port": "Oslo"})]),
    "name": ([call(port="Bodø")], [("tides", {"harbour": "Bodø"})]),
    "tool": ([call(port="Cork")], [("rain", {"town": "Cork"})]),
    "refusal": ([call(port="Hull")], "I cannot do that."),
    "invention": ("I have no tool for that.", [("rain", {"town": "Mars"})]),
    "outage": ([call(port="Kiel")], failure(400)),
}
ROWS = [chat(id, gold, TOOLS, id=id) for id, (gold, _) in CASES.items()]


def run_on(rows, folder):
    with MockServer(lambda request: CASES[last_user_text(request)][1]) as server:
        callwright.evaluate(rows, folder, model="student", base_url=server.url)
    return folder


def test_wrong_replies_become_pairs_of_which_half_are_about_arguments(cli, tmp_path):
    run = run_on(write_jsonl(tmp_path / "train.jsonl", ROWS), tmp_path / "run")
    result = cli("mistakes", run, "-o", tmp_path / "out", "--json").json
    assert (result["rows"], result["missed"]) == (7, 5)
    assert (result["pairs"]["wrong_arguments"], sum(result["pairs"].values())) == (2, 4)
    pairs = list(callwright.read(tmp_path / "out/pairs.jsonl"))
    by_request = {pair.messages[0].content: pair for pair in pairs}
    assert by_request["value"].messages[1].tool_calls[0].arguments == {"port": "Bergen"}
    assert by_request["value"].mistake.messages[0].tool_calls[0].arguments == {"port": "Oslo"}
    rejected = {row["id"].rpartition(":")[2] for row in read_jsonl(tmp_path / "out/rejects.jsonl")}
    assert rejected == set(CASES) - {"right", *by_request}
    requests = [row["messages"][0]["content"] for row in read_jsonl(tmp_path / "out/train.jsonl")]
    assert {id: requests.count(id) for id in CASES} == dict.fromkeys(CASES, 2) | {
        "right": 1,
        "outage": 1,
    }


@pytest.mark.parametrize("name", ["val", "test", "test_novel", "my_test", "test-cases", "rows"])
def test_held_out_rows_are_refused(tmp_path, name):
    rows = [row | {"split": "test"} if name == "rows" else row for row in ROWS[:2]]
    run = run_on(write_jsonl(tmp_path / f"{name}.jsonl", rows), tmp_path / "run")
    with pytest.raises(CallwrightError, match="must not be trained on"):
        callwright.mistakes(run, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_run_on_a_build_is_one_on_its_test_rows_and_is_refused(tmp_path):
    callwright.demo(tmp_path / "out")
    with MockServer(["No."]) as server:
        callwright.evaluate(tmp_path / "out", tmp_path / "run", model="m", base_url=server.url)
    with pytest.raises(CallwrightError, match="must not be trained on"):
        callwright.mistakes(tmp_path / "run", tmp_path / "missed")


def test_rows_that_changed_since_the_run_are_refused(tmp_path):
    run = run_on(write_jsonl(tmp_path / "train.jsonl", ROWS[:3]), tmp_path / "run")
    write_jsonl(tmp_path / "train.jsonl", ROWS[:2])
    with pytest.raises(CallwrightError, match="not the set of rows that was run"):
        callwright.mistakes(run, tmp_path / "out")
