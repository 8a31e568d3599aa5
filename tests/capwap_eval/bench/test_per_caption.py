import gzip
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from capwap_eval import CapwapWarning, InputError, Report
from capwap_eval._base import records
from capwap_eval._base.records import write_records
from capwap_eval.toolkit import load_annotations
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


def test_reports_and_blends_are_gzipped_by_name_and_take_no_other_format(output_of, error_of):
    write_lines(Path("rated.jsonl"), [{"image_id": n, "caption": "dog " * n, "rating": n} for n in range(1, 9)])
    output_of("fit", "rated.jsonl", "--metrics", "length", "--out", "blend.json.gz")
    output_of("score", "rated.jsonl", "--metrics", "blend:weights=blend.json.gz", "--save", "report.json.gz")
    assert all(json.loads(gzip.decompress(Path(f"{name}.json.gz").read_bytes())) for name in ("blend", "report"))
    assert list(Report.load("report.json.gz").values()) == [pytest.approx(0.5)]
    assert "End its name with .json" in error_of("score", "rated.jsonl", "--save", "report.csv")


@pytest.mark.parametrize("ending", ["json", "jsonl.gz", "csv", "tsv", "parquet", "xlsx"])
def test_converted_questions_are_read_back_alike_from_every_format(output_of, ending):
    answers = [["red", "red", "dark red"], ["a|b", 'say "hi"']]
    questions = [
        {"image_id": 7, "question_id": f"q{n}", "question": "What, then?", "direct_answers": each}
        for n, each in enumerate(answers)
    ]
    Path("aokvqa.json").write_text(json.dumps(questions))
    for name in ("q.jsonl", f"q.{ending}"):
        output_of("convert", "aokvqa", "aokvqa.json", "--out", name)
    assert Path("q.jsonl").read_bytes() != Path(f"q.{ending}").read_bytes()
    assert [*load_annotations("qa_pairs", f"q.{ending}").values()] == [
        *load_annotations("qa_pairs", "q.jsonl").values()
    ]
