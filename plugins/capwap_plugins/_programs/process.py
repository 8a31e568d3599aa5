"""One long-lived process for each program, which answers a line with a line."""

import atexit
import contextlib
import errno
import os
import queue
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import IO, TypeVar

from capwap_eval import SetupError
from capwap_eval.toolkit import progress
from capwap_plugins._programs.java import MEMORY_ADVICE, java_environment, lacks_memory

TIMEOUT_SECONDS = 300  # For one answer, the start included. A long request gets a second more for every ten characters.

Parsed = TypeVar("Parsed")


class ReplyError(Exception):
    """The program has not answered as it should. The message says what it did."""


class Process:
    """Threads serve its three pipes, so none can fill up and no wait is endless. It ends when its input closes."""

    def __init__(self, command: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        # Detached from the terminal, so that Ctrl-C reaches Python alone.
        self.popen = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=java_environment(), start_new_session=True, bufsize=0
        )
        self._requests: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._errors: deque[str] = deque(maxlen=200)
        self._threads = [threading.Thread(target=job, daemon=True) for job in (self._write, self._read, self._log)]
        for thread in self._threads:
            thread.start()

    def send(self, line: str) -> None:
        self._requests.put(line)

    def receive(self, request: str = "") -> str:
        seconds = TIMEOUT_SECONDS + len(request) // 10
        try:
            reply = self._replies.get(timeout=seconds)
        except queue.Empty:
            raise ReplyError(f"gave no answer for {seconds} seconds") from None
        if reply is None:
            raise ReplyError("stopped")
        return reply

    def close(self) -> None:
        self._requests.put(None)
        self.popen.kill()
        self.popen.wait()
        for thread in self._threads:
            thread.join(timeout=2)

    def forget(self) -> None:
        """In a forked child, whose copy of the input pipe would keep the program alive after the parent has gone."""
        assert self.popen.stdin
        self.popen.stdin.close()

    def memory_fault(self) -> str | None:
        return next(filter(lacks_memory, self._errors.copy()), None)

    def stderr_tail(self) -> str:
        """The end of its standard error, without the frames of stack traces."""
        lines = [line for line in self._errors if line and not line.startswith(("\t", "Picked up "))]
        return " / ".join(lines[-3:])[-600:]

    def _write(self) -> None:
        assert self.popen.stdin
        with contextlib.suppress(OSError), self.popen.stdin as pipe:  # its death shows on the reading side
            while (line := self._requests.get()) is not None:
                data = memoryview(f"{line}\n".encode(errors="replace"))
                while data:
                    data = data[pipe.write(data) :]

    def _read(self) -> None:
        for line in _lines(self.popen.stdout):
            self._replies.put(line)
        self._replies.put(None)

    def _log(self) -> None:
        self._errors.extend(_lines(self.popen.stderr))


def _lines(pipe: IO[bytes] | None) -> Iterator[str]:
    assert pipe
    with pipe:
        pending = b""
        while data := pipe.read(2**16):
            *lines, pending = (pending + data).split(b"\n")
            yield from (line.decode(errors="replace").rstrip() for line in lines)


class Program:
    """Starts its process on first use, and again after any failure. One thread uses it at a time."""

    def __init__(self, name: str, command: Callable[[], Sequence[str]]) -> None:
        self.name, self._command = name, command
        self.process: Process | None = None
        self._reset()
        atexit.register(self.stop)
        if hasattr(os, "register_at_fork"):  # a forked worker must not talk to its parent's process
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        if self.process:
            self.process.forget()
        self.process = None
        self._lock = threading.RLock()

    def stop(self) -> None:
        process, self.process = self.process, None
        if process:
            process.close()

    @contextlib.contextmanager
    def running(self) -> Iterator[Process]:
        with self._lock:
            if self.process and self.process.popen.poll() is not None:
                self.stop()
            try:
                process = self.process = self.process or Process(self._command())
            except OSError as error:
                fix = MEMORY_ADVICE if error.errno == errno.ENOMEM else "Check its installation."
                raise SetupError(f"{self.name} could not start ({error}). {fix}") from error
            try:
                yield process
            except ReplyError as error:
                self.stop()
                if fault := process.memory_fault() or (lacks_memory(str(error)) and f"it {error}"):
                    raise SetupError(
                        f"The process of {self.name} ran out of memory ({fault[:300]}). {MEMORY_ADVICE} "
                        "The next call starts another."
                    ) from error
                stderr = f" Its standard error ends with: {tail}." if (tail := process.stderr_tail()) else ""
                raise SetupError(
                    f"The process of {self.name} {error} (exit status {process.popen.returncode}).{stderr} "
                    "The next call starts another; if this recurs, check that memory is free."
                ) from error
            except BaseException:  # answers that are still on their way would go to the next caller
                self.stop()
                raise

    def ask_each(self, lines: Sequence[str], parse: Callable[[str], Parsed], unit: str = "caption") -> list[Parsed]:
        """The parsed answer to each line. `parse` raises ValueError for one that makes no sense."""
        requests = dict.fromkeys(lines)
        parsed = {}
        with self.running() as process, progress(len(requests), self.name, unit) as bar:
            for line in requests:
                process.send(line)
            for line in requests:
                reply = process.receive(line)
                try:
                    parsed[line] = parse(reply)
                except ValueError:
                    raise ReplyError(f"answered {reply[:200]!r}") from None
                bar.update()
        return [parsed[line] for line in lines]
