"""Small files that claim to hold a great deal are refused before it is unpacked."""

import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from capwap_eval import InputError
from capwap_eval._base import decoding
from capwap_eval._inputs import workbooks
from capwap_eval.toolkit import load_captions


def workbook(path, change):
    """A workbook whose sheet's XML has gone through `change`."""
    book = openpyxl.Workbook()
    for row in (["image_id", "caption"], [1, "a dog"]):
        book.active.append(row)
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["xl/worksheets/sheet1.xml"] = change(parts["xl/worksheets/sheet1.xml"])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return path


def test_a_workbook_that_unpacks_to_too_much(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to 8 MiB; the limit for a workbook is 1 MiB"):
        load_captions(workbook(tmp_path / "a.xlsx", lambda xml: xml + b" " * 2**23))


def test_a_sheet_that_spans_too_much(tmp_path):
    rows = "".join(f'<row r="{n}"><c r="XFD{n}"/></row>' for n in range(3, 2000)).encode()
    with pytest.raises(InputError, match="the limits for a sheet"):
        load_captions(workbook(tmp_path / "a.xlsx", lambda xml: xml.replace(b"</sheetData>", rows + b"</sheetData>")))


def test_a_sheets_stated_size_is_not_believed(tmp_path):
    for size in (b"A1:A1", b"A1:XFD1048576"):
        assert load_captions(workbook(tmp_path / "a.xlsx", lambda xml, s=size: xml.replace(b"A1:B2", s))) == [
            ("1", "a dog")
        ]


def test_a_parquet_file_that_repeats_one_value(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_FILE_BYTES", 2**22)
    texts = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["dog " * 20_000])
    pq.write_table(pa.table({"caption": texts}), tmp_path / "a.parquet", store_schema=False)
    pq.write_table(pa.table({"caption": texts}), tmp_path / "b.parquet")
    for name in ("a.parquet", "b.parquet"):
        with pytest.raises(InputError, match="more than 4 MiB"):
            load_captions(tmp_path / name)


def test_a_parquet_file_of_too_many_rows(tmp_path):
    pq.write_table(pa.table({"caption": pa.nulls(10_000_001, pa.string())}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="more than 10,000,000 rows"):
        load_captions(tmp_path / "a.parquet")
