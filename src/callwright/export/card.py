"""The dataset card of a hub folder. It states what was counted, in the files or by their build."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from callwright import privacy
from callwright.counts import counted, in_a_line
from callwright.dataset.selection import failed_run
from callwright.dataset.split_names import TRAIN
from callwright.export.base import Batch
from callwright.export.markdown import NON_COMMERCIAL, fenced, table, text
from callwright.export.provenance import RECIPE, SUMS, Build
from callwright.export.targets.records import JSON_COLUMNS
from callwright.files.output import pretty_json
from callwright.files.remote import shown
from callwright.record import FORMAT_VERSION, Json, Record, decode, nested, to_dict
from callwright.runs.benchmarks import BFCL
from callwright.runs.folder import BUILTIN

DataFiles = Mapping[tuple[str, str], tuple[str, int]]
"""The path and the number of rows of each configuration and split."""

_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M", "100M<n<1B")
# The hub refuses a card whose licence is not one of its own identifiers.
_HUB_LICENCE = re.compile(
    r"apache-2\.0|mit|bsd-[23]-clause|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|odc-by|odbl|unlicense"
    r"|[al]?gpl-3\.0|mpl-2\.0|cdla-permissive-[12]\.0"
)
_WEB_ADDRESS = re.compile(r"https?://[\w.:-]+(?:/[\w./%~+-]*)?", re.ASCII)
_HUB_DATASET = re.compile(r"hf://(?:datasets/)?([\w.-]+/[\w.-]+)", re.ASCII)
_EXAMPLE_CHARS = 300
_EXAMPLE_TURNS = 8
_FEATURES: dict[str, Callable[[Record], object]] = {
    "A tool call": lambda r: r.gold_calls,
    "Several calls in one turn": lambda r: any(len(m.tool_calls) > 1 for m in r.messages),
    "A reply that makes no call": lambda r: any(not m.tool_calls for _, m in r.trained_turns()),
    "Several user turns": lambda r: sum(m.role == "user" for m in r.messages) > 1,
    "Tool results": lambda r: any(m.role == "tool" for m in r.messages),
    "A final answer after a result": lambda r: (
        [(m.role, bool(m.tool_calls)) for m in r.messages[-2:]]
        == [("tool", False), ("assistant", False)]
    ),
    "Reasoning, in reasoning_content": lambda r: any(m.reasoning_content for m in r.messages),
    "A verdict on each turn, in meta.synth.turns": lambda r: nested(r.meta, "synth", "turns"),
}


@dataclass
class Contents:
    """What a card says of the rows, counted as they are written."""

    sources: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    """Rows by source and licence."""
    kinds_by_file: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    files: dict[str, None] = field(default_factory=dict)
    languages: Counter[str] = field(default_factory=Counter)
    features: Counter[str] = field(default_factory=Counter)
    failed_runs: int = 0
    sensitive: privacy.Counts = field(default_factory=privacy.Counts)
    example: tuple[tuple[bool, ...], Record] | None = None
    """The first training row of those that show the most, with its rank."""

    def add(self, batch: Batch) -> None:
        self.files[batch.file] = None
        self.sensitive.add(batch.privacy)
        kinds = self.kinds_by_file[Path(batch.file).name]
        for record in map(decode, batch.path.read_bytes().split(b"\n")[:-1]):
            self.sources[record.origin.source, record.origin.license] += 1
            kinds[record.kind] += 1
            self.languages[record.language or ""] += 1
            self.features.update(name for name, has in _FEATURES.items() if has(record))
            self.failed_runs += bool(failed := failed_run(record))
            if batch.split == TRAIN:  # a held-out row on the card would be crawled
                rank = (
                    not (failed or record.mistake),
                    bool(record.gold_calls),
                    len(record.messages) <= _EXAMPLE_TURNS,
                    any(turn.role == "tool" for turn in record.messages),
                )
                if self.example is None or rank > self.example[0]:
                    self.example = rank, record


def card(name: str, files: DataFiles, contents: Contents, build: Build | None) -> str:
    sources, kinds = contents.sources, sum(contents.kinds_by_file.values(), Counter[str]())
    licences = sorted({licence or "" for _, licence in sources})
    total = sum(rows for _, rows in files.values())
    name = build.stats.name if build else name
    header = _header(name, total, files, licences, contents.languages)
    sections = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---",
        f"# {text(name)}",
        f"{total:,} tool-calling records, written by Callwright (record format {FORMAT_VERSION}).",
        table(("Configuration", "Split", "Rows"), ((*k, n) for k, (_, n) in files.items())),
        *(_example_row(contents.example[1]) if contents.example else ()),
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
    languages = ((tag or "not tagged", rows) for tag, rows in contents.languages.most_common())
    sections += [
        *_credits(contents, build),
        "## Contents",
        table(("Kind", "Rows"), kinds.most_common()),
        table(("Language", "Rows"), languages),
        table(("Rows that have", "Rows"), ((k, contents.features[k]) for k in _FEATURES)),
        *(_making(build) if build else ()),
        "## Contamination",
        _contamination(build),
        "## Personal data and credentials",
        _privacy(contents.sensitive, build),
        "## Limits",
        "\n".join(f"- {limit}" for limit in _limits(contents, kinds, build)),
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
        _loading_example(files),
        *(_rebuilding(build) if build else ()),
    ]
    return privacy.redact_text("\n\n".join(sections) + "\n")


def _example_row(record: Record) -> Iterator[str]:
    def shortened(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: shortened(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(shortened, value))
        is_long = isinstance(value, str) and len(value) > _EXAMPLE_CHARS
        return value[:_EXAMPLE_CHARS] + " …" if is_long else value

    row, called = to_dict(record), {call.name for call in record.gold_calls}
    tools = [tool for tool in row["tools"] if tool["function"]["name"] in called][:2]
    part = {"kind": record.kind, "tools": tools, "messages": row["messages"][:_EXAMPLE_TURNS]}
    yield "## Example"
    yield (
        f"A training row, shortened. It offers {counted(len(record.tools), 'tool')}, and has "
        f"{counted(len(record.messages), 'message')}."
    )
    yield fenced(pretty_json(shortened(part)).decode().rstrip(), "json")


def _credits(contents: Contents, build: Build | None) -> Iterator[str]:
    """Where the sources are published, and how their makers ask to be cited."""
    specs: list[Json] = build.stats.recipe["sources"] if build else []
    places = [*(spec.get("url") or spec["path"] for spec in specs), *contents.files]
    hubs = (_HUB_DATASET.match(place) for place in places)
    links = [f"https://huggingface.co/datasets/{found[1]}" for found in hubs if found]
    # Any other address in a path may be private, so only one given as `url` is shown.
    links += [url for s in specs if _WEB_ADDRESS.fullmatch(url := shown(s.get("url") or ""))]
    if links:
        yield "The sources are published at:"
        yield "\n".join(f"- <{link}>" for link in dict.fromkeys(links))
    if citations := dict.fromkeys(s["citation"].strip() for s in specs if s.get("citation")):
        yield "## Citations"
        yield "If you use this set, please cite its sources:"
        yield from (fenced(each, "bibtex" if each[:1] == "@" else "text") for each in citations)


def _privacy(found: privacy.Counts, build: Build | None) -> str:
    in_build = Counter(build.stats.privacy.get("replaced", {})) if build else Counter()
    said = privacy.Counts(found.replaced + in_build, found.left).sentences()
    return " ".join(
        [
            "The rows were scanned for credentials, card and bank account numbers, national ids, "
            "e-mail addresses and phone numbers.",
            *(said or ["None was found."]),
        ]
    )


def _limits(contents: Contents, kinds: Counter[str], build: Build | None) -> Iterator[str]:
    yield "The scan for personal data goes by pattern. It does not find names or street addresses."
    if build:
        yield (
            "Calls were checked against their tools' schemas. That does not show that a source's "
            "call is the right one for its request. The build involved no review by people."
        )
    else:
        yield "These files came with no record of a check of their labels."
    if written := kinds["synth"]:
        yield f"The set holds {counted(written, 'model-written row')}, which may have errors."
    if kinds.keys() - {"source", "synth"}:
        yield "Rows that were made by rule vary less in their wording than real requests do."
    if contents.failed_runs:
        yield (
            f"The set holds {counted(contents.failed_runs, 'failed agent run')}; see `outcome`. "
            "Do not train on those. The example below leaves them out."
        )
    if not contents.features["A reply that makes no call"]:
        yield "Every trained turn makes a call, so the set does not teach when to make none."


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
    fetches = {BFCL, BUILTIN + BFCL} & {*build.stats.recipe["decontaminate"].get("against", ())}
    needs = [need for need in build.needs if not (fetches and need[0].startswith(f"{BFCL}/"))]
    yield table(("File", "SHA-256"), needs)
    if fetches:
        yield "The build fetches BFCL by itself."
    if build.code:
        names = ", ".join(map(text, build.code))
        yield (
            f"**The recipe runs Python from {names}**, which this dataset does not include. "
            "`build` refuses it unless you add `--trust-recipe`, so read that code first."
        )
    if build.stats.recipe.get("teacher"):
        yield (
            "**A teacher model wrote some of the rows.** The recipe leaves it out, so a rebuild "
            "makes those rows by rule, and its checksums will differ."
        )
    if "YOUR_SERVER" in build.recipe:
        yield "Put your embedding server in place of `YOUR_SERVER`, and add `--trust-recipe`."
    versions = (f"{text(name)} {text(number)}" for name, number in build.stats.versions.items())
    yield f"With {', '.join(versions)}, this makes the same rows and checks every byte:"
    yield f"```sh\ncallwright build {RECIPE} -o out\ncd out && sha256sum -c ../{SUMS}\n```"
    yield fenced(build.recipe.removesuffix("\n"), "toml")


def _loading_example(files: DataFiles) -> str:
    (config, split), (path, _) = next(iter(files.items()))
    target = "trl-dpo" if config == "pairs" else "trl"
    return (
        "```python\nimport callwright\nfrom datasets import load_dataset\n\n"
        f'callwright.convert("{path}", "{split}.jsonl", to="{target}")\n'
        f'rows = load_dataset("json", data_files="{split}.jsonl", split="train")\n```'
    )


def _header(
    name: str, rows: int, files: DataFiles, licences: list[str], tags: Counter[str]
) -> dict[str, object]:
    configs: dict[str, list[dict[str, str]]] = {}
    for (config, split), (path, _) in files.items():
        configs.setdefault(config, []).append({"split": split, "path": path})
    # A row made from two sources is under both of their licences.
    each = (part.lower() for licence in licences for part in licence.split(" AND "))
    known = sorted(
        {"unknown" if not id else id if _HUB_LICENCE.fullmatch(id) else "other" for id in each}
    )
    codes = {re.split("[-_]", tag.lower())[0] for tag in tags}
    languages = sorted(code for code in codes if re.fullmatch("[a-z]{2,3}", code))
    return {
        "pretty_name": " ".join(name.split()),
        "license": known[0] if len(known) == 1 else known,
        **({"language": languages} if languages else {}),
        "task_categories": ["text-generation"],
        "tags": ["function-calling", "tool-use"],
        "size_categories": [_SIZES[min(max(len(str(rows)) - 3, 0), len(_SIZES) - 1)]],
        "configs": [{"config_name": key, "data_files": data} for key, data in configs.items()],
    }


def _stored_header(card: str) -> Json:
    found = re.match(r"\ufeff?---\r?\n(.*?)\n---", card, re.DOTALL)
    try:
        header = yaml.safe_load(found[1]) if found else {}
    except yaml.YAMLError:
        return {}
    return header if isinstance(header, dict) else {}


def loads_alike(edited: str, new: str) -> bool:
    """Whether two cards give ``datasets`` the same files under the same splits."""
    return bool(_stored_header(edited).get("configs") == _stored_header(new)["configs"])


# The first release kept no hash of its card, which is known instead by its paragraphs: the CRC-32
# of each fixed one, with 0 for every number, and a pattern for the others.
_FIRST_FIXED = {
    *(0x7EC217C4, 0x077A1F2F, 0xE5323DFC, 0xF2806281, 0x863ED36A),
    *(0xD37AF676, 0xEBC11FC5, 0x1CD37443, 0x93B0FE73, 0x604C3E58),
}
_FIRST_CODE = re.compile(r"(?s)```(?:python\nimport callwright|sh\ncallwright|toml\nversion).*?```")
_FIRST_VARIED = re.compile(
    r"## (?:Sources and licences|Kinds|How it was made|Contamination|Use|Rebuilding)"
    r"|(?:\|.*\|\n?)+|With callwright .* checks every byte:"
    r"|\*\*Some rows may not be used commercially\*\* \(.*\)\."
    r"|\*\*The recipe runs Python from .* does not include\."
    r"|(?:The source rows were compared with .* was not looked for\. ?)?"
    r"(?:0 rows were removed to keep a bench's tasks unseen\.)?"
)


def is_unedited_first_release(card: str) -> bool:
    """Whether a card has only the header and the paragraphs that the first release wrote."""
    header = _stored_header(card)
    keys = ["pretty_name", "license", "task_categories", "tags", "size_categories", "configs"]
    if list(header) != keys or header["tags"] != ["function-calling", "tool-use"]:
        return False
    if ("unknown" in str(header["license"])) != ("| not stated |" in card):
        return False
    body = card.partition(f"\n---\n\n# {text(str(header['pretty_name']))}\n")[2]
    prose = _FIRST_CODE.sub("", body)
    paragraphs = (re.sub(r"\d+(?:,\d+)*", "0", p.strip()) for p in prose.split("\n\n"))
    return bool(body) and all(
        zlib.crc32(p.encode()) in _FIRST_FIXED or _FIRST_VARIED.fullmatch(p) for p in paragraphs
    )
