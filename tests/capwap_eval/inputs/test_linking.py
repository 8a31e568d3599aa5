"""Each caption meets its own image's references, however the inputs name the images."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from capwap_eval import CapwapWarning, InputError, reward, score
from support import examples_of

ANIMALS = ["dog", "cat", "owl"]


def met(captions, references, **inputs):
    """Captions and references are both an animal's name, so each must meet itself."""
    examples = examples_of(captions, ["references"], references=references, strict=True, **inputs)
    assert [each.references for each in examples] == [(f"the {each.caption}",) for each in examples]
    return [each.image_id for each in examples]


def karpathy(names, **columns):
    images = [
        {"imgid": number, "filename": name, "sentences": [{"raw": f"the {ANIMALS[number]}"}]}
        | {key: values[number] for key, values in columns.items()}
        for number, name in enumerate(names)
    ]
    return {"images": images}


def by_id(*ids):
    return dict(zip(ids, ANIMALS, strict=False))


TIFS = karpathy(["1.tif", "2.tif", "3.tif"])
COCO = {
    "images": [{"id": number, "file_name": name} for number, name in [(1, "2.jpg"), (2, "3.jpg"), (3, "1.jpg")]],
    "annotations": [{"id": 9 - n, "image_id": n + 1, "caption": f"the {each}"} for n, each in enumerate(ANIMALS)],
}


@pytest.mark.parametrize("key", ["question_id", "sampleId", "index", "uid", "name", "video_id", "foto"])
@given(order=st.permutations(range(3)))
def test_inputs_without_image_ids_are_joined_on_the_key_that_both_have(key, order):
    captions = [{"model_id": "m", key: f"q{n}", "text": ANIMALS[n]} for n in range(3)]
    references = [{"model_id": "m", key: f"q{n}", "text": f"the {ANIMALS[n]}"} for n in order]
    assert met(captions, references) == ["q0", "q1", "q2"]


@pytest.mark.parametrize(
    ("key", "ours", "theirs"),
    [
        ("file", ["pred.json"] * 3, ["gold.json"] * 3),
        ("image", *[[{"bytes": b"", "path": "image.png"}] * 3] * 2),
        ("video_id", ["a", "a", "b"], ["a", "a", "b"]),
        ("index", [0, 1, 2], [0, 1, 2]),
    ],
)
def test_a_label_that_both_have_merges_no_rows(key, ours, theirs):
    captions = [{key: value, "caption": each} for value, each in zip(ours, ANIMALS, strict=True)]
    references = [{key: value, "caption": f"the {each}"} for value, each in zip(theirs, ANIMALS, strict=True)]
    assert met(captions, references) == [0, 1, 2]


@pytest.mark.parametrize(("ours", "theirs"), [("rank", "rank"), ("question_id", "qid")])
def test_numbers_that_may_be_a_key_are_doubted(ours, theirs):
    captions = [{ours: n, "caption": ANIMALS[n]} for n in (0, 1)]
    with pytest.raises(InputError, match=f"do not agree in '{ours}'"):
        met(captions, [{theirs: n, "caption": f"the {ANIMALS[n]}"} for n in (1, 0)])


def test_ids_under_two_lesser_names_are_joined_or_doubted():
    captions = [{"video_id": f"v{n}", "caption": ANIMALS[n]} for n in (0, 1)]
    assert met(captions, [{"youtube_id": f"v{n}", "caption": f"the {ANIMALS[n]}"} for n in (1, 0)]) == ["v0", "v1"]
    with pytest.raises(InputError, match="do not agree in 'video_id' and 'youtube_id'"):
        met(captions, [{"youtube_id": f"y{n}", "caption": f"the {ANIMALS[n]}"} for n in (1, 0)])


def test_an_id_beside_a_file_is_used_where_the_file_is_unknown():
    met(
        [{"id": n, "image": f"{each}.jpg", "caption": each} for n, each in enumerate(ANIMALS)],
        {n: f"the {each}" for n, each in enumerate(ANIMALS)},
    )


def test_other_numbers_and_files_do_not_override_the_ids():
    captions = [{"id": n + 1, "caption": each, "neighbour": f"{n}.png"} for n, each in enumerate(ANIMALS)]
    rows = [{"id": 3 - n, "image_id": n + 1, "caption": f"the {ANIMALS[n]}", "mask": f"{3 - n}.png"} for n in range(3)]
    met(captions, {"annotations": rows}, columns={"image_id": "id"})
    met(captions, [row | {"neighbour": f"{row['id'] - 1}.png"} for row in rows])
    met(by_id("1.jpg", "2.jpg", "3.jpg"), rows)


@pytest.mark.parametrize(
    ("index", "name", "method", "options"),
    [
        (pd.RangeIndex(1, 4, name="image_id"), "a.parquet", "to_parquet", {}),
        ([1, 2, 3], "a.json", "to_json", {"orient": "split"}),
        (["1.jpg", "2.jpg", "3.jpg"], "a.csv", "to_csv", {}),
        (["1.jpg", "2.jpg", "3.jpg"], "a.xlsx", "to_excel", {}),
    ],
)
def test_pandas_index_is_not_lost(tmp_path, index, name, method, options):
    getattr(pd.DataFrame({"caption": ANIMALS}, index=index), method)(tmp_path / name, **options)
    met(tmp_path / name, {n + 1: [f"the {ANIMALS[n]}"] for n in (2, 0, 1)})


def test_a_key_leads_to_the_ids_that_only_one_input_has():
    captions = [{"question_id": n, "text": ANIMALS[n]} for n in (2, 0, 1)]
    references = [{"question_id": n, "image": f"{7 - n}.jpg", "text": f"the {ANIMALS[n]}"} for n in range(3)]
    assert met(captions, references) == ["5.jpg", "7.jpg", "6.jpg"]


@pytest.mark.parametrize("key", ["question_id", "video_id"])
def test_such_records_still_line_up_with_a_plain_list(key):
    captions, references = [{key: 5, "caption": each} for each in ANIMALS], [f"the {each}" for each in ANIMALS]
    assert met(captions, references) == [0, 1, 2]
    assert met(ANIMALS, [{key: 5, "caption": each} for each in references]) == [0, 1, 2]


def test_a_shared_key_with_a_gap_or_with_other_values():
    captions = [{"question_id": 1, "text": "dog"}, {"question_id": 2, "text": "cat"}]
    with pytest.raises(InputError, match="item 2: the record has no question_id"):
        met(captions, [{"question_id": 2, "text": "the cat"}, {"text": "the dog"}])
    with pytest.raises(InputError, match="do not agree in 'question_id'"):
        met(captions, [{"question_id": 8, "text": "the dog"}, {"question_id": 9, "text": "the cat"}])


@pytest.mark.parametrize(
    ("ids", "references"),
    [
        ((0, 1, 2), TIFS),
        ((1, 2, 3), TIFS),
        (("1.tif", "2.tif", "3.tif"), TIFS),
        ((0, 1, 2), karpathy(["dog.jpg", "cat.jpg", "owl.jpg"])),
        ((0, 1, 2), karpathy(["a.jpg", "b.jpg", "c.jpg"], cocoid=[2, 50, 60])),
        ((2, 0, 1), karpathy(["a.jpg", "b.jpg", "c.jpg"], cocoid=[2, 0, 1])),
        ((1, 2, 3), COCO),
        (("2.jpg", "3.jpg", "1.jpg"), COCO),
        (("val/2.jpg", "val/3.jpg", "val/1.jpg"), COCO),
        (("02", "03", "01"), COCO),
    ],
)
def test_a_files_own_table_of_ids_and_names(ids, references):
    assert met(by_id(*ids), references) == list(ids)


def test_ids_that_fit_two_of_its_columns_are_refused_until_one_is_chosen():
    with pytest.raises(InputError, match=r"could be those.*'imgid'.*--columns image_id=imgid"):
        score({1: "cat", 2: "owl"}, references=TIFS, metrics="rouge_l")
    records = [{"image_id": 1, "caption": "cat"}, {"image_id": 2, "caption": "owl"}]
    with pytest.warns(CapwapWarning, match="2 in both"):
        examples = examples_of(records, ["references"], references=TIFS, columns={"image_id": "imgid"})
    assert [each.references for each in examples] == [("the cat",), ("the owl",)]


def test_a_name_that_the_table_lacks_does_not_fall_back_on_a_number():
    references = COCO | {"images": [{"id": n, "file_name": f"{n + 1}.jpg"} for n in (1, 2, 3)]}
    with pytest.warns(CapwapWarning, match=r"1 with a caption but no references \(such as '1.jpg'\)"):
        examples = examples_of({"1.jpg": "fox", "2.jpg": "dog"}, ["references"], references=references)
    assert [each.references for each in examples] == [("the dog",)]


def test_the_table_also_finds_the_pictures_and_the_questions(tmp_path):
    for number in (1, 2, 3):
        Image.new("RGB", (number, 1)).save(tmp_path / f"{number}.jpg")
    questions = {name: [("What?", each)] for name, each in by_id("2.jpg", "3.jpg", "1.jpg").items()}
    inputs = {"references": COCO, "images": tmp_path, "qa_pairs": questions}
    examples = examples_of(by_id(1, 2, 3), ["image", "qa_pairs"], **inputs)
    assert [(each.image.width, *each.qa_pairs[0].answers) for each in examples] == [(2, "dog"), (3, "cat"), (1, "owl")]


def test_two_files_that_number_the_same_pictures_differently():
    captions = [{"image_id": n, "file_name": f"{n}.jpg", "caption": ANIMALS[n - 2]} for n in (1, 2, 3)]
    assert met(captions, COCO) == [1, 2, 3]


def test_a_log_is_joined_by_the_datasets_id_and_its_row_numbers_are_doubted():
    log = [{"doc_id": n, "filtered_resps": [each]} for n, each in enumerate(ANIMALS)]
    references = {2: ["the dog"], 50: ["the cat"], 60: ["the owl"]}
    with pytest.raises(InputError, match="doc_id of captions may only number its rows: 1 of 3"):
        met(log, references)
    met([row | {"coco_CIDEr": {"image_id": key}} for row, key in zip(log, references, strict=True)], references)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (("images/dog.jpg", "images/cat.jpg"), ("dog.jpg", "cat.jpg")),
        (("dog", "cat"), ("./a/dog.jpg", "b\\cat.png")),
        (("/data/a/x.jpg", "/data/b/x.jpg"), ("a/x.jpg", "b/x.jpg")),
        (("frames/001.jpg", "frames/002.jpg"), (1, 2)),
        (("pet.jpg", "pet.png"), ("pet.jpg", "pet.png")),
        (("images/pet.jpg", "images/pet.png"), ("pet.jpg", "pet.png")),
    ],
)
def test_paths_meet_names(ours, theirs):
    references = {key: [f"the {each}"] for key, each in reversed(by_id(*theirs).items())}
    assert met(by_id(*ours), references) == list(ours)
    assert reward("rouge_l", references=references)(["the cat"], image_ids=[ours[1]]) == [1]


def test_a_base_name_that_two_images_have_matches_neither():
    with pytest.raises(InputError, match="No image is in both"):
        met(by_id("a/x.jpg", "b/x.jpg"), {"x.jpg": ["the dog"]})
    with pytest.raises(InputError, match="No image is in both"):
        met(by_id("x.jpg"), {"a/x.jpg": ["the dog"], "b/x.jpg": ["the cat"]})


def test_two_pictures_that_differ_only_in_their_extension(tmp_path):
    for width, name in enumerate(["pet.jpg", "pet.png"], start=1):
        Image.new("RGB", (width, 1)).save(tmp_path / name)
    pd.DataFrame({"file_name": ["pet.png", "pet.jpg"], "text": ["a", "b"]}).to_csv(tmp_path / "metadata.csv")

    def widths(captions, **inputs):
        return [each.image.width for each in examples_of(captions, ["image"], **inputs)]

    assert widths(tmp_path) == widths(tmp_path / "metadata.csv", images=tmp_path) == [2, 1]
    assert widths({"pet.png": "a"}, images=tmp_path) == [2]
    with pytest.raises(InputError, match=r"Both .* could be image"):
        widths({"pet": "a"}, images=tmp_path)


def test_a_reward_reads_an_id_alike_in_every_batch():
    records = [{"question_id": n, "text": f"the {each}"} for n, each in enumerate(ANIMALS)]
    assert reward("rouge_l", references=records)(records[::-1]) == [1, 1, 1]
    rewarded = reward("rouge_l", references=COCO)
    assert rewarded(["the dog"], image_ids=["2.jpg"]) == rewarded(["the dog"], image_ids=[1]) == [1]
    with pytest.raises(InputError, match="could be those"):
        reward("rouge_l", references=TIFS)(["the cat"], image_ids=[1])
    with pytest.raises(InputError, match="has no references"):
        reward("rouge_l", references=karpathy(["a.jpg", "b.jpg"], cocoid=[50, 60]))(["the dog"], image_ids=[0])
