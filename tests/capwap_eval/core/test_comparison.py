from pathlib import Path

import pytest

from capwap_eval import CapwapWarning, InputError, Report, SetupError, compare, metric, score
from support import CAPTIONS, QUESTIONS, REFERENCES, LastWordReader, RootMeanSquare, Vocabulary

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
@pytest.mark.filterwarnings("ignore:.*all 60 captions")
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


# The first release wrote it, from CAPTIONS and RELEASE_INPUTS. Never write it again.
RELEASED = Path(__file__).with_name("compared_v1.json")
RELEASE_INPUTS = {"qa_pairs": QUESTIONS, "references": REFERENCES, "objects": {1: ["dog"], 2: ["cat"]}}
UNCHANGED = ["bleu_4", "rouge_l", "cider:idf=coco", "chair_s", "object_recall"]


def test_a_released_report_is_compared_on_the_metrics_that_have_not_changed(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1] / "blend")
    old = Report.load(RELEASED)
    new = score(CAPTIONS, metrics=list(old), **RELEASE_INPUTS)
    with pytest.warns(
        CapwapWarning, match=r"length \(version 1 in the first report and 2 .*answer_present.*its term length"
    ):
        comparison = compare(old, new)
    assert {key: each.difference for key, each in comparison.items()} == pytest.approx(dict.fromkeys(UNCHANGED, 0))
    assert all(old.signature[key] == new.signature[key] for key in UNCHANGED)
    assert "Left out, because the metric has changed: length" in str(comparison)


@pytest.mark.parametrize(
    ("metrics", "message"), [("length", r"length \(version 1"), ({"chair_s": "chair_s:careful=true"}, "options")]
)
def test_a_released_report_is_refused_where_nothing_is_left_or_a_new_option_is_set(metrics, message):
    with pytest.raises(InputError, match=message):
        compare(Report.load(RELEASED), score(CAPTIONS, metrics=metrics, **RELEASE_INPUTS))
