"""Fuzz `read`: any file gives a clear error, or each row as a storable record or a reject."""

import csv
import gzip
import io
import json
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import atheris
import campaign
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard
from mutation import Pieces, lines, objects

with atheris.instrument_imports(include=["callwright"]):
    from callwright import CallwrightError, read
    from callwright.files.chunks import rows
    from callwright.record import decode, encode

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from formats.layouts import LAYOUTS
from syntax.test_parse_calls import SYNTAXES

ROWS_PER_FILE = 3
PIECES = Pieces()


def check(data: bytes) -> None:
    campaign.FILE.write_bytes(data)
    # One input in five is forced on some reader, as with a mistaken --from.
    choice = zlib.crc32(data) % (5 * len(LAYOUTS))
    format = list(LAYOUTS)[choice] if choice < len(LAYOUTS) else None
    rejects = []
    try:
        records = list(read(campaign.FILE, format=format, on_reject=rejects.append))
    except CallwrightError:
        return
    for record in records:
        assert record.id, "a record has no id"
        assert decode(encode(record)) == record, "a record changes when stored"
    for reject in rejects:
        assert json.loads(reject.to_line(), parse_int=str)["message"], "a reject has no message"
    assert len(records) + len(rejects) >= len(objects(data)), "a row was lost"


def seeds(folders: list[Path]) -> Iterator[bytes]:
    """A row of each format in each container, and the first rows of the files in ``folders``."""
    real = []
    for path in sorted(path for folder in folders for path in folder.rglob("*.json*")):
        with suppress(CallwrightError):
            real += [raw.data for raw in islice(rows(path), ROWS_PER_FILE)]
    PIECES.add_texts(SYNTAXES.values())
    PIECES.add_texts(json.dumps(row) for row in LAYOUTS.values())
    for row in LAYOUTS.values():
        PIECES.add_row(row)
        yield from _containers([row])
    for row in (row for data in real for row in objects(data.replace(b"\n", b" "))):
        PIECES.add_row(row)
        yield lines([row])


def mutate(data: bytes, seed: int) -> bytes | None:
    return PIECES.change_file(data, Random(seed), _containers)


def _containers(found: list[dict[str, Any]]) -> list[bytes]:
    table = io.StringIO()
    cells = [[v if isinstance(v, str) else json.dumps(v) for v in row.values()] for row in found]
    with suppress(csv.Error):
        csv.writer(table).writerows([list(found[0]), *cells])
    return [
        lines(found),
        lines(found * 2)[:-9],
        json.dumps(found * 2, indent=1).encode(),
        json.dumps({"data": found}).encode("utf-16"),
        gzip.compress(lines(found), mtime=0),
        zstandard.compress(lines(found)),
        table.getvalue().encode(errors="replace"),
        _parquet(found),
    ]


def _parquet(found: list[dict[str, Any]]) -> bytes:
    file = io.BytesIO()
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        pq.write_table(pa.Table.from_pylist(found), file, compression="none", store_schema=False)
    return file.getvalue()


if __name__ == "__main__":
    campaign.run("readers", check, seeds, mutate)
