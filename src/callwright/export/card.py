"""The dataset card of a hub folder. It states what was counted, in the files or by their build."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

import yaml

from callwright.counts import in_a_line
from callwright.dataset.benchmarks import BFCL
from callwright.export.markdown import NON_COMMERCIAL, table, text
from callwright.export.parquet import JSON_COLUMNS
from callwright.export.rebuilding import RECIPE, SUMS, Build
from callwright.record import FORMAT_VERSION

DataFiles = Mapping[tuple[str, str], tuple[str, int]]
"""The path and the number of rows of each configuration and split."""

_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M", "100M<n<1B")
# The hub refuses a card whose licence is not one of its own identifiers.
_HUB_LICENCE = re.compile(
    r"apache-2\.0|mit|bsd-[23]-clause|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|odc-by|odbl|unlicense"
    r"|[al]?gpl-3\.0|mpl-2\.0|cdla-permissive-[12]\.0"
)


def card(
    name: str,
    files: DataFiles,
    sources: Counter[tuple[str, str | None]],
    kinds: Counter[str],
    build: Build | None,
) -> str:
    licences = sorted({licence or "" for _, licence in sources})
    total = sum(rows for _, rows in files.values())
    name = build.stats.name if build else name
    header = _header(name, total, files, licences)
    sections = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---",
        f"# {text(name)}",
        f"{total:,} tool-calling records, written by Callwright (record format {FORMAT_VERSION}).",
        table(("Configuration", "Split", "Rows"), ((*k, n) for k, (_, n) in files.items())),
        "## Sources and licences",
        table(
            ("Source", "Licence", "Rows"),
            (
                (source, licence or "not stated", n)
                for (source, licence), n in sources.most_common()
            ),
        ),
    ]
    if "" in licences:
        sections.append("Some sources state no licence here. Check their terms before use.")
    if restricted := [text(licence) for licence in licences if NON_COMMERCIAL.search(licence)]:
        sections.append(f"**Some rows may not be used commercially** ({', '.join(restricted)}).")
    sections += [
        "## Kinds",
        table(("Kind", "Rows"), kinds.most_common()),
        *(_making(build) if build else ()),
        "## Contamination",
        _contamination(build),
        "## Use",
        f"These columns hold JSON text, which keeps every value exact: "
        f"{', '.join(f'`{column}`' for column in JSON_COLUMNS)}. A null means that the row has "
        "no such field.",
        "A row is more than its messages. A turn with `weight: 0` is context and must not be "
        "learnt. A tool named in a message's `reveals` is on offer only from that message on. "
        "`tool_style` says how the prompt documents the tools. In a pair, `mistake.messages` is "
        "the rejected alternative to `messages[mistake.at:]`. Rows that share a `group` belong in "
        "one split.",
        "So do not hand `tools` and `messages` straight to a chat template: it would show a tool "
        "before its turn, and ignore the style. In a copy of this folder, this applies them all:",
        _example(files),
        *(_rebuilding(build) if build else ()),
    ]
    return "\n\n".join(sections) + "\n"


def _making(build: Build) -> Iterator[str]:
    rows = build.stats.rows
    yield "## How it was made"
    yield (
        f"Of {rows.get('read', 0):,} source rows, {rows.get('kept', 0):,} were kept. Rules and "
        f"model-written templates made {rows.get('derived', 0):,} more rows, from them or from "
        f"executable environments, and {rows['pairs']:,} preference pairs from `train`. Their "
        "labels were checked by program. No group lies in two splits, and no tool that "
        "`test_novel` calls appears in `train`. The tables above count the pairs too."
    )
    yield table(
        ("Stage", "Rows in", "Rejected"),
        ((s.stage, s.rows, in_a_line(s.rejected) or "none") for s in build.stats.funnel),
    )


def _contamination(build: Build | None) -> str:
    if build is None:
        return "These files came with no record of a comparison with any benchmark."
    said = []
    if found := build.stats.contamination:
        names = ", ".join(dict.fromkeys(text(given.source) for given in found.against))
        said.append(
            f"The source rows were compared with {names}, and {found.removed:,} were removed for "
            "overlap. Overlap with any other benchmark was not looked for."
        )
    if excluded := build.stats.excluded:
        said.append(f"{excluded.removed:,} rows were removed to keep a bench's tasks unseen.")
    return " ".join(said) or "The rows were not compared with any benchmark."


def _rebuilding(build: Build) -> Iterator[str]:
    yield "## Rebuilding"
    yield f"Copy `{RECIPE}` and `{SUMS}` to a new folder, and put these files beside them:"
    yield table(("File", "SHA-256"), build.needs)
    if BFCL in build.stats.recipe["decontaminate"].get("against", ()):
        yield (
            f"Leave out `{BFCL}/` only if that is the whole official folder: the build then "
            "fetches all of it."
        )
    if build.code:
        names = ", ".join(map(text, build.code))
        yield f"**The recipe runs Python from {names}**, which this dataset does not include."
    versions = (f"{text(name)} {text(number)}" for name, number in build.stats.versions.items())
    yield f"With {', '.join(versions)}, this makes the same rows and checks every byte:"
    yield f"```sh\ncallwright build {RECIPE} -o out\ncd out && sha256sum -c ../{SUMS}\n```"
    yield f"```toml\n{build.recipe}```"


def _example(files: DataFiles) -> str:
    (config, split), (path, _) = next(iter(files.items()))
    target = "trl-dpo" if config == "pairs" else "trl"
    return (
        "```python\nimport callwright\nfrom datasets import load_dataset\n\n"
        f'callwright.convert("{path}", "{split}.jsonl", to="{target}")\n'
        f'rows = load_dataset("json", data_files="{split}.jsonl", split="train")\n```'
    )


def _header(name: str, rows: int, files: DataFiles, licences: list[str]) -> dict[str, object]:
    configs: dict[str, list[dict[str, str]]] = {}
    for (config, split), (path, _) in files.items():
        configs.setdefault(config, []).append({"split": split, "path": path})
    # A row made from two sources is under both of their licences.
    each = (part.lower() for licence in licences for part in licence.split(" AND "))
    known = sorted(
        {"unknown" if not id else id if _HUB_LICENCE.fullmatch(id) else "other" for id in each}
    )
    return {
        "pretty_name": " ".join(name.split()),
        "license": known[0] if len(known) == 1 else known,
        "task_categories": ["text-generation"],
        "tags": ["function-calling", "tool-use"],
        "size_categories": [_SIZES[min(max(len(str(rows)) - 3, 0), len(_SIZES) - 1)]],
        "configs": [{"config_name": key, "data_files": data} for key, data in configs.items()],
    }
