"""What a saved model needs in order to be prompted as it was trained, with no flag."""

import json
from typing import Any

from callwright.render.setup import Setup


def templates(setup: Setup) -> str | dict[str, str]:
    """As a tokenizer's ``chat_template``, with the template arguments set inside."""
    template, own = setup.template, setup.checkpoint.named_tokens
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


def stop_tokens(setup: Setup) -> list[int]:
    """The ids with which the model was taught to end a turn."""
    endings = dict.fromkeys((setup.endings.text.token, setup.endings.calls.token))
    return [setup.vocabulary.encode(token)[-1] for token in endings if setup.vocabulary.has(token)]


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_literal, value)) + "]"
    return "none" if value is None else json.dumps(value, ensure_ascii=False)
