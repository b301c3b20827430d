"""The results of finished tasks, so that a job which makes the same maps again can skip them.

Each map has one file of entries, in the order of its shards. An entry is a pickle, so it is signed,
and one that this user's secret did not sign is never opened.
"""

import copyreg
import hmac
import io
import os
import pickle
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from callwright.engine.tasks import Outcome

_HEAD = struct.Struct("<Q32s")


class Journal:
    """``secret`` also stands for the job: entries written under another are passed over.

    A result is reused only while the files that it names are as they were.
    """

    def __init__(self, folder: Path, secret: bytes) -> None:
        self.reused = self.written = 0
        self._folder, self._secret = folder, secret
        self._maps = count()
        folder.mkdir(exist_ok=True)

    def next_log(self, function: Callable[..., Any]) -> "Log":
        while isinstance(function, partial):
            function = function.func
        name = getattr(function, "__qualname__", type(function).__qualname__)
        return Log(self, self._folder / f"{next(self._maps):06}.log", name)

    def signature(self, place: str, payload: bytes) -> bytes:
        return hmac.digest(hmac.digest(self._secret, place.encode(), "sha256"), payload, "sha256")

    def stamps(self, paths: Sequence[Path]) -> dict[str, tuple[int, int]]:
        ours = [path for path in paths if path.is_relative_to(self._folder.parent)]
        # A result may name a file that a later task will write.
        return {name: stamp for name in map(str, ours) if (stamp := _stamp(name))}

    def drop_after(self, path: Path) -> None:
        for later in self._folder.iterdir():
            if later.name > path.name:
                later.unlink()


class Log:
    """One map's entries. Replay them, and then add the others."""

    def __init__(self, journal: Journal, path: Path, name: str) -> None:
        self._journal, self._path, self._name = journal, path, name
        self._entries = self._end = 0

    def replay(self) -> Iterator[Outcome]:
        if not self._path.exists():
            return
        size = self._path.stat().st_size
        with self._path.open("rb") as file:
            while self._end + _HEAD.size <= size:
                length, signature = _HEAD.unpack(file.read(_HEAD.size))
                if self._end + _HEAD.size + length > size:
                    break
                payload = file.read(length)
                if not hmac.compare_digest(signature, self._sign(payload)):
                    break
                stamps, packed = pickle.loads(payload)
                if any(_stamp(name) != stamp for name, stamp in stamps.items()):
                    break
                self._entries, self._end = self._entries + 1, file.tell()
                self._journal.reused += 1
                yield pickle.loads(packed)
        if self._end < size:
            self._journal.drop_after(self._path)  # later maps may rest on what is done again
            os.truncate(self._path, self._end)

    def add(self, outcome: Outcome) -> None:
        paths: list[Path] = []

        def note(path: Path) -> Any:
            paths.append(path)
            return Path, (str(path),)

        pickler = pickle.Pickler(packed := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = copyreg.dispatch_table | {type(self._path): note}
        pickler.dump(outcome)
        payload = pickle.dumps((self._journal.stamps(paths), packed.getvalue()))
        with self._path.open("ab") as file:
            file.write(_HEAD.pack(len(payload), self._sign(payload)) + payload)
        self._entries += 1
        self._journal.written += 1

    def _sign(self, payload: bytes) -> bytes:
        return self._journal.signature(f"{self._path.name} {self._name} {self._entries}", payload)


def _stamp(name: str) -> tuple[int, int] | None:
    try:
        status = Path(name).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
