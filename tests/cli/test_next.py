"""Each summary ends with a command that runs as it stands."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from mock_server import MockServer
from support import ROOT, call, chat, tool, write_jsonl
from teacher import Teacher
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

STORED = ROOT / "tests" / "stored" / "0.1.0"
ODD = "it's a $HOME; dir"

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the commands are split as by sh")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The test runs beside a folder whose name needs quoting. ``@`` stands for it."""
    shutil.copytree(STORED, tmp_path / ODD)
    monkeypatch.chdir(tmp_path)
    rows = [chat("Tides at Dover?", [call(port="Dover")], [tool(port="string")])]
    write_jsonl(Path(ODD, "clean.jsonl"), rows)
    wrong = [chat("Tides at Dover?", [call("wind", port="Dover")], [tool(port="string")])]
    write_jsonl(Path(ODD, "wrong.jsonl"), wrong)
    fixable = [chat("Tides for 3 days?", [call(days="3")], [tool(days="integer")])]
    write_jsonl(Path(ODD, "fixable.jsonl"), fixable)


def next_after(cli, command, *more):
    ran = cli(*(word.replace("@", ODD) for word in command.split()), *more)
    last = ran.err.splitlines()[-1]
    assert last.startswith("Next: callwright "), ran.err
    return shlex.split(last)[2:]


@pytest.mark.parametrize(
    ("command", "verb"),
    [
        ("init @/clean.jsonl -o @/new.toml", "build"),
        ("build @/clean.jsonl -o @/new", "show"),
        ("graph @/tools.json -o @/new.json", "report"),
        ("audit @/clean.jsonl --from openai", "build"),
        ("audit @/fixable.jsonl", "audit"),
        ("audit @/fixable.jsonl --fix -o @/new.jsonl", "build"),
        ("audit @/wrong.jsonl", "rule"),
        ("stats @/clean.jsonl --tools @/tools.json", "report"),
        ("convert @/clean.jsonl -o @/new.jsonl", "audit"),
        ("convert @/clean.jsonl -o ./-new.jsonl", "audit"),
        ("tools @/clean.jsonl -o @/new.json", "audit"),
        ("dedup @/rows.jsonl -o @/new.jsonl", "split"),
        ("decontaminate @/rows.jsonl --against @/clean.jsonl -o @/new.jsonl", "split"),
        ("split @/rows.jsonl -o @/new", "stats"),
        ("bench @/rows.jsonl --per-category 1 -o @/new", "build"),
        ("score @/bench @/run/predictions.jsonl -o @/new.jsonl", "report"),
        ("compare @/episodes @/episodes", "report"),
    ],
)
def test_the_next_command_runs(cli, command, verb):
    words = next_after(cli, command)
    ran = cli(*words)
    assert (words[0], ran.status) == (verb, 0), ran.err


@pytest.mark.parametrize(
    "command", ["synth @/tools.json --rows 2", "improve @/clean.jsonl --filter", "eval @/bench"]
)
def test_the_next_command_after_a_model_runs(cli, command):
    with MockServer(["No."] if command.startswith("eval") else Teacher()) as server:
        words = next_after(cli, f"{command} -o @/new --model m --base-url", server.url)
    assert cli(*words).status == 0


def test_whatever_convert_writes_can_be_shown(cli):
    pytest.importorskip("pyarrow")
    for name in (writer["name"] for writer in cli("formats", "--json").json["writers"]):
        output = name if name in ("hub", "harbor") else f"{name}.jsonl"
        ran = cli("convert", Path(ODD, "build", "pairs.jsonl"), "--to", name, "-o", output)
        last = ran.err.splitlines()[-1]
        assert last.startswith("Next: ") == (name != "harbor"), name
        if name != "harbor":
            shown = cli(*shlex.split(last)[2:])
            assert shown.status == 0, (name, shown.err)


def test_tokens_are_shown_as_they_were_made(cli):
    alphabet = {c: i for i, c in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    tokenizer = Tokenizer(models.BPE(alphabet, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer.save(f"{ODD}/tokenizer.json")
    Path(ODD, "tokenizer_config.json").write_text(json.dumps({"eos_token": "<|im_end|>"}), "utf-8")
    settings = "--model @ --chat-template builtin --merge --template-arg mood=calm --loss last"
    words = next_after(cli, f"tokenize @/clean.jsonl {settings} -o new.jsonl")
    ran = cli(*words)
    assert ran.status == 0 and "<|im_end|>" in ran.out
    assert {"--merge", 'mood="calm"', "last", "builtin"} <= set(words)


def test_the_next_output_replaces_nothing(cli):
    for name in ("splits", "splits-2"):
        Path(name).mkdir()
    assert next_after(cli, "dedup @/clean.jsonl -o new.jsonl")[-2:] == ["-o", "splits-3"]


@pytest.mark.parametrize("output", ["-", os.devnull])
def test_nothing_follows_a_stream(cli, output):
    ran = cli("convert", Path(ODD, "clean.jsonl"), "-o", output)
    assert ran.status == 0 and "Next" not in ran.err


def test_a_list_of_tools_is_not_built_from(cli):
    ran = cli("audit", Path(ODD, "tools.json"))
    assert ran.status == 0 and "Next: callwright build" not in ran.err


def test_a_url_stays_whole_and_its_password_is_not_shown(cli):
    rows = Path(ODD, "clean.jsonl")
    assert (
        next_after(cli, "split @/rows.jsonl -o memory://next/a")[1] == "memory://next/a/train.jsonl"
    )
    ran = cli("convert", rows, "-o", "memory://user:hunter2@next/b.jsonl")
    assert ran.status == 0 and "hunter2" not in ran.err and "Next" not in ran.err


def test_a_graph_with_stored_replies_must_be_local(cli):
    model = ("--confirm", "--model", "m", "--base-url", "http://127.0.0.1:1/v1")
    ran = cli("graph", Path(ODD, "tools.json"), *model, "-o", "memory://next/graph.json")
    assert ran.status == 2 and "Name a local file." in ran.err
