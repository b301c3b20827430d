"""A build's sources: read, audited, deduplicated, decontaminated and mixed."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct, json
from numpy.typing import NDArray

from callwright import privacy
from callwright.auditing.checker import errors_in, screen
from callwright.auditing.reasons import why_none_is_left
from callwright.curate import exclusion
from callwright.curate.catalogue import Catalogue
from callwright.curate.components import Keys
from callwright.curate.dedup import drop_copies
from callwright.curate.duplicates import blocking_keys
from callwright.dataset.parts import Part, Staged, count_rejects, stage, write_part
from callwright.dataset.rejects import Entry, Reject
from callwright.dataset.selection import FAILED_RUN, without_failed
from callwright.derive.similarity import with_at_most
from callwright.errors import CallwrightError
from callwright.files.output import append_files
from callwright.files.remote import shown
from callwright.pipeline.exclusion import BenchFilter
from callwright.pipeline.job import Job
from callwright.pipeline.recipe import Recipe, SourceSpec
from callwright.record import Record, replace
from callwright.seeding import shuffle_keys

SELECT, CATALOGUE, MIX = "select", "catalogue", "mix"


@dataclass(frozen=True, slots=True)
class Funnel:
    """What became of the sources' rows."""

    stages: list[str]
    passes: list[list[Part]]
    """The counts and the rejects of each pass over the rows, which are no longer listed."""
    decontaminated: list[Part]
    """Those of decontamination."""
    secrets: privacy.Counts
    """The credentials and personal data in the rows that were read."""
    kept: Counter[str]
    lost: dict[str, Counter[tuple[str, str]]]
    """With ``kept``, the rows of each input file; those lost are by stage and reason.

    A row of a record file names the source that it first came from, so counts by source differ.
    """

    def lost_at(self, stage: str) -> int:
        return sum(n for lost in self.lost.values() for (at, _), n in lost.items() if at == stage)


class _Fate(Struct, gc=False):
    """What is counted of a line in a rejects file."""

    file: str
    stage: str
    reason: str


class Found(NamedTuple):
    """What reading learnt of one shard."""

    dedup_keys: Keys
    secrets: privacy.Counts


@dataclass(slots=True)
class _Gate:
    """Screens a shard's rows one by one, and then hands over what it found in them."""

    recipe: Recipe
    benches: exclusion.Exclusion | None
    secrets: privacy.Counts = field(default_factory=privacy.Counts)

    def screen(self, entry: Entry) -> Entry | Reject:
        original = entry.record
        record = privacy.redact(original, self.secrets, keep_secrets=self.recipe.keep_secrets)
        if record is not original:
            entry = entry._replace(record=record)
            # A bench knows a request by its original words, which the later pass will not see.
            if self.benches and (leak := self.benches.leaked_request(original)):
                return entry.reject(
                    exclusion.STAGE, leak.reason, leak.message, matched=leak.matched
                )
        selected = entry if self.recipe.keep_failed else without_failed(entry)
        return selected if isinstance(selected, Reject) else screen(selected)

    def finish(self, records: Sequence[Record]) -> Found:
        secrets, self.secrets = self.secrets, privacy.Counts()
        return Found(blocking_keys(records), secrets)


def read_sources(job: Job, bench_filter: BenchFilter | None) -> Staged[Found]:
    """The rows that can be read, did not fail and pass the audit, with their secrets replaced."""
    gate = _Gate(job.recipe, bench_filter.exclusion if bench_filter else None)
    return stage(job.plan.sources, job.folder("read"), job.engine, gate.finish, gate.screen)


def filter_sources(
    job: Job, read: Staged[Found], bench_filter: BenchFilter | None
) -> tuple[list[Part], Funnel]:
    """The rows that go on to be split, and the account of the others."""
    any_failed = any(at == SELECT for part in read.parts for at, _, _ in part.rejected)
    stages, passes, decontaminated = ["read", *[SELECT] * any_failed, "audit"], [read.parts], []
    if job.catalogue and job.catalogue.tools == job.plan.tools:
        stages.append(CATALOGUE)
        offering = partial(_offer, job.catalogue)
        passes.append(list(job.engine.map(offering, _tasks(job, CATALOGUE, passes[-1]))))
    if bench_filter:
        # Before dedup, since two rows may differ only in a distractor that this takes out.
        stages.append(exclusion.STAGE)
        passes.append(bench_filter.sources(passes[-1]))
    stages.append("dedup")
    keys = [found.dedup_keys for found in read.keys] if len(passes) == 1 else None
    passes.append(drop_copies(passes[-1], job.folder("dedup"), job.engine, job.recipe.dedup, keys))
    if job.plan.benchmarks:
        stages.append("decontaminate")
        passes.append(decontaminated := job.decontaminated(passes[-1], "sources"))
    if job.recipe.max_tools or any(s.weight or s.max_rows is not None for s in job.recipe.sources):
        stages.append(MIX)
        passes.append(_mix(job, passes[-1]))
    if not any(passes[-1]):
        reasons = count_rejects(part for parts in passes for part in parts)
        advice = _advice(reasons.keys())
        raise CallwrightError(
            f"No row is left to build from: {why_none_is_left(reasons)}. {advice}"
        )
    secrets = privacy.Counts()
    for found in read.keys:
        secrets.add(found.secrets)
    by_file = _kept_by_file(passes[-1]), _lost_by_file(passes)
    funnel = Funnel(stages, [*map(_unlisted, passes)], _unlisted(decontaminated), secrets, *by_file)
    return list(passes[-1]), funnel


def write_rejects(job: Job, funnel: Funnel, path: Path) -> None:
    """Every rejected row. Those that could not be read have not met the redaction before."""
    files = [part.rejects_path for parts in funnel.passes for part in parts if part.rejected]
    with path.open("wb") as out:
        if job.recipe.keep_secrets:
            append_files(files, out)
        else:
            out.writelines(job.engine.map(_redacted_rejects, files))


def _redacted_rejects(path: Path) -> bytes:
    # A row that could not be read may have come from a log.
    return b"".join(
        privacy.redact_text(line.decode(), contacts=line.startswith(b'{"stage":"read"')).encode()
        for line in path.read_bytes().splitlines(keepends=True)
    )


def _kept_by_file(parts: Sequence[Part]) -> Counter[str]:
    kept: Counter[str] = Counter()
    for part in parts:
        kept.update({part.file: len(part)} if part.files is None else part.files.tolist())
    return kept


def _lost_by_file(passes: Sequence[Sequence[Part]]) -> dict[str, Counter[tuple[str, str]]]:
    lost: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for part in (part for parts in passes for part in parts if part.rejected):
        for fate in json.Decoder(_Fate).decode_lines(part.rejects_path.read_bytes()):
            lost[fate.file][fate.stage, fate.reason] += 1
    return dict(lost)


def _advice(reasons: Set[str]) -> str:
    if reasons == {FAILED_RUN}:
        return "--keep-failed keeps failed runs."
    if "unknown_tool" in reasons:
        return "If the rows do not list their tools, name the file that does with --tools."
    return "`callwright audit` on the input shows each fault."


def _unlisted(parts: Sequence[Part]) -> list[Part]:
    return [part.only(np.empty(0, np.int64)) for part in parts]


def _tasks(job: Job, step: str, parts: Sequence[Part]) -> list[tuple[Part, Path]]:
    folder = job.folder(step)
    return [(part, folder / f"{number:06}.jsonl") for number, part in enumerate(parts)]


def _offer(catalogue: Catalogue, task: tuple[Part, Path]) -> Part:
    """The part with the catalogue in each source row. A row that it would falsify is rejected."""
    part, path = task
    return write_part(path, part.file, (_offered(catalogue, entry) for entry in part.entries()))


def _offered(catalogue: Catalogue, entry: Entry) -> Entry | Reject:
    record = entry.record
    if catalogue.is_offered_by(record) or record.origin.parents:
        return entry
    origin = replace(record.origin, steps=(*record.origin.steps, "offer_catalogue"))
    changed = replace(record, tools=catalogue.tools, origin=origin)
    gains = not {tool.name for tool in record.tools} >= {tool.name for tool in catalogue.tools}
    if gains and _may_decline(record):
        why = "it declines or may decline, and the catalogue has tools that it did not offer"
    elif findings := errors_in(changed):
        why = f"with the catalogue's tools, {findings[0].message}"
    else:
        return entry._replace(record=changed)
    return entry.reject(
        CATALOGUE, "outside_catalogue", f"{why}; build with catalogue = false to keep it"
    )


def _may_decline(record: Record) -> bool:
    """Whether a tool that the row lacks could be the reason why it makes no call."""
    last = record.messages[-1]
    unexplained = last.decision == "no_call" and record.messages[-2:][0].role == "user"
    return (
        (last.trained and unexplained and not record.gold_calls)
        or any(m.decision == "refuse" for _, m in record.trained_turns())
        or any(m.reveals for m in record.messages)
    )


def _mix(job: Job, parts: Sequence[Part]) -> list[Part]:
    """Each source's share of the rows. Rows are left out at random, and never repeated."""
    spec_of = {s.label: spec for s, spec in zip(job.plan.sources, job.plan.specs, strict=True)}
    members: dict[SourceSpec, list[int]] = defaultdict(list)
    for index, part in enumerate(parts):
        members[spec_of[part.file]].append(index)
    sizes = {spec: sum(len(parts[i]) for i in indexes) for spec, indexes in members.items()}
    keep: dict[int, NDArray[np.bool_]] = {}
    for spec, most in _allowances(sizes).items():
        ids = np.concatenate([parts[i].id_hashes for i in members[spec]])
        sort_keys = shuffle_keys(job.recipe.seed, MIX, ids)
        chosen = np.argsort(np.argsort(sort_keys, kind="stable")) < most
        bounds = np.cumsum([len(parts[i]) for i in members[spec]])[:-1]
        keep |= zip(members[spec], np.split(chosen, bounds), strict=True)
    folder = job.folder(MIX)
    tasks = ((part, keep[i], folder / f"{i:06}.jsonl") for i, part in enumerate(parts))
    return list(job.engine.map(partial(_apply_mix, job.recipe.max_tools), tasks))


def _allowances(sizes: dict[SourceSpec, int]) -> dict[SourceSpec, int]:
    capped = {s: n if s.max_rows is None else min(n, s.max_rows) for s, n in sizes.items()}
    if not any(spec.weight for spec in sizes):
        return capped
    for spec, size in capped.items():
        if not size:
            raise CallwrightError(
                f"{shown(spec.path)} has no usable row, so the sources' weights cannot be met. "
                "Run `callwright audit` on it, or take it out of the recipe."
            )
    unit = min(size / (spec.weight or 1) for spec, size in capped.items())
    return {spec: round(unit * (spec.weight or 1)) for spec in sizes}


def _apply_mix(max_tools: int | None, task: tuple[Part, NDArray[np.bool_], Path]) -> Part:
    part, keep, path = task
    items = (
        entry._replace(record=with_at_most(max_tools, entry.record))
        if kept
        else entry.reject(MIX, "over_source_limit", "left out by its source's weight or max_rows")
        for entry, kept in zip(part.entries(), keep, strict=True)
    )
    return write_part(path, part.file, items)
