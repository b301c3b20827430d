"""The page of a build, from its stats and the files in its folder."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

import msgspec

from callwright.counts import counted
from callwright.curate.shortcuts import ShortcutReport
from callwright.curate.stratify import SPLITS
from callwright.engine import Engine
from callwright.errors import CallwrightError
from callwright.record import Json
from callwright.reporting.card import MOST_LISTED, privacy_sentences
from callwright.reporting.page import sections
from callwright.reporting.page.model import Bar, Bars, Page, Section, Shaded, Table, Tile
from callwright.reporting.page.rows import Listing, list_files, pick, row_browser
from callwright.reporting.page.sections import Rejected, read_rejected

_STATS_VERSION = 1
_SAMPLED = (*SPLITS, "pairs")
_CHECKING_STAGES = ("read", "audit")
_CAUSES_SHOWN = 3
_DECISIONS = {
    "call": "calls a tool",
    "refuse": "declines",
    "clarify": "asks a question",
    "answer": "answers in text",
    "no_call": "replies in text, unlabelled",
}


def build_files(folder: Path) -> list[Path]:
    return [folder / "stats.json", *(folder / f"{name}.jsonl" for name in (*_SAMPLED, "rejects"))]


def read_stats(folder: Path) -> Json | None:
    """``None`` unless the folder is a whole build."""
    path, *others = build_files(folder)
    if not all(file.is_file() for file in (path, *others)):
        return None
    try:
        stats = msgspec.json.decode(path.read_bytes(), type=Json)
    except ValueError as error:
        raise CallwrightError(f"{path}: not a build's stats ({error}). Build again.") from None
    if isinstance(version := stats.get("version"), int) and version > _STATS_VERSION:
        raise CallwrightError(f"{path} is from a later release. Upgrade callwright.")
    return stats


def list_build(folder: Path, engine: Engine) -> list[Listing]:
    return list_files([(folder / f"{name}.jsonl", name) for name in _SAMPLED], engine)


def build_page(
    folder: Path,
    stats: Json,
    listings: Sequence[Listing],
    engine: Engine,
    seed: int | None = None,
    overlap: tuple[Tile, Section] | None = None,
) -> Page:
    """``seed`` and ``overlap`` take the place of the build's own."""
    rows, splits = stats["rows"], stats["splits"]
    picked = pick(listings, engine, stats["recipe"]["seed"] if seed is None else seed)
    rejected = read_rejected([folder / "rejects.jsonl"])
    against = [file["source"] for file in (stats["contamination"] or {}).get("against", ())]
    overlap = overlap or sections.contamination(rejected, against, "removed")
    shortcuts = sections.shortcuts(msgspec.convert(stats["shortcuts"], ShortcutReport))
    kinds = sum(kind["rows"] > 0 for kind in stats["kinds"].values())
    tiles = [
        Tile("Rows", f"{rows['written']:,}", f"in {counted(kinds, 'kind')}"),
        Tile("From the sources", f"{rows['kept']:,}", f"of {rows['read']:,} read"),
        Tile("Derived", f"{rows['derived']:,}", "with checked labels"),
        Tile("Preference pairs", f"{rows['pairs']:,}", "from train"),
        overlap[0],
        shortcuts[0],
    ]
    mix = sections.mix(
        {name: split["kinds"] for name, split in splits.items()},
        {name: split["sources"] for name, split in splits.items()},
        stats["decisions"],
        stats["licenses"],
        stats["pairs"]["mistakes"],
    )
    parts = [
        *_coverage(stats),
        _funnel(stats),
        mix,
        _findings(stats, rejected),
        overlap[1],
        shortcuts[1],
    ]
    browser = row_browser(picked, rows["written"] + rows["pairs"])
    return Page("build", stats["name"], tiles, stats["warnings"], [*parts, _inputs(stats)], browser)


def _coverage(stats: Json) -> list[Section]:
    """What the set teaches and tests: each decision, and each tool."""
    if "coverage" not in stats:
        return []
    coverage, splits = stats["coverage"], [s for s in SPLITS if stats["splits"][s]["rows"]]

    def cells(counts: Mapping[str, int]) -> list[int | Shaded]:
        return [counts[s] or Shaded(0, 1.0 * (s in ("train", "test")), "bad") for s in splits]

    decisions = [(_DECISIONS[name], *cells(n)) for name, n in coverage["decisions"].items()]
    if stats["catalogue"]:
        title = "Rows that call each tool"
        intro = "The rows share one catalogue. A tool with no row in train or test is marked."
        tools = [(name, *cells(rows)) for name, rows in coverage["tools"].items()]
    else:
        title = "Rows that call the commonest tools"
        intro = f"The rows call {counted(coverage['tools_called'], 'tool')}."
        tools = [(name, *(rows[s] for s in splits)) for name, rows in coverage["tools"].items()]
    notes = [
        f"{name} has {counted(split['groups'], 'group')} of related rows, enough to detect a "
        f"difference of about {100 * split['detectable_difference']:.0f} points between two models."
        for name in ("test", "test_novel")
        if (split := stats["splits"][name])["rows"]
    ]
    figures = [
        Table("Trained turns by decision", ("The assistant", *splits), decisions),
        Table(title, ("Tool", *splits), tools),
    ]
    return [
        Section("Coverage", f"What the set teaches, and what it can test. {intro}", figures, notes)
    ]


def _funnel(stats: Json) -> Section:
    rows = stats["rows"]
    bars = [
        Bar(
            stage["stage"],
            (stage["out"], stage["in"] - stage["out"], 0),
            f"{stage['out']:,}",
            _causes(stage["rejected"]) or "none rejected",
        )
        for stage in stats["funnel"]
    ]
    made = f"{rows['derived']:,} added"
    bars.append(Bar("derive", (rows["kept"], 0, rows["derived"]), f"{rows['written']:,}", made))
    tones = (("kept", "s0"), ("rejected", "bad"), ("derived", "s2"))
    return Section(
        "Funnel",
        f"Of {rows['read']:,} rows read, {rows['rejected']:,} are in rejects.jsonl, each with its "
        "reason. Hard examples are derived afterwards, inside each split.",
        [Bars("Rows after each stage", bars, tones, wide=True)],
    )


def _causes(reasons: Mapping[str, int]) -> str:
    listed = [f"{reason} {count:,}" for reason, count in reasons.items()]
    rest = sum(list(reasons.values())[_CAUSES_SHOWN:])
    return ", ".join(listed[:_CAUSES_SHOWN] + [f"{rest:,} more"] * bool(rest))


def _findings(stats: Json, rejected: Rejected) -> Section:
    def bars(checks: bool) -> list[Bar]:
        stages = (s for s in stats["funnel"] if (s["stage"] in _CHECKING_STAGES) == checks)
        counts = sum((Counter(stage["rejected"]) for stage in stages), Counter[str]())
        return [
            sections.rule_bar(why, n, rejected.examples[why]) for why, n in counts.most_common()
        ]

    faults, others = bars(checks=True), bars(checks=False)
    fixed = [sections.rule_bar(name, count) for name, count in stats["fixes"].items()]
    most = max((bar.values[0] for bar in (*faults, *others, *fixed)), default=1)
    secrets = privacy_sentences(stats)
    is_clean = not (faults or fixed or secrets)
    found = "The sources passed." if is_clean else "What the audit found in the sources."
    return Section(
        "Findings",
        f"{found} The written splits were read back, and have no error.",
        [
            Bars("Rejected for a fault", faults, (("", "bad"),), scale=most),
            Bars("Left out for another reason", others, (("", "s5"),), scale=most),
            Bars("Fixed and kept", fixed, (("", "good"),), scale=most),
        ],
        secrets,
    )


def _inputs(stats: Json) -> Section:
    rows = [
        (
            PureWindowsPath(file["file"]).name,  # which knows both separators
            file["license"] or "not stated",
            file["sha256"][:16],
            # Release 0.1 counted by source only.
            *(
                (stats["sources"].get(file["source"], {}) | file).get(k, 0)
                for k in ("read", "kept")
            ),
        )
        for file in stats["inputs"][:MOST_LISTED]
    ]
    return Section(
        "Inputs",
        f"Built by callwright {stats['versions']['callwright']} with seed "
        f"{stats['recipe']['seed']}. stats.json has the whole recipe, and every input.",
        [Table("Files", ("File", "Licence", "SHA-256 starts", "Read", "Kept"), rows)],
    )
