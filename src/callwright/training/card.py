"""The model card. It states what the run did and measured, and claims nothing else."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from callwright.counts import in_a_line
from callwright.export.markdown import NON_COMMERCIAL, table, text
from callwright.training.result import Rows, TrainResult

_SCORES = {
    "loss": "Loss",
    "calls_when_needed": "Opens a call where the gold calls",
    "abstains_when_needed": "Opens none where the gold does not",
    "exact_calls": "Writes the gold call token for token",
    "prefers_chosen": "Gained more on the chosen side than on the rejected",
}


def card(result: TrainResult, name: str) -> str:
    settings = result.settings
    local = Path(settings["model"]).is_absolute()
    base = Path(settings["model"]).name if local else settings["model"]
    header = {
        "library_name": "transformers",
        "pipeline_tag": "text-generation",
        "tags": ["function-calling", "tool-use", settings["method"]],
    } | ({} if local else {"base_model": base})
    how = "a LoRA adapter" if settings["lora_rank"] else "every weight"
    shown = {key: str(value) for key, value in settings.items() if value not in (None, {})}
    sections = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---",
        f"# {text(name)}",
        f"Callwright tuned the model {text(base)} for tool calling. {settings['method'].upper()} "
        f"trained {how} for {result.steps:,} steps. The base model's licence applies. Any earlier "
        "tuning is on that model's card, and not on this one.",
        "## Use",
        *_use(result),
        "## Data",
        *_data(result.train),
        "## Training",
        table(("Setting", "Value"), (shown | {"model": base, "device": result.device}).items()),
        f"With {', '.join(f'{key} {text(value)}' for key, value in result.versions.items())}.",
        "![Loss by step](loss.svg)",
        "## Evaluation",
        *_evaluation(result),
    ]
    return "\n\n".join(sections) + "\n"


def _use(result: TrainResult) -> Iterator[str]:
    yield (
        "The tokenizer holds the chat template that the model was trained with. Pass `tools` to "
        "`apply_chat_template` or to the server, and do not replace the template."
    )
    if result.settings["lora_rank"]:
        yield "The weights here have the adapter merged in. `adapter/` holds it by itself."


def _data(rows: Rows) -> Iterator[str]:
    refused = text(in_a_line(rows.rejected))
    yield (
        f"{rows.used:,} of {rows.read:,} rows passed the checks of `callwright tokenize`. They "
        f"hold {rows.tokens:,} tokens, of which {rows.trained_tokens:,} have loss."
        + (f" Left out: {refused}." if refused else "")
    )
    yield table(
        ("Source", "Licence", "Rows"),
        ((source.name, source.license or "not stated", source.rows) for source in rows.sources),
    )
    if any(NON_COMMERCIAL.search(source.license or "") for source in rows.sources):
        yield "**Some of these rows may not be used commercially.**"
    yield table(("Kind", "Rows"), rows.kinds.items())


def _evaluation(result: TrainResult) -> Iterator[str]:
    if result.val and (scores := result.curve[-1].val):
        yield f"On {result.val.used:,} val rows, each scored along its gold text:"
        columns = ({"Base": result.base_val} if result.base_val else {}) | {"Tuned": scores}
        measured = (
            (label, *(f"{column[key]:.3f}" for column in columns.values()))
            for key, label in _SCORES.items()
            if key in scores
        )
        yield table(("Measure", *columns), measured)
    if result.averaged:
        yield "The adapter is the mean of the run's later weights, as that lowered val loss."
    if result.call_shift:
        yield (
            f"After the last step, the log odds of a call were moved by {result.call_shift:+.2f}. "
            "These val rows set that figure, so they overstate how well the model decides."
        )
    yield from map(text, result.notes)
    yield "Training ran no benchmark. `callwright eval` does."
