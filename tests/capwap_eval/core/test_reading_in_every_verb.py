"""`columns`, `extract` and the linking of ids, in the verbs other than `score`."""

import json
import pickle
from pathlib import Path

import pytest

from capwap_eval import CapwapWarning, InputError, audit, correlate, reward
from support import real_data, write_lines

ANIMALS = ["dog", "cat", "cow", "fox"]
TEXTS = [f"A {animal} sleeps on the {animal} bed." for animal in ANIMALS]
FILES = [f"{number}.jpg" for number in (2, 3, 4, 1)]  # so that a file's number is another image's id


@pytest.fixture
def coco():
    document = {
        "images": [{"id": number, "file_name": name} for number, name in enumerate(FILES, start=1)],
        "annotations": [{"image_id": n, "caption": f"The {each} rests."} for n, each in enumerate(ANIMALS, start=1)],
    }
    Path("coco.json").write_text(json.dumps(document))
    return "coco.json"


def names_the_animal(caption, references):
    return float(references[0].split()[1] in caption)


def test_a_reward_cuts_outputs_and_warns_once():
    made = reward("chair_s", objects={1: ["dog"]})
    with pytest.warns(CapwapWarning, match="dropped from 2 captions"):
        assert made(["<think>A cat?</think> A dog."] * 2, [1, 1]) == [0, 0]
    assert made(["A cat?</think> A dog.", "<think>A dog"], [1, 1]) == [0, -1]
    assert reward("chair_s", extract="none")(["<think>A cat?</think> A dog."], objects=[["dog"]]) == [-1]
    tagged = pickle.loads(pickle.dumps(reward("length", extract=lambda text: text.partition(":")[2])))
    assert tagged(["Caption: a dog"]) == [2]


def test_a_reward_warns_once_of_another_language_even_when_strict():
    made, german = (
        reward("chair_s", objects={1: ["person"]}, strict=True),
        ["Ein Mann bat um Hilfe an der Stra\u00dfe."],
    )
    assert made(["A man asks for help in the street."], [1]) == [0]
    with pytest.warns(CapwapWarning, match="not in English"):
        first = made(german, [1])
    assert made(german, [1]) == first


def test_a_rewards_columns_apply_to_its_files_and_its_batches():
    gold = write_lines(Path("gold.jsonl"), [{"index": 1, "human": "a dog", "caption": "no"}])
    columns = {"image_id": "index", "references": "human", "caption": "out.0"}
    made = pickle.loads(pickle.dumps(reward("rouge_l", references=gold, columns=columns)))
    assert made([{"index": 1, "out": ["a dog"]}]) == made(["a dog"], [1]) == [1]
    with pytest.raises(InputError, match="No input has the column 'humna'"):
        reward("rouge_l", references=gold, columns={"image_id": "index", "references": "humna"})
    with pytest.raises(InputError, match="No input has the column 'humna'"):
        reward("rouge_l", columns={"references": "humna"})([{"caption": "a dog", "references": ["a cat"]}])


def test_a_reward_finds_images_by_file_name_in_every_input(coco):
    questions = {number: [("Who?", animal)] for number, animal in enumerate(ANIMALS, start=1)}
    made = reward([names_the_animal, "answer_present"], questions, references=coco)
    assert made(TEXTS, FILES) == made(TEXTS, [1, 2, 3, 4]) == [2] * 4


def test_correlate_links_cuts_and_says_what_it_read(coco, json_of):
    rows = [
        {"file": name, "out": f"<think>A {animal}?</think>{text}", "stars": {"mean": stars}}
        for name, animal, own in zip(FILES, ANIMALS, TEXTS, strict=True)
        for text, stars in ((own, 5), ("Something.", 1))
    ]
    write_lines(Path("rated.jsonl"), rows)
    columns = {"image_id": "file", "caption": "out", "rating": "stars.mean"}
    with pytest.warns(CapwapWarning, match="dropped from 8 captions"):
        found = correlate("rated.jsonl", references=coco, metrics=names_the_animal, columns=columns)
    assert found["names_the_animal"]["pearson"] == pytest.approx(1)
    assert found.per_caption[0]["image_id"] == FILES[0]
    assert [(each["input"], each["images"]) for each in found.inputs] == [("ratings", 4), ("references", 4)]
    assert "Read ratings from rated.jsonl (JSON Lines); columns image_id=file, caption=out, rating=stars.mean" in str(
        found
    )
    flags = ["--columns", *map("=".join, columns.items()), "--extract", "</think>(.*)", "--metrics", "length"]
    assert json_of("correlate", "rated.jsonl", *flags)["correlations"]["length"]["pearson"] == pytest.approx(1)
    assert json_of("fit", "rated.jsonl", "--out", "blend.json", *flags)["terms"][0]["high"] == 7


def test_ratings_with_two_possible_captions_say_which_is_read():
    rows = [{"image_id": n, "caption": "the gold one", "prediction": "a dog " * n, "rating": n} for n in (1, 2)]
    with pytest.raises(InputError, match="each could be the caption"):
        correlate(rows, metrics="length", strict=True)
    assert correlate(rows, metrics="length", columns={"caption": "prediction"})["length"]["pearson"] == pytest.approx(1)
    with pytest.raises(InputError, match="No input has the column 'stars'"):
        correlate(rows, metrics="length", columns={"caption": "prediction", "rating": "stars"})


@pytest.mark.filterwarnings("ignore:.*all 2 captions are")
def test_pictures_that_differ_in_their_extension_are_rated_apart():
    rows = [{"image_id": name, "caption": "a pet", "rating": n} for n, name in enumerate(["pet.jpg", "pet.png"])]
    found = correlate(rows, references={"pet.jpg": ["a dog"], "pet.png": ["a pet dog"]}, metrics="rouge_l")
    assert (found["rouge_l"]["pearson"], found.counts["rouge_l"]["images"]) == (pytest.approx(1), 2)


def test_a_column_for_fit_may_be_in_one_of_its_files(json_of):
    for name, column in (("a", "text_en"), ("b", "caption")):
        rows = [{"image_id": f"{name}{n}", column: "dog " * n, "rating": n} for n in range(1, 9)]
        write_lines(Path(f"{name}.jsonl"), rows)
    flags = ["--out", "blend.json", "--metrics", "length", "--columns", "caption=text_en"]
    assert list(json_of("fit", "b.jsonl", "a.jsonl", *flags)["held_out"]) == ["b.jsonl", "a.jsonl"]


@pytest.mark.slow
def test_a_named_set_is_never_cut():
    data = next(real_data("human").glob("*/pascal*")).parent
    uncut, cut = (correlate("pascal-50s", data=data, metrics="length", extract=each) for each in ("none", "<c>(.*)"))
    assert dict(cut) == dict(uncut)
    assert cut.inputs[0]["layout"].upper().startswith("PASCAL")


def test_audit_links_cuts_and_says_what_it_read(coco, output_of):
    rows = [{"file": name, "out": f"<c>{text}</c>"} for name, text in zip(FILES, TEXTS, strict=True)]
    reading = {"columns": {"image_id": "file", "caption": "out"}, "extract": "<c>(.*)</c>"}
    rewards = {"named": names_the_animal, "ready": reward(names_the_animal, extract="<c>(.*)</c>")}
    found = audit(rewards, references=coco, captions=rows, attacks="silence", **reading)
    assert [each["silence"]["honest_wins"] for each in found.values()] == [1, 1]
    assert [each["input"] for each in found.inputs] == ["captions", "references"]
    write_lines(
        Path("log.jsonl"), [row | {"gold": [f"A {each} naps."]} for row, each in zip(rows, ANIMALS, strict=True)]
    )
    flags = ["--columns", "image_id=file", "caption=out", "references=gold", "--extract", "<c>(.*)</c>"]
    printed = output_of("audit", "--captions", "log.jsonl", "--attacks", "silence", *flags).out
    assert "rouge_l" in printed
    assert "Read captions from log.jsonl (JSON Lines); columns image_id=file, caption=out, references=gold" in printed
