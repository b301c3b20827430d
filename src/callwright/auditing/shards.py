"""The audit of one shard of rows, or of one file of tools."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import msgspec

from callwright.auditing.checker import Checker, Hit, checker_for, finding
from callwright.auditing.row import Catalog
from callwright.auditing.rule import Finding
from callwright.auditing.rules import RULES
from callwright.auditing.rules.tools import duplicate_tool_name
from callwright.auditing.whole_set import KeyMaker, Keys, Meaning
from callwright.catalog import load_tools, read_catalog
from callwright.dataset.parts import Part, write_part
from callwright.dataset.reading import read_shard
from callwright.dataset.rejects import Entry, Reject
from callwright.dataset.shards import Shard
from callwright.dataset.sources import Source
from callwright.privacy import mask_secrets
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
    fix: bool = False
    drop: tuple[str, ...] = ()
    """The rules under which a row is left out of the output."""


@dataclass(slots=True)
class Report:
    file: str
    rows: int = 0
    findings: list[tuple[int | None, Finding]] = field(default_factory=list)
    """Each comes with its tool's digest if it is to be told once in a file."""
    meanings: list[Meaning] = field(default_factory=list)
    unreadable: Counter[str] = field(default_factory=Counter)
    fixed: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    keys: Keys | None = None
    written: Part | None = None


def audit_shard(plan: Plan, shard: Shard) -> Report:
    return _audit(plan, shard.index, shard.source.label, read_shard(shard, sealed=True))


def rewrite_part(plan: Plan, task: tuple[int, Part]) -> Report:
    """Fix a part's rows, drop those that the plan says, and audit what is left."""
    index, part = task
    catalog = _by_name(load_tools(plan.tools)) if plan.tools else None
    fixed, dropped = Counter[str](), list[Reject]()
    items: list[Entry | Reject] = []
    for entry in part.entries():
        record, codes = entry.record, list[str]()
        if plan.fix:
            record, codes, _ = checker_for(plan.codes).fixed(record)
        if plan.drop and (hits := _all_hits(checker_for(plan.drop), record, catalog)):
            rule, path, message = hits[0]
            dropped.append(entry.reject("audit", rule.name, message, path, code=rule.code))
        else:
            items.append(entry._replace(record=record))
            fixed.update(codes)
    items += msgspec.json.Decoder(Reject).decode_lines(part.rejects_path.read_bytes())
    files = {file: at for at, file in enumerate(dict.fromkeys(item.file for item in items))}

    def place(item: Entry | Reject) -> tuple[int, int]:
        return files.get(item.file, len(files)), item.line

    report = _audit(plan, index, part.file, sorted(items, key=place))
    output = plan.folder / f"fixed-{index:06}.jsonl"
    report.written = write_part(output, part.file, sorted([*items, *dropped], key=place))
    report.rows += len(dropped)
    report.fixed, report.dropped = fixed, Counter(reject.details["code"] for reject in dropped)
    return report


def _all_hits(checker: Checker, record: Record, catalog: Catalog | None) -> list[Hit]:
    warnings = (checker.tool_warnings(tool, at) for at, tool in enumerate(record.tools))
    return checker.hits(record, catalog) or [hit for hits in warnings for hit in hits]


def _audit(plan: Plan, index: int, file: str, items: Iterable[Entry | Reject]) -> Report:
    checker, report = checker_for(plan.codes), Report(file)
    catalog = _by_name(load_tools(plan.tools)) if plan.tools else None
    keys = KeyMaker(leaks=plan.leaks) if any(rule.on == "set" for rule in checker.rules) else None
    met, met_here, records = _tools_met(plan.folder, file), set[int](), 0
    for item in items:
        report.rows += 1
        if isinstance(item, Reject):
            report.unreadable[item.reason] += 1
            report.findings += [(None, found) for found in _unreadable(checker, item)]
            continue
        record = item.record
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
            keys.add(record, item.file, item.line)
        records += 1
    for key in met_here:
        met.keep(key, index)
    if keys:
        spill = plan.folder / f"requests-{index:06}"
        report.keys = keys.finish(spill, early=index < _EARLY_SHARDS)
    return report


def _unreadable(checker: Checker, reject: Reject) -> list[Finding]:
    place = reject.id, reject.file, reject.line
    return [
        Finding(rule.code, rule.severity, *place, path, mask_secrets([message], str(reject.row))[0])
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


_PLACE = re.compile(r"tools\[(\d+)\]")


def audit_catalog(codes: Sequence[str], source: Source) -> Report:
    """Each definition counts as a row, with the tool's name for its id."""
    about_tools = (
        code
        for code in codes
        if RULES[code].on in ("tool", "reject") or code == duplicate_tool_name.code
    )
    checker, report = checker_for(tuple(about_tools)), Report(source.label)
    found: list[Finding] = []
    tools: list[Tool] = []
    lines: list[int] = []
    for line, tool, written in read_catalog(source.path, source.label):
        report.rows += 1
        if isinstance(tool, Tool):
            tools.append(tool)
            lines.append(line)
            continue
        report.unreadable[tool.reason] += 1
        reject = Reject(
            stage="read",
            reason=tool.reason,
            message=tool.message,
            id=None,
            source=source.name,
            file=source.label,
            line=line,
            path=tool.path,
            row=written,
        )
        found += _unreadable(checker, reject)
    hits = checker.hits(Record(tools=tuple(tools)))
    hits += [hit for at, tool in enumerate(tools) for hit in checker.tool_warnings(tool, at)]
    for rule, path, message in sorted(hits, key=lambda hit: _index(hit[1])):
        place = tools[_index(path)].name, source.label, lines[_index(path)]
        found.append(Finding(rule.code, rule.severity, *place, path, message))
    report.findings = [(None, each) for each in sorted(found, key=lambda each: each.line)]
    return report


def _index(path: str) -> int:
    place = _PLACE.match(path)
    return int(place[1]) if place else 0
