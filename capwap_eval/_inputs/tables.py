"""CSV and TSV as spreadsheets save them."""

import ast
import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from capwap_eval._base.errors import InputError, show
from capwap_eval._inputs.columns import Schema, match_columns, simplified

MAX_ROWS_ABOVE_HEADER = 50

_SHORT_ITEM_COLUMNS = {"answers", "directanswers", "objects", "labels", "categories"}
_LIST_COLUMNS = _SHORT_ITEM_COLUMNS | {"references", "refs", "captions", "sentences"}
_WHOLE_DECIMAL = re.compile(r"([0-9]+)[.,]0{1,2}")
_GROUPED_DIGITS = re.compile(r"[0-9]{1,3}(?:[,.'\s][0-9]{3})+")
_SCIENTIFIC = re.compile(r"[0-9](?:[.,][0-9]+)?E\+[0-9]+", re.IGNORECASE)
_LONE_PIPE = re.compile(r"(?<!\|)\|(?!\|)")


def parse_table(text: str, path: Path, schema: Schema) -> tuple[list[dict[str, Any]], list[int]]:
    """The rows below the header as records, and the line on which each starts."""
    delimiter, header_line, header = _find_header(text, path, schema)
    try:
        rows = list(_rows(text, path, delimiter, csv.QUOTE_MINIMAL))
    except InputError:
        if delimiter != "\t":
            raise
        rows = list(_rows(text, path, delimiter, csv.QUOTE_NONE))  # scripts write TSV without escaping quotes
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        repeated = next(name for name in named if named.count(name) > 1)
        raise InputError(f"{path}, line {header_line}: two columns are called {show(repeated)}. Rename or remove one.")
    id_columns = match_columns(schema, named).get("image_id", [])
    readers = [_id_cell if name in id_columns else _cell_reader(name) for name in header]
    width = max((index + 1 for index, name in enumerate(header) if name), default=0)
    records, lines = [], []
    for line, cells in rows:
        if line <= header_line or not "".join(cells).strip() or [_name(cell) for cell in cells] == header:
            continue
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{path}, line {line}: the row has more cells than the header's {width}. "
                f"Put double quotes round a text that has {delimiter!r}."
            )
        try:
            records.append({name: read(cell) for name, read, cell in zip(header, readers, cells, strict=False) if name})
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        lines.append(line)
    return records, lines


def _rows(text: str, path: Path, delimiter: str, quoting: Any) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: the row cannot be read ({error}). "
            'Close each quoted cell just before the separator, and write a quote inside it as "".'
        ) from None


def _find_header(text: str, path: Path, schema: Schema) -> tuple[str, int, list[str]]:
    wanted = [*(["image_id"] if "image_id" in schema.names else []), *schema.required]
    top = islice(io.StringIO(text[: 2**18], newline=""), MAX_ROWS_ABOVE_HEADER + 1)
    for line, row in enumerate(top, start=1):
        for delimiter in "\t,;|":
            cells = next(csv.reader([row[: 2**16]], delimiter=delimiter, skipinitialspace=True))
            header = [_name(cell) for cell in cells]
            found = match_columns(schema, header)
            if all(role in found for role in wanted) and len(header) >= max(len(wanted), len(schema.required) or 2):
                return delimiter, line, header
    columns = ", ".join(wanted) + ("" if schema.required else f" and at least one {schema.noun}")
    raise InputError(
        f"{path} is not JSON, and has no header row with the columns {columns}. "
        f"It starts {show(text.lstrip()[:200].splitlines()[0])}. Add that row, or rename the columns."
    )


def _name(cell: str) -> str:
    return cell.replace("\ufeff", "").strip()


def _id_cell(cell: str) -> str:
    """Undo a spreadsheet's number format where that is certain, and refuse where it is not."""
    cell = cell.strip()
    if _SCIENTIFIC.fullmatch(cell) or _GROUPED_DIGITS.fullmatch(cell):
        raise InputError(f"the image id {cell!r} looks reformatted by a spreadsheet. Save the column as plain digits.")
    match = _WHOLE_DECIMAL.fullmatch(cell)
    return match[1] if match else cell


def _cell_reader(column: str) -> Any:
    name = simplified(column)
    if name not in _LIST_COLUMNS:
        return str
    return lambda cell: _list_cell(cell, short_items=name in _SHORT_ITEM_COLUMNS)


def _list_cell(cell: str, short_items: bool) -> list[Any]:
    """A JSON list, a Python list as pandas writes it, or items split by `|` (short ones also by `;`)."""
    cell = cell.strip()
    if cell.startswith("[") and cell.endswith("]"):
        if re.search(r"""['"]\s+['"]""", cell) and not re.search(r"""['"],\s*['"]""", cell):
            # NumPy prints arrays without commas, and Python would join the neighbouring strings.
            cell = re.sub(r"""(['"])\s+(['"])""", r"\1, \2", cell)
        for parse in (json.loads, ast.literal_eval):
            try:
                return list(parse(cell))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
        raise InputError(f'cannot read the list {show(cell)}. Write it as ["one", "two"] or as one|two.')
    items = _LONE_PIPE.split(cell.replace(";", "|") if short_items else cell)
    return [item for item in items if item.strip()]
