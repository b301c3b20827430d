"""The training loop, on one device or with a process for each of several."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from accelerate import PartialState
from peft.helpers import disable_input_dtype_casting

from callwright import progress
from callwright.errors import CallwrightError
from callwright.heap import reuse_tensors
from callwright.inference.loading import find_hardware
from callwright.training.averaging import WeightMean
from callwright.training.calibration import calibrate
from callwright.training.examples import Example
from callwright.training.folder import Folder, is_first_process, read_curve
from callwright.training.forward import Forward
from callwright.training.job import Job
from callwright.training.model import Trainee
from callwright.training.objectives import Dpo, Objective, Sft, Validation
from callwright.training.result import Point
from callwright.training.settings import Optimizer, Sharing

_WARMUP = 0.05
_MOST_GRADIENT_NORM = 1.0
_MOST_POINTS = 500
_MUON_MOMENTUM = 0.9
# On a CPU, activations are recomputed only for a pass of more tokens than this.
_MOST_KEPT_TOKENS = 4096


@dataclass(frozen=True, slots=True)
class Fitted:
    device: str
    processes: int
    resumed_from: int | None
    curve: list[Point]
    base_val: dict[str, float] | None
    averaged: bool
    call_shift: float
    sharing: Sharing
    obstacle: str | None
    """Why the model could not share prefixes."""


class Trainer:
    """A loaded model with its optimiser. ``fit`` is the whole run, and ``step`` one update."""

    def __init__(self, job: Job) -> None:
        reuse_tensors()
        self._job, settings = job, job.settings
        self._processes = PartialState(cpu=find_hardware().device == "cpu")
        torch.manual_seed(settings.seed)
        self.trainee = Trainee(job.model, job.setup, settings.lora_rank, self._processes.device)
        model, weights = self.trainee.model, self.trainee.weights
        top = max(int(side.ids.max()) for side in job.train.sides())
        if top >= model.get_input_embeddings().num_embeddings:
            raise CallwrightError(f"{job.model} has no embedding for token {top} of its tokenizer.")
        self.forward = Forward(model, settings.shared_prefix, job.steps, job.val.items)
        self.device = model.device.type
        longest = max(self.forward.tokens([example]) for example in job.train.items)
        if self.device != "cpu" or longest > _MOST_KEPT_TOKENS:
            model.activation_checkpointing_enable({"use_reentrant": False})
        self._optimizer = _optimizer(settings.optimizer, weights)
        self._mean = WeightMean(weights, len(job.steps)) if settings.optimizer == "muon" else None
        # Gradients underflow in float16 unless the loss is scaled up.
        scaled = self.trainee.precision == torch.float16
        self._scaler = torch.amp.GradScaler(self.device, enabled=scaled)

    def fit(self, folder: Folder) -> Fitted:
        """Train from the folder's last checkpoint, if it has one, and write the model there."""
        job, val = self._job, self._job.val.items
        resumed, checkpoint = folder.last_checkpoint() or (None, None)
        with self.computing():
            objective = self.objective()
            base_val = folder.base_val()
            if base_val is None and val and job.settings.method == "sft":
                folder.keep_base_val(base_val := objective.validate(val).scores)
            curve = self._resume(checkpoint) if checkpoint else []
            self._train(objective, curve, resumed or 0, folder)
            averaged, shift = False, 0.0
            if val:
                averaged, found = self._averaged(objective)
                shift, found = self._calibrated(objective, found, base_val or {})
                curve[-1] = replace(curve[-1], val=found.scores)
        folder.draw(curve)
        self._processes.wait_for_everyone()
        if is_first_process():
            self.trainee.save(folder.path, folder.adapter)
        self._processes.wait_for_everyone()
        return Fitted(
            device=self.device,
            processes=self._processes.num_processes,
            resumed_from=resumed,
            curve=curve,
            base_val=base_val,
            averaged=averaged,
            call_shift=shift,
            sharing=self.forward.sharing,
            obstacle=self.forward.obstacle,
        )

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Mixed precision, where the hardware gains by it."""
        precision = self.trainee.precision
        mixed = precision != torch.float32
        try:
            # Autocast's cache would outlive each update of the weights. And under autocast, PEFT's
            # cast of each input to float32 is undone at once.
            with (
                torch.autocast(self.device, precision if mixed else None, mixed, False),
                disable_input_dtype_casting(self.trainee.model, active=mixed),
            ):
                yield
        except torch.OutOfMemoryError:
            raise CallwrightError(
                "The device ran out of memory. Lower --max-length, or train with LoRA."
            ) from None

    def objective(self) -> Objective:
        job, settings = self._job, self._job.settings
        if settings.beta is None:
            return Sft(self.forward, settings, job.train.items)
        pairs = [*job.train.items, *job.val.items]
        return Dpo(self.forward, settings.beta, settings.sft_weight or 0, pairs)

    def step(self, objective: Objective, examples: Sequence[Example], rate: float) -> float:
        """One update at this learning rate. Returns the loss before it."""
        model, processes, loss = self.trainee.model, self._processes, 0.0
        model.train()
        own = examples[processes.process_index :: processes.num_processes]
        for group in self.forward.passes(own):
            part = objective.loss(group, examples)
            with torch.autocast(self.device, enabled=False):
                self._scaler.scale(part).backward()
            loss += part.item()
        model.eval()
        if processes.num_processes > 1:
            loss = self._sum_over_processes(loss)
        self._scaler.unscale_(self._optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.trainee.weights, _MOST_GRADIENT_NORM)
        if not (norm.isfinite() or self._scaler.is_enabled()):
            return math.nan
        for settings in self._optimizer.param_groups:
            settings["lr"] = rate
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()
        return loss

    def _train(self, objective: Objective, curve: list[Point], start: int, folder: Folder) -> None:
        job, total = self._job, len(self._job.steps)
        every, losses = math.ceil(total / _MOST_POINTS), []
        progress.announce("training", start, total)
        for done, examples in enumerate(job.steps[start:], start + 1):
            torch.manual_seed(job.settings.seed + done)  # so that dropout is the same on resuming
            rate = job.settings.learning_rate * _schedule(done, total)
            losses.append(loss := self.step(objective, examples, rate))
            if not math.isfinite(loss):
                raise CallwrightError(
                    f"The loss is no longer a number at step {done}. Train into a new folder with "
                    "a lower --learning-rate."
                )
            if self._mean:
                self._mean.update(done)
            progress.announce("training", done, total, note=f"loss {loss:.3f}")
            saves = done % job.save_every == 0 or done == total
            if saves or done % job.refresh_every == 0:
                self.forward.refresh()
            if saves or done % every == 0:
                watched = saves and job.watches_val and done < total
                scores = objective.validate(job.val.items).scores if watched else None
                curve.append(Point(done, fmean(losses), scores))
                losses.clear()
                folder.draw(curve)
            if saves and is_first_process():
                with folder.new_checkpoint(done, curve) as checkpoint:
                    self.trainee.write_checkpoint(checkpoint)
                    torch.save(self._optimizer.state_dict(), checkpoint / "optimizer.pt")
                    if self._mean:
                        self._mean.write(checkpoint)

    def _averaged(self, objective: Objective) -> tuple[bool, Validation]:
        """Keep the mean of the later weights, if that lowers val's loss, and say whether it did.

        It does not in a run that was still learning when it ended.
        """
        val = self._job.val.items
        last = objective.validate(val)
        if self._mean is None:
            return False, last
        self._mean.swap()
        self.forward.refresh()
        if (mean := objective.validate(val)).scores["loss"] < last.scores["loss"]:
            return True, mean
        self._mean.swap()
        self.forward.refresh()
        return False, last

    def _calibrated(
        self, objective: Objective, found: Validation, base_val: dict[str, float]
    ) -> tuple[float, Validation]:
        """How far the call threshold was moved, if at all, and val's scores after that."""
        settings, val = self._job.settings, self._job.val.items
        if not (rate := settings.wanted_call_rate(base_val)):
            return 0.0, found
        lowest = settings.match_base and "calls_when_needed" in base_val
        fixed = self._job.train.has_fixed_catalogue()
        return calibrate(self.forward, objective, val, found, rate, lowest=lowest, fixed=fixed)

    def _resume(self, checkpoint: Path) -> list[Point]:
        self.trainee.read_checkpoint(checkpoint)
        state = torch.load(checkpoint / "optimizer.pt", map_location="cpu", weights_only=True)
        self._optimizer.load_state_dict(state)
        if self._mean:
            self._mean.read(checkpoint)
        self.forward.refresh()
        return read_curve(checkpoint)

    def _sum_over_processes(self, loss: float) -> float:
        """Add up the gradients and the loss. A weight that a process did not use counts as 0."""
        total = torch.tensor(loss, device=self._processes.device)
        for weight in self.trainee.weights:
            if weight.grad is None:
                weight.grad = torch.zeros_like(weight)
        tensors = [total, *(weight.grad for weight in self.trainee.weights)]
        for pending in [torch.distributed.all_reduce(each, async_op=True) for each in tensors]:
            pending.wait()
        return float(total)


def seconds_a_token(job: Job) -> tuple[float, Forward]:
    """Time the run's first step, once any cached prefix is there. Nothing is saved."""
    trainer, examples = Trainer(job), job.steps[0]
    with trainer.computing():
        objective = trainer.objective()
        objective.validate(examples[:1])
        started = time.perf_counter()
        trainer.step(objective, examples, 0.0)
        taken = time.perf_counter() - started
    forward = trainer.forward
    return taken / sum(map(forward.tokens, forward.passes(examples))), forward


def _optimizer(name: Optimizer, weights: Sequence[Any]) -> Any:
    """Each step sets the learning rate. Muon's is scaled to mean what AdamW's does."""
    if name == "muon":  # for matrices alone, which is all that an adapter has
        return torch.optim.Muon(
            weights, weight_decay=0, momentum=_MUON_MOMENTUM, adjust_lr_fn="match_rms_adamw"
        )
    groups = [[w for w in weights if w.ndim > 1], [w for w in weights if w.ndim <= 1]]
    return torch.optim.AdamW([{"params": group} for group in groups], weight_decay=0)


def _schedule(step: int, total: int) -> float:
    """The share of the peak rate at a step, counted from 1: a linear rise, then a linear fall."""
    rise = math.floor(_WARMUP * total)
    return step / (rise + 1) if step <= rise else (total - step + 1) / (total - rise)
