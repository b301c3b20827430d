"""The ``audit`` verb."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from callwright import progress
from callwright.auditing.rule import Finding
from callwright.auditing.rules import RULES, chosen, named
from callwright.auditing.rules.reading import unreadable_row
from callwright.auditing.shards import Plan, Report, audit_catalog, audit_shard, rewrite_part
from callwright.auditing.whole_set import Keys, Names, WholeSet
from callwright.dataset.parts import Part, no_keys, stage, workplace
from callwright.dataset.rejects import rejects_path
from callwright.dataset.shards import shards
from callwright.dataset.sources import find_inputs, input_paths
from callwright.dataset.split_names import hinted_split
from callwright.engine import Engine
from callwright.errors import CallwrightError
from callwright.files.output import append_files, atomic_file, keep_if_any
from callwright.files.paths import Inputs, PathLike
from callwright.privacy import mask_secrets

_HITS_AT_ONCE = 4096


@dataclass(frozen=True, slots=True)
class AuditResult:
    rows: int
    """Rows read, the unreadable ones included."""
    findings: list[Finding]
    """Empty if they went to ``on_finding``."""
    counts: dict[str, int]
    """Findings by code."""
    fixed: dict[str, int]
    """Rows fixed, by code."""
    rejected: dict[str, int]
    """Rows that could not be read, by reason."""
    rejects_file: Path | str | None
    notes: list[str]
    """Checks that the set was too small for."""
    passed: bool
    """Whether there is no error, and no unreadable row unless their rule was ignored."""
    dropped: dict[str, int]
    """Rows left out by ``drop``, by code."""


def audit(
    inputs: Inputs,
    output: PathLike | None = None,
    *,
    fix: bool = False,
    drop: str | Iterable[str] = (),
    select: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    format: str | None = None,
    tools: PathLike | None = None,
    rejects: PathLike | None = None,
    workers: int | None = None,
    engine: str = "local",
    work_dir: PathLike | None = None,
    seed: int = 0,
    on_finding: Callable[[Finding], object] | None = None,
) -> AuditResult:
    """Find the faults in datasets or in catalogues of tools, and perhaps fix or drop the rows.

    Args:
        inputs: Files, folders or globs.
        output: The record file that ``fix`` and ``drop`` write. The findings are then those that
            remain in it.
        fix: Make the repairs that cannot change what a row means.
        drop: Leave out the rows that break these rules, such as ``"STALE"``.
        select: Run only these rules. Rules are given by code, prefix or name.
        ignore: Do not run these rules.
        format: The format of the inputs, if it should not be detected.
        tools: A file of tools. It supplies the rows that list none, and is the new schema that the
            others are held against.
        rejects: Where unreadable and dropped rows go. The default is ``OUTPUT.rejects.jsonl``.
        workers: The number of processes. The default is one for each core.
        engine: ``"local"``, ``"ray"`` or the address of a Ray cluster.
        work_dir: The folder for temporary files.
        seed: Seeds the samples that the whole-set rules draw.
        on_finding: Is called with each finding, in the order of the rows and with those about the
            whole set last. The findings are then not held in memory.

    Example:
        >>> callwright.audit("rows.jsonl", "fresh.jsonl", tools="new.json", drop="STALE").dropped
        {'STALE001': 12}
    """
    dropping = _rules_to_drop(drop, tools)
    if (fix or dropping) and output is None:
        flag = "--fix" if fix else "--drop"
        raise CallwrightError(f"{flag} never changes its input. Name a file to write with -o.")
    if not (fix or dropping) and (output is not None or rejects is not None):
        raise CallwrightError(
            "Only --fix and --drop write files. Add one, or use --json for a report."
        )
    ignored = named(ignore)
    codes = chosen(named(select), ignored)
    with workplace(workers, engine, work_dir) as (pool, folder):
        found = find_inputs(inputs, format, tools, catalogs=True, rows_first=True)
        sources = [source for source, holds_tools in found if not holds_tools]
        catalogs = [source for source, holds_tools in found if holds_tools]
        if output is not None and catalogs:
            raise CallwrightError(
                f"{catalogs[0].label}: --fix and --drop write rows, and this file lists tools. "
                "Audit it without."
            )
        leaks = len({hinted_split(source.label) for source in sources} - {None}) > 1
        held: list[Finding] = []
        tally, rejects_file = _Tally(on_finding or held.append), None
        plan = Plan(codes, folder, found[0][0].tools, leaks, fix, dropping)
        tally.add(audit_catalog(codes, catalog) for catalog in catalogs)
        if output is None:
            tally.add(pool.map(partial(audit_shard, plan), shards(sources, pool)))
            tally.finish(codes, pool, seed)
        else:
            guarded = input_paths(sources)
            with atomic_file(output, guarded) as out:
                parts = stage(sources, folder, pool, no_keys).parts
                tally.add(pool.map(partial(rewrite_part, plan), enumerate(parts)))
                tally.finish(codes, pool, seed)
                append_files((part.path for part in tally.written), out)
                left_out = [part.rejects_path for part in tally.written]
                rejects_file = keep_if_any(left_out, rejects_path(output, rejects), guarded)
    lost = tally.unreadable and (output is not None or unreadable_row.code not in ignored)
    return AuditResult(
        rows=tally.rows,
        findings=held,
        counts={code: tally.counts[code] for code in codes if code in tally.counts},
        fixed={code: tally.fixed[code] for code in codes if code in tally.fixed},
        dropped=dict(sorted(tally.dropped.items())),
        rejected=dict(tally.unreadable.most_common()),
        rejects_file=rejects_file,
        notes=tally.notes,
        passed=not lost and all(RULES[code].severity != "error" for code in tally.counts),
    )


def _rules_to_drop(drop: str | Iterable[str], tools: PathLike | None) -> tuple[str, ...]:
    wanted = named(drop)
    rules = [rule for code, rule in RULES.items() if code in wanted]
    if whole := [rule.code for rule in rules if rule.on == "set"]:
        raise CallwrightError(
            f"{whole[0]} is about the whole set, and --drop takes rules about one row. "
            "`callwright dedup` and `callwright decontaminate` remove copies and leaks."
        )
    if tools is None and any(rule.on == "catalog" for rule in rules):
        raise CallwrightError("To drop stale rows, name the tools as they are now with --tools.")
    return tuple(rule.code for rule in rules)


class _Tally:
    """Takes the shards' reports in order, and passes their findings on."""

    def __init__(self, tell: Callable[[Finding], object]) -> None:
        self.rows = 0
        self.counts, self.fixed, self.unreadable = Counter[str](), Counter[str](), Counter[str]()
        self.dropped = Counter[str]()
        self.notes: list[str] = []
        self.written: list[Part] = []
        self._tell = tell
        self._keys: list[Keys] = []
        self._names = Names()

    def add(self, reports: Iterable[Report]) -> None:
        file, told, records = "", set[int | None](), 0
        for report in reports:
            if report.file != file:
                file, told = report.file, set()
            self._pass_on(found for tool, found in report.findings if tool not in told)
            told.update(tool for tool, _ in report.findings if tool is not None)
            if report.keys is not None:
                self._keys.append(report.keys)
                self._names.meet(report.meanings, records)
                records += len(report.keys.rows)
            if report.written is not None:
                self.written.append(report.written)
            self.rows += report.rows
            self.fixed += report.fixed
            self.dropped += report.dropped
            self.unreadable += report.unreadable
            progress.announce("auditing", self.rows)

    def finish(self, codes: Iterable[str], engine: Engine, seed: int) -> None:
        if any(len(keys.rows) for keys in self._keys):
            progress.announce("comparing rows")
            whole, self._keys = WholeSet(self._keys, self._names, engine, seed), []
            self._pass_on(_set_findings(whole, codes))
            self.notes = whole.notes

    def _pass_on(self, findings: Iterable[Finding]) -> None:
        for found in findings:
            self.counts[found.code] += 1
            self._tell(found)


def _set_findings(whole: WholeSet, codes: Iterable[str]) -> Iterator[Finding]:
    for rule in (RULES[code] for code in codes if RULES[code].on == "set"):
        hits = iter(rule.check(whole))
        while batch := list(islice(hits, _HITS_AT_ONCE)):
            ids = whole.ids([row for row, _, _ in batch])
            messages = mask_secrets([message for _, _, message in batch])
            for (row, path, _), id, message in zip(batch, ids, messages, strict=True):
                yield Finding(rule.code, rule.severity, id, *whole.locate(row), path, message)
