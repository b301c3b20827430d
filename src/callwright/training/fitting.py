"""Loads a model, runs the trainer, and saves the result."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from peft.helpers import disable_input_dtype_casting
from peft.tuners.lora import Linear
from transformers import AutoModelForCausalLM, AutoTokenizer, PrinterCallback, TrainerCallback
from transformers.utils import logging
from trl import DPOConfig, SFTConfig

from callwright import progress
from callwright.errors import CallwrightError, first_line
from callwright.render.setup import Setup
from callwright.training import serving
from callwright.training.calibration import SAMPLES, calibrate
from callwright.training.curve import Point
from callwright.training.decisions import extra_weights
from callwright.training.examples import Examples
from callwright.training.folder import Folder, is_first_process
from callwright.training.settings import Settings
from callwright.training.trainers import Dpo, Sft, dpo_batch, sft_batch

_WARMUP = 0.05
_CHECKPOINTS = 4
_MOST_POINTS = 500
_TOKENS_AT_ONCE = 4096
# Up to this length, plain attention trains faster on a CPU than torch's fused kernel.
_SHORT = 512
_ALIGNS_TOKENS = "transformers.trainer_utils"
_VAL_NAMES = {
    "eval_loss": "loss",
    "eval_calls_when_needed": "calls_when_needed",
    "eval_abstains_when_needed": "abstains_when_needed",
    "eval_rewards/accuracies": "prefers_chosen",
}


@dataclass(frozen=True, slots=True)
class Job:
    model: str
    setup: Setup
    settings: Settings
    train: Examples
    val: Examples
    order: list[int]
    save_every: int | None

    @property
    def steps(self) -> int:
        return math.ceil(len(self.order) / self.settings.batch_size)

    @property
    def longest(self) -> int:
        return max(len(side.ids) for side in self.train.sides())


@dataclass(frozen=True, slots=True)
class Fitted:
    device: str
    processes: int
    resumed_from: int | None
    curve: list[Point]
    call_shift: float
    merge_error: float
    """How far rounding moved the merged weights, as a share of the adapter's own change."""


def fit(job: Job, folder: Folder) -> Fitted:
    """Train from the folder's last checkpoint, if it has one, and write the model there."""
    with _quiet():
        trainer, stored_as = _trainer(job, folder)
        step, checkpoint = folder.last_checkpoint() or (None, None)
        try:
            # Under autocast, PEFT's cast of each input to float32 is undone at once.
            with disable_input_dtype_casting(trainer.model, active=trainer.args.bf16):
                trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
                shift = _settle(trainer, job, step)
        except torch.OutOfMemoryError:
            raise CallwrightError(
                "The device ran out of memory. Lower --max-length, or train with LoRA."
            ) from None
        trainer.accelerator.wait_for_everyone()
        error = _save(trainer, job, folder, stored_as) if is_first_process() else 0.0
        trainer.accelerator.wait_for_everyone()
    args = trainer.args
    curve = _curve(trainer.state.log_history)
    return Fitted(args.device.type, args.world_size, step, curve, shift, error)


def _settle(trainer: Any, job: Job, resumed_from: int | None) -> float:
    if not (job.settings.call_rate and job.val.items):
        return 0.0
    if resumed_from == job.steps:  # no step was left, and so val has not been scored
        trainer.evaluate()
    deciding = islice((index for index in job.order if job.train.items[index].forks), SAMPLES)
    samples = [trainer.data_collator([{"index": at}]) for at in deciding]
    return calibrate(trainer, samples, job.settings.call_rate)


def _trainer(job: Job, folder: Folder) -> tuple[Any, Any]:
    settings, half = job.settings, _has_bfloat16()
    arguments = _arguments(job, folder, half)
    model, tokenizer = _load(job.model)
    tokenizer.chat_template = serving.templates(job.setup)
    stored_as = model.dtype
    # Steps of a full fine-tune are too small for bfloat16 weights to take.
    _cast(model, torch.bfloat16 if half and settings.lora_rank else torch.float32)
    if half and arguments.use_cpu and job.longest <= _SHORT:
        model.set_attn_implementation("eager")
    if (top := max(int(side.ids.max()) for side in job.train.sides())) >= len(
        model.get_input_embeddings().weight
    ):
        raise CallwrightError(f"{job.model} has no embedding for token {top} of its tokenizer.")
    examples = job.train.items + job.val.items
    common = {
        "model": model,
        "args": arguments,
        "processing_class": tokenizer,
        "train_dataset": Dataset.from_dict({"index": job.order}),
        "callbacks": [_Reporter(folder)],
    }
    if job.val.items:
        indices = range(len(job.train.items), len(examples))
        held_out = [{"index": index} for index in indices]
        common["eval_dataset"] = Dataset.from_list(held_out)
    if rank := settings.lora_rank:
        common["peft_config"] = LoraConfig(
            r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM"
        )
    pad = tokenizer.pad_token_id or 0
    if settings.method == "dpo":
        trainer: Any = Dpo(data_collator=partial(dpo_batch, examples, pad), **common)
    else:
        collator = partial(sft_batch, examples, pad)
        extra = extra_weights(settings.decision_weight or 1, job.train.decisions())
        trainer = Sft(extra=extra, data_collator=collator, **common)
    trainer.remove_callback(PrinterCallback)
    return trainer, stored_as


def _arguments(job: Job, folder: Folder, half: bool) -> Any:
    settings, on_cpu = job.settings, not torch.accelerator.is_available()
    every = job.save_every or math.ceil(job.steps / _CHECKPOINTS)
    shared = {
        "output_dir": str(folder.checkpoints),
        "num_train_epochs": 1,
        "learning_rate": settings.learning_rate,
        "warmup_steps": math.floor(_WARMUP * job.steps),
        "per_device_eval_batch_size": 1,
        "eval_strategy": "steps" if job.val.items else "no",
        "eval_steps": every,
        "save_steps": every,
        "save_total_limit": 2,
        "logging_steps": math.ceil(job.steps / _MOST_POINTS),
        "logging_nan_inf_filter": False,
        "seed": settings.seed,
        "use_cpu": on_cpu,
        "bf16": half,
        "activation_checkpointing": not on_cpu,
        "dataloader_pin_memory": torch.cuda.is_available(),
        "remove_unused_columns": False,
        "max_length": None,
        "report_to": "none",
        "disable_tqdm": True,
    }
    args = SFTConfig(**shared) if settings.beta is None else DPOConfig(beta=settings.beta, **shared)
    if args.n_gpu > 1:  # several are used only through accelerate, with a process for each
        args._n_gpu = 1
    share, left = divmod(settings.batch_size, args.world_size)
    if left:
        raise CallwrightError(
            f"{args.world_size} processes cannot share steps of {settings.batch_size} samples. "
            f"Set --batch-size to a multiple of {args.world_size}."
        )
    sides = len(job.train.items[0].sides)
    most = 1 if on_cpu else max(1, _TOKENS_AT_ONCE // (sides * job.longest))
    at_once = max(count for count in range(1, most + 1) if share % count == 0)
    args.per_device_train_batch_size, args.gradient_accumulation_steps = at_once, share // at_once
    return args


def _has_bfloat16() -> bool:
    """Whether the hardware computes in it. Emulated, it is slower than float32."""
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return not torch.accelerator.is_available() and bool(torch.cpu._is_avx512_bf16_supported())


def _load(name: str) -> tuple[Any, Any]:
    try:
        model = AutoModelForCausalLM.from_pretrained(name, dtype="auto", trust_remote_code=False)
        return model, AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # transformers passes on the errors of the hub and of safetensors
        cause = first_line(error)
        raise CallwrightError(f"{name} cannot be loaded as a language model: {cause}.") from error


def _cast(model: Any, dtype: Any) -> None:
    """Weights only: ``model.to`` would also round buffers such as the rotary frequencies."""
    for weight in model.parameters():
        if weight.is_floating_point():
            weight.data = weight.data.to(dtype, copy=True)


def _save(trainer: Any, job: Job, folder: Folder, stored_as: Any) -> float:
    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
    tokenizer = trainer.processing_class
    known = model.generation_config.eos_token_id
    known = [known] if isinstance(known, int) else known or []
    stops = list(dict.fromkeys([*serving.stop_tokens(job.setup), *known]))
    model.generation_config.eos_token_id = stops or None
    error = 0.0
    if job.settings.lora_rank:
        model.save_pretrained(folder.adapter, save_embedding_layers=False)
        tokenizer.save_pretrained(folder.adapter)
        model.generation_config.save_pretrained(folder.adapter)
        (folder.adapter / "README.md").unlink(missing_ok=True)  # PEFT's blank form
        model, error = _merged(model, stored_as)
    _cast(model, stored_as)
    model.config.use_cache = True
    model.save_pretrained(folder.path)
    tokenizer.save_pretrained(folder.path)
    return error


@torch.no_grad()  # type: ignore[untyped-decorator]
def _merged(model: Any, dtype: Any) -> tuple[Any, float]:
    """A change of under half a weight's last bit is lost in merging, so that is measured."""
    lost = whole = 0.0
    for layer in (each for each in model.modules() if isinstance(each, Linear)):
        _cast(layer.base_layer, dtype)
        change = layer.get_delta_weight("default").float()
        exact = layer.base_layer.weight.float() + change
        lost += float((exact.to(dtype).float() - exact).square().sum())
        whole += float(change.square().sum())
    return model.merge_and_unload(), math.sqrt(lost / whole) if whole else 0.0


def _curve(history: list[dict[str, Any]]) -> list[Point]:
    points: dict[int, dict[str, Any]] = {}
    for entry in history:
        if "loss" in entry:
            points.setdefault(entry["step"], {})["loss"] = entry["loss"]
        if val := {name: entry[key] for key, name in _VAL_NAMES.items() if key in entry}:
            points.setdefault(entry["step"], {})["val"] = val
    return [Point(step, **values) for step, values in points.items()]


class _Reporter(TrainerCallback):  # type: ignore[misc]
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        progress.announce("training", state.global_step, state.max_steps)
        if state.global_step == state.max_steps:
            control.should_log, control.should_evaluate = True, args.do_eval

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if not all(math.isfinite(logs.get(key, 0)) for key in ("loss", "grad_norm")):
            raise CallwrightError(
                f"The loss is no longer a number at step {state.global_step}. Train into a new "
                "folder with a lower --learning-rate."
            )
        self._folder.draw(_curve(state.log_history))

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._folder.seal(Path(args.output_dir, f"checkpoint-{state.global_step}"))


@contextmanager
def _quiet() -> Iterator[None]:
    """Progress is ours to announce, and that a padding token was named is no news."""
    shown, chatty = logging.is_progress_bar_enabled(), logging.get_logger(_ALIGNS_TOKENS)
    level = chatty.level
    chatty.setLevel(logging.ERROR)
    logging.disable_progress_bar()
    try:
        yield
    finally:
        chatty.setLevel(level)
        if shown:
            logging.enable_progress_bar()
