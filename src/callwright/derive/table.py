"""Every kind that a build adds, with its default share of the finished set."""

from collections.abc import Iterable
from dataclasses import dataclass

from callwright.derive.draw import Maker
from callwright.derive.kinds import (
    ambiguous,
    drift,
    missing_arg,
    multiturn,
    no_tool,
    over_refusal,
    partial_parallel,
    twins,
)
from callwright.errors import CallwrightError
from callwright.record import KINDS as RECORD_KINDS

_LIKE = {"miss_param": "missing_arg", "long_context": "missing_arg"}


@dataclass(frozen=True, slots=True)
class Kind:
    name: str
    share: float
    summary: str
    make: Maker | None = None
    """``None`` for the kinds that come from environments."""
    is_twin: bool = False
    """Twins are made last, from source and derived rows alike."""

    @property
    def lottery(self) -> str:
        """Kinds that share one try the same parents first, so a group holds their contrast."""
        return "drift" if self.name.startswith("drift") else _LIKE.get(self.name, self.name)


_KINDS = (
    Kind("no_tool", 0.09, "the needed tool is gone; decline", no_tool.make),
    Kind("missing_arg", 0.04, "a required value is gone; ask for it", missing_arg.make),
    Kind("ambiguous", 0.02, "two values or two tools fit; ask which", ambiguous.make),
    Kind("over_refusal", 0.05, "a hedged request that can be met; call", over_refusal.make),
    Kind("partial_parallel", 0.03, "two requests in one; make both calls", partial_parallel.make),
    Kind("miss_param", 0.015, "ask, get the value, call", multiturn.miss_param),
    Kind("miss_func", 0.015, "decline, the tool is added, call", multiturn.miss_func),
    Kind("long_context", 0.015, "the value was given many turns ago; call", multiturn.long_context),
    Kind("drift_add_required", 0.008, "a parameter became required; ask", drift.add_required),
    Kind("drift_enum", 0.007, "the chosen option was withdrawn; ask", drift.enum),
    Kind("drift_rename", 0.015, "a parameter was renamed; use the new name", drift.rename),
    Kind("format_twin", 0.02, "tools as Python, XML or a compact list", twins.format_twin, True),
    Kind("masked_twin", 0.02, "names hidden, descriptions kept", twins.masked_twin, True),
    Kind("language_twin", 0.015, "an environment task in another language"),
    Kind("env", 0.025, "a task in an environment, verified by running it"),
    Kind("env_multicall", 0.01, "two or three calls that work in any order"),
    Kind("nested", 0.01, "one call's output feeds the next"),
    Kind("fault_recovery", 0.02, "a call failed; retry, mend it or say so"),
)
KINDS = {kind.name: kind for kind in _KINDS}
"""Plugins change it, so read it when it is needed."""


def set_added(added: Iterable[Kind]) -> None:
    """Make these the kinds that follow the built-in ones."""
    kinds = {kind.name: kind for kind in _KINDS}
    for kind in added:
        if kind.name in kinds or kind.name in RECORD_KINDS:
            raise CallwrightError(f'another kind is named "{kind.name}".')
        kinds[kind.name] = kind
    KINDS.clear()
    KINDS.update(kinds)
