"""The page of any readable set, with its mix, findings and shortcut scores measured here."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from callwright import progress
from callwright.auditing.audit import audit
from callwright.auditing.findings import Finding, Severity
from callwright.auditing.rules import RULES
from callwright.auditing.rules.sets import shortcut
from callwright.auditing.whole_set import split_of
from callwright.counts import counted, in_a_line
from callwright.curate import shortcuts
from callwright.curate.splitting import SPLITS
from callwright.dataset.parts import Part, count_rejects, no_keys, stage
from callwright.dataset.sources import Source
from callwright.engine import Engine
from callwright.errors import CallwrightError
from callwright.files.paths import stem
from callwright.reporting.licenses import license_warnings
from callwright.reporting.page import sections
from callwright.reporting.page.cards import row_browser
from callwright.reporting.page.marks import excerpt
from callwright.reporting.page.model import Bar, Bars, Page, Section, Tile
from callwright.reporting.page.overlap import measure_overlap
from callwright.reporting.page.picking import list_files, pick
from callwright.reporting.page.rejected import EXAMPLES, MESSAGE_LENGTH, read_rejected

_SEVERITIES = {"error": ("Errors", "bad"), "warning": ("Warnings", "warn"), "info": ("Notes", "s5")}


@dataclass(slots=True)
class _Contents:
    decisions: Counter[str] = field(default_factory=Counter)
    licenses: Counter[str] = field(default_factory=Counter)
    mistakes: Counter[str] = field(default_factory=Counter)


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
        listed = in_a_line(unread)
        raise CallwrightError(
            f"There is no row to draw ({listed or 'the input is empty'}). "
            "`callwright audit` on the input shows each fault."
        )
    contents = _Contents()

    def samples() -> Iterator[shortcuts.Sample | None]:
        for found, sampled in progress.track("measuring", engine.map(_survey, parts), len(parts)):
            contents.decisions += found.decisions
            contents.licenses += found.licenses
            contents.mistakes += found.mistakes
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
    mix = sections.mix(kinds, names, contents.decisions, contents.licenses, contents.mistakes)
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
        [*([_funnel(parts, rows, unread)] if lost else []), mix, findings, overlap[1], tested[1]],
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
        if record.mistake:
            found.mistakes[record.mistake.kind or "not stated"] += 1
    return found, [shortcuts.sample(record) for record in records]


def _split(file: str) -> str:
    return name if (name := stem(Path(file))) in (*SPLITS, "pairs") else split_of(file) or ""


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
            kept.append((place, excerpt(found.message, MESSAGE_LENGTH)))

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
