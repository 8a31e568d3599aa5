"""Run a command, and turn its errors into one message and an exit status."""

import argparse
import io
import os
import sys
import warnings
from typing import Any

from capwap_eval._base.errors import CLEAR_ERRORS, CapwapWarning, InputError
from capwap_eval._base.tables import printable


def run_command(arguments: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a caption must not crash an ASCII terminal
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", CapwapWarning)
            warnings.showwarning = _show_warning
            status: int = arguments.run(arguments)
        sys.stdout.flush()
    except CLEAR_ERRORS as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {printable(str(message))}", file=sys.stderr)
