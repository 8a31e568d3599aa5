import csv
import gzip
import json
import pickle

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import CapwapWarning, InputError, score
from capwap_eval._base import decoding
from capwap_eval._inputs.captions import load_captions
from support import CAPTIONS, QUESTIONS, examples_of, real_data

TEXTS = {2: 'A "caf\u00e9", at night; busy.', 1: "A dog."}
RECORDS = [{"image_id": image_id, "caption": caption} for image_id, caption in TEXTS.items()]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
CSV = 'image_id,caption\n2,"A ""caf\u00e9"", at night; busy."\n1,A dog.\n'
SEMICOLONS = 'Results, March;\r\n;\r\nImage ID;Caption\r\n2;"A ""caf\u00e9"", at night; busy."\r\n;\r\n1;A dog.\r\n\r\n'
TSV = "image_id\tcaption\n" + "".join(f"{image_id}\t{caption}\n" for image_id, caption in TEXTS.items())
KARPATHY = [{"cocoid": key, "imgid": 7, "split": "test", "sentences": [{"raw": text}]} for key, text in TEXTS.items()]

SAME_CAPTIONS = {
    "results.json": json.dumps(RECORDS),
    "by_id.json": json.dumps(TEXTS),
    "annotations.json": json.dumps({"images": [{"id": 1}], "annotations": [{"id": 9, **each} for each in RECORDS]}),
    "karpathy.json": json.dumps({"dataset": "coco", "images": KARPATHY}),
    "lines.jsonl": LINES,
    "lines_misnamed.json": LINES,
    "lines_without_suffix": LINES,
    "crlf_and_blank.jsonl": LINES.replace("\n", "\r\n\r\n"),
    "lines_by_id.jsonl": "\n".join(json.dumps({key: text}) for key, text in TEXTS.items()),
    "concatenated.json": "".join(json.dumps({"image_id": key, "text": text}, indent=2) for key, text in TEXTS.items()),
    "shards.json": "".join(json.dumps([record]) for record in RECORDS),
    "bom.jsonl": LINES.encode("utf-8-sig"),
    "utf16.jsonl": LINES.encode("utf-16"),
    "lines.jsonl.gz": gzip.compress(LINES.encode()),
    "gzip_misnamed.json": gzip.compress(LINES.encode()),
    "plain.csv": CSV,
    "old_mac.csv": CSV.replace("\n", "\r"),
    "sep_line.csv": "sep=,\n" + CSV,
    "decimal_ids.csv": CSV.replace("\n2,", "\n2.0,").replace("\n1,", "\n1.0,"),
    "spreadsheet.csv": SEMICOLONS.encode("utf-8-sig"),
    "pandas.csv": pd.DataFrame(RECORDS).to_csv(),
    "plain.csv.gz": gzip.compress(CSV.encode()),
    "plain.tsv": TSV,
    "unicode_text.txt": TSV.encode("utf-16"),
    "no_mark.tsv": TSV.encode("utf-16-le"),
}

BAD_FILES = {
    "empty.json": (" \n", "is empty"),
    "cut.jsonl": (LINES[:-5], "line 2.*ends in the middle"),
    "comment.jsonl": ("// mine\n" + LINES, "line 1.*no comments"),
    "fenced.json": (f"```json\n{LINES}```", "Markdown fence"),
    "nul.csv": ("image_id,caption\n1,A\0dog\n", "NUL byte"),
    "python.json": (repr(RECORDS), "double quotes"),
    "repeated.json": ('{"1": "a", "1": "b"}', "'1' occurs twice"),
    "null.jsonl": (LINES + '{"image_id": 3, "caption": null}', r"line 3 \(image 3\): the caption is None"),
    "surrogate.jsonl": (LINES + r'{"image_id": 3, "caption": "\ud83d"}', r"image 3.*lone surrogate"),
    "deep.json": ("[" * 101 + "]" * 101, "100 levels"),
    "very_deep.json": ("[" * 100_000, "100 levels"),
    "cut.json.gz": (gzip.compress(LINES.encode())[:-9], "damaged gzip"),
    "mixed.jsonl": (LINES.encode() + b'{"image_id": 3, "caption": "caf\xe9"}', "line 3.*UTF-8"),
    "captions.pkl": (pickle.dumps(RECORDS), "never opened"),
    "book.xlsx": (b"PK\x03\x04rest", "Excel"),
    "no_header.csv": ("1,A dog.\n2,A cat.\n", "no header row"),
    "unquoted.csv": ("image_id,caption\n1,A dog, asleep\n", "line 2.*more cells"),
    "open_quote.csv": ('image_id,caption\n1,"A dog\n2,A cat\n', "line 2.*Close each quoted cell"),
    "twice.csv": ("image_id,caption,caption\n1,a,b\n", "two columns"),
    "rounded.csv": ("image_id,caption\n2.55E+09,A dog\n", "reformatted by a spreadsheet"),
}


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def read(path):
    return [(str(item.image_id), item.written) for item in load_captions(path).items]


@pytest.mark.parametrize("name", SAME_CAPTIONS)
def test_every_layout_and_encoding_gives_the_same_captions(tmp_path, name):
    assert read(saved(tmp_path, name, SAME_CAPTIONS[name])) == [(str(key), text) for key, text in TEXTS.items()]


def test_windows_1252_is_read_and_the_guess_is_stated(tmp_path):
    with pytest.warns(CapwapWarning, match="line 4.*Windows-1252"):
        assert read(saved(tmp_path, "excel.csv", SEMICOLONS.encode("cp1252")))[0] == ("2", TEXTS[2])


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name):
    content, message = BAD_FILES[name]
    with pytest.raises(InputError, match=message) as caught:
        read(saved(tmp_path, name, content))
    assert name in str(caught.value)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match=r"no file .*gone\.json"):
        read(tmp_path / "gone.json")
    with pytest.raises(InputError, match="is a folder"):
        read(tmp_path)


def test_the_size_limit_applies_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(InputError, match="more than 1 MiB"):
        read(saved(tmp_path, "big.json.gz", gzip.compress(b" " * 2**23)))


@pytest.mark.parametrize(
    "cells",
    [
        ["red", "running|playing", "box|in a box"],
        ["red", "running; playing", "box; in a box"],
        [json.dumps(each["answers"]) for each in QUESTIONS],
        [repr(each["answers"]) for each in QUESTIONS],
        [repr(each["answers"]).replace(",", "") for each in QUESTIONS],
    ],
)
def test_lists_of_answers_in_a_cell(tmp_path, cells):
    pd.DataFrame(QUESTIONS).assign(answers=cells).to_csv(tmp_path / "q.csv")
    examples = examples_of(CAPTIONS, ["qa_pairs"], qa_pairs=tmp_path / "q.csv")
    assert [list(pair.answers) for each in examples for pair in each.qa_pairs] == [q["answers"] for q in QUESTIONS]


def test_numbered_answer_columns(tmp_path):
    path = saved(tmp_path, "q.csv", "Image,Question,Answer 1,Answer 2\n1.jpg,What?,cat,dog\n2.jpg,Where?,box,\n")
    examples = examples_of(CAPTIONS, ["qa_pairs"], qa_pairs=path)
    assert [example.qa_pairs[0].answers for example in examples] == [("cat", "dog"), ("box",)]


def test_coco_instances_know_an_image_without_objects(tmp_path):
    document = {
        "images": [{"id": 1}, {"id": 2}],
        "categories": [{"id": 18, "name": "dog"}],
        "annotations": [{"image_id": 1, "category_id": 18}] * 2,
    }
    examples = examples_of(CAPTIONS, ["objects"], objects=saved(tmp_path, "o.json", json.dumps(document)))
    assert [example.objects for example in examples] == [("dog",), ()]


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\x1a")), min_size=1), st.sampled_from(",;\t")
)
def test_any_caption_survives_a_csv_writer(tmp_path_factory, captions, delimiter):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("image_id", "caption"), *enumerate(captions)])
    assert [text.strip() for _, text in read(path)] == [caption.strip() for caption in captions]


@pytest.mark.filterwarnings("ignore::capwap_eval.CapwapWarning")
@given(st.sampled_from(list(SAME_CAPTIONS)), st.integers(0, 200), st.integers(0, 9), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path_factory, name, start, removed, inserted):
    content = saved(tmp_path_factory.getbasetemp(), name, SAME_CAPTIONS[name]).read_bytes()
    path = saved(tmp_path_factory.getbasetemp(), name, content[:start] + inserted + content[start + removed :])
    try:
        assert all(isinstance(text, str) for _, text in read(path))
    except InputError as error:
        assert name in str(error)


def test_llava_loads_as_it_was_released():
    examples = examples_of(real_data("systems_long/llava.json"))
    assert len(examples) == 2000
    assert sum(len(example.caption.split()) for example in examples) > 50 * 2000


@pytest.mark.slow
def test_a_published_system_against_grouped_questions():
    captions = real_data("systems/dai2017.json")
    with pytest.warns(CapwapWarning, match="2,063 in both"):
        report = score(captions, real_data("coco/karpathy_test_questions.jsonl"), metrics="answer_present")
    assert list(report.groups) == ["okvqa", "visual7w", "vqa"]
    assert len(report.evidence("answer_present")) == 2973
