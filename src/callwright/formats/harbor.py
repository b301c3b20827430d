"""Harbor's trajectories (ATIF), with the verdict in the trial's ``result.json``."""

from pathlib import Path

from callwright.errors import CallwrightError, RowError
from callwright.formats import companions
from callwright.formats.agents import results_of, with_calls
from callwright.formats.base import Context, Format, leftovers
from callwright.formats.messages import read_turn, result_text
from callwright.formats.prompts import described_functions
from callwright.formats.turns import read_role
from callwright.formats.values import (
    first_of,
    optional_object,
    read_label,
    read_list,
    read_number,
)
from callwright.record import Json, Message, Outcome, Record, Tool, replace
from callwright.record.loose import nested

_LONGEST_VERIFIER_OUTPUT = 1 << 20


def read(row: Json, context: Context) -> Record:
    agent = optional_object(row.get("agent"), "agent")
    steps = read_list(row["steps"], "steps")
    tools = context.read_tools(agent.get("tool_definitions"), "agent.tool_definitions")
    if not tools and steps:
        tools = described_functions(result_text(steps[0].get("message")) or "", context, "steps[0]")
    messages: list[Message] = []
    for index, step in enumerate(steps):
        _add_step(messages, step, tools, context, f"steps[{index}]")
    session = read_label(row.get("session_id"), "session_id")
    outcome = _outcome(context.path, agent, session)
    about = {key: value for key, value in agent.items() if key != "tool_definitions"}
    return Record(
        id=session,
        group=outcome.trial,
        tools=tools,
        messages=tuple(messages),
        meta=leftovers(row | {"agent": about}, "session_id", "steps"),
        outcome=outcome,
    )


def _add_step(
    messages: list[Message], step: Json, tools: tuple[Tool, ...], context: Context, path: str
) -> None:
    role = read_role(step.get("source"), path)
    observation = optional_object(step.get("observation"), f"{path}.observation")
    listed = read_list(observation.get("results") or [], f"{path}.observation.results")
    results = [_result(result, step, path) for result in listed]
    waiting = _unanswered(messages)
    # Some agents log a result as a later step of their own, whose message only repeats it.
    echo = step.get("llm_call_count") == 0 or step.get("message") in (
        "",
        None,
        *(r.content for r in results),
    )
    if not (results and waiting and echo and not step.get("tool_calls")):
        turn = {"content": step.get("message")}
        if role == "assistant":
            turn |= {key: step.get(key) for key in ("tool_calls", "reasoning_content")}
            turn["weight"] = 0 if step.get("is_copied_context") else 1
        *earlier, said = read_turn(turn, role, context, path)
        if said.role == "assistant":
            said = with_calls(replace(said, content=said.content or None), tools, context, path)
        messages += [*earlier, said]
        waiting = len(said.tool_calls)
    if not waiting:
        messages += [
            r if r.tool_call_id else Message("user", r.content) for r in results if r.content
        ]
    elif len(results) == 1 and not results[0].tool_call_id and len(messages[-1].tool_calls) > 1:
        messages += results_of(messages[-1], results[0].content or "", context, path)
    else:
        messages += results


def _unanswered(messages: list[Message]) -> int:
    for results, message in enumerate(reversed(messages)):
        if message.role != "tool":
            return max(len(message.tool_calls) - results, 0)
    return 0


def _result(result: Json, step: Json, path: str) -> Message:
    extra = optional_object(step.get("extra"), f"{path}.extra")
    id = read_label(result.get("source_call_id") or extra.get("tool_call_id"), path) or None
    flags = optional_object(result.get("extra"), f"{path}.observation")
    failed = first_of(flags, "isError", "is_error") is True
    return Message(
        "tool", result_text(result.get("content")) or "", tool_call_id=id, is_error=failed
    )


def _outcome(path: Path, agent: Json, session: str) -> Outcome:
    name, model = (read_label(agent.get(key), f"agent.{key}") for key in ("name", "model_name"))
    folder = path.absolute().parent
    trial = folder.parent if folder.name == "agent" else folder
    if trial.parent.name == "steps" and not (trial / "result.json").is_file():
        trial = trial.parent.parent  # a trial of several steps has one result
    found = trial_outcome(trial) or Outcome(trial=session)
    return replace(found, agent=found.agent or name, model=found.model or model)


def trial_outcome(trial: Path) -> Outcome | None:
    """The verdict in a trial's folder, if it is one."""
    found = companions.find(trial / "result.json")
    try:
        rows = companions.load(found, list) if found else []
    except CallwrightError as error:  # one trial that died mid-write must not stop a whole job
        raise RowError("no_answers", str(error)) from None
    if len(rows) != 1 or "trial_name" not in rows[0]:  # a job's own result.json holds only stats
        return None
    # The rest of result.json stays out: its config holds paths and environment values.
    result = rows[0]
    rewards = nested(result, "verifier_result", "rewards")
    if isinstance(rewards, dict) and len(rewards) == 1:  # a task may give it any name
        rewards = {"reward": next(iter(rewards.values()))}
    return Outcome(
        task=_text(result, "task_name"),
        trial=_text(result, "trial_name"),
        run=_text(result, "config", "job_id"),
        agent=_text(result, "agent_info", "name"),
        model=_text(result, "agent_info", "model_info", "name"),
        provider=_text(result, "agent_info", "model_info", "provider"),
        reward=read_number(
            nested(rewards, "reward"), "result.json: verifier_result.rewards.reward"
        ),
        error=_text(result, "exception_info", "exception_type") or None,
        verifier_output=_verifier_output(trial / "verifier"),
    )


def _text(result: Json, *keys: str) -> str:
    return read_label(nested(result, *keys), f"result.json: {'.'.join(keys)}")


def _verifier_output(folder: Path) -> str | None:
    texts = []
    for path in (folder / "test-stdout.txt", folder / "test-stderr.txt"):
        if path.is_file():
            with path.open("rb") as file:  # the verdict comes last, so the end is what is kept
                file.seek(max(path.stat().st_size - _LONGEST_VERIFIER_OUTPUT, 0))
                texts.append(file.read().decode(errors="replace"))
    return "\n".join(filter(None, texts)) or None


FORMAT = Format(
    "harbor",
    "Harbor trajectories (ATIF)",
    frozenset({"schema_version", "steps"}),
    read,
    lambda row: str(row["schema_version"]).upper().startswith("ATIF"),
    marks="a version that starts with `ATIF`",
    notes="In a trial's folder, `result.json` and the verifier's output (its last megabyte) fill "
    "`outcome`; the trial's `config` is not copied, nor are each step's timings and token counts. "
    "Copied context gets weight 0.",
)
