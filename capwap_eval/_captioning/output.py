"""The file of captions, and the journal beside it that holds each new one until the file is written whole."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from capwap_eval._base.decoding import read_text
from capwap_eval._base.disk import check_writable, write_atomically
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.parsing import parse_values
from capwap_eval._base.picture_files import name_of
from capwap_eval._base.records import check_format, format_of, write_records
from capwap_eval._inputs.parquet import read_parquet

FORMATS = (".jsonl", ".ndjson", ".json", ".parquet")  # those that give each text back as it was

Record = dict[str, Any]

_KINDS: dict[str, Any] = {
    "image_id": int | str,
    **dict.fromkeys(("caption", "model", "prompt", "picture_hash"), str),
    "cut_at": int | float | None,  # pandas saves a column with gaps as floats
}
_START = '{"image_id": '


class Output:
    """`records` has what is in the file and in its journal, by the name of each picture."""

    def __init__(self, path: Path) -> None:
        self.path, self.journal = path, path.with_name(f"{path.name}.partial")
        self._sources = {each: _records_in(each) for each in (self.path, self.journal)}
        self.records = {name_of(str(each["image_id"])): each for found in self._sources.values() for each in found}

    def check_written_by(self, author: Mapping[str, str | None]) -> None:
        for path, records in self._sources.items():
            for record in records:
                for name in (name for name, value in author.items() if record.get(name) != value):
                    raise InputError(
                        f"{path} has captions from the {name} {show(record.get(name))}, and this run's is "
                        f"{show(author[name])}. Choose another --out, or delete that file."
                    )

    @contextmanager
    def adding(self) -> Iterator[Callable[[Record], None]]:
        """A record is on its way to the disk when the function returns, so a kill loses none."""
        write_atomically(self.journal, map(_line, self._sources[self.journal]))  # without a line that a kill tore
        with self.journal.open("a", encoding="ascii") as file:

            def add(record: Record) -> None:
                file.write(_line(record))
                file.flush()
                self.records[name_of(str(record["image_id"]))] = record

            try:
                yield add
            finally:
                if not file.tell():
                    self.journal.unlink()

    def finish(self, records: list[Record]) -> None:
        if records != self._sources[self.path] or self.journal.exists():
            write_records(self.path, records)
        self.journal.unlink(missing_ok=True)


@contextmanager
def opened(path: Path) -> Iterator[Output]:
    """For one command at a time."""
    from filelock import FileLock, Timeout

    check_format(path, *FORMATS)
    check_writable(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file, so a run could not be resumed from it. Name a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = path.with_name(f".{path.name}.lock")
    try:
        held = FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another command is writing {path}. Wait for it, or choose another --out.") from None
    with held:
        try:
            yield Output(path)
        finally:
            with suppress(OSError):  # on Windows the lock removes its own file
                lock.unlink()


def _line(record: Record) -> str:
    return json.dumps(record) + "\n"


def _records_in(path: Path) -> list[Record]:
    if not path.exists() or not path.stat().st_size:
        return []
    try:
        records = read_parquet(path, ()).data if format_of(path) == ".parquet" else _json_records(path)
        for number, record in enumerate(records, start=1):
            for name, kind in _KINDS.items():
                if not isinstance(record, dict) or not isinstance(record.get(name), kind):
                    raise InputError(f"Its record {number} has no usable {name}.")
    except InputError as error:
        raise InputError(
            f"{path} holds something other than this command's captions, which would be lost. "
            f"Choose another --out, or delete that file. ({error})"
        ) from None
    return list(records)


def _json_records(path: Path) -> list[Any]:
    text = read_text(path)
    whole, _, last = text.rpartition("\n")
    try:
        values, _ = parse_values(text, path)
    except InputError:
        if not (whole or path.suffix == ".partial") or not _START.startswith(last[: len(_START)]):
            raise
        values = parse_values(whole, path)[0] if whole else []  # its last line was torn
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values
