"""LLaMA-Factory's ShareGPT layout, with the ``dataset_info.json`` that declares it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from callwright.errors import CallwrightError
from callwright.export.base import Context, Rules, Save, Writer, is_stream, json_lines, names_folder
from callwright.export.spelling import (
    IDENTITY,
    bare,
    blocks,
    check_results_answered,
    identity,
    inline_text,
    invocation,
    json_text,
    result_value,
    split_system,
    tagged_json,
)
from callwright.files.output import pretty_json, whole_file
from callwright.files.paths import PathLike, stem
from callwright.record import Json, Message, Record

_INFO = "dataset_info.json"


def row(record: Record, _: Context) -> Json:
    system, turns = split_system(record.messages)
    check_results_answered(turns)
    conversations = [{"from": who, "value": value} for who, value in map(_turn, blocks(turns))]
    return {
        **identity(record),
        "system": system,
        "conversations": conversations,
        "tools": json_text([_with_properties(tool) for tool in bare(record.tools)]),
    }


def _with_properties(tool: Json) -> Json:
    """LLaMA-Factory's default tool format raises on a schema that has no ``properties``."""
    schema = tool["parameters"]
    return tool if "properties" in schema else tool | {"parameters": schema | {"properties": {}}}


def _turn(block: list[Message]) -> tuple[str, str]:
    turn = block[0]
    if len(block) > 1:
        return "observation", json_text([result_value(result) for result in block])
    if turn.role != "assistant":
        return "human" if turn.role == "user" else "observation", turn.content or ""
    if not turn.tool_calls:
        return "gpt", inline_text(turn)
    calls = [invocation(call) for call in turn.tool_calls]
    text = tagged_json(calls if len(calls) > 1 else calls[0])
    # LLaMA-Factory finds bare JSON after reasoning, but needs tags to find it after other text.
    return "function_call", inline_text(turn) + (
        f"<tool_call>{text}</tool_call>" if turn.content else text
    )


@contextmanager
def store(output: PathLike, inputs: Sequence[Path]) -> Iterator[Save]:
    """The rows, and their entry in the ``dataset_info.json`` beside them, whose others stay."""
    path = Path(output)
    if names_folder(output):
        path /= f"{path.resolve().name}.jsonl"
    if is_stream(output):
        with json_lines(output, inputs) as save:
            yield save
        return
    info = path.with_name(_INFO)
    if path == info:
        raise CallwrightError(f"{output}: the target keeps this name for itself. Choose another.")
    entries = _entries(info)
    entries[stem(path)] = {
        "file_name": path.name,
        "formatting": "sharegpt",
        "columns": {"messages": "conversations", "system": "system", "tools": "tools"},
    }
    with whole_file(info, inputs) as out, json_lines(path, inputs) as save:
        yield save
        out.write(pretty_json(entries))


def _entries(info: Path) -> Json:
    if not info.exists():
        return {}
    try:
        return msgspec.json.decode(info.read_bytes(), type=Json)
    except msgspec.DecodeError as error:
        raise CallwrightError(
            f"{info}: cannot add to this file ({error}). Mend it, or write to another folder."
        ) from None


WRITER = Writer(
    name="sharegpt",
    summary="LLaMA-Factory ShareGPT, with dataset_info.json beside it",
    aliases=("llama-factory", "llamafactory"),
    row=row,
    rules=Rules(trains="all", alternating=True),
    holds=IDENTITY | {"reasoning", "text_beside_calls"},
    store=store,
    last_only_advice="set mask_history: true, or LLaMA-Factory also learns the turns before it",
)
