"""CSV and TSV, as spreadsheets and scripts save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from capwap_eval._base.decoding import MAX_FILE_BYTES
from capwap_eval._base.errors import InputError
from capwap_eval._inputs.contents import Contents, numbered
from capwap_eval._inputs.headers import MAX_ROWS_ABOVE_HEADER, Row, Wanted, are_all_names, records_below

_DELIMITERS = "\t,;|"
_DIGITS = re.compile(r"[0-9]+")
_LINE_BREAK = re.compile(r"\r\n?|\n")


def read_delimited(text: str, path: Path, wanted: Wanted, may_have_titles: bool) -> Contents | None:
    """None if no row is the header. One that names no ids could be a sentence, so more is asked of it."""
    fits = [(wanted.fit(cells), line, delimiter, cells) for line, delimiter, cells in _top_rows(text)]
    fits = [each for each in fits if each[0] == 2 or (each[0] and (may_have_titles or _is_plainly_header(*each[1:])))]
    if not fits:
        return None
    _, line, delimiter, header = max(fits, key=lambda each: wanted.rank(each[3]))
    if len(header) == 1 and may_have_titles:
        delimiter = "\t" if ".tsv" in path.suffixes else ","
    fix = f"Put double quotes round a text that has {delimiter!r}."
    rows = _all_rows(text, path, delimiter, (line, header), wanted)
    records, lines = records_below((line, header), rows, wanted, f"{path}, line", fix)
    return Contents(records, "TSV" if delimiter == "\t" else "CSV", numbered("line", lines), is_table=True)


def _is_plainly_header(line: int, delimiter: str, cells: Sequence[str]) -> bool:
    return line == 1 and (delimiter == "\t" or are_all_names(cells))


def no_header(text: str, path: Path, wanted: Wanted) -> InputError:
    return wanted.no_header(f"{path} is not JSON, and", [cells for _, _, cells in _top_rows(text)])


def _top_rows(text: str) -> Iterator[tuple[int, str, list[str]]]:
    top = islice(io.StringIO(text[: 2**18], newline=""), MAX_ROWS_ABOVE_HEADER + 1)
    for line, row in enumerate(top, start=1):
        for delimiter in _DELIMITERS:
            yield line, delimiter, next(csv.reader([row[: 2**16]], delimiter=delimiter, skipinitialspace=True))


def _all_rows(text: str, path: Path, delimiter: str, header: Row, wanted: Wanted) -> list[Row]:
    """Scripts write tabs and bars without escaping quotes, so there a quote may be only a character."""
    may_be_unquoted = delimiter in "\t|"
    try:
        rows = _rows(text, path, delimiter, csv.QUOTE_MINIMAL)
    except InputError:
        if not may_be_unquoted:
            raise
        return _rows(text, path, delimiter, csv.QUOTE_NONE)
    line = next((number for number, cells in rows if _swallows_rows(cells, delimiter, len(header[1]))), None)
    if line is None:
        return rows
    problem = f"{path}, line {line}: a quote opens a cell that takes in the lines below, which look like rows."
    if not may_be_unquoted:
        wanted.reading.doubt(problem, "They are read as one text.", 'If they are rows, write that quote as ""')
        return rows
    rows = _rows(text, path, delimiter, csv.QUOTE_NONE)
    if any(len(cells) not in (0, len(header[1])) for number, cells in rows if number > header[0]):
        raise InputError(f"{problem} Remove the quote, or save the data as JSON Lines.")
    return rows


def _swallows_rows(cells: Sequence[str], delimiter: str, width: int) -> bool:
    """Whether a quoted cell has a line that starts as this row does, or that has a whole row's tabs."""
    for cell in cells:
        if delimiter in cell and ("\n" in cell or "\r" in cell):
            for line in _LINE_BREAK.split(cell)[1:]:
                first, *rest = line.split(delimiter)
                is_name = first[-1:].isalnum() and first.isdigit() == cells[0].isdigit()  # and not a bullet
                is_like = _shape(first) == _shape(cells[0]) or (
                    delimiter == "\t" and len(rest) == width - 1 and is_name
                )
                if rest and first.strip() and is_like:
                    return True
    return False


def _shape(cell: str) -> str:
    """What one image's id has in common with the next: its extension, or all but its digits."""
    return Path(cell).suffix if cell[-3:].isalpha() and "." in cell[-5:] else _DIGITS.sub("0", cell)


def _rows(text: str, path: Path, delimiter: str, quoting: Any) -> list[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True)
    rows: list[Row] = []
    line, usual_limit = 1, csv.field_size_limit(MAX_FILE_BYTES)  # a cell may hold a whole picture
    try:
        for cells in reader:
            rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: the row cannot be read ({error}). "
            'Close each quoted cell just before the separator, and write a quote inside it as "".'
        ) from None
    finally:
        csv.field_size_limit(usual_limit)
    return rows
