"""The choices that decide what a run learns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, get_args

from callwright.errors import CallwrightError, suggest

Method = Literal["sft", "dpo"]
Sharing = Literal["auto", "exact", "cached", "off"]
Optimizer = Literal["adamw", "muon"]

DECISION_WEIGHT = 10.0
CALL_RATE = 0.95
_LEAST_CALL_RATE = 0.9
LORA_RANK = 16
BETA = 0.1

# By method, and by whether every weight is trained. LoRA takes about ten times the rate.
_LEARNING_RATES = {
    ("sft", False): 2e-4,
    ("sft", True): 2e-5,
    ("dpo", False): 1e-5,
    ("dpo", True): 1e-6,
}
# Those are for a model of this hidden size or more. A narrower one can take a higher rate.
_WIDE = 2000
_MOST_FASTER = 5
_MUON_FASTER = 2
# A reply can be worded in many ways, and the gradient of that would drown the arguments'.
_CALL_WEIGHT = 4.0
# Derived negatives are plainer than real ones, since doubtful ones are dropped. A margin keeps
# the model learning from them.
_ABSTAIN_MARGIN = 3.0


@dataclass(frozen=True, slots=True)
class Settings:
    method: Method
    lora_rank: int | None
    """None if every weight is trained."""
    epochs: float
    learning_rate: float
    """0 until ``fitted_to`` has chosen it, if the user did not."""
    batch_size: int
    decision_weight: float | None
    call_rate: float | None
    """Both are for SFT."""
    beta: float | None
    sft_weight: float | None
    """Both are for DPO."""
    together: bool
    shared_prefix: Sharing
    seed: int
    call_weight: float = 1.0
    """Of each token of a call, against one of text."""
    abstain_margin: float = 0.0
    """The logits by which a call should lose in a turn that makes none."""
    match_base: bool = False
    """Whether calibration abstains as much as it can while calling as often as the base model."""
    optimizer: Optimizer = "adamw"

    def wanted_call_rate(self, base_val: Mapping[str, float]) -> float:
        """The share of val's calls that calibration keeps, given the base model's scores."""
        rate = self.call_rate or 0.0
        if self.match_base and "calls_when_needed" in base_val:
            return min(rate, max(base_val["calls_when_needed"], _LEAST_CALL_RATE))
        return rate


def choose_settings(
    *,
    method: Method = "sft",
    full: bool = False,
    lora_rank: int | None = None,
    epochs: float = 1,
    learning_rate: float | None = None,
    batch_size: int = 8,
    decision_weight: float | None = None,
    call_rate: float | None = None,
    beta: float | None = None,
    sft_weight: float | None = None,
    together: bool = True,
    shared_prefix: Sharing = "auto",
    seed: int = 0,
) -> Settings:
    """Fill in the defaults, and refuse a value that is wrong or would have no effect."""
    if method not in (methods := get_args(Method)):
        raise CallwrightError(f'"{method}" is not a method. {suggest(method, methods)}')
    if shared_prefix not in (forms := get_args(Sharing)):
        raise CallwrightError(
            f'"{shared_prefix}" is not a way to share prefixes. {suggest(shared_prefix, forms)}'
        )
    numbers = {"epochs": epochs, "learning_rate": learning_rate, "beta": beta}
    for name, value in {**numbers, "lora_rank": lora_rank, "batch_size": batch_size}.items():
        if value is not None and not 0 < value < math.inf:
            raise CallwrightError(f"{name} must be above 0, not {value}.")
    for name, value, least in (
        ("decision_weight", decision_weight, 1),
        ("sft_weight", sft_weight, 0),
    ):
        if value is not None and not least <= value < math.inf:
            raise CallwrightError(f"{name} must be {least} or more, not {value}.")
    if call_rate is not None and not 0 <= call_rate <= 1:
        raise CallwrightError(f"call_rate must be a share from 0 to 1, not {call_rate}.")
    if not 0 <= seed < 2**32:
        raise CallwrightError(f"seed must be from 0 to {2**32 - 1}, not {seed}.")
    if full and lora_rank is not None:
        raise CallwrightError("--full trains every weight, so --lora-rank has no use. Drop one.")
    for flag, value in (("--decision-weight", decision_weight), ("--call-rate", call_rate)):
        if method == "dpo" and value is not None:
            raise CallwrightError(f"{flag} has no use with --method dpo. Drop it.")
    for flag, value in (("--beta", beta), ("--sft-weight", sft_weight)):
        if method == "sft" and value is not None:
            raise CallwrightError(f"{flag} has no use without --method dpo. Add that, or drop it.")
    sft = method == "sft"
    return Settings(
        method=method,
        lora_rank=None if full else lora_rank or LORA_RANK,
        epochs=float(epochs),
        learning_rate=learning_rate or 0.0,
        batch_size=batch_size,
        decision_weight=float(decision_weight or DECISION_WEIGHT) if sft else None,
        call_rate=(CALL_RATE if call_rate is None else float(call_rate)) if sft else None,
        beta=None if sft else beta or BETA,
        sft_weight=None if sft else float(sft_weight or 0),
        together=together,
        shared_prefix=shared_prefix,
        seed=seed,
    )


def fitted_to(
    settings: Settings, width: int | None, *, fixed: bool, new_syntax: bool, call_rate_given: bool
) -> Settings:
    """Fill in what depends on the model's hidden size, and on whether the rows' tools are fixed.

    A narrow model needs a high rate to learn one catalogue's conventions, or a call syntax. On
    varied tools in its own syntax, that rate would make it forget what it can do. There the
    negatives are also plainest, so val understates what abstaining more would gain.

    A catalogue's rare arguments each move the weights a little, and in a direction of their own.
    Muon gives every direction of an update the same size, and so learns them in fewer steps.
    """
    rate = _LEARNING_RATES[settings.method, settings.lora_rank is None]
    if fixed or new_syntax:
        rate *= min(max(round(_WIDE / (width or _WIDE)), 1), _MOST_FASTER)
    muon = fixed and settings.method == "sft" and settings.lora_rank is not None
    rate *= _MUON_FASTER if muon else 1
    return replace(
        settings,
        optimizer="muon" if muon else "adamw",
        learning_rate=settings.learning_rate or round(rate, 9),
        call_weight=min(_CALL_WEIGHT, settings.decision_weight or 1.0),
        abstain_margin=_ABSTAIN_MARGIN if settings.decision_weight else 0.0,
        match_base=settings.method == "sft" and not (call_rate_given or fixed or new_syntax),
    )
