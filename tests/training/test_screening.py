"""What may not be trained on by default: failed runs, secrets and held-out rows."""

import json

import pytest
from support import call, chat, read_jsonl, tool, write_jsonl
from tiny_model import make_model
from tokenizers import Tokenizer

import callwright
from callwright.record import Outcome

KEY = "sk-proj-" + "Zq8LmN3vXw7RtY2bKd9FhJ4sPc6GaE1uVo5iTn0yWx3MrB7k"


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("base"))


@pytest.fixture
def rows(tmp_path):
    tools = [tool("log_in", key="string")]
    said = [chat(f"Log in with {key}.", [call("log_in", key=key)], tools) for key in (KEY, "abc")]
    good, bad = callwright.read(write_jsonl(tmp_path / "raw.jsonl", said))
    callwright.write(
        [good, callwright.replace(bad, outcome=Outcome(reward=0))], tmp_path / "r.jsonl"
    )
    return tmp_path / "r.jsonl"


def test_tokenize_leaves_out_failed_runs_and_replaces_secrets(cli, tmp_path, base, rows):
    def tokenized(*flags):
        ran = cli("tokenize", rows, "--model", base, "-o", tmp_path / "t.jsonl", "--json", *flags)
        decode = Tokenizer.from_file(str(base / "tokenizer.json")).decode
        return ran, [decode(row["input_ids"]) for row in read_jsonl(tmp_path / "t.jsonl")]

    ran, (text,) = tokenized()
    assert (ran.status, ran.json["rejected"]) == (0, {"failed_run": 1})
    assert (KEY in text, text.count("sk-proj-"), ran.json["changed"]) == (False, 2, {"secrets": 1})
    _, (text, _) = tokenized("--keep-failed", "--keep-secrets")
    assert text.count(KEY) == 2


def test_train_does_the_same(cli, tmp_path, base, rows):
    ran = cli("train", rows, "--model", base, "-o", tmp_path / "m", "--json")
    counts = ran.json["train"]
    assert (ran.status, counts["rejected"]) == (0, {"failed_run": 1})
    assert counts["changed"] == {"secrets": 1}
    kept = callwright.train(rows, tmp_path / "k", model=base, keep_failed=True, keep_secrets=True)
    assert (kept.train.used, kept.train.changed) == (2, {})


def test_tokenize_refuses_to_mix_held_out_rows_into_the_training_file(cli, tmp_path, base, rows):
    (tmp_path / "set").mkdir()
    for name in ("train", "test"):
        (tmp_path / "set" / f"{name}.jsonl").write_bytes(rows.read_bytes())
    ran = cli("tokenize", tmp_path / "set", "--model", base, "-o", tmp_path / "t.jsonl")
    assert (ran.status, "holds test as well as train" in ran.err) == (2, True)


@pytest.mark.parametrize("verb", ["tokenize", "train"])
def test_rows_that_a_column_holds_out_are_not_trained_on(cli, tmp_path, base, verb):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]
    lines = (json.dumps({"messages": turns, "split": split}) for split in ("train", "dev"))
    (rows := tmp_path / "rows.jsonl").write_text("\n".join(lines))
    ran = cli(verb, rows, "--model", base, "-o", tmp_path / "out")
    assert (ran.status, "holds dev as well as train" in ran.err) == (2, True)
