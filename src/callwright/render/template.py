"""A chat template in Jinja's sandbox, with the settings and the filters that transformers uses."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, ClassVar, NoReturn

import jinja2
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from callwright.errors import CallwrightError, RowError
from callwright.record import Json, Message, Tool
from callwright.seeding import draw


@dataclass(frozen=True, slots=True)
class Template:
    name: str
    """What messages call it."""
    source: str
    source_without_tools: str
    variables: Json
    now: datetime
    text_arguments: bool = False
    """Whether it takes arguments as JSON text, as DeepSeek's does."""
    nine_ids: bool = False
    """Whether it insists on call ids of nine characters, as Mistral Nemo's does."""

    def render(self, messages: Sequence[Message], tools: Sequence[Tool], *, prompt: bool) -> str:
        """The conversation, with the opening of a reply after it if ``prompt``."""
        try:
            compiled = _compile(self.source if tools else self.source_without_tools)
        except (jinja2.TemplateSyntaxError, SyntaxError, RecursionError) as error:
            line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
            raise CallwrightError(
                f"{self.name}{line}: not valid Jinja: {str(error).rstrip('.')}. Fix it, or use "
                "--chat-template builtin."
            ) from None
        try:
            return compiled.render(
                self.variables,
                messages=[self.message(each) for each in messages],
                # Llama's template prints its preamble for an empty list.
                tools=[tool.to_dict() for tool in tools] or None,
                documents=None,
                add_generation_prompt=prompt,
                strftime_now=self.now.strftime,
            )
        except Exception as error:  # a template is a program, and may fail in any way
            raise RowError("template_error", f"the template raised: {error}") from None

    def message(self, turn: Message) -> Json:
        """A turn as the template is given it."""
        # Some templates raise on null content or print it as "None", and some raise on no calls.
        out: Json = {"role": turn.role, "content": turn.content or ""}
        if turn.reasoning_content:
            out["reasoning_content"] = out["thinking"] = turn.reasoning_content
        if turn.tool_calls:
            out["tool_calls"] = [
                {
                    "id": self._id(call.id),
                    "type": "function",
                    "function": {"name": call.name, "arguments": self._arguments(call.arguments)},
                }
                for call in turn.tool_calls
            ]
        if turn.role == "tool":
            out |= {"tool_call_id": self._id(turn.tool_call_id or ""), "name": turn.name}
        return out

    def _arguments(self, arguments: Json | str) -> Json | str:
        return _tojson(arguments) if self.text_arguments else arguments

    def _id(self, id: str) -> str:
        legal = len(id) == 9 and id.isascii() and id.isalnum()
        return f"{draw(0, id):016x}"[:9] if self.nine_ids and not legal else id


class _Generation(Extension):
    """Accepts ``{% generation %}`` blocks. The loss is found without them."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> jinja2.nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("_body"), [], [], body).set_lineno(line)

    def _body(self, caller: Callable[[], str]) -> str:
        return caller()


@lru_cache(maxsize=16)
def _compile(source: str) -> jinja2.Template:
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
    )
    sandbox.filters["tojson"] = _tojson
    sandbox.globals["raise_exception"] = _raise
    return sandbox.from_string(source)


def _tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter sorts keys and escapes ``<``, ``>``, ``&`` and ``'``."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _raise(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
