"""Ids that are unique across all the inputs of a job."""

import xxhash

from callwright.record import Record, replace


def id_hash(id: str) -> int:
    return xxhash.xxh3_64_intdigest(id.encode())


def renamed(record: Record, occurrence: int) -> Record:
    """The record as the second or later holder of its id: ``2:ID``, ``3:ID`` and so on."""
    id = f"{occurrence}:{record.id}"
    return replace(record, id=id, group=id if record.group == record.id else record.group)


class UniqueIds:
    """Renames repeats in a stream of records."""

    def __init__(self) -> None:
        self._seen: dict[int, int] = {}

    def claim(self, record: Record) -> Record:
        key = id_hash(record.id)
        count = self._seen[key] = self._seen.get(key, 0) + 1
        return record if count == 1 else self.claim(renamed(record, count))
