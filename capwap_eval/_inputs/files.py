"""Read one file in whichever format it has. Its first bytes decide, and its name where they cannot."""

import re
from pathlib import Path
from typing import Any

from capwap_eval._base.decoding import first_bytes, read_text
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import IMAGE_EXTENSION
from capwap_eval._base.parsing import parse_values
from capwap_eval._inputs.columns import match_columns
from capwap_eval._inputs.contents import Contents, numbered
from capwap_eval._inputs.delimited import no_header, read_delimited
from capwap_eval._inputs.documents import is_document
from capwap_eval._inputs.headers import Wanted
from capwap_eval._inputs.lines import read_lines, read_named_lines
from capwap_eval._inputs.parquet import read_parquet
from capwap_eval._inputs.workbooks import is_workbook, read_workbook

TEXT_INPUTS = ("captions", "references", "train_captions")

# A caption may start with a bracket too: "[CLS] a dog".
_JSON_START = re.compile(r"""[\ufeff\s]*(?:\[\s*(?:[\[\]{"]|\Z)|\{\s*(?:["'}]|\Z))""")
_JSON_LINES = {".jsonl", ".ndjson"}


def read_file(path: Path, wanted: Wanted) -> Contents:
    start = first_bytes(path)
    if start == b"PAR1":
        return read_parquet(path, wanted.reading.named_columns)
    if start == b"PK\x03\x04" and is_workbook(path):
        return read_workbook(path, wanted)
    text = read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path} is empty. Give a file with at least one {wanted.schema.noun}.")
    if path.suffix.lower() in (".parquet", ".xlsx") and not _JSON_START.match(text[:4096]):
        raise InputError(
            f"{path} holds text, which starts {show(text[:60])}. If it stands for a file in Git LFS, fetch that; "
            "if it is the data, give it the extension of its format."
        )
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if suffixes & {".json", *_JSON_LINES} or _JSON_START.match(text[:4096]):
        return _read_json(text, path, wanted, bool(suffixes & _JSON_LINES))
    is_table, holds_text = bool(suffixes & {".csv", ".tsv"}), wanted.schema.argument in TEXT_INPUTS
    contents = read_delimited(text, path, wanted, is_table)
    if holds_text:
        contents = (
            contents
            or read_named_lines(text, path)
            or (None if is_table else read_lines(text, wanted.schema.argument != "captions"))
        )
    if not contents:
        raise no_header(text, path, wanted)
    return contents


def _read_json(text: str, path: Path, wanted: Wanted, is_lines: bool) -> Contents:
    values, lines = parse_values(text, path)
    where = numbered("line", lines)
    if len(values) == 1 and isinstance(values[0], list | dict) and not (is_lines and _is_one_row(values[0], wanted)):
        return Contents(values[0], "JSON Lines" if is_lines else "JSON")
    if values and all(isinstance(value, list) and value and isinstance(value[0], dict) for value in values):
        if "image_id" in match_columns(wanted.schema, values[0][0]):  # the shards of one list, one after another
            return Contents([record for value in values for record in value], "JSON")
    elif values and all(_is_one_id(value, wanted) for value in values):
        ids, entries = zip(*(pair for value in values for pair in value.items()), strict=True)
        return Contents(list(entries), "JSON Lines, by image id", where, ids)
    return Contents(values, "JSON Lines", where)


def _is_one_row(value: Any, wanted: Wanted) -> bool:
    """A one-line file is read as a longer one would be, unless it is plainly a whole document."""
    if not isinstance(value, dict) or len(value) < 2 or is_document(value, wanted):
        return False
    return not all(re.search("[0-9]", key) or IMAGE_EXTENSION.search(key) for key in value)


def _is_one_id(value: Any, wanted: Wanted) -> bool:
    return isinstance(value, dict) and len(value) == 1 and not wanted.is_record(value)
