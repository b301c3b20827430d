"""Cuts the sources into the units that workers read. Logs are stitched on the way."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from callwright.catalog import load_tools
from callwright.dataset.log_detection import find_logs
from callwright.dataset.sources import Source
from callwright.dataset.split_names import TRAIN, splits_of
from callwright.dataset.stitching import LogFile, stitched
from callwright.engine import Engine
from callwright.files.chunks import Chunk
from callwright.files.rows import CHUNK_BYTES
from callwright.formats.logs.request_rows import CHAT
from callwright.formats.logs.traces import CHATS, LogFormat
from callwright.formats.registry import by_name


@dataclass(frozen=True, slots=True)
class Shard:
    """The unit of work: a few megabytes of one source, or of many small ones."""

    index: int
    pieces: Sequence[tuple[Source, Chunk]]

    @property
    def source(self) -> Source:
        return self.pieces[0][0]


def shards(sources: Sequence[Source], engine: Engine | None = None) -> Iterator[Shard]:
    """The sources, cut into shards. Logs are first stitched together, on ``engine`` if given."""
    pieces: list[tuple[Source, Chunk]] = []
    index = size = 0
    for source, chunk in _pieces(sources, engine):
        if pieces and (source.bundle != pieces[0][0].bundle or size >= CHUNK_BYTES):
            yield Shard(index, pieces)
            pieces, size, index = [], 0, index + 1
        if source.bundle:
            chunk = list(chunk)
            size += sum(len(raw.data) + 64 for raw in chunk)
            pieces.append((source, chunk))
        else:
            yield Shard(index, [(source, chunk)])
            index += 1
    if pieces:
        yield Shard(index, pieces)


def _pieces(sources: Sequence[Source], engine: Engine | None) -> Iterator[tuple[Source, Chunk]]:
    logs = _logs(sources)
    numbers = {place: number for number, place in enumerate(logs)}
    with ExitStack() as stack:
        read_logs = stitched(list(logs.values()), [sources[place].chunks for place in logs], engine)
        chunks_of = stack.enter_context(read_logs) if logs else None
        for place, source in enumerate(sources):
            if chunks_of and place in numbers:
                tools = load_tools(source.tools) if source.tools else ()
                read = replace(source, format=None, first_format="", held=None)
                yield from ((read, chunk) for chunk in chunks_of(numbers[place], tools))
            else:
                yield from ((source, chunk) for chunk in source.chunks())


def _logs(sources: Sequence[Source]) -> dict[int, LogFile]:
    """The sources that are logs, by their places."""
    formats = [source.format or source.first_format for source in sources]
    chats = {known.name for known in CHATS}
    # Merging a test split's rows into the training split's would hide a leak.
    splits = splits_of([source.label for source in sources])
    has_train = TRAIN in splits.values()
    plain = [
        place
        for place, source in enumerate(sources)
        if source.first_format in chats and source.may_be_log and not source.format
        if splits[source.label] == TRAIN or not has_train
    ]
    verdicts = find_logs([sources[place].chunks for place in plain])
    for place, is_log in zip(plain, verdicts, strict=True):
        formats[place] = CHAT.name if is_log else formats[place]
    logged = {name for name in set(formats) if name and isinstance(by_name(name), LogFormat)}
    return {
        place: LogFile(source.path, source.label, source.name, name, source.format is not None)
        for place, (source, name) in enumerate(zip(sources, formats, strict=True))
        if name in logged
    }
