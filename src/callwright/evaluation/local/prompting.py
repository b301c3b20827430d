"""A conversation as the tokens that ``tokenize`` trains on, and a reply's tokens as text."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from callwright.dataset.pairing import with_paired_results
from callwright.errors import RowError
from callwright.evaluation.history import answered
from callwright.evaluation.local.weights import Weights
from callwright.files.paths import PathLike
from callwright.models.endpoint import RequestError
from callwright.record import Message, Tool, digest
from callwright.render.checkpoint import open_checkpoint
from callwright.render.setup import prepare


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
        named = setup.checkpoint.named_tokens.get("eos_token")
        ends = {setup.endings.text.token, setup.endings.calls.token, named}
        self._ends = sorted(filter(None, ends | set(map(self._text, _end_ids(weights.base)))))
        self._longest_end = max(len(end.encode()) for end in self._ends)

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

    def has_ended(self, reply: list[int]) -> bool:
        """An end is matched as text, since a template may end its turns with several tokens."""
        return self._vocabulary.decode(reply[-self._longest_end :]).endswith(tuple(self._ends))

    def text(self, reply: list[int]) -> str:
        """Without its end. Other special tokens stay, as many syntaxes mark calls with them."""
        text = self._vocabulary.decode(reply)
        return text.removesuffix(max(filter(text.endswith, self._ends), key=len, default=""))

    def _text(self, id: int) -> str:
        return self._vocabulary.decode([id])


def _paired(messages: Sequence[Message]) -> tuple[Message, ...]:
    """A history that training would refuse is mended as it is for a server."""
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
