import pytest

from capwap_eval import CapwapWarning, InputError, score
from support import CAPTIONS, QUESTIONS, LastWordReader, examples_of


def test_partial_overlap_is_counted_in_the_warning_and_the_report():
    with pytest.warns(CapwapWarning, match="2 with a caption but no questions.*1 with questions but no caption"):
        report = score({3: "a bus", 2: "a box", 4: "a bed"}, QUESTIONS, metrics="answer_present")
    assert report.coverage["inputs"] == {
        "qa_pairs": {"images_scored": 1, "images_lacking": 2, "images_without_caption": 1}
    }
    assert [row["answer_present"] for row in report.per_caption] == [None, 1, None]
    assert report["answer_present"] == 1


def test_strict_refuses_partial_overlap():
    with pytest.raises(InputError, match="Make the sets match"):
        score({2: "a box"}, QUESTIONS, metrics="answer_present", strict=True)


def test_an_image_without_references_is_counted():
    with pytest.warns(CapwapWarning, match=r"1 with a caption but no references \(such as 2\)"):
        assert len(examples_of(CAPTIONS, ["references"], references={1: ["a dog"], 2: []})) == 1


@pytest.mark.parametrize("answers", [[], ["A"], ["?"], [""], None])
def test_a_question_without_a_usable_answer_is_named_and_earns_nothing(answers):
    questions = [*QUESTIONS, {"image_id": 2, "question": "Which letter?", "answers": answers}]
    with pytest.warns(CapwapWarning, match=r"item 4 \(image 2\): the question 'Which letter\?'"):
        report = score(CAPTIONS, questions, reader=LastWordReader())
    assert report == score(CAPTIONS, QUESTIONS, reader=LastWordReader())
    with pytest.raises(InputError, match="Which letter"):
        score(CAPTIONS, questions, metrics="answer_present", strict=True)


def test_no_usable_question_at_all_is_an_error():
    with pytest.raises(InputError, match="no usable question"):
        score(["a dog"], [[("Which letter?", "A")]], metrics="answer_present")
