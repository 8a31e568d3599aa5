import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from capwap_eval import correlate
from support import write_lines

CORRELATE = ["correlate", "ratings.jsonl", "--metrics", "length", "rouge_l"]


@pytest.fixture(autouse=True)
def ratings(own_folder):
    records = [
        {
            "image_id": row // 2,
            "caption": "dog " * (row % 5 + 1) + f"n{row}",
            "references": ["a dog"],
            "rating": row % 4,
        }
        for row in range(40)
    ]
    write_lines(Path("ratings.jsonl"), records)


def test_json_and_csv_hold_what_python_gives(json_of, output_of):
    expected = correlate("ratings.jsonl", metrics=["length", "rouge_l"], combinations="length + 3*rouge_l")
    found = json_of(*CORRELATE, "--combine", "length + 3*rouge_l")
    keys = "correlations intervals p_values counts against_first other_ratings protocol signature inputs"
    assert list(found) == keys.split()
    assert found["correlations"] == dict(expected)
    assert list(found["correlations"]["length"]) == ["pearson", "spearman", "kendall_b", "kendall_c"]
    assert (
        found["against_first"]["rouge_l"]["pearson"]["p_value"]
        == expected.compare("rouge_l", "length")["pearson"].p_value
    )
    first = next(csv.DictReader(output_of(*CORRELATE, "--format", "csv").out.splitlines()))
    assert list(first) == ["metric", "statistic", "value", "low", "high", "p_value", "rows", "images", "rating"]
    assert (float(first["low"]), float(first["high"])) == expected.intervals["length"]["pearson"]


def test_the_plot_and_the_rows_are_written(output_of):
    output_of(*CORRELATE, "--plot", "plot.png", "--per-caption", "rows.jsonl")
    with Image.open("plot.png") as image:
        assert len(image.getcolors(2**20)) > 50
    row = json.loads(Path("rows.jsonl").read_text().splitlines()[1])
    assert (row["image_id"], row["ratings"], row["scores"]["length"]) == (0, [1], 3)


def test_names_stay_text_in_a_plot():
    correlate("ratings.jsonl", metrics={r"<b>$\x_1$ 50%": "length", "flat": lambda caption: 1}).plot("plot.svg")
    assert r"<b>$\x_1$ 50%" in set(ElementTree.parse("plot.svg").getroot().itertext())


def test_outputs_are_checked_before_any_work(error_of):
    assert ".png, .svg or .pdf" in error_of("correlate", "missing.jsonl", "--plot", "plot.bmp")
    assert "would overwrite the ratings file" in error_of(*CORRELATE, "--per-caption", "ratings.jsonl")
