import numpy as np
import pytest
from scipy import stats

from benchmarks.agreement import calibration
from capwap_eval import CapwapWarning, InputError, correlate, metric, reward
from capwap_eval._report import statistics
from support import write_lines

RANDOM = np.random.default_rng(0)
WORDS = RANDOM.integers(1, 12, 120)
RATINGS = np.clip(WORDS[:, None] // 3 + RANDOM.integers(0, 3, (120, 3)), 1, 5)
RECORDS = [
    {"image_id": row // 3, "caption": f"{'red ' * (words - 1)}sofa{row}", "rating": ratings.tolist()}
    for row, (words, ratings) in enumerate(zip(WORDS, RATINGS, strict=True))
]


def words(caption):
    return len(caption.split())


def letters(caption):
    return caption.count("1")


def test_each_rating_is_a_row_unless_they_are_averaged_and_the_table_says_which():
    separate, averaged = (correlate(RECORDS, metrics=words, average=each) for each in (False, True))
    expected = stats.kendalltau(np.repeat(WORDS, 3), RATINGS.ravel(), variant="c").statistic
    assert separate["words"]["kendall_c"] == pytest.approx(expected)
    assert averaged["words"]["pearson"] == pytest.approx(stats.pearsonr(WORDS, RATINGS.mean(axis=1)).statistic)
    assert separate.counts["words"] == {"rows": 360, "captions": 120, "images": 40}
    assert "Ratings are not averaged. Each is a row of its own." in str(separate)
    assert "A caption's ratings are averaged." in str(averaged)
    assert "The main statistic, which p is for, is Kendall b." in str(averaged)


def test_repeating_the_ratings_adds_no_certainty():
    once = correlate(RECORDS, metrics=letters)
    repeated = correlate([each | {"rating": each["rating"] * 20} for each in RECORDS], metrics=letters)
    assert repeated.intervals["letters"]["pearson"] == pytest.approx(once.intervals["letters"]["pearson"])
    assert repeated.p_values["letters"] == pytest.approx(once.p_values["letters"])


def test_a_good_metric_beats_an_unrelated_one_and_equals_itself():
    found = correlate(RECORDS, metrics={"good": words, "bad": letters, "same": words})
    better, same = found.compare("good", "bad")["spearman"], found.compare("good", "same")["spearman"]
    assert better.difference == found["good"]["spearman"] - found["bad"]["spearman"]
    assert 0 < better.interval[0] < better.difference < better.interval[1]
    assert better.p_value < 0.001 < found.p_values["bad"]["spearman"]
    assert (same.difference, same.interval, same.p_value) == (0, (0, 0), 1)


@pytest.mark.slow
def test_tests_and_intervals_keep_their_promise_in_a_simulation(monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 200)
    rates = calibration.rates(calibration.agreement, 200, images=100)
    alarms = [share for name, share in rates.items() if name.endswith(("differ", "correlates"))]
    assert 0.03 <= np.mean(alarms) <= 0.07
    assert 0.93 <= np.mean([share for name, share in rates.items() if name.endswith("covered")]) <= 0.97


def test_a_metric_is_measured_and_compared_where_it_has_its_inputs():
    questions = {image: [("What colour?", "red")] for image in range(20)}
    with pytest.warns(CapwapWarning, match="use the 20 in both"):
        found = correlate(RECORDS, questions, metrics=[words, "answer_present"])
    assert found.counts["answer_present"]["images"] == 20
    assert (
        found.compare("words", "answer_present")["pearson"].a
        == correlate(RECORDS[:60], metrics=words)["words"]["pearson"]
    )
    assert found.per_caption[-1]["scores"] == {"words": WORDS[-1], "answer_present": None}


def test_a_combination_is_the_reward_with_those_weights():
    metric("words")(words)
    metric("ones", direction="lower", bounds=(0, 9))(letters)
    found = correlate(RECORDS, combinations="0.5*words + 2e0 * ones", average=True)
    rewards = reward({"words": 0.5, "ones": 2})([each["caption"] for each in RECORDS])
    assert list(found) == ["words", "ones", "0.5*words + 2e0 * ones"]
    expected = stats.pearsonr(rewards, RATINGS.mean(axis=1)).statistic
    assert found["0.5*words + 2e0 * ones"]["pearson"] == pytest.approx(expected)
    assert found["ones"]["pearson"] == pytest.approx(
        -correlate(RECORDS, metrics={"raw": lambda caption: letters(caption)}, average=True)["raw"]["pearson"]
    )
    assert found.protocol["negated"] == ["ones"]
    named = correlate(RECORDS, combinations={"a": {"words": 1, "ones": -1}, "b": "words-ones"})
    assert named["a"] == named["b"] != named["words"]


@pytest.mark.parametrize(
    "formula", ["length length", "2*", "length +", "", "1e999*length", {"a": {"length": "2"}}, "coco"]
)
def test_a_combination_that_cannot_be_read_is_refused(formula):
    with pytest.raises(InputError, match=r"combination|preset"):
        correlate(RECORDS, combinations=formula)


def test_a_caption_among_its_references_is_detected_and_can_be_left_out():
    records = [
        {"image_id": 1, "caption": "a dogs ball", "references": ["A dog 's ball .", "a cat"], "rating": 5},
        {"image_id": 2, "caption": "a bird", "references": ["a fish"], "rating": 1},
    ]
    with pytest.warns(CapwapWarning, match=r"among their own references: 1 \(image 1\)"):
        kept = correlate(records, metrics="rouge_l")
    removed = correlate(records, metrics="rouge_l", protocol="leave-out")
    assert kept.per_caption[0]["scores"]["rouge_l"] > 0.5 > removed.per_caption[0]["scores"]["rouge_l"]


def test_a_constant_metric_and_a_tiny_set_claim_nothing():
    constant = correlate(RECORDS, metrics=[words, lambda caption: 1])
    assert set(constant["lambda"].values()) == set(constant.intervals["lambda"].values()) == {None}
    assert constant.compare("words", "lambda") == {}
    assert "is the same for every caption" in str(constant)
    assert set(correlate(RECORDS[:12], metrics=words).p_values["words"].values()) == {None}


def test_one_flagged_caption_is_no_evidence():
    found = correlate(RECORDS, metrics=lambda caption: caption.endswith(f"sofa{RATINGS.sum(axis=1).argmax()}"))
    assert found["lambda"]["pearson"] > 0.1
    assert found.p_values["lambda"]["pearson"] > 0.3


def test_a_metric_never_sees_the_rating():
    with pytest.raises(InputError, match="needs the field 'rating'"):
        correlate(RECORDS, metrics=lambda caption, rating: rating[0])


@pytest.mark.parametrize(
    "text",
    [
        "image_id,caption,rating_1,rating_2\n1,a dog,1,1.5\n2,a big red dog,4,5\n3,a big dog,2,\n",
        "My study\r\nImage ID;Caption;Rating\r\n1;a dog;1\r\n1;a dog;1,5\r\n2;a big red dog;4|5\r\n3;a big dog;2\r\n",
        "image\tcaption\tratings\n1.jpg\ta dog\t[1, 1.5]\n2.jpg\ta big red dog\t[4, 5]\n3.jpg\ta big dog\t2\n",
    ],
)
def test_ratings_as_people_save_them(text, tmp_path):
    (tmp_path / "ratings.csv").write_bytes(text.encode("utf-16"))
    found = correlate(tmp_path / "ratings.csv", metrics=words)
    assert [each["ratings"] for each in found.per_caption] == [[1, 1.5], [4, 5], [2]]


@pytest.mark.parametrize("rating", ["good", "1,234", float("inf"), {"a": 1}, [[1]]])
def test_a_rating_that_is_no_number_is_named(rating, tmp_path):
    path = write_lines(tmp_path / "ratings.jsonl", [*RECORDS[:2], RECORDS[9] | {"rating": rating}])
    with pytest.raises(InputError, match=r"ratings.jsonl, line 3 \(image 3\): the rating is .* not a finite number"):
        correlate(path, metrics=words)


def test_another_column_a_group_and_references_from_a_file():
    records = [each | {"clarity": -each["rating"][0], "group": "ab"[row % 2]} for row, each in enumerate(RECORDS)]
    references = {image: ["red red red"] for image in range(40)}
    found = correlate(records, references=references, metrics="rouge_l", rating="clarity", group="b")
    assert [each["ratings"] for each in found.per_caption] == (-RATINGS[1::2, :1]).tolist()
    with pytest.warns(CapwapWarning, match="1 caption with no rating"):
        correlate([*RECORDS, {"image_id": 0, "caption": "new", "rating": None}], metrics=words)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ratings": "flickr8k-expret"}, "Did you mean 'flickr8k-expert'"),
        ({"ratings": "thumb"}, "Pass data= or --data"),
        ({"ratings": "thumb", "data": "."}, "There is no mscoco_THumB-1.0.jsonl in"),
        ({"ratings": "thumb", "protocol": "rairl"}, "Choose from: standard, with-human"),
        ({"ratings": RECORDS, "data": "."}, "Leave it out"),
        ({"ratings": RECORDS, "group": "a"}, "no group"),
        ({"ratings": [*RECORDS, {"image_id": "Total", "caption": "", "rating": 9}]}, "a spreadsheet's summary"),
        ({"ratings": RECORDS[:1]}, "Give at least two"),
        ({"ratings": RECORDS, "references": {"x": ["a dog"]}}, "No image is in both"),
        ({"ratings": [{"caption": "a", "rating": 1}]}, "image_id"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        correlate(**arguments, metrics=words)
