"""BLEU, ROUGE-L and CIDEr, with pycocoevalcap as the oracle."""

import math
import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from benchmarks.agreement.ngram_agreement import gaps
from benchmarks.coco_captions import coco_captions, java_tokenized
from capwap_eval import CapwapWarning, InputError, Report, compare, reward, score
from capwap_eval._core.registry import registry
from capwap_eval.toolkit import number_tokens
from capwap_plugins import _tokens
from capwap_plugins.ngrams.counts import _sorted_pairs
from capwap_plugins.ngrams.lookup import SEARCHES_BEFORE_HASHING, Lookup
from support import REFERENCES, real_data, values

BLEU = ["bleu_1", "bleu_2", "bleu_3", "bleu_4"]
few_images = pytest.mark.filterwarnings("ignore:cider weighs n-grams by only")


def sentences(shortest, longest):
    words = st.sampled_from(["a", "dog", "cat", "on", "the", "red", "2", "1/2"])
    return st.lists(words, min_size=shortest, max_size=longest).map(" ".join)


def corpora(longest):
    image = st.tuples(sentences(0, longest), st.lists(sentences(1, longest), min_size=1, max_size=4))
    return st.lists(image, min_size=2, max_size=6)


def oracle(captions, references):
    gts, res = dict(enumerate(references)), {key: [text] for key, text in enumerate(captions)}
    totals, each = Bleu(4).compute_score(gts, res, verbose=0)
    expected = dict(zip(BLEU, zip(totals, each, strict=True), strict=True))
    return expected | {"rouge_l": Rouge().compute_score(gts, res), "cider": Cider().compute_score(gts, res)}


@given(corpora(8) | corpora(90))
def test_equal_tokens_give_pycocoevalcaps_numbers(corpus):
    captions, references = map(list, zip(*corpus, strict=True))
    # In raw text "2 1/2" is one token, so both sides are given tokens.
    metrics = {name: f"{name}:tokenizer=none" for name in (*BLEU, "rouge_l", "cider")}
    assume(len({frozenset(" ".join(each).split()) for each in references}) > 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CapwapWarning)
        report = score(captions, references=references, metrics=metrics)
    for name, (total, each) in oracle(captions, references).items():
        assert report[name] == pytest.approx(total, rel=1e-9, abs=1e-30)
        assert [row[name] for row in report.per_caption] == pytest.approx(list(each), rel=1e-9, abs=1e-30)


@pytest.mark.slow
def test_raw_text_gives_pycocoevalcaps_numbers():
    images = dict(enumerate(list(coco_captions("val").values())[:300]))
    tokenized = java_tokenized({key: [" ".join(text.split()) for text in texts] for key, texts in images.items()})
    expected = oracle([texts[0] for texts in tokenized.values()], [texts[1:] for texts in tokenized.values()])
    captions, references = [texts[0] for texts in images.values()], [texts[1:] for texts in images.values()]
    report = score(captions, references=references, metrics=list(expected))
    for name, (total, each) in expected.items():
        assert report[name] == pytest.approx(total, rel=1e-9)
        assert [row[name] for row in report.per_caption] == pytest.approx(list(each), rel=1e-9, abs=1e-30)


@pytest.mark.slow
def test_ten_published_systems_get_pycocoevalcaps_scores_from_raw_text():
    # METEOR gets the tokens that the others get, and is slow, so it runs on one system, whose text is untidy.
    found = gaps(real_data("systems").parent, meteor_on=["zerocap2022"])
    assert len(found) == 10
    assert "meteor" in found["zerocap2022"]
    assert all(len(each) >= 6 and max(each.values()) < 0.0005 for each in found.values()), found


def test_bleu_takes_the_closest_reference_length_and_the_shorter_on_a_tie():
    assert values("bleu_1", ["a b c d e"], ["a b", "a b c d e f"]) == [pytest.approx(0.8187, abs=1e-4)]
    assert values("bleu_1", ["a b c"], ["a b c d", "a b"]) == [pytest.approx(1)]


def test_raw_text_is_tokenised_inside():
    assert values("bleu_1", ["A dog runs on grass."], REFERENCES[1]) == [pytest.approx(1)]
    assert values("bleu_1:tokenizer=none", ["A dog runs on grass."], REFERENCES[1]) == [pytest.approx(0.6)]


def test_a_mixed_fraction_is_one_word_to_rouge_and_two_to_bleu():
    assert values("bleu_1", ["2 1/2 pies"], ["2 big pies"]) == [pytest.approx(2 / 3)]
    report = score(["2 1/2 pies"], references=[["2 big pies"]], metrics="rouge_l")
    assert report.evidence("rouge_l")[0]["precision"] == 1 / 2


def test_smoothed_bleu_rewards_a_caption_without_a_matching_4_gram():
    captions = ["a dog runs in snow", "a dog"]
    assert max(values("bleu_4", captions, REFERENCES[1])) < 1e-3
    expected = [(3 / 5 * 3 / 5 * 2 / 4 * 1 / 3) ** 0.25, math.exp(1 - 5 / 2)]
    assert values("bleu_4:smooth=true", captions, REFERENCES[1]) == pytest.approx(expected)


@pytest.mark.parametrize(
    "inputs",
    [
        {"captions": {1: "a dog runs"}, "references": {1: REFERENCES[1]}},
        {"captions": {1: ["a dog runs", "a dog", "grass"]}, "references": {1: REFERENCES[1]}},
        {"captions": ["a dog runs", "a dog", "grass"], "references": [REFERENCES[1]] * 3},
    ],
)
def test_cider_refuses_one_image_and_points_to_the_coco_table_which_works(inputs):
    with pytest.raises(InputError, match="cider:idf=coco"):
        score(**inputs, metrics="cider")
    assert score(**inputs, metrics="cider:idf=coco").per_caption[0]["cider:idf=coco"] > 1


def test_a_cider_reward_without_references_points_to_the_coco_table():
    with pytest.raises(InputError, match="cider:idf=coco"):
        reward("cider")
    assert reward("cider:idf=coco")(["a dog runs on grass"], references=[REFERENCES[1]]) == [pytest.approx(10)]


def test_cider_warns_on_few_images():
    with pytest.warns(CapwapWarning, match="only 2 images.*idf=coco") as caught:
        score({1: "a dog", 2: "a cat"}, references=REFERENCES, metrics="cider")
    assert caught[0].filename == __file__


def test_the_defaults_leave_out_cider_for_one_image_and_say_so():
    with pytest.warns(CapwapWarning, match="cider is left out.*idf=coco"):
        report = score(["a dog"], references=[["a dog"]])
    assert list(report) == [*BLEU, "rouge_l", "vocabulary_coverage"]


def test_the_end_token_makes_stopping_mid_phrase_cost():
    captions, references = ["a dog runs with a", "a dog runs"], ["a dog runs", "a dog runs with a ball"]
    dangling, whole = values("cider:idf=coco", captions, references)
    dangling_with_end, whole_with_end = values("cider:idf=coco,eos=true", captions, references)
    assert dangling > whole
    assert dangling_with_end < whole_with_end


@few_images
def test_the_end_token_is_one_more_word():
    captions, references = ["a dog runs with a", "a cat"], [["a dog runs", "a dog"], ["a cat sleeps"]]
    _, expected = oracle(
        [f"{each} END" for each in captions], [[f"{each} END" for each in texts] for texts in references]
    )["cider"]
    report = score(captions, references=references, metrics={"it": "cider:eos=true"})
    assert [row["it"] for row in report.per_caption] == pytest.approx(list(expected))


@few_images
@pytest.mark.slow
@given(st.lists(st.tuples(sentences(0, 12), st.sampled_from([1, 2])), min_size=1, max_size=8))
@pytest.mark.parametrize("metric", ["cider", "cider:idf=coco,eos=true", "bleu_4", "rouge_l"])
def test_a_reward_is_the_same_to_the_last_bit_in_any_batch(metric, batch):
    made = reward(metric, references=REFERENCES)
    captions, ids = map(list, zip(*batch, strict=True))
    alone = [made([caption], [image_id])[0] for caption, image_id in batch]
    assert made(captions, ids) == alone
    assert made(captions, references=[REFERENCES[image_id] for image_id in ids]) == alone


@few_images
def test_a_cider_reward_weighs_by_all_of_its_references():
    captions = {1: "a dog runs", 2: "a cat in bed"}
    report = score(captions, references=REFERENCES, metrics="cider")
    assert reward("cider", references=REFERENCES)([captions[2]], [2]) == [report.per_caption[1]["cider"]]


@few_images
@pytest.mark.parametrize("more", [[], pytest.param(["meteor"], marks=pytest.mark.slow)])
def test_all_metrics_of_a_run_tokenise_each_text_once(monkeypatch, more):
    seen = []
    monkeypatch.setitem(_tokens.SPLITTERS, "ptb", lambda text: seen.append(text) or text.split())
    monkeypatch.setattr(_tokens, "number_tokens", lambda texts, _: seen.extend(texts) or number_tokens(texts))
    score({1: "a dog", 2: "a cat"}, references=REFERENCES, metrics=[*BLEU, "rouge_l", "cider", "cider:eos=true", *more])
    assert sorted(seen) == sorted(["a dog", "a cat", *REFERENCES[1], *REFERENCES[2]])


def test_saved_reports_compare_on_a_metric_that_pools_in_its_own_way(tmp_path):
    systems = {1: "a dog runs", 2: "a cat"}, {1: "a dog", 2: "bed"}
    reports = [score(each, references=REFERENCES, metrics="bleu_2:smooth=true") for each in systems]
    for name, report in zip("ab", reports, strict=True):
        report.save(tmp_path / name)
    assert dict(compare(*(Report.load(tmp_path / name) for name in "ab"))) == dict(compare(*reports))


def test_a_metric_may_be_asked_about_part_of_a_batch_that_another_has_seen():
    class Backwards(registry.find("cider").target):
        def measure(self, examples):
            return [*super().measure(examples[:0:-1])[::-1], *super().measure(examples[:1])]

    inputs = {"captions": ["a dog", "a cat runs", "grass"], "references": [REFERENCES[1]] * 3}
    rows = score(
        **inputs, metrics={"bleu": "bleu_1", "plain": "cider:idf=coco", "turned": Backwards(idf="coco")}
    ).per_caption
    assert [row["turned"] for row in rows] == [rows[1]["plain"], rows[2]["plain"], rows[0]["plain"]]


def test_codes_too_large_to_pack_are_sorted_all_the_same():
    first, second = _sorted_pairs(np.array([2**62, 5, 2**62]), np.array([9, 7, 3]))
    assert (first.tolist(), second.tolist()) == ([5, 2**62, 2**62], [7, 3, 9])


@pytest.mark.parametrize("cells", [1, 40, 2**17])
def test_rouge_is_pycocoevalcaps_in_a_batch_of_any_lengths(monkeypatch, cells):
    monkeypatch.setattr("capwap_plugins.ngrams.rouge.TABLE_CELLS", cells)
    random = np.random.default_rng(cells)

    def sentence(words, length):
        return " ".join(random.choice(words.split(), length))

    captions = [sentence("dog cat red box new", length) for length in [*range(1, 70), 64, 64]]
    references = [
        [sentence("dog cat red box old", random.integers(1, 90)) for _ in range(1 + n % 3)] for n in range(71)
    ]
    expected = [Rouge().calc_score([caption], own) for caption, own in zip(captions, references, strict=True)]
    assert [row["rouge_l"] for row in score(captions, references=references, metrics="rouge_l").per_caption] == expected
    assert reward("rouge_l")(captions, references=references) == expected
    assert reward("rouge_l:tokenizer=none")(["new"] * 40, references=[["old"]] * 40) == [0] * 40


@given(st.sets(st.integers(0, 60) | st.integers(0, 2**62)), st.lists(st.integers(0, 60)))
def test_a_lookup_finds_the_same_before_and_after_it_has_a_table(known, others):
    ordered, wanted = sorted(known), [*others, *known]
    find, expected = Lookup(np.array(ordered, np.int64)), [ordered.index(x) if x in known else -1 for x in wanted]
    for _ in range(SEARCHES_BEFORE_HASHING + 2):
        assert find(np.array(wanted, np.int64)).tolist() == expected
