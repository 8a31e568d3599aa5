import datasets
import numpy as np
import pandas as pd
import pytest

from capwap_eval import InputError, QAPair, score
from support import CAPTIONS, QUESTIONS, examples_of

RECORDS = [{"image_id": image_id, "caption": caption} for image_id, caption in CAPTIONS.items()]
PAIRS = [[(each["question"], each["answers"]) for each in QUESTIONS if each["image_id"] == key] for key in CAPTIONS]


def check(captions, questions):
    report = score(captions, questions, metrics="answer_present")
    assert report["answer_present"] == 2 / 3
    assert [row["answer_present"] for row in report.per_caption] == [0.5, 1]


@pytest.mark.parametrize(
    "captions",
    [
        CAPTIONS,
        {key: [caption] for key, caption in CAPTIONS.items()},
        {key: [{"caption": caption}] for key, caption in CAPTIONS.items()},
        RECORDS,
        iter(RECORDS),
        {"image_id": list(CAPTIONS), "caption": list(CAPTIONS.values())},
        pd.DataFrame(RECORDS),
        pd.DataFrame(RECORDS).set_index("image_id"),
        pd.DataFrame(RECORDS).set_index("image_id")["caption"],
        datasets.Dataset.from_list(RECORDS),
        datasets.Dataset.from_list(RECORDS).data.table,
    ],
    ids=lambda form: type(form).__name__,
)
def test_captions_with_ids(captions):
    check(captions, QUESTIONS)


@pytest.mark.parametrize(
    "questions",
    [
        dict(zip(CAPTIONS, PAIRS, strict=True)),
        {key: [QAPair(text, tuple(answers)) for text, answers in PAIRS[key - 1]] for key in CAPTIONS},
        [{**each, "answers": [{"answer": text} for text in each["answers"]]} for each in QUESTIONS],
        [{**each, "answers": {"text": each["answers"], "answer_start": [0]}} for each in QUESTIONS],
        [{"id": 9, **each} for each in QUESTIONS],
        pd.DataFrame(QUESTIONS),
        datasets.Dataset.from_list(QUESTIONS),
        datasets.Dataset.from_list(QUESTIONS).with_format("numpy"),
    ],
    ids=lambda form: type(form).__name__,
)
def test_questions_with_ids(questions):
    check(CAPTIONS, questions)


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series])
def test_lists_line_up_by_position(form):
    check(form(list(CAPTIONS.values())), PAIRS)


def test_questions_may_be_a_column_of_the_captions():
    check([{**record, "qa_pairs": pairs} for record, pairs in zip(RECORDS, PAIRS, strict=True)], None)


def test_a_number_may_be_an_answer():
    assert score(["3 dogs"], [[("How many?", [3.0])]], metrics="answer_present")["answer_present"] == 1


def test_one_reference_needs_no_list():
    examples = examples_of(["a", "b"], ["references"], references=["a dog", ["a cat", "a kitten"]])
    assert [example.references for example in examples] == [("a dog",), ("a cat", "a kitten")]


@pytest.mark.parametrize(
    ("captions", "questions", "message"),
    [
        (CAPTIONS, PAIRS, "position"),
        (list(CAPTIONS.values()), QUESTIONS, "position"),
        (["a dog"], PAIRS, "2"),
        ([], QUESTIONS, "no caption"),
        ({}, QUESTIONS, "no caption"),
        ("a red sofa", QUESTIONS, "A bare string is always a path"),
        (5, QUESTIONS, "Give a path, a mapping"),
        (list(CAPTIONS.items()), QUESTIONS, r"Pass dict\(pairs\)"),
        ([RECORDS[0], {"caption": "a cat"}], QUESTIONS, "item 2: the record has no image_id"),
        ([{"image_id": 1, "mine": "a dog"}], QUESTIONS, "no 'caption' among.*--columns caption=NAME"),
        (CAPTIONS, [{"image_id": 1, "question": "What?"}], "no 'answers' among"),
        (["a dog"], [["What is it?", "Where is it?"]], "not a question with its answers"),
        (datasets.DatasetDict(test=datasets.Dataset.from_list(RECORDS)), QUESTIONS, "several splits"),
        (CAPTIONS, None, "needs"),
    ],
)
def test_mistakes_are_named(captions, questions, message):
    with pytest.raises(InputError, match=message):
        score(captions, questions, metrics="answer_present")
