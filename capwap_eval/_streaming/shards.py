"""Find a dataset's files, and read each a chunk at a time: as records to score, or as tables to write out again."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from more_itertools import unique_everseen

from capwap_eval._base.errors import InputError, counted, show
from capwap_eval._inputs import parquet
from capwap_eval._inputs.folders import in_order, paths_in
from capwap_eval._streaming import column_types
from capwap_eval._streaming.row_formats import Row, json_lines, webdataset_roles, webdataset_samples

PARQUET, JSON_LINES, WEBDATASET = "Parquet", "JSON Lines", "WebDataset"
CHUNK_ROWS, CHUNK_BYTES = 2048, 2**24

_KINDS = {".parquet": PARQUET, ".jsonl": JSON_LINES, ".ndjson": JSON_LINES, ".tar": WEBDATASET, ".tgz": WEBDATASET}


@dataclass(frozen=True)
class Shard:
    path: Path
    kind: str
    rows: int = 0  # this and the rest are known after `surveyed`
    schema: Any = None
    unreadable: int = 0  # rows
    first: int = 0  # the position of its first row in the whole dataset


@dataclass
class Chunk:
    records: list[dict[str, Any]]
    numbers: Sequence[int]  # of the rows in their file, from 1. In JSON Lines, that is the line
    start: int = 0  # the position of its first row in the whole dataset
    problems: dict[int, str] = field(default_factory=dict)  # why a record, which is then empty, cannot be read


def find_shards(names: Sequence[str], outside: Path | None = None) -> list[Shard]:
    """From files, folders and patterns. A folder's or a pattern's files are not looked for `outside`."""
    found, barred = [], outside and outside.resolve()
    for name in names:
        paths = paths_in(name) or []
        if is_folder := len(paths) == 1 and paths[0].is_dir():
            paths = in_order(each for each in paths[0].rglob("*") if _is_shard(each, paths[0]))
        elif not paths[0].is_file():
            raise InputError(f"There is no file {name}. Name files, folders or patterns; a pipe cannot be read twice.")
        shards = [Shard(each.absolute(), _kind_of(each)) for each in paths if barred not in each.resolve().parents]
        if not shards:
            raise InputError(f"{name} has no Parquet, JSON Lines or tar file outside the output. Name the shards.")
        if is_folder and len(kinds := {each.kind for each in shards}) > 1:
            raise InputError(
                f"{name} holds {' and '.join(sorted(kinds))} files, which may have the same rows. "
                f"Choose with a pattern, as in '{Path(name) / ('*' + shards[0].path.suffix)}'."
            )
        found += shards
    return list(unique_everseen(found, lambda each: each.path.resolve()))


def _is_shard(path: Path, folder: Path) -> bool:
    """As Arrow and Spark do, it passes over names that start with a dot or an underscore."""
    is_hidden = any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    return suffix_of(path) in _KINDS and not is_hidden and path.is_file()


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _kind_of(path: Path) -> str:
    is_parquet = suffix_of(path) not in _KINDS and parquet.is_parquet(path)
    return PARQUET if is_parquet else _KINDS.get(suffix_of(path), JSON_LINES)


def surveyed(shard: Shard, advance: Callable[[int], object] = int) -> Shard:
    """Parquet says what it holds. The other formats are read through, since any row may bring a new column."""
    if shard.kind == PARQUET:
        with _opened(shard.path) as file:
            return Shard(shard.path, PARQUET, file.metadata.num_rows, _without_pandas(file.schema_arrow))
    schema, rows, unreadable, example = column_types.merged([]), 0, 0, ""
    for some in _row_chunks(shard, has_bytes=False):
        schema = column_types.merged([schema, column_types.schema_of([each.record for each in some], shard.path)])
        bad = [each for each in some if each.problem]
        advance(len(some))
        rows, unreadable = rows + len(some), unreadable + len(bad)
        example = example or (f"line {bad[0].number} {bad[0].problem}" if bad else "")
        if bad and ((bad[0].number == 1 and bad[0].text.startswith("[")) or unreadable == rows >= CHUNK_ROWS):
            break
    else:
        if unreadable < rows or not rows:
            return Shard(shard.path, shard.kind, rows, schema, unreadable)
    raise InputError(f"{shard.path} is not Parquet, JSON Lines or a tar file: {example}. Save it as one of those.")


def _without_pandas(schema: Any) -> Any:
    """pandas' note describes the whole table and its index. Others, such as that of `datasets`, hold for any rows."""
    return schema.with_metadata({key: value for key, value in (schema.metadata or {}).items() if key == b"huggingface"})


def chunks(shard: Shard, named: Collection[str], has_pictures: bool) -> Generator[Chunk, None, None]:
    """Vectors and times are left out unless their column is `named`, and pictures unless they are asked for."""
    start = 0
    if shard.kind != PARQUET:
        for some in _row_chunks(shard, has_pictures):
            records = [webdataset_roles(each.record) if shard.kind == WEBDATASET else each.record for each in some]
            problems = {index: f"the row {each.problem}" for index, each in enumerate(some) if each.problem}
            yield Chunk(records, [each.number for each in some], shard.first + start, problems)
            start += len(some)
    else:
        with _opened(shard.path) as file:
            for batch in _batches(shard.path, file, parquet.scored_leaves(file, named, has_pictures)):
                records, problems = _records(batch)
                yield Chunk(records, range(start + 1, start + len(batch) + 1), shard.first + start, problems)
                start += len(batch)
    _check_count(shard, start)


def tables(shard: Shard, schema: Any) -> Iterator[tuple[Any, Sequence[int], list[str | None] | None]]:
    """All the user's columns, the rows' numbers, and in JSON Lines the text of each line that cannot be read."""
    import pyarrow as pa

    start = 0
    if shard.kind != PARQUET:
        for some in _row_chunks(shard, has_bytes=True):
            table = column_types.table_of([each.record for each in some], schema, shard.path)
            yield table, [each.number for each in some], [each.text if each.problem else None for each in some]
            start += len(some)
    else:
        with _opened(shard.path) as file:
            for batch in _batches(shard.path, file, None):
                yield pa.table(batch), range(start + 1, start + len(batch) + 1), None
                start += len(batch)
    _check_count(shard, start)


def _check_count(shard: Shard, rows: int) -> None:
    if shard.schema is not None and rows != shard.rows:
        raise InputError(
            f"{shard.path} had {counted(shard.rows, 'row')}, and now has {rows:,}. Run again once it is complete."
        )


def _row_chunks(shard: Shard, has_bytes: bool) -> Iterator[list[Row]]:
    rows, size = list[Row](), 0
    for row in webdataset_samples(shard.path, has_bytes) if shard.kind == WEBDATASET else json_lines(shard.path):
        rows.append(row)
        size += row.size
        if len(rows) == CHUNK_ROWS or size >= CHUNK_BYTES:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow.parquet as pq

    # Without a buffer, each column of a row group is read whole, and one group often holds a million rows.
    with _errors_of(path):
        file = pq.ParquetFile(path, buffer_size=2**18, pre_buffer=False)
    with file:
        if len(names := file.schema_arrow.names) > len(set(names)):
            raise InputError(f"{path} has two columns called {show(max(names, key=names.count))}. Rename one.")
        yield file


@contextmanager
def _errors_of(path: Path) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise parquet.damaged(path, error) from None


def _batches(path: Path, file: Any, leaves: list[str] | None) -> Iterator[Any]:
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    widest = max((each.total_byte_size // each.num_rows for each in groups if each.num_rows), default=0)
    rows = min(CHUNK_ROWS, CHUNK_BYTES // (widest + 1) + 1)
    with _errors_of(path):
        yield from file.iter_batches(rows, columns=leaves, use_threads=False)


def _records(batch: Any) -> tuple[list[dict[str, Any]], dict[int, str]]:
    """Parquet's writers do not all check that a text is UTF-8."""
    try:
        return batch.to_pylist() or [{} for _ in range(len(batch))], {}
    except (ValueError, OverflowError) as error:
        if len(batch) == 1:
            return [{}], {0: f"the row has a value that cannot be read ({error})"}
    found = [_records(batch[index : index + 1]) for index in range(len(batch))]
    return [own[0] for own, _ in found], {index: why[0] for index, (_, why) in enumerate(found) if why}
