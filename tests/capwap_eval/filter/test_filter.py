import datetime
import gzip
import json
import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import metric, score
from capwap_eval._filter.ranks import at_ranks
from shard_files import made_up_rows, picture, write_shards, write_tar
from support import write_lines


def rows_in(folder):
    return pq.read_table(folder).to_pylist()


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", ["parquet", "jsonl"])
def test_every_row_comes_out_with_its_columns_and_the_scores_that_score_gives(bench, tmp_path, kind):
    rows, metrics = made_up_rows(120), ["cider", "length", "vocabulary_coverage"]
    summary = bench("filter", write_shards(tmp_path / "in", rows, kind=kind), "--metrics", *metrics, "--out", "out")
    expected = [row | own for row, own in zip(rows, score(rows, metrics=metrics).per_caption, strict=True)]
    assert rows_in("out") == expected
    assert sorted(each.name for each in (tmp_path / "out").glob("*.parquet")) == [f"part-{n}.parquet" for n in range(3)]
    assert (summary["rows"], summary["kept"], summary["bad"]) == (120, 120, 0)
    assert summary == json.loads((tmp_path / "out/_summary.json").read_text())
    values, own = [row["cider"] for row in expected], summary["metrics"]["cider"]
    assert [own["min"], own["mean"], own["max"]] == pytest.approx([min(values), np.mean(values), max(values)])
    assert own["histogram"]["rows"] == np.histogram(values, own["histogram"]["edges"])[0].tolist()


def test_a_share_is_of_all_shards_and_a_row_must_pass_every_rule(bench, tmp_path):
    metric("number")(lambda caption, image_id: float(image_id))
    rows = made_up_rows(100)
    rules = ["number>=top30%", " length >= 4", "cider:idf=coco<=bottom100%"]
    printed = bench("filter", write_shards(tmp_path / "in", rows), "--keep", *rules, "--out", "out", form="table")
    wanted = [row["image_id"] for row in rows[70:] if len(row["caption"].split()) >= 4]
    assert [row["image_id"] for row in rows_in("out")] == wanted
    assert "Pass number>=top30% (threshold 70)" in printed
    assert printed.count("# is kept") == 3
    assert "keeps the worst rows" in bench.said


@given(st.lists(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=9), max_size=4).filter(any))
def test_ranks_are_those_of_a_sort(blocks):
    ordered = sorted(each for block in blocks for each in block)
    ranks = [0, len(ordered) // 2]
    assert at_ranks(lambda: (np.array(each, float) for each in blocks), ranks) == [ordered[each] for each in ranks]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("length", "Cannot read the rule"),
        ("length=>4", "Cannot read the rule"),
        ("lenght>=4", "Did you mean 'length'"),
        ("length<=top30%", "is not clear"),
        ("length>=top0%", "is not clear"),
        ("rouge_l>=30", "outside the range of rouge_l, 0 to 1"),
        ("coco>=0.3", "names a preset"),
    ],
)
def test_a_wrong_rule_is_refused_before_anything_is_written(bench, tmp_path, rule, message):
    bench("filter", write_shards(tmp_path / "in", made_up_rows(3)), "--keep", rule, "--out", "out", status=2)
    assert message in bench.said
    assert not (tmp_path / "out").exists()


def test_each_bad_row_is_set_aside_whole_with_its_reason(bench, tmp_path):
    @metric("fussy")
    def fussy(caption):
        return math.nan if caption == "nan" else 1 / (caption != "zero")

    good = {"caption": "a dog", "references": ["a dog"]}
    bad = {
        "the caption is None": {"caption": None},
        "the caption is 7": {"caption": 7},
        "has 2 captions": {"caption": ["a dog runs", "a cat sits"]},
        "the limit is 100,000": {"caption": "a" * 100_001},
        "has no references": {"references": []},
        "the reference is 3": {"references": [3]},
        "the image id is None": {"image_id": None},
        "ZeroDivisionError": {"caption": "zero"},
        "NaN or infinite": {"caption": "nan"},
    }
    records = [{"image_id": n, **good, **each} for n, each in enumerate(x for y in bad.values() for x in (y, {}, {}))]
    path = write_lines(tmp_path / "in.jsonl", records)
    path.write_bytes(
        path.read_bytes() + b'\n{"caption": "caf\xe9"}\n[1]\n{"caption": "a", "caption": "b"}\n{"image_id": 5, "cap'
    )
    summary = bench("filter", path, "--metrics", "rouge_l", "fussy", "--out", "out")
    aside = rows_in("out/_bad_rows")
    assert (summary["bad"], summary["kept"], len(rows_in("out"))) == (13, 18, 18)
    reasons = [*bad, "is not UTF-8", "is not a JSON object", "occurs twice", "is not valid JSON"]
    assert [wanted for wanted, row in zip(reasons, aside, strict=True) if wanted not in row["reason"]] == []
    assert [row["row"] for row in aside] == [*range(1, 27, 3), 29, 30, 31, 32]
    assert (aside[1]["caption"], aside[-1]["line"]) == ("7", '{"image_id": 5, "cap')
    assert "13 bad rows set aside" in bench.said
    for out in ("out", "new"):
        bench("filter", path, "--metrics", "rouge_l", "fussy", "--out", out, "--strict", status=2)
        assert "in.jsonl, row 1: the caption is None" in bench.said


def test_a_metric_that_always_fails_is_no_fault_of_the_rows(bench, tmp_path, monkeypatch):
    monkeypatch.setattr("capwap_eval._streaming.shards.CHUNK_ROWS", 32)
    metric("broken")(lambda caption: 1 / 0)
    bench("filter", write_shards(tmp_path / "in", made_up_rows(40), 1), "--metrics", "broken", "--out", "a", status=1)
    assert "The metric 'broken' failed on the caption" in bench.said
    bench("filter", write_shards(tmp_path / "few", made_up_rows(3)), "--metrics", "broken", "--out", "b", status=2)
    assert "No row of" in bench.said


def test_parquets_own_types_and_pictures_pass_through(bench, tmp_path):
    metric("redness")(lambda caption, image: image.getpixel((0, 0))[0] / 255)
    texts = pa.array([b"red", b"blue", b"lost", b"\xff"]).view(pa.string())
    pictures = [picture("red"), picture("blue"), b"damaged", picture("red")]
    table = pa.table(
        {
            "TEXT": texts,
            "image": [{"bytes": each, "path": None} for each in pictures],
            "length": pa.array([1, 2, 3, 4], pa.int8()),
            "taken": pa.array([1, 2, 3, None], pa.timestamp("ns")),
            "day": [datetime.date(2020, 1, 1)] * 4,
            "vector": pa.array([[0.5, 1]] * 4, pa.list_(pa.float32(), 2)),
            "site": pa.array(["a", "b", "a", "b"]).dictionary_encode(),
        }
    )
    pq.write_table(table, "in.parquet")
    bench("filter", "in.parquet", "--metrics", "length", "--keep", "redness>0.5", "--out", "out")
    found = pq.read_table("out/in.parquet")
    assert found.select(table.column_names).equals(pq.read_table("in.parquet").slice(0, 1))
    assert (found["capwap_length"].to_pylist(), found["redness"].to_pylist()) == ([1], [1])
    first, second = pq.read_table("out/_bad_rows")["reason"].to_pylist()
    assert "Cannot read image 2" in first
    assert "cannot be read" in second


def test_json_lines_get_one_schema_in_all_shards(bench, tmp_path):
    (tmp_path / "in").mkdir()
    first = [{"caption": "a dog", "size": 1, "note": None, "odd": 1, "empty": {}, "meta": {"a": 1}}] * 20
    second = [{"caption": "a cat", "size": 2.5, "note": "\ud800", "odd": ["x"], "new": True, "meta": {"b": "x"}}]
    text = write_lines(tmp_path / "in/a.jsonl", first).read_text()
    (tmp_path / "in/a.jsonl").write_bytes(text.replace("\n", "\r\n\r\n").encode("utf-16"))
    (tmp_path / "in/b.jsonl.gz").write_bytes(gzip.compress(json.dumps(second[0]).encode()))
    (tmp_path / "in/c.jsonl").touch()
    bench("filter", "in", "--metrics", "length", "--out", "in/out")
    bench("filter", "in", "--metrics", "length", "--out", "in/out")  # its own output is no input
    assert rows_in("in/out")[-2:] == [
        first[0] | {"odd": "1", "empty": "{}", "meta": {"a": 1, "b": None}, "new": None, "length": 2},
        second[0] | {"note": "\\ud800", "odd": '["x"]', "empty": None, "meta": {"a": None, "b": "x"}, "length": 2},
    ]


@pytest.mark.parametrize("name", ["shard.tar", "shard.tar.gz"])
def test_a_webdataset_has_a_column_for_each_extension(bench, tmp_path, name):
    metric("redness")(lambda caption, image: image.getpixel((0, 0))[0] / 255)
    files = {
        "./x/1.png": picture("red"),
        "./x/._1.png": b"",
        "./x/1.txt": "\ufeffun café\n".encode(),
        "./x/1.json": b'{"w": 8}',
    }
    files |= {"2.JPG": picture("blue"), "2.json": b'{"caption": "a blue one"}', "3.txt": b"no picture", "4.json": b"{"}
    bench("filter", write_tar(tmp_path / name, files), "--metrics", "redness", "length", "--out", "out")
    first, second = pq.read_table("out/shard.parquet").to_pylist()
    assert first == {"__key__": "x/1", "png": picture("red"), "txt": "un café\n", "json": {"w": 8, "caption": None}} | {
        "jpg": None,
        "redness": 1,
        "length": 2,
    }
    assert (second["jpg"], second["redness"], second["length"]) == (picture("blue"), 0, 3)
    assert [row["reason"][:28] for row in rows_in("out/_bad_rows")] == [
        "the row has no image.",
        "the row has a file '4.json' ",
    ]


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("a.tar", lambda data: data[:1024], "is a damaged tar file"),
        ("a.tar", lambda data: data[:1540], "is a damaged tar file"),
        ("a.parquet", lambda data: data[:-9], "is a damaged Parquet file"),
        ("a.jsonl", lambda _: b'[\n{"caption": "a"},\n{"caption": "b"}\n]', "is not Parquet, JSON Lines or a tar"),
        ("a.csv", lambda _: b"caption\na dog\n", "is not Parquet, JSON Lines or a tar"),
        ("a.jsonl", lambda _: b'{"words": "a dog"}', "caption"),
        ("a.jsonl", lambda _: b"", "has no row"),
    ],
)
def test_a_damaged_or_foreign_file_is_named_before_any_work(bench, tmp_path, name, spoil, message):
    write_tar(tmp_path / "a.tar", {"1.txt": b"a dog", "2.txt": b"a black cat"})
    pq.write_table(pa.table({"caption": ["a dog"]}), "a.parquet")
    path = tmp_path / name
    path.write_bytes(spoil(path.read_bytes() if path.exists() else b""))
    bench("filter", name, "--metrics", "length", "--out", "out", status=2)
    assert name in bench.said
    assert message in bench.said


def test_shards_of_one_name_keep_apart_and_a_mixed_folder_needs_a_pattern(bench, tmp_path):
    for number, folder in enumerate(("in/a", "in/b")):
        write_shards(tmp_path / folder, made_up_rows(4, number), count=1)
    write_lines(tmp_path / "in/a/notes.jsonl", [{"caption": "a dog"}])
    bench("filter", "in", "--metrics", "length", "--out", "out", status=2)
    assert "Choose with a pattern" in bench.said
    bench("filter", "in/*/*.parquet", "in/a/part-0.parquet", "--metrics", "length", "--out", "out")
    assert len(rows_in("out")) == 8
