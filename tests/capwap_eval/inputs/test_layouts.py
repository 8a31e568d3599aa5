"""Each layout gives exactly what the same data gives as JSON Lines."""

import base64
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image

from capwap_eval import CapwapWarning, InputError, score
from capwap_eval.toolkit import load_annotations, load_captions
from support import examples_of, real_data, write_lines

IDS = ["dog.jpg", "cat.jpg", "bus.jpg"]
TEXTS = ['A "black" dog, running.', "A cat's nap at the caf\u00e9", "[sic] a red bus"]
REFS = [
    ["a dog runs on grass", "the dog's ball, red"],
    ["a cat sleeps in a caf\u00e9", 'a "tabby" cat'],
    ["a bus on a road", "a red bus stops"],
]
ROWS = list(zip(IDS, TEXTS, REFS, strict=True))
FRAME = pd.DataFrame({"image_id": IDS, "caption": TEXTS, "references": REFS})
METRICS = ["bleu_2", "rouge_l", "cider:idf=coco", "length"]


def outcome(captions, **inputs):
    report = score(captions, metrics=METRICS, **inputs)
    return {key: round(value, 12) for key, value in report.items()}, [
        [row[key] for key in ("caption", *METRICS)] for row in report.per_caption
    ]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return outcome(write_lines(tmp_path_factory.mktemp("plain") / "all.jsonl", FRAME.to_dict("records")))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def jsonl(record):
    return lambda path: write_lines(path, [record(number, *row) for number, row in enumerate(ROWS)])


def png(colour):
    Image.new("RGB", (8, 6), colour).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def batch_line(image_id, content):
    body = {"choices": [{"index": 0, "message": {"role": "assistant", "content": content}}]}
    return {"id": f"batch_req_{image_id}", "custom_id": image_id, "response": {"status_code": 200, "body": body}}


def spreadsheet(path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this run"])
    sheet = book.create_sheet("Results")
    for row in [["Captions"], [], [None, "Image ID", "Caption", "Reference 1", "Reference 2", "Checked"]]:
        sheet.append(row)
    for image_id, text, references in ROWS:
        sheet.append([None, image_id, text, *references])
        sheet.append([])
    book.save(path)


VLMEVALKIT = pd.DataFrame({"index": [7, 8, 9], "answer": REFS, "question": "Describe this image.", "prediction": TEXTS})
WITH_REFERENCES = {
    "a.parquet": FRAME.to_parquet,
    "misnamed.bin": FRAME.to_parquet,
    "indexed.parquet": FRAME.set_index("image_id").rename_axis(None).to_parquet,
    "embeddings.parquet": FRAME.assign(vector=[[0.5] * 4] * 3).to_parquet,
    "a.xlsx": FRAME.to_excel,
    "titled.xlsx": spreadsheet,
    "a.csv": FRAME.to_csv,
    "numpy.csv": FRAME.assign(references=[np.array(each) for each in REFS]).to_csv,
    "huge_cell.csv": FRAME.assign(notes="x" * 200_000).to_csv,
    "pandas.json": FRAME.to_json,
    "indexed.json": FRAME.set_index("image_id").to_json,
    **{
        f"{orient}.json": lambda path, o=orient: FRAME.to_json(path, orient=o) for orient in ("split", "index", "table")
    },
    "printed.json": FRAME.assign(references=list(map(str, REFS))).to_json,
    "vlmevalkit.xlsx": lambda path: VLMEVALKIT.to_excel(path, index=False),
    "vlmevalkit.tsv": lambda path: VLMEVALKIT.assign(image=base64.b64encode(png("red")).decode()).to_csv(
        path, sep="\t"
    ),
    "lmms_flickr.jsonl": jsonl(
        lambda n, _, text, refs: {"doc_id": n, "target": "answer", "filtered_resps": text, "cider": {"answer": refs}}
    ),
    "retyped.csv": VLMEVALKIT.rename(columns=str.title).to_csv,
    "lmms.jsonl": jsonl(lambda n, _, text, refs: {"doc_id": n, "target": str(refs), "filtered_resps": [text]}),
    "lmms_new.jsonl": jsonl(
        lambda n, _, text, refs: {"doc_id": n, "target": refs, "filtered_resps": text, "input": "?"}
    ),
}
CAPTIONS_ONLY = {
    "llava.jsonl": jsonl(
        lambda n, name, text, _: {
            "id": n,
            "image": f"coco/{name}",
            "conversations": [{"from": "human", "value": "<image>\nDescribe."}, {"from": "gpt", "value": text}],
        }
    ),
    "messages.jsonl": jsonl(
        lambda _, name, text, __: {
            "messages": [{"role": "user", "content": "<image>Describe."}, {"role": "assistant", "content": text}],
            "images": [name],
        }
    ),
    "parts.jsonl": jsonl(
        lambda _, name, text, __: {
            "messages": [
                {"role": "user", "content": [{"type": "image", "image": name}, {"type": "text", "text": "Describe."}]},
                {"role": "assistant", "content": [{"type": "text", "text": text}]},
            ]
        }
    ),
    "msrvtt.json": lambda path: path.write_text(
        json.dumps({"videos": [], "sentences": [{"video_id": a, "caption": b} for a, b, _ in ROWS]})
    ),
    "pipeline.csv": pd.DataFrame({"image": IDS, "output": [[{"generated_text": text}] for text in TEXTS]}).to_csv,
    "batch.jsonl": jsonl(lambda _, name, text, __: batch_line(name, text)),
    **{
        f"{key}_{column}.csv": pd.DataFrame({key: IDS, column: TEXTS}).to_csv
        for key, column in [("video_id", "output"), ("youtube_id", "pred"), ("foto", "caption_predicted")]
    },
    "windows_paths.csv": pd.DataFrame({"image": [f"C:\\data\\{name}" for name in IDS], "text": TEXTS}).to_csv,
    "named.tsv": lambda path: path.write_text("".join(f"{name}\t{text}\n" for name, text, _ in ROWS), "utf-8"),
}
NUMBERED = [(name, number, text) for name, _, references in ROWS for number, text in enumerate(references)]
REFERENCE_TEXTS = {
    "Flickr8k.token.txt": "".join(f"{name}#{number}\t{text}\n" for name, number, text in NUMBERED),
    "results.csv": "image_name| comment_number| comment\n" + "".join(f"{a}| {b}| {c}\n" for a, b, c in NUMBERED),
    "one_bar_lost.csv": "image_name| comment_number| comment\n"
    + "".join(f"{a}| {b}| {c}\n" for a, b, c in NUMBERED).replace("1| a red", "1   a red"),
    **{
        f"printed_{column}.csv": pd.DataFrame({"image_id": IDS, column: REFS}).to_csv()
        for column in ("caption", "reference", "answer")
    },
}


@pytest.mark.parametrize("name", WITH_REFERENCES)
def test_captions_with_their_references(tmp_path, expected, name):
    WITH_REFERENCES[name](tmp_path / name)
    assert outcome(name, strict=True) == expected


@pytest.mark.parametrize("name", CAPTIONS_ONLY)
def test_captions_against_references_in_another_order(tmp_path, expected, name):
    CAPTIONS_ONLY[name](tmp_path / name)
    assert outcome(name, references=dict(zip(IDS[::-1], REFS[::-1], strict=True)), strict=True) == expected


@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")])
@pytest.mark.parametrize("name", REFERENCE_TEXTS)
def test_references_as_text(tmp_path, expected, name, ending, encoding):
    (tmp_path / name).write_text(REFERENCE_TEXTS[name], encoding, newline=ending)
    assert outcome(dict(zip(IDS, TEXTS, strict=True)), references=name, strict=True) == expected


@pytest.mark.parametrize(("ending", "tail"), [("\n", ""), ("\n", "\n"), ("\r\n", "\r\n\r\n"), ("\r", "\r")])
def test_one_caption_a_line(tmp_path, expected, ending, tail):
    for name, lines in {"hyp.en": TEXTS, "ref0.txt": [r[0] for r in REFS], "ref1.txt": [r[1] for r in REFS]}.items():
        (tmp_path / name).write_bytes((ending.join(lines) + tail).encode())
    for references in (["ref0.txt", "ref1.txt"], [tmp_path / "ref0.txt", tmp_path / "ref1.txt"], "ref?.txt"):
        assert outcome("hyp.en", references=references, strict=True) == expected


@pytest.mark.parametrize("text", ["a dog\n\na bus\n", "[CLS]\n\u2028\n\n"])
def test_a_blank_line_is_an_empty_caption_and_shifts_nothing(tmp_path, text):
    (tmp_path / "hyp.txt").write_text(text, "utf-8")
    with pytest.warns(CapwapWarning):
        examples = examples_of("hyp.txt", ["references"], references=REFS)
    assert [list(each.references) for each in examples] == REFS


def test_files_of_references_may_have_gaps_but_not_other_lengths(tmp_path):
    for name, text in {"a.txt": "a dog\na cat\n", "b.txt": "the dog\n\n", "c.txt": "the dog\n"}.items():
        (tmp_path / name).write_text(text)
    examples = examples_of(["x", "y"], ["references"], references=["a.txt", "b.txt"])
    assert [each.references for each in examples] == [("a dog", "the dog"), ("a cat",)]
    with pytest.raises(InputError, match=r"c\.txt has 1 line"):
        examples_of(["x", "y"], references=["a.txt", "c.txt"])


@pytest.mark.parametrize(
    "text",
    [
        "a.jpg#0;A dog\nb.jpg#0;A cat\n",
        "1,A dog.\n2,A cat.\n",
        "video1 a dog\nvideo2 a cat\n",
        "7\tA dog.\n8\tA cat.\n",
        "name,words\na.jpg,A dog\nb.jpg,A cat\n",
    ],
)
def test_a_table_is_never_taken_for_lines_of_text(tmp_path, text):
    (tmp_path / "table.txt").write_text(text)
    with pytest.raises(InputError, match=r"no header row.*--columns caption=NAME"):
        load_captions("table.txt")


@pytest.mark.parametrize("first", ["black, gold, white", "a sign, text, and a key", "text on a wall"])
def test_a_caption_is_never_taken_for_a_header(tmp_path, first):
    (tmp_path / "a.txt").write_text(f"{first}\na cat\n")
    examples = examples_of("a.txt", references="a.txt", train_captions="a.txt")
    assert [(each.caption, *each.references) for each in examples] == [(first, first), ("a cat", "a cat")]


def test_shards_in_a_folder_or_by_a_pattern(tmp_path, expected):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "_SUCCESS").touch()
    for number in range(3):
        FRAME[number : number + 1].to_parquet(f"data/test-{number + 9}.parquet")
    assert outcome("data") == outcome("data/*.parquet") == expected
    FRAME.assign(caption=["a", None, "b"]).to_parquet("data/train-0.parquet")
    with pytest.raises(InputError, match=r"several splits \(test, train\)"):
        outcome("data")
    with pytest.raises(InputError, match=r"train-0\.parquet, row 2 \(image 'cat.jpg'\): the caption is None"):
        outcome("data/*")


def test_files_that_are_not_what_they_seem(tmp_path):
    for name in ("a", "b"):
        FRAME.to_parquet(f"{name}.parquet")
    with pytest.warns(CapwapWarning, match="as different systems would"):
        load_captions(tmp_path)
    (tmp_path / "a.parquet").write_text("version 1\noid sha256:ab\nsize 123\n")
    with pytest.raises(InputError, match="Git LFS"):
        load_captions("a.parquet")
    with pytest.raises(InputError, match=r"no file ref0\.txt"):
        outcome(["a", "b"], references=["ref0.txt", "ref1.txt"])


def test_a_text_beside_each_picture(tmp_path, expected):
    for (name, text, _), text_name in zip(ROWS, ["dog.txt", "cat.jpg.txt", "bus.caption"], strict=True):
        (tmp_path / name).write_bytes(png("red"))
        (tmp_path / text_name).write_text(text + "\n", "utf-8-sig")
    references = dict(zip(IDS, REFS, strict=True))
    assert outcome(tmp_path, references=references)[0] == expected[0]
    assert examples_of(tmp_path, ["image"])[0].image.size == (8, 6)
    (tmp_path / "owl.png").write_bytes(png("red"))
    with pytest.warns(CapwapWarning, match=r"1 picture with no \.txt \(such as 'owl.png'\)"):
        load_captions(tmp_path)


def colours(captions, **inputs):
    return [each.image.getpixel((0, 0)) for each in examples_of(captions, ["image"], **inputs)]


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("image", lambda data: data),
        ("jpg", lambda data: data),
        ("image", lambda data: {"bytes": data, "path": None}),
        ("images", lambda data: [{"bytes": data, "path": None}]),
        ("images", lambda data: [data]),
        ("image", lambda data: base64.b64encode(data).decode()),
    ],
)
def test_pictures_in_parquet(column, cell):
    rgb = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
    table = pa.table({"id": [1, 2, 3], "caption": TEXTS, column: [cell(png(each)) for each in rgb]})
    pq.write_table(table, "a.parquet", row_group_size=2)
    assert colours("a.parquet") == rgb
    assert colours({3: "a", 1: "b"}, images="a.parquet") == [rgb[2], rgb[0]]


def test_a_datasets_pictures_are_named_by_their_paths():
    pq.write_table(pa.table({"image": [{"bytes": png("red"), "path": "dog.jpg"}], "text": ["a dog"]}), "a.parquet")
    assert load_captions("a.parquet") == [("dog.jpg", "a dog")]


def test_tensors_and_lists_of_one_picture():
    pixels = np.full((6, 8, 3), (255, 51, 0), np.uint8)
    first = torch.from_numpy(pixels).permute(2, 0, 1)
    forms = [pixels, first, first / 255, first[None].float(), first.long(), [Image.fromarray(pixels)]]
    examples = examples_of(["a"] * len(forms), ["image"], images=forms)
    assert all(np.array_equal(each.image, pixels) for each in examples)
    for wrong, message in [(first / 100 - 1, "normalised"), ([first, first], "a list of 2 pictures")]:
        with pytest.raises(InputError, match=message):
            colours(["a"], images=[wrong])


def test_failed_requests_are_counted(tmp_path):
    failed = {"id": "r", "custom_id": "2", "response": None, "error": {"code": "expired"}}
    write_lines(tmp_path / "out.jsonl", [failed, batch_line("1", "a dog")])
    with pytest.warns(CapwapWarning, match=r"1 failed request \(such as line 1\)"):
        assert load_captions("out.jsonl") == [("1", "a dog")]


def test_two_sheets_of_captions_are_not_passed_over_in_silence():
    with pd.ExcelWriter("two.xlsx") as book:
        FRAME.to_excel(book, sheet_name="Old")
        FRAME.to_excel(book, sheet_name="New")
    with pytest.warns(CapwapWarning, match="so has 'New'. Only 'Old' is read"):
        load_captions("two.xlsx")


@pytest.mark.parametrize(
    "document",
    [
        {"images": [{"image_id": 1, "qa_pairs": [{"question": "Who?", "answer": "A man."}]}]},
        {"questions": [{"image_id": 1, "question": "Who?", "question_id": 1000}]},
        {"annotations": [{"image_id": 1, "question_id": 1000, "answers": [{"answer": "man"}]}]},
    ],
)
def test_a_raw_dataset_is_sent_to_convert(tmp_path, document):
    (tmp_path / "raw.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"raw\.json.*capwap-bench convert"):
        load_annotations("qa_pairs", "raw.json")


@pytest.mark.parametrize(
    ("name", "number", "first"),
    [
        ("MSRVTT_JSFUSION_test.csv", 40, ("video9770", "a person is connecting something to system")),
        ("imagefolder_metadata.jsonl", 9, ("\u4e0b\u8f09 (1).jpg", "This is a standing Pikachu")),
        ("llava_gpt4_qa_30x3.jsonl", 90, ("COCO_val2014_000000525439.jpg", "The skateboard in the image is in an")),
        ("lmms_samples_mme.jsonl", 2, (0, "Yes")),
    ],
)
def test_real_files(name, number, first):
    captions = load_captions(real_data(f"layouts/{name}"))
    assert (len(captions), captions[0][0], captions[0][1][: len(first[1])]) == (number, *first)


def test_flickr8k_as_it_was_released():
    references = load_annotations("references", real_data("human/flickr8k/Flickr8k.token.txt"))
    assert (len(references), {len(each) for each in references.values()}) == (8092, {5})
