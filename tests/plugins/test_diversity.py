import pytest

from capwap_eval import CapwapWarning, reward, score
from support import REFERENCES, values

CAPTIONS = {1: "A dog runs.", 2: "a dog sleeps, purring"}


def test_vocabulary_coverage_is_a_ratio_of_vocabularies_without_an_interval():
    report = score(CAPTIONS, references=REFERENCES, metrics="vocabulary_coverage")
    assert report["vocabulary_coverage"] == 5 / 9
    assert report.intervals["vocabulary_coverage"] is None


def test_its_reward_pays_only_for_words_of_the_images_own_references():
    made = reward("vocabulary_coverage", references=REFERENCES)
    assert made(["a dog dog", "a dog sleeps in zebra"], [1, 1]) == [2 / 5, 2 / 5]


def test_vocabulary_size_counts_words_and_pairs_once():
    report = score(CAPTIONS, metrics="vocabulary_size")
    assert report["vocabulary_size"] == 5 + 4
    assert [row["vocabulary_size"] for row in report.per_caption] == [3 + 2, 4 + 3]


def test_novelty_ignores_case_and_punctuation_and_pays_nothing_for_silence():
    with pytest.warns(CapwapWarning, match="empty caption"):
        assert values("novel_sentences", ["A dog runs.", "a dog sits", ""], train_captions=["a dog runs"]) == [0, 1, 0]


def test_length_is_in_tokens_and_is_printed_unscaled():
    report = score(["The dog's bowl, empty.", "A cat"], metrics="length")
    assert report["length"] == 3.5
    assert " 3.50 " in str(report)
    with pytest.warns(CapwapWarning, match="empty caption may escape"):
        assert reward({"length": -0.5})(["a red sofa"]) == [-1.5]


@pytest.mark.slow
def test_the_adjective_rate_is_pooled_over_tokens():
    report = score(["A large red bus on a wide street.", "a dog"], metrics="adjective_rate")
    assert [each["word"] for each in report.evidence("adjective_rate")] == ["large", "red", "wide"]
    assert report["adjective_rate"] == 3 / 10


@pytest.mark.filterwarnings("ignore:cider weighs n-grams by only")
@pytest.mark.parametrize(
    ("preset", "size"),
    [pytest.param("coco", 8, marks=pytest.mark.slow), pytest.param("rairl", 10, marks=pytest.mark.slow), ("chair", 4)],
)
def test_the_presets_run(preset, size):
    assert len(score(CAPTIONS, references=REFERENCES, train_captions=["a dog runs"], metrics=preset)) == size


@pytest.mark.parametrize(
    "name",
    [
        *"length vocabulary_size vocabulary_coverage novel_sentences wordiness brevity dangling_endings".split(),
        "wrong_articles",
        "repeated_words",
        pytest.param("adjective_rate", marks=pytest.mark.slow),
    ],
)
@pytest.mark.filterwarnings("ignore:.*has Markdown")
@pytest.mark.parametrize("reference", ["scene a elephant", "an elephant runs by a wide river in the sun with a calf"])
def test_markdowns_marks_are_not_words(name, reference):
    plain, marked = (
        "Scene a elephant runs big with a",
        "### Scene\n> * a **elephant** _runs_ | (big)\n-----\n**with a**",
    )
    inputs = {"references": [[reference]], "train_captions": [plain], "metrics": name}
    assert score([marked], **inputs)[name] == score([plain], **inputs)[name]


@pytest.mark.filterwarnings("ignore:.*has Markdown")
def test_length_counts_words_where_the_ngrams_count_marks_as_pycocoevalcap_does():
    report = score(["### Scene\n**A dog** runs <unk>"], references=[["scene a dog runs"]], metrics=["length", "bleu_1"])
    assert dict(report) == pytest.approx({"length": 5, "bleu_1": 4 / 8})
