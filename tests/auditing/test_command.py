import json
import subprocess
import sys

import pytest
from auditing import sketch
from support import call, chat, read_jsonl, tool, write_jsonl

from callwright.auditing.audit import audit
from callwright.files import chunks

TIDES = tool(port="string")


@pytest.fixture
def faulty(tmp_path):
    rows = [
        chat("Tides at Hull?", [call(port="Hull")], [TIDES], id="good"),
        chat("Tides at pier 5?", [call(port=5)], [TIDES], id="typed"),
        chat("Winds?", "Where?", [tool("winds", "")], id="undescribed"),
        {"id": "unread", "messages": [{"role": "narrator", "content": "Dawn."}]},
    ]
    return write_jsonl(tmp_path / "rows.jsonl", rows)


def test_json_names_the_row_and_the_place(cli, faulty):
    ran = cli("audit", faulty, "--json")
    assert (ran.status, ran.err, ran.json["rows"]) == (1, "", 4)
    assert ran.json["counts"] == {"READ001": 1, "TOOL006": 1, "CALL005": 1}
    assert ran.json["findings"][0] == {
        "code": "CALL005",
        "severity": "error",
        "id": "typed",
        "file": str(faulty),
        "line": 2,
        "path": "messages[1].tool_calls[0].arguments.port",
        "message": '"port" is 5; expected string',
    }
    assert [(f["id"], f["severity"]) for f in ran.json["findings"][1:]] == [
        ("undescribed", "warning"),
        ("unread", "error"),
    ]


def test_a_clean_or_empty_file_passes(cli, tmp_path):
    for rows in ([chat("Tides at Hull?", [call(port="Hull")], [TIDES])], []):
        ran = cli("audit", write_jsonl(tmp_path / "rows.jsonl", rows), "--json")
        assert (ran.status, ran.json["rows"], ran.json["findings"]) == (0, len(rows), [])


def test_the_summary_shows_a_few_examples_and_all_shows_the_rest(cli, tmp_path):
    rows = [chat(f"Pier {n}?", [call(port=n)], [TIDES]) for n in range(7)]
    path = write_jsonl(tmp_path / "rows.jsonl", rows)
    ran = cli("audit", path)
    assert ran.out == ""
    assert "CALL005 wrong_type: 7 errors" in ran.err
    assert ran.err.count("expected string") == 3
    assert len(cli("audit", path, "--all").out.splitlines()) == 7


def test_data_cannot_drive_the_terminal(cli, tmp_path):
    path = write_jsonl(tmp_path / "rows.jsonl", [chat("Hi", [call("a\x1b[2J\nb")], [TIDES])])
    out = cli("audit", path, "--all").out
    assert "\x1b" not in out
    assert len(out.splitlines()) == 1


@pytest.mark.parametrize(
    ("options", "codes", "status"),
    [
        (["--select", "call,READ001"], ["CALL005", "READ001"], 1),
        (["--ignore", "wrong_type", "--ignore", "READ"], ["TOOL006"], 0),
        (["--select", "TOOL"], ["TOOL006"], 1),  # a row that was not read is no pass
    ],
)
def test_select_and_ignore(cli, faulty, options, codes, status):
    ran = cli("audit", faulty, "--json", *options)
    assert ([finding["code"] for finding in ran.json["findings"]], ran.status) == (codes, status)


@pytest.mark.parametrize(
    "options",
    [
        ["--select", "CALL999"],
        ["--select", "CALL", "--ignore", "CALL"],
        ["--fix"],
        ["-o", "out.jsonl"],
        ["--fix", "-o", "-"],
    ],
)
def test_what_cannot_run_prints_no_json(cli, faulty, options):
    ran = cli("audit", faulty, "--json", *options)
    assert (ran.status, ran.out) == (2, "")


def test_fix_accounts_for_every_row_and_spares_its_input(cli, faulty, tmp_path):
    before, out = faulty.read_bytes(), tmp_path / "out.jsonl"
    assert cli("audit", faulty, "--fix", "-o", faulty).status == 2
    ran = cli("audit", faulty, "--fix", "-o", out, "--json")
    assert (ran.status, ran.json["rejected"]) == (1, {"unknown_role": 1})
    assert [finding["line"] for finding in ran.json["findings"]] == [2, 3, 4]
    assert [row["id"] for row in read_jsonl(out)] == ["good", "typed", "undescribed"]
    assert [row["id"] for row in read_jsonl(tmp_path / "out.rejects.jsonl")] == ["unread"]
    assert faulty.read_bytes() == before


def test_new_tools_name_the_stale_rows_and_supply_the_bare_ones(tmp_path):
    old = "tool: tides(port: string, unit?: m|ft)\nuser: Tides?\ncall: tides"
    rows = f"""
        --tools: tides(port: string, unit?: m|cm)
        id: fine\n{old} {{"port": "Hull", "unit": "m"}}
        ---
        id: stale\n{old} {{"port": "Leith", "unit": "ft"}}
        ---
        id: wrong\n{old} {{"port": 5}}
        ---
        id: bare\nuser: Tides?\ncall: tides {{"port": "Oban", "unit": "cm"}}
    """
    found = sketch.findings(rows, tmp_path, ignore="SET")
    assert [(f.id, f.code) for f in found] == [("stale", "STALE001"), ("wrong", "CALL005")]


def test_findings_do_not_depend_on_workers_or_shards(tmp_path, monkeypatch):
    rows = [
        chat(
            f"Pier {n % 50}?", [call(f"t.{n % 9}", port=n % 7)], [tool(f"t.{n % 9}", port="string")]
        )
        for n in range(600)
    ]
    path = write_jsonl(tmp_path / "rows.jsonl", rows * 2)
    whole = audit(path, workers=1)
    assert whole.counts["TOOL007"] == 9  # a tool's warnings are told once in a file
    assert whole.counts["SET001"] == 600
    for module in ("streams", "rows"):
        monkeypatch.setattr(f"callwright.files.{module}.CHUNK_BYTES", 20_000)
    assert len(list(chunks.chunks(path))) > 10
    streamed = []
    assert audit(path, workers=2, on_finding=streamed.append).findings == []
    assert streamed == audit(path, workers=1).findings == whole.findings


def _errors(path):
    return {(f.id, f.code) for f in audit(path).findings if f.severity == "error"}


@pytest.mark.parametrize(
    ("name", "errors", "others"),
    [
        ("null_padded", {}, {"READ002"}),
        ("mixed_value_types", {}, set()),
        ("argument_encodings", dict.fromkeys(("glued", "cut", "array"), "CALL002"), {"READ003"}),
        ("turn_weights", {}, {"CONV005"}),
        ("results_out_of_order", {}, set()),
        ("call_ids", {}, set()),
        ("tool_names", {}, {"TOOL007"}),
        ("legacy_function_call", {}, set()),
        ("preference_pairs", {"same_both_sides": "CONV009"}, set()),
        (
            "broken_pairing",
            {"orphan_result": "CONV001", "unanswered": "CONV002", "same_id_in_turn": "CONV003"},
            {"CONV006"},
        ),
        (
            "ref_schema_calls",
            {"bad_deep_enum": "CALL006", "bad_any_of": "CALL005", "bad_bool": "CALL005"},
            set(),
        ),
    ],
)
def test_known_traps(shared, name, errors, others):
    found = audit(shared / "cases" / f"{name}.jsonl").findings
    assert {f.id: f.code for f in found if f.severity == "error"} == errors
    assert {f.code for f in found if f.severity != "error"} >= others


def test_a_fault_under_a_recursive_ref_has_its_whole_path(shared):
    found = audit(shared / "cases" / "ref_schema_calls.jsonl", select="CALL").findings
    paths = [finding.path.partition("arguments.")[2] for finding in found]
    assert paths == ["rule.any[0].field", "limit", "limit"]


def test_bfcl_golds_that_break_their_schema(shared):
    folder = shared / "data" / "bfcl"
    errors = _errors(folder / "BFCL_v4_parallel_multiple.json")
    expected = {12: "CALL004", 94: "CALL005", 143: "CALL006", 87: "CALL003"}
    assert {(f"parallel_multiple_{n}", code) for n, code in expected.items()} <= errors
    assert len({id for id, _ in errors}) == 9
    assert _errors(folder / "BFCL_v4_multi_turn_base.json") == {("multi_turn_base_173", "CALL005")}


def test_errors_are_exactly_the_planted_calls(shared, tmp_path):
    corpus = tmp_path / "corpus.jsonl"
    maker = [sys.executable, shared / "tools" / "make_corpus.py", shared / "data" / "bfcl", corpus]
    subprocess.run([*maker, "--rows", "1500"], check=True, capture_output=True)
    truth = json.loads(corpus.with_suffix(".truth.json").read_text("utf-8"))
    code = {"missing_required": "CALL003", "wrong_type": "CALL005", "bad_enum": "CALL006"}
    assert _errors(corpus) == {(plant["id"], code[plant["kind"]]) for plant in truth["invalid"]}


def test_a_copy_in_an_array_on_one_line_is_named_by_its_id(tmp_path):
    rows = [chat("Sing.", "No.", [], id=id) for id in ("first", "second")]
    (path := tmp_path / "rows.json").write_text(json.dumps(rows), "utf-8")
    (finding,) = audit(path, select="SET001").findings
    assert finding.message == "an exact copy of first"
