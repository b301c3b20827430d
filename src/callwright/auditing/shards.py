"""The audit of one shard: its findings, and its keys for the whole-set rules."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import msgspec

from callwright.auditing.checker import Checker, checker_for, finding
from callwright.auditing.findings import Finding
from callwright.auditing.keys import KeyMaker, Keys
from callwright.auditing.row import Catalog
from callwright.auditing.sensitive import redacted
from callwright.auditing.whole_set import Meaning
from callwright.catalog import load_tools
from callwright.dataset.parts import Part, rewritten
from callwright.dataset.reading import read_shard
from callwright.dataset.rejects import Entry, Reject
from callwright.dataset.sources import Shard
from callwright.record import Record, Tool, opened
from callwright.record.memo import Memo

_RENAMING_KINDS = ("masked_twin", "language_twin", "drift_rename")
_EARLY_SHARDS = 8
_REMEMBERED_TOOLS = 1_000_000


@dataclass(frozen=True, slots=True)
class Plan:
    codes: tuple[str, ...]
    folder: Path
    """Scratch space, which is also what tells this run from others."""
    tools: Path | None
    leaks: bool


@dataclass(slots=True)
class Report:
    file: str
    rows: int = 0
    findings: list[tuple[int | None, Finding]] = field(default_factory=list)
    """Each comes with its tool's digest if it is to be told once in a file."""
    meanings: list[Meaning] = field(default_factory=list)
    unreadable: Counter[str] = field(default_factory=Counter)
    fixed: Counter[str] = field(default_factory=Counter)
    keys: Keys | None = None
    mended: Part | None = None


def audit_shard(plan: Plan, shard: Shard) -> Report:
    return _audit(plan, shard.index, shard.source.label, read_shard(shard, sealed=True))


def fix_part(plan: Plan, task: tuple[int, Part]) -> Report:
    """Mend a part's rows, and audit what is left."""
    index, part = task
    checker, entries, fixed = checker_for(plan.codes), part.entries(), Counter[str]()
    changed: dict[int, Record] = {}
    for row, entry in enumerate(entries):
        record, codes, _ = checker.fixed(entry.record)
        if codes:
            changed[row], entries[row] = record, entry._replace(record=record)
            fixed.update(codes)
    rejects = msgspec.json.Decoder(Reject).decode_lines(part.rejects_path.read_bytes())
    items: list[Entry | Reject] = [*entries, *rejects]
    report = _audit(plan, index, part.file, sorted(items, key=lambda item: item.line))
    path = plan.folder / f"fixed-{index:06}.jsonl"
    report.fixed, report.mended = fixed, rewritten(part, changed, path) if changed else part
    return report


def _audit(plan: Plan, index: int, file: str, items: Iterable[Entry | Reject]) -> Report:
    checker, report = checker_for(plan.codes), Report(file)
    catalog = _by_name(load_tools(plan.tools)) if plan.tools else None
    keys = KeyMaker(leaks=plan.leaks) if any(rule.on == "set" for rule in checker.rules) else None
    met, met_here, records = _tools_met(plan.folder, file), set[int](), 0
    for item in items:
        report.rows += 1
        if isinstance(item, Reject):
            report.unreadable[item.reason] += 1
            report.findings += [(None, found) for found in unreadable(checker, item)]
            continue
        record, _, line = item
        for place, tool in enumerate(record.tools):
            # A tool that this process met in an earlier shard is in that shard's report already.
            if met.get(key := tool.digest, index) >= index and key not in met_here:
                met_here.add(key)
                tool = opened(tool)
                for hit in checker.tool_warnings(tool, place):
                    report.findings.append((key, finding(item, hit)))
                if record.kind not in _RENAMING_KINDS:
                    about = tool.name, tool.description, tuple(tool.properties)
                    report.meanings.append(Meaning(records, place, *about))
        for hit in checker.hits(record, catalog):
            report.findings.append((None, finding(item, hit)))
        if keys:
            keys.add(record, line)
        records += 1
    for key in met_here:
        met.keep(key, index)
    if keys:
        spill = plan.folder / f"requests-{index:06}"
        report.keys = keys.finish(file, spill, early=index < _EARLY_SHARDS)
    return report


def unreadable(checker: Checker, reject: Reject) -> list[Finding]:
    place = reject.id, reject.file, reject.line
    return [
        Finding(rule.code, rule.severity, *place, path, redacted([message], str(reject.row))[0])
        for rule in checker.rules
        if rule.on == "reject"
        for path, message in rule.check(reject)
    ]


@lru_cache(maxsize=1)
def _tools_met(run: Path, file: str) -> Memo[int, int]:
    """The first shard of the file in which this process met each tool."""
    return Memo(_REMEMBERED_TOOLS)


def _by_name(tools: Iterable[Tool]) -> Catalog:
    catalog: dict[str, list[Tool]] = {}
    for tool in tools:
        catalog.setdefault(tool.name, []).append(tool)
    return catalog
