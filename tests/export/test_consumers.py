"""Schemas that a target's own validator or loader refuses."""

import json

import pytest
from support import read_jsonl

import callwright
from callwright import Call, Message, Record, Tool


def written(parameters, to, tmp_path):
    turns = (Message("user", "Go."), Message("assistant", None, (Call("go"),)))
    record = Record(tools=(Tool("go", "Go.", parameters),), messages=turns)
    result = callwright.write([record], tmp_path / "out.jsonl", to=to)
    return read_jsonl(tmp_path / "out.jsonl"), result.rejected


@pytest.mark.parametrize("to", ["openai", "mistral", "anthropic"])
def test_a_provider_gets_no_invalid_schema(to, tmp_path):
    schema = {"type": "object", "properties": {"day": {"type": "weekday"}}}
    assert written(schema, to, tmp_path) == ([], {"invalid_schema": 1})
    assert read_jsonl(tmp_path / "out.rejects.jsonl")[0]["path"] == "tools[0].parameters"


def test_anthropic_gets_an_object_at_the_top_of_each_schema(tmp_path):
    either = {"type": "object", "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}
    assert written(either, "anthropic", tmp_path) == ([], {"invalid_schema": 1})
    (row,), _ = written({}, "anthropic", tmp_path)
    assert row["tools"][0]["input_schema"] == {"type": "object"}


def test_llama_factory_gets_properties(tmp_path):
    (row,), _ = written({"type": "object"}, "sharegpt", tmp_path)
    assert json.loads(row["tools"])[0]["parameters"] == {"type": "object", "properties": {}}


@pytest.mark.parametrize("to", ["sharegpt", "bfcl"])
def test_a_target_of_several_files_is_not_written_to_a_url(to, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(callwright.CallwrightError, match="local path"):
        callwright.write([], "memory://bucket/out.jsonl", to=to)
    assert list(tmp_path.iterdir()) == []
