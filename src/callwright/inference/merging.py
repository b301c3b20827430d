"""Merges an adapter into its base model's weights."""

from typing import Any

import torch
from peft.tuners.lora import Linear


def merge_adapter(adapted: Any) -> Any:
    """The plain model inside a PEFT model, with the adapter's change in its weights."""
    chance = torch.Generator().manual_seed(0)
    for layer in (each for each in adapted.modules() if isinstance(each, Linear)):
        weight = layer.base_layer.weight
        if weight.dtype == torch.bfloat16 and not weight.is_meta:  # meta: offloaded from a GPU
            _merge_stochastically(layer, chance)
    return adapted.merge_and_unload()


@torch.no_grad()  # type: ignore[untyped-decorator]
def _merge_stochastically(layer: Any, chance: Any) -> None:
    """Move a LoRA layer's change into its bfloat16 weights, rounding up or down by chance.

    Rounding to the nearest would drop every change of under half a weight's last bit, and so undo
    part of a short run. This keeps the change whole on average.
    """
    weight = layer.base_layer.weight
    exact = weight.float() + layer.get_delta_weight("default").float()
    noise = torch.randint(1 << 16, exact.shape, generator=chance, dtype=torch.int32)
    # A bfloat16 is the upper half of a float32.
    bits = (exact.view(torch.int32) + noise.to(exact.device)) & -(1 << 16)
    weight.data = bits.view(torch.float32).bfloat16()
    layer.lora_B["default"].weight.zero_()
