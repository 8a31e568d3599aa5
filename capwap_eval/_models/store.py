"""Models' results, kept on disk as JSON under a digest of whatever fixes them."""

import hashlib
import json
import os
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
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


def store_path() -> Path:
    return cache_folder() / "answers" / f"format-{FORMAT}.sqlite3"


def is_store_on() -> bool:
    setting = os.environ.get("CAPWAP_CACHE_ANSWERS") or "1"
    return chosen_from(("0", "1"), setting, "setting of CAPWAP_CACHE_ANSWERS") == "1"


def key_of(*parts: object) -> bytes:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()


class Store:
    """A cache that cannot be used gives one warning, and never ends a run.

    No connection outlives a transaction, so threads, forked children and pickles have none to share.
    """

    def __init__(self) -> None:
        self._fault: Exception | None = None
        self._has_warned = False
        self._unsaved: dict[bytes, str] = {}  # what was on its way to the disk when the fault showed

    def get(self, keys: Iterable[bytes]) -> dict[bytes, Any]:
        found: dict[bytes, Any] = {}
        path = store_path()
        for some in chunked(keys if is_store_on() else (), _KEYS_A_QUERY):  # so that writers get a turn
            rows = [(key, self._unsaved[key]) for key in some if key in self._unsaved]
            try:
                if path.exists():
                    with _connection(path) as database:
                        marks = ",".join("?" * len(some))
                        rows += database.execute(f"SELECT key, value FROM results WHERE key IN ({marks})", some)
            except (OSError, sqlite3.Error) as error:
                self._fault = error
            for key, value in rows:
                with suppress(TypeError, ValueError):  # a damaged entry is computed again
                    found[key] = json.loads(value)
        self._warn_of_fault()
        return found

    @contextmanager
    def writing(self) -> Iterator[Callable[[bytes, object], bool]]:
        """Gives a function that takes a key and a value, and says whether the value will be kept.

        A commit waits for the disk, so a thread does it, each time with all that has arrived since the last.
        """
        path, is_on = store_path(), is_store_on()
        pending: deque[tuple[bytes, str]] = deque()

        def save() -> None:
            if rows := [pending.popleft() for _ in range(len(pending))]:
                self._save(path, rows)

        def put(key: bytes, value: object) -> bool:
            self._warn_of_fault()
            if not is_on or self._fault:
                return False
            pending.append((key, json.dumps(value)))
            writer.submit(save)
            return True

        with ThreadPoolExecutor(1) as writer:
            yield put
        self._warn_of_fault()

    def _save(self, path: Path, rows: list[tuple[bytes, str]]) -> None:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _connection(path) as database, database:
                database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)
        except (OSError, sqlite3.Error) as error:
            self._fault = error
            self._unsaved.update(rows)

    def _warn_of_fault(self) -> None:
        if self._fault and not self._has_warned:
            self._has_warned = True
            warn(
                f"The cache {store_path()} cannot be used ({describe(self._fault)}), so this run's answers are not "
                "kept. Delete it if it is damaged, or set CAPWAP_CACHE to a folder that can be written."
            )


@contextmanager
def _connection(path: Path) -> Iterator[sqlite3.Connection]:
    """A fork waits for it, since a child would inherit SQLite's record of its locks but not the locks."""
    with running_batch(), closing(sqlite3.connect(path, _LONGEST_WAIT_SECONDS)) as database:
        # With the default journal, since WAL fails on network disks.
        database.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value TEXT)")
        yield database
