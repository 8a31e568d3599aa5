"""Turn a table's rows into records: find the header below any titles, and read the cells that hold lists."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from capwap_eval._base.errors import InputError, did_you_mean, show
from capwap_eval._inputs.columns import CAPTIONS, REFERENCES, UNNAMED, Schema, is_record, match_columns, simplified
from capwap_eval._inputs.layouts import LAYOUT_COLUMNS
from capwap_eval._inputs.printed import printed_list
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.roles import names_ids

MAX_ROWS_ABOVE_HEADER = 50

_SHORT_ITEM_COLUMNS = {"answers", "directanswers", "objects", "labels", "categories"}
_LIST_COLUMNS = _SHORT_ITEM_COLUMNS | {"references", "refs", "captions", "sentences", "gtcaptions", "referencecaptions"}
_WHOLE_DECIMAL = re.compile(r"([0-9]+)[.,]0{1,2}")
_GROUPED_DIGITS = re.compile(r"[0-9]{1,3}(?:[,.'\s][0-9]{3})+")
_SCIENTIFIC = re.compile(r"[0-9](?:[.,][0-9]+)?E\+[0-9]+", re.IGNORECASE)
_LONE_PIPE = re.compile(r"(?<!\|)\|(?!\|)")

Row = tuple[int, Sequence[str]]  # its line or its number, and its cells


@dataclass(frozen=True)
class Wanted:
    """The columns that a table is searched for."""

    schema: Schema
    reading: Reading

    def roles_in(self, header: Sequence[str]) -> set[str]:
        stems = {simplified(name).rstrip("0123456789") for name in header} | set(map(simplified, header))
        roles = set(match_columns(self.schema, header))
        for role, path in self.reading.columns.items():
            if {simplified(path), simplified(path.partition(".")[0])} & stems:
                roles |= {role, "references"} if role == "caption" else {role}
        return roles | {"caption", "references"} if LAYOUT_COLUMNS.intersection(header) else roles

    def is_record(self, mapping: Mapping[Any, Any], surely: bool = False) -> bool:
        """Whether a mapping's keys are the names of columns, and not image ids."""
        chosen = (self.reading.columns.get(role) for role in self.schema.required or ["image_id"])
        names = [
            *(() if surely else LAYOUT_COLUMNS),
            *(name for path in chosen if path for name in (path, path.partition(".")[0])),
        ]
        return is_record(self.schema, mapping, surely) or any(name in mapping for name in names)

    def fit(self, cells: Sequence[str]) -> int:
        """0 if the row cannot be the header, 1 if it names no ids, and 2 if it has everything."""
        roles = self.roles_in(header_of(cells))
        if not roles.issuperset(self.schema.required) or (not self.schema.required and "image_id" not in roles):
            return 0
        has_ids = "image_id" in roles or any(map(names_ids, header_of(cells)))
        return 2 if has_ids and len(cells) > 1 else int(bool(self.schema.required))

    def rank(self, cells: Sequence[str]) -> tuple[int, ...]:
        """Among rows that name no ids, the fullest is the header and the others are titles."""
        fit = self.fit(cells)
        return (fit, sum(map(bool, cells)), len(cells)) if fit == 1 else (fit,)

    def missing(self, role: str, columns: Iterable[Any]) -> str:
        """The message for a role that no column fills."""
        names = [str(name) for name in columns if name != ""]
        among = f"[{', '.join(map(show, names[:20]))}{', ...' * (len(names) > 20)}]"
        if chosen := self.reading.columns.get(role):
            hint = did_you_mean(chosen, names)
            return f"there is no {show(chosen)} for the {role} among {among}.{hint} Mend columns= or --columns."
        return (
            f"there is no {role!r} among {among}. Name the column that holds it: "
            f"--columns {role}=NAME, or columns={{{role!r}: NAME}}."
        )

    def no_header(self, label: object, rows: Sequence[Sequence[str]]) -> InputError:
        """The row that is most like a header is the one to describe."""
        header = header_of(max(rows, key=lambda row: (len(self.roles_in(row)), sum(map(bool, row))), default=[]))
        roles = self.roles_in(header)
        role = next((role for role in self.schema.required if role not in roles), "image_id")
        return InputError(f"{label} has no header row that fits: {self.missing(role, header)} Or add that row.")


def are_all_names(cells: Sequence[str]) -> bool:
    """Whether each cell is a name for captions or references, as "black, gold, white" is not."""
    return all(
        match_columns(CAPTIONS, [cell]) or match_columns(REFERENCES, [cell]) for cell in header_of(cells) if cell
    )


def header_of(cells: Sequence[str]) -> list[str]:
    return [cell.replace("\ufeff", "").strip() for cell in cells]


def records_below(
    header: Row, rows: Iterable[Row], wanted: Wanted, place: str, overflow: str
) -> tuple[list[dict[str, Any]], list[int]]:
    """The rows below the header as records, and each one's number. `place` goes before a number in a message."""
    header_number, names = header[0], header_of(header[1])
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{place} {header_number}: two columns are called {show(repeated[0])}. Rename or remove one.")
    keys = [UNNAMED, *names[1:]] if names[0] == "" and UNNAMED not in names else names
    roles = {column: role for role, column in wanted.reading.columns.items()}
    readers = [_cell_reader(roles.get(name, name)) for name in names]
    width = max((index + 1 for index, name in enumerate(names) if name), default=0)
    records, numbers = [], []
    for number, cells in rows:
        is_blank = not any(map(str.strip, cells)) and not len(cells) == len(names) == 1  # a lone "" is an empty text
        if number <= header_number or is_blank or header_of(cells) == names:
            continue
        try:
            if "".join(cells[width:]).strip():
                raise InputError(f"the row has more cells than the header's {width}. {overflow}")
            records.append({name: read(cell) for name, read, cell in zip(keys, readers, cells, strict=False) if name})
        except InputError as error:
            raise InputError(f"{place} {number}: {error}") from None
        numbers.append(number)
    return records, numbers


def id_cell(cell: Any) -> Any:
    """Undo a spreadsheet's number format where that is certain, and refuse where it is not."""
    if not isinstance(cell, str) or (cell := cell.strip()).isdigit():
        return cell
    if _SCIENTIFIC.fullmatch(cell) or _GROUPED_DIGITS.fullmatch(cell):
        raise InputError(f"the image id {cell!r} looks reformatted by a spreadsheet. Save the column as plain digits.")
    return whole_number(cell)


def whole_number(cell: Any) -> Any:
    match = _WHOLE_DECIMAL.fullmatch(cell.strip()) if isinstance(cell, str) else None
    return match[1] if match else cell


def list_cell(cell: str, short_items: bool) -> list[Any]:
    """A printed list, or items split by `|` (short ones also by `;`)."""
    if (items := printed_list(cell)) is not None:
        return items
    cell = cell.strip()
    if cell.startswith(("['", '["')) or (cell.startswith("[") and cell.endswith("]")):
        raise InputError(f'cannot read the list {show(cell)}. Write it as ["one", "two"] or as one|two.')
    return [item for item in _LONE_PIPE.split(cell.replace(";", "|") if short_items else cell) if item.strip()]


def _cell_reader(column: str) -> Callable[[str], Any]:
    name = simplified(column)
    return (lambda cell: list_cell(cell, name in _SHORT_ITEM_COLUMNS)) if name in _LIST_COLUMNS else str
