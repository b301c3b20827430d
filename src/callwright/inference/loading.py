"""Loads a model's weights, and picks the device and the precision that they run in."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import safe_open

from callwright.inference.weights import Weights


@dataclass(frozen=True, slots=True)
class Hardware:
    device: str
    """``cuda``, ``mps`` or ``cpu``."""
    bfloat16: bool
    """Whether it computes in bfloat16 natively. Emulated, that is slower than float32."""


def find_hardware() -> Hardware:
    if torch.cuda.is_available():
        return Hardware("cuda", torch.cuda.is_bf16_supported(including_emulation=False))
    if torch.backends.mps.is_available():
        return Hardware("mps", True)
    able = torch.cpu.get_capabilities()
    return Hardware("cpu", any(able.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16")))


def load_model(name: str | Path, *, text_only: bool = False, **options: Any) -> Any:
    """A language model, with its vision tower if it has one. No remote code is run.

    Servers load such a checkpoint whole, so an adapter must name the whole model's weights.
    ``options`` are those of ``from_pretrained``, and its errors are passed on.
    """
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    loader = transformers.AutoModelForCausalLM
    if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and not text_only:
        loader = transformers.AutoModelForImageTextToText
    model, report = loader.from_pretrained(
        name, trust_remote_code=False, output_loading_info=True, **options
    )
    if missing := report["missing_keys"]:  # transformers would fill them at random
        raise ValueError(f"the weights lack {min(missing)}")
    return model


def load_for_inference(weights: Weights) -> Any:
    """The model on the best device, with its adapter merged in."""
    hardware = find_hardware()
    model = load_model(
        weights.base,
        text_only=bool(weights.adapter and _lacks_tower_names(weights.adapter)),
        dtype=torch.bfloat16 if hardware.bfloat16 else torch.float32,
        device_map="auto" if hardware.device == "cuda" else hardware.device,
    )
    if weights.adapter:
        from peft import PeftModel

        from callwright.inference.merging import merge_adapter

        model = merge_adapter(PeftModel.from_pretrained(model, str(weights.adapter)))
    return model.eval()


def _lacks_tower_names(adapter: Path) -> bool:
    """Whether the adapter was trained on the language model alone, and so fits only that."""
    if not (file := adapter / "adapter_model.safetensors").is_file():
        return False
    with safe_open(file, "pt") as tensors:
        return not any("language_model" in name for name in tensors.keys())  # noqa: SIM118
