"""Progress on standard error, for work that turns out to be long."""

import os
import sys
from typing import Any


def progress(total: int, label: str, unit: str) -> Any:
    """A tqdm bar that appears after two seconds. In a log file it updates rarely."""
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
        disable=_quiet(),
    )


def announce(message: str) -> None:
    """Say that a long step with no measurable progress has begun."""
    if not _quiet():
        print(message, file=sys.stderr, flush=True)


def stay_quiet() -> None:
    """For all but one of several processes."""
    os.environ["CAPWAP_PROGRESS"] = "0"


def _quiet() -> bool:
    return os.environ.get("CAPWAP_PROGRESS") == "0"
