"""Rules about getting a row out of its file."""

from callwright.auditing.row import Row
from callwright.auditing.rule import Hits, rule
from callwright.dataset.rejects import Reject
from callwright.record import Record, replace

_TWICE, _IN_TEXT, _MEDIA = "encoded_twice", "calls_in_text", "media_left_out"
_TOLD_APART = {_TWICE, _IN_TEXT, _MEDIA}
_REPAIRS = {
    "null_padding": "keys that a columnar file had padded with null were dropped",
    "calls_misplaced": "the calls stand outside the field that the format has for them",
    "python_literal": "this is written as Python, not as JSON",
    "results_joined": "one text holds the results of several calls",
}
_ASKED = "tool: tides(port: string)\nuser: Tides at Hull?"
_GOOD = f'{_ASKED}\ncall: tides {{"port": "Hull"}}'


@rule(
    "READ001",
    "error",
    on="reject",
    bad=f'{_GOOD}\n---\nline: {{"messages": [{{"role": "user", "content": "Tid',
    good=_GOOD,
)
def unreadable_row(reject: Reject) -> Hits:
    """The row cannot be read.

    It is not JSON, is in no known layout, or holds something that its reader cannot be sure of.
    No other rule sees it. With ``--fix`` it is kept in the rejects file.
    """
    yield reject.path, f"{reject.message} ({reject.reason})"


def _write_as_read(row: Row) -> Record:
    """Writes the row as it was read."""
    return _without(row.record, {repair.code for repair in row.repairs} - _TOLD_APART)


@rule(
    "READ002",
    "info",
    on="repairs",
    fix=_write_as_read,
    bad='tool: {"name": "tides", "description": "Tides.", "parameters": {"type": "object", '
    '"properties": {"port": {"type": "string"}, "day": null}}}\n'
    'user: Tides at Hull?\ncall: tides {"port": "Hull"}',
    good=_GOOD,
)
def repaired_on_reading(row: Row) -> Hits:
    """The reader had to undo damage to the row.

    It may have been padded with nulls by Arrow, written as Python, or have its calls in the wrong
    field. Callwright reads it rightly, but a trainer that loads the file as it stands may not.
    """
    for repair in row.repairs:
        if repair.code not in _TOLD_APART:
            yield repair.path, _REPAIRS.get(repair.code, repair.code.replace("_", " "))


def _decode_once(row: Row) -> Record:
    """Writes the arguments as an object."""
    return _without(row.record, {_TWICE})


@rule(
    "READ003",
    "warning",
    on="repairs",
    fix=_decode_once,
    bad=rf'''{_ASKED}
call: tides "{{\"port\": \"Hull\"}}"''',
    good=_GOOD,
)
def encoded_twice(row: Row) -> Hits:
    """A call's arguments were encoded as JSON twice.

    A chat template prints them as one quoted string, and the model learns to do the same.
    """
    for repair in row.repairs:
        if repair.code == _TWICE:
            yield repair.path, "the arguments were encoded twice, and were repaired on reading"


def _lift_calls(row: Row) -> Record:
    """Writes them as calls."""
    return _without(row.record, {_IN_TEXT})


@rule(
    "READ004",
    "warning",
    on="repairs",
    fix=_lift_calls,
    bad=f"{_ASKED}\nassistant: "
    '<tool_call>{"name": "tides", "arguments": {"port": "Hull"}}</tool_call>',
    good=_GOOD,
)
def calls_in_text(row: Row) -> Hits:
    """Calls are written as markup in a reply, though the format has a field for them.

    Callwright reads them as calls. A trainer takes them for text, and teaches that one syntax
    whatever the model's template uses.
    """
    for repair in row.repairs:
        if repair.code == _IN_TEXT:
            yield repair.path, "call markup was left in the text, and was read as calls"


def _asking(more: str) -> str:
    turns = '{"role": "user", "content": "Which port?"}, {"role": "assistant", "content": "Hull."}'
    return f'line: {{"messages": [{turns}]{more}}}'


@rule("READ005", "warning", on="repairs", bad=_asking(', "images": ["a.png"]'), good=_asking(""))
def media_left_out(row: Row) -> Hits:
    """A row comes with images, video or audio.

    Prompts hold text alone, so the answer may rest on something that the model is never shown.
    """
    for repair in row.repairs:
        if repair.code == _MEDIA:
            yield repair.path, "the row has images, video or audio, which no prompt will show"


def _without(record: Record, codes: set[str]) -> Record:
    left = tuple(repair for repair in record.origin.repairs if repair.code not in codes)
    return replace(record, origin=replace(record.origin, repairs=left))
