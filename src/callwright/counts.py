"""Counts as summaries give them."""

from collections.abc import Mapping


def commonest_first(counts: Mapping[str, int], limit: int | None = None) -> dict[str, int]:
    """Ties go by name, so that the order does not depend on which shard came first."""
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:limit])


def in_a_line(counts: Mapping[str, int]) -> str:
    """``cut_off 1,204, bad_json 3``."""
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def counted(number: int, noun: str) -> str:
    """``1 row``, ``1,204 rows``."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
