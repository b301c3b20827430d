"""Drops derived rows that repeat another row, or a request in another split.

Two requests that differ only in a value become the same once it is taken out, and their groups may
lie in different splits.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from callwright.curate.grouping import conversation_key
from callwright.curate.linking import Indexes, Keys
from callwright.curate.removal import Removal, count_kinds
from callwright.curate.splitting import SPLITS, Splits
from callwright.dataset.parts import Part
from callwright.pipeline.dropping import drop_derived
from callwright.pipeline.family import Family
from callwright.pipeline.job import Job
from callwright.pipeline.tally import NotMade
from callwright.record import Record, digest

_FAULTS = (
    Removal("request_in_another_split", "another split has the same request", {}),
    Removal("copy", "another row of its kind has the same prompt", {}),
)


def echo_keys(records: Sequence[Record]) -> Keys:
    """For each row, a hash of what the user says, and one of all that the model is given."""
    keys = []
    for record in records:
        prompt = (record.kind, sorted([tool.digest for tool in record.tools]), record.messages[:-1])
        keys.append((conversation_key(record), digest(prompt)))
    return np.array(keys, np.uint64).reshape(-1, 2)


def drop_echoes(
    job: Job,
    families: Sequence[Family],
    splits: Splits,
    keys: Mapping[Path, Keys],
    not_made: NotMade,
) -> None:
    """``keys`` are the derived parts' ``echo_keys``. A row of the sources always stays."""
    placed = [(SPLITS.index(f.split), part) for f in families for part in f.derived]
    parts = [part for _, part in placed]
    if not any(parts):
        return
    requests, prompts = np.concatenate([keys[part.path] for part in parts]).T
    homes = np.repeat([split for split, _ in placed], list(map(len, parts)))

    said = [splits.conversations[name] for name in SPLITS]
    owners = np.concatenate([np.repeat(np.arange(len(said)), list(map(len, said))), homes])
    strays = owners[_first_holders([*said, requests])] != homes
    # The sources have rows of these kinds only if they were built before.
    kinds = count_kinds(parts).keys()
    alike = [f.root for f in families if not kinds.isdisjoint(count_kinds([f.root]))]
    given = list(job.engine.map(_prompts, alike))
    copies = _first_holders([*given, prompts]) != sum(map(len, given)) + np.arange(len(prompts))

    faults = np.split(np.select([strays, copies], [1, 2]), np.cumsum(list(map(len, parts)))[:-1])
    removals = {
        part.path: {row: _FAULTS[found[row] - 1] for row in np.flatnonzero(found).tolist()}
        for part, found in zip(parts, faults, strict=True)
        if found.any()
    }
    drop_derived(job, "echoes", families, removals, not_made)


def _first_holders(keys: list[Keys]) -> Indexes:
    """For each key of the last array, where it first stands in all of them."""
    _, first, same = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    holders: Indexes = first[same[-len(keys[-1]) :]]
    return holders


def _prompts(part: Part) -> Keys:
    return echo_keys(part.records(sealed=True))[:, 1]
