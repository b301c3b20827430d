import json
import math
import shlex
import shutil
import sys
from xml.etree import ElementTree

import pytest
import yaml
from doc_commands import commands
from support import ROOT, call, chat, read_jsonl, tool, write_jsonl
from tiny_model import END, make_model

import callwright
from callwright import progress
from callwright.cli.parsing import parser_for
from callwright.errors import CallwrightError
from callwright.render.setup import BUILTIN_FILE

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
peft = pytest.importorskip("peft")

TIDES, RAIN = [tool("tides", port="string")], [tool("rain", "Rain in a town.", town="string")]
REQUESTS = {"a": "Tide at Oslo?", "b": "Oslo: high water?", "c": "When can I sail from Oslo?"}


def record(id, group, request, answer, tools, **fields):
    row = chat(request, answer, tools, callwright=1, id=id, group=group, kind="source", **fields)
    for made in row["messages"][1].get("tool_calls", ()):
        made["function"]["arguments"] = json.loads(made["function"]["arguments"])
    return row | {"meta": {}, "origin": {"source": "<b>sea</b>", "license": "CC-BY-NC-4.0"}}


ROWS = [
    *(record(id, id, text, [call(port="Oslo")], TIDES) for id, text in REQUESTS.items()),
    record("no", "a", "Tide at Oslo?", "I cannot.", RAIN),
]
WRONG = {"kind": "needless_refusal", "at": 1, "messages": [ROWS[3]["messages"][1]]}
PAIRS = [row | {"mistake": WRONG} for row in ROWS[:3]]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("train")


@pytest.fixture(scope="module")
def base(home):
    folder = make_model(home / "base", [json.dumps(row) for row in ROWS])
    # LoRA leaves the output layer alone, and a random one is too faint to give a likely token.
    model = load(folder)
    model.lm_head.weight.data *= 10
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def built(home):
    (folder := home / "out").mkdir()
    held_out = [row | {"id": f"v{row['id']}", "group": "v"} for row in ROWS[2:]]
    for name, rows in {"train": ROWS, "val": held_out, "test": held_out, "pairs": PAIRS}.items():
        write_jsonl(folder / f"{name}.jsonl", rows)
    return folder


@pytest.fixture(scope="module")
def tuned(home, base, built):
    settings = {"epochs": 60, "batch_size": 4, "learning_rate": 1e-2, "save_every": 30}
    return home / "tuned", callwright.train(built, home / "tuned", model=base, **settings)


def load(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder)


def log_probabilities(model, ids):
    """Row ``i`` is for the token at ``i + 1``."""
    with torch.no_grad():
        return model(torch.tensor([ids])).logits[0].log_softmax(-1)


def likelihood(model, ids, labels):
    every = log_probabilities(model, ids)
    return sum(float(every[at - 1, id]) for at, id in enumerate(labels) if id != -100)


def tokens(rows, model, folder):
    callwright.tokenize(rows, folder / "tokens.jsonl", model=model)
    return read_jsonl(folder / "tokens.jsonl")


def test_sft_learns_its_rows_and_reloads_merged_or_as_an_adapter(tmp_path, built, base, tuned):
    folder, result = tuned
    assert (result.steps, result.train.used, result.val.used) == (60, 4, 2)
    assert result.train.decisions == {"call": 3, "no_call": 1}
    assert [point.step for point in result.curve if point.val] == [30, 60]
    scores = result.curve[-1].val
    assert (scores["calls_when_needed"], scores["abstains_when_needed"]) == (1, 1)
    assert (result.notes, result.call_shift) == ([], 0)
    for model in (folder, folder / "adapter"):
        run = tmp_path / model.name
        assert callwright.evaluate(built / "train.jsonl", run, model=model).summary.correct == 4
    ids = tokens(built / "train.jsonl", base, tmp_path)[0]["input_ids"]
    adapted = peft.AutoPeftModelForCausalLM.from_pretrained(folder / "adapter")
    merged = log_probabilities(load(folder), ids)
    assert torch.allclose(merged, log_probabilities(adapted, ids), atol=0.3)
    assert not (folder / "checkpoints").exists()


def test_the_folder_explains_itself(tuned):
    folder, result = tuned
    stored = json.loads((folder / "training.json").read_text("utf-8"))
    assert (stored["version"], stored["finished"], len(stored["curve"])) == (1, True, 60)
    lines = ElementTree.parse(folder / "loss.svg").findall("{*}polyline")
    assert [len(line.get("points").split()) for line in lines] == [60, 2]
    card = (folder / "README.md").read_text("utf-8")
    assert "base_model" not in yaml.safe_load(card.split("---")[1])
    assert "4 of 4 rows" in card and "may not be used commercially" in card
    assert f"{result.curve[-1].val['loss']:.3f}" in card
    assert "<b>" not in card and str(folder.parent) not in card


@pytest.mark.parametrize("weight", [1, 7])
def test_the_loss_is_on_the_checked_tokens_with_both_decisions_weighing_the_same(
    tmp_path, built, base, weight
):
    model, rows = load(base), tokens(built / "train.jsonl", base, tmp_path)
    opener = next(label for label in rows[0]["labels"] if label != -100)
    total = weighed = count = 0
    for row in rows:
        prompt = row["input_ids"][: row["labels"].count(-100)]
        calls = float(log_probabilities(model, prompt)[-1, opener].exp())
        odds, size = calls / (1 - calls), len(row["labels"]) - len(prompt)
        # The one refusal weighs as much as the three calls, and must win by a margin of 3.
        if row["id"] == "no":
            each, decision = 1, 2 * math.log(1 + odds * math.exp(3))
        else:
            each, decision = min(weight, 4), 2 / 3 * math.log(1 + 1 / odds)
        total += (weight - 1) * decision - each * likelihood(model, row["input_ids"], row["labels"])
        weighed, count = weighed + each * size, count + size
    result = callwright.train(built, tmp_path / "m", model=base, decision_weight=weight, val_set=[])
    assert (result.steps, result.train.trained_tokens) == (1, count)
    assert result.curve[0].loss == pytest.approx(total / weighed, rel=0.01)


def test_a_model_that_declines_too_much_is_moved_just_far_enough(
    monkeypatch, tmp_path, base, tuned
):
    """One request is refused three times in four, so the call ends log 3 behind.

    That holds only once training has converged, which takes about 50 epochs.
    """
    monkeypatch.setattr("callwright.training.averaging._LEFT_OUT", 0.99)  # only the last step
    refused = [ROWS[3] | {"id": id, "tools": TIDES} for id in "xyz"]
    rows = write_jsonl(tmp_path / "rows.jsonl", [ROWS[0], *refused])
    val = write_jsonl(tmp_path / "v.jsonl", [ROWS[0] | {"id": str(n)} for n in range(20)])
    settings = {"epochs": 60, "learning_rate": 3e-3, "decision_weight": 1, "save_every": 99}
    result = callwright.train(rows, tmp_path / "m", model=tuned[0], val_set=val, **settings)
    assert result.call_shift == pytest.approx(math.log(3), abs=0.6)
    assert result.curve[-1].val["calls_when_needed"] == 1
    row = tokens(rows, base, tmp_path)[0]
    start = row["labels"].count(-100)
    first = log_probabilities(load(tmp_path / "m"), row["input_ids"][:start])[-1].tolist()
    assert 0 < first.pop(row["labels"][start]) - max(first) < 0.5
    assert "log odds of a call were moved" in (tmp_path / "m" / "README.md").read_text("utf-8")


@pytest.mark.parametrize("overfits", [True, False])
def test_the_mean_of_the_later_weights_is_kept_only_if_val_gains_by_it(tmp_path, tuned, overfits):
    refusals = [row | {"messages": ROWS[3]["messages"]} for row in ROWS[:3]]
    rows, folder, steps = write_jsonl(tmp_path / "rows.jsonl", refusals), tmp_path / "m", {}
    val = write_jsonl(tmp_path / "calls.jsonl", ROWS[:3]) if overfits else rows
    settings = {"epochs": 8, "learning_rate": 1e-2, "call_rate": 0}
    settings |= {"batch_size": 3, "save_every": 1}

    def weights_in(adapter):
        weights = peft.utils.load_peft_weights(str(adapter))
        return torch.cat([weights[key].flatten() for key in sorted(weights)])

    def watch_and_stop_once(label, done, total, note):
        for seal in folder.glob("checkpoints/*/complete"):
            steps[int(seal.parent.name.partition("-")[2])] = weights_in(seal.parent)
        if (label, done) == ("training", 6) and not stopped:
            stopped.append(done)
            raise KeyboardInterrupt

    stopped = []
    with progress.listening(watch_and_stop_once):
        with pytest.raises(KeyboardInterrupt):
            callwright.train(rows, folder, model=tuned[0], val_set=val, **settings)
        result = callwright.train(rows, folder, model=tuned[0], val_set=val, **settings)
    assert (result.resumed_from, result.averaged) == (5, overfits)
    mean, saved = sum(steps[n] for n in range(3, 9)) / 6, weights_in(folder / "adapter")
    assert torch.allclose(saved, mean, atol=1e-6) == overfits
    assert torch.equal(saved, steps[8]) != overfits
    assert ("mean of the run's" in (folder / "README.md").read_text("utf-8")) == overfits


def test_a_negative_is_in_the_same_step_as_its_positive(tmp_path, built, base):
    """With a rate too small to move the model, a step's loss tells which rows were in it."""
    model, rows = load(base), tokens(built / "train.jsonl", base, tmp_path)

    def loss(group):
        count = sum(len(row["labels"]) - row["labels"].count(-100) for row in group)
        return -sum(likelihood(model, row["input_ids"], row["labels"]) for row in group) / count

    settings = {"batch_size": 2, "epochs": 4, "learning_rate": 1e-9, "decision_weight": 1}
    result = callwright.train(built, tmp_path / "m", model=base, val_set=[], full=True, **settings)
    expected = sorted([loss(rows[::3]), loss(rows[1:3])] * 4)
    assert sorted(point.loss for point in result.curve) == pytest.approx(expected, abs=0.005)
    assert not (tmp_path / "m" / "adapter").exists()


@pytest.mark.parametrize("full", [False, True])
def test_dpo_goes_on_from_an_sft_result(tmp_path, built, base, tuned, full):
    settings = {
        "epochs": 3,
        "learning_rate": 1e-4 if full else 1e-3,
        "val_set": built / "pairs.jsonl",
    }
    folder = tmp_path / "m"
    result = callwright.train(built, folder, model=tuned[0], method="dpo", full=full, **settings)
    assert result.curve[0].loss == pytest.approx(math.log(2), abs=0.01)
    assert result.curve[-1].val["prefers_chosen"] == 1
    assert result.notes == ["3 val rows share a group with train, so the val loss looks too good."]
    pair = tokens(built / "pairs.jsonl", folder, tmp_path)[0]
    before, after = (
        likelihood(model, pair["input_ids"], pair["labels"])
        - likelihood(model, pair["rejected_input_ids"], pair["rejected_labels"])
        for model in (load(tuned[0]), load(folder))
    )
    assert after > before + 0.1


@pytest.mark.parametrize("method", ["sft", "dpo"])
def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, built, base, method):
    def train(name, rows=built, **changed):
        settings = {"batch_size": 1, "epochs": 2, "save_every": 2, "val_set": []} | changed
        settings["template_args"] = {"unused": 1}
        return callwright.train(rows, tmp_path / name, model=base, method=method, **settings)

    def stop(label, done, total, note):
        if (label, done) == ("training", 5):
            raise KeyboardInterrupt

    whole = train("whole")
    with progress.listening(stop), pytest.raises(KeyboardInterrupt):
        train("parts")
    saved = (tmp_path / "parts/checkpoints/checkpoint-4/chat_template.jinja").read_text("utf-8")
    assert saved.startswith("{%- set unused = 1 %}")
    (tmp_path / "parts/checkpoints/checkpoint-6").mkdir()  # as a kill while saving leaves it
    with pytest.raises(CallwrightError, match=r"epochs was 2\.0, and is now 3\.0"):
        train("parts", epochs=3)
    with pytest.raises(CallwrightError, match="the rows, the template or the tokenizer changed"):
        train("parts", write_jsonl(tmp_path / "fewer.jsonl", PAIRS[:2]))
    resumed = train("parts")
    assert (resumed.resumed_from, resumed.curve) == (4, whole.curve)
    weights = [(tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "parts")]
    assert weights[0] == weights[1]
    with progress.listening(stop):
        assert train("parts") == resumed


def test_a_change_too_small_for_bfloat16_survives_merging(tmp_path, built, base, monkeypatch):
    from callwright.inference import loading, weights

    coarse = shutil.copytree(base, tmp_path / "coarse")
    load(base).bfloat16().save_pretrained(coarse)
    callwright.train(built, tmp_path / "m", model=coarse, learning_rate=2e-5, call_rate=0)
    adapted = peft.PeftModel.from_pretrained(load(coarse).float(), tmp_path / "m/adapter")
    before, exact, merged = (
        torch.nn.utils.parameters_to_vector(model.float().parameters()).detach()
        for model in (load(coarse), adapted.merge_and_unload(), load(tmp_path / "m"))
    )
    change = exact - before

    def share_kept(after):
        return float((after - before) @ change / (change @ change))

    assert share_kept(exact.bfloat16().float()) < 0.6
    assert share_kept(merged) == pytest.approx(1, abs=0.15)

    monkeypatch.setattr(loading, "find_hardware", lambda: loading.Hardware("cpu", bfloat16=True))
    run = loading.load_for_inference(weights.find_weights(str(tmp_path / "m/adapter")))
    assert torch.equal(torch.nn.utils.parameters_to_vector(run.float().parameters()), merged)


def test_whoever_can_read_the_config_can_read_the_weights(tuned):
    files = [tuned[0] / "config.json", *tuned[0].rglob("*.safetensors")]
    assert len(files) == 3 and len({file.stat().st_mode for file in files}) == 1


def test_a_model_made_worse_is_not_also_told_to_train_for_longer(tmp_path, built, base):
    (note,) = callwright.train(built, tmp_path / "m", model=base, learning_rate=30, full=True).notes
    assert note.startswith("Tuning made the model worse on val: its loss rose")


def test_a_run_keeps_its_date_and_its_bases_precision(monkeypatch, tmp_path, built, base):
    coarse = shutil.copytree(base, tmp_path / "coarse")
    load(base).bfloat16().save_pretrained(coarse)
    dated = "{{ strftime_now('%Y') }}" + BUILTIN_FILE.read_text("utf-8")
    (coarse / "chat_template.jinja").write_text(dated, "utf-8")
    results = []
    for epoch in ("0", "1000000000"):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch)
        results.append(callwright.train(built, tmp_path / "m", model=coarse, learning_rate=1e-7))
    assert results[0] == results[1]
    assert "opens a call in only 0% of the val turns" in results[0].notes[1]
    assert load(tmp_path / "m").dtype == torch.bfloat16


def test_the_saved_template_needs_no_arguments_and_its_end_of_turn_stops(cli, tmp_path, base):
    template = tmp_path / "t.jinja"
    source = BUILTIN_FILE.read_text("utf-8").replace("(eos_token or '<|im_end|>')", "stop")
    template.write_text("{{ motto.words[0] }}{{ motto.words[1] }}" + source, "utf-8")
    rows = [*ROWS[:2], PAIRS[2], record("long", "long", "Why? " * 900, [call(port="x")], TIDES)]
    file = write_jsonl(tmp_path / "rows.jsonl", rows)
    file.write_text(file.read_text("utf-8") + "{broken\n", "utf-8")
    flags = ("--chat-template", template, "--template-arg", 'motto={"words": ["é\\"\\n", null]}')
    flags += ("--template-arg", "stop=<|im_start|>", "--model", base)
    ran = cli("train", file, "-o", tmp_path / "m", *flags)
    assert (ran.status, ran.out) == (1, "")
    assert "Read 5 rows and trained on 3" in ran.err and "Every trained turn makes a" in ran.err
    assert "1  rejected_side" in ran.err and "[transformers]" not in ran.err
    assert [line["line"] for line in read_jsonl(tmp_path / "m/rejects.jsonl")] == [5, 4]
    assert cli("train", file, "-o", tmp_path / "m", *flags, "--json").json["train"]["read"] == 5

    cli("tokenize", file, "-o", tmp_path / "t.jsonl", *flags)
    trained = read_jsonl(tmp_path / "t.jsonl")[0]
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "m")
    served = tokenizer.apply_chat_template(
        ROWS[0]["messages"][:1], tools=TIDES, add_generation_prompt=True
    )
    assert served["input_ids"] == trained["input_ids"][: trained["labels"].count(-100)]
    stops = load(tmp_path / "m").generation_config.eos_token_id
    assert stops == tokenizer.convert_tokens_to_ids(["<|im_start|>", END])


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--epochs", "nan"], "epochs must be above 0"),
        (["--decision-weight", "0.5"], "must be 1 or more"),
        (["--seed", "-1"], "seed must be from 0"),
        (["--full", "--lora-rank", "4"], "--lora-rank has no use"),
        (["--beta", "0.2"], "--beta has no use"),
        (["--method", "dpo", "--decision-weight", "2"], "--decision-weight has no use"),
        (["--max-length", "5"], "4 because the row has too many tokens"),
        (["--learning-rate", "1e30", "--epochs", "9", "--full"], "no longer a number"),
    ],
)
def test_bad_settings_are_explained(cli, tmp_path, built, base, flags, said):
    ran = cli("train", built, "--model", base, "-o", tmp_path / "m", "--save-every", "99", *flags)
    assert (ran.status, said in ran.err) == (2, True), ran.err


def test_bad_inputs_and_outputs_are_explained(tmp_path, built, base, tuned):
    def fails(said, rows=built, output=tmp_path / "m", model=base, **settings):
        with pytest.raises(CallwrightError, match=said):
            callwright.train(rows, output, model=model, **settings)

    fails("holds test, val as well as train", built / "[tv]*.jsonl")
    fails("4 because the row is no preference pair", built / "train.jsonl", method="dpo")
    fails("would replace the input", output=base)
    fails("would replace the input", output=built)
    fails("is an adapter", model=tuned[0] / "adapter")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_text("keep", "utf-8")
    fails("not a training run", output=tmp_path / "mine")
    bare = shutil.copytree(base, tmp_path / "bare", ignore=shutil.ignore_patterns("*.safetensors"))
    fails("cannot be loaded as a language model", model=bare)


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch, tmp_path, built, base):
    monkeypatch.setitem(sys.modules, "peft", None)
    ran = cli("train", built, "--model", base, "-o", tmp_path / "m")
    assert (ran.status, "torch>=" in ran.err) == (2, True)
    assert not (tmp_path / "m").exists()


def test_the_page_runs_and_names_every_flag(cli, monkeypatch, tmp_path, built, base):
    """In this process, as each new one would spend ten seconds on imports."""
    shutil.copytree(built, tmp_path / "out")
    monkeypatch.chdir(tmp_path)
    shown = [line for line in commands("docs/reference/train.md") if line.startswith("callwright")]
    for line in shown:
        words = shlex.split(line.replace("ibm-granite/granite-4.0-350m", str(base)))
        ran = cli(*words[1:], *(["--max-tokens", "2"] if words[1] == "eval" else []))
        assert ran.status == 0, ran.err
    page = (ROOT / "docs/reference/train.md").read_text("utf-8")
    (own,) = (group for group in parser_for("train")._action_groups if group.title == "training")
    assert len(shown) == 3
    assert [a.dest for a in own._group_actions if f"`{a.option_strings[0]}" not in page] == []


def test_on_varied_tools_a_model_abstains_more_and_keeps_its_calls(tmp_path, base, tuned):
    def offering(row, n):
        return row | {"id": f"{row['id']}{n}", "tools": [*row["tools"], tool(f"t{n}", "Do.")]}

    rows = write_jsonl(tmp_path / "rows.jsonl", [offering(row, n) for n, row in enumerate(ROWS)])
    held_out = [ROWS[0] | {"id": str(n)} for n in range(20)]
    held_out += [ROWS[3] | {"id": f"no{n}"} for n in range(10)]
    settings = {"model": tuned[0], "val_set": write_jsonl(tmp_path / "v.jsonl", held_out)}
    plain = callwright.train(rows, tmp_path / "plain", call_rate=0.99, **settings)
    matched = callwright.train(rows, tmp_path / "matched", **settings)
    assert matched.call_shift < -1 and plain.call_shift == 0
    assert matched.curve[-1].val["calls_when_needed"] == matched.base_val["calls_when_needed"] == 1
