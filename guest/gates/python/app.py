"""A sqlcordon gate that masks the columns named in its setting `columns`, in any table.

wit/gate.wit explains all that `query` and `rules` offer.
"""

import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import rules
from wit_world.imports import query


class Rules(exports.Rules):
    def describe(self) -> rules.Metadata:
        return rules.Metadata("mask-by-name", "0.1.0", "Masks results that are made from columns of certain names")

    def validate(self, settings: str) -> None:
        names = json.loads(settings).get("columns")
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise Err('`columns` must be a list of names, such as ["email"]')

    def check(self, settings: str) -> list[rules.Verdict]:
        names = {name.lower() for name in json.loads(settings)["columns"]}
        places = [
            place
            for place, output in enumerate(query.outputs())
            if any(source.column.lower() in names for source in output.sources)
        ]
        if not places:
            return []
        verdict = rules.Verdict(
            verdict_class=rules.VerdictClass.DATA_PROTECTION,
            rule="mask-by-name",
            severity=rules.Severity.MEDIUM,
            certainty=rules.Certainty.PROVABLE,
            detail="the result has protected columns",
            remediation="Use other columns if you need their values.",
            sql=None,
            columns=places,
        )
        return [verdict]
