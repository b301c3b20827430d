"""The audit as a gate: what ``build`` lets through."""

from callwright.auditing.checker import Checker, checker_for, finding
from callwright.auditing.findings import Finding
from callwright.auditing.rules import RULES, per_rule_set
from callwright.dataset.rejects import Entry, Reject
from callwright.record import Record


@per_rule_set
def _checker(fixing: bool, training: bool = True) -> Checker:
    codes = (code for code, rule in RULES.items() if rule.blocks or (fixing and rule.fix))
    return checker_for(tuple(codes), training=training)


def screen(entry: Entry, *, fix: bool = True, training: bool = True) -> Entry | Reject:
    """The row, mended where that is safe, or its rejection under the first rule that bars it.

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
