"""With no flags, an export leaks nothing, trains on nothing wrong, and loses no one's work."""

import json
import os
import random
import shutil
import string
import subprocess
from pathlib import Path

import pytest
import yaml
from support import ROOT, read_jsonl

import callwright
from callwright import privacy
from callwright.export.registry import WRITERS
from callwright.record import Call, Message, Origin, Outcome, Record, Tool, encode, replace

KEY = "sk-" + "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=48))
ORDERS = Tool("orders", "Orders.", {"type": "object", "properties": {"do": {"type": "string"}}})
ASK = Message("user", "Show order A1.")
RIGHT = Message("assistant", None, (Call("orders", {"do": "show"}, "c2"),))
WRONG = Message("assistant", None, (Call("orders", {"do": "WRONG"}, "c1"),), weight=0)
DENIED, SHOWN = Message("tool", "No.", tool_call_id="c1"), Message("tool", "A1", tool_call_id="c2")
REPLY = Message("assistant", "It has shipped.")
ROW = Record(id="row", tools=(ORDERS,), messages=(ASK, RIGHT))
WHOLE = replace(ROW, id="whole", messages=(ASK, RIGHT, SHOWN, REPLY))
MASKED = replace(ROW, id="masked", messages=(ASK, WRONG, DENIED, RIGHT, SHOWN, REPLY))
SECRET = replace(ROW, messages=(Message("user", f"Use {KEY}"), RIGHT), meta={"key": KEY})
TRAINERS = ["openai", "mistral", "anthropic", "trl", "sharegpt", "ms-swift", "hermes", "toolmind"]


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, *records):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(b"".join(map(encode, records)))
    return path


def export(to, *records, output="out/rows.jsonl", **options):
    return callwright.convert(save("in.jsonl", *records), output, to=to, **options)


def everything_in(folder):
    return "".join(path.read_text("utf-8") for path in Path(folder).rglob("*.json*"))


@pytest.mark.parametrize("to", [*TRAINERS, "autoscientist", "dcagent"])
def test_a_secret_reaches_neither_the_rows_nor_the_rejects(to):
    result = export(to, SECRET, replace(SECRET, id="mute", messages=SECRET.messages[:1]))
    assert (result.written, result.redacted) == (1, {"credential": 1})
    assert "sk-" in everything_in("out") and KEY[:12] not in everything_in("out")
    assert export(to, SECRET, keep_secrets=True).sensitive == {"credential": 1}
    assert KEY in everything_in("out")


def test_records_and_benchmarks_keep_their_values():
    export("records", SECRET)
    assert read_jsonl("out/rows.jsonl")[0]["meta"] == {"key": KEY}
    assert "holds 1 credential" in export("nestful", SECRET).notes[-1]
    assert KEY in everything_in("out")


def test_a_hub_folder_is_redacted_and_push_refuses_one_that_is_not(cli):
    pytest.importorskip("pyarrow")
    mail = Message("user", "Write to ada.byron@mailhost.org.")
    logged = replace(ROW, id="log", messages=(mail, RIGHT), origin=Origin(steps=("log",)))
    export("hub", SECRET, logged, replace(logged, id="set", origin=Origin()), output="hub")
    first, second, third = (encode(row).decode() for row in callwright.read("hub"))
    assert KEY not in first and "mailhost" not in second and "mailhost" in third
    card = Path("hub/README.md").read_text("utf-8")
    assert "made-up values: 1 credential, 1 e-mail address." in card and KEY not in card
    assert "not replaced: 1 e-mail address." in card
    Path("hub/README.md").write_text(f"{card}\nTry it with {KEY}", "utf-8")
    assert "first in README.md" in cli("push", "hub", "acme/set").err
    for number, row in enumerate((SECRET, logged)):
        export("hub", ROW, replace(row, id="2"), output=f"hub{number}", keep_secrets=True)
        ran = cli("push", f"hub{number}", "acme/set", "--public")
        assert ran.status == 2 and "row 2 of train.parquet" in ran.err and KEY not in ran.err


@pytest.mark.parametrize("to", [*TRAINERS, "nestful"])
def test_failed_runs_are_left_out_and_counted(to, cli):
    outcomes = Outcome(reward=1), Outcome(reward=0), Outcome(error="Timeout"), None
    save("in.jsonl", *(replace(ROW, id=str(n), outcome=o) for n, o in enumerate(outcomes)))
    ran = cli("convert", "in.jsonl", "--to", to, "-o", "out.jsonl", "--json")
    assert (ran.status, ran.json["written"], ran.json["rejected"]) == (0, 2, {"failed_run": 2})
    assert [reject["id"] for reject in read_jsonl("out.rejects.jsonl")] == ["1", "2"]
    assert callwright.convert("in.jsonl", "out.jsonl", to=to, keep_failed=True).written == 4


@pytest.mark.parametrize("to", [w.name for w in WRITERS if w.rules.trains == "all"])
def test_a_target_with_no_mask_never_gets_a_masked_turn(to):
    late = replace(WHOLE, id="late", messages=(*WHOLE.messages, ASK, WRONG, DENIED, REPLY))
    result = export(to, WHOLE, MASKED, late)
    assert (result.rejected, result.lost["masked_turns"]) == ({"masked_turn": 1}, 1)
    assert "WRONG" not in Path("out/rows.jsonl").read_text("utf-8")
    assert [len(row.messages) for row in callwright.read("out/rows.jsonl")] == [4, 4]
    asked = export(to, MASKED, per_turn=True)
    assert asked.written == 2 and "mask_history" in asked.notes[0]


def test_trl_splits_only_at_masked_turns():
    late = replace(WHOLE, id="late", messages=(*WHOLE.messages, *MASKED.messages))
    assert "assistant_only_loss" in export("trl", WHOLE).notes[0]
    assert len(read_jsonl("out/rows.jsonl")[0]["messages"]) == 4
    assert "assistant_only_loss" in export("trl", WHOLE, MASKED, late).notes[0]
    rows = read_jsonl("out/rows.jsonl")
    assert [(r["id"], len(r["prompt"]), len(r["completion"])) for r in rows] == [
        *(("whole", 1, 3), ("masked", 3, 3), ("late#1", 1, 3), ("late#2", 7, 3))
    ]
    assert "WRONG" not in json.dumps([row["completion"] for row in rows])


@pytest.mark.parametrize("to", TRAINERS)
def test_the_splits_of_a_build_stay_apart(to):
    build = ROOT / "tests/stored/0.1.0/build"
    result = callwright.convert(build, "out/sft.jsonl.gz", to=to)
    assert result.splits.keys() == {"train", "val", "test", "test_novel"}
    for split in result.splits:
        name = "sft.jsonl.gz" if split == "train" else f"sft.{split}.jsonl.gz"
        callwright.convert(build / f"{split}.jsonl", "alone/rows.jsonl.gz", to=to)
        assert Path("out", name).read_bytes() == Path("alone/rows.jsonl.gz").read_bytes()
    if to == "sharegpt":
        info = json.loads(Path("out/dataset_info.json").read_bytes())
        assert info["sft.val"]["file_name"] == "sft.val.jsonl.gz"


@pytest.mark.parametrize("to", ["openai", "sharegpt"])
def test_a_users_file_with_a_splits_name_is_not_replaced(to):
    Path("sft.test.jsonl").write_text("mine")
    with pytest.raises(callwright.CallwrightError, match=r"sft\.test\.jsonl would be replaced"):
        callwright.convert(ROOT / "tests/stored/0.1.0/build", "sft.jsonl", to=to)
    assert [path.read_text() for path in Path().glob("sft*")] == ["mine"]


@pytest.mark.filterwarnings("ignore::callwright.InputWarning")
@pytest.mark.parametrize(
    ("files", "splits"),
    [
        (["ab-test-logs.jsonl", "load_test.jsonl", "dev/traffic.jsonl"], {"train": 3}),
        (
            ["test.jsonl", "val-00000-of-00002.jsonl", "dev/0.jsonl"],
            {"test": 1, "val": 1, "dev": 1},
        ),
        (
            ["training.jsonl", "testset.jsonl", "held_out.jsonl", "evaluation/0.jsonl"],
            {"train": 1, "test": 1, "holdout": 1, "eval": 1},
        ),
        (["a_train.jsonl", "a_test.jsonl", "b_test.jsonl"], {"train": 2, "test": 1}),
        ([f"{n}-test.jsonl" for n in range(40)] + ["7-train.jsonl"], {"train": 40, "test": 1}),
        (["a.jsonl", "a.test_novel.jsonl"], {"train": 1, "test_novel": 1}),
        (["train/a.jsonl", "test/a.jsonl"], {"train": 1, "test": 1}),
    ],
)
def test_a_word_in_a_name_is_not_a_split(files, splits):
    pytest.importorskip("pyarrow")
    Path("in").mkdir()
    for file in files:
        save(f"in/{file}", ROW)
    assert callwright.convert("in", "hub", to="hub").splits == splits


def test_an_edited_card_survives_or_the_export_refuses():
    pytest.importorskip("pyarrow")
    export("hub", ROW, output="hub")
    export("hub", ROW, WHOLE, output="hub")
    card = Path("hub/README.md")
    assert "2 tool-calling records" in card.read_text("utf-8")
    card.write_text(edited := card.read_text("utf-8") + "\nOur own notes.\n", "utf-8")
    Path("hub/data/notes.txt").write_text("Mine.", "utf-8")
    for _ in range(2):
        assert "edited by hand" in export("hub", ROW, output="hub").notes[-1]
        assert card.read_text("utf-8") == edited and Path("hub/data/notes.txt").exists()
        assert "1 tool-calling records" in Path("hub/README.new.md").read_text("utf-8")
    with pytest.raises(callwright.CallwrightError, match="edited by hand"):
        callwright.convert(save("test.jsonl", ROW), "hub", to="hub")
    assert card.read_text("utf-8") == edited and Path("hub/data/train.parquet").exists()


@pytest.mark.parametrize(
    ("old", "new"), [("", ""), ("any benchmark.", "any benchmark, yet."), ("- unknown", "- mit")]
)
def test_a_card_of_the_first_release_is_replaced_only_if_unedited(old, new):
    pytest.importorskip("pyarrow")
    Path("hub").mkdir()
    Path("hub/.callwright-hub").write_bytes(b"1\n")
    text = Path(__file__).with_name("card-0.1.0.md").read_text("utf-8").replace(old, new)
    Path("hub/README.md").write_text(text, "utf-8")
    callwright.convert(ROOT / "tests/stored/0.1.0/build", "hub", to="hub")
    assert Path("hub/README.md" if old else "hub/README.previous.md").read_text("utf-8") == text
    assert "## Limits" in Path("hub/README.new.md" if old else "hub/README.md").read_text("utf-8")


def test_the_card_shows_a_row_with_languages_links_and_citations():
    pytest.importorskip("pyarrow")
    build = Path(shutil.copytree(ROOT / "tests/stored/0.1.0/build", "build"))
    stats = json.loads((build / "stats.json").read_bytes())
    stats["recipe"]["sources"][0] |= {"url": "https://example.org/set", "citation": "@misc{a,}"}
    stats["recipe"]["sources"].append({"path": "hf://acme/calls@v1"})
    stats["inputs"][0]["companions"] = {"tool.jsonl": "0" * 64}
    (build / "stats.json").write_text(json.dumps(stats), "utf-8")
    callwright.convert(build, "hub", to="hub")
    card = Path("hub/README.md").read_text("utf-8")
    assert "- <https://example.org/set>" in card and "/datasets/acme/calls>" in card
    assert "```bibtex\n@misc{a,}\n```" in card and "| tool.jsonl | 0000" in card

    turns = (ASK, replace(RIGHT, reasoning_content="Look ``` it up."), SHOWN, REPLY)
    rich = replace(WHOLE, messages=turns, language="pt-BR", meta={"synth": {"turns": [{"at": 1}]}})
    export("hub", ROW, rich, output="rich")
    _, header, body = Path("rich/README.md").read_text("utf-8").split("---\n", 2)
    example = json.loads(body.partition("````json\n")[2].partition("\n````")[0])
    assert example["messages"][1]["reasoning_content"] == "Look ``` it up."
    assert yaml.safe_load(header)["language"] == ["pt"] and "| not tagged | 1 |" in body
    assert "in meta.synth.turns | 1 |" in body and "does not teach when" not in body
    back = list(callwright.read("rich"))[1]
    assert (back.messages, back.meta) == (rich.messages, rich.meta)
    assert not privacy.find(body)


ODD = Tool(
    "orders",
    "Orders.",
    {
        "type": "object",
        "properties": {
            "size": {"type": "integer", "enum": [1, 2], "description": "Size."},
            "mode": {"enum": ["a", None]},
            "pair": {"type": "array", "items": [{"type": "string"}]},
            "any": True,
        },
    },
)
TALKING = [
    replace(ROW, id=str(n), tools=(ODD,), messages=(ASK, replace(RIGHT, **fields)))
    for n, fields in enumerate([{}, {"reasoning_content": "Hm."}, {"content": "One moment."}])
]


def test_sharegpt_wraps_a_call_that_follows_anything():
    called = '{"name": "orders", "arguments": {"do": "show"}}'
    assert export("sharegpt", *TALKING).lost["enums"] == 3
    rows = read_jsonl("out/rows.jsonl")
    assert [row["conversations"][1]["value"] for row in rows] == [
        called,
        f"<think>\nHm.\n</think>\n\n<tool_call>{called}</tool_call>",
        f"One moment.<tool_call>{called}</tool_call>",
    ]
    size = json.loads(rows[0]["tools"])[0]["parameters"]["properties"]["size"]
    assert size == {"type": "integer", "description": "Size. One of [1, 2]."}
    export("sharegpt", *TALKING, template="lfm2")
    assert f"moment.<|tool_call_start|>{called}<|tool_call_end|>" in str(
        read_jsonl("out/rows.jsonl")
    )
    both = replace(RIGHT, tool_calls=WRONG.tool_calls + RIGHT.tool_calls)
    one_call = export("sharegpt", ROW, replace(WHOLE, messages=(ASK, both)), template="glm4")
    assert one_call.rejected == {"parallel_calls": 1}
    export("sharegpt", *TALKING, template="seed_oss")
    assert "<seed:think>Hm.</seed:think><tool_call>" in everything_in("out")


FORMAT_ROWS = """
import json, sys
from llamafactory.data.template import TEMPLATES
template = TEMPLATES[sys.argv[1]]
for row in map(json.loads, open(sys.argv[2])):
    template.format_tools.apply(content=row["tools"])
    template.format_function.apply(
        content=row["conversations"][1]["value"],
        thought_words=template.thought_words,
        tool_call_words=template.tool_call_words,
    )
"""


@pytest.mark.parametrize("name", ["default", "qwen3", "gemma4", "seed_oss", "lfm2"])
def test_llama_factory_formats_the_rows(name):
    if not (python := os.environ.get("CALLWRIGHT_LLAMAFACTORY_PYTHON")):
        pytest.skip("set CALLWRIGHT_LLAMAFACTORY_PYTHON to a Python with llamafactory")
    export("sharegpt", *TALKING, template="lfm2" if name == "lfm2" else None)
    subprocess.run([python, "-c", FORMAT_ROWS, name, "out/rows.jsonl"], check=True)


def with_split_column(*marks):
    turns = [{"role": "assistant", "content": "Hello."}]
    rows = (
        {"messages": [{"role": "user", "content": f"Hi {n}"}, *turns], **mark}
        for n, mark in enumerate(marks)
    )
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "in.jsonl"


def test_a_split_column_keeps_held_out_rows_out_of_the_training_file():
    marks = [{"split": "train"}, {"split": "Test"}, {"extra_info": {"split": "validation"}}]
    rows = with_split_column(*marks, {"split": "airline"}, {})
    result = callwright.convert(rows, "sft.jsonl", to="openai")
    assert result.splits == {"train": 3, "test": 1, "validation": 1}
    assert [row["messages"][0]["content"] for row in read_jsonl("sft.test.jsonl")] == ["Hi 1"]


def test_a_file_of_one_stated_split_goes_where_it_is_sent():
    rows = with_split_column({"split": "test"}, {"split": "test"})
    assert callwright.convert(rows, "sft.jsonl", to="openai").written == 2
    assert len(read_jsonl("sft.jsonl")) == 2


def test_the_column_does_not_undo_a_split_that_was_drawn_since():
    drawn = replace(WHOLE, meta={"split": "test"})
    assert export("openai", ROW, drawn).splits == {"train": 2}
