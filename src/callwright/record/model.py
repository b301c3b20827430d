"""A record: a transcript, how to grade it, and where it came from.

Everything here is frozen. Change a value with ``replace(record, kind=...)``, and never edit the
dicts inside: tools are shared between records.
"""

import gc
from collections.abc import Callable, Iterator
from typing import Any, Generic, Literal, TypeVar, get_args

import msgspec
import xxhash
from msgspec import UNSET, Struct, field
from msgspec.structs import replace as replace

T = TypeVar("T")

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]
Decision = Literal["call", "refuse", "clarify", "answer", "no_call"]
"""What an assistant turn does. ``no_call`` is a text reply whose source does not say which."""
ToolStyle = Literal["json", "python", "xml", "compact"]

DECISIONS: tuple[Decision, ...] = get_args(Decision)
KINDS = (
    "source",
    "no_tool",
    "miss_func",
    "out_of_scope",
    "direct_answer",
    "missing_arg",
    "miss_param",
    "long_context",
    "invalid_value",
    "ambiguous",
    "over_refusal",
    "partial_parallel",
    "rewrite",
    "drift_add_required",
    "drift_enum",
    "drift_rename",
    "format_twin",
    "masked_twin",
    "language_twin",
    "env",
    "env_multicall",
    "nested",
    "fault_recovery",
    "synth",
)
"""Every kind of row, in the order in which a build makes them. ``derive/kinds/`` defines them."""
SWAP_VALUES = "swap_values"
"""The step that tells a build's ``rewrite``, which has other values, from one in other words."""

canonical = msgspec.json.Encoder(order="sorted").encode
"""A value as JSON bytes that ignore key order, and keep ``1``, ``1.0`` and ``true`` apart."""


def digest(value: object) -> int:
    """A stable 64-bit hash of a JSON value, whatever the order of its keys."""
    return xxhash.xxh3_64_intdigest(canonical(value))


def nesting(*values: object) -> int:
    """How many lists and objects lie around the deepest thing in these JSON values."""
    # The collector lists the members of a whole level in one call, ten times as fast as a loop.
    depth, level = 0, gc.get_referents(*values)
    while level:
        depth, level = depth + 1, gc.get_referents(*level)
    return depth


class _Fact(Generic[T]):
    """``cached_property``, without the lock that it takes on Python 3.11."""

    def __init__(self, work_out: Callable[["Tool"], T]) -> None:
        self._work_out, self._name = work_out, work_out.__name__
        self.__doc__ = work_out.__doc__

    def __get__(self, tool: "Tool | None", _: type | None = None) -> T:
        if tool is None:
            return self  # type: ignore[return-value]
        value = tool.__dict__[self._name] = self._work_out(tool)
        return value


class Tool(Struct, frozen=True, dict=True):
    """A function that a model may call.

    Attributes:
        name: What a call names it by.
        description: What the model is told that it does.
        parameters: The JSON Schema of its arguments, which are one object.
        output_schema: The JSON Schema of what it returns. It never reaches a prompt.
        extras: Whatever else the source said of the tool, such as MCP annotations or ``strict``.

    Example:
        >>> port = {"type": "string", "description": "The port's name."}
        >>> schema = {"type": "object", "properties": {"port": port}, "required": ["port"]}
        >>> Tool("tides", "Tide times at a port.", schema).required
        ('port',)
    """

    name: str
    description: str = ""
    parameters: Json = field(default_factory=lambda: {"type": "object", "properties": {}})
    output_schema: Json | None = None
    extras: Json = {}

    @_Fact
    def digest(self) -> int:
        """A hash of what a model sees of the tool; the key for judging each tool once."""
        return digest((self.name, self.description, self.parameters))

    @_Fact
    def properties(self) -> dict[str, Json]:
        """The declared parameters. One whose schema is not an object maps to ``{}``."""
        declared = self.parameters.get("properties")
        if not isinstance(declared, dict):
            return {}
        if set(map(type, declared.values())) <= {dict}:
            return declared
        return {key: spec if isinstance(spec, dict) else {} for key, spec in declared.items()}

    @_Fact
    def required(self) -> tuple[str, ...]:
        names = self.parameters.get("required")
        return tuple(n for n in names if isinstance(n, str)) if isinstance(names, list) else ()

    @_Fact
    def json(self) -> msgspec.Raw:
        """``to_dict()``, encoded once."""
        return msgspec.Raw(msgspec.json.encode(self.to_dict()))

    @_Fact
    def depth(self) -> int:
        """How deeply its schemas and extras nest."""
        return nesting(self.parameters, self.output_schema, self.extras)

    def to_dict(self) -> Json:
        """The shape that chat templates and OpenAI-compatible servers take."""
        shown = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": shown}


class Call(Struct, frozen=True, gc=False):
    """One use of a tool.

    Attributes:
        name: The tool's name.
        arguments: A JSON object, or the raw text where the source's arguments are not one.
        id: What the result that answers it gives as its ``tool_call_id``.
        label: How later calls refer to this one's output: ``var1`` for ``$var1.field$``.
        accepts: Every right value of each argument, in BFCL's notation, where ``""`` means that it
            may be left out.

    Example:
        >>> Call("tides", {"port": "Hull"}, id="c1").arguments["port"]
        'Hull'
    """

    name: str
    arguments: Json | str = {}
    id: str = ""
    label: str | None = None
    accepts: dict[str, list[Any]] | None = None


class Message(Struct, frozen=True, gc=False):
    """One turn, in the shape that chat templates take, with what grading needs beside it.

    Attributes:
        role: ``system``, ``user``, ``assistant``, or ``tool`` for a result.
        content: The text, if there is any.
        tool_calls: The calls of an assistant turn, as a tuple.
        reasoning_content: What the assistant thought before it replied.
        tool_call_id: For a result, the id of the call that it answers.
        name: For a result, the tool that gave it.
        is_error: For a result, whether the call failed.
        weight: 0 keeps an assistant turn in the context and out of the loss and the score.
        no_call: Why an assistant turn makes no call, where that is known. Read it through
            ``decision``.
        missing: The tools that a refusal lacks, or the parameters or tools that a question is
            about.
        ordered: Whether this turn's calls must come in the order given.
        reveals: Tools of the record that are offered only from this message on.

    Example:
        >>> turns = (
        ...     Message("user", "When is high tide?"),
        ...     Message("assistant", "At which port?", no_call="clarify", missing=("port",)),
        ...     Message("user", "Hull."),
        ...     Message("assistant", tool_calls=(Call("tides", {"port": "Hull"}, id="c1"),)),
        ...     Message("tool", "06:10", tool_call_id="c1", name="tides"),
        ... )
        >>> [turn.decision for turn in turns if turn.trained]
        ['clarify', 'call']
    """

    role: Role
    content: str | None = None
    tool_calls: tuple[Call, ...] = ()
    reasoning_content: str | None = None
    tool_call_id: str | None = None
    name: str | None = None
    is_error: bool = False
    weight: int = 1
    no_call: Literal["refuse", "clarify", "answer"] | None = None
    missing: tuple[str, ...] = ()
    ordered: bool = False
    reveals: tuple[str, ...] = ()

    @property
    def decision(self) -> Decision:
        return "call" if self.tool_calls else self.no_call or "no_call"

    @property
    def trained(self) -> bool:
        """Whether this is an assistant turn to be learnt and graded."""
        return self.role == "assistant" and self.weight != 0


def as_context(turn: Message) -> Message:
    """The turn, kept out of the loss and the score."""
    return replace(turn, weight=0) if turn.trained else turn


class Repair(Struct, frozen=True, gc=False):
    """Damage that a reader undid in order to read the row, kept for the audit to report."""

    code: str
    path: str = ""


class Origin(Struct, frozen=True, omit_defaults=True, gc=False):
    source: str = ""
    """The name of the dataset: by default its file's name, without suffixes."""
    format: str = ""
    line: int = 0
    license: str | None = None
    parents: tuple[str, ...] = ()
    """Ids of the rows that this one was made from."""
    steps: tuple[str, ...] = ()
    repairs: tuple[Repair, ...] = ()


class Mistake(Struct, frozen=True, gc=False):
    """The dispreferred side of a pair: ``messages`` take the place of ``record.messages[at:]``."""

    at: int
    messages: tuple[Message, ...]
    kind: str = ""
    reason: str = ""


class Environment(Struct, frozen=True, omit_defaults=True, gc=False):
    """The executable world that a record's calls run in."""

    name: str
    setup: Json = {}
    """What the world needs in order to start, such as a seed or a state."""
    goal: Json | None = None
    """The state after the gold calls."""


class Bench(Struct, frozen=True, omit_defaults=True, gc=False):
    """A record's place in a benchmark. ``name`` selects the rules that grade it."""

    name: str
    category: str = ""
    fingerprint: str = ""
    held_out: bool = False
    """Whether the tools it calls were kept from training."""
    split: str = ""
    details: Json = {}
    """What else that benchmark's own rules need."""


class Outcome(Struct, frozen=True, omit_defaults=True, gc=False):
    """How the agent run that a record transcribes ended."""

    task: str = ""
    trial: str = ""
    run: str = ""
    agent: str = ""
    model: str = ""
    provider: str = ""
    reward: float | None = None
    error: str | None = None
    verifier_output: str | None = None
    scores: Json = {}
    """The feedback that a log gives the run, by name."""


class Record(Struct, frozen=True, kw_only=True, gc=False):
    """One example. ``docs/reference/record.md`` describes each field and the record file."""

    id: str = ""
    group: str = ""
    kind: str = "source"
    tools: tuple[Tool, ...] = ()
    messages: tuple[Message, ...] = ()
    meta: Json = {}
    origin: Origin = Origin()
    tool_style: ToolStyle = "json"
    """How a prompt documents the tools."""
    language: str | None = None
    final_answer: Any = UNSET
    """The value that running the calls should give; ``msgspec.UNSET`` if none is stated."""
    mistake: Mistake | None = None
    environment: Environment | None = None
    bench: Bench | None = None
    outcome: Outcome | None = None

    def tool(self, name: str) -> Tool | None:
        """The first tool of that name."""
        for tool in self.tools:
            if tool.name == name:
                return tool
        return None

    def tools_at(self, index: int) -> tuple[Tool, ...]:
        """The tools on offer at ``messages[index]``: all but those revealed later."""
        later = {name for message in self.messages[index + 1 :] for name in message.reveals}
        return tuple(t for t in self.tools if t.name not in later) if later else self.tools

    def trained_turns(self) -> Iterator[tuple[int, Message]]:
        """The assistant turns to be learnt and graded, with their indexes."""
        return ((index, m) for index, m in enumerate(self.messages) if m.trained)

    @property
    def gold_calls(self) -> list[Call]:
        """Every call of the trained turns, in order."""
        return [call for m in self.messages if m.trained for call in m.tool_calls]

    @property
    def request(self) -> str:
        """All that the user says, a line per turn."""
        return "\n".join([m.content for m in self.messages if m.role == "user" and m.content])


def as_object(value: Any) -> Json:
    """The value if it is an object, and else an empty one."""
    return value if isinstance(value, dict) else {}


def nested(value: Any, *keys: str) -> Any:
    """What stands under ``keys``, one inside another, or ``None``."""
    for key in keys:
        value = as_object(value).get(key)
    return value


def leaves(value: Any) -> Iterator[Any]:
    """Each value that is neither a list nor an object, in order. Keys are not among them."""
    if isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value
