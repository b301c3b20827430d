"""The sets that ``--against`` names."""

from dataclasses import replace
from pathlib import Path

from callwright.dataset.sources import Source, find_sources
from callwright.files.paths import Inputs, as_list

BFCL = "bfcl"


def find_benchmarks(against: Inputs) -> list[Source]:
    given = as_list(against)
    paths = [name for name in given if not names_bfcl(name)]
    found = find_sources(paths) if paths or not given else []
    return found if paths == given else [*found, *official_bfcl()]


def names_bfcl(name: str, base: Path | None = None) -> bool:
    """The word stands for the official data, as in ``eval``, unless a path has that name."""
    return name == BFCL and not Path(base or "", name).exists()


def official_bfcl() -> list[Source]:
    """The pinned release's rows. Their labels do not tell where it is cached."""
    from callwright.scoring.bfcl.wheel import data_folder

    # The folder also holds retired sets, and one file that only lists ids.
    files = [p for p in data_folder().glob("BFCL_v4_*.json") if "format_sensitivity" not in p.name]
    return [replace(s, label=f"{BFCL}/{s.path.name}") for s in find_sources(sorted(files))]
