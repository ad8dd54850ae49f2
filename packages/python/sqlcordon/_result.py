"""What a call gives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, kw_only=True)
class Checked:
    """What happened on a call's way, as in the Envelope."""

    audit_id: str
    applied: list[dict[str, Any]]
    warnings: list[dict[str, Any]]
    usage: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Result(Checked):
    """The rows of a query. `truncated` says whether a cap left some out."""

    columns: list[str]
    types: list[str | None]
    rows: list[tuple[Any, ...]]
    truncated: bool

    def to_dicts(self) -> list[dict[str, Any]]:
        """Raises ValueError if two columns have one name, since a dict would lose one of them."""
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("two columns have the same name; give them aliases, or use rows")
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def to_pandas(self) -> "pandas.DataFrame":
        """Needs pandas. Integers beside NULL stay integers."""
        import pandas

        def column(values: list[Any]) -> Any:
            # Left to itself, pandas would round them to floats.
            has_integers = any(type(value) is int for value in values)
            if has_integers and not all(type(value) is int for value in values):
                fits = all(value is None or (type(value) is int and abs(value) < 2**63) for value in values)
                return pandas.Series(values, dtype="Int64" if fits else object)
            return pandas.Series(values)

        places = range(len(self.columns))
        frame = pandas.DataFrame({place: column([row[place] for row in self.rows]) for place in places})
        return frame.set_axis(self.columns, axis="columns")
