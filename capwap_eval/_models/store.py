"""Models' results, kept on disk as JSON under a digest of whatever fixes them."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from more_itertools import chunked

from capwap_eval._base.disk import cache_folder
from capwap_eval._base.errors import chosen_from, describe, warn
from capwap_eval._models.forks import running_batch

FORMAT = 1  # in the file's name, so that releases with different formats can share a cache folder
_LONGEST_WAIT_SECONDS = 60  # for another process's write
_KEYS_A_QUERY = 500


def store_folder() -> Path:
    return cache_folder() / "answers"


def is_store_on() -> bool:
    setting = os.environ.get("CAPWAP_CACHE_ANSWERS") or "1"
    return chosen_from(("0", "1"), setting, "setting of CAPWAP_CACHE_ANSWERS") == "1"


def key_of(*parts: object) -> bytes:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()


class Store:
    """A cache that cannot be used gives one warning, and never ends a run.

    No connection outlives a call, so threads, forked children and pickles have none to share.
    """

    def __init__(self) -> None:
        self._has_warned = False

    @property
    def path(self) -> Path:
        return store_folder() / f"format-{FORMAT}.sqlite3"

    def get(self, keys: Iterable[bytes]) -> dict[bytes, Any]:
        found: dict[bytes, Any] = {}
        with self._warning_of_faults():
            if is_store_on() and self.path.exists():
                for some in chunked(keys, _KEYS_A_QUERY):  # each its own transaction, so that writers get a turn
                    with self._connection() as database:
                        query = f"SELECT key, value FROM results WHERE key IN ({','.join('?' * len(some))})"
                        for key, value in database.execute(query, some):
                            with suppress(TypeError, ValueError):  # a damaged entry is computed again
                                found[key] = json.loads(value)
        return found

    def put(self, key: bytes, value: object) -> bool:
        """Whether it is now on disk."""
        with self._warning_of_faults():
            if is_store_on() and not self._has_warned:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with self._connection() as database:
                    database.execute("INSERT OR REPLACE INTO results VALUES (?, ?)", (key, json.dumps(value)))
                return True
        return False

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """A fork waits for it, since a child would inherit SQLite's record of its locks but not the locks."""
        with (
            running_batch(),
            closing(sqlite3.connect(self.path, _LONGEST_WAIT_SECONDS, isolation_level=None)) as opened,
        ):
            opened.execute("PRAGMA synchronous = NORMAL")  # the default journal stays: WAL fails on network disks
            opened.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value TEXT) WITHOUT ROWID")
            yield opened

    @contextmanager
    def _warning_of_faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if not self._has_warned:
                self._has_warned = True
                warn(
                    f"The cache {self.path} cannot be used ({describe(error)}), so this run's answers are not kept. "
                    "Delete it if it is damaged, or set CAPWAP_CACHE to a folder that can be written."
                )
