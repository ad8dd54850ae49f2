"""Connections, for threads and for asyncio."""

import asyncio
import os
import threading
import weakref
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import Future
from datetime import timedelta
from typing import Any, Self, TypedDict, Unpack

from ._child import Child
from ._errors import Error, Refused
from ._result import Checked, Result
from ._values import decode, encode, exact

StrPath = str | os.PathLike[str]
Attribute = str | int | bool | Sequence[str | int | bool]
Limits = Mapping[str, str | float | timedelta]


class CallOptions(TypedDict, total=False):
    """Who is calling, and under which limits. A call can only lower those of its connection."""

    datasource: str | None
    org: str | None
    user: str | None
    role: str | None
    attributes: Mapping[str, Attribute] | None
    tags: Mapping[str, str] | None
    timeout: float | timedelta | None
    """In seconds."""
    max_rows: int | None
    limits: Limits | None
    """Any limits, by their names in the config file."""


class Supervisor:
    """Keeps a child running until it is closed."""

    def __init__(self, database: StrPath | None, config: StrPath | None, limits: Limits | None) -> None:
        database, config = (None if path is None else os.fspath(path) for path in (database, config))
        self._settings = encode({"database": database, "config": config, "limits": limits or {}})
        self._folder = os.getcwd()
        # By process, since a fork can inherit a lock that is held.
        self._locks: dict[int, threading.Lock] = {}
        self._is_closed = False
        self.child = Child(self._settings, self._folder)

    def send(self, method: str, options: CallOptions, **body: Any) -> Future[bytes]:
        if unknown := options.keys() - CallOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        short = {name: given.pop(name) for name in ("timeout", "max_rows") if name in given}
        message = encode({**given, **body, "method": method, "limits": {**given.get("limits", {}), **short}})
        with self._lock():
            if self._is_closed:
                raise Error("the connection is closed")
            if not self.child.is_usable():
                self.child = Child(self._settings, self._folder)
            return self.child.send(message)

    def close(self) -> None:
        self._is_closed = True
        self.child.close()

    def close_and_wait(self) -> None:
        with self._lock():
            self.close()
        self.child.wait()

    def _lock(self) -> threading.Lock:
        return self._locks.setdefault(os.getpid(), threading.Lock())


class Connection:
    """Threads may share it."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        weakref.finalize(self, supervisor.close)

    def query(self, sql: str, params: Sequence[Any] = (), **options: Unpack[CallOptions]) -> Result:
        """Runs one reading statement, or raises `Refused`."""
        return _result(self._call("query", options, sql=sql, params=_params(params)))

    def check(self, sql: str, params: Sequence[Any] = (), **options: Unpack[CallOptions]) -> Checked:
        """Takes a statement through the gates without running it, or raises `Refused`."""
        return Checked(**_notes(self._call("check", options, sql=sql, params=_params(params))))

    def schema(
        self,
        tables: Sequence[str] = (),
        *,
        search: str | None = None,
        samples: bool = False,
        **options: Unpack[CallOptions],
    ) -> dict[str, Any]:
        """Describes the tables that the caller may see, as the tool `describe_schema` does."""
        return dict(self._call("schema", options, tables=tables, search=search, samples=samples)["data"])

    def close(self) -> None:
        """Stops all calls, and waits until the audit trail has them."""
        self._supervisor.close_and_wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, method: str, options: CallOptions, **body: Any) -> Any:
        answer = self._supervisor.send(method, options, **body)
        try:
            return _envelope(answer.result())
        finally:
            answer.cancel()


class AsyncConnection:
    """The same, for asyncio. Cancelling a task stops the work of its call."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        weakref.finalize(self, supervisor.close)

    async def query(self, sql: str, params: Sequence[Any] = (), **options: Unpack[CallOptions]) -> Result:
        """Runs one reading statement, or raises `Refused`."""
        return _result(await self._call("query", options, sql=sql, params=_params(params)))

    async def check(self, sql: str, params: Sequence[Any] = (), **options: Unpack[CallOptions]) -> Checked:
        """Takes a statement through the gates without running it, or raises `Refused`."""
        return Checked(**_notes(await self._call("check", options, sql=sql, params=_params(params))))

    async def schema(
        self,
        tables: Sequence[str] = (),
        *,
        search: str | None = None,
        samples: bool = False,
        **options: Unpack[CallOptions],
    ) -> dict[str, Any]:
        """Describes the tables that the caller may see, as the tool `describe_schema` does."""
        return dict((await self._call("schema", options, tables=tables, search=search, samples=samples))["data"])

    async def close(self) -> None:
        """Stops all calls, and waits until the audit trail has them."""
        await asyncio.to_thread(self._supervisor.close_and_wait)

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await asyncio.shield(asyncio.wrap_future(self._supervisor.child.opened))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _call(self, method: str, options: CallOptions, **body: Any) -> Any:
        return _envelope(await asyncio.wrap_future(self._supervisor.send(method, options, **body)))


def connect(
    database: StrPath | None = None, *, config: StrPath | None = None, limits: Limits | None = None
) -> Connection:
    """Starts a host for a path, a URL or a config file, or raises `ConfigError`. `limits` replace the defaults."""
    supervisor = Supervisor(database, config, limits)
    connection = Connection(supervisor)
    supervisor.child.opened.result()
    return connection


def aconnect(
    database: StrPath | None = None, *, config: StrPath | None = None, limits: Limits | None = None
) -> AsyncConnection:
    """The same, for `await` or `async with`."""
    return AsyncConnection(Supervisor(database, config, limits))


def _params(params: Sequence[Any]) -> list[Any]:
    # Text, bytes, a dict or a set would be taken apart in silence.
    if not isinstance(params, list | tuple):
        raise TypeError("params must be a list or a tuple, with one value for each placeholder")
    return [exact(param) for param in params]


def _envelope(text: bytes) -> Any:
    envelope = decode(text)
    if envelope["refusal"]:
        raise Refused(envelope)
    return envelope


def _notes(envelope: Any) -> dict[str, Any]:
    return {name: envelope[name] for name in ("audit_id", "applied", "warnings", "usage")}


def _result(envelope: Any) -> Result:
    data = envelope["data"]
    return Result(**_notes(envelope), **{**data, "rows": [tuple(row) for row in data["rows"]]})
