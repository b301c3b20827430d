"""All that a job needs in order to tokenise a row, small enough to send to each worker."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from inspect import signature
from pathlib import Path
from typing import Any, Literal, get_args

from callwright.errors import CallwrightError, RowError, suggest
from callwright.files.paths import PathLike
from callwright.record import Tool, digest
from callwright.render.checkpoint import Checkpoint, open_checkpoint, read_text, stock_templates
from callwright.render.probing import OFFER, PROBE_REQUEST, PROBE_TOOL, Endings, probe
from callwright.render.template import Template
from callwright.render.vocabulary import Vocabulary

Loss = Literal["weight", "all", "last"]
"""Which assistant turns are trained: those whose weight is not 0, all, or the last such one."""

LOSSES: tuple[Loss, ...] = get_args(Loss)
BUILTIN = "builtin"
BUILTIN_FILE = Path(__file__).with_name("builtin.jinja")

_RESERVED = ("messages", "tools", "documents", "add_generation_prompt", "strftime_now")
_loaded: dict[int, Vocabulary] = {}


@dataclass(frozen=True, slots=True)
class Setup:
    checkpoint: Checkpoint
    stamp: int
    """Tells this tokenizer from another that a process has loaded before."""
    template: Template
    endings: Endings
    loss: Loss
    merge: bool
    max_length: int | None
    decision_tokens: bool = False
    """Whether to find each turn's decision token, which costs a second rendering."""
    keep_failed: bool = False
    keep_secrets: bool = False

    @property
    def vocabulary(self) -> Vocabulary:
        if (found := _loaded.get(self.stamp)) is None:
            _loaded.clear()
            found = _loaded[self.stamp] = Vocabulary(self.checkpoint)
        return found

    def saved_templates(self) -> str | dict[str, str]:
        """As a tokenizer's ``chat_template``, with the template arguments set inside."""
        template, own = self.template, self.checkpoint.named_tokens
        opening = "".join(
            f"{{%- set {name} = {_literal(value)} %}}\n"
            for name, value in template.variables.items()
            if name not in own or own[name] != value
        )
        if template.source == template.source_without_tools:
            return opening + template.source
        return {
            "default": opening + template.source_without_tools,
            "tool_use": opening + template.source,
        }

    def notes(self) -> Iterator[str]:
        """What to know before training on these tokens."""
        if not self.vocabulary.has(token := self.endings.text.token):
            yield (
                f"The template ends a turn with {token}, which is not a token of "
                f"{self.checkpoint.name}. The template may be another model's."
            )
        if "strftime_now" in self.template.source:
            yield "The template can print today's date. Set SOURCE_DATE_EPOCH to fix it."


def prepare(
    model: PathLike,
    *,
    chat_template: PathLike | None = None,
    template_args: Mapping[str, Any] | None = None,
    loss: Loss = "weight",
    merge: bool = False,
    max_length: int | None = None,
) -> Setup:
    """Load a model's tokenizer and template, and make sure that the template can hold tools."""
    if loss not in LOSSES:
        raise CallwrightError(f'"{loss}" is not a choice of loss. {suggest(loss, LOSSES)}')
    if max_length is not None and max_length < 1:
        raise CallwrightError(f"max_length must be 1 or more, not {max_length}.")
    if taken := [key for key in template_args or () if key in _RESERVED]:
        raise CallwrightError(
            f'"{taken[0]}" comes from each row, and is no template argument. Leave it out.'
        )
    checkpoint = open_checkpoint(os.fspath(model))
    variables = {**checkpoint.named_tokens, **(template_args or {})}
    template, endings = probe(Template(*_sources(checkpoint, chat_template), variables, _now()))
    stamp = digest((checkpoint.tokenizer.read_bytes(), checkpoint.config, checkpoint.named_tokens))
    setup = Setup(
        checkpoint, stamp, template, endings, loss, merge, max_length or checkpoint.context
    )
    setup.vocabulary.encode("")  # so that a broken tokenizer stops the job before it starts
    return setup


def prepare_if_named(model: PathLike | None, settings: Mapping[str, Any]) -> Setup | None:
    """For the verbs in which a model is optional. ``settings`` are those of ``prepare``."""
    if model is not None:
        return prepare(model, **settings)
    if unknown := [key for key in settings if key not in signature(prepare).parameters]:
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    if settings:
        raise CallwrightError(f"Name a --model: without one, {', '.join(settings)} has no use.")
    return None


def _sources(checkpoint: Checkpoint, chosen: PathLike | None) -> tuple[str, str, str]:
    if chosen is None:
        if (stock := stock_templates(checkpoint)) is None:
            raise CallwrightError(f"{checkpoint.name} has no chat template. {OFFER}")
        return f"The chat template of {checkpoint.name}", *stock
    source = read_text(BUILTIN_FILE if chosen == BUILTIN else Path(chosen))
    return f"The chat template {chosen}", source, source


def _literal(value: Any) -> str:
    """The value as Jinja source."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_literal, value)) + "]"
    return "none" if value is None else json.dumps(value, ensure_ascii=False)


def _now() -> datetime:
    """One moment for the whole job, so that rows do not depend on when a worker meets them."""
    if not (epoch := os.environ.get("SOURCE_DATE_EPOCH")):
        return datetime.now()
    try:
        return datetime.fromtimestamp(int(epoch), UTC)
    except (ValueError, OverflowError, OSError):
        raise CallwrightError(
            f"SOURCE_DATE_EPOCH is {epoch!r}, not seconds since 1970. Fix it, or unset it."
        ) from None


def tool_cost(tool: Tool, setup: Setup) -> int | None:
    """The tokens that the tool adds to a prompt which already offers one, if it can be printed."""
    try:
        one, both = (
            setup.vocabulary.encode(setup.template.render([PROBE_REQUEST], tools, prompt=True))
            for tools in ([PROBE_TOOL], [PROBE_TOOL, tool])
        )
    except RowError:
        return None
    return len(both) - len(one)
