"""The choices that decide what a run learns."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from callwright.errors import CallwrightError, suggest

Method = Literal["sft", "dpo"]

DECISION_WEIGHT = 10.0
CALL_RATE = 0.95
LORA_RANK = 16
BETA = 0.1

# By method, and by whether every weight is trained. LoRA takes about ten times the rate.
_LEARNING_RATES = {
    ("sft", False): 2e-4,
    ("sft", True): 2e-5,
    ("dpo", False): 1e-5,
    ("dpo", True): 1e-6,
}
# Those are for a model of this hidden size or more. A narrower one takes a rate higher in step.
_WIDE = 3000
_MOST_FASTER = 5


@dataclass(frozen=True, slots=True)
class Settings:
    method: Method
    lora_rank: int | None
    """None if every weight is trained."""
    epochs: float
    learning_rate: float
    batch_size: int
    decision_weight: float | None
    call_rate: float | None
    """Both are for SFT."""
    beta: float | None
    """For DPO."""
    together: bool
    seed: int


def settle(
    *,
    method: Method,
    full: bool,
    lora_rank: int | None,
    epochs: float,
    learning_rate: float | None,
    batch_size: int,
    decision_weight: float | None,
    call_rate: float | None,
    beta: float | None,
    together: bool,
    seed: int,
    width: int | None,
) -> Settings:
    """Fill in the defaults, and refuse a value that is wrong or would have no effect."""
    if method not in (methods := get_args(Method)):
        raise CallwrightError(f'"{method}" is not a method. {suggest(method, methods)}')
    numbers = {"epochs": epochs, "learning_rate": learning_rate, "beta": beta}
    for name, value in {**numbers, "lora_rank": lora_rank, "batch_size": batch_size}.items():
        if value is not None and not 0 < value < math.inf:
            raise CallwrightError(f"{name} must be above 0, not {value}.")
    if decision_weight is not None and not 1 <= decision_weight < math.inf:
        raise CallwrightError(f"decision_weight must be 1 or more, not {decision_weight}.")
    if call_rate is not None and not 0 <= call_rate <= 1:
        raise CallwrightError(f"call_rate must be a share from 0 to 1, not {call_rate}.")
    if not 0 <= seed < 2**32:
        raise CallwrightError(f"seed must be from 0 to {2**32 - 1}, not {seed}.")
    if full and lora_rank is not None:
        raise CallwrightError("--full trains every weight, so --lora-rank has no use. Drop one.")
    for flag, value in (("--decision-weight", decision_weight), ("--call-rate", call_rate)):
        if method == "dpo" and value is not None:
            raise CallwrightError(f"{flag} has no use with --method dpo. Drop it.")
    if method == "sft" and beta is not None:
        raise CallwrightError("--beta has no use without --method dpo. Add that, or drop it.")
    faster = min(max(round(_WIDE / (width or _WIDE)), 1), _MOST_FASTER)
    return Settings(
        method,
        None if full else lora_rank or LORA_RANK,
        float(epochs),
        learning_rate or round(_LEARNING_RATES[method, full] * faster, 9),
        batch_size,
        float(decision_weight or DECISION_WEIGHT) if method == "sft" else None,
        (CALL_RATE if call_rate is None else float(call_rate)) if method == "sft" else None,
        (beta or BETA) if method == "dpo" else None,
        together,
        seed,
    )
