"""One run of `sqlcordon embed`."""

import itertools
import os
import subprocess
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO

from ._errors import ConfigError, Error, ended
from ._values import decode

BINARY = Path(__file__).parent / "bin" / "sqlcordon"
OPEN = 0
SECONDS_TO_END = 15


class Child:
    """Its methods do not block, except for `wait`. Cancelling a call's future stops the work."""

    def __init__(self, settings: bytes, folder: str) -> None:
        self._process = subprocess.Popen(
            [BINARY, "embed"], bufsize=0, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._owner = os.getpid()
        self._numbers = itertools.count(OPEN)
        self._lock = threading.Lock()
        self._pending: dict[int, Future[bytes]] = {}
        self._failure: Error | None = None
        # A thread writes, so that neither a full pipe nor Ctrl-C can leave half a line.
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self.opened = self.send(settings)
        for work, pipe in (self._write, self._process.stdin), (self._read, self._process.stdout):
            threading.Thread(target=work, args=(pipe,), name="sqlcordon", daemon=True).start()

    def is_usable(self) -> bool:
        """After a fork it belongs to the other process."""
        return self._owner == os.getpid() and self._failure is None and self._process.poll() is None

    def send(self, message: bytes) -> Future[bytes]:
        answer: Future[bytes] = Future()
        with self._lock:
            if self._failure:
                raise self._failure
            number = next(self._numbers)
            self._pending[number] = answer
            self._outbox.put(b"%d %b\n" % (number, message))
        answer.add_done_callback(lambda _: self._outbox.put(b"%d\n" % number) if answer.cancelled() else None)
        return answer

    def close(self) -> None:
        """It does not wait for the end of input, which a fork of this process can keep open."""
        if self._owner == os.getpid():
            self._outbox.put(b"close\n")

    def wait(self) -> None:
        """After `close`, the child stops its work and writes out its audit trail."""
        try:
            self._process.wait(SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe, open(pipe.fileno(), "wb", closefd=False) as buffered:
            while line := self._outbox.get():
                buffered.write(line)
                buffered.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        failure: Error | None = None
        with pipe, open(pipe.fileno(), "rb", closefd=False) as lines:
            for line in itertools.takewhile(lambda line: line.endswith(b"\n"), lines):
                number, _, text = line.partition(b" ")
                if int(number) == OPEN and (problem := decode(text).get("error")):
                    failure = ConfigError(problem)
                    break
                with self._lock:
                    answer = self._pending.pop(int(number))
                if answer.set_running_or_notify_cancel():
                    answer.set_result(text)
        self._outbox.put(None)
        status = self._process.wait()
        with self._lock:
            self._failure = failure or ended(status)
        for answer in self._pending.values():
            if answer.set_running_or_notify_cancel():
                answer.set_exception(self._failure)
