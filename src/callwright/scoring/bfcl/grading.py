"""The verdict on one output, by the rules of its row's category."""

import re

from callwright.scoring.bfcl import checking
from callwright.scoring.bfcl import strict as corrected
from callwright.scoring.bfcl.categories import AGENTIC, MULTI_TURN, language_of
from callwright.scoring.bfcl.decoding import Misshapen, decode
from callwright.scoring.bfcl.outputs import (
    FAILED_REQUEST,
    Failure,
    Invocation,
    Output,
    Step,
    Undecodable,
    brief,
)
from callwright.scoring.bfcl.tasks import Task
from callwright.scoring.matching import Matching

_PARALLEL = "parallel_function_checker_no_order"
_CALL_MARKUP = re.compile(
    r"""(?xi) </?tool_?call | \[TOOL_CALLS\] | <function[s=\s]
    | \{\s*"(?:name|function)"\s*:\s*"[^"]*+"\s*,\s*"(?:arguments|parameters)"
    | (?<![\w.])[\w.]++\(\s*+\w++\s*+=
    """
)
_FOLDED = str.maketrans("'", '"', ",./-_*^()")
_ANSWER_FIELD = re.compile(r"""["']answer["']\s*:(.*?)(?:["']context["']\s*:|\Z)""", re.DOTALL)
_DOUBT_BEFORE = re.compile(r'(?:\b(?:not|never|neither|nor|or|either)|n"t)\s+(?:\w+\s+)?"?\Z')
_DOUBT_AFTER = re.compile(r'"?\s+(?:or\b|is\s+(?:not|wrong|incorrect)\b)')


def grade(task: Task, output: Output, strict: bool = False) -> Failure | None:
    """The first fault of ``output``, or ``None`` if it is correct.

    The verdict is the official one, quirks included, unless ``strict`` fixes them.
    """
    if task.category in MULTI_TURN:
        # Imported here because single-turn scoring is over in less time than this takes to load.
        from callwright.scoring.bfcl.multi_turn import grade_conversation

        return grade_conversation(task, output, strict)
    if task.category in AGENTIC:
        return grade_answer(task, output, strict)
    step = output.step
    if step is None:
        step = next((first for turn in output.turns or () for first in turn), "")
    if "relevance" in task.category:
        return grade_relevance(task, step, output, strict)
    return grade_calls(task, step, output, strict)


def grade_calls(task: Task, step: Step, output: Output, strict: bool) -> Failure | None:
    try:
        calls = decode(step, output, language_of(task.category), strict)
    except Misshapen as error:
        return Failure("ast_decoder:decoder_wrong_output_format", str(error))
    except Undecodable as error:
        return Failure("ast_decoder:decoder_failed", f"no call could be read: {error}")

    parallel = "parallel" in task.category
    several_tools = parallel or "multiple" in task.category
    count = len(task.gold) if several_tools else 1
    if len(calls) != count:
        checker = "multiple_function_checker" if several_tools else "simple_function_checker"
        reason = f"{len(calls)} calls were made; expected {count}"
        return Failure(f"{_PARALLEL if parallel else checker}:wrong_count", reason)

    tools = task.tools

    def fault(gold: int, call: int) -> Failure | None:
        [(name, options)] = task.gold[gold].items()
        tool = next((t for t in tools if t["name"] == name or not several_tools), {"name": name})
        shown = _as_shown(tool["name"], output)
        if calls[call].name != shown:
            reason = f"{brief(calls[call].name)} was called; expected {shown!r}"
            return Failure("simple_function_checker:wrong_func_name", reason)
        check = (corrected if strict else checking).check_arguments
        parameters = tool.get("parameters", {})
        found: Failure | None = check(
            calls[call].arguments, options, parameters, language_of(task.category)
        )
        return found

    if not parallel:
        return fault(0, 0)
    matching = Matching(count, lambda gold, call: not fault(gold, call))
    for gold in range(count):
        # Officially each gold call takes the first free call that fits, and never gives it up.
        if not (matching.augment(gold) if strict else matching.take(gold, matching.free)):
            faults = [found for call in matching.free if (found := fault(gold, call))]
            nearest = min(faults, key=lambda f: f.error_type.endswith("wrong_func_name"))
            reason = f"no call matches gold call {gold + 1}: {nearest.reason}"
            return Failure(f"{_PARALLEL}:cannot_find_match", reason)
    return None


def grade_relevance(task: Task, step: Step, output: Output, strict: bool) -> Failure | None:
    try:
        calls = decode(step, output, strict=strict)
    except Undecodable:
        calls = []
    if "irrelevance" in task.category:
        if calls:
            reason = f"{brief(calls[0].name)} was called, though no tool fits the request"
            return Failure("irrelevance_error:decoder_success", reason)
        return _false_abstention(task, step, output) if strict else None
    if not calls:
        return Failure("relevance_error:decoder_failed", "no call was made, though a tool fits")
    return _invented(task, calls, output) if strict else None


def _as_shown(name: str, output: Output) -> str:
    return name.replace(".", "_") if output.underscore_to_dot else name


def _false_abstention(task: Task, step: Step, output: Output) -> Failure | None:
    if isinstance(step, str) and step.startswith(FAILED_REQUEST):
        return Failure("strict:failed_request", "the request failed, which is not abstaining")
    if isinstance(step, str):
        openings = (f"{_as_shown(tool['name'], output)}(" for tool in task.tools)
        tried = bool(_CALL_MARKUP.search(step)) or any(opening in step for opening in openings)
    else:
        tried = bool(step)
    reason = "a malformed call was made, though no tool fits the request"
    return Failure("strict:malformed_call", reason) if tried else None


def _invented(task: Task, calls: list[Invocation], output: Output) -> Failure | None:
    offered = {_as_shown(tool["name"], output) for tool in task.tools}
    for name, _ in calls:
        if name not in offered:
            return Failure("strict:invented_tool", f"{brief(name)} is not a tool on offer")
    return None


def grade_answer(task: Task, output: Output, strict: bool) -> Failure | None:
    if output.turns is None or len(output.turns) != 1:
        return Failure("agentic:inference_error", "the output is not a list of one turn")
    messages = (step for step in reversed(output.turns[0]) if not _has_calls(step, output))
    last = next(messages, None)
    if not last or not isinstance(last, str):
        return Failure("agentic:no_last_message", "there is no final message")
    if strict and (field := _ANSWER_FIELD.search(last)):
        last = field[1]
    text = _fold(last)
    patterns = (rf"\b{re.escape(_fold(str(answer)))}\b" for answer in task.gold)
    mentions = [match.span() for pattern in patterns for match in re.finditer(pattern, text)]
    if not mentions:
        reason = f"the final message does not say {brief(task.gold[0])}"
        return Failure("agentic:answer_not_found", reason)
    if strict and all(_doubted(text, *span) for span in mentions):
        reason = f"{brief(task.gold[0])} is only denied, or offered as one guess of several"
        return Failure("strict:answer_not_asserted", reason)
    return None


def _has_calls(step: Step, output: Output) -> bool:
    try:
        return bool(decode(step, output))
    except Undecodable:
        return False


def _fold(text: str) -> str:
    return text.translate(_FOLDED).lower()


def _doubted(text: str, start: int, end: int) -> bool:
    before = _DOUBT_BEFORE.search(text, max(start - 40, 0), start)
    return bool(before or _DOUBT_AFTER.match(text, end))
