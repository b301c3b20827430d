"""The dataset card of a build, written from its stats alone.

The stats of release 0.1 must give the card that it wrote, since that is how a build tells that an
earlier card was not edited. So a new passage depends on a new key.
"""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from callwright.counts import in_a_line
from callwright.export.markdown import NON_COMMERCIAL, table, text
from callwright.privacy import Counts
from callwright.record import Json

MOST_LISTED = 100

_FOLDERS = re.compile(r"^(?:[A-Za-z]:)?[\\/~.].*[\\/]")


def build_card(stats: Json) -> str:
    rows, filled = stats["rows"], {k: v for k, v in stats["splits"].items() if v["rows"]}
    sections = [
        f"---\npretty_name: {json.dumps(stats['name'])}\n"
        "task_categories:\n- text-generation\ntags:\n- function-calling\n- tool-use\n---",
        f"# {text(stats['name'])}",
        f"{rows['written']:,} examples that teach a model when to call a tool, when to decline and "
        f"when to ask, and {rows['pairs']:,} preference pairs. {rows['kept']:,} rows come from the "
        f"sources below. The other {rows['derived']:,} were made from them, or from executable "
        "environments, by rules and model-written templates; their labels were checked by program.",
        *_teacher(stats["recipe"].get("teacher")),
        *_warnings(stats["warnings"]),
        "## Splits and kinds",
        "Near copies and derived rows share a `group`, and no group lies in two splits. No tool "
        "that `test_novel` calls appears in `train`. `pairs.jsonl` is made from `train` alone.",
        table(
            ["Kind", *filled, "All"],
            [
                [kind, *(split["kinds"].get(kind, 0) for split in filled.values()), row["rows"]]
                for kind, row in stats["kinds"].items()
                if row["rows"]
            ]
            + [["All", *(split["rows"] for split in filled.values()), rows["written"]]],
        ),
        *_coverage(stats),
        "## Sources and licences",
        "Each row names its source and licence under `origin`. A derived row keeps its parent's.",
        _long_table(
            stats,
            ["Source", "Read", "Kept", "With derived rows"],
            [[name, s["read"], s["kept"], s["written"]] for name, s in stats["sources"].items()],
        ),
        table(["Licence", "Rows"], stats["licenses"].items()),
        "## What became of each row",
        f"Of {rows['read']:,} rows read, {rows['rejected']:,} are in `rejects.jsonl`.",
        table(
            ["Stage", "In", "Out", "Rejected"],
            [[s["stage"], s["in"], s["out"], in_a_line(s["rejected"])] for s in stats["funnel"]],
        ),
        _contamination(stats["contamination"], stats["excluded"]),
        *privacy_sentences(stats),
        *_shortcuts(stats["shortcuts"]["comparisons"]),
        "## Use",
        "The files are Callwright records. `callwright convert train.jsonl --to trl -o sft.jsonl` "
        "writes them for a trainer, and `callwright convert . --to hub -o hub` for "
        "`datasets.load_dataset`.",
        "## Rebuilding",
        f"Made by callwright {stats['versions']['callwright']} with seed "
        f"{stats['recipe']['seed']}. `stats.json` has the whole recipe and the other versions.",
        _long_table(stats, ["Input", "SHA-256"], [*dict.fromkeys(_needed_files(stats["inputs"]))]),
    ]
    return "\n\n".join(sections) + "\n"


def privacy_sentences(stats: Json) -> list[str]:
    """What became of the credentials and personal data in the sources."""
    found = stats.get("privacy", {})
    return Counts(**{fate: Counter(kinds) for fate, kinds in found.items()}).sentences()


def _long_table(stats: Json, header: list[str], rows: Sequence[Sequence[Any]]) -> str:
    """A folder may have a file, and so a source, for each of thousands of conversations."""
    if len(rows) <= MOST_LISTED or "coverage" not in stats:
        return table(header, rows)
    rest = len(rows) - MOST_LISTED
    return f"{table(header, rows[:MOST_LISTED])}\n\n`stats.json` lists the other {rest:,}."


def _needed_files(inputs: Sequence[Json]) -> Iterator[tuple[str, str]]:
    """Each input with the files that its reader needs beside it, and their hashes."""
    for given in inputs:
        name = _FOLDERS.sub("", given["file"])
        yield name, given["sha256"]
        for beside, sha256 in given.get("companions", {}).items():
            yield posixpath.normpath(posixpath.join(posixpath.dirname(name), beside)), sha256
        if "tools_file" in given:
            yield _FOLDERS.sub("", given["tools_file"]), given["tools_sha256"]


def _coverage(stats: Json) -> list[str]:
    if not stats.get("catalogue"):
        return []
    splits = [name for name, split in stats["splits"].items() if split["rows"]]
    tools = stats["coverage"]["tools"].items()
    return [
        "The rows share one fixed catalogue of tools. This many rows call each:",
        table(["Tool", *splits], [[name, *(rows[s] for s in splits)] for name, rows in tools]),
    ]


def _teacher(spec: Json | None) -> list[str]:
    said = "reworded some of the derived requests and wrote some of their replies."
    return [f"The model {text(_FOLDERS.sub('', spec['model']))} {said}"] if spec else []


def _warnings(warnings: Sequence[str]) -> list[str]:
    return ["## Warnings", "\n".join(f"- {text(w)}" for w in warnings)] if warnings else []


def _contamination(found: Json | None, excluded: Json | None) -> str:
    said = []
    if found is not None:
        names = ", ".join(dict.fromkeys(text(file["source"]) for file in found["against"]))
        said.append(f"{found['removed']:,} rows were removed for overlapping {names}.")
    if excluded is not None:
        said.append(f"{excluded['removed']:,} rows were removed to keep a bench's tasks unseen.")
    return " ".join(said) or "The rows were not compared with any benchmark."


def _shortcuts(comparisons: Sequence[Json]) -> list[str]:
    if not comparisons:
        return []
    areas = [{s["signal"]: f"{s['auc']:.2f}" for s in c["scores"]} for c in comparisons]
    signals = list(sorted(areas, key=len)[-1])
    rows = [
        [c["label"], c["rows"], *(found.get(signal, "") for signal in signals)]
        for c, found in zip(comparisons, areas, strict=True)
    ]
    return [
        "## Shortcuts",
        "How well something shallow tells the rows that make no call from those that do, as AUC: "
        "0.5 is chance and 1 a give-away.",
        table(["Rows that make no call", "Count", *signals], rows),
    ]


def license_warnings(licenses: Mapping[str, int]) -> list[str]:
    return [
        f"{rows:,} rows are under {name}, a non-commercial licence."
        for name, rows in licenses.items()
        if NON_COMMERCIAL.search(name)
    ]
