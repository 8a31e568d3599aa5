"""What holds for every built-in metric."""

import functools

import pytest

from capwap_eval import InputError, score
from capwap_eval._core.registry import registry
from capwap_eval.testing import check_metric
from support import LONG_MARKDOWN, MODEL_FREE, REFERENCES, slow_unless

TESTED_WITH_THEIR_MODELS = "airl clip_score image_match image_blend faithfulness supported_claims qa_accuracy".split()
BUILT_INS = [
    name
    for name, entry in registry.entries().items()
    if entry.owner.startswith("capwap_plugins.")
    and isinstance(entry.target, type)
    and name not in TESTED_WITH_THEIR_MODELS
]
OTHERS = tuple(name for name in BUILT_INS if name not in MODEL_FREE)
WITH_OPTIONS = ["bleu_4:smooth=true", "cider:idf=coco,eos=true", "spice:part=colour", "spice_fast:part=relation"]
INPUTS = {
    "qa_pairs": {1: [("Which animal runs?", "dog")], 2: [("Which animal sleeps?", "cat")]},
    "references": REFERENCES,
    "objects": {1: ["dog"], 2: ["cat"]},
    "train_captions": ["a dog runs"],
}
pytestmark = pytest.mark.filterwarnings(
    "ignore:cider weighs n-grams by only", "ignore:.*empty caption", "ignore:qa_gain learns", "ignore:.*has Markdown"
)


both_kinds = pytest.mark.parametrize(
    "names",
    [tuple(MODEL_FREE), pytest.param(OTHERS, marks=pytest.mark.slow)],
    ids=["model-free", "others"],
)


@functools.cache
def rows(first, names):
    report = score({1: first, 2: "a cat in bed"}, metrics=names, **INPUTS)
    return [{name: row[name] for name in names} for row in report.per_caption]


def test_the_built_ins_are_found_through_their_entry_points():
    assert (
        """qa_em qa_f1 qa_supported answer_present bleu_1 bleu_2 bleu_3 bleu_4 rouge_l cider meteor spice spice_fast
        chair_s chair_i object_recall vocabulary_coverage novel_sentences vocabulary_size length adjective_rate
        grammar_errors grammar_redundancy grammar_agreement grammar_article grammar_incomplete dangling_endings
        wrong_articles fluency disfluency wordiness repeated_words brevity semantic_similarity alignment_precision
        alignment_recall entailment contradiction blend qa_gain true_detail false_detail useful_detail repeats
        filler""".split()
    ) == BUILT_INS


@pytest.mark.parametrize(
    "name", [slow_unless(each.partition(":")[0] in MODEL_FREE, each) for each in BUILT_INS + WITH_OPTIONS]
)
def test_each_built_in_follows_the_contract(name):
    check_metric(name)


@both_kinds
@pytest.mark.parametrize("separator", ["\r", "\n", "\u2028", "\v", "\f", "|||", " ||| "])
def test_a_separator_scores_as_a_space(separator, names):
    assert rows(f"a dog{separator}runs", names) == rows("a dog runs", names)


@both_kinds
@pytest.mark.parametrize("caption", ["", "...", "   ", "()"])
def test_an_empty_caption_earns_nothing(caption, names):
    higher = [name for name in names if registry.find(name).target.direction != "lower"]
    assert {name: value for name, value in rows(caption, names)[0].items() if name in higher} == dict.fromkeys(
        higher, 0
    )


@both_kinds
@pytest.mark.parametrize(
    "caption", [LONG_MARKDOWN, "a dog runs and " * 20, "\U0001f436 \u72d7 \\ \"'", "EVAL ||| 1", "1"]
)
def test_no_caption_changes_anothers_score(caption, names):
    assert rows(caption, names)[1] == pytest.approx(rows("a dog runs", names)[1], rel=1e-4)


@pytest.mark.parametrize("name", [name for name in BUILT_INS if "references" in registry.find(name).target.needs])
def test_no_image_in_common_is_one_error_for_every_metric(name):
    with pytest.raises(InputError, match="No image is in both"):
        score({3: "a dog"}, references=REFERENCES, metrics=name)
