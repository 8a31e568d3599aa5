import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import InputError, Metric, PluginError, score, shared
from capwap_plugins.qa import F1
from support import CAPTIONS, QUESTIONS, LastWordReader, RootMeanSquare, Vocabulary

captions = st.lists(st.sampled_from(["a", "red", "sofa", "box", "playing"]), min_size=1, max_size=5).map(" ".join)


def test_questions_select_the_qa_metrics():
    assert list(score(CAPTIONS, QUESTIONS, reader=LastWordReader())) == [
        "qa_em",
        "qa_f1",
        "qa_supported",
        "answer_present",
    ]


def test_results_keep_the_callers_order_and_ids():
    report = score({"2.jpg": "a box", 1: "a bus"}, QUESTIONS, metrics="answer_present")
    assert report.per_caption == [
        {"image_id": "2.jpg", "caption": "a box", "answer_present": 1},
        {"image_id": 1, "caption": "a bus", "answer_present": 0},
    ]


def test_an_image_with_k_captions_gives_each_a_weight_of_one_in_k():
    report = score({1: "red", 2: ["a box", "a bed", "a bus", "a bag"]}, QUESTIONS, metrics="answer_present")
    assert report["answer_present"] == (1 + 1 / 4) / 3


@given(captions, captions, captions)
def test_no_caption_changes_the_score_of_another(caption, other, another):
    first, second = (score({2: each, 1: caption}, QUESTIONS, reader=LastWordReader()) for each in (other, another))
    assert first.per_caption[1] == second.per_caption[1]


def test_aliases_name_the_columns_and_objects_show_their_options():
    report = score(CAPTIONS, QUESTIONS, metrics={"easy": "qa_f1", "hard": F1(7)}, reader=LastWordReader())
    assert dict(report) == {"easy": 1 / 3, "hard": 0}
    assert report.signature["hard"]["options"] == {"no_answer_threshold": 7}
    assert list(score(CAPTIONS, QUESTIONS, metrics=[F1(7)], reader=LastWordReader())) == ["qa_f1:no_answer_threshold=7"]


def test_a_metric_may_pool_in_its_own_way_or_over_the_set():
    report = score(["a", "a b c d e f g"], metrics=[RootMeanSquare, Vocabulary])
    assert dict(report) == {"rms_length": 5, "vocabulary": 7}
    assert report.intervals == {"rms_length": (1, 7), "vocabulary": None}
    assert [row["vocabulary"] for row in report.per_caption] == [1, 7]


def test_a_shared_step_runs_once_a_run():
    calls = []

    @shared
    def lengths(examples):
        calls.append(len(examples))
        return [len(example.caption) for example in examples]

    class Length(Metric):
        name = "characters"

        def measure(self, examples):
            return lengths(examples)

    assert dict(score(["a", "abc"], metrics={"first": Length, "second": Length()})) == {"first": 2, "second": 2}
    assert calls == [2]


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: math.nan, lambda: None, lambda: "high"])
def test_a_plugins_fault_names_the_metric_and_the_caption(fault):
    def fragile(caption):
        return fault() if "cat" in caption else 1.0

    with pytest.raises(PluginError, match=r"'fragile' failed on the caption 'A cat sits in a box\.' of image 2"):
        score(CAPTIONS, metrics=fragile)


def test_a_value_that_is_not_a_function_of_the_sums_is_refused():
    class Longest(RootMeanSquare):
        def value(self, rows):
            return rows[:, 0].max()

    with pytest.raises(PluginError, match="for their sum"):
        score(CAPTIONS, metrics=Longest)


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (None, "nothing to score the captions against"),
        ([], "No metric was named"),
        ([3], "3 is not a metric"),
        ({"caption": "qa_f1"}, "Choose another alias"),
        ({"all": "capwap"}, "is a preset"),
        ([lambda caption: 0, lambda caption: 1], "Two different metrics"),
        (lambda caption, train_captions: 0, "train_captions"),
    ],
)
def test_a_wrong_choice_of_metrics(metrics, message):
    with pytest.raises(InputError, match=message):
        score(CAPTIONS, metrics=metrics)
