"""Runs SQL that nobody reviewed, and always comes back: with rows or with a refusal, with the work really stopped."""

from ._connection import AsyncConnection, CallOptions, Connection, aconnect, connect
from ._errors import ConfigError, Crashed, Error, Refused
from ._result import Checked, Result

__all__ = [
    "AsyncConnection",
    "CallOptions",
    "Checked",
    "ConfigError",
    "Connection",
    "Crashed",
    "Error",
    "Refused",
    "Result",
    "aconnect",
    "connect",
]
