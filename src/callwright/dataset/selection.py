"""Which agent runs are fit to train on, by their outcome."""

import re
from collections.abc import Sequence
from functools import partial

from callwright.dataset.parts import Screen
from callwright.dataset.reading import read_shard
from callwright.dataset.rejects import Entry, Reject
from callwright.dataset.shards import Shard, shards
from callwright.dataset.sources import Source
from callwright.engine import Engine
from callwright.errors import first_line
from callwright.record import Record, digest

FAILED_RUN = "failed_run"
NOT_SELECTED = frozenset(
    {FAILED_RUN, "masked_turn", "no_decision"}
    | {"low_reward", "no_reward", "trial_error", "earlier_episode"}
)
"""The reasons that are the selection's own doing, and no fault of a row."""

_EPISODE = re.compile(r"episode-(\d{1,9})")


def failed_run(record: Record) -> str | None:
    """How the agent run that a row transcribes failed, in words, or ``None`` if it did not.

    A run failed if it ended in an error, or if its reward is below one half. A row with no
    recorded outcome has not failed.
    """
    if (outcome := record.outcome) is None:
        return None
    if outcome.error:
        return f"the run ended with an error: {first_line(outcome.error)[:200]}"
    if outcome.reward is not None and outcome.reward < 0.5:
        return f"the run failed, with a reward of {outcome.reward:g}"
    return None


def without_failed(entry: Entry) -> Entry | Reject:
    """A screen that rejects failed runs."""
    if why := failed_run(entry.record):
        return entry.reject("select", FAILED_RUN, f"{why}; --keep-failed keeps such runs")
    return entry


def trial_key(record: Record) -> int:
    """What the episodes of one trial share."""
    o = record.outcome
    return digest((o.task, o.trial or record.id, o.run, o.agent, o.model) if o else record.id)


def episode_of(record: Record) -> int:
    found = _EPISODE.fullmatch(str(record.meta.get("episode")))
    return int(found[1]) if found else 0


def by_reward(least: float, sources: Sequence[Source], engine: Engine) -> Screen:
    """A screen that passes the last episode of each trial that earned ``least`` or more."""
    last: dict[int, int] = {}
    for episodes in engine.map(_later_episodes, shards(sources, engine)):
        for trial, episode in episodes:
            last[trial] = max(episode, last.get(trial, 0))
    return partial(_select, least, last)


def _later_episodes(shard: Shard) -> list[tuple[int, int]]:
    records = (item.record for item in read_shard(shard) if isinstance(item, Entry))
    return [(trial_key(record), episode) for record in records if (episode := episode_of(record))]


def _select(least: float, last: dict[int, int], entry: Entry) -> Entry | Reject:
    outcome = entry.record.outcome
    if outcome and outcome.error:
        return entry.reject("select", "trial_error", f"the trial ended with {outcome.error}")
    if outcome is None or outcome.reward is None:
        return entry.reject("select", "no_reward", "the row has no reward")
    if outcome.reward < least:
        return entry.reject("select", "low_reward", f"the reward is {outcome.reward:g}")
    if episode_of(entry.record) < last.get(trial_key(entry.record), 0):
        return entry.reject("select", "earlier_episode", "a later episode holds all of this one")
    return entry
