"""Whatever is in a file of any layout, scoring it works or gives an InputError. CAPWAP_FUZZ sets the rounds."""

import io
import json
import os
import zipfile

import pandas as pd
import pytest

from capwap_eval import InputError, score
from fuzzing import damaged

pytestmark = pytest.mark.filterwarnings("ignore::capwap_eval.CapwapWarning")

ROUNDS = int(os.environ.get("CAPWAP_FUZZ", "60"))
FRAME = pd.DataFrame({"image_id": ["a.jpg", "b.jpg"], "caption": ["a dog", "a cat"], "refs": [["a", "b c"], ["d e"]]})
REPLY = {"choices": [{"message": {"content": "a dog"}}]}
PARTS = [{"type": "image", "image": "a.jpg"}, {"type": "text", "text": "a dog"}]


def lines(*records):
    return "".join(json.dumps(each) + "\n" for each in records).encode()


def written(method):
    method(data := io.BytesIO())
    return data.getvalue()


def as_captions(path, **arguments):
    score(path, metrics="length", **arguments)


def as_both(path):
    score(path, references=path, metrics="rouge_l")


def as_references(path):
    score({"a.jpg": "a dog", 1: "a cat"}, references=path, metrics="rouge_l")


def as_questions(path):
    score({1: "a red dog"}, path, metrics="answer_present")


CASES = {
    "a.parquet": (as_both, written(FRAME.assign(image=[{"bytes": b"x", "path": "a.jpg"}] * 2).to_parquet)),
    "a.xlsx": (as_both, written(FRAME.to_excel)),
    "a.tsv": (as_both, FRAME.to_csv(sep="\t").encode()),
    "pandas.json": (as_both, FRAME.to_json().encode()),
    "split.json": (as_both, FRAME.to_json(orient="split").encode()),
    "index.json": (as_both, FRAME.to_json(orient="index").encode()),
    "hyp.txt": (as_both, b"<think>a</think> a dog\n\n['a cat', 'b c']\n"),
    "token.txt": (as_references, b"a.jpg#0\ta dog\na.jpg#1\ta cat\n"),
    "flickr.csv": (as_references, b"image_name| comment_number| comment\na.jpg| 0| a dog\na.jpg| 1  a cat\n"),
    "keyed.jsonl": (as_both, lines(*({"question_id": n, "foto": f"{n}", "text": "a dog"} for n in (1, 2)))),
    "videos.jsonl": (as_both, lines(*({"video_id": n, "images": [f"{n}.jpg"], "output": "a dog"} for n in (1, 2)))),
    "lmms.jsonl": (as_both, lines({"doc_id": 0, "target": "['a b']", "filtered_resps": ["a"], "m": {"image_id": 1}})),
    "vlmevalkit.jsonl": (as_both, lines(*({"index": n, "prediction": "a", "answer": "['a b c']"} for n in (1, 2)))),
    "batch.jsonl": (as_both, lines({"custom_id": "1", "response": {"status_code": 200, "body": REPLY}, "error": None})),
    "llava.json": (as_both, lines([{"id": 1, "image": "a.jpg", "conversations": [{"from": "gpt", "value": "a"}] * 2}])),
    "chat.jsonl": (as_both, lines(*[{"messages": [{"role": "assistant", "content": PARTS}]}] * 2)),
    "nested.jsonl": (
        lambda path: as_captions(path, columns={"caption": "r.choices.0.message.content"}, extract="plain"),
        lines({"id": 1, "r": REPLY}, {"id": 2, "r": json.dumps(REPLY)}),
    ),
    "coco.json": (
        as_references,
        lines(
            {
                "images": [{"id": 5, "file_name": "x/a.jpg"}, {"id": 1, "file_name": "b.jpg"}],
                "annotations": [{"image_id": n, "caption": "a dog", "is_rejected": 0} for n in (5, 1)],
            }
        ),
    ),
    "karpathy.json": (
        as_references,
        lines({"images": [{"imgid": n, "filename": "ab"[n] + ".jpg", "sentences": [{"raw": "a"}]} for n in (0, 1)]}),
    ),
    "choices.jsonl": (
        as_questions,
        lines(
            {"image_id": 1, "question": "Which?", "choices": ["A. red", "B. blue"], "answer": 0},
            {"image_id": 1, "question": "Which?", "options": {"A": "red", "B": "blue"}, "answer": "B"},
        ),
    ),
}


def with_damaged_sheet(workbook):
    """Damage to the archive is nearly always caught by a checksum, so the XML inside is damaged too."""
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for sheet in damaged(parts["xl/worksheets/sheet1.xml"], ROUNDS):
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            for name, content in (parts | {"xl/worksheets/sheet1.xml": sheet}).items():
                archive.writestr(name, content)
        yield data.getvalue()


@pytest.mark.parametrize("name", CASES)
def test_a_damaged_file_is_read_or_refused_clearly(tmp_path, name):
    read, content = CASES[name]
    path = tmp_path / name
    path.write_bytes(content)
    read(path)
    refused, crashes = 0, {}
    for data in (*damaged(content, ROUNDS), *(with_damaged_sheet(content) if name == "a.xlsx" else ())):
        path.write_bytes(data)
        try:
            read(path)
        except InputError:
            refused += 1
        except Exception as error:
            crashes.setdefault(repr(error)[:150], data[:300])
    assert crashes == {}
    assert refused
