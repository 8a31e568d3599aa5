"""Files and folders that are still being written. What a killed process leaves of them, the next writer removes.

A writer holds a lock on its draft, which the system releases however the process ends.
"""

import os
import platform
import secrets
import shutil
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

IDLE_SECONDS = 3600  # where a lock cannot tell, a draft that has not changed for this long is abandoned

_PREFIXES = (".capwap-", "capwap-draft-")  # the second is that of version 1 of the reader's export
_SUFFIX = f"@{zlib.crc32(platform.node().encode()):08x}.tmp"  # a shared folder's locks may not reach other machines


@contextmanager
def draft_in(parent: Path, is_folder: bool = False) -> Iterator[Path]:
    """A new, empty file or folder, which is removed at the end unless it has been renamed."""
    remove_abandoned(parent)
    with ExitStack() as stack:
        while True:
            draft = parent / f"{_PREFIXES[0]}{secrets.token_hex(8)}{_SUFFIX}"
            (draft.mkdir if is_folder else draft.touch)(exist_ok=False)
            stack.callback(_remove, draft)
            with suppress(OSError):
                stack.enter_context(_lock(draft, is_writer=True))
            if draft.exists():  # or else it was taken for abandoned in the instant before it was locked
                break
        yield draft


def remove_abandoned(parent: Path) -> None:
    with suppress(OSError), os.scandir(parent) as entries:
        for entry in entries:
            if entry.name.startswith(_PREFIXES) and _is_draft(entry):
                with suppress(OSError):
                    _remove_if_abandoned(Path(entry))


def _is_draft(entry: os.DirEntry[str]) -> bool:
    is_folder = entry.is_dir(follow_symlinks=False)
    if entry.name.startswith(_PREFIXES[0]):
        return entry.name.endswith(".tmp") and (is_folder or entry.is_file(follow_symlinks=False))
    return is_folder and Path(entry).parent.name == "readers"


def _remove_if_abandoned(draft: Path) -> None:
    try:
        with _lock(draft, is_writer=False):
            if draft.name.endswith(_SUFFIX) or "@" not in draft.name:
                _remove(draft)
                return
    except BlockingIOError:
        return
    except OSError:  # there are no such locks here
        pass
    if time.time() - draft.stat().st_mtime > IDLE_SECONDS:
        _remove(draft)


@contextmanager
def _lock(draft: Path, is_writer: bool) -> Iterator[None]:
    """The writer's is the weaker kind, so that wherever it cannot be had, the remover's cannot either."""
    if sys.platform == "win32":
        raise OSError("Windows has no flock")
    import fcntl

    descriptor = os.open(draft, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if is_writer else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _remove(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft, ignore_errors=True)
    else:
        draft.unlink(missing_ok=True)
