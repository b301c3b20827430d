"""With no flags, a build leaks nothing, loses no work and says when its set is not as asked."""

import json
import re
import shutil

import pytest
from support import ROOT, call, chat, read_jsonl, tool, write_jsonl

import callwright
from callwright import privacy

pytestmark = pytest.mark.filterwarnings("ignore::callwright.errors.InputWarning")

RELEASED = ROOT / "tests/stored/0.1.0/build"
TOOLS = [tool(port="string")]
KEY = "sk-proj-" + "Zq7Lw2Xr9Tb4Vn8Kc3Md6Hf1Gs5Jy0Pa2Ue7Io4R"
CARD = "4539 1488 0343 6467"


def tides(count=12, **fields):
    ports = [f"Port {n}" for n in range(count)]
    return [chat(f"Tides at {port}?", [call(port=port)], TOOLS, **fields) for port in ports]


@pytest.fixture
def rows(tmp_path):
    return write_jsonl(tmp_path / "rows.jsonl", tides())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(("verb", "marker"), [("build", "stats.json"), ("split", "splits.json")])
@pytest.mark.parametrize("theirs", ['{"version": 1, "accuracy": 0.9}', "[]", "not JSON"])
def test_a_folder_of_the_user_s_is_not_replaced(cli, rows, tmp_path, verb, marker, theirs):
    (project := tmp_path / "project").mkdir()
    for name, text in {marker: theirs, "README.md": "Mine", "train.jsonl": "{}\n"}.items():
        (project / name).write_text(text)
    before = contents(project)
    ran = cli(verb, rows, "-o", project)
    assert ran.status == 2 and "not an earlier output" in ran.err
    assert contents(project) == before


@pytest.mark.parametrize(
    ("verb", "name"), [("build", "README.md"), ("build", "train.jsonl"), ("split", "train.jsonl")]
)
def test_an_edited_file_of_an_earlier_output_is_not_replaced(cli, rows, tmp_path, verb, name):
    out = tmp_path / "out"
    assert cli(verb, rows, "-o", out).status == cli(verb, rows, "-o", out).status == 0
    (out / name).write_bytes((out / name).read_bytes().replace(b"i", b"y"))
    before = contents(out)
    ran = cli(verb, rows, "-o", out)
    assert ran.status == 2 and f"{name} changed" in ran.err and contents(out) == before
    (out / name).unlink()
    assert cli(verb, rows, "-o", out).status == 0


@pytest.mark.parametrize("edited", [None, "README.md", "train.jsonl", "report.html"])
def test_a_build_of_the_first_release_is_replaced_unless_edited(cli, rows, tmp_path, edited):
    out = shutil.copytree(RELEASED, tmp_path / "out")
    if edited:
        with (out / edited).open("a") as file:
            file.write("A line of mine.\n")
    assert cli("build", rows, "-o", out).status == (2 if edited else 0)


def test_a_remote_folder_of_the_user_s_is_not_replaced(rows, tmp_path):
    store = pytest.importorskip("fsspec").filesystem("memory")
    url = f"memory://{tmp_path.name}"
    store.pipe({f"{url}/mine/stats.json": b"{}", f"{url}/mine/README.md": b"Mine"})
    with pytest.raises(callwright.CallwrightError, match="not an earlier output"):
        callwright.build(rows, f"{url}/mine", workers=1)
    for _ in range(2):
        callwright.build(rows, f"{url}/ours", workers=1)
    store.pipe(f"{url}/ours/README.md", b"Edited")
    with pytest.raises(callwright.CallwrightError, match=r"README\.md changed"):
        callwright.build(rows, f"{url}/ours", workers=1)


def synth_table(**keys):
    keys = {"model": "m", "base_url": "http://127.0.0.1:9/v1", "rows": 1, **keys}
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    return f'[[sources]]\npath = "made"\n[sources.synth]\n{lines}'


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('plugins = "mine.py"', "run the Python code 'mine.py'"),
        ('environments = ["shop", "mine.py"]', "run the Python code 'mine.py'"),
        (synth_table(environment="mine.py"), "run the Python code 'mine.py'"),
        (synth_table(tools="absent.json", api_key_env="HOME"), "send the variable 'HOME'"),
    ],
)
def test_a_recipe_runs_no_code_and_reads_no_variable_unless_trusted(cli, tmp_path, text, says):
    ran_it = tmp_path / "ran"
    (tmp_path / "mine.py").write_text(f"open({str(ran_it)!r}, 'w').close()")
    (recipe := tmp_path / "r.toml").write_text(f'{text}\n[[sources]]\npath = "rows.jsonl"')
    write_jsonl(tmp_path / "rows.jsonl", tides())
    ran = cli("build", recipe, "-o", tmp_path / "out")
    assert ran.status == 2 and says in ran.err and "--trust-recipe" in ran.err
    assert not ran_it.exists()
    assert (
        "--trust-recipe" not in cli("build", recipe, "-o", tmp_path / "out", "--trust-recipe").err
    )
    assert ran_it.exists() == ("mine.py" in text)


@pytest.mark.parametrize(
    "text",
    [
        synth_table(tools="t.json", base_url="https://models.invalid/v1"),
        synth_table(tools="t.json", judge_model="j@http://localhost@models.invalid/v1"),
        '[dedup]\nsemantic = true\nembedder = "e"\nembedder_url = "http://localhost.invalid"',
    ],
)
def test_a_recipe_that_names_another_machine_needs_trust(tmp_path, text):
    """Only the recipe is opened, so nothing could be sent even if the check failed."""
    from callwright.pipeline.recipe import open_recipe

    (recipe := tmp_path / "r.toml").write_text(f'{text}\n[[sources]]\npath = "rows.jsonl"')
    with pytest.raises(callwright.CallwrightError, match="send your data to"), open_recipe(recipe):
        pass
    with open_recipe(recipe, trust=True) as opened:
        assert opened.sources


def test_failed_runs_are_left_out_and_counted_unless_kept(cli, rows, tmp_path):
    callwright.convert(rows, tmp_path / "records.jsonl")
    runs = [
        row | {"outcome": {"reward": n % 2}}
        for n, row in enumerate(read_jsonl(tmp_path / "records.jsonl"))
    ]
    path = write_jsonl(tmp_path / "runs.jsonl", runs)
    ran = cli("build", path, "-o", tmp_path / "out", "--json")
    assert ran.status == 0 and ran.json["sources"]["rows"]["rejected"] == {"failed_run": 6}
    failed = {row["id"] for row in runs[::2]}
    assert not any(failed & {r.id, *r.origin.parents} for r in callwright.read(tmp_path / "out"))
    assert [stage["out"] for stage in ran.json["funnel"]] == [12, 6, 6, 6]
    kept = cli("build", path, "-o", tmp_path / "out", "--json", "--keep-failed")
    assert kept.json["rows"]["kept"] == 12
    assert (ran.json["inputs"][0]["read"], ran.json["inputs"][0]["kept"]) == (12, 6)
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert re.findall(r">(\d+)<", page[page.index(">runs.jsonl<") :].partition("</tr>")[0])[
        -2:
    ] == [
        "12",
        "12",
    ]


@pytest.fixture
def leaky(tmp_path):
    pay = [tool("pay", "Pay a bill.", card="string")]
    rows = [
        *tides(),
        chat(f"Pay with my card {CARD}", [call("pay", card=CARD)], pay, token=KEY),
        chat(f"Use the key {KEY} at Hull", [call(port=5)], TOOLS),
        chat("Tides at Leith? Write to ann.lee@harbourmail.co.uk", [call(port="Leith")], TOOLS),
    ]
    path = write_jsonl(tmp_path / "leaky.jsonl", rows)
    path.write_text(f'{path.read_text()}{{"cut off": "{KEY}\n')
    return path


def test_no_file_of_a_build_holds_a_secret(cli, leaky, tmp_path):
    ran = cli("build", leaky, "-o", tmp_path / "out")
    assert ran.status == 0
    for name, data in contents(tmp_path / "out").items():
        assert KEY[8:24].encode() not in data and CARD.encode() not in data, name
    (paid,) = [r for r in callwright.read(tmp_path / "out") if r.kind == "source" and r.tool("pay")]
    assert paid.gold_calls[0].arguments["card"] in paid.request
    card, page = (contents(tmp_path / "out")[n].decode() for n in ("README.md", "report.html"))
    for text in (ran.err, card, page):
        assert "made-up values: 2 credentials, 1 card number" in text
        assert "not replaced: 1 e-mail address" in text


def test_one_flag_keeps_the_secrets_and_warns(cli, leaky, tmp_path):
    ran = cli("build", leaky, "-o", tmp_path / "out", "--keep-secrets")
    assert any(CARD in record.request for record in callwright.read(tmp_path / "out"))
    assert "Do not publish it" in ran.err


def test_made_up_values_do_not_hide_a_bench_s_request(leaky, tmp_path):
    paying = write_jsonl(tmp_path / "paying.jsonl", [json.loads(leaky.read_text().split("\n")[12])])
    callwright.bench(paying, tmp_path / "bench")
    for keep_out in ({"exclude": tmp_path / "bench"}, {"against": paying}):
        callwright.build(leaky, tmp_path / "out", workers=1, **keep_out)
        assert not any("my card" in r.request for r in callwright.read(tmp_path / "out"))


def test_what_a_build_makes_itself_does_not_look_like_a_secret(demo):
    for name, data in contents(demo.folder).items():
        assert {match.kind for match in privacy.find(data)} <= privacy.CONTACTS, name


def test_a_source_that_is_lost_whole_or_a_set_with_no_call_exits_1(cli, rows, tmp_path):
    bad = write_jsonl(tmp_path / "bad.jsonl", [chat("Tides?", [call(port=5)], TOOLS)] * 3)
    ran = cli("build", rows, bad, "-o", tmp_path / "out")
    assert ran.status == 1 and re.search(r"No row of \S*bad.jsonl .* \(wrong_type\)", ran.err)
    assert read_jsonl(tmp_path / "out/train.jsonl")

    lists = [[tool(f"tool_{n}", port="string")] for n in range(60)]
    talk = [chat(f"Hello number {n}", f"Hello {n}.", tools) for n, tools in enumerate(lists)]
    ran = cli("build", write_jsonl(tmp_path / "talk.jsonl", talk), "-o", tmp_path / "out", "--json")
    assert ran.status == 1 and "calls a tool" in ran.json["errors"][0]

    copy = shutil.copy(rows, tmp_path / "copy.jsonl")
    assert cli("build", rows, copy, "-o", tmp_path / "out").status == 0


def test_the_card_lists_the_files_that_a_reader_opens_beside_a_source(tmp_path):
    spec = {"api_name": "tides", "api_description": "Tide times.", "required": ["port"]}
    spec["parameters"] = {"port": {"type": "str", "description": "The port."}}
    write_jsonl(tmp_path / "tool.jsonl", [spec])
    calling = [{"api": "tides", "parameters": {"port": "Hull"}, "responses": []}]
    rows = write_jsonl(tmp_path / "dev.jsonl", [{"query": "Tides at Hull?", "calling": calling}])
    stats = callwright.build(rows, tmp_path / "out", workers=1).stats
    sha256 = stats["inputs"][0]["companions"]["tool.jsonl"]
    assert f"| tool.jsonl | {sha256} |" in (tmp_path / "out/README.md").read_text("utf-8")


def test_a_folder_with_a_file_for_each_conversation_is_counted_by_file(cli, tmp_path):
    (tmp_path / "in").mkdir()
    for number, row in enumerate([*tides(119), chat("Tides?", [call(port=5)], TOOLS)]):
        write_jsonl(tmp_path / f"in/{number:03}.json", [row])
    ran = cli("build", tmp_path / "in", "-o", tmp_path / "out", "--json")
    assert ran.status == 0
    assert [(f["read"], f["kept"]) for f in ran.json["inputs"]] == [(1, 1)] * 119 + [(1, 0)]
    assert "lists the other 20." in (tmp_path / "out/README.md").read_text("utf-8")
