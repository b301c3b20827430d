"""The model that is trained: loaded with its adapter, checkpointed, and saved ready to serve."""

import shutil
from pathlib import Path
from typing import Any

import peft
import torch
from peft.tuners.lora import Linear
from safetensors.torch import load_file
from transformers import AutoTokenizer
from transformers.pytorch_utils import Conv1D

from callwright.errors import CallwrightError, first_line
from callwright.inference import loading
from callwright.inference.merging import merge_adapter
from callwright.render.checkpoint import fetch
from callwright.render.setup import Setup

# What a server needs, beside the tokenizer, to load a model with a vision tower.
_PROCESSOR_FILES = (
    "preprocessor_config.json",
    "processor_config.json",
    "video_preprocessor_config.json",
)


class Trainee:
    """``model`` is the transformers model, with the LoRA layers inside if there is a rank."""

    def __init__(self, name: str, setup: Setup, rank: int | None, device: Any) -> None:
        try:
            self.model = loading.load_model(name, dtype="auto")
            self._tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except Exception as error:  # transformers passes on the hub's and safetensors' errors
            raise CallwrightError(
                f"{name} cannot be loaded as a language model: {first_line(error)}."
            ) from error
        self._name, self._setup, self._stored_as = name, setup, self.model.dtype
        self._tokenizer.chat_template = setup.saved_templates()
        self.precision = compute_precision(loading.find_hardware(), lora=bool(rank))
        # Steps of a full fine-tune are too small for 16-bit weights to take.
        _cast(self.model, self.precision if rank else torch.float32)
        self.model.to(device)
        self._adapted: Any = self._with_lora(rank) if rank else None
        if not rank:
            self.model.requires_grad_(False)
            for part in (self.model.get_decoder(), self.model.get_output_embeddings()):
                part.requires_grad_(True)
        self.weights = [weight for weight in self.model.parameters() if weight.requires_grad]

    def _with_lora(self, rank: int) -> Any:
        """On every linear layer of the language model: not its output, nor a vision tower."""
        decoder = set(self.model.get_decoder().modules())
        layers = {
            name: module in decoder
            for name, module in self.model.named_modules()
            if isinstance(module, torch.nn.Linear | Conv1D)
            and module is not self.model.get_output_embeddings()
        }
        targets = "all-linear" if all(layers.values()) else [n for n in layers if layers[n]]
        config = peft.LoraConfig(
            r=rank, lora_alpha=2 * rank, target_modules=targets, task_type="CAUSAL_LM"
        )
        return peft.get_peft_model(self.model, config)

    def write_checkpoint(self, folder: Path) -> None:
        """A folder that ``eval --model`` can run."""
        (self._adapted or self.model).save_pretrained(folder, **self._saving())
        self._tokenizer.save_pretrained(folder)

    def read_checkpoint(self, folder: Path) -> None:
        if self._adapted:
            saved = load_file(folder / "adapter_model.safetensors")
            if peft.set_peft_model_state_dict(self._adapted, saved).unexpected_keys:
                raise CallwrightError(f"{folder} does not fit {self._name}. Name a new folder.")
        else:
            self.model.load_state_dict(loading.load_model(folder, dtype="auto").state_dict())

    def save(self, folder: Path, adapter: Path) -> None:
        """Write the merged model, and the adapter by itself."""
        model = self.model
        known = model.generation_config.eos_token_id
        known = [known] if isinstance(known, int) else known or []
        stops = list(dict.fromkeys([*_stop_tokens(self._setup), *known]))
        model.generation_config.eos_token_id = stops or None
        if self._adapted:
            self.write_checkpoint(adapter)
            model.generation_config.save_pretrained(adapter)
            (adapter / "README.md").unlink(missing_ok=True)  # PEFT's blank form
            model = self._merged()
        _cast(model, self._stored_as)
        model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)
        if model.config.get_text_config() is not model.config:
            for name in _PROCESSOR_FILES:
                if file := fetch(self._name, name):
                    shutil.copyfile(file, folder / name)
        # safetensors leaves a file to its owner alone, and a server may run as another user.
        for file in (*folder.glob("*.safetensors"), *adapter.glob("*.safetensors")):
            shutil.copymode(folder / "config.json", file)

    def _merged(self) -> Any:
        for layer in (each for each in self.model.modules() if isinstance(each, Linear)):
            _cast(layer.base_layer, self._stored_as)
        return merge_adapter(self._adapted)

    def _saving(self) -> dict[str, Any]:
        return {"save_embedding_layers": False} if self._adapted else {}


def compute_precision(hardware: loading.Hardware, *, lora: bool) -> Any:
    """The type of the matrix products, and of the base weights under LoRA."""
    if hardware.device == "mps":
        return torch.bfloat16 if lora else torch.float32
    if hardware.bfloat16:
        return torch.bfloat16
    return torch.float16 if hardware.device == "cuda" else torch.float32


def _cast(model: Any, dtype: Any) -> None:
    """Weights only: ``model.to`` would also round buffers such as the rotary frequencies."""
    for weight in model.parameters():
        if weight.is_floating_point():
            weight.data = weight.data.to(dtype, copy=True)


def _stop_tokens(setup: Setup) -> list[int]:
    """The ids with which the model was taught to end a turn."""
    endings = dict.fromkeys((setup.endings.text.token, setup.endings.calls.token))
    return [setup.vocabulary.encode(token)[-1] for token in endings if setup.vocabulary.has(token)]
