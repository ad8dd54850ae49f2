"""A sqlcordon gate with one small rule of each kind. Keep those that you need.

wit/gate.wit explains all that `query`, `row_filters`, `rows` and `rules` offer. Each fact is a function of `query`, such
as `query.conditions()`, `query.joins()`, `query.groupings()`, `query.limit_value()` or `query.attributes()`.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import rules
from wit_world.imports import query, row_filters, rows


@dataclass
class Settings:
    # Results that are made from columns of these names are masked.
    columns: list[str]
    # For each table, a column that it must be filtered on.
    required: dict[str, str] = field(default_factory=dict)
    # For each table, a condition that its rows must meet, unless the caller's role is admin.
    row_filters: dict[str, str] = field(default_factory=dict)
    max_cost: float | None = None
    # A regular expression for what is redacted in texts. It needs `sees_rows`.
    redact: str | None = None


class Rules(exports.Rules):
    def describe(self) -> rules.Metadata:
        return rules.Metadata("mask-by-name", "0.1.0", "Masks results that are made from columns of certain names")

    def validate(self, settings: str) -> None:
        names = json.loads(settings).get("columns")
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise Err('`columns` must be a list of names, such as ["email"]')
        try:
            re.compile(Settings(**json.loads(settings)).redact or "")
        except (TypeError, re.error) as error:
            raise Err(str(error)) from error

    def check(self, settings: str) -> list[rules.Verdict]:
        given = Settings(**json.loads(settings))
        if query.role() != "admin":
            for table, condition in given.row_filters.items():
                row_filters.add(table, condition)
        return [*masks(given), *missing_filters(given), *high_cost(given)]


class Results:
    """It is part of the gate only if that is built for the world result-gate."""

    def check(self, settings: str) -> list[rules.Verdict]:
        pattern = Settings(**json.loads(settings)).redact
        if pattern is None:
            return []
        for place, row in enumerate(row for batch in iter(rows.next_batch, []) for row in batch):
            for column, cell in enumerate(row):
                if isinstance(cell, rows.Value_Text) and re.search(pattern, cell.value):
                    rows.redact(place, column, rows.Value_Text(re.sub(pattern, "***", cell.value)))
        return []


def masks(settings: Settings) -> Iterator[rules.Verdict]:
    names = {name.lower() for name in settings.columns}
    places = [
        place
        for place, output in enumerate(query.outputs())
        if any(source.column.lower() in names for source in output.sources)
    ]
    if places:
        found = verdict("mask-by-name", "the result has protected columns", "Use other columns for their values.")
        found.verdict_class, found.columns = rules.VerdictClass.DATA_PROTECTION, places
        yield found


def missing_filters(settings: Settings) -> Iterator[rules.Verdict]:
    for table, column in settings.required.items():
        uses = {place for place, used in enumerate(query.tables()) if used.name.lower() == table.lower()}
        equalities = [condition for condition in query.conditions() if condition.operator in ("=", "in")]
        if uses - {condition.table_use for condition in equalities if condition.column.lower() == column.lower()}:
            yield verdict("required", f"{table} is not filtered on {column}", f"Add WHERE {column} = a value.")


def high_cost(settings: Settings) -> Iterator[rules.Verdict]:
    if settings.max_cost is not None and (estimate := query.estimate()) and estimate.cost > settings.max_cost:
        yield verdict("max-cost", "the query would cost too much", "Filter on indexed columns.")


def verdict(rule: str, detail: str, remediation: str) -> rules.Verdict:
    """For a house rule, which the tier turns into a warning or a refusal."""
    return rules.Verdict(
        verdict_class=rules.VerdictClass.GOVERNANCE,
        rule=rule,
        severity=rules.Severity.MEDIUM,
        certainty=rules.Certainty.PROVABLE,
        detail=detail,
        remediation=remediation,
        sql=None,
        columns=[],
    )
