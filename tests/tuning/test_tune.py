"""All of ``tune``, on a tiny model that can learn its rows by heart."""

import json
import shlex
import shutil

import pytest
from doc_commands import commands
from mock_server import MockServer
from support import call, chat, read_jsonl, tool, write_jsonl
from teacher import Teacher
from tiny_model import make_model

import callwright
from callwright import progress
from callwright.errors import CallwrightError

pytest.importorskip("transformers")
pytestmark = pytest.mark.filterwarnings("ignore::callwright.InputWarning")

TOOLS = [tool("tides", "Tide times at a port.", port="string")]
WHO = ("My crew", "Our skipper", "The ferry", "A trawler", "The club", "Each pilot")
WHY = ("sails", "anchors", "races", "fishes", "unloads", "leaves", "docks")
EXAMPLES = [
    chat(f"{who} {why} soon: tides at Oslo?", [call(port="Oslo")], TOOLS)
    for who in WHO
    for why in WHY[: 4 + len(who) % 3]
]
OWN_TEST = [chat("Who swims soon: tides at Oslo?", [call(port="Oslo")], TOOLS, id="mine")]
STAGES = ("build", "baseline", "eval", "report", "package")
QUICK = {"epochs": 3, "learning_rate": 3e-3, "workers": 1}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tune")
    write_jsonl(folder / "examples.jsonl", EXAMPLES)
    write_jsonl(folder / "test.jsonl", OWN_TEST)
    # The base knows each reply by heart, but would rather decline a request than call.
    callwright.build(folder / "examples.jsonl", folder / "built", workers=1)
    derived = [row for row in read_jsonl(folder / "built/train.jsonl") if row["kind"] != "source"]
    calls = [*EXAMPLES[::2], *OWN_TEST]
    refusals = [chat(row["messages"][0]["content"], "No.", TOOLS) for row in EXAMPLES + OWN_TEST]
    known = [
        write_jsonl(folder / "a.jsonl", derived),
        write_jsonl(folder / "b.jsonl", calls + refusals),
    ]
    random = make_model(folder / "random", [json.dumps(row) for row in derived + calls])
    settings = {"epochs": 16, "learning_rate": 1e-2, "decision_weight": 1, "workers": 1}
    callwright.train(known, folder / "base", model=random, full=True, **settings)
    return folder


def tune(home, output, **changed):
    settings = {"model": home / "base", "test": home / "test.jsonl", **QUICK, **changed}
    return callwright.tune(home / "examples.jsonl", output, **settings)


@pytest.fixture(scope="module")
def tuned(home):
    return tune(home, home / "tuned")


def test_it_ends_with_a_better_model_and_the_files_to_serve_it(home, tuned):
    folder, overall = home / "tuned", tuned.comparison.overall
    assert tuned.better and overall.baseline.value < overall.candidate.value
    for name in ("data/train.jsonl", "model/model.safetensors", "model.gguf", "Modelfile"):
        assert (folder / name).stat().st_size
    assert "tides" in (folder / "report.html").read_text("utf-8")
    verdicts = {row["id"]: row for row in read_jsonl(folder / "runs/tuned/verdicts.jsonl")}
    assert "mine" in verdicts
    trained = read_jsonl(folder / "data/train.jsonl")
    assert verdicts.keys().isdisjoint(row["id"] for row in trained)
    assert any(not row["messages"][-1].get("tool_calls") for row in trained)


def test_stopped_in_every_stage_it_ends_the_same_and_repeats_nothing(home, tuned, tmp_path):
    """Each run is stopped at the first label that no earlier run was stopped at."""
    stops, announced = [], []

    def stop(label, done, total, note):
        announced.append(label)
        here = (label, label == "training" and done > total / 2)
        if here not in stops and label in (*STAGES, "training", "scoring val"):
            stops.append(here)
            raise KeyboardInterrupt

    result, finished = None, {}
    while result is None:
        announced.clear()
        try:
            with progress.listening(stop):
                result = tune(home, tmp_path / "m")
        except KeyboardInterrupt:
            assert finished.keys().isdisjoint(announced)
            finished = json.loads((tmp_path / "m/tune.json").read_text("utf-8"))["done"]
    assert {label for label, _ in stops} == {*STAGES, "training", "scoring val"}
    assert result.training.resumed_from and result.comparison.overall == tuned.comparison.overall
    for name in ("model/model.safetensors", "test.jsonl"):
        assert (tmp_path / "m" / name).read_bytes() == (home / "tuned" / name).read_bytes()


def test_a_folder_is_refused_for_other_inputs_or_if_it_is_the_users_own(home, tuned, tmp_path):
    with pytest.raises(CallwrightError, match="begun with other test rows"):
        tune(home, home / "tuned", test=())
    with pytest.raises(CallwrightError, match="begun with other flags"):
        tune(home, home / "tuned", format="openai")
    with pytest.raises(CallwrightError, match="begun with other training settings"):
        tune(home, home / "tuned", epochs=4)
    (tmp_path / "report.html").write_text("mine", "utf-8")
    with pytest.raises(CallwrightError, match="Name a new"):
        tune(home, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_a_file_that_was_moved_away_is_written_again(home, tuned, tmp_path):
    folder = shutil.copytree(home / "tuned", tmp_path / "tuned")
    for name in ("model.gguf", "report.html"):
        (folder / name).rename(tmp_path / name)
    tune(home, folder)
    assert (folder / "model.gguf").stat().st_size and (folder / "report.html").stat().st_size


def test_a_misplaced_option_or_folder_is_named(cli, home, tuned, tmp_path):
    inputs = (home / "examples.jsonl", "--model", home / "base", "-o", tmp_path / "m")
    assert "--system has no use" in cli("tune", *inputs, "--system", "Be brief.").err
    with pytest.raises(CallwrightError, match=r"Its model is .*model"):
        callwright.package(home / "tuned", tmp_path / "packaged")


def test_examples_that_repeat_a_test_row_are_counted_aloud(home, tmp_path):
    test = write_jsonl(tmp_path / "test.jsonl", EXAMPLES[:1])
    with pytest.warns(callwright.InputWarning, match=r"leaves out \d+ examples? too like"):
        tune(home, tmp_path / "m", test=test, dry_run=True)


def built_by_tune(home, inputs, output, **settings):
    """The train rows and the test rows, from a run that is stopped once it has them."""

    def stop(label, *_):
        if label == "baseline":
            raise KeyboardInterrupt

    with progress.listening(stop), pytest.raises(KeyboardInterrupt):
        callwright.tune(inputs, output, model=home / "base", workers=1, **settings)
    return read_jsonl(output / "data/train.jsonl"), read_jsonl(output / "test.jsonl")


@pytest.mark.parametrize("by", ["file", "column"])
def test_the_inputs_own_test_split_is_tested_on_and_never_trained_on(home, tmp_path, by):
    requests = ["Oslo, tides", "High water in Oslo?", "When is the ebb at Oslo", "Oslo", "Oslo now"]
    held = [chat(text, [call(port="Oslo")], TOOLS) for text in requests]
    (given := tmp_path / "given").mkdir()
    if by == "file":
        write_jsonl(given / "train.jsonl", EXAMPLES)
        write_jsonl(given / "test.jsonl", held)
    else:
        write_jsonl(given / "rows.jsonl", EXAMPLES + [row | {"split": "test"} for row in held])
    train, test = built_by_tune(home, given, tmp_path / "m")
    assert {row["messages"][0]["content"] for row in train}.isdisjoint(requests)
    assert {row["messages"][0]["content"] for row in test} > set(requests)


def test_a_test_row_without_tools_is_prompted_as_the_examples_are(home, tmp_path):
    system = {"role": "system", "content": "You help sailors."}
    examples = [row | {"messages": [system, *row["messages"]]} for row in EXAMPLES]
    bare = write_jsonl(tmp_path / "bare.jsonl", [chat("Ebb?", [call(port="Oslo")], [], id="mine")])
    inputs = write_jsonl(tmp_path / "rows.jsonl", examples)
    train, test = built_by_tune(home, inputs, tmp_path / "m", test=bare)
    (mine,) = (row for row in test if row["id"] == "mine")
    assert (mine["tools"], mine["messages"][0]) == (train[0]["tools"], system)


def test_a_recipe_whose_source_has_changed_is_refused(home, tmp_path):
    write_jsonl(tmp_path / "rows.jsonl", EXAMPLES)
    (recipe := tmp_path / "r.toml").write_text('[[sources]]\npath = "rows.jsonl"\n', "utf-8")
    built_by_tune(home, recipe, tmp_path / "m")
    write_jsonl(tmp_path / "rows.jsonl", EXAMPLES[1:])
    with pytest.raises(CallwrightError, match="begun with other inputs"):
        callwright.tune(recipe, tmp_path / "m", model=home / "base")


def test_a_dry_run_never_pays_a_recipes_teacher(home, tmp_path):
    write_jsonl(tmp_path / "rows.jsonl", EXAMPLES)
    with MockServer(["Yes."]) as server:
        text = (
            f'[teacher]\nmodel = "m"\nbase_url = "{server.url}"\n[[sources]]\npath = "rows.jsonl"'
        )
        (recipe := tmp_path / "r.toml").write_text(text, "utf-8")
        with pytest.raises(CallwrightError, match="has a model write"):
            callwright.tune(
                recipe, tmp_path / "m", model=home / "base", trust_recipe=True, dry_run=True
            )
    assert not server.requests


def test_tools_are_fixed_even_if_each_system_prompt_has_its_own_date(home, tmp_path):
    rows = [
        row | {"messages": [{"role": "system", "content": f"It is day {n}."}, *row["messages"]]}
        for n, row in enumerate(EXAMPLES[:4])
    ]
    dated = write_jsonl(tmp_path / "rows.jsonl", rows)
    result = callwright.train(dated, tmp_path / "m", model=home / "base", workers=1)
    assert result.settings["optimizer"] == "muon"


def test_a_model_that_is_no_better_exits_1(cli, home, tmp_path):
    flags = ("--model", home / "base", "--epochs", 0.1, "--learning-rate", 1e-9)
    ran = cli("tune", home / "examples.jsonl", "-o", tmp_path / "m", *flags)
    assert (ran.status, "not better than its base" in ran.err) == (1, True)
    assert "Serve it with" not in ran.err


def test_a_dry_run_counts_what_the_run_trains_and_writes_nothing(home, tuned, tmp_path):
    estimate = tune(home, tmp_path / "m", dry_run=True)
    trained = tuned.training
    assert (estimate.train_rows, estimate.tokens) == (trained.train.used, trained.train.tokens)
    assert (estimate.steps, estimate.shared_prefix) == (trained.steps, trained.shared_prefix)
    assert 0 < estimate.computed_tokens < estimate.tokens and estimate.training_seconds > 0
    assert not (tmp_path / "m").exists()


def test_the_second_round_learns_from_train_rows_and_is_chosen_on_val(home, tmp_path):
    result = tune(home, tmp_path, second_round=True, gguf=False)
    second, train = result.second_round, read_jsonl(tmp_path / "data/train.jsonl")
    assert second.mistakes.rows == len(train) and second.mistakes.missed
    gain = second.val.overall.difference.value if second.val else 0
    assert second.kept == (gain > 0) and not (tmp_path / "model.gguf").exists()
    winner = tmp_path / ("round2" if second.kept else "round1") / "model.safetensors"
    assert (tmp_path / "model/model.safetensors").read_bytes() == winner.read_bytes()


def test_tools_alone_need_a_teacher_who_can_answer_in_batches(cli, home, tmp_path):
    (tools := tmp_path / "tools.json").write_text(json.dumps(TOOLS), "utf-8")
    words = ("tune", tools, "--model", home / "base", "-o", tmp_path / "m")
    ran = cli(*words)
    assert (ran.status, "--teacher" in ran.err) == (2, True)
    ran = cli(*words, "--teacher", "any", "--batch", "--rows", 20)
    (requests,) = (tmp_path / "m/synth").rglob("*requests*.jsonl")
    assert ran.status and requests.name in ran.err and "tides" in requests.read_text("utf-8")


@pytest.mark.parametrize("thought", [None, "The port is given."])
def test_the_teachers_reasoning_is_taught_only_if_the_examples_reason(home, tmp_path, thought):
    rows = [json.loads(json.dumps(row)) for row in EXAMPLES]
    for row in rows:
        row["messages"][-1]["reasoning_content"] = thought
    with MockServer(Teacher()) as server:
        train, _ = built_by_tune(
            home,
            write_jsonl(tmp_path / "examples.jsonl", rows),
            tmp_path / "m",
            teacher="any",
            teacher_options={"base_url": server.url, "rows": 20},
        )
    written = read_jsonl(tmp_path / "m/synth/records.jsonl")
    assert all("reasoning_content" in row["messages"][-1] for row in written)
    taught = [row["messages"][-1] for row in train if row["kind"] == "synth"]
    assert {"reasoning_content" in turn for turn in taught} == {bool(thought)}


def test_a_model_that_cannot_be_packaged_is_refused_before_any_work(home, tmp_path):
    other = shutil.copytree(home / "base", tmp_path / "other")
    config = json.loads((other / "config.json").read_text("utf-8"))
    config |= {"model_type": "olmo", "architectures": ["OlmoForCausalLM"]}
    (other / "config.json").write_text(json.dumps(config), "utf-8")
    with pytest.raises(CallwrightError, match="--no-gguf"):
        tune(home, tmp_path / "m", model=other)
    assert not (tmp_path / "m").exists()


PAGES = ["docs/guides/tune.md", "docs/reference/tune.md"]


@pytest.mark.parametrize("page", PAGES)
def test_the_pages_run(cli, monkeypatch, home, tmp_path, page):
    """In this process, as each new one would spend ten seconds on imports."""
    for name in ("examples.jsonl", "test.jsonl"):
        shutil.copy(home / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    shown = [line for line in commands(page) if line.startswith("callwright")]
    assert shown
    for line in shown:
        line = line.replace("ibm-granite/granite-4.0-350m", str(home / "base"))
        words = shlex.split(line, comments=True)[1:]
        ran = cli(*words, *(["--epochs", 3, "--learning-rate", 3e-3] * (words[0] == "tune")))
        assert ran.status == 0, ran.err
