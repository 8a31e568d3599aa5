"""Models' results, kept on disk as JSON under a digest of whatever fixes them."""

import functools
import hashlib
import json
import os
import sqlite3
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from more_itertools import chunked

from capwap_eval._base.disk import cache_folder
from capwap_eval._base.errors import InputError, chosen_from, describe, show, warn
from capwap_eval._models.forks import running_batch

FORMAT = 1  # in the files' names, so that releases with different formats can share a cache folder
# Chat models' answers may have been paid for, so a large run of the other models does not push them out.
CHAT, OTHERS = f"format-{FORMAT}", f"small-models-{FORMAT}"
DEFAULT_MEGABYTES = 4000
_LONGEST_WAIT_SECONDS = 60  # for another process's write
_KEYS_A_QUERY = 500

Item = TypeVar("Item", bound=Hashable)

_is_bypassed = ContextVar("is_bypassed", default=False)


def store_path(name: str = CHAT) -> Path:
    return cache_folder() / "answers" / f"{name}.sqlite3"


def is_store_on() -> bool:
    setting = os.environ.get("CAPWAP_CACHE_ANSWERS") or "1"
    return chosen_from(("0", "1"), setting, "setting of CAPWAP_CACHE_ANSWERS") == "1"


def most_bytes() -> int:
    """Of the two files together."""
    setting = os.environ.get("CAPWAP_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not (setting.isdecimal() and len(setting) < 13 and int(setting)):
        raise InputError(f"CAPWAP_CACHE_MB is {show(setting)}. Give a whole number of megabytes, of 1 or more.")
    return int(setting) * 10**6


def summary_of_store() -> str:
    size = sum(path.stat().st_size for path in map(store_path, (CHAT, OTHERS)) if path.exists())
    state = f"the limit is {most_bytes() // 10**6:,} MB" if is_store_on() else "CAPWAP_CACHE_ANSWERS=0 turns it off"
    return f"{size / 1e6:,.1f} MB of models' results in {store_path().parent}; {state}."


@contextmanager
def computing_afresh() -> Iterator[None]:
    """For a check that a small model gives the same result twice, which its cache would make vacuous."""
    token = _is_bypassed.set(True)
    try:
        yield
    finally:
        _is_bypassed.reset(token)


def key_of(*parts: object) -> bytes:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()


def cached_results(
    signature: object, items: Iterable[Item], compute: Callable[[list[Item]], Iterable[tuple[Item, Any]]]
) -> dict[Item, Any]:
    """Give a model's result for each of the `items`, from the cache on disk where an earlier run has left it there.

    Args:
        signature: JSON-like data that fixes the results, with the items: the model's signature, and the name and
            version of your own step.
        items: Texts, numbers, or tuples of those.
        compute: Takes the different items that are missing, and yields each with its result, in any order. A result is
            saved as it comes, so it must be JSON-like, with lists and not tuples.

    Example:
        >>> cached_results(["letters", 1], ["a dog", "a dog"], lambda texts: ((each, len(each)) for each in texts))
        {'a dog': 5}
    """
    distinct = list(dict.fromkeys(items))
    if not (distinct and is_store_on()) or _is_bypassed.get():
        return dict(compute(distinct)) if distinct else {}
    store, prefix = _shared_store(store_path(OTHERS)), key_of(signature).hex()
    keys = {item: key_of(prefix, item) for item in distinct}
    known = store.get(keys.values())
    found = {item: known[key] for item, key in keys.items() if key in known}
    if missing := [item for item in distinct if item not in found]:
        with store.writing() as put:
            for item, result in compute(missing):
                found[item] = result
                with suppress(ValueError):  # a NaN may be the machine's fault, and must not outlast it
                    put(keys[item], result)
    return found


@functools.lru_cache(maxsize=1)
def _shared_store(path: Path) -> "Store":
    """One for each cache folder, so that its fault is reported once."""
    return Store(OTHERS)


class Store:
    """A cache that cannot be used gives one warning, and never ends a run. When it is full, its oldest entries go.

    No connection outlives a transaction, so threads, forked children and pickles have none to share.
    """

    def __init__(self, name: str = CHAT) -> None:
        self._name = name
        self._fault: Exception | None = None
        self._has_warned = False
        self._unsaved: dict[bytes, str] = {}  # what was on its way to the disk when the fault showed

    def get(self, keys: Iterable[bytes]) -> dict[bytes, Any]:
        found: dict[bytes, Any] = {}
        path = store_path(self._name)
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
        path, is_on, limit = store_path(self._name), is_store_on(), most_bytes() // 2
        pending: deque[tuple[bytes, str]] = deque()

        def save() -> None:
            if rows := [pending.popleft() for _ in range(len(pending))]:
                self._save(path, rows, limit)

        def put(key: bytes, value: object) -> bool:
            self._warn_of_fault()
            if not is_on or self._fault:
                return False
            pending.append((key, json.dumps(value, allow_nan=False)))
            writer.submit(save)
            return True

        with ThreadPoolExecutor(1) as writer:
            yield put
        self._warn_of_fault()

    def clear(self) -> None:
        """A file that other runs may have open is emptied, since removing it could damage the next one."""
        path = store_path(self._name)
        try:
            if path.exists():
                with _connection(path) as database:
                    database.executescript("DELETE FROM results; VACUUM")
        except sqlite3.OperationalError as error:
            raise InputError(f"Cannot clear {path} ({error}). End the runs that use it, and delete it.") from None
        except sqlite3.DatabaseError:
            path.unlink()

    def _save(self, path: Path, rows: list[tuple[bytes, str]], limit: int) -> None:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _connection(path) as database:
                with database:
                    database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)
                    while _bytes_in_use(database) > 0.9 * limit:
                        database.execute(_DROP_OLDEST)
                if path.stat().st_size > limit:  # freed pages are used again, so this is rare
                    database.execute("VACUUM")
        except (OSError, sqlite3.Error) as error:
            self._fault = error
            self._unsaved.update(rows)

    def _warn_of_fault(self) -> None:
        if self._fault and not self._has_warned:
            self._has_warned = True
            warn(
                f"The cache {store_path(self._name)} cannot be used ({describe(self._fault)}), so this run's answers "
                "are not kept. Delete it if it is damaged, or set CAPWAP_CACHE to a folder that can be written."
            )


_DROP_OLDEST = "DELETE FROM results WHERE rowid IN (SELECT rowid FROM results ORDER BY rowid LIMIT 100)"


def _bytes_in_use(database: sqlite3.Connection) -> int:
    names = ("page_count", "freelist_count", "page_size")
    pages, free, size = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in names)
    return int((pages - free) * size)


@contextmanager
def _connection(path: Path) -> Iterator[sqlite3.Connection]:
    """A fork waits for it, since a child would inherit SQLite's record of its locks but not the locks."""
    with running_batch(), closing(sqlite3.connect(path, _LONGEST_WAIT_SECONDS)) as database:
        # With the default journal, since WAL fails on network disks.
        database.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value TEXT)")
        yield database
