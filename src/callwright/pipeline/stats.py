"""``stats.json``: what went in, what became of every row, and what came out."""

import json
import os
import platform
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from threading import Thread
from typing import Any

import msgspec

from callwright import privacy
from callwright.counts import commonest_first
from callwright.curate.filtering import count_kinds
from callwright.curate.splitting import Splits, detectable_difference
from callwright.dataset.parts import Part, count_rejects
from callwright.dataset.sources import Source, input_paths
from callwright.derive.registry import KINDS
from callwright.files.paths import sha256_of
from callwright.files.remote import shown
from callwright.pipeline.job import Job, Plan
from callwright.pipeline.pairs import Pairs
from callwright.pipeline.problems import errors_of
from callwright.pipeline.quotas import NotMade, caps_of
from callwright.pipeline.sources import Funnel
from callwright.pipeline.verify import Checked, Contents
from callwright.plugins.loading import in_use
from callwright.record import DECISIONS, Json
from callwright.version import __version__

STATS_VERSION = 1

_PACKAGES = ("jsonschema-rs", "msgspec", "numpy", "tokenizers", "wordllama", "xxhash")
_MOST_TOOLS_LISTED = 30


class Hashes:
    """The SHA-256 of each file that a build reads, worked out beside its other steps."""

    def __init__(self, plan: Plan) -> None:
        sources = [*plan.sources, *plan.benchmarks]
        paths = dict.fromkeys(path for s in sources for path in (s.path, s.tools) if path)
        self._known: dict[Path, str] = {}
        self._thread = Thread(target=self._work_out, args=(paths,), daemon=True)
        self._thread.start()

    def _work_out(self, paths: Iterable[Path]) -> None:
        with suppress(OSError):  # it is raised when the hash is asked for
            self._known.update((path, sha256_of(path)) for path in paths)

    def __getitem__(self, path: Path) -> str:
        self._thread.join()
        return self._known.get(path) or sha256_of(path)


def build_stats(
    job: Job,
    funnel: Funnel,
    splits: Splits,
    not_made: NotMade,
    pairs: Pairs,
    checked: Checked,
    hashes: Hashes,
) -> Json:
    """The account of a finished build."""
    written = Contents()
    for found in checked.contents.values():
        written.add(found)
    stages, rows = _by_stage(funnel.passes, funnel.stages), written.kinds.total()
    read, kept = stages[0]["in"], stages[-1]["out"]
    catalogue, train = job.catalogue, checked.contents["train"].kinds.total()
    return {
        "version": STATS_VERSION,
        "name": job.recipe.name,
        "rows": {
            "read": read,
            "kept": kept,
            "rejected": read - kept,
            "derived": rows - kept,
            "written": rows,
            "pairs": pairs.mistakes.total(),
        },
        "funnel": stages,
        "sources": _by_source(funnel.passes, written),
        "kinds": _by_kind(job.plan, count_kinds(funnel.passes[-1]), written, train, not_made),
        "splits": _by_split(checked.contents),
        "decisions": dict(sorted(written.decisions.items())),
        "catalogue": catalogue
        and {"tools": [tool.name for tool in catalogue.tools], "system": catalogue.system},
        "coverage": _coverage(job, checked.contents, written),
        "pairs": {
            "mistakes": dict(sorted(pairs.mistakes.items())),
            "not_made": dict(sorted(pairs.not_made.items())),
        },
        "licenses": dict(sorted(written.licenses.items())),
        "fixes": dict(sorted(written.fixes.items())),
        "privacy": {
            "replaced": commonest_first(funnel.secrets.replaced),
            "left": commonest_first(funnel.secrets.left),
        },
        "held_out": {"tools": list(splits.held_out.names), "rows_stripped": splits.stripped_rows},
        "contamination": _contamination(job.plan, funnel.decontaminated, hashes),
        "shortcuts": msgspec.to_builtins(checked.shortcuts),
        "errors": errors_of(job.plan, funnel, written),
        **_provenance(job.plan, funnel, hashes),
    }


def _provenance(plan: Plan, funnel: Funnel, hashes: Hashes) -> Json:
    """All that a second person needs in order to get the same bytes."""
    inputs = []
    for source in plan.sources:
        kept, lost = funnel.kept[source.label], funnel.lost.get(source.label, Counter()).total()
        inputs.append(_described(source, hashes) | {"read": kept + lost, "kept": kept})
    return {
        "versions": {"callwright": __version__, "python": platform.python_version()}
        | {package: version(package) for package in _PACKAGES},
        # As it was given, since a default that is spelt out would count as asked for.
        "recipe": privacy.redact_json(_without_passwords(msgspec.to_builtins(plan.recipe))),
        "shares": plan.recipe.all_shares,
        "plugins": in_use(),
        "inputs": inputs,
    }


def _without_passwords(value: Any) -> Any:
    """The recipe is published with the set, and a URL may hold a password or a key."""
    if isinstance(value, dict):
        public = {key: value[key] for key in ("url", "citation") if key in value}
        return {key: _without_passwords(each) for key, each in value.items()} | public
    if isinstance(value, list | tuple):
        return list(map(_without_passwords, value))
    return shown(value) if isinstance(value, str) else value


def _coverage(job: Job, contents: Mapping[str, Contents], written: Contents) -> Json:
    """Per split, the rows that call each tool and the trained turns of each decision."""
    names = list(commonest_first(written.calls, _MOST_TOOLS_LISTED))
    if job.catalogue:
        names = [tool.name for tool in job.catalogue.tools]
    return {
        "tools_called": len(written.calls),
        "tools": {name: {s: found.calls[name] for s, found in contents.items()} for name in names},
        "decisions": {
            name: {split: found.decisions[name] for split, found in contents.items()}
            for name in DECISIONS
            if written.decisions[name] or name != "no_call"
        },
    }


def _by_stage(steps: Sequence[Sequence[Part]], stages: Sequence[str]) -> list[Json]:
    """For each stage, the source rows that went in and came out, and why the others did not."""
    counts = _rejected(steps)
    left, rows = sum(part.kept.total() for part in steps[-1]) + counts.total(), []
    for stage in stages:
        reasons = _summed((reason, n) for (at, _, reason), n in counts.items() if at == stage)
        rows.append(
            {"stage": stage, "in": left, "out": left - sum(reasons.values()), "rejected": reasons}
        )
        left -= sum(reasons.values())
    return rows


def _by_source(steps: Sequence[Sequence[Part]], written: Contents) -> Json:
    counts = _rejected(steps)
    kept = _summed((source, n) for part in steps[-1] for (source, _), n in part.kept.items())
    sources: Json = {}
    for name in sorted({*kept, *written.sources, *(source for _, source, _ in counts)}):
        rejected = _summed(
            (reason, n) for (_, source, reason), n in counts.items() if source == name
        )
        sources[name] = {
            "read": kept.get(name, 0) + sum(rejected.values()),
            "kept": kept.get(name, 0),
            "rejected": rejected,
            "written": written.sources[name],
        }
    return sources


def _by_kind(
    plan: Plan, read: Mapping[str, int], written: Contents, train: int, not_made: NotMade
) -> Json:
    total, shares = written.kinds.total(), plan.recipe.all_shares
    kinds: Json = {}
    for kind in dict.fromkeys(("source", *KINDS, *sorted(written.kinds))):
        kinds[kind] = {
            "rows": written.kinds[kind],
            "share": round(written.kinds[kind] / total, 4),
            "from_sources": read.get(kind, 0),
        }
        if kind in shares:
            wanted = round(shares[kind] * (train if KINDS[kind].is_for_training_only else total))
            kinds[kind] |= {
                "wanted": min(wanted, caps_of(plan.recipe).get(kind, wanted)),
                "not_made": _summed(not_made[kind].items()),
            }
    return kinds


def _by_split(contents: Mapping[str, Contents]) -> Json:
    return {
        split: {
            "rows": found.kinds.total(),
            "groups": len(found.distinct_groups),
            "kinds": _summed(found.kinds.items()),
            "sources": _summed(found.sources.items()),
            "detectable_difference": detectable_difference(len(found.distinct_groups)),
        }
        for split, found in contents.items()
    }


def _contamination(plan: Plan, screened: Sequence[Part], hashes: Hashes) -> Json | None:
    """``None`` says that no benchmark was named, as opposed to no match being found."""
    if not plan.benchmarks:
        return None
    matches = [
        {key: reject[key] for key in ("id", "matched", "method", "score")}
        for part in screened
        for reject in map(json.loads, part.rejects_path.read_bytes().splitlines())
    ]
    return {
        "against": [_described(source, hashes) for source in plan.benchmarks],
        "removed": len(matches),
        "reasons": count_rejects(screened),
        "matches": matches,
    }


def _rejected(steps: Sequence[Sequence[Part]]) -> Counter[tuple[str, str, str]]:
    return sum((part.rejected for parts in steps for part in parts), Counter())


def _summed(counts: Iterable[tuple[str, int]]) -> dict[str, int]:
    """Totals by name, the largest first."""
    totals: Counter[str] = Counter()
    for name, count in counts:
        totals[name] += count
    return commonest_first(+totals)


def _described(source: Source, hashes: Hashes) -> Json:
    described: Json = {"file": source.label, "source": source.name, "license": source.license}
    if source.tools:
        described["tools_file"] = source.tools.name
        described["tools_sha256"] = hashes[source.tools]
    if companions := input_paths([replace(source, tools=None)])[1:]:
        home = source.path.absolute().parent
        beside = (Path(os.path.relpath(path, home)).as_posix() for path in companions)
        described["companions"] = {
            name: hashes[path] for name, path in sorted(zip(beside, companions, strict=True))
        }
    return described | {"sha256": hashes[source.path]}
