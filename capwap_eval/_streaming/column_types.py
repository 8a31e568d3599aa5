"""One Arrow type for each column of JSON records. A column whose values fit none is kept as text."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from capwap_eval._base.errors import InputError, describe, show

MAX_COLUMNS = 1000  # of a table, and again within one nested column


def schema_of(records: Sequence[dict[str, Any]], path: Path) -> Any:
    import pyarrow as pa

    def type_of(name: str) -> Any:
        try:
            return pa.array([record.get(name) for record in records]).type
        except (pa.ArrowException, OverflowError, UnicodeError):
            return pa.string()

    names = dict.fromkeys(name for record in records for name in record)
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path} has over {MAX_COLUMNS:,} columns. Give records that share their keys.")
    return pa.schema([(_as_text(name), type_of(name)) for name in names])


def merged(schemas: Iterable[Any]) -> Any:
    import pyarrow as pa

    def common(one: Any, other: Any) -> Any:
        try:
            both = pa.unify_schemas([pa.schema({"": one}), pa.schema({"": other})], promote_options="permissive")
        except pa.ArrowException:
            return pa.string()
        return both.types[0] if len(_leaves(both.types[0])) <= MAX_COLUMNS else pa.string()

    types: dict[str, Any] = {}
    for schema in dict.fromkeys(schemas):
        for name, kind in zip(schema.names, schema.types, strict=True):
            types[name] = kind if types.get(name) == kind else common(types.get(name, pa.null()), kind)
    return pa.schema(types)


def writable(schema: Any) -> Any:
    """Parquet has no type for an object that is always empty."""
    import pyarrow as pa

    return pa.schema({each.name: pa.string() if pa.struct([]) in _leaves(each.type) else each.type for each in schema})


def _leaves(kind: Any) -> list[Any]:
    return [leaf for index in range(kind.num_fields) for leaf in _leaves(kind.field(index).type)] or [kind]


def table_of(records: Sequence[dict[str, Any]], schema: Any, path: Path) -> Any:
    import pyarrow as pa

    def column(name: str, kind: Any) -> Any:
        cells = [record.get(name) for record in records]
        try:
            return pa.array(list(map(_as_text, cells)) if kind == pa.string() else cells, kind)
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            raise InputError(
                f"{path}: the column {show(name)} has values that do not fit one type ({describe(error)}). "
                "Write them all as text."
            ) from None

    return pa.table([column(each.name, each.type) for each in schema], schema=schema)


def _as_text(value: Any) -> str | None:
    text = value if value is None or type(value) is str else json.dumps(value, ensure_ascii=False)
    return text if text is None or text.isascii() else text.encode(errors="backslashreplace").decode()
