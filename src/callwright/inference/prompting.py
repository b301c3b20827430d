"""A conversation as the tokens that ``tokenize`` trains on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from callwright.errors import RowError
from callwright.files.paths import PathLike
from callwright.inference.endings import Speller, ends_of
from callwright.inference.history import answered
from callwright.inference.weights import Weights
from callwright.models.endpoint import RequestError
from callwright.record import Message, Tool, digest
from callwright.record.structure import with_paired_results
from callwright.render.checkpoint import open_checkpoint
from callwright.render.setup import prepare


class Prompt(NamedTuple):
    ids: list[int]
    room: int
    """The most tokens that its reply may have."""
    seed: int


@dataclass(frozen=True, slots=True)
class Sampling:
    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = 0


class Prompter:
    """Raises ``CallwrightError`` for a template that cannot hold tools."""

    def __init__(
        self, weights: Weights, chat_template: PathLike | None, template_args: Mapping[str, Any]
    ) -> None:
        beside = weights.adapter and weights.adapter / "chat_template.jinja"
        if chat_template is None and weights.tokenizer == weights.base and beside:
            chat_template = beside if beside.is_file() else None
        setup = prepare(weights.tokenizer, chat_template=chat_template, template_args=template_args)
        self._template, self._vocabulary = setup.template, setup.vocabulary
        self.identity = f"{digest((self._template.source, self._template.variables)):x}"
        """A hash of the template and its arguments."""
        self.context = setup.max_length
        if weights.tokenizer != weights.base and (weights.base / "tokenizer.json").is_file():
            self.context = open_checkpoint(str(weights.base)).context or self.context
        ids = _end_ids(weights.base) + (_end_ids(weights.adapter) if weights.adapter else [])
        stock = (self._vocabulary.decode([id]) for id in ids)
        self.speller = Speller(self._vocabulary, [*ends_of(setup), *stock])

    def tokens(self, messages: Sequence[Message], tools: Sequence[Tool]) -> list[int]:
        """Raises ``RequestError`` if the template refuses it, or if it leaves no room to reply."""
        try:
            text = self._template.render(_paired(messages), tools, prompt=True)
            ids = self._vocabulary.encode(text)
        except RowError as error:
            raise RequestError(str(error)) from None
        if self.context is not None and len(ids) >= self.context:
            raise RequestError(
                f"the prompt has {len(ids):,} tokens, and the model's context is {self.context:,}"
            )
        return ids


def _paired(messages: Sequence[Message]) -> tuple[Message, ...]:
    """A history that training would refuse is fixed as it is for a server."""
    try:
        if not any(isinstance(c.arguments, str) for turn in messages for c in turn.tool_calls):
            return with_paired_results(tuple(messages), set())
    except RowError:
        pass
    return tuple(answered(messages))


def _end_ids(folder: Path) -> list[int]:
    try:
        ids = json.loads((folder / "generation_config.json").read_bytes())["eos_token_id"]
    except (OSError, ValueError, LookupError, TypeError):
        return []
    return [id for id in (ids if isinstance(ids, list) else [ids]) if type(id) is int and id >= 0]
