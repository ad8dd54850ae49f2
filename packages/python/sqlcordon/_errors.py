"""What a call can raise."""

from collections.abc import Mapping
from typing import Any


class Error(Exception):
    """The base of this package's exceptions."""


class ConfigError(Error):
    """The database's URL, the config file or a limit cannot be used."""


class Refused(Error):
    """A call got no data. The attributes are those of the Envelope's refusal."""

    def __init__(self, envelope: Mapping[str, Any]) -> None:
        super().__init__(envelope)
        refusal = envelope["refusal"]
        self.kind: str = refusal["kind"]
        self.limit: str | None = refusal.get("limit")
        self.reason: str = refusal["reason"]
        self.remediation: str = refusal["remediation"]
        self.retry_after_ms: int | None = refusal.get("retry_after_ms")
        self.retryable: bool = envelope["retryable"]
        self.audit_id: str | None = envelope.get("audit_id") or None

    def __str__(self) -> str:
        return f"{self.kind}: {self.reason}. {self.remediation}"


class Crashed(Refused):
    """The child process ended during the call. The next call starts another."""


def ended(status: int) -> Refused:
    """For the calls that a child has left unanswered."""
    kind, reason = "other", f"sqlcordon's process ended during the call, with status {status}"
    if status == 0:
        kind, reason = "cancelled", "the connection was closed during the call"
    refusal = {"kind": kind, "reason": reason, "remediation": "Send it again if you still need its result."}
    return (Crashed if status else Refused)({"refusal": refusal, "retryable": True})
