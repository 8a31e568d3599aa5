"""Progress on standard error, for work that turns out to be long."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm

_is_nested = ContextVar("is_nested", default=False)


def progress(total: int, label: str, unit: str) -> "tqdm[NoReturn]":
    """Make a tqdm bar with a `label`, for `total` steps (0 if unknown) of one `unit` each.

    It appears after two seconds, and updates rarely in a log file. CAPWAP_PROGRESS=0 hides it.

    >>> with progress(2, "Parsing", "caption") as bar:
    ...     for caption in ["a dog", "a cat"]:
    ...         _ = bar.update()
    """
    from tqdm import tqdm

    interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        total=total,
        desc=label,
        unit=unit,
        delay=2,
        mininterval=0.2 if interactive else 10,
        leave=not interactive,
        smoothing=0.05,
        disable=_quiet() or _is_nested.get(),
    )


@contextmanager
def without_bars() -> Iterator[None]:
    """For work that one outer bar covers, where each batch would leave a bar of its own in the log."""
    token = _is_nested.set(True)
    try:
        yield
    finally:
        _is_nested.reset(token)


def announce(message: str) -> None:
    """Say that a long step with no measurable progress has begun."""
    if not _quiet():
        print(message, file=sys.stderr, flush=True)


def stay_quiet() -> None:
    """Turn progress off, as all but one of several processes should."""
    os.environ["CAPWAP_PROGRESS"] = "0"


def _quiet() -> bool:
    return os.environ.get("CAPWAP_PROGRESS") == "0"
