"""Names for systems and question sets, from `NAME=FILE` or from the files' own."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.tables import printable

_EXTENSION = re.compile(r"(?:\.(?:jsonl?|ndjson|csv|tsv|txt))?(?:\.gz)?\Z", re.IGNORECASE)


def named_files(entries: Sequence[str], noun: str, folder: Path = Path()) -> dict[str, Path]:
    """Files of one name are told apart by their folders. Relative paths start from `folder`."""
    pairs = [_split(entry, folder) for entry in entries]
    stems = Counter(_stem(path) for name, path in pairs if name is None)
    found: dict[str, Path] = {}
    for name, path in pairs:
        own = name or (_stem(path) if stems[_stem(path)] == 1 else f"{path.absolute().parent.name}/{_stem(path)}")
        if (own := printable(own)) in found:
            raise InputError(
                f"Two {noun}s would both be called {show(own)}: {found[own]} and {path}. Name them, as in NAME={path}."
            )
        found[own] = path
    return found


def _split(entry: str, folder: Path) -> tuple[str | None, Path]:
    name, equals, rest = entry.partition("=")
    whole = folder / user_path(entry)
    # A sweep's files are called lr=0.1.json, so a file that exists is never split.
    is_named = equals and name.strip() and not os.path.lexists(whole)
    return (name.strip(), folder / user_path(rest)) if is_named else (None, whole)


def _stem(path: Path) -> str:
    return _EXTENSION.sub("", path.name, count=1) or path.name
