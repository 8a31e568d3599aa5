import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import InputError, score


def scored(caption_id, question_id):
    return score({caption_id: "a dog"}, {question_id: [("What is it?", "dog")]}, metrics="answer_present")


@pytest.mark.parametrize(
    "spelling",
    [1, "1", 1.0, np.int64(1), "000000000001.jpg", "COCO_val2014_000000000001.jpg", "val2017/000000000001.JPG"],
)
def test_spellings_of_one_image_match(spelling):
    assert scored(spelling, 1)["answer_present"] == 1


@given(st.integers(0, 10**12 - 1))
def test_a_coco_name_matches_its_number_and_is_returned_as_written(number):
    name = f"COCO_train2014_{number:012}.jpg"
    assert scored(name, number).per_caption[0]["image_id"] == name


def test_other_names_lose_only_the_extension():
    assert scored("2549968784_39bfbe44f9.jpg", "2549968784_39bfbe44f9")["answer_present"] == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [("2549968784_39bfbe44f9.jpg", "2718495608_d8533e3ac9.jpg"), ("img1", 1), ("a.1", "a.2"), ("a/1.jpg", "b/1.jpg")],
)
def test_different_images_stay_apart_and_the_error_shows_an_id_from_each_side(first, second):
    with pytest.raises(InputError, match="No image is in both") as caught:
        scored(first, second)
    assert repr(first) in str(caught.value)
    assert repr(second) in str(caught.value)


def test_two_spellings_in_one_input_are_refused():
    with pytest.raises(InputError, match=r"1 and '0001\.jpg' name the same image"):
        score({1: "a dog", "0001.jpg": "a cat"}, {1: [("What?", "dog")]}, metrics="answer_present")


@pytest.mark.parametrize("image_id", [None, "", " ", 1.5, True, float("nan"), "x" * 5000, ("a", 1), "\ud800"])
def test_what_cannot_be_an_id_is_refused(image_id):
    with pytest.raises(InputError, match="the image id is"):
        scored(image_id, 1)
