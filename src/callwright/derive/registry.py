"""Every kind that a build adds, by name: those of ``kinds/``, of environments and of plugins."""

from collections.abc import Iterable
from importlib import import_module
from pkgutil import iter_modules

from callwright import record
from callwright.derive import kinds
from callwright.derive.kinds import Kind
from callwright.errors import CallwrightError

# ``env_tasks`` makes these by running tools, and verifies them by running them again.
_FROM_ENVIRONMENTS = (
    Kind("language_twin", "an environment task in another language", 0.008),
    Kind("env", "a task in an environment, verified by running it", 0.015),
    Kind("env_multicall", "two or three calls that work in any order", 0.005),
    Kind("nested", "one call's output feeds the next", 0.005),
    Kind("fault_recovery", "a call failed; retry, fix it or say so", 0.01),
)
_FROM_ROWS = [
    kind
    for module in iter_modules(kinds.__path__, f"{kinds.__name__}.")
    for kind in import_module(module.name).KINDS
]
_BUILT_IN = sorted([*_FROM_ROWS, *_FROM_ENVIRONMENTS], key=lambda k: record.KINDS.index(k.name))
KINDS = {kind.name: kind for kind in _BUILT_IN}
"""Plugins change it, so read it when it is needed."""

REASONS = {
    "already_derived": "the row was itself derived",
    "another_tool_fits": "another tool might do",
    "no_near_miss": "no other tool of the row is on its topic",
    "answerable_without_a_tool": "a model could answer without a tool",
    "copy": "the row would repeat another",
    "descriptions_too_thin": "the descriptions say too little",
    "failed_label_check": "the label was in doubt",
    "follows_a_result": "the call follows a tool's result",
    "names_in_text": "the text spells out a tool's or a parameter's name",
    "no_call": "the row has no call",
    "no_clean_removal": "no value could go and leave a whole sentence",
    "no_enum": "the request gives no value that has an enum or a range",
    "no_optional_value": "no optional parameter could become required",
    "no_other_name": "no parameter has a second name",
    "no_partner": "no unrelated request could be joined to it",
    "no_required_value": "the request gives no required value",
    "no_safe_distractor": "every other tool might do the job",
    "no_safe_request": "an offered tool might serve each request tried",
    "no_second_value": "no other value of the same sort is known",
    "not_a_plain_request": "the request is very long, or is not plain prose",
    "not_independent": "one call uses another's output",
    "not_one_short_request": "the request is not a short, punctuated opening message",
    "omitted_value": "the source's gold leaves out a value that the request gives",
    "own_rules": "the system prompt or a tool sets its own rules",
    "parameter_not_described": "the parameter has no clear description",
    "request_in_another_split": "another split has the same request",
    "several_calls": "the request takes several calls",
    "several_steps": "the request asks for several things",
    "task_not_stated": "no one message says what the user wants",
    "tool_already_used": "an earlier turn calls the tool",
    "ungrounded_value": "the source's gold has a value that nothing supplies",
    "unknown_language": "the package has no replies in the request's language",
    "value_can_be_inferred": "the conversation gives the value away",
}
"""Why a row was not made, in words, for the commoner reasons."""


def default_shares(*, catalogue: bool, environments: bool) -> dict[str, float]:
    """Each kind's share where the recipe names none."""

    def share(kind: Kind) -> float:
        if kind.make is None:
            return kind.share if environments else 0
        return kind.catalogue_share if catalogue else kind.share

    return {name: share(kind) for name, kind in KINDS.items()}


def set_added(added: Iterable[Kind]) -> None:
    """Make these the kinds that follow the built-in ones."""
    named = {kind.name: kind for kind in _BUILT_IN}
    for kind in added:
        if kind.name in named or kind.name in record.KINDS:
            raise CallwrightError(f'another kind is named "{kind.name}".')
        named[kind.name] = kind
    KINDS.clear()
    KINDS.update(named)
