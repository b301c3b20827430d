"""The ``train`` verb."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from callwright.counts import commonest_first, in_a_line
from callwright.dataset.sources import input_paths
from callwright.engine import Engine
from callwright.errors import CallwrightError, require
from callwright.files.hub import quiet_hub
from callwright.files.output import STDOUT, guard_inputs
from callwright.files.paths import Inputs, PathLike
from callwright.files.scratch import scratch
from callwright.render.setup import prepare
from callwright.render.turns import Loss
from callwright.training.card import card
from callwright.training.examples import fingerprint, load_examples
from callwright.training.folder import SUMMARY_VERSION, Folder
from callwright.training.inputs import choose_sources
from callwright.training.order import plan
from callwright.training.settings import Method, settle
from callwright.training.summary import TrainResult, rows_of
from callwright.version import __version__

if TYPE_CHECKING:
    from callwright.training.fitting import Fitted, Job

_MOST_MERGE_ERROR = 0.3
_PACKAGES = ("torch", "transformers", "trl", "peft")


def train(
    inputs: Inputs,
    output: PathLike,
    *,
    model: PathLike,
    method: Method = "sft",
    val_set: Inputs | None = None,
    full: bool = False,
    lora_rank: int | None = None,
    epochs: float = 1,
    learning_rate: float | None = None,
    batch_size: int = 8,
    decision_weight: float | None = None,
    call_rate: float | None = None,
    together: bool = True,
    beta: float | None = None,
    save_every: int | None = None,
    chat_template: PathLike | None = None,
    template_args: Mapping[str, Any] | None = None,
    loss: Loss = "weight",
    merge: bool = False,
    max_length: int | None = None,
    format: str | None = None,
    tools: PathLike | None = None,
    workers: int | None = None,
    seed: int = 0,
) -> TrainResult:
    """Fine-tune ``model`` on the tokens that ``tokenize`` would write, into the folder ``output``.

    ``inputs`` is a build's folder, or datasets. The same call resumes a run that was stopped, and
    returns the summary of one that has finished. ``docs/train.md`` describes each setting.
    """
    if save_every is not None and save_every < 1:
        raise CallwrightError(f"save_every must be 1 or more, not {save_every}.")
    if os.fspath(output) == STDOUT:
        raise CallwrightError("A model cannot be written to stdout. Name a folder.")
    if Path(model, "adapter_config.json").is_file():
        raise CallwrightError(f"{model} is an adapter. Name the folder of the merged model.")
    sources, val_sources = choose_sources(inputs, val_set, method, format, tools)
    guard_inputs(output, [*input_paths([*sources, *val_sources]), Path(model)])
    quiet_hub()
    for package in _PACKAGES:
        require(package, "train", "Training")
    setup = prepare(
        model,
        chat_template=chat_template,
        template_args=template_args,
        loss=loss,
        merge=merge,
        max_length=max_length,
    )
    settings = settle(
        method=method,
        full=full,
        lora_rank=lora_rank,
        epochs=epochs,
        learning_rate=learning_rate,
        batch_size=batch_size,
        decision_weight=decision_weight,
        call_rate=call_rate,
        beta=beta,
        together=together,
        seed=seed,
        width=setup.checkpoint.width,
    )
    setup = replace(setup, forks=method == "sft")
    # An adapter names its base, and must find it from any working directory.
    base = str(Path(model).resolve()) if Path(model).is_dir() else os.fspath(model)
    chosen = {"model": base, **asdict(settings), "template_args": dict(template_args or {})}
    chosen |= {"loss": loss, "merge": merge, "max_length": setup.max_length}
    folder = Folder(Path(output))
    if "strftime_now" in setup.template.source:  # a run may be resumed on a later day
        chosen["date"] = folder.setting("date") or setup.template.now.isoformat()
        now = datetime.fromisoformat(chosen["date"])
        setup = replace(setup, template=replace(setup.template, now=now))
    folder.check(chosen)
    with Engine(workers) as engine, scratch() as work:
        examples = load_examples(sources, setup, method, engine, work / "train")
        held_out = load_examples(val_sources, setup, method, engine, work / "val")
    tokens = fingerprint(examples, held_out)
    if finished := folder.begin(chosen, tokens):
        return msgspec.json.decode(finished, type=TrainResult, dec_hook=lambda _, text: Path(text))
    rejects_file = folder.keep("rejects.jsonl", examples.reject_lines + held_out.reject_lines)
    changes_file = folder.keep("changes.jsonl", examples.change_lines + held_out.change_lines)
    if not examples.items:
        reasons = in_a_line(commonest_first(examples.rejected))
        why = f"all were rejected ({reasons}). See {rejects_file}" if reasons else "it is empty"
        raise CallwrightError(f"The input has no row to train on: {why}.")

    from callwright.training.fitting import Job, fit

    order = plan(examples.items, settings)
    job = Job(base, setup, settings, examples, held_out, order, save_every)
    fitted = fit(job, folder)
    result = TrainResult(
        version=SUMMARY_VERSION,
        finished=True,
        settings=chosen,
        fingerprint=tokens,
        train=rows_of(examples),
        val=rows_of(held_out) if val_sources else None,
        steps=job.steps,
        resumed_from=fitted.resumed_from,
        device=fitted.device,
        processes=fitted.processes,
        curve=fitted.curve,
        call_shift=fitted.call_shift,
        versions={"callwright": __version__} | {name: version(name) for name in _PACKAGES},
        notes=[*setup.notes(), *_notes(job, fitted)],
        rejects_file=rejects_file,
        changes_file=changes_file,
    )
    folder.write("README.md", card(result, folder.path.resolve().name).encode())
    folder.finish(msgspec.to_builtins(result, enc_hook=os.fspath))
    return result


def _notes(job: "Job", fitted: "Fitted") -> Iterator[str]:
    if (decisions := job.train.decisions()) and not decisions[False]:
        yield (
            "Every trained turn makes a call, so the model learns to call whatever is asked. "
            "`callwright build` adds rows that decline and ask."
        )
    rate = (fitted.curve[-1].val or {}).get("calls_when_needed", 1)
    if rate < (job.settings.call_rate or 0):
        yield (
            f"The model opens a call in only {rate:.0%} of the val turns that need one. Train for "
            "longer, or give val more rows that call."
        )
    groups = {item.group for item in job.train.items}
    if shared := {item.row for item in job.val.items if item.group in groups}:
        yield f"{len(shared):,} val rows share a group with train, so the val loss looks too good."
    if fitted.merge_error > _MOST_MERGE_ERROR:
        yield (
            "The change is small for the model's precision: merged, it is off by "
            f"{fitted.merge_error:.0%} of its own size. Serve adapter/, which holds it exactly."
        )
