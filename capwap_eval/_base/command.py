"""Run a command, and turn its errors into one message and an exit status."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, TextIO

from capwap_eval._base.errors import CLEAR_ERRORS, CapwapWarning, InputError, SetupError, raise_outside_cause
from capwap_eval._base.tables import printable


def run_command(arguments: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a caption must not crash an ASCII terminal
    output: Any = sys.stdout and _Output(sys.stdout)
    try:
        with warnings.catch_warnings(), redirect_stdout(output), _machine_errors():
            warnings.simplefilter("default", CapwapWarning)
            warnings.showwarning = _show_warning
            status: int = arguments.run(arguments)
            if output:
                output.flush()
    except CLEAR_ERRORS as error:
        _say(f"error: {printable(str(error))}")
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        _say("Interrupted.")
        return 130
    except BrokenPipeError:  # `| head`
        _discard(sys.stdout)
        return 141
    return status


class _Output:
    """Standard output, whose errors say that it is what failed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._named_errors():
            return self._stream.write(text)

    def flush(self) -> None:
        with self._named_errors():
            self._stream.flush()

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            _discard(self._stream)
            raise InputError(
                f"Cannot write to standard output: {error.strerror}. Free some space or send it elsewhere."
            ) from error


@contextmanager
def _machine_errors() -> Iterator[None]:
    try:
        yield
    except (*CLEAR_ERRORS, BrokenPipeError):
        raise
    except Exception as error:
        raise_outside_cause("The command", error)
        if isinstance(error, OSError) and error.strerror:
            raise SetupError(f"{error.strerror}{f': {error.filename}' if error.filename else ''}.") from error
        raise


def _discard(stream: TextIO) -> None:
    """Python would complain again when it flushes the stream at exit."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


def _say(line: str) -> None:
    try:
        print(line, file=sys.stderr)
    except OSError:  # `> log 2>&1` on a full disk: the exit status is all that can be given
        _discard(sys.stderr)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {printable(str(message))}", file=sys.stderr)
