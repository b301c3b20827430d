import json

import pytest
from mock_server import MockServer
from support import call, chat, tool, write_jsonl
from teacher import answer_batch, block, each

import callwright

pytestmark = pytest.mark.filterwarnings("ignore::callwright.errors.InputWarning")

PHRASES = {"port": "в порту", "day": "на день"}
QUESTION = "Для какого порта?"


def teacher(request):
    def edit(line):
        if line["job"] == "remove_values":
            text = line["text"]
            for name, value in line["remove"].items():
                text = text.replace(f" {PHRASES[name]} {value}", "")
            return {"text": text}
        return {"text": QUESTION if line["job"] == "ask" else "Этого я сделать не могу."}

    return json.dumps(each(block(request["messages"][0]["content"], "edits"), edit))


@pytest.fixture
def rows(tmp_path):
    tools = [tool(port={"type": "string", "description": "The port."}, day="integer")]
    ports = ("Мурманск", "Сочи", "Находка", "Выборг")
    requests = (
        chat(
            f"Покажи приливы в порту {ports[day % 4]} на день {day}",
            [call(port=ports[day % 4], day=day)],
            tools,
        )
        for day in range(100, 140)
    )
    return write_jsonl(tmp_path / "rows.jsonl", requests)


def questions(folder):
    return [r for r in callwright.read(folder) if r.messages[-1].content == QUESTION]


def test_a_teacher_derives_rows_in_a_language_without_rules_and_is_paid_once(cli, rows, tmp_path):
    out = tmp_path / "out"
    offline = cli("build", rows, "-o", out)
    assert not questions(out) and "--teacher can make more" in offline.err
    with MockServer(teacher) as server:
        flags = ("--teacher", "big", "--base-url", f"{server.url}?key=hush-hush-hush")
        assert cli("build", rows, "-o", out, *flags).status == 0
        asked, first = len(server.requests), (out / "train.jsonl").read_bytes()
        assert "Sent 0 requests" in cli("build", rows, "-o", out, *flags).err
    assert asked == len(server.requests) > 0 and first == (out / "train.jsonl").read_bytes()
    assert questions(out) and (tmp_path / "out.teacher").is_dir()
    assert "The model big reworded" in (out / "README.md").read_text("utf-8")
    assert not any(b"hush" in file.read_bytes() for file in out.iterdir())


def test_a_recipe_names_a_teacher_and_the_folder_of_its_replies(rows, tmp_path):
    with MockServer(teacher) as server:
        table = f'model = "big"\nbase_url = "{server.url}"\npath = "replies"\ntemperature = 0.5'
        (tmp_path / "r.toml").write_text(f'sources = ["rows.jsonl"]\n[teacher]\n{table}')
        callwright.build(tmp_path / "r.toml", tmp_path / "out", workers=2)
    assert questions(tmp_path / "out") and any((tmp_path / "replies").iterdir())
    assert {request["temperature"] for request in server.requests} == {0.5}


def test_batch_files_give_a_served_teachers_rows_and_ask_nothing_twice(cli, rows, tmp_path):
    out, batch, asked = tmp_path / "out", tmp_path / "out.teacher" / "batch", []
    for number in range(1, 8):
        if (ran := cli("build", rows, "-o", out, "--teacher", "big", "--batch")).status == 0:
            break
        assert f"requests-{number}.jsonl" in ran.err and not out.exists()
        answer_batch(batch / f"requests-{number}.jsonl", lambda r: asked.append(r) or teacher(r))
    assert ran.status == 0 and questions(out)
    assert len(asked) == len({json.dumps(request) for request in asked})
    with MockServer(teacher) as server:
        callwright.build(rows, tmp_path / "served", teacher="big", base_url=server.url)
    assert (out / "train.jsonl").read_bytes() == (tmp_path / "served/train.jsonl").read_bytes()


def test_a_server_without_a_teacher_is_an_error(cli, rows, tmp_path):
    ran = cli("build", rows, "-o", tmp_path / "out", "--base-url", "http://127.0.0.1:9/v1")
    assert ran.status == 2 and "Add --teacher" in ran.err
