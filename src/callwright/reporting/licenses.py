"""The warning that a set's licences call for."""

from collections.abc import Mapping

from callwright.export.markdown import NON_COMMERCIAL


def license_warnings(licenses: Mapping[str, int]) -> list[str]:
    return [
        f"{rows:,} rows are under {name}, a non-commercial licence."
        for name, rows in licenses.items()
        if NON_COMMERCIAL.search(name)
    ]
