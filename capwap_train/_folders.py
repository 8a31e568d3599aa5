"""Folders that one command at a time may write to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from capwap_eval._base.disk import check_writable
from capwap_eval._base.errors import InputError


@contextmanager
def locked(folder: Path, marker: str) -> Iterator[None]:
    """Hold a folder that is new, empty, or ours already, which the file `marker` shows."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder to write to.")
    check_writable(folder / marker)
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / marker).exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise InputError(f"{folder} holds other files, which could be overwritten. Name a new or empty folder.")
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another command is writing to {folder}. Wait for it, or choose another folder.") from None
    with lock:
        yield
