"""Parquet files. Pictures stay on disk until a metric asks for one."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capwap_eval._base import decoding
from capwap_eval._base.errors import InputError, describe, show
from capwap_eval._base.progress import progress
from capwap_eval._inputs.contents import Contents, numbered

MAX_ROWS = 10_000_000
MAX_VALUES = 100_000_000
MAX_PICTURE_BYTES = 4 * 2**30

_PANDAS_INDEX = "__index_level_0__"


@dataclass(frozen=True)
class StoredBytes:
    """One cell of a column of bytes, which a call reads."""

    path: Path
    version: int  # of the file, so that a rewritten one is not served from the cache
    column: str
    group: int
    row: int

    def __call__(self) -> bytes | None:
        try:
            value = _row_group(self.path, self.version, self.column, self.group)[self.row].as_py()
        except (OSError, ValueError, LookupError) as error:
            raise damaged(self.path, error) from None
        while isinstance(value, dict | list):  # {"bytes": ...}, or a list of one picture
            value = value["bytes"] if isinstance(value, dict) else _only(value, self.path)
        return value  # type: ignore[no-any-return]


def read_parquet(path: Path, named: Collection[str]) -> Contents:
    """Lists of floats, such as embeddings, are left out unless their column is among those `named`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            leaves = [file.schema.column(index) for index in range(file.metadata.num_columns)]
            stored = {each.path.partition(".")[0] for each in leaves if _is_bytes(each)}
            read = {i: each.path for i, each in enumerate(leaves) if not _is_bytes(each) and _is_wanted(each, named)}
            records = [row for batch in _batches(file, read, path) for row in batch.to_pylist()]
            records = records or [{} for _ in range(file.metadata.num_rows)]
            _add_stored(records, file.metadata, stored, path)
            _add_range_index(records, file.schema_arrow.pandas_metadata or {})
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError, TypeError, AttributeError) as error:
        raise damaged(path, error) from None
    if records and isinstance(records[0].get(_PANDAS_INDEX), str) and "image_id" not in records[0]:
        records = [{"image_id": record.pop(_PANDAS_INDEX), **record} for record in records]
    return Contents(records, "Parquet", numbered("row", range(1, len(records) + 1)))


def is_parquet(path: Path) -> bool:
    return decoding.first_bytes(path) == b"PAR1"


def scored_leaves(file: Any, named: Collection[str], has_pictures: bool) -> list[str]:
    """For a file that is read in chunks. Times are slow to convert, and some cannot be."""

    def is_read(leaf: Any) -> bool:
        is_time = leaf.logical_type.type in ("TIMESTAMP", "TIME") or leaf.physical_type == "INT96"
        is_needless = is_time or (_is_bytes(leaf) and not has_pictures)
        return leaf.path.partition(".")[0] in named or (_is_wanted(leaf, named) and not is_needless)

    return [each.path for each in file.schema if is_read(each)]


def _is_bytes(leaf: Any) -> bool:
    """Old writers store text as bytes too, so only a column that is named like pictures counts."""
    name = leaf.path.lower()
    is_picture = any(word in name for word in ("image", "img", "bytes", "jp", "png", "webp", "pic", "photo", "video"))
    return bool(leaf.physical_type == "BYTE_ARRAY" and leaf.logical_type.type == "NONE" and is_picture)


def _is_wanted(leaf: Any, named: Collection[str]) -> bool:
    is_vector = leaf.max_repetition_level > 0 and leaf.physical_type in ("FLOAT", "DOUBLE")
    column = leaf.path.partition(".")[0]
    return not is_vector or column in named or any(word in column.lower() for word in ("rating", "score", "answer"))


def _batches(file: Any, read: dict[int, str], path: Path) -> list[Any]:
    """A small file can repeat one value without end, so sizes are checked before and while it is decoded."""
    metadata, limit = file.metadata, decoding.MAX_FILE_BYTES
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in read]
    if max(metadata.num_rows, sum(group.num_rows for group in groups)) > MAX_ROWS or (
        sum(chunk.num_values for chunk in chunks) > MAX_VALUES
    ):
        raise InputError(
            f"{path} has more than {MAX_ROWS:,} rows or {MAX_VALUES:,} values, the limits for a Parquet file. "
            "Score a part of it, or remove the columns that are not needed."
        )
    decoding.check_size(path, sum(chunk.total_uncompressed_size for chunk in chunks), limit)
    # No value is larger than its chunk, so no batch can be much larger than the limit.
    widest = max((c.total_uncompressed_size * -(-c.num_values // max(1, metadata.num_rows)) for c in chunks), default=1)
    batches, size = [], 0
    with progress(metadata.num_rows, path.name, "row") as bar:
        for batch in file.iter_batches(min(2**16, max(1, limit // 4 // max(1, widest))), columns=list(read.values())):
            size += sum(map(_decoded_size, batch.columns))
            decoding.check_size(path, size, limit)
            batches.append(batch)
            bar.update(batch.num_rows)
    return batches


def _decoded_size(array: Any) -> int:
    """A categorical column holds each text once, and a record will hold it again."""
    import pyarrow as pa

    if isinstance(array, pa.DictionaryArray):
        return int(array.dictionary_decode().nbytes)
    if isinstance(array, pa.StructArray):
        return sum(map(_decoded_size, array.flatten()))
    is_list = isinstance(array, pa.ListArray | pa.LargeListArray) and not isinstance(array, pa.MapArray)
    return _decoded_size(array.flatten()) if is_list else int(array.nbytes)


def _add_range_index(records: list[dict[str, Any]], pandas: Any) -> None:
    """pandas stores an index of consecutive numbers as its two ends. One that has a name is a column."""
    for index in pandas.get("index_columns", ()):
        if isinstance(index, dict) and index["name"] is not None:
            numbers = range(index["start"], index["stop"], index["step"])
            if len(numbers) == len(records):  # another program may have cut the rows and kept this note
                for record, number in zip(records, numbers, strict=True):
                    record.setdefault(index["name"], number)


def _add_stored(records: list[dict[str, Any]], metadata: Any, columns: Collection[str], path: Path) -> None:
    whole, version = path.absolute(), path.stat().st_mtime_ns
    for column in columns:
        places = ((g, row) for g in range(metadata.num_row_groups) for row in range(metadata.row_group(g).num_rows))
        for record, (group, row) in zip(records, places, strict=True):
            stored, beside = StoredBytes(whole, version, column, group, row), record.get(column, {})
            if isinstance(beside, list) and len(beside) == 1:
                record[column] = [{**beside[0], "bytes": stored}]
            elif isinstance(beside, dict):
                record[column] = {**beside, "bytes": stored}


@functools.lru_cache(maxsize=2)
def _row_group(path: Path, version: int, column: str, group: int) -> Any:
    import pyarrow.parquet as pq

    flat = [each.path for each in pq.read_metadata(path).schema if _is_bytes(each) and not each.max_repetition_level]
    with pq.ParquetFile(path, read_dictionary=flat) as file:  # so that a repeated picture is held once
        if file.metadata.row_group(group).total_byte_size > MAX_PICTURE_BYTES:
            raise InputError(
                f"{path}: a row group of {show(column)} holds more than {MAX_PICTURE_BYTES // 2**30} GiB, the limit. "
                "Write the file with a smaller row_group_size."
            )
        return file.read_row_group(group, columns=[column]).column(0)


def _only(pictures: list[Any], path: Path) -> Any:
    if len(pictures) != 1:
        raise InputError(f"{path} has a row with {len(pictures)} pictures. Give each row one.")
    return pictures[0]


def damaged(path: Path, error: Exception) -> InputError:
    if isinstance(error, InputError):
        return error
    return InputError(f"{path} is a damaged Parquet file ({describe(error)}). Download or write it again.")
