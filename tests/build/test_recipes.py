import json
import shutil
from collections import Counter

import pytest
from doc_commands import SAMPLE, run_page
from support import ROOT, call, chat, read_jsonl, tool, write_jsonl

import callwright
from callwright.derive.registry import KINDS
from callwright.record import KINDS as READ_KINDS

TRAVEL, WORK = SAMPLE / "travel_and_home.jsonl", SAMPLE / "work_and_money.json"


def recipe(folder, top="", tables=None):
    source = f"[[sources]]\npath = {json.dumps(str(TRAVEL))}\n"
    (folder / "r.toml").write_text(f"{top}\n{source if tables is None else tables}", "utf-8")
    return folder / "r.toml"


def source(path, **keys):
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in {"path": str(path), **keys}.items())
    return "[[sources]]\n" + "".join(lines)


def test_the_recipe_from_init_gives_the_default_build(cli, build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(TRAVEL, "rows.jsonl")
    assert cli("init", "rows.jsonl", "-o", "plans/recipe.toml").status == 0
    assert (
        build("plans/recipe.toml", tmp_path / "a").splits
        == build("rows.jsonl", tmp_path / "b").splits
    )
    again = cli("init", "-o", "plans/recipe.toml")
    assert again.status == 2 and "exists" in again.err


@pytest.mark.parametrize(
    ("top", "tables", "says"),
    [
        ("sead = 1", None, 'unknown key "sead". Did you mean "seed"?'),
        (
            "",
            source(TRAVEL, licence="MIT"),
            'unknown key "sources.licence". Did you mean "license"?',
        ),
        ("", source(TRAVEL, seed=1), "top of the file"),
        ("", source(TRAVEL) + "[shares]\nno_tools = 0.1", 'Did you mean "no_tool"?'),
        ("", source(TRAVEL) + "[shares]\nno_tool = 9", "fractions of the finished set"),
        ("", source(TRAVEL) + "[shares]\nno_tool = nan", "0 or more"),
        ("", source(TRAVEL) + "[splits]\nvalid = 0.1", 'Did you mean "val"?'),
        ("", source(TRAVEL) + "[splits]\nval = 0.6\ntest = 0.6", "add up to"),
        ("", source(TRAVEL) + "[decontaminate]\nthreshold = 0.77", "needs against"),
        ('seed = "x"', None, "seed"),
        ("version = 2", None, "Upgrade"),
        ("seed = ", None, "not valid TOML"),
        ('environments = ["shopp"]', None, 'Did you mean "shop"?'),
        ("", "", "no source"),
        ("", source("absent.jsonl"), "absent.jsonl"),
    ],
)
def test_a_faulty_recipe_says_what_to_change(cli, tmp_path, top, tables, says):
    ran = cli("build", recipe(tmp_path, top, tables), "-o", tmp_path / "out")
    assert ran.status == 2 and says in ran.err
    assert [path.name for path in tmp_path.iterdir()] == ["r.toml"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_saved_on_windows_is_read(build, tmp_path, encoding):
    path = recipe(tmp_path, 'name = "Füße"\nenvironments = []')
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    assert build(path, tmp_path / "out").stats["name"] == "Füße"


def test_shares_caps_and_the_seed_are_obeyed(build, tmp_path):
    shares = "\n".join(f"{kind} = 0" for kind in KINDS if kind not in ("no_tool", "over_refusal"))
    tables = f"{source(SAMPLE)}[shares]\n{shares}\nno_tool = 0.2\n[caps]\nover_refusal = 3"
    built = build(recipe(tmp_path, "pairs = 0", tables), tmp_path / "out")
    kinds = Counter(row["kind"] for row in built.rows)
    assert kinds.keys() == {"source", "no_tool", "over_refusal"} and kinds["over_refusal"] <= 3
    assert kinds["no_tool"] / kinds.total() == pytest.approx(0.2, abs=0.015)
    assert (built.folder / "pairs.jsonl").read_bytes() == b""
    other = build(tmp_path / "r.toml", tmp_path / "other", seed=1)
    assert other.stats["recipe"]["seed"] == 1 and other.splits["val"] != built.splits["val"]


def test_sources_are_weighed_capped_and_licensed(cli, tmp_path):
    tables = source(TRAVEL, name="travel", weight=2, max_rows=40, license="CC-BY-NC-4.0")
    tables += source(WORK, name="work", license="MIT")
    ran = cli("build", recipe(tmp_path, "max_tools = 2", tables), "-o", tmp_path / "out", "--json")
    assert [ran.json["sources"][name]["kept"] for name in ("travel", "work")] == [40, 20]
    rejects = read_jsonl(tmp_path / "out" / "rejects.jsonl")
    assert len(rejects) == ran.json["rows"]["read"] - 60
    card = (tmp_path / "out" / "README.md").read_text("utf-8")
    assert "non-commercial" in ran.err and "non-commercial" in card and "| MIT |" in card
    for record in callwright.read(tmp_path / "out" / "train.jsonl"):
        if record.origin.source == "travel":
            assert "CC-BY-NC-4.0" in record.origin.license
        if record.kind == "source" and record.gold_calls:
            called = {call.name for call in record.gold_calls}
            assert called <= {t.name for t in record.tools} and len(record.tools) <= max(
                2, len(called)
            )


def test_the_tool_cap_keeps_the_lookalike(build, tmp_path):
    tools = [
        tool("dim_lamp", "Dim a lamp."),
        tool("tide_history", "Past tide heights at a harbour.", port="string"),
        tool("pay_bill", "Pay a bill."),
        tool(port="string"),
    ]
    rows = write_jsonl(
        tmp_path / "rows.jsonl", [chat("Tides at Hull?", [call(port="Hull")], tools)]
    )
    built = build(recipe(tmp_path, "max_tools = 2", source(rows)), tmp_path / "out")
    (row,) = [row for row in built.rows if row["kind"] == "source"]
    assert [t["function"]["name"] for t in row["tools"]] == ["tide_history", "tides"]


@pytest.mark.parametrize("by_recipe", [False, True])
def test_contaminated_rows_are_listed_and_nothing_is_derived_from_them(cli, tmp_path, by_recipe):
    bench = tmp_path / "bench.jsonl"
    bench.write_bytes(b"".join(TRAVEL.read_bytes().splitlines(keepends=True)[:5]))
    given = recipe(tmp_path) if by_recipe else TRAVEL
    stats = cli("build", given, "--against", bench, "-o", tmp_path / "out", "--json").json
    removed = {match["id"] for match in stats["contamination"]["matches"]}
    assert len(removed) == stats["contamination"]["removed"] >= 5
    assert not any(removed & {r.id, *r.origin.parents} for r in callwright.read(tmp_path / "out"))


def test_a_kind_that_falls_short_says_why(cli, tmp_path):
    rows = [
        chat(f"Когда сегодня прилив в порту {n}?", [call(port=f"{n}")], [tool(port="string")])
        for n in range(80)
    ]
    ran = cli("build", write_jsonl(tmp_path / "ru.jsonl", rows), "-o", tmp_path / "out")
    assert ran.status == 0 and "None of the" in ran.err
    assert "no replies in the request's language" in " ".join(ran.err.split())
    assert "No row asks for a missing value" in ran.err


def test_rows_without_their_tools_point_to_the_option(cli, tmp_path):
    rows = write_jsonl(tmp_path / "rows.jsonl", [chat("Tides at Oslo?", [call(port="Oslo")], [])])
    ran = cli("build", rows, "-o", tmp_path / "out")
    assert ran.status and "--tools" in ran.err


def test_an_earlier_build_can_be_built_on(demo, build, tmp_path):
    again = build(demo.folder, tmp_path / "out")
    assert again.stats["rows"]["read"] == len(demo.rows)
    assert len({row["id"] for row in again.rows}) == len(again.rows)


def test_output_is_whole_and_never_replaces_an_input(cli, tmp_path):
    out = tmp_path / "out"
    assert cli("build", TRAVEL, "-o", out).status == 0
    (out / "notes.txt").write_text("mine")
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    bad = write_jsonl(
        tmp_path / "bad.jsonl", [chat("Tides?", [call(port=5)], [tool(port="string")])]
    )
    for inputs, says in ((out / "train.jsonl", "would replace the input"), (bad, "(wrong_type)")):
        ran = cli("build", inputs, "-o", out)
        assert ran.status == 2 and says in ran.err
        assert {path.name: path.read_bytes() for path in out.iterdir()} == before
    assert cli("build", WORK, "-o", out).status == 0
    assert (out / "notes.txt").read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.jsonl", "out"]


def test_names_stay_text_in_the_card(build, tmp_path):
    tables = source(TRAVEL, name="<script>x</script> | [a](b)")
    card = build(recipe(tmp_path, tables=tables), tmp_path / "out").folder / "README.md"
    assert "script" in card.read_text("utf-8") and "<script" not in card.read_text("utf-8")


def test_readers_know_the_kinds_that_a_build_makes():
    assert sorted(READ_KINDS) == sorted(["source", "synth", *KINDS])


def test_the_build_page_runs_and_lists_every_kind(tmp_path):
    run_page("docs/reference/build.md", tmp_path)
    page = (ROOT / "docs/reference/build.md").read_text("utf-8")
    for name, kind in KINDS.items():
        assert f"| `{name}` | {kind.share} | {kind.catalogue_share} |" in page


def test_logs_that_open_with_a_greeting_are_judged_on_their_request(build, tmp_path):
    hello = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "How can I help?"}]
    tools = [
        tool("cancel_order", "Cancel an order.", order_id="string"),
        tool("dim_lamp", "Dim a lamp."),
    ]
    rows = [
        chat(f"Please cancel order A-{n}.", [call("cancel_order", order_id=f"A-{n}")], tools)
        for n in range(1000, 1150)
    ]
    rows = [{**row, "messages": hello + row["messages"]} for row in rows]
    built = build(write_jsonl(tmp_path / "logs.jsonl", rows), tmp_path / "out")
    labels = {comparison["label"] for comparison in built.stats["shortcuts"]["comparisons"]}
    assert built.of("over_refusal") and not labels & {"over_refusal", "no_call"}
    prompts = [json.dumps(row["messages"][:-1]) for row, _ in built.of("missing_arg")]
    assert len(prompts) == len(set(prompts))
