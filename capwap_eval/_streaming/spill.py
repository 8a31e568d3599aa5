"""Records that wait on disk until they are read in the order of their keys. SQLite sorts them in bounded memory."""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from more_itertools import chunked

from capwap_eval._base.errors import SetupError

Record = tuple[str, str, Any]  # a topic, a key and a value


class Spill:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, records: Iterable[Record]) -> None:
        with self._database:
            self._database.executemany("INSERT INTO records VALUES (?, ?, ?)", records)

    def take_in(self, path: Path) -> None:
        """Move another file's records here, after those that it has."""
        self._database.execute("ATTACH ? AS other", [str(path)])
        self._database.executescript("INSERT INTO records SELECT * FROM other.records; DETACH other")
        path.unlink()

    def by_topic(self) -> Iterator[tuple[str, Iterator[Record]]]:
        """In the order of Python's `sorted`. Records with one key come as they were added."""
        return groupby(self._database.execute("SELECT * FROM records ORDER BY topic, key, rowid"), itemgetter(0))

    def index(self) -> int:
        """Make `find` quick. Returns the number of different keys."""
        self._database.execute("CREATE INDEX by_key ON records (key)")
        return int(self._database.execute("SELECT COUNT(DISTINCT key) FROM records").fetchone()[0])

    def find(self, keys: Sequence[str]) -> Iterator[Record]:
        for some in chunked(keys, 500):
            query = f"SELECT * FROM records WHERE key IN ({','.join('?' * len(some))}) ORDER BY rowid"
            yield from self._database.execute(query, some)


@contextmanager
def new_spill(folder: Path) -> Iterator[tuple[Path, Spill]]:
    """Under a name of its own, so that nothing is counted twice where a killed worker has left a part."""
    path = folder / secrets.token_hex(8)
    with opened_spill(path) as spill:
        yield path, spill


@contextmanager
def opened_spill(path: Path) -> Iterator[Spill]:
    """Scratch data, which a run that is killed makes again, so nothing waits for the disk."""
    try:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                "CREATE TABLE IF NOT EXISTS records (topic TEXT, key TEXT, value BLOB)"
            )
            yield Spill(database)
    except sqlite3.OperationalError as error:
        raise SetupError(
            f"Cannot use the scratch file {path} ({error}). Free some space there and in SQLITE_TMPDIR, where it is "
            "sorted. On a cluster, every machine must see that folder."
        ) from error
