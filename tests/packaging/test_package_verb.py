import json
import re
import shutil
import subprocess
import sys

import msgspec
import psutil
import pytest
from doc_commands import run_page
from hypothesis import given
from hypothesis import strategies as st
from mock_server import MockServer
from support import call, chat, read_jsonl, tool, write_jsonl
from tiny_model import teach

import callwright
from callwright import privacy
from callwright.packaging.layout import find_layout
from callwright.packaging.modelfile import modelfile_text
from callwright.packaging.package import check_packageable
from callwright.record import Tool
from callwright.render.setup import BUILTIN_FILE, prepare

GO_STRING = r'"(?:[^"\\]|\\.)*"'


def go_strings(text):
    """The values of a template's string literals, whose escapes Python reads as Go does."""
    found = re.findall(rf"(?:\{{\{{-?|:=|\$given) ({GO_STRING}) \}}\}}", text)
    return [literal[1:-1].encode("ascii").decode("unicode_escape") for literal in found]


def test_it_writes_both_files_beside_others(tiny, rows, tmp_path, cli):
    (tmp_path / "report.html").write_text("mine")
    ran = cli("package", tiny, "--test", rows, "-o", tmp_path)
    said = " ".join(ran.err.split())
    assert ran.status == 0
    assert sorted(f.name for f in tmp_path.iterdir()) == ["Modelfile", "model.gguf", "report.html"]
    assert "the trained prompt for 3 of 3 test turns" in said
    assert "Ollama rewrites tool schemas" in said
    assert "Ollama cuts a conversation of over 1,024 tokens" in said
    assert "was not run" in said
    text = (tmp_path / "Modelfile").read_text()
    assert "\nFROM ./model.gguf\n" in text
    assert "{{- if .ToolCalls }}<tool_call>\n" in text  # where Ollama learns the marker
    trained = read_jsonl(rows)[0]["tools"][0]["function"]
    assert json.dumps(trained, ensure_ascii=False) in go_strings(text)


def test_the_result_can_be_stored(tiny, rows, tmp_path):
    result = callwright.package(tiny, tmp_path, test=rows)
    assert msgspec.json.decode(msgspec.json.encode(result), type=type(result)) == result


def test_the_context_fits_the_tools(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text()) | {"max_position_embeddings": 32768}
    (folder / "config.json").write_text(json.dumps(config))
    tools = [tool(f"t{n}", "Zq " * 100) for n in range(30)]
    rows = write_jsonl(tmp_path / "rows.jsonl", [chat("Go.", [call("t1")], tools)])
    tokens = callwright.tokenize(rows, tmp_path / "tokens.jsonl", model=folder, workers=1).longest

    result = callwright.package(folder, tmp_path / "served", test=rows)

    assert 8192 < tokens + 4000 < result.context < tokens + 5200
    assert f"PARAMETER num_ctx {result.context}\n" in (tmp_path / "served/Modelfile").read_text()
    assert callwright.package(folder, tmp_path / "served").context == 8192
    with pytest.raises(callwright.CallwrightError, match="longest test prompt"):
        callwright.package(folder, tmp_path / "served", test=rows, context=2048)


@pytest.mark.parametrize(("systems", "default"), [("AA", "A"), ("AB", ""), ("A ", "")])
def test_only_a_system_prompt_of_every_row_is_the_default(
    systems, default, tiny, tmp_path, packaged
):
    rows = [chat(f"Hello {n}.", "Hello.", []) for n in range(2)]
    for row, system in zip(rows, systems, strict=True):
        row["messages"][:0] = [{"role": "system", "content": system}] * (system != " ")
    served = packaged(tiny, test=write_jsonl(tmp_path / "rows.jsonl", rows))
    assert f'$system := "{default}"' in (served / "Modelfile").read_text()


@pytest.mark.parametrize("contact", ["help@acmebank.com", "(415) 867-2671"])
def test_a_made_up_contact_is_not_served_in_the_system_prompt(tiny, tmp_path, contact):
    row = chat("Go.", "No.", [tool("open", port="string")])
    system = privacy.redact_text(f"Escalate to {contact}.", contacts=True)
    row["messages"].insert(0, {"role": "system", "content": system})
    served = tmp_path / "served"
    callwright.package(tiny, served, test=write_jsonl(tmp_path / "rows.jsonl", [row]))
    assert contact not in system and "Escalate" not in (served / "Modelfile").read_text()


def test_no_secret_reaches_the_modelfile(tiny, tmp_path):
    key = "ghp_" + "x7Qp2LmZ9vTb4RkN8sWd1YhC6fJa3GeU5oXi"
    row = chat("Go.", "No.", [tool("open", port="string"), tool("closed", f"Uses {key}.")])
    row["messages"].insert(0, {"role": "system", "content": f"The token is {key}."})
    rows = write_jsonl(tmp_path / "rows.jsonl", [row])
    result = callwright.package(tiny, tmp_path / "served", test=rows)
    assert key not in (tmp_path / "served" / "Modelfile").read_text() + str(result)
    assert result.carried_tools == 1
    assert any("holds a secret" in note for note in result.notes)


@pytest.fixture(scope="module")
def layout(tiny):
    return find_layout(prepare(tiny).template)


@given(st.lists(st.sampled_from(['"', "{{", "}}", "\\", "\n", "`"]) | st.text()).map("".join))
def test_any_text_stays_text_in_the_modelfile(layout, text):
    described = Tool("f", text)
    made = modelfile_text(
        layout, weights="m.gguf", tools=[described], system=text, context=1, stops=[]
    )
    assert made.isascii()
    assert made.count('"""') == 2
    assert {text, layout.tool_style.show(described)} <= set(go_strings(made))


@pytest.mark.parametrize("name", ["qwen2_5", "qwen3", "llama3_1", "mistral_medium_3_5"])
def test_stock_templates_give_the_trained_prompt(name, with_template, tmp_path):
    row = chat("Tides at Cork?", [call(port="Cork", days=3)], [tool(port="string", days="integer")])
    row["messages"] += [
        {"role": "tool", "tool_call_id": "c1", "content": '{"high": "09:10"}'},
        {"role": "assistant", "content": "At ten past nine."},
        {"role": "user", "content": "Thanks."},
        {"role": "assistant", "content": "You are welcome."},
    ]
    rows = write_jsonl(tmp_path / "rows.jsonl", [row])
    result = callwright.package(with_template(name), tmp_path / "served", test=rows)
    assert (result.prompts, result.equal_prompts) == (3, 3)


def test_prompts_that_will_differ_and_unread_rows_are_counted(tiny, rows, tmp_path):
    twice = chat("Hello.", "Hello.", [], id="twice")
    twice["messages"].insert(0, {"role": "user", "content": "Hello?"})
    test = write_jsonl(tmp_path / "rows.jsonl", [*read_jsonl(rows), twice])
    test.write_text(test.read_text("utf-8") + '{"messages": [\n', "utf-8")
    result = callwright.package(tiny, tmp_path / "served", test=test)
    assert (result.prompts, result.equal_prompts) == (4, 3)
    assert any("1 of 4 test prompts will differ" in n and "twice" in n for n in result.notes)
    assert any("give no prompt" in n and "rows.jsonl:5" in n for n in result.notes)


COUNTING = BUILTIN_FILE.read_text("utf-8") + "{% if messages | length > 4 %}Hurry.{% endif %}"


@pytest.mark.parametrize(
    ("template", "cause"),
    [("qwen3_coder", "calls are not JSON"), (COUNTING, "cannot reproduce")],
    ids=["xml", "counting"],
)
def test_a_template_with_no_go_form_gets_no_modelfile(
    template, cause, with_template, cli, tmp_path
):
    folder = with_template(template)
    with pytest.raises(callwright.CallwrightError, match=f"{cause}.*builtin.*--no-gguf"):
        check_packageable(folder)
    check_packageable(folder, chat_template="builtin")
    ran = cli("package", folder, "-o", tmp_path / "served", "--json")
    assert (ran.status, ran.json["modelfile"]) == (1, None)
    assert [file.name for file in (tmp_path / "served").iterdir()] == ["model.gguf"]


def test_an_edited_modelfile_is_not_replaced(tiny, packaged):
    modelfile = packaged(tiny) / "Modelfile"
    packaged(tiny, context=512)
    modelfile.write_text(edited := modelfile.read_text().replace("num_ctx 512", "num_ctx 600"))
    with pytest.raises(callwright.CallwrightError, match="by hand"):
        packaged(tiny)
    assert modelfile.read_text() == edited


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["nowhere"], "not a model's folder"),
        (["no/such/folder"], "not a model's folder"),
        (["TINY", "--test", "absent.jsonl"], "absent.jsonl"),
        (["TINY", "--check-rows", "-1"], "0 or more"),
        (["TINY", "--tools", "tools.json"], "--test"),
    ],
)
def test_bad_arguments_write_nothing(words, said, tiny, tmp_path, cli):
    ran = cli("package", *(tiny if w == "TINY" else w for w in words), "-o", tmp_path / "served")
    assert ran.status == 2
    assert said in ran.err
    assert "--base-url" not in ran.err
    assert not (tmp_path / "served").exists()


SERVER = """
import json, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self, body=b""):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = REPLIES[asked["messages"][-1]["content"]]
        choice = {"message": message, "finish_reason": "stop"}
        self.do_GET(json.dumps({"choices": [choice]}).encode())

if not REPLIES:
    sys.exit("error: unknown model architecture")
HTTPServer(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1])), Handler).serve_forever()
"""


@pytest.fixture(scope="module")
def tuned(tiny, rows, tmp_path_factory):
    return teach(tiny, rows, tmp_path_factory.mktemp("tuned") / "adapter", merge=True)


def install_server(folder, replies):
    (program := folder / "bin" / "llama-server").parent.mkdir()
    program.write_text(f"#!{sys.executable}\nREPLIES = {replies!r}\n{SERVER}")
    program.chmod(0o755)


def as_text(reply):
    functions = (each["function"] for each in reply.get("tool_calls", ()))
    calls = [
        f'<tool_call>{{"name": "{f["name"]}", "arguments": {f["arguments"]}}}' for f in functions
    ]
    return {"content": f"{calls[0]}</tool_call>"} if calls else reply


@pytest.mark.parametrize(
    ("reply_with", "problem"),
    [
        (lambda gold: gold, None),
        (lambda gold: {"content": "No."}, "right on 2 fewer rows"),
        (as_text, "left 2 calls in the text"),
        (lambda gold: None, "3 requests failed"),
        (None, "did not start: error: unknown model architecture"),
    ],
    ids=["right", "worse", "unparsed", "failing", "absent"],
)
def test_an_installed_server_is_checked(reply_with, problem, tuned, rows, tmp_path, cli):
    golds = [row["messages"] for row in read_jsonl(rows)] if reply_with else []
    replies = {ask["content"]: reply_with(gold) for ask, gold in golds}
    install_server(tmp_path, replies)

    ran = cli("package", tuned, "--test", rows, "-o", tmp_path / "served")

    assert ran.status == bool(problem), ran.err
    assert (problem or "calls left in text") in " ".join(ran.err.split())
    for name in ("model.gguf", "Modelfile", "checks/folder/summary.json"):
        assert (tmp_path / "served" / name).is_file()


def test_a_server_does_not_outlive_a_killed_check(tmp_path):
    install_server(tmp_path, {"Hello.": None})
    check = (
        "import pathlib, sys; from callwright.packaging.servers import llama_server\n"
        "with llama_server(pathlib.Path(), 1): print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen([sys.executable, "-c", check], **pipes) as process:
        process.stdout.readline()
        _, server = process.children(recursive=True)
        process.kill()
    server.wait(60)
    assert not server.is_running()


def test_the_page_runs(tuned, rows, tmp_path):
    (tmp_path / "out").mkdir()
    shutil.copy(rows, tmp_path / "out" / "test.jsonl")
    shutil.copytree(tuned, tmp_path / "tuned")
    with MockServer(["I cannot do that."]) as server:
        run_page("docs/reference/serve.md", tmp_path, {"http://localhost:8000/v1": server.url})
    assert (tmp_path / "served" / "Modelfile").is_file()
    assert len(server.requests) == len(read_jsonl(tmp_path / "runs/folder/verdicts.jsonl")) == 3
