"""Where the library writes, and how: whole or not at all."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from capwap_eval._base.drafts import draft_in
from capwap_eval._base.errors import InputError

_MOST_LINKS = 40


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    chosen = os.environ.get("CAPWAP_CACHE")
    return user_path(chosen) if chosen else user_cache_path("capwap", appauthor=False)


def check_writable(path: Path) -> None:
    """Refuse an output path now, and not after an hour of scoring."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if _is_stream(path):
        return
    folder = path.resolve().parent
    while not folder.exists():
        folder = folder.parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a writable folder. Choose another path.")


def write_atomically(path: Path, chunks: Iterable[str | bytes]) -> None:
    """Write `chunks`, which are bytes or text, to `path`. A failure or a kill leaves the earlier file as it was.

    >>> write_atomically(Path("words.txt"), ["dog", b", cat"])
    >>> Path("words.txt").read_text()
    'dog, cat'
    """
    check_writable(path)
    data = (chunk.encode(errors="backslashreplace") if isinstance(chunk, str) else chunk for chunk in chunks)
    try:
        if _is_stream(path):
            _write_to_stream(path, data)
        else:
            _replace(path.resolve(), data)
    except BrokenPipeError:  # `| head` is no fault
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Free some space or choose another path.") from error


def _is_stream(path: Path) -> bool:
    """A pipe, a device or an open file, which must be written to and never replaced."""
    return path.exists() and (not path.is_file() or _descriptor(path) is not None)


def _descriptor(path: Path) -> int | None:
    """The number of the open file that a path such as /dev/stdout or /dev/fd/3 stands for."""
    for _ in range(_MOST_LINKS):
        path = path.parent.resolve() / path.name
        if found := re.fullmatch(rf"/(?:dev|proc/{os.getpid()}(?:/task/\d+)?)/fd/(\d+)", path.as_posix()):
            return int(found[1])
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _write_to_stream(path: Path, chunks: Iterable[bytes]) -> None:
    """An open file is not opened again, which would empty it and lose the shell's place in it."""
    for printed in filter(None, (sys.stdout, sys.stderr)):
        printed.flush()
    descriptor = _descriptor(path)
    with path.open("wb") if descriptor is None else os.fdopen(descriptor, "wb", closefd=False) as stream:
        stream.writelines(chunks)


def _replace(target: Path, chunks: Iterable[bytes]) -> None:
    with replacing(target) as file:
        file.writelines(chunks)


@contextmanager
def replacing(target: Path, drafts: Path | None = None) -> Iterator[BinaryIO]:
    """A file that takes the target's place once it is whole. `drafts` spares listing a folder of many files."""
    for folder in (target.parent, drafts or target.parent):
        folder.mkdir(parents=True, exist_ok=True)
    with draft_in(drafts or target.parent) as draft:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def user_path(name: str | os.PathLike[str]) -> Path:
    """Turn the `name` of a file into a `Path`, with a leading `~` expanded where that user exists.

    >>> user_path("~/captions.json") == Path.home() / "captions.json"
    True
    """
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises on "~a caption")


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[tuple[str, Any]]) -> None:
    """Before any work: each output, by its flag, can be written and replaces no input, by its kind."""
    taken = {os.path.realpath(user_path(path)): f"the {kind} file" for kind, path in inputs if path}
    for flag, path in outputs.items():
        if path is not None:
            check_writable(path)
            if os.path.realpath(path) in taken:
                raise InputError(f"{flag} {path} would overwrite {taken[os.path.realpath(path)]}. Choose another path.")
            if not _is_stream(path):
                taken[os.path.realpath(path)] = f"the output of {flag}"


@contextmanager
def locked(folder: Path, marker: str) -> Iterator[None]:
    """Hold a folder that is new, empty, or ours already, which the file `marker` shows."""
    from filelock import FileLock, Timeout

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
