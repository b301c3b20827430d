"""A finished build's errors and warnings, each a sentence that says what to do."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from callwright import privacy
from callwright.auditing.reasons import because
from callwright.counts import counted
from callwright.dataset.sources import Source
from callwright.derive.registry import REASONS
from callwright.files.remote import shown
from callwright.pipeline.job import Plan
from callwright.pipeline.recipe import SourceSpec
from callwright.pipeline.sources import MIX, Funnel
from callwright.pipeline.verify import Contents
from callwright.record import Json
from callwright.reporting.card import license_warnings

_FAR_BELOW, _WORTH_A_WARNING = 0.5, 5
_FOR_A_TEACHER = ("no_clean_removal", "unknown_language", "parameter_not_described")


def errors_of(plan: Plan, funnel: Funnel, written: Contents) -> list[str]:
    """Why the set, though whole and accounted for, is not the one that was asked for."""
    files_of: defaultdict[SourceSpec, list[Source]] = defaultdict(list)
    for source, spec in zip(plan.sources, plan.specs, strict=True):
        files_of[spec].append(source)
    errors = []
    for spec, files in files_of.items():
        # In a folder with a file for each conversation, a file is a row and not a source.
        datasets = {
            file.label: [file]
            for file in files
            if not file.bundle and funnel.lost.get(file.label, Counter()).total() > 1
        }
        if not any(funnel.kept[file.label] for file in files):
            datasets = {shown(spec.path): files}
        for name, some in datasets.items():
            lost = sum((funnel.lost.get(file.label, Counter()) for file in some), Counter())
            was_usable = any(stage in ("dedup", MIX) for stage, _ in lost)
            if lost and not was_usable and not any(funnel.kept[file.label] for file in some):
                (_, reason), _ = min(lost.items(), key=lambda item: (-item[1], item[0]))
                errors.append(
                    f"No row of {name} is in the set: {counted(lost.total(), 'row')} went to "
                    f"rejects.jsonl, most often {because(reason)}. Fix the source, or leave "
                    "it out."
                )
    sources = {source for part in funnel.passes[-1] for source, _ in part.kept}
    if not any(written.calling_sources[source] for source in sources):
        errors.append(
            "No row that was kept from the sources calls a tool, so the set would teach a model "
            "never to call. `callwright show` on the input shows how its rows were read."
        )
    return errors


def warnings_of(stats: Json) -> list[str]:
    """What a user should know about the set, each with what to do about it."""
    return [
        *_uncovered(stats),
        *_shortfalls(stats),
        *_never_asks(stats),
        *_heavy_rejection(stats["funnel"]),
        *_secrets_kept(stats["privacy"]["left"]),
        *license_warnings(stats["licenses"]),
    ]


def _uncovered(stats: Json) -> list[str]:
    """The tools of a fixed catalogue that the model cannot learn, or that no test row checks."""
    if not stats["catalogue"]:
        return []
    tools = stats["coverage"]["tools"]
    gaps = (
        ("train", "so the model will not learn when to use"),
        ("test", "so the test score says nothing about"),
    )
    notes = []
    for split, effect in gaps:
        names = [name for name, rows in tools.items() if not rows[split]]
        if names and stats["splits"][split]["rows"]:
            notes.append(
                f"No row of {split} calls {len(names):,} of the catalogue's {len(tools):,} tools, "
                f"{effect} {', '.join(names)}. Add examples, or write some with `callwright synth`."
            )
    return notes


def _secrets_kept(left: Mapping[str, int]) -> list[str]:
    secrets = Counter({kind: n for kind, n in left.items() if kind not in privacy.CONTACTS})
    said = f"The set holds {privacy.in_words(secrets)}, as keep_secrets asked. Do not publish it."
    return [said] if secrets else []


def _shortfalls(stats: Json) -> list[str]:
    """A sentence for each kind that has under half of its share, with the commonest cause."""
    notes = []
    for kind, row in stats["kinds"].items():
        if row.get("wanted", 0) < _WORTH_A_WARNING or row["rows"] >= _FAR_BELOW * row["wanted"]:
            continue
        made = f"Only {row['rows']:,}" if row["rows"] else "None"
        note = f"{made} of the {row['wanted']:,} {kind} rows wanted could be made"
        if reason := next(iter(row["not_made"]), None):
            note += f", most often because {REASONS.get(reason, f'of the check {reason}')}"
        if reason in _FOR_A_TEACHER and not stats["recipe"]["teacher"]:
            notes.append(f"{note}. A model named with --teacher can make more.")
        else:
            notes.append(f"{note}. Add rows that allow it, or lower its share in a recipe.")
    return notes


def _never_asks(stats: Json) -> list[str]:
    wanted = stats["kinds"].get("missing_arg", {}).get("wanted", 0)
    if wanted < _WORTH_A_WARNING or stats["decisions"].get("clarify"):
        return []
    return [
        "No row asks for a missing value, so a model trained on the set will guess one. Add "
        "examples in which the assistant asks, and the user's answer leads to a call."
    ]


def _heavy_rejection(funnel: Sequence[Json]) -> list[str]:
    """A sentence for a fault that cost half of the rows, which is seldom what the user meant."""
    return [
        f"{count:,} of the {funnel[0]['in']:,} rows were rejected {because(reason)}. "
        "Their lines in rejects.jsonl say what to do."
        for step in funnel
        if step["stage"] in ("read", "audit")
        for reason, count in step["rejected"].items()
        if 2 * count >= funnel[0]["in"]
    ]
