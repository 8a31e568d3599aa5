import gzip
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from capwap_eval import CapwapWarning, InputError
from capwap_eval._base import records
from capwap_eval._base.records import write_records
from support import write_lines

TEXTS = {1: 'a "red",\tcaf\u00e9\nsofa', "b.jpg": "=1+1 dog", 2**63 + 1: "#N/A"}
SCORE = ["score", "captions.jsonl", "--metrics", "length", "dangling_endings", "--per-caption"]
READERS = {
    "jsonl": lambda path: pd.read_json(path, lines=True, dtype=False),
    "out": lambda path: pd.read_json(path, lines=True, dtype=False),
    "json": lambda path: pd.read_json(path, dtype=False),
    "csv": lambda path: pd.read_csv(path, keep_default_na=False),
    "tsv": lambda path: pd.read_csv(path, sep="\t", keep_default_na=False),
    "parquet": pd.read_parquet,
    "xlsx": lambda path: pd.read_excel(path, keep_default_na=False),
}


@pytest.mark.parametrize("ending", [*READERS, "jsonl.gz", "CSV.GZ"])
def test_the_file_has_the_format_of_its_extension(output_of, ending):
    write_lines(Path("captions.jsonl"), [{"image_id": key, "caption": text} for key, text in TEXTS.items()])
    output_of(*SCORE, f"rows.{ending}")
    kind = ending.lower().removesuffix(".gz")
    found = READERS[kind](f"rows.{ending}")
    assert list(found) == ["image_id", "caption", "length", "dangling_endings", "evidence"]
    assert list(map(str, found["image_id"])) == list(map(str, TEXTS))
    guard = "'" if kind in ("csv", "tsv") else ""
    assert list(found["caption"]) == [guard * text.startswith("=") + text for text in TEXTS.values()]
    assert found["length"][0] == 4


def test_a_workbook_holds_no_formula_and_says_what_it_cut(monkeypatch):
    rows = [{"=a": "=1+1", "b": "bell\a", "c": {"d": ["\u00e9"]}, "long": "x" * 40_000}]
    with pytest.warns(CapwapWarning, match="1 cell cut to Excel's 32,767"):
        write_records(Path("rows.xlsx"), rows)
    header, row = openpyxl.load_workbook("rows.xlsx").active.rows
    assert {cell.data_type for cell in (*header, *row)} == {"s"}
    assert [cell.value for cell in row[:3]] == ["=1+1", "bell_x0007_", '{"d": ["\u00e9"]}']
    monkeypatch.setattr(records, "SHEET_ROWS", 2)
    with pytest.raises(InputError, match="3 rows, and a sheet holds 2"):
        write_records(Path("rows.xlsx"), rows * 2)
    assert openpyxl.load_workbook("rows.xlsx").active.max_row == 2


def test_a_format_that_cannot_be_written_is_refused_before_any_work(error_of):
    assert "Cannot write rows.xls as .xls. End its name with .jsonl or" in error_of(*SCORE, "rows.xls")


def test_correlate_gives_each_metric_a_column_of_a_table(output_of):
    write_lines(Path("rated.jsonl"), [{"image_id": n, "caption": "dog " * n, "rating": [n, 1]} for n in (1, 2, 3)])
    for name in ("rows.parquet", "rows.json.gz"):
        output_of("correlate", "rated.jsonl", "--metrics", "length", "--per-caption", name)
    table = pd.read_parquet("rows.parquet")
    assert (list(table["length"]), list(table["ratings"][2])) == ([1, 2, 3], [3, 1])
    assert json.loads(gzip.decompress(Path("rows.json.gz").read_bytes()))[2]["scores"] == {"length": 3}
