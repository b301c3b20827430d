"""Where a local model's files are, and what tells its weights from any others."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import xxhash

from callwright import progress
from callwright.errors import CallwrightError, first_line
from callwright.files.hub import quiet_hub
from callwright.render.checkpoint import read_text

_CONFIG, _ADAPTER = "config.json", "adapter_config.json"
_PATTERNS = ("*.safetensors", "*model*.bin")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_NEEDED = ["*.json", "*.jinja", "*.safetensors"]
# Repositories often hold the weights a second time, for other runtimes.
_UNUSED = ["onnx/*", "original/*", "consolidated*"]
_BLOCK = 1 << 22


@dataclass(frozen=True, slots=True)
class Weights:
    base: Path
    adapter: Path | None = None

    @property
    def tokenizer(self) -> Path:
        """The folder with the tokenizer. An adapter need not have its own."""
        own = self.adapter and (self.adapter / "tokenizer.json").is_file()
        return self.adapter if own and self.adapter else self.base

    def identity(self) -> str:
        """A hash of every byte of the weights, wherever they lie."""
        hashed = xxhash.xxh3_128()
        for folder, config in ((self.base, _CONFIG), (self.adapter, _ADAPTER)):
            for path in (folder / config, *_files(folder)) if folder else ():
                with path.open("rb") as file:
                    while block := file.read(_BLOCK):
                        hashed.update(block)
        return hashed.hexdigest()


def find_weights(name: str) -> Weights:
    """A folder, or a hub model, which is downloaded unless it is already on this machine."""
    folder = _folder(name)
    if folder is None:
        raise CallwrightError(
            f'"{name}" is not a model\'s folder, nor a hub name such as OWNER/MODEL. For a served '
            "model, add --base-url."
        )
    if not (folder / _ADAPTER).is_file():
        return Weights(_whole(folder, _CONFIG))
    try:
        named = str(json.loads(read_text(folder / _ADAPTER))["base_model_name_or_path"])
    except (ValueError, LookupError, TypeError):
        raise CallwrightError(f"{folder / _ADAPTER} does not name a base model.") from None
    if (base := _folder(named)) is None:
        raise CallwrightError(
            f'{name} is an adapter for "{named}", which is neither a folder nor a hub name. '
            f"Correct base_model_name_or_path in {folder / _ADAPTER}."
        )
    return Weights(_whole(base, _CONFIG), _whole(folder, _ADAPTER))


def _folder(name: str) -> Path | None:
    if Path(name).is_dir():
        return Path(name)
    if not _HUB_NAME.fullmatch(name) or Path(name).parent.is_dir():  # a mistyped path stays here
        return None
    hub = quiet_hub()
    cached = (hub.try_to_load_from_cache(name, file) for file in (_ADAPTER, _CONFIG))
    folder = next((Path(path).parent for path in cached if isinstance(path, str)), None)
    if folder and _is_complete(folder):
        return folder
    try:
        progress.announce(f"downloading {name}")
        return Path(hub.snapshot_download(name, allow_patterns=_NEEDED, ignore_patterns=_UNUSED))
    except Exception as error:  # the hub client passes on its HTTP library's errors
        raise CallwrightError(
            f'"{name}" is no folder, and could not be fetched from the hub: {first_line(error)}. '
            "For a served model, add --base-url. If the model is gated or private, set HF_TOKEN."
        ) from error


def _is_complete(folder: Path) -> bool:
    """Whether the hub's cache has all shards, and not only the tokenizer's files."""
    index = folder / "model.safetensors.index.json"
    shards = json.loads(read_text(index))["weight_map"].values() if index.is_file() else ()
    return bool(_files(folder)) and all((folder / shard).is_file() for shard in shards)


def _whole(folder: Path, config: str) -> Path:
    if not (folder / config).is_file() or not _files(folder):
        if (folder / "training.json").is_file():
            raise CallwrightError(
                f"{folder} holds a training run that has not finished. Let it end, or run the "
                "same train command to resume it."
            )
        if (folder / "tune.json").is_file():
            raise CallwrightError(f"{folder} is a folder of tune. Its model is {folder / 'model'}.")
        raise CallwrightError(
            f"{folder} lacks {config} or the weights. Name a folder that train or "
            "save_pretrained wrote."
        )
    return folder


def _files(folder: Path) -> list[Path]:
    """The files that transformers would load: it prefers safetensors."""
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in _PATTERNS)), [])
