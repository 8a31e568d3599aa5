import pytest

from capwap_eval import InputError, Report, SetupError, compare, metric, score
from support import CAPTIONS, QUESTIONS, LastWordReader, RootMeanSquare, Vocabulary

ASKED = {image_id: [("What colour?", "red")] for image_id in range(60)}


def system(right):
    captions = {image_id: "very red" if image_id < right else "blue" for image_id in ASKED}
    return score(captions, ASKED, metrics=["answer_present", RootMeanSquare, Vocabulary])


def test_a_real_difference_and_a_chance_one():
    real, chance = (compare(system(45), system(right))["answer_present"] for right in (15, 44))
    assert (real.a, real.b, real.difference) == (0.75, 0.25, 0.5)
    assert 0.3 < real.interval[0] < 0.5 < real.interval[1] < 0.7
    assert real.p_value < 0.001
    assert (chance.interval[0], chance.p_value) == (0, 1)


@pytest.mark.filterwarnings("ignore:.*captions are 'very red'")
def test_a_set_level_metric_has_only_a_difference():
    found = compare(system(60), system(0))["vocabulary"]
    assert (found.difference, found.interval, found.p_value) == (1, None, None)


def test_the_table_shows_signed_scaled_differences():
    comparison = compare(system(45), system(15))
    assert "+50.00" in str(comparison)
    assert "+50.00" in comparison._repr_html_()


def test_saved_reports_compare_alike_once_a_metrics_own_pooling_is_installed(tmp_path):
    for right in (45, 15):
        system(right).save(tmp_path / f"{right}.json")
    loaded = [Report.load(tmp_path / f"{right}.json") for right in (45, 15)]
    with pytest.raises(SetupError, match="rms_length"):
        compare(*loaded)
    metric(RootMeanSquare)
    assert compare(*loaded) == compare(system(45), system(15))


@pytest.mark.parametrize(
    ("captions", "questions", "metrics", "message"),
    [
        ({2: "a box"}, QUESTIONS[2:], "qa_f1", "different images"),
        (CAPTIONS, QUESTIONS[1:], "qa_f1", "different qa_pairs"),
        (CAPTIONS, QUESTIONS, {"qa_f1": "qa_f1:no_answer_threshold=2"}, "options"),
        (CAPTIONS, QUESTIONS, "qa_em", "no metric in common"),
    ],
)
def test_numbers_that_are_not_comparable_are_refused(captions, questions, metrics, message):
    first = score(CAPTIONS, QUESTIONS, metrics="qa_f1", reader=LastWordReader())
    with pytest.raises(InputError, match=message):
        compare(first, score(captions, questions, metrics=metrics, reader=LastWordReader()))
