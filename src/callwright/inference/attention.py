"""Attention that computes the tokens which sequences share only once.

A model that ``enable_sharing`` has accepted takes a ``context`` with each forward pass. The context
says which keys each query sees: a ``PrefixTree`` for whole sequences, and a ``DecodingCache`` for
the next token of many replies. Import this module only once torch is known to be installed.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

Ids = NDArray[np.int32]
Layers = dict[int, tuple[Any, Any]]
"""Keys and values by layer, each of shape (1, heads, tokens, width)."""

_IMPLEMENTATION = "callwright_shared_prefix"
_PLAIN_LAYERS = {"attention", "full_attention", "sliding_attention"}
# What some models add to plain scaled dot-product attention.
_EXTRA_TERMS = ("softcap", "s_aux", "position_bias")
# Unfused attention holds a score for each query and key. It is used for rows of up to this many
# tokens of their own, and in training for up to this many pairs of a token and a prefix's token.
_MOST_UNFUSED_TOKENS = 512
_MOST_SCORES_KEPT = 2_500_000
_EXTRA_WIDTH = 8
_SPARE_TOKENS = 32
_PROBES = ([1, 2, 3, 4, 5, 6], [1, 2, 3, 9, 8, 7, 6, 5])


@dataclass(frozen=True, slots=True)
class Prefix:
    """The KV cache of the tokens with which several sequences begin."""

    ids: Ids
    layers: Layers
    _widened: Layers = field(default_factory=dict)

    def join(self, layer: int, query: Any, own: Any, total: Any, mask: Any = None) -> Any:
        """Attention over the prefix and each query's own keys, given that over the latter.

        ``own`` is that attention, and ``total`` the log of its softmax's denominator. One more key
        stands for all own keys: its score is ``total``, and its value shows the weight that it got.
        So all queries go over the prefix in one product, and it is never copied. Shapes are
        (1, key heads, queries, width), and the queries are scaled.
        """
        if layer not in self._widened:
            keys, values = (pad(each, (0, _EXTRA_WIDTH, 0, 1)) for each in self.layers[layer])
            keys[:, :, -1, -2:] = values[:, :, -1, -1] = 1
            self._widened[layer] = keys, values
        keys, values = self._widened[layer]
        rounded = total.to(query.dtype)  # the score goes in as two terms, as 16 bits are too coarse
        terms = torch.cat([rounded, (total - rounded).to(query.dtype)], -1)
        query = torch.cat([query, pad(terms, (_EXTRA_WIDTH - 2, 0))], -1)
        if query.requires_grad:  # the fused kernel would also work out the keys' unused gradients
            out = (query @ keys.mT).softmax(-1) @ values
        else:
            out = scaled_dot_product_attention(query, keys, values, mask, scale=1)
        return out[..., :-_EXTRA_WIDTH] + out[..., -1:] * own


NO_PREFIX = Prefix(np.empty(0, np.int32), {})


class Context(Protocol):
    def attend(
        self, layer: int, query: Any, key: Any, value: Any, scale: float, window: int | None
    ) -> Any: ...


def common_length(first: Ids, second: Ids) -> int:
    """How many tokens two sequences begin with alike."""
    size = min(len(first), len(second))
    differing = np.flatnonzero(first[:size] != second[:size])
    return int(differing[0]) if len(differing) else size


def in_tree_order(sequences: Sequence[Ids]) -> Iterator[tuple[int, int]]:
    """The index of each sequence in sorted order, and what it shares with the one before."""
    last = NO_PREFIX.ids
    for index in sorted(range(len(sequences)), key=lambda i: sequences[i].astype(">i4").tobytes()):
        yield index, common_length(last, sequences[index])
        last = sequences[index]


class PrefixTree:
    """Sequences packed into one row, in which each shared token stands once.

    Every token keeps its own position and sees only its own sequence, so the logits are those of
    the plain forward pass. All sequences must begin with ``prefix``, which is not computed again.
    """

    def __init__(
        self, sequences: Sequence[Ids], prefix: Prefix = NO_PREFIX, *, keep: bool = False
    ) -> None:
        self.start = len(prefix.ids)
        self.places: list[Any] = [None] * len(sequences)
        """For each sequence, where its tokens after the prefix stand in the row."""
        self.kept: Layers = {}
        """The keys and values of the row, if ``keep`` asks for them."""
        self._prefix, self._keep = prefix, keep
        self._branches: list[tuple[int, Any]] = []
        self._masks: dict[tuple[int, int, int | None], Any] = {}
        tails = [sequence[self.start :] for sequence in sequences]
        ids, positions, places, size = [], [], torch.arange(0), 0
        for index, shared in in_tree_order(tails):
            new = len(tails[index]) - shared
            places = torch.cat([places[:shared], torch.arange(size, size + new)])
            self.places[index], size = places, size + new
            if new:
                ids.append(tails[index][shared:])
                positions.append(self.start + torch.arange(shared, shared + new))
                self._branches.append((new, places))
        self._ids = torch.from_numpy(np.concatenate(ids)).long()
        self._positions = torch.cat(positions)

    def logits(self, model: Any, places: Any) -> Any:
        """Run the model, and return the logits at ``places`` of the row."""
        return model(
            input_ids=self._ids[None].to(model.device),
            position_ids=self._positions[None].to(model.device),
            logits_to_keep=places.to(model.device),
            use_cache=False,
            context=self,
        ).logits.squeeze(0)

    def attend(
        self, layer: int, query: Any, key: Any, value: Any, scale: float, window: int | None
    ) -> Any:
        if self._keep:
            self.kept[layer] = key, value
        branches = [
            (asked, *(each.index_select(2, places.to(each.device)) for each in (key, value)))
            for asked, (_, places) in zip(
                query.split([new for new, _ in self._branches], 2), self._branches, strict=True
            )
        ]
        if not self._joins_prefix(query, window):
            fused = partial(self._fused, layer, scale=scale, window=window)
            return torch.cat([fused(*branch) for branch in branches], 2)
        parts = [
            _unfused(
                asked.unflatten(1, (key.shape[1], -1)) * scale,
                keys[:, :, None],
                values[:, :, None],
                self._mask(asked, keys.shape[2], None),
            )
            for asked, keys, values in branches
        ]
        own, total = (torch.cat(each, 3).flatten(2, 3) for each in zip(*parts, strict=True))
        folded = query.reshape(1, key.shape[1], -1, query.shape[3]) * scale
        return self._prefix.join(layer, folded, own, total).reshape(*query.shape[:3], -1)

    def _joins_prefix(self, query: Any, window: int | None) -> bool:
        """Whether to attend to the prefix apart, which is about twice as fast on a CPU."""
        longest = max(len(places) for _, places in self._branches)
        kept = self.start * len(self._ids) if query.requires_grad else 0
        return (
            bool(self.start and query.is_cpu)
            and (window is None or self.start + longest <= window)
            and longest <= _MOST_UNFUSED_TOKENS
            and kept <= _MOST_SCORES_KEPT
        )

    def _fused(
        self, layer: int, query: Any, key: Any, value: Any, scale: float, window: int | None
    ) -> Any:
        """Causal attention in which the queries are the last tokens of the keys."""
        if self.start:
            shared = self._prefix.layers[layer]
            key, value = torch.cat([shared[0], key], 2), torch.cat([shared[1], value], 2)
        size, groups = key.shape[2], query.shape[1] // key.shape[1]
        key, value = (each.repeat_interleave(groups, 1) for each in (key, value))
        if query.shape[2] == size and (window is None or size <= window):
            return scaled_dot_product_attention(query, key, value, is_causal=True, scale=scale)
        mask = self._mask(query, size, window)
        return scaled_dot_product_attention(query, key, value, mask, scale=scale)

    def _mask(self, query: Any, size: int, window: int | None) -> Any:
        """For queries that are the last of ``size`` tokens."""
        if (shape := (query.shape[2], size, window)) not in self._masks:
            distance = torch.arange(size - query.shape[2], size)[:, None] - torch.arange(size)
            self._masks[shape] = _mask(distance, window, query.dtype).to(query.device)
        return self._masks[shape].to(query.device)


@torch.no_grad()  # type: ignore[untyped-decorator]
def cache_prefix(model: Any, ids: Ids, earlier: Prefix = NO_PREFIX) -> Prefix:
    """The KV cache of ``ids``. What they share with ``earlier`` is not computed again."""
    size = common_length(ids, earlier.ids)
    layers = {at: (k[:, :, :size], v[:, :, :size]) for at, (k, v) in earlier.layers.items()}
    if size == len(ids):
        return Prefix(ids, layers)
    tree = PrefixTree([ids], Prefix(ids[:size], layers), keep=True)
    tree.logits(model, tree.places[0][-1:])
    if not size:
        return Prefix(ids, tree.kept)
    joined = {
        at: (torch.cat([layers[at][0], key], 2), torch.cat([layers[at][1], value], 2))
        for at, (key, value) in tree.kept.items()
    }
    return Prefix(ids, joined)


class DecodingCache:
    """The KV cache of a batch of replies: one copy of the prefix, and then a row for each.

    Rows are padded on the left and written in place, with spare room on the right.
    """

    def __init__(self, prefix: Prefix, lengths: Sequence[int]) -> None:
        self._prefix = prefix
        self._lengths = torch.tensor(lengths)
        self._used = max(lengths) - len(prefix.ids)
        self._layers: dict[int, list[Any]] = {}
        self._masks: dict[int | None, tuple[Any, Any]] = {}

    def fill(self, rows: Sequence[int], tree: PrefixTree) -> None:
        """Take the keys and values of the prompts ``rows``, from a tree that has been run."""
        for layer, pair in tree.kept.items():
            if layer not in self._layers:
                shape = (len(self._lengths), pair[0].shape[1], self._used + _SPARE_TOKENS)
                self._layers[layer] = [each.new_zeros(*shape, each.shape[3]) for each in pair]
            for room, packed in zip(self._layers[layer], pair, strict=True):
                for row, places in zip(rows, tree.places, strict=True):
                    room[row, :, self._used - len(places) : self._used] = packed[0, :, places]

    def logits(self, model: Any, tokens: Any) -> Any:
        """Append a token to each row, and return the logits of the next."""
        self._masks.clear()
        out = model(
            input_ids=tokens[:, None].to(model.device),
            position_ids=self._lengths[:, None].to(model.device),
            use_cache=False,
            context=self,
        )
        self._lengths, self._used = self._lengths + 1, self._used + 1
        return out.logits[:, -1]

    def keep(self, rows: Sequence[int]) -> list[int]:
        """Drop all other rows. The last rows move into the gaps, and the new order is returned."""
        staying, spare = set(rows), [row for row in rows if row >= len(rows)]
        order = [place if place in staying else spare.pop() for place in range(len(rows))]
        for rooms in self._layers.values():
            for side, room in enumerate(rooms):
                for place, row in enumerate(order):
                    if place != row:
                        room[place] = room[row]
                rooms[side] = room[: len(order)]
        self._lengths = self._lengths[order]
        return order

    def attend(
        self, layer: int, query: Any, key: Any, value: Any, scale: float, window: int | None
    ) -> Any:
        rooms, start = self._layers[layer], len(self._prefix.ids)
        for side, new in enumerate((key, value)):
            if rooms[side].shape[2] == self._used:
                rooms[side] = pad(rooms[side], (0, 0, 0, _SPARE_TOKENS))
            rooms[side][:, :, self._used] = new[:, :, 0]
        keys, values = rooms  # whole and masked, as a matrix product would copy a slice
        rows, heads, _, width = query.shape
        asked = query.reshape(rows, keys.shape[1], -1, width) * scale
        own_mask, prefix_mask = self._masks_for(window, asked, keys.shape[2])
        out, total = _unfused(asked, keys, values, own_mask.to(query.device))
        if start:
            asked, out, total = (x.transpose(0, 1).flatten(1, 2)[None] for x in (asked, out, total))
            mask = None if prefix_mask is None else prefix_mask.to(query.device)
            joined = self._prefix.join(layer, asked, out, total, mask)
            out = joined[0].unflatten(1, (rows, -1)).transpose(0, 1)
        return out.reshape(rows, heads, 1, -1)

    def _masks_for(self, window: int | None, query: Any, own: int) -> tuple[Any, Any]:
        """That of each row's own keys, and that of the prefix's if there is a window."""
        if window not in self._masks:
            start, lengths = len(self._prefix.ids), self._lengths[:, None]
            back = (self._used - torch.arange(own)).expand(len(lengths), -1)
            back = back.masked_fill(back > lengths - start, -1)  # padding
            on_prefix = None
            if window is not None:
                distance = pad(lengths - torch.arange(start), (0, 1))
                on_prefix = _mask(distance, window, query.dtype)
                on_prefix = on_prefix.repeat_interleave(query.shape[2], 0)
            self._masks[window] = _mask(back, window, query.dtype)[:, None, None], on_prefix
        return self._masks[window]


def _unfused(query: Any, key: Any, value: Any, mask: Any) -> tuple[Any, Any]:
    """Attention for scaled queries, and the log of its softmax's denominator."""
    scores = (query @ key.mT + mask).float()
    return scores.softmax(-1).to(value.dtype) @ value, scores.logsumexp(-1, keepdim=True)


def _mask(distance: Any, window: int | None, dtype: Any) -> Any:
    """An additive mask, from how far each key lies behind its query."""
    hidden = distance < 0 if window is None else (distance < 0) | (distance >= window)
    return torch.zeros(distance.shape, dtype=dtype).masked_fill_(hidden, -torch.inf)


def _attention(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **given: Any
) -> tuple[Any, None]:
    """The function that transformers calls in each attention layer."""
    if any(given.get(term) is not None for term in _EXTRA_TERMS):
        raise NotImplementedError
    context: Context = given["context"]
    window = getattr(module.config, "sliding_window", None)
    if types := getattr(module.config, "layer_types", None):
        window = window if types[module.layer_idx] == "sliding_attention" else None
    scale = given.get("scaling") or query.shape[-1] ** -0.5
    # Under autocast, rotary embeddings leave the queries and keys in float32.
    query, key = query.to(value.dtype), key.to(value.dtype)
    out = context.attend(module.layer_idx, query, key, value, scale, window)
    return out.transpose(1, 2).contiguous(), None


def enable_sharing(model: Any) -> str | None:
    """Switch the model to this module's attention, or leave it as it is and return why not."""
    config = model.config.get_text_config()
    if others := set(getattr(config, "layer_types", None) or ()) - _PLAIN_LAYERS:
        return f"it has layers of type {min(others)}"
    if any(name in str(getattr(config, "rope_parameters", "")) for name in ("dynamic", "longrope")):
        return "its position embeddings change with the length of the input"
    if getattr(config, "attention_dropout", 0):
        return "its attention has dropout"
    stock = config._attn_implementation  # transformers has a public setter for this, and no getter
    with suppress(Exception):  # each architecture that cannot take the context fails in its own way
        if _sharing_keeps_logits(model):
            return None
    model.get_decoder().set_attn_implementation(stock)
    return "its attention is not plain scaled dot-product attention"


@torch.no_grad()  # type: ignore[untyped-decorator]
def _sharing_keeps_logits(model: Any) -> bool:
    """Switch the attention, and compare the logits of a short probe with those from before.

    How far rounding moves them depends on the model. The allowance therefore grows with the gap
    between two of transformers' own implementations.
    """
    config, decoder = model.config.get_text_config(), model.get_decoder()
    # The first tokens of a vocabulary are often special, and rounding moves their logits most.
    probes = [np.array(ids, np.int32) + config.vocab_size // 4 for ids in _PROBES]
    ids = torch.tensor(probes[1][None], device=model.device).long()
    expected = model(input_ids=ids, use_cache=False).logits[0, 2:].float()

    def error(logits: Any) -> float:
        return float((logits.float() - expected).norm() / expected.norm())

    decoder.set_attn_implementation("eager")
    rounding = error(model(input_ids=ids, use_cache=False).logits[0, 2:])
    allowed = (1e-4 if model.dtype == torch.float32 else 5e-2) + 2 * rounding
    decoder.set_attn_implementation(_IMPLEMENTATION)
    tree = PrefixTree(probes, prefix := cache_prefix(model, probes[0][:2]))
    every_layer = len(prefix.layers) == config.num_hidden_layers
    return every_layer and error(tree.logits(model, tree.places[1])) < allowed


AttentionInterface.register(_IMPLEMENTATION, _attention)
