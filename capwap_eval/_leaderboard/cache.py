"""Finished work, kept by its content and signature. An entry that is missing or damaged is worked out again."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from capwap_eval._base.disk import write_atomically
from capwap_eval._base.progress import announce
from capwap_eval._base.version import __version__
from capwap_eval._models.reader.cached import pair_key
from capwap_eval._models.reader.protocol import Answer, SignedReader

FORMAT_VERSION = 1
SAVED_TOGETHER = 2000


def digest_of(content: Any) -> str:
    return hashlib.sha256(json.dumps([FORMAT_VERSION, __version__, content], sort_keys=True).encode()).hexdigest()[:32]


def save_entry(path: Path, content: Any) -> None:
    text = json.dumps(content).encode()
    write_atomically(path, [hashlib.sha256(text).hexdigest(), "\n", text])


def load_entry(path: Path) -> Any:
    """None unless the entry is there, and as it was written."""
    try:
        checksum, _, text = path.read_bytes().partition(b"\n")
        return json.loads(text) if hashlib.sha256(text).hexdigest().encode() == checksum else None
    except (OSError, ValueError, RecursionError):
        return None


class SavedReader:
    """Saves answers as they come. So a kill loses little, and other images or metrics reuse what has been read."""

    def __init__(self, reader: SignedReader, folder: Path) -> None:
        self._reader, self._root = reader, folder

    @property
    def signature(self) -> Mapping[str, Any]:
        return self._reader.signature

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[Answer]:
        keys = [pair_key(pair).hex() for pair in pairs]
        unread = list({key: pair for key, pair in zip(keys, pairs, strict=True) if key not in self._answers}.items())
        for start in range(0, len(unread), SAVED_TOGETHER):
            chunk = dict(unread[start : start + SAVED_TOGETHER])
            if len(unread) > SAVED_TOGETHER:
                announce(f"Reading pairs {start + 1:,} to {start + len(chunk):,} of {len(unread):,}")
            answers = self._reader.read(list(chunk.values()))
            fresh = {key: (each.text, each.log_odds) for key, each in zip(chunk, answers, strict=True)}
            save_entry(self._folder / digest_of(list(fresh)), fresh)
            self._answers.update(fresh)
        return [Answer(*self._answers[key]) for key in keys]

    @cached_property
    def _folder(self) -> Path:
        return self._root / digest_of(self.signature)

    @cached_property
    def _answers(self) -> dict[str, tuple[str, float]]:
        return {key: each for path in sorted(self._folder.glob("*")) for key, each in (load_entry(path) or {}).items()}
