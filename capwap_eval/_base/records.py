"""Files that a user names for results. Each gets the format of its extension, and in each a user's text stays text."""

import io
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from capwap_eval._base.disk import write_atomically
from capwap_eval._base.errors import InputError, counted, warn
from capwap_eval._base.tables import as_delimited

Records = Iterable[Mapping[str, Any]]

TABLES = (".csv", ".tsv", ".parquet", ".xlsx")
RECORDS = (".jsonl", ".ndjson", ".json", *TABLES)
# Any extension that is not here says nothing of a format, as in "rows.out" or "/dev/stdout".
_FORMATS = (*RECORDS, *".html .xls .ods .arrow .feather .pkl .npy .npz .yaml .yml .xml .zip .bz2 .xz .zst".split())

SHEET_ROWS, CELL_CHARACTERS, EXACT_INTEGERS = 1_048_576, 32_767, 10**15  # Excel's limits
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def format_of(path: Path) -> str:
    """The extension, after any .gz; or "" where it names no format."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix if suffix in _FORMATS else ""


def check_format(path: Path | None, *formats: str) -> None:
    """Before any work, refuse a name that promises another format than these."""
    if path and format_of(path) not in ("", *formats):
        raise InputError(f"Cannot write {path} as {format_of(path)}. End its name with {' or '.join(formats)}.")


def write_compressible(path: Path, chunks: Iterable[str | bytes]) -> None:
    """As `write_atomically`, and gzipped where the name ends in .gz."""
    write_atomically(path, _gzipped(chunks) if path.suffix.lower() == ".gz" else chunks)


def write_records(path: Path, records: Records, default: str = ".jsonl") -> None:
    """In a table, a mapping is JSON text. So is a list, except in Parquet."""
    check_format(path, *RECORDS)
    writers: dict[str, Callable[[Records], Iterable[str | bytes]]] = {
        ".json": lambda rows: [as_json_list(rows)],
        ".csv": lambda rows: _delimited(rows, ","),
        ".tsv": lambda rows: _delimited(rows, "\t"),
        ".parquet": _parquet,
        ".xlsx": lambda rows: _workbook(rows, path),
    }
    write_compressible(path, writers.get(format_of(path) or default, _json_lines)(records))


def as_json_list(records: Records) -> str:
    """With one record on a line."""
    return "[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n"


def _json_lines(records: Records) -> Iterator[str]:
    # ASCII, because some readers of JSON Lines also break lines at U+2028.
    return (json.dumps(record) + "\n" for record in records)


def _gzipped(chunks: Iterable[str | bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(wbits=31)
    for chunk in chunks:
        yield compressor.compress(chunk.encode(errors="backslashreplace") if isinstance(chunk, str) else chunk)
    yield compressor.flush()


def _columns(records: Records, as_text: tuple[type, ...] = (dict, list, tuple)) -> dict[str, list[Any]]:
    def cell(value: Any) -> Any:
        if not isinstance(value, as_text):
            return value
        return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()

    rows = list(records)
    return {name: [cell(row.get(name)) for row in rows] for name in dict.fromkeys(key for row in rows for key in row)}


def _rows(records: Records) -> list[Iterable[Any]]:
    columns = _columns(records)
    return [list(columns), *zip(*columns.values(), strict=True)]


def _delimited(records: Records, delimiter: str) -> list[str]:
    return [as_delimited(_rows(records), delimiter, "\r\n")]


def _parquet(records: Records) -> list[bytes]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def column(cells: list[Any]) -> Any:
        try:
            return pa.array(cells)
        except (pa.ArrowException, OverflowError):  # a column has one type, and ids may be both numbers and names
            return pa.array([None if cell is None else str(cell) for cell in cells])

    content = io.BytesIO()
    pq.write_table(pa.table({name: column(cells) for name, cells in _columns(records, (dict,)).items()}), content)
    return [content.getvalue()]


def _workbook(records: Records, path: Path) -> list[bytes]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    rows = _rows(records)
    if len(rows) > SHEET_ROWS:
        raise InputError(f"{path} would have {len(rows):,} rows, and a sheet holds {SHEET_ROWS:,}. Write .parquet.")
    if long := sum(isinstance(value, str) and len(value) > CELL_CHARACTERS for row in rows for value in row):
        warn(f"{path}: {counted(long, 'cell')} cut to Excel's {CELL_CHARACTERS:,} characters. Other formats keep all.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if not isinstance(value, str) and not (isinstance(value, int) and abs(value) >= EXACT_INTEGERS):
            return value
        made = WriteOnlyCell(sheet, _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value)))
        made.data_type = "s"  # openpyxl would take "=1+1" for a formula
        return made

    for row in rows:
        sheet.append(list(map(cell, row)))
    content = io.BytesIO()
    book.save(content)
    return [content.getvalue()]
