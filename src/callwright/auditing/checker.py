"""Runs rules and their fixes on one record at a time, for ``audit`` and for ``build``."""

from collections.abc import Iterable

from callwright.auditing.row import Catalog, Row
from callwright.auditing.rule import Finding, Rule
from callwright.auditing.rules import RULES, per_rule_set
from callwright.auditing.rules.privacy import tool_text
from callwright.dataset.rejects import Entry, Reject
from callwright.errors import CallwrightError
from callwright.privacy import mask_secrets
from callwright.record import Record, Tool, opened, replace
from callwright.record.memo import Memo, share

Hit = tuple[Rule, str, str]
"""A rule, the path at which it is broken, and a message."""

_SOUND_TOOLS = 600_000  # about 100 bytes each
_USUAL_ROUNDS = 1_000
_NOT_ROWS = ("reject", "tool", "set")


class Checker:
    """Errors in a tool are hits in every row that offers it. Its warnings are asked for apart."""

    def __init__(self, rules: Iterable[Rule], training: bool) -> None:
        self.rules = tuple(rules)
        self._training = training
        self._tool_errors = [r for r in self.rules if r.on == "tool" and r.blocks]
        self._tool_warnings = [r for r in self.rules if r.on == "tool" and not r.blocks]
        self._by_part: dict[str, list[Rule]] = {}
        for rule in self.rules:
            if rule.on not in _NOT_ROWS:
                self._by_part.setdefault(rule.on, []).append(rule)
        self._sound_tools = Memo[int, None](share(_SOUND_TOOLS))

    def hits(self, record: Record, catalog: Catalog | None = None) -> list[Hit]:
        return self._hits(Row(record, catalog, self._training))

    def tool_warnings(self, tool: Tool, index: int) -> list[Hit]:
        return _tool_hits(self._tool_warnings, tool, index)

    def fixed(self, record: Record) -> tuple[Record, list[str], list[Hit]]:
        """The record once no fix applies, the codes of those that did, and the hits left."""
        codes: list[str] = []
        rounds, most = 0, _USUAL_ROUNDS
        while hits := self._hits(row := Row(record, None, self._training)):
            attempts = ((rule, _apply(rule, row)) for rule in dict.fromkeys(h[0] for h in hits))
            if (made := next(((r, new) for r, new in attempts if new is not None), None)) is None:
                break
            record = made[1]
            if made[0].code not in codes:
                codes.append(made[0].code)
            # Each of our fixes changes one value, so a long row may need many rounds.
            if (rounds := rounds + 1) == _USUAL_ROUNDS:
                most += len(hits) + len(row.problems)
            if rounds > most:
                raise CallwrightError(
                    f"The fixes of {', '.join(codes)} never settle on the row {record.id}. "
                    "A fix must give None once there is nothing left for it to change."
                )
        if codes:
            steps = (*record.origin.steps, *(f"fix:{code}" for code in codes))
            record = replace(record, origin=replace(record.origin, steps=steps))
        return record, codes, hits

    def _hits(self, row: Row) -> list[Hit]:
        hits: list[Hit] = []
        sound = self._sound_tools
        for index, tool in enumerate(row.record.tools):
            if tool.digest not in sound:
                if found := _tool_hits(self._tool_errors, tool, index):
                    hits += found
                else:
                    sound.keep(tool.digest, None)
        for part, rules in self._by_part.items():
            if getattr(row, part):
                for rule in rules:
                    for path, message in rule.check(row):
                        hits.append((rule, path, message))
        if len(hits) > 1:
            hits.sort(key=lambda hit: self.rules.index(hit[0]))
        return _without_secrets(hits, row.text) if hits else hits


@per_rule_set
def checker_for(codes: tuple[str, ...], training: bool = False) -> Checker:
    """One checker for each choice of rules in a process, so that each tool is judged once.

    ``training`` withdraws the allowances that are made for benchmark rows.
    """
    return Checker((RULES[code] for code in codes), training)


def finding(entry: Entry, hit: Hit) -> Finding:
    rule, path, message = hit
    return Finding(rule.code, rule.severity, entry.record.id, entry.file, entry.line, path, message)


def _tool_hits(rules: Iterable[Rule], tool: Tool, index: int) -> list[Hit]:
    tool = opened(tool)
    hits = [
        (rule, f"tools[{index}].{path}" if path else f"tools[{index}]", message)
        for rule in rules
        for path, message in rule.check(tool)
    ]
    return _without_secrets(hits, tool_text(tool)) if hits else hits


def _without_secrets(hits: list[Hit], context: str) -> list[Hit]:
    texts = mask_secrets([text for _, *both in hits for text in both], context)
    return [(hit[0], texts[2 * at], texts[2 * at + 1]) for at, hit in enumerate(hits)]


def _apply(rule: Rule, row: Row) -> Record | None:
    if rule.fix is None:
        return None
    if rule.on != "tool":
        fixed: Record | None = rule.fix(row)
        return fixed
    before = tuple(map(opened, row.record.tools))
    after = tuple((any(rule.check(tool)) and rule.fix(tool)) or tool for tool in before)
    return None if after == before else replace(row.record, tools=after)


@per_rule_set
def _checker(fixing: bool, training: bool = True) -> Checker:
    codes = (code for code, rule in RULES.items() if rule.blocks or (fixing and rule.fix))
    return checker_for(tuple(codes), training=training)


def screen(entry: Entry, *, fix: bool = True, training: bool = True) -> Entry | Reject:
    """The row, fixed where that is safe, or its rejection under the first rule that bars it.

    Fixes are noted in ``origin.steps`` as ``fix:CODE``. A rejection's reason is the rule's name,
    and it holds the row as it was read. ``training`` is as in ``checker_for``.
    """
    record = entry.record
    if fix:
        record, _, hits = _checker(True, training).fixed(record)
    else:
        hits = _checker(False, training).hits(record)
    for rule, path, message in hits:
        if rule.blocks:
            return entry.reject("audit", rule.name, message, path, code=rule.code)
    return entry if record is entry.record else entry._replace(record=record)


def errors_in(record: Record) -> list[Finding]:
    """All that would bar the record from a training set, with no fix applied.

    That is every error, and the few warnings that ``build`` also rejects, such as nothing to learn.
    """
    origin, hits = record.origin, _checker(False).hits(record)
    return [finding(Entry(record, origin.source, origin.line), hit) for hit in hits] if hits else []
