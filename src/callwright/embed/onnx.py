"""A sentence-embedding model in ONNX form, from a folder or from the Hugging Face hub."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from callwright.embed.vectors import Vectors, unit
from callwright.errors import CallwrightError, first_line, require

_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
_BATCH = 32
_MOST_TOKENS = 256
_REMEDY = "Name an ONNX export of a sentence embedder."


class OnnxEmbedder:
    """Takes the model's own sentence vector if it has one, else pools its token vectors."""

    def __init__(self, name: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        runtime = require("onnxruntime", "onnx", f'The embedder "{name}"')
        runtime.disable_telemetry_events()
        from tokenizers import Tokenizer

        self._name = name
        model = next(filter(None, (_fetch(name, file) for file in _MODEL_FILES)), None)
        if model is None or (vocabulary := _fetch(name, "tokenizer.json")) is None:
            raise CallwrightError(
                f"{name}: an embedder needs tokenizer.json and {' or '.join(_MODEL_FILES)}. "
                "Name an ONNX export, such as Xenova/all-MiniLM-L6-v2."
            )
        # Weights beyond 2 GB lie in a second file, which the runtime looks for by itself.
        _fetch(name, f"{_MODEL_FILES[0]}_data")
        pooling = _fetch(name, "1_Pooling/config.json")
        options = runtime.SessionOptions()
        threads = os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
        try:
            modes = json.loads(pooling.read_bytes()) if pooling else {}
            self._first_token = bool(modes.get("pooling_mode_cls_token"))
            self._tokenizer = Tokenizer.from_file(str(vocabulary))
            self._session = runtime.InferenceSession(str(model), options, ["CPUExecutionProvider"])
        except Exception as error:  # neither library has a base class for its errors
            raise CallwrightError(
                f"{name}: cannot load the embedder: {error}. {_REMEDY}"
            ) from error
        padding = self._tokenizer.padding or {}
        self._tokenizer.enable_padding(pad_id=padding.get("pad_id", 0))
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def embed(self, texts: Sequence[str]) -> Vectors:
        if not texts:
            return self.embed([""])[:0]
        # Texts of like length share a batch, so that little of it is padding.
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        batches = (order[start : start + _BATCH] for start in range(0, len(order), _BATCH))
        rows = np.concatenate([self._run([texts[index] for index in batch]) for batch in batches])
        return unit(rows[np.argsort(order)])

    def _run(self, texts: list[str]) -> Vectors:
        encoded = self._tokenizer.encode_batch(texts)
        ids = np.array([each.ids for each in encoded], np.int64)
        mask = np.array([each.attention_mask for each in encoded], np.int64)
        known = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        try:
            feed = {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
            (states,) = self._session.run([self._output], feed)
        except Exception as error:
            raise CallwrightError(
                f"{self._name}: not an embedding model: {error!r}. {_REMEDY}"
            ) from error
        if states.ndim == 3:
            states = states[:, 0] if self._first_token else (states * mask[..., None]).sum(axis=1)
        return np.asarray(states, np.float32)


def _fetch(name: str, file: str) -> Path | None:
    """One of the model's files, if it has it."""
    if Path(name).is_dir():
        return Path(name, file) if Path(name, file).is_file() else None
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return Path(hf_hub_download(name, file))
    except EntryNotFoundError as error:
        # Offline, the cache cannot tell a file that is absent from one that was never fetched.
        if file == "tokenizer.json" and isinstance(error, FileNotFoundError):
            raise _unreachable(name, error) from error
        return None
    except Exception as error:  # the hub client passes on its HTTP library's errors
        raise _unreachable(name, error) from error


def _unreachable(name: str, error: Exception) -> CallwrightError:
    return CallwrightError(
        f'The embedder "{name}" is not a folder, and could not be fetched from the hub: '
        f"{first_line(error)}. Check the name, or leave it out to use the offline default."
    )
