"""The rows that a build's inputs already hold out."""

import pytest
from support import call, chat, read_jsonl, tool, write_jsonl

import callwright

pytestmark = pytest.mark.filterwarnings("ignore::callwright.InputWarning")

PORTS = ("Oslo", "Brest", "Cork", "Kiel", "Hull", "Vigo", "Bari", "Riga", "Split", "Faro")
OPENINGS = {"train": ("Tides at", "High water,", "Ebb in"), "dev": ("Low near",), "test": ("Sea:",)}


def rows_of(split, fixed, /, **fields):
    rows = []
    for opening in OPENINGS[split]:
        for port in PORTS:
            # Only the test rows call the second tool, which a catalogue would like train to have.
            name = ("winds" if split == "test" else "tides") if fixed else f"tides_{len(rows)}"
            tools = [tool(n, port="string") for n in (("tides", "winds") if fixed else (name,))]
            request, id = f"{opening} {port}", f"{split}-{len(rows)}"
            rows.append(chat(request, [call(name, port=port)], tools, id=id, **fields))
    return rows


def ids_in(file):
    return {row["id"] for row in read_jsonl(file) if row["kind"] == "source"}


@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize("by", ["file", "column"])
def test_they_never_reach_train(tmp_path, by, fixed):
    (given := tmp_path / "given").mkdir()
    if by == "file":
        for split in OPENINGS:
            write_jsonl(given / f"{split}.jsonl", rows_of(split, fixed))
    else:
        rows = [row for name in OPENINGS for row in rows_of(name, fixed, split=name)]
        write_jsonl(given / "rows.jsonl", rows)
    callwright.build(given, out := tmp_path / "out", workers=1)
    assert {id.split("-")[0] for id in ids_in(out / "train.jsonl")} == {"train"}
    tested = ids_in(out / "test.jsonl") | ids_in(out / "test_novel.jsonl")
    assert tested >= {f"test-{n}" for n in range(len(PORTS))}
    assert any(id.startswith("dev") for id in ids_in(out / "val.jsonl"))


def test_a_test_file_by_itself_is_split_anew(tmp_path):
    rows = write_jsonl(tmp_path / "test.jsonl", rows_of("train", True))
    callwright.build(rows, tmp_path / "out", workers=1)
    assert len(ids_in(tmp_path / "out/train.jsonl")) > 15
