"""The page of any readable set, with its coverage, findings and overlap measured here."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from callwright import progress
from callwright.auditing.audit import audit
from callwright.auditing.reasons import why_none_is_left
from callwright.auditing.rule import Finding, Severity
from callwright.auditing.rules import RULES
from callwright.auditing.rules.sets import shortcut
from callwright.counts import counted
from callwright.curate import shortcuts
from callwright.curate.decontaminate import STAGE, drop_contaminated
from callwright.curate.filtering import heavy_losses, kind_counts
from callwright.curate.stratify import SPLITS
from callwright.dataset.parts import Part, count_rejects, no_keys, stage
from callwright.dataset.sources import Source
from callwright.dataset.split_names import hinted_split
from callwright.engine import Engine
from callwright.errors import CallwrightError
from callwright.files.paths import stem
from callwright.reporting.card import license_warnings
from callwright.reporting.page import sections
from callwright.reporting.page.cells import remark
from callwright.reporting.page.model import Bar, Bars, Page, Section, Tile
from callwright.reporting.page.rows import list_files, pick, row_browser
from callwright.reporting.page.sections import EXAMPLES, MESSAGE_LENGTH, Rejected, read_rejected

_SEVERITIES = {"error": ("Errors", "bad"), "warning": ("Warnings", "warn"), "info": ("Notes", "s5")}


@dataclass(slots=True)
class _Contents:
    decisions: Counter[str] = field(default_factory=Counter)
    licenses: Counter[str] = field(default_factory=Counter)
    mistakes: Counter[str] = field(default_factory=Counter)
    offered: Counter[str] = field(default_factory=Counter)
    called: Counter[str] = field(default_factory=Counter)


def set_page(
    sources: Sequence[Source],
    benchmarks: Sequence[Source],
    folder: Path,
    engine: Engine,
    workers: int | None,
    seed: int,
) -> Page:
    """``folder`` is scratch space."""
    parts = stage(sources, folder, engine, no_keys).parts
    rows, unread = sum(map(len, parts)), count_rejects(parts)
    if not rows:
        raise CallwrightError(
            f"There is no row to draw: {why_none_is_left(unread)}. "
            "`callwright audit` on the input shows each fault."
        )
    contents = _Contents()

    def samples() -> Iterator[shortcuts.Sample | None]:
        for found, sampled in progress.track("measuring", engine.map(_survey, parts), len(parts)):
            contents.decisions += found.decisions
            contents.licenses += found.licenses
            contents.mistakes += found.mistakes
            contents.offered.update(found.offered)
            contents.called.update(found.called)
            yield from sampled

    measured = shortcuts.measure(samples(), seed)
    splits = {source.label: _split(source.label) for source in sources}
    if any(splits.values()):
        splits = {label: split or "other" for label, split in splits.items()}
    kinds, names = (defaultdict[str, Counter[str]](Counter) for _ in range(2))
    for part in sorted(parts, key=lambda part: _rank(splits[part.file])):
        for (source, kind), count in part.kept.items():
            kinds[splits[part.file]][kind] += count
            names[splits[part.file]][source] += count
    mix = sections.mix(kinds, names, {}, contents.licenses, contents.mistakes)
    audited, findings = _findings(sources, workers, seed)
    overlap, tested = (
        measure_overlap(parts, benchmarks, folder, engine),
        sections.shortcuts(measured),
    )
    lost = sum(unread.values())
    tile = Tile("Rows", f"{rows:,}", f"and {lost:,} unreadable" if lost else "all readable")
    more = f" and {counted(len(sources) - 2, 'more file')}" * (len(sources) > 2)
    return Page(
        "set",
        ", ".join(source.name for source in sources[:2]) + more,
        [tile, *audited, overlap[0], tested[0]],
        [*license_warnings(contents.licenses), *measured.findings()],
        [
            _coverage(contents),
            *([_funnel(parts, rows, unread)] if lost else []),
            mix,
            findings,
            overlap[1],
            tested[1],
        ],
        row_browser(
            pick(list_files([(p.path, splits[p.file]) for p in parts], engine), engine, seed), rows
        ),
        lost,
    )


def _survey(part: Part) -> tuple[_Contents, list[shortcuts.Sample | None]]:
    found, records = _Contents(), part.records()
    for record in records:
        found.licenses[record.origin.license or "not stated"] += 1
        found.decisions.update(turn.decision for _, turn in record.trained_turns())
        found.offered.update(dict.fromkeys((tool.name for tool in record.tools), 1))
        found.called.update(dict.fromkeys((call.name for call in record.gold_calls), 1))
        if record.mistake:
            found.mistakes[record.mistake.kind or "not stated"] += 1
    return found, [shortcuts.sample(record) for record in records]


def _coverage(contents: _Contents) -> Section:
    offered, called = contents.offered, contents.called
    uncalled = Counter({name: rows for name, rows in offered.items() if name not in called})
    intro = f"Of {counted(len(offered), 'tool')} on offer, no row calls {len(uncalled):,}."
    figures = [
        sections.count_bars("Rows that call each tool", called),
        sections.count_bars("Rows that offer a tool that is never called", uncalled),
        sections.count_bars("Trained turns by decision", contents.decisions),
    ]
    return Section("Coverage", intro, figures)


def _split(file: str) -> str:
    return name if (name := stem(Path(file))) in (*SPLITS, "pairs") else hinted_split(file) or ""


def _rank(split: str) -> int:
    return SPLITS.index(split) if split in SPLITS else len(SPLITS)


def _funnel(parts: Sequence[Part], rows: int, unread: dict[str, int]) -> Section:
    examples = read_rejected(part.rejects_path for part in parts).examples
    bars = [Bar("read", (rows, 0), f"{rows:,}")]
    bars += [Bar(why, (0, n), f"{n:,}", examples=examples[why]) for why, n in unread.items()]
    return Section(
        "Funnel",
        "Rows that could not be read count as findings, and are in no other figure.",
        [Bars("Rows in the files", bars, (("read", "s0"), ("unreadable", "bad")))],
    )


def _findings(
    sources: Sequence[Source], workers: int | None, seed: int
) -> tuple[list[Tile], Section]:
    examples: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)

    def keep(found: Finding) -> None:
        if len(kept := examples[found.code]) < EXAMPLES:
            place = f"{Path(found.file).name}:{found.line} {found.path}".rstrip()
            kept.append((place, remark(found.message, MESSAGE_LENGTH)))

    counts = audit(
        [source.path for source in sources],
        ignore=shortcut.code,  # which has a section of its own
        format=sources[0].format,
        tools=sources[0].tools,
        workers=workers,
        seed=seed,
        on_finding=keep,
    ).counts
    tiles, figures = [], []
    for severity in get_args(Severity):
        title, tone = _SEVERITIES[severity]
        codes = [
            code for code, _ in Counter(counts).most_common() if RULES[code].severity == severity
        ]
        bars = [sections.rule_bar(code, counts[code], examples[code]) for code in codes]
        figures.append(Bars(title, bars, (("", tone),)))
        total = sum(counts[code] for code in codes)
        tiles.append(Tile(title, f"{total:,}", f"from {counted(len(codes), 'rule')}"))
    intro = "What callwright audit finds, by rule." if counts else "The audit finds nothing."
    return tiles[:2], Section("Findings", intro, figures)


def measure_overlap(
    parts: Sequence[Part], benchmarks: Sequence[Source], folder: Path, engine: Engine
) -> tuple[Tile, Section]:
    if not benchmarks:
        return sections.contamination(Rejected(), (), "")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        clean = drop_contaminated(parts, folder / "overlap", engine, benchmarks)
    losses = heavy_losses(STAGE, kind_counts(parts, clean))  # which speak of rows as removed
    for warning in caught:
        if str(warning.message) not in losses:
            warnings.warn(warning.message, stacklevel=2)
    found = read_rejected(part.rejects_path for part in clean)
    return sections.contamination(found, [each.name for each in benchmarks], "still in the set")
