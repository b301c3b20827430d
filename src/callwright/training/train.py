"""The ``train`` verb."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from callwright.auditing.reasons import why_none_is_left
from callwright.counts import commonest_first
from callwright.dataset.sources import input_paths
from callwright.engine import Engine
from callwright.errors import CallwrightError, require
from callwright.files.hub import quiet_hub
from callwright.files.output import STDOUT, guard_inputs
from callwright.files.paths import Inputs, PathLike
from callwright.files.scratch import scratch
from callwright.render.setup import Loss, prepare
from callwright.training.card import card
from callwright.training.examples import fingerprint, load_examples
from callwright.training.folder import SUMMARY_VERSION, Folder
from callwright.training.job import Job, choose_sources, make_job
from callwright.training.result import TrainResult, rows_of
from callwright.training.settings import Method, Sharing, choose_settings, fitted_to
from callwright.version import __version__

if TYPE_CHECKING:
    from callwright.training.trainer import Fitted

# A val rate may fall by this much before the run is said to have made the model worse.
_MOST_FALL = 0.05
_RATES = {
    "calls_when_needed": "opens a call in {} of the turns that need one",
    "abstains_when_needed": "abstains in {} of the turns that need no call",
    "exact_calls": "writes {} of the calls exactly",
}
PACKAGES = ("torch", "transformers", "peft", "accelerate")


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
    sft_weight: float | None = None,
    shared_prefix: Sharing = "auto",
    save_every: int | None = None,
    chat_template: PathLike | None = None,
    template_args: Mapping[str, Any] | None = None,
    loss: Loss = "weight",
    merge: bool = False,
    max_length: int | None = None,
    keep_failed: bool = False,
    keep_secrets: bool = False,
    format: str | None = None,
    tools: PathLike | None = None,
    workers: int | None = None,
    seed: int = 0,
) -> TrainResult:
    """Fine-tune ``model`` on the tokens that ``tokenize`` would write, into the folder ``output``.

    The same call resumes a run that was stopped, and returns the summary of one that has finished.

    Args:
        inputs: A build's folder, or datasets in any format.
        output: The folder for the model, its adapter, its card and ``training.json``.
        model: A hub name or a folder: the model to start from.
        method: ``"sft"`` learns the rows, and ``"dpo"`` the preference pairs.
        val_set: Held-out rows. For SFT on a build, its ``val.jsonl`` by default.
        full: Train every weight of the language model, and not a LoRA adapter.
        lora_rank: The adapter's rank, 16 by default.
        epochs: Passes over the rows. It may be a fraction.
        learning_rate: The peak rate. By default it depends on the method, the model and the rows.
        batch_size: Samples in a step, over all devices.
        decision_weight: For SFT, the weight of each turn's choice to call or not, in tokens.
        call_rate: For SFT, the least share of val's calls that calibration keeps. 0 turns it off.
        together: Keep a row and the rows derived from it in one step.
        beta: For DPO, how near the model stays to where it began.
        sft_weight: For DPO, the weight of cross-entropy on the chosen sides.
        shared_prefix: How rows share the tokens that they begin with: ``"exact"``, ``"cached"``,
            ``"off"``, or ``"auto"`` to choose from the rows.
        save_every: Steps between checkpoints. By default, a quarter of the run or 500 at most.
        chat_template: A Jinja file, or ``"builtin"``, in place of the model's own template.
        template_args: Variables of the template, such as ``{"enable_thinking": False}``.
        loss: The turns that are trained: by their ``"weight"``, ``"all"``, or the ``"last"``.
        merge: Where the template rewrites history, make the fewest samples.
        max_length: The most tokens in a sample. By default, the model's context.
        keep_failed: Keep agent runs that ended in an error or with a reward under one half.
        keep_secrets: Keep credentials and personal data, which otherwise get made-up values.
        format: The inputs' format, if it is not to be detected.
        tools: A file of tools, for inputs that keep them apart.
        workers: Processes that tokenise the rows.
        seed: Of the order and of the adapter's first weights.

    Example:
        >>> result = train("out", "tuned", model="ibm-granite/granite-4.0-350m")
        >>> result.base_val, result.curve[-1].val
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
    for package in PACKAGES:
        require(package, "train", "Training")
    setup = prepare(
        model,
        chat_template=chat_template,
        template_args=template_args,
        loss=loss,
        merge=merge,
        max_length=max_length,
    )
    settings = choose_settings(
        method=method,
        full=full,
        lora_rank=lora_rank,
        epochs=epochs,
        learning_rate=learning_rate,
        batch_size=batch_size,
        decision_weight=decision_weight,
        call_rate=call_rate,
        beta=beta,
        sft_weight=sft_weight,
        together=together,
        shared_prefix=shared_prefix,
        seed=seed,
    )
    setup = replace(
        setup, decision_tokens=method == "sft", keep_failed=keep_failed, keep_secrets=keep_secrets
    )
    # An adapter names its base, and must find it from any working directory.
    base = str(Path(model).resolve()) if Path(model).is_dir() else os.fspath(model)
    folder = Folder(Path(output))
    begun, dated = folder.settings(), {}
    if "strftime_now" in setup.template.source:  # a run may be resumed on a later day
        dated["date"] = begun.get("date") or setup.template.now.isoformat()
        now = datetime.fromisoformat(dated["date"])
        setup = replace(setup, template=replace(setup.template, now=now))
    with Engine(workers) as engine, scratch() as work:
        examples = load_examples(sources, setup, method, engine, work / "train")
        held_out = load_examples(val_sources, setup, method, engine, work / "val", held_out=True)
    if begun:  # a run goes on as it began, whatever the defaults have become
        given = {"learning_rate": learning_rate, "call_rate": call_rate}
        defaults = (*given, "call_weight", "abstain_margin", "match_base", "optimizer")
        kept = {key: begun[key] for key in defaults if key in begun and given.get(key) is None}
        settings = replace(settings, **kept)
    else:
        settings = fitted_to(
            settings,
            setup.checkpoint.width,
            fixed=examples.has_fixed_catalogue(),
            new_syntax=chat_template is not None,
            call_rate_given=call_rate is not None,
        )
    chosen = {"model": base, **asdict(settings), "template_args": dict(template_args or {})}
    chosen |= {"loss": loss, "merge": merge, "max_length": setup.max_length, **dated}
    folder.check(chosen)
    tokens = fingerprint(examples, held_out)
    if finished := folder.begin(chosen, tokens):
        return msgspec.json.decode(finished, type=TrainResult, dec_hook=lambda _, text: Path(text))
    rejects_file = folder.keep("rejects.jsonl", examples.reject_lines + held_out.reject_lines)
    changes_file = folder.keep("changes.jsonl", examples.change_lines + held_out.change_lines)
    if not examples.items:
        why = why_none_is_left(commonest_first(examples.rejected))
        where = f" See {rejects_file}." if rejects_file else ""
        raise CallwrightError(f"No row is left to train on: {why}.{where}")

    from callwright.training.trainer import Trainer

    job = make_job(base, setup, settings, examples, held_out, save_every)
    fitted = Trainer(job).fit(folder)
    result = TrainResult(
        version=SUMMARY_VERSION,
        finished=True,
        settings=chosen,
        fingerprint=tokens,
        train=rows_of(examples),
        val=rows_of(held_out) if val_sources else None,
        steps=len(job.steps),
        resumed_from=fitted.resumed_from,
        device=fitted.device,
        processes=fitted.processes,
        curve=fitted.curve,
        averaged=fitted.averaged,
        call_shift=fitted.call_shift,
        versions={"callwright": __version__} | {name: version(name) for name in PACKAGES},
        notes=[*setup.notes(), *_notes(job, fitted)],
        rejects_file=rejects_file,
        changes_file=changes_file,
        base_val=fitted.base_val,
        shared_prefix=fitted.sharing,
    )
    folder.write("README.md", card(result, folder.path.resolve().name).encode())
    folder.finish(msgspec.to_builtins(result, enc_hook=os.fspath))
    return result


def _notes(job: Job, fitted: "Fitted") -> Iterator[str]:
    before, after, turns = fitted.base_val or {}, fitted.curve[-1].val or {}, job.val.decisions()
    if worse := list(_falls(before, after, turns)):
        yield (
            f"Tuning made the model worse on val: {'; '.join(worse)}. Compare it with its base "
            "before you use it. A lower --learning-rate or fewer --epochs keeps more of the base."
        )
    if fitted.obstacle:
        yield f"Rows were trained whole, as the model cannot share a prefix: {fitted.obstacle}."
    if (decisions := job.train.decisions()) and not decisions[False]:
        yield (
            "Every trained turn makes a call, so the model learns to call whatever is asked. "
            "`callwright build` adds rows that decline and ask."
        )
    rate, wanted = after.get("calls_when_needed", 1), job.settings.wanted_call_rate(before)
    if not worse and (rate == 0 < wanted or _is_short(rate, wanted, turns[True])):
        yield (
            f"The model opens a call in only {rate:.0%} of the val turns that need one "
            f"({turns[True]:,} in all). Train for longer, or give val more rows that call."
        )
    groups = {item.group for item in job.train.items}
    if shared := {item.row for item in job.val.items if item.group in groups}:
        yield f"{len(shared):,} val rows share a group with train, so the val loss looks too good."


def _is_short(rate: float, wanted: float, turns: int) -> bool:
    """Whether more than one turn is missing. On a small val, one turn alone is many points."""
    return round((wanted - rate) * turns) > 1


def _falls(
    before: Mapping[str, float], after: Mapping[str, float], turns: Mapping[bool, int]
) -> Iterator[str]:
    if before and after["loss"] > before["loss"]:
        yield f"its loss rose from {before['loss']:.3f} to {after['loss']:.3f}"
    for name, text in _RATES.items():
        if name not in before or after[name] >= before[name] - _MOST_FALL:
            continue
        if _is_short(after[name], before[name], turns[name != "abstains_when_needed"]):
            yield f"it {text.format(f'{after[name]:.0%}')}, against the base's {before[name]:.0%}"
