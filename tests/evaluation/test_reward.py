import json
import shutil

import pytest
from support import call, chat, read_jsonl, tool, write_jsonl
from tiny_model import END, make_model, teach
from tokenizers import Tokenizer, processors

import callwright
from callwright import CallwrightError, reward, reward_prompts

TIDES, KILN = [tool(port="string")], [tool("kiln", "Heat.", degrees="number")]
ROWS = [
    chat("Tide at Oslo?", [call(port="Oslo")], TIDES, id="oslo"),
    chat("Tide at Oslo?", "I cannot.", KILN, id="kiln"),
]
RIGHT = '<tool_call>\n{"name": "tides", "arguments": {"port": "Oslo"}}\n</tool_call>'


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("reward") / "rows.jsonl", ROWS)


@pytest.fixture(scope="module")
def model(rows):
    return make_model(rows.parent / "model", [json.dumps(row) for row in ROWS])


def parsed(arguments):
    calls = [{"type": "function", "function": {"name": "tides", "arguments": arguments}}]
    return [{"role": "assistant", "content": "", "tool_calls": calls}]


@pytest.mark.parametrize(
    ("completion", "earned"),
    [
        (RIGHT, [1, 0]),
        (RIGHT.replace("Oslo", "Hull"), [0, 0]),
        (RIGHT[:30], [0, 0]),
        ("I cannot do that.", [0, 1]),
        ("", [0, 0]),
        ([{"role": "assistant", "content": RIGHT}], [1, 0]),
        ([{"role": "assistant", "content": [{"type": "text", "text": "I cannot."}]}], [0, 1]),
        (parsed({"port": "Oslo"}), [1, 0]),
        (parsed('{"port": "Oslo"}'), [1, 0]),
        (parsed('{"port": '), [0, 0]),
        ([*parsed({"port": "Oslo"}), {"role": "tool"}, {"role": "assistant"}], [1, 0]),
        ([{"role": "assistant", "tool_calls": [{"function": {}}]}], [0, 0]),
        ([], [0, 0]),
    ],
)
def test_each_completion_is_graded_against_its_own_row(rows, completion, earned):
    records = list(callwright.read(rows))
    lines = [callwright.to_dict(record) for record in records]
    for column in (records, lines, list(map(json.dumps, lines))):
        assert reward(prompts=["", ""], completions=[completion] * 2, record=column) == earned


def test_a_dataset_without_records_is_refused():
    for columns in ({}, {"record": ["not one"]}):
        with pytest.raises(CallwrightError, match="reward_prompts"):
            reward(completions=["x"], **columns)


def test_completions_are_read_from_their_tokens_and_one_cut_off_earns_nothing(
    tmp_path, rows, model
):
    folder = shutil.copytree(model, tmp_path / "model")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_special_tokens(["<tool_call>", "</tool_call>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    reward_prompts(rows, tmp_path / "p.jsonl", model=folder)
    oslo, kiln = read_jsonl(tmp_path / "p.jsonl")
    cases = [(oslo, RIGHT + END), (kiln, "I cannot." + END), (kiln, "I cannot.")]
    logged = {}
    earned = reward(
        completions=[""] * 3,
        completion_ids=[tokenizer.encode(text).ids for _, text in cases],
        log_extra=logged.__setitem__,
        **{key: [row[key] for row, _ in cases] for key in oslo if key != "prompt"},
    )
    assert earned == [1, 1, 0]
    assert logged == {"verdict": ["ok", "ok", "the reply was cut off at the token limit"]}


def test_a_build_gives_a_prompt_for_each_training_turn_and_keeps_what_it_rejects(tmp_path, model):
    build = tmp_path / "build"
    build.mkdir()
    result = {"role": "tool", "tool_call_id": "c1", "content": "6"}
    two = ROWS[0] | {"id": "two"}
    two["messages"] = [*two["messages"], result, {"role": "assistant", "content": "At six."}]
    write_jsonl(build / "train.jsonl", [two, chat("~" * 2000, "No.", TIDES, id="long"), {}])
    write_jsonl(build / "test.jsonl", ROWS)
    made = reward_prompts(build, tmp_path / "p.jsonl", model=model)
    lines = read_jsonl(tmp_path / "p.jsonl")
    assert (made.read, made.written, made.rejected["too_long"]) == (3, 2, 1)
    assert sum(made.rejected.values()) == len(read_jsonl(made.rejects_file)) == 2
    assert [line["id"] for line in lines] == ["two#1", "two#2"]
    assert reward([RIGHT, "It is at six."], record=[line["record"] for line in lines]) == [1, 1]


def test_the_trainers_tokenizer_does_not_open_a_prompt_twice(tmp_path, rows, model):
    from transformers import AutoTokenizer

    folder = shutil.copytree(model, tmp_path / "model")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_special_tokens(["<s>"])
    opening = ("<s>", tokenizer.token_to_id("<s>"))
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[opening])
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = json.loads((folder / "tokenizer_config.json").read_bytes()) | {"bos_token": "<s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings), "utf-8")
    reward_prompts(rows, tmp_path / "p.jsonl", model=folder)
    callwright.tokenize(rows, tmp_path / "t.jsonl", model=folder, workers=1)
    prompt, sample = (read_jsonl(tmp_path / name)[0] for name in ("p.jsonl", "t.jsonl"))
    ids = AutoTokenizer.from_pretrained(folder)(text=prompt["prompt"])["input_ids"]
    assert ids.count(opening[1]) == 1
    assert ids == sample["input_ids"][: sample["labels"].count(-100)]


def test_a_real_grpo_step_moves_the_weights(tmp_path, rows, model):
    trl, peft = pytest.importorskip("trl"), pytest.importorskip("peft")
    from datasets import load_dataset

    adapter = teach(model, rows, tmp_path / "adapter")
    policy = peft.AutoPeftModelForCausalLM.from_pretrained(adapter).merge_and_unload()
    before = policy.requires_grad_().lm_head.weight.clone()
    reward_prompts(rows, prompts := tmp_path / "p.jsonl", model=model)
    trainer = trl.GRPOTrainer(
        model=policy,
        reward_funcs=reward,
        train_dataset=load_dataset(
            "json", data_files=str(prompts), split="train", cache_dir=tmp_path / "cache"
        ),
        args=trl.GRPOConfig(
            tmp_path / "grpo",
            max_steps=1,
            num_generations=8,
            per_device_train_batch_size=16,
            max_completion_length=40,
            learning_rate=1e-3,
            use_cpu=True,
            bf16=False,
            save_strategy="no",
            report_to="none",
        ),
    )
    trainer.train()
    logged = next(entry for entry in trainer.state.log_history if "reward" in entry)
    assert 0 < logged["rewards/reward/mean"] < 1
    assert not policy.lm_head.weight.equal(before)
