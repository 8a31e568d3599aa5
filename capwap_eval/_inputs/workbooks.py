"""Excel workbooks (.xlsx), whose sheets are read as a CSV of them would be."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

from capwap_eval._base.errors import InputError, describe, show
from capwap_eval._base.progress import progress
from capwap_eval._inputs.contents import Contents, numbered
from capwap_eval._inputs.headers import MAX_ROWS_ABOVE_HEADER, Row, Wanted, records_below

MAX_UNPACKED_BYTES = 2**28
MAX_ROWS = 2**20  # Excel's own limit
MAX_CELLS = 20_000_000
MAX_SHEETS = 1000


def is_workbook(path: Path) -> bool:
    """For a file that starts as a zip archive does. One that is damaged goes by its name."""
    try:
        with zipfile.ZipFile(path) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return path.suffix.lower() in (".xlsx", ".xlsm")


def read_workbook(path: Path, wanted: Wanted) -> Contents:
    import openpyxl

    try:
        _check_size(path)
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions that it does not know
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
                return _read_sheet(book.worksheets, path, wanted)
    except (InputError, MemoryError, Warning):
        raise
    except Exception as error:  # a damaged archive or sheet raises many kinds
        raise InputError(f"{path} is a damaged Excel workbook ({describe(error)}). Save it again.") from None


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        # zipfile reads no more than an entry declares.
        size = sum(each.file_size for each in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {size // 2**20:,} MiB; the limit for a workbook is {MAX_UNPACKED_BYTES // 2**20} MiB. "
            "Save the sheet as CSV or Parquet."
        )


def _read_sheet(sheets: list[Any], path: Path, wanted: Wanted) -> Contents:
    if len(sheets) > MAX_SHEETS:
        raise InputError(f"{path} has {len(sheets):,} sheets; the limit is {MAX_SHEETS:,}. Keep the one with the data.")
    found, tops = [], []
    for sheet in (each for each in sheets if each.sheet_state == "visible"):
        rows = _rows(sheet, path)
        top = list(islice(rows, MAX_ROWS_ABOVE_HEADER + 1))
        tops += [cells for _, cells in top]
        header = max(top, key=lambda row: wanted.rank(row[1]), default=None)
        if header and wanted.fit(header[1]):
            found.append((sheet.title, header, chain(top, rows)))
    if not found:
        raise wanted.no_header(path, tops)
    title, header, all_rows = max(found, key=lambda each: wanted.fit(each[1][1]))
    if others := [
        show(name) for name, other, _ in found if name != title and wanted.fit(other[1]) == wanted.fit(header[1])
    ]:
        wanted.reading.doubt(
            f"{path}: the sheet {show(title)} has the {wanted.schema.noun}s' columns, and so has {others[0]}.",
            f"Only {show(title)} is read.",
            "Keep one such sheet in the workbook",
        )
    place = f"{path}, sheet {show(title)}, row"
    records, numbers = records_below(header, all_rows, wanted, place, "Give that column a name, or clear the cell.")
    blank = dict.fromkeys((name for record in records for name in record), "")  # a row ends at its last value
    if len(blank) * len(records) > MAX_CELLS:
        raise _too_large(path, title)
    layout = f"Excel workbook, sheet {show(title)}"
    return Contents([blank | record for record in records], layout, numbered("row", numbers), is_table=True)


def _rows(sheet: Any, path: Path) -> Iterator[Row]:
    total, cells = min(sheet.max_row or 0, MAX_ROWS), 0
    sheet.reset_dimensions()  # many writers state them wrongly
    with progress(total, path.name, "row") as bar:
        for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
            cells += len(values)
            if number > MAX_ROWS or cells > MAX_CELLS:
                raise _too_large(path, sheet.title)
            if values.count(None) < len(values):
                yield number, ["" if value is None else _text(value) for value in values]
            bar.update()


def _too_large(path: Path, title: str) -> InputError:
    return InputError(
        f"{path}, sheet {show(title)} spans more than {MAX_ROWS:,} rows or {MAX_CELLS:,} cells, "
        "the limits for a sheet. Clear the cells outside the table, or save it as CSV."
    )


def _text(value: Any) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return str(unescape(value)) if isinstance(value, str) else str(value).removesuffix(".0")
