"""LLaMA-Factory's ShareGPT layout, with the ``dataset_info.json`` that declares it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from callwright.errors import CallwrightError, RowError
from callwright.export.base import (
    Batch,
    Context,
    Rules,
    Save,
    Writer,
    held_out,
    is_stream,
    json_lines,
    names_folder,
    split_path,
)
from callwright.export.serialize import (
    IDENTITY,
    THINK,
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
from callwright.files.output import atomic_file, pretty_json
from callwright.files.paths import PathLike, stem
from callwright.record import Json, Message, Record, Tool

_INFO = "dataset_info.json"
_ENTRY = {
    "formatting": "sharegpt",
    "columns": {"messages": "conversations", "system": "system", "tools": "tools"},
}
_CALL_TAGS = ("<tool_call>", "</tool_call>")
_GEMMA = ("<|channel>thought\n", "<channel|>"), _CALL_TAGS
_LFM = THINK, ("<|tool_call_start|>", "<|tool_call_end|>")
_MARKUP = {
    "gemma4": _GEMMA,
    "gemma4n": _GEMMA,
    "gpt_oss": (
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        _CALL_TAGS,
    ),
    "kimi_vl": (("◁think▷", "◁/think▷"), _CALL_TAGS),
    "lfm2": _LFM,
    "lfm2_vl": _LFM,
    "seed_oss": (("<seed:think>", "</seed:think>"), _CALL_TAGS),
}
"""The templates of LLaMA-Factory 0.9.5 with their own ``thought_words`` or ``tool_call_words``."""
_ONE_CALL_A_TURN = ("chatglm3", "glm4", "glm4v", "glm_ocr", "glmz1")


def row(record: Record, context: Context) -> Json:
    system, turns = split_system(record.messages)
    check_results_answered(turns)
    spelled = (_turn(block, context) for block in blocks(turns))
    return {
        **identity(record),
        "system": system,
        "conversations": [{"from": who, "value": value} for who, value in spelled],
        "tools": json_text([_tool(tool, context) for tool in record.tools]),
    }


def _tool(tool: Tool, context: Context) -> Json:
    """The tool without the shapes of schema on which LLaMA-Factory's tool formats raise."""
    properties = {name: _parameter(spec, context) for name, spec in tool.properties.items()}
    schema = tool.parameters | {"properties": properties}
    if "required" in schema:
        schema["required"] = list(tool.required)
    return {"name": tool.name, "description": tool.description, "parameters": schema}


def _parameter(spec: Json, context: Context) -> Json:
    spec = dict(spec)
    values = spec.get("enum") or []
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        # The default format joins them as strings, and "1" in place of 1 would be a wrong value.
        context.lost.add("enums")
        listed = f"One of {json_text(spec.pop('enum'))}."
        spec["description"] = f"{spec.get('description') or ''} {listed}".lstrip()
    if isinstance(items := spec.get("items"), list):
        spec["prefixItems"] = spec.pop("items")
    elif items and not isinstance(items, dict):
        spec["items"] = {}
    return spec


def _turn(block: list[Message], context: Context) -> tuple[str, str]:
    turn = block[0]
    if len(block) > 1:
        return "observation", json_text([result_value(result) for result in block])
    if turn.role != "assistant":
        return "human" if turn.role == "user" else "observation", turn.content or ""
    thought, tags = _MARKUP.get(context.template or "", (THINK, _CALL_TAGS))
    text = inline_text(turn, thought)
    if not turn.tool_calls:
        return "gpt", text
    calls = [invocation(call) for call in turn.tool_calls]
    if len(calls) > 1 and context.template in _ONE_CALL_A_TURN:
        raise RowError("parallel_calls", f"the {context.template} template takes one call a turn")
    listed = tagged_json(calls if len(calls) > 1 else calls[0])
    if not text:
        return "function_call", listed
    if tags[0] in text or tags[1] in listed:
        raise RowError("markup_in_text", f"a turn holds {tags[0]}, which the target parses")
    # Bare JSON is found only after reasoning in the template's own markup, and never after text.
    return "function_call", text + listed.join(tags)


@contextmanager
def store(output: PathLike, inputs: Sequence[Path]) -> Iterator[Save]:
    """The rows, and their entries in the ``dataset_info.json`` beside them, whose others stay."""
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
    with atomic_file(info, inputs) as out, json_lines(path, inputs) as save_rows:

        def save_all(batches: Sequence[Batch]) -> list[str] | None:
            for file in (path, *(Path(split_path(path, split)) for split in held_out(batches))):
                entries[stem(file)] = {"file_name": file.name, **_ENTRY}
            out.write(pretty_json(entries))
            return save_rows(batches)

        yield save_all


def _entries(info: Path) -> Json:
    if not info.exists():
        return {}
    try:
        return msgspec.json.decode(info.read_bytes(), type=Json)
    except msgspec.DecodeError as error:
        raise CallwrightError(
            f"{info}: cannot add to this file ({error}). Fix it, or write to another folder."
        ) from None


WRITER = Writer(
    name="sharegpt",
    summary="LLaMA-Factory ShareGPT, with dataset_info.json beside it",
    aliases=("llama-factory", "llamafactory"),
    row=row,
    rules=Rules(trains="all", alternating=True),
    holds=IDENTITY | {"reasoning", "text_beside_calls"},
    store=store,
    templates=tuple(sorted((*_MARKUP, *_ONE_CALL_A_TURN))),
    advice="Raise cutoff_len above your longest row: LLaMA-Factory cuts rows at 2,048 tokens.",
)
