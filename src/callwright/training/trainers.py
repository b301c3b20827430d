"""TRL's trainers, given tokens that are already checked and ordered."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import torch
from torch.utils.data import SequentialSampler
from trl import DPOTrainer, SFTTrainer

from callwright.record import Json
from callwright.render.samples import IGNORED
from callwright.training.examples import Example, Tokens

Batch = dict[str, Any]

_TIE = 1e-6


def sft_batch(examples: Sequence[Example], pad: int, rows: Sequence[Json]) -> Batch:
    """``rows`` are those of the dataset, each an ``index`` into ``examples``."""
    chosen = [examples[row["index"]] for row in rows]
    ids, attended, trained = _padded([example.sides[0] for example in chosen], pad)
    call_tokens = torch.full_like(ids, IGNORED)
    for number, example in enumerate(chosen):
        for fork in example.forks:
            call_tokens[number, fork.position] = fork.call_token
    labels = ids.masked_fill(~trained, IGNORED)
    return {"input_ids": ids, "attention_mask": attended, "labels": labels, "calls": call_tokens}


def dpo_batch(examples: Sequence[Example], pad: int, rows: Sequence[Json]) -> Batch:
    """All chosen sides and then all rejected ones, as TRL lays them out."""
    sides = [examples[row["index"]].sides[side] for side in (0, 1) for row in rows]
    ids, attended, trained = _padded(sides, pad)
    return {"input_ids": ids, "attention_mask": attended, "completion_mask": trained.long()}


def _padded(sides: Sequence[Tokens], pad: int) -> tuple[Any, Any, Any]:
    ids = torch.full((len(sides), max(len(side.ids) for side in sides)), pad)
    attended, trained = torch.zeros_like(ids), torch.zeros_like(ids, dtype=torch.bool)
    for row, side in enumerate(sides):
        ids[row, : len(side.ids)] = torch.tensor(side.ids)
        attended[row, : len(side.ids)] = 1
        trained[row, : len(side.ids)] = torch.tensor(side.trained)
    return ids, attended, trained


class _AsGiven:
    def _prepare_dataset(self, dataset: Any, *_: Any, **__: Any) -> Any:
        return dataset

    def _get_train_sampler(self, dataset: Any) -> Any:
        return SequentialSampler(dataset)

    def _send_telemetry(self) -> None:
        pass

    def create_model_card(self, *_: Any, **__: Any) -> None:
        """TRL writes one beside each checkpoint. Ours is written at the end."""


class Dpo(_AsGiven, DPOTrainer):  # type: ignore[misc]
    pass


class Sft(_AsGiven, SFTTrainer):  # type: ignore[misc]
    """Cross-entropy, plus a weighted loss on each turn's choice between calling and not.

    The choice is scored as a yes or no on the token that opens a call, against all others
    together. Against only the likeliest other, the model would learn to raise any token at all.
    """

    loss_is_scaled_for_ga = True

    def __init__(self, *, extra: tuple[float, float], model: Any, **rest: Any) -> None:
        """``extra`` is the added weight of a choice not to call, and of a choice to call."""
        self._extra = extra
        self._keeps_logits = "logits_to_keep" in signature(model.forward).parameters
        self.leads: tuple[Any, ...] = ((), ())
        """How far a call was ahead in val's turns that do not call, and in those that do."""
        super().__init__(model=model, compute_metrics=self._scores, **rest)

    def _get_num_items_in_batch(self, batches: list[Batch], device: Any) -> Any:
        count = sum(int((batch["labels"] != IGNORED).sum()) for batch in batches)
        return self.accelerator.reduce(torch.tensor(float(count), device=device), "mean")

    def compute_loss(
        self,
        model: Any,
        inputs: Batch,
        return_outputs: bool = False,
        num_items_in_batch: Any = None,
    ) -> Any:
        logits, labels, call_tokens = self._trained(model, inputs)
        loss = torch.nn.functional.cross_entropy(logits, labels, reduction="sum")
        at = call_tokens != IGNORED
        calls, odds = labels[at] == call_tokens[at], _log_odds(logits[at], call_tokens[at])
        decision = torch.nn.functional.binary_cross_entropy_with_logits(
            odds, calls.float(), odds.new_tensor(self._extra)[calls.long()], reduction="sum"
        )
        return (loss + decision) / num_items_in_batch

    def prediction_step(self, model: Any, inputs: Batch, *_: Any, **__: Any) -> Any:
        """For a batch of one: its loss and then each lead, its size and then each decision."""
        with torch.no_grad():
            logits, labels, call_tokens = self._trained(model, inputs)
        loss = torch.nn.functional.cross_entropy(logits, labels, reduction="sum")
        at = call_tokens != IGNORED
        # In bfloat16 ties are common, and they go the way that argmax takes them.
        wins = logits[at].argmax(-1) == call_tokens[at]
        found = torch.cat([loss[None], _lead(logits[at], call_tokens[at]) + _TIE * wins])
        gold = torch.cat([labels.new_tensor([len(labels)]), labels[at] == call_tokens[at]])
        return None, found[None], gold[None]

    def call_odds(self, inputs: Batch) -> Any:
        """The log odds of a call at each decision, with the gradient of this process alone."""
        model = self.accelerator.unwrap_model(self.model)
        logits, _, call_tokens = self._trained(model, inputs)
        at = call_tokens != IGNORED
        return _log_odds(logits[at], call_tokens[at])

    def _scores(self, predictions: Any) -> dict[str, float]:
        """Plain loss for each token, and how often the likeliest token takes the right way."""
        found, gold = predictions.predictions.astype("float64"), predictions.label_ids
        self.leads = others, calls = tuple(found[:, 1:][gold[:, 1:] == each] for each in (0, 1))
        right = {"calls_when_needed": calls > 0, "abstains_when_needed": others <= 0}
        scores = {name: float(each.mean()) for name, each in right.items() if len(each)}
        return {"loss": float(found[:, 0].sum() / gold[:, 0].sum()), **scores}

    def _trained(self, model: Any, inputs: Batch) -> tuple[Any, ...]:
        """A row for each trained token. Most tokens are prompt, and need no logits."""
        inputs = self._prepare_inputs(inputs)
        trained = inputs["labels"][:, 1:] != IGNORED
        keep = trained.any(0).nonzero()[:, 0]
        given = {"input_ids": inputs["input_ids"], "attention_mask": inputs["attention_mask"]}
        if self._keeps_logits:
            logits = model(**given, logits_to_keep=keep, use_cache=False).logits
        else:
            logits = model(**given, use_cache=False).logits[:, keep]
        targets = (inputs[key][:, 1:][trained] for key in ("labels", "calls"))
        return logits[trained[:, keep]].float(), *targets


def _log_odds(logits: Any, tokens: Any) -> Any:
    own, others = _parted(logits, tokens)
    return own - others.logsumexp(1)


def _lead(logits: Any, tokens: Any) -> Any:
    """How far each row's token is ahead of the likeliest other."""
    own, others = _parted(logits, tokens)
    return own - others.amax(1)


def _parted(logits: Any, tokens: Any) -> tuple[Any, Any]:
    return logits.gather(1, tokens[:, None])[:, 0], logits.scatter(1, tokens[:, None], -torch.inf)
