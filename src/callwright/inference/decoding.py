"""Writes replies for a batch of prompts. Unlike ``generate``, it drops each as it finishes."""

import threading
from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any

import numpy as np
import torch

from callwright.errors import first_line
from callwright.heap import reuse_tensors
from callwright.inference.attention import (
    NO_PREFIX,
    DecodingCache,
    Ids,
    Prefix,
    PrefixTree,
    cache_prefix,
    common_length,
    enable_sharing,
    in_tree_order,
)
from callwright.inference.loading import load_for_inference
from callwright.inference.prompting import Prompt, Sampling
from callwright.inference.weights import Weights
from callwright.models.endpoint import RequestError, StopRunError

_TOKENS_A_PASS = 2048


class Decoder:
    """The weights on the best device, which are loaded when they are first needed.

    Tokens that prompts share are computed once, unless ``share`` is false or the model's
    architecture does not allow it.
    """

    def __init__(self, weights: Weights, *, share: bool = True) -> None:
        self._weights, self._share = weights, share
        self._model: Any = None
        self._prefix = NO_PREFIX
        self._lock = threading.Lock()
        reuse_tensors()

    def shares(self) -> bool:
        """Whether prompts share their prefix. This loads the weights."""
        with self._lock:
            if self._model is None:
                self._load()
        return self._share

    def write(
        self,
        prompts: Sequence[Prompt],
        sampling: Sampling,
        has_ended: Callable[[list[int]], bool],
        abandoned: threading.Event,
    ) -> list[list[int] | RequestError]:
        """Each reply's tokens, with its end token. A batch too large for the GPU is halved."""
        self.shares()
        try:
            with self._lock, torch.inference_mode():
                return [*self._write(prompts, sampling, has_ended, abandoned)]
        except torch.OutOfMemoryError:
            if len(prompts) == 1:
                return [RequestError(f"out of memory on {len(prompts[0].ids):,} tokens of prompt")]
        halves = prompts[: len(prompts) // 2], prompts[len(prompts) // 2 :]
        return [out for half in halves for out in self.write(half, sampling, has_ended, abandoned)]

    def _load(self) -> None:
        try:
            model = load_for_inference(self._weights)
            if "cache" not in signature(model.forward).parameters:
                raise ValueError(f"{type(model).__name__} cannot go on from a cache")
        except Exception as error:  # each library and each kind of weight file has its own errors
            raise StopRunError(
                f"{self._weights.adapter or self._weights.base} cannot be loaded: "
                f"{first_line(error)}. Check the folder, or serve the model and pass --base-url."
            ) from error
        self._model, self._share = model, self._share and enable_sharing(model) is None

    def _write(
        self,
        prompts: Sequence[Prompt],
        sampling: Sampling,
        has_ended: Callable[[list[int]], bool],
        abandoned: threading.Event,
    ) -> list[list[int]]:
        model, sequences = self._model, [np.array(prompt.ids, np.int32) for prompt in prompts]
        highest = max(int(ids.max()) for ids in sequences)
        if highest >= model.get_input_embeddings().num_embeddings:
            raise StopRunError(
                f"{self._weights.tokenizer}: the tokenizer has a token ({highest}) that the "
                "weights lack. Save the model with the tokenizer that it was trained with."
            )
        cache: DecodingCache | _StockCache
        if self._share:
            size = min(min(common_length(sequences[0], ids), len(ids) - 1) for ids in sequences)
            self._prefix = cache_prefix(model, sequences[0][:size], self._prefix)
            cache = DecodingCache(self._prefix, list(map(len, sequences)))
            logits = _read_prompts(model, sequences, self._prefix, cache, abandoned)
        else:
            logits = (cache := _StockCache(sequences)).read_prompts(model)
        draws = [torch.Generator().manual_seed(prompt.seed) for prompt in prompts]
        replies: list[list[int]] = [[] for _ in prompts]
        live = list(range(len(prompts)))
        while not abandoned.is_set():
            chosen = _choose(logits, sampling, [draws[row] for row in live])
            going = []
            for place, (row, token) in enumerate(zip(live, chosen.tolist(), strict=True)):
                replies[row].append(token)
                if len(replies[row]) < prompts[row].room and not has_ended(replies[row]):
                    going.append(place)
            if not going:
                break
            if len(going) < len(live):
                going = cache.keep(going)
                live, chosen = [live[place] for place in going], chosen[going]
            logits = cache.logits(model, chosen)
        return replies


def _read_prompts(
    model: Any,
    prompts: Sequence[Ids],
    prefix: Prefix,
    cache: DecodingCache,
    abandoned: threading.Event,
) -> Any:
    """Fill the cache in passes of bounded size, and return each prompt's last logits."""
    passes, size = [list[int]()], 0
    for row, shared in in_tree_order(prompts):
        if size > _TOKENS_A_PASS and shared - len(prefix.ids) < len(prompts[row]) - shared:
            passes, size = [*passes, []], 0
        passes[-1].append(row)
        size += len(prompts[row]) - max(shared, len(prefix.ids))
    last: dict[int, Any] = {}
    for rows in passes:
        if abandoned.is_set():
            return None
        tree = PrefixTree([prompts[row] for row in rows], prefix, keep=True)
        logits = tree.logits(model, torch.stack([places[-1] for places in tree.places]))
        cache.fill(rows, tree)
        last |= dict(zip(rows, logits, strict=True))
    return torch.stack([last[row] for row in range(len(prompts))])


class _StockCache:
    """As ``DecodingCache``, through the model's own cache, for prompts padded on the left."""

    def __init__(self, prompts: Sequence[Ids]) -> None:
        width = max(map(len, prompts))
        pads = [width - len(ids) for ids in prompts]
        padded = [np.pad(ids, (pad, 0)) for ids, pad in zip(prompts, pads, strict=True)]
        self._prompts = torch.from_numpy(np.stack(padded)).long()
        self._mask = (torch.arange(width) >= torch.tensor(pads)[:, None]).long()
        self._cache: Any = None

    def read_prompts(self, model: Any) -> Any:
        return self._run(model, self._prompts)

    def logits(self, model: Any, tokens: Any) -> Any:
        self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        return self._run(model, tokens[:, None])

    def keep(self, rows: list[int]) -> list[int]:
        self._mask = self._mask[rows]
        self._cache.reorder_cache(torch.tensor(rows))  # the one selection that every cache has
        return rows

    def _run(self, model: Any, ids: Any) -> Any:
        positions = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        can_skip = "logits_to_keep" in signature(model.forward).parameters
        out = model(
            input_ids=ids.to(model.device),
            attention_mask=self._mask.to(model.device),
            position_ids=positions.to(model.device),
            cache=self._cache,
            use_cache=True,
            **({"logits_to_keep": 1} if can_skip else {}),
        )
        self._cache = out.cache
        return out.logits[:, -1]


def _choose(logits: Any, sampling: Sampling, draws: Sequence[Any]) -> Any:
    """Each row draws from a generator of its own, so that its batch does not change its luck."""
    if not sampling.temperature:
        return logits.max(-1).indices  # three times as fast as argmax on a CPU
    odds, tokens = (logits.float() / sampling.temperature).softmax(-1).sort(descending=True)
    odds = odds[:, : sampling.top_k or None]
    total = odds.cumsum(-1)
    total = (odds * (total - odds < sampling.top_p * total[:, -1:])).cumsum(-1)
    luck = torch.stack([torch.rand(1, generator=draw) for draw in draws]).to(total.device)
    return tokens.gather(1, torch.searchsorted(total, luck * total[:, -1:]))[:, 0]
