"""The ``decontaminate`` verb and step: removes rows whose requests overlap a benchmark's."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec import Struct

from callwright import privacy, progress
from callwright.curate.filtering import (
    Removal,
    SieveResult,
    check_thresholds,
    warn_of_losses,
    without,
    write_filtered,
)
from callwright.curate.partial_decode import PartialRecord, decode_partly
from callwright.dataset.parts import Part, no_keys, stage, workplace
from callwright.dataset.reading import read_shard
from callwright.dataset.rejects import Reject, rejects_path
from callwright.dataset.shards import Shard, shards
from callwright.dataset.sources import Source, find_sources, input_paths
from callwright.embed import credible, load_embedder
from callwright.embed.vectors import ROUNDING, Index
from callwright.engine import Engine
from callwright.errors import CallwrightError, InputWarning
from callwright.files.output import atomic_file, check_apart
from callwright.files.paths import Inputs, PathLike
from callwright.record import Record
from callwright.runs.benchmarks import find_benchmarks
from callwright.text import spaced, words
from callwright.text.ngrams import RunIndex

STAGE = "decontaminate"

_RUN = 4
_SMALL_TALK_WORDS = 7
_GREETING_WORDS = 2


class DecontaminationSettings(Struct, frozen=True, forbid_unknown_fields=True):
    threshold: float = 0.5
    """The least share of the shorter turn's runs of four words that both turns have."""
    semantic: bool = True
    """Whether to compare embeddings too."""
    semantic_threshold: float = 0.9
    """The least cosine of two matching turns."""
    embedder: str | None = None
    embedder_url: str | None = None

    def __post_init__(self) -> None:
        check_thresholds(threshold=self.threshold, semantic_threshold=self.semantic_threshold)
        if (self.embedder or self.embedder_url) and not self.semantic:
            raise CallwrightError(
                "An embedder was named, but semantic matching is off. "
                "Turn it on, or leave the embedder out."
            )


DEFAULTS = DecontaminationSettings()


@dataclass(frozen=True, slots=True)
class _Benchmark:
    """The distinct requests that no training row may repeat."""

    rows: list[tuple[str, str, str]]
    """Each request's id, source and text."""
    by_words: dict[str, int]
    runs: RunIndex
    vectors: Index | None


def drop_contaminated(
    parts: Sequence[Part],
    folder: Path,
    engine: Engine,
    against: Sequence[Source],
    settings: DecontaminationSettings = DEFAULTS,
) -> list[Part]:
    """The parts less the rows that match a request in ``against``.

    Each reject gives the row that it ``matched``, the ``method`` and the ``score``. A kind that
    loses half of its rows gives an ``InputWarning``.
    """
    folder.mkdir(parents=True, exist_ok=True)
    benchmark = _index(against, engine, settings)
    tasks = ((part, folder / f"{STAGE}-{i:06}.rejects") for i, part in enumerate(parts))
    screened = engine.map(partial(_screen, benchmark, settings), tasks)
    kept = list(progress.track("decontaminating", screened, len(parts)))
    warn_of_losses(STAGE, parts, kept)
    return kept


def _requests(record: Record | PartialRecord) -> list[str]:
    """The user's turns, less greetings and follow-ups such as "yes please" that fit anywhere."""
    turns = [m.content for m in record.messages if m.role == "user" and m.content]
    if len(turns) < 2:
        return turns
    least = [_GREETING_WORDS] + [_SMALL_TALK_WORDS] * (len(turns) - 1)
    telling = [turn for turn, size in zip(turns, least, strict=True) if len(words(turn)) > size]
    return telling or ["\n".join(turns)]


def _with_redactions(text: str) -> list[str]:
    """A training row that copies this request may have had its secrets replaced."""
    if (in_a_log := privacy.redact_text(text, contacts=True)) == text:
        return [text]
    return [text, privacy.redact_text(text), in_a_log]


def _read(shard: Shard) -> tuple[list[tuple[str, str, str]], list[str]]:
    rows, faults = [], []
    for item in read_shard(shard):
        if isinstance(item, Reject):
            faults.append(str(item))
        else:
            texts = (each for text in _requests(item.record) for each in _with_redactions(text))
            rows += [(item.record.id, shard.source.name, text) for text in texts]
    return rows, faults


def _index(
    against: Sequence[Source], engine: Engine, settings: DecontaminationSettings
) -> _Benchmark:
    embedder = (
        load_embedder(settings.embedder, settings.embedder_url) if settings.semantic else None
    )
    rows: list[tuple[str, str, str]] = []
    by_words: dict[str, int] = {}
    unread: list[str] = []
    for some, faults in progress.track("reading the benchmark", engine.map(_read, shards(against))):
        unread += faults
        for row in some:
            if by_words.setdefault(spaced(row[2]) or row[2], len(rows)) == len(rows):
                rows.append(row)
    if not rows:
        named = ", ".join(source.label for source in against) or "the benchmark"
        raise CallwrightError(
            f"There is nothing to decontaminate against: no request could be read in {named}."
            + (f" {unread[0]}" if unread else " Name a set with user requests.")
        )
    if unread:
        warnings.warn(
            f"{len(unread):,} of the benchmark's rows could not be read, so nothing was checked "
            f"against them. The first: {unread[0]}",
            InputWarning,
            stacklevel=3,
        )
    vectors = Index.of(embedder.embed([text for _, _, text in rows])) if embedder else None
    return _Benchmark(rows, by_words, RunIndex.of(list(by_words), _RUN), vectors)


def _screen(
    benchmark: _Benchmark, settings: DecontaminationSettings, task: tuple[Part, Path]
) -> Part:
    part, path = task
    rows = map(decode_partly, part.encoded())
    turns = [(index, text) for index, row in enumerate(rows) for text in _requests(row)]
    texts = [spaced(text) for _, text in turns]
    removals: dict[int, Removal] = {}

    def remove(row: int, probe: int, method: str, score: float) -> None:
        matched, source, text = benchmark.rows[probe]
        details = {"matched": matched, "matched_source": source, "matched_text": text}
        details_of_match = {"method": method, "score": round(min(score, 1.0), 4)}
        message = f"the request overlaps {matched} in {source}"
        removals.setdefault(row, Removal("contaminated", message, details | details_of_match))

    for (row, raw), text in zip(turns, texts, strict=True):
        if (probe := benchmark.by_words.get(text or raw)) is not None:
            remove(row, probe, "exact", 1.0)
    for turn, probe, score in benchmark.runs.matches(texts, settings.threshold):
        remove(turns[turn][0], probe, "ngram", score)
    left = [turn for turn, (row, _) in enumerate(turns) if row not in removals]
    if benchmark.vectors is not None and left:
        embedder = load_embedder(settings.embedder, settings.embedder_url)
        probes, cosines = benchmark.vectors.nearest(embedder.embed([turns[i][1] for i in left]))
        least = settings.semantic_threshold - ROUNDING
        found = zip(left, probes.tolist(), cosines.tolist(), strict=True)
        close = [(turn, probe, cosine) for turn, probe, cosine in found if cosine >= least]
        # The embedding of a turn that is mostly the benchmark's preamble says nothing of the rest.
        stock = benchmark.runs.mostly_stock([texts[turn] for turn, _, _ in close])
        for (turn, probe, cosine), skip in zip(close, stock, strict=True):
            row, raw = turns[turn]
            if not skip and credible(embedder, raw, benchmark.rows[probe][2]):
                remove(row, probe, "embedding", cosine)
    return without(part, removals, STAGE, path)


def decontaminate(
    inputs: Inputs,
    output: PathLike,
    *,
    against: Inputs,
    threshold: float = DEFAULTS.threshold,
    semantic: bool = DEFAULTS.semantic,
    semantic_threshold: float = DEFAULTS.semantic_threshold,
    embedder: str | None = None,
    embedder_url: str | None = None,
    format: str | None = None,
    tools: PathLike | None = None,
    rejects: PathLike | None = None,
    workers: int | None = None,
    engine: str = "local",
    work_dir: PathLike | None = None,
) -> SieveResult:
    """Write the rows of ``inputs`` that share no request with ``against``, as a record file.

    The other rows go to ``rejects``, each with its match, the method and the score.

    Args:
        inputs: Files, folders or globs in any supported format.
        output: The record file to write.
        against: The benchmarks: ``"bfcl"``, or any readable sets.
        threshold: The least share of the shorter turn's word 4-grams that two matching turns have.
        semantic: Whether to compare embeddings too.
        semantic_threshold: The least cosine of two matching turns.
        embedder: An ONNX model's folder or hub name, or a model at ``embedder_url``. The default
            is WordLlama, which works offline.
        embedder_url: A server with OpenAI's embeddings API.
        format: The format of ``inputs``, which is otherwise detected.
        tools: A file of tools, for rows of ``inputs`` that list none.
        rejects: The file for removed and unreadable rows. By default it lies beside ``output``.
        workers: The number of processes. By default there is one for each core.
        engine: ``"local"``, ``"ray"``, or the ``HOST:PORT`` of a Ray cluster.
        work_dir: Where shards are kept meanwhile. By default that is the temporary folder.

    Example:
        >>> callwright.decontaminate("rows.jsonl", "clean.jsonl", against="bfcl").written
    """
    settings = DecontaminationSettings(
        threshold, semantic, semantic_threshold, embedder, embedder_url
    )
    check_apart(rejects_file := rejects_path(output, rejects), output)
    with workplace(workers, engine, work_dir) as (pool, folder):
        sources, benchmarks = find_sources(inputs, format, tools), find_benchmarks(against)
        guarded = input_paths([*sources, *benchmarks])
        with atomic_file(output, guarded) as out:
            parts = stage(sources, folder, pool, no_keys).parts
            kept = drop_contaminated(parts, folder, pool, benchmarks, settings)
            return write_filtered(STAGE, parts, kept, out, rejects_file, guarded)
