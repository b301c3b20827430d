"""BFCL: a question file, with its answers in ``possible_answer`` beside it."""

import re
from collections.abc import Iterator
from typing import Any

from callwright.errors import RowError
from callwright.formats import companions
from callwright.formats.base import Context, Format, identity
from callwright.formats.bfcl_gold import read_options, read_statement
from callwright.formats.messages import read_messages
from callwright.formats.values import (
    from_text,
    optional_object,
    read_names,
    read_text,
    wrong_type,
)
from callwright.record import Bench, Environment, Json, Message, Record, Tool, replace

_AGENTIC = {"WebSearchAPI": "web_search", "MemoryAPI": "memory_kv"}
"""The classes that have tool files, besides those that the scorer runs."""
_RENAMED = {"simple": "simple_python", "java": "simple_java", "javascript": "simple_javascript"}
_IN_ID = re.compile(r"([a-z_]+?)_\d+(?:-[\w-]+)?")
_IN_FILE_NAME = re.compile(r"BFCL_v\d+_([a-z_]+)\.")
_KNOWN = re.compile(r"simple|multiple|parallel|relevance|multi_turn|memory|web_search|java")
_USED = ("question", "function", "ground_truth")
_MORE_TOOLS = "More tools are available to you now. Please go on with my last request."


def read(row: Json, context: Context) -> Record:
    fields = identity(row, "bfcl", *_USED)
    category = _category(fields["id"], context)
    turns = _turns(row["question"], context)
    if row.get("function") is None or row.get("involved_classes"):
        return _with_backends(row, turns, category, context)
    specs = from_text(row["function"], "function")
    tools = context.read_tools(specs, "function")
    if len(turns) != 1:
        raise RowError("bad_layout", "a row with its own tools has one turn", "question")
    messages = turns[0]
    if "irrelevance" in category:
        messages.append(Message("assistant"))
    elif "relevance" not in category:  # there any call is right, so there is no gold to state
        gold = _ground_truth(row, context)
        calls = [read_options(call, tools, f"ground_truth[{i}]") for i, call in enumerate(gold)]
        messages.append(Message("assistant", None, tuple(calls)))
    bench = Bench("bfcl", category, details={"function": specs})
    return Record(tools=tools, messages=tuple(messages), bench=bench, **fields)


def _category(id: str, context: Context) -> str:
    found = (_IN_ID.fullmatch(id), _IN_FILE_NAME.match(context.path.name))
    names = [match[1] for match in found if match]
    name = next((name for name in names if _KNOWN.search(name)), names[-1] if names else "")
    return _RENAMED.get(name, name)


def _turns(question: Any, context: Context) -> list[list[Message]]:
    question = from_text(question, "question")
    if not isinstance(question, list) or not question:
        raise wrong_type(question or None, "a list of turns", "question")
    if isinstance(question[0], dict):  # before v3, a question was one turn's messages
        question = [question]
    turns = [read_messages(turn, context, f"question[{i}]") for i, turn in enumerate(question)]
    # A live question may quote earlier replies, which are not graded.
    return [[replace(m, weight=0) if m.role == "assistant" else m for m in t] for t in turns]


def _ground_truth(row: Json, context: Context) -> list[Any]:
    gold = row.get("ground_truth")
    if gold is None:
        beside = context.path.parent / "possible_answer" / context.path.name
        if (path := companions.find(beside)) is None:
            raise RowError("no_answers", f"the answers belong in {beside}, which is not there")
        if (gold := companions.load(path, _answers).get(str(row["id"]))) is None:
            raise RowError("no_answers", f"{path} has no answer with this id", "id")
    if not isinstance(gold := from_text(gold, "ground_truth"), list):
        raise wrong_type(gold, "a list", "ground_truth")
    return gold


def _answers(rows: Iterator[Json]) -> dict[str, Any]:
    return {str(row.get("id")): row.get("ground_truth") for row in rows}


def _with_backends(
    row: Json, turns: list[list[Message]], category: str, context: Context
) -> Record:
    """A multi-turn or agentic row, whose tools are the methods of the classes that it names."""
    classes = read_names(
        from_text(row.get("involved_classes"), "involved_classes"), "involved_classes"
    )
    specs = from_text(row.get("function"), "function")
    if specs is None:
        specs = [spec for name in classes for spec in _documented(name, context)]
    tools = context.read_tools(specs, "function")
    gold = _ground_truth(row, context)
    config = optional_object(row.get("initial_config"), "initial_config")
    record = Record(
        tools=tools,
        environment=Environment(
            "bfcl", {"involved_classes": list(classes), "initial_config": config}
        ),
        bench=Bench("bfcl", category, details={"function": specs, "ground_truth": gold}),
        **identity(row, "bfcl", *_USED, "involved_classes", "initial_config", "missed_function"),
    )
    if gold and all(isinstance(answer, str) for answer in gold):
        # Only the words of the last reply are graded; the calls that lead there are the model's.
        return replace(record, messages=tuple(m for t in turns for m in t), final_answer=gold[0])
    withheld = optional_object(row.get("missed_function"), "missed_function")
    return replace(record, messages=tuple(_dialogue(turns, gold, withheld, tools, category)))


def _documented(name: str, context: Context) -> list[Json]:
    from callwright.scoring.bfcl.tasks import BACKENDS  # no other format needs the scorer loaded

    if (stem := BACKENDS.get(name) or _AGENTIC.get(name)) is None:
        raise RowError("no_tools", f'BFCL has no class "{name}"', "involved_classes")
    beside = context.path.parent / "multi_turn_func_doc" / f"{stem}.json"
    if (path := companions.find(beside)) is None:
        raise RowError("no_tools", f"the tools of {name} belong in {beside}, which is not there")
    return companions.load(path, list)


def _dialogue(
    turns: list[list[Message]],
    gold: list[Any],
    withheld: Json,
    tools: tuple[Tool, ...],
    category: str,
) -> Iterator[Message]:
    if len(gold) != len(turns):
        problem = f"there are {len(turns)} turns, but answers for {len(gold)}"
        raise RowError("bad_layout", problem, "ground_truth")
    for index, (turn, statements) in enumerate(zip(turns, gold, strict=True)):
        path = f"ground_truth[{index}]"
        if revealed := read_names(withheld.get(str(index)), "missed_function"):
            first, *rest = turn or [Message("user", _MORE_TOOLS)]
            turn = [replace(first, reveals=revealed), *rest]
        yield from turn
        if not isinstance(statements, list):
            raise wrong_type(statements, "a list of calls", path)
        calls = tuple(read_statement(read_text(text, path), tools, path) for text in statements)
        if calls:
            yield Message("assistant", None, calls, ordered=True)
        elif lacking := read_names(withheld.get(str(index + 1)), "missed_function"):
            yield Message("assistant", no_call="refuse", missing=lacking)
        else:
            yield Message("assistant", no_call="clarify" if "miss_param" in category else None)


FORMAT = Format(
    "bfcl",
    "The Berkeley Function Calling Leaderboard",
    frozenset({"id", "question"}),
    read,
    lambda row: row.get("function") is not None or row.get("involved_classes") is not None,
    marks="`function` or `involved_classes`",
    notes="Answers come from `possible_answer/` and multi-turn tools from `multi_turn_func_doc/`, "
    "beside the question file. A call's `accepts` holds every right value, and its `arguments` "
    "one choice among them. An irrelevance row ends on a turn without a call. Relevance, memory "
    "and web search rows have no gold turn; memory rows offer the key-value backend's tools.",
)
