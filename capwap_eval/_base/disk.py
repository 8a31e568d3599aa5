"""Where the library writes, and how: whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from capwap_eval._base.errors import InputError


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
            with path.open("wb") as stream:
                stream.writelines(data)
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Free some space or choose another path.") from error


def _is_stream(path: Path) -> bool:
    """A pipe or a device, which must be written to and never replaced."""
    return path.exists() and not path.is_file()


def _replace(target: Path, chunks: Iterable[bytes]) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".capwap-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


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
