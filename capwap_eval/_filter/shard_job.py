"""What `filter` does with one shard: score it, and then copy the rows that are kept and those that are bad."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval._base.errors import InputError
from capwap_eval._filter.folder import ShardFiles, digest_of, read_values, stamp_of
from capwap_eval._filter.rules import Rule
from capwap_eval._streaming.engines import Advance
from capwap_eval._streaming.first_pass import Chunks
from capwap_eval._streaming.scorer import Scorer
from capwap_eval._streaming.shards import PARQUET, Shard, tables

GROUP_ROWS, GROUP_BYTES = 2**15, 2**25  # of a row group that is written


def free_name(name: str, taken: Sequence[str]) -> str:
    """A user's own column is never replaced."""
    return free_name(f"capwap_{name}", taken) if name.lower() in map(str.lower, taken) else name


@dataclass(frozen=True)
class ShardJob:
    scorer: Scorer
    chunks: Chunks
    files: Mapping[Path, ShardFiles]
    whole_set: str  # a digest of all the shards, where a metric has prepared on them
    schema: Any  # of the shards that are not Parquet
    columns: Sequence[str]  # the metrics'
    rules: Sequence[Rule] | None  # None until every threshold is known

    def __call__(self, shard: Shard, advance: Advance) -> None:
        files = self.files[shard.path]
        try:
            if not self.is_scored(shard):
                self._score(shard, files, advance)
                advance = lambda _: None  # noqa: E731
            if self.rules is not None and not self.is_copied(shard):
                self._copy(shard, files, self.rules, advance)
        except OSError as error:
            raise InputError(
                f"Cannot write to {files.out}: {error.strerror or error}. Free some space, and run the command again."
            ) from error

    def is_scored(self, shard: Shard) -> bool:
        files = self.files[shard.path]
        is_whole = files.values.exists() and files.values.stat().st_size == 8 * shard.rows * len(self.columns)
        return is_whole and files.reasons.exists() and files.mark().get("scored_as") == self._scored_as(shard)

    def is_copied(self, shard: Shard) -> bool:
        files, mark = self.files[shard.path], self.files[shard.path].mark()
        is_there = files.kept.exists() and files.bad_rows.exists() == bool(mark.get("bad"))
        return is_there and self.is_scored(shard) and mark.get("copied_as") == self._copied_as(shard)

    def _scored_as(self, shard: Shard) -> str:
        return digest_of(stamp_of(shard.path), self.whole_set)

    def _copied_as(self, shard: Shard) -> str:
        rules = [(each.spec, each.test, each.threshold) for each in self.rules or ()]
        return digest_of(rules, self.columns, self._schema_of(shard).to_string(show_field_metadata=False))

    def _schema_of(self, shard: Shard) -> Any:
        return shard.schema if shard.kind == PARQUET else self.schema

    def _score(self, shard: Shard, files: ShardFiles, advance: Advance) -> None:
        mark: dict[str, Any] = {"scored_as": self._scored_as(shard), "bad": 0, "cut": 0, "example": ""}
        files.set_mark({})  # so that a kill cannot leave an old mark on new values
        with files.writing(files.values) as numbers, files.writing(files.reasons) as reasons:
            for chunk in self.chunks(shard):
                values, joined = self.scorer.values(chunk)
                for row, why in sorted(joined.problems.items()):
                    mark["example"] = mark["example"] or f"{shard.path}, row {chunk.numbers[row]}: {why}"
                    reasons.write(f"{json.dumps(why.encode(errors='backslashreplace').decode())}\n".encode())
                if joined.problems and self.scorer.evaluator.settings.strict:
                    raise refusal(mark["example"])
                numbers.write(values.astype("<f8").tobytes())
                mark["bad"], mark["cut"] = mark["bad"] + len(joined.problems), mark["cut"] + joined.cut
                advance(len(values))
        files.set_mark(mark)

    def _copy(self, shard: Shard, files: ShardFiles, rules: Sequence[Rule], advance: Advance) -> None:
        import pyarrow as pa

        mark, own, keys = files.mark(), self._schema_of(shard), list(self.scorer.needs)
        kept_schema = pa.schema([*own, *((name, pa.float64()) for name in self.columns)], own.metadata)
        told = {"reason": pa.string(), "row": pa.int64()} | ({} if shard.kind == PARQUET else {"line": pa.string()})
        bad_schema = pa.schema([*own, *((free_name(name, own.names), kind) for name, kind in told.items())])
        with ExitStack() as stack:
            numbers, reasons = (stack.enter_context(each.open("rb")) for each in (files.values, files.reasons))
            keep = stack.enter_context(_writer(files, files.kept, kept_schema))
            set_aside = stack.enter_context(_writer(files, files.bad_rows, bad_schema)) if mark["bad"] else None
            for table, places, lines in tables(shard, own):
                values = read_values(numbers, len(places), len(keys))
                is_bad = np.isnan(values[:, 0])
                passes = np.all([~is_bad, *(each.passes(values[:, keys.index(each.spec)]) for each in rules)], axis=0)
                keep([*table.filter(passes).columns, *np.ascontiguousarray(values[passes].T)])
                if set_aside and (bad := np.flatnonzero(is_bad).tolist()):
                    more = [list(map(json.loads, islice(reasons, len(bad)))), [places[row] for row in bad]]
                    set_aside([*table.filter(is_bad).columns, *more, *([[lines[row] for row in bad]] if lines else [])])
                advance(len(places))
        files.set_mark(mark | {"copied_as": self._copied_as(shard)})


def refusal(example: str) -> InputError:
    return InputError(f"{example} Mend or remove the row, or leave out --strict to set it aside.")


@contextmanager
def _writer(files: ShardFiles, path: Path, schema: Any) -> Iterator[Any]:
    """Gives a function that takes a list of columns. They are held until they fill a row group."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    held: list[Any] = []

    def flush() -> None:
        if held:
            writer.write_table(pa.concat_tables(held))
            held.clear()

    def add(columns: list[Any]) -> None:
        if len(columns[-1]):
            held.append(pa.table(columns, schema=schema))
        if sum(map(len, held)) >= GROUP_ROWS or sum(each.nbytes for each in held) >= GROUP_BYTES or len(held) > 500:
            flush()

    with files.writing(path) as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        yield add
        flush()
